"""Results, blanks and groups in the words of whoever made the table."""

import datetime
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from policies import policy_of
from tables import as_parquet, by_group

import faircut
from faircut import InputError

THREE_WAY = (
    "outcome,zone\napproved,east\ndenied,east\nwithdrawn,east\napproved,west\ncountered,west\n"
)
LOANS = "y,s,g\npaid,0.9,a\ncurrent,0.8,a\nlate,0.7,a\nlost,0.1,b\nsold,,b\npaid,0.6,b\n"
WORDS = {"positive": ["paid", "Current"], "negative": ["late", "lost"], "ignore": "sold"}
COLUMNS = {"label": "y", "score": "s", "group": "g"}


def selected(result):
    return [(group["selected"], group["n"]) for group in result.to_dict()["groups"]]


@pytest.mark.parametrize(
    "word", ["NA", ".", "NULL", "n/a", " NaN", "\\N", ".a", "Exempt", "-999.0"]
)
def test_a_missing_value_is_a_blank_in_every_role(word, saved, route):
    text = "y,s,g,n,d\n1,0.9,20,2,1\n0,?,20,1,?\n?,0.7,40,1,0\n0,0.2,?,1,0\n1,0.6,40,?,1\n"
    options = {"label": "y", "group": "g", "bins": "g=30", "count": "n", "drop_missing": True}
    for role in ({"score": "s"}, {"decision": "d"}):
        blank = faircut.audit(saved(text.replace("?", "")), **options, **role).to_dict()
        path = saved(text.replace("?", word))
        assert faircut.audit(path, missing=["exempt", -999], **options, **role).to_dict() == blank
        assert (blank["rows"]["dropped"], blank["rows"]["unknown_group"]) == (2, 1)


def test_rs_na_is_refused_as_a_blank_and_another_word_names_the_option(saved, route):
    with pytest.raises(InputError, match=r"line 3, column 'p'.*drop_missing"):
        faircut.audit(saved('"","p"\n"1",0.9\n"2",NA\n'), score="p")
    with pytest.raises(InputError, match=r"'Exempt' is not a number.*missing="):
        faircut.audit(saved("p,g\n1,Exempt\n"), score="p", group="g", bins="g=3")


def test_na_beside_a_named_positive_is_not_a_negative():
    people = {"label": ["Hired", "NA", "NA"], "score": [1, 1, 1], "threshold": 0.5}
    found = faircut.audit(**people, positive="Hired").to_dict()
    assert (found["overall"]["fp"], found["overall"]["outcomes_known"]) == (0, 1)
    with pytest.raises(InputError, match="blank"):
        faircut.audit(decision=["Hired", "NA"], positive="Hired")
    named = faircut.audit(decision=["Hired", "NA"], positive="Hired", negative="NA").to_dict()
    assert (named["overall"]["selected"], named["overall"]["n"]) == (1, 2)


def test_na_is_no_stratum_among_numbers_but_is_one_among_words():
    def strata(given):
        return list(faircut.tally(decision=[1, 0, 1], group=list("aab"), given=given).strata())

    assert (strata(["1", "2", "NA"]), strata(["EU", "EU", "NA"])) == (
        [("1",), ("2",)],
        [("EU",), ("NA",)],
    )


@pytest.mark.parametrize("command", [faircut.audit, faircut.impact])
@pytest.mark.parametrize("name", ["NA", "nan", "Unknown", "?"])
def test_a_finding_that_rests_on_a_name_for_unknown_says_so(name, command):
    def text(selected_of_ten):
        decisions = [at < many for many in (8, 4, selected_of_ten) for at in range(10)]
        return " ".join(
            str(command(decision=decisions, group=np.repeat(["a", "b", name], 10))).split()
        )

    assert f"rests on {name!r} being a real group" in text(0)
    assert f"unknown={name!r}" in text(10)
    # Every table of impact says how many are of unknown category, wherever the name ranks.
    assert ("rests on" in text(7)) == (command is faircut.impact)


def test_a_group_called_total_is_not_counted_in_silence():
    found = faircut.audit({"d": [1, 0, 1], "g": ["a", "Total", "b"]}, decision="d", group="g")
    assert "totals of others" in " ".join(str(found).split())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"selected": ["approved", "countered"]}, [(1, 2), (2, 2)]),
        ({"selected": "approved", "negative": ["denied", "countered"]}, [(1, 2), (1, 2)]),
        ({"positive": "approved", "negative": ["denied", "countered"]}, [(1, 2), (1, 2)]),
        ({"negative": ["denied", "countered"]}, [(1, 2), (1, 2)]),
    ],
)
def test_withdrawn_applications_are_in_no_denominator(options, expected, saved, route):
    found = faircut.audit(
        saved(THREE_WAY), decision="outcome", group="zone", ignore="Withdrawn", **options
    )
    assert selected(found) == expected
    assert found.to_dict()["rows"]["dropped_by_reason"] == {"ignored Withdrawn": 1}
    assert "Ignored 1 person (Withdrawn), who counts in no rate: 1 in east." in " ".join(
        str(found).split()
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "approved"}, r"third value.*negative=.*ignore="),
        ({"selected": "approved", "ignore": "withdrawn"}, "no option accounts for"),
        (
            {"selected": "approved", "negative": "denied", "ignore": "withdrawn"},
            "line 6.*'countered'",
        ),
        ({"selected": "aproved", "ignore": ["withdrawn", "countered"]}, "names aproved, but"),
        ({"selected": "approved", "ignore": "APPROVED"}, "both selected= and ignore="),
        ({"ignore": ["approved", "denied", "withdrawn", "countered"]}, "No rows are left"),
    ],
)
def test_a_value_that_no_option_accounts_for_is_refused(options, message, saved, route):
    with pytest.raises(InputError, match=message):
        faircut.audit(saved(THREE_WAY), decision="outcome", group="zone", **options)


def test_a_decision_in_other_words_than_the_label(saved, route):
    path = saved("won,call,team\n1,High,red\n0,Low,red\n1,Low,blue\n0,High,blue\n")
    options = {"label": "won", "decision": "call", "group": "team"}
    with pytest.raises(InputError, match="selected="):
        faircut.audit(path, **options)
    for more in ({}, {"negative": "Low"}):
        found = faircut.audit(path, selected="High", **options, **more)
        assert by_group(found) == {"red": (1, 0, 0, 1), "blue": (0, 1, 1, 0)}


@pytest.mark.parametrize("count", [None, "applied"])
def test_counts_in_a_decision_get_the_right_advice(count, saved):
    path = saved("zone,applied,hired\neast,200,50\nwest,100,15\n")
    with pytest.raises(InputError, match="count_selected='hired'"):
        faircut.impact(path, decision="hired", group="zone", count=count)


def test_ignored_people_are_neither_unknown_nor_in_a_tier():
    table = {"d": ["A", "B", "left", "left"], "g": ["a", "a", "a", None], "n": [1, 3, 50, 7]}
    found = faircut.impact(table, decision="d", group="g", count="n", tiers="A,B", ignore="left")
    [table] = found.to_dict()["tables"]
    assert (table["unknown"], table["rows"][0]["rate"]) == (0, 0.25)
    assert "57 people (left), who count in no rate: 50 in a and 7 in (unknown)" in " ".join(
        str(found).split()
    )


def test_a_blank_is_looked_for_among_the_rows_that_count(saved, route):
    with pytest.raises(InputError, match="line 8, column 's'"):
        faircut.audit(saved(LOANS + "paid,,a\n"), **COLUMNS, **WORDS)


def test_the_words_are_kept_in_tallies_and_policies(saved, tmp_path, route):
    path = saved(LOANS)
    whole = faircut.audit(path, **COLUMNS, **WORDS)
    assert by_group(whole) == {"a": (2, 1, 0, 0), "b": (1, 0, 0, 1)}
    faircut.tally(path, **COLUMNS, **WORDS).save(tmp_path / "t.tally")
    assert (tmp_path / "t.tally").read_bytes().startswith(b"faircut tally 3")
    assert faircut.audit(tmp_path / "t.tally").to_dict() == whole.to_dict()
    both = faircut.audit([tmp_path / "t.tally", path]).to_dict()
    assert [note[:9] for note in both["notes"] if "Ignored" in note] == ["Ignored 2"]
    with pytest.raises(InputError, match="counted with ignore="):
        faircut.audit(tmp_path / "t.tally", ignore="late")
    faircut.optimize(path, folds=0, **COLUMNS, **WORDS).policy.save(tmp_path / "p.json")
    assert faircut.Policy.load(tmp_path / "p.json").to_dict()["format"] == 3
    assert faircut.audit(path, policy=tmp_path / "p.json").to_dict()["overall"]["n"] == 5


def test_the_frozen_samples_keep_their_words(saved):
    frozen = Path(__file__).parent / "frozen"
    counted = faircut.audit(frozen / "format-2-words.tally")
    assert by_group(counted) == {"a": (2, 1, 0, 0), "b": (1, 0, 0, 1)}
    assert "1 in b" in " ".join(counted.to_dict()["notes"])
    policy = faircut.Policy.load(frozen / "format-2-words.json")
    overall = faircut.audit(saved(LOANS), policy=policy).to_dict()["overall"]
    assert (overall["n"], overall["tp"] + overall["fn"]) == (5, 3)
    with pytest.raises(InputError, match="blank"):
        policy.predict([-999])


@pytest.mark.parametrize("score", ["s", "2*s"])
def test_a_policy_never_decides_a_missing_code(score):
    table = {"y": [1, 0, 1], "s": [0.9, 0.1, 999]}
    policy = faircut.optimize(
        table, label="y", score=score, missing=999, drop_missing=True, folds=0
    ).policy
    for decide in (policy.predict, lambda data: faircut.apply(policy, data)):
        with pytest.raises(InputError, match="blank"):
            decide(table)
    rows = duckdb.connect().from_arrow(pa.table(table)).project(policy.to_sql("duckdb"))
    assert rows.fetchall() == [(1,), (0,), (None,)]
    with pytest.raises(InputError, match="blank"):
        faircut.apply(policy_of(score="s", group=()), table, missing=999)


@pytest.fixture
def in_tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("zone", ["America/Lima", None])
@pytest.mark.parametrize("unit", ["us", "ns"])
def test_a_timestamp_is_one_group_in_every_zone_and_container(zone, unit, tmp_path, in_tokyo):
    moments = pd.to_datetime(["2026-01-01 00:00:00.0", "2026-01-01 00:00:00.5"]).tz_localize(zone)
    frame = pd.DataFrame({"s": [0.5, 0.5], "g": moments.as_unit(unit)})
    names = ["2026-01-01 05:00:00+00:00", "2026-01-01 05:00:00.500000+00:00"]
    names = names if zone else [str(datetime.date(2026, 1, 1)), "2026-01-01 00:00:00.500000"]
    policy = policy_of(dict(zip(names, (0.1, 0.9), strict=True)), score="s", group=["g"])
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'Europe/Oslo'")
    relation = connection.from_arrow(pa.table(frame))
    path = as_parquet(frame, tmp_path / "t")
    for data in (frame, pl.from_pandas(frame), pa.table(frame), relation, path):
        assert list(faircut.tally(data, score="s", group="g").groups) == [(it,) for it in names]
    assert faircut.apply(policy, relation).project("decision").fetchall() == [(1,), (0,)]
    assert faircut.apply(policy, path, out=tmp_path / "o.csv")["selected"] == 1
