"""The finding in plain sentences, for someone who knows none of the criteria by name."""

from faircut.show.wording.audit import audit_headline
from faircut.show.wording.choices import (
    comparison_headline,
    gain_of,
    optimum_headline,
    selected_at,
    selected_by,
)
from faircut.show.wording.impact import impact_headline

__all__ = [
    "audit_headline",
    "comparison_headline",
    "gain_of",
    "impact_headline",
    "optimum_headline",
    "selected_at",
    "selected_by",
]
