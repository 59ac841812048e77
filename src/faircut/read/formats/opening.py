"""Open a file as a table. Its first bytes tell its format, and its extension never does."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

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

# A comment or a fence may come first, and is then refused as the line of JSON that it is not.
_JSON_START = re.compile(
    r'(?:(?:#|//|```).*\n)?\s*(?:(?P<array>\[\s*(?:\]\s*$|\{\s*["}]|\[))|\{\s*["}])'
)
_TEXT_START = 4096
# Each format has a pattern for its first bytes. None may fit the name of a column of text.
_PARQUET, _ZIP, _XLS = (
    rb"PAR1(?![ -~]*[,;|\t\r\n])",
    rb"PK(\x03\x04|\x05\x06)",
    rb"\xd0\xcf\x11\xe0",
)
_ARROW = {rb"ARROW1\0": "ipc", rb"\xff\xff\xff\xff": "stream", rb"ORC.{0,16}[\x00-\x08]": "orc"}
_STATISTICAL = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": ("a Stata file", "read_dta"),
    rb"\$FL[23](?![ -~]{0,30}[,;|\t\r\n])": ("an SPSS file", "read_sav"),
    rb".{40}ASCII SPSS PORT FILE": ("an SPSS file", "read_por"),
    rb"\x00{12}\xc2\xea\x81\x60": ("a SAS file", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("a SAS transport file", "read_xport"),
}
_REFUSED = {
    rb"\x00{12}\xc2\xea\x81\x63": "a SAS catalogue, which holds no rows",
    rb"FEA1\0": "a Feather file of the first version",
    rb"Obj\x01": "an Avro file",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"\xfd7zXZ": "compressed with xz",
    rb"BZh[1-9]1AY": "compressed with bzip2",
    rb"7z\xbc\xaf|Rar!\x1a": "an archive of another kind than zip",
    rb"\x80[\x04\x05]\x95": "a pickle, which is never loaded",
    rb"\x89HDF": "an HDF5 file",
    rb"SQLite format 3": "an SQLite database",
    rb".{8}DUCK\x40": "a DuckDB database",
    rb"%PDF-": "a PDF",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)\b": "XML or HTML",
}


def _open(
    file: File, wanted: Sequence[str], options: ReadOptions, workspace: Workspace | None
) -> InputTable:
    """A file that came out of a zip has no workspace, since it is not unpacked any further."""
    file.refuse_foreign_format()
    start, path, name = file.first_bytes(), file.path, file.name

    def begins_with(patterns: Iterable[bytes]) -> bytes | None:
        return next((pattern for pattern in patterns if re.match(pattern, start, re.DOTALL)), None)

    if begins_with([_XLS, _ZIP]):
        return _open_workbook_or_zip(file, wanted, options, workspace)
    if pattern := begins_with([_PARQUET, *_ARROW]):
        from faircut.read.formats.arrow import ArrowFile, Parquet

        return (
            Parquet(path, name) if pattern == _PARQUET else ArrowFile(path, name, _ARROW[pattern])
        )
    if pattern := begins_with(_STATISTICAL):
        return StatisticalFile(path, name, *_STATISTICAL[pattern], options)
    if pattern := begins_with(_REFUSED):
        raise _unsupported(file, _REFUSED[pattern])
    if json := _JSON_START.match(TextFile(path, name, options.encoding).start(_TEXT_START)):
        keys = [*wanted, *options.optional]
        return (JsonArray if json["array"] else JsonLines)(path, name, options.encoding, keys)
    return Delimited(path, name, wanted, options)


def _open_workbook_or_zip(
    file: File, wanted: Sequence[str], options: ReadOptions, workspace: Workspace | None
) -> InputTable:
    from faircut.read.formats.workbook import Workbook

    if re.match(_XLS, file.first_bytes()):
        return Workbook(file.path, file.name, None, wanted, options)
    with opened_zip(file.path, file.name) as archive:
        entries = set(archive.namelist())
        if "xl/workbook.xml" in entries or {"content.xml", "mimetype"} <= entries:
            return Workbook(file.path, file.name, archive, wanted, options)
        if "xl/workbook.bin" in entries:
            raise _unsupported(file, "a binary Excel workbook (xlsb)")
        if workspace is None:
            raise _unsupported(file, "a zip file inside a zip file")
        unpacked = File(*unpack_table(archive, file.name, workspace))
    return _open(unpacked, wanted, options, None)


def _unsupported(file: File, kind: str) -> InputError:
    return InputError(
        "{file} is {kind}. Save the table as CSV, Parquet, JSON Lines or xlsx.",
        file=file.name,
        kind=kind,
    )


def _open_table(
    file: File, wanted: Sequence[str], options: ReadOptions, workspace: Workspace
) -> InputTable:
    """The `wanted` columns decide the header row, the separator and the sheet."""
    wanted = [name for name in wanted if not count_matches(file.partition, [name])]
    table = _open(file, wanted, options, workspace)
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
        table = _open_table(file, wanted, replace(options, numbers=numbers), workspace)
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
