"""The settings of one call of a command, from Python or the command line, and what it writes."""

import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self, TypeVar

from faircut.core.errors import InputError
from faircut.options.config import read_config
from faircut.options.data import ColumnOptions, FileOptions
from faircut.options.declaration import (
    READING,
    REPORTING,
    Option,
    Section,
    declared_in,
    invalid,
    option,
    several,
    switch,
)
from faircut.options.goal import DecisionOptions, Goal

_Layer = Mapping[str, Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])
# Each of these options also takes the place of others in the layers below it.
_REPLACES = {
    "count": ("weight",),
    "weight": ("count",),
    "group": ("membership",),
    "membership": ("group",),
    "positive": ("negative",),
    "payoff": ("cost", "objective"),
    "cost": ("payoff", "objective"),
    "objective": ("payoff", "cost"),
    "policy": ("threshold",),
    "validate": ("folds",),
}
# Where one of these options is switched off, so are the others, which mean nothing without it.
_SERVED_BY = {
    "decision": ("selected",),
    "join": ("on",),
    "assume": ("worse_by",),
    "policy": ("fallback",),
}
# A policy decides by its own blanks and keeps its own budgets, so these only add to the policy's.
_ADDING = {"unknown", "missing", "budget"}
_OR_TALLY = ", dict of columns or Tally"
_DATA = (
    "data : path, list of paths, frame{last}\n"
    "    The table whose columns the keywords name. Without it, they are the values themselves."
)


def _file_name(option: str, given: object) -> str:
    path = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not isinstance(path, str) or path in ("", "-") or path.startswith("--"):
        raise invalid(option, "the name of a file", given)
    return path


def _facts(option: str, given: object) -> dict[str, str]:
    """A value may hold any text, so only the first equals sign ends the key."""
    if isinstance(given, Mapping):
        pairs = [(str(key), "" if value is None else str(value)) for key, value in given.items()]
    else:
        pairs = [str(pair).partition("=")[::2] for pair in several(given)]
    facts = {key.strip(): value.strip() for key, value in pairs}
    if len(facts) < len(pairs) or not all([*facts, *facts.values()]):
        raise invalid(option, "written KEY=VALUE, with each key once", given)
    return facts


def _file(help: str, *commands: str, **more: Any) -> Any:
    """Python writes a file by a method of the result. Only `apply` has none."""
    in_python = commands == ("apply",)
    return option(
        "FILE", help, Section.OUTPUT, commands, check=_file_name, in_python=in_python, **more
    )


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    config: str | None = option(
        "FILE",
        "Take the options that are omitted, and the data, from this TOML file. An empty value, as "
        "in --where='', switches one of them off.",
        Section.READING,
        (*READING, "export"),
        check=_file_name,
    )
    save_config: str | None = _file("Write the options of this run, for --config.", *READING)
    save: str | None = _file(
        "Write the policy, for apply and export.", "optimize", "challenge", "audit"
    )
    json: bool = switch(
        "Print JSON, with every figure, and no text.", Section.OUTPUT, REPORTING, in_python=False
    )
    all: bool = switch(
        "Print every table and note, and not only the finding.",
        Section.OUTPUT,
        REPORTING,
        in_python=False,
    )
    html: str | None = _file("Write the report, one offline page.", *REPORTING)
    csv: str | None = _file(
        "Write the tables as CSV. For audit it is the gains table.", "impact", "audit"
    )
    about: Mapping[str, str] | None = option(
        "KEY=VALUE",
        "A fact to record on the page and in the JSON, such as the tool, auditor or period.",
        Section.OUTPUT,
        ("impact",),
        check=_facts,
        repeatable=True,
    )
    thresholds: str | None = _file("Write the counts and rates at every threshold as CSV.", "audit")
    out: str | None = _file(
        "The file to write, CSV or Parquet by its name.", "apply", required=True
    )
    tally_file: str | None = _file("The tally file to write.", "tally", required=True, name="out")
    folder: str = option(
        "FOLDER",
        "Where to write, in place of the current folder.",
        Section.OUTPUT,
        ("demo",),
        default="",
        name="out",
        in_python=False,
    )
    name: str = option(
        "COLUMN", "What to call the new column.", Section.OUTPUT, ("apply",), default="decision"
    )
    sql: str = option(
        "DIALECT",
        "duckdb, postgresql, sqlite or spark.",
        Section.OUTPUT,
        ("export",),
        default="",
        required=True,
        in_python=False,
    )

    def outputs(self) -> dict[str, str]:
        """The files to write, by the option that names each."""
        named = {
            "save": self.save,
            "html": self.html,
            "csv": self.csv,
            "thresholds": self.thresholds,
            "out": self.out or self.tally_file,
            "save_config": self.save_config,
        }
        return {option: path for option, path in named.items() if path is not None}


@cache
def all_options() -> list[Option]:
    """Every option, in the order of `--help`."""
    groups = (ColumnOptions, DecisionOptions, Goal, FileOptions, OutputOptions)
    options = [declared for group in groups for declared in declared_in(group)]
    return sorted(options, key=lambda declared: list(Section).index(declared.section))


@cache
def declared_for(command: str) -> dict[str, Option]:
    return {declared.name: declared for declared in all_options() if command in declared.commands}


def options_of(command: str) -> list[Option]:
    """The options that a command takes as flags."""
    return [
        option for option in declared_for(command).values() if command not in option.argument_of
    ]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Settings(ColumnOptions, DecisionOptions, FileOptions, OutputOptions):
    """The defaults lie under a policy's options, those under a file's, and those under the call's.

    Each option is an attribute, here or in `goal`. One that nobody set, or that the command lacks,
    has its default.
    """

    command: str
    goal: Goal
    as_written: Mapping[str, object]  # A report prints the command with these.
    checked: Mapping[str, object]  # These are the user's options again, after their checks.
    recorded: Mapping[str, object]  # These come from a policy.

    @classmethod
    def of(cls, command: str, call: Mapping[str, object]) -> Self:
        """Check the user's options: those of the call, over those of the file that it names."""
        written = _that_are_set(command, call)
        if "config" in written:
            layers = read_config(_file_name("config", written["config"]), command, all_options())
            own, shared = (_that_are_set(command, layer) for layer in layers)
            written = _over_file(written, _over_file(own, shared))
        return cls._layered(command, written, _checked(command, written), {})

    @classmethod
    def _layered(cls, command: str, as_written: _Layer, checked: _Layer, recorded: _Layer) -> Self:
        layered = _over(checked, recorded)
        for name in _ADDING & checked.keys() & recorded.keys():
            own, given = recorded[name], layered[name]
            layered[name] = own | given if isinstance(own, dict) else tuple(sorted({*own, *given}))
        values = {declared_for(command)[name].attribute: layered[name] for name in layered}
        of_goal = values.keys() & {declared.attribute for declared in declared_in(Goal)}
        goal = Goal(
            drop_missing="drop_missing" in values, **{name: values.pop(name) for name in of_goal}
        )
        if "worse_by" in checked and goal.assume != "trend":
            raise InputError("--worse-by goes only with --assume='trend'.")
        values |= {"as_written": as_written, "checked": checked, "recorded": recorded}
        return cls(command=command, goal=goal, **values)

    def under(self, recorded: _Layer) -> Self:
        """Let a policy's options fill in what is omitted."""
        filled = _checked(self.command, {name: value for name, value in recorded.items() if value})
        return self._layered(self.command, self.as_written, self.checked, filled)

    def changed(self, **values: object) -> Self:
        """The same, as if the user had given these checked values. None takes an option away."""
        checked = _that_are_set(self.command, {**self.checked, **values})
        return self._layered(self.command, self.as_written, checked, self.recorded)

    def was_given(self, option: str) -> bool:
        return option in self.checked

    @cached_property
    def asked(self) -> Self:
        """The user's own settings, with nothing of a policy's."""
        return self.under({})

    @property
    def data(self) -> object:
        return self.as_written.get("data")


def _that_are_set(command: str, layer: _Layer) -> dict[str, object]:
    """None sets nothing, and neither does a switch that is off."""
    switches = {
        name for name, declared in declared_for(command).items() if not declared.placeholder
    }
    return {
        name: value
        for name, value in layer.items()
        if value is not None and not (value is False and name in switches)
    }


def _checked(command: str, layer: _Layer) -> dict[str, object]:
    checked = {
        name: declared.check(name, layer[name]) if declared.check else layer[name]
        for name, declared in declared_for(command).items()
        if name in layer
    }
    return _that_are_set(command, checked)


def _over(upper: _Layer, lower: _Layer) -> dict[str, Any]:
    """An empty list yields to the lower layer."""
    said = {name for name, value in upper.items() if not _is_empty(value)}
    hidden = said.union(*(_REPLACES.get(name, ()) for name in said))
    return {**upper, **{name: value for name, value in lower.items() if name not in hidden}}


def _over_file(upper: _Layer, lower: _Layer) -> dict[str, Any]:
    """An empty text switches off an option of the file.

    It never switches off the limits, or a script's unset variable would open a gate.
    """
    blank = {name for name, value in upper.items() if _is_blank(value)}
    off = (blank & lower.keys()) - {"require"}
    dropped = off.union(*(_SERVED_BY.get(name, ()) for name in off))
    return _over(
        {name: value for name, value in upper.items() if name not in off},
        {name: value for name, value in lower.items() if name not in dropped},
    )


def _is_blank(value: object) -> bool:
    """The command line gives a list for an option that may be repeated."""
    text = value[0] if isinstance(value, list) and len(value) == 1 else value
    return isinstance(text, str) and not text


def _is_empty(value: object) -> bool:
    return isinstance(value, list | tuple | dict) and not value


def documented(function: _Function) -> _Function:
    """Add the description of each keyword to the docstring of a command's function."""
    keywords = inspect.signature(function).parameters
    function.__doc__ = with_keywords(function.__doc__, function.__name__, keywords)
    return function


def with_keywords(docstring: str | None, command: str, keywords: Iterable[str]) -> str:
    """A docstring with these options of the command described just before its examples."""
    descriptions = {option.name: option.description(python=True) for option in options_of(command)}
    entries = [
        f"{name}\n{textwrap.indent(textwrap.fill(descriptions[name], 92), '    ')}"
        for name in keywords
        if name in descriptions
    ]
    if "data" in keywords:
        needs_rows = command in ("apply", "challenge", "scan")
        entries.insert(0, _DATA.format(last=" or dict of columns" if needs_rows else _OR_TALLY))
    text, heading, examples = inspect.cleandoc(docstring or "").partition("Examples\n")
    if "Parameters\n" not in text:
        text += "Parameters\n----------\n"
    return "\n".join([text.rstrip(), *entries, "", heading + examples])
