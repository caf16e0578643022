"""Import neural-tangents 0.5.0 on current JAX. The whole workaround lives here.

The package is archived. Its `__init__` imports modules that no longer load, and the two that we
need, `stax` and `predict`, name two JAX types by their former paths. So the package is registered
without running `__init__`, and the two names exist during the import only.
"""

import importlib
import importlib.util
import sys
import warnings
from types import ModuleType

import jax
import jax.core

_PACKAGE = "neural_tangents"


def _load() -> tuple[ModuleType, ModuleType]:
    if _PACKAGE not in sys.modules:
        spec = importlib.util.find_spec(_PACKAGE)
        if spec is None:
            raise ImportError("neural-tangents is missing. Run: pip install neural-tangents==0.5.0")
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    aliases = [(jax, "ShapedArray", jax.core.ShapedArray), (jax.random, "KeyArray", jax.Array)]
    added = [(module, name, value) for module, name, value in aliases if name not in vars(module)]
    try:
        for module, name, value in added:
            setattr(module, name, value)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.simplefilter("ignore", SyntaxWarning)
            return importlib.import_module(f"{_PACKAGE}.stax"), importlib.import_module(f"{_PACKAGE}.predict")
    finally:
        for module, name, _ in added:
            delattr(module, name)


stax, predict = _load()
