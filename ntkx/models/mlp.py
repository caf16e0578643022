"""The multilayer perceptron."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from ntkx.data.arrays import Array, as_points, one_of, whole_number
from ntkx.kernels.activations import ACTIVATIONS
from ntkx.kernels.bridge import stax
from ntkx.kernels.reference import point_kernel
from ntkx.models.base import Architecture
from ntkx.models.dense import Layer, Stds, checked_stds, dense, init_layers, per_layer


@dataclass(frozen=True)
class MLP(Architecture):
    """`hidden_layers` × (dense, activation), then a dense output layer.

    Each dense layer is w_std · W x / sqrt(fan_in) + b_std · b, with W and b standard normal and
    trained. `w_std` and `b_std` are a number, or one number for each dense layer. The activation is
    relu, erf, tanh, cos, gelu, abs or quadratic (u²).
    """

    hidden_layers: int = 1
    activation: str = "relu"
    w_std: Stds = 1.0
    b_std: Stds = 0.0

    def __post_init__(self) -> None:
        depth = whole_number(self.hidden_layers, "hidden_layers")
        one_of(self.activation, "activation", ACTIVATIONS)
        object.__setattr__(self, "hidden_layers", depth)
        object.__setattr__(self, "w_std", checked_stds(self.w_std, "w_std", depth + 1, zero=False))
        object.__setattr__(self, "b_std", checked_stds(self.b_std, "b_std", depth + 1, zero=True))

    @property
    def stds(self) -> tuple[tuple[float, float], ...]:
        """(w_std, b_std) of each dense layer."""
        return per_layer(self.w_std, self.b_std, self.hidden_layers + 1)

    def to_stax(self, width: int, outputs: int = 1) -> Any:
        """The same network as neural-tangents' (init_fn, apply_fn, kernel_fn)."""
        *hidden, last = self.stds
        activation = ACTIVATIONS[self.activation].layer
        layers = [part for stds in hidden for part in (stax.Dense(width, *stds), activation())]
        return stax.serial(*layers, stax.Dense(outputs, *last))

    def prepare(self, values: Any, name: str, like: Array | None = None) -> Array:
        return as_points(values, name, like)

    def evaluate(self, x: Array, z: Array | None, kind: str, engine: str) -> Array:
        return point_kernel(_reference(self, kind), x, x if z is None else z)

    def entry_error(self, engine: str) -> float:
        return self.hidden_layers * ACTIVATIONS[self.activation].error

    def init(self, rng: np.random.Generator, width: int, x: Array, outputs: int) -> list[Layer]:
        return init_layers(rng, [x.shape[1], *[width] * self.hidden_layers, outputs])

    def apply(self, params: list[Layer], batch: jax.Array) -> jax.Array:
        for layer, stds in zip(params[:-1], self.stds, strict=False):
            batch = ACTIVATIONS[self.activation].function(dense(layer, stds, batch))
        return dense(params[-1], self.stds[-1], batch)


@lru_cache(maxsize=128)
def _reference(net: MLP, kind: str) -> Callable[..., jax.Array]:
    kernel_fn = net.to_stax(1)[2]
    return jax.jit(lambda left, right: kernel_fn(left[0], right[0], kind))
