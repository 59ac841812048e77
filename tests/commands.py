"""Runs the command line in this process, which spares each test the start of Python.

Only this module knows the function behind the `faircut` program.
"""

import io
import json
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache

import pytest

from faircut.cli.app import run


@dataclass(frozen=True)
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail) if self.out else None

    @property
    def prose(self):
        return " ".join(self.out.split())


def command(*arguments):
    """Run `faircut` with these arguments, or with one string that is split as a shell would."""
    words = shlex.split(arguments[0]) if len(arguments) == 1 else [str(word) for word in arguments]
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = run(words)
    return Finished(code, out.getvalue(), err.getvalue())


@dataclass(frozen=True)
class Option:
    flag: str
    takes_value: bool
    help: str


@cache
def command_names():
    listed = command("--help").out.partition("The five jobs:")[2]
    return re.findall(r"^  (\w+)  ", listed, re.MULTILINE)


@cache
def options_of(name):
    """A command's options, as its help lists them."""
    text = command(name, "--help").out
    entries = re.findall(r"^  (--[a-z-]+)( \S+)?(.*(?:\n   .*)*)", text, re.MULTILINE)
    return [Option(flag, bool(value), " ".join(rest.split())) for flag, value, rest in entries]


def every_flag():
    return {option.flag for name in command_names() for option in options_of(name)}
