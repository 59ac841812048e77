"""A table as the templates draw it."""

from collections.abc import Sequence
from dataclasses import dataclass

from faircut.show.report.phrases import Badge


@dataclass(frozen=True)
class Cell:
    text: str = ""
    remark: str = ""  # in small type below; lines are kept
    colour: str | None = None  # of a group
    badge: Badge | None = None


@dataclass(frozen=True)
class Table:
    """The first column heads the rows. The others hold numbers, except those named in `wordy`."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    remark: str = ""
    wordy: Sequence[str] = ()
