"""Gradient descent on a ReLU network of one hidden layer and one output, with nothing to compile.

With the bias folded into the inputs X, f = c · relu(X W) a + b β. For the mask M = [X W > 0], the
residual r and G = (r X)ᵀ M,

    f = c Σ_j X_j (M (W a)ᵀ)_j + b β,    ∂L/∂W = c G a,    ∂L/∂a = c Σ_j G_j W_j,

so a step is three thin matrix products and one comparison, and the activations are never formed.
"""

import math
from typing import Any

import jax
import numpy as np

from ntkx import threads
from ntkx.data.arrays import Array
from ntkx.models.base import Architecture
from ntkx.models.mlp import MLP


def applies(net: Architecture, outputs: int) -> bool:
    shallow = type(net) is MLP and net.hidden_layers == 1 and net.activation == "relu"
    return shallow and outputs == 1 and jax.default_backend() == "cpu"


class _Group:
    """Several networks on the inputs `x`. Weights are (seeds, tiles, d + 1, tile), padded with dead units."""

    def __init__(self, net: MLP, params: Any, x: Array) -> None:
        ((weights, biases), (out, out_bias)), ((w_in, b_in), (w_out, self.b)) = params, net.stds
        self.width, self.d, self.c = weights.shape[2], x.shape[1], w_out / math.sqrt(weights.shape[2])
        self.x = np.column_stack([x * (w_in / math.sqrt(self.d)), np.full(len(x), b_in)])
        # Products this small stay in cache, and BLAS leaves them to the calling thread.
        tile = min(self.width, max(64, 2 ** (17 - (self.x.size - 1).bit_length())))
        self.w = self._tiled(np.concatenate([weights, biases[:, None]], axis=1), tile)
        self.a, self.beta = self._tiled(out.transpose(0, 2, 1), tile), out_bias.copy()
        self.mask = np.empty((*self.w.shape[:2], len(x), tile))

    def _tiled(self, values: Array, tile: int) -> Array:
        padded = np.pad(values, [(0, 0), (0, 0), (0, -self.width % tile)])
        return np.ascontiguousarray(padded.reshape(*values.shape[:2], -1, tile).swapaxes(1, 2))

    def forward(self) -> Array:
        """The outputs, (seeds, n)."""
        np.matmul(self.x, self.w, out=self.mask)
        np.copyto(self.mask, self.mask > 0)
        slopes = (self.mask @ (self.w * self.a).swapaxes(2, 3)).sum(axis=1)
        return self.c * np.einsum("snj,nj->sn", slopes, self.x) + self.b * self.beta

    def step(self, scaled_residual: Array) -> None:
        g = (self.c * scaled_residual[:, None, None, :] * self.x.T) @ self.mask
        change = np.einsum("stjm,stjm->stm", g, self.w)
        g *= self.a
        self.w -= g
        self.a[:, :, 0] -= change
        self.beta -= self.b * scaled_residual.sum(axis=1, keepdims=True)

    def params(self) -> Any:
        w, a = (v.swapaxes(1, 2).reshape(len(v), v.shape[2], -1)[..., : self.width] for v in (self.w, self.a))
        return [(w[:, : self.d], w[:, self.d]), (a.transpose(0, 2, 1), self.beta)]


def _groups(params: Any, rows: int) -> list[Any]:
    seeds, _, width = params[0][0].shape
    size = max(1, 2**16 // (rows * width))
    return [[(w[i : i + size], b[i : i + size]) for w, b in params] for i in range(0, seeds, size)]


def descend(net: Any, center: bool, initial: Any, x: Array, y: Array, lr: float, steps: int) -> Any:
    """The final parameters, and each run's loss before and after."""

    def run(params: Any) -> Any:
        group = _Group(net, params, x)
        start = group.forward()
        target = y.T + start if center else y.T
        first = residual = start - target
        # The caller reports a diverged run from its loss.
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(steps):
                group.step(lr / len(x) * residual)
                residual = group.forward() - target
            return group.params(), np.mean(first**2, axis=1) / 2, np.mean(residual**2, axis=1) / 2

    return jax.tree.map(lambda *parts: np.concatenate(parts), *threads.each(run, _groups(initial, len(x))))


def outputs(net: Any, center: bool, params: Any, initial: Any, x: Array) -> Array:
    """The outputs, (seeds, n, 1)."""

    def of(stacked: Any) -> Array:
        return np.concatenate(threads.each(lambda p: _Group(net, p, x).forward(), _groups(stacked, len(x))))

    return (of(params) - of(initial) if center else of(params))[..., None]
