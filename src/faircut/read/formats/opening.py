"""Open a file by its first bytes, and never by its name."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from faircut.core.errors import InputError
from faircut.read.formats.delimited import Delimited
from faircut.read.formats.files import HEAD_BYTES, File, opened_zip, unpack_table
from faircut.read.formats.json_files import JsonArray, JsonLines
from faircut.read.formats.statistical import StatisticalFile
from faircut.read.formats.table import InputTable, TextFile
from faircut.read.options import ReadOptions

# A comment or a fence may come first, and is then refused as the line of JSON that it is not.
_JSON_START = re.compile(
    r'(?:(?:#|//|```).*\n)?\s*(?:(?P<array>\[\s*(?:\]\s*$|\{\s*["}]|\[))|\{\s*["}])'
)
_TEXT_START = 4096
# Each format has a pattern for its first bytes. None may fit the name of a column of text.
_PARQUET = rb"PAR1(?![ -~]*[,;|\t\r\n])"
_ZIP = rb"PK(\x03\x04|\x05\x06)"
_XLS = rb"\xd0\xcf\x11\xe0"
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
_COMPRESSIONS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# These formats are known by their first bytes under any compression. Each has a way out.
_FOREIGN = {
    rb"RD[ABX][23]\n|[ABX]\n(\0\0\0[\2\3]|[\2\3]\0\0\0|[23]\n[0-9]{6}\n)": (
        "a file of R's objects",
        "In R, load it and save the table with write.csv(table, 'table.csv')",
    ),
    rb"(?i)(\xef\xbb\xbf)?(\s|%[^\n]*+)*+@relation\s": (
        "an ARFF file",
        "Save it as CSV in Weka, or load it with scipy.io.arff.loadarff and pass the table",
    ),
}


def open_file(
    file: File, wanted: Sequence[str], options: ReadOptions, scratch: ExitStack | None
) -> InputTable:
    """The `wanted` columns decide the header row, the separator and the sheet.

    A file that came out of a zip has no `scratch`, since it is not unpacked any further.
    """
    _refuse_foreign_format(file)
    start = file.first_bytes()

    def begins_with(patterns: Iterable[bytes]) -> bytes | None:
        return next((pattern for pattern in patterns if re.match(pattern, start, re.DOTALL)), None)

    if begins_with([_XLS, _ZIP]):
        return _open_workbook_or_zip(file, wanted, options, scratch)
    if pattern := begins_with([_PARQUET, *_ARROW]):
        from faircut.read.formats.arrow import ArrowFile, Parquet

        return Parquet(file) if pattern == _PARQUET else ArrowFile(file, _ARROW[pattern])
    if pattern := begins_with(_STATISTICAL):
        return StatisticalFile(file, *_STATISTICAL[pattern], options)
    if pattern := begins_with(_REFUSED):
        raise _unsupported(file, _REFUSED[pattern])
    if json := _JSON_START.match(TextFile(file, options.encoding).start(_TEXT_START)):
        keys = [*wanted, *options.optional]
        return (JsonArray if json["array"] else JsonLines)(file, options.encoding, keys)
    return Delimited(file, wanted, options)


def _open_workbook_or_zip(
    file: File, wanted: Sequence[str], options: ReadOptions, scratch: ExitStack | None
) -> InputTable:
    from faircut.read.formats.workbook import Workbook

    if re.match(_XLS, file.first_bytes()):
        return Workbook(file, None, wanted, options)
    with opened_zip(file) as archive:
        entries = set(archive.namelist())
        if "xl/workbook.xml" in entries or {"content.xml", "mimetype"} <= entries:
            return Workbook(file, archive, wanted, options)
        if "xl/workbook.bin" in entries:
            raise _unsupported(file, "a binary Excel workbook (xlsb)")
        if scratch is None:
            raise _unsupported(file, "a zip file inside a zip file")
        unpacked = unpack_table(archive, file.name, scratch)
    return open_file(unpacked, wanted, options, None)


def _refuse_foreign_format(file: File) -> None:
    start = file.first_bytes(HEAD_BYTES)
    for mark in [mark for mark in _COMPRESSIONS if start.startswith(mark)]:
        # The reader of the format says what is wrong with a damaged file.
        damage = (OSError, EOFError, zlib.error, lzma.LZMAError)
        with suppress(*damage), _COMPRESSIONS[mark](file.path) as unpacked:
            start = unpacked.read(HEAD_BYTES)
    for pattern, (kind, way_out) in _FOREIGN.items():
        if re.match(pattern, start):
            raise InputError("{file} is {kind}. {way}.", file=file.name, kind=kind, way=way_out)


def _unsupported(file: File, kind: str) -> InputError:
    return InputError(
        "{file} is {kind}. Save the table as CSV, Parquet, JSON Lines or xlsx.",
        file=file.name,
        kind=kind,
    )
