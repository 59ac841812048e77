"""Open a file as a table. Its first bytes tell its format, and its extension never does."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from faircut.core.errors import InputError
from faircut.core.formula import has_formula_symbols, parse_formula
from faircut.read.columns import count_matches
from faircut.read.formats.dataset import Part
from faircut.read.formats.delimited import Delimited
from faircut.read.formats.files import File, opened_zip, unpack_table
from faircut.read.formats.json_files import JsonArray, JsonLines
from faircut.read.formats.statistical import StatisticalFile
from faircut.read.formats.table import EmptyFile, InputTable, TextFile
from faircut.read.options import ReadOptions
from faircut.read.workspace import Workspace

_JSON_START = re.compile(r'\s*(?:(?P<array>\[\s*(?:\]\s*$|\{\s*["}]|\[))|\{\s*["}])')
_TEXT_START = 4096


@dataclass(frozen=True)
class _Opening:
    file: File
    wanted: Sequence[str]
    options: ReadOptions
    workspace: Workspace
    kind: str = ""
    unzipped: bool = False

    def table(self) -> InputTable:
        self.file.refuse_foreign_format()
        start = self.file.first_bytes()
        for pattern, kind, read in _FORMATS:
            if re.match(pattern, start, re.DOTALL):
                return read(replace(self, kind=kind))
        return self.text()

    def text(self) -> InputTable:
        path, name, encoding = self.file.path, self.file.name, self.options.encoding
        if json := _JSON_START.match(TextFile(path, name, encoding).start(_TEXT_START)):
            keys = [*self.wanted, *self.options.optional]
            return (JsonArray if json["array"] else JsonLines)(path, name, encoding, keys)
        return Delimited(path, name, self.wanted, self.options)

    def parquet(self) -> InputTable:
        from faircut.read.formats.arrow import Parquet

        return Parquet(self.file.path, self.file.name)

    def arrow(self, form: str) -> InputTable:
        from faircut.read.formats.arrow import ArrowFile

        return ArrowFile(self.file.path, self.file.name, form)

    def xls(self) -> InputTable:
        from faircut.read.formats.workbook import Workbook

        return Workbook(self.file.path, self.file.name, None, self.wanted, self.options)

    def zip(self) -> InputTable:
        from faircut.read.formats.workbook import Workbook

        with opened_zip(self.file.path, self.file.name) as archive:
            entries = set(archive.namelist())
            if "xl/workbook.xml" in entries or {"content.xml", "mimetype"} <= entries:
                return Workbook(self.file.path, self.file.name, archive, self.wanted, self.options)
            if "xl/workbook.bin" in entries:
                return replace(self, kind="a binary Excel workbook (xlsb)").refuse()
            if self.unzipped:
                return replace(self, kind="a zip file inside a zip file").refuse()
            path, name = unpack_table(archive, self.file.name, self.workspace)
        return replace(self, file=File(path, name), unzipped=True).table()

    def refuse(self) -> InputTable:
        raise InputError(
            "{file} is {kind}. Save the table as CSV, Parquet, JSON Lines or xlsx.",
            file=self.file.name,
            kind=self.kind,
        )


def _arrow(form: str) -> Callable[[_Opening], InputTable]:
    return lambda opening: opening.arrow(form)


def _statistical(reader: str) -> Callable[[_Opening], InputTable]:
    return lambda it: StatisticalFile(it.file.path, it.file.name, it.kind, reader, it.options)


# Each format has a pattern for its first bytes, a name for messages, and a reader.
_FORMATS: list[tuple[bytes, str, Callable[[_Opening], InputTable]]] = [
    (rb"PAR1(?![ -~]*[,;|\t\r\n])", "a Parquet file", _Opening.parquet),
    (rb"PK(\x03\x04|\x05\x06)", "a zip file", _Opening.zip),
    (rb"\xd0\xcf\x11\xe0", "an xls workbook", _Opening.xls),
    (rb"ARROW1\0", "a Feather file", _arrow("ipc")),
    (rb"\xff\xff\xff\xff", "an Arrow stream", _arrow("stream")),
    (rb"ORC.{0,16}[\x00-\x08]", "an ORC file", _arrow("orc")),
    (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "a Stata file", _statistical("read_dta")),
    (rb"\$FL[23](?![ -~]{0,30}[,;|\t\r\n])", "an SPSS file", _statistical("read_sav")),
    (rb".{40}ASCII SPSS PORT FILE", "an SPSS file", _statistical("read_por")),
    (rb"\x00{12}\xc2\xea\x81\x60", "a SAS file", _statistical("read_sas7bdat")),
    (rb"HEADER RECORD\*{7}LIB", "a SAS transport file", _statistical("read_xport")),
    (rb"\x00{12}\xc2\xea\x81\x63", "a SAS catalogue, which holds no rows", _Opening.refuse),
    (rb"FEA1\0", "a Feather file of the first version", _Opening.refuse),
    (rb"Obj\x01", "an Avro file", _Opening.refuse),
    (rb"\x28\xb5\x2f\xfd", "compressed with zstd", _Opening.refuse),
    (rb"\xfd7zXZ", "compressed with xz", _Opening.refuse),
    (rb"BZh[1-9]1AY", "compressed with bzip2", _Opening.refuse),
    (rb"7z\xbc\xaf|Rar!\x1a", "an archive of another kind than zip", _Opening.refuse),
    (rb"\x80[\x04\x05]\x95", "a pickle, which is never loaded", _Opening.refuse),
    (rb"\x89HDF", "an HDF5 file", _Opening.refuse),
    (rb"SQLite format 3", "an SQLite database", _Opening.refuse),
    (rb".{8}DUCK\x40", "a DuckDB database", _Opening.refuse),
    (rb"%PDF-", "a PDF", _Opening.refuse),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)\b", "XML or HTML", _Opening.refuse),
]


def open_table(
    file: File, wanted: Sequence[str], options: ReadOptions, workspace: Workspace
) -> InputTable:
    """The `wanted` columns decide the header row, the separator and the sheet."""
    wanted = [name for name in wanted if not count_matches(file.partition, [name])]
    table = _Opening(file, wanted, options, workspace).table()
    if count_matches(table.header, wanted) == len(wanted):  # Otherwise that error comes first.
        table.look_for_totals(options.totals)
        if file.copy_of and next(table.batches([0]), None):
            file.refuse_copy()
    return table


def open_parts(
    files: Sequence[File],
    names: Sequence[str],
    numeric: Collection[str],
    options: ReadOptions,
    workspace: Workspace,
) -> list[Part]:
    """Open the files, and pass over the empty ones in a folder."""
    parts = []
    for file in files:
        try:
            parts.append(_open_part(file, names, numeric, options, workspace))
        except EmptyFile:
            if not file.in_folder or (file is files[-1] and not parts):
                raise
    return parts


def _open_part(
    file: File,
    names: Sequence[str],
    numeric: Collection[str],
    options: ReadOptions,
    workspace: Workspace,
) -> Part:
    """Open a file at the header that holds the names, of which the numeric may be formulas."""

    def opened(wanted: Sequence[str]) -> Part:
        numbers = (*options.numbers, *numeric, *(name for name in wanted if name not in names))
        table = open_table(file, wanted, replace(options, numbers=numbers), workspace)
        return Part(table, file.partition)

    behind = {}
    for name in filter(has_formula_symbols, set(names) & set(numeric)):
        with suppress(InputError):
            behind[name] = list(parse_formula(name).columns)
    if behind:
        with suppress(InputError):  # The second attempt raises what is wrong with the file.
            part = opened(names)
            behind = {
                name: behind[name] for name in behind if not count_matches(part.header, [name])
            }
            if not behind:
                return part
    return opened([column for name in names for column in behind.get(name) or [name]])
