"""Notice a score that is today's with a shift for each group, as a hidden bonus would make it."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from faircut.core.counts.ladder import PEOPLE, Ladder, merge
from faircut.core.messages import Message, Note
from faircut.decide.challenge.search import Counted

_MOST = 0.5  # A threshold for each group must mend this share of the disagreements.
# Chance mends fewer than about the root of the groups times the disagreements.
_BEYOND_CHANCE = 3


def group_shift_notes(name: str, counted: Counted) -> Iterator[Message]:
    """Try to give back today's decisions with one threshold, and with one for each group."""
    for column in next(iter(counted.split.values())).layout.group:
        sides = defaultdict(list)
        for chosen, tally in counted.split.items():
            for group, ladder in tally.by([column]).items():
                people = np.zeros((2, len(ladder)))
                people[int(chosen != counted.reverse)] = ladder.heads.sum(axis=0)
                sides[group].append(Ladder(ladder.score, {PEOPLE: people}))
        if len(groups := [merge(both) for both in sides.values()]) < 2:
            continue
        together, apart = _fewest_missed(merge(groups)), sum(map(_fewest_missed, groups))
        chance = _BEYOND_CHANCE * math.sqrt(len(groups) * together)
        if together - apart > max(_MOST * together, chance):
            yield Note(
                "challenger_differs_by_group",
                "Most of what {score:quoted} changes is a shift by {column}. One threshold on it "
                "can give back today's decisions for all but {together:amount} people, and one "
                "for each group for all but {apart:amount}. So either it or today's policy may "
                "read {column} under another name: find out which.",
                score=name,
                column=column,
                together=round(together),
                apart=round(apart),
            )


def _fewest_missed(ladder: Ladder) -> float:
    """The rows hold those who belong under the cut, and those who belong over it."""
    under, over = ladder.people
    return float(under.sum() + np.cumsum(over - under).min(initial=0))
