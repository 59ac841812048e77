"""The program: its arguments, its help, and how each way of ending maps to an exit code."""

import argparse
import glob
import inspect
import io
import os
import shutil
import signal
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import FrameType
from typing import NoReturn

import faircut
from faircut.cli import EXIT_BUG
from faircut.cli.commands import COMMANDS
from faircut.cli.demo import demo
from faircut.cli.streams import show, tell
from faircut.core.errors import FaircutError, InputError, nearest_name, unknown_name
from faircut.core.outcome import EXIT_CODES
from faircut.options.declaration import READING, Option, Section
from faircut.options.settings import Settings, all_options, options_of
from faircut.show.printable import printable

EXIT_BAD_INPUT, EXIT_SIGNALLED = 2, 128
EXIT_CLOSED_PIPE = 141  # A shell reports this for a program that SIGPIPE ended.
_HELP_FLAGS = {"-h", "--help"}
_OVERVIEW = """\
usage: faircut COMMAND [OPTIONS]

  Turn a classifier's scores into decisions about people, and check them.

  To see the options of a command, run faircut COMMAND --help. For the version,
  run faircut --version.

  Examples:
    faircut demo
    faircut audit loans.csv --label repaid --score score --group region
    faircut optimize loans.csv --label repaid --score score --group region \\
      --payoff tp=200,fp=-1000 --require impact_ratio=0.8 --save policy.json
    faircut apply policy.json loans.csv --out decided.csv

  Exit codes:
    0  done, and every requirement passed
    1  a requirement failed, no policy can meet them, or an alarm stands
    2  bad input or usage
    3  inconclusive: nothing failed, but not all that was asked passed"""
# The overview lists these commands first, in the order in which a policy meets them.
JOBS = ("audit", "optimize", "challenge", "apply", "monitor")
# A command's help begins with at most five options, in this order. The rest follow by section.
MAIN_OPTIONS = {
    "audit": ("--label", "--score", "--threshold", "--group", "--require"),
    "optimize": ("--label", "--score", "--group", "--payoff", "--require"),
    "challenge": ("--label", "--score", "--threshold", "--challenger", "--group"),
    "apply": ("--out", "--name", "--score", "--fallback"),
    "monitor": ("--policy", "--date", "--every", "--require", "--html"),
    "impact": ("--decision", "--score", "--group", "--count", "--html"),
    "compare": ("--label", "--score", "--group", "--payoff", "--require"),
    "scan": ("--label", "--score", "--threshold", "--group", "--metric"),
    "export": ("--sql", "--fallback", "--id"),
    "tally": ("--label", "--score", "--group", "--payoff", "--out"),
    "demo": ("--out",),
}


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and give its exit code."""
    try:
        return _dispatch(sys.argv[1:] if arguments is None else arguments)
    except BrokenPipeError:
        return EXIT_CLOSED_PIPE
    except FaircutError as error:
        if error.verdict:
            return _complain(error.message, EXIT_CODES[error.verdict])
        return _complain(f"Error: {error.message}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _complain(f"Error: {where}{error.strerror or error}.")
    except MemoryError:
        return _complain("Error: There is not enough memory for this data.")


def _dispatch(arguments: Sequence[str]) -> int:
    commands = {command.__name__: command for command in (demo, *COMMANDS)}
    name, *words = arguments or ["--help"]
    if name in (*_HELP_FLAGS, "--version"):
        show(f"faircut {faircut.__version__}" if name == "--version" else _overview(commands))
        return 0
    if name not in commands:
        raise unknown_name("command", name, commands)
    parser = _Parser(name, inspect.getdoc(commands[name]) or "")
    if (values := parser.values(words)) is None:
        show(parser.format_help().rstrip())
        return 0
    settings = Settings.of(name, values)
    if absent := [word for word, key in parser.needed.items() if key not in settings.as_written]:
        parser.error(f"the following arguments are required: {', '.join(absent)}")
    return commands[name](settings)


def _overview(commands: Mapping[str, Callable[[Settings], int]]) -> str:
    others = [name for name in commands if name not in JOBS]
    lines = [_OVERVIEW]
    for title, names in (("The five jobs", JOBS), ("Other commands", others)):
        lines.append(f"\n{title}:")
        lines += [f"  {name:9}  {str(commands[name].__doc__).splitlines()[0]}" for name in names]
    return "\n".join(lines)


class _Parser(argparse.ArgumentParser):
    """The declared options of one command. Values stay text, for the checks that Python shares."""

    def __init__(self, command: str, description: str) -> None:
        width = max(min(shutil.get_terminal_size().columns, 80), 50) - 1
        formatter = partial(argparse.RawDescriptionHelpFormatter, max_help_position=28, width=width)
        super().__init__(
            f"faircut {command}",
            description=_wrapped(description, width),
            formatter_class=formatter,
            add_help=False,
            allow_abbrev=False,
        )
        self.options = {option.flag: option for option in options_of(command)}
        self.needed: dict[str, str] = {}  # A file of options may give these too.
        self.usage = " ".join([self.prog, *self._add_arguments(command), "[OPTIONS]"])
        titles = ["Main options", *(section.value for section in Section)]
        sections = {title: self.add_argument_group(title) for title in titles}
        for flag in dict.fromkeys([*MAIN_OPTIONS[command], *self.options]):
            option = self.options[flag]
            section = sections[titles[0] if flag in MAIN_OPTIONS[command] else option.section.value]
            help = option.description(details=False).replace("%", "%%")
            if option.required:
                help += " Required."
                self.needed[flag] = option.name
            add = partial(section.add_argument, flag, help=help)
            if option.placeholder:
                add(action="append", metavar=option.placeholder)
            else:
                add(action="store_true")

    def _add_arguments(self, command: str) -> Iterator[str]:
        section = self.add_argument_group("Arguments")
        if any(command in option.argument_of for option in all_options()):
            help = "A policy file, as written by optimize --save."
            section.add_argument("policy", metavar="POLICY", nargs="?", help=help)
            self.needed["POLICY"] = "policy"
            yield "POLICY"
        if command in READING:
            section.add_argument("data", metavar="DATA", nargs="*", help=_data_help(command))
            self.needed["DATA"] = "data"
            yield "DATA..."

    def values(self, words: Sequence[str]) -> dict[str, object] | None:
        """The value of each option and argument, or None if help is asked for."""
        flags, arguments = self._flags_first(words)
        if _HELP_FLAGS & set(flags):
            return None
        for flag in (word.partition("=")[0] for word in flags):
            if flag not in self.options:
                nearest = nearest_name(flag, self.options)
                hint = f". Did you mean {nearest}?" if nearest else ""
                self.error(f"there is no option {flag}{hint}")
        values = vars(self.parse_args([*flags, "--", *arguments] if arguments else flags))
        for option in self.options.values():
            if option.placeholder and values[option.name]:
                values[option.name] = _value_of(option, values[option.name])
        if "data" in values:
            paths = [path for pattern in values["data"] for path in _expanded(pattern)]
            values["data"] = paths[0] if len(paths) == 1 else paths or None
        return values

    def _flags_first(self, words: Sequence[str]) -> tuple[list[str], list[str]]:
        """Join each flag to its value, since argparse takes one such as `-risk` for a flag."""
        flags: list[str] = []
        arguments: list[str] = []
        rest = iter(words)
        for word in rest:
            if word == "--":
                arguments += rest
            elif word == "-" or not word.startswith("-"):
                arguments.append(word)
            elif word in self.options and self.options[word].placeholder:
                value = next(rest, None)
                flags.append(word if value is None else f"{word}={value}")
            else:
                flags.append(word)
        return flags, arguments

    def error(self, message: str) -> NoReturn:
        problem = message[0].upper() + message[1:]
        raise InputError("{problem} (see {help})", problem=problem, help=f"{self.prog} --help")


def _wrapped(description: str, width: int) -> str:
    """Examples keep their lines."""
    paragraphs = [
        paragraph if paragraph.startswith("Example") else textwrap.fill(paragraph, width - 2)
        for paragraph in description.split("\n\n")
    ]
    return textwrap.indent("\n\n".join(paragraphs), "  ")


def _data_help(command: str) -> str:
    sentences = ["Files such as CSV, Parquet, JSON, Excel, SAS, SPSS or Stata, or a folder."]
    if command != "challenge":  # It reads the rows once for each score.
        sentences.append("For standard input, give -.")
    if command not in ("challenge", "apply", "scan"):
        sentences.append("Saved tallies can stand in for the rows.")
    return " ".join(sentences)


def _value_of(option: Option, parsed: list[str]) -> str | list[str]:
    # Before Python 3.13, argparse turns the value "--" into an empty list.
    values = [value if isinstance(value, str) else "--" for value in parsed]
    if option.repeatable:
        return values
    if len(set(values)) > 1:
        raise InputError(
            "{option:option} takes one value, and was given {given:join( and )}. Give it once, or "
            "run the command once for each.",
            option=option.name,
            given=values,
        )
    return values[0]


def _expanded(path: str) -> list[str]:
    """Expand a pattern such as `*.csv` on Windows, whose shells leave that to the program."""
    if sys.platform != "win32" or os.path.exists(path):
        return [path]
    return sorted(glob.glob(os.path.expanduser(path))) or [path]


def _complain(message: str, code: int = EXIT_BAD_INPUT) -> int:
    if not _signals:
        tell(printable(message))
    return code


_signals: list[int] = []


def _unwind(number: int, _frame: FrameType | None) -> None:
    """End by an exception, so that half-written files are removed on the way out."""
    _signals.append(number)
    raise KeyboardInterrupt


def run_as_program() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"):
        number = getattr(signal, name, None)
        # Under nohup a hang-up is ignored, and must stay so.
        if number and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):
            signal.signal(number, _unwind)
    try:
        code = run()
    except BaseException:
        # An engine may turn an interrupt into an error of its own. Anything else is a bug, and
        # must not exit with Python's 1, which a release gate would read as a failed requirement.
        code = EXIT_BUG
        if not _signals:
            tell(f"{traceback.format_exc()}This is a bug in faircut {faircut.__version__}.")
    if _signals:
        tell("Interrupted.")
        code = EXIT_SIGNALLED + _signals[0]
    sys.exit(code)
