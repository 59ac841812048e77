"""These structures are the results of `optimize` and `compare`."""

from typing import Literal, TypeAlias

from faircut.core.messages import Message
from faircut.core.thresholds import JsonThreshold
from faircut.options.goal import Objective, Strategy
from faircut.schema.audit import Checked
from faircut.schema.common import BlankOutcomes, Estimate, Finding, GroupLabel, Rows

# With "accuracy", profit counts right decisions. With the other objectives it is their value.
# Only the views use "cost", for money that was given as costs alone.
Aim: TypeAlias = Literal["money", "cost"] | Objective
# Only "optimal" and "infeasible" are proven. "bounded" has a policy, and the last four have none.
Status: TypeAlias = Literal[
    "optimal", "bounded", "infeasible", "out_of_time", "undecided", "too_few_data", "not_tried"
]
# Only "done" and "bounded" come with figures. With "bounded", time ended the search in some folds.
HeldOutStatus: TypeAlias = Literal[
    "done", "bounded", "infeasible", "out_of_time", "undecided", "too_few_data", "not_tried"
]


class Step(Finding, kw_only=True):
    threshold: JsonThreshold
    share: float


class GroupRule(Finding, kw_only=True):
    """A group has either one threshold, or a mix of them with the strictest first."""

    group: GroupLabel
    threshold: JsonThreshold | None = None
    mix: list[Step] = []


class Change(Finding, kw_only=True):
    """These are a group's selections with no requirement, and under this policy."""

    group: GroupLabel
    n: float
    selected_before: float
    selected: float


class BudgetUse(Finding, kw_only=True):
    column: str
    limit: float
    used: float  # This is the column's sum over the selected.


class Segment(Finding, kw_only=True):
    segment: GroupLabel | None  # People with a blank segment have None, and get the fallback.
    threshold: JsonThreshold
    n: float
    selected: float


class Sensitivity(Finding, kw_only=True):
    """This is the best policy if the refused have `worse_by` times the odds of the bad outcome."""

    worse_by: int
    threshold: JsonThreshold | None  # Only a single threshold that keeps the limits is given.
    profit: float | None
    chosen_profit: float  # The policy that was chosen then earns this.
    selected_blanks: float  # It gives the good decision to so many people with no outcome.
    today_profit: float | None = None  # In a challenge, today's policy then earns this.


class SegmentOverlap(Finding, kw_only=True):
    """This says how closely the segments follow one group column."""

    by: str
    cramers_v: float
    # This group is the most over-represented in any segment, with these shares of its people and
    # of all the others in that segment.
    group: GroupLabel
    segment: GroupLabel
    share: float
    share_of_others: float


class HeldOut(Finding, kw_only=True):
    """Each fold is decided by a policy fitted on the others, and the folds are added up.

    With no folds, the fitted policy itself decided the validation data.
    """

    folds: int
    profit: float
    profit_interval: Estimate
    requirements: list[Checked]
    n: float
    selected: float
    budget: list[BudgetUse] = []


class Optimum(Finding, kw_only=True):
    """The JSON of optimize is these fields with `policy` and `audit`."""

    format: int
    status: Literal["optimal", "bounded"]
    strategy: Strategy
    aim: Aim
    profit: float
    bound: float
    unconstrained_profit: float
    unconstrained_bound: float
    unconstrained_selected: float  # This counts everybody, whether compared or not.
    profit_at_half: float | None  # This is at threshold 0.5, if the scores are probabilities.
    left_to_chance: float  # This share of the people is decided by a draw.
    changes: list[Change]
    levels_down: bool
    held_out: HeldOut | None
    held_out_status: HeldOutStatus
    notes: list[Message]
    reason: Message | None = None  # This says why the policy is not recommended.
    tightened_limits: dict[str, float] = {}  # A guarantee fitted these limits instead.
    budget: list[BudgetUse] = []
    segments: list[Segment] = []
    segment_overlap: list[SegmentOverlap] = []
    blank_outcomes: BlankOutcomes | None = None
    sensitivity: list[Sensitivity] = []
    # These are the requirements as the search saw them, with the blank outcomes as assumed.
    assumed_requirements: list[Checked] = []


class ComparedPolicy(Finding, kw_only=True):
    criterion: str | None  # The row with no requirement has None.
    limit: float | None
    strategy: Strategy
    status: Status
    profit: float | None
    bound: float | None
    share_of_best: float | None  # This is None unless the best profit is positive.
    price: float | None  # This is the best profit minus this one.
    threshold: JsonThreshold | None  # Only the single strategy has this.
    groups: list[GroupRule]  # Only the other strategies have these.
    selection_rate: float | None
    gaps: dict[str, float | None]  # This gives each named criterion under this policy.
    # With several group columns, this gives the worst that any one of them has.
    gaps_by_column: dict[str, float | None] = {}
    reason: str | None = None  # This says why there is no policy.
    # People with no rule of their own get this threshold, if there are any such people.
    fallback_threshold: JsonThreshold | None = None
    scope: str | None = None
    versus: Literal["reference"] | None = None
    value: float | None = None  # This is the requirement's worst value under this policy.


class PricePoint(Finding, kw_only=True):
    limit: float
    profit: float | None  # This is None where no policy was found.
    status: Status


class PriceCurve(Finding, kw_only=True):
    criterion: str
    strategy: Strategy
    points: list[PricePoint]
    scope: str | None = None


class Coverage(Finding, kw_only=True):
    """This says how many of the people a requirement compares."""

    by: list[str]
    n: float
    n_compared: float
    groups_compared: int


class Comparison(Finding, kw_only=True):
    format: int
    rows: Rows
    aim: Aim
    best_profit: float  # This is the best of any compared strategy with no requirement.
    policies: list[ComparedPolicy]
    curves: list[PriceCurve]
    coverage: list[Coverage] = []
    notes: list[Message]
    segment_overlap: list[SegmentOverlap] = []
    blank_outcomes: BlankOutcomes | None = None
    sensitivity: list[Sensitivity] = []
