"""Add decisions to Parquet. Python decides from a few columns, and DuckDB copies all of them.

The decisions reach DuckDB as strings of bits, in which a row looks up its own number. Unlike a
join, that leaves DuckDB free to use every thread and still keep the order of the rows. DuckDB
copies a constant for every few rows that use it, so each batch has a short string of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircut.applying.output import OutputFile, select_list, shared_header
from faircut.applying.request import BatchDecider, Request
from faircut.core.arrays import Ints, pieces
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.read.formats.dataset import Dataset, DatasetPart
from faircut.read.formats.parquet import Parquet, by_file_sql, files_sql, rows_sql, table_sql
from faircut.read.grid import choice_sql
from faircut.read.workspace import quoted

_MOST_STRINGS = 512  # One query holds this many strings of bits. Further rows need another query.


@dataclass(frozen=True)
class _Span:
    """These are some rows of one file. `order` has the positions of the output's columns."""

    table: Parquet
    constants: list[str]
    order: list[int]
    starts: range  # Each batch begins at one of these rows.


def check_types(parts: Sequence[DatasetPart]) -> None:
    header, orders = shared_header(parts)
    types: dict[str, str] = {}
    for part, order in zip(parts, orders, strict=True):
        assert isinstance(part.table, Parquet)
        kinds = [*part.table.types, *["VARCHAR"] * len(part.constants)]
        for name, at in zip(header, order, strict=True):
            if len(parts) > 1 and types.setdefault(name, kinds[at]) != kinds[at]:
                problem = Message(
                    "Column {column!r} is {kind} in {file} and {earlier} in an earlier file, so "
                    "one output cannot keep both. Apply the policy to each.",
                    column=name,
                    kind=kinds[at],
                    file=part.table.name,
                    earlier=types[name],
                )
                raise InputError(problem)


def decided_batches(part: DatasetPart, decider: BatchDecider) -> Iterator[list[NDArray[Any]]]:
    """Yield the added columns for each batch of a Parquet file's rows."""
    assert isinstance(part.table, Parquet)
    request, start = decider.request, 0
    found = part.find(request.needed)
    read = {name: at for name, at in found.items() if isinstance(at, int)}
    coded = [place for place, name in enumerate(read) if name in request.categories]
    for batch in part.table.batches([*read.values()] or [0], coded):
        columns = {name: [text] * len(batch[0]) for name, text in found.items() if name not in read}
        yield decider.decide(
            columns | dict(zip(read, batch, strict=False)), start, part.table.place
        )
        start += len(batch[0])


def decided_sql(dataset: Dataset, decider: BatchDecider) -> str:
    """Decide every row, and return a query for the rows with their decisions."""
    request, connection = decider.request, dataset.workspace.connection
    # From its statistics, DuckDB would mark a column that has no blanks as never having any.
    connection.execute("SET disabled_optimizers = 'statistics_propagation'")
    by_query, codes = (
        _spans_by_query(dataset, _bits_per_row(request)),
        _outcome_codes(dataset, decider),
    )
    # Each query holds only until the next is made, which replaces the bits.
    queries = (_query_sql(spans, codes, dataset, request) for spans in by_query)
    if len(by_query) == 1:
        query = next(queries)
    else:
        # A union would interleave the rows, where one scan of many files keeps their order.
        paths = [dataset.workspace.new_path() for _ in by_query]
        for query, path in zip(queries, paths, strict=True):
            OutputFile(".parquet", False).copy(connection.sql(query), path)
        query = f"FROM {files_sql(paths)}"
    decider.finish(dataset.name)
    return query


def _bits_per_row(request: Request) -> int:
    """Say how many bits one of the `outcome_codes` takes."""
    return (2 * max(1, len(request.chances)) - 1).bit_length()


def _outcome_codes(dataset: Dataset, decider: BatchDecider) -> Iterator[Ints]:
    for done, part in enumerate(dataset.parts):
        for added in decided_batches(part, decider):
            dataset.report(done)
            yield decider.request.outcome_codes(added)


def _spans_by_query(dataset: Dataset, width: int) -> list[list[_Span]]:
    """Divide the rows among queries. Each reads whole files of one shape, or some of one file."""
    most = max(1, _MOST_STRINGS // width)
    by_query: list[list[_Span]] = []
    shape, room = None, 0
    for part, order in zip(dataset.parts, shared_header(dataset.parts)[1], strict=True):
        table = part.table
        assert isinstance(table, Parquet)
        starts = range(0, table.row_count, table.batch_rows)
        for some in pieces(len(starts), most):
            if len(starts) > room or shape != (table.header, order):
                shape, room = (table.header, order), most
                by_query.append([])
            by_query[-1].append(_Span(table, list(part.constants.values()), order, starts[some]))
            room -= len(starts)
    return by_query


def _query_sql(
    spans: Sequence[_Span], codes: Iterator[Ints], dataset: Dataset, request: Request
) -> str:
    """Hand DuckDB the next codes as bits, and return the query that adds them to the rows."""
    places, offsets, cuts = range(_bits_per_row(request)), [], [0]
    for span in spans:
        offsets.append(cuts[-1] - span.starts[0])
        for batch in islice(codes, len(span.starts)):
            for place in places:
                bits = np.packbits((batch & (1 << place)).astype(bool)).tobytes()
                setting = f"SET VARIABLE bits_{len(cuts) - 1}_{place} = ?"
                dataset.workspace.connection.execute(setting, [bits])
            cuts.append(cuts[-1] + len(batch))
    first = spans[0]
    columns = [f"t.c{at}" for at in range(len(first.table.header))] + [
        f"nullif({by_file_sql(map(quoted, texts))}, '')"
        for texts in zip(*(span.constants for span in spans), strict=True)
    ]
    added = _added_sql(request, [_bit_sql(cuts[:-1], place) for place in places])
    selected = [*(columns[at] for at in first.order), *added]
    names = [*shared_header(dataset.parts[:1])[0], *request.added]
    source = table_sql((span.table.path for span in spans), len(first.table.header))
    numbered = (
        f"SELECT *, t.file_index, t.file_row_number + {by_file_sql(map(str, offsets))} AS number "
        f"FROM {source} WHERE {rows_sql(first.starts[0], first.starts[0] + cuts[-1])}"
    )
    return f"SELECT {select_list(selected, names)} FROM ({numbered}) AS t"


def _bit_sql(starts: Sequence[int], place: int) -> str:
    """Find a row's batch, and in its string the row's bit."""
    bits = [
        f"get_bit(CAST(getvariable('bits_{at}_{place}') AS BIT), CAST(number - {start} AS INTEGER))"
        for at, start in enumerate(starts)
    ]
    return choice_sql("number", starts[1:], bits)


def _added_sql(request: Request, bits: Sequence[str]) -> list[str]:
    """Undo `Request.outcome_codes`."""
    decision, *others = bits
    if not request.chances:
        return [decision]
    position = " + ".join(f"{1 << place} * {bit}" for place, bit in enumerate(others))
    return [decision, f"CAST('{request.chances}' AS DOUBLE[])[1 + {position}]"]
