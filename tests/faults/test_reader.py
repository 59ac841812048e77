"""Files that were refused though they can be read, and cells that `apply` did not keep."""

import datetime
import json

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import command
from policies import policy_of
from sizes import set_limits

import faircut

SINGLE = policy_of(score="s", group=())


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["small", "in blocks"])
def size(request, monkeypatch):
    if request.param == "in blocks":
        set_limits(monkeypatch, SMALL_BYTES=-1, SUMMED_BYTES=0)


def selected(line):
    done = command(f"audit {line} --json")
    assert done.code == 0, done.err
    return {group["group"]["g"]: (group["selected"], group["n"]) for group in done.json["groups"]}


def refusal(line):
    done = command(line)
    assert (done.code, done.out) == (2, "")
    return " ".join(done.err.split())


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["a", "b"]), pl.String])
@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream", "write_parquet"])
def test_the_categories_of_polars_are_read_and_copied(kind, write):
    frame = pl.DataFrame({"s": [1, 0, 1, 1], "g": pl.Series(list("aabb"), dtype=kind)})
    frame = frame.with_columns(listed=pl.concat_list("g"), inside=pl.struct("g"))
    getattr(frame, write)("t")
    assert selected("t --decision s --group g") == {"a": (1, 2), "b": (2, 2)}
    faircut.apply(SINGLE, "t", out="o.parquet")
    assert pl.read_parquet("o.parquet").drop("decision").rows() == frame.rows()
    faircut.apply(SINGLE, "t", out="o.csv")
    assert pl.read_csv("o.csv").row(0) == (1, "a", '["a"]', '{"g": "a"}', 1)


@pytest.mark.parametrize("name", ["PAR1", "PAR10 gene", "ARROW1", "FEA1", "$FL2", "ORC"])
def test_a_first_column_may_be_named_as_a_format_begins(name, saved):
    saved(f"{name},d,g\n0,1,a\n0,0,a\n0,1,b\n")
    assert selected("t.csv --decision d --group g") == {"a": (1, 2), "b": (1, 1)}


@pytest.mark.parametrize(
    "text",
    [
        "d g\n1 1 a\n2 0 a\n3 1 b\n",
        '"d" "g"\n"1" 1 "a"\n"2" 0 "a"\n"3" 1 "b"\n',
        "d,g\n1,1,a\n2,0,a\n3,1,b\n",
        "d\tg\nFiat 128\t1\ta\nValiant\t0\ta\nDuster\t1\tb\n",
        "d;g\n7;1;a\n4;0;a\n9;1;b\n",
    ],
)
def test_one_more_cell_in_every_row_is_the_name_of_the_row(text, saved, size):
    saved(text)
    assert selected("t.csv --decision d --group g") == {"a": (1, 2), "b": (1, 1)}


@pytest.mark.parametrize(
    "text",
    [
        "id,s,g\n1,0,82,a\n2,0,35,b\n",
        "s,g\n0,82,a\n1,35,b\n",
        "id,s,g\n1,0.8,Rome, Italy\n1,0.3,Bern, Switzerland\n",
        "s g\n1 0.8 a\n2 0.3 b\n0.5 a\n",
    ],
    ids=["decimal commas", "in the first column", "names that repeat", "not in every row"],
)
def test_one_more_cell_that_may_be_something_else_is_refused(text, saved, size):
    saved(text)
    assert "cells, not" in refusal("audit t.csv --score s --group g --threshold 0.5")


@pytest.mark.parametrize("option", ["--no-header", ""])
def test_a_first_record_that_describes_the_file_is_named_with_the_way_out(option, saved):
    rows = "2|L1|1|2\n2|L2|3|2\n2|L3|1|1\n2|L4|1|1\n"
    saved("1|Example Bank|2026\n" + rows)
    line = "audit t.csv --decision 3 --selected 1 --group 4 --json"
    said = refusal(f"{line} {option}")
    assert "line 1: the first row, '1|Example Bank|2026', has 3 cells" in said
    assert "tail -n +2" in said
    saved(rows)
    assert [group["selected"] for group in command(f"{line} --no-header").json["groups"]] == [2, 1]


def test_half_of_a_character_in_json_is_shown_as_its_escape(saved, size):
    half = '{"d": %d, "g": "a\\ud83d", "s": 1}\n'
    saved(half % 1 + half % 0 + '{"d": 1, "g": "b", "s": 0}\n')
    assert selected("t.csv --decision d --group g") == {"a\\ud83d": (1, 2), "b": (1, 1)}
    assert command("audit t.csv --decision d --group g --html r.html").code == 0
    assert command("tally t.csv --decision d --group g --out t.tally").code == 0
    SINGLE.save("p.json")
    assert "Cannot write '\\ud83d'" in refusal("apply p.json t.csv --out o.csv")


@pytest.mark.parametrize("first", ["# exported in May", "// rows", "```json"])
def test_a_line_above_json_is_named_as_the_cause(first, saved):
    saved(first + '\n{"d": 1, "g": "a"}\n')
    assert f"line 1: {first!r} is not a JSON object" in refusal("audit t.csv --decision d")


def test_half_of_a_character_in_python_is_shown_as_its_escape():
    found = faircut.audit(decision=[1, 0], group=["a\ud83d", "b"]).to_dict()
    assert "a\\\\ud83d" in json.dumps(found, ensure_ascii=False).encode().decode()


@pytest.mark.parametrize("rest", ["1,b,ok\n1,b,ok\n", '1,b,ok\n1,b,"ok"\n', "", '1,b,"x\n1,b,"y\n'])
def test_a_quotation_mark_left_open_in_the_last_column_loses_no_row(rest, saved, size):
    saved('d,g,remark\n1,a,ok\n0,a,"no end\n' + rest)
    assert "line 3: a quotation mark is left open" in refusal("audit t.csv --decision d --group g")


@pytest.mark.parametrize("form", ["{}\n{}\n", "[{}, {}]", "{}\n\n{}"])
def test_the_digits_of_json_are_copied(form, saved, tmp_path):
    first = '{"s":0.70,"amount":12345678901234567.89,"more":{"x":[1.10,1E-400]}}'
    saved(form.format(first, '{"s":2e-1,"amount":1}'))
    assert faircut.apply(SINGLE, "t.csv", out="o.csv")["selected"] == 1
    assert (tmp_path / "o.csv").read_text().splitlines()[1:] == [
        '0.70,12345678901234567.89,"{""x"": [1.10, 1E-400]}",1',
        "2e-1,1,,0",
    ]


@pytest.mark.parametrize(
    "moments",
    [
        np.array(["2026-04-01T02:00:00.123456789"], "M8[ns]"),
        np.array(["9999-12-31T00:00:00.123456"], "M8[us]"),
    ],
)
def test_the_old_timestamps_of_spark_stay_as_they_were(moments):
    table = pa.table({"s": [0.9], "at": moments})
    pq.write_table(table, "t", use_deprecated_int96_timestamps=True, store_schema=False)
    faircut.apply(SINGLE, "t", out="o.parquet")
    assert pq.read_metadata("o.parquet").schema.column(1).physical_type == "INT96"
    written = pq.read_table("o.parquet", coerce_int96_timestamp_unit=table["at"].type.unit)
    assert written["at"].equals(table["at"])


def test_the_intervals_of_parquet_stay_intervals(tmp_path):
    spans = "INTERVAL '14 months 3 days 90.5 seconds' AS wait, [INTERVAL 2 DAY] AS waits"
    duckdb.sql(f"SELECT 0.9::DOUBLE AS s, {spans}").write_parquet("t")
    faircut.apply(SINGLE, "t", out="o.parquet")
    query = "SELECT typeof(wait), wait::TEXT, waits::TEXT FROM read_parquet('{}')"
    assert (
        duckdb.sql(query.format("o.parquet")).fetchall() == duckdb.sql(query.format("t")).fetchall()
    )
    duckdb.sql("SELECT s, wait FROM read_parquet('t')").write_parquet("u")
    faircut.apply(SINGLE, "u", out="o.csv")
    assert (tmp_path / "o.csv").read_text().splitlines()[1] == "0.9,14 months 3 days 90.5 seconds,1"


def test_each_type_of_parquet_is_written_as_text_that_reads_back(tmp_path):
    moment = datetime.datetime(2026, 5, 1, 9, 30, 0, 250_000)
    columns = {
        "s": pa.array([0.82, 1.0], pa.float32()),
        "x": [1e-7, 1234567890123.5],
        "odd": [float("nan"), None],
        "text": ["", 'a,"b"'],
        "day": [moment.date(), None],
        "at": [moment, moment.replace(microsecond=0)],
        "instant": pa.array([moment, None], pa.timestamp("ms", "Asia/Tokyo")),
        "ok": [True, None],
    }
    pq.write_table(pa.table(columns), "t")
    faircut.apply(SINGLE, "t", out="o.csv")
    assert (tmp_path / "o.csv").read_text().splitlines()[1:] == [
        '0.82,1e-07,nan,"",2026-05-01,2026-05-01 09:30:00.25,2026-05-01 09:30:00.25+00,true,1',
        '1.0,1234567890123.5,,"a,""b""",,2026-05-01 09:30:00,,,1',
    ]


def test_text_of_few_values_stays_text_in_parquet():
    tables = [
        pa.table({"s": [0.9] * 300, "g": [f"{at % values}" for at in range(300)]})
        for values in (2, 300, 3)
    ]
    for at, table in enumerate(tables):
        pq.write_table(table, f"{at}", row_group_size=100)
    faircut.apply(SINGLE, ["0", "1", "2"], out="o.parquet")
    assert pq.read_table("o.parquet").drop_columns("decision").equals(pa.concat_tables(tables))
