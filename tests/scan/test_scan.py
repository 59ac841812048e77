"""A scan counts what brute force counts, on every source, and says so in words."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import command

import faircut

COLUMNS = ["a", "b", "c", "d"]
ASKED = {"label": "y", "score": "r", "threshold": 0.5, "group": COLUMNS}
FLAGS = "--label y --score r --threshold 0.5 --group a --group b --group c --group d"


def people(size=6000, seed=0, bad=0.45):
    """The model fails those whose `a` is x and whose `b` is blank."""
    draw = np.random.default_rng(seed)
    frame = pd.DataFrame({name: draw.choice(list("xyz"), size) for name in COLUMNS})
    frame["b"] = frame["b"].where(frame["b"] != "z")
    frame["y"] = draw.integers(0, 2, size)
    wrong = draw.random(size) < np.where((frame["a"] == "x") & frame["b"].isna(), bad, 0.1)
    frame["r"] = ((frame["y"] ^ wrong) + draw.random(size)) / 2
    return frame.assign(w=draw.integers(1, 4, size), person=np.arange(size) // 2)


@pytest.fixture
def path(tmp_path):
    people().to_csv(tmp_path / "people.csv", index=False)
    return tmp_path / "people.csv"


def figures(result):
    return {key: result.to_dict()[key] for key in ("searched", "subgroups", "overall")}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("metric", ["error_rate", "fnr", "fpr", "accuracy", "tpr"])
@pytest.mark.parametrize("role", [None, "count", "weight"])
def test_the_figures_are_those_of_brute_force(seed, metric, role):
    frame = people(2500, seed, bad=0.6)
    found = faircut.scan(
        frame, **ASKED, metric=metric, min_group_size=90, **({role: "w"} if role else {})
    )
    frame["b"], weight = frame["b"].fillna(""), frame["w"] if role else frame["w"] * 0 + 1
    among = weight * {"fnr": frame["y"], "tpr": frame["y"], "fpr": 1 - frame["y"]}.get(metric, 1)
    cases = among * (((frame["r"] >= 0.5) == frame["y"]) == (metric in ("accuracy", "tpr")))
    expected = {}
    for chosen in (list(some) for size in (1, 2, 3) for some in combinations(COLUMNS, size)):
        for values, rows in frame.groupby(chosen):
            own, hits = among[rows.index].sum(), cases[rows.index].sum()
            if (rows["w"].sum() if role == "count" else len(rows)) >= 90:
                rest = (cases.sum() - hits) / (among.sum() - own)
                key = tuple(zip(chosen, (value or None for value in values), strict=True))
                expected[key] = weight[rows.index].sum(), hits / own, rest
    assert found.searched == len(expected)
    assert found.subgroups[0].group.items() >= {"a": "x", "b": None}.items()
    for row in found.subgroups:
        assert (row.n, row.value, row.rest) == pytest.approx(expected[tuple(row.group.items())])
        assert row.difference.low < row.value - row.rest < row.difference.high


def test_every_source_gives_the_same_scan(path, tmp_path):
    frame, expected = people(), figures(faircut.scan(path, **ASKED))
    frame[:100].to_parquet(tmp_path / "first.parquet")
    frame[100:].assign(a=frame["a"].where(frame.index % 9 > 0, frame["a"].str.upper())).to_csv(
        tmp_path / "rest.csv", index=False
    )
    parts = [tmp_path / "first.parquet", tmp_path / "rest.csv"]
    for data in (frame, frame[::-1], pl.read_csv(path), parts):
        assert figures(faircut.scan(data, **ASKED)) == expected
    arrays = faircut.scan(label=frame["y"], decision=frame["r"] >= 0.5, group=frame[COLUMNS])
    assert figures(arrays) == expected
    turned = ASKED | {"score": "-r", "threshold": -0.5, "reverse": True}
    assert figures(faircut.scan(frame, **turned)) == expected


def test_rows_are_chosen_joined_ignored_and_dropped_as_in_an_audit():
    frame = people().assign(key=np.arange(6000))
    spoilt = frame.assign(r=frame["r"].where(frame["key"] % 7 > 0)).drop(columns=["y", "a"])
    words = np.where(frame["key"] % 5 > 0, np.where(frame["y"], "good", "bad"), "gone")
    later = frame[["key", "a"]].assign(y=words)[::-1]
    options = {"positive": "good", "ignore": "gone", "drop_missing": True, "where": "w > 1"}
    found = faircut.scan(spoilt, **ASKED, join=later, on="key", **options)
    kept = frame.query("key % 7 > 0 and key % 5 > 0 and w > 1")
    assert figures(found) == figures(faircut.scan(kept, **ASKED))


def test_the_finding_is_in_words(path, tmp_path):
    done = command(f"scan {path} {FLAGS} --html {tmp_path / 'page.html'}")
    own = people().query("a == 'x' and b.isna()")
    rate = ((own["r"] >= 0.5) != own["y"]).mean()
    assert done.code == 0
    assert done.prose.count(
        f'Found: for the {len(own)} people with "a = x, b is blank", the error rate is {rate:.1%}'
    )
    assert "selected means a score of 0.5 or more" in done.prose
    assert "The search covered 174 subgroups" in done.prose
    assert "a = x, b is blank" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_none_found_says_what_could_have_been_missed(path):
    people(bad=0.1).to_csv(path, index=False)
    done = command(f"scan {path} {FLAGS}")
    assert done.code == 0
    assert re.search(r"None found.* a gap of up to [5-9]\.\d points could have been", done.prose)
    assert command(f"scan {path} {FLAGS} --json").json["finding"] == "not_found"


def test_the_result_has_a_table_a_chart_and_a_file_of_options(path, tmp_path):
    found = faircut.scan(path, **ASKED, depth=2)
    assert found.to_pandas()["subgroup"].tolist() == ["a = x, b is blank"]
    assert "a = x, b is blank" in found.chart().to_json()
    found.save_config(tmp_path / "scan.toml")
    assert command(f"scan --config {tmp_path / 'scan.toml'} --json").json == found.to_dict()


def test_a_second_cause_is_listed_and_overlapping_subgroups_are_not():
    frame = people(60_000)
    second = (frame["c"] == "y") & (frame["d"] == "z") & (frame.index % 5 == 0)
    frame.loc[second, "r"] = 1 - frame["y"]
    groups = [row.group for row in faircut.scan(frame, **ASKED).subgroups]
    assert groups == [{"a": "x", "b": None}, {"c": "y", "d": "z"}]


def test_without_a_label_it_seeks_the_bad_decision():
    frame = people().assign(hired=lambda rows: ((rows["r"] >= 0.5) == rows["y"]).astype(int))
    frame["flagged"] = 1 - frame["hired"]
    refused = faircut.scan(frame, decision="hired", group=COLUMNS)
    flagged = faircut.scan(frame, decision="flagged", group=COLUMNS, adverse=True)
    assert (refused.metric, flagged.metric) == ("rejection_rate", "selection_rate")
    assert refused.subgroups == flagged.subgroups
    assert refused.subgroups[0].group == {"a": "x", "b": None}
    with pytest.raises(faircut.InputError, match="add adverse=True"):
        faircut.scan(frame, decision="flagged", group=COLUMNS)


def test_many_numbers_are_cut_into_fifths_and_a_few_are_codes():
    frame = people(bad=0.1).assign(age=np.arange(6000) % 50 + 20, school=np.arange(6000) // 250)
    frame.loc[frame["age"] >= 60, "r"] = 0.9
    found = faircut.scan(frame, **ASKED | {"group": ["age", "school"]}, depth=1)
    assert (found.searched, found.subgroups[0].n) == (5 + 24, 1200)
    assert "30, 40, 50, 60" in found.notes[0]
    assert faircut.scan(frame, **ASKED | {"group": "age"}, bins="age=each").searched == 50


def test_one_persons_many_rows_are_no_finding():
    frame = people(bad=0.1)
    frame.loc[:79, ["person", "a", "y", "r"]] = [0, "rare", 1, 0.1]
    assert faircut.scan(frame, **ASKED).subgroups[0].group == {"a": "rare"}
    assert faircut.scan(frame, **ASKED, id="person").finding == "not_found"
    assert faircut.scan(people(), **ASKED, id="person").finding == "found"


@pytest.mark.parametrize("column", ["y", "r"])
def test_people_whom_a_blank_hides_are_counted_in_the_finding(path, column):
    frame = people()
    hidden = frame["a"] == "x"
    frame.assign(**{column: frame[column].mask(hidden)}).to_csv(path, index=False)
    done = command(f"scan {path} {FLAGS} --drop-missing")
    assert f"is blank for {hidden.sum():,} of the 6,000 people" in done.prose


def test_an_audit_of_three_columns_points_to_it(path):
    audit = f"audit {path} --score r --threshold 0.5 --group a --group b"
    assert "faircut scan" not in command(audit).err
    assert "faircut scan" in " ".join(command(f"{audit} --group c").err.split())


def test_the_codes_of_large_data_go_to_a_file(path, monkeypatch):
    expected = figures(faircut.scan(path, **ASKED, weight="w", id="person"))
    monkeypatch.setattr("faircut.read.coded._BYTES_IN_MEMORY", 100)
    assert figures(faircut.scan(path, **ASKED, weight="w", id="person")) == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"group": "row"}, "An id cannot be a group"),
        ({"group": "name"}, "An id cannot be a group"),
        ({"group": None}, "from 1 to 50 columns"),
        ({"group": [f"c{at}" for at in range(51)]}, "got 51"),
        ({"group": [f"c{at}" for at in range(30)], "depth": 4}, "31,930 combinations of columns"),
        ({"group": ["p", "q", "s"]}, "8,120,600 combinations of values"),
        ({"metric": "precision"}, "Choose from: error_rate"),
        ({"metric": "fnr", "label": None}, "add label="),
        ({"min_group_size": 5000}, "No subgroup of 5000 or more"),
        ({"label": None, "threshold": 2}, "Everybody has the same decision"),
        ({"group": "coded"}, "-999"),
    ],
)
def test_what_cannot_be_searched_is_refused(options, words):
    rows = np.arange(6000)
    frame = people().assign(row=rows, name=[f"n{row}" for row in rows])
    frame[["p", "q", "s"]] = np.array([[f"v{row % 200}"] * 3 for row in rows])
    frame["coded"] = np.where(rows % 9, rows % 50, -999)
    with pytest.raises(faircut.InputError, match=words):
        faircut.scan(frame, **ASKED | options)


def test_a_tally_is_refused():
    counted = faircut.tally(people(), label="y", score="r", group=COLUMNS)
    with pytest.raises(faircut.InputError, match="A scan needs the rows"):
        faircut.scan(counted, group=COLUMNS)


@pytest.mark.parametrize("blanks", [0, 50])
def test_the_finding_tells_of_people_for_whom_a_condition_is_open(blanks):
    rows = {"g": list("ab") * 200, "d": [0, 0, 1, 1] * 100}
    rows["age"] = [None] * blanks + [30] * (400 - blanks)
    said = " ".join(str(faircut.scan(rows, decision="d", group="g", where="age > 18")).split())
    assert ("open in 50 rows. Those people may belong" in said) == bool(blanks)
