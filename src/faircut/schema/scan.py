"""These structures are the result of `scan`."""

from typing import Literal

from faircut.core.messages import Message
from faircut.schema.common import Estimate, Finding, Rows

MOST_LISTED = 10


class Subgroup(Finding, kw_only=True):
    group: dict[str, str | None]  # A blank is None.
    n: float
    cases: float  # These two are the numerator and the denominator of `value`.
    among: float
    value: float
    rest: float
    difference: Estimate


class ScanFindings(Finding, kw_only=True):
    format: int
    finding: Literal["found", "not_found"]
    metric: str
    higher_is_worse: bool
    overall: float
    searched: int
    subgroups: list[Subgroup]
    could_miss: float | None  # In a tenth of the people, a gap this large is usually found.
    depth: int
    min_group_size: float
    confidence: float
    threshold: float | None
    reverse: bool
    adverse: bool
    rows: Rows
    notes: list[Message]
