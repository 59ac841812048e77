"""Output files that are written whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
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


@dataclass(frozen=True)
class _Staged:
    """A file that is written under another name, until it takes its place."""

    named: PathLike
    target: Path
    partial: Path


_staged: ContextVar[list[_Staged] | None] = ContextVar("staged", default=None)


@contextmanager
def written_whole(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """A temporary path that takes the place of `path` if the block ends without error."""
    check_output(path, inputs)
    target = Path(path).resolve()
    partial = target.with_name(f".faircut-{secrets.token_hex(6)}.part")
    with written_together() as staged, _writing(path):
        staged.append(_Staged(path, target, partial))
        yield partial
        with partial.open("r+b") as finished:
            os.fsync(finished.fileno())  # A full disk may show only now.
        if target.exists():
            shutil.copymode(target, partial)


@contextmanager
def written_together() -> Iterator[list[_Staged]]:
    """The files of `written_whole` in this block all take their places at its end, or none does."""
    if (outer := _staged.get()) is not None:
        yield outer
        return
    staged: list[_Staged] = []
    token = _staged.set(staged)
    try:
        yield staged
        _put_in_place(staged)
    finally:
        _staged.reset(token)
        for file in staged:
            file.partial.unlink(missing_ok=True)


def _put_in_place(staged: list[_Staged]) -> None:
    """A later file may be locked, so each earlier one keeps a copy of what it replaces."""
    with ExitStack() as copies, ExitStack() as undo:
        for file in staged:
            with _writing(file.named):
                earlier = file.partial.with_suffix(".old")
                if file is not staged[-1] and file.target.exists():
                    copies.callback(earlier.unlink, missing_ok=True)
                    shutil.copy2(file.target, earlier)
                file.partial.replace(file.target)
                if earlier.exists():
                    undo.callback(earlier.replace, file.target)
                elif file is not staged[-1]:
                    undo.callback(file.target.unlink)
        undo.pop_all()


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            "Cannot write {path}: {reason}.", path=path, reason=error.strerror or error
        ) from error
