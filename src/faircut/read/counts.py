"""Add checked rows up into a Tally.

What a raw value means is known only once every row has been seen. So rows are first counted under
entries, each of which is a combination of raw values, and the entries are read at the end.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import (
    CACHED_ELEMENTS,
    Bools,
    Floats,
    Ints,
    are_whole,
    map_threads,
    pieces,
    sort_by_magnitude,
    stable_order,
    thread_shares,
)
from faircut.core.counts.ladder import BLANK, PEOPLE, POSITIVE, Ladder, WithProducts
from faircut.core.counts.layout import Layout
from faircut.core.counts.packed import KeyCodes, PackedLadders, ranks
from faircut.core.counts.sums import Sum, sums_of
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.membership import MOST_PAIRED
from faircut.read.columns import people_column
from faircut.read.entries import Entries, raw_values, validate
from faircut.read.grid import Grid
from faircut.read.people import with_replicates
from faircut.read.rows import Rows
from faircut.values.cells import CellError, Distinct, combine, concatenate
from faircut.values.numbers import shortest_decimals

_FEW_KEYS = 8  # Up to this many keys, a scan for each is faster than a sort.
_LEVELS_WORTH_FACTORS = 500_000  # For fewer, the stored products take little memory.
_ROWS_WORTH_A_SORT = 200  # So many rows take numpy longer to sort than Python takes to call it.


@dataclass(frozen=True, eq=False)
class Levels:
    """Each level belongs to an entry. It is one row, or the rows of one score or one bin.

    `values` holds the number columns of rows, and otherwise the sums. Rows have no `high`.
    """

    entry: Ints
    low: Floats
    high: Floats | None
    values: Mapping[str, Floats]

    def __len__(self) -> int:
        return len(self.entry)

    @property
    def top(self) -> Floats:
        return self.low if self.high is None else self.high

    def take(self, levels: Ints | Bools) -> "Levels":
        values = {name: column[levels] for name, column in self.values.items()}
        high = None if self.high is None else self.high[levels]
        return Levels(self.entry[levels], self.low[levels], high, values)

    def addends(
        self, layout: Layout, sums: Iterable[Sum], levels: Ints | slice = slice(None)
    ) -> Iterator[tuple[str, Floats | None]]:
        """Yield what some levels add to each of the sums, or None where that is 1."""
        values = {name: column[levels] for name, column in self.values.items()}
        weight = values.get(people_column(layout) or "")
        for key, columns, power in sums:
            if self.high is not None:
                yield key, values[key]
                continue
            product = None
            if weight is not None:
                product = weight**power if power else (weight > 0).astype(np.float64)
            for name in columns:
                column = self.low[levels] if name == layout.score else values[name]
                product = column if product is None else product * column
            yield key, product

    def whole_bins(self) -> tuple[Floats, Floats]:
        """Return the ends of the ranges that overlapping levels make together, in order."""
        low, high = np.sort(self.low), np.sort(self.top)
        gaps = low[1:] > high[:-1]
        return low[np.append(True, gaps)], high[np.append(gaps, True)]


@dataclass(frozen=True, eq=False)
class Counts:
    """This is all that has been read of some rows. Any number of them can be joined."""

    layout: Layout
    entries: Entries
    levels: Levels
    grid: Grid | None = None
    float32: bool = False
    overlap: CellError | None = None  # These two are as in Rows.
    has_fractions: bool = False
    ends: dict[str, tuple[float, ...]] = field(default_factory=dict)  # See Remainder.
    # With an id, these are the same rows by replicate, and the number of people if it is known.
    replicated: "tuple[Counts, int | None] | None" = None

    @classmethod
    def of(cls, rows: Rows, layout: Layout, start: int) -> "Counts":
        """Count a batch that begins at this row."""
        numbers, people = dict(rows.numbers), rows.numbers.get(people_column(layout) or "")
        amounts = {name: (numbers[name], numbers[name]) for name in layout.money if layout.label}
        entries, entry = group_entries(rows.size, rows.keys, rows.blanks, amounts, people=people)
        if not numbers:
            zeros = np.zeros(len(entries.rows))
            levels = Levels(np.arange(len(zeros)), zeros, zeros, {PEOPLE: entries.rows})
        elif layout.count_selected and people is not None:
            selected = numbers[layout.count_selected]
            levels = selected_and_others(entry, selected, people - selected)
        else:
            score = numbers.pop(layout.score) if layout.score else np.zeros(rows.size)
            if people is not None:  # One column may be both the score and the weight.
                numbers[people_column(layout) or ""] = people
            levels = Levels(entry, score, None, numbers)
        overlap = rows.overlap and rows.overlap.at(start + rows.overlap.row)
        entries = replace(entries, first=start + entries.first)
        return cls(layout, entries, levels, None, rows.float32, overlap, rows.has_fractions)

    def summed(self, grid: Grid | None) -> "Counts":
        """Add up the levels of each entry by bin or, without a grid, by score."""
        levels, entries = self.levels, len(self.entries.rows)
        slots = grid.bins(levels.low) if grid else np.unique(levels.low, return_inverse=True)[1]
        slots -= slots.min()
        size = (int(slots.max()) + 1) * entries
        is_sparse = size > 2 * len(slots)
        if is_sparse:
            slots = ranks(ranks(slots) * entries + levels.entry)
            size = int(slots.max()) + 1
        else:
            slots *= entries
            slots += levels.entry
        low, high = _ends(slots, size, levels.low, levels.top)
        used = np.flatnonzero(low <= high)
        entry = used % entries
        if is_sparse:
            entry[slots] = levels.entry
        sums = {
            key: _sums(slots, addends, size)[used]
            for key, addends in levels.addends(self.layout, sums_of(self.layout, binned=True))
        }
        return replace(self, levels=Levels(entry, low[used], high[used], sums), grid=grid)

    def tally(self, drop_missing: bool) -> Tally:
        """Read the entries, and pack the levels into ladders. An error has the number of a row."""
        if self.overlap and self.has_fractions:
            raise self.overlap
        layout, levels, order = self.layout, self.levels, np.argsort(self.entries.first)
        entries = self.entries.take(order)  # The first bad entry is now that of the first bad row.
        if (made := layout.made_group) and self.has_fractions:
            if not made.is_paired:
                raise InputError(
                    "--membership takes at most {most} columns of probabilities. More columns must "
                    "hold only 0 and 1.",
                    most=MOST_PAIRED,
                )
            # Among probabilities, a row of zeros only means that none could be worked out.
            met = entries.keys[made.name]
            known = Distinct([None if key == made.rest else key for key in met.values], met.codes)
            entries = replace(entries, keys=entries.keys | {made.name: known})
        try:
            valid = validate(layout, entries, drop_missing)
        except CellError as error:
            raise error.at(int(entries.first[error.row])) from None
        place, kept = np.argsort(order), valid.codes < len(valid.keys)
        people = next(levels.addends(layout, [Sum(PEOPLE)]))[1]
        if not kept.all() or (people is not None and not people.all()):
            used = _look_up(kept[place], levels.entry)
            levels = levels.take(used if people is None else used & (people > 0))
        if not len(levels):
            raise InputError("Column {column!r} is 0 in every row.", column=people_column(layout))
        if valid.decided is not None:
            score = _look_up(valid.decided[place], levels.entry)
            levels = replace(levels, low=score, high=None if levels.high is None else score)
        codes = _look_up(_narrowed(valid.codes[place]), levels.entry)
        outcomes = _look_up(valid.outcomes[place], levels.entry)
        packed = _packed(layout, levels, codes, outcomes, valid.keys)
        groups = packed.key_codes.distinct(range(len(layout.group)))[0]
        remainder = msgspec.structs.replace(valid.remainder, ends=self.ends)
        remainder = remainder.regrouped(lambda group: group, {group for group, _ in groups})
        tally = Tally(
            layout, packed, valid.rows, valid.spellings, self.float32, tuple(valid.notes), remainder
        ).with_true_notes()
        if self.replicated is None:
            return tally
        return with_replicates(tally, self.replicated[0].tally(drop_missing), self.replicated[1])


def selected_and_others(entry: Ints, selected: Floats, others: Floats) -> Levels:
    """Make two levels of each row that counts both the selected and the others."""
    decisions = np.repeat([0.0, 1.0], len(entry))
    return Levels(np.tile(entry, 2), decisions, decisions, {PEOPLE: np.append(others, selected)})


def join(parts: Sequence[Counts]) -> Counts:
    """Put counts end to end, in the order of their rows. All are rows, or all are sums."""
    if len(parts) == 1:
        return parts[0]
    layout, each = parts[0].layout, [part.entries for part in parts]
    keys = {
        name: raw_values(layout, name, concatenate([part.keys[name] for part in each], name))
        for name in each[0].keys
    }
    blanks = {
        name: np.concatenate([part.blanks.get(name, part.rows < 0) for part in each])
        for name in dict.fromkeys(name for part in each for name in part.blanks)
    }
    amounts = {name: np.hstack([part.amounts[name] for part in each]) for name in each[0].amounts}
    rows, people, first = (
        np.concatenate([getattr(part, name) for part in each])
        for name in ("rows", "people", "first")
    )
    entries, entry = group_entries(len(rows), keys, blanks, amounts, rows, people)
    tables = np.split(entry, np.cumsum([len(part.rows) for part in each[:-1]]))
    float32 = all(part.float32 for part in parts)

    def scores(ends: Sequence[Floats]) -> Floats:
        pairs = zip(ends, parts, strict=True)
        return np.concatenate(
            [shortest_decimals(end, part.float32 != float32) for end, part in pairs]
        )

    levels = [part.levels for part in parts]
    highs = [part.high for part in levels if part.high is not None]
    joined = Levels(
        np.concatenate(
            [table.take(part.entry) for table, part in zip(tables, levels, strict=True)]
        ),
        scores([part.low for part in levels]),
        scores(highs) if highs else None,
        {name: np.concatenate([part.values[name] for part in levels]) for name in levels[0].values},
    )
    return replace(
        parts[0],
        entries=replace(entries, first=first[entries.first]),
        levels=joined,
        grid=parts[-1].grid,
        float32=float32,
        overlap=next((part.overlap for part in parts if part.overlap), None),
        has_fractions=any(part.has_fractions for part in parts),
    )


def group_entries(
    size: int,
    keys: Mapping[str, Distinct],
    blanks: Mapping[str, Bools],
    amounts: Mapping[str, Sequence[Floats] | Floats],
    rows: Floats | None = None,
    people: Floats | None = None,
) -> tuple[Entries, Ints]:
    """Return the entries that some rows make, and each row's entry. A row may stand for several."""
    flags = [Distinct([False, True], blank.view(np.uint8)) for blank in blanks.values()]
    entry, columns = combine([*keys.values(), *flags], size)
    counted = _count_codes(entry, len(columns[0]) if columns else 1)
    present = np.flatnonzero(counted)
    if len(present) < len(counted):
        entry = _look_up(_narrowed((np.cumsum(counted > 0) - 1).clip(0)), entry)
    columns = [column[present] for column in columns]
    rows = counted[present] if rows is None else _sums(entry, rows, len(present))
    priced = slice(None) if people is None or not amounts else people > 0
    ends = {
        name: np.array(_ends(entry[priced], len(rows), low[priced], high[priced]))
        for name, (low, high) in amounts.items()
    }
    entries = Entries(
        dict(zip(keys, columns, strict=False)),
        {name: flag.codes > 0 for name, flag in zip(blanks, columns[len(keys) :], strict=True)},
        ends,
        rows,
        rows if people is None else _sums(entry, people, len(rows)),
        Distinct(range(len(rows)), entry).first_rows(),
    )
    return entries, entry


def _narrowed(codes: Ints) -> Ints:
    """Each row gets one of these codes, so the fewest bytes save the most time."""
    return codes.astype(np.min_scalar_type(codes.max() + 1))


def _sums(slots: Ints, addends: Floats | None, size: int) -> Floats:
    sums = np.zeros(size)
    np.add.at(sums, slots, 1.0 if addends is None else addends)  # This is quicker than bincount.
    return sums


def _ends(slots: Ints, size: int, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    least, most = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(least, slots, low)
    np.maximum.at(most, slots, high)
    return least, most


def _count_codes(codes: Ints, span: int) -> Floats:
    if codes.itemsize == 1 and len(codes) > CACHED_ELEMENTS:
        # Reading two 8-bit codes as one 16-bit code halves the work of bincount.
        even = len(codes) & ~1
        pairs = _count_codes(codes[:even].view(np.uint16), 256 * span).reshape(span, 256)
        last = np.bincount(codes[even:], minlength=span)
        return np.asarray(pairs.sum(axis=0)[:span] + pairs.sum(axis=1) + last)
    # numpy copies codes to a wider type to use them as indexes. Small copies stay in the cache.
    step = max(CACHED_ELEMENTS, 8 * span)
    return sum(
        (_sums(codes[piece], None, span) for piece in pieces(len(codes), step)), np.zeros(span)
    )


def _look_up(table: NDArray[np.generic], codes: Ints) -> np.ndarray:
    found = np.empty(len(codes), dtype=table.dtype)

    def fill(share: slice) -> None:
        for piece in pieces(len(codes[share])):
            table.take(codes[share][piece], out=found[share][piece], mode="clip")

    map_threads(fill, thread_shares(len(codes)), len(codes))
    return found


def _packed(
    layout: Layout, levels: Levels, codes: Ints, outcomes: Ints, keys: KeyCodes
) -> PackedLadders:
    """Sort the levels by key and score. A key that has none is left out."""
    is_plain = levels.high is None and len(sums_of(layout, binned=False)) == 1 and not levels.values
    if is_plain and len(levels) > _ROWS_WORTH_A_SORT * len(keys) and outcomes.max() < BLANK:
        return _packed_people(levels.low, codes, outcomes == POSITIVE, keys)
    binned = levels.high is not None and bool((levels.low < levels.high).any())
    order, is_new, low = _ladder_order(levels, codes, len(keys), binned=binned)
    slots = np.cumsum(is_new, dtype=np.min_scalar_type(len(low))) - 1
    size, rows = len(low), max(int(outcomes.max()) + 1, BLANK)
    codes = codes[order]
    firsts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))
    has_ties = size < len(order)  # Two pieces may then add to one sum, and cannot use threads.
    are_individuals = size > len(order) * 0.75 and levels.high is None and not people_column(layout)
    made = layout.made_group
    factors = made.pairs() if made and are_individuals and size >= _LEVELS_WORTH_FACTORS else {}
    stored = [own for own in sums_of(layout, binned=binned) if own.key not in factors]
    sums = dict(zip([own.key for own in stored], np.zeros((len(stored), rows, size)), strict=True))

    def add(piece: slice) -> None:  # A sorted copy of all the columns would cost much memory.
        places = slots[piece] + size * outcomes[order[piece]].astype(np.intp)
        for key, addends in levels.addends(layout, stored, order[piece]):
            if has_ties:
                np.add.at(sums[key].ravel(), places, 1.0 if addends is None else addends)
            else:
                sums[key].ravel()[places] = 1.0 if addends is None else addends

    map_threads(add, pieces(len(order), CACHED_ELEMENTS // 2), 0 if has_ties else size)
    ladders = Ladder(low, sums)
    if factors:
        is_tied = ~is_new | np.append(~is_new[1:], False)
        tied, place = np.unique(slots[is_tied].astype(np.intp), return_inverse=True)
        place += len(tied) * outcomes[order[is_tied]].astype(np.intp)
        products = [own for own in sums_of(layout, binned=False) if own.key in factors]
        at_ties = {
            key: _sums(place, addends, rows * len(tied)).reshape(rows, -1)
            for key, addends in levels.addends(layout, products, order[is_tied])
        }
        ladders = Ladder(low, WithProducts(sums, factors, tied, at_ties))
    if binned:
        low, high = _ends(slots, size, levels.low[order], levels.top[order])
        ladders = Ladder(low + 0.0, sums, high + 0.0)
    return PackedLadders(keys.take(codes[firsts]), slots[firsts].astype(np.intp), ladders)


def _ladder_order(
    levels: Levels, codes: Ints, keys: int, *, binned: bool
) -> tuple[Ints, Bools, Floats]:
    """Return the order by key and score, which places in it begin a level, and their scores."""
    score: NDArray[Any] = levels.low
    if binned:  # Bins that overlap within one key become one level.
        ends = np.unique(np.append(levels.low, levels.top), return_inverse=True)[1].reshape(2, -1)
        low, high = ends + codes.astype(np.float64) * ends.size
        score = np.asarray(Levels(codes, low, high, {}).whole_bins()[0].searchsorted(low, "right"))
    if len(levels) > _ROWS_WORTH_A_SORT * keys:
        each = _rows_of_each(codes, keys)
        order = np.concatenate(map_threads(lambda own: own[score[own].argsort()], each, len(codes)))
    else:
        order = np.argsort(score)
        order = order[stable_order(codes[order])]
    codes, score = codes[order], score[order]
    is_new = np.append(True, (codes[1:] != codes[:-1]) | (score[1:] != score[:-1]))
    if not is_new.all() and not all(map(are_whole, levels.values.values())):
        # Fractions round differently in each order of addition, so fix one order among ties.
        tied = np.flatnonzero(~is_new | np.append(~is_new[1:], False))
        first, *others = (values[order[tied]] for values in levels.values.values())
        by_value = np.lexsort([first, *others]) if others else first.argsort()
        order[tied] = order[tied[by_value[stable_order(is_new[tied].cumsum()[by_value])]]]
    score += 0  # This turns -0.0 into 0.0.
    return order, is_new, score if is_new.all() else score[is_new]


def _rows_of_each(codes: Ints, keys: int) -> list[Ints]:
    if keys <= _FEW_KEYS:
        return map_threads(lambda code: np.flatnonzero(codes == code), range(keys), len(codes))
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _packed_people(score: Floats, codes: Ints, positive: Bools, keys: KeyCodes) -> PackedLadders:
    """Where each row is one person, the outcome can be sorted along in a spare bit of the score."""
    rows = _rows_of_each(codes, len(keys))
    bounds = np.cumsum([0, *map(len, rows)])
    runs = [slice(*ends) for ends in pairwise(bounds.tolist())]
    scores, marks, is_new = np.empty(len(score)), np.empty_like(positive), np.ones_like(positive)

    def sort(code: int) -> None:
        own, own_marks = scores[runs[code]], marks[runs[code]]
        score.take(rows[code], out=own, mode="clip")
        positive.take(rows[code], out=own_marks, mode="clip")
        if own.min() >= 0:
            own_marks[:] = sort_by_magnitude(own, own_marks)[1]
        else:
            below = own < 0
            low, low_marks = sort_by_magnitude(own[below], own_marks[below])
            high, high_marks = sort_by_magnitude(own[~below], own_marks[~below])
            own[:] = np.append(-low[::-1], high)
            own_marks[:] = np.append(low_marks[::-1], high_marks)
        np.not_equal(own[1:], own[:-1], out=is_new[runs[code]][1:])

    map_threads(sort, range(len(keys)), len(score))
    if is_new.all():
        return PackedLadders(keys, bounds[:-1], Ladder.of_individuals(scores, marks))
    starts = np.flatnonzero(is_new)
    positives = np.add.reduceat(marks, starts, dtype=np.float64)
    people = np.array([np.diff(starts, append=len(score)) - positives, positives])
    ladders = Ladder(scores[starts], {PEOPLE: people})
    return PackedLadders(keys, starts.searchsorted(bounds[:-1]), ladders)
