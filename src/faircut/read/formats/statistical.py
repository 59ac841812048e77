"""Read the files of SAS, SPSS and Stata, with their value labels."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from faircut.core.errors import InputError
from faircut.read.columns import count_matches
from faircut.read.formats.table import InputTable, Record, optional_library
from faircut.read.options import ReadOptions

_BATCH_CELLS = 2_000_000
_MANY_ROWS = 100_000  # Above this, DuckDB counts the rows, so that they need not fit in memory.


class StatisticalFile(InputTable):
    """A labelled value is read as its label, except in a column that is needed as numbers."""

    unit = "observation"

    def __init__(self, path: Path, name: str, kind: str, reader: str, options: ReadOptions) -> None:
        super().__init__(name)
        self._library = optional_library("pyreadstat", "stats", name, kind)
        self._path, self._reader = path, reader
        self._encoding = {"encoding": options.encoding} if reader != "read_por" else {}
        _, about = self._read(reader, path, metadataonly=True)
        self.header, self._rows = list(about.column_names), about.number_rows
        self._types = about.readstat_variable_types
        labels = about.variable_value_labels or self._catalogue_labels(about.variable_to_label)
        self._labels = {
            column: labels[column]
            for column in labels
            if not count_matches(options.numbers, [column])
        }

    def _read(self, reader: str, path: Path, **options: object) -> Any:
        errors = (self._library.ReadstatError, self._library.PyreadstatError)
        try:
            read = getattr(self._library, reader)
            return read(str(path), output_format="dict", **self._encoding, **options)
        except (*errors, ValueError, OverflowError) as error:
            reason = str(error)[:300].rstrip(".")
            raise InputError(
                "Cannot read {file}: {reason}.", file=self.name, reason=reason
            ) from None

    def _catalogue_labels(self, formats: Mapping[str, str]) -> dict[str, dict[object, str]]:
        """SAS keeps the labels in another file, under the table's name or else as `formats`."""
        paths = (self._path.with_suffix(".sas7bcat"), self._path.with_name("formats.sas7bcat"))
        path = next(filter(Path.is_file, paths), None)
        if path is None or self._reader not in ("read_sas7bdat", "read_xport"):
            return {}
        labels = self._read("read_sas7bcat", path)[1].value_labels
        return {column: labels[name] for column, name in formats.items() if name in labels}

    def batches(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        names = [self.header[at] for at in positions]
        start, size = 0, _BATCH_CELLS // len(names)
        while self._rows is None or start < self._rows:
            columns, _ = self._read(
                self._reader, self._path, usecols=names, row_offset=start, row_limit=size
            )
            if rows := len(columns[names[0]]):
                yield [self._cells(name, columns[name]) for name in names]
            if rows < size:
                return
            start += size

    def _cells(self, name: str, cells: list[Any]) -> Any:
        if labels := self._labels.get(name):
            return [labels.get(cell, cell) for cell in cells]
        if self._types[name] == "float" and all(isinstance(it, float | None) for it in cells):
            return np.array(cells, np.float32)  # This is Stata's usual type, and 0.82 stays 0.82.
        return cells

    def all_records(self) -> Iterator[Record]:
        batches = self.batches(range(len(self.header)))
        return enumerate((row for columns in batches for row in zip(*columns, strict=True)), 1)

    def look_for_totals(self, choice: str | None) -> None:
        """These programs store observations, and print their totals elsewhere."""

    def place(self, row: int) -> str:
        return self.at_line(row + 1)

    def size(self) -> float:
        return np.inf if (self._rows or 0) > _MANY_ROWS else 0
