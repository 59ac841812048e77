"""Validate raw values, and turn them into groups, outcomes and row counts, for every engine.

It works on entries. An entry is a combination of raw values, and stands for many rows.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Bools, Floats, Ints, are_whole, rounded_sum
from faircut.core.counts.ladder import BLANK as BLANK_ROW
from faircut.core.counts.ladder import FEWEST_PEOPLE, PEOPLE, Ladder
from faircut.core.counts.layout import Key, LadderKey, Layout, Remainder, RowCounts
from faircut.core.counts.packed import KeyCodes, PackedLadders
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.money import LARGEST_AMOUNT
from faircut.core.periods import MOST_PERIODS
from faircut.read import limits
from faircut.read.columns import people_column
from faircut.read.limits import (
    MOST_COMBINATIONS,
    MOST_GROUPS,
    MOST_GROUPS_IN_STRATA,
    MOST_GROUPS_TIMES_STRATA,
    MOST_PEOPLE,
    MOST_SEGMENTS,
    MOST_STRATA,
)
from faircut.read.spellings import named_categories, negative_values
from faircut.values.cells import BLANK, CellError, cell_text
from faircut.values.distinct import Distinct, distinct
from faircut.values.numbers import NOT_FINITE
from faircut.values.periods import TOO_MANY_PERIOD_VALUES
from faircut.values.results import holds, normal_forms, read_results

MOST_RAW_VALUES = 20 * MOST_GROUPS  # This is for one column, before spellings are merged.
_IDS_FROM = 100  # This many groups of one row each are taken for ids.
_TOO_MANY_COMBINATIONS = (
    "The groups, with their strata, segments and periods, make more than {limit:,} combinations, "
    "which is the limit. Give fewer or coarser columns."
)


@dataclass(frozen=True)
class ValidEntries:
    """Entry i belongs to `keys[codes[i]]`; a dropped one has the code `len(keys)`."""

    layout: Layout
    keys: KeyCodes
    codes: Ints
    positive: Bools
    blank: Bools  # These entries are kept, and their outcome is not known.
    decided: Floats | None
    rows: RowCounts
    spellings: dict[str, dict[str, float]]
    notes: list[Message]
    remainder: Remainder

    @property
    def are_many(self) -> bool:
        """Say whether strata make too many keys to give each a Ladder of its own."""
        return bool(self.layout.given) and len(self.keys) > limits.FEW_LADDERS

    @property
    def outcomes(self) -> Ints:
        """Return the row of a ladder's sums that each entry belongs in."""
        return np.where(self.blank, BLANK_ROW, self.positive).astype(np.int8)

    def pack(
        self,
        codes: Ints,
        outcomes: Ints,
        sums: Mapping[str, Floats],
        score: Floats,
        top: Floats | None = None,
    ) -> PackedLadders:
        """Add up entries or rows. `top` is the highest score of each, if they are bins."""
        used = np.flatnonzero((codes < len(self.keys)) & (sums[PEOPLE] > 0))
        if not len(used):
            raise InputError(
                "Column {column!r} is 0 in every row.", column=people_column(self.layout)
            )
        if not all(are_whole(values[used]) for values in sums.values()):
            # Fractions round differently in each order of addition, so fix one order.
            used = used[np.lexsort([values[used] for values in sums.values()])]
        outcomes = outcomes[used]
        rows = (
            outcomes == np.arange(max(int(outcomes.max()) + 1, BLANK_ROW), dtype=np.int8)[:, None]
        )
        by_outcome = {key: rows * np.nan_to_num(values[used]) for key, values in sums.items()}
        levels = Ladder(score[used] + 0.0, by_outcome, None if top is None else top[used] + 0.0)
        return PackedLadders.from_levels(self.keys, codes[used], levels)

    def pack_counts(self, codes: Ints, selected: Floats, rejected: Floats) -> PackedLadders:
        """Add up entries or rows that each hold both selected people and others."""
        decisions = np.repeat([0.0, 1.0], len(codes))
        sums = {PEOPLE: np.r_[rejected, selected]}
        return self.pack(np.tile(codes, 2), np.zeros(len(decisions), np.int8), sums, decisions)

    def tally(
        self,
        ladders: Mapping[int, Ladder] | PackedLadders,
        float32: bool,
        blank_amounts: Mapping[str, Floats] | None = None,
    ) -> Tally:
        """`blank_amounts` holds each money column's values for the people with a blank outcome."""
        keyed: Mapping[LadderKey, Ladder]
        if isinstance(ladders, PackedLadders):
            keyed = ladders if self.are_many else dict(ladders)
            groups = ladders.key_codes.distinct(range(len(self.layout.group)))[0]
            counted = {group for group, _ in groups}
        else:
            keyed = {key: ladders[code] for code, key in enumerate(self.keys) if code in ladders}
            counted = {group for group, _ in keyed}
        if not keyed:
            raise InputError(
                "Column {column!r} is 0 in every row.", column=people_column(self.layout)
            )
        ends = {
            name: None if np.isnan(amounts).any() else (float(amounts.min()), float(amounts.max()))
            for name, amounts in (blank_amounts or {}).items()
            if len(amounts)
        }
        remainder = msgspec.structs.replace(self.remainder, blank_amounts=ends)
        remainder = remainder.regrouped(lambda group: group, counted)
        return Tally(
            self.layout, keyed, self.rows, self.spellings, float32, tuple(self.notes), remainder
        ).with_true_notes()


def check_numbers(layout: Layout, name: str, values: Floats) -> Bools | None:
    """Refuse a number that the column may not hold, and return the blank rows, if any."""
    low, high = -sys.float_info.max, sys.float_info.max
    if name in layout.money:
        low, high = -LARGEST_AMOUNT, LARGEST_AMOUNT
    if name in (layout.count, layout.weight, layout.count_selected):
        low, high = 0, MOST_PEOPLE
        if (tiny := (values > 0) & (values < FEWEST_PEOPLE)).any():
            row, problem = (
                int(tiny.argmax()),
                Message("is above 0 but under the limit of {limit}.", limit=FEWEST_PEOPLE),
            )
            raise CellError(name, row, cell_text(values[row]), problem)
    if name in layout.share_columns:
        low, high = 0, 1 + 1e-6
    if not len(values) or (values.min() >= low and values.max() <= high):
        return None
    if (bad := (values < low) | (values > high)).any():
        row = int(bad.argmax())
        problem = Message("is beyond the limit of {limit:g}.", limit=high)
        if np.isinf(values[row]):
            problem = NOT_FINITE
        elif values[row] < low == 0:
            problem = Message("is negative.")
        elif name in layout.share_columns:
            problem = Message(
                "is above 1. A share in a group runs from 0 to 1: divide percentages by 100."
            )
        raise CellError(name, row, cell_text(values[row]), problem)
    return np.isnan(values)


def more_selected_than_counted(layout: Layout, row: int, selected: float) -> CellError:
    problem = Message(
        "is more than that row's {count!r}. --count is how many applied, and --count-selected how "
        "many of them were selected.",
        code="more_selected_than_counted",
        count=layout.count,
    )
    return CellError(str(layout.count_selected), row, cell_text(selected), problem)


def most_raw_values(layout: Layout, name: str) -> int:
    """Return how many values a key column may have before its spellings are merged."""
    only_strata = name in layout.given and layout.categories.count(name) == 1
    return 2 * MOST_STRATA if only_strata else MOST_RAW_VALUES


def too_many(layout: Layout, columns: Sequence[str]) -> InputError:
    named = " and ".join(map(repr, columns))
    if columns[0] in layout.group:
        return InputError(
            "There are too many groups in {columns}: the limit is {limit:,}, and one row each is "
            "too few. An id cannot be a group; cut a number into ranges with --bins.",
            columns=named,
            limit=MOST_GROUPS,
        )
    if columns[0] in layout.segment:
        return InputError(
            "There are too many segments in {columns}: the limit is {limit:,}, and one row each "
            "is too few. Cut a number into ranges with --bins.",
            columns=named,
            limit=MOST_SEGMENTS,
        )
    if columns[0] in layout.period:
        return InputError(TOO_MANY_PERIOD_VALUES, column=columns[0], limit=MOST_PERIODS)
    if columns[0] in layout.given:
        return InputError(
            "There are too many strata in {columns}: the limit is {limit:,}. Give fewer or "
            "coarser columns, or cut a number into ranges with --bins.",
            columns=named,
            limit=MOST_STRATA,
        )
    if columns[0] == layout.decision:
        return InputError(
            "Column {columns} has thousands of values, and may have only two. If these are "
            "scores, use --score.",
            columns=named,
        )
    return InputError(
        "Column {columns} has thousands of values, and may have only two.", columns=named
    )


def raw_values(layout: Layout, name: str, column: object) -> Distinct:
    """Find the distinct values of a key column, and refuse it if there are far too many."""
    found = distinct(column, name)
    if len(found.values) > MOST_RAW_VALUES:
        found = found.occurring()
    if len(found.values) > most_raw_values(layout, name):
        raise too_many(layout, [name])
    return found


def validate(
    layout: Layout,
    columns: Mapping[str, Distinct],
    blanks: Mapping[str, Bools],
    rows: Floats,
    people: Floats,
    drop_missing: bool,
) -> ValidEntries:
    """`columns` has each key column, and `blanks` the blank entries of number columns."""
    if not rows.sum():
        raise InputError("The data have no rows.")
    notes: list[Message] = []
    results = read_results(layout, columns, rows, notes)
    outcomes = results.values
    # A person counts in the selection rates without an outcome, and so without its amounts too.
    optional = set(layout.money) - {layout.score, people_column(layout)} if layout.label else set()
    amounts = {name: blanks[name] for name in sorted(optional & set(blanks))}
    needed = {name: blank for name, blank in blanks.items() if name not in amounts}
    if layout.decision is not None:
        needed = {layout.decision: outcomes[layout.decision] < 0} | needed
    for name in layout.period:
        needed[name] = np.array([not value for value in columns[name].values])[columns[name].codes]
    dropping = _drop(layout, results.ignored, needed, rows, people, drop_missing)
    kept, ignored = dropping.kept, dropping.ignored
    outcome = np.zeros(len(rows), np.int8) if layout.label is None else outcomes[layout.label]
    for name, blank in amounts.items():
        if (unpriced := blank & kept & (outcome >= 0)).any():
            if not drop_missing:
                raise CellError(name, int(unpriced.argmax()), "", BLANK)
            notes.append(
                Note(
                    "outcome_without_amount",
                    "Some rows have an outcome but a blank {column!r}. They count in the "
                    "selection rates, and their outcomes are treated as not known.",
                    column=name,
                )
            )
            outcome = np.where(blank, -1, outcome)

    named, spellings = _spelt(layout, columns, outcomes, people, kept)
    keys, codes, used, unknown = _keys(layout, named, rows, kept)
    by_group = [named[name] for name in layout.group]
    return ValidEntries(
        layout,
        keys,
        codes,
        outcome > 0,
        (outcome < 0) & kept,
        None if layout.decision is None else outcomes[layout.decision].clip(0).astype(np.float64),
        RowCounts(used, unknown, dict(sorted(dropping.rows.items())), dropping.people),
        spellings,
        notes,
        msgspec.structs.replace(
            _uncounted(by_group, people * ~ignored, kept),
            ignored=_ignored(by_group, people if layout.count else rows, ignored),
            dropped_in_periods=_dropped_in_periods(layout, named, blanks, rows, people, dropping),
        ),
    )


class _Dropping(NamedTuple):
    """`rows` and `people` count those who are not kept, by the reason."""

    kept: Bools
    ignored: Bools
    rows: dict[str, int]
    people: dict[str, float]


def _drop(
    layout: Layout,
    ignored: Mapping[str, Bools],
    blanks: Mapping[str, Bools],
    rows: Floats,
    people: Floats,
    drop_missing: bool,
) -> _Dropping:
    """Leave out the ignored entries, and refuse or leave out those that lack a needed cell."""
    kept = np.ones(len(rows), dtype=bool)
    rows_dropped, people_dropped = {}, {}
    for reason, entries in ignored.items():
        rows_dropped[reason] = int(rows[entries].sum())
        if layout.count is not None:
            people_dropped[reason] = _total(people[entries])
        kept &= ~entries
    all_ignored = ~kept
    for name, blank in blanks.items():
        if (entries := blank & kept).any():
            if not drop_missing:
                raise CellError(name, int(entries.argmax()), "", BLANK)
            rows_dropped[f"blank {name}"] = int(rows[entries].sum())
            if layout.count not in (None, name):
                people_dropped[f"blank {name}"] = _total(people[entries])
            kept &= ~blank
    if not kept.any():
        raise InputError(
            "No rows are left after dropping those with a {reasons:join( or )}.",
            reasons=list(rows_dropped),
        )
    return _Dropping(kept, all_ignored, rows_dropped, people_dropped)


def _spelt(
    layout: Layout,
    columns: Mapping[str, Distinct],
    outcomes: Mapping[str, NDArray[np.int8]],
    people: Floats,
    kept: Bools,
) -> tuple[dict[str, Distinct], dict[str, dict[str, float]]]:
    """Return the names in each column of categories, and the people under each spelling."""
    named, spellings = {}, {}
    for name in dict.fromkeys(layout.categories):
        named[name], spellings[name] = named_categories(layout, name, columns[name], people * kept)
    for name, found in outcomes.items():
        if (layout.positive or layout.selected) and not layout.tiers and name not in spellings:
            unnamed = kept & (found == 0) & ~holds(columns[name], normal_forms(layout.negative))
            spellings[name] = negative_values(columns[name], unnamed, people)
    return named, spellings


def _keys(
    layout: Layout, named: Mapping[str, Distinct], rows: Floats, kept: Bools
) -> tuple[KeyCodes, Ints, int, int]:
    """Return the keys, each entry's code, the rows used, and those of an unknown group."""
    categories = [named[name] for name in layout.categories]
    by_entry = np.array([it.codes[kept] for it in categories], np.intp).reshape(-1, kept.sum())
    entries = KeyCodes([it.values for it in categories], by_entry, len(layout.group))
    keys, inverse = entries.distinct(range(len(categories)))
    codes = np.full(len(rows), len(keys))
    codes[kept] = inverse
    key_rows = np.bincount(inverse, rows[kept]).astype(np.float64)
    _check_sizes(layout, keys, key_rows)
    groups, places = keys.distinct(range(len(layout.group)))
    return keys, codes, int(key_rows.sum()), int(key_rows[~groups.known[places]].sum())


def _total(people: Floats) -> float:
    return rounded_sum(people.sum(), digits=15)


def _uncounted(groups: Sequence[Distinct], people: Floats, kept: Bools) -> Remainder:
    """Name the groups of the entries that add nobody. `ValidEntries.tally` tidies the result."""
    entries = np.flatnonzero(~kept | (people == 0))
    if not groups or not len(entries):
        return Remainder()
    codes = np.column_stack([group.codes[entries] for group in groups])
    found, inverse = np.unique(codes, axis=0, return_inverse=True)
    if len(found) > MOST_COMBINATIONS:
        raise InputError(_TOO_MANY_COMBINATIONS, limit=MOST_COMBINATIONS)
    totals = np.bincount(inverse.ravel(), people[entries]).tolist()
    keys: list[Key] = [
        tuple(group.values[code] for group, code in zip(groups, row, strict=True)) for row in found
    ]
    dropped = [(key, rounded_sum(n)) for key, n in zip(keys, totals, strict=True) if n]
    return Remainder(tuple(dropped), tuple(keys))


def _dropped_in_periods(
    layout: Layout,
    named: Mapping[str, Distinct],
    blanks: Mapping[str, Bools],
    rows: Floats,
    people: Floats,
    dropping: _Dropping,
) -> tuple[tuple[Key, str | None, float], ...]:
    """A row whose count or weight is blank is taken to stand for as many people as the others."""
    dropped, kept = ~dropping.kept & ~dropping.ignored, dropping.kept
    if not (layout.period and dropped.any()):
        return ()
    uncounted = blanks.get(people_column(layout) or "", False)
    people = np.where(uncounted, rows * people[kept].sum() / rows[kept].sum(), people)
    columns = [named[name] for name in layout.group + layout.period]
    totals = _uncounted(columns, people * dropped, ~dropped).dropped_unknown
    return tuple((key[:-1], key[-1], total) for key, total in totals)


def _ignored(
    groups: Sequence[Distinct], people: Floats, ignored: Bools
) -> tuple[tuple[Key, float], ...]:
    if not ignored.any():
        return ()
    if not groups:
        return (((), _total(people[ignored])),)
    return _uncounted(groups, people * ignored, ~ignored).dropped_unknown


def too_many_combinations(layout: Layout) -> InputError:
    if layout.categories in (layout.group, layout.given, layout.segment, layout.period):
        return too_many(layout, layout.categories)
    limit = MOST_GROUPS_IN_STRATA if layout.given else MOST_COMBINATIONS
    return InputError(_TOO_MANY_COMBINATIONS, limit=limit)


def _check_sizes(layout: Layout, keys: KeyCodes, rows: Floats) -> None:
    def sizes(columns: Sequence[str]) -> Floats:
        if not columns:
            return np.array([rows.sum()])
        found, places = keys.distinct([layout.categories.index(name) for name in columns])
        return np.bincount(places, rows)[found.known].astype(np.float64)

    if len(keys) > (MOST_GROUPS_IN_STRATA if layout.given else MOST_COMBINATIONS):
        raise too_many_combinations(layout)
    for columns, limit in ((layout.group, MOST_GROUPS), (layout.segment, MOST_SEGMENTS)):
        found = sizes(columns)
        if len(found) > limit or (
            len(found) >= _IDS_FROM and not layout.count and found.max() == 1
        ):
            raise too_many(layout, columns)
    groups, strata = len(sizes(layout.group)), len(sizes(layout.given))
    if strata > MOST_STRATA:
        raise too_many(layout, layout.given)
    if groups * strata > MOST_GROUPS_TIMES_STRATA:
        limit = MOST_GROUPS_TIMES_STRATA
        raise InputError(
            "There are {groups:,} groups and {strata:,} strata, and the limit on their product is "
            "{limit:,}. Give fewer or coarser --group and --given columns.",
            groups=groups,
            strata=strata,
            limit=limit,
        )
