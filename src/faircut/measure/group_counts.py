"""Count one set of people into the four confusion cells under a decision rule."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.ladder import KNOWN, PEOPLE, SCORE, SCORE_SQUARED, WEIGHT_SQUARED, Ladder
from faircut.core.counts.layout import LadderKey
from faircut.core.counts.tally import Tally
from faircut.core.counts.tally import group_in_message as group_in_message
from faircut.core.membership import Member, member_in
from faircut.core.rates import Cells, needs_outcomes
from faircut.core.thresholds import Rule, Rules, Scale, rule_of
from faircut.schema.common import GroupLabel
from faircut.schema.common import int_if_whole as int_if_whole

# The keys are those of `Ladder.sums`, and count everybody. Where outcomes are blank, `known_sums`
# gives the same for the people who have one.
CellSums: TypeAlias = dict[str, Cells[float]]
_KNOWN = "known "


class ScoreMetric(NamedTuple):
    """This is a metric of the scores, from 0 to 1 or NaN, with what its interval is made from."""

    value: float
    error: float = 0  # This is the standard error.
    one_person: float = 0  # This is the weight of one person in a mean.
    trials: float = np.nan  # The interval is widened to that of a proportion of so many trials.
    bias: float = 0  # Noise may have added this much.
    binning_error: float = 0


@dataclass(frozen=True)
class GroupCounts:
    """`cells` count everybody, so only a figure that needs no outcome may be taken from them.

    A blank outcome sits with the negative ones there. `known` holds the people with an outcome,
    and `for_metric` chooses between the two.
    """

    label: GroupLabel
    cells: Cells[float]
    # These are the sums of squared survey weights.
    squares: Cells[float] | None = None
    score_metrics: Mapping[str, ScoreMetric] = field(default_factory=dict)
    without_blanks: "GroupCounts | None" = None  # This is None if every outcome is known.
    # A group of a membership also has the sums of everybody who might be in it.
    shares: tuple[Member, CellSums] | None = None

    @classmethod
    def of(cls, label: GroupLabel, sums: CellSums) -> "GroupCounts":
        """The label may name a group of a membership, whose part of the sums is then taken."""
        known = cls.of(label, known_sums(sums)) if _KNOWN + PEOPLE in sums else None
        member = member_in(label, sums)
        own, shares = (member.own_sums(sums), (member, sums)) if member else (sums, None)
        return cls(label, own[PEOPLE], own.get(WEIGHT_SQUARED), without_blanks=known, shares=shares)

    @property
    def known(self) -> "GroupCounts":
        return self.without_blanks or self

    def for_metric(self, name: str) -> "GroupCounts":
        """Return the people whom a metric describes."""
        return self.known if needs_outcomes(name) else self

    @property
    def people(self) -> float:
        return sum(self.cells)

    @property
    def effective_people(self) -> float:
        squares = None if self.squares is None else sum(self.squares)
        return float(effective_size(self.people, squares))


# This counts the people of some ladders as one group.
CountGroup: TypeAlias = Callable[[GroupLabel, Sequence[LadderKey]], GroupCounts]


def effective_size(people: Floats | float, squares: Floats | float | None) -> Floats:
    """Return Kish's effective size: how many unweighted people hold as much information."""
    people = np.asarray(people)
    if squares is None:
        return people
    return np.asarray(people * (people / np.where(np.greater(squares, 0), squares, np.inf)))


def cell_sums(ladder: Ladder, rule: Rule, scale: Scale) -> CellSums:
    summed = {key: rows for key, rows in ladder.sums.items() if key not in (SCORE, SCORE_SQUARED)}
    if ladder.has_blanks:
        summed |= {_KNOWN + key: rows[KNOWN] for key, rows in summed.items()}
    return {key: scale.cells(ladder, rule, values) for key, values in summed.items()}


def decided_sums(tally: Tally, rules: Rules, scale: Scale) -> dict[LadderKey, CellSums]:
    """Decide every ladder of a tally."""
    return {key: cell_sums(it, rule_of(rules, key), scale) for key, it in tally.in_fixed_order()}


def with_known(everybody: CellSums, known: CellSums) -> CellSums:
    return everybody | {_KNOWN + key: cells for key, cells in known.items()}


def known_sums(sums: CellSums) -> CellSums:
    """Return the sums of the people whose outcome is known."""
    known = {key.removeprefix(_KNOWN): it for key, it in sums.items() if key.startswith(_KNOWN)}
    return known or sums


def add_sums(parts: Sequence[CellSums]) -> CellSums:
    if len(parts) == 1:
        return parts[0]
    # fsum rounds once, so the order of the parts changes nothing.
    by_key = {
        key: [part.get(key) or part[key.removeprefix(_KNOWN)] for part in parts]
        for key in max(parts, key=len)
    }
    return {key: Cells(*map(math.fsum, zip(*each, strict=True))) for key, each in by_key.items()}
