"""Stored files of format 3 that use rules, conditions, joins and ids. They are never rewritten."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import faircut

FROZEN = Path(__file__).parent / "format-3"
RULE = 'debt <= 7 and kind != "boat"'
AT = np.arange(1200)
# These synthetic applicants come of arithmetic, so that no library's generator can change them.
PEOPLE = pd.DataFrame(
    {
        "row": AT,
        "person": AT // 2,
        "race": np.where(AT // 2 % 3, "a", "b"),
        "debt": AT % 11,
        "kind": np.where(AT % 13, "house", "boat"),
        "score": np.where(AT % 17, (AT * 7 % 20 + 0.5) / 20, np.nan),
        "stage": np.array(["applied", "applied", "seen", "seen", "hired"])[AT % 5],
    }
)
PEOPLE["days_late"] = np.where(PEOPLE.score > AT * 37 % 101 / 101, 0, 120)
CHOSEN = PEOPLE[PEOPLE.debt > 0]
ALLOWED = (CHOSEN.debt <= 7) & (CHOSEN.kind != "boat")


def selected_at(threshold):
    return ALLOWED & ((CHOSEN.score >= threshold) | CHOSEN.score.isna())


def test_the_policy_opens_whole_and_keeps_its_rules():
    content = json.loads((FROZEN / "policy.json").read_text())
    assert {"eligible", "unscored", "assume", "worse_by", "where", "ranges"} <= set(content)
    policy = faircut.Policy.load(FROZEN / "policy.json")
    assert policy.to_dict() | {"format": 3} == content
    assert policy.predict(CHOSEN).tolist() == selected_at(content["threshold"]).tolist()


def test_the_policy_of_an_audited_cutoff_opens_whole():
    content = json.loads((FROZEN / "audited.json").read_text())
    policy = faircut.Policy.load(FROZEN / "audited.json")
    assert policy.to_dict() | {"format": 3} == content
    assert policy.predict(CHOSEN).tolist() == selected_at(0.6).tolist()


def test_the_tally_keeps_its_rules_its_join_and_its_people():
    found = faircut.audit(FROZEN / "rules.tally", threshold=0.6)
    selected, good = selected_at(0.6), CHOSEN.days_late < 90
    assert (found.overall.tp, found.overall.fp) == (
        (selected & good).sum(),
        (selected & ~good).sum(),
    )
    assert found.by_group("race").n.to_dict() == CHOSEN.race.value_counts().to_dict()
    assert found.to_dict()["join"] == {"matched": len(PEOPLE), "unmatched": 0, "unused": 0}
    fresh = faircut.audit(counted(PEOPLE), threshold=0.6)
    assert found.overall.selection_rate == fresh.overall.selection_rate
    later = counted(PEOPLE[:600].assign(person=lambda rows: rows.person + 1000))
    both = faircut.audit([FROZEN / "rules.tally", later], threshold=0.6)
    assert both.overall.n == len(CHOSEN) + (CHOSEN.row < 600).sum()


def counted(rows):
    return faircut.tally(
        rows.drop(columns="days_late"),
        join=rows[["row", "days_late"]],
        on="row",
        label="days_late < 90",
        score="score",
        group="race",
        id="person",
        where="debt > 0",
        eligible=RULE,
        unscored="select",
    )
