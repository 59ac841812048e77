"""Tell whether a column or a segment gives the outcome away, or stands in for a group."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.ladder import FEWEST_PEOPLE, Ladder, merge
from faircut.core.counts.tally import Tally
from faircut.core.messages import Message, Note
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.schema.optimize import SegmentOverlap

_ALMOST_NOBODY = 0.005
# A leak reveals at least this much more of an outcome than the model's own score does.
_BEYOND_THE_SCORE = 0.25
# Chance alone passes this Kolmogorov-Smirnov statistic in under one table in a thousand.
_BEYOND_CHANCE = 2.0
# What is known beforehand hardly ever multiplies the odds by this much at a given score.
TELLING_ODDS = 20
_LEANING_ODDS = 5
_SCORE_BANDS = 20


def revealed_share(ladder: Ladder) -> float:
    """The largest share of one outcome that lies beyond a cut with almost none of the other."""
    people = ladder.people
    if not people.sum(axis=1).all():
        return 0.0
    shares = people / people.sum(axis=1, keepdims=True)
    return max(
        float(reached[outcome][reached[1 - outcome] <= _ALMOST_NOBODY].max(initial=0))
        for reached in (np.cumsum(shares, axis=1), np.cumsum(shares[:, ::-1], axis=1))
        for outcome in (0, 1)
    )


def gives_outcome_away(column: Ladder, score: Ladder) -> bool:
    """Each ladder holds the same people, the first by a column's values."""
    negatives, positives = column.heads.sum(axis=1)
    share = revealed_share(column)
    size = math.sqrt(negatives * positives / max(negatives + positives, 1))
    return share * size > _BEYOND_CHANCE and share >= revealed_share(score) + _BEYOND_THE_SCORE


def share_given_away(categories: Sequence[Ladder]) -> float | None:
    """The share of one outcome that is in categories which all but tell it, if that is large.

    Those that lean towards the outcome are pooled, since each would hide among the others.
    """
    everybody = merge(categories)
    reached = np.cumsum(everybody.heads.sum(axis=0))
    edges = everybody.score[reached.searchsorted(np.linspace(0, reached[-1], _SCORE_BANDS, False))]

    def banded(ladder: Ladder) -> Floats:
        bands = edges.searchsorted(ladder.score, "right") - 1
        return np.array([np.bincount(bands, outcome, _SCORE_BANDS) for outcome in ladder.heads])

    inside = np.array([banded(own) for own in categories])  # The axes: category, outcome, band.
    total = inside.sum(axis=0)
    for outcome in np.argsort(total.sum(axis=1)):  # The rarer outcome says more.
        pooled = inside[_odds_ratios(inside, total)[:, outcome] > _LEANING_ODDS].sum(axis=0)
        share = float(pooled[outcome].sum() / max(total[outcome].sum(), FEWEST_PEOPLE))
        if share >= _BEYOND_THE_SCORE and _odds_ratios(pooled, total)[outcome] > TELLING_ODDS:
            return share
    return None


def _odds_ratios(inside: Floats, total: Floats) -> Floats:
    """Set some people against the rest in each band, for each outcome, as Mantel and Haenszel do.

    The halves that are added keep a small category from standing out by chance.
    """
    pairs = inside * np.flip(total - inside, -2) / np.maximum(total.sum(axis=0), FEWEST_PEOPLE)
    odds = pairs.sum(axis=-1) + 0.5
    return np.asarray(odds / np.flip(odds, -1))


def segment_notes(tally: Tally) -> Iterator[Message]:
    """A blank is a segment too, since a column that is filled in afterwards often leaks by it."""
    if not tally.layout.segment or not (known := tally.pooled.known()).ladders:
        return
    if share := share_given_away([part.overall for part in known.segments().values()]):
        columns = tally.layout.segment
        yield Note(
            "segment_reveals_outcome",
            "The segments of {columns:list} seem to give the outcome away: {share:.0%} of the "
            "people of one outcome are in segments where, at the same score, its odds are over "
            "{times} times those elsewhere. If that is recorded after the decision, no policy can "
            "use it, and the held-out figures mislead too.",
            columns=columns,
            share=share,
            times=TELLING_ODDS,
        )


def segment_overlaps(tally: Tally, min_group_size: float) -> Iterator[SegmentOverlap]:
    """Set the segments against each group column, among the people who are known in both."""
    layout = tally.layout
    if not layout.segment:
        return
    decided = Decided.nobody(tally)
    for column in layout.group:
        found = Comparison.by(decided, [column], within=layout.segment)
        found = found.without_small(min_group_size)
        blocks = found.blocks
        table = np.zeros((len(found.groups), len(blocks.set_of_block)))
        table[blocks.group, blocks.block] = found.counts.people * blocks.judged
        rows, columns = np.flatnonzero(table.sum(axis=1)), np.flatnonzero(table.sum(axis=0))
        if min(len(rows), len(columns)) < 2:
            continue
        shares = table[np.ix_(rows, columns)] / table.sum()
        sizes = shares.sum(axis=1)
        expected = np.outer(sizes, shares.sum(axis=0))
        residuals = (shares - expected) / np.sqrt(expected)
        at, most = np.unravel_index(residuals.argmax(), residuals.shape)
        yield SegmentOverlap(
            by=column,
            cramers_v=min(float(np.sqrt((residuals**2).sum() / (min(shares.shape) - 1))), 1.0),
            group=blocks.labels[int(rows[at])],
            segment=found.stratum(int(columns[most])),
            share=float(shares[at, most] / sizes[at]),
            share_of_others=float(np.delete(shares[:, most], at).sum() / (1 - sizes[at])),
        )
