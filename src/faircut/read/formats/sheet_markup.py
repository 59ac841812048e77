"""Read from a workbook's XML what calamine does not tell: errors, unsaved formulas and sizes."""

import zipfile
from dataclasses import dataclass, field
from itertools import product
from typing import IO, TypeAlias
from xml.etree import ElementTree
from xml.parsers import expat

from faircut.core.errors import InputError
from faircut.core.spelling import SPREADSHEET_ERRORS
from faircut.read.limits import WORKBOOK_CELLS
from faircut.values.cells import UNSAVED_FORMULA

Cell: TypeAlias = tuple[int, int]  # The row and the column both count from 0.
_INDEX_BYTES = 20_000_000
_DIGITS = "0123456789"
_SHEET_TOO_LARGE = (
    "{file} is beyond the limit for workbooks of {limit:,} cells from A1 to the last filled one. "
    "Save the table as CSV."
)


@dataclass
class Markup:
    """This holds what a sheet's XML adds to its values."""

    file: str
    errors: dict[Cell, str] = field(default_factory=dict)
    merged: list[tuple[Cell, Cell]] = field(default_factory=list)
    rows: int = 0
    columns: int = 0

    def reach(self, row: int, column: int) -> None:
        """Note a filled cell. calamine takes memory for every cell from A1 to the last one."""
        if row >= self.rows or column >= self.columns:
            self.rows, self.columns = max(self.rows, row + 1), max(self.columns, column + 1)
            if self.rows * self.columns > WORKBOOK_CELLS:
                raise InputError(_SHEET_TOO_LARGE, file=self.file, limit=WORKBOOK_CELLS)

    def mark(self, first: Cell, last: Cell, text: str) -> None:
        self.reach(*last)
        cells = product(range(first[0], last[0] + 1), range(first[1], last[1] + 1))
        self.errors |= dict.fromkeys(cells, text)


class Xlsx:
    def __init__(self, archive: zipfile.ZipFile, file: str) -> None:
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

    def markup(self, title: str) -> Markup:
        reader = _XlsxSheet(Markup(self._file), self._uncomputed)
        with self._archive.open(self._entries[title]) as xml:
            reader.read(xml)
        return reader.markup


class _XlsxSheet:
    """A row or a cell that does not say where it is follows the one before it."""

    def __init__(self, markup: Markup, uncomputed: bool) -> None:
        self.markup, self._uncomputed = markup, uncomputed
        self._parser = expat.ParserCreate()
        self._row, self._column, self._kind = -1, -1, ""
        self._formula: dict[str, str] | None = None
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
            self.markup.reach(self._row, self._column)
            if tag == "f":
                self._formula = attributes
            # Only these cells are followed to their end, since each handler costs time.
            if tag == "f" or self._kind == "e":
                self._parser.EndElementHandler = self._end
            if tag == "v" and self._parser.EndElementHandler:
                self._parser.CharacterDataHandler = self._value.append

    def _end(self, tag: str) -> None:
        self._parser.CharacterDataHandler = None
        if tag.rpartition(":")[2] != "c":
            return
        first = last = self._row, self._column
        value, formula = "".join(self._value).strip(), self._formula or {}
        if self._kind == "e":
            self.markup.mark(first, last, value or "#N/A")
        elif formula.get("t") == "array" and (self._uncomputed or not value):
            last = _cell(formula["ref"].rpartition(":")[2])
            if last != first or value in ("", "0"):  # Only its first cell can be given a value.
                self.markup.mark(first, last, UNSAVED_FORMULA)
        elif (self._uncomputed and value == "0") or not (value or self._kind == "str"):
            self.markup.mark(first, last, UNSAVED_FORMULA)
        self._parser.EndElementHandler, self._formula, self._value = None, None, []


def _cell(place: str) -> Cell:
    letters = place.rstrip(_DIGITS)
    column = 0
    for letter in letters:
        column = column * 26 + ord(letter) % 32
    return int(place[len(letters) :]) - 1, column - 1


class Ods:
    """One file holds every sheet, and calamine loads them all at once."""

    def __init__(self, archive: zipfile.ZipFile, file: str) -> None:
        self._file = file
        self._sheets: dict[str, Markup] = {}
        self._sheet = Markup(file)
        self._row, self._rows, self._column = 0, 0, 0
        self._spans: dict[int, int] = {}  # This gives each column's latest place in `merged`.
        self._error: tuple[Cell, Cell] | None = None
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
        with archive.open("content.xml") as xml:
            parser.ParseFile(xml)
        if sum(sheet.rows * sheet.columns for sheet in self._sheets.values()) > WORKBOOK_CELLS:
            raise InputError(_SHEET_TOO_LARGE, file=file, limit=WORKBOOK_CELLS)

    def markup(self, title: str) -> Markup:
        return self._sheets[title]

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        def number(name: str) -> int:
            return max(1, int(attributes.get(f"table:number-{name}", 1)))

        if tag == "table:table":
            self._sheet = self._sheets[attributes["table:name"]] = Markup(self._file)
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
