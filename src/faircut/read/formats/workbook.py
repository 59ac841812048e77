"""Read xlsx, xls and ods workbooks."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

from faircut.core.errors import InputError, unknown_name
from faircut.core.messages import Message, Note
from faircut.core.spelling import plain_name
from faircut.read.columns import count_matches
from faircut.read.formats.headers import best_header, check_header, numbered_header
from faircut.read.formats.sheet_markup import Cell, Markup, Ods, Xlsx
from faircut.read.formats.table import BATCH_ROWS, EmptyFile, InputTable, Record
from faircut.read.limits import HEADER_WITHIN, WORKBOOK_BYTES
from faircut.read.options import ReadOptions
from faircut.values.cells import cell_text

_DAMAGE = (KeyError, ElementTree.ParseError, expat.ExpatError, OSError, RuntimeError, ValueError)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    from python_calamine import CalamineError, PasswordError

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


@dataclass(frozen=True)
class _Sheet:
    name: str
    cells: Any
    errors: dict[int, dict[int, str]]  # The keys are a row and a column, which count from 0.
    merged: list[tuple[Cell, Cell]]

    @classmethod
    def of(cls, name: str, cells: Any, markup: Markup) -> "_Sheet":
        errors: dict[int, dict[int, str]] = defaultdict(dict)
        for (row, column), text in markup.errors.items():
            errors[row][column] = text
        return cls(name, cells, dict(errors), sorted(cells.merged_cell_ranges or markup.merged))

    def _rows(self) -> Iterator[list[Any]]:
        row, left = 0, (self.cells.start or (0, 0))[1]  # calamine omits empty columns on the left.
        stored = self.cells.iter_rows() if self.cells.start else iter(())
        last_error = max(self.errors, default=-1)
        while (cells := self._next(stored, row)) is not None or row <= last_error:
            cells = [""] * left + (cells or [])
            for at, error in self.errors.get(row, {}).items():
                cells += [""] * (at + 1 - len(cells))
                cells[at] = error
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
        waiting = [ends for ends in reversed(self.merged) if ends[0][0] >= (header_line or 0)]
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
        self,
        path: Path,
        name: str,
        archive: zipfile.ZipFile | None,
        wanted: Sequence[str],
        options: ReadOptions,
    ) -> None:
        super().__init__(name)
        self.has_header, self._hides_errors = not options.no_header, archive is None
        best: tuple[int, str, _Sheet, list[tuple[int, list[str]]], int] | None = None
        for title, sheet in _sheets(path, name, archive, options.sheet):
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
                    file=name,
                    first=best[1],
                    second=title,
                )
            if not best or fit > best[0]:
                best = (fit, title, sheet, head, at)
        if best is None:
            raise EmptyFile.named(name)
        _, _, self._sheet, head, at = best
        self.name, (self._header_line, self.header) = self._sheet.name, head[at]
        check_header(head, self._header_line, wanted, self.at_line(self._header_line))
        self._refuse_merged_sums(options.summed)

    def _refuse_merged_sums(self, summed: Sequence[str]) -> None:
        """A count that spans several rows may be that of each row, or of them all together."""
        merged = [ends for ends in self._sheet.merged if ends[0][0] >= self._header_line]
        for at, column in enumerate(self.header):
            if merged and count_matches(summed, [column]):
                for (top, left), (bottom, right) in merged:
                    if left <= at <= right and bottom > top:
                        place = self.at_line(top + 1)
                        raise InputError(
                            "{place}, column {column!r}: one cell spans several rows, so it may "
                            "belong to each or to all together. Unmerge it, and give each row its "
                            "own number.",
                            place=place,
                            column=column,
                        )

    def all_records(self) -> Iterator[Record]:
        width = len(self.header)
        for line, cells in self._sheet.filled_rows(self._header_line):
            if line > self._header_line:
                yield line, cells if len(cells) == width else (cells + [""] * width)[:width]

    def is_small(self) -> bool:
        return bool(self._sheet.cells.height <= BATCH_ROWS)

    def notes(self, positions: Sequence[int]) -> list[Message]:
        records = self.records() if self._hides_errors else ()
        blank = sorted({at for _, cells in records for at in positions if cells[at] == ""})
        return [
            Note(
                "xls_blank_or_error",
                "Some cells of {columns:list} were read as blank. In an xls file a cell with an "
                "error such as #N/A looks the same: save it as xlsx to have those refused.",
                columns=[self.header[at] for at in blank],
            )
        ] * bool(blank)


def _sheets(
    path: Path, name: str, archive: zipfile.ZipFile | None, asked: str | None
) -> Iterator[tuple[str, _Sheet]]:
    """Load the sheets one by one, each after its size has been checked."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    entries = archive.infolist() if archive else []
    if max(path.stat().st_size, sum(entry.file_size for entry in entries)) > WORKBOOK_BYTES:
        raise InputError(
            "{file} is beyond the limit for workbooks of {megabytes} MB unpacked. Save the table "
            "as CSV.",
            file=name,
            megabytes=WORKBOOK_BYTES // 10**6,
        )
    with _reading(name), path.open("rb") as file:
        xml = archive and (Ods if "content.xml" in archive.namelist() else Xlsx)(archive, name)
        book = CalamineWorkbook.from_filelike(file)
        titles = [it.name for it in book.sheets_metadata if it.typ == SheetTypeEnum.WorkSheet]
    for title in _chosen(titles, asked, name):
        with _reading(name):
            markup = xml.markup(title) if xml else Markup(name)
            sheet = _Sheet.of(f"{name}, sheet {title!r}", book.get_sheet_by_name(title), markup)
        yield title, sheet


def _chosen(titles: list[str], sheet: str | None, name: str) -> list[str]:
    if sheet is None:
        return titles
    if named := [title for title in titles if plain_name(title) == plain_name(sheet)]:
        return [sheet] if sheet in named else named
    problem = unknown_name("sheet", sheet, titles).message
    raise InputError("{table}: {problem}", table=name, problem=problem)
