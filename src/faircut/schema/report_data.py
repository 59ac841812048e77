"""What a report shows besides the findings. It is all aggregates, of bounded size."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar

from faircut.core.counts.layout import Layout
from faircut.core.requirements import Requirement
from faircut.core.thresholds import JsonThreshold
from faircut.options.goal import Goal, Strategy
from faircut.schema.audit import Checked
from faircut.schema.common import GroupLabel
from faircut.schema.optimize import Aim, Comparison, Step

MOST_GROUPS = 60  # shown one by one
PartKind: TypeAlias = Literal[
    "everybody", "group", "smaller groups", "unknown", "segment", "blank segment"
]
Role: TypeAlias = Literal["audited", "recommended", "fallback", "computed"]
# Of a histogram's edges: even steps, one bar for each possible score, or quantiles where even steps
# would put nearly everybody in one bar.
Spacing: TypeAlias = Literal["even", "each score", "stretched"]
# The explorer cannot check a limit on a figure that it lacks, one that blank outcomes make too
# hard, one whose counts the page has no room for, or one on groups that people are partly in.
WhyUnchecked: TypeAlias = Literal["figure", "blanks", "size", "membership"]
_Item = TypeVar("_Item")


def largest(
    items: Sequence[_Item], size: Callable[[_Item], float], most: int = MOST_GROUPS
) -> list[_Item]:
    """The largest items, in the order they came in. Those of infinite size all stay."""
    ranked = sorted(range(len(items)), key=lambda at: -size(items[at]))
    kept = max(most, sum(size(item) == math.inf for item in items))
    return [items[at] for at in sorted(ranked[:kept])]


@dataclass(frozen=True)
class Provenance:
    data_name: str
    options: Mapping[str, object]
    command: str | None


@dataclass(frozen=True, kw_only=True)
class Track:
    """Some of the people, and exactly how many of them each threshold selects."""

    kind: PartKind
    group: GroupLabel  # For a segment, these are its values.
    exempt: bool  # under the minimum group size, so in no gap
    thresholds: list[JsonThreshold]  # from "nobody" to "everybody"
    # In data without a label, everybody counts as a negative.
    positives: list[float]
    negatives: list[float]
    blanks: list[float]  # empty if every outcome in the data is known
    # The part of the profit that comes from columns of money; empty if there are none.
    earned: list[float]
    # The people between each pair of the explorer's edges.
    positive_bars: list[float]
    negative_bars: list[float]
    blank_bars: list[float]

    @property
    def people(self) -> float:
        return self.positives[-1] + self.negatives[-1] + sum(self.blanks[-1:])


@dataclass(frozen=True, kw_only=True)
class Piece:
    """People who share a part, a segment and the group that each limit puts them in.

    The sums are those of the selected at each threshold of the part, as in a Track.
    """

    part: int
    segment: int | None
    positives: list[float]
    negatives: list[float]
    blanks: list[float]
    earned: list[float]
    spent: list[list[float]]  # one for each budget


@dataclass(frozen=True)
class ComparedPieces:
    groups: list[list[int]]  # the pieces of each group
    reference: int | None  # a position in `groups`


@dataclass(frozen=True, kw_only=True)
class Limit:
    """A requirement, with the groups that it compares in all the data or in each stratum."""

    requirement: Requirement
    compared: list[ComparedPieces] = field(default_factory=list)
    bounded: bool = False  # A verdict must hold whatever the blank outcomes are.
    incomplete: bool = False  # Some people cannot be judged, so it can be broken but not met.
    unchecked: WhyUnchecked | None = None


@dataclass(frozen=True, kw_only=True)
class Preset:
    role: Role
    strategy: Strategy
    criterion: str | None = None
    scope: str | None = None
    limit: float | None = None
    proven: bool = True  # A search showed that no policy of its kind does better.
    threshold: JsonThreshold  # for everybody, or for those who have no rule of their own
    rules: list[list[Step]]  # one for each of the explorer's parts, or else of its segments
    # These are the verdicts on the limits that the explorer cannot check, by their positions.
    checks: Mapping[int, Checked] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Explorer:
    edges: list[float]
    spacing: Spacing
    overall: Track
    group_columns: list[str]  # those that make the parts, so never a membership
    parts: list[Track]  # every person is in exactly one
    segments: list[Track]  # empty unless the explorer can give each its own threshold
    pieces: list[Piece]  # every person is in exactly one
    limits: list[Limit]
    # With several group columns, the usual gaps compare the groups of these.
    followed: list[Limit]
    budgets: list[str]  # the columns whose sums the pieces hold
    has_every_score: bool  # Each score in the data is one of the thresholds.


@dataclass(frozen=True)
class Curve:
    group: GroupLabel | None  # None for everybody
    points: list[tuple[float, float]]


@dataclass(frozen=True, kw_only=True)
class ReportData:
    """Whatever the data cannot support is empty."""

    layout: Layout
    goal: Goal
    aim: Aim
    explorer: Explorer | None = None
    presets: list[Preset] = field(default_factory=list)  # the explorer opens on the first
    # Policy files to fill in, under "single" and, with segments, under "per-segment".
    policies: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    roc: list[Curve] = field(default_factory=list)
    decision_curve: list[Curve] = field(default_factory=list)
    precision_recall: list[Curve] = field(default_factory=list)
    profit: Curve | None = None  # against one threshold for everybody
    ruled_out: frozenset[JsonThreshold] = frozenset()  # Those of its thresholds break a limit.
    comparison: Comparison | None = None
    # The explorer's thresholds hold the best single one for any fixed payoffs.
    has_best: bool = False
    abridged: bool = False  # the comparison was made for the page: briefly, and with no guarantee
    legal_warning: str = ""  # for thresholds that depend on the group
    omitted: list[str] = field(default_factory=list)  # what is left out, and why
