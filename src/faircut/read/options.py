"""How to read a source, and the limits on what is read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

MOST_GROUPS = 1_000
MOST_STRATA = 1_000
MOST_GROUPS_IN_STRATA = 50_000
LONGEST_ROW = 2_000_000  # characters
MOST_COLUMNS = 20_000  # keys of JSON Lines
HEADER_WITHIN = 100  # rows
WORKBOOK_BYTES = 600_000_000  # unpacked
WORKBOOK_CELLS = 10_000_000
MOST_PEOPLE = 1e15  # in one row; whole numbers are exact up to here

SMALL_BYTES = 4_000_000  # up to here, starting the engine costs more than it saves
EXACT_ROWS = 5_000_000  # above this, the scores of a file or a relation may be binned


@dataclass
class FirstReading:
    """What a reading leaves for a second, which goes the same way and counts only some ranges."""

    tidied: bool = False
    grid: Any = None
    answer: Any = None


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    drop_missing: bool = False
    progress: Callable[[float], None] | None = None
    # Columns that are left out of the layout where the data lack them.
    optional: tuple[str, ...] = ()
    # Columns that are not read, but that a table must have.
    expected: tuple[str, ...] = ()
    # The rest matter only where scores are binned. Thresholds that must not fall inside a bin:
    exact_at: tuple[float, ...] = ()
    exact_median: bool = False
    # Ranges of scores that a second reading resolves much more finely.
    focus: tuple[tuple[float, float], ...] = ()
    first: FirstReading = field(default_factory=FirstReading)
