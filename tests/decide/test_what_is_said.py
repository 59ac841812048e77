import numpy as np
import pytest
from fitting import fitted, scored_people
from tallies import tally_of

from faircut import InfeasibleError, InputError


@pytest.fixture(scope="module")
def people():
    return tally_of(*scored_people(3, 3000))


def notes(found):
    return " ".join(found.notes)


def test_only_group_specific_strategies_carry_the_legal_warning(people):
    assert "unlawful" not in notes(fitted(people))
    assert "unlawful" in notes(fitted(people, strategy="per-group"))


def test_a_trivial_policy_is_named_with_what_else_would_earn(people):
    found = fitted(people, "demographic_parity=0", payoff="tp=1,fp=-4")
    per_group = fitted(people, "demographic_parity=0", payoff="tp=1,fp=-4", strategy="randomized")
    assert found.policy.threshold == "nobody"
    assert "selects nobody" in notes(found)
    assert "Loosening to demographic_parity=" in notes(found)
    assert f"randomized strategy would give {per_group.profit:,.2f}" in notes(found)
    assert "even with no requirement" in notes(fitted(people, payoff="tp=1,fp=1"))


@pytest.mark.parametrize("adverse", [False, True])
def test_levelling_down_is_judged_by_the_favourable_decision(people, adverse):
    stricter = fitted(people, "selection_rate_max=0.2", adverse=adverse)
    laxer = fitted(people, "selection_rate_min=0.8", adverse=adverse)
    assert (stricter.levels_down, laxer.levels_down) == (not adverse, adverse)
    assert "levels down" in notes(laxer if adverse else stricter)
    assert not fitted(people, "equal_opportunity=0.01", strategy="per-group").levels_down


def test_a_conflict_names_only_the_limits_in_it(people):
    with pytest.raises(InfeasibleError) as raised:
        fitted(people, ["tpr_min=0.99", "demographic_parity=0.5"], capacity=0.1)
    assert set(raised.value.nearest) == {"tpr_min", "capacity"}
    assert "tpr_min=0.99 and capacity=0.1 together" in str(raised.value)
    fitted(people, {"tpr_min": raised.value.nearest["tpr_min"]}, capacity=0.1)
    fitted(people, "tpr_min=0.99", capacity=raised.value.nearest["capacity"])


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_a_group_without_positives_stops_only_the_rules_that_need_them(strategy):
    tally = tally_of([0, 1, 0, 0], [0.2, 0.9, 0.3, 0.6], list("aabb"))
    assert fitted(tally, "demographic_parity=0", strategy=strategy).profit == 0
    with pytest.raises(InputError, match="'b' has no positive outcomes"):
        fitted(tally, "equal_opportunity=0.1", strategy=strategy)


@pytest.mark.parametrize("strategy", ["single", "per-group"])
def test_a_tie_at_the_capacity_is_disclosed(strategy):
    tally = tally_of([1, 1, 1, 1], [0.5] * 4, list("aabb"))
    assert "tied at the score 0.5" in notes(fitted(tally, capacity=0.5, strategy=strategy))


@pytest.mark.parametrize("seed", range(25))
def test_tiny_and_unknown_groups_get_the_single_threshold_and_keep_strategies_ordered(seed):
    label, score, group = scored_people(seed, 120, groups=2)
    group = np.array([*[None] * 12, *["tiny"] * 8, *group[20:]], dtype=object)
    tally, profits = tally_of(label, score, group), []
    for strategy in ("single", "per-group", "randomized"):
        options = {"strategy": strategy, "min_group_size": 10, "capacity": [None, 0.3][seed % 2]}
        found = fitted(tally, "demographic_parity=0.05", **options)
        chance = found.policy.probability(score=score, group=group, fallback=True)
        assert (chance[:20] == (score[:20] >= found.policy.threshold)).all()
        assert chance @ (7 * label - 4) == pytest.approx(found.profit)
        assert abs(chance[group == "a"].mean() - chance[group == "b"].mean()) <= 0.05 + 1e-9
        assert chance.sum() <= 120 * (options["capacity"] or 1) + 1e-6
        assert ": tiny." in notes(found)
        profits.append(round(found.profit, 6))
    assert profits == sorted(profits)


def test_the_share_left_to_chance_is_that_of_uncertain_decisions():
    label, score, group = scored_people(0, 2000)
    found = fitted(tally_of(label, score, group), "equalized_odds=0", strategy="randomized")
    chance = found.policy.probability(score=score, group=group)
    assert 0 < found.left_to_chance == pytest.approx(((chance > 0) & (chance < 1)).mean())
