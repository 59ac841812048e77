"""Open files by their first bytes, never their names, and read several tables as one."""

import re
from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from faircut.core.conditions import has_condition_symbols
from faircut.core.counts.layout import RowCounts
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.read.columns import columns_spelt, count_matches, find_columns, same_cells
from faircut.read.formats.delimited import Delimited
from faircut.read.formats.files import File, Workspace, opened_zip, unpack_table
from faircut.read.formats.frames import Frame
from faircut.read.formats.json_files import JsonArray, JsonLines
from faircut.read.formats.statistical import StatisticalFile
from faircut.read.formats.table import Batch, EmptyFile, InputTable, TextFile
from faircut.read.limits import HEADER_WITHIN
from faircut.read.options import ReadOptions
from faircut.read.threads import map_ahead
from faircut.values.cells import Distinct, RowError, library
from faircut.values.numbers import Notation

_Result = TypeVar("_Result")
# A comment or a fence may come first, and is then refused as the line of JSON that it is not.
_JSON_START = re.compile(
    r'(?:(?:#|//|```).*\n)?\s*(?:(?P<array>\[\s*(?:\]\s*$|\{\s*["}]|\[))|\{\s*["}])'
)
_TEXT_START = 4096
STACKED = Message(
    "Several files are read one below the other. To take columns from another file, give it as "
    "--join, and the column that they share as --on."
)
# Each format has a pattern for its first bytes. None may fit the name of a column of text.
_PARQUET, _ZIP, _XLS = (
    rb"PAR1(?![ -~]*[,;|\t\r\n])",
    rb"PK(\x03\x04|\x05\x06)",
    rb"\xd0\xcf\x11\xe0",
)
_ARROW = {rb"ARROW1\0": "ipc", rb"\xff\xff\xff\xff": "stream", rb"ORC.{0,16}[\x00-\x08]": "orc"}
_STATISTICAL = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": ("a Stata file", "read_dta"),
    rb"\$FL[23](?![ -~]{0,30}[,;|\t\r\n])": ("an SPSS file", "read_sav"),
    rb".{40}ASCII SPSS PORT FILE": ("an SPSS file", "read_por"),
    rb"\x00{12}\xc2\xea\x81\x60": ("a SAS file", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("a SAS transport file", "read_xport"),
}
_REFUSED = {
    rb"\x00{12}\xc2\xea\x81\x63": "a SAS catalogue, which holds no rows",
    rb"FEA1\0": "a Feather file of the first version",
    rb"Obj\x01": "an Avro file",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"\xfd7zXZ": "compressed with xz",
    rb"BZh[1-9]1AY": "compressed with bzip2",
    rb"7z\xbc\xaf|Rar!\x1a": "an archive of another kind than zip",
    rb"\x80[\x04\x05]\x95": "a pickle, which is never loaded",
    rb"\x89HDF": "an HDF5 file",
    rb"SQLite format 3": "an SQLite database",
    rb".{8}DUCK\x40": "a DuckDB database",
    rb"%PDF-": "a PDF",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)\b": "XML or HTML",
}


@dataclass(frozen=True, eq=False)
class Part:
    """This is one table of a dataset, with the columns that its folder names add."""

    table: InputTable
    partition: Mapping[str, str] = field(default_factory=dict)
    _twins: dict[tuple[int, int], bool] = field(default_factory=dict, init=False)

    @cached_property
    def constants(self) -> dict[str, str]:
        own = self.table.header
        return {
            name: value for name, value in self.partition.items() if not count_matches(own, [name])
        }

    @property
    def header(self) -> list[str]:
        return [*self.table.header, *self.constants]

    def find(self, names: Sequence[str]) -> dict[str, int | str]:
        """Map each name to its column's position, or to the value that its folder gives it."""
        sources: list[int | str] = [*range(len(self.table.header)), *self.constants.values()]
        try:
            positions = find_columns(self.header, names, self.table.name, self._agree)
        except InputError as error:
            if not self.table.header_search_cut_short or count_matches(self.table.header, names):
                raise
            raise InputError(
                "{problem} The header must be within the first {limit} rows.",
                problem=error.message,
                limit=HEADER_WITHIN,
            ) from None
        return {name: sources[at] for name, at in positions.items()}

    def _agree(self, one: int, other: int) -> bool:
        if (one, other) not in self._twins:
            batches = self.table.batches([one, other])
            self._twins[one, other] = all(same_cells(*columns) for columns in batches)
        return self._twins[one, other]


class NamedBatch(NamedTuple):
    """`start` rows of the dataset come before these. The notation is this batch's own."""

    columns: dict[str, Any]
    kept: Any
    part: Part
    start: int
    notation: Notation


BatchReader: TypeAlias = Callable[[Part, Sequence[int]], Iterator[Batch]]


def only_columns(part: Part, positions: Sequence[int]) -> Iterator[Batch]:
    return map(Batch, part.table.batches(positions))


class Dataset:
    """This holds the tables of one reading, with the options and state that they share."""

    def __init__(self, parts: Sequence[Part], options: ReadOptions, notation: Notation):
        self.parts, self.options = parts, options
        semicolons = any(part.table.semicolons for part in parts)
        self.notation = replace(notation, semicolons=semicolons)
        self._starts: dict[Part, int] = {}

    def own(self, names: Sequence[str]) -> list[str]:
        """List those of the names that the parts themselves must have."""
        return list(names)

    def find(self, names: Sequence[str]) -> list[dict[str, int | str]]:
        """Find the names in each part."""
        names, header = self.own(names), [name for part in self.parts for name in part.header]
        try:
            return [part.find(names) for part in self.parts]
        except InputError as error:
            if min(count_matches(part.header, names) for part in self.parts) == count_matches(
                header, names
            ):
                raise
            raise InputError("{problem} {advice}", problem=error.message, advice=STACKED) from None

    def no_rows(self) -> InputError:
        first = self.parts[0].table.name
        name = first if len(self.parts) == 1 else f"{first} or a file given with it"
        return InputError("{file} has a header but no rows.", file=name)

    def map(
        self,
        work: Callable[[NamedBatch], _Result],
        names: Sequence[str],
        read: BatchReader = only_columns,
    ) -> Iterator[_Result]:
        """Work on each batch in threads, and yield the results in order.

        The row of an error is counted from the start of the dataset, as `placing_errors` needs.
        """

        def attempt(batch: NamedBatch) -> tuple[NamedBatch, _Result]:
            try:
                return batch, work(batch)
            except RowError as error:
                raise error.at(batch.start + error.row) from None

        for batch, result in map_ahead(attempt, self._batches(names, read)):
            self.notation.learn(batch.notation, batch.start)
            yield result

    def _batches(self, names: Sequence[str], read: BatchReader) -> Iterator[NamedBatch]:
        start = 0
        for done, part in enumerate(self.parts):
            self._starts[part], found = start, part.find(names)
            positions = list(dict.fromkeys(at for at in found.values() if isinstance(at, int)))
            for batch in read(part, positions or [0]):
                size, own = len(batch.columns[0]), dict(zip(positions, batch.columns, strict=False))
                columns = {
                    name: own[at]
                    if isinstance(at, int)
                    else Distinct([at], np.zeros(size, np.int8))
                    for name, at in found.items()
                }
                yield NamedBatch(columns, batch.kept, part, start, replace(self.notation))
                if start and self.options.progress:
                    self.options.progress((done + part.table.fraction_read()) / len(self.parts))
                start += size

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Add the file and the line to an error about a row."""
        try:
            yield
        except RowError as error:
            raise self.place_of(error) if self._starts else error from None

    def place_of(self, error: RowError) -> RowError:
        part = self.parts[bisect(list(self._starts.values()), error.row) - 1]
        row = error.row - self._starts[part]
        return error.at(row, part.table.place(row))

    def left_out(self) -> RowCounts:
        skipped = sum(len(part.table.skipped_totals) for part in self.parts)
        return RowCounts(0, dropped={"totals": skipped})

    def account_for(self, tally: Tally, names: Sequence[str]) -> Tally:
        """Add to a tally of these columns what only the tables know."""
        notes = list(tally.notes)
        for part, found in zip(self.parts, self.find(names), strict=True):
            notes += part.table.notes([at for at in found.values() if isinstance(at, int)])
        return replace(tally, rows=tally.rows + self.left_out(), notes=tuple(dict.fromkeys(notes)))


def table_part(data: Any, names: Sequence[str], options: ReadOptions) -> Part:
    """Open a table that is already in Python."""
    if library(data) == "duckdb" and hasattr(data, "project"):
        from faircut.read.formats.arrow import Relation

        return Part(Relation(data))
    frame = Frame(data, names)
    frame.look_for_totals(options.totals)
    return Part(frame)


def _open(
    file: File, wanted: Sequence[str], options: ReadOptions, workspace: Workspace | None
) -> InputTable:
    """A file that came out of a zip has no workspace, since it is not unpacked any further."""
    file.refuse_foreign_format()
    start, path, name = file.first_bytes(), file.path, file.name

    def begins_with(patterns: Iterable[bytes]) -> bytes | None:
        return next((pattern for pattern in patterns if re.match(pattern, start, re.DOTALL)), None)

    if begins_with([_XLS, _ZIP]):
        return _open_workbook_or_zip(file, wanted, options, workspace)
    if pattern := begins_with([_PARQUET, *_ARROW]):
        from faircut.read.formats.arrow import ArrowFile, Parquet

        return (
            Parquet(path, name) if pattern == _PARQUET else ArrowFile(path, name, _ARROW[pattern])
        )
    if pattern := begins_with(_STATISTICAL):
        return StatisticalFile(path, name, *_STATISTICAL[pattern], options)
    if pattern := begins_with(_REFUSED):
        raise _unsupported(file, _REFUSED[pattern])
    if json := _JSON_START.match(TextFile(path, name, options.encoding).start(_TEXT_START)):
        keys = [*wanted, *options.optional]
        return (JsonArray if json["array"] else JsonLines)(path, name, options.encoding, keys)
    return Delimited(path, name, wanted, options)


def _open_workbook_or_zip(
    file: File, wanted: Sequence[str], options: ReadOptions, workspace: Workspace | None
) -> InputTable:
    from faircut.read.formats.workbook import Workbook

    if re.match(_XLS, file.first_bytes()):
        return Workbook(file.path, file.name, None, wanted, options)
    with opened_zip(file.path, file.name) as archive:
        entries = set(archive.namelist())
        if "xl/workbook.xml" in entries or {"content.xml", "mimetype"} <= entries:
            return Workbook(file.path, file.name, archive, wanted, options)
        if "xl/workbook.bin" in entries:
            raise _unsupported(file, "a binary Excel workbook (xlsb)")
        if workspace is None:
            raise _unsupported(file, "a zip file inside a zip file")
        unpacked = File(*unpack_table(archive, file.name, workspace))
    return _open(unpacked, wanted, options, None)


def _unsupported(file: File, kind: str) -> InputError:
    return InputError(
        "{file} is {kind}. Save the table as CSV, Parquet, JSON Lines or xlsx.",
        file=file.name,
        kind=kind,
    )


def _open_table(
    file: File, wanted: Sequence[str], options: ReadOptions, workspace: Workspace
) -> InputTable:
    """The `wanted` columns decide the header row, the separator and the sheet."""
    wanted = [name for name in wanted if not count_matches(file.partition, [name])]
    table = _open(file, wanted, options, workspace)
    if count_matches(table.header, wanted) == len(wanted):  # Otherwise that error comes first.
        table.look_for_totals(options.totals)
        if file.copy_of and next(table.batches([0]), None):
            file.refuse_copy()
    return table


def open_parts(
    files: Sequence[File],
    names: Sequence[str],
    numeric: Collection[str],
    options: ReadOptions,
    workspace: Workspace,
    joined: Sequence[str] = (),
) -> list[Part]:
    """Open the files, and pass over the empty ones in a folder. They may lack the `joined`."""
    parts = []
    for file in files:
        try:
            parts.append(_open_part(file, names, numeric, options, workspace, joined))
        except EmptyFile:
            if not file.in_folder or (file is files[-1] and not parts):
                raise
    return parts


def _open_part(
    file: File,
    names: Sequence[str],
    numeric: Collection[str],
    options: ReadOptions,
    workspace: Workspace,
    joined: Sequence[str],
) -> Part:
    """Open a file at the header that holds the names, or the columns that they spell."""

    def opened(wanted: Sequence[str]) -> Part:
        operands = [column for name in numeric for column in behind.get(name, ())]
        numbers = (*options.numbers, *numeric, *(name for name in wanted if name in operands))
        wanted = [name for name in wanted if name in names or not count_matches(joined, [name])]
        table = _open_table(file, wanted, replace(options, numbers=numbers), workspace)
        return Part(table, file.partition)

    spelt = [name for name in names if name in numeric or has_condition_symbols(name)]
    behind = {name: columns_spelt(name) for name in spelt if columns_spelt(name)}
    if behind:
        with suppress(InputError):  # The second attempt raises what is wrong with the file.
            part = opened(names)
            behind = {
                name: behind[name] for name in behind if not count_matches(part.header, [name])
            }
            if not behind:
                return part
    return opened([column for name in names for column in behind.get(name) or [name]])
