"""Warn when the scores rank people the wrong way round."""

from collections.abc import Iterator

from faircut.core.counts.ladder import KNOWN
from faircut.core.counts.tally import Tally
from faircut.core.messages import Message, Note
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.measure.intervals import ConfidenceLevel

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
    levels = tally.scored.packed.levels
    people, scores = levels.people_in(slice(None))[KNOWN], levels.score_totals()[KNOWN]
    if not people.all():
        return
    negative, positive = scores / people
    if positive <= negative if reverse else positive >= negative:
        return
    auc = Comparison.by(Decided.nobody(tally, reverse=reverse), ()).counts["auc"]
    _, high = auc.bounds(ConfidenceLevel.of(confidence))
    yield from auc_notes(tally, float(auc.value[0]), float(high[0]), reverse)
