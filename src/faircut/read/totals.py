"""Recognise rows of totals, which would count everybody twice."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from faircut.core.counts.ladder import merge
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.missing import TOTALS_WORDS
from faircut.core.spelling import fold
from faircut.values.cells import cell_text, take_rows
from faircut.values.numbers import number_or_none

# These are the people of no group over the others, after a ROLLUP or a CUBE of one or two columns.
_SHARES_OF_TOTALS = (0.5, 1, 2, 3)
_NEARLY_HALF = 0.47  # A total may be rounded, or leave out a few people.
_MARGINS = ("all", "overall")
_WORD = re.compile(TOTALS_WORDS)
# A cell that ends in such a byte is neither blank nor a word for a total.
_ENDS_A_VALUE = np.array([32 < byte < 127 and chr(byte) not in "lsetLSET:" for byte in range(256)])


def begins_with_total(cells: Iterable[Any]) -> bool:
    """Say whether the first filled cell of a row is a word such as Total."""
    for cell in cells:
        if cell.strip() if isinstance(cell, str) else cell is not None:
            return isinstance(cell, str) and _WORD.match(cell) is not None
    return False


def may_be_empty_or_totals(columns: Iterable[Any], *, totals: bool) -> bool:
    """Say whether a row is blank in all these Arrow columns, or first has a word such as Total."""
    from faircut.values import arrow

    rows = None  # These rows are blank so far.
    for column in columns:
        cells = arrow.whole(column if rows is None else take_rows(column, rows))
        if arrow.is_text(cells.type):
            unsure = np.flatnonzero(~_ENDS_A_VALUE.take(arrow.byte_from_end(cells, 1)))
            texts = arrow.trimmed(take_rows(cells, unsure))
            if totals and arrow.matches(texts.unique(), TOTALS_WORDS).any():
                return True
            blank = unsure[arrow.byte_from_end(texts, 1) == 0]
        else:
            blank = np.flatnonzero(arrow.to_numpy(cells.is_null()))
        rows = blank if rows is None else rows[blank]
        if not len(rows):
            return False
    return True


def refuse_last_total(first_cell: object, place: str) -> None:
    """Refuse the last row of a frame or a typed table, from which no row is ever skipped."""
    if begins_with_total([first_cell]):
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
    numbers = enumerate(map(number_or_none, texts))
    totals = {at: number for at, number in numbers if number is not None}
    names = [(at, fold(text)) for at, text in enumerate(texts) if at not in totals]
    if all(name in map(fold, column(at)) for at, name in names):
        return False
    sums = sum(_is_sum(total, column(at)) for at, total in totals.items())
    return sums >= 2 or (sums == len(totals) == 1 and len(others) >= 3)


def _is_sum(total: float, texts: Iterable[str]) -> bool:
    parts = []
    for text in filter(None, texts):
        number = number_or_none(text)
        if number is None or number == total:
            return False
        parts.append(number)
    return total != 0 and math.isclose(sum(parts), total, rel_tol=1e-6)


def refuse_named_totals(first_cells: Iterable[object]) -> None:
    for cell in first_cells:
        if begins_with_total([cell]):
            raise InputError(
                "A row is called {text:quoted}, as a row of totals is. Remove it, or read it as "
                "data with --totals='keep'.",
                text=cell,
            )


def refuse_unnamed_totals(tally: Tally) -> None:
    """SQL leaves the groups of a total blank, and those rows then mirror all the others."""
    ladders = [(group, ladder) for (group, _), ladder in tally.pooled.ladders.items() if group]
    blank = [ladder for group, ladder in ladders if set(group) == {None}]
    known = [ladder for group, ladder in ladders if None not in group]
    if not blank or len(known) < 2:
        return
    people, others = (math.fsum(part.people.sum() for part in side) for side in (blank, known))
    if not any(math.isclose(people, share * others) for share in _SHARES_OF_TOTALS):
        return
    total, rest = merge(blank), merge(known)
    if (
        np.array_equal(total.score, rest.score)
        and total.people.shape == rest.people.shape
        and np.allclose(total.people * others, rest.people * people, rtol=1e-9, atol=0)
    ):
        raise InputError(
            "The rows with no {columns:join( and )} ({people:amount} people) mirror the sum of "
            "the others, as rows of totals do. Remove them, or read them as data with "
            "--totals='keep'.",
            columns=tally.layout.group,
            people=people,
        )


def refuse_group_of_totals(tally: Tally) -> None:
    """A pivot table calls its margins `All`, in any column, and they hold everybody again."""
    packed = tally.packed
    people = packed.totals(packed.levels.people.sum(axis=0))
    keys = packed.key_codes
    for column, names, codes in zip(tally.layout.categories, keys.names, keys.codes, strict=False):
        sizes = np.bincount(codes, people)
        for code in np.flatnonzero(sizes >= _NEARLY_HALF * sizes.sum()):
            name = names[int(code)] or ""
            if np.count_nonzero(sizes) > 2 and (_WORD.match(name) or fold(name) in _MARGINS):
                raise InputError(
                    "{name!r} in column {column!r} holds as many people as the others together, "
                    "as rows of totals do. Remove them, or read them as data with --totals='keep'.",
                    name=name,
                    column=column,
                )
