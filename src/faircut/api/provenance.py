"""Where a result came from: its inputs, its options, and the command that makes it again."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from faircut.api.checks import several
from faircut.api.report import Provenance
from faircut.api.source import is_array
from faircut.read.source import describe, input_paths

_COLUMNS = ("label", "score", "decision", "group", "given", "count", "weight")
# Follows the name of the data in a report: the demo says there that its loans are synthetic.
data_remark: ContextVar[str] = ContextVar("data_remark", default="")


@dataclass(frozen=True)
class Origin:
    provenance: Provenance
    # The files that no output may replace.
    inputs: tuple[Path, ...]


def origin_of(function: Callable[..., object], given: Mapping[str, Any]) -> Origin:
    """Holds no rows and no folders, since it is printed in a report that gets passed on."""
    data, policy = given["data"], given.get("policy")
    paths = [] if data is None else input_paths(data)
    defaults = function.__kwdefaults__ or {}
    options = {
        name: plain
        for name, default in defaults.items()
        if (plain := _plain(_without_rows(name, given))) not in (None, default, [], {})
    }
    all_files = paths and len(paths) == len(several(data))
    names = [path.absolute().name for path in paths] if all_files else []
    if any(given[name] is not None and _plain(given[name]) is None for name in defaults if names):
        names = []  # a command without that option would give other figures
    if isinstance(policy, str | os.PathLike):
        paths = [*paths, Path(policy)]
        options["policy"] = Path(policy).name
    command = shlex.join(["faircut", function.__name__, *names, *_arguments(options)])
    name = "arrays" if data is None else describe(data)
    provenance = Provenance(name + data_remark.get(), options, command if names else None)
    return Origin(provenance, tuple(path.absolute() for path in paths))


def _without_rows(name: str, given: Mapping[str, Any]) -> object:
    value = given[name]
    if given["data"] is None and name in _COLUMNS:
        return None
    if name in ("payoff", "cost") and isinstance(value, Mapping):
        return {cell: "an array" if is_array(part) else part for cell, part in value.items()}
    return value


def _plain(value: object) -> object:
    """An option as plain values; None for one that is not, such as a Policy."""
    if isinstance(value, np.floating | Decimal | Fraction):
        return float(value) if isinstance(value, Fraction) else float(str(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return Path(value).name
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | set | range | np.ndarray):
        return [_plain(part) for part in value]
    return None


def _arguments(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True and name != "positive":
            yield flag
            continue
        if isinstance(value, Mapping):
            value = [f"{key}={','.join(map(str, several(part)))}" for key, part in value.items()]
        for part in several(value):
            yield from (flag, str(part))
