"""Theorem 1: far from the data, a ReLU network is linear along every ray."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from ntkx.claims import vectors
from ntkx.claims.claim import Assumption, Case, Claim, Control, Evidence, at_most, generator, within
from ntkx.claims.measures import INFINITE, reference_fit, second_opinion, tracking
from ntkx.data.arrays import EPS, Array, rms
from ntkx.data.geometry import unit_rows
from ntkx.drawing.panel import Panel, Series
from ntkx.errors import NoLimitError
from ntkx.models.base import REFERENCE
from ntkx.models.mlp import MLP
from ntkx.regression import Fit

TITLE, PREDICTED = "slope error along rays", "exponent ≤ -1"
STEPS = 20


def rounding_floor(fit: Fit, points: Array) -> Array:
    """What rounding does to f at each point, for fixed α: the theorem holds for any α.

    neural-tangents finds an angle θ with an error of about eps / sin θ, and at worst sqrt(eps).
    """
    w_std, b_std = fit.net.stds[0]  # type: ignore[attr-defined]
    left, right = (
        unit_rows(np.column_stack([side * w_std / np.sqrt(side.shape[1]), np.full(len(side), b_std)]))
        for side in (points, fit.x)
    )
    sines = np.sqrt(np.maximum(1 - (left @ right.T) ** 2, EPS))
    sizes = np.sqrt(fit.net.diagonal(points, "ntk", REFERENCE))
    return 4 * EPS * sizes * ((1 / sines) @ (fit.solver.scales * np.abs(fit.coefficients()[:, 0])))


def check(case: Case) -> Evidence:
    """The exponent of (f(tv + hv) − f(tv))/h − β_v in t, as an RMS over the directions v in `case.at`.

    It is read from the last doubling of t at which the error is 100 times the rounding floor. Its
    uncertainty is that floor's effect, plus twice its change since the doubling before.
    """
    fit, v = reference_fit(case), unit_rows(case.at)
    h = max(1.0, float(np.linalg.norm(case.x, axis=1).max()))
    t = h * 2.0 ** np.arange(1, 25)
    near, far = ((s[:, None, None] * v).reshape(-1, v.shape[1]) for s in (t, t + h))
    slopes = (fit.predict(far) - fit.predict(near)).reshape(len(t), -1) / h
    try:
        misses = slopes - fit.limit_slope(v)
    except NoLimitError:
        # No constant is a limit, so the slope at the start of the ray serves to show the growth.
        misses = slopes - slopes[0]
    errors = np.array([rms(row) for row in misses])
    floors = np.array([rms(row) for row in 2 * rounding_floor(fit, far).reshape(len(t), -1) / h])
    clear = errors > 100 * floors
    ends = np.flatnonzero(clear[:-2] & clear[1:-1] & clear[2:])
    if not len(ends):
        return Evidence(INFINITE, TITLE, "inconclusive", PREDICTED, "only rounding noise")
    last = ends[-1] + 2
    before, exponent = np.diff(np.log2(errors[last - 2 : last + 1])).tolist()
    error = 2 * abs(exponent - before) + 2 * float(
        np.max((floors / np.where(clear, errors, 1))[last - 1 : last + 1])
    ) / np.log(2)
    curve = Series("measured", t[: last + 1], errors[: last + 1])
    floor = Series("rounding floor", t[: last + 1], floors[: last + 1], style="line")
    title = f"{TITLE}, {case.model.activation}"
    return Evidence(
        INFINITE,
        TITLE,
        at_most(exponent, error, -1),
        PREDICTED,
        f"{exponent:.2f} ± {error:.2f}",
        exponent,
        error,
        details={"t": curve.x, "errors": curve.y, "floors": floor.y},
        panel=Panel(
            "distance t", "slope error", (curve, floor, curve.guide(-1), curve.guide(-2)), "xy", title
        ),
    )


def evidence(case: Case, seed: int) -> Iterator[Evidence]:
    rate = check(case)
    yield rate
    if rate.value is not None and rate.tolerance is not None:
        verdict = within(abs(rate.value + 2), rate.tolerance, resolution=0.5)
        if rate.value < -2 and verdict == "fails":
            # The coefficient of 1/t² can vanish, and a faster fall does not contradict O(1/t²).
            verdict = "inconclusive"
        yield replace(
            rate,
            title="sharper rate",
            verdict=verdict,
            predicted="exponent -2",
            origin="ours",
            required=False,
            panel=None,
        )
    yield second_opinion(case, seed)
    # A finite network is piecewise linear, so this far out almost every unit has passed its kink.
    far = 1e9 * float(np.abs(case.x).max() + 1)
    yield tracking(
        "networks' far slope",
        case,
        seed,
        steps=STEPS,
        finite=lambda runs: (runs.predict(2 * far * case.at) - runs.predict(far * case.at)) / far,
        limit=lambda fit, lr: fit.limit_slope(case.at, lr=lr, steps=STEPS),
    )


def example(seed: int) -> Case:
    """A quadratic target, which the predictor follows inside the data and abandons outside."""
    x = generator(seed, "inputs").uniform(-1, 1, (16, 4))
    return Case(MLP(b_std=(1, 0)), x, np.sum(x**2, axis=1), vectors.directions(seed, 16, 4))


@st.composite
def strategy(draw: st.DrawFn, dropped: frozenset[str]) -> Case:
    d, n = draw(st.integers(1, 5)), draw(st.integers(1, 8))
    x, y = draw(vectors.integers((n, d))), draw(vectors.nonzero(n))
    return Case(draw(vectors.networks(dropped, bias=True)), x, y, draw(vectors.nonzero(d))[None])


CLAIM = Claim(
    name="linear-extrapolation",
    statement="For a two-layer ReLU network in the NTK regime, any direction v and any h > 0, "
    "(f(tv + hv) − f(tv))/h tends to a constant β_v at rate O(1/t).",
    source="Xu et al. (2021), Theorem 1",
    assumptions=(
        vectors.RELU,
        vectors.ONE_HIDDEN_LAYER,
        Assumption(
            "bias", "the network has a bias; without one each ray is exactly linear", vectors.has_bias
        ),
    ),
    strategy=strategy,
    check=check,
    example=example,
    evidence=evidence,
    controls=(
        Control(
            "quadratic activation",
            "With the activation u², the slope grows without limit.",
            lambda seed: check(replace(example(seed), model=MLP(activation="quadratic", b_std=(1, 0)))),
        ),
    ),
    from_table=lambda x, y, seed: vectors.standardised_case(x, y, seed, radius=1),
)
