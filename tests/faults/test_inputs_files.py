"""Each person is counted once, from one version of a file, whatever program wrote it."""

import bz2
import gzip
import hashlib
import lzma
import os
import zipfile
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import xlwt
from tables import to_excel

import faircut
from faircut import InputError

ROWS = "d,g\n1,a\n0,a\n1,b\n1,b\n"
COLUMNS = "--decision d --group g"
FOUR = pd.DataFrame({"d": [1, 0, 1, 1], "g": list("aabb")})


def people(data):
    return faircut.audit(data, decision="d", group="g").to_dict()["overall"]["n"]


def said(ran):
    return " ".join(ran.err.split())


def test_a_copy_of_a_file_is_refused(cli, saved):
    saved(ROWS, "months/jan.csv")
    saved(ROWS, "months/jan (1).csv")
    for data in ("months", "months/jan.csv 'months/jan (1).csv'"):
        assert "is an exact copy of" in said(cli(f"audit {data} {COLUMNS}", 2))
    cli(f"tally months {COLUMNS} --out t.tally", 2)
    assert not Path("t.tally").exists()


def test_a_copy_of_a_tally_is_refused(tmp_path):
    counted = faircut.tally(FOUR, decision="d", group="g")
    for name in "ab":
        counted.save(tmp_path / name)
    with pytest.raises(InputError, match="b is an exact copy of"):
        people(tmp_path)


def test_files_that_are_alike_for_a_good_reason_are_read(saved, tmp_path):
    job = "0f8fad5b-d9cb-469f-a165-70867728950e-c000.csv"
    long = ROWS + "1,a\n" * 20_000
    assert people([saved(long + "1,a\n", "a.csv"), saved(long + "0,a\n", "b.csv")]) == 40_010
    assert people([saved(ROWS), saved("d,g\n", "none.csv"), saved("d,g\n", "nil.csv")]) == 4
    assert people([saved(ROWS, f"part-0000{number}-{job}") for number in range(2)]) == 8
    (tmp_path / "years").mkdir()
    for year in (2025, 2026):
        saved(ROWS, f"years/year={year}/t.csv")
    assert people(tmp_path / "years") == 8


def grow(path):
    with path.open("a") as file:
        file.write("0.1,0,b\n")


def swap(path):
    """Put a file of the same size and the same date in its place."""
    other, state = path.with_name(".other"), path.stat()
    other.write_text(path.read_text().replace("0.9", "0.1"))
    os.utime(other, ns=(state.st_atime_ns, state.st_mtime_ns))
    other.replace(path)


def changing(monkeypatch, owner, function, change):
    """Make a change just before the first call of a function of Python's own."""
    real, waiting = getattr(owner, function), [change]

    def call(*arguments, **keywords):
        if waiting:
            waiting.pop()()
        return real(*arguments, **keywords)

    monkeypatch.setattr(owner, function, call)


@pytest.mark.parametrize("change", [grow, swap])
@pytest.mark.parametrize("data", ["in", "in/t.csv"])
@pytest.mark.parametrize("line", ["tally {} --score s --out out", "apply p.json {} --out out"])
def test_a_file_that_changes_while_it_is_read_is_refused(
    cli, saved, monkeypatch, change, data, line
):
    path = saved("s,y,g\n0.9,1,a\n0.2,0,a\n0.9,1,b\n0.3,0,b\n", "in/t.csv")
    cli("optimize in --label y --score s --folds 0 --save p.json")
    opened, waiting = Path.open, [change]

    def changed_on_opening(self, *arguments, **keywords):
        if self.name == "t.csv" and waiting:
            waiting.pop()(path)
        return opened(self, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", changed_on_opening)
    assert "changed while it was being read" in said(cli(line.format(data), 2))
    assert not Path("out").exists()


@pytest.mark.parametrize("change", [grow, swap])
def test_a_checksum_is_of_the_file_that_was_counted(cli, saved, monkeypatch, change):
    path = saved("s,d,g\n0.9,1,a\n0.2,0,a\n0.9,1,b\n0.3,0,b\n")
    (listed,) = cli(f"impact t.csv {COLUMNS} --json").json["inputs"]
    assert listed["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    changing(monkeypatch, hashlib, "file_digest", lambda: change(path))
    assert "changed while it was being read" in said(cli(f"impact t.csv {COLUMNS}", 2))


def test_an_ods_file_is_read(tmp_path):
    assert people(to_excel(FOUR, tmp_path / "t.ods", "odf", index=False)) == 4


def test_an_error_in_an_xls_file_is_no_unknown_group(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    for row, cells in enumerate([("d", "g"), (1, "a"), (0,)]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    sheet.row(2).set_cell_error(1, "#N/A!")
    book.save(tmp_path / "t.xls")
    with pytest.raises(InputError, match="row 3, column 'g': '#N/A' is a spreadsheet error"):
        people(tmp_path / "t.xls")


def test_a_workbook_with_backslashes_in_its_entries_is_read(tmp_path):
    FOUR.to_excel(tmp_path / "t.xlsx", index=False)
    path = tmp_path / "backslashes.xlsx"
    with zipfile.ZipFile(tmp_path / "t.xlsx") as plain, zipfile.ZipFile(path, "w") as copy:
        for name in plain.namelist():
            copy.writestr(name.replace("/", "\\"), plain.read(name))
    assert people(path) == 4


def test_what_the_desktop_leaves_beside_the_data_is_passed_over(saved, tmp_path):
    files = {"t.csv": ROWS, "~$a.xlsx": "\x05owner", "desktop.ini": "[Shell]", "Thumbs.db": "\0"}
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        for name, content in files.items():
            saved(content, f"data/{name}")
            archive.writestr(f"data\\{name}", content)
    assert people(tmp_path / "data") == people(tmp_path / "t.zip") == 4


@pytest.mark.parametrize("packed", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize(
    ("content", "kind", "way_out"),
    [
        (b"RDX3\nX\n\0\0\0\3\0\4\3\1", "a file of R's objects", "write.csv"),
        (b"X\n\0\0\0\3\0\4\3\1", "a file of R's objects", "write.csv"),
        (b"% d,g\n" * 99 + b"@RELATION r\n@attribute d {0,1}\n@data\n1\n", "an ARFF file", "CSV"),
    ],
    ids=["rda", "rds", "arff"],
)
def test_a_format_that_is_not_read_is_named_with_the_way_out(
    cli, saved, packed, content, kind, way_out
):
    saved(packed(content))
    refusal = said(cli(f"audit t.csv {COLUMNS}", 2))
    assert f"t.csv is {kind}." in refusal
    assert way_out in refusal


def test_a_program_s_codes_for_a_missing_value_are_copied_and_never_decided(tmp_path):
    policy = faircut.optimize(label=[0, 1], score=[10, 90], folds=0).policy
    spss, stata, out = (str(tmp_path / name) for name in ("t.sav", "t.dta", "out.csv"))
    rows = pd.DataFrame({"score": [90.0, 10, 90], "income": [500.0, 98, 99]})
    pyreadstat.write_sav(rows, spss, missing_ranges={"income": [98, 99]})
    lettered = rows.assign(income=[500.0, "a", None])
    pyreadstat.write_dta(lettered, stata, missing_user_values={"income": ["a"]})
    for path, copied in ((spss, ["98", "99"]), (stata, [".a", ""])):
        faircut.apply(policy, path, out=out)
        assert Path(out).read_text().split()[1:] == [
            "90,500,1",
            f"10,{copied[0]},0",
            f"90,{copied[1]},1",
        ]
        with pytest.raises(InputError, match="observation 2, column 'income': the cell is blank"):
            faircut.apply(policy, path, out=out, score="income")


def test_a_month_counted_again_with_its_outcomes_is_refused():
    def month(first_score, repaid):
        rows = pd.DataFrame({"s": range(first_score, first_score + 40), "t": "2026-01-15"})
        rows = rows.assign(y=[int(at < repaid) for at in range(40)])
        return faircut.tally(rows, score="s", label="y", date="t", every="month")

    with pytest.raises(InputError, match="same scores, for 2026-01"):
        faircut.audit([month(0, 10), month(0, 30)], threshold=20)
    branches = faircut.audit([month(0, 10), month(1, 30)], threshold=20)
    assert branches.to_dict()["overall"]["n"] == 80


@pytest.mark.parametrize("margin", ["All", "Overall", "Total"])
@pytest.mark.parametrize("role", ["group", "given"])
def test_the_margins_of_a_pivot_table_are_refused(margin, role):
    counts = pd.DataFrame(
        [(1, "a", 30), (0, "a", 20), (1, margin, 40), (0, margin, 60), (1, "b", 10), (0, "b", 40)],
        columns=["d", "g", "n"],
    )
    counts = pd.concat([counts.assign(sex="f"), counts.assign(sex="m")], ignore_index=True)
    options = {"decision": "d", "count": "n", "group": "sex"} | {role: "g"}
    with pytest.raises(InputError, match=f"{margin}.*totals='keep'"):
        faircut.audit(counts, **options)
    assert faircut.audit(counts, **options, totals="keep").to_dict()["overall"]["n"] == 400


def test_a_small_group_called_all_is_a_group():
    counts = {"d": [1, 0, 1], "g": ["AML", "ALL", "CLL"], "n": [50, 20, 30]}
    assert (
        faircut.audit(counts, decision="d", group="g", count="n").to_dict()["overall"]["n"] == 100
    )
