"""Held-out folds and guarantees."""

import msgspec
import numpy as np
import pytest
from fitting import fitted, goal_of, scored_people
from scipy.stats import binomtest
from tallies import tally_of

from faircut.core.counts.ladder import merge
from faircut.core.errors import InfeasibleError
from faircut.decide.held_out import split_folds
from faircut.decide.population import Population


@pytest.mark.parametrize("kind", ["count", "weight"])
def test_folds_part_the_people_without_loss(kind):
    label, score, group = scored_people(0, 3000)
    size = np.random.default_rng(0).choice([0.3, 1, 2.5, 49], 3000)
    tally = tally_of(label, score.round(2), group, money={"amount": score}, **{kind: size})
    population = Population(tally, goal_of())
    folds = list(split_folds(population, 4, np.random.default_rng(0)))
    for name, whole in population.tally.ladders.items():
        sums = [merge([inside.ladders[name] for _, inside in folds])]
        sums += [merge([outside.ladders[name], inside.ladders[name]]) for outside, inside in folds]
        for key, values in whole.sums.items():
            assert all(np.allclose(ladder.sums[key], values) for ladder in sums)
        shares = [inside.ladders[name].people.sum() / whole.people.sum() for _, inside in folds]
        assert shares == pytest.approx([0.25] * 4, abs=0.1)


def test_held_out_figures_follow_the_seed_and_not_the_row_order():
    rows = np.array(scored_people(1, 2000), dtype=object)

    def held_out(rows, seed):
        found = fitted(
            tally_of(*rows), "equal_opportunity=0.02", strategy="per-group", folds=5, seed=seed
        )
        return msgspec.to_builtins(found.optimum.held_out)

    assert held_out(rows, 0) == held_out(rows[:, ::-1], 0) != held_out(rows, 1)


def test_held_out_profit_sees_through_scores_that_are_noise():
    fitted_profits, held_out_profits, warned = [], [], 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        tally = tally_of(rng.integers(0, 2, 400), rng.random(400), rng.integers(0, 8, 400))
        found = fitted(tally, payoff="tp=1,fp=-1", strategy="per-group", folds=5).optimum
        fitted_profits.append(found.profit)
        held_out_profits.append(found.held_out.profit)
        warned += any("well under the fitted" in note for note in found.notes)
    assert np.mean(fitted_profits) > 30
    assert abs(np.mean(held_out_profits)) < 10  # every policy truly earns 0
    assert warned == 30


@pytest.mark.parametrize("objective", ["accuracy", "balanced_accuracy", "f1"])
def test_held_out_objectives_are_on_the_scale_of_the_fitted_ones(objective):
    found = fitted(tally_of(*scored_people(0, 5000)), payoff=None, objective=objective, folds=5)
    interval = found.optimum.held_out.profit_interval
    assert interval.low < found.optimum.profit < interval.high < 1.05 * interval.low + 0.01


def test_too_little_data_for_folds_still_gives_the_policy():
    found = fitted(tally_of([1, 0, 1, 0], [0.9, 0.2, 0.7, 0.4]), folds=5).optimum
    assert (found.profit, found.held_out) == (6, None)
    assert "too few for a held-out check" in found.notes[-1]


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_a_guaranteed_floor_keeps_wilsons_lower_end_above_the_limit(strategy):
    label, score, group = scored_people(2, 4000, groups=2)
    tally = tally_of(label, score, group)
    plain = fitted(tally, "tpr_min=0.8", strategy=strategy).optimum
    found = fitted(tally, "tpr_min=0.8", strategy=strategy, guarantee=0.95, folds=3)
    assert 0.83 < found.optimum.tightened_limits["tpr_min"] < 0.86
    assert found.optimum.profit < plain.profit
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
    assert any("Group 'c' has 40 people and needs about" in note for note in found.optimum.notes)
    with pytest.raises(InfeasibleError, match="Group 'c' has 40 people"):
        fitted(tally, "ppv_min=0.8", strategy=strategy, guarantee=0.99)
