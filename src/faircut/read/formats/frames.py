"""Read the tables that are already in Python."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from faircut.core.errors import InputError
from faircut.core.spelling import plain_name
from faircut.read.columns import find_columns, same_cells
from faircut.read.formats.json_files import nested_values
from faircut.read.formats.table import HEAD_ROWS, Batch, InputTable
from faircut.read.totals import refuse_last_total
from faircut.values.cells import check_aligned, library, plain_column, table_columns


@dataclass(frozen=True)
class WithColumns:
    """This is a table in memory, and columns that were given beside it as values."""

    table: Any
    added: Mapping[str, Any]


def is_records(data: object) -> bool:
    return (
        isinstance(data, list | tuple)
        and bool(data)
        and all(isinstance(row, Mapping) for row in data)
    )


class Frame(InputTable):
    """This wraps an eager frame, a mapping, a list of records or a lazy frame.

    In records, a `wanted` name such as `meta.lang` may be a nested key.
    """

    in_memory = True

    def __init__(self, data: Any, wanted: Sequence[str] = ()) -> None:
        super().__init__("")
        self._data, added = (
            (data.table, data.added) if isinstance(data, WithColumns) else (data, {})
        )
        if is_records(rows := self._data):
            if paths := [plain_name(name) for name in wanted if "." in name]:
                rows = [{**row, **nested_values(row, paths)} for row in rows]
            keys = dict.fromkeys(key for row in rows for key in row)
            self._data = {key: [row.get(key) for row in rows] for key in keys}
        self._columns = table_columns(self._data)
        if self._columns is not None:
            if added:
                check_aligned(
                    dict(self._columns[:1]) | {f"{name} values": added[name] for name in added}
                )
                taken = set(map(plain_name, added))
                own = [column for column in self._columns if plain_name(column[0]) not in taken]
                self._columns = [*own, *added.items()]
            self.header = [name for name, _ in self._columns]
            return
        import narwhals

        try:
            self._lazy = narwhals.from_native(data).lazy()
        except TypeError:
            raise InputError(
                "The data must be a path, a list of paths, a data frame, a mapping of names to "
                "columns or a Tally; got {kind}.",
                kind=type(data).__name__,
            ) from None
        self.header = self._lazy.collect_schema().names()

    def columns(self, names: Sequence[str]) -> dict[str, Any]:
        positions = find_columns(self.header, names, agree=lambda *two: same_cells(*self._at(two)))
        return dict(zip(positions, self._at(list(positions.values())), strict=True))

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        columns = self._plain(positions)
        if not len(columns[0]):
            name = self.header[positions[0]]
            raise InputError("The data have no rows: column {column!r} is empty.", column=name)
        yield columns

    def copies(self, positions: Sequence[int]) -> Iterator[Batch]:
        """Keep the rows' numbers, by which `apply` takes them from the frame itself."""
        columns = self._plain(positions)
        yield Batch(columns, np.arange(len(columns[0])))

    def _plain(self, positions: Sequence[int]) -> list[Any]:
        columns, names = self._at(positions), [self.header[at] for at in positions]
        check_aligned(dict(zip(names, columns, strict=True)))
        return list(map(plain_column, columns, names))

    def place(self, row: int) -> str:
        return f"Row {row}"

    def _at(self, positions: Sequence[int]) -> list[Any]:
        if self._columns is not None:
            return [self._columns[at][1] for at in positions]
        names = [self.header[at] for at in positions]
        collected = self._lazy.select(list(dict.fromkeys(names))).collect()
        return [collected[name].to_native() for name in names]

    def first_cells(self) -> list[object]:
        """Return the first rows' first cells and, in pandas, their labels."""
        if self._columns is None:
            return list(self._lazy.select(self.header[0]).collect()[self.header[0]][:HEAD_ROWS])
        cells = list(islice(self._columns[0][1], HEAD_ROWS))
        if library(self._data) == "pandas":
            cells += list(self._data.index.get_level_values(0)[:HEAD_ROWS])
        return [str(cell) if library(cell) == "pyarrow" else cell for cell in cells]

    def look_for_totals(self, choice: str | None) -> None:
        """Refuse a last row whose first cell, or whose label in a pandas index, says Total."""
        if choice == "keep" or not self._columns:
            return
        first = self._columns[0][1]
        for column in [first, *([self._data.index] if library(self._data) == "pandas" else [])]:
            if hasattr(column, "__getitem__") and (rows := check_aligned({self.header[0]: column})):
                cell = getattr(column, "iloc", column)[rows - 1]
                cell = cell[0] if isinstance(cell, tuple) and cell else cell
                refuse_last_total(str(cell), self.place(rows - 1))
