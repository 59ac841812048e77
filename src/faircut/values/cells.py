"""Read a cell as text, and a column of any container as its distinct values.

`plain_column` is the one place that knows the columns of pandas and Polars.
"""

import datetime
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from importlib.util import find_spec
from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import CACHED_ELEMENTS, Bools, Ints, pieces
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.core.spelling import SPREADSHEET_ERRORS, number_text, plain_name

BLANK = Message("is blank or NaN. Fill it in, or leave such rows out with --drop-missing=True.")
UNSAVED_FORMULA = "#FORMULA WITH NO SAVED VALUE"
_LIBRARIES = ("pandas", "polars", "pyarrow", "duckdb", "pyspark")
_NESTED = (list, tuple, set, Mapping, np.ndarray)
_PANDAS_BLANKS = ("NAType", "NaTType")
_DENSE_SPAN = 4096  # Integers this close together serve as their own codes.
_DENSE_COMBINATIONS = 1 << 20
_CELLS_AT_ONCE = 4096  # This many Python objects stay in the processor's cache.
_CELLS_WORTH_ARROW = 100_000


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


def refuse_rows(name: str, values: NDArray[Any], bad: Bools, problem: Message) -> None:
    """Refuse the first bad row of a column, if there is one."""
    if bad.any():
        row = int(bad.argmax())
        raise CellError(name, row, cell_text(values[row]), problem)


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


def is_spreadsheet_error(text: str) -> bool:
    return text.startswith("#") and (text in SPREADSHEET_ERRORS or text == UNSAVED_FORMULA)


def library(thing: object) -> str:
    """Name the library that an object, or the class it extends, comes from."""
    kind: type = type(thing)
    return _library_of(kind)


@lru_cache(maxsize=64)
def _library_of(kind: type) -> str:
    packages = [base.__module__.partition(".")[0].lstrip("_") for base in kind.__mro__]
    return next((package for package in packages if package in _LIBRARIES), packages[0])


def check_aligned(columns: Mapping[str, Any]) -> int:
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
    indexes = [(name, column.index) for name, column in columns.items() if hasattr(column, "iat")]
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
    if not _is_column(column) or isinstance(column, Mapping | set | frozenset):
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


def plain_column(column: Any, name: str) -> Any:
    """Return a column as a numpy array, a list, an Arrow array or a Distinct.

    Numbers become a numpy array, with NaN for a blank, unless they are whole and have blanks.
    Moments stay in their library, which knows their zone.
    """
    shape = getattr(column, "shape", (0,))
    if len(shape) != 1:
        if shape[1:] != (1,):
            raise InputError(
                "{column!r} must be one column, but has the shape {shape}. From predict_proba, "
                "take the positive class: [:, 1].",
                column=name,
                shape=tuple(shape),
            )
        column = split_columns(column if is_frame(column) else np.asarray(column))[0]
    if isinstance(column, Distinct):
        return column
    if library(column) == "pandas":
        return _from_pandas(column)
    if library(column) == "polars":
        return _from_polars(column)
    if library(column) == "pyarrow":
        from faircut.values import arrow

        return arrow.plain_column(column)
    if isinstance(column, np.ma.MaskedArray):
        if column.dtype.kind not in "fM":
            return column.tolist()
        blank: Any = np.array(None, column.dtype)  # This is NaN or NaT.
        return column.filled(blank)
    if isinstance(column, Sequence):
        return _from_sequence(column)
    array = np.asarray(column)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def _from_sequence(cells: Sequence[Any]) -> Any:
    is_number = len(cells) and isinstance(cells[0], int | float | np.number | np.bool_)
    if is_number and len(set(map(type, cells))) == 1:
        array = np.array(cells)
        if array.dtype.kind != "f" or not isinstance(cells[0], int):  # No long id may be rounded.
            return array
    return cells if isinstance(cells, list) else list(cells)


def _from_pandas(column: Any) -> Any:
    kind = column.dtype
    if getattr(kind, "storage", "").startswith("pyarrow"):
        return plain_column(sys.modules["pyarrow"].array(column), "")
    if kind.name == "category":
        if kind.categories.inferred_type in ("floating", "mixed"):
            return plain_column(column.astype(kind.categories.dtype), "")
        return _with_blank(list(kind.categories), getattr(column, "array", column).codes)
    if kind.kind == "M":
        return sys.modules["pandas"].DatetimeIndex(column)
    # A nullable or a sparse column names the type of its values.
    stored = kind.subtype if hasattr(kind, "fill_value") else getattr(kind, "numpy_dtype", kind)
    if kind.kind == "f":
        return np.asarray(column.to_numpy(stored, na_value=np.nan))
    is_whole = kind.kind in ("i", "u", "b")
    if is_whole and (stored is kind or not column.isna().any()):
        return np.asarray(column.to_numpy(stored))
    if is_whole or kind.name.startswith("period"):
        codes, values = column.factorize()
        return _with_blank(values.tolist(), codes)
    return np.asarray(column.astype(object))


def _with_blank(values: list[object], codes: Ints) -> "Distinct":
    """Build a Distinct from codes that mark a blank with -1."""
    if not len(codes) or codes.min() >= 0:
        return Distinct(values, codes)
    return Distinct([None, *values], np.add(codes, 1, dtype=np.int32))


def _from_polars(column: Any) -> Any:
    polars, kind = sys.modules["polars"], column.dtype
    # numpy has no integers of 128 bits.
    is_whole = kind == polars.Boolean or (kind.is_integer() and "128" not in str(kind))
    if kind.is_float() or (is_whole and not column.null_count()):
        return column.to_numpy()
    if kind in (polars.Date, polars.Datetime):
        return column
    if kind not in (polars.String, polars.Categorical, polars.Enum):
        return column.to_list()
    # Arrow is best at ids, numbers and moments in text, but a policy also runs without it.
    is_varied = column.head(_CELLS_AT_ONCE).n_unique() > _CELLS_AT_ONCE // 2
    if is_varied and find_spec("pyarrow"):
        return column.to_arrow()
    values = column.unique().drop_nulls().cast(polars.String)
    codes = column.cast(polars.Enum(values)).to_physical().cast(polars.Int32).fill_null(-1)
    return _with_blank(values.to_list(), codes.to_numpy())


def holds_numbers(column: object) -> bool:
    """Say whether a plain column is an array of numbers or booleans."""
    return isinstance(column, np.ndarray) and column.dtype.kind in "biuf"


def take_rows(column: Any, rows: Ints) -> Any:
    """Take some rows, in rising order, of a plain column."""
    if library(column) == "pyarrow":
        from faircut.values import arrow

        return arrow.take(column, rows)
    return [column[row] for row in rows.tolist()] if isinstance(column, Sequence) else column[rows]


@dataclass(frozen=True, eq=False)
class Distinct:
    """Row i holds `values[codes[i]]`. Some values may occur in no row; no code is negative."""

    values: Sequence[Any]
    codes: Ints

    @classmethod
    def listing(cls, values: Sequence[Any]) -> "Distinct":
        """Make a column in which each value has one row."""
        return cls(values, np.arange(len(values)))

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[Any]:
        return map(self.values.__getitem__, self.codes.tolist())

    def __getitem__(self, rows: Ints) -> "Distinct":
        return Distinct(self.values, self.codes[rows])

    def first_row(self, *codes: int) -> int:
        return int(np.isin(self.codes, codes).argmax())

    def error(self, name: str, codes: Iterable[int], problem: Message) -> CellError:
        """Make the error for the first row that holds one of these values."""
        row = self.first_row(*codes)
        return CellError(name, row, cell_text(self.values[self.codes[row]]), problem)

    def first_rows(self) -> Ints:
        """Return the first row of each value. All of them must occur."""
        rows = 64 * len(self.values)  # Few values all occur early, which spares the later rows.
        while True:
            first, head = np.full(len(self.values), -1), self.codes[:rows]
            first[head[::-1]] = np.arange(len(head))[::-1]
            if rows >= len(self) or first.min() >= 0:
                return first
            rows *= 16

    def mapped(self, values: Sequence[Any]) -> "Distinct":
        """Put other values, which may repeat, in the place of these."""
        merged = _numbered(list(values))
        return Distinct(merged.values, merged.codes[self.codes])

    def occurring(self) -> "Distinct":
        """Drop the values that no row holds."""
        present = np.zeros(len(self.values), dtype=bool)
        present[self.codes] = True
        if present.all():
            return self
        values = [self.values[code] for code in np.flatnonzero(present).tolist()]
        return Distinct(values, (np.cumsum(present) - 1)[self.codes])


def distinct(column: Any, name: str) -> Distinct:
    column = plain_column(column, name)
    if isinstance(column, Distinct):
        return column
    if holds_numbers(column) and len(column):
        return _number_codes(column)
    if library(column) == "pyarrow":
        from faircut.values import arrow

        if encoded := arrow.encoded(column):
            return Distinct(*encoded)
        column = arrow.to_cells(column)
    elif not isinstance(column, np.ndarray | list):
        column = list(column)
    elif isinstance(column, np.ndarray) and column.dtype.kind == "M":
        column = column.astype("datetime64[us]")  # A finer unit would give numbers.
    return _shared_object_codes(column, name) or _object_codes(column, name)


def concatenate(columns: Sequence[Distinct], name: str) -> Distinct:
    """Join columns end to end, and give equal values one code."""
    # NaN differs from itself, and would get a code in each column.
    values = [value if value == value else None for column in columns for value in column.values]
    merged = _object_codes(values, name)
    tables = np.split(merged.codes, np.cumsum([len(column.values) for column in columns[:-1]]))
    codes = [table[column.codes] for table, column in zip(tables, columns, strict=True)]
    return Distinct(merged.values, np.concatenate(codes))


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


def _number_codes(array: NDArray[Any]) -> Distinct:
    if array.dtype.kind == "b":
        return Distinct([False, True], array.view(np.uint8))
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


def _shared_object_codes(cells: Any, name: str) -> Distinct | None:
    """Readers such as pandas' reuse one object for equal texts, so only its address is hashed."""
    is_long = len(cells) > _CELLS_WORTH_ARROW and "pyarrow" in sys.modules
    if not (is_long and isinstance(cells, np.ndarray) and cells.dtype == object):
        return None
    if len(set(map(id, cells[:_CELLS_AT_ONCE]))) > _CELLS_AT_ONCE // 16:
        return None
    from faircut.values import arrow

    addresses = arrow.from_numpy(np.frombuffer(cells.tobytes(), np.intp)).dictionary_encode()
    objects = Distinct(range(len(addresses.dictionary)), arrow.to_numpy(addresses.indices))
    rows = objects.first_rows()
    try:
        found = _object_codes(cells[rows], name)
    except CellError as error:
        raise error.at(int(rows[error.row])) from None
    are_apart = len(found.values) == len(rows)
    return Distinct(found.values, objects.codes) if are_apart else found[objects.codes]


def _object_codes(cells: list[Any] | NDArray[Any], name: str) -> Distinct:
    try:
        found = _numbered(cells)
    except TypeError:
        found = None
    if found is None or any(issubclass(kind, _NESTED) for kind in set(map(type, found.values))):
        row = next((row for row, cell in enumerate(cells) if isinstance(cell, _NESTED)), 0)
        raise CellError(name, row, str(cells[row]), Message("is not a single value."))
    if {0, 1}.isdisjoint(found.values):
        return found
    # Python holds True, 1 and 1.0 equal, and row order must not decide which one is kept.
    typed = _numbered([(type(cell), cell) for cell in _listed(cells)])
    return Distinct([cell for _, cell in typed.values], typed.codes)


def _listed(cells: list[Any] | NDArray[Any]) -> list[Any]:
    return cells if isinstance(cells, list) else cells.tolist()
