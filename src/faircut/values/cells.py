"""Read a cell as text, and a column of any container as an array or as its distinct values."""

import datetime
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import CACHED_ELEMENTS, Ints, pieces
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.core.spelling import SPREADSHEET_ERRORS, number_text, plain_name

BLANK = Message("is blank or NaN. Fill it in, or leave such rows out with --drop-missing=True.")
UNSAVED_FORMULA = "#FORMULA WITH NO SAVED VALUE"
_PANDAS_BLANKS = ("NAType", "NaTType")
_DENSE_SPAN = 4096  # Integers this close together serve as their own codes.
_DENSE_COMBINATIONS = 1 << 20
_CELLS_AT_ONCE = 4096  # This many Python objects stay in the processor's cache.


class RowError(InputError):
    """A row cannot be used. `row` counts from 0, and a file reader adds the line with `at`."""

    def __init__(self, row: int, problem: Message, place: str = "") -> None:
        self.row, self.problem = row, problem
        super().__init__(self._message(place or f"Row {row}"))

    def _message(self, place: str) -> Message:
        return Message("{place}: {problem}", place=place, problem=self.problem)

    def at(self, row: int, place: str = "") -> "RowError":
        return RowError(row, self.problem, place)

    def __reduce__(self) -> tuple[type[InputError], tuple[Message]]:
        # Process pools send errors back to their parent.
        return InputError, (self.message,)


class CellError(RowError):
    """The fault lies in one cell."""

    def __init__(self, column: str, row: int, text: str, problem: Message, place: str = "") -> None:
        self.column, self.text = column, text
        super().__init__(row, problem, place)

    def _message(self, place: str) -> Message:
        return Message(
            "{place}, column {column!r}: {cell} {problem}",
            place=place,
            column=self.column,
            cell=repr(shorten(self.text)) if self.text else "the cell",
            problem=self.problem,
        )

    def at(self, row: int, place: str = "") -> "CellError":
        return CellError(self.column, row, self.text, self.problem, place)


def shorten(text: str) -> str:
    return text if len(text) <= 60 else text[:57] + "..."


def cell_text(value: object) -> str:
    """Return a cell as trimmed text, which is empty for a blank. 7, 7.0 and "7" agree."""
    if isinstance(value, str):
        text = str(value).strip()
        # JSON can hold half of a character, which no output could write.
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()
    if value is None or value is np.ma.masked or type(value).__name__ in _PANDAS_BLANKS:
        return ""
    if isinstance(value, float | np.floating):
        if value != value:
            return ""
        number = float(str(value))  # A float32 stands for its shortest decimal.
        return str(int(number)) if number.is_integer() and abs(number) < 2**63 else repr(number)
    if isinstance(value, Decimal):
        if value.is_finite() and value == value.to_integral_value():
            return str(int(value))
        return "" if value.is_nan() else number_text(float(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, datetime.datetime):
        if value.utcoffset() is not None:  # An instant has one name in every zone and format.
            value = value.astimezone(datetime.UTC)
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).strip()


def is_nested(value: object) -> bool:
    return isinstance(value, list | tuple | set | Mapping | np.ndarray)


def is_spreadsheet_error(text: str) -> bool:
    return text.startswith("#") and (text in SPREADSHEET_ERRORS or text == UNSAVED_FORMULA)


def library(thing: object) -> str:
    """Name the library that an object, or the class it extends, comes from."""
    kind: type = type(thing)
    return _library_of(kind)


@lru_cache(maxsize=64)
def _library_of(kind: type) -> str:
    packages = [base.__module__.partition(".")[0].lstrip("_") for base in kind.__mro__]
    known = ("pandas", "polars", "pyarrow", "duckdb", "pyspark")
    return next((package for package in packages if package in known), packages[0])


def check_aligned(columns: Mapping[str, object]) -> int:
    """Return the length of the columns, and refuse them if their rows do not pair up."""
    lengths = {name: _length(column, name) for name, column in columns.items()}
    first, size = next(iter(lengths.items()))
    for name, length in lengths.items():
        if length != size:
            raise InputError(
                "The columns differ in length: {first!r} has {size:,} rows and {column!r} has "
                "{length:,}, so row {row} has no partner.",
                first=first,
                size=size,
                column=name,
                length=length,
                row=min(size, length),
            )
    indexes: list[tuple[str, Any]] = [
        (name, column.index)  # type: ignore[attr-defined]
        for name, column in columns.items()
        if library(column) == "pandas" and hasattr(column, "iloc")
    ]
    for name, index in indexes[1:]:
        first, expected = indexes[0]
        if not index.equals(expected):
            pairs = enumerate(zip(index, expected, strict=True))
            row = next((row for row, (one, other) in pairs if str(one) != str(other)), 0)
            raise InputError(
                "The indexes of {first!r} and {column!r} differ, first at row {row}, so their "
                "rows may be different people. Align them, or pass .to_numpy() to pair by "
                "position.",
                first=first,
                column=name,
                row=row,
            )
    return size


def _length(column: Any, name: str) -> int:
    if isinstance(column, str | bytes | Mapping | set | frozenset) or not isinstance(
        column, Iterable
    ):
        raise InputError(
            "{column!r} must be a column of values, such as a list or an array; got {kind}.",
            column=name,
            kind=type(column).__name__,
        )
    if not isinstance(column, Sized):
        raise InputError("{column!r} is an iterator; make a list of it.", column=name)
    return len(column)


def frame_columns(frame: Any) -> list[tuple[str, Any]] | None:
    """List the names and columns of a table held in memory, or return None for anything else."""
    columns = _each_column(frame)
    return None if columns is None else list(columns)


def is_frame(thing: object) -> bool:
    return _each_column(thing) is not None


def _each_column(frame: Any) -> Iterable[tuple[str, Any]] | None:
    source = library(frame)
    if isinstance(frame, Mapping) or (source == "pandas" and getattr(frame, "ndim", 0) == 2):
        return ((str(name), column) for name, column in frame.items())
    if source == "polars" and hasattr(frame, "get_columns"):
        return [(column.name, column) for column in frame.get_columns()]
    if source == "pyarrow" and hasattr(frame, "column_names"):
        return list(zip(frame.column_names, frame.columns, strict=True))
    if isinstance(frame, np.ndarray) and frame.dtype.names:
        return [(name, frame[name]) for name in frame.dtype.names]
    return None


def table_columns(frame: Any) -> list[tuple[str, Any]] | None:
    """As `frame_columns`, followed by the named levels of a pandas index."""
    columns = frame_columns(frame)
    if columns is None or library(frame) != "pandas":
        return columns
    taken = {plain_name(name) for name, _ in columns}
    levels = [
        (str(name), frame.index.get_level_values(at))
        for at, name in enumerate(frame.index.names)
        if name is not None and plain_name(str(name)) not in taken
    ]
    return columns + levels


def split_columns(given: object) -> list[object]:
    """Split one column, a list of columns, a 2-D array or a frame into its columns."""
    if (named := frame_columns(given)) is not None:
        return [column for _, column in named]
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return list(given.T)
    if isinstance(given, list | tuple) and given and _is_column(given[0]):
        return list(given)
    return [given]


def _is_column(thing: object) -> bool:
    return not isinstance(thing, str | bytes) and isinstance(thing, Iterable)


def single_column(column: Any, name: str) -> Any:
    """Unwrap a column from a frame or a 2-D array that holds only that column."""
    shape = getattr(column, "shape", None)
    if shape is None or len(shape) == 1:
        return column
    if len(shape) == 2 and shape[1] == 1:
        return split_columns(column if frame_columns(column) else np.asarray(column))[0]
    raise InputError(
        "{column!r} must be one column, but has the shape {shape}. From predict_proba, take the "
        "positive class: [:, 1].",
        column=name,
        shape=tuple(shape),
    )


def native_column(column: Any, name: str) -> Any:
    """As `single_column`, but a pandas column that Arrow holds becomes Arrow's own."""
    column = single_column(column, name)
    if library(column) == "pandas" and getattr(column.dtype, "storage", "").startswith("pyarrow"):
        return sys.modules["pyarrow"].array(column)
    return column


def as_array(column: Any, name: str) -> NDArray[Any]:
    """Convert to numpy, with no needless copy. Blanks are NaN among floats, and else None."""
    column = native_column(column, name)
    source = library(column)
    if isinstance(column, np.ma.MaskedArray):
        if column.dtype.kind == "f":
            return np.asarray(column.filled(np.nan))
        return _objects(column.tolist())
    if isinstance(column, Sequence):
        kinds = set(map(type, column))
        if len(kinds) == 1 and issubclass(kinds.pop(), int | float | np.number | np.bool_):
            array = np.array(column)
            if array.dtype.kind != "f" or not isinstance(column[0], int):
                return array
        return _objects(column)
    if source == "pandas":
        return _pandas_array(column)
    if source == "polars":
        # numpy has no integers of 128 bits.
        whole = column.dtype.is_integer() and "128" not in str(column.dtype)
        if column.dtype.is_float() or (whole and not column.null_count()):
            return np.asarray(column.to_numpy())
        plain = column.dtype == sys.modules["polars"].Boolean and not column.null_count()
        return column.to_numpy() if plain else _objects(column.to_list())
    if source == "pyarrow":
        from faircut.values import arrow

        column = arrow.plain(column)
        has_nan = str(column.type) in ("halffloat", "float", "double")
        if has_nan or (arrow.is_numeric(column.type) and not column.null_count):
            return arrow.to_numpy(column)
        return _objects(arrow.to_cells(column))
    array = np.asarray(column)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    if array.dtype.kind == "M":
        return array.astype("datetime64[us]").astype(object)
    return array.astype(object) if array.dtype.kind in "mcVT" else array


def _pandas_array(column: Any) -> NDArray[Any]:
    kind = getattr(column.dtype, "numpy_dtype", column.dtype)
    if hasattr(kind, "fill_value"):  # A sparse column has the type of its values.
        kind = kind.subtype
    if isinstance(kind, np.dtype) and kind.kind == "f":
        return np.asarray(column.to_numpy(kind, na_value=np.nan))
    whole = isinstance(kind, np.dtype) and kind.kind in "iub"
    if whole and (kind is column.dtype or not column.isna().any()):
        return np.asarray(column.to_numpy(kind))
    if str(getattr(getattr(kind, "categories", None), "dtype", "")) == "float32":
        return np.asarray(column.to_numpy(np.float32))
    return np.asarray(column.astype(object))


def _objects(values: Sequence[object]) -> NDArray[Any]:
    return np.fromiter(values, dtype=object, count=len(values))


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
    native = {"pandas": _pandas_codes, "polars": _polars_codes, "pyarrow": _arrow_codes}
    if (reduce := native.get(library(column))) and (found := reduce(column)) is not None:
        return found
    if isinstance(column, list | tuple) and column and isinstance(column[0], str):
        return _object_codes(list(column), name)
    array = as_array(column, name)
    if array.dtype.kind == "b":
        return Distinct([False, True], array.view(np.uint8))
    if array.dtype.kind in "iuf" and len(array):
        return _number_codes(array)
    return _object_codes(array, name)


def concatenate(columns: Sequence[Distinct], name: str) -> Distinct:
    """Join columns end to end, and give equal values one code."""
    # NaN differs from itself, and would get a code in each column.
    values = [value if value == value else None for column in columns for value in column.values]
    merged = _object_codes(values, name)
    tables = np.split(merged.codes, np.cumsum([len(column.values) for column in columns[:-1]]))
    codes = [table[column.codes] for table, column in zip(tables, columns, strict=True)]
    return Distinct(merged.values, np.concatenate(codes))


def take_rows(column: Any, rows: Ints) -> Any:
    """Take some rows, in rising order, of a column of a batch."""
    if hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        column = getattr(column, "array", column).__arrow_array__()  # pandas cannot take views.
    if library(column) == "pyarrow":
        from faircut.values import arrow

        return arrow.take(column, rows)
    if isinstance(column, Sequence):
        return [column[row] for row in rows]
    if library(column) == "pandas" or isinstance(column, Distinct):
        return column.take(rows)
    return column[rows] if hasattr(column, "shape") else as_array(column, "")[rows]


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


def _pandas_codes(column: Any) -> Distinct | None:
    if str(column.dtype) == "category":
        held = getattr(column, "array", column)
        return _with_blank(list(as_array(held.categories, "")), held.codes)
    if column.dtype.kind in "iub" and not isinstance(column.dtype, np.dtype):
        codes, values = column.factorize()
        return _with_blank(values.tolist(), codes)
    return None


def _polars_codes(column: Any) -> Distinct | None:
    polars = sys.modules["polars"]
    if column.dtype not in (polars.String, polars.Categorical, polars.Enum):
        return None
    values = column.unique().drop_nulls().cast(polars.String)
    codes = column.cast(polars.Enum(values)).to_physical().cast(polars.Int32).fill_null(-1)
    return _with_blank(values.to_list(), codes.to_numpy())


def _arrow_codes(column: Any) -> Distinct | None:
    from faircut.values import arrow

    if not len(column) or (arrow.is_numeric(column.type) and not column.null_count):
        return None
    found = arrow.encoded(column)
    return None if found is None else Distinct(*found)


def _number_codes(array: NDArray[Any]) -> Distinct:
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
    numbering: dict[object, int] = defaultdict(count().__next__)
    codes = np.empty(len(cells), np.int32)
    for piece in pieces(len(cells), _CELLS_AT_ONCE):
        some = _listed(cells[piece])
        # This looks up all the cells in one call, and gives a tuple if there are several.
        found = itemgetter(*some)(numbering) if len(some) > 1 else [numbering[some[0]]]
        # numpy takes bytes far quicker than a tuple of numbers.
        codes[piece] = bytearray(found) if len(numbering) <= 256 else found
    return Distinct(list(numbering), codes)


def _object_codes(cells: list[Any] | NDArray[Any], name: str) -> Distinct:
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
