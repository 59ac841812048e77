"""Held-out folds and guarantees."""

import numpy as np
import pytest
from fitting import fitted, scored_people
from scipy.stats import binomtest
from tallies import tally_of

from faircut import InfeasibleError


@pytest.mark.parametrize("kind", ["count", "weight"])
def test_folds_part_the_people_without_loss(kind):
    """Every fold selects all of its people, so the folds together must give every sum."""
    label, score, group = scored_people(0, 3000)
    size = np.random.default_rng(0).choice([0.3, 1, 2.5, 49], 3000)
    tally = tally_of(label, score.round(2), group, money={"amount": score}, **{kind: size})
    options = {"payoff": "tp=2*amount,fp=amount", "budget": {"amount": 1e9}, "folds": 4}
    found = fitted(tally, "base_rate_gap=1", **options)
    held_out = found.held_out
    assert (held_out.n, held_out.selected) == pytest.approx((size.sum(), size.sum()))
    assert held_out.profit == pytest.approx(size @ (score * (1 + label)))
    assert held_out.budget[0].used == pytest.approx(size @ score)
    assert held_out.requirements[0].value == pytest.approx(found.audit.requirements[0].value)


def test_held_out_figures_follow_the_seed_and_not_the_row_order():
    rows = np.array(scored_people(1, 2000), dtype=object)

    def held_out(rows, seed):
        found = fitted(
            tally_of(*rows), "equal_opportunity=0.02", strategy="per-group", folds=5, seed=seed
        )
        return found.held_out

    assert held_out(rows, 0) == held_out(rows[:, ::-1], 0) != held_out(rows, 1)


def test_held_out_profit_sees_through_scores_that_are_noise():
    fitted_profits, held_out_profits, warned = [], [], 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        tally = tally_of(rng.integers(0, 2, 400), rng.random(400), rng.integers(0, 8, 400))
        found = fitted(tally, payoff="tp=1,fp=-1", strategy="per-group", folds=5)
        fitted_profits.append(found.profit)
        held_out_profits.append(found.held_out.profit)
        warned += any("well under the fitted" in note for note in found.notes)
    assert np.mean(fitted_profits) > 30
    assert abs(np.mean(held_out_profits)) < 10  # every policy truly earns 0
    assert warned == 30


@pytest.mark.parametrize("objective", ["accuracy", "balanced_accuracy", "f1"])
def test_held_out_objectives_are_on_the_scale_of_the_fitted_ones(objective):
    found = fitted(tally_of(*scored_people(0, 5000)), payoff=None, objective=objective, folds=5)
    interval = found.held_out.profit_interval
    assert interval.low < found.profit < interval.high < 1.05 * interval.low + 0.01


def test_too_little_data_for_folds_still_gives_the_policy():
    found = fitted(tally_of([1, 0, 1, 0], [0.9, 0.2, 0.7, 0.4]), folds=5)
    assert (found.profit, found.held_out) == (6, None)
    assert "too few for a held-out check" in found.notes[-1]


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_a_guaranteed_floor_keeps_wilsons_lower_end_above_the_limit(strategy):
    label, score, group = scored_people(2, 4000, groups=2)
    tally = tally_of(label, score, group)
    plain = fitted(tally, "tpr_min=0.8", strategy=strategy)
    found = fitted(tally, "tpr_min=0.8", strategy=strategy, guarantee=0.95, folds=3)
    assert 0.83 < found.tightened_limits["tpr_min"] < 0.86
    assert found.profit < plain.profit
    chance = found.policy.probability(score=score, group=group)
    for name in "ab":
        positives = chance[(group == name) & (label == 1)]
        interval = binomtest(round(positives.sum()), len(positives)).proportion_ci(method="wilson")
        assert interval.low >= 0.8


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_too_few_data_for_a_guarantee_names_the_short_group(strategy):
    label, score, group = scored_people(0, 3000, groups=2)
    group[:40] = "c"
    tally = tally_of(label, score, group)
    found = fitted(tally, "equal_opportunity=0.05", strategy=strategy, guarantee=0.95, folds=2)
    assert len(set(found.policy.probability(score=score, group=group))) == 1
    assert any("Group 'c' has 40 people and needs about" in note for note in found.notes)
    with pytest.raises(InfeasibleError, match="Group 'c' has 40 people"):
        fitted(tally, "ppv_min=0.8", strategy=strategy, guarantee=0.99)
