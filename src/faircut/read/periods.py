"""The column of dates is replaced by the names of its periods, and then counted as any other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from faircut.core.counts.ladder import Ladder, merge
from faircut.core.counts.layout import LadderKey, Layout
from faircut.core.counts.tally import Tally
from faircut.core.missing import blanks_of
from faircut.core.periods import Every
from faircut.core.words import MISSING_WORDS
from faircut.values.cells import CellError
from faircut.values.distinct import Distinct, distinct
from faircut.values.periods import Periods, distinct_days, read_periods


def days_of(column: object, layout: Layout) -> Distinct:
    """Return the distinct values of the column of dates, without times of day where none matter."""
    (name,) = layout.period
    return distinct_days(column, name) if layout.every else distinct(column, name).occurring()


def periods_of(values: Sequence[object], layout: Layout, form: str | None) -> Periods:
    """Name the periods of distinct values. An error's row is a position among them."""
    found = Distinct(values, np.arange(len(values)))
    missing = (*MISSING_WORDS, *blanks_of(layout.missing, "", *layout.period))
    return read_periods(found, layout.period[0], layout.every, form, missing)


def with_periods(tally: Tally, periods: Periods) -> Tally:
    remainder = msgspec.structs.replace(tally.remainder, last_days=periods.last_days)
    return replace(tally, remainder=remainder, notes=(*tally.notes, *periods.notes))


def regrouped(tally: Tally, every: Every, form: str | None) -> Tally:
    """Join a tally's periods into longer ones, such as its days into months."""
    layout = msgspec.structs.replace(tally.layout, every=every)
    dropped = tally.remainder.dropped_in_periods
    named = {key[1][-1] for key in tally.ladders} | {period for _, period, _ in dropped}
    names = sorted(filter(None, named))
    try:
        periods = periods_of(names, layout, None if tally.layout.every else form)
    except CellError as error:
        raise error.at(0, "In the tally") from None
    longer = dict(zip(names, map(str, periods.names), strict=True))
    found: dict[LadderKey, list[Ladder]] = defaultdict(list)
    for (group, splits), ladder in tally.in_fixed_order():
        found[group, (*splits[:-1], longer[str(splits[-1])])].append(ladder)
    days = sorted(tally.remainder.last_days.items())
    last_days = {longer[name]: day for name, day in days if name in longer}
    joined = replace(
        tally,
        layout=layout,
        remainder=msgspec.structs.replace(
            tally.remainder,
            dropped_in_periods=tuple(
                (group, period and longer[period], people) for group, period, people in dropped
            ),
        ),
        ladders={key: merge(parts) for key, parts in found.items()},
        spellings={name: met for name, met in tally.spellings.items() if name not in layout.period},
    )
    return with_periods(joined, replace(periods, last_days=periods.last_days | last_days))
