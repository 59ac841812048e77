"""Parquet files and DuckDB relations, whose columns have types."""

import glob
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from faircut.core.errors import InputError
from faircut.read.engine import Workspace, engine_errors, quoted
from faircut.read.table import BATCH_ROWS, Table

_FLOATS = {"FLOAT": np.float32, "DOUBLE": np.float64}
_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
NATIVE_NUMBERS = ("BOOLEAN", "FLOAT", "DOUBLE", *_INTEGERS, *(f"U{kind}" for kind in _INTEGERS))


def plain_sql(column: str, kind: str) -> tuple[str, str]:
    """A column as a number or as text, which Python's rules for cells then read; and its type."""
    if kind in (*NATIVE_NUMBERS, "VARCHAR"):
        return column, kind
    text = f"CAST({column} AS VARCHAR)"
    if kind.startswith("DECIMAL") and not kind.endswith(",0)"):
        return f"CAST({text} AS DOUBLE)", "DOUBLE"  # the direct cast may be off by one last digit
    if kind.startswith("TIMESTAMP"):
        return f"regexp_replace({text}, ' 00:00:00$', '')", "VARCHAR"
    return (f"decode({column})" if kind == "BLOB" else text), "VARCHAR"


class Typed(Table):
    """A DuckDB relation. `relation` has its columns under the names c0, c1..."""

    def __init__(self, relation: Any, name: str) -> None:
        self.name, self.header = name, list(relation.columns)
        self.types = list(map(str, relation.types))
        renamed = ", ".join(f"#{at + 1} AS c{at}" for at in range(len(self.header)))
        self.relation = relation.project(renamed)

    def check_single_values(self, positions: Sequence[int]) -> None:
        for at in positions:
            if self.types[at].endswith("]") or self.types[at].startswith(("STRUCT", "MAP")):
                raise InputError(
                    f"{self.name}: column {self.header[at]!r} holds {self.types[at][:60]}, not "
                    "single values."
                )

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        plain = [plain_sql(f"c{at}", self.types[at]) for at in positions]
        with engine_errors(self.name):
            result = self.relation.project(", ".join(sql for sql, _ in plain))
            while rows := result.fetchmany(5 * BATCH_ROWS):
                yield [
                    np.array(cells, dtype=_FLOATS[kind]) if kind in _FLOATS else cells
                    for cells, (_, kind) in zip(zip(*rows, strict=True), plain, strict=True)
                ]

    def place(self, row: int) -> str:
        return f"{self.name}, row {row}"

    def size(self) -> float:
        return math.inf


class Parquet(Typed):
    def __init__(self, path: Path, name: str, workspace: Workspace) -> None:
        pattern = quoted(glob.escape(str(path.absolute())))
        source = f"read_parquet({pattern}, hive_partitioning=false)"
        with engine_errors(name):
            super().__init__(workspace.connection.sql(f"FROM {source}"), name)
            schema = workspace.connection.sql(
                f"SELECT name, coalesce(num_children, 0) FROM parquet_schema({pattern})"
            ).fetchall()
        self._source = f"{source} AS t({', '.join(f'c{at}' for at in range(len(self.header)))})"
        # DuckDB renames a column whose name repeats, which would hide that two match.
        self.header, inside = [], 0
        for column, children in schema[1:]:
            if not inside:
                self.header.append(column)
            inside += children - (inside > 0)

    def sql(self) -> tuple[str, list[str]]:
        return self._source, self.types
