"""Ask sympy a question. Only a definite yes counts: what it cannot decide is not proved."""

from collections.abc import Callable, Iterator
from typing import Any

import sympy as sp


def exact(value: Any) -> Any:
    """`value` as a sympy object. A float would let rounding decide a step, so it is refused."""
    expr = sp.ImmutableMatrix(value) if isinstance(value, list | tuple) else sp.sympify(value, strict=True)
    if expr.has(sp.Float):
        raise ValueError(f"{expr} contains a float. Use whole numbers and Rational.")
    return expr


def _entries(expr: Any) -> list[Any]:
    return list(expr.as_explicit()) if expr.is_Matrix else [expr]


def _forms(expr: Any) -> Iterator[Any]:
    """Equal forms of `expr`, the cheapest first."""
    yield expr
    rewrites: tuple[Callable[[Any], Any], ...] = (sp.expand, sp.factor, sp.simplify)
    for rewrite in rewrites:
        yield rewrite(expr)


def _is_zero(expr: Any) -> bool:
    if expr == 0 or sp.expand(expr) == 0:
        return True
    top, bottom = sp.together(expr).as_numer_denom()
    return bool(sp.expand(top) == 0 and sp.expand(bottom) != 0 or sp.simplify(expr) == 0)


def why_unequal(left: Any, right: Any) -> str | None:
    """None if the two sides are shown to be equal, and otherwise the reason."""
    left, right = left.doit(), right.doit()
    if getattr(left, "shape", ()) != getattr(right, "shape", ()):
        return "the two sides have different shapes"
    for a, b in zip(_entries(left), _entries(right), strict=True):
        if any(side.has(sp.nan, sp.zoo, sp.AccumBounds) for side in (a, b)):
            return "a side is undefined"
        if a != b and not _is_zero(a - b):
            return f"sympy could not reduce the difference to 0: {a - b}"
    return None


def why_not(quality: str, expr: Any) -> str | None:
    """None if every entry is shown to be positive, nonnegative or nonzero, and otherwise the reason."""
    for entry in _entries(expr.doit()):
        if not any(getattr(form, f"is_{quality}") is True for form in _forms(entry)):
            return f"sympy could not show that this is {quality}: {entry}"
    return None
