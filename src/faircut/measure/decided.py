"""Decided: the sums of a Tally's people, by what was decided about them and by their outcome."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from faircut.core.arrays import Bools, Floats, Ints, map_threads, runs, slot_sums, stable_order
from faircut.core.counts.ladder import BLANK, PEOPLE, SCORE, SCORE_SQUARED
from faircut.core.counts.layout import Key
from faircut.core.counts.packed import KeyCodes
from faircut.core.counts.replicates import REPLICATES, replicates_key
from faircut.core.counts.sums import sums_of
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.rates import REFUSED, SELECTED
from faircut.core.thresholds import Rules, Scale
from faircut.measure.counts import Counts

FEW_KEYS = 1_000  # Up to this many are put in display order. More keep the order of their text.
_MOST_PARTS_WITH_IDS = 30_000  # Each takes 12 kB, several times over.
_NO_COLUMNS = KeyCodes([], np.zeros((0, 1), np.intp), 0)


@dataclass(frozen=True, eq=False)
class Decided:
    """A part is the people of one ladder. Its key has their groups, stratum, segment and period.

    The axes of each sum are the part, the decision (refused, selected) and the outcome (negative,
    positive, blank). Under a mix of thresholds the sums are expected values. Where people repeat,
    some of the sums are also kept under their `replicates_key`.
    """

    tally: Tally
    scale: Scale
    keys: KeyCodes
    ladders: Ints  # This is the position of each part's ladder in the tally.
    sums: Mapping[str, Floats]
    is_mixed: bool = False  # Some people are decided by a draw.

    @classmethod
    def of(cls, tally: Tally, rules: Rules, scale: Scale) -> "Decided":
        each = list(map(rules, tally.packed)) if callable(rules) else [rules]
        place = {rule: at for at, rule in enumerate(dict.fromkeys(each))}
        steps = np.zeros((len(place), max(map(len, place)), 2))
        steps[..., 0] = scale.nobody
        for rule, at in place.items():
            steps[at, : len(rule)] = rule
        thresholds, shares = steps[[place[rule] for rule in each]].T
        return cls.at(tally, thresholds, shares, scale)

    @classmethod
    def at(cls, tally: Tally, thresholds: Floats, shares: Floats, scale: Scale) -> "Decided":
        """The axes of `thresholds` and of their `shares` are the step of a mix and the part."""
        if tally.fixed.any():
            fixed = np.where(tally.fixed > 0, scale.everybody, scale.nobody)
            thresholds = np.where(tally.fixed, fixed, thresholds)
        packed = tally.packed
        sums = {
            key: np.zeros((2, BLANK + 1, len(packed))).transpose(2, 0, 1)  # Parts lie together.
            for key in packed.levels.sums
            if key not in (SCORE, SCORE_SQUARED)
        }
        for threshold, share in zip(thresholds, shares, strict=True):
            cuts = packed.starts + scale.levels_below(packed, threshold)
            starts = np.array([packed.starts, cuts]).T.ravel()
            adding = partial(packed.levels.sums_from, starts)
            each = map_threads(adding, list(sums), len(packed.levels))
            for total, added in zip(sums.values(), each, strict=True):
                sides = added.T.reshape(len(packed), 2, -1)
                sides = sides[:, ::-1] if scale.reverse else sides
                total[..., : sides.shape[-1]] += sides * share[:, None, None]
        if tally.rows.repeated:
            sums |= _by_replicate(tally, thresholds, shares, scale)
        parts = np.arange(len(packed))
        return cls(tally, scale, packed.key_codes, parts, sums, len(thresholds) > 1)

    @classmethod
    def nobody(cls, tally: Tally, *, reverse: bool = False) -> "Decided":
        """Select nobody, whatever the rules say. It serves the figures that need no decisions."""
        scale = tally.scale(reverse)
        unruled = replace(tally, rules_bind=False) if tally.layout.fixed else tally
        return replace(cls.of(unruled, ((scale.nobody, 1.0),), scale), tally=tally)

    @classmethod
    def adding(cls, tally: Tally, folds: Sequence["Decided"]) -> "Decided":
        """Put a tally's people together again, after each fold was decided by its own policy."""
        place = {key: at for at, key in enumerate(tally.packed)}
        slots = np.array([place[key] for fold in folds for key in fold.keys], np.intp)
        sums = {
            key: slot_sums(np.concatenate([fold.sums[key] for fold in folds]), slots, len(place))
            for key in folds[0].sums
        }
        return cls(tally, folds[0].scale, tally.packed.key_codes, np.arange(len(place)), sums)

    def __len__(self) -> int:
        return len(self.ladders)

    def take(self, parts: Ints) -> "Decided":
        sums = {key: values[parts] for key, values in self.sums.items()}
        return replace(self, keys=self.keys.take(parts), ladders=self.ladders[parts], sums=sums)

    def among(self, wider: "Decided") -> "Decided":
        """Keep only the people whom a looser rule selects, such as an earlier stage."""
        sums = {key: values.copy() for key, values in self.sums.items()}
        for key, values in sums.items():
            between = wider.sums[key][..., SELECTED, :] - values[..., SELECTED, :]
            values[..., REFUSED, :] = np.maximum(between, 0)
        return replace(self, sums=sums)

    def short_of(self, stricter: "Decided") -> "Decided":
        """Select only the people whom a stricter rule does not, such as those of one stage."""
        sums = {key: values - stricter.sums[key] for key, values in self.sums.items()}
        return replace(self, sums=sums)

    def counting(self, ladders: Bools) -> "Decided":
        """Keep every part, but count only the people of some of the tally's ladders."""
        if ladders.all():
            return self
        sums = {key: (values.T * ladders[self.ladders]).T for key, values in self.sums.items()}
        return replace(self, sums=sums)

    def windows(self, column: str, windows: Mapping[str, Iterable[str]]) -> "Decided":
        """Give a column new values, each for the people of some old ones. They may overlap."""
        at = self.tally.layout.categories.index(column)
        codes, names = self.keys.codes[at], sorted(windows)
        code_of = {name: code for code, name in enumerate(self.keys.names[at])}
        pairs = [(new, code_of[old]) for new, name in enumerate(names) for old in windows[name]]
        new, old = np.array(pairs, np.intp).reshape(-1, 2).T
        lengths = np.bincount(codes, minlength=len(code_of))
        starts = lengths.cumsum() - lengths
        taken = self.take(stable_order(codes)[runs(starts[old], lengths[old])])
        taken.keys.codes[at] = np.repeat(new, lengths[old])
        renamed = [*self.keys.names[:at], [*names, None], *self.keys.names[at + 1 :]]
        return replace(taken, keys=replace(taken.keys, names=renamed))

    @cached_property
    def total(self) -> Counts:
        """Count everybody, as one row."""
        return Counts({key: values.sum(axis=0)[None] for key, values in self.sums.items()})

    @cached_property
    def people(self) -> Floats:
        """Return the people of each part."""
        return self.totals(PEOPLE)

    def totals(self, key: str) -> Floats:
        return np.asarray(np.einsum("pdo->p", self.sums[key]))

    def by(self, columns: Sequence[str]) -> "Values":
        """Find the known values of some key columns, and where each part is among them."""
        if tuple(columns) not in self._values:
            self._values[tuple(columns)] = self._by(tuple(columns))
        return self._values[tuple(columns)]

    @cached_property
    def _values(self) -> dict[tuple[str, ...], "Values"]:
        return {}

    def _by(self, columns: tuple[str, ...]) -> "Values":
        if not columns:
            return Values((), _NO_COLUMNS, np.zeros(len(self), np.intp))
        keys, places = self.keys.distinct(list(map(self.tally.layout.categories.index, columns)))
        known = np.flatnonzero(keys.known)
        if 1 < len(known) <= FEW_KEYS:
            place = {keys.values(at): at for at in known.tolist()}
            known = np.array([place[key] for key in self.tally.display_order(place, columns)])
        moved = np.full(len(keys), -1)
        moved[known] = np.arange(len(known))
        return Values(columns, keys.take(known), moved[places])


def _by_replicate(
    tally: Tally, thresholds: Floats, shares: Floats, scale: Scale
) -> dict[str, Floats]:
    """Return the people, their amounts and their shares in groups, each by replicate."""
    packed, found = tally.packed, tally.packed.levels.replicates
    assert found, "A tally of repeated people has lost its replicates."
    if len(packed) > _MOST_PARTS_WITH_IDS:
        raise InputError(
            "The groups, with their strata, segments and periods, make {parts:,} combinations, "
            "and with --id the limit is {limit:,}. Give fewer or coarser columns.",
            parts=len(packed),
            limit=_MOST_PARTS_WITH_IDS,
        )
    part = packed.starts.searchsorted(found.level, "right") - 1
    sums = {
        key: np.zeros((len(packed), REPLICATES, 2, BLANK + 1))
        for key, columns, power in sums_of(tally.layout, binned=False)
        if power == 1 and len(columns) < 2 and key in packed.levels.sums
    }
    for threshold, share in zip(thresholds, shares, strict=True):
        cuts = packed.starts + scale.levels_below(packed, threshold)
        is_selected = (found.level >= cuts[part]) != scale.reverse
        slots = (part * REPLICATES + found.replicate) * 2 + is_selected
        weight = np.broadcast_to(share, len(packed))[part]
        for key, total in sums.items():
            for outcome, values in enumerate(found.sums[key]):
                np.add.at(total.reshape(-1, BLANK + 1)[:, outcome], slots, values * weight)
    return {replicates_key(key): total for key, total in sums.items()}


@dataclass(frozen=True, eq=False)
class Values:
    """These are the values that some key columns have together. With no columns there is one."""

    columns: tuple[str, ...]
    keys: KeyCodes
    of_part: Ints  # This is -1 for a part that is unknown in one of the columns.

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Key]:
        return (group + rest for group, rest in self.keys)

    def totals(self, by_part: Floats) -> Floats:
        """Add up the parts of each value."""
        return slot_sums(by_part, self.of_part, len(self))

    def label(self, at: int) -> dict[str, str]:
        return dict(zip(self.columns, map(str, self.keys.values(at)), strict=True))
