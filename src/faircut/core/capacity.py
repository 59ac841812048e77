"""A capacity, which is a share or a number of people, and the top scores that fill it."""

import math
from dataclasses import dataclass

import numpy as np

from faircut.core.counts.ladder import Ladder
from faircut.core.errors import InputError
from faircut.core.limits import Limit
from faircut.core.thresholds import Scale


def places(capacity: float, people: float, *, whole: bool) -> float:
    """The most people who keep a capacity. Of `whole` people that is a whole number."""
    limit = Limit.capacity(capacity, people)
    return math.floor(limit.bound) if whole else limit.bound + limit.tolerance / 2


@dataclass(frozen=True)
class Top:
    """The most people that one threshold can select within a capacity."""

    threshold: float
    places: float
    selected: float
    # The people next in line, if they share a score and only some of them would fit.
    tied: float = 0
    tied_score: float = math.nan
    # The level of a bin that holds the last place. The threshold then stops short of it.
    open_bin: int | None = None


def top_of(ladder: Ladder, capacity: float, scale: Scale) -> Top:
    """The ladder is that of `Tally.ranked`, so people whom the rules select take places too."""
    order = slice(None, None, 1 if scale.reverse else -1)
    people = ladder.people.sum(axis=0)[order]
    reached = people.cumsum()
    whole = not (people % 1).any()
    room = places(capacity, float(reached[-1]), whole=whole)
    lowest, highest = ladder.score[order], ladder.highest[order]
    fewest, most = int(lowest[0] == scale.nobody), len(ladder) - int(lowest[-1] == scale.everybody)
    if fewest and not Limit("max", room).keeps(float(reached[0])):
        raise InputError(
            "--unscored='select' alone selects {people:amount} people, and --capacity has room "
            "for {room:amount}.",
            people=float(reached[0]),
            room=room,
        )
    taken = min(max(int(np.searchsorted(reached, room, side="right")), fewest), most)
    selected = float(reached[taken - 1]) if taken else 0.0
    if taken == most:
        return Top(scale.everybody, room, selected)
    best, worst = (lowest, highest) if scale.reverse else (highest, lowest)
    threshold = scale.nobody
    if taken > fewest:
        threshold = scale.threshold_between(float(worst[taken - 1]), float(best[taken]))
    if Limit("min", room).keeps(selected):
        return Top(threshold, room, selected)
    if lowest[taken] < highest[taken]:
        return Top(threshold, room, selected, open_bin=range(len(ladder))[order][taken])
    heads = ladder.heads.sum(axis=0)[order][taken]
    tied = float(people[taken]) if heads > 1 else 0
    return Top(threshold, room, selected, tied, float(best[taken]))
