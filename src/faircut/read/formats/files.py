"""Find the files that paths name."""

import glob
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from faircut.core.counts.tally_file import MAGIC
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.messages import Message
from faircut.read.workspace import Workspace

# These tables keep superseded rows in their files. Each has its own records beside them.
_VERSIONED = {
    "_delta_log": "a Delta",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json": "an Iceberg",
}


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    # A folder such as `year=2026/` gives its files a column with that value.
    partition: dict[str, str] = field(default_factory=dict)
    # Spark leaves an empty file in its folder for a partition with no rows.
    in_folder: bool = False

    def first_bytes(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                return file.read(64)
        except OSError as error:
            raise InputError(
                "Cannot read {file}: {reason}.", file=self.name, reason=error.strerror
            ) from None

    @property
    def is_tally(self) -> bool:
        return self.first_bytes().startswith(MAGIC)


def path_of(given: PathLike) -> Path:
    return Path(given).expanduser() if os.fspath(given).startswith("~/") else Path(given)


def list_files(paths: Sequence[PathLike], workspace: Workspace) -> list[File]:
    """List the files that the paths name. A pipe is copied, since files are read repeatedly."""
    files: list[File] = []
    for given in [os.fspath(path) for path in paths]:
        path = path_of(given)
        try:
            if given == "-":
                files.append(File(_copy_to_file(sys.stdin.buffer, workspace), "standard input"))
            elif not given or not path.exists():
                entry = (
                    partial(
                        Message,
                        "There is no file {file!r}. Download it first: faircut never uses the "
                        "network.",
                    )
                    if "://" in given
                    else partial(Message, "There is no file {file!r}.")
                )
                raise InputError(entry(file=given[:300]))
            elif path.is_dir():
                files += folder_files(path)
            elif path.is_file():
                files.append(File(path, given if len(paths) > 1 else path.name))
            elif path.is_fifo():
                with path.open("rb") as pipe:
                    files.append(File(_copy_to_file(pipe, workspace), given))
            else:
                raise InputError("{file} is not a file, a folder or a pipe.", file=given)
        except OSError as error:
            raise InputError(
                "Cannot read {file}: {reason}.", file=given[:300], reason=error.strerror
            ) from None
    if len(files) > 1 or any(file.in_folder for file in files):
        folders = {file.path.resolve().parent for file in files}
        for folder in sorted({above for inside in folders for above in (inside, *inside.parents)}):
            _refuse_versioned(folder)
    seen: dict[Path, File] = {}
    for file in files:
        if seen.setdefault(file.path.resolve(), file) is not file:
            raise InputError(
                "{file} is given twice, so its rows would count twice.", file=file.name
            )
    return files


def _copy_to_file(stream: IO[bytes], workspace: Workspace) -> Path:
    with workspace.new_file() as copy:
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)


def _refuse_versioned(folder: Path) -> None:
    for records, kind in _VERSIONED.items():
        if glob.glob(records, root_dir=folder):
            raise InputError(
                "{folder} is {kind} table, whose files also hold deleted rows. Read it with Spark "
                "or DuckDB and pass the frame.",
                folder=folder,
                kind=kind,
            )


def folder_files(folder: Path) -> list[File]:
    def refuse(error: OSError) -> None:
        raise error

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        # Engines keep their own notes under names that begin with a dot or an underscore.
        folders[:] = sorted(name for name in folders if name[0] not in "._" or "=" in name)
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
            if name[0] not in "._"
        ]
    if not files:
        raise InputError("The folder {folder} holds no data files.", folder=folder)
    if len({file.is_tally for file in files}) > 1:
        raise InputError(
            "The folder {folder} holds both tallies and rows, which may count the same people "
            "twice. Name the files to read.",
            folder=folder,
        )
    return files
