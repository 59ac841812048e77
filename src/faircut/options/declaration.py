"""How an option is declared: as a field of a dataclass that also holds its help and its check.

The command line, the docstrings, the report's command and the manual are made from these
declarations. This package imports no numpy, so that `--help` stays quick. A check takes the
option's keyword and its value, as given in Python or as text.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from fractions import Fraction
from functools import cache
from numbers import Rational, Real
from typing import Any, TypeVar

from faircut.core.errors import InputError, unknown_name
from faircut.core.messages import worded
from faircut.core.spelling import fold, number_text

# The sets of commands that most options belong to.
FITTING = ("optimize", "compare", "challenge")
AUDITING = ("audit", "monitor")
ASKING = (*AUDITING, *FITTING)
ANALYSES = (*ASKING, "impact")
REPORTING = (*ANALYSES, "scan")
TALLYING = (*ANALYSES, "tally")
COUNTING = (*TALLYING, "scan")
READING = (*COUNTING, "apply")
_Word = TypeVar("_Word", bound=str)
_NUMBER = r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+|0,[0-9]+))(?:([eE][+-]?[0-9]+)|\s*(%))?"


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
    """`help` and `details` are message templates, and `--help` leaves the details out."""

    placeholder: str  # It stands for the value in `--help`, and is empty for a switch.
    help: str
    section: Section
    commands: tuple[str, ...]
    default: object = None
    # It takes the keyword and the user's value, and gives the value of the field.
    check: Callable[[str, Any], object] | None = None
    details: str = ""
    repeatable: bool = False
    required: bool = False
    in_python: bool = True
    argument_of: tuple[str, ...] = ()  # These commands take it first, with no flag.
    name: str = ""  # This is the keyword, where it is not the name of the field.
    attribute: str = ""  # This is the name of the field.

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


def option(*facts: Any, **more: Any) -> Any:
    """Declare an option as a field of a dataclass. The arguments are those of Option."""
    declared = Option(*facts, **more)
    return field(default=declared.default, metadata={"option": declared})


def switch(*facts: Any, **more: Any) -> Any:
    """Declare an option that is on or off, and so has no placeholder."""
    return option("", *facts, default=False, check=is_switch, **more)


@cache
def declared_in(group: type[Any]) -> tuple[Option, ...]:
    return tuple(
        replace(declared, name=declared.name or member.name, attribute=member.name)
        for member in fields(group)
        if (declared := member.metadata.get("option"))
    )


def number(option: str, given: object) -> float:
    """A finite number, from a number or from text such as `0.25`, `0,25` or `25%`."""
    value = math.nan
    if isinstance(given, Fraction):
        value = float(given)
    elif form := re.fullmatch(_NUMBER, str(given).strip()):  # A float32 is read as its decimal.
        value = float(form[1].replace(",", ".") + ("e-2" if form[3] else form[2] or ""))
    if not math.isfinite(value):
        # People write large amounts as 60,000,000 or 60M.
        shortened = re.fullmatch(r"\W*[0-9]+(?:[,_ ][0-9]{3}\b.*|[0-9.]*\s*[a-zA-Z]+)", str(given))
        plainly = ", with no thousands separator or unit" if shortened else ""
        raise invalid(option, f"a finite number{plainly}", given)
    return value + 0.0


def number_that(holds: Callable[[float], bool], wanted: str) -> Callable[[str, object], float]:
    def check(option: str, given: object) -> float:
        if not holds(value := number(option, given)):
            raise invalid(option, wanted, given)
        return value

    return check


def integer_that(holds: Callable[[float], bool], wanted: str) -> Callable[[str, object], int]:
    check = number_that(lambda value: value.is_integer() and holds(value), wanted)
    return lambda option, given: int(check(option, given))


probability = number_that(lambda p: 0.5 <= p < 1, "at least 0.5 and under 1, such as 0.95")


def numbers(option: str, given: object) -> tuple[float, ...]:
    return tuple(number(option, value) for value in several(given))


def is_switch(option: str, given: object) -> bool:
    if not (_is_boolean(given) or isinstance(given, int)) or given not in (0, 1):
        raise invalid(option, "True or False", given)
    return bool(given)


def one_of(words: Sequence[_Word]) -> Callable[[str, object], _Word]:
    """The word that was meant, whatever its case and however its parts are joined."""

    def bare(word: object) -> str:
        return re.sub(r"[\s_-]+", "", str(word).lower()).replace("ised", "ized")

    def check(option: str, given: object) -> _Word:
        for word in words:
            if bare(word) == bare(given):
                return word
        raise unknown_name(option, given, words)

    return check


def some_of(words: Sequence[_Word]) -> Callable[[str, object], tuple[_Word, ...]]:
    """The words that were meant, in the order of `words`."""

    def check(option: str, given: object) -> tuple[_Word, ...]:
        asked = {one_of(words)(option, word) for word in several(given)}
        return tuple(word for word in words if word in asked)

    return check


def text(_option: str, given: object) -> str:
    return str(given)


def cell_value(option: str, given: object) -> str:
    """A value that names a label or a group, as the text that a cell holding it is read as."""
    if _is_boolean(given):
        return str(bool(given)).lower()
    if isinstance(given, Real) and not isinstance(given, Rational):
        return number_text(float(str(given)))
    if is_array(given):
        raise invalid(option, "one value", given)
    return str(given).strip()


def cell_values(option: str, given: object) -> tuple[str, ...]:
    return tuple(sorted({cell_value(option, value) for value in several(given)}))


def bin_edges(option: str, given: object) -> Mapping[str, tuple[float, ...]]:
    """Edges for each column, from `{"age": [25, 40]}`, from `"age=25,40"` or from such texts."""
    pairs = column_pairs(option, given, "COLUMN=EDGES, as in age=25,40,62")
    return {  # The word `each` gives no edges, which keeps every value apart.
        column: () if fold(str(edges)) == "each" else rising_edges(option, f"'{column}'", edges)
        for column, edges in pairs.items()
    }


def column_pairs(option: str, given: object, form: str) -> dict[str, object]:
    """A value for each column, from a mapping or from texts written COLUMN=VALUE."""
    pairs: list[tuple[str, object]] = []
    if isinstance(given, Mapping):
        pairs += [(str(column), value) for column, value in given.items()]
    else:
        for pair in several(given):
            column, equals, value = str(pair).rpartition("=")
            if not equals:
                raise invalid(option, f"written {form}", pair)
            pairs.append((column.strip(), value))
    if len({fold(column) for column, _ in pairs}) < len(pairs):
        raise InputError(
            "{option:option} names a column twice. Name each once, as {form}.",
            option=option,
            form=form,
        )
    return dict(pairs)


def rising_edges(option: str, what: str, given: object) -> tuple[float, ...]:
    if isinstance(given, str):
        if re.search(r"[0-9],0[0-9]", given):
            raise InputError(
                "Write the edges of {what} in {option:option} with a decimal point and no "
                "thousands separator; got {given:quoted}.",
                given=given,
                option=option,
                what=what,
            )
        given = re.split(";" if ";" in given else ",", given.strip().rstrip(",;"))
    elif not isinstance(given, Iterable):
        raise InputError(
            "{option:option} takes a list of edges for {what}, as in [25, 40, 62].",
            option=option,
            what=what,
        )
    edges = numbers(option, given)
    if not edges or list(edges) != sorted(set(edges)):
        raise InputError(
            "The edges of {what} in {option:option} must be one or more rising numbers, as in "
            "25,40,62.",
            option=option,
            what=what,
        )
    return edges


def several(given: object) -> list[object]:
    """None, one value or many, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def is_array(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes)


def invalid(option: str, wanted: str, given: object) -> InputError:
    return InputError(
        "{option:option} must be {wanted}; got {got}.",
        option=option,
        wanted=wanted,
        got=repr(given)[:80],
    )


def _is_boolean(given: object) -> bool:
    """numpy's boolean is no subclass of Python's, but has the same name."""
    return type(given).__name__ == "bool"
