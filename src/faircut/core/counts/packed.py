"""Many ladders held in a few arrays, since a Python object for each would be too slow."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, are_whole, map_threads, runs, stable_order
from faircut.core.counts.ladder import BLANK, KNOWN, PEOPLE, Ladder, end_to_end, merge
from faircut.core.counts.layout import Key, LadderKey

_MOST_RANKS = 1 << 20  # Smaller whole scores, such as decisions, serve as their own ranks.
_LEVELS_WORTH_A_CALL = 200  # A ladder this long takes numpy longer than Python takes to call it.
_FEW_LADDERS = 16


@dataclass(frozen=True, eq=False)
class KeyCodes:
    """These are the keys of ladders. In column c, key i has the value `names[c][codes[c, i]]`.

    Each column's names are sorted, and end with None. The group columns come first.
    """

    names: Sequence[Sequence[str | None]]
    codes: Ints
    group_columns: int

    @classmethod
    def of(cls, keys: Sequence[LadderKey]) -> "KeyCodes":
        columns = list(zip(*(group + rest for group, rest in keys), strict=True))
        names = [[*sorted(set(column) - {None}), None] for column in columns]
        codes = np.empty((len(columns), len(keys)), np.intp)
        for row, column, listed in zip(codes, columns, names, strict=True):
            code_of = {name: code for code, name in enumerate(listed)}
            row[:] = [code_of[name] for name in column]
        return cls(names, codes, len(keys[0][0]) if keys else 0)

    @classmethod
    def numbered(cls, numbers: Ints) -> "KeyCodes":
        """Return keys that have only a number, which is their code in a column without names."""
        return cls([()], numbers[None], 0)

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def __iter__(self) -> Iterator[LadderKey]:
        columns = [
            map(names.__getitem__, codes)
            for names, codes in zip(self.names, self.codes.tolist(), strict=True)
        ]
        for key in zip(*columns, strict=True) if columns else [()] * len(self):
            yield key[: self.group_columns], key[self.group_columns :]

    def values(self, at: int) -> Key:
        """Return one key as a value for each column."""
        return tuple(names[code] for names, code in zip(self.names, self.codes[:, at], strict=True))

    def take(self, keys: Ints) -> "KeyCodes":
        return replace(self, codes=self.codes.take(keys, axis=1))

    @property
    def known(self) -> Bools:
        """Say of each key whether all of its values are known."""
        unknown = np.array([len(names) - 1 for names in self.names], np.intp)
        return np.asarray((self.codes != unknown[:, None]).all(axis=0))

    def distinct(self, columns: Sequence[int]) -> tuple["KeyCodes", Ints]:
        """Return the sorted keys that some of the columns make, and each key's place among them."""
        asked = tuple(columns)
        if asked not in self._known_distinct:
            self._known_distinct[asked] = self._distinct(asked)
        return self._known_distinct[asked]

    @cached_property
    def _known_distinct(self) -> dict[tuple[int, ...], tuple["KeyCodes", Ints]]:
        return {}

    def _distinct(self, columns: Sequence[int]) -> tuple["KeyCodes", Ints]:
        places: Ints = np.zeros(len(self), np.intp)
        for column in columns:
            if places.max(initial=0) >= len(self):  # Renumbering keeps the products small.
                places = ranks(places)
            places *= len(self.names[column])
            places += self.codes[column]
        places = ranks(places)
        example = np.zeros(places.max(initial=-1) + 1, np.intp)
        example[places] = np.arange(len(self))
        names = [self.names[column] for column in columns]
        groups = sum(column < self.group_columns for column in columns)
        return KeyCodes(names, self.codes.take(example, axis=1)[list(columns)], groups), places


def ranks(codes: Ints) -> Ints:
    """Renumber codes from 0 with no gaps, keeping their order."""
    if (span := codes.max(initial=0) + 1) > 8 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    occurs = np.zeros(span, np.bool_)
    occurs[codes] = True
    return codes if occurs.all() else np.asarray(np.cumsum(occurs) - 1).take(codes)


@dataclass(frozen=True, eq=False)
class PackedLadders(Mapping[LadderKey, Ladder]):
    """The levels of all ladders lie end to end, and those of ladder i begin at `starts[i]`.

    As a mapping it makes a Ladder for each key when one is first asked for.
    """

    key_codes: KeyCodes
    starts: Ints
    levels: Ladder

    @classmethod
    def of(cls, ladders: Mapping[LadderKey, Ladder]) -> "PackedLadders":
        if isinstance(ladders, cls):
            return ladders
        filled = {key: ladder for key, ladder in ladders.items() if len(ladder)}
        keys, listed = KeyCodes.of(list(filled)), list(filled.values())
        keys, places = keys.distinct(range(len(keys.names)))
        return cls._end_to_end(keys, [listed[at] for at in np.argsort(places)])

    @classmethod
    def _end_to_end(cls, keys: KeyCodes, ladders: Sequence[Ladder]) -> "PackedLadders":
        if not ladders:
            return cls(keys, np.zeros(0, np.intp), Ladder(np.zeros(0), {PEOPLE: np.zeros((2, 0))}))
        return cls(keys, np.cumsum([0, *map(len, ladders[:-1])]), end_to_end(ladders))

    @classmethod
    def from_levels(cls, keys: KeyCodes, owners: Ints, levels: Ladder) -> "PackedLadders":
        """Pack levels that come in any order. `owners` gives the position of each one's key.

        Within a key, equal scores and bins that overlap become one level. A key that has no
        levels is left out.
        """
        ends = levels.score if levels.top is None else np.r_[levels.score, levels.top]
        whole = ends.min() >= 0 and ends.max() < _MOST_RANKS and are_whole(ends)
        rank = ends.astype(np.intp) if whole else levels.ranks
        # These whole numbers order the levels by their key first and by their score second.
        offsets = owners.astype(np.int64) * (rank.max() + 1)
        low, high = offsets + rank[: len(levels)], offsets + rank[len(rank) - len(levels) :]
        if levels.top is None and low.max() < 8 * len(low):  # Few scores need no sort.
            places = ranks(low)
            first = np.empty(places.max() + 1, np.intp)
            first[places] = np.arange(len(places))
            sums = {
                name: np.array([np.bincount(places, row) for row in rows], np.float64)
                for name, rows in levels.sums.items()
            }
            found = levels.replicates and levels.replicates.moved(places[levels.replicates.level])
            owners, levels = owners[first], Ladder(levels.score[first], sums, None, found)
        else:
            order = stable_order(low)
            reach = np.maximum.accumulate(high[order])
            first = np.flatnonzero(np.r_[True, low[order][1:] > reach[:-1]])
            owners, levels = owners[order[first]], levels.take(order).joined(first)
        starts = np.flatnonzero(np.r_[True, owners[1:] != owners[:-1]])
        return cls(keys.take(owners[starts]), starts, levels)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts, append=len(self.levels))

    @cached_property
    def owners(self) -> Ints:
        """Return the position of each level's ladder."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def are_many(self) -> bool:
        """Say whether one pass over all the levels is quicker than a pass for each ladder."""
        return self.is_many(slice(None))

    def is_many(self, ladders: Ints | slice) -> bool:
        lengths = self.lengths[ladders]
        return len(lengths) > _FEW_LADDERS and bool(lengths.mean() < _LEVELS_WORTH_A_CALL)

    def count_below(self, scores: Floats, bounds: Floats, *, inclusive: bool) -> Ints:
        """Count the levels of each ladder whose score is under that ladder's bound, or on it."""
        if self.are_many:
            is_below = np.less_equal if inclusive else np.less
            below = is_below(scores, np.repeat(bounds, self.lengths))
            return np.asarray(np.add.reduceat(below, self.starts, dtype=np.intp))
        side: Literal["left", "right"] = "right" if inclusive else "left"
        each = zip(self._slices(), bounds.tolist(), strict=True)
        return np.array([scores[run].searchsorted(bound, side) for run, bound in each], np.intp)

    def totals(self, values: Floats) -> Floats:
        """Add up the last axis, which runs over the levels, within each ladder."""
        return np.asarray(np.add.reduceat(values, self.starts, axis=-1))

    def total_of(self, key: str = PEOPLE) -> Floats:
        """Return one of the sums of each ladder, with a row for each outcome."""
        if key not in self._totals:
            self._totals[key] = self.levels.sums_from(self.starts, key)
        return self._totals[key]

    @cached_property
    def _totals(self) -> dict[str, Floats]:
        return {}

    def running_totals(self, values: Floats, *, from_top: bool) -> Floats:
        """Accumulate the last axis within each ladder.

        For fractions, each pass doubles the levels that are covered. In one sum over all ladders,
        a heavy ladder would drown a light one in rounding error.
        """
        order = slice(None, None, -1 if from_top else 1)
        if are_whole(values) and np.abs(values).sum() < 2**53:  # Whole numbers add up exactly.
            reached = values.cumsum(axis=-1)
            if from_top:
                whole = reached[..., self.starts + self.lengths - 1]
                return np.asarray(whole.repeat(self.lengths, -1) - reached + values)
            earlier = reached[..., self.starts] - values[..., self.starts]
            return np.asarray(reached - earlier.repeat(self.lengths, -1))
        totals, owners, step = values[..., order].copy(), self.owners[order], 1
        while (same := owners[step:] == owners[:-step]).any():
            totals[..., step:] += totals[..., :-step] * same
            step *= 2
        return totals[..., order]

    def take(self, ladders: Ints) -> "PackedLadders":
        if np.array_equal(ladders, np.arange(len(self))):
            return self
        lengths = self.lengths[ladders]
        levels = self.levels.take(runs(self.starts[ladders], lengths))
        starts = np.cumsum(lengths) - lengths
        return PackedLadders(self.key_codes.take(ladders), starts, _without_empty_blank_row(levels))

    def keeping(self, levels: Ladder) -> "PackedLadders":
        """Put other sums on the same levels. A level or a ladder that is left empty goes."""
        if (filled := levels.people.any(axis=0)).all():
            return replace(self, levels=levels)
        owners = self.owners[filled]
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        keys = self.key_codes.take(owners[starts])
        return PackedLadders(keys, starts, levels.take(np.flatnonzero(filled)))

    def pooled(self, keys: KeyCodes, places: Ints) -> "PackedLadders":
        """Add up the ladders under other keys. `places` gives each one's position among those."""
        if np.array_equal(places, np.arange(len(keys))):
            return replace(self, key_codes=keys)
        if self.are_many:
            return self.from_levels(keys, places[self.owners], self.levels)
        parts: list[list[Ladder]] = [[] for _ in range(len(keys))]
        for place, ladder in zip(places.tolist(), self.each, strict=True):
            parts[place].append(ladder)
        return self._end_to_end(keys, map_threads(merge, parts, len(self.levels)))

    def merged(self, ladders: Ints) -> Ladder:
        """Add up some of the ladders."""
        if self.is_many(ladders):
            levels = self.take(ladders).levels
            return levels.in_order(levels.score.argsort())
        return merge(list(map(self.ladder, ladders.tolist())))

    def forgetting(self, columns: Sequence[int]) -> "PackedLadders":
        """Make these key columns unknown, and add up the ladders that then have one key."""
        names, codes = list(self.key_codes.names), self.key_codes.codes.copy()
        for column in columns:
            names[column], codes[column] = [None], 0
        keys = replace(self.key_codes, names=names, codes=codes)
        return self.pooled(*keys.distinct(range(len(names))))

    def _slices(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([*self.starts.tolist(), len(self.levels)])]

    @cached_property
    def each(self) -> list[Ladder]:
        """Return each ladder as a view of the levels."""
        return [_without_empty_blank_row(self.levels.take(run)) for run in self._slices()]

    def ladder(self, at: int) -> Ladder:
        """Return one ladder, without making an object for each of many others."""
        if len(self) <= _FEW_LADDERS or "each" in vars(self):
            return self.each[at]
        start = self.starts[at]
        return _without_empty_blank_row(self.levels.take(slice(start, start + self.lengths[at])))

    @cached_property
    def _unpacked(self) -> dict[LadderKey, Ladder]:
        return dict(zip(self, self.each, strict=True))

    def __getitem__(self, key: LadderKey) -> Ladder:
        return self._unpacked[key]

    def __iter__(self) -> Iterator[LadderKey]:
        return iter(self.key_codes)

    def __len__(self) -> int:
        return len(self.starts)


def _without_empty_blank_row(ladder: Ladder) -> Ladder:
    if not ladder.has_blanks or ladder.people[BLANK].any():
        return ladder
    return replace(ladder, sums={name: rows[KNOWN] for name, rows in ladder.sums.items()})
