"""What an audit finds. These structures are the JSON: a field is never renamed or removed."""

from typing import Literal, TypeAlias

import msgspec

from faircut.core.rules import Written

GroupLabel: TypeAlias = dict[str, str]  # column -> value
Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]


class Finding(msgspec.Struct, omit_defaults=True, kw_only=True):
    """A field without a default is always in the JSON; one at its default is left out."""


class Estimate(Finding, kw_only=True):
    value: float | None
    low: float | None
    high: float | None
    reason: str | None = None  # why the value is undefined
    # Proven: the rows behind a binned tally give a value no further than this from `value`.
    binning_error: float | None = None


class Test(Finding, kw_only=True):
    statistic: float | None
    df: int | None
    p_value: float | None
    method: str | None = None
    reason: str | None = None


class Rows(Finding, kw_only=True):
    read: int  # used + dropped
    used: int  # includes unknown_group
    unknown_group: int
    dropped: int
    dropped_by_reason: dict[str, int] = {}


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
    effective_n: float | None = None  # with survey weights


class Contrast(Finding, kw_only=True):
    """A group's rate against the reference group's."""

    difference: Estimate
    ratio: Estimate


class GroupSlice(Slice, kw_only=True):
    group: GroupLabel
    versus_reference: dict[str, Contrast] = {}
    exempt: bool = False  # under the minimum group size


class Disparity(Estimate, kw_only=True):
    """A gap, ratio, floor or ceiling across the groups, and the groups that make it."""

    p_value: float | None
    kind: Literal["gap", "ratio", "min", "max"]
    metric: str
    lowest: GroupLabel | None = None
    highest: GroupLabel | None = None
    left_out: list[GroupLabel] = []  # their rate is undefined
    # The lower and higher group that give a gap its `low`, where they are not the extremes.
    surest: tuple[GroupLabel, GroupLabel] | None = None


class Checked(Disparity, kw_only=True):
    name: str
    limit: float
    met: bool | None  # None when an undefined rate leaves it open
    verdict: Verdict
    more_rows: int | None = None  # about how many would settle an inconclusive verdict


class Attribute(Finding, kw_only=True):
    """One of several group columns, alone."""

    by: str
    reference: GroupLabel | None
    groups: list[GroupSlice]
    criteria: dict[str, Disparity]


class Conditional(Finding, kw_only=True):
    pooled: Test
    any_stratum: Test
    adjusted: Disparity  # with every group given the same mix of strata
    odds_ratio: Estimate | None = None  # Mantel-Haenszel, for two groups
    odds_ratio_groups: list[GroupLabel] = []  # the first one's odds over the second one's
    simpson: Literal["reversed", "removed"] | None = None


class Stratum(Finding, kw_only=True):
    stratum: GroupLabel
    n: float
    groups: list[GroupSlice]
    criteria: dict[str, Disparity]


class CalibrationPoint(Finding, kw_only=True):
    score: float  # the mean in this range of scores
    n: float
    rate: Estimate


class Calibration(Finding, kw_only=True):
    group: GroupLabel | None  # None for everybody
    points: list[CalibrationPoint]


class AuditFindings(Finding, kw_only=True):
    format: int
    rows: Rows
    confidence: float
    threshold: Written | None  # None for decisions and for group-specific policies
    reverse: bool
    adverse: bool
    overall: Slice
    reference: GroupLabel | None
    groups: list[GroupSlice]
    criteria: dict[str, Disparity]
    requirements: list[Checked]
    notes: list[str]
    attributes: list[Attribute] = []
    conditional: dict[str, Conditional] = {}
    strata: list[Stratum] = []
    score_criteria: dict[str, Test] = {}  # independence, separation, sufficiency
    calibration: list[Calibration] = []
    policy_requirements: list[Checked] = []  # those that an audited policy was fitted under


class ImpactRow(Finding, kw_only=True):
    group: GroupLabel
    n: float
    selected: float
    rate: float
    impact_ratio: float | None  # None when excluded, or when no category has a favourable decision
    rate_low: float
    rate_high: float
    impact_ratio_low: float | None
    impact_ratio_high: float | None
    p_value: float | None  # against the most favoured category, as if no other were compared
    shortfall: float | None  # more favourable decisions needed to match that category's rate
    below_four_fifths: bool | None
    excluded: bool
    adjusted_p_value: float | None = None  # allowing for every pair of categories


class ImpactTable(Finding, kw_only=True):
    by: list[str]
    unknown: float
    rows: list[ImpactRow]


class ImpactFindings(Finding, kw_only=True):
    format: int
    rows: Rows
    confidence: float
    adverse: bool
    tables: list[ImpactTable]
    notes: list[str]
    median: float | None = None  # when scores were judged by the above-median rule
