"""These structures are the result of `challenge`."""

from typing import Literal, TypeAlias

import msgspec

from faircut.core.messages import Message
from faircut.core.thresholds import JsonThreshold
from faircut.schema.audit import Checked
from faircut.schema.common import BlankOutcomes, Estimate, Finding, GroupLabel, Rows
from faircut.schema.optimize import (
    Aim,
    GroupRule,
    HeldOutStatus,
    SegmentOverlap,
    Sensitivity,
    Status,
)

Outcome: TypeAlias = Literal["found", "partial", "not_found", "inconclusive"]
Kind: TypeAlias = Literal["champion", "challenger", "blend"]
# A candidate gets the least disparity within the tolerance, or the most profit within the limits.
Purpose: TypeAlias = Literal["disparity", "profit"]
# With "unsupported", the best policy selects people whom no known outcome describes.
CandidateStatus: TypeAlias = Status | Literal["unsupported"]
Reason: TypeAlias = Literal[
    "recommended",
    "outdone",
    "unclear",
    "not_judged",
    "levels_down",
    "no_gain",
    "too_costly",
    "breaks_limits",
]
# These rule out `not_found`. A policy that levels down may hide a less good one that does not.
STILL_OPEN = ("unclear", "not_judged", "levels_down")
# A gain under this much of a ratio, a gap or today's profit need not be ruled out.
GAIN_THAT_MATTERS = 0.01


class Swap(Finding, kw_only=True):
    group: dict[str, str | None]  # The people of unknown group have None.
    n: float
    selected_today: float
    swapped_in: float = msgspec.field(name="in")
    swapped_out: float = msgspec.field(name="out")


class Pair(Finding, kw_only=True):
    """The disparity sets the group that is behind against the comparator."""

    group: GroupLabel
    comparator: GroupLabel
    n: float
    comparator_n: float
    stratum: GroupLabel = {}  # The sizes are those within it.


class Differences(Finding, kw_only=True):
    """These are a candidate's figures minus those of another policy, for the same people."""

    profit_difference: Estimate
    impact_ratio_difference: Estimate
    disparity_reduction: Estimate  # This is the rise in a ratio, or the fall in a gap.
    # The margin is how far the tightest requirement is from being broken.
    margin_difference: Estimate | None = None

    def gain_in(self, purpose: Purpose) -> Estimate:
        return self.profit_difference if purpose == "profit" else self.disparity_reduction


class HeldOutDifferences(Differences, kw_only=True):
    n: float  # So many people were judged. A sample's profits are scaled up to all the people.
    today_profit: float
    simultaneous: Differences  # These intervals hold for all the candidates at once.
    requirements: list[Checked]


class AgainstSimpler(Differences, kw_only=True):
    """Its intervals reach as far as it had to lead."""

    name: str
    # This is the profit difference once the difference in margin or ratio is paid for.
    net_gain: Estimate
    clearly_better: bool


class SameThreshold(Differences, kw_only=True):
    """The challenger takes the champion's place at today's threshold, so nothing is fitted."""

    swapped_in: float
    swapped_out: float
    swaps: list[Swap]


class MostProfitable(Differences, kw_only=True):
    """A candidate that cannot earn enough comes this close, on the fitting data."""

    profit: float
    impact_ratio: float | None
    disparity: float | None


class Candidate(Finding, kw_only=True):
    name: str
    kind: Kind
    strategy: Literal["single", "per-segment"]
    formula: str | None
    status: CandidateStatus
    profit: float | None
    bound: float | None
    impact_ratio: float | None
    held_out: HeldOutDifferences | None
    held_out_status: HeldOutStatus
    swaps: list[Swap]
    reason: Reason
    fitted_for: Purpose
    disparity: float | None = None
    profit_within_limits: float | None = None  # This is set if its policy does not keep them all.
    threshold: JsonThreshold | None = None
    segments: list[GroupRule] = []
    selected: float | None = None
    swapped_in: float | None = None
    swapped_out: float | None = None
    values: dict[str, float | None] = {}  # This has each impact ratio and each requirement.
    estimates: dict[str, Estimate] = {}  # For probabilities, this is the ratio by each estimate.
    pair: Pair | None = None
    disparity_bound: float | None = None
    impact_ratio_bound: float | None = None  # This is the same, if that ratio is the measure.
    # These are the disparity and the profit of one threshold, at about each percentile.
    curve: list[tuple[float, float]] = []
    weights: dict[str, float] = {}
    against_simpler: AgainstSimpler | None = None
    same_threshold: SameThreshold | None = None
    most_profitable: MostProfitable | None = None
    runs_backwards: bool = False  # It ranks people the wrong way round, so it had no fair trial.


class Today(Finding, kw_only=True):
    profit: float
    impact_ratio: float | None
    disparity: float | None
    given_as: Literal["threshold", "policy", "best"]
    score: str
    threshold: JsonThreshold | None  # A policy with several thresholds has None.
    n: float
    selected: float
    values: dict[str, float | None]
    meets_requirements: bool | None  # This is None if there are none.
    estimates: dict[str, Estimate] = {}
    pair: Pair | None = None


class Scope(Finding, kw_only=True):
    """This says whom one figure of the disparity compares."""

    name: str
    by: list[str]
    reference: str | None
    groups_compared: int
    n_compared: float


class ChallengeFindings(Finding, kw_only=True):
    """The JSON of challenge is these fields with `policy`."""

    format: int
    finding: Outcome
    recommended: str | None
    closest: str | None
    today: Today
    candidates: list[Candidate]
    measure: str  # The disparity is the worst figure of this criterion.
    sought: str  # This is "limits" if today's policy breaks one, and otherwise the measure.
    aim: Aim
    tolerance: float | None
    least_profit: float | None  # This is today's profit less the tolerance.
    limits: dict[str, float]
    compared: list[Scope]
    folds: int  # This is 0 if validation data were used.
    confidence: float
    rows: Rows
    notes: list[Message]
    segment_overlap: list[SegmentOverlap] = []
    blank_outcomes: BlankOutcomes | None = None
    # This follows the recommended or closest candidate, or else the champion's.
    sensitivity: list[Sensitivity] = []
