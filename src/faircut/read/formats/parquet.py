"""Read Parquet files and DuckDB relations, whose columns have types."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from faircut.core.errors import InputError
from faircut.read.formats.table import HEAD_ROWS, InputTable
from faircut.read.formats.totals import refuse_last_total
from faircut.read.threads import map_ahead
from faircut.read.workspace import Workspace, engine_errors, path_sql
from faircut.values.distinct import Distinct

_MOST_CODES = 255
_DECIMAL_DIGITS = 38  # DuckDB reads a longer decimal as a float.
_INSTANT = "TIMESTAMP WITH TIME ZONE"
_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
_WHOLE_NUMBERS = ("BOOLEAN", *_INTEGERS, *(f"U{kind}" for kind in _INTEGERS))


def plain_sql(column: str, kind: str) -> tuple[str, str]:
    """Convert a typed column to a number or to text, and return its SQL and its new type."""
    if kind in ("FLOAT", "DOUBLE"):
        # Make NaN NULL. DuckDB answers `isnan` and `=` from Parquet's statistics, which omit NaN.
        return f"CASE WHEN isfinite({column}) OR isinf({column}) THEN {column} END", kind
    if kind == "VARCHAR":
        return f'({column} COLLATE "C")', kind  # Its own collation might merge Peru with Perú.
    if kind in _WHOLE_NUMBERS:
        return column, kind
    text = f"CAST({column} AS VARCHAR)"
    if kind.startswith("DECIMAL") and not kind.endswith(",0)"):
        return f"CAST({text} AS DOUBLE)", "DOUBLE"  # A direct cast may change the last digit.
    if kind == _INSTANT:  # DuckDB would write it in the machine's time zone.
        return f"{_time_text(_in_utc(column))} || '+00:00'", "VARCHAR"
    if kind.startswith("TIMESTAMP"):
        return f"regexp_replace({_time_text(column)}, ' 00:00:00$', '')", "VARCHAR"
    return (f"decode({column})" if kind == "BLOB" else text), "VARCHAR"


def day_sql(column: str, kind: str) -> tuple[str, str]:
    """As `plain_sql`, but a date or a timestamp becomes a date, which is quicker than text."""
    if kind != "DATE" and not kind.startswith("TIMESTAMP"):
        return plain_sql(column, kind)
    return f"CAST({_in_utc(column) if kind == _INSTANT else column} AS DATE)", "DATE"


def files_sql(paths: Iterable[Path]) -> str:
    listed = ", ".join(map(path_sql, paths))
    return f"read_parquet([{listed}], hive_partitioning=false, can_have_nan=true)"


def table_sql(paths: Iterable[Path], width: int) -> str:
    """Call the first file's columns c0, c1... DuckDB finds them in the other files by name."""
    return f"{files_sql(paths)} AS t({', '.join(f'c{at}' for at in range(width))})"


def by_file_sql(values: Iterable[str]) -> str:
    """Give each row of a `table_sql` the value that belongs to its file."""
    return f"[{', '.join(values)}][CAST(t.file_index AS BIGINT) + 1]"


def rows_sql(start: int, stop: int) -> str:
    """Choose some rows of a Parquet file. DuckDB skips to them, where OFFSET would count."""
    return f"t.file_row_number >= {start} AND t.file_row_number < {stop}"


def _time_text(timestamp: str) -> str:
    """Write a timestamp as Python does, with a fraction of 0, 6 or 9 digits."""
    text = f"strftime({timestamp}, '%Y-%m-%d %H:%M:%S.%n')"
    return f"regexp_replace({text}, '([.]0{{9}}|000)$', '')"


def _in_utc(instant: str) -> str:
    return f"make_timestamp(epoch_us({instant}))"


class TypedTable(InputTable):
    """`relation` has the columns under the names c0, c1..."""

    def __init__(self, relation: Any, name: str, workspace: Workspace) -> None:
        self._workspace = workspace
        super().__init__(name)
        self.header = list(relation.columns)
        self.types = list(map(str, relation.types))
        renamed = ", ".join(f"#{at + 1} AS c{at}" for at in range(len(self.header)))
        self.relation = relation.project(renamed)

    def check_single_values(self, positions: Sequence[int]) -> None:
        for at in positions:
            name, kind = self.header[at], self.types[at]
            if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
                raise InputError(
                    "{file}: column {column!r} holds {kind}, not single values.",
                    file=self.name,
                    column=name,
                    kind=kind[:60],
                )

    def head(self, positions: Sequence[int]) -> list[Any]:
        return self._fetch(self.relation.limit(HEAD_ROWS), positions)

    def _fetch(self, rows: Any, positions: Sequence[int]) -> list[Any]:
        plain = [plain_sql(f"c{at}", self.types[at])[0] for at in positions]
        with engine_errors(self.name):
            selected = ", ".join(f"{sql} AS f{at}" for at, sql in enumerate(plain))
            columns = list(rows.project(selected).fetchnumpy().values())
        return columns if len(columns[0]) else []

    def place(self, row: int) -> str:
        return f"{self.name} (rows count from 0), row {row}"

    def size(self) -> float:
        return math.inf


class Relation(TypedTable):
    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        """Read from a copy, because each fetch would run the query again."""
        path = self._workspace.new_path()
        with engine_errors(self.name):
            plain = (f"{plain_sql(f'c{at}', self.types[at])[0]} AS c{at}" for at in positions)
            self.relation.project(", ".join(plain)).write_parquet(str(path))
        return Parquet(path, self.name, self._workspace).batches(range(len(positions)))


class Parquet(TypedTable):
    batch_rows = 500_000

    def __init__(self, path: Path, name: str, workspace: Workspace) -> None:
        pattern, source = path_sql(path), files_sql([path])
        with engine_errors(name):
            super().__init__(workspace.connection.sql(f"FROM {source}"), name, workspace)
            schema = workspace.connection.sql(
                "SELECT name, coalesce(num_children, 0), coalesce(precision, 0) "
                f"FROM parquet_schema({pattern})"
            ).fetchall()
        self._source = table_sql([path], len(self.header))
        # DuckDB renames a column whose name repeats, which would hide that two match.
        self.scanned_names, self.header, inside = self.header, [], 0
        for column, children, _ in schema[1:]:
            if not inside:
                self.header.append(column)
            inside += children - (inside > 0)
        self.rounded = [column for column, _, digits in schema if digits > _DECIMAL_DIGITS]
        self.path, self._read = path, 0.0

    @cached_property
    def row_count(self) -> int:
        with engine_errors(self.name):
            return len(self.relation)

    def batches(self, positions: Sequence[int], coded: Collection[int] = ()) -> Iterator[list[Any]]:
        """`coded` has places among the `positions`. Few texts there come quickly, as codes."""
        plain = [plain_sql(f"c{at}", self.types[at]) for at in positions]
        selected = [sql for sql, _ in plain]
        texts: dict[int, list[str]] = {}
        for place, (sql, kind) in enumerate(plain):
            if place in coded and kind == "VARCHAR" and (few := self._few_texts(sql)):
                texts[place] = few
                selected[place] = f"coalesce(list_position(?, {sql}), 0)::UTINYINT"
        named = ", ".join(f"{sql} AS f{place}" for place, sql in enumerate(selected))

        def fetch(start: int) -> list[Any]:
            rows = rows_sql(start, start + self.batch_rows)
            query = f"SELECT {named} FROM {self._source} WHERE {rows}"
            # The caller may use the connection meanwhile.
            with engine_errors(self.name), self._workspace.connection.cursor() as cursor:
                columns = list(cursor.execute(query, [*texts.values()]).fetchnumpy().values())
            for place, few in texts.items():
                columns[place] = Distinct([None, *few], columns[place])
            return columns

        starts = range(0, self.row_count, self.batch_rows)
        for start, columns in zip(starts, map_ahead(fetch, starts, threads=1), strict=True):
            self._read = min(1, (start + self.batch_rows) / self.row_count)
            yield columns

    def _few_texts(self, sql: str) -> list[str] | None:
        query = f"SELECT DISTINCT {sql} FROM {self._source} ORDER BY 1 LIMIT {_MOST_CODES + 1}"
        with engine_errors(self.name):
            found = self._workspace.connection.sql(query).fetchall()
        return [it for (it,) in found if it is not None] if len(found) <= _MOST_CODES else None

    def look_for_totals(self, choice: str | None) -> None:
        if choice == "keep" or self.types[0] != "VARCHAR":
            return
        last = max(self.row_count - 1, 0)
        for column in self._fetch(self.relation.limit(1, last), [0]):
            refuse_last_total(column[0], self.place(last))

    def fraction_read(self) -> float:
        return self._read

    def sql(self) -> tuple[str, list[str]]:
        return self._source, self.types
