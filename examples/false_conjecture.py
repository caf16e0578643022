"""Run with `ntkx falsify`, which prints a counterexample, or with `ntkx verify` or `pytest`."""

import ntkx


@ntkx.conjecture(ntkx.cases(ntkx.MLP(b_std=1)))
def stays_between_its_labels(f, case):
    """Halfway between two training inputs, the prediction lies within the range of the labels."""
    middle = f((case.x[0] + case.x[-1]) / 2)
    return [min(case.y) <= middle, middle <= max(case.y)]


def test_it_is_refuted():
    assert ntkx.falsify(stays_between_its_labels).outcome == "refuted"
