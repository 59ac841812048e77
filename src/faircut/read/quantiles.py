"""Cut a numeric `given` column with many values into strata at its quantiles.

Ids are kept whole, since a range of them would compare people who have nothing in common.
"""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Note
from faircut.core.spelling import is_named_like_ids
from faircut.values.cells import CellError
from faircut.values.numbers import NOT_A_NUMBER, Notation, read_numbers, shortest_decimals

FEW_VALUES = 20  # Up to here, each value is a stratum of its own.
_FIRST_SERIAL = 1_000
_QUANTILES = np.arange(1, 5) / 5
TOO_MANY_FOR_QUANTILES = (
    "{column!r} has more than {limit:,} values, which is the limit for finding quantiles outside "
    "memory. Give the edges with --bins."
)


def with_quantile_bins(
    layout: Layout,
    people_by_value: Callable[[str], tuple[object, Floats | None]],
    notation: Notation,
) -> Layout:
    """Add bin edges to the layout for each `given` column that needs them.

    `people_by_value(name)` gives the column's raw values, and the people under each, or None
    for one each. A value may be repeated. A column that is listed with no edges stays whole.
    """
    bins = dict(layout.bins)
    for name in layout.given:
        settled = (*bins, *layout.group, *layout.segment, layout.label, layout.decision)
        if name not in settled and not is_named_like_ids(name):
            column, people = people_by_value(name)
            if edges := _edges(column, people, name, layout, notation):
                bins[name] = edges
    return msgspec.structs.replace(layout, bins={name: it for name, it in bins.items() if it})


def as_counted(layout: Layout) -> Layout:
    """Return the layout that counts more rows into the same strata as a saved tally has."""
    return msgspec.structs.replace(layout, bins=dict.fromkeys(layout.given, ()) | layout.bins)


def _are_serial_numbers(levels: Floats) -> bool:
    """Whole numbers of four or more digits, all of one length and with few gaps, are codes."""
    first, last = levels[0], levels[-1]
    if first < _FIRST_SERIAL or (levels % 1).any():
        return False
    return len(str(int(first))) == len(str(int(last))) and last - first < 2 * len(levels)


def _edges(
    column: object, people: Floats | None, name: str, layout: Layout, notation: Notation
) -> tuple[float, ...]:
    # This only asks whether they are numbers. An ambiguous one is refused when it is binned.
    for attempt in (replace(notation), Notation(".", missing=notation.missing)):
        try:
            values, float32 = read_numbers(column, name, attempt, layout.unknown)
            break
        except CellError as error:
            if error.problem == NOT_A_NUMBER:
                return ()
    else:
        return ()
    weights = np.ones(len(values)) if people is None else people
    known = np.isfinite(values) & (weights > 0) & np.isfinite(weights)
    levels, codes = np.unique(values[known], return_inverse=True)
    if len(levels) <= FEW_VALUES or _are_serial_numbers(levels):
        return ()
    reached = np.cumsum(np.bincount(codes, weights[known]))
    # The margin keeps an exact fifth on one side, however its sum was rounded.
    positions = reached.searchsorted(_QUANTILES * reached[-1] * (1 + 1e-9), side="right")
    edges = levels[np.unique(positions.clip(1, len(levels) - 1))]
    return tuple((shortest_decimals(edges, float32) + 0.0).tolist())


def check_quantile_values(name: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(TOO_MANY_FOR_QUANTILES, column=name, limit=limit)


def with_quantile_notes(tally: Tally, asked: Layout) -> Tally:
    """Add a note for each column that was cut into bins that the user did not ask for."""
    notes = [
        Note(
            "cut_into_quantiles",
            "{column!r} has many values, so it was cut into {bins} quantile bins, at "
            "{edges:numbers}. Choose other edges with --bins.",
            column=name,
            bins=len(edges) + 1,
            edges=list(edges),
        )
        for name, edges in tally.layout.bins.items()
        if name not in asked.bins
    ]
    return replace(tally, notes=(*tally.notes, *notes)) if notes else tally
