"""Read xlsx, xls and ods workbooks.

calamine gives the cells. It does not tell of formulas that were never worked out, of the errors
and merged cells in ods, or of how much memory a sheet will take, so those come from the XML.
"""

import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice, product
from typing import IO, Any, TypeAlias
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum

from faircut.core.errors import InputError, unknown_name
from faircut.core.spelling import SPREADSHEET_ERRORS, plain_name
from faircut.read.columns import count_matches
from faircut.read.formats.files import File
from faircut.read.formats.table import (
    PYTHON_ROWS,
    EmptyFile,
    InputTable,
    Record,
    best_header,
    check_header,
    numbered_header,
)
from faircut.read.limits import HEADER_WITHIN, WORKBOOK_BYTES, WORKBOOK_CELLS
from faircut.read.options import ReadOptions
from faircut.values.cells import UNSAVED_FORMULA, cell_text

Cell: TypeAlias = tuple[int, int]  # The row and the column both count from 0.
_INDEX_BYTES = 20_000_000
_DAMAGE = (KeyError, ElementTree.ParseError, expat.ExpatError, OSError, RuntimeError, ValueError)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except PasswordError:
        raise InputError("{file} has a password. Save it without one.", file=name) from None
    except (*_DAMAGE, CalamineError):
        raise InputError(
            "{file} is a damaged workbook, or a document of another kind. Save the table as xlsx "
            "or CSV.",
            file=name,
        ) from None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's errors have no importable class.
            raise
        raise InputError(
            "{place} has a cell that cannot be read, such as a date far outside the calendar. "
            "Correct it, or save the table as CSV.",
            place=name,
        ) from None


@dataclass
class _Sheet:
    """`cells` is calamine's sheet, and `marks` has what the XML puts in their place, by row."""

    file: str
    name: str = ""
    cells: Any = None
    marks: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    merged: list[tuple[Cell, Cell]] = field(default_factory=list)
    rows: int = 0
    columns: int = 0

    def reach(self, row: int, column: int) -> None:
        """Note a filled cell. calamine takes memory for every cell from A1 to the last one."""
        if row >= self.rows or column >= self.columns:
            self.rows, self.columns = max(self.rows, row + 1), max(self.columns, column + 1)
            _check_size(self.rows * self.columns, self.file)

    def mark(self, first: Cell, last: Cell, text: str) -> None:
        self.reach(*last)
        for row, column in product(range(first[0], last[0] + 1), range(first[1], last[1] + 1)):
            self.marks[row][column] = text

    def _rows(self) -> Iterator[list[Any]]:
        row, left = 0, (self.cells.start or (0, 0))[1]  # calamine omits empty columns on the left.
        stored = self.cells.iter_rows(preserve_errors=True) if self.cells.start else iter(())
        last_marked = max(self.marks, default=-1)
        while (cells := self._next(stored, row)) is not None or row <= last_marked:
            cells = [""] * left + (cells or [])
            if CellError in map(type, cells):
                cells = [cell.value if isinstance(cell, CellError) else cell for cell in cells]
            for at, text in self.marks.get(row, {}).items():
                cells += [""] * (at + 1 - len(cells))
                cells[at] = text
            yield cells
            row += 1

    def _next(self, stored: Iterator[list[Any]], row: int) -> list[Any] | None:
        try:
            return next(stored, None)
        except BaseException:
            with _reading(f"{self.name}, row {row + 1}"):
                raise

    def filled_rows(self, header_line: int | None = None) -> Iterator[tuple[int, list[Any]]]:
        """Give each cell of a merged range its value. Above the data, that is only downwards."""
        waiting = [ends for ends in self.merged if ends[0][0] >= (header_line or 0)]
        waiting.sort(reverse=True)
        open_ranges: list[tuple[int, range, Any]] = []
        for row, cells in enumerate(self._rows()):
            while waiting and waiting[-1][0][0] == row:
                (_, left), (bottom, right) = waiting.pop()
                columns = range(left, left + 1 if header_line is None else right + 1)
                open_ranges += [(bottom, columns, value) for value in cells[left : left + 1]]
            if any(cell.strip() if isinstance(cell, str) else True for cell in cells):
                open_ranges = [merged for merged in open_ranges if merged[0] >= row]
                for _, columns, value in open_ranges:
                    span = slice(columns.start, columns.stop)
                    cells[span] = [value] * len(cells[span])
                yield row + 1, cells


class Workbook(InputTable):
    """`archive` is the open file, unless it is an xls, which is no zip."""

    unit = "row"

    def __init__(
        self, file: File, archive: ZipFile | None, wanted: Sequence[str], options: ReadOptions
    ) -> None:
        super().__init__(file.name)
        self.has_header = not options.no_header
        best: tuple[int, str, _Sheet, list[tuple[int, list[str]]], int] | None = None
        for title, sheet in _sheets(file, archive, options.sheet):
            rows = islice(sheet.filled_rows(), HEADER_WITHIN)
            head = [(line, list(map(cell_text, cells))) for line, cells in rows]
            self.header_search_cut_short |= self.has_header and len(head) == HEADER_WITHIN
            if head and not self.has_header:
                head = [(0, numbered_header(max(len(cells) for _, cells in head)))]
            if (at := best_header(head, wanted)) is None:
                continue
            fit = count_matches(head[at][1], wanted)
            if best and fit == best[0] == len(wanted):
                raise InputError(
                    "{file} has the columns on more than one sheet: {first!r} and {second!r}. "
                    "Choose with --sheet.",
                    file=file.name,
                    first=best[1],
                    second=title,
                )
            if not best or fit > best[0]:
                best = (fit, title, sheet, head, at)
        if best is None:
            raise EmptyFile.named(file.name)
        _, _, self._sheet, head, at = best
        self.name, (self._header_line, self.header) = self._sheet.name, head[at]
        check_header(head, self._header_line, wanted, self.at_line(self._header_line))
        self._refuse_merged_sums(options.summed)

    def _refuse_merged_sums(self, summed: Sequence[str]) -> None:
        """A count that spans several rows may be that of each row, or of them all together."""
        columns = [at for at, name in enumerate(self.header) if count_matches(summed, [name])]
        for at, ((top, left), (bottom, right)) in product(columns, sorted(self._sheet.merged)):
            if left <= at <= right and self._header_line <= top < bottom:
                raise InputError(
                    "{place}, column {column!r}: one cell spans several rows, so it may belong to "
                    "each or to all together. Unmerge it, and give each row its own number.",
                    place=self.at_line(top + 1),
                    column=self.header[at],
                )

    def all_records(self) -> Iterator[Record]:
        width = len(self.header)
        for line, cells in self._sheet.filled_rows(self._header_line):
            if line > self._header_line:
                yield line, cells if len(cells) == width else (cells + [""] * width)[:width]

    def is_small(self) -> bool:
        return bool(self._sheet.cells.height <= PYTHON_ROWS)


def _sheets(file: File, archive: ZipFile | None, asked: str | None) -> Iterator[tuple[str, _Sheet]]:
    """Load the sheets one by one, each after its size has been checked."""
    name, entries = file.name, archive.infolist() if archive else []
    if max(file.path.stat().st_size, sum(entry.file_size for entry in entries)) > WORKBOOK_BYTES:
        raise InputError(
            "{file} is beyond the limit for workbooks of {megabytes} MB unpacked. Save the table "
            "as CSV.",
            file=name,
            megabytes=WORKBOOK_BYTES // 10**6,
        )
    with _reading(name), file.path.open("rb") as stored:
        is_ods = archive is not None and "content.xml" in archive.namelist()
        xml = archive and (_Ods if is_ods else _Xlsx)(archive, name)
        book = CalamineWorkbook.from_filelike(stored)
        titles = [
            about.name for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet
        ]
    for title in _chosen(titles, asked, name):
        with _reading(name):
            sheet = xml.sheet(title) if xml else _Sheet(name)
            sheet.name = f"{name}, sheet {title!r}"
            sheet.cells = book.get_sheet_by_name(title, load_merged_cells=not is_ods)
            if not is_ods:
                sheet.merged = sheet.cells.merged_cell_ranges
        yield title, sheet


def _chosen(titles: list[str], sheet: str | None, name: str) -> list[str]:
    if sheet is None:
        return titles
    if named := [title for title in titles if plain_name(title) == plain_name(sheet)]:
        return [sheet] if sheet in named else named
    problem = unknown_name("sheet", sheet, titles).message
    raise InputError("{table}: {problem}", table=name, problem=problem)


def _check_size(cells: int, file: str) -> None:
    if cells > WORKBOOK_CELLS:
        raise InputError(
            "{file} is beyond the limit for workbooks of {limit:,} cells from A1 to the last "
            "filled one. Save the table as CSV.",
            file=file,
            limit=WORKBOOK_CELLS,
        )


class _Xlsx:
    def __init__(self, archive: ZipFile, file: str) -> None:
        self._archive, self._file = archive, file
        targets = {
            link["Id"]: link["Target"]
            for link in self._elements("xl/_rels/workbook.xml.rels", "Relationship")
            if link["Type"].endswith("/worksheet")
        }
        self._entries = {
            sheet["name"]: target[1:] if target.startswith("/") else f"xl/{target}"
            for sheet in self._elements("xl/workbook.xml", "sheet")
            if (target := targets.get(sheet["id"]))
        }
        # XlsxWriter stores 0 for every formula, and asks Excel to work them out on opening.
        self._uncomputed = any(
            settings.get("fullCalcOnLoad") in ("1", "true")
            for settings in self._elements("xl/workbook.xml", "calcPr")
        )

    def _elements(self, entry: str, tag: str) -> list[dict[str, str]]:
        with self._archive.open(entry) as file:
            root = ElementTree.fromstring(file.read(_INDEX_BYTES))
        return [
            {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
            for element in root.iterfind(f".//{{*}}{tag}")
        ]

    def sheet(self, title: str) -> _Sheet:
        sheet = _Sheet(self._file)
        with self._archive.open(self._entries[title]) as xml:
            _XlsxCells(sheet, self._uncomputed).read(xml)
        return sheet


class _XlsxCells:
    """A row or a cell that does not say where it is follows the one before it."""

    def __init__(self, sheet: _Sheet, uncomputed: bool) -> None:
        self._sheet, self._uncomputed = sheet, uncomputed
        self._parser = expat.ParserCreate()
        self._row, self._column, self._kind = -1, -1, ""
        self._formula: dict[str, str] = {}
        self._value: list[str] = []

    def read(self, xml: IO[bytes]) -> None:
        self._parser.StartElementHandler = self._start
        self._parser.ParseFile(xml)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "c":
            place = attributes.get("r")
            self._row, self._column = _cell(place) if place else (self._row, self._column + 1)
            self._kind = attributes.get("t", "")
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
        elif tag in ("v", "f", "is"):
            self._sheet.reach(self._row, self._column)
            if tag == "f":  # Only formulas are followed to their end, as each handler costs time.
                self._formula, self._value = attributes, []
                self._parser.EndElementHandler = self._end
            elif tag == "v" and self._parser.EndElementHandler:
                self._parser.CharacterDataHandler = self._value.append

    def _end(self, tag: str) -> None:
        self._parser.CharacterDataHandler = None
        if tag.rpartition(":")[2] != "c":
            return
        self._parser.EndElementHandler = None
        first = last = self._row, self._column
        value = "".join(self._value).strip()
        if self._formula.get("t") == "array" and (self._uncomputed or not value):
            last = _cell(self._formula["ref"].rpartition(":")[2])
            if last != first or value in ("", "0"):  # Only its first cell can be given a value.
                self._sheet.mark(first, last, UNSAVED_FORMULA)
        elif (self._uncomputed and value == "0") or not (value or self._kind == "str"):
            self._sheet.mark(first, last, UNSAVED_FORMULA)


def _cell(place: str) -> Cell:
    letters = place.rstrip(string.digits)
    column = 0
    for letter in letters:
        column = column * 26 + ord(letter) % 32
    return int(place[len(letters) :]) - 1, column - 1


class _Ods:
    """One file holds every sheet, and calamine loads them all at once."""

    def __init__(self, archive: ZipFile, file: str) -> None:
        self._file = file
        self._sheets: dict[str, _Sheet] = {}
        self._sheet = _Sheet(file)
        self._row, self._rows, self._column = 0, 0, 0
        self._spans: dict[int, int] = {}  # This gives each column's latest place in `merged`.
        self._error: tuple[Cell, Cell] | None = None
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
        with archive.open("content.xml") as xml:
            parser.ParseFile(xml)
        _check_size(sum(sheet.rows * sheet.columns for sheet in self._sheets.values()), file)

    def sheet(self, title: str) -> _Sheet:
        return self._sheets[title]

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        def number(name: str) -> int:
            return max(1, int(attributes.get(f"table:number-{name}", 1)))

        if tag == "table:table":
            self._sheet = self._sheets[attributes["table:name"]] = _Sheet(self._file)
            self._row, self._rows, self._spans = 0, 0, {}
        elif tag == "table:table-row":
            self._row, self._rows, self._column = self._row + self._rows, number("rows-repeated"), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            first = row, column = self._row, self._column
            self._column += number("columns-repeated")
            last = row + self._rows - 1, self._column - 1
            end = row + number("rows-spanned") - 1, column + number("columns-spanned") - 1
            if tag == "table:table-cell" and "office:value-type" in attributes:
                self._end_spans_at(row, column)
            if end != first:
                self._spans[column] = len(self._sheet.merged)
                self._sheet.merged.append((first, end))
            self._error = None
            if attributes.get("calcext:value-type") == "error":
                self._sheet.mark(first, last, "#N/A")
                self._error = first, last
            elif any(key.startswith("office:") for key in attributes):
                self._sheet.reach(*last)
            elif "table:formula" in attributes:
                self._sheet.mark(first, last, UNSAVED_FORMULA)

    def _end_spans_at(self, row: int, column: int) -> None:
        """pandas writes spans that are too large, so a cell with its own value ends one."""
        merged = self._sheet.merged
        if (above := self._spans.pop(column, None)) is not None:
            first, (bottom, right) = merged[above]
            merged[above] = first, (min(bottom, row - 1), right)
        if merged and merged[-1][0][0] == row:
            first, (bottom, right) = merged[-1]
            merged[-1] = first, (bottom, min(right, column - 1))

    def _text(self, text: str) -> None:
        if self._error and text in SPREADSHEET_ERRORS:
            self._sheet.mark(*self._error, text)
