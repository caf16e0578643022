"""What every architecture provides."""

from abc import ABC, abstractmethod
from typing import Any

import jax
import numpy as np

from ntkx.data.arrays import Array, column_names, in_column_order, one_of
from ntkx.errors import InputError

KINDS = ("ntk", "nngp")
REFERENCE = "neural-tangents"
ENGINES = ("auto", REFERENCE)

# Rows of an array, or a GraphSet: anything with a length that slices select from.
Inputs = Any


class Architecture(ABC):
    """A network of any width, with its limit. Users call `kernel`; the rest serves `fit` and `train`."""

    def kernel(self, x: Any, z: Any = None, kind: str = "ntk", *, engine: str = "auto") -> Array:
        """The infinite-width kernel between n inputs `x` and m inputs `z` (default `x`), shape (n, m).

        `kind="ntk"` is Θ(x, z) = E ∇f(x)·∇f(z), and `kind="nngp"` is Σ(x, z) = E f(x) f(z), over the
        initial parameters. `engine="neural-tangents"` selects the reference implementation.
        """
        one_of(kind, "kind", KINDS)
        one_of(engine, "engine", ENGINES)
        left = self.prepare(x, "x")
        right = None if z is None else self.prepare(in_column_order(z, column_names(x)), "z", left)
        return self.matrix(left, right, kind, engine)

    def matrix(self, x: Inputs, z: Inputs | None, kind: str, engine: str) -> Array:
        """`kernel` for prepared inputs."""
        return require_finite(self.evaluate(x, z, kind, engine))

    def diagonal(self, x: Inputs, kind: str, engine: str) -> Array:
        """k(x, x) for each input, shape (n,)."""
        blocks = (x[start : start + 16] for start in range(0, len(x), 16))
        return np.concatenate([np.diag(self.matrix(block, None, kind, engine)) for block in blocks])

    def kernel_times(self, z: Inputs, x: Inputs, weights: Array, engine: str) -> Array:
        """Θ(z, x) @ weights, a block of rows at a time."""
        rows = max(256, 2**22 // len(x))
        blocks = (z[start : start + rows] for start in range(0, len(z), rows))
        return np.concatenate([self.matrix(block, x, "ntk", engine) @ weights for block in blocks])

    @abstractmethod
    def prepare(self, values: Any, name: str, like: Inputs | None = None) -> Inputs:
        """Check the user's inputs, and that they are of the same form as `like`."""

    @abstractmethod
    def evaluate(self, x: Inputs, z: Inputs | None, kind: str, engine: str) -> Array:
        """The kernel matrix; the Gram matrix of `x` when `z` is None."""

    @abstractmethod
    def entry_error(self, engine: str) -> float:
        """The rounding error of an entry k(x, z), relative to sqrt(k(x,x) k(z,z))."""

    @abstractmethod
    def init(self, rng: np.random.Generator, width: int, x: Inputs, outputs: int) -> Any:
        """Draw the parameters of one finite network."""

    def encode(self, x: Inputs) -> Any:
        """The arrays that `apply` takes."""
        return x

    @abstractmethod
    def apply(self, params: Any, batch: Any) -> jax.Array:
        """The finite network's output, shape (n, outputs)."""


def require_architecture(net: Any) -> Architecture:
    if not isinstance(net, Architecture):
        raise InputError(
            f"net is a {type(net).__name__}, not an architecture. Pass ntkx.MLP(), ntkx.GNN(), "
            "ntkx.MaxReadoutGNN() or ntkx.from_stax(lambda width: ...)."
        )
    return net


def require_finite(values: Array) -> Array:
    # A NaN or an infinity shows in one of the two extremes, which need no temporary array.
    if not (np.isfinite(values.min()) and np.isfinite(values.max())):
        raise InputError("The kernel overflows float64 on these inputs. Scale the inputs or w_std down.")
    return values
