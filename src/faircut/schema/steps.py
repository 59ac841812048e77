"""These structures say what other cutoffs would do, and what each step of a decision does."""

from typing import Literal

from faircut.schema.common import Estimate, Finding, GroupLabel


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
