"""The infinite-width predictor: f(z) = Θ(z, X) α."""

import math
from typing import Any

import numpy as np

from ntkx import dynamics
from ntkx.data.arrays import (
    EPS,
    Array,
    as_labels,
    column_names,
    in_column_order,
    one_of,
    real_number,
    rms,
    whole_number,
)
from ntkx.errors import InputError, NoLimitError
from ntkx.models.base import ENGINES, Architecture, Inputs, require_architecture
from ntkx.solvers.dense import Factorisation


def fit(net: Architecture, x: Any, y: Any, ridge: float = 0.0, *, engine: str = "auto") -> "Fit":
    """What an infinitely wide `net`, starting from output 0, learns from n inputs and their labels.

    `y` has shape (n,) or (n, outputs). `ridge` is absolute: α = (K + ridge · I)⁺ y. A singular Gram
    matrix gives the minimum-norm least-squares answer, which is what gradient descent reaches.
    """
    inputs = require_architecture(net).prepare(x, "x")
    labels = as_labels(y, len(inputs))
    ridge = real_number(ridge, "ridge", zero=True)
    return Fit(net, inputs, labels, ridge, one_of(engine, "engine", ENGINES), column_names(x))


class Fit:
    """A factorised Gram matrix with its labels. Make one with `ntkx.fit`.

    Methods that take `t`, `lr` and `steps` give the end of training by default, gradient flow at time
    `t`, or `steps` steps of gradient descent at rate `lr`.

    Attributes:
        rank: the numerical rank of K + ridge · I.
        residual: |(K + ridge · I) α − y| / |y|. It is above rounding when no predictor fits the labels.
    """

    def __init__(
        self, net: Architecture, x: Inputs, y: Array, ridge: float, engine: str, columns: list[Any] | None
    ) -> None:
        self.net, self.x, self.y, self.ridge, self.engine = net, x, y, ridge, engine
        self.columns = columns
        self._labels = y.reshape(len(y), -1)
        gram = net.matrix(x, None, "ntk", engine)
        gram[np.diag_indices_from(gram)] += ridge
        self.solver = Factorisation(gram, net.entry_error(engine))
        self.rank = self.solver.rank
        self._alpha = self.solver.solve(self._labels)
        self.residual = rms(gram @ self._alpha - self._labels) / (rms(y) or 1.0)

    def __repr__(self) -> str:
        return (
            f"Fit({self.net!r}, n={len(self.y)}, ridge={self.ridge:g}, rank={self.rank}, "
            f"residual={self.residual:.2g})"
        )

    @property
    def condition(self) -> float:
        """The largest eigenvalue of K + ridge · I over its smallest non-zero one."""
        values = self.solver.eigenvalues
        return float(values[0] / values[-1]) if self.rank else math.inf

    @property
    def max_lr(self) -> float:
        """The limit 2 · n · outputs / λ_max, below which gradient descent converges."""
        return dynamics.rate_limit(float(self.solver.eigenvalues[0]) if self.rank else 0.0, self.y.size)

    def predict(
        self, x_new: Any, t: float | None = None, *, lr: float | None = None, steps: int | None = None
    ) -> Array:
        """Predictions at m inputs, shape (m,) or (m, outputs), as `y` was."""
        return self._at(self.prepare(x_new), self.coefficients(t, lr, steps))

    def variance(
        self, x_new: Any, t: float | None = None, *, lr: float | None = None, steps: int | None = None
    ) -> Array:
        """The variance over initialisations of wide networks whose initial output is *kept*, shape (m,).

        With the NNGP Σ and the weights A that give f(z) = A y, it is Σ(z,z) − 2 A Σ(X,z) + A Σ(X,X) Aᵀ,
        the same for every output. A value within its own rounding error of 0 is returned as 0.
        """
        z = self.prepare(x_new)
        prior = self.net.matrix(self.x, None, "nngp", self.engine)
        parts = []
        for start in range(0, len(z), 1024):
            block = z[start : start + 1024]
            weights = self._solve(self.net.matrix(self.x, block, "ntk", self.engine), t, lr, steps)
            own = self.net.diagonal(block, "nngp", self.engine)
            cross = self.net.matrix(self.x, block, "nngp", self.engine)
            value = own + np.sum(weights * (prior @ weights - 2 * cross), axis=0)
            floor = 8 * EPS * (np.sqrt(own) + np.sqrt(np.diag(prior)) @ np.abs(weights)) ** 2
            parts.append(np.where(value > floor, value, 0.0))
        return np.concatenate(parts)

    def limit_slope(
        self, v: Any, t: float | None = None, *, lr: float | None = None, steps: int | None = None
    ) -> Any:
        """β_v, the limit of f(s v) / s as s grows. `v` is not normalised.

        One direction (d,) gives a number, or (outputs,); several (m, d) give (m,) or (m, outputs).
        """
        if not isinstance(self.x, np.ndarray):
            raise InputError("A graph has no direction to move along. Use limit_slope with vector inputs.")
        directions = self.prepare(v, "v")
        lengths = np.abs(directions).reshape(len(directions), -1).max(axis=1)
        if not lengths.all():
            raise InputError(f"Direction {int(np.argmin(lengths))} of v is zero. Pass non-zero directions.")
        slopes = self._shaped(self._limit_kernel(directions, lengths) @ self.coefficients(t, lr, steps))
        return slopes[0] if len(slopes) == 1 and np.ndim(v) < self.x.ndim else slopes

    def rounding_error(self, x_new: Any) -> Array:
        """A first-order bound on what the kernel's rounding does to `predict(x_new)`, in its shape.

        With entries off by δ sqrt(k(x,x) k(z,z)) and s = sqrt(diag K), it is δ (s_z + |A| s) (s · |α|).
        """
        z = self.prepare(x_new)
        weights = self.solver.solve(self.net.matrix(self.x, z, "ntk", self.engine))
        reach = np.sqrt(self.net.diagonal(z, "ntk", self.engine)) + self.solver.scales @ np.abs(weights)
        error = self.net.entry_error(self.engine) + len(self.y) * EPS
        return self._shaped(error * np.outer(reach, self.solver.scales @ np.abs(self._alpha)))

    def prepare(self, values: Any, name: str = "x_new") -> Inputs:
        """Check new inputs against the training inputs."""
        return self.net.prepare(in_column_order(values, self.columns), name, self.x)

    def coefficients(
        self, t: float | None = None, lr: float | None = None, steps: int | None = None
    ) -> Array:
        """α, shape (n, outputs)."""
        if t is None and lr is None and steps is None:
            return self._alpha
        return self._solve(self._labels, t, lr, steps)

    def _solve(self, rhs: Array, t: float | None, lr: float | None, steps: int | None) -> Array:
        if (lr is None) != (steps is None) or (t is not None and lr is not None):
            raise InputError(
                f"Got t={t}, lr={lr}, steps={steps}. Pass t alone for gradient flow, lr and steps together "
                "for discrete descent, or none of them for the end of training."
            )
        if lr is not None:
            rate, count = dynamics.checked_rate(lr, self.max_lr), whole_number(steps, "steps", 0)
            return self.solver.filtered(rhs, lambda v: dynamics.step_gain(v, rate, count, self.y.size))
        time = math.inf if t is None else real_number(t, "t", zero=True, infinite=True)
        if math.isinf(time):
            return self.solver.solve(rhs)
        return self.solver.filtered(rhs, lambda v: dynamics.flow_gain(v, time, self.y.size))

    def _limit_kernel(self, directions: Array, lengths: Array) -> Array:
        """lim Θ(s v, X) / s. It is reached as 1/s, so 2⁸⁰ times beyond the data it is exact in float64."""
        exponent = np.frexp(max(1.0, np.abs(self.x).max()) / lengths)[1]

        def scaled(extra: int) -> Array:
            far = np.ldexp(1.0, exponent + extra)
            points = directions * far.reshape(-1, *[1] * (directions.ndim - 1))
            return self.net.evaluate(points, self.x, "ntk", self.engine) / far[:, None]

        near, far = scaled(72), scaled(80)
        if not np.isfinite(far).all() or np.abs(far).max() > 2 * np.abs(near).max():
            raise NoLimitError(
                f"{self.net!r} grows faster than linearly along rays, so it has no limit slope. "
                "Use predict at a finite distance, or an activation such as relu."
            )
        # A bounded kernel leaves a remainder that still falls with s. Its limit is 0.
        return np.where(np.abs(far) < np.abs(near) / 2, 0.0, far)

    def _at(self, z: Inputs, alpha: Array) -> Array:
        return self._shaped(self.net.kernel_times(z, self.x, alpha, self.engine))

    def _shaped(self, values: Array) -> Array:
        return values[:, 0] if self.y.ndim == 1 else values
