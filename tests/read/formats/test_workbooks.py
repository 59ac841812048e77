"""What a sheet shows is what is read: merged cells, formulas and errors."""

import re

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from tables import as_workbook, rewritten, to_excel

import faircut
from faircut import InputError


def rates(path, **options):
    groups = faircut.audit(path, decision="d", group="g", **options).to_dict()["groups"]
    return {group["group"]["g"]: (group["selected"], group["n"]) for group in groups}


def merged(rows, ranges, path):
    book = openpyxl.load_workbook(as_workbook({"a": rows}, path))
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save(path)
    return path


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter", "odf"])
def test_a_grouped_table_of_pandas_keeps_its_ratio(engine, tmp_path):
    name = "t.ods" if engine == "odf" else "t.xlsx"
    counts = pd.DataFrame({"g": list("aabb"), "d": [1, 0, 1, 0], "n": [50, 50, 10, 90]})
    to_excel(counts.groupby(["g", "d"]).sum(), tmp_path / name, engine=engine)
    assert rates(tmp_path / name, count="n") == {"a": (50, 100), "b": (10, 100)}


def test_cells_merged_in_an_xls_file(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    for row, cell in enumerate(["d", 1, 0, 1]):
        sheet.write(row, 1, cell)
    sheet.write(0, 0, "g")
    sheet.write_merge(1, 3, 0, 0, "a")
    book.save(tmp_path / "t.xls")
    assert rates(tmp_path / "t.xls") == {"a": (2, 3)}


@pytest.mark.parametrize(
    ("rows", "ranges"),
    [
        ([["g"], ["h", "g", "d"], ["a", None, 1], ["x", "a", 0]], ["A1:C1", "A3:B3"]),
        ([["g", "d"], [], ["a", 1], [None, 0]], ["A1:A2", "B1:B2", "A3:A4"]),
        ([["g", "Result"], [None, "d"], ["a", 1], ["a", 0]], ["A1:A2"]),
        ([["g", "d"], ["a", 1], [], ["a", 0]], ["A2:A3", "B2:B3", "A4:A999"]),
    ],
    ids=["across", "a tall header", "a header of two rows", "tall rows"],
)
def test_other_merged_cells_neither_add_nor_lose_a_row(rows, ranges, tmp_path):
    assert rates(merged(rows, ranges, tmp_path / "t.xlsx")) == {"a": (1, 2)}


def test_a_merged_count_is_refused(tmp_path):
    path = merged([["g", "d", "n"], ["a", 1, 9], ["a", 0]], ["C2:C3"], tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="row 2, column 'n': one cell spans several rows"):
        rates(path, count="n")


def by_xlsxwriter(path, write):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["g", "d", "other"], ["a", 1], ["a", 0]]):
            sheet.write_row(row, 0, cells)
        write(sheet)
    return path


@pytest.mark.parametrize(
    "write",
    [
        lambda sheet: sheet.write_formula("B3", "=1*1"),
        lambda sheet: sheet.write_formula("A3", '="a"'),
        lambda sheet: sheet.write_array_formula("A3:B3", "{=A2:B2}", None, "a"),
    ],
    ids=["a decision", "a group", "the rest of an array"],
)
def test_a_formula_that_was_never_worked_out_is_refused(write, tmp_path):
    with pytest.raises(InputError, match=r"row 3.*NO SAVED VALUE"):
        rates(by_xlsxwriter(tmp_path / "t.xlsx", write))


def test_a_formula_is_read_once_it_has_a_value_and_is_harmless_elsewhere(tmp_path):
    path = by_xlsxwriter(tmp_path / "t.xlsx", lambda sheet: sheet.write_formula("C2", "=1"))
    assert rates(path) == {"a": (1, 2)}
    by_xlsxwriter(path, lambda sheet: sheet.write_formula("B3", "=1", None, 1))
    assert rates(path) == {"a": (2, 2)}
    by_xlsxwriter(path, lambda sheet: sheet.write_formula("B2", "=0"))
    rewritten(path, "xl/workbook.xml", lambda xml: xml.replace(' fullCalcOnLoad="1"', ""))
    assert rates(path) == {"a": (0, 2)}


@pytest.mark.parametrize("tags", ["c", "c|row"])
@pytest.mark.parametrize(("cell", "shown"), [("#N/A", "#N/A"), ("=1+1", "NO SAVED VALUE")])
def test_a_cell_that_does_not_say_where_it_is_is_checked_too(tags, cell, shown, tmp_path):
    path = as_workbook({"a": [["d", "g"], [1, "a"], [0, cell], [0, "b"]]}, tmp_path / "t.xlsx")
    rewritten(
        path, "xl/worksheets/sheet1.xml", lambda xml: re.sub(rf'<({tags}) r="\w+"', r"<\1", xml)
    )
    with pytest.raises(InputError, match=f"row 3, column 'g'.*{shown}"):
        rates(path)


def as_ods(path, old, new):
    to_excel(pd.DataFrame({"d": [1, 0], "g": ["a", "b"]}), path, index=False, engine="odf")
    return rewritten(path, "content.xml", lambda xml: xml.replace(old, new))


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ('office:string-value="" calcext:value-type="error"><text:p>#DIV/0!', "#DIV/0!"),
        ('table:formula="of:=1"><text:p>', "NO SAVED VALUE"),
    ],
)
def test_an_error_in_an_ods_file_is_never_a_blank(cell, shown, tmp_path):
    old = 'office:value-type="string" office:string-value="b"><text:p>b'
    with pytest.raises(InputError, match=f"row 3, column 'g'.*{shown}"):
        rates(as_ods(tmp_path / "t.ods", old, cell))


def test_rows_that_an_ods_file_repeats_count_towards_the_limit(tmp_path):
    repeated = '<table:table-row table:number-rows-repeated="900000000">'
    with pytest.raises(InputError, match="10,000,000 cells"):
        rates(as_ods(tmp_path / "t.ods", "<table:table-row>", repeated))


def test_a_date_outside_the_calendar_is_bad_input_and_no_panic(tmp_path):
    book = openpyxl.load_workbook(
        as_workbook({"a": [["d", "g", "day"], [1, "a"]]}, tmp_path / "t.xlsx")
    )
    book.active["C2"], book.active["C2"].number_format = -1e20, "yyyy-mm-dd"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="row 2 has a cell that cannot be read"):
        rates(tmp_path / "t.xlsx")
