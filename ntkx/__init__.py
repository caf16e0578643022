"""Check theorems about how neural networks extrapolate.

The names in `__all__` are the public interface. They load on first use, which keeps JAX out of
`ntkx --help`.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "MLP": "models.mlp",
    "GNN": "models.gnn",
    "MaxReadoutGNN": "models.max_readout",
    "from_stax": "models.stax_network",
    "stax": "kernels.bridge",
    "fit": "regression",
    "load": "regression",
    "train": "training",
    "compare": "comparison",
    "verify": "claims.runner",
    "falsify": "falsifier.search",
    "conjecture": "falsifier.conjectures",
    "cases": "falsifier.strategies",
    "Case": "claims.claim",
    "read_table": "data.tables",
    "read_graphs": "data.graph_files",
    "InputError": "errors",
}
_MODULES = ("certified", "explore", "parts", "pmp", "shift")

__all__ = sorted([*_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"ntkx.{name}")
    if name not in _HOMES:
        raise AttributeError(f"ntkx has no {name!r}. Its public names are: {', '.join(__all__)}.")
    return getattr(import_module(f"ntkx.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
