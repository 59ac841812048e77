"""Read cells as groups, strata and ids."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from faircut.core.arrays import Ints
from faircut.core.messages import Message
from faircut.core.spelling import bin_names, fold
from faircut.core.thresholds import Scale
from faircut.values.cells import CellError, cell_text, is_nested, is_spreadsheet_error
from faircut.values.columns import as_array
from faircut.values.distinct import Distinct, distinct
from faircut.values.numbers import NOT_FINITE, Notation, read_numbers


@dataclass(frozen=True)
class Categories:
    """Row i is in `names[codes[i]]`, or unknown where the code is -1. Each name occurs."""

    codes: Ints
    names: list[str]


def read_categories(
    column: object,
    name: str,
    *,
    unknown: Collection[str] = (),
    edges: Sequence[float] | None = None,
) -> Categories:
    """Read each cell as its trimmed text or, given `edges`, as the name of its range."""
    if edges:
        ranges = cut_at(column, name, edges, unknown)
        found = Distinct([*bin_names(edges), None], ranges.codes).occurring()
        unknown = ()
    else:
        found = distinct(column, name).occurring()
    # A subclass of str, such as an enum, may print as other text than it holds.
    plain = _plain_texts(found.values) if {*map(type, found.values)} == {str} else []
    if plain and not unknown and len(set(plain)) == len(plain):
        return Categories(found.codes.astype(np.int32), plain)
    not_known = set(map(fold, unknown))
    names: dict[str, int] = {}
    table = np.full(len(found.values), -1, dtype=np.int32)
    for code, value in enumerate(found.values):
        text = cell_text(value)
        if not text or (not_known and fold(text) in not_known):
            continue
        if not isinstance(value, str) and is_nested(value):
            raise CellError(
                name,
                found.first_row(code),
                text,
                Message("is not a single value."),
            )
        if is_spreadsheet_error(text):
            problem = Message(
                "is a spreadsheet error. Correct it, or pass --unknown={text!r}.",
                code="error_as_group",
                text=text,
            )
            raise CellError(name, found.first_row(code), text, problem)
        table[code] = names.setdefault(text, len(names))
    return Categories(table[found.codes], list(names))


def _plain_texts(cells: Iterable[Any]) -> list[str]:
    """Trim the cells if, as is usual, all are ASCII text and none is blank or begins with #."""
    with suppress(TypeError):
        texts = list(map(str.strip, cells))
        if texts and min(texts) >= "$" and "".join(texts).isascii():
            return texts
    return []


def range_members(edges: Sequence[float]) -> list[float]:
    """Return one number to represent each range that the edges cut."""
    return [float(np.nextafter(edges[0], -np.inf)), *map(float, edges)]


def cut_at(
    column: object,
    name: str,
    edges: Sequence[float],
    unknown: Collection[str] = (),
    notation: Notation | None = None,
) -> Distinct:
    """Replace each number by the one that represents its range, and each unknown by None."""
    values, float32 = read_numbers(column, name, notation, unknown)
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise CellError(name, row, cell_text(values[row]), NOT_FINITE)
    codes = np.searchsorted(stored_edges(edges, float32), values, side="right")
    codes[np.isnan(values)] = len(edges) + 1
    return Distinct([*range_members(edges), None], codes)


def stored_edges(edges: Sequence[float], float32: bool) -> list[float]:
    """Adjust the edges so that a float32 compares with them as its shortest decimal would."""
    return [Scale(float32=float32).boundary(edge) for edge in edges]


def read_ids(column: object, name: str) -> list[str]:
    """Read each id as text, so that 7, 7.0 and "7" agree."""
    if plain := _plain_texts(as_array(column, name)):
        return plain
    found = distinct(column, name).occurring()
    texts = [cell_text(value) for value in found.values]
    if bad := [code for code, text in enumerate(texts) if not text or is_spreadsheet_error(text)]:
        row = found.first_row(*bad)
        text = texts[found.codes[row]]
        problem = (
            Message("is a spreadsheet error, and a random draw needs an id for each row.")
            if text
            else Message("is blank, and a random draw needs an id for each row.")
        )
        raise CellError(name, row, text, problem)
    return [texts[code] for code in found.codes.tolist()]
