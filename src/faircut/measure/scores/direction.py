"""Warn when the scores rank people the wrong way round."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from faircut.core.counts.tally import Tally
from faircut.core.messages import Message, Note
from faircut.core.thresholds import Scale
from faircut.measure.group_counts import GroupCounts, add_sums, cell_sums
from faircut.measure.metrics import GroupMetrics
from faircut.measure.scores.ranking import ranking_metrics
from faircut.measure.stats.intervals import ConfidenceLevel, critical_z

_POOR_AUC, _SURELY_POOR_AUC = 0.4, 0.48


def auc_notes(tally: Tally, auc: float, high: float, reverse: bool) -> Iterator[Message]:
    """Judge a tally's AUC, whose interval ends at `high`."""
    if tally.layout.rank_by:  # An expected value may rightly put large, risky amounts first.
        return
    if auc < _POOR_AUC or (high < 0.5 and auc < _SURELY_POOR_AUC):
        if reverse:
            yield Note(
                "reversed_worse_than_chance",
                "The AUC is {auc:.2f}, worse than chance: the scores rank the wrong way round. If "
                "high scores mean a positive outcome, leave out --reverse=True; or name the other "
                "label value with --positive.",
                auc=auc,
            )
        else:
            yield Note(
                "worse_than_chance",
                "The AUC is {auc:.2f}, worse than chance: the scores rank the wrong way round. If "
                "low scores mean a positive outcome, use --reverse=True; or name the other label "
                "value with --positive.",
                auc=auc,
            )


def direction_notes(tally: Tally, reverse: bool, confidence: float) -> Iterator[Message]:
    """Judge a tally. The AUC is slow, so it is measured only if the mean scores look wrong."""
    ladders = [known for ladder in tally.ladders.values() if len(known := ladder.known())]
    people, scores = np.zeros(2), np.zeros(2)
    for ladder in ladders:
        people += ladder.people_in(slice(None))
        scores += ladder.score_totals()
    if not people.all():
        return
    negative, positive = scores / people
    if positive <= negative if reverse else positive >= negative:
        return
    scale = Scale(reverse, tally.float32)
    sums = add_sums([cell_sums(ladder, ((scale.nobody, 1.0),), scale) for ladder in ladders])
    counts = GroupCounts.of({}, sums)
    counts = replace(counts, score_metrics=ranking_metrics(ladders, counts, reverse))
    auc = GroupMetrics([counts])["auc"]
    _, high = auc.bounds(ConfidenceLevel(critical_z(confidence)))
    yield from auc_notes(tally, float(auc.value[0]), float(high[0]), reverse)
