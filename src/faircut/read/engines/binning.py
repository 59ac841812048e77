"""Count scores in bins. One pass reads all rows, and later ones only the bins to be split."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from faircut.core.arrays import Bools
from faircut.core.capacity import top_of
from faircut.core.counts.ladder import Ladder
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.thresholds import Scale
from faircut.read.columns import Answer
from faircut.read.engines.aggregation import FEW_ENTRIES, MOST_ENTRIES
from faircut.read.grid import Grid, Span, cuts_around, literal
from faircut.read.options import ReadOptions
from faircut.read.raw_values import too_many_combinations
from faircut.values.numbers import read_numbers

_CROWDED_SHARE = 0.02


@dataclass(frozen=True)
class Engine:
    # This sums the rows that meet a SQL condition, and gives None if the answer is too long.
    ask: Callable[[Grid | None, str], Answer | None]
    tally: Callable[[Grid | None, Answer], Tally]


def count_unbinned(engine: Engine, layout: Layout) -> Tally | None:
    """Count each distinct score, or return None if there are so many that they need bins."""
    if (answer := engine.ask(None, "TRUE")) is not None:
        return engine.tally(None, answer)
    if layout.score is None:
        raise too_many_combinations(layout)
    return None


def count_in_bins(engine: Engine, options: ReadOptions, float32: bool) -> Tally:
    """Count on the standard grid, and again only where it turns out not to suit the data."""
    if options.focus:
        return _count_focus(engine, options.first.grid, options.first.answer, options.focus)
    grid = Grid(cuts_around((0.5, *options.exact_at), float32), fineness=options.fineness)
    while (answer := engine.ask(grid, "TRUE")) is None:
        grid = replace(grid, fineness=grid.fineness / 8)
        if grid.fineness < 2**-20:
            raise InputError("There are too many groups and thresholds to count so many rows.")
    crowded_rounds = 2 if grid.fineness == options.fineness else 0
    while (tally := engine.tally(grid, answer)).binned:
        subdivided = _crowded_bins(tally.overall, grid.fineness) if crowded_rounds > 0 else []
        crowded_rounds -= 1
        if options.exact_median and not subdivided:
            subdivided = _median_bins(tally.overall)
        if options.exact_top and not subdivided:
            subdivided = _last_place_bins(tally.overall, *options.exact_top)
        finer = replace(grid, subdivided=(*grid.subdivided, *subdivided))
        spans = _whole_bins(answer, [span[:2] for span in subdivided])
        if not subdivided or (again := _recount(engine, finer, answer, spans)) is None:
            options.first.grid, options.first.answer = grid, answer
            break
        grid, answer = finer, again
    return tally


def _count_focus(engine: Engine, grid: Grid, answer: Answer, focus: Sequence[Span]) -> Tally:
    spans = _whole_bins(answer, focus)
    finer = replace(grid, focus=tuple(spans))
    again = _recount(engine, finer, answer, spans)
    return engine.tally(grid, answer) if again is None else engine.tally(finer, again)


def _ends(answer: Answer) -> list[Any]:
    return [read_numbers(answer[name], name)[0] for name in ("low_n0", "high_n0")]


def _whole_bins(answer: Answer, spans: Iterable[Span]) -> list[Span]:
    """Widen the spans until no row of the answer lies only partly in one."""
    lows, highs = _ends(answer)
    widened = set()
    for span in spans:
        earlier = None
        while span != earlier:
            earlier, (low, high) = span, span
            touched = (highs >= low) & (lows <= high)
            span = float(lows[touched].min(initial=low)), float(highs[touched].max(initial=high))
        widened.add(span)
    return sorted(widened)


def _recount(engine: Engine, grid: Grid, answer: Answer, spans: Sequence[Span]) -> Answer | None:
    """Count the rows inside the spans again on this grid, and put them into the answer."""
    tests = [f"n0 BETWEEN {literal(low)} AND {literal(high)}" for low, high in spans]
    if not spans or (inside := engine.ask(grid, " OR ".join(tests))) is None:
        return None
    lows = _ends(answer)[0]
    kept = ~np.any([(lows >= low) & (lows <= high) for low, high in spans], axis=0)
    if np.asarray(answer["size"])[~kept].sum() != np.sum(inside["size"]):
        raise InputError(
            "The data changed between two readings. Save them to a file, or cache the frame."
        )
    if kept.sum() + len(inside["size"]) > MOST_ENTRIES:
        return None
    return _splice(answer, kept, inside)


def _splice(answer: Answer, kept: Bools, more: Answer) -> Answer:
    def joined(old: Any, new: Any) -> Any:
        if isinstance(old, list):
            return [*compress(old, kept), *new]
        masked = np.ma.isMaskedArray(old) or np.ma.isMaskedArray(new)
        return (np.ma if masked else np).concatenate([old[kept], new])

    return {name: joined(column, more[name]) for name, column in answer.items()}


def _crowded_bins(ladder: Ladder, fineness: float) -> list[tuple[float, float, int]]:
    """Find the bins that hold too many people because the scores lie close together."""
    share = ladder.people.sum(axis=0) / ladder.people.sum()
    crowded = _CROWDED_SHARE / fineness**0.5  # The bins of a coarser grid are meant to be fuller.
    found = np.flatnonzero((share > crowded) & (ladder.score < ladder.highest))
    return [
        (float(ladder.score[at]), float(ladder.highest[at]), int(share[at] * 2048 * fineness))
        for at in found
    ]


def _median_bins(ladder: Ladder) -> list[tuple[float, float, int]]:
    """Find the bins of the two middle people, where they hold more than one score."""
    people = ladder.people.sum(axis=0)
    reached = np.cumsum(people)
    middle = reached[-1] / 2 + np.array([-1, 1]) * min(0.5, reached[-1] * 1e-9)
    levels = np.unique(reached.searchsorted(middle))
    return _into_single_scores(ladder, levels.tolist())


def _last_place_bins(
    ladder: Ladder, capacity: float, reverse: bool
) -> list[tuple[float, float, int]]:
    level = top_of(ladder, capacity, Scale(reverse)).open_bin
    return _into_single_scores(ladder, [] if level is None else [level])


def _into_single_scores(ladder: Ladder, levels: Sequence[int]) -> list[tuple[float, float, int]]:
    """A bin of few people is split into single scores. A fuller one needs another round."""
    people = ladder.people.sum(axis=0)
    bins = [(float(ladder.score[at]), float(ladder.highest[at]), people[at]) for at in levels]
    return [
        (low, high, 2**32 if size < FEW_ENTRIES else 2**12)
        for low, high, size in bins
        if low < high
    ]
