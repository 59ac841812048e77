"""Check the segments, which can stand in for a group or give the outcome away."""

from collections.abc import Iterator

import numpy as np

from faircut.core.counts.tally import Tally
from faircut.core.messages import Message, Note
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.measure.scores.leakage import TELLING_ODDS, share_given_away
from faircut.schema.optimize import SegmentOverlap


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
