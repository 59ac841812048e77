import numpy as np
import pytest
from audits import audit, audit_decisions, random_rows, selections
from policies import policy_of
from tallies import tally_of

import faircut
from faircut import InputError


def checked(decisions, require):
    return audit_decisions(decisions, require=require).requirements[0]


def test_a_group_without_positives_leaves_their_gaps_undefined():
    found = audit(tally_of([0, 1, 0, 0], [0, 1, 0, 0], "aabb"))
    assert found.groups[1].metrics["tpr"].reason == "no positive outcomes"
    for name in ("equal_opportunity", "equalized_odds"):
        assert found.criteria[name].value is None
        assert found.criteria[name].reason == "b has no positive outcomes"
    assert found.criteria["demographic_parity"].value == 0.5
    assert found.criteria["impact_ratio"].value == 0
    assert found.criteria["predictive_equality"].value == 0


def test_a_gap_that_leaves_a_group_out_cannot_pass():
    tally = tally_of([1, 1, 1, 1, 0], decision=[1, 0, 1, 0, 1], group="aabbc", count=[9_000] * 5)
    found = checked(tally, "equal_opportunity=0.5")
    assert (found.value, found.left_out) == (0, [{"group": "c"}])
    assert (found.met, found.verdict, found.get("more_rows")) == (None, "inconclusive", None)


def test_small_and_equal_groups():
    one = audit_decisions(selections((3, 9), (1, 1))).groups[1].metrics["selection_rate"]
    assert (round(one.low, 2), one.high) == (0.21, 1)
    gap = audit_decisions(selections(*[(5, 10)] * 3)).criteria["demographic_parity"]
    assert (gap.value, gap.low, gap.p_value) == (0, 0, 1)
    assert (gap.lowest, gap.highest) == (None, None)


def test_limits_are_exact():
    found = checked(selections((60, 100), (75, 100)), "impact_ratio=0.8")
    assert (found.value, found.met, found.get("more_rows")) == (0.8, True, None)
    assert checked(selections((45, 100), (75, 100)), "demographic_parity=0.3").value == 0.3
    assert checked(selections((6e11 - 1, 1e12), (75, 100)), "impact_ratio=0.8").met is False
    against = (
        audit_decisions(selections((75, 100), (60, 100)))
        .groups[1]
        .versus_reference["selection_rate"]
    )
    assert (against.ratio.value, against.difference.value) == (0.8, -0.15)


def test_a_ratio_of_zeros_is_undefined_yet_met():
    found = checked(selections((0, 50), (0, 70)), "impact_ratio=0.8")
    assert (found.value, found.met, found.verdict) == (None, True, "inconclusive")
    assert found.reason == "the selection rate is 0 in every group"


@pytest.mark.parametrize(
    ("require", "verdict"),
    [
        ("demographic_parity=0.2", "pass"),
        ("demographic_parity=0.02", "fail"),
        ("impact_ratio=0.7", "pass"),
        ("impact_ratio=0.95", "fail"),
        ("selection_rate_min=0.47", "pass"),
        ("selection_rate_max=0.57", "fail"),
    ],
)
def test_more_rows_settle_a_verdict(require, verdict):
    def grown(times):
        return checked(selections((50 * times, 100 * times), (30 * times, 50 * times)), require)

    assert grown(1).verdict == "inconclusive"
    more = grown(1).more_rows / 150
    assert grown(1 + more).verdict == verdict
    assert grown(1 + 0.85 * more).verdict == "inconclusive"


def test_without_groups_a_floor_bounds_everybody():
    label, score, _ = random_rows(0)
    found = audit(tally_of(label, score), require="auc_min=0.7,brier_max=0.05,mcc_min=0")
    assert [it.verdict for it in found.requirements] == ["pass", "fail", "pass"]
    assert found.requirements[0].low == found.overall.metrics["auc"].low
    assert (found.groups, found.criteria) == ([], {})


def test_without_outcomes():
    found = audit_decisions(selections((1, 5), (3, 5)), adverse=True)
    assert list(found.overall.metrics) == ["selection_rate", "rejection_rate"]
    assert (found.overall.selected, found.overall.tp) == (4, None)
    assert found.criteria["impact_ratio"].value == 0.5
    assert found.criteria["equalized_odds"].reason == "the data have no outcomes"


@pytest.mark.parametrize(
    ("tally", "options", "message"),
    [
        (selections((1, 2), (1, 2)), {"require": "equal_opportunity=0.1"}, "label="),
        (selections((1, 2), (1, 2)), {"payoff": "tp=1"}, "label="),
        (selections((1, 2), (1, 2)), {"reference": ("z",)}, "Choose from: a, b"),
        (tally_of([0, 1], [0, 1]), {"require": "impact_ratio=0.8"}, "group="),
        (tally_of([0, 1], [0, 1], given="xy"), {}, "group="),
        (tally_of([0, 1], [0, 7]), {"threshold": 5, "require": "brier_max=0.1"}, "from 0 to 1"),
        (tally_of([0, 1], decision=[0, 1]), {"require": "auc_min=0.7"}, "score="),
    ],
)
def test_a_question_that_the_data_cannot_answer_is_refused(tally, options, message):
    with pytest.raises(InputError, match=message):
        faircut.audit(tally, **options)


def test_unknown_and_exempt_groups_take_no_part_in_gaps():
    tally = tally_of(None, [1, 0, 1, 0, 1, 0], [*"aabbc", None], count=[5, 5, 6, 4, 2, 9])
    found = audit(tally, min_group_size=3, reference=("B ",), require="demographic_parity=0.1")
    assert (found.overall.n, found.reference) == (31, {"group": "b"})
    assert [group.get("exempt", False) for group in found.groups] == [False, False, True]
    assert (found.criteria["demographic_parity"].value, found.requirements[0].met) == (0.1, True)
    assert "unknown group" in found.notes[0]
    assert "Fewer than 3 people are in c" in found.notes[1]


def test_each_of_several_group_columns_is_also_audited_alone():
    label, score, group = random_rows(5)
    sex = np.random.default_rng(6).choice(["f", "m", None], len(score))
    crossed = faircut.tally(label=label, score=score, group={"race": group, "group": sex})
    found, alone = audit(crossed), audit(tally_of(label, score, sex))
    assert len(found.groups) == 6
    assert sum(part.n for part in found.attributes[0].groups) == len(score)
    assert found.attributes[1].criteria == alone.criteria


def test_a_randomized_rule_gives_expected_counts():
    policy = policy_of({"a": [(0.8, 0.25), (0.1, 0.75)]})
    tally = tally_of([1, 0, 1], [0.9, 0.2, 0.2], ["a", "a", None])
    found = audit(tally, None, policy=policy, fallback=True)
    assert (found.overall.tp, found.overall.fp, found.overall.fn) == (1, 0.75, 1)
    assert found.threshold is None
    assert any("expected values" in note for note in found.notes)


def test_scores_that_rank_backwards_get_a_note():
    label, score, _ = random_rows(0)
    assert not audit(tally_of(label, score)).notes
    assert "use --reverse" in audit(tally_of(~label, score)).notes[0]
    assert "leave out --reverse" in audit(tally_of(label, score), reverse=True).notes[0]


def test_perfect_ranking_of_few_people_is_not_certain():
    auc = audit(tally_of([0, 0, 1, 1], [1, 2, 3, 4])).overall.metrics["auc"]
    assert auc.low < 0.5 < auc.value == 1


def test_gaps_in_opposite_directions_show_only_in_any_stratum():
    count = [70, 30, 30, 70, 30, 70, 70, 30]
    found = audit(tally_of(None, [1, 0] * 4, "aaaabbbb", given="xxyyxxyy", count=count))
    given = found.conditional["demographic_parity"]
    assert (given.pooled.p_value, given.get("simpson")) == (1, None)
    assert given.any_stratum.p_value < 1e-10
    assert any("do not agree on a direction" in note for note in found.notes)
