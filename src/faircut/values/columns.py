"""Take columns out of pandas, Polars, Arrow and numpy containers without importing them."""

import sys
from collections.abc import Iterable, Mapping, Sequence, Sized
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircut.core.errors import InputError
from faircut.core.spelling import plain_name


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
        return _from_pandas(column)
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


def _from_pandas(column: Any) -> NDArray[Any]:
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
