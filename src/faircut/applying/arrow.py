"""Copy Parquet to Parquet with pyarrow, which keeps the types that only Arrow describes."""

import base64
import struct
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from faircut.applying.output import rows_per_group
from faircut.applying.parquet import decided_batches
from faircut.applying.request import BatchDecider
from faircut.core.errors import InputError, reason_of
from faircut.core.messages import Message
from faircut.read.formats.dataset import Dataset, DatasetPart
from faircut.read.formats.parquet import Parquet
from faircut.read.threads import map_ahead
from faircut.read.workspace import Workspace, path_sql

# Other metadata may list the columns, as Spark's does, and would hide the decision from a reader.
_KEPT_METADATA = (b"pandas", b"geo")
_ADDED_TYPES = ("int32", "float64")
# A column whose values outgrow this is written without a dictionary, which would only cost time.
_DICTIONARY_BYTES = 1 << 16
_DURATION = 18  # This is the number of the type in Arrow's Schema.fbs.


def write_with_arrow(
    dataset: Dataset, orders: Sequence[Sequence[int]], decider: BatchDecider, path: Path
) -> None:
    """`orders` gives the positions of the first part's columns in each part."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    first = dataset.parts[0]
    with _opened(first) as source:
        own = source.schema_arrow
    added = [*((name, "string") for name in first.constants)]
    added += zip(decider.request.added, _ADDED_TYPES, strict=False)
    metadata = {key: value for key, value in (own.metadata or {}).items() if key in _KEPT_METADATA}
    schema = pa.schema([*own, *(pa.field(*pair) for pair in added)], metadata or None)

    def tables() -> Iterator[Any]:
        for done, (part, order) in enumerate(zip(dataset.parts, orders, strict=True)):
            for columns, decided in _decided_batches(part, decider):
                with _keeping_types(part):
                    cells = [*(columns[at] for at in order), *map(pa.array, decided)]
                    table = pa.table(cells, names=schema.names).cast(schema)
                yield part, table
                dataset.report(done)

    def write(batch: tuple[DatasetPart, Any]) -> None:
        with _keeping_types(batch[0]):
            writer.write_table(batch[1])

    settings = {"dictionary_pagesize_limit": _DICTIONARY_BYTES}
    with path.open("wb") as file, pq.ParquetWriter(file, schema, **settings) as writer:
        deque(map_ahead(write, tables(), threads=1), maxlen=0)
    decider.finish(dataset.name)


@contextmanager
def _keeping_types(part: DatasetPart) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, ValueError) as error:
        problem = Message(
            "The columns of {file} cannot be copied in the types of the first file: {reason}. "
            "Apply the policy to each.",
            file=part.table.name,
            reason=reason_of(error),
        )
        raise InputError(problem) from None


def _decided_batches(
    part: DatasetPart, decider: BatchDecider
) -> Iterator[tuple[list[Any], list[Any]]]:
    """Pair pyarrow's batches with decisions made from the cells as every command reads them."""
    import pyarrow as pa

    decided = decided_batches(part, decider)
    waiting: list[Any] = [np.empty(0, kind) for kind in _ADDED_TYPES[: len(decider.request.added)]]
    for batch in _arrow_batches(part):
        while len(waiting[0]) < (rows := batch.num_rows):
            waiting = [np.concatenate(pair) for pair in zip(waiting, next(decided), strict=True)]
        constants = [
            pa.repeat(pa.scalar(it or None, "string"), rows) for it in part.constants.values()
        ]
        yield [*batch.columns, *constants], [column[:rows] for column in waiting]
        waiting = [column[rows:] for column in waiting]


def _arrow_batches(part: DatasetPart) -> Iterator[Any]:
    with _opened(part) as file:
        yield from file.iter_batches(rows_per_group(len(part.header)), use_threads=False)


@contextmanager
def _opened(part: DatasetPart) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    assert isinstance(part.table, Parquet)
    # Spark's old timestamps reach beyond the years that nanoseconds can hold.
    settings = {"buffer_size": 1 << 16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    try:
        with pq.ParquetFile(part.table.path, **settings) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        problem = Message(
            "Cannot read {file}: {reason}.", file=part.table.name, reason=reason_of(error)
        )
        raise InputError(problem) from None


def refuse_arrow_types(table: Parquet, workspace: Workspace) -> None:
    """Without pyarrow, refuse the durations and periods that DuckDB would copy as integers."""
    query = (
        f"SELECT value FROM parquet_kv_metadata({path_sql(table.path)}) WHERE key = 'ARROW:schema'"
    )
    for (stored,) in workspace.connection.sql(query).fetchall():
        try:
            schema = base64.b64decode(stored)
            lossy = b"pandas.period" in schema or b"pandas.interval" in schema
            lossy = lossy or _DURATION in _column_types(schema[8:])
        except (ValueError, IndexError, struct.error):
            lossy = True
        if lossy:
            raise InputError(
                "{file} has durations, periods or intervals, which would lose their type in the "
                "copy. To keep them, run: pip install 'faircut[arrow]'",
                file=table.name,
            )


def _column_types(message: bytes) -> list[int]:
    """Read the number of each column's type from the FlatBuffers message of an Arrow schema."""

    def number(form: str, at: int) -> int:
        return int(struct.unpack_from(form, message, at)[0])

    def follow(at: int) -> int:
        return at + number("<I", at)

    def member(table: int, index: int) -> int:
        return table + number("<H", table - number("<i", table) + 4 + 2 * index)

    schema = follow(member(follow(0), 2))
    fields = follow(member(schema, 1))
    return [
        message[member(follow(fields + 4 * at), 2)] for at in range(1, number("<I", fields) + 1)
    ]
