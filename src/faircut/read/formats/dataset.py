"""Read several tables as one, with their columns under the names that the user gave."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from faircut.core.counts.layout import RowCounts
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.read.columns import count_matches, find_columns, same_cells
from faircut.read.formats.parquet import TypedTable, day_sql, plain_sql
from faircut.read.formats.table import InputTable
from faircut.read.limits import HEADER_WITHIN
from faircut.read.options import ReadOptions
from faircut.read.workspace import Workspace, quoted
from faircut.values.cells import CellError
from faircut.values.numbers import Notation


@dataclass(frozen=True)
class DatasetPart:
    """This is one table of a dataset, with the columns that its folder names add."""

    table: InputTable
    partition: Mapping[str, str] = field(default_factory=dict)
    _twins: dict[tuple[int, int], bool] = field(default_factory=dict, init=False)

    @property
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
            message = Message(
                "{problem} The header must be within the first {limit} rows.",
                problem=error.message,
                limit=HEADER_WITHIN,
            )
            raise InputError(message) from None
        found = {name: sources[at] for name, at in positions.items()}
        if isinstance(self.table, TypedTable):
            self.table.check_single_values([at for at in found.values() if isinstance(at, int)])
        return found

    def _agree(self, one: int, other: int) -> bool:
        if (one, other) not in self._twins:
            batches = self.table.batches([one, other])
            self._twins[one, other] = all(same_cells(*columns) for columns in batches)
        return self._twins[one, other]

    def head(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the first rows, or an empty dict if there are none."""
        return next(self._named(names, lambda at: filter(None, [self.table.head(at)])), {})

    def batches(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        return self._named(names, self.table.batches)

    def _named(
        self, names: Sequence[str], batches: Callable[[list[int]], Iterator[list[Any]]]
    ) -> Iterator[dict[str, Any]]:
        found = self.find(names)
        positions = sorted({at for at in found.values() if isinstance(at, int)}) or [0]
        for columns in batches(positions):
            read = dict(zip(positions, columns, strict=True))
            yield {
                name: read[at] if isinstance(at, int) else [at] * len(columns[0])
                for name, at in found.items()
            }

    def locate(self, error: CellError) -> CellError:
        return error.at(error.row, self.table.place(error.row))

    def columns_sql(
        self, names: Sequence[str], types: Sequence[str], days: Sequence[str] = ()
    ) -> dict[str, tuple[str, str]]:
        """Map each name to its SQL and its type. Of the columns in `days` only the day matters."""
        return {
            name: (day_sql if name in days else plain_sql)(f"c{at}", types[at])
            if isinstance(at, int)
            else (quoted(at), "VARCHAR")
            for name, at in self.find(names).items()
        }


class Dataset:
    """This holds the tables of one reading, with the options and state that they share."""

    def __init__(
        self,
        parts: Sequence[DatasetPart],
        options: ReadOptions,
        workspace: Workspace,
        missing: Sequence[str],
    ):
        self.parts, self.options, self.workspace = parts, options, workspace
        semicolons = any(part.table.semicolons for part in parts)
        self.notation = Notation(options.decimal, semicolons, missing=tuple(missing))
        self._sizes: list[int] = []

    @property
    def name(self) -> str:
        first = self.parts[0].table.name
        return first if len(self.parts) == 1 else f"{first} or a file given with it"

    def batches(self, names: Sequence[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each batch with the number of rows before it."""
        self._sizes = []
        start = 0
        for done, part in enumerate(self.parts):
            self._sizes.append(0)
            for columns in part.batches(names):
                size = len(columns[names[0]])
                self._sizes[-1] += size
                yield start, columns
                start += size
                if start > size:
                    self.report(done)

    def account_for(self, tally: Tally, names: Sequence[str]) -> Tally:
        """Add to a tally of these columns what only the tables know."""
        notes = list(tally.notes)
        for part in self.parts:
            found = part.find(names).values()
            notes += part.table.notes([at for at in found if isinstance(at, int)])
        rows = tally.rows
        if skipped := sum(len(part.table.skipped_totals) for part in self.parts):
            rows += RowCounts(0, dropped={"totals": skipped})
        return replace(tally, rows=rows, notes=tuple(dict.fromkeys(notes)))

    def reporting(self) -> AbstractContextManager[None]:
        return self.workspace.reporting(self.options.progress)

    def report(self, done: int) -> None:
        """Report progress, given that `done` parts have been read to their end."""
        if progress := self.options.progress:
            progress((done + self.parts[done].table.fraction_read()) / len(self.parts))

    def locate(self, error: CellError, start: int = 0) -> CellError:
        """Add the file and line to an error about a row that `batches` has yielded."""
        row = start + error.row
        for part, size in zip(self.parts, self._sizes, strict=False):
            if row < size:
                return part.locate(error.at(row))
            row -= size
        return error
