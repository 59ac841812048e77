"""Options as users give them, in Python or as command-line text, checked into plain values."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias, TypeVar

import numpy as np

from faircut.api.progress import on_reading
from faircut.core.errors import InputError, unknown_name
from faircut.core.files import PathLike
from faircut.core.spelling import fold, number_text
from faircut.policy.policy import Policy
from faircut.read.source import ReadOptions

BinsOption: TypeAlias = Mapping[str, Iterable[float] | str] | str | Iterable[str] | None
_Word = TypeVar("_Word", bound=str)
_NUMBER = r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+|0,[0-9]+))(?:([eE][+-]?[0-9]+)|\s*(%))?"


def taken_by(function: Callable[..., object], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that `function` has a keyword for."""
    return {name: options[name] for name in function.__kwdefaults__ or () if name in options}


def number(option: str, given: object) -> float:
    """A finite number, from a number or from text such as `0.25`, `0,25` or `25%`."""
    value = math.nan
    if isinstance(given, Fraction):
        value = float(given)
    elif form := re.fullmatch(_NUMBER, str(given).strip()):  # so a float32 means its decimal
        value = float(form[1].replace(",", ".") + ("e-2" if form[3] else form[2] or ""))
    if not math.isfinite(value):
        raise InputError(f"{option} must be a finite number; got {_shown(given)}.")
    return value + 0.0


def bounded(option: str, given: object, holds: Callable[[float], bool], wanted: str) -> float:
    value = number(option, given)
    if not holds(value):
        raise InputError(f"{option} must be {wanted}; got {_shown(given)}.")
    return value


def probability(option: str, given: object) -> float:
    return bounded(option, given, lambda p: 0.5 <= p < 1, "at least 0.5 and under 1, such as 0.95")


def switch(option: str, given: object) -> bool:
    if not isinstance(given, bool | np.bool_ | int) or given not in (0, 1):
        raise InputError(f"{option} must be True or False; got {_shown(given)}.")
    return bool(given)


def one_of(kind: str, given: object, words: Sequence[_Word]) -> _Word:
    """The word that was meant, whatever its case and however its parts are joined."""

    def bare(word: object) -> str:
        return re.sub(r"[\s_-]+", "", str(word).lower()).replace("ised", "ized")

    for word in words:
        if bare(word) == bare(given):
            return word
    raise unknown_name(kind, given, words)


def several(given: object) -> list[object]:
    """None, one value or many, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def cell_text(option: str, given: object) -> str:
    """A value that names a label or a group, as the text that a cell holding it is read as."""
    if isinstance(given, bool | np.bool_):
        return str(bool(given)).lower()
    if isinstance(given, float | np.floating):
        return number_text(float(str(given)))
    if isinstance(given, Iterable) and not isinstance(given, str):
        raise InputError(f"{option} takes one value; got {_shown(given)}.")
    return str(given).strip()


def parse_bins(given: BinsOption) -> dict[str, tuple[float, ...]]:
    """Edges for each column, from `{"age": [25, 40]}`, from `"age=25,40"` or from such texts."""
    pairs: list[tuple[str, object]] = []
    if isinstance(given, Mapping):
        pairs += [(str(column), edges) for column, edges in given.items()]
    else:
        for text in several(given):
            column, equals, listed = str(text).rpartition("=")
            if not equals:
                raise InputError(
                    f"--bins is written COLUMN=EDGES, as in age=25,40,62; got {_shown(text)}."
                )
            pairs.append((column.strip(), listed))
    if len({fold(column) for column, _ in pairs}) < len(pairs):
        raise InputError("--bins names a column twice. Give all its edges at once: age=25,40,62.")
    return {column: _edges(column, edges) for column, edges in pairs}


def _edges(column: str, given: object) -> tuple[float, ...]:
    if isinstance(given, str):
        if re.search(r"[0-9],0[0-9]", given):
            raise InputError(
                f"Write the edges of --bins {column} with a decimal point and no thousands "
                f"separator; got {_shown(given)}."
            )
        given = re.split(";" if ";" in given else ",", given.strip().rstrip(",;"))
    elif not isinstance(given, Iterable):
        raise InputError(f"bins takes a list of edges for {column}, as in [25, 40, 62].")
    edges = [number(f"Each edge of --bins {column}", edge) for edge in given]
    if not edges or edges != sorted(set(edges)):
        raise InputError(
            f"The edges of --bins {column} must be one or more rising numbers, as in 25,40,62."
        )
    return tuple(edges)


def read_options(
    *,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    drop_missing: bool = False,
) -> ReadOptions:
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal is '.' or ','; got {_shown(decimal)}.")
    return ReadOptions(
        encoding=None if encoding is None else str(encoding),
        decimal=decimal,
        sheet=None if sheet is None else str(sheet),
        drop_missing=switch("drop_missing", drop_missing),
        progress=on_reading.get(),
    )


def as_policy(policy: Policy | PathLike) -> Policy:
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, str | os.PathLike):
        return Policy.load(policy)
    raise InputError(
        "policy must be a faircut.Policy, such as optimize(...).policy, or the path of a saved "
        f"one; got a {type(policy).__name__}."
    )


def _shown(given: object) -> str:
    return repr(given)[:80]
