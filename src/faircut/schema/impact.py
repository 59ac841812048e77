"""These structures are the result of `impact`."""

from msgspec import field

from faircut.core.messages import Message
from faircut.schema.audit import Checked
from faircut.schema.common import Finding, GroupLabel, MembershipSummary, Rows
from faircut.schema.strata import Agreement, Stratification


class Adjusted(Agreement, kw_only=True):
    """This sets a category against the comparator in the strata that hold both."""

    # This is its favourable decisions over those expected at the comparator's rate in each stratum.
    impact_ratio: float | None
    low: float | None
    high: float | None
    shortfall: float | None
    p_value: float | None
    reason: str | None = None


class LinearImpact(Finding, kw_only=True):
    """These are a category's figures by the linear estimate."""

    rate: float | None
    rate_low: float | None
    rate_high: float | None
    impact_ratio: float | None  # A favourable rate under 0 counts as 0 here.
    impact_ratio_low: float | None
    impact_ratio_high: float | None
    below_four_fifths: bool | None
    out_of_range: bool  # The rate lies outside 0 to 1, so it is no rate.


class ImpactRow(Finding, kw_only=True):
    """Every comparison is of the rate of the favourable decision."""

    group: GroupLabel
    n: float
    selected: float
    rate: float
    impact_ratio: float | None  # This is None if excluded, or if the comparator's rate is 0.
    rate_low: float
    rate_high: float
    impact_ratio_low: float | None
    impact_ratio_high: float | None
    p_value: float | None  # This tests against the comparator, with no correction.
    shortfall: float | None  # This many more favourable decisions would match the comparator.
    below_four_fifths: bool | None
    excluded: bool
    adjusted_p_value: float | None = None  # This is corrected for the number of pairs.
    difference: float | None
    z: float | None
    shortfall_to_overall: float | None
    favourable_rate: float | None = None  # This is given when being selected is adverse.
    smd: float | None = None
    adjusted: Adjusted | None = None
    effective_n: float | None = None  # This is given with survey weights.
    linear: LinearImpact | None = None  # With this, the other figures are weighted estimates.


class Total(Finding, kw_only=True):
    """This counts the people of all of a table's rows."""

    n: float
    selected: float
    rate: float | None


class ImpactTable(Finding, kw_only=True):
    by: list[str]
    tier: str | None = None  # Those in this tier or above count as selected.
    stage: str | None = None  # Of those who reached `start`, those who reached this are selected.
    start: str | None = field(default=None, name="from")
    unknown: float
    comparator: GroupLabel | None
    total: Total
    rows: list[ImpactRow]
    empty: list[GroupLabel] = []  # The data name these categories, but count nobody in them.
    linear_comparator: GroupLabel | None = None


class InputFile(Finding, kw_only=True):
    name: str
    sha256: str | None
    reason: str | None = None  # This says why there is no checksum.


class ImpactFindings(Finding, kw_only=True):
    format: int
    rows: Rows
    confidence: float
    adverse: bool
    tables: list[ImpactTable]
    notes: list[Message]
    threshold: float | None = None  # This is given when scores were cut at one.
    reverse: bool = False
    median: float | None = None  # This is given when scores were cut at their median.
    tiers: list[str] = []
    stages: list[str] = []
    reference: GroupLabel | None = None
    given: Stratification | None = None
    requirements: list[Checked] = []
    about: dict[str, str] = {}
    inputs: list[InputFile] = []
    membership: MembershipSummary | None = None
