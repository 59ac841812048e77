"""Reduce a column to its distinct values, so that each value is parsed only once."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import CACHED_ELEMENTS, Ints, pieces
from faircut.core.messages import Message
from faircut.values.cells import CellError, is_nested
from faircut.values.columns import as_array, library, native_column

_DENSE_SPAN = 4096  # Integers this close together serve as their own codes.
_DENSE_COMBINATIONS = 1 << 20
_CELLS_AT_ONCE = 4096  # This many Python objects stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class Distinct:
    """Row i holds `values[codes[i]]`. Some values may occur in no row; no code is negative."""

    values: Sequence[Any]
    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[Any]:
        return map(self.values.__getitem__, self.codes.tolist())

    def first_row(self, *codes: int) -> int:
        return int(np.isin(self.codes, codes).argmax())

    def first_rows(self) -> Ints:
        """Return the first row of each value. All of them must occur."""
        rows = 64 * len(self.values)  # Few values all occur early, which spares the later rows.
        while True:
            first, head = np.full(len(self.values), -1), self.codes[:rows]
            first[head[::-1]] = np.arange(len(head))[::-1]
            if rows >= len(self) or first.min() >= 0:
                return first
            rows *= 16

    def take(self, rows: Ints) -> "Distinct":
        return Distinct(self.values, self.codes[rows])

    def occurring(self) -> "Distinct":
        """Drop the values that no row holds."""
        present = np.zeros(len(self.values), dtype=bool)
        present[self.codes] = True
        if present.all():
            return self
        values = [self.values[code] for code in np.flatnonzero(present).tolist()]
        return Distinct(values, (np.cumsum(present) - 1)[self.codes])


def distinct(column: Any, name: str) -> Distinct:
    if isinstance(column, Distinct):
        return column
    column = native_column(column, name)
    native = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
    if (reduce := native.get(library(column))) and (found := reduce(column)) is not None:
        return found
    if isinstance(column, list | tuple) and column and isinstance(column[0], str):
        return _from_objects(list(column), name)
    array = as_array(column, name)
    if array.dtype.kind == "b":
        return Distinct([False, True], array.view(np.uint8))
    if array.dtype.kind in "iuf" and len(array):
        return _from_numbers(array)
    return _from_objects(array, name)


def concatenate(columns: Sequence[Distinct], name: str) -> Distinct:
    """Join columns end to end, and give equal values one code."""
    # NaN differs from itself, and would get a code in each column.
    values = [value if value == value else None for column in columns for value in column.values]
    merged = _from_objects(values, name)
    tables = np.split(merged.codes, np.cumsum([len(column.values) for column in columns[:-1]]))
    codes = [table[column.codes] for table, column in zip(tables, columns, strict=True)]
    return Distinct(merged.values, np.concatenate(codes))


def take_rows(column: Any, rows: Ints) -> Any:
    """Take some rows of a column of a batch."""
    if library(column) == "pyarrow":
        from faircut.values import arrow

        return column.take(arrow.from_numpy(rows))
    return [column[row] for row in rows] if isinstance(column, Sequence) else column.take(rows)


def combine(columns: Sequence[Distinct], size: int) -> tuple[Ints, list[Distinct]]:
    """Give each combination of values a code. Return the rows' codes, and each code's values."""
    combined: NDArray[Any] = np.zeros(size, dtype=np.uint8)
    tables: list[Ints] = []
    span = 1
    for column in columns:
        base = len(column.values)
        dense = span * base <= _DENSE_COMBINATIONS
        combined = combined.astype(
            np.min_scalar_type(span * base) if dense else np.int64, copy=False
        )
        for piece in pieces(size, 4 * CACHED_ELEMENTS):
            combined[piece] *= base
            combined[piece] += column.codes[piece].astype(combined.dtype, copy=False)
        if dense:
            tables = [*(table.repeat(base) for table in tables), np.tile(np.arange(base), span)]
        else:
            present, combined = np.unique(combined, return_inverse=True)
            tables = [*(table[present // base] for table in tables), present % base]
        span = len(tables[-1])
    pairs = zip(columns, tables, strict=True)
    return combined, [Distinct(column.values, table) for column, table in pairs]


def _with_blank(values: list[object], codes: Ints) -> Distinct:
    """Build a Distinct from codes that mark a blank with -1."""
    if not len(codes) or codes.min() >= 0:
        return Distinct(values, codes)
    return Distinct([None, *values], np.add(codes, 1, dtype=np.int32))


def _from_pandas(column: Any) -> Distinct | None:
    if str(column.dtype) == "category":
        held = getattr(column, "array", column)
        return _with_blank(list(as_array(held.categories, "")), held.codes)
    if column.dtype.kind in "iub" and not isinstance(column.dtype, np.dtype):
        codes, values = column.factorize()
        return _with_blank(values.tolist(), codes)
    return None


def _from_polars(column: Any) -> Distinct | None:
    polars = sys.modules["polars"]
    if column.dtype not in (polars.String, polars.Categorical, polars.Enum):
        return None
    values = column.unique().drop_nulls().cast(polars.String)
    codes = column.cast(polars.Enum(values)).to_physical().cast(polars.Int32).fill_null(-1)
    return _with_blank(values.to_list(), codes.to_numpy())


def _from_arrow(column: Any) -> Distinct | None:
    from faircut.values import arrow

    if not len(column) or (arrow.is_numeric(column.type) and not column.null_count):
        return None
    found = arrow.encoded(column)
    return None if found is None else Distinct(*found)


def _from_numbers(array: NDArray[Any]) -> Distinct:
    if array.dtype.kind in "iu" and 0 <= (bits := int(np.bitwise_or.reduce(array))) < 8:
        return Distinct(range(bits + 1), array)  # One pass finds labels and small codes.
    low, high = array.min(), array.max()
    if low.item() >= -(2**53) and high.item() <= 2**53 and float(high) - float(low) < _DENSE_SPAN:
        whole = array.astype(np.int64) if array.dtype.kind == "f" else array
        if whole is array or (whole == array).all():
            start = 0 if low >= 0 and high < 8 else int(low)
            codes = np.subtract(whole, start, dtype=np.int64) if start else whole
            return Distinct(range(start, int(high) + 1), codes)
    values = np.unique(array)
    # Elements of a float32 array keep their type, which decides how they are spelt.
    listed = list(values) if values.dtype.itemsize < 8 else values.tolist()
    return Distinct(listed, values.searchsorted(array))


def _numbered(cells: list[Any] | NDArray[Any]) -> Distinct:
    """Number the cells in the order in which they first appear."""
    numbering: dict[object, int] = {}
    codes = np.empty(len(cells), np.int32)
    for piece in pieces(len(cells), _CELLS_AT_ONCE):
        some = _listed(cells[piece])
        try:
            # This looks up all the cells in one call, and gives a tuple if there are several.
            found = itemgetter(*some)(numbering) if len(some) > 1 else [numbering[some[0]]]
        except KeyError:
            found = [numbering.setdefault(cell, len(numbering)) for cell in some]
        # numpy takes bytes far quicker than a tuple of numbers.
        codes[piece] = bytearray(found) if len(numbering) <= 256 else found
    return Distinct(list(numbering), codes)


def _from_objects(cells: list[Any] | NDArray[Any], name: str) -> Distinct:
    try:
        found = _numbered(cells)
    except TypeError:
        row = next((row for row, cell in enumerate(cells) if is_nested(cell)), 0)
        raise CellError(
            name,
            row,
            str(cells[row]),
            Message("is not a single value."),
        ) from None
    if {0, 1}.isdisjoint(found.values):
        return found
    # Python holds True, 1 and 1.0 equal, and row order must not decide which one is kept.
    typed = _numbered([(type(cell), cell) for cell in _listed(cells)])
    return Distinct([cell for _, cell in typed.values], typed.codes)


def _listed(cells: list[Any] | NDArray[Any]) -> list[Any]:
    return cells if isinstance(cells, list) else cells.tolist()
