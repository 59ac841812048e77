"""Recognise a row of totals, which is not a person."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from faircut.core.errors import InputError
from faircut.core.spelling import fold
from faircut.core.words import TOTALS_WORDS
from faircut.values.cells import cell_text
from faircut.values.numbers import number_or_none

SUMMED_BYTES = 1_000_000  # In a file up to this size, the last row is compared with the sums.
LAST_LETTERS = "lset:"  # Every word for a total ends in one of these, or in a space.
_WORD = re.compile(TOTALS_WORDS)


def begins_with_total(cells: Iterable[Any]) -> bool:
    """Say whether the first filled cell of a row is a word such as Total."""
    for cell in cells:
        if cell is not None and cell != "":
            if not isinstance(cell, str):
                return False
            if not cell.isspace():
                return _WORD.match(cell) is not None
    return False


def refuse_last_total(first_cell: object, place: str) -> None:
    """Refuse the last row of a frame or a typed table, from which no row is ever skipped."""
    if isinstance(first_cell, str) and _WORD.match(first_cell):
        raise InputError(
            "{place}: the last row is called {text:quoted}, as a row of totals is. Remove it, or "
            "read it as data with --totals='keep'.",
            place=place,
            text=first_cell,
        )


def sums_the_rest(rows: Sequence[Sequence[Any]]) -> bool:
    """Say whether the last row holds the sums of the others, whatever it is called.

    One sum may be chance, so it counts only if it is of three rows and is the row's only number.
    """
    if len(rows) < 3:
        return False
    *others, last = rows

    def column(at: int) -> Iterator[str]:
        return (cell_text(cells[at]) if at < len(cells) else "" for cells in others)

    texts = list(map(cell_text, last))
    totals = {at: it for at, it in enumerate(map(number_or_none, texts)) if it is not None}
    sums = sum(_is_sum(total, column(at)) for at, total in totals.items())
    return (sums >= 2 or (sums == len(totals) == 1 and len(others) >= 3)) and any(
        fold(text) not in map(fold, column(at)) for at, text in enumerate(texts) if at not in totals
    )


def _is_sum(total: float, texts: Iterable[str]) -> bool:
    parts = []
    for text in filter(None, texts):
        number = number_or_none(text)
        if number is None or number == total:
            return False
        parts.append(number)
    return total != 0 and math.isclose(sum(parts), total, rel_tol=1e-6)
