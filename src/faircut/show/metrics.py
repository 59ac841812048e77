"""A result as one flat mapping of names to numbers, for MLflow and other trackers.

A name is the number's path in the JSON, so a result that gains a figure gains its metric too.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import chain, count
from typing import Any, TypeAlias

from faircut.core.errors import unknown_name
from faircut.core.rates import METRIC_SYNONYMS

_Path: TypeAlias = tuple[str, ...]

# These parts hold settings, curves and detail, which are no use as single numbers over time.
_LEFT_OUT = frozenset(
    {"format", "confidence", "reverse", "adverse", "note_codes", "policy", "calibration", "curves"}
    | {"versus_reference", "strata", "mix", "drivers", "df", "statistic"}
)
_IMPLIED = ("metrics", "value")  # The figure under one of these takes the name above it.
# An item of a list is named by those of these keys that it has.
_SELECTION = ("tier", "from", "stage")
_NAMING = (*_SELECTION, "score", "kind", "name", "criterion", "strategy", "by", "stratum", "group")
_SIGNS = str.maketrans({"<": "lt_", ">": "gt_", "=": "eq_", "+": "_plus", "≤": "le_", "≥": "ge_"})
_LONGEST_PIECE = 50  # MLflow takes names of up to 250 characters.
_LONGEST_NAME = 240


def flat_metrics(content: Mapping[str, Any]) -> dict[str, float]:
    """An undefined figure is left out. A verdict becomes `passed` and `failed`, each 0 or 1."""
    metrics: dict[str, float] = {}
    for path, number in _numbers(content, ()):
        metrics[_unused(".".join(path)[:_LONGEST_NAME], metrics)] = number
    return metrics


def chosen_metrics(metrics: Mapping[str, float], endings: str | Sequence[str]) -> dict[str, float]:
    """An ending that names no metric is refused, since a tracker would miss it in silence."""
    chosen: dict[str, float] = {}
    for ending in [endings] if isinstance(endings, str) else endings:
        pattern = "*." + METRIC_SYNONYMS.get(ending, ending)
        found = {name: metrics[name] for name in metrics if fnmatchcase(f".{name}", pattern)}
        if not found:
            words = dict.fromkeys(name.rpartition(".")[2] for name in metrics)
            raise unknown_name("figure with a value called", ending, words)
        chosen |= found
    return chosen


def _numbers(value: object, path: _Path) -> Iterator[tuple[_Path, float]]:
    if isinstance(value, int | float):
        yield path, float(value)
    elif isinstance(value, Mapping):
        for key, part in value.items():
            if key == "verdict":
                yield (*path, "passed"), float(part == "pass")
                yield (*path, "failed"), float(part == "fail")
            elif key not in _LEFT_OUT:
                yield from _numbers(part, path if key in _IMPLIED else (*path, _piece(key)))
    elif isinstance(value, list):
        taken: dict[str, None] = {}
        for item in value:
            if isinstance(item, Mapping):
                taken[name := _unused(_item_name(item), taken)] = None
                yield from _numbers(item, (*path, name))


def _item_name(item: Mapping[str, Any]) -> str:
    words: list[object] = []
    keys: tuple[str, ...] = _NAMING
    if "verdict" in item:  # A requirement keeps its name whichever groups it finds the worst.
        keys = (*_SELECTION, "scope", *(["by"] if item.get("scope") == "each" else []), "name")
    for key in keys:
        if value := item.get(key):
            several = value.values() if isinstance(value, Mapping) else value
            words += [value] if isinstance(value, str | int | float) else several
    return ".".join(dict.fromkeys(_piece(str(word)) for word in words)) or "all"


def _piece(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text.translate(_SIGNS)).strip("_")[:_LONGEST_PIECE] or "_"


def _unused(name: str, taken: Mapping[str, object]) -> str:
    """Different names may become alike once their signs are gone, and none may hide another."""
    candidates = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)
