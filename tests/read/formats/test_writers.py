"""One table, written by each real writer in each of its formats, gives one audit."""

import csv
import json
import sys
import zipfile

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import pyreadstat
import pytest
import xlwt
from policies import policy_of
from tables import awkward_loans, by_group, rows_of, to_excel

import faircut
from faircut import InputError

TABLE = awkward_loans()
OPTIONS = {"label": "y", "score": "s", "group": "g", "payoff": "tp=0.5*amount,fp=-amount"}


def audit(data, **options):
    return faircut.audit(data, **OPTIONS | options)


def by_pandas(method, **options):
    return lambda path: getattr(pd.DataFrame(TABLE), method)(path, **options)


def by_polars(method, **options):
    return lambda path: getattr(pl.DataFrame(TABLE), method)(path, **options)


def by_duckdb(options):
    def write(path):
        connection = duckdb.connect()
        connection.register("t", pa.table(TABLE))
        connection.execute(f"COPY t TO '{path}' ({options})")

    return write


def by_pyreadstat(method, **options):
    return lambda path: getattr(pyreadstat, method)(pd.DataFrame(TABLE), str(path), **options)


def grouped(**options):
    """pandas merges the cells of an index's outer levels."""
    table = pd.DataFrame(TABLE).fillna({"g": ""}).set_index(["g", "y", "age", "id"]).sort_index()
    return lambda path: to_excel(table, path, **options)


def by_xlwt(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("loans")
    for row, cells in enumerate([list(TABLE), *rows_of(TABLE)]):
        for column, cell in enumerate(cells):
            sheet.write(row + 2, column + 1, cell)
    book.save(path)


def zipped(write, inner):
    """As a Mac compresses a folder."""

    def pack(path):
        write(path.with_name(inner))
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.mkdir("loans")
            archive.write(path.with_name(inner), f"loans/{inner}")
            archive.writestr("loans/.DS_Store", b"\0\0\0\1Bud1")
            archive.writestr(f"__MACOSX/loans/._{inner}", b"\0\5\x16\7")

    return pack


WRITERS = {
    "pandas.csv": by_pandas("to_csv"),
    "pandas.csv.gz": by_pandas("to_csv"),
    "pandas.csv.zip": by_pandas("to_csv"),
    "pandas-european.csv": by_pandas("to_csv", sep=";", decimal=","),
    "pandas-quoted.tsv": by_pandas("to_csv", sep="\t", quoting=csv.QUOTE_ALL),
    "pandas.json": by_pandas("to_json", orient="records"),
    "pandas-indented.json.gz": by_pandas("to_json", orient="records", indent=2),
    "pandas.jsonl": by_pandas("to_json", orient="records", lines=True),
    "pandas.parquet": by_pandas("to_parquet"),
    "pandas.feather": by_pandas("to_feather"),
    "pandas.orc": by_pandas("to_orc"),
    "pandas.dta": by_pandas("to_stata", version=118),
    "pandas-openpyxl.xlsx": by_pandas("to_excel", engine="openpyxl"),
    "pandas-xlsxwriter.xlsx": by_pandas("to_excel", engine="xlsxwriter"),
    "pandas.ods": lambda path: to_excel(pd.DataFrame(TABLE), path, "odf"),
    "grouped-openpyxl.xlsx": grouped(engine="openpyxl"),
    "grouped-xlsxwriter.xlsx": grouped(engine="xlsxwriter", startrow=2, startcol=1),
    "grouped.ods": grouped(engine="odf"),
    "polars.csv": by_polars("write_csv"),
    "polars.json": by_polars("write_json"),
    "polars.ndjson": by_polars("write_ndjson"),
    "polars.parquet": by_polars("write_parquet"),
    "polars.arrow": by_polars("write_ipc", compression="zstd"),
    "polars.arrows": by_polars("write_ipc_stream"),
    "polars.xlsx": by_polars("write_excel"),
    "duckdb.csv": by_duckdb("FORMAT csv"),
    "duckdb.csv.gz": by_duckdb("FORMAT csv"),
    "duckdb.jsonl": by_duckdb("FORMAT json"),
    "duckdb.json": by_duckdb("FORMAT json, ARRAY true"),
    "duckdb.parquet": by_duckdb("FORMAT parquet"),
    "duckdb-folder": by_duckdb("FORMAT parquet, PARTITION_BY (y)"),
    "arrow.csv": lambda path: pyarrow.csv.write_csv(pa.table(TABLE), path),
    "arrow.orc": lambda path: pyarrow.orc.write_table(pa.table(TABLE), path),
    "pyreadstat.dta": by_pyreadstat("write_dta"),
    "pyreadstat.sav": by_pyreadstat("write_sav"),
    "pyreadstat.zsav": by_pyreadstat("write_sav", compress=True),
    "pyreadstat.xpt": by_pyreadstat("write_xport"),
    "pyreadstat-5.xpt": by_pyreadstat("write_xport", file_format_version=5),
    "xlwt.xls": by_xlwt,
    "mac-csv.zip": zipped(by_pandas("to_csv"), "t.csv"),
    "mac-xlsx.zip": zipped(by_polars("write_excel"), "t.xlsx"),
    "mac-stata.zip": zipped(by_pyreadstat("write_dta"), "t.dta"),
}
POLICY = policy_of({'5" wide, "tall"': 0.3, "Zoë": 0.7}, score="s", group=["g"])


@pytest.fixture(scope="module")
def expected():
    return audit(TABLE).to_dict()


@pytest.mark.parametrize("name", WRITERS)
def test_every_writer_gives_the_same_audit_and_decisions(name, expected, tmp_path):
    WRITERS[name](tmp_path / name)
    found = audit(tmp_path / name).to_dict()
    assert found == expected
    faircut.apply(POLICY, tmp_path / name, out=tmp_path / "out.tsv", fallback=True)
    written = pd.read_csv(tmp_path / "out.tsv", sep="\t", dtype={"id": str}).sort_values("id")
    assert written["decision"].tolist() == POLICY.predict(TABLE, fallback=True).tolist()
    assert written["id"].tolist() == TABLE["id"]


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("t.json", by_pandas("to_json"), "orient='records'"),
        ("t.csv.bz2", by_pandas("to_csv"), "compressed with bzip2"),
        ("t.csv.xz", by_pandas("to_csv"), "compressed with xz"),
        ("t.csv.zst", by_duckdb("FORMAT csv"), "compressed with zstd"),
        ("t.xls", by_pandas("to_html"), "XML or HTML"),
        ("t.xml", by_pandas("to_xml", parser="etree"), "XML or HTML"),
        ("t.pickle", by_pandas("to_pickle"), "never loaded"),
        ("t.avro", by_polars("write_avro"), "an Avro file"),
    ],
)
def test_the_other_formats_are_refused_by_name(name, write, message, tmp_path):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message):
        audit(tmp_path / name)


@pytest.mark.parametrize(
    "name",
    [
        "pandas.feather",
        "pandas.orc",
        "pandas.ods",
        "xlwt.xls",
        "pyreadstat.sav",
        "mac-csv.zip",
        "pandas.json",
        "pandas.dta",
    ],
)
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError):
        audit(path)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("pandas.dta", "pyreadstat", "stats")],
)
def test_a_missing_extra_is_named_with_its_command(name, module, extra, tmp_path, monkeypatch):
    WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install 'faircut\[{extra}\]'"):
        audit(tmp_path / name)


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_name_groups_and_outcomes_but_scores_stay_numbers(write, tmp_path, route):
    table = pd.DataFrame({"y": [1, 2, 1, 2], "s": [10, 1, 4, 7], "g": [1, 1, 2, 3]})
    labels = {"y": {1: "paid", 2: "late"}, "s": {1: "lowest"}, "g": {1: "men", 2: "women"}}
    write(table, path := str(tmp_path / "t"), variable_value_labels=labels)
    found = audit(path, positive="paid", threshold=5, payoff=None)
    assert by_group(found) == {"men": (1, 0, 0, 1), "women": (0, 0, 1, 0), "3": (0, 1, 0, 0)}
    ranges = faircut.audit(path, decision="y", positive="paid", group="s", bins="s=5")
    assert [group["n"] for group in ranges.to_dict()["groups"]] == [2, 2]
    policy = policy_of({"men": 11, "women": 4, "3": 8}, score="s", group=["g"])
    assert faircut.apply(policy, path, out=tmp_path / "o.csv")["selected"] == 1


@pytest.mark.parametrize("version", [114, 117, 118])
def test_a_float_of_stata_meets_the_threshold_that_it_prints_as(version, tmp_path):
    table = pd.DataFrame({"s": np.float32([0.82, 0.81, np.nan])})
    table.to_stata(tmp_path / "t", version=version)
    found = faircut.audit(tmp_path / "t", score="s", threshold=0.82, drop_missing=True).to_dict()
    assert (found["overall"]["selected"], found["rows"]["dropped"]) == (1, 1)


def test_a_value_that_spss_marks_as_missing_is_blank(tmp_path):
    table = pd.DataFrame({"d": [1, 0, 1], "g": [1, 2, 99]})
    pyreadstat.write_sav(table, path := str(tmp_path / "t"), missing_ranges={"g": [99]})
    assert faircut.audit(path, decision="d", group="g").to_dict()["rows"]["unknown_group"] == 1


@pytest.mark.parametrize("method", ["write_dta", "write_sav", "write_xport", "write_por"])
def test_a_statistical_file_is_read_whole_in_small_batches(method, tmp_path, monkeypatch):
    monkeypatch.setattr("faircut.read.formats.statistical._BATCH_CELLS", 14)
    table = pd.DataFrame({"s": np.arange(21.0), "g": list("abc") * 7})
    getattr(pyreadstat, method)(table, path := str(tmp_path / "t"))
    assert faircut.tally(path, score="s", group="g").overall.score.tolist() == list(range(21))


RECORDS = [{"pass": 1, "meta": {"lang": "fr"}}, {"pass": 0, "meta": {"lang": "de"}}]
DEEPER = [{"pass": 1}, {"pass": 1, "Meta": {"a": {"b.c": "fr"}}}, {"pass": 0, "Meta": None}]


@pytest.mark.parametrize("form", ["lines", "array", "records"])
@pytest.mark.parametrize(
    ("records", "key", "expected"),
    [(RECORDS, "meta.lang", {"fr": 1, "de": 0}), (DEEPER, "meta.a.b.c", {"fr": 1})],
)
def test_a_nested_key_is_a_column(form, records, key, expected, saved, route):
    text = json.dumps(records) if form == "array" else "\n".join(map(json.dumps, records))
    data = records if form == "records" else saved(text)
    groups = faircut.audit(data, decision="pass", group=key).to_dict()["groups"]
    assert {group["group"][key]: group["selected"] for group in groups} == expected


def test_apply_adds_no_column_for_a_nested_key(saved, tmp_path):
    path = saved('{"m": {"s": 0.9}, "x": 1}\n{"m": {"s": 0.1}, "y": 2}\n')
    faircut.apply(policy_of(score="m.s", group=()), path, out=tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_text().splitlines() == [
        "m,x,y,decision",
        '"{""s"": 0.9}",1,,1',
        '"{""s"": 0.1}",,2,0',
    ]


def test_a_json_array_on_one_line_may_pass_the_limit_on_a_row(saved):
    path = saved(json.dumps([{"s": 0.9, "note": "x" * 1000}] * 2500))
    assert faircut.tally(path, score="s").rows.used == 2500


@pytest.mark.parametrize(
    ("entries", "method", "message"),
    [
        (["a.csv", "b.csv"], zipfile.ZIP_DEFLATED, r"holds a\.csv and b\.csv"),
        ([], zipfile.ZIP_DEFLATED, "holds nothing"),
        (["a.csv"], zipfile.ZIP_BZIP2, "unusual kind of compression"),
    ],
)
def test_a_zip_must_hold_one_table(entries, method, message, tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w", method) as archive:
        for entry in entries:
            archive.writestr(entry, "s\n1\n")
    with pytest.raises(InputError, match=message):
        faircut.audit(tmp_path / "t.zip", score="s")
