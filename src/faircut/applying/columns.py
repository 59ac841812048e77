"""Write Arrow columns as lines of delimited text, or as Parquet in the types that they had."""

import base64
import json
import os
import struct
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from faircut.applying.request import REVIEW
from faircut.core.arrays import Ints
from faircut.core.errors import InputError, reason_of
from faircut.read.formats.arrow import (
    INTERVAL,
    Parquet,
    in_utc,
    intervals_in,
    regrouped,
    rows_per_group,
)
from faircut.read.formats.dataset import Part
from faircut.read.threads import map_ahead
from faircut.values import arrow
from faircut.values.cells import cell_text

# Other metadata may list the columns, as Spark's does, and would hide the decision from a reader.
_KEPT_METADATA = (b"pandas", b"geo")
_ADDED_TYPES = (pa.int32(), pa.float64())
# A column whose values outgrow this is written without a dictionary, which would only cost time.
_DICTIONARY_BYTES = 1 << 16
_TEXT = pa.large_string()


def _scalar(text: str) -> Any:
    return arrow.cut_text(text.encode(), np.array([len(text.encode())]))[0]


def repeated(text: str, rows: int) -> Any:
    return pa.repeat(arrow.from_texts([text])[0], rows).cast(pa.string())


def joined_lines(lines: Any, ends: Sequence[str], codes: Ints) -> memoryview:
    """Return the bytes of the lines, each followed by the end that its code chooses."""
    chosen = arrow.from_texts(ends).take(arrow.from_numpy(codes))
    return arrow.text_letters(pc.binary_join_element_wise(lines, chosen, _scalar(""))).data


def csv_lines(columns: Iterable[Any], separator: str) -> Any:
    """Join the cells of each row. Arrow's own writer would put every text in quotation marks."""
    cells = [_quoted(arrow.whole(_as_text(column)), separator) for column in columns]
    return pc.binary_join_element_wise(*cells, _scalar(separator), null_handling="replace")


def _quoted(texts: Any, separator: str) -> Any:
    """Quote the cells that need it. An empty text is quoted too, which tells it from a null."""
    letters, bounds = arrow.text_letters(texts).tobytes(), arrow.text_bytes(texts)[1]
    has_marks = any(mark.encode() in letters for mark in f'{separator}"\r\n')
    if not has_marks and np.count_nonzero(np.diff(bounds) == 0) <= texts.null_count:
        return texts
    needed = pc.match_substring_regex(texts, f'^$|["\\r\\n\\x{{{ord(separator):x}}}]')
    mark, inside = _scalar('"'), pc.replace_substring(texts, '"', '""')
    return pc.if_else(needed, pc.binary_join_element_wise(mark, inside, mark, _scalar("")), texts)


def _as_text(column: Any) -> Any:
    """Write each value so that it reads back the same. A list or a struct becomes JSON."""
    column = arrow.whole(arrow.plain(column))
    kind = column.type
    if pa.types.is_floating(kind):
        # Arrow writes 1.0 as 1, and turns to exponents at other sizes than Python.
        values, texts = arrow.to_numpy(column), column.cast(_TEXT)
        with np.errstate(invalid="ignore"):
            odd = (values == np.floor(values)) | (abs(values) < 1e-4) | (abs(values) >= 1e9)
        found, codes = np.unique(values[odd].view(f"u{values.itemsize}"), return_inverse=True)
        spelt = arrow.from_texts(list(map(str, found.view(values.dtype))))
        return pc.replace_with_mask(
            texts, arrow.from_numpy(odd), spelt.take(arrow.from_numpy(codes))
        )
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        texts = column.cast(in_utc(pa.field("", kind)).type).cast(_TEXT)
        texts = pc.replace_substring_regex(texts, r"(?:\.0+|(\.[0-9]*[1-9])0*)(Z?)$", r"\1\2")
        return pc.replace_substring(texts, "Z", "+00")
    is_plain = arrow.is_text(kind) or arrow.is_numeric(kind)
    if is_plain or str(kind).startswith(("date", "decimal", "duration")):
        return column.cast(_TEXT)
    if isinstance(kind, pa.BaseExtensionType) and kind not in (pa.uuid(), INTERVAL):
        return _as_text(column.storage)
    spelt = _interval_text if kind == INTERVAL else _cell_text
    return arrow.from_texts(["" if cell is None else spelt(cell) for cell in column.to_pylist()])


def _cell_text(cell: object) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=cell_text)
    return cell_text(cell)


def _interval_text(cell: bytes) -> str:
    months, days, milliseconds = struct.unpack("<III", cell)
    return f"{months} months {days} days {cell_text(milliseconds / 1000)} seconds"


class ParquetOutput:
    """Text stays text, because a guessed type would lose leading zeros."""

    def __init__(
        self, orders: Mapping[Part, Sequence[int]], header: Sequence[str], added: Sequence[str]
    ) -> None:
        parts = list(orders)
        first, *others = [_fields(part, orders[part]) for part in parts]
        for part, fields in zip(parts[1:], others, strict=True):
            for name, field, earlier in zip(header, fields, first, strict=True):
                if _values_of(field.type) != _values_of(earlier.type):
                    raise InputError(
                        "Column {column!r} is {kind} in {file} and {earlier} in an earlier file, "
                        "so one output cannot keep both. Apply the policy to each.",
                        column=name,
                        kind=field.type,
                        file=part.table.name,
                        earlier=earlier.type,
                    )
        fields = [field.with_name(name) for field, name in zip(first, header, strict=True)]
        if others:
            fields = [field.with_nullable(True) for field in fields]
        table = parts[0].table
        metadata = (table.schema is not None and table.schema.metadata) or {}
        kept = {key: metadata[key] for key in _KEPT_METADATA if key in metadata}
        self._source = table if isinstance(table, Parquet) else None
        self._schema = pa.schema([*fields, *zip(added, _ADDED_TYPES, strict=False)], kept or None)
        # Text with few values is written from its codes, and the stored schema still calls it text.
        coded = self._source.coded if self._source else []
        codes = pa.dictionary(pa.int32(), pa.string())
        self._written = pa.schema(
            field.with_type(codes) if field.name in coded else field for field in self._schema
        )

    def batch(self, columns: Sequence[Any], added: Sequence[NDArray[Any]], file: str) -> Any:
        arrays = [*map(arrow.whole, columns), *map(arrow.from_numpy, added)]
        if (reviewed := added[0] == REVIEW).any():
            arrays[len(columns)] = pa.array(added[0], mask=reviewed)
        try:
            return pa.RecordBatch.from_arrays(arrays, schema=self._written)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(
                "The columns of {file} cannot be copied in the types of the first file: {reason}. "
                "Apply the policy to each.",
                file=file,
                reason=reason_of(error),
            ) from None

    def write(self, batches: Iterable[Any], path: Path) -> None:
        # Spark's timestamps are instants only for as long as they are stored in its old form.
        source = self._source
        old_form = bool(source and source.old_timestamps and not source.has_new_timestamps)
        tables = regrouped(batches, rows_per_group(len(self._schema)))
        groups = (table.unify_dictionaries() for table in tables)
        try:
            with (
                pa.OSFile(str(path), "wb") as file,
                pq.ParquetWriter(
                    file,
                    self._written,
                    store_schema=False,
                    dictionary_pagesize_limit=_DICTIONARY_BYTES,
                    use_deprecated_int96_timestamps=old_form,
                ) as writer,
            ):
                deque(map_ahead(writer.write_table, groups, threads=1), maxlen=0)
                stored = {b"ARROW:schema": base64.b64encode(self._schema.serialize())}
                writer.add_key_value_metadata((self._schema.metadata or {}) | stored)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                "Parquet cannot hold these columns: {reason}. Write CSV.", reason=reason_of(error)
            ) from None
        if source and source.intervals:
            _mark_intervals(path, list(source.intervals.values()))


def _fields(part: Part, order: Sequence[int]) -> list[Any]:
    """Return the fields in which a part's columns are written."""
    table = part.table
    fields = [pa.field(name, pa.string()) for name in part.header]
    if table.schema is not None:
        fields[: len(table.header)] = [
            field.with_type(_storable(field.type)) for field in table.schema
        ]
    if isinstance(table, Parquet):
        old = table.old_timestamps
        instant = pa.timestamp(table.timestamp_unit, "UTC" if table.has_new_timestamps else None)
        fields = [field.with_type(instant) if field.name in old else field for field in fields]
    return [fields[at] for at in order]


def _storable(kind: Any) -> Any:
    """Polars keeps text as views, which Parquet's writer does not take everywhere."""
    if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
        return pa.dictionary(kind.index_type, pa.string(), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_storable(field.type)) for field in kind])
    if pa.types.is_large_list(kind):
        return pa.large_list(kind.value_field.with_type(_storable(kind.value_type)))
    if kind == pa.binary_view():
        return pa.large_binary()
    return _TEXT if kind == pa.string_view() else kind


def _values_of(kind: Any) -> Any:
    """Types that differ only in how Arrow lays out their values are one type in Parquet."""
    if arrow.is_text(kind):
        return _TEXT
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _mark_intervals(path: Path, names: Sequence[str]) -> None:
    """pyarrow copies an interval's 12 bytes but cannot name its type, so add that to the footer."""
    with path.open("r+b") as file:
        file.seek(-8, os.SEEK_END)
        size = int.from_bytes(file.read(4), "little")
        start = file.seek(-8 - size, os.SEEK_END)
        footer = file.read(size)
        for name in names:
            for repetition in (b"\x00", b"\x02"):  # The column is required, or optional.
                label = b"\x18" + bytes([len(name.encode()) % 128]) + name.encode()
                element = b"\x15\x0e\x15\x18\x15" + repetition + label
                footer = footer.replace(element + b"\x00", element + b"\x25\x2a\x00", 1)
        file.seek(start)
        file.write(footer + len(footer).to_bytes(4, "little") + b"PAR1")
    if len(intervals_in(pq.read_metadata(path).schema)) != len(names):
        raise InputError(
            "The intervals in {columns:list} cannot be copied. Write CSV.", columns=names
        )
