"""`apply` adds its columns and changes nothing else."""

import csv
import datetime
import gzip
import io
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from policies import policy_of
from tables import FILES, FRAMES, as_csv, as_parquet, as_workbook, loans, source

import faircut
from faircut import InputError

SINGLE = policy_of(score="s", group=())
PER_GROUP = policy_of({"a": 0.3, "b": 0.7}, score="s", group=["g"])
MIXED = policy_of({"a": [(0.8, 0.75), (0.2, 0.25)]}, score="s", group=["g"], id="id")


@pytest.fixture
def applied(saved, tmp_path):
    def run(content, policy=SINGLE, out="out.csv", **options):
        faircut.apply(policy, saved(content), out=tmp_path / out, **options)
        return (tmp_path / out).read_bytes()

    return run


def table_in(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pydict()
    header, *rows = csv.reader(io.StringIO(path.read_text("utf-8"), newline=""))
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture(scope="module")
def fitted():
    columns = loans()
    best = faircut.optimize(
        columns,
        label="y",
        score="s",
        group=["g", "age"],
        bins="age=40",
        id="id",
        strategy="randomized",
        require="equalized_odds=0",
        folds=0,
    )
    decisions = best.policy.predict(columns, fallback=True)
    chances = best.policy.probability(columns, fallback=True)
    assert ((chances > 0) & (chances < 1)).any()
    return best.policy, sorted(zip(columns["id"], decisions, chances, strict=True))


def outcomes(table):
    columns = table["id"], map(int, table["decision"]), map(float, table["probability"])
    return list(zip(*columns, strict=True))


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_every_file_is_decided_as_predict_decides(kind, out, fitted, tmp_path):
    policy, expected = fitted
    faircut.apply(policy, source(kind, loans(), tmp_path), out=tmp_path / out, fallback=True)
    table = table_in(tmp_path / out)
    assert set(table) == {*loans(), "decision", "probability"}
    in_order = sorted if kind == "partitioned folder" else list
    assert in_order(outcomes(table)) == expected


@pytest.mark.parametrize("kind", FRAMES)
def test_every_frame_comes_back_as_its_own_kind(kind, fitted):
    policy, expected = fitted
    frame = FRAMES[kind](loans())
    decided = faircut.apply(policy, frame, fallback=True)
    assert type(decided) is type(frame)
    table = decided.pl() if kind == "duckdb" else decided
    table = table.collect() if kind == "polars, lazy" else table
    table = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    assert list(table) == [*loans(), "decision", "probability"]
    assert outcomes(table) == expected
    with pytest.raises(InputError, match="already have a column 'decision'"):
        faircut.apply(policy, decided, fallback=True)
    with pytest.raises(InputError, match="fallback=True"):
        faircut.apply(policy, frame)


@pytest.mark.parametrize("kind", ["pandas", "polars", "polars, lazy", "arrow", "duckdb"])
@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_frame_can_be_written_too(kind, out, fitted, tmp_path):
    faircut.apply(fitted[0], FRAMES[kind](loans()), out=tmp_path / out, fallback=True)
    assert outcomes(table_in(tmp_path / out)) == fitted[1]


def test_a_pandas_index_is_kept_and_the_frame_untouched():
    frame = pd.DataFrame({"s": [0.9, 0.1]}, index=[5, 5])
    assert faircut.apply(SINGLE, frame)["decision"].to_dict() == {5: 0}
    assert list(frame) == ["s"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            'zip,s,note\n007, 0.50 ,"=1+1"\n"010",1e-3,"a ""b""\nc"\n',
            'zip,s,note,decision\n007, 0.50 ,"=1+1",1\n"010",1e-3,"a ""b""\nc",0\n',
        ),
        ("\ufeffs;x\r\n0,82;1.5\r\n", "\ufeffs;x;decision\r\n0,82;1.5;1\r\n"),
        ("Title\n\n,s,x,x\n0,82%,a,b\n,,,\n1,0,c,d", ",s,x,x,decision\n0,82%,a,b,1\n1,0,c,d,0\n"),
        ("s\tx\n0.9\t a,b\n", 's,x,decision\n0.9," a,b",1\n'),
        ("s,x\n0.9,a,\n", "s,x,decision\n0.9,a,1\n"),
        ("s\n0,9\n", 's,decision\n"0,9",1\n'),
        (
            '{"s": 1.0, "n": 12345678901234567890}\n{"s": 0, "x": {"a": [true]}}\n',
            's,n,x,decision\n1.0,12345678901234567890,,1\n0,,"{""a"": [true]}",0\n',
        ),
    ],
)
def test_cells_stay_as_they_were(before, after, applied):
    assert applied(before).decode() == after


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_is_kept(encoding, applied):
    written = applied("s,x\n0.9,Zoë\n".encode(encoding), encoding=encoding)
    assert written == "s,x,decision\n0.9,Zoë,1\n".encode(encoding)


def test_the_name_of_the_output_chooses_its_kind(applied):
    assert gzip.decompress(applied("s,x\n1,a\n", out="o.tsv.gz")) == b"s\tx\tdecision\n1\ta\t1\n"
    with pytest.raises(InputError, match=r"\.csv or \.tsv"):
        applied("s\n1\n", out="o.xlsx")


def test_a_probability_takes_the_files_decimal_mark(applied):
    assert applied("id;s;g\n1;0,5;a\n", MIXED).endswith(b";0,25\n")


def test_a_late_decimal_comma_settles_the_mark_of_every_probability(saved, tmp_path):
    paths = [saved("id;s;g\n1;1;a\n", "a.csv"), saved("id;s;g\n2;0,5;a\n", "b.csv")]
    assert faircut.apply(MIXED, paths, out=tmp_path / "o.csv")["rows"] == 2
    written = (tmp_path / "o.csv").read_text()
    assert (written.count("\n"), written.count(","), written.count(".")) == (3, 3, 0)


def test_text_becomes_text_in_parquet(applied):
    table = pq.read_table(
        pa.BufferReader(applied(',s,x\n007,0.90, a\n8,0,"\n"\n', out="o.parquet"))
    )
    assert table.to_pydict() == {
        "column_1": ["007", "8"],
        "s": ["0.90", "0"],
        "x": [" a", "\n"],
        "decision": [1, 0],
    }


def test_a_sheet_keeps_its_codes_and_dates(tmp_path):
    rows = [["s", "zip", "n", "day", "ok"], [0.9, "007", 3, datetime.date(2026, 5, 1), True]]
    faircut.apply(SINGLE, as_workbook({"a": rows}, tmp_path / "t.xlsx"), out=tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_text().splitlines()[1] == "0.9,007,3,2026-05-01,TRUE,1"


def test_parquet_keeps_its_types(tmp_path):
    table = pa.table(
        {
            "s": pa.array([0.82, 0.81], pa.float32()),
            "small": pa.array([1, None], pa.int8()),
            "big": pa.array([2**64 - 1, 0], pa.uint64()),
            "money": [Decimal("0.10"), Decimal("12.30")],
            "at": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns")),
            "utc": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "UTC")),
            'a "b"': ["", None],
            "nested": [{"a": [1]}, None],
        }
    )
    policy = policy_of(threshold=0.82, score="s", group=())
    faircut.apply(policy, as_parquet(table, tmp_path / "t.parquet"), out=tmp_path / "o.parquet")
    written = pq.read_table(tmp_path / "o.parquet")
    assert written["decision"].to_pylist() == [1, 0]
    assert written.drop_columns("decision").equals(table)


@pytest.mark.parametrize("write", [as_csv, as_parquet])
def test_rows_keep_their_order_across_batches_and_files(write, tmp_path):
    scores = np.random.default_rng(0).random((2, 130_000))
    paths = [write({"s": part}, tmp_path / str(at)) for at, part in enumerate(scores)]
    faircut.apply(SINGLE, paths, out=tmp_path / "o.parquet")
    written = pl.read_parquet(tmp_path / "o.parquet")
    assert (written["s"].cast(float).to_numpy() == scores.ravel()).all()
    assert (written["decision"].to_numpy() == (scores.ravel() >= 0.5)).all()


def test_groups_follow_the_rules_of_reading(applied):
    assert applied("s,G \n0.5, A\n0.5,B \n", PER_GROUP) == b"s,G ,decision\n0.5, A,1\n0.5,B ,0\n"


def test_other_columns_may_stand_for_the_policys(applied):
    written = applied("p,h,decision\n0.5,a,x\n", PER_GROUP, score="p", group="h", name="new")
    assert written == b"p,h,decision,new\n0.5,a,x,1\n"


def test_an_id_is_decided_alike_in_any_batch():
    people = pd.DataFrame({"id": range(4000), "s": 0.5, "g": "a"})
    together = faircut.apply(MIXED, people)["decision"]
    assert together.mean() == pytest.approx(0.25, abs=0.02)
    assert faircut.apply(MIXED, people[::-1])["decision"].sort_index().equals(together)
    alone = [faircut.apply(MIXED, people[at : at + 1])["decision"].item() for at in range(40)]
    assert alone == together[:40].tolist()


@pytest.mark.parametrize(
    ("row", "policy", "message"),
    [
        ("9,,a", SINGLE, "line 21002, column 's': the cell is blank"),
        ("9,high,a", SINGLE, "line 21002, column 's': 'high'"),
        ('9,"1,234",a', SINGLE, "line 21002.*decimal="),
        ("9,0.5", SINGLE, "line 21002.*2 cells"),
        ("9,0.5,c", PER_GROUP, "line 21002: .*no rule for g 'c'.*fallback=True"),
        ("9,0.5,", PER_GROUP, "line 21002: .*blank or unknown 'g'.*fallback=True"),
        ("9,0.5,#N/A", PER_GROUP, "line 21002, column 'g': '#N/A'"),
        (",0.5,a", MIXED, "line 21002, column 'id'"),
    ],
)
@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_late_refusal_leaves_the_earlier_output(row, policy, message, out, applied, tmp_path):
    (tmp_path / out).write_text("earlier")
    with pytest.raises(InputError, match=message):
        applied("id,s,g\n" + "1,0.5,a\n" * 21_000 + row, policy, out)
    assert {path.name for path in tmp_path.iterdir()} == {"t.csv", out}
    assert (tmp_path / out).read_text() == "earlier"


@pytest.mark.parametrize(
    ("content", "policy", "out", "message"),
    [
        ("s,Decision \n1,x\n", SINGLE, "o.csv", "name="),
        ("id,s,g,probability\n1,1,a,1\n", MIXED, "o.csv", "'probability'.*name="),
        ("s\n1\n", SINGLE, "t.csv", "over the input"),
        ('s\n0.9\n""\n0.1\n', SINGLE, "o.csv", "line 3.*blank"),
        ("s\n", SINGLE, "o.csv", "no rows"),
        ("s,x,X\n1,2,3\n", SINGLE, "o.parquet", "Two columns are called"),
        (
            "s\tx\n1.234\ta\n" + "7\ta\n" * 21_000 + "0,5\ta\n",
            SINGLE,
            "o.csv",
            "line 2,.*decimal=",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_would_lose_or_misread_a_cell_is_refused(content, policy, out, message, applied):
    with pytest.raises(InputError, match=message):
        applied(content, policy, out)


def test_files_with_other_columns_do_not_share_an_output(saved, tmp_path):
    paths = [saved("s,x\n1,2\n", "a.csv"), saved("s,y\n1,2\n", "b.csv")]
    with pytest.raises(InputError, match=r"differ in their columns \(x, y\)"):
        faircut.apply(SINGLE, paths, out=tmp_path / "o.csv")


def test_an_id_draws_alike_whichever_tool_read_it():
    ids = [f"{number:05}" for number in range(200)]
    spellings = [ids, [*map(int, ids)], [*map(float, ids)], [str(float(id)) for id in ids]]
    draws = {tuple(MIXED.predict(score=[0.5] * 200, group=["a"] * 200, id=id)) for id in spellings}
    assert len(draws) == 1


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_the_rows_that_fall_back_are_counted(out, saved, tmp_path):
    path = saved("s,g\n0.6,a\n0.6,b\n0.6,c\n0.6,\n")
    counts = faircut.apply(PER_GROUP, path, out=tmp_path / out, fallback=True)
    assert counts == {"rows": 4, "selected": 3, "fallback": 2}


def test_a_nan_in_parquet_is_never_decided(tmp_path):
    path = as_parquet({"s": [0.1, np.nan, 0.3]}, tmp_path / "t.parquet")
    relation = duckdb.connect().read_parquet(str(path))
    assert relation.project(SINGLE.to_sql("duckdb")).fetchall() == [(0,), (None,), (0,)]
    for data in (path, relation):
        with pytest.raises(InputError, match="blank or NaN"):
            faircut.apply(SINGLE, data, out=tmp_path / "o.csv")


def test_a_long_decimal_is_not_rounded(tmp_path):
    table = {"s": [0.5], "x": pa.array([Decimal(10**45 + 1)], pa.decimal256(50, 2))}
    faircut.apply(SINGLE, as_parquet(table, tmp_path / "t"), out=tmp_path / "o.csv")
    assert table_in(tmp_path / "o.csv")["x"] == [f"{10**45 + 1}.00"]
    faircut.apply(SINGLE, tmp_path / "t", out=tmp_path / "o.parquet")
    assert pq.read_table(tmp_path / "o.parquet")["x"].to_pylist() == table["x"].to_pylist()


def test_a_folder_never_counts_faircuts_own_output(saved):
    folder = saved("s\n0.5\n", "days/monday.csv").parent
    with pytest.raises(InputError, match="into the input folder"):
        faircut.apply(SINGLE, folder, out=folder / "decided.csv")
    faircut.tally(folder, score="s").save(folder / "all.tally")
    with pytest.raises(InputError, match="both tallies and rows"):
        faircut.audit(folder, score="s")


@pytest.mark.parametrize("given", ["~/days/t.csv", "~/days"])
def test_an_input_named_from_home_is_not_written_over(given, saved, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = saved("s\n0.5\n", "days/t.csv")
    with pytest.raises(InputError, match="Will not write"):
        faircut.apply(SINGLE, given, out=path)
    assert path.read_text() == "s\n0.5\n"
