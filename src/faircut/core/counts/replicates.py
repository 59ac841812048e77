"""The rows of a ladder once more, by the replicate that their person's id is hashed into.

All the rows of a person are in one replicate, so replicates are independent even where rows are
not. They add as any other counts do, also when a person is in several files.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, runs, stable_order

REPLICATES = 256


def replicates_key(key: str) -> str:
    """Name a sum that is kept by replicate, on the axis before the decision and the outcome."""
    return f"replicates:{key}"


@dataclass(frozen=True, eq=False)
class Replicates:
    """Each entry is one replicate's part of one level, in order of level.

    The sums are as in a Ladder, and always have the row of blank outcomes. In large data an entry
    holds a range of scores, and belongs to the level of the lowest.
    """

    level: Ints
    replicate: Ints
    sums: Mapping[str, Floats]

    @classmethod
    def end_to_end(cls, parts: Sequence["Replicates"], lengths: Sequence[int]) -> "Replicates":
        """Join the replicates of ladders that have so many levels."""
        starts = np.cumsum([0, *lengths[:-1]])
        return cls(
            np.concatenate([part.level + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.replicate for part in parts]),
            {key: np.hstack([part.sums[key] for part in parts]) for key in parts[0].sums},
        )

    def changed(self, change: Callable[[Floats], Floats]) -> "Replicates":
        return replace(self, sums={key: change(rows) for key, rows in self.sums.items()})

    def among(self, entries: Ints | Bools | slice) -> "Replicates":
        sums = {key: rows[:, entries] for key, rows in self.sums.items()}
        return Replicates(self.level[entries], self.replicate[entries], sums)

    def take(self, levels: Ints | Bools | slice, size: int) -> "Replicates":
        """Follow some of a ladder's `size` levels. A slice must be of neighbours."""
        if isinstance(levels, slice):
            start, stop, _ = levels.indices(size)
            taken = self.among(slice(*self.level.searchsorted([start, stop])))
            return replace(taken, level=taken.level - start)
        if levels.dtype.kind == "b":
            levels = np.flatnonzero(levels)
        starts = self.level.searchsorted(levels)
        lengths = self.level.searchsorted(levels, "right") - starts
        taken = self.among(runs(starts, lengths))
        return replace(taken, level=np.arange(len(levels)).repeat(lengths))

    def moved(self, level: Ints) -> "Replicates":
        """Give each entry another level, and add up those that then meet."""
        slots = level * REPLICATES + self.replicate
        order = stable_order(slots)
        firsts = np.flatnonzero(np.diff(slots[order], prepend=-1))
        added = self.changed(lambda rows: np.add.reduceat(rows[:, order], firsts, axis=1))
        return Replicates(level[order[firsts]], self.replicate[order[firsts]], added.sums)
