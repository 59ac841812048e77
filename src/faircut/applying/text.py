"""Write the output of `apply` as delimited text, which keeps the style of its input."""

import csv
import gzip
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircut.applying.output import OutputFile, shared_header
from faircut.applying.request import BatchDecider, Request
from faircut.core.errors import InputError
from faircut.core.formula import columns_of
from faircut.read.formats.blocks import Block
from faircut.read.formats.dataset import Dataset, DatasetPart
from faircut.read.formats.delimited import Delimited, Row
from faircut.read.formats.json_files import JsonFile
from faircut.read.formats.table import BATCH_ROWS, InputTable
from faircut.values.byte_cells import ByteCells
from faircut.values.cells import UNSAVED_FORMULA, cell_text


@dataclass(frozen=True)
class TextStyle:
    separator: str = ","
    newline: str = "\n"
    encoding: str = "utf-8"
    compressed: bool = False
    # If true, a line may be copied as it is, with its own quotation marks and padding.
    verbatim: bool = True
    header: bool = True

    @cached_property
    def _writer(self) -> Any:
        return csv.writer(SimpleNamespace(write=str), delimiter=self.separator)

    def line(self, cells: Sequence[str]) -> str:
        """Write the start of a line, to which more cells will be added."""
        line: str = self._writer.writerow([*cells, ""])
        return line[:-3]

    def ends(self, request: Request, decimal: str) -> NDArray[np.object_]:
        """Write the added cells and the line end for each of `Request.outcome_codes`."""
        tails = [self.separator + repr(one).replace(".", decimal) for one in request.chances]
        ends = [
            f"{self.separator}{decision}{tail}{self.newline}"
            for tail in tails or [""]
            for decision in "01"
        ]
        return np.array(ends, object)


def style_of(table: InputTable, output: OutputFile) -> TextStyle:
    if not isinstance(table, Delimited):
        return TextStyle(output.separator(), compressed=output.compressed, header=table.has_header)
    with table.unpacked() as file:
        marked = file.read(3) == b"\xef\xbb\xbf"
    newline = "\r\n" if table.header_text.endswith("\r\n") else "\n"
    encoding = "utf-8-sig" if marked else table.encoding or "utf-8"
    separator = output.separator(table.separator)
    return TextStyle(separator, newline, encoding, output.compressed, header=table.has_header)


def write_text(dataset: Dataset, decider: BatchDecider, path: Path, style: TextStyle) -> None:
    if len(_write_once(dataset, decider, path, style)) > 1:
        # The first decimal comma came late, and the probabilities above it have points.
        _write_once(dataset, BatchDecider(decider.request, decider.notation), path, style)


def _write_once(dataset: Dataset, decider: BatchDecider, path: Path, style: TextStyle) -> set[str]:
    """Write the file, and return the decimal marks that its probabilities were given."""
    marks = set()
    header, orders = shared_header(dataset.parts)
    try:
        with path.open("wb") as raw, _as_text(raw, style) as file:
            if style.header:
                file.write(style.line([*header, *decider.request.added]) + style.newline)
            for done, (part, order) in enumerate(zip(dataset.parts, orders, strict=True)):
                for text, decimal in _decided_lines(part, order, decider, style):
                    marks.add(decimal)
                    file.write(text)
                    dataset.report(done)
    except UnicodeEncodeError as error:
        text = error.object[error.start : error.end]
        raise InputError(
            "Cannot write {text!a} in {encoding}.", text=text, encoding=style.encoding
        ) from None
    decider.finish(dataset.name)
    return marks if decider.request.chances else set()


def _as_text(file: Any, style: TextStyle) -> io.TextIOWrapper:
    # With no name given, gzip would record that of the temporary file.
    packed: Any = gzip.GzipFile("", "wb", 6, file, mtime=0) if style.compressed else file
    return io.TextIOWrapper(packed, style.encoding, newline="")


def _decided_lines(
    part: DatasetPart, order: list[int], decider: BatchDecider, style: TextStyle
) -> Iterator[tuple[str, str]]:
    start = 0
    for columns, lines in _batches(part, order, decider, style):
        added = decider.decide(columns, start, part.table.place)
        commas = decider.notation.decimal == "," or decider.notation.seen_comma
        decimal = "," if commas and style.separator != "," else "."
        ends = style.ends(decider.request, decimal).take(decider.request.outcome_codes(added))
        pieces = [""] * (2 * len(lines))
        pieces[::2], pieces[1::2] = lines, ends.tolist()
        yield "".join(pieces), decimal
        start += len(lines)


def _batches(
    part: DatasetPart, order: list[int], decider: BatchDecider, style: TextStyle
) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Yield the columns that decide some rows, and the texts that the decisions will follow."""
    table, found = part.table, part.find(decider.request.needed)

    def batch(rows: Sequence[tuple[Any, Sequence[Any], str]]) -> tuple[dict[str, Any], list[str]]:
        columns = {
            name: [cells[at] for _, cells, _ in rows] if isinstance(at, int) else [at] * len(rows)
            for name, at in found.items()
        }
        return columns, [text for _, _, text in rows]

    def verbatim(rows: Block | list[Row]) -> tuple[dict[str, Any], list[str]]:
        if not isinstance(rows, Block):
            return batch([(line, cells, text.rstrip("\r\n")) for line, cells, text in rows])
        columns = {name: _column(rows.cells(int(at)), name, decider) for name, at in found.items()}
        return columns, rows.lines()

    if isinstance(table, Delimited) and style.verbatim and table.separator == style.separator:
        same_shape = order == list(range(len(table.header))) and table.width == len(table.header)
        if same_shape and not part.constants:
            yield from table.blocks(verbatim, to_the_end=True)
            return
    rows = _rewritten_rows(part, order, style)
    while some := list(islice(rows, BATCH_ROWS)):
        yield batch(some)


def _column(cells: ByteCells, name: str, decider: BatchDecider) -> Any:
    """Read a column as categories, ids or numbers. A column with two such roles stays text."""
    request = decider.request
    if name in request.categories:
        return cells.distinct()
    if [*columns_of(request.score), *request.groups, request.id].count(name) > 1:
        return cells.texts()
    if name == request.id:
        return cells.ids()
    notation = decider.notation
    return cells.numbers(notation.decimal, (*notation.missing, *request.book.file.unknown))


def _rewritten_rows(
    part: DatasetPart, order: list[int], style: TextStyle
) -> Iterator[tuple[int, Sequence[Any], str]]:
    """Yield each row's line number and cells, and its text in the style of the output."""
    table, constants = part.table, list(part.constants.values())

    def line(texts: list[str]) -> str:
        texts = (texts + [""] * len(table.header))[: len(table.header)] + constants
        return style.line([texts[at] for at in order])

    if isinstance(table, Delimited):
        return (
            (at, cells, line(table.with_spaces(cells, text))) for at, cells, text in table.rows()
        )
    spelt = _json_text if isinstance(table, JsonFile) else _sheet_text
    return ((at, cells, line(list(map(spelt, cells)))) for at, cells in table.records())


def _json_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _sheet_text(value: object) -> str:
    if isinstance(value, str):
        return "" if value == UNSAVED_FORMULA else value
    return str(value).upper() if isinstance(value, bool) else cell_text(value)
