"""Pass columns between Arrow and numpy. Only code that has met an Arrow array imports this.

pyarrow's own `array`, `scalar` and `to_numpy` import pandas if it is installed, which takes longer
than reading most files. So these functions go through the buffers.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from faircut.core.arrays import Bools, Ints, map_threads, thread_shares
from faircut.values import cells

_WITHOUT_TAKE = (
    pa.string_view().id,
    pa.binary_view().id,
    pa.run_end_encoded(pa.int32(), pa.null()).id,
)


def is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())


def whole(column: Any) -> Any:
    """Return a column as one array."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def plain(column: Any) -> Any:
    """Undo the encodings that Arrow's functions cannot all work on."""
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    if is_text(column.type):
        return column if column.type == pa.string() else _decoded(column).cast(pa.large_string())
    return column.cast(pa.large_binary()) if column.type == pa.binary_view() else _decoded(column)


def plain_column(column: Any) -> Any:
    """Leave coded text as it is, decode the rest, and give numpy the numbers that it can hold."""
    if pa.types.is_dictionary(column.type) and is_text(column.type):
        return column
    column = plain(column)
    if pa.types.is_floating(column.type) or (is_numeric(column.type) and not column.null_count):
        return to_numpy(column)
    return column


def _decoded(column: Any) -> Any:
    if not pa.types.is_dictionary(column.type):
        return column
    kind = pa.large_string() if is_text(column.type) else column.type.value_type
    return column.cast(pa.dictionary(column.type.index_type, kind)).cast(kind)


def to_numpy(column: Any, blank: float = np.nan) -> NDArray[Any]:
    """Return numbers or booleans, with `blank` in place of each null."""
    column = whole(column)
    if column.type == pa.bool_():
        return to_numpy(column.cast(pa.uint8()), 0).view(np.bool_)
    letter = "u" if pa.types.is_unsigned_integer(column.type) else "i"
    letter = "f" if pa.types.is_floating(column.type) else letter
    values = np.frombuffer(
        column.buffers()[1] or b"", f"{letter}{column.type.byte_width}", len(column) + column.offset
    )[column.offset :]
    return np.where(to_numpy(column.is_null()), blank, values) if column.null_count else values


def from_numpy(values: NDArray[Any]) -> Any:
    if values.dtype == np.bool_:
        bits = pa.py_buffer(np.packbits(values, bitorder="little"))
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, bits])
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def take(column: Any, rows: Ints) -> Any:
    """Take rows that rise. Arrow's `take` is quicker, but joins chunks, as suits only numbers."""
    kind = getattr(column, "type", pa.null())  # A table has none.
    if is_numeric(kind):
        return column.take(from_numpy(rows))
    column = plain(column) if kind.id in _WITHOUT_TAKE else column
    chosen = np.zeros(len(column), np.bool_)
    chosen[rows] = True
    return column.filter(from_numpy(chosen))


def from_texts(texts: Sequence[str]) -> Any:
    """Make a column of text, in which an empty text is null."""
    joined = "".join(texts)
    encoded = texts if joined.isascii() else map(str.encode, texts)
    sizes = np.fromiter(map(len, encoded), np.int64, len(texts))
    return cut_text(joined.encode(), np.cumsum(sizes), filled=sizes > 0)


def chunked_texts(blocks: Iterable[Any]) -> Any:
    """Put blocks of text end to end, with no copy of those that Arrow already holds."""
    arrays = [from_texts(block) if isinstance(block, list) else whole(block) for block in blocks]
    return pa.chunked_array([array.cast(pa.string()) for array in arrays])


def as_text(column: Any, name: str) -> Any:
    """Return any column as one array of trimmed texts, as `cell_text` writes them."""
    column = cells.plain_column(column, name)
    if cells.holds_numbers(column) and column.dtype.kind in "iu":
        column = from_numpy(column)
    if cells.library(column) == "pyarrow" and pa.types.is_integer(column.type):
        return whole(column).cast(pa.large_string())
    if cells.library(column) == "pyarrow" and is_text(column.type):
        texts = whole(plain(column)).cast(pa.large_string())
        letters = text_letters(texts).view(np.int8)  # Those beyond ASCII are negative.
        return trimmed(texts) if letters.min(initial=127) <= ord(" ") else texts
    found = cells.distinct(column, name)
    return from_texts(list(map(cells.cell_text, found.values))).take(from_numpy(found.codes))


def cut_text(data: bytes, ends: Ints, filled: Bools | None = None) -> Any:
    """Make a column of the texts that end at these positions, with no copy of them."""
    present = None if filled is None else pa.py_buffer(np.packbits(filled, bitorder="little"))
    offsets = pa.py_buffer(np.append(0, ends).astype(np.int64))
    return pa.Array.from_buffers(
        pa.large_string(), len(ends), [present, offsets, pa.py_buffer(data)]
    )


def text_bytes(texts: Any) -> tuple[NDArray[np.uint8], Ints]:
    """Return the bytes of an array of text, and where each cell begins and the last one ends."""
    _, offsets, data = texts.buffers()
    kind = np.int32 if texts.type == pa.string() else np.int64
    bounds: Any = np.frombuffer(offsets, kind, texts.offset + len(texts) + 1)[texts.offset :]
    return np.frombuffer(data or b"\0", np.uint8), bounds


def text_letters(texts: Any) -> NDArray[np.uint8]:
    """Return the bytes of all the texts of an array, end to end."""
    data, bounds = text_bytes(texts)
    return data[bounds[0] : bounds[-1]]


def first_bytes(texts: Any) -> NDArray[np.uint8]:
    """Return the first byte of each text, or 0 where it is empty."""
    data, bounds = text_bytes(texts)
    return np.asarray(data.take(bounds[:-1], mode="clip") * (bounds[1:] > bounds[:-1]))


def byte_from_end(texts: Any, distance: int) -> NDArray[np.uint8]:
    """Return one byte of each text, or 0 where the text is shorter than the distance."""
    data, bounds = text_bytes(texts)
    positions = bounds[1:] - distance
    return np.asarray(data.take(positions, mode="clip") * (positions >= bounds[:-1]))


def all_begin_plainly(column: Any) -> bool:
    """Say whether all cells are text that begins with a digit or a letter, so none is blank."""
    if column.type not in (pa.string(), pa.large_string()) or column.null_count:
        return False
    first = first_bytes(whole(column))
    return bool(((first >= ord("0")) & (first <= ord("z"))).all())


def matches(texts: Any, pattern: str) -> Bools:
    return to_numpy(pc.match_substring_regex(texts, pattern))


def contains(texts: Any, mark: str) -> Bools:
    bounds, found = text_bytes(texts)[1], np.zeros(len(texts), np.bool_)
    positions = np.flatnonzero(text_letters(texts) == ord(mark)) + bounds[0]
    found[bounds.searchsorted(positions, side="right") - 1] = True
    return found


def to_floats(texts: Any, mark: str = ".") -> NDArray[Any] | None:
    """Parse plain numbers with this decimal mark, or return None if any text is not one."""
    if mark != ".":
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), mark, ".")
    try:
        return to_numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def trimmed(texts: Any) -> Any:
    return pc.utf8_trim_whitespace(texts)


def to_cells(column: Any) -> list[Any]:
    """Return Python's values, or text for the times that Python cannot hold."""
    try:
        return list(column.to_pylist())
    except (ValueError, OverflowError):
        return list(column.cast(pa.string()).to_pylist())


def encoded(column: Any) -> tuple[list[Any], Ints] | None:
    """Return a column's distinct values and each row's code, or None if Arrow cannot."""
    if not len(column):
        return None
    try:
        if not pa.types.is_dictionary(column.type):
            shares = [column[rows] for rows in thread_shares(len(column))]
            parts = map_threads(pc.dictionary_encode, shares, len(column))
            column = pa.chunked_array(
                [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
            )
        column = whole(column)
    except pa.ArrowException:
        return None
    values = to_cells(column.dictionary)
    if not column.null_count:
        return values, to_numpy(column.indices)
    return [*values, None], to_numpy(column.indices.cast(pa.int32()), len(values))


def days(column: Any, time_of_day: str) -> Any:
    """Return numpy's days for moments in their own zone, and take the pattern out of text."""
    if pa.types.is_timestamp(column.type):
        column = pc.local_timestamp(column)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        numbers = whole(column.cast(pa.date32(), safe=False)).view(pa.int32()).cast(pa.int64())
        return to_numpy(numbers, np.iinfo(np.int64).min).view("datetime64[D]")
    is_plain = column.type in (pa.string(), pa.large_string())
    if is_plain and (pc.max(pc.binary_length(column)).as_py() or 0) > len("2026-01-31"):
        return pc.replace_substring_regex(column, time_of_day, "", max_replacements=1)
    return column
