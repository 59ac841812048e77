"""These structures are the result of `audit`."""

from collections.abc import Sequence
from typing import Literal

from msgspec import field

from faircut.core.messages import Message
from faircut.core.outcome import Verdict
from faircut.core.requirements import scoped_name
from faircut.core.thresholds import JsonThreshold
from faircut.schema.common import (
    BlankOutcomes,
    Estimate,
    Finding,
    GroupLabel,
    MembershipSummary,
    Rows,
    Test,
    no_estimate,
)
from faircut.schema.strata import Mix, PairWithin, Stratification


class _Metric:
    """This gives one of a slice's `metrics` as an attribute."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name.removesuffix("_")

    def __get__(self, part: "Slice | None", owner: type) -> Estimate:
        found = part.metrics.get(self._name) if part else None
        return found or no_estimate("these data and options do not give it")


class Slice(Finding, kw_only=True):
    """Whole counts are ints. Without outcomes the four cells are None."""

    n: float
    selected: float
    tp: float | None
    fp: float | None
    fn: float | None
    tn: float | None
    metrics: dict[str, Estimate]
    profit: Estimate | None = None
    effective_n: float | None = None  # This is given with survey weights.
    outcomes_known: float | None = None  # The four cells, and the profit, count these people.

    base_rate = _Metric()
    selection_rate = _Metric()
    rejection_rate = _Metric()
    accuracy = _Metric()
    balanced_accuracy = _Metric()
    tpr = _Metric()
    fnr = _Metric()
    fpr = _Metric()
    tnr = _Metric()
    ppv = _Metric()
    npv = _Metric()
    fdr = _Metric()
    for_ = _Metric()
    f1 = _Metric()
    f1_negative = _Metric()
    mcc = _Metric()
    auc = _Metric()
    gini = _Metric()
    ks = _Metric()
    average_precision = _Metric()
    brier = _Metric()
    calibration_error = _Metric()
    observed_over_expected = _Metric()
    calibration_slope = _Metric()
    bpsn_auc = _Metric()
    bnsp_auc = _Metric()


class Contrast(Finding, kw_only=True):
    """This sets a group's rate against the reference group's."""

    difference: Estimate
    ratio: Estimate


class LinearRate(Estimate, kw_only=True):
    """This is a coefficient of the least-squares fit, so it and its interval may leave 0 to 1."""

    out_of_range: bool = False


class LinearSlice(Finding, kw_only=True):
    """These are a group's proportions by the linear estimate."""

    metrics: dict[str, LinearRate]
    versus_reference: dict[str, Contrast] = {}  # A rate under 0 counts as 0 here.


class GroupSlice(Slice, kw_only=True):
    group: GroupLabel
    versus_reference: dict[str, Contrast] = {}
    # This is against the finding's comparator, if that is another group than the reference.
    impact_ratio: Estimate | None = None
    exempt: bool = False  # The group is under the minimum size.
    linear: LinearSlice | None = None  # This is given if the group is known as probabilities.


class Disparity(Estimate, kw_only=True):
    """This is a gap, ratio, floor or ceiling across the groups, with the groups that make it."""

    p_value: float | None
    kind: Literal["gap", "ratio", "min", "max"]
    metric: str
    lowest: GroupLabel | None  # A tie has no lowest and no highest.
    highest: GroupLabel | None
    left_out: list[GroupLabel] = []  # The rate of these groups is undefined.
    # These lower and higher groups give a gap its `low`, or prove that a requirement fails. They
    # are named if they are not the extremes.
    surest: tuple[GroupLabel, GroupLabel] | None = None
    # For probabilities, a criterion is weighted and has `linear` beside it. A requirement has both,
    # and its own figures are those of the worse, which `estimate` names.
    weighted: "Disparity | None" = None
    linear: "Disparity | None" = None
    estimate: Literal["weighted", "linear"] | None = None
    out_of_range: bool = False  # It rests on a linear estimate outside 0 to 1.

    def as_estimate(self) -> Estimate:
        return Estimate(self.value, self.low, self.high, self.reason)


class Checked(Disparity, kw_only=True):
    name: str
    written: str | None = None  # The user asked for it under this other name.
    limit: float
    met: bool | None  # This is None when an undefined rate leaves it open.
    verdict: Verdict
    more_rows: int | None = None  # About this many would settle an inconclusive verdict.
    scope: str | None  # This is a word such as "each", or a group column.
    by: list[str]  # These columns make the groups. With none, everybody is judged together.
    n: float  # These are all the people in the data.
    n_compared: float  # These are in a group that was judged.
    groups_compared: int
    reference: GroupLabel | None = None  # Each other group was set against this one.
    too_small: list[GroupLabel] = []  # These are under the minimum size, and were not judged.
    strata_compared: int | None = None
    stratum: GroupLabel | None = None  # The value is that of this stratum, the worst.
    tier: str | None = None  # In `impact`, those in this tier or above count as selected.
    stage: str | None = None  # In `impact`, those who went on to it from `start` are selected.
    start: str | None = field(default=None, name="from")
    # The same limit is broken here: by one column alone, or with the small groups included.
    broken_elsewhere: list["Checked"] = []
    # The known outcomes alone would give a verdict, which the blank ones could overturn.
    depends_on_blanks: bool = False
    doubt: str | None = None  # This says why it cannot pass, though the counted people keep it.

    @property
    def scoped_name(self) -> str:
        return scoped_name(self.by[0] if self.scope == "each" else self.scope, self.name)

    @property
    def shown_name(self) -> str:
        return self.scoped_name.removesuffix(self.name) + (self.written or self.name)

    def verdict_for(self, observed: bool) -> Verdict:
        """With `observed`, the intervals are ignored."""
        if not observed:
            return self.verdict
        if self.met is False:
            return "fail"
        return "pass" if self.met and self.value is not None and not self.doubt else "inconclusive"


class Pair(Finding, kw_only=True):
    """A finding is about these two groups. The first gets the good decision less often."""

    group: GroupLabel
    comparator: GroupLabel
    gap: Estimate
    impact_ratio: Estimate


class Attribute(Finding, kw_only=True):
    """This audits one of several group columns alone."""

    by: str
    reference: GroupLabel | None
    groups: list[GroupSlice]
    criteria: dict[str, Disparity]
    pair: Pair | None = None
    # Probabilities have these. Their intervals hold for both metrics at once.
    calibration_gaps: dict[str, Disparity] = {}


class Conditional(Finding, kw_only=True):
    pooled: Test
    any_stratum: Test
    adjusted: Disparity  # Each pair of groups is given one mix of the strata that hold both.
    odds_ratio: Estimate | None = None  # This is Mantel-Haenszel's, for two groups.
    odds_ratio_groups: list[GroupLabel] = []  # The first group's odds are divided by the second's.
    simpson: Literal["reversed", "removed"] | None = None
    pair: PairWithin | None = None  # These are the two groups of the overall gap.
    hidden: PairWithin | None = None  # Their gap in some stratum is surely wider than `adjusted`.
    mix: Mix | None = None


class Stratum(Finding, kw_only=True):
    stratum: GroupLabel
    n: float
    groups: Sequence[GroupSlice]  # Many of them are `Deferred`.
    criteria: dict[str, Disparity]
    # Among more than two groups, this is the selection gap of the two that the finding is about.
    pair_gap: Disparity | None = None


class CalibrationPoint(Finding, kw_only=True):
    score: float  # This is the mean in this range of scores.
    n: float
    rate: Estimate


class Calibration(Finding, kw_only=True):
    group: GroupLabel | None  # None stands for everybody.
    points: list[CalibrationPoint]


class Model(Finding, kw_only=True):
    """This is the audited score or a challenger. A criterion is that of the worst group column."""

    score: str
    threshold: JsonThreshold
    overall: Slice
    criteria: dict[str, Disparity]
    differences: dict[str, Estimate] = {}  # These are its figures minus the audited score's.
    swapped_in: float | None = None
    swapped_out: float | None = None

    @property
    def figures(self) -> dict[str, Estimate]:
        profit = {"profit": self.overall.profit} if self.overall.profit else {}
        return {**self.overall.metrics, **profit, **self.criteria}


class Selection(Finding, kw_only=True):
    """These people are selected, and this is the lowest impact ratio that it gives."""

    selected: float
    selection_rate: float
    impact_ratio: float | None
    impact_ratio_low: float | None = None
    impact_ratio_high: float | None = None
    group: GroupLabel | None = None  # It is worse off than `comparator`, unless they tie.
    comparator: GroupLabel | None = None


class Band(Selection, kw_only=True):
    """The counts are the band's own. The rest is for a cutoff that takes it and all better ones."""

    low: float | None  # The outer bands have no outer edge.
    high: float | None
    n: float
    positive: float | None
    negative: float | None
    bad_rate: float | None
    profit: float | None


class DecisionStep(Selection, kw_only=True):
    name: Literal["eligible", "policy", "decision"]


class Overrides(Finding, kw_only=True):
    """`up` were selected, of those whom the policy refuses, and `down` are the reverse."""

    group: GroupLabel | None  # None stands for everybody.
    up: float
    down: float
    policy_refuses: float
    policy_selects: float
    up_rate: Estimate
    down_rate: Estimate


class OverrideGap(Finding, kw_only=True):
    """This is the widest gap in one of the two rates, among the groups of a column."""

    name: Literal["up", "down"]
    by: str
    gap: Estimate
    p_value: float | None
    lowest: GroupLabel | None
    highest: GroupLabel | None


class AuditFindings(Finding, kw_only=True):
    format: int
    rows: Rows
    confidence: float
    threshold: JsonThreshold | None  # Decisions and group-specific policies have None.
    reverse: bool
    adverse: bool
    overall: Slice
    reference: GroupLabel | None
    groups: list[GroupSlice]
    criteria: dict[str, Disparity]
    requirements: list[Checked]
    notes: list[Message]
    score: str | None = None  # This column, or that of `decision`, gave the decisions.
    decision: str | None = None
    pair: Pair | None = None
    attributes: list[Attribute] = []
    given: Stratification | None = None
    conditional: dict[str, Conditional] = {}
    strata: list[Stratum] = []
    score_criteria: dict[str, Test] = {}  # These test independence, separation and sufficiency.
    calibration: list[Calibration] = []
    calibration_gaps: dict[str, Disparity] = {}
    models: list[Model] = []
    in_sample: bool = False  # The policy was fitted on these people, so the intervals flatter it.
    policy_requirements: list[Checked] = []  # An audited policy was fitted under these.
    blank_outcomes: BlankOutcomes | None = None
    membership: MembershipSummary | None = None
    bands: list[Band] = []
    steps: list[DecisionStep] = []
    overridden: float | None = None  # For so many people the recorded decision is not the cutoff's.
    overrides: list[Overrides] = []
    override_gaps: list[OverrideGap] = []
