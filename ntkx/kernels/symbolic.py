"""Kernels as sympy expressions. Symbols carry no assumptions, so `subs` takes their names as strings."""

from collections.abc import Callable, Sequence

import sympy as sp

from ntkx.errors import InputError
from ntkx.kernels.relu import Stds

_Moments = tuple[sp.Expr, sp.Expr]


def square(std: float) -> sp.Expr:
    """std², as a fraction if it is a simple one to rounding, such as 2 for √2."""
    return sp.nsimplify(std**2, rational=True)


def _angle(c: sp.Expr, p: sp.Expr, q: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """The angle, with its sine and cosine."""
    cosine = c / sp.sqrt(p * q)
    if isinstance(cosine, sp.cos):
        return cosine.args[0], sp.sin(cosine.args[0]), cosine
    return sp.acos(cosine), sp.sqrt(1 - cosine**2), cosine


def _relu(c: sp.Expr, p: sp.Expr, q: sp.Expr) -> _Moments:
    angle, sine, cosine = _angle(c, p, q)
    return sp.sqrt(p * q) * (sine + (sp.pi - angle) * cosine) / (2 * sp.pi), (sp.pi - angle) / (2 * sp.pi)


def _abs(c: sp.Expr, p: sp.Expr, q: sp.Expr) -> _Moments:
    # |u| = 2 relu(u) − u.
    value, slope = _relu(c, p, q)
    return 4 * value - c, 4 * slope - 1


def _erf(c: sp.Expr, p: sp.Expr, q: sp.Expr) -> _Moments:
    both = (1 + 2 * p) * (1 + 2 * q)
    return 2 / sp.pi * sp.asin(2 * c / sp.sqrt(both)), 4 / (sp.pi * sp.sqrt(both - 4 * c**2))


def _gelu(c: sp.Expr, p: sp.Expr, q: sp.Expr) -> _Moments:
    # Price's theorem: the second moment is the derivative of the first in the covariance.
    v, both = sp.Dummy(), (1 + p) * (1 + q)
    root = sp.sqrt(both - v**2)
    value = v / 4 + (v * sp.asin(v / sp.sqrt(both)) + (v**2 + p * q * root**2) / (both * root)) / (2 * sp.pi)
    return value.subs(v, c), value.diff(v).subs(v, c)


# E φ(u) φ(v) and E φ'(u) φ'(v), for the covariance c and the variances p and q.
_MOMENTS: dict[str, Callable[[sp.Expr, sp.Expr, sp.Expr], _Moments]] = {
    "relu": _relu,
    "abs": _abs,
    "erf": _erf,
    "gelu": _gelu,
    "cos": lambda c, p, q: (sp.exp(-(p + q) / 2) * sp.cosh(c), sp.exp(-(p + q) / 2) * sp.sinh(c)),
    "quadratic": lambda c, p, q: (p * q + 2 * c**2, 4 * c),
}


def mlp(activation: str, stds: Stds, kind: str) -> sp.Expr:
    """In the inputs' lengths r_x and r_z, their angle theta in [0, π], and the dimension d."""
    if activation not in _MOMENTS:
        raise InputError(
            f"The kernel of {activation} has no closed form. Choose from: {', '.join(_MOMENTS)}."
        )
    symbols = r_x, r_z, theta, d = sp.symbols("r_x r_z theta d", positive=True)
    (w, b), *later = ((square(w_std), square(b_std)) for w_std, b_std in stds)
    c, p, q = (w * product / d + b for product in (r_x * r_z * sp.cos(theta), r_x**2, r_z**2))
    ntk, moments = c, _MOMENTS[activation]
    for w, b in later:
        value, slope = moments(c, p, q)
        c, p, q = (w * moment + b for moment in (value, moments(p, p, p)[0], moments(q, q, q)[0]))
        ntk = c + w * slope * ntk
    return (ntk if kind == "ntk" else c).xreplace({symbol: sp.Symbol(symbol.name) for symbol in symbols})


def over_nodes(pair: sp.Expr) -> sp.Expr:
    """Sum an `mlp` formula over the n_x nodes u of one graph and the n_z nodes v of another."""
    u, v, n_x, n_z = sp.symbols("u v n_x n_z")
    indexed = {"r_x": (u,), "r_z": (v,), "theta": (u, v)}
    summand = pair.xreplace({sp.Symbol(name): sp.IndexedBase(name)[index] for name, index in indexed.items()})
    return sp.Sum(summand, (u, 1, n_x), (v, 1, n_z))


def max_readout(weights: Sequence[int]) -> sp.Expr:
    """Half the weighted product of the two graphs' vectors (g, g', gN, g'N')."""

    def vector(side: str) -> list[sp.Expr]:
        top, low, tops, lows = (sp.Symbol(f"{name}_{side}") for name in ("g", "g'", "N", "N'"))
        return [top, low, top * tops, low * lows]

    return sp.Add(
        *(sp.Rational(w, 2) * a * b for w, a, b in zip(weights, vector("x"), vector("z"), strict=True))
    )
