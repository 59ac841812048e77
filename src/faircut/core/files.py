"""Output files that are written whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from faircut.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output path that cannot be written, before any work is spent on it."""
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(
            "Cannot write {path}: the folder {folder} does not exist.",
            path=target,
            folder=target.parent,
        )
    if target.exists() and not target.is_file():
        raise InputError("Cannot write {path}: it is not a regular file.", path=target)
    for source in filter(Path.exists, map(Path, inputs)):
        if target.exists() and target.samefile(source):
            raise InputError(
                "Will not write over the input {path}. Choose another name.", path=target
            )
        if source.resolve() in target.resolve().parents:
            raise InputError(
                "Will not write {path} into the input folder {folder}, where it would be read as "
                "data. Choose another place.",
                path=target,
                folder=source,
            )


@contextmanager
def written_whole(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """A temporary path that takes the place of `path` if the block ends without error."""
    check_output(path, inputs)
    target = Path(path).resolve()
    partial = target.with_name(f".faircut-{secrets.token_hex(6)}.part")
    try:
        try:
            yield partial
            with partial.open("r+b") as finished:
                os.fsync(finished.fileno())  # a full disk may show only now
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            "Cannot write {path}: {reason}.", path=path, reason=error.strerror or error
        ) from error
