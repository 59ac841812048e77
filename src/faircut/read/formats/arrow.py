"""Read the tables whose columns have types: Parquet, Feather, ORC and DuckDB's relations."""

import errno
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from faircut.core.arrays import pieces
from faircut.core.errors import InputError, reason_of
from faircut.read import limits
from faircut.read.formats.files import File
from faircut.read.formats.table import HEAD_ROWS, Batch, InputTable
from faircut.read.totals import refuse_last_total
from faircut.values import arrow

COPIED_BYTES = 64_000_000  # `apply` holds about this much of a table at once.
INTERVAL = pa.opaque(pa.binary(12), "interval", "parquet")  # pyarrow reads one as bare bytes.
_FAILED_WRITE = re.compile(r"Could not (write|fsync|truncate) file|No space left|Cannot open file")


class TypedTable(InputTable):
    """A subclass gives its `schema`, and reads record batches of some of its columns."""

    def __init__(self, name: str, schema: Any, rows: int = 0) -> None:
        super().__init__(name)
        self.schema, self.header, self._rows, self._rows_read = schema, schema.names, rows, 0

    def _read(self, positions: Sequence[int], rows: int) -> Iterator[Any]:
        """Yield record batches of at most so many rows."""
        raise NotImplementedError

    def _checked(self, batches: Iterable[Any]) -> Iterator[Any]:
        self._rows_read = 0
        with _reading(self.name):
            for batch in batches:
                batch.validate(full=True)
                self._rows_read += len(batch)
                if len(batch):
                    yield batch

    def check_single_values(self, positions: Sequence[int]) -> None:
        for field in map(self.schema.field, positions):
            if pa.types.is_nested(field.type) and not pa.types.is_run_end_encoded(field.type):
                raise InputError(
                    "{file}: column {column!r} holds {kind}, not single values.",
                    file=self.name,
                    column=field.name,
                    kind=str(field.type)[:60],
                )

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        self.check_single_values(positions)
        batches = self._checked(self._read(positions, limits.BATCH_ROWS))
        return (table.columns for table in regrouped(batches, limits.BATCH_ROWS))

    def copies(self, positions: Sequence[int]) -> Iterator[Batch]:
        self.check_single_values(positions)
        rows = rows_per_group(len(self.header))
        for batch in self._checked(self._read(range(len(self.header)), rows)):
            yield Batch([batch.column(at) for at in positions], batch.columns)

    def first_cells(self) -> Iterable[object]:
        if not arrow.is_text(self.schema.types[0]):
            return ()
        head = next(self._checked(self._read([0], HEAD_ROWS)), None)
        return () if head is None else head.column(0)[:HEAD_ROWS].to_pylist()

    def look_for_totals(self, choice: str | None) -> None:
        if choice != "keep" and arrow.is_text(self.schema.types[0]):
            cell = None
            for batch in self._checked(self._last_batches()):
                cell = batch.column(0)[-1].as_py()
            refuse_last_total(cell, self.place((self._rows or self._rows_read) - 1))

    def _last_batches(self) -> Iterator[Any]:
        """Yield some batches of the first column, of which the last ends the table."""
        return self._read([0], limits.BATCH_ROWS)

    def place(self, row: int) -> str:
        return f"{self.name} (rows count from 0), row {row}"

    def fraction_read(self) -> float:
        return self._rows_read / self._rows if self._rows else 0


class Parquet(TypedTable):
    def __init__(self, file: File) -> None:
        self._path = file.path
        with _reading(file.name), self._opened() as opened:
            super().__init__(file.name, opened.schema_arrow, opened.metadata.num_rows)
            stored = list(opened.schema)  # These are the columns as Parquet describes them.
            groups = list(map(opened.metadata.row_group, range(opened.num_row_groups)))
        self.intervals = intervals_in(stored)
        self.old_timestamps = [column.path for column in stored if column.physical_type == "INT96"]
        self.has_new_timestamps = any(column.logical_type.type == "TIMESTAMP" for column in stored)
        self._groups = [at for at, group in enumerate(groups) if group.num_rows]
        self._row_bytes = sum(group.total_byte_size for group in groups) / (self._rows or 1)
        # Text that is stored as a few values and their codes is far quicker to read in that form.
        small = _small_columns(groups[self._groups[0]]) if self._groups else set()
        texts = (pa.string(), pa.large_string())
        self.coded = [
            field.name for field in self.schema if field.name in small and field.type in texts
        ]

    def _opened(self, coded: Sequence[str] = (), unit: str = "us") -> Any:
        return pq.ParquetFile(
            pa.OSFile(str(self._path)),
            read_dictionary=coded,
            buffer_size=1 << 16,
            pre_buffer=False,
            coerce_int96_timestamp_unit=unit,
        )

    def _read(
        self, positions: Sequence[int], rows: int, groups: Sequence[int] = ()
    ) -> Iterator[Any]:
        names = list(dict.fromkeys(self.header[at] for at in positions))
        places = [(self.header[at], self._namesakes(at)) for at in positions]
        share = len(positions) / len(self.header)
        rows = min(rows, 1 + int(COPIED_BYTES / max(self._row_bytes * share, 1)))
        unit = self.timestamp_unit if share == 1 else "us"
        with self._opened(self.coded, unit) as file:
            for batch in file.iter_batches(rows, groups or self._groups, names):
                # Several columns may have one name, and then all of them are read.
                find = batch.schema.get_all_field_indices
                yield batch.select([find(name)[place] for name, place in places])

    def copies(self, positions: Sequence[int]) -> Iterator[Batch]:
        spans = self.intervals
        for columns, kept in super().copies(positions):
            pairs = zip(self.header, kept, strict=True)
            yield Batch(
                columns, [INTERVAL.wrap_array(own) if name in spans else own for name, own in pairs]
            )

    def _namesakes(self, position: int) -> int:
        """Count the columns of the same name before this one."""
        return int(self.schema.get_all_field_indices(self.header[position]).index(position))

    def _last_batches(self) -> Iterator[Any]:
        return self._read([0], limits.BATCH_ROWS, self._groups[-1:])

    @cached_property
    def timestamp_unit(self) -> str:
        """Old timestamps are copied in nanoseconds, unless their years are too far off for that."""
        names = self.old_timestamps
        if not set(names) <= set(self.header):
            return "us"
        with _reading(self.name), self._opened() as file:
            for batch in file.iter_batches(columns=names) if names else ():
                for column in batch.columns:
                    if (pc.max(pc.abs(column.view(pa.int64()))).as_py() or 0) > 2**63 // 1000:
                        return "us"
        return "ns"


def intervals_in(stored: Iterable[Any]) -> dict[str, str]:
    """Map the path of each column of intervals to its own name."""
    return {column.path: column.name for column in stored if column.converted_type == "INTERVAL"}


def _small_columns(group: Any) -> set[str]:
    chunks, most = map(group.column, range(group.num_columns)), 3 * group.num_rows
    return {chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size < most}


class ArrowFile(TypedTable):
    """This is a Feather file, an Arrow stream or an ORC file."""

    def __init__(self, file: File, form: str) -> None:
        self._path, self._form = file.path, form
        with _reading(file.name), pa.OSFile(str(file.path)) as opened:
            super().__init__(file.name, self._opened(opened).schema)

    def _opened(self, file: Any) -> Any:
        if self._form == "orc":
            from pyarrow import orc

            return orc.ORCFile(file)
        return pa.ipc.open_stream(file) if self._form == "stream" else pa.ipc.open_file(file)

    def _read(self, positions: Sequence[int], rows: int) -> Iterator[Any]:
        with pa.OSFile(str(self._path)) as file:
            batches = reader = self._opened(file)
            if self._form == "orc":
                batches = map(reader.read_stripe, range(reader.nstripes))
            elif self._form == "ipc":
                batches = map(reader.get_batch, range(reader.num_record_batches))
            for batch in batches:
                for piece in pieces(len(batch), rows):
                    yield batch.select(positions)[piece]


class Relation(TypedTable):
    """A DuckDB relation is read as an Arrow stream, so each reading runs its query again."""

    def __init__(self, relation: Any) -> None:
        self._relation = relation
        with relation_errors():
            super().__init__("The relation", relation.limit(0).to_arrow_reader().schema)
        self.header = list(relation.columns)

    def _read(self, positions: Sequence[int], rows: int) -> Iterator[Any]:
        selected = ", ".join(f"#{at + 1} AS c{place}" for place, at in enumerate(positions))
        with relation_errors():
            for batch in self._relation.project(selected).to_arrow_reader(rows):
                # DuckDB names the machine's zone, on which no result may depend.
                yield batch.cast(pa.schema(map(in_utc, batch.schema)))

    def look_for_totals(self, choice: str | None) -> None:
        """A query's rows have no last one."""


def in_utc(field: Any) -> Any:
    zoned = pa.types.is_timestamp(field.type) and field.type.tz
    return field.with_type(pa.timestamp(field.type.unit, "UTC")) if zoned else field


def rows_per_group(columns: int) -> int:
    """A writer of Parquet holds whole row groups in memory, so a wide table gets short ones."""
    return max(2048, min(122_880, limits.GROUP_CELLS // columns))


def regrouped(batches: Iterable[Any], rows: int) -> Iterator[Any]:
    """Gather record batches into tables of about so many rows, or fewer if the rows are long."""
    held, count, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        count, size = count + len(batch), size + batch.get_total_buffer_size()
        if count >= 0.9 * rows or size >= COPIED_BYTES:
            yield pa.Table.from_batches(held)
            held, count, size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if "INTERRUPT" in str(error).upper():  # DuckDB's stream passes on only its error's text.
            raise KeyboardInterrupt from None
        raise InputError("Cannot read {file}: {why}.", file=name, why=reason_of(error)) from None


@contextmanager
def relation_errors() -> Iterator[None]:
    """Raise DuckDB's errors as InputError, but an interrupt or a full disk as Python does."""
    import duckdb

    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        reason = re.sub(r"^([\w ]+ Error: )+", "", reason_of(error))
        if _FAILED_WRITE.search(reason):
            raise OSError(errno.EIO, reason.rpartition(": ")[2]) from None
        raise InputError("Cannot read the relation: {reason}.", reason=reason) from None
