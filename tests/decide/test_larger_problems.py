"""Problems too large for brute force, against a plain sweep and a mixed-integer program."""

import numpy as np
import pytest
from fitting import fitted, scored_people
from scipy.optimize import Bounds, LinearConstraint, milp
from tallies import tally_of


def running(values, score):
    return np.r_[0, np.cumsum(values[np.argsort(-score)])]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("reverse", [False, True])
def test_the_single_threshold_equals_a_sweep_of_every_score(seed, reverse):
    label, score, group = scored_people(seed, 20_000)
    limit, capacity = [(0.2, 1), (0.1, 0.3), (0.25, 0.2)][seed % 3]
    tpr = [running(label * (group == name), score) / label[group == name].sum() for name in "abc"]
    allowed = (np.ptp(tpr, axis=0) <= limit) & (np.arange(20_001) <= capacity * 20_000)
    expected = running(7 * label - 4, score)[allowed].max()
    tally = tally_of(label, -score if reverse else score, group)
    found = fitted(tally, {"equal_opportunity": limit}, capacity=capacity, reverse=reverse)
    assert found.profit == expected


@pytest.mark.parametrize("seed", range(6))
def test_per_group_with_amounts_and_a_capacity_equals_a_mixed_integer_program(seed):
    label, score, group = scored_people(seed, 300, groups=4)
    amount = np.random.default_rng(seed).lognormal(3, 1, 300).round(2)
    gain = np.where(label, amount, -0.8 * amount)
    masks = [group == name for name in "abcd"]
    value, size, tp = (
        np.concatenate([running(values[mask], score[mask]) for mask in masks])
        for values in (gain, np.ones(300), label)
    )
    owner = np.repeat(np.eye(4), [mask.sum() + 1 for mask in masks], axis=1)
    tpr = owner * tp / np.array([[label[mask].sum()] for mask in masks])
    gaps = [one - other for one in tpr for other in tpr]
    rows = [
        LinearConstraint(owner, 1, 1),
        LinearConstraint(size, 0, 90),
        LinearConstraint(gaps, ub=0.1),
    ]
    best = milp(
        -value, integrality=1, bounds=Bounds(0, 1), constraints=rows, options={"mip_rel_gap": 0}
    )
    found = fitted(
        tally_of(label, score, group, money={"amount": amount}),
        "equal_opportunity=0.1",
        payoff="tp=amount,fp=-0.8*amount",
        strategy="per-group",
        capacity=0.3,
    )
    assert (found.status, found.profit) == ("optimal", pytest.approx(-best.fun))


@pytest.mark.parametrize("strategy", ["single", "per-group"])
@pytest.mark.parametrize(("short", "met"), [(0, True), (1, False)])
def test_a_ratio_is_settled_exactly_where_floats_cannot_tell(strategy, short, met):
    scale = 10**13
    count = [60 * scale - short, 40 * scale + short, 75 * scale, 25 * scale]
    tally = tally_of([1, 0, 1, 0], [0.9, 0.1, 0.9, 0.1], list("aabb"), count=count)
    found = fitted(tally, "impact_ratio=0.8", strategy=strategy)
    assert (found.profit == found.unconstrained_profit) is met


def test_with_no_time_the_policy_is_allowed_and_the_bound_holds():
    tally = tally_of(*scored_people(0, 6000, groups=5))
    options = {"strategy": "per-group", "capacity": 0.25}
    best = fitted(tally, "equalized_odds=0.03", **options)
    single = fitted(tally, "equalized_odds=0.03", capacity=0.25)
    hurried = fitted(tally, "equalized_odds=0.03", time_limit=1e-9, **options)
    assert (best.status, hurried.status) == ("optimal", "bounded")
    assert single.profit <= hurried.profit <= best.profit <= hurried.bound
    assert any("--time-limit" in note for note in hurried.notes)
