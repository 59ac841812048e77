"""The baseline that a policy keeps, and the limits of a policy that are watched."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from periods import kinds, people

import faircut

FITTED = people(np.random.default_rng(0), 0, 2000)
DATED = {"date": "t", "every": "month"}
FROZEN = Path(__file__).with_name("baseline-1.json")


def fitted(**options):
    asked = {"label": "y", "score": "s", "group": "g", "folds": 0}
    return faircut.optimize(FITTED, **{**asked, **options}).policy


def later(*shifts, gap=0.0):
    random = np.random.default_rng(1)
    return pd.concat(people(random, at, 1500, shift, gap) for at, shift in enumerate(shifts))


def edited(policy, path, change):
    content = policy.to_dict()
    change(content["fitted"])
    path.write_text(json.dumps(content))
    return path


def said(result):
    return " ".join(str(result).split())


def test_the_baseline_holds_a_few_totals():
    policy = fitted()
    content, selected = policy.to_dict(), FITTED[policy.predict(FITTED) == 1]
    baseline = content["fitted"]["baseline"]
    assert baseline["format"] == 1
    assert baseline["groups"] == {"g": {"people": FITTED.g.value_counts().to_dict(), "unknown": 0}}
    positive, negative = selected.y.sum(), (1 - selected.y).sum()
    assert baseline["outcomes"]["ppv"] == {"positive": positive, "negative": negative, "blank": 0}
    edges, counts, [(low, high)] = baseline["scores"].values()
    assert (
        FITTED.s.min() - 0.02 < low < FITTED.s.min() < FITTED.s.max() < high < FITTED.s.max() + 0.02
    )
    assert counts == np.bincount(np.digitize(FITTED.s, edges)).tolist()
    assert counts == pytest.approx([200] * 10, abs=8)
    assert len(json.dumps(baseline)) < 600


def test_a_stored_baseline_still_serves():
    rows = {"t": ["2026-01"] * 3, "s": [1, 2, 3], "y": [0, 0, 1], "g": list("aab"), "n": [300] * 3}
    found = faircut.monitor(rows, policy=FROZEN, count="n", **DATED).to_dict()
    shares = [(0.5, 1 / 3), (0.3, 1 / 3), (0.2, 1 / 3)]
    psi = sum((new - old) * np.log(new / old) for old, new in shares)
    assert found["periods"][0]["psi"] == pytest.approx(psi)
    assert not any("baseline" in one for one in found["watched"])


def test_a_move_before_the_first_period_shows_only_against_the_policys_baseline(tmp_path):
    policy, rows = fitted(), later(1, 1)
    with_it = faircut.monitor(rows, policy=policy, **DATED)
    assert ["scores" in kinds(one) for one in with_it.to_dict()["periods"]] == [True, True]
    assert "against the 2,000 people that the policy was fitted on" in said(with_it)
    old = edited(policy, tmp_path / "old.json", lambda fitted: fitted.pop("baseline"))
    without = faircut.monitor(rows, policy=old, **DATED)
    assert without.alarms == []
    assert "holds no baseline for these columns, so their baseline is the first month" in said(
        without
    )


@pytest.mark.parametrize(
    ("options", "by_first"),
    [
        ({}, []),
        ({"group": "h"}, ["h"]),
        ({"unknown": "b"}, ["g"]),
        ({"label": "other"}, ["base_rate", "ppv"]),
    ],
)
def test_the_first_period_serves_for_what_was_counted_in_another_way(options, by_first):
    rows = later(0, 0).assign(other=0)
    found = faircut.monitor(rows, policy=fitted(), **DATED, **options)
    assert [one["name"] for one in found.to_dict()["watched"] if "baseline" in one] == by_first
    assert ("holds no baseline for the" in said(found)) == bool(by_first)
    assert found.alarms == []


def test_groups_are_matched_with_the_baseline_in_any_spelling():
    rows = later(0).assign(g=lambda rows: rows.g.str.upper())
    (period,) = faircut.monitor(rows, policy=fitted(), **DATED).to_dict()["periods"]
    assert period["group_psi"]["g"] < 0.01


@pytest.mark.parametrize(
    "damage",
    [
        lambda fitted: fitted.update(baseline=[1]),
        lambda fitted: fitted["baseline"].update(format=2),
        lambda fitted: fitted["baseline"].update(effective_people=0),
        lambda fitted: fitted["baseline"]["scores"]["edges"].reverse(),
        lambda fitted: fitted["baseline"]["scores"].update(people=[0] * 10),
    ],
)
def test_a_damaged_baseline_stops_monitor_and_no_decision(damage, tmp_path):
    path = edited(fitted(), tmp_path / "policy.json", damage)
    assert faircut.Policy.load(path).predict(score=[0.99]).tolist() == [1]
    with pytest.raises(faircut.InputError, match="The baseline in the policy"):
        faircut.monitor(later(0), policy=path, **DATED)


def test_the_limits_of_the_policy_are_watched_unless_the_call_gives_others():
    policy = fitted(require={"impact_ratio": 0.8, "tpr_gap": 0.1}, capacity=0.5)
    rows = later(1.5, gap=-2)
    found = faircut.monitor(rows, policy=policy, **DATED)
    assert [one["name"] for one in found.alarms][:3] == ["impact_ratio", "tpr_gap", "capacity"]
    looser = faircut.monitor(rows, policy=policy, require="impact_ratio=0.1", capacity=1, **DATED)
    assert [one["name"] for one in looser.alarms if "requirement" in one] == ["tpr_gap"]


def test_a_limit_whose_column_is_absent_is_said_not_to_be_watched():
    policy = fitted(require={"impact_ratio": 0.8, "tpr_gap": 0.1})
    found = faircut.monitor(later(0).drop(columns="y"), policy=policy, **DATED)
    assert found.to_dict()["not_watched"] == ["tpr_gap"]
    assert "a column that the policy was fitted with: the true positive rate gap;" in said(found)


def test_the_budget_of_a_policy_is_set_against_each_period():
    policy, rows = fitted(budget={"w": 20_000}), later(0, 1.5)
    found = faircut.monitor(rows, policy=policy, **DATED)
    spent = rows[policy.predict(rows) == 1].groupby(
        rows.t.str[:7][policy.predict(rows) == 1].values
    )
    periods = found.to_dict()["periods"]
    assert [one["spent"]["w"] for one in periods] == spent.w.sum().tolist()
    assert ["budget" in kinds(one) for one in periods] == [False, True]
    assert "was fitted to 2,000 people, and is set against each period alone" in said(found)
    without = faircut.monitor(rows.drop(columns="w"), policy=policy, **DATED)
    assert without.to_dict()["not_watched"] == ["the budget of w"]


@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "per-group", "require": "demographic_parity=0.01"},
        {"segment": "h", "require": "each:impact_ratio=0.9"},
        {"rank_by": "value", "payoff": "tp=w,fp=-20"},
    ],
)
def test_each_period_is_decided_as_the_policy_decides(options):
    policy, rows = fitted(**options), later(0, 0)
    found = faircut.monitor(rows, policy=policy, **DATED)
    selected = policy.predict(rows).reshape(2, -1).sum(axis=1).tolist()
    assert [one["selected"] for one in found.to_dict()["periods"]] == selected
    assert said(found).startswith("No alarm stands in 2024-02")
    assert found.alarms == []
