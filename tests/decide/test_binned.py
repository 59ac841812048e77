"""A binned tally's policy is counted exactly, and its bound holds for the unbinned scores."""

import numpy as np
import pytest
from fitting import fitted, scored_people
from sizes import bin_scores
from tables import as_parquet
from tallies import binned_tally, tally_of

import faircut

TASKS = [
    ("equal_opportunity=0.15", None),
    ("equalized_odds=0.2", None),
    ("impact_ratio=0.6", 0.3),
    ("predictive_parity=0.1", None),
    ("tpr_min=0.8", None),
    (None, 0.1),
]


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
    best = fitted(tally, require, **options).profit
    binned = binned_tally(label, score, group, bins=score * (10 + 17 * seed) // 1, amount=amount)
    found = fitted(binned, require, folds=2, **options)
    chance = found.policy.probability(score=score, group=group)
    assert chance @ np.where(label, 3 * amount, -4) == pytest.approx(found.profit)
    assert found.profit - 1e-6 <= best <= found.bound + 1e-6


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_a_second_look_near_the_thresholds_narrows_the_gap(strategy, tmp_path, monkeypatch):
    columns = dict(
        zip(("label", "score", "group"), scored_people(1, 30_000, groups=2), strict=True)
    )
    names, options = {name: name for name in columns}, {"strategy": strategy}
    options["require"] = "equal_opportunity=0.25"
    exact = fitted(columns, **names, **options)
    path = as_parquet(columns, tmp_path / "rows.parquet")
    bin_scores(monkeypatch, most_levels=10_000)
    before = fitted(faircut.tally(path, **names), **options)
    after = fitted(path, **names, **options)
    assert before.status == "bounded"
    assert any("binned" in note for note in before.notes)
    assert after.profit == pytest.approx(exact.profit)
    assert after.bound - after.profit < (before.bound - before.profit) / 10
