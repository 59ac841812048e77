"""How an option is declared: as a field of a dataclass that also holds its help and its check.

The command line, the docstrings, the report's command and the manual are made from these
declarations. This package imports no numpy, so that `--help` stays quick.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from functools import cache
from typing import Any, TypeVar

from faircut.core.messages import worded
from faircut.options.checks import is_switch

_Group = TypeVar("_Group")

# The sets of commands that most options belong to.
FITTING = ("optimize", "compare", "challenge")
AUDITING = ("audit", "monitor")
ASKING = (*AUDITING, *FITTING)
ANALYSES = (*ASKING, "impact")
COUNTING = (*ANALYSES, "tally")
READING = (*COUNTING, "apply")


class Section(Enum):
    """The headings of `--help`, in order."""

    COLUMNS = "Columns"
    DECISIONS = "Decisions"
    MONEY = "Money and requirements"
    SEARCH = "Search"
    STATISTICS = "Statistics"
    READING = "Reading the data"
    OUTPUT = "Output"


@dataclass(frozen=True)
class Option:
    name: str  # the keyword
    attribute: str  # the field that holds the checked value
    placeholder: str  # stands for the value in `--help`; empty for a switch
    default: object
    help: str
    details: str
    section: Section
    commands: tuple[str, ...]
    check: Callable[[str, Any], object] | None
    repeatable: bool
    required: bool
    in_python: bool
    argument_of: tuple[str, ...]  # the commands that take it as their first argument, with no flag

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def description(self, *, python: bool = False, details: bool = True) -> str:
        sentences = [worded(self.help, python=python)]
        if details and self.details:
            sentences.append(worded(self.details, python=python))
        if self.repeatable and not python:
            sentences.append("Repeatable.")
        if self.placeholder and self.default not in (None, (), ""):
            sentences.append(f"Default {self.default}.")
        return " ".join(sentences)


def option(
    placeholder: str,
    help: str,
    section: Section,
    commands: tuple[str, ...],
    *,
    default: object,
    check: Callable[[str, Any], object] | None = None,
    details: str = "",
    name: str = "",
    repeatable: bool = False,
    required: bool = False,
    in_python: bool = True,
    argument_of: tuple[str, ...] = (),
) -> Any:
    """Declare an option as a dataclass field, whose name is the keyword unless `name` is given.

    `check` takes the keyword and the user's value, and gives the field's value. `help` and
    `details` are message templates; `details` is left out of `--help`.
    """
    flags = repeatable, required, in_python, argument_of
    declared = Option(
        name, "", placeholder, default, help, details, section, commands, check, *flags
    )
    return field(default=default, metadata={"option": declared})


def switch(
    help: str,
    section: Section,
    commands: tuple[str, ...],
    *,
    details: str = "",
    in_python: bool = True,
) -> Any:
    """Declare an option that is on or off."""
    return option(
        "",
        help,
        section,
        commands,
        default=False,
        check=is_switch,
        details=details,
        in_python=in_python,
    )


@cache
def declared_in(group: type[Any]) -> tuple[Option, ...]:
    return tuple(
        replace(declared, name=declared.name or member.name, attribute=member.name)
        for member in fields(group)
        if (declared := member.metadata.get("option"))
    )


def checked(group: type[_Group], command: str, given: Mapping[str, object]) -> _Group:
    """One group of a command's options, with each given value checked."""
    values = {}
    for declared in declared_in(group):  # type: ignore[arg-type]
        if command in declared.commands and declared.name in given:
            value, check = given[declared.name], declared.check
            values[declared.attribute] = check(declared.name, value) if check else value
    return group(**values)
