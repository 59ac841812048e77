"""Run the embedded DuckDB offline, quietly and within a fixed amount of memory."""

import errno
import glob
import json
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from faircut.core.errors import InputError

_MEGABYTES = 700  # Beyond this, work spills to the scratch folder.
_MOST_THREADS = 8
_WIDE = 100  # Past this many columns, their buffers outweigh the rows.
_FAILED_WRITE = re.compile(
    r"Could not (write|fsync|truncate) file|Failed to create directory|No space left on device"
    r'|Cannot open file "[^"]*\.part"'
)


class Workspace:
    """This makes a scratch folder and a connection on first use, and `close` removes them."""

    def __init__(self) -> None:
        self._files = 0

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="faircut-", ignore_cleanup_errors=True)

    def new_path(self) -> Path:
        self._files += 1
        return Path(self._folder.name, str(self._files))

    @contextmanager
    def new_file(self) -> Iterator[BinaryIO]:
        """Open a scratch file for writing. If that fails, the input is not to blame."""
        try:
            with self.new_path().open("wb") as file:
                yield file
        except OSError as error:
            raise InputError(
                "Cannot write a temporary file: {reason}.", reason=error.strerror
            ) from None

    @cached_property
    def connection(self) -> Any:
        import duckdb

        connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "memory_limit": f"{_MEGABYTES}MB",
                "temp_directory": str(self.new_path()),
                "threads": min(os.cpu_count() or 1, _MOST_THREADS),
            }
        )
        connection.execute("SET enable_external_file_cache = false; SET TimeZone = 'UTC'")
        # In a notebook without ipywidgets there is no bar, and DuckDB refuses every such setting.
        with suppress(duckdb.Error):
            connection.execute("SET enable_progress_bar = false")
        return connection

    def allow_for(self, *, columns: int) -> None:
        """Make room to copy a wide table. Each thread holds buffers for each column."""
        if columns > _WIDE:
            limit = _MEGABYTES + 3 * columns
            self.connection.execute(f"SET threads = 1; SET memory_limit = '{limit}MB'")

    def close(self) -> None:
        if "connection" in vars(self):
            self.connection.close()
        if "_folder" in vars(self):
            self._folder.cleanup()

    @contextmanager
    def reporting(self, progress: Callable[[float], None] | None) -> Iterator[None]:
        """Report the progress of the query that runs inside the block."""
        if progress is None or "connection" not in vars(self):
            yield
            return
        # Only the command line comes here. In a notebook these settings would need ipywidgets.
        self.connection.execute(
            "SET enable_progress_bar_print = false; SET enable_progress_bar = true; "
            "SET progress_bar_time = 0"
        )
        done = threading.Event()

        def watch() -> None:
            while not done.wait(0.1):
                if (percent := self.connection.query_progress()) >= 0:
                    progress(min(percent / 100, 1.0))

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
        progress(1.0)


class EngineError(InputError):
    """DuckDB could not read something."""


@contextmanager
def engine_errors(name: str) -> Iterator[None]:
    """Raise DuckDB's errors as EngineError, but an interrupt or a full disk as Python does."""
    import duckdb

    try:
        yield
    except (duckdb.Error, RuntimeError, UnicodeDecodeError) as error:
        reason = _reason(error)
        if isinstance(error, duckdb.InterruptException) or reason == "Query interrupted":
            raise KeyboardInterrupt from None
        if _FAILED_WRITE.search(reason):
            raise OSError(errno.EIO, reason.rpartition(": ")[2]) from None
        if isinstance(error, RuntimeError):
            raise
        raise EngineError(
            "Cannot read {file}: {reason}.", file=name, reason=reason[:300].rstrip(".")
        ) from None


def _reason(error: Exception) -> str:
    """Take the sentence out of DuckDB's error, which may hold it inside JSON."""
    text = str(error).strip()
    if inner := re.search(r'"exception_message": ?("(?:[^"\\]|\\.)*")', text):
        text = json.loads(inner[1])
    return re.sub(r"^([\w ]+ Error: )+", "", text.partition("\n")[0])


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_sql(path: Path) -> str:
    """Quote a path so that DuckDB will not take it for a pattern."""
    return quoted(glob.escape(str(path.absolute())))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
