"""A cell means what its writer meant: a code is no number, and a share is no count."""

import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import faircut
from faircut import InputError

GATE = "--decision approved --count n --require impact_ratio=0.8"
AGES = "age,approved,n\n22,1,300\n22,0,700\n45,1,1000\n45,0,1000\n-999,1,700\n-999,0,300\n"
POINTS = "g,points,n\nA,720,500\nA,680,485\nA,9999,15\nB,720,250\nB,680,700\nB,9999,50\n"
ZEROS = "g,s,y\nf,700,1\nf,640,0\nf,0,1\nf,720,0\nm,580,0\nm,0,1\nm,710,1\nm,660,1\n"
IDENTITIES = """gay,muslim,toxic,flagged,n
1,0,0,1,320
1,0,0,0,1680
0,1,0,1,300
0,1,0,0,1700
0,0,0,1,10
0,0,0,0,9990
1,0,1,1,200
0,1,1,1,200
0,0,1,1,1000
"""


def frame(text):
    return pd.read_csv(io.StringIO(text))


@pytest.fixture(params=["csv", "files", "parquet", "pandas", "polars", "duckdb"])
def source(request, tmp_path):
    """Turn the text of a CSV file into one kind of data."""

    def make(text):
        rows = frame(text)
        (tmp_path / "t.csv").write_text(text)
        rows.to_parquet(tmp_path / "t.parquet")
        header, *lines = text.splitlines()
        parts = [tmp_path / f"{at}.csv" for at in range(len(lines))]
        for part, line in zip(parts, lines, strict=True):
            part.write_text(f"{header}\n{line}\n")
        return {
            "csv": lambda: tmp_path / "t.csv",
            "files": lambda: parts,
            "parquet": lambda: tmp_path / "t.parquet",
            "pandas": lambda: rows,
            "polars": lambda: pl.read_parquet(tmp_path / "t.parquet"),
            "duckdb": lambda: duckdb.read_parquet(str(tmp_path / "t.parquet")),
        }[request.param]()

    return make


def said(ran):
    return " ".join(ran.err.split())


def by_group(found, metric="selection_rate"):
    return {
        "/".join(group["group"].values()): pytest.approx(group["metrics"][metric]["value"])
        for group in found["groups"]
    }


def notes(found, code):
    return [note["values"] for note in found["note_codes"] if note["code"] == code]


def test_people_with_no_identity_are_the_group_none(cli, saved):
    saved(IDENTITIES)
    line = "audit t.csv --label toxic --decision flagged --count n --adverse"
    line += " --membership identity=gay,muslim --require fpr_gap=0.1"
    found = cli(f"{line} --json", 1).json
    assert by_group(found, "fpr") == {"gay": 0.16, "muslim": 0.15, "none": 0.001}
    assert found["requirements"][0]["value"] == pytest.approx(0.159)
    assert '"none"' in cli(line, 1).out
    assert list(by_group(cli(f"{line} --unknown none --json").json)) == ["gay", "muslim"]


@pytest.mark.parametrize("strategy", [{}, {"segment": "site"}])
def test_a_policy_keeps_its_limit_for_the_group_none(strategy):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({name: random.random(2000) < 0.3 for name in ("a", "b", "site")})
    none = ~rows["a"] & ~rows["b"]
    rows["s"] = (random.random(2000) ** np.where(none, 2, 1)).round(2)
    rows["y"] = random.random(2000) < rows["s"]
    asked = {"label": "y", "score": "s", "membership": {"m": ["a", "b"]}, "folds": 2}
    asked["payoff"] = "tp=2,fp=-1"
    best = faircut.optimize(rows, **asked, **strategy, require={"impact_ratio": 0.9})
    decided = best.policy.predict(rows)
    rates = [decided[group].mean() for group in (none, rows["a"], rows["b"])]
    assert 0.9 <= rates[0] / max(rates) < 0.95
    unchecked = faircut.optimize(rows, **asked).policy
    assert faircut.audit(rows, policy=unchecked, require={"impact_ratio": 0.9}).verdict() == "fail"


def test_the_group_none_is_found_in_every_source_and_kept_in_a_tally(source, tmp_path):
    asked = {"decision": "flagged", "count": "n", "membership": {"identity": ["gay", "muslim"]}}
    data = source(IDENTITIES + ",,0,1,7\n")
    faircut.tally(data, **asked).save(tmp_path / "t.tally")
    for result in (faircut.audit(data, **asked), faircut.audit(tmp_path / "t.tally")):
        found = result.to_dict()
        assert by_group(found)["none"] == 1010 / 11_000
        assert found["membership"]["unknown"] == 7


def test_among_probabilities_a_row_of_zeros_stays_unknown():
    random = np.random.default_rng(0)
    shares = random.choice([0.1, 0.5, 0.9], 300)
    rows = pd.DataFrame({"a": shares, "b": 1 - shares, "d": random.integers(0, 2, 300)})
    zeros = pd.DataFrame({"a": [0, 0, 1], "b": 0, "d": 1})
    asked = {"decision": "d", "membership": {"race": ["a", "b"]}}
    with pytest.raises(InputError, match="unknown='none'"):
        faircut.tally(rows, **asked) + faircut.tally(zeros, **asked)
    parts = [faircut.tally(part, **asked, unknown="none") for part in (rows, zeros)]
    for result in (faircut.audit(pd.concat([rows, zeros]), **asked), faircut.audit(parts)):
        found = result.to_dict()
        assert list(by_group(found)) == ["a", "b"]
        assert found["membership"]["unknown"] == found["rows"]["unknown_group"] == 2


def test_a_column_called_none_is_not_the_people_with_no_group():
    rows = {"none": [1, 0, 0], "some": [0, 1, 0], "d": [1, 1, 0]}
    found = faircut.audit(rows, decision="d", membership={"m": ["none", "some"]}).to_dict()
    assert by_group(found) == {"none": 1, "some": 1, "none_": 0}


def test_a_code_among_ages_is_refused_until_it_is_named(cli, saved):
    saved(AGES)
    line = f"audit t.csv {GATE} --group age --bins age=25"
    assert "--missing age=-999" in said(cli(line, 2))
    named = cli(f"{line} --missing age=-999 --json", 1).json
    assert by_group(named) == {"under 25": 0.3, "25 and over": 0.5}
    assert by_group(cli(f"{line} --missing -999 --json", 1).json) == by_group(named)
    assert by_group(cli(f"{line} --missing age= --json").json)["under 25"] == 0.5


def test_a_code_among_scores_is_refused_in_every_source(source):
    data, asked = source(POINTS), {"score": "points", "count": "n", "group": "g", "threshold": 700}
    with pytest.raises(InputError, match="'points' holds 9999, which looks like a code"):
        faircut.impact(data, **asked)
    named = faircut.audit(data, **asked, missing={"points": 9999}, drop_missing=True)
    assert by_group(named.to_dict()) == {"A": 500 / 985, "B": 250 / 950}
    for kept in ("points=", {"points": []}):
        assert by_group(faircut.audit(data, **asked, missing=kept).to_dict())["B"] == 0.3


def test_a_code_that_only_shows_when_tallies_are_added_is_refused():
    rows, asked = frame(POINTS), {"score": "points", "count": "n", "group": "g"}
    parts = [faircut.tally(part, **asked) for _, part in rows.groupby(rows["points"] == 9999)]
    with pytest.raises(InputError, match="holds 9999"):
        faircut.audit(parts, threshold=700)
    assert by_group(faircut.audit(parts, threshold=700, missing="points=").to_dict())["B"] == 0.3


@pytest.mark.parametrize(
    "options",
    [
        {"score": "s + x"},
        {"score": "s", "payoff": "tp=x,fp=-1"},
        {"score": "s", "weight": "x"},
        {"score": "s", "given": "x", "bins": {"x": [5]}},
        {"score": "s", "segment": "x", "bins": {"x": [5]}},
    ],
    ids=str,
)
@pytest.mark.parametrize("code", [999, 99_999, 9999.99])
def test_a_code_is_refused_in_every_role_of_a_number(options, code):
    rows = {"s": [0.2, 0.4, 0.6, 0.8], "y": [0, 1, 0, 1], "g": list("abab"), "x": [1, 9, 4, code]}
    with pytest.raises(InputError, match=f"'x' holds {code}"):
        faircut.tally(rows, label="y", group="g", **options)


@pytest.mark.parametrize(
    "scores", [[0, 500, 999], [999, 1, 5000], [0.1, 0.2, 0.999], [1, 2, 99], [999, 999, 9999]]
)
def test_nines_among_ordinary_numbers_are_numbers(scores):
    found = faircut.audit(score=scores, count=[1, 2, 9999], threshold=scores[2]).to_dict()
    assert found["overall"]["n"] == 10_002


def test_naming_one_code_does_not_let_another_through():
    with pytest.raises(InputError, match="holds -999"):
        faircut.audit(
            score=[1, 2, 9999, -999], threshold=2, missing="score=9999", drop_missing=True
        )


@pytest.fixture
def points_policy():
    rows = frame(POINTS).assign(y=[1, 0, 0, 1, 0, 0])
    asked = {"label": "y", "score": "points", "count": "n", "folds": 0}

    def fit(**options):
        fitted_on = rows if options else rows[rows["points"] < 999]
        return faircut.optimize(fitted_on, **asked, **options).policy

    return fit


def test_a_code_gets_no_decision(cli, saved, points_policy):
    saved(POINTS)
    policy = points_policy()
    policy.save("p.json")
    assert "--missing points=9999" in said(cli("apply p.json t.csv --out out.csv", 2))
    assert "is blank" in said(cli("apply p.json t.csv --out out.csv --missing points=9999", 2))
    assert not Path("out.csv").exists()
    cli("apply p.json t.csv --out out.csv --missing points=")
    assert pd.read_csv("out.csv")["decision"].tolist() == [1, 0, 1] * 2
    for decide in (policy.predict, lambda rows: faircut.apply(policy, rows)):
        with pytest.raises(InputError, match="Row 2, column 'points': '9999' looks like a code"):
            decide(frame(POINTS))
    with pytest.raises(InputError, match="looks like a code"):
        faircut.apply(policy, duckdb.read_csv("t.csv"))
    with pytest.raises(InputError, match="looks like a code"):
        policy.predict(score=9999)
    assert in_sql(policy, [720, 680, 9999, -999, 5000]) == [1, 0, None, None, 1]


def test_a_policy_that_knows_no_range_judges_a_code_by_the_other_rows(points_policy, saved):
    content = points_policy().to_dict()
    del content["ranges"]
    with pytest.raises(InputError, match="'points' holds 9999"):
        faircut.apply(saved(json.dumps(content)), frame(POINTS))


def test_nines_within_the_fitted_range_are_decided_in_any_batch():
    fitted = {"label": [0, 0, 1, 1], "score": [100, 400, 700, 998], "folds": 0}
    assert faircut.optimize(**fitted).policy.predict(score=[100, 101, 999]).tolist() == [0, 0, 1]


def test_a_code_in_a_formula_or_a_binned_segment_gets_no_decision():
    rows = pd.DataFrame({"a": [1, 2, 8, 9] * 2, "age": [20] * 4 + [60] * 4, "y": [0, 0, 1, 1] * 2})
    asked = {"label": "y", "score": "2 * a", "segment": "age", "bins": {"age": [40]}, "folds": 0}
    policy = faircut.optimize(rows, **asked).policy
    later = pd.DataFrame({"a": [9, 999, 9], "age": [30, 30, -999]})
    sql = policy.to_sql("duckdb", fallback=True)
    assert duckdb.from_df(later).project(sql).fetchall() == [(1,), (None,), (None,)]
    for row, column in ((1, "a"), (2, "age")):
        with pytest.raises(InputError, match=f"column '{column}'.* looks like a code"):
            policy.predict(later.iloc[row], fallback=True)


def in_sql(policy, points):
    query = f"SELECT {policy.to_sql('sqlite')} FROM (SELECT ? AS points)"
    with closing(sqlite3.connect(":memory:")) as database:
        return [database.execute(query, [score]).fetchone()[0] for score in points]


def test_a_policy_remembers_the_codes_of_each_column(points_policy):
    policy = points_policy(missing=["points=9999", "n=720"], drop_missing=True)
    assert policy.predict(score=[720, 680]).tolist() == [1, 0]
    renamed = frame(POINTS).rename(columns={"points": "new"})
    for decide in (policy.predict, lambda rows, **named: faircut.apply(policy, rows, **named)):
        with pytest.raises(InputError, match="is blank"):
            decide(renamed, score="new")
    assert in_sql(policy, [720, 680, 9999]) == [1, 0, None]


def test_a_blank_that_would_take_every_bad_outcome_is_refused(cli, saved):
    saved(ZEROS)
    line = "audit t.csv --label y --score s --threshold 650 --drop-missing"
    assert "--missing COLUMN=0" in said(cli(f"{line} --missing 0", 2))
    found = cli(f"{line} --missing s=0 --json").json
    assert found["overall"]["metrics"]["accuracy"]["value"] == pytest.approx(5 / 6)
    assert "Did you mean 's'?" in said(cli(f"{line} --missing ss=0", 2))


def test_a_blank_of_one_column_is_a_value_in_the_others(source):
    asked = {"label": "y", "score": "s", "threshold": 650, "drop_missing": True}
    found = faircut.audit(source(ZEROS), **asked, missing="S=0").to_dict()
    assert (found["overall"]["n"], found["overall"]["tn"]) == (6, 2)


def test_a_label_and_a_group_may_have_blanks_of_their_own():
    rows = {"y": [1, 0, 2, 1, 1], "s": [2, 1, 2, 2, 9], "g": [1, 2, 1, 9, 2]}
    found = faircut.audit(
        rows, label="y", score="s", group="g", threshold=2, missing=["y=2", "g=9"]
    )
    found = found.to_dict()
    assert (found["overall"]["n"], found["rows"]["unknown_group"]) == (5, 1)
    assert by_group(found) == {"1": 1, "2": 0.5}


def test_a_zero_that_is_blank_in_two_columns_of_numbers_is_refused():
    rows = {"a": [1, 0, 3], "b": [0, 1, 1]}
    with pytest.raises(InputError, match="'a' and 'b'"):
        faircut.audit(rows, score="a + b", threshold=2, missing=0, drop_missing=True)


@pytest.mark.parametrize("value", ["<=5", "=n=a"])
def test_a_blank_may_hold_an_equals_sign(value):
    scores = ["1", "2", value.removeprefix("=")]
    found = faircut.audit(score=scores, threshold=2, missing=value, drop_missing=True)
    assert found.to_dict()["overall"]["n"] == 2


def test_a_percentage_is_no_count(cli, saved):
    line = "impact t.csv --count applied --count-selected hired --group g"
    saved("g,applied,hired\nA,2000,50%\nB,1000,25%\n")
    assert "line 2, column 'hired': '50%' is a share" in said(cli(line, 2))
    saved("g,applied,hired\nA,2000,0.5\nB,1000,0.25\n")
    assert "look like rates" in said(cli(line, 2))


def test_a_count_with_three_decimals_needs_its_mark(cli, saved):
    saved("g,approved,n\nA,1,2.400\nA,0,600\nB,1,900\nB,0,1.100\n")
    line = f"audit t.csv {GATE} --group g"
    assert "'2.400' can mean 2.4 or 2400" in said(cli(line, 2))
    assert "--decimal" in said(cli(line, 2))
    assert by_group(cli(f"{line} --decimal , --json", 1).json) == {"A": 0.8, "B": 0.45}
    assert cli(f"{line} --decimal . --json", None).json["overall"]["n"] == pytest.approx(1503.5)


@pytest.mark.parametrize("rows", ["0.82,2.400\n0.5,600", "1,2.400\n0,0.125", "1,2.400\n0,12.5"])
def test_a_count_with_three_decimals_is_read_where_another_cell_shows_the_mark(saved, rows):
    found = faircut.audit(saved(f"s,n\n{rows}\n"), score="s", count="n", threshold=0.6).to_dict()
    assert found["overall"]["selected"] == pytest.approx(2.4)


def advertisements(ids):
    rows = [
        (number, group, applied, hired)
        for at, number in enumerate(ids)
        for group, applied, hired in (
            [("f", 40, 4), ("m", 10, 1)] if at % 2 else [("f", 10, 5), ("m", 40, 20)]
        )
    ]
    return pd.DataFrame(rows, columns=["adid", "g", "applied", "hired"])


def test_people_are_compared_within_each_number_that_they_share(cli, source):
    data = source(advertisements(range(1, 31)).to_csv(index=False))
    asked = {"count": "applied", "count_selected": "hired", "group": "g", "given": "adid"}
    found = faircut.impact(data, **asked).to_dict()
    women = found["tables"][0]["rows"][0]["adjusted"]
    assert (women["impact_ratio"], women["strata"]) == (pytest.approx(1), 30)
    assert notes(found, "cut_into_quantiles") == []
    line = "impact t.csv --count applied --count-selected hired --group g --given adid"
    assert "quantile" not in cli(line).out


def strata_of(rows, given):
    return faircut.audit(rows, decision="d", group="g", given=given).to_dict()["given"]["strata"]


@pytest.mark.parametrize("name", ["income", "store_id"])
def test_numbers_that_few_people_share_are_cut_whatever_their_name(name):
    random = np.random.default_rng(0)
    rows = {name: random.random(400), "g": ["a", "b"] * 200, "d": [1, 1, 0, 0] * 100}
    assert strata_of(rows, name) == 5


def test_numbers_are_cut_if_together_they_leave_most_people_alone():
    random = np.random.default_rng(0)
    rows = {name: random.integers(0, 60, 600) for name in ("age", "tenure")}
    rows |= {"g": ["a", "b"] * 300, "d": [1, 1, 0, 0] * 150}
    assert strata_of(rows, "age") == 60
    assert strata_of(rows, ["age", "tenure"]) == 25


def test_a_measure_is_cut_beside_ids_that_are_not():
    random = np.random.default_rng(0)
    rows = {"ad": np.repeat(np.arange(30), 100), "income": random.random(3000)}
    assert strata_of(rows | {"g": ["a", "b"] * 1500, "d": [1, 1, 0] * 1000}, list(rows)) == 150


def test_ids_that_each_hold_one_group_are_not_joined_into_a_comparison():
    rows = {"ad": np.repeat(np.arange(30) ** 2, 10), "g": np.repeat(["a", "b"] * 15, 10)}
    assert strata_of(rows | {"d": [1, 0] * 150}, "ad") == 30
