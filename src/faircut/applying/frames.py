"""Apply a policy to a table in Python, and return the same kind of table."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from faircut.applying.files import OutputFile
from faircut.applying.request import REVIEW, Request
from faircut.core.arrays import Ints
from faircut.core.errors import InputError, reason_of
from faircut.core.files import PathLike, written_whole
from faircut.core.messages import Message
from faircut.read.chosen import JOIN_IN_ENGINE, ChosenRows
from faircut.read.columns import find_columns
from faircut.read.formats.dataset import NamedBatch
from faircut.read.source import ReadOptions, describe
from faircut.values.cells import frame_columns, library, take_rows

_UNDECIDED = Message(
    "faircut cannot decide a row: its score or id is blank or unreadable, or the policy has no "
    "rule for its group or segment."
)


def apply_to_table(request: Request, data: Any, options: ReadOptions) -> Any:
    if options.join is not None and library(data) in ("pyspark", "duckdb"):
        raise InputError(JOIN_IN_ENGINE, engine=describe(data))
    if library(data) == "pyspark":
        return _apply_to_spark(request, data)
    if library(data) == "duckdb":
        return _apply_to_relation(request, data)
    if library(data) == "polars" and frame_columns(data) is None and hasattr(data, "collect"):
        # Collect once, because a second run of the query may give its rows in another order.
        return apply_to_table(request, data.collect(), options).lazy()

    def decide(batch: NamedBatch) -> Any:
        added = request.decide(request.inputs(batch.columns, batch.notation))
        return _with_decisions(
            _rows_of(data, batch.kept) if request.where else data, request, added
        )

    with ExitStack() as scratch:
        dataset = ChosenRows(data, request.needed, request.where, options, scratch)
        request = request.for_header(dataset.header)
        request.refuse_name_clash(dataset.parts[0].header)
        dataset.prepare(request.book.notation(options.decimal))
        with dataset.placing_errors():
            decided = list(dataset.map(decide, request.needed, copying=True))
            if not decided:
                raise dataset.no_rows()
            request.finish(dataset.notation)
    return decided[0]


def _rows_of(table: Any, rows: Ints) -> Any:
    if isinstance(table, Mapping):
        return {name: _rows_of(column, rows) for name, column in table.items()}
    return table.take(rows) if library(table) == "pandas" else take_rows(table, rows)


def _with_decisions(data: Any, request: Request, added: Sequence[Any]) -> Any:
    """A decision that is left for review is blank, in the way of the table's own library."""
    columns = dict(zip(request.added, added, strict=True))
    if request.reviews:
        cells = np.where(added[0] == REVIEW, np.array(None), added[0])
        if library(data) == "pandas":
            cells = sys.modules["pandas"].array(cells, "Int64")
        elif library(data) == "pyarrow":
            cells = sys.modules["pyarrow"].array(cells, "int64")
        elif library(data) == "polars":
            cells = sys.modules["polars"].Series(cells.tolist(), dtype=int)
        columns[request.name] = cells
    return _with_columns(data, columns)


def _with_columns(data: Any, added: dict[str, Any]) -> Any:
    if isinstance(data, Mapping):
        return {**data, **added}
    if isinstance(data, list | tuple):
        cells = zip(*(column.tolist() for column in added.values()), strict=True)
        return [
            {**row, **dict(zip(added, new, strict=True))}
            for row, new in zip(data, cells, strict=True)
        ]
    if isinstance(data, np.ndarray):
        from numpy.lib.recfunctions import append_fields

        return append_fields(data, list(added), list(added.values()), usemask=False)
    if library(data) == "pandas":
        return data.assign(**added)
    if library(data) == "pyarrow":
        for name, values in added.items():
            data = data.append_column(name, sys.modules["pyarrow"].array(values))
        return data
    import narwhals

    frame = narwhals.from_native(data, eager_only=True)
    backend = narwhals.get_native_namespace(frame)
    series = [narwhals.new_series(name, values, backend=backend) for name, values in added.items()]
    return frame.with_columns(*series).to_native()


def _apply_to_relation(request: Request, relation: Any) -> Any:
    """Decide in SQL, because a second run of the query may give its rows in another order."""
    from faircut.policy.sql.engines import DuckDB
    from faircut.read.formats.arrow import Relation, relation_errors

    request, sql = request.for_header(relation.columns), DuckDB()
    positions = find_columns(relation.columns, request.needed, "The relation")
    with relation_errors():
        Relation(relation).check_single_values(list(positions.values()))
        if request.where:
            relation = relation.filter(request.where_sql(sql, relation.columns, "error"))
        expressions = request.sql(sql, relation.columns)
        undecided = Relation(relation.filter(f"({expressions[0]}) IS NULL").limit(1))
        for row in undecided.batches(list(positions.values())):
            request.refuse(dict(zip(positions, row, strict=True)), "In the relation")
        added = [f"coalesce({value}, error({sql.text(_UNDECIDED)}))" for value in expressions]
        if request.reviews:
            added[0] = f"nullif({added[0]}, {REVIEW})"
        pairs = zip(added, map(sql.name, request.added), strict=True)
        return relation.project(", ".join(["*", *map(" AS ".join, pairs)]))


def _apply_to_spark(request: Request, frame: Any) -> Any:
    """Add the decisions as expressions, after one pass that looks for undecidable rows.

    A stream cannot be searched and a table can change, so the expression also fails the job
    when it meets such a row.
    """
    from pyspark.sql import functions as F

    from faircut.read.spark import PLACE, SQL, fetch, spark_frame

    frame = spark_frame(frame)
    if request.where:
        frame = frame.where(request.where_sql(SQL, frame.columns, "raise_error"))
    request = request.for_header(frame.columns)
    added = [F.expr(sql) for sql in request.sql(SQL, frame.columns)]
    if not frame.isStreaming:
        positions = find_columns(frame.columns, request.needed).values()
        chosen = (f"{SQL.name(frame.columns[at])} AS c{at}" for at in positions)
        undecided = frame.where(added[0].isNull()).selectExpr(*chosen).limit(1)
        cells = list((fetch(undecided, 1) or {}).values())
        if len(cells[0]):
            request.refuse(dict(zip(request.needed, cells, strict=True)), PLACE)
    failure = F.raise_error(str(_UNDECIDED))
    added = [F.coalesce(column, failure) for column in added]
    if request.reviews:
        added[0] = F.nullif(added[0], F.lit(REVIEW))
    named = zip(added, request.added, strict=True)
    return frame.select("*", *(column.alias(name) for column, name in named))


def write_table(table: Any, out: PathLike) -> None:
    """Write a frame or a relation with its own library."""
    output, kind = OutputFile.named(out), library(table)
    if kind not in ("pandas", "polars", "pyarrow", "duckdb") or (
        kind != "duckdb" and (output.compressed or output.separator() != ",")
    ):
        raise InputError(
            "--out writes a pandas, Polars or Arrow frame as .csv or .parquet, and a file or a "
            "DuckDB relation in any format. Leave it out, and write the table that is returned."
        )
    with written_whole(out) as partial:
        if kind == "duckdb":
            _write_relation(table, partial, output)
            return
        try:
            _write_frame(table, partial, output)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # Each library has its own errors for a type it cannot write.
            problem = Message(
                "Cannot write {file}: {reason}. Leave --out out, and write the table that is "
                "returned.",
                file=out,
                reason=reason_of(error),
            )
            raise InputError(problem) from error


def _write_relation(relation: Any, path: Path, output: OutputFile) -> None:
    from faircut.read.formats.arrow import relation_errors, rows_per_group

    with relation_errors():
        if output.parquet:
            relation.write_parquet(str(path), row_group_size=rows_per_group(len(relation.columns)))
        else:
            compression = "gzip" if output.compressed else "none"
            relation.write_csv(str(path), sep=output.separator(), compression=compression)


def _write_frame(table: Any, path: Path, output: OutputFile) -> None:
    import narwhals

    if library(table) == "pandas":
        index = table.index
        # Row numbers are not data, and an index that repeats columns adds nothing.
        numbered = index.names == [None] and index.dtype.kind in "iu"
        repeated = all(name in table.columns for name in index.names)
        if output.parquet:
            table.to_parquet(path)
        else:
            table.to_csv(path, index=not (numbered or repeated))
        return
    whole = sys.modules["pyarrow"].table(table) if library(table) == "pyarrow" else table
    frame = narwhals.from_native(whole).lazy().collect()
    (frame.write_parquet if output.parquet else frame.write_csv)(path)
