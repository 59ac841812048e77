"""These structures say which outcomes are not known, and what was done about them."""

from typing import Literal, TypeAlias

from faircut.schema.common import Finding

# "bounded": nothing is assumed. "random": the user says that the blanks are random.
# "not_random": the user says so, but they clearly follow the decision, so the bounds are used.
# "worst", "score" and "trend" are the values of `assume`.
Treatment: TypeAlias = Literal["bounded", "random", "not_random", "worst", "score", "trend"]


class BlankOutcomes(Finding, kw_only=True):
    column: str
    known: float
    blank: float
    treatment: Treatment
    lost_rows: int = 0  # A format 1 tally left these rows out, for their blank outcome.
