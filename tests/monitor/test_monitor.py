"""What `monitor` finds: known answers, each kind of alarm, and what must never change one."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from commands import run
from periods import ASKED, counted, kinds, month, people
from sizes import bin_scores

import faircut


def test_compas_by_quarter(reference, capsys):
    line = "--label two_year_recid --score decile_score --threshold 5 --group race --date date"
    path = str(reference / "compas_by_month.csv")
    assert run(["monitor", path, *line.split(), "--every", "quarter", "--json"]) == 1
    periods = {one["period"]: one for one in json.loads(capsys.readouterr().out)["periods"]}
    first, last = periods["2013-Q1"], periods["2014-Q4"]
    assert [(one["selected"], one["n"]) for one in (first, last)] == [(854, 1722), (256, 384)]
    assert (first["psi"], round(last["psi"], 6)) == (0, 0.188214)
    assert last["complete"]
    alarmed = [name for name, one in periods.items() if "outcomes" in kinds(one)]
    assert alarmed == ["2014-Q2", "2014-Q3", "2014-Q4"]


VARIED = [
    {},
    {"require": ["each:impact_ratio=0.9", "overall:fdr_max=0.2"], "group": ["g", "h"]},
    {"require": "impact_ratio=0.9", "versus": "reference", "reference": "a"},
    {"require": ["strata:demographic_parity=0.02", "adjusted:impact_ratio=0.9"], "given": "h"},
    {"require": ["auc_min=0.8", "tpr_gap=0.02"], "weight": "w", "payoff": "tp=w,fp=-2"},
    {"require": "impact_ratio=0.9", "min_group_size": 120, "adverse": True, "reverse": True},
]


def wandering(seed):
    random = np.random.default_rng(seed)
    rows = pd.concat(
        people(random, at, random.integers(150, 400), *random.uniform(-1, 1, 2)) for at in range(6)
    )
    return rows.sample(frac=1, random_state=seed)


@pytest.mark.parametrize("seed", range(len(VARIED)))
def test_each_period_is_the_audit_of_its_rows(seed):
    rows, options = wandering(seed), {**ASKED, **VARIED[seed]}
    del options["date"], options["every"]
    for period in faircut.monitor(rows, date="t", every="month", **options).to_dict()["periods"]:
        audit = faircut.audit(rows[rows.t.str.startswith(period["period"])], **options).to_dict()
        for group in audit["groups"]:
            group.pop("versus_reference", None)
            group.pop("impact_ratio", None)
        # The periods are summed together, which can change the last digit of a mean of scores.
        audit = json.loads(json.dumps(audit), parse_float=lambda n: pytest.approx(float(n), 1e-12))
        assert {key: period[key] for key in audit["overall"]} == audit["overall"]
        assert period["groups"] == audit["groups"]
        assert period["requirements"] == audit["requirements"]


@pytest.mark.parametrize("seed", range(len(VARIED)))
def test_later_data_never_change_an_earlier_period(seed):
    rows, options = wandering(seed), {**ASKED, **VARIED[seed]}

    def alarms(last):
        found = faircut.monitor(rows[rows.t < month(last + 1)], **options).to_dict()
        return [(one["alarms"], one["psi"]) for one in found["periods"]]

    whole = alarms(5)
    assert any(standing for standing, _ in whole)
    for last in (0, 2, 4):
        assert alarms(last) == whole[: last + 1]


def test_saved_tallies_of_single_days_give_the_answer_of_the_rows(tmp_path):
    rows, asked = wandering(1), {"threshold": 0.5, "require": "impact_ratio=0.9", "every": "month"}
    for day, part in rows.groupby("t"):
        columns = {"label": "y", "score": "s", "group": "g", "date": "t", "every": "day"}
        faircut.tally(part, **columns).save(tmp_path / f"{day}.tally")
    expected = faircut.monitor(rows, **{**ASKED, **asked}).to_dict()
    assert faircut.monitor(tmp_path, **asked).to_dict() == expected


def test_binned_scores_give_exact_counts_and_with_a_baseline_exact_psi(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    rows = pd.concat(people(random, at, 3000, shift=at / 2, places=9) for at in range(3))
    policy = faircut.optimize(people(random, 0, 500), label="y", score="s", folds=0).policy
    rows.to_parquet(tmp_path / "t.parquet")
    bin_scores(monkeypatch, above=10)
    for options, error in ((ASKED, 0.05), ({"policy": policy, "date": "t", "every": "month"}, 0)):
        exact, binned = (
            faircut.monitor(data, **options).to_dict() for data in (rows, tmp_path / "t.parquet")
        )
        assert "psi_from_bins" in [note["code"] for note in binned["note_codes"]]
        for one, other in zip(exact["periods"], binned["periods"], strict=True):
            assert (one["tp"], one["fp"], kinds(one)) == (other["tp"], other["fp"], kinds(other))
            assert other["psi"] == pytest.approx(one["psi"], rel=error, abs=1e-12)


def test_psi_uses_the_tenths_of_the_baseline():
    random = np.random.default_rng(3)
    before, after = random.normal(size=1000), random.normal(0.4, 1, 700)
    found = faircut.monitor(score=[*before, *after], date=[1] * 1000 + [2] * 700, threshold=0)
    edges = found.to_dict()["baseline"]["scores"]["edges"]
    assert np.bincount(np.digitize(before, edges)).tolist() == [100] * 10
    assert not set(edges) & set(before)
    shares = np.bincount(np.digitize(after, edges)) / 700
    psi = sum((share - 0.1) * math.log(share / 0.1) for share in shares)
    assert found.to_dict()["periods"][1]["psi"] == pytest.approx(psi)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_baseline_of_one_score_still_shows_a_move(kind):
    scores = np.repeat(np.array([0.7, 0.7, 0.8], kind), 50)
    found = faircut.monitor(score=scores, date=np.repeat([1, 2, 3], 50), threshold=0.5)
    found = found.to_dict()["periods"]
    assert [kinds(one) for one in found] == [[], [], ["scores"]]


def monitor(rows, **options):
    asked = {"decision": "d", "group": "g", "count": "n", "date": "t", "every": "month"}
    return faircut.monitor(rows, **asked, **options).to_dict()["periods"]


def ratios(*values, size=500):
    return counted([{"a": (round(0.6 * it * size), size), "b": (900, 1500)} for it in values])


def test_a_small_fall_raises_an_alarm_once_enough_periods_show_it():
    found = monitor(ratios(*[0.75] * 20), require="impact_ratio=0.8")
    assert {one["requirements"][0]["verdict"] for one in found} == {"inconclusive"}
    first = next(at for at, one in enumerate(found) if one["alarms"])
    assert 8 <= first < 16
    (alarm,) = found[-1]["alarms"]
    assert (alarm["since"], len(alarm["periods"]), alarm["value"]) == (month(first), 16, 0.75)


def test_an_alarm_ends_when_its_cause_is_mended():
    found = monitor(ratios(0.9, 0.5, 0.5, 0.5, 0.9, 0.9), require="impact_ratio=0.8")
    assert [bool(one["alarms"]) for one in found] == [False, True, True, True, False, False]


def test_one_bad_period_does_not_come_back_in_longer_windows():
    found = monitor(ratios(0.8, 0.1, *[0.8] * 20), require="impact_ratio=0.8")
    assert [at for at, one in enumerate(found) if one["alarms"]] == [1]


def test_a_group_that_is_absent_for_a_period_has_not_recovered():
    usual = {"b": (900, 1500), "c": (900, 1500)}
    found = monitor(counted([{"a": (1, 30), **usual}, usual]), require="impact_ratio=0.8")
    assert found[1]["requirements"][0]["verdict"] == "pass"
    assert [kinds(one) for one in found] == [["requirement"]] * 2


def test_periods_that_each_keep_the_limit_raise_no_alarm_together():
    rows = counted([{"a": (10, 100), "b": (100, 1000)}, {"a": (900, 1000), "b": (90, 100)}])
    assert "requirement" not in kinds(monitor(rows, require="impact_ratio=0.8")[1])


def test_drift_needs_a_size_that_matters_as_well_as_evidence():
    def alarms(before, after):
        mixes = [{"a": (0, first), "b": (0, second)} for first, second in (before, after)]
        return kinds(monitor(counted(mixes))[1])

    assert alarms((500_000, 500_000), (600_000, 400_000)) == []
    assert alarms((5, 5), (8, 2)) == []
    assert alarms((500, 500), (800, 200)) == ["groups"]


def test_a_share_is_tested_but_a_number_or_a_budget_is_a_fact_of_each_period():
    rows = counted([{"a": (selected, 1000)} for selected in (300, 310, 400, 300)]).assign(cost=0.1)
    assert [kinds(one) for one in monitor(rows, capacity=0.3)] == [[], [], ["capacity"], []]
    over = [False, True, True, False]
    assert [kinds(one) == ["capacity"] for one in monitor(rows, capacity=300)] == over
    assert [kinds(one) == ["budget"] for one in monitor(rows, budget={"cost": 30})] == over


def test_a_capacity_without_a_threshold_selects_the_top_of_each_period():
    found = faircut.monitor(
        score=[1, 2, 3, 4, 11, 12, 13, 14], date=[1] * 4 + [2] * 4, capacity=0.5
    )
    assert [one["selected"] for one in found.to_dict()["periods"]] == [2, 2]


def outcomes(*periods):
    """Everybody is selected. A period has so many positive, negative and blank outcomes."""
    rows = [
        {"t": month(at), "g": "a", "d": 1, "y": label, "n": size}
        for at, sizes in enumerate(periods)
        for label, size in zip((1, 0, None), sizes, strict=True)
    ]
    return pd.DataFrame(rows)


@pytest.mark.parametrize("drop_missing", [False, True])
def test_blank_outcomes_alone_raise_no_alarm(drop_missing):
    options = {"label": "y", "require": "overall:fdr_max=0.25", "drop_missing": drop_missing}
    late = monitor(outcomes((800, 200, 0), (0, 200, 800)), **options)[1]
    assert (late["n"], late["outcomes_known"], late["alarms"]) == (1000, 200, [])
    worse = monitor(outcomes((800, 200, 0), (0, 600, 400)), **options)[1]
    assert kinds(worse) == ["requirement", "outcomes", "outcomes"]
    assert worse["alarms"][1]["shift"] == {"before": 0.8, "after": 0.4, "bounded": True}


def test_blank_outcomes_end_no_alarm_but_known_ones_do():
    periods = (800, 200, 0), (500, 500, 0), (0, 0, 1000), (0, 0, 1000), (800, 195, 5)
    found = monitor(outcomes(*periods), label="y", require="overall:fdr_max=0.25")
    standing = ["requirement", "outcomes", "outcomes"]
    assert [kinds(one) for one in found] == [[], standing, standing, standing, []]
    assert {(one["since"], *one["periods"]) for one in found[3]["alarms"]} == {(month(1), month(1))}


@pytest.mark.parametrize(
    ("days", "every", "complete"),
    [
        (["2026-01-31", "2026-02-28"], "month", True),
        (["2026-01-31", "2026-02-26"], "month", False),
        (["2026-04-30", "2026-05-29"], "month", True),  # The rest is a weekend.
        (["2026-01-31", "2026-05-29"], "month", False),  # These data have weekends.
        (["2026-01-01", "2026-02-01", "2026-03-01"], "month", True),
        (["2026-03-01", "2026-06-01"], "quarter", True),
        (["2026-03-01", "2026-05-01"], "quarter", False),
        (["2026-03", "2026-05"], "quarter", False),
        (["2026-03-09"], "month", False),
    ],
)
def test_whether_the_last_period_is_complete(days, every, complete):
    found = faircut.monitor(decision=[1] * len(days), date=days, every=every).to_dict()["periods"]
    assert [one["complete"] for one in found] == [True] * (len(found) - 1) + [complete]


def test_an_empty_period_is_listed_with_undefined_rates_and_breaks_no_alarm():
    rows = ratios(0.5, 0.5, 0.5)
    first, empty, last = monitor(rows[rows.t != month(1)], require="impact_ratio=0.8")
    assert (empty["period"], empty["n"], empty["psi"], empty["alarms"]) == (month(1), 0, None, [])
    assert empty["metrics"]["selection_rate"]["value"] is None
    assert last["alarms"][0]["since"] == first["period"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"date": None, "every": None}, "Name the column of dates with date="),
        ({"require": "strata:impact_ratio=0.8", "given": "amount"}, "Give its edges with bins="),
        ({"require": "impact_ratio=0.8", "group": None}, "group="),
    ],
)
def test_what_cannot_be_watched_is_refused(options, said):
    rows = wandering(0)
    with pytest.raises(faircut.InputError, match=said):
        faircut.monitor(
            rows.assign(amount=np.random.default_rng(0).random(len(rows))), **{**ASKED, **options}
        )


def test_a_tally_without_periods_is_refused():
    tally = faircut.tally(wandering(0), score="s")
    with pytest.raises(faircut.InputError, match="The data have no periods"):
        faircut.monitor(tally)
    with pytest.raises(faircut.InputError, match="counted without date="):
        faircut.monitor(tally, date="t", every="month")
