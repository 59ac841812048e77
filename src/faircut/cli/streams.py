"""Results go to standard output; notes, progress and errors go to standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from faircut.core.errors import InputError

_SECONDS_BEFORE_PROGRESS = 0.5


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour() -> bool:
    return is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")


def bold(text: str) -> str:
    return f"\x1b[1m{text}\x1b[0m" if wants_colour() else text


def show(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        _abandon(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise
        raise InputError("Cannot write the output: {reason}.", reason=error.strerror) from error


def tell(text: str) -> None:
    if text and sys.stderr is not None:
        try:
            print(text, file=sys.stderr, flush=True)
        except OSError:
            _abandon(sys.stderr)


def _abandon(stream: TextIO) -> None:
    """Keep Python from flushing a broken stream again at exit, and complaining."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def progress_shown() -> Iterator[None]:
    """A bar for reading and a status line for solving, on a terminal and for long work only."""
    if not is_terminal(sys.stderr):
        yield
        return
    from threading import Timer

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from faircut.api.source import on_reading, on_solving
    from faircut.show.printable import printable

    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    reading = progress.add_task("Reading", total=1, visible=False)
    solving = progress.add_task("", total=None, visible=False)

    def read(share: float) -> None:
        progress.update(reading, completed=share, visible=share < 1)

    def solve(status: str) -> None:
        progress.update(reading, visible=False)
        progress.update(solving, description=printable(status), visible=True)

    reading_token, solving_token = on_reading.set(read), on_solving.set(solve)
    timer = Timer(_SECONDS_BEFORE_PROGRESS, progress.start)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if progress.live.is_started:
            progress.stop()
        on_reading.reset(reading_token)
        on_solving.reset(solving_token)
