"""Read the files of SAS, SPSS and Stata, with their value labels and their dates."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from faircut.core.errors import InputError, reason_of
from faircut.core.periods import Period
from faircut.read.columns import count_matches
from faircut.read.formats.files import File
from faircut.read.formats.table import Batch, InputTable, as_written
from faircut.read.options import ReadOptions

_BATCH_CELLS = 2_000_000
# pyreadstat knows only the commonest formats of days and of moments. These are the others.
_DAY_FORMAT = re.compile(
    "%-?t?d.*|(MONYY|YYMON|MMYY|YYMM|YYQ|YEAR|MMDDYY|DDMMYY|DATE(?!TIME|AMPM)|WORDDAT|WEEKDAT|"
    "WEEK[UVW]|JULIAN|NLDATE|MOYR|QYR|WKYR)[A-Z]*[0-9.]*"
)
_MOMENT_FORMAT = re.compile("%-?t[cC].*|(DATETIME|DATEAMPM|NLDATM|DT[DMWY])[A-Z]*[0-9.]*")
# These formats show a period. SAS and SPSS store one of its days, and Stata counts from 1960.
_PERIOD_FORMATS: dict[str, Callable[[Any], object]] = {
    "MONYY|YYMON|MMYY|YYMM(?!DD)|MOYR": lambda day: Period.around(day, "month").name,
    "YYQ|QYR": lambda day: Period.around(day, "quarter").name,
    "%-?th": lambda count: f"{1960 + count // 2:.0f}-H{count % 2 // 1 + 1:.0f}",
    "%-?tq": lambda count: f"{1960 + count // 4:.0f}-Q{count % 4 // 1 + 1:.0f}",
    "%-?tm": lambda count: f"{1960 + count // 12:.0f}-{count % 12 // 1 + 1:02.0f}",
    "%-?tw": lambda count: date(int(1960 + count // 52), 1, 1) + timedelta(weeks=count % 52),
}


class StatisticalFile(InputTable):
    """A value is read as its program shows it, but not as a label where a number is needed."""

    unit = "observation"

    def __init__(self, file: File, kind: str, reader: str, options: ReadOptions) -> None:
        super().__init__(file.name)
        try:
            import pyreadstat
        except ImportError:
            raise InputError(
                "{file} is {kind}. To read it, run: pip install 'faircut[stats]'",
                file=file.name,
                kind=kind,
            ) from None
        self._library, self._path, self._reader = pyreadstat, file.path, reader
        self._encoding = {"encoding": options.encoding} if reader != "read_por" else {}
        _, about = self._read(reader, file.path, metadataonly=True)
        self.header, self._rows = list(about.column_names), about.number_rows
        self._types, self._formats = about.readstat_variable_types, about.original_variable_types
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
            reason = reason_of(error)
            raise InputError("Cannot read {file}: {why}.", file=self.name, why=reason) from None

    def _catalogue_labels(self, formats: Mapping[str, str]) -> dict[str, dict[object, str]]:
        """SAS keeps the labels in another file, under the table's name or else as `formats`."""
        paths = (self._path.with_suffix(".sas7bcat"), self._path.with_name("formats.sas7bcat"))
        path = next(filter(Path.is_file, paths), None)
        if path is None or self._reader not in ("read_sas7bdat", "read_xport"):
            return {}
        labels = self._read("read_sas7bcat", path)[1].value_labels
        return {column: labels[name] for column, name in formats.items() if name in labels}

    def batches(self, positions: Sequence[int], stored: bool = False) -> Iterator[list[Any]]:
        """A copy takes the `stored` cells, with the codes for a missing value and whole dates."""
        names = [self.header[at] for at in positions]
        formats = [form for name in names if (form := self._formats.get(name))]
        options: dict[str, object] = {
            "usecols": names,
            "extra_date_formats": list(filter(_DAY_FORMAT.fullmatch, formats)),
            "extra_datetime_formats": list(filter(_MOMENT_FORMAT.fullmatch, formats)),
        }
        if stored and self._reader in ("read_sav", "read_dta", "read_sas7bdat"):
            options["user_missing"] = True
        start, size = 0, _BATCH_CELLS // len(names)
        while self._rows is None or start < self._rows:
            columns, _ = self._read(
                self._reader, self._path, row_offset=start, row_limit=size, **options
            )
            if rows := len(columns[names[0]]):
                yield [self._cells(name, columns[name], stored) for name in names]
            if rows < size:
                return
            start += size

    def _cells(self, name: str, cells: list[Any], stored: bool) -> Any:
        if labels := self._labels.get(name):
            cells = [labels.get(cell, cell) for cell in cells]
        if stored and self._types[name] != "string":  # SAS and Stata call their codes .a to .z.
            letters = {cell for cell in cells if isinstance(cell, str)} - {*(labels or {}).values()}
            cells = [f".{cell}" if cell in letters else cell for cell in cells]
        for pattern, shown in _PERIOD_FORMATS.items():
            if re.match(pattern, self._formats.get(name) or ""):
                kind = int | float if stored else int | float | date
                return [shown(cell) if isinstance(cell, kind) else cell for cell in cells]
        if self._types[name] == "float":  # This is Stata's usual type, and 0.82 stays 0.82.
            if all(isinstance(cell, float | None) for cell in cells):
                return np.array(cells, np.float32)
            return [np.float32(cell) if isinstance(cell, float) else cell for cell in cells]
        return cells

    def copies(self, positions: Sequence[int]) -> Iterator[Batch]:
        every = range(len(self.header))
        for read, stored in zip(self.batches(every), self.batches(every, stored=True), strict=True):
            yield Batch([read[at] for at in positions], as_written(stored))

    def look_for_totals(self, choice: str | None) -> None:
        """These programs store observations, and print their totals elsewhere."""

    def place(self, row: int) -> str:
        return self.at_line(row + 1)
