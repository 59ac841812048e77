"""The SHA-256 of each input file, so that a signed result can be tied to its data."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message
from faircut.read.formats.files import folder_files, path_of
from faircut.read.source import describe, given_paths
from faircut.schema.impact import InputFile


def checksums(data: object) -> list[InputFile]:
    """Names hold no folders above those that were given, since the result gets passed on."""
    paths = given_paths(data)
    found = [one for path in paths for one in _of_path(os.fspath(path))]
    tallies = (
        [one for one in data if isinstance(one, Tally)] if isinstance(data, list | tuple) else []
    )
    for held in tallies if paths else [data]:
        found.append(
            InputFile(
                name=describe(held),
                sha256=None,
                reason=Message("it is not a file"),
            )
        )
    return found


def _of_path(given: str) -> Iterator[InputFile]:
    path = path_of(given)
    if given != "-" and path.is_dir():
        yield from (_of_file(file.path, file.name) for file in folder_files(path))
    elif given != "-" and path.is_file():
        yield _of_file(path, path.name)
    else:
        yield InputFile(
            name=describe(given),
            sha256=None,
            reason=Message("it is a stream, not a file"),
        )


def _of_file(path: Path, name: str) -> InputFile:
    try:
        with path.open("rb") as file:
            return InputFile(name=name, sha256=hashlib.file_digest(file, "sha256").hexdigest())
    except OSError as error:
        raise InputError(
            "Cannot read {file}: {reason}.", file=name, reason=error.strerror
        ) from None
