"""Where a person stands before the score is cut: left to it, or already decided by a rule.

The standing is one more key column of a Tally. People whose decision is fixed keep their groups
and outcomes, so they count in every rate, and no threshold moves them.
"""

from typing import Literal, TypeAlias

STANDING = "(standing)"
# A standing's place here is 1 for failing the rule, plus 2 for having no score.
STANDINGS = OPEN, INELIGIBLE, UNSCORED, NEITHER = (
    "(open)",
    "(ineligible)",
    "(unscored)",
    "(ineligible and unscored)",
)
Unscored: TypeAlias = Literal["reject", "select", "review"]
