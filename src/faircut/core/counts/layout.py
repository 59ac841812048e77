"""Which columns and rows a Tally was counted from, and how their cells were understood."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, TypeAlias, TypeVar

import msgspec
from msgspec.structs import astuple, replace

from faircut.core.counts.standing import STANDING, Unscored
from faircut.core.membership import Membership, ShareSum
from faircut.core.missing import ends_of
from faircut.core.periods import Every

IGNORED = "ignored "  # The reason for dropping an ignored row is this, and then its value.
Key: TypeAlias = tuple[str | None, ...]  # one value for each column; None where it is unknown
# A ladder's values in `Layout.group`, and its values in `Layout.splits`.
LadderKey: TypeAlias = tuple[Key, Key]
_Name = TypeVar("_Name")


def role_names(role: str, columns: int) -> tuple[str, ...]:
    """The names of columns that have none of their own: `group`, or `group_1`, `group_2`..."""
    return (role,) if columns == 1 else tuple(f"{role}_{at + 1}" for at in range(columns))


class Layout(msgspec.Struct, frozen=True, kw_only=True):
    """Two tallies add only when their layouts agree."""

    label: str | None = None
    score: str | None = None
    decision: str | None = None
    group: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    count: str | None = None
    weight: str | None = None
    money: tuple[str, ...] = ()
    positive: str | tuple[str, ...] | None = None
    unknown: tuple[str, ...] = ()
    bins: dict[str, tuple[float, ...]] = {}
    segment: tuple[str, ...] = ()
    period: tuple[str, ...] = ()
    every: Every | None = None  # Without it, each value of the period column is a period.
    # These numeric columns are not read, but worked out from others by a formula.
    formulas: dict[str, str] = {}
    # When the score is an expected value, this is the probability that it was worked out from.
    probability: str | None = None
    rank_by: str | None = None  # It is then "value" or "return".
    # These are the decision's values from the top down. They are held as scores, the last as 0.
    tiers: tuple[str, ...] = ()
    staged: bool = False  # The tiers are the stages of a process, so the last stage is on top.
    count_selected: str | None = None  # This takes the place of a decision for each row.
    # These are values of the label or the decision, as the options of the same names give them.
    negative: tuple[str, ...] = ()
    selected: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # These entries also serve numbers: see `core.missing`.
    # One of `group` may be made of these columns, each holding a person's share in one group.
    membership: dict[str, tuple[str, ...]] = {}
    conditions: tuple[str, ...] = ()  # These names are no columns, but spell conditions on some.
    where: str | None = None  # Only the rows that meet this condition were counted.
    id: str | None = None  # Rows that agree in this column are one person's.
    eligible: str | None = None  # Those who fail this condition are never selected.
    unscored: Unscored | None = None  # This is what a person with no score gets.

    @property
    def fixed(self) -> tuple[str, ...]:
        """The key column of each person's standing, if some decisions are fixed by rules."""
        return (STANDING,) if self.eligible or self.unscored else ()

    @property
    def made_group(self) -> Membership | None:
        """The group column that is made of columns of shares, if there is one."""
        return self.membership_among(self.group)

    def membership_among(self, columns: Sequence[str]) -> Membership | None:
        made = (Membership(name, own) for name, own in self.membership.items() if name in columns)
        return next(made, None)

    @property
    def share_columns(self) -> tuple[str, ...]:
        return self.made_group.columns if self.made_group else ()

    @property
    def share_sums(self) -> list[ShareSum]:
        return self.made_group.sums(survey=self.weight is not None) if self.made_group else []

    @property
    def positives(self) -> tuple[str, ...]:
        return (self.positive,) if isinstance(self.positive, str) else self.positive or ()

    @property
    def ordering(self) -> tuple[str, tuple[str, ...]]:
        """The option that gave the tiers, and the tiers as it listed them."""
        return ("stages", self.tiers[::-1]) if self.staged else ("tiers", self.tiers)

    @property
    def splits(self) -> tuple[str, ...]:
        """The columns that split each group further. One column may serve in two roles."""
        return self.given + self.segment + self.fixed + self.period

    @property
    def categories(self) -> tuple[str, ...]:
        """The columns whose values make up the key of a ladder."""
        return self.group + self.splits

    def values(self, key: LadderKey, columns: Sequence[str]) -> Key:
        """A ladder's values in some of `categories`."""
        whole, categories = key[0] + key[1], self.categories
        return tuple(whole[categories.index(column)] for column in columns)


_Rows = Annotated[int, msgspec.Meta(ge=0)]


class Filtered(msgspec.Struct, frozen=True):
    """The rows that `where` left out, because they fail it or because it is blank for them."""

    condition: str
    failed: _Rows
    blank: _Rows

    def __add__(self, other: "Filtered") -> "Filtered":
        return Filtered(self.condition, self.failed + other.failed, self.blank + other.blank)


class Joined(msgspec.Struct, frozen=True):
    """The rows of the data with and without a match, and the other table's that nobody took."""

    matched: _Rows
    unmatched: _Rows
    unused: _Rows

    def __add__(self, other: "Joined") -> "Joined":
        return Joined(*map(operator.add, astuple(self), astuple(other)))


@dataclass(frozen=True)
class RowCounts:
    """`used` includes the rows of unknown group. `dropped` maps a reason to its rows."""

    used: int
    unknown_group: int = 0
    dropped: Mapping[str, int] = field(default_factory=dict)
    # With a count column, the people in the dropped rows. A reason is absent if that is not known.
    people_dropped: Mapping[str, float] = field(default_factory=dict)
    # The people in the `used` and the `unknown_group` rows, as `Tally.counting_people` finds them.
    people: tuple[float, float] | None = None
    where: Filtered | None = None
    join: Joined | None = None
    repeated: bool = False  # Some people may have several rows.
    ids: int | None = None  # The rows that were read hold so many. A sum of tallies cannot know.

    def __add__(self, other: "RowCounts") -> "RowCounts":
        dropped = dict(sorted((Counter(self.dropped) + Counter(other.dropped)).items()))
        lacking = {
            why for rows in (self, other) for why in rows.dropped if why not in rows.people_dropped
        }
        people = {
            reason: self.people_dropped.get(reason, 0) + other.people_dropped.get(reason, 0)
            for reason in dropped
            if reason not in lacking
        }
        mine, theirs = self.where, other.where
        return RowCounts(
            used=self.used + other.used,
            unknown_group=self.unknown_group + other.unknown_group,
            dropped=dropped,
            people_dropped=people,
            where=mine + theirs if mine and theirs else mine or theirs,
            join=self.join + other.join if self.join and other.join else self.join or other.join,
            # The same person may be in both, unless the other rows were all left out.
            repeated=self.repeated or bool(self.ids and other.used),
            ids=None if other.used else self.ids,
        )


class Remainder(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a tally knows of its people besides the ladders."""

    # The people in dropped rows, for each group that has an unknown value.
    dropped_unknown: tuple[tuple[Key, float], ...] = ()
    # The groups that the data name, but in which nobody was counted.
    empty_groups: tuple[Key, ...] = ()
    # The least and most of each money column among the people whose outcome is blank, or None if
    # some of them have no amount.
    blank_amounts: dict[str, tuple[float, float] | None] = {}
    # The latest day that the data cover in each period of the calendar.
    last_days: dict[str, date] = {}
    # The people of each group whose rows were ignored.
    ignored: tuple[tuple[Key, float], ...] = ()
    # The people who were dropped for a blank cell, by their group and period. The period is None
    # where the date is blank, or the data have no dates.
    dropped_in_periods: tuple[tuple[Key, str | None, float], ...] = ()
    priced: bool = False  # It was counted with a payoff or a cost, which a tally does not keep.
    # Each column of numbers that was read has its `ends_of`, by which codes are found.
    ends: dict[str, tuple[float, ...]] = {}

    def __add__(self, other: "Remainder") -> "Remainder":
        amounts = {**self.blank_amounts, **other.blank_amounts}
        for column in self.blank_amounts.keys() & other.blank_amounts.keys():
            one, two = self.blank_amounts[column], other.blank_amounts[column]
            amounts[column] = one and two and (min(one[0], two[0]), max(one[1], two[1]))
        return Remainder(
            self.dropped_unknown + other.dropped_unknown,
            self.empty_groups + other.empty_groups,
            amounts,
            dict(sorted([*self.last_days.items(), *other.last_days.items()])),
            self.ignored + other.ignored,
            self.dropped_in_periods + other.dropped_in_periods,
            self.priced or other.priced,
            {
                column: ends_of(self.ends.get(column, ()) + other.ends.get(column, ()))
                for column in sorted(self.ends | other.ends)
            },
        )

    def regrouped(self, rename: Callable[[Key], Key], counted: Collection[Key]) -> "Remainder":
        """The same under new names of groups. The `counted` groups are those that hold people."""
        dropped = _added_up((rename(group), people) for group, people in self.dropped_unknown)
        dated = _added_up(
            ((rename(group), period), n) for group, period, n in self.dropped_in_periods
        )
        empty = {rename(group) for group in self.empty_groups} - set(counted)
        return replace(
            self,
            dropped_unknown=tuple((group, people) for group, people in dropped if None in group),
            empty_groups=tuple(sorted(filter(any, empty), key=repr)),
            ignored=_added_up((rename(group), people) for group, people in self.ignored),
            dropped_in_periods=tuple((*key, people) for key, people in dated),
        )


def _added_up(amounts: Iterable[tuple[_Name, float]]) -> tuple[tuple[_Name, float], ...]:
    totals: dict[_Name, float] = defaultdict(float)
    for name, amount in amounts:
        totals[name] += amount
    return tuple(sorted(totals.items(), key=repr))
