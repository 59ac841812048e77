"""Find the files that paths name, and copy to a scratch folder those that cannot be read twice."""

import glob
import hashlib
import os
import re
import shutil
import sys
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeAlias
from urllib.parse import unquote

from faircut.core.counts.tally import Tally
from faircut.core.counts.tally_file import MAGIC
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.read import limits

# For each path that a command was given, this is the state of its files when first read.
Stamps: TypeAlias = dict[Path, list[tuple[Path, int, int, int, int]]]

HEAD_BYTES = 1 << 16
# Office and the desktop leave these files about. In a folder, engines also begin theirs with _.
_CLUTTER = re.compile(r"(?i)\.|~\$|(__macosx|desktop\.ini|thumbs\.db|icon\r)$")
# Spark numbers the parts of one job. Two small ones may well hold the same rows.
_SPARK_PART = re.compile(r"part-[0-9]{5}(?=-[-0-9a-f]{36})")
# These tables keep superseded rows in their files. Each has its own records beside them.
_VERSIONED = {
    "_delta_log": "a Delta",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json": "an Iceberg",
}
_ENCRYPTED = 1
# Python unpacks the other methods with no bound on memory.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    # A folder such as `year=2026/` gives its files a column with that value.
    partition: dict[str, str] = field(default_factory=dict)
    # Spark leaves an empty file in its folder for a partition with no rows.
    in_folder: bool = False
    copy_of: str | None = None  # An earlier file of this name holds the same bytes.

    @contextmanager
    def opened(self) -> Iterator[Any]:
        with _reading(self.name), self.path.open("rb") as file:
            yield file

    def first_bytes(self, count: int = 64) -> bytes:
        with self.opened() as file:
            return bytes(file.read(count))

    def sha256(self) -> str:
        with self.opened() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @property
    def is_tally(self) -> bool:
        return self.first_bytes().startswith(MAGIC)

    def refuse_copy(self) -> None:
        """Call this if the file has rows. Files without any are often alike, and do no harm."""
        if self.copy_of is not None:
            raise InputError(
                "{file} is an exact copy of {original}, so its rows would count twice. Leave one "
                "out. If they are different people, put both sets of rows in one file.",
                file=self.name,
                original=self.copy_of,
            )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        why = error.strerror or str(error)
        raise InputError("Cannot read {file}: {why}.", file=name, why=why) from None


def sources_of(data: object) -> list[PathLike | Tally] | None:
    """List the paths and tallies that the data consist of, or return None for a frame."""
    items: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    named = all(isinstance(item, str | os.PathLike | Tally) for item in items)
    return items if named else None


def given_paths(data: object) -> list[PathLike]:
    return [item for item in sources_of(data) or () if not isinstance(item, Tally)]


def path_of(given: PathLike) -> Path:
    return Path(given).expanduser() if os.fspath(given).startswith("~/") else Path(given)


def list_files(paths: Sequence[PathLike], scratch: ExitStack) -> list[File]:
    """List the files that the paths name. A pipe is copied, since files are read repeatedly."""
    files: list[File] = []
    for given in [os.fspath(path) for path in paths]:
        with _reading(given[:300]):
            files += _files_at(given, scratch, alone=len(paths) == 1)
    if len(files) == 1 and not files[0].in_folder:
        return files
    folders = {file.path.resolve().parent for file in files}
    for folder in sorted({above for inside in folders for above in (inside, *inside.parents)}):
        _refuse_versioned(folder)
    for _, again, *_ in _alike(files, lambda file: file.path.resolve()):
        raise InputError("{file} is given twice, so its rows would count twice.", file=again.name)
    files = _with_copies_marked(files)
    for file in files:
        if file.copy_of and file.is_tally:
            file.refuse_copy()
    return files


def _files_at(given: str, scratch: ExitStack, *, alone: bool) -> list[File]:
    path = path_of(given)
    if given == "-":
        return [File(_copied(sys.stdin.buffer, scratch), "standard input")]
    if not given or not path.exists():
        advice = " Download it first: faircut never uses the network." if "://" in given else ""
        raise InputError("There is no file {file!r}.{advice}", file=given[:300], advice=advice)
    if path.is_file():
        return [File(path, path.name if alone else given)]
    if path.is_fifo():
        with path.open("rb") as pipe:
            return [File(_copied(pipe, scratch), given)]
    if not path.is_dir():
        raise InputError("{file} is not a file, a folder or a pipe.", file=given)
    files = folder_files(path)
    if not files:
        raise InputError("The folder {folder} holds no data files.", folder=path)
    if len({file.is_tally for file in files}) > 1:
        raise InputError(
            "The folder {folder} holds both tallies and rows, which may count the same people "
            "twice. Name the files to read.",
            folder=path,
        )
    return files


def _copied(stream: IO[bytes], scratch: ExitStack) -> Path:
    """The copy lasts until `scratch` is closed. If it fails, the input is not to blame."""
    try:
        folder = TemporaryDirectory(prefix="faircut-", ignore_cleanup_errors=True)
        path = Path(scratch.enter_context(folder), "copy")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
    except OSError as error:
        raise InputError("Cannot write a temporary file: {why}.", why=error.strerror) from None
    return path


def folder_files(folder: Path) -> list[File]:
    def refuse(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = sorted(name for name in folders if "=" in name or _is_data(name))
        _refuse_versioned(Path(parent))
        inside = Path(parent).relative_to(folder)
        pairs = [part.partition("=") for part in inside.parts if "=" in part]
        partition = {
            unquote(column): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for column, _, value in pairs
        }
        files += [
            File(Path(parent, name), str(folder.name / inside / name), partition, in_folder=True)
            for name in sorted(names)
            if _is_data(name)
        ]
    return files


def _is_data(name: str) -> bool:
    return not (name.startswith("_") or _CLUTTER.match(name))


def _refuse_versioned(folder: Path) -> None:
    for records, kind in _VERSIONED.items():
        if glob.glob(records, root_dir=folder):
            raise InputError(
                "{folder} is {kind} table, whose files also hold deleted rows. Read it with Spark "
                "or DuckDB and pass the frame.",
                folder=folder,
                kind=kind,
            )


def _with_copies_marked(files: list[File]) -> list[File]:
    """Only files that agree in size and in their first bytes are read to their end."""

    def outline(file: File) -> Hashable:
        start, part = file.first_bytes(HEAD_BYTES), _SPARK_PART.match(file.path.name)
        return hash(start), file.path.stat().st_size, *file.partition.items(), part and part[0]

    originals = {
        copy.path: original.name
        for similar in _alike(files, outline)
        for original, *copies in _alike(similar, File.sha256)
        for copy in copies
    }
    return [replace(file, copy_of=originals.get(file.path)) for file in files]


def _alike(files: Iterable[File], key: Callable[[File], Hashable]) -> list[list[File]]:
    """List the sets of two or more files that have the same key."""
    sets = defaultdict(list)
    for file in files:
        sets[key(file)].append(file)
    return [alike for alike in sets.values() if len(alike) > 1]


@contextmanager
def unchanged(paths: Sequence[PathLike], stamps: Stamps) -> Iterator[None]:
    """Refuse files that change during the block, or that changed since `stamps` last saw them.

    A file that is still being written also gives errors that mislead, so this one comes first.
    """

    def check() -> None:
        for path in (path_of(given) for given in paths if os.fspath(given) not in ("-", "")):
            now = _stamp(path)
            if stamps.setdefault(path, now) != now:
                raise InputError(
                    "{file} changed while it was being read, so the counts may mix two versions. "
                    "Run this again when nothing writes to it.",
                    file=path,
                ) from None

    check()
    try:
        yield
    except Exception:
        check()
        raise
    check()


def _stamp(path: Path) -> list[tuple[Path, int, int, int, int]]:
    try:
        inside = [file.path for file in folder_files(path)] if path.is_dir() else [path]
        states = {file: file.stat() for file in inside if file.is_file()}
    except OSError:
        return []  # Listing the files will say what is wrong.
    return [
        (file, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)
        for file, state in states.items()
    ]


@contextmanager
def opened_zip(file: File) -> Iterator[zipfile.ZipFile]:
    """Open an archive. An entry never gives more bytes than its `file_size` declares."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            for entry in archive.infolist():
                if entry.flag_bits & _ENCRYPTED or entry.compress_type not in _ZIP_METHODS:
                    raise InputError(
                        "{file} has a password or an unusual kind of compression. Unpack it first.",
                        file=file.name,
                    )
                entry.filename = entry.filename.replace("\\", "/")  # .NET used to write these.
                archive.NameToInfo[entry.filename] = entry
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError):
        raise InputError(
            "{file} is a damaged or incomplete zip file or workbook.", file=file.name
        ) from None


def unpack_table(archive: zipfile.ZipFile, name: str, scratch: ExitStack) -> File:
    """Copy the one file of an archive to the scratch folder."""
    entries = [
        entry
        for entry in archive.infolist()
        if not entry.is_dir() and not any(map(_CLUTTER.match, entry.filename.split("/")))
    ]
    if len(entries) != 1:
        raise InputError(
            "{file} must hold one table, but holds {held:few}. Unpack it first.",
            file=name,
            held=[entry.filename for entry in entries] or ["nothing"],
        )
    if entries[0].file_size > limits.ARCHIVE_BYTES:
        raise InputError(
            "{file} unpacks to more than the limit of {gigabytes} GB. Unpack it first.",
            file=name,
            gigabytes=limits.ARCHIVE_BYTES // 10**9,
        )
    with archive.open(entries[0]) as packed:
        return File(
            _copied(packed, scratch), f"{PurePosixPath(entries[0].filename).name} in {name}"
        )
