"""Look inside a zip file, within limits on what it unpacks to."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from faircut.core.errors import InputError
from faircut.read.limits import ARCHIVE_BYTES
from faircut.read.workspace import Workspace

_ENCRYPTED = 1
# Python unpacks the other methods with no bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@contextmanager
def opened_zip(path: Path, name: str) -> Iterator[zipfile.ZipFile]:
    """Open an archive. An entry never gives more bytes than its `file_size` declares."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            if any(it.flag_bits & _ENCRYPTED or it.compress_type not in _METHODS for it in entries):
                raise InputError(
                    "{file} has a password or an unusual kind of compression. Unpack it first.",
                    file=name,
                )
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError):
        raise InputError(
            "{file} is a damaged or incomplete zip file or workbook.", file=name
        ) from None


def unpack_table(archive: zipfile.ZipFile, name: str, workspace: Workspace) -> tuple[Path, str]:
    """Copy the one file of an archive to the scratch folder, and return its path and its name."""
    files = [
        entry
        for entry in archive.infolist()
        if not entry.is_dir()
        and not any(
            part.startswith((".", "__MACOSX")) for part in PurePosixPath(entry.filename).parts
        )
    ]
    if len(files) != 1:
        names = [entry.filename for entry in files] or ["nothing"]
        raise InputError(
            "{file} must hold one table, but holds {held:few}. Unpack it first.",
            file=name,
            held=names,
        )
    if files[0].file_size > ARCHIVE_BYTES:
        raise InputError(
            "{file} unpacks to more than the limit of {gigabytes} GB. Unpack it first.",
            file=name,
            gigabytes=ARCHIVE_BYTES // 10**9,
        )
    with archive.open(files[0]) as packed, workspace.new_file() as copy:
        shutil.copyfileobj(packed, copy)
    return Path(copy.name), f"{PurePosixPath(files[0].filename).name} in {name}"
