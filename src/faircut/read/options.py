"""These options say how to read a source."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from faircut.core.counts.layout import Layout
from faircut.core.money import Money
from faircut.options.data import FileOptions
from faircut.read.counts import Counts
from faircut.read.formats.files import Stamps
from faircut.read.grid import Grid, Span

if TYPE_CHECKING:
    from faircut.read.coded import CodedRows


@dataclass
class FirstReading:
    """The first reading keeps its counts if they are binned, so a second can recount a part."""

    counts: Counts | None = None
    # These were counted ahead, in the pass of an earlier reading, for the grid that is given.
    ahead: list[tuple[Grid, Counts]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(FileOptions):
    """The user's options, and what the command needs of this reading."""

    progress: Callable[[float], None] | None = None
    # These columns are left out of the layout where the data lack them.
    optional: tuple[str, ...] = ()
    # The header settles which of these amounts are formulas.
    money: Money | None = None
    # These columns are not read, but a table must have them.
    expected: tuple[str, ...] = ()
    # These columns are read as numbers, and of them these are added up.
    numbers: tuple[str, ...] = ()
    summed: tuple[str, ...] = ()
    with_blanks: bool = False  # The rows for which `where` is blank are read too.
    # The rest matter only where scores are binned. No bin may straddle these thresholds.
    exact_at: tuple[float, ...] = ()
    exact_median: bool = False
    # No bin may hold the last place of this capacity, with the scores reversed or not.
    exact_top: tuple[float, bool] | None = None
    fineness: float = 1.0  # This is a power of two. The bins are so many times finer.
    only_there: bool = False  # No other threshold than those will be judged.
    to_keep: bool = False  # Other tallies may be added, in which the same people come again.
    coded: "CodedRows | None" = None  # This takes the group columns, which the Tally then lacks.
    # A second reading splits these ranges of scores into much finer bins.
    focus: tuple[Span, ...] = ()
    # Later readings will ask for these layouts, which differ from this one only in their score,
    # so the same pass counts them too.
    ahead: tuple[Layout, ...] = ()
    # Only the rows whose score has a fractional part under this are counted.
    sample: float = 1.0
    # Every reading by one command shares this, so that all of them read the same files.
    stamps: Stamps = field(default_factory=dict)
    # They also share these, one for each of the data by its id. `first` is that of this reading.
    readings: dict[int, FirstReading] = field(default_factory=dict)
    first: FirstReading = field(default_factory=FirstReading)

    def may_hold_totals(self, layout: Layout) -> bool:
        """In a table of counts, a row of totals would count everybody twice."""
        return layout.count is not None and self.totals != "keep"
