"""Runs the command line in this process, which spares each test the start of Python."""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from faircut.cli.app import run


@dataclass(frozen=True)
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out) if self.out else None


def command(*arguments):
    """Run `faircut` with these arguments, or with one string that is split as a shell would."""
    words = shlex.split(arguments[0]) if len(arguments) == 1 else [str(word) for word in arguments]
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = run(words)
    return Finished(code, out.getvalue(), err.getvalue())
