"""Name the kind of file that `apply` writes, and its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.spelling import plain_name
from faircut.read.columns import find_columns
from faircut.read.formats.dataset import DatasetPart
from faircut.read.workspace import identifier

_GROUP_CELLS = 4_000_000
# These name kinds of table that `apply` does not write.
_UNWRITTEN_SUFFIXES = (
    *(".xlsx", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".feather", ".arrow", ".orc"),
    *(".dta", ".sav", ".sas7bdat", ".xpt", ".zip", ".bz2", ".xz", ".zst"),
)


def rows_per_group(columns: int) -> int:
    """A writer of Parquet holds whole row groups in memory, so a wide table gets short ones."""
    return max(2048, min(122_880, _GROUP_CELLS // columns))


@dataclass(frozen=True)
class OutputFile:
    suffix: str
    compressed: bool

    @staticmethod
    def named(out: PathLike) -> "OutputFile":
        name = Path(out).name.lower()
        output = OutputFile(Path(name.removesuffix(".gz")).suffix, name.endswith(".gz"))
        if output.suffix in _UNWRITTEN_SUFFIXES or (output.parquet and output.compressed):
            raise InputError(
                "Cannot write {file}: apply writes .csv or .tsv, also with .gz, and .parquet.",
                file=out,
            )
        return output

    @property
    def parquet(self) -> bool:
        return self.suffix in (".parquet", ".pq")

    def separator(self, of_input: str = ",") -> str:
        if self.suffix == ".tsv":
            return "\t"
        return "," if self.suffix == ".csv" and of_input == "\t" else of_input

    def copy(self, relation: Any, path: Path) -> None:
        """Have DuckDB write the rows."""
        if self.parquet:
            relation.write_parquet(str(path), row_group_size=rows_per_group(len(relation.columns)))
        else:
            compression = "gzip" if self.compressed else "none"
            relation.write_csv(str(path), sep=self.separator(), compression=compression)


def shared_header(parts: Sequence[DatasetPart]) -> tuple[list[str], list[list[int]]]:
    """Return the first part's header, and the positions of those columns in each part."""
    header = [name for name in parts[0].header if name not in parts[0].table.nested]
    orders = []
    for part in parts:
        own = {at: name for at, name in enumerate(part.header) if name not in part.table.nested}
        if list(own.values()) == header:
            orders.append(list(own))
        elif sorted(map(plain_name, own.values())) == sorted(map(plain_name, header)):
            orders.append(list(find_columns(part.header, header, part.table.name).values()))
        else:
            odd = set(map(plain_name, own.values())) ^ set(map(plain_name, header))
            first, second = parts[0].table.name, part.table.name
            columns = ", ".join(sorted(odd))[:200]
            raise InputError(
                "{first} and {second} differ in their columns ({columns}), so they cannot share "
                "one output.",
                first=first,
                second=second,
                columns=columns,
            )
    return header, orders


def select_list(columns: Sequence[str], names: Sequence[str]) -> str:
    """Build a select list, and refuse repeated names, which DuckDB would change."""
    names = [name or f"column_{at + 1}" for at, name in enumerate(names)]
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise InputError(
                "Two columns are called {column:quoted}, so one would lose its name. Rename it.",
                column=name,
            )
        seen.add(name.lower())
    return ", ".join(
        f"{sql} AS {identifier(name)}" for sql, name in zip(columns, names, strict=True)
    )
