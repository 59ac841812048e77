"""A group column that is made of several columns, each holding a person's share in one group.

People cannot be sorted into ladders by their shares. So the shares, and the product of each pair,
are further sums of a ladder, and a group's figures are taken from those sums.
"""

from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from faircut.core.counts.ladder import PEOPLE, ROWS, SCORE, SCORE_SQUARED, WEIGHT_SQUARED, Ladder
from faircut.core.spelling import unused_name

# In the key of a ladder, this stands for all the groups. People with no share at all have the
# membership's `rest`, or None if the shares are probabilities.
ANY_GROUP = "(any)"
MOST_COLUMNS = 100
# More columns than this keep no products of pairs, so they must hold only 0 and 1. Overlap then
# goes unmeasured, which can only widen the interval of a gap.
MOST_PAIRED = 10
_ROUNDING = 1e-9


class ShareSum(NamedTuple):
    """This sums the product of some shares, times the row's weight raised to a power."""

    key: str
    columns: tuple[str, ...]
    power: int  # At 0, a row counts once if its weight is above 0.


class Member(NamedTuple):
    """This is one group of a membership. It is named for its column."""

    name: str
    column: str

    @property
    def key(self) -> str:
        return share_key(self.name, self.column)

    @property
    def square_key(self) -> str:
        return share_key(self.name, self.column, self.column)

    def ladder(self, whole: Ladder) -> Ladder:
        """Return this group's part of a ladder. Within a bin it has everybody's mean score.

        A share then acts as a survey weight does.
        """
        sums = {PEOPLE: whole.sums[self.key], WEIGHT_SQUARED: whole.sums[self.square_key]}
        if ROWS in whole.sums:
            alone = Membership(self.name, (self.column,))
            sums |= {key: whole.sums[alone.keys_for(key)[0]] for key in (ROWS, WEIGHT_SQUARED)}
        elif all(map(np.array_equal, sums[PEOPLE], sums[WEIGHT_SQUARED])):
            del sums[WEIGHT_SQUARED]
        if whole.top is not None:
            share = sums[PEOPLE] / np.where(whole.people > 0, whole.people, 1)
            sums |= {key: whole.sums[key] * share for key in (SCORE, SCORE_SQUARED)}
        own, filled = Ladder(whole.score, sums, whole.top), sums[PEOPLE].any(axis=0)
        return own if filled.all() else own.take(np.flatnonzero(filled))


class Membership(NamedTuple):
    name: str
    columns: tuple[str, ...]

    @property
    def members(self) -> list[Member]:
        return [Member(self.name, column) for column in self.columns]

    @property
    def is_paired(self) -> bool:
        return len(self.columns) <= MOST_PAIRED

    @property
    def rest(self) -> str:
        """Name the ordinary group of those who are in none of the others."""
        return unused_name("none", self.columns)

    def keys_for(self, key: str) -> list[str]:
        """Name each member's part of the people, rows or squared weights, and then the whole."""
        power = (ROWS, PEOPLE, WEIGHT_SQUARED).index(key)
        times = max(power, 1)
        own = [share_key(self.name, *[column] * times, power=power) for column in self.columns]
        return [*own, key]

    def sums(self, *, survey: bool) -> list[ShareSum]:
        """List the sums that a ladder holds, in the order in which they are stored."""
        single: list[tuple[str, ...]] = [(column,) for column in self.columns]
        pairs = combinations_with_replacement(self.columns, 2)
        products = [*single, *(pair for pair in pairs if self.is_paired or pair[0] == pair[1])]
        powers = {1: products, 2: products, 0: single} if survey else {1: products}
        return [
            ShareSum(share_key(self.name, *columns, power=power), columns, power)
            for power, listed in powers.items()
            for columns in listed
        ]

    def pairs(self) -> dict[str, tuple[str, str]]:
        """Name the sum of each product of two members' shares, and the sums of those two."""
        pairs = combinations(self.members, 2) if self.is_paired else ()
        return {share_key(self.name, a.column, b.column): (a.key, b.key) for a, b in pairs}

    def has_fractions(self, levels: Ladder) -> bool:
        """Only a share of 0 or 1 equals its square."""
        return any(
            levels.sums[member.square_key].sum() < levels.sums[member.key].sum() * (1 - _ROUNDING)
            for member in self.members
        )

    def has_pairs(self, levels: Ladder, people: float) -> bool:
        """Say whether any of the `people` who have a share has one in two groups."""
        if not self.is_paired:
            shares = sum(levels.sums[member.key].sum() for member in self.members)
            return bool(shares > people * (1 + _ROUNDING))
        return any(levels.sums[key].any() for key in self.pairs())


def share_key(name: str, *columns: str, power: int = 1) -> str:
    """Name a sum of shares. The product of no shares is 1, which sums the people."""
    if not columns:
        return (ROWS, PEOPLE, WEIGHT_SQUARED)[power]
    return "\0".join([f"share {power}", name, *sorted(columns)])
