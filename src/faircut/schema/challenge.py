"""These structures are the result of `challenge`."""

from typing import Literal, TypeAlias

import msgspec

from faircut.core.messages import Message
from faircut.core.thresholds import JsonThreshold
from faircut.schema.audit import Checked
from faircut.schema.common import Estimate, Finding, GroupLabel, Rows
from faircut.schema.optimize import Aim, GroupRule, HeldOutStatus, SegmentOverlap, Status
from faircut.schema.outcomes import BlankOutcomes

Outcome: TypeAlias = Literal["found", "not_found", "inconclusive"]
Kind: TypeAlias = Literal["champion", "challenger", "blend"]
# A candidate must improve on today's policy in this. With requirements it is "limits" if today's
# policy breaks one, and otherwise "profit".
Sought: TypeAlias = Literal["impact_ratio", "limits", "profit"]
# With "unsupported", the best policy selects people whom no known outcome describes.
CandidateStatus: TypeAlias = Status | Literal["unsupported"]
Reason: TypeAlias = Literal[
    "recommended",
    "outdone",
    "not_clearly_better",
    "unclear",
    "not_judged",
    "within_chance",
    "no_gain",
    "gain_too_small",
    "too_costly",
    "breaks_limits",
    "favours_nobody",
    "no_policy",
    "one_score",
]
# A gain under these sizes does not matter, so "none found" need not rule it out.
RATIO_THAT_MATTERS, PROFIT_SHARE_THAT_MATTERS = 0.01, 0.01


class Swap(Finding, kw_only=True):
    group: dict[str, str | None]  # The people of unknown group have None.
    n: float
    selected_today: float
    swapped_in: float = msgspec.field(name="in")
    swapped_out: float = msgspec.field(name="out")


class RatioPair(Finding, kw_only=True):
    """The impact ratio is the first group's rate over the comparator's."""

    group: GroupLabel
    comparator: GroupLabel
    n: float
    comparator_n: float
    stratum: GroupLabel = {}  # The sizes are those within it.


class Differences(Finding, kw_only=True):
    """These are a candidate's figures minus those of another policy, for the same people."""

    profit_difference: Estimate
    impact_ratio_difference: Estimate
    # The margin is how far the tightest requirement is from being broken.
    margin_difference: Estimate | None = None

    def gain_in(self, sought: Sought) -> Estimate:
        if sought == "profit":
            return self.profit_difference
        return self.margin_difference or self.impact_ratio_difference


class HeldOutDifferences(Differences, kw_only=True):
    n: float  # So many people were judged. A sample's profits are scaled up to all the people.
    today_profit: float
    simultaneous: Differences  # These intervals hold for all the candidates at once.
    requirements: list[Checked]

    def clear_gain(self, sought: Sought) -> Sought | None:
        """Against a policy that breaks a limit, it is also enough to keep it and earn more."""
        aims: list[Sought] = [sought, "profit"] if sought == "limits" else [sought]
        return next((aim for aim in aims if (self.simultaneous.gain_in(aim).low or 0) > 0), None)


class AgainstSimpler(Differences, kw_only=True):
    """Its intervals hold for all the candidates at once."""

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
    threshold: JsonThreshold | None = None
    segments: list[GroupRule] = []
    selected: float | None = None
    swapped_in: float | None = None
    swapped_out: float | None = None
    values: dict[str, float | None] = {}  # This has each impact ratio and each requirement.
    estimates: dict[str, Estimate] = {}  # For probabilities, this is the ratio by each estimate.
    pair: RatioPair | None = None
    impact_ratio_bound: float | None = None
    # These are the impact ratio and the profit of one threshold, at about each percentile.
    curve: list[tuple[float, float]] = []
    weights: dict[str, float] = {}
    against_simpler: AgainstSimpler | None = None
    same_threshold: SameThreshold | None = None
    most_profitable: MostProfitable | None = None
    runs_backwards: bool = False  # It ranks people the wrong way round, so it had no fair trial.

    def merit(self, *, by_profit: bool) -> tuple[bool, float]:
        """Order the candidates by what they were fitted for. Those with no policy come lowest."""
        figure = self.profit if by_profit else self.impact_ratio
        return figure is not None, figure or self.bound or 0


class Today(Finding, kw_only=True):
    profit: float
    impact_ratio: float | None
    given_as: Literal["threshold", "policy", "best"]
    score: str
    threshold: JsonThreshold | None  # A policy with several thresholds has None.
    n: float
    selected: float
    values: dict[str, float | None]
    meets_requirements: bool | None  # This is None if there are none.
    estimates: dict[str, Estimate] = {}
    pair: RatioPair | None = None


class RatioScope(Finding, kw_only=True):
    """This says whom one of the impact ratios compares."""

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
    today: Today
    candidates: list[Candidate]
    sought: Sought
    aim: Aim
    tolerance: float | None
    least_profit: float | None  # This is today's profit less the tolerance.
    limits: dict[str, float]
    compared: list[RatioScope]
    folds: int  # This is 0 if validation data were used.
    confidence: float
    rows: Rows
    notes: list[Message]
    segment_overlap: list[SegmentOverlap] = []
    blank_outcomes: BlankOutcomes | None = None
