"""The threshold that selects the top share or number of the people, for `audit` and `impact`."""

from faircut.api.inputs.source import Source
from faircut.core.capacity import Top, top_of
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.thresholds import Scale
from faircut.options.call import Call

CAPACITY_AND_THRESHOLD = (
    "--capacity takes the place of --threshold and --policy: give only one of them."
)


def read_top(source: Source, call: Call, capacity: float) -> tuple[Tally, Top]:
    if call.decisions.threshold is not None:
        raise InputError(CAPACITY_AND_THRESHOLD)
    tally = source.read(exact_top=(capacity, call.goal.reverse))
    if tally.layout.score is None:
        raise InputError("--capacity selects by score, and these are decisions: use --score.")
    ladder = tally.overall
    top = top_of(ladder, capacity, Scale(call.goal.reverse, tally.float32))
    if top.open_bin is not None:
        low, high = ladder.score[top.open_bin], ladder.highest[top.open_bin]
        raise InputError(
            "The last place of --capacity falls inside a bin of the scores, from {low:number} to "
            "{high:number}, so the counts would not be exact. Use the data itself in place of a "
            "tally, or give --threshold.",
            low=low,
            high=high,
        )
    return tally, top


def tie_notes(top: Top) -> list[Message]:
    if not top.tied:
        return []
    return [
        Note(
            "places_left_by_tie",
            "The capacity of {places:amount} is not filled: {selected:amount} are selected, and "
            "the next {tied:amount} are tied at the score {score:.7g}. A tie is never split.",
            places=round(top.places, 6),
            selected=top.selected,
            tied=top.tied,
            score=top.tied_score,
        )
    ]
