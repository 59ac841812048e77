"""The program: its commands, its help, and how each way of ending maps to an exit code."""

import glob
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from inspect import Parameter, Signature
from types import FrameType
from typing import Annotated, Any

import typer

import faircut
from faircut.cli import EXIT_BUG
from faircut.cli.commands import COMMANDS
from faircut.cli.demo import demo
from faircut.cli.help import Overview, SectionedCommand, data_help
from faircut.cli.streams import EXIT_CLOSED_PIPE, show, tell
from faircut.core.errors import FaircutError, InputError
from faircut.core.outcome import EXIT_CODES
from faircut.options.call import Call, all_options, options_of
from faircut.options.declaration import READING, Option
from faircut.show.printable import printable

EXIT_BAD_INPUT, EXIT_SIGNALLED = 2, 128
_POLICY_HELP = "A policy file, as written by optimize --save."


def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Turn a classifier's scores into decisions about people, and check them.

    To see the options of a command, run faircut COMMAND --help.

    \b
    Examples:
      faircut demo
      faircut audit loans.csv --label repaid --score score --group region
      faircut optimize loans.csv --label repaid --score score --group region \\
        --payoff tp=200,fp=-1000 --require impact_ratio=0.8 --save policy.json
      faircut apply policy.json loans.csv --out decided.csv

    \b
    Exit codes:
      0  done, and every requirement passed
      1  a requirement failed, no policy can meet them, or an alarm stands
      2  bad input or usage
      3  inconclusive: nothing failed, but not all that was asked passed
    """
    if version or context.invoked_subcommand is None:
        show(f"faircut {faircut.__version__}" if version else context.get_help())
        raise typer.Exit


class _TextCommand(SectionedCommand):
    """Values stay text. To check only that, typer would load pydantic, a fifth of the start-up."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        for one in self.params:
            one.process_value = partial(_as_given, one)  # type: ignore[method-assign]


def _as_given(parameter: Any, context: typer.Context, value: object) -> object:
    if parameter.required and parameter.value_is_missing(value):
        type(parameter).process_value(parameter, context, value)  # This raises typer's error.
    return value


def program(arguments: Sequence[str]) -> typer.Typer:
    """Typer is slow to take in options, so only a command among the arguments gets its own."""
    app = typer.Typer(
        cls=Overview,
        add_completion=False,
        rich_markup_mode=None,  # rich's help takes longer to import than all the rest
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_overview)
    # The demo runs other commands, so it is given the function that runs them.
    for command in (update_wrapper(partial(demo, run), demo), *COMMANDS):
        parsed = _with_options(command) if command.__name__ in arguments else lambda: 0
        app.command(command.__name__, cls=_TextCommand, help=command.__doc__)(parsed)
    return app


def _with_options(command: Callable[[Call], int]) -> Callable[..., int]:
    """Give typer a function whose signature is made from the command's declared options."""
    name, parameters = command.__name__, []
    if any(name in option.argument_of for option in all_options()):
        argument = typer.Argument(metavar="POLICY", help=_POLICY_HELP)
        parameters.append(_parameter("policy", str, argument, required=True))
    if name in READING:
        argument = typer.Argument(metavar="DATA...", help=data_help(name))
        parameters.append(_parameter("data", list[str], argument, required=True))
    for option in options_of(name):
        # Values stay text here, since the same checks serve Python and the command line.
        # Each is a list, because the parser would keep only the last of a repeated option.
        kind = list[str] if option.placeholder else bool
        flag = typer.Option(
            option.flag,
            metavar=option.placeholder or None,
            help=option.description(details=False),
            rich_help_panel=option.section.value,
            show_default=False,
        )
        parameters.append(_parameter(option.name, kind, flag, required=option.required))

    def parsed(**arguments: object) -> int:
        if isinstance(given := arguments.get("data"), list):
            paths = [path for pattern in given for path in _expanded(pattern)]
            arguments["data"] = paths[0] if len(paths) == 1 else paths
        for option in options_of(name):
            if isinstance(values := arguments[option.name], list) and not option.repeatable:
                arguments[option.name] = _only_value(option, values)
        return command(Call.of(name, arguments))

    parsed.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    parsed.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return parsed


def _expanded(path: str) -> list[str]:
    """Expand a pattern such as `*.csv` on Windows, whose shells leave that to the program."""
    if sys.platform != "win32" or os.path.exists(path):
        return [path]
    return sorted(glob.glob(os.path.expanduser(path))) or [path]


def _only_value(option: Option, values: list[str]) -> str:
    if len(set(values)) > 1:
        raise InputError(
            "{option:option} takes one value, and was given {given:join( and )}. Give it once, or "
            "run the command once for each.",
            option=option.name,
            given=values,
        )
    return values[0]


def _parameter(name: str, kind: object, declared: object, *, required: bool) -> Parameter:
    default = Parameter.empty if required else None
    annotation = Annotated[kind, declared]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and give its exit code."""
    command = typer.main.get_command(program(sys.argv[1:] if arguments is None else arguments))
    try:
        # On Windows typer would expand every value as a pattern of files, such as `--unknown ?`.
        code = command.main(arguments, "faircut", standalone_mode=False, windows_expand_args=False)
        return int(code or 0)
    except SystemExit as error:
        if not isinstance(error.__context__, BrokenPipeError):
            raise
        return EXIT_CLOSED_PIPE  # typer exits with 1 when the help meets a closed pipe.
    except FaircutError as error:
        if error.verdict:
            return _complain(error.message, EXIT_CODES[error.verdict])
        return _complain(f"Error: {error.message}")
    except typer.TyperException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", "faircut")
        return _complain(f"Error: {error.format_message()} (see {path} --help)")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _complain(f"Error: {where}{error.strerror or error}.")
    except MemoryError:
        return _complain("Error: There is not enough memory for this data.")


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
