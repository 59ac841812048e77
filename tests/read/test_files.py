"""Files as people save them: the clean file's result, or a refusal that names the cause."""

import gzip
import io
import sys
import unicodedata

import pyarrow as pa
import pytest
from tables import EVERY_SOURCE, as_csv, as_parquet, as_workbook, by_group, loans, source

import faircut
from faircut import InputError

CLEAN = "y,s,g\n1,0.82,a\n0,0.6,a\n1,0.001,b\n0,0.25,b\n"
RIGHT = {"a": (1, 1, 0, 0), "b": (0, 0, 1, 1)}


def audit(data, **options):
    defaults = {"label": "y", "score": "s", "group": "g", "threshold": 0.5}
    return faircut.audit(data, **(defaults | options))


def scores(data, **options):
    return faircut.tally(data, score="s", **options).overall.score.tolist()


def detailed_audit(data):
    options = {"group": ["g", "age"], "bins": "age=40", "payoff": "tp=0.5*amount,fp=-amount"}
    return audit(data, **options).to_dict()


@pytest.fixture(scope="module")
def in_memory():
    return detailed_audit(loans())


@pytest.mark.parametrize("kind", EVERY_SOURCE)
def test_one_table_gives_identical_json(kind, tmp_path, route, in_memory):
    assert detailed_audit(source(kind, loans(), tmp_path)) == in_memory


def test_standard_input_gives_identical_json(tmp_path, monkeypatch):
    content = io.BytesIO(as_csv(loans(), tmp_path / "t.csv").read_bytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(content))
    assert audit("-").to_dict() == audit(loans()).to_dict()


RESAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.", "0,"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "a byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of separators": CLEAN.replace("\n", "\n,,\n"),
    "rows of spaces": CLEAN.replace("\n", "\n , ,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
    "spaces before quotes": CLEAN.replace(",a", ', "a"'),
    "spare separators": CLEAN.replace("\n", ",,\n"),
    "a title": "Loans, all of them\nAs of May\n\n" + CLEAN,
    "a title as wide as the table": "Loans,,\n" + CLEAN,
    "Excel's hint": "sep=,\n" + CLEAN,
    "a header in capitals": CLEAN.replace("y,s,g", "Y,S , G"),
    "percent": CLEAN.replace("0.82", "82%").replace("0.001", "0.1 %"),
    "full-width digits": CLEAN.replace("0.82", "\uff10\uff0e\uff18\uff12"),
    "exponents": CLEAN.replace("0.001", "1e-3").replace("0.6", "6E-01"),
    "quoted decimal commas": 'y,s,g\n1,"0,82",a\n0,"0,6",a\n1,"0,001",b\n0,"0,25",b\n',
    "TRUE": CLEAN.replace("\n1,", "\nTRUE,").replace("\n0,", "\nFALSE,"),
    "Yes": CLEAN.replace("\n1,", "\nYes,").replace("\n0,", "\nno,"),
    "1.0": CLEAN.replace("\n1,", "\n1.0,").replace("\n0,", "\n0.0,"),
    "rows that begin with #": "".join(f"#{line[0]}x,{line}\n" for line in CLEAN.split()),
    "a cell of two lines": CLEAN.replace("\n", ',"one\ntwo"\n'),
}


@pytest.mark.parametrize("way", RESAVED)
def test_a_resaved_file_reads_as_the_clean_one(way, saved, route):
    path = saved(RESAVED[way])
    assert by_group(audit(path)) == RIGHT
    assert scores(path) == [0.001, 0.25, 0.6, 0.82]


@pytest.mark.parametrize("name", ["a*.csv", "a[b].csv", "it's.csv", "g=x/ab.csv", "ab.parquet"])
def test_a_path_is_only_a_path(name, saved, route):
    saved(CLEAN.replace("a", "other"), "ab.csv")
    assert by_group(audit(saved(CLEAN, name))) == RIGHT


@pytest.mark.parametrize("header", ["y,s,g,S ", "y,s,g,s"])
def test_two_headers_that_match_are_refused(header, saved, route):
    with pytest.raises(InputError, match="Two columns match 's'"):
        audit(saved(f"{header}\n1,0.5,a,0.1\n"))


def test_two_parquet_columns_that_match_are_refused(tmp_path):
    table = pa.table([[1], [0.5], ["a"], [0.1]], names=["y", "s", "g", "S"])
    with pytest.raises(InputError, match="Two columns match 's'"):
        audit(as_parquet(table, tmp_path / "t.parquet"))


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ('s,g\n"1,234",a\n7,a\n', [7, 1234], [1.234, 7]),
        ("s;g\n1.234;a\n7;a\n", [1.234, 7], [7, 1234]),
        ("s;g\n1,234;a\n7;a\n", [7, 1234], [1.234, 7]),
    ],
)
def test_a_form_that_can_mean_two_numbers_needs_decimal(text, with_point, with_comma, saved, route):
    with pytest.raises(InputError, match=r"line 2, column 's'.*decimal="):
        scores(saved(text))
    assert scores(saved(text), decimal=".") == with_point
    assert scores(saved(text), decimal=",") == with_comma


def test_a_late_decimal_comma_puts_an_early_point_in_doubt(saved, route):
    with pytest.raises(InputError, match=r"line 2, column 's': '1\.234'.*decimal="):
        scores(saved("s\tg\n1.234\ta\n" + "7\ta\n" * 25_000 + "0,5\ta\n"))


def test_a_late_fraction_is_not_rounded(saved, route):
    assert scores(saved("s,g\n" + "1,a\n" * 25_000 + "0.7,a\n")) == [0.7, 1]
    assert scores(saved('{"s": 1}\n' * 25_000 + '{"s": 0.7}\n')) == [0.7, 1]


def test_spellings_of_one_group_merge_under_the_commonest(saved, route):
    composed, decomposed = (unicodedata.normalize(form, "Zoë") for form in ("NFC", "NFD"))
    names = ["Male", "male ", "MALE", "Male", composed, decomposed, composed, "7", "7.0", "7"]
    result = audit(saved("y,s,g\n" + "".join(f"1,0.9,{name}\n" for name in names)))
    assert by_group(result) == {"Male": (4, 0, 0, 0), composed: (3, 0, 0, 0), "7": (3, 0, 0, 0)}
    assert any("'MALE' as 'Male'" in note for note in result.to_dict()["notes"])


def test_only_an_empty_cell_or_a_named_value_is_unknown(saved, route):
    names = ["NA", "None", "null", "nan", "01", "1", "1.10", "1.1"]
    path = saved("y,s,g\n" + "".join(f"1,0.9,{name}\n" for name in [*names, "", '""']))
    assert set(by_group(audit(path))) == set(names)
    assert audit(path, unknown=["na", "01"]).to_dict()["rows"]["unknown_group"] == 4


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("rows_before", [0, 3000])
def test_another_encoding_must_be_named(encoding, rows_before, saved, route):
    path = saved(("y,s,g\n" + "0,0.1,a\n" * rows_before + "1,0.9,Zoë\n").encode(encoding))
    with pytest.raises(InputError, match=r"not UTF-8.*encoding="):
        audit(path)
    assert by_group(audit(path, encoding=encoding))["Zoë"] == (1, 0, 0, 0)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,high,a", "column 's': 'high' is not a number"),
        ("1,1_0,a", "column 's': '1_0' is not a number"),
        ("1,0x10,a", "column 's': '0x10' is not a number"),
        ("1,inf,a", "column 's': 'inf' is not a"),
        ("1,1e999,a", "column 's': .* not a finite"),
        ("1,#N/A,a", "column 's': '#N/A'"),
        ("#N/A,0.5,a", "column 'y': '#N/A'"),
        ("1,0.5,#REF!", "column 'g': '#REF!'"),
        ("maybe,0.5,a", "column 'y': 'maybe'"),
        ("1,,a", "column 's': the cell is blank"),
        ("1,0.5", "'1,0.5' has 2 cells, not 3. It ends before column 'g'"),
        ("1,0,5,a", "'1,0,5,a' has 4 cells, not 3"),
        ('1,0.5,"a', "quotation mark is left open"),
    ],
)
def test_a_late_fault_is_refused_with_its_line(row, message, saved, route):
    path = saved("y,s,g\n\n" + "1,0.9,a\n0,0.1,b\n" * 11_000 + f"{row}\n1,0.9,a\n")
    with pytest.raises(InputError, match=f"line 22003.*{message}"):
        audit(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"y,s,g\n", "no rows"),
        (gzip.compress(CLEAN.encode() + b"1,0.5,a\n" * 999)[:-9], "incomplete gzip"),
        (b"PAR1 and no more", "Cannot read"),
        (b"PK\x03\x04 and no more", "damaged or incomplete zip"),
        (b"\x80\x04\x95 a pickle", "never loaded"),
        (b'{"y": 1, "s": 0.5, "g": "a"}\n{"y": 1, "s"', "line 2"),
        (b'{"y": 1, "s": 0.5, "g": ["a"]}\n', "not a single value"),
        (b'{\n"y": 1, "s": 0.5, "g": "a"\n}', "one whole object on each line"),
        (b'[{"y": 1, "s": 0.5, "g": "a"}, 7]', "object 2: '7' is not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_holds_no_table_says_so(content, message, saved, route):
    with pytest.raises(InputError, match=message):
        audit(saved(content))


def test_an_address_is_never_fetched():
    with pytest.raises(InputError, match="never uses the network"):
        audit("https://example.invalid/loans.csv")


def test_a_file_given_twice_is_refused(saved):
    with pytest.raises(InputError, match="twice"):
        audit([saved(CLEAN), saved(CLEAN).parent])


SHEET = [["y", "s", "g"], [1, 0.9, 1], [0, 0.1, 2.0]]


def test_a_workbook_is_searched_for_the_sheet_and_header(tmp_path, route):
    shifted = [["Loans"], [], *([None, *row] for row in SHEET)]
    path = as_workbook({"notes": [["Read me"]], "data": shifted, "none": []}, tmp_path / "t.xlsx")
    assert by_group(audit(path)) == {"1": (1, 0, 0, 0), "2": (0, 0, 0, 1)}


def test_two_sheets_with_the_columns_need_sheet(tmp_path):
    path = as_workbook({"May": SHEET, "June": SHEET[:2]}, tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"'May' and 'June'.*sheet="):
        audit(path)
    assert list(by_group(audit(path, sheet="june"))) == ["1"]
    with pytest.raises(InputError, match="Did you mean 'June'"):
        audit(path, sheet="Juno")


@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize(("cell", "shown"), [("#N/A", "#N/A"), ("=1+1", "NO SAVED VALUE")])
def test_an_error_cell_is_never_a_blank(column, cell, shown, tmp_path):
    row = [cell if at == column else value for at, value in enumerate(SHEET[1])]
    path = as_workbook({"data": [*SHEET, row]}, tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=f"row 4, column '{SHEET[0][column]}'.*{shown}"):
        audit(path, drop_missing=True)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_header_below_the_limit_is_named_as_the_cause(kind, saved, tmp_path):
    def under_titles(count):
        text = "A title\n" * count + CLEAN
        if kind == "csv":
            return saved(text)
        rows = [line.split(",") for line in text.splitlines()]
        return as_workbook({"loans": rows}, tmp_path / "t.xlsx")

    assert audit(under_titles(99)).to_dict() == audit(saved(CLEAN)).to_dict()
    with pytest.raises(InputError, match="within the first 100 rows"):
        audit(under_titles(100))
    with pytest.raises(InputError, match=r"Choose from: y, s, g\.$"):
        audit(under_titles(99), score="misspelt")
