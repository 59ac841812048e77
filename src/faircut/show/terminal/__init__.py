"""Results as text for a terminal of 80 columns."""

from faircut.show.terminal.audit import audit_screen
from faircut.show.terminal.choices import comparison_screen, optimum_screen
from faircut.show.terminal.impact import impact_screen

__all__ = ["audit_screen", "comparison_screen", "impact_screen", "optimum_screen"]
