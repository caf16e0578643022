"""Persistent message passing (Strathmann et al., 2021): a graph network that keeps its old states.

The names in `__all__` are public, and load on first use.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "PersistentLayer": "layer",
    "links_of": "layer",
    "load": "checkpoints",
    "train": "training",
    "evaluate": "evaluation",
    "draw_memory": "picture",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"ntkx.pmp has no {name!r}. Choose from: {', '.join(__all__)}.")


def __dir__() -> list[str]:
    return __all__
