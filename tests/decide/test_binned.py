"""A binned tally's policy is counted exactly, and its bound holds for the unbinned scores."""

from dataclasses import replace

import numpy as np
import pytest
from fitting import fitted, goal_of, scored_people
from tallies import tally_of

from faircut.decide.fit import fit

TASKS = [
    ("equal_opportunity=0.15", None),
    ("equalized_odds=0.2", None),
    ("impact_ratio=0.6", 0.3),
    ("predictive_parity=0.1", None),
    ("tpr_min=0.8", None),
    (None, 0.1),
]


def binned(tally, bins, focus=()):
    ladders = {}
    for key, ladder in tally.ladders.items():
        is_new = np.r_[True, np.diff(np.floor(ladder.score * bins)) > 0]
        for low, high in focus:
            is_new |= (low <= ladder.score) & (ladder.score <= high)
        ladders[key] = ladder.as_binned().joined(np.flatnonzero(is_new))
    return replace(tally, ladders=ladders)


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
@pytest.mark.parametrize("seed", range(12))
def test_the_bound_holds_and_the_profit_is_real(strategy, seed):
    label, score, group = scored_people(seed, 1500, groups=2)
    require, capacity = TASKS[seed % 6]
    reverse, by_amount = seed % 4 == 1, seed >= 6
    score = 1 - score if reverse else score
    amount = np.random.default_rng(seed).normal(2, 2, 1500) if by_amount else np.ones(1500)
    tally = tally_of(label, score, group, money={"amount": amount})
    options = {
        "strategy": strategy,
        "capacity": capacity,
        "reverse": reverse,
        "payoff": "tp=3*amount,fp=-4" if by_amount else "tp=3,fp=-4",
    }
    best = fitted(tally, require, **options).optimum.profit
    found = fitted(binned(tally, 10 + 17 * seed), require, folds=2, **options)
    chance = found.policy.probability(score=score, group=group)
    assert chance @ np.where(label, 3 * amount, -4) == pytest.approx(found.optimum.profit)
    assert found.optimum.profit - 1e-6 <= best <= found.optimum.bound + 1e-6


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_a_second_look_near_the_thresholds_narrows_the_gap(strategy):
    tally = tally_of(*scored_people(1, 30_000, groups=2))
    goal, coarse = goal_of("equal_opportunity=0.25", strategy=strategy), binned(tally, 300)
    before = fit(coarse, goal).optimum
    after = fit(coarse, goal, refine=lambda focus: binned(tally, 300, focus)).optimum
    assert before.status == "bounded"
    assert any("binned" in note for note in before.notes)
    assert after.profit == pytest.approx(fit(tally, goal).optimum.profit)
    assert after.bound - after.profit < (before.bound - before.profit) / 10
