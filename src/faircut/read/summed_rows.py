"""Refuse totals in a table of counts, where they would count everybody twice.

Files of text and workbooks are searched as they are read. These checks serve every engine.
"""

import math
from collections.abc import Iterable

import numpy as np

from faircut.core.counts.ladder import merge
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.read.formats.totals import begins_with_total
from faircut.read.options import ReadOptions

# These are the people of no group over the others, after a ROLLUP or a CUBE of one or two columns.
_SHARES_OF_TOTALS = (0.5, 1, 2, 3)


def may_hold_totals(layout: Layout, options: ReadOptions) -> bool:
    return layout.count is not None and options.totals != "keep"


def refuse_named_totals(first_cells: Iterable[object]) -> None:
    for cell in first_cells:
        if isinstance(cell, str) and begins_with_total([cell]):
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
    people, others = (math.fsum(one.people.sum() for one in side) for side in (blank, known))
    if not any(math.isclose(people, share * others) for share in _SHARES_OF_TOTALS):
        return
    total, rest = merge(blank), merge(known)
    if (
        np.array_equal(total.score, rest.score)
        and total.people.shape == rest.people.shape
        and np.allclose(total.people * others, rest.people * people, rtol=1e-9, atol=0)
    ):
        columns = tally.layout.group
        raise InputError(
            "The rows with no {columns:join( and )} ({people:amount} people) mirror the sum of "
            "the others, as rows of totals do. Remove them, or read them as data with "
            "--totals='keep'.",
            columns=columns,
            people=people,
        )
