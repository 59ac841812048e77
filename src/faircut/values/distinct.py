"""Reduce a column to its distinct values, so that each value is parsed only once."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import CACHED_ELEMENTS, Ints, map_threads, pieces, thread_shares
from faircut.core.messages import Message
from faircut.values.cells import CellError, is_nested
from faircut.values.columns import as_array, library, single_column
from faircut.values.fingerprints import (
    SAMPLE,
    Matches,
    match_objects,
    match_short_strings,
    sampled_rows,
)

_DENSE_SPAN = 4096  # Integers this close together serve as their own codes.
_DENSE_COMBINATIONS = 1 << 20
_CELLS_AT_ONCE = 4096  # This many Python objects stay in the processor's cache.
_LONG_CHUNK = 50_000  # From this many strings on, fingerprints save more than their sample costs.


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
    column = single_column(column, name)
    native = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}
    if (reduce := native.get(library(column))) and (found := reduce(column)) is not None:
        return found
    if isinstance(column, list) and column and isinstance(column[0], str):
        return _from_objects(column, name)
    array = as_array(column, name)
    if array.dtype.kind == "b":
        return Distinct([False, True], array.view(np.uint8))
    if array.dtype.kind in "iuf" and len(array):
        return _from_numbers(array)
    if array.dtype.kind == "U" and len(array) > SAMPLE:
        return _from_fixed_width(array, name)
    if array.dtype.kind == "O" and len(array) > SAMPLE and (matches := match_objects(array)):
        with suppress(CellError):  # The plain way then finds the row.
            if found := _from_matches(array, matches, partial(_from_objects, name=name)):
                return found
    return _from_objects(array, name)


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
    if getattr(column.dtype, "storage", None) == "python":
        return None
    if getattr(column.dtype, "storage", None) == "pyarrow":
        return _from_arrow(sys.modules["pyarrow"].array(column))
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
    types = sys.modules["pyarrow"].types
    kinds = (types.is_string, types.is_large_string, types.is_dictionary)
    if not len(column) or not any(is_kind(column.type) for is_kind in kinds):
        return None
    if not types.is_dictionary(column.type) and _fingerprints_are_quicker(column):
        with suppress(ValueError, sys.modules["pyarrow"].ArrowException):  # Old Arrows lack views.
            if matches := match_short_strings(column):
                return _from_matches(column, matches, _encoded_by_arrow)
    return _encoded_by_arrow(column)


def _fingerprints_are_quicker(strings: Any) -> bool:
    """Fingerprints take half the work of Arrow's encoding, but use only one thread."""
    chunks: int = getattr(strings, "num_chunks", 1)
    return len(strings) >= _LONG_CHUNK * chunks and len(thread_shares(len(strings))) <= 2


def _encoded_by_arrow(column: Any) -> Distinct | None:
    shares = [column[rows] for rows in thread_shares(len(column))]
    parts = map_threads(lambda share: share.dictionary_encode(), shares, len(column))
    chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
    try:
        encoded = chunks[0] if len(chunks) == 1 else _joined(chunks)
    except sys.modules["pyarrow"].ArrowException:
        return None  # Arrow cannot join dictionaries that hold nulls.
    values, codes = list(as_array(encoded.dictionary, "")), encoded.indices
    if codes.null_count or codes.type != "int32":
        return _with_blank(values, codes.cast("int32").fill_null(-1).to_numpy())
    return Distinct(values, codes.to_numpy())


def _joined(chunks: Sequence[Any]) -> Any:
    return sys.modules["pyarrow"].chunked_array(chunks).unify_dictionaries().combine_chunks()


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


def _from_fixed_width(array: NDArray[Any], name: str) -> Distinct:
    """Tell strings apart by a hash of their characters, then check every row against its match."""
    array = np.ascontiguousarray(array)
    letters = array.view(np.uint32).reshape(len(array), -1)
    weights = np.cumprod(np.full(letters.shape[1], 0x9E3779B1, dtype=np.uint32), dtype=np.uint32)
    hashes = np.einsum("ij,j->i", letters, weights)
    rows = sampled_rows(len(array))
    known, first = np.unique(hashes[rows], return_index=True)
    rows = rows[first]
    codes = known[:-1].searchsorted(hashes)
    values = array[rows].tolist()
    differs = letters[rows].take(codes, axis=0) != letters
    if differs.any():
        missed = np.flatnonzero(differs.any(axis=1))
        rest = _from_objects(array[missed].tolist(), name)
        codes[missed] = rest.codes.astype(np.intp) + len(values)
        values += rest.values
    return Distinct(values, codes)


def _from_matches(
    column: Any, matches: Matches, plain: Callable[[Any], Distinct | None]
) -> Distinct | None:
    """Read only the examples and the missed cells in the plain way."""
    examples, codes, missed = matches
    if (found := plain(column.take(np.r_[examples, missed]))) is None:
        return None
    if not np.array_equal(found.codes, np.arange(len(examples))):
        codes = found.codes.take(codes)
        codes[missed] = found.codes[len(examples) :]
    return Distinct(found.values, codes)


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
