"""The SHA-256 of each input file, so that a signed result can be tied to its data."""

import os

from faircut.core.counts.tally import Tally
from faircut.core.messages import Message
from faircut.read.formats.files import File, Stamps, folder_files, path_of, unchanged
from faircut.read.source import describe, given_paths
from faircut.schema.impact import InputFile


def checksums(data: object, stamps: Stamps) -> list[InputFile]:
    """Names hold no folders above those that were given, since the result gets passed on."""
    paths = given_paths(data)
    with unchanged(paths, stamps):
        found = [checksum for path in paths for checksum in _of_path(os.fspath(path))]
    items = data if isinstance(data, list | tuple) else []
    in_memory = [item for item in items if isinstance(item, Tally)] if paths else [data]
    reason = Message("it is not a file")
    return found + [
        InputFile(name=describe(held), sha256=None, reason=reason) for held in in_memory
    ]


def _of_path(given: str) -> list[InputFile]:
    path = path_of(given)
    if given == "-" or not (path.is_dir() or path.is_file()):
        reason = Message("it is a stream, not a file")
        return [InputFile(name=describe(given), sha256=None, reason=reason)]
    files = folder_files(path) if path.is_dir() else [File(path, path.name)]
    return [InputFile(name=file.name, sha256=file.sha256()) for file in files]
