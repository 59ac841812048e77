"""A scratch folder, for the input that must be copied before it can be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import IO

from faircut.core.errors import InputError


class Workspace:
    """This makes a scratch folder on first use, and `close` removes it."""

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="faircut-", ignore_cleanup_errors=True)

    @contextmanager
    def new_file(self) -> Iterator[IO[bytes]]:
        """Open a scratch file for writing. If that fails, the input is not to blame."""
        try:
            with NamedTemporaryFile(dir=self._folder.name, delete=False) as file:
                yield file
        except OSError as error:
            raise InputError(
                "Cannot write a temporary file: {reason}.", reason=error.strerror
            ) from None

    def close(self) -> None:
        if "_folder" in vars(self):
            self._folder.cleanup()
