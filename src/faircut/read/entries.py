"""Read entries as groups and outcomes, and count the rows that are used and dropped.

An entry is a combination of raw values, and stands for many rows.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Bools, Floats, Ints, are_whole, rounded_sum
from faircut.core.counts.ladder import BLANK as BLANK_ROW
from faircut.core.counts.layout import Key, Layout, Remainder, RowCounts
from faircut.core.counts.packed import KeyCodes
from faircut.core.counts.standing import NEITHER, STANDING, UNSCORED
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.missing import blanks_of
from faircut.core.periods import MOST_PERIODS
from faircut.core.scopes import MOST_GROUPS
from faircut.core.spelling import commonest_spellings, fold, surely_differ
from faircut.core.words import MISSING_WORDS
from faircut.read.columns import number_columns, people_column
from faircut.read.limits import (
    MOST_COMBINATIONS,
    MOST_GROUPS_IN_STRATA,
    MOST_GROUPS_TIMES_STRATA,
    MOST_SEGMENTS,
    MOST_STRATA,
)
from faircut.values.categories import (
    holds,
    normal_form,
    normal_forms,
    read_categories,
    read_results,
)
from faircut.values.cells import BLANK, CellError, Distinct, cell_text, distinct
from faircut.values.dates import TOO_MANY_PERIOD_VALUES
from faircut.values.numbers import number_or_none

MOST_RAW_VALUES = 20 * MOST_GROUPS  # This is for one column, before spellings are merged.
IDS_FROM = 100  # This many groups of one row each are taken for ids.
_NO_SCORE = Message("{blank} To count them, say what they get with --unscored.", blank=BLANK)
_TOO_MANY_COMBINATIONS = (
    "The groups, with their strata, segments and periods, make more than {limit:,} combinations, "
    "which is the limit. Give fewer or coarser columns."
)


@dataclass(frozen=True, eq=False)
class Entries:
    keys: dict[str, Distinct]
    blanks: dict[str, Bools]  # These are the number columns in which some entry is blank.
    amounts: dict[str, Floats]  # Each money column has a row of least and a row of most values.
    rows: Floats
    people: Floats
    first: Ints  # This is the number of each entry's first row.

    def take(self, entries: Ints) -> "Entries":
        return Entries(
            {name: column.take(entries) for name, column in self.keys.items()},
            {name: blank[entries] for name, blank in self.blanks.items()},
            {name: ends[:, entries] for name, ends in self.amounts.items()},
            self.rows[entries],
            self.people[entries],
            self.first[entries],
        )

    def amounts_among(self, entries: Bools) -> dict[str, tuple[float, float] | None]:
        """Return the least and most of each amount, or None if one of these entries has none."""
        return {
            name: None
            if (entries & self.blanks.get(name, False)).any()
            else (float(least[entries].min()), float(most[entries].max()))
            for name, (least, most) in self.amounts.items()
            if entries.any()
        }


@dataclass(frozen=True)
class ValidEntries:
    """Entry i belongs to `keys[codes[i]]`; a dropped one has the code `len(keys)`."""

    keys: KeyCodes
    codes: Ints
    outcomes: Ints  # Each is the row of a ladder's sums that the entry belongs in.
    decided: Floats | None
    rows: RowCounts
    spellings: dict[str, dict[str, float]]
    notes: list[Message]
    remainder: Remainder


def most_raw_values(layout: Layout, name: str) -> int:
    """Return how many values a key column may have before its spellings are merged."""
    only_strata = name in layout.given and layout.categories.count(name) == 1
    return 2 * MOST_STRATA if only_strata else MOST_RAW_VALUES


class TooMany(InputError):
    """The key columns have more values than can be counted."""


def too_many(layout: Layout, columns: Sequence[str]) -> TooMany:
    named = " and ".join(map(repr, columns))
    if columns[0] in layout.group:
        return TooMany(
            "There are too many groups in {columns}: the limit is {limit:,}, and one row each is "
            "too few. An id cannot be a group; cut a number into ranges with --bins.",
            columns=named,
            limit=MOST_GROUPS,
        )
    if columns[0] in layout.segment:
        return TooMany(
            "There are too many segments in {columns}: the limit is {limit:,}, and one row each "
            "is too few. Cut a number into ranges with --bins.",
            columns=named,
            limit=MOST_SEGMENTS,
        )
    if columns[0] in layout.period:
        return TooMany(TOO_MANY_PERIOD_VALUES, column=columns[0], limit=MOST_PERIODS)
    if columns[0] in layout.given:
        return TooMany(
            "There are too many strata in {columns}: the limit is {limit:,}. Give fewer or "
            "coarser columns, or cut a number into ranges with --bins.",
            columns=named,
            limit=MOST_STRATA,
        )
    if columns[0] == layout.decision:
        return TooMany(
            "Column {columns} has thousands of values, and may have only two. If these are "
            "scores, use --score.",
            columns=named,
        )
    return TooMany(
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


def validate(layout: Layout, entries: Entries, drop_missing: bool) -> ValidEntries:
    """The row of an error is the position of an entry."""
    columns, rows, people = entries.keys, entries.rows, entries.people
    blanks = {
        name: entries.blanks[name] for name in number_columns(layout) if name in entries.blanks
    }
    notes: list[Message] = []
    results = read_results(layout, columns, rows, notes)
    outcomes = results.values
    # A person counts in the selection rates without an outcome, and so without its amounts too.
    optional = set(layout.money) - {layout.score, people_column(layout)} if layout.label else set()
    amounts = {name: blanks[name] for name in sorted(optional & set(blanks))}
    needed = {name: blank for name, blank in blanks.items() if name not in amounts}
    if layout.fixed and layout.score in set(needed) - {people_column(layout), *layout.money}:
        excused = (NEITHER, UNSCORED) if layout.unscored else (NEITHER,)
        has_rule = np.array([value in excused for value in columns[STANDING].values])
        needed[layout.score] = needed[layout.score] & ~has_rule[columns[STANDING].codes]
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
        keys,
        codes,
        np.where((outcome < 0) & kept, BLANK_ROW, outcome > 0).astype(np.int8),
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
                is_score = name == layout.score and name not in layout.formulas
                problem = _NO_SCORE if is_score else BLANK
                raise CellError(name, int(entries.argmax()), "", problem)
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
            spellings[name] = _negative_values(columns[name], unnamed, people)
    return named, spellings


def named_categories(
    layout: Layout, name: str, column: Distinct, people: Floats
) -> tuple[Distinct, dict[str, float]]:
    """Give each group its commonest spelling, and count the people under each spelling."""
    edges = layout.bins.get(name)
    unknown = layout.unknown + blanks_of(layout.missing, name)
    if edges or name in layout.period:
        unknown = ()
    if name in layout.given and name not in layout.group + layout.segment and not edges:
        unknown += _blanks_among_numbers(layout, name, column)
    met = read_categories(column, name, unknown=unknown, edges=edges)
    sums = np.bincount(met.codes + 1, people, len(met.names) + 1)[1:].astype(np.float64)
    totals = sums if are_whole(sums) else np.array([rounded_sum(total) for total in sums])
    listed = sorted(range(len(met.names)), key=met.names.__getitem__)
    order, names = np.array(listed, np.intp), list(map(met.names.__getitem__, listed))
    amounts = dict(zip(names, totals[order].tolist(), strict=True))
    table = np.empty(len(order) + 1, np.intp)
    if surely_differ(names):
        table[order] = np.arange(len(names))
    else:
        chosen = commonest_spellings(amounts)
        names = sorted(set(chosen.values()))
        codes = {text: code for code, text in enumerate(names)}
        table[order] = [codes[chosen[text]] for text in amounts]
    table[-1] = len(names)
    spellings = amounts if totals.all() else {text: n for text, n in amounts.items() if n}
    return Distinct([*names, None], table[met.codes]), spellings


def _blanks_among_numbers(layout: Layout, name: str, column: Distinct) -> tuple[str, ...]:
    """In a column that otherwise holds only numbers, a word such as NA can only be a blank."""
    words = (*MISSING_WORDS, *blanks_of(layout.missing, "", name))
    blank = {"", *map(fold, (*words, *layout.unknown))}
    texts = map(cell_text, column.values)
    only_numbers = all(
        text.isdigit() or fold(text) in blank or number_or_none(text) is not None for text in texts
    )
    return words if only_numbers else ()


def _negative_values(column: Distinct, negative: Bools, people: Floats) -> dict[str, float]:
    """Count the people under each value that was read as negative, for adding tallies."""
    totals: Counter[str] = Counter()
    for code in np.unique(column.codes[negative]):
        word = normal_form(cell_text(column.values[code]))
        totals[word] += people[negative & (column.codes == code)].sum()
    return {word: rounded_sum(total) for word, total in sorted(totals.items())}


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
    """Name the groups of the entries that add nobody. `Counts.tally` tidies the result."""
    entries = np.flatnonzero(~kept | (people == 0))
    if not groups or not len(entries):
        return Remainder()
    codes = np.column_stack([group.codes[entries] for group in groups])
    found, inverse = np.unique(codes, axis=0, return_inverse=True)
    if len(found) > MOST_COMBINATIONS:
        raise TooMany(_TOO_MANY_COMBINATIONS, limit=MOST_COMBINATIONS)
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
    if not dropped.any():
        return ()
    uncounted = blanks.get(people_column(layout) or "", False)
    people = np.where(uncounted, rows * people[kept].sum() / rows[kept].sum(), people)
    undated = Distinct([None], np.zeros(len(rows), np.intp))
    period = named[layout.period[0]] if layout.period else undated
    columns = [*(named[name] for name in layout.group), period]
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


def too_many_combinations(layout: Layout) -> TooMany:
    if layout.categories in (layout.group, layout.given, layout.segment, layout.period):
        return too_many(layout, layout.categories)
    limit = MOST_GROUPS_IN_STRATA if layout.given else MOST_COMBINATIONS
    return TooMany(_TOO_MANY_COMBINATIONS, limit=limit)


def _check_sizes(layout: Layout, keys: KeyCodes, rows: Floats) -> None:
    def sizes(columns: Sequence[str]) -> Floats:
        if not columns:
            return np.array([rows.sum()])
        found, places = keys.distinct([layout.categories.index(name) for name in columns])
        return np.bincount(places, rows)[found.known].astype(np.float64)

    if len(keys) > (MOST_GROUPS_IN_STRATA if layout.given else MOST_COMBINATIONS):
        raise too_many_combinations(layout)
    # Intersections are limited only where they are compared.
    alone = [((column,), MOST_GROUPS) for column in layout.group]
    for columns, limit in [*alone, (layout.segment, MOST_SEGMENTS)]:
        found = sizes(columns)
        if len(found) > limit or (len(found) >= IDS_FROM and not layout.count and found.max() == 1):
            raise too_many(layout, columns)
    groups, strata = len(sizes(layout.group)), len(sizes(layout.given))
    if strata > MOST_STRATA:
        raise too_many(layout, layout.given)
    if groups * strata > MOST_GROUPS_TIMES_STRATA:
        limit = MOST_GROUPS_TIMES_STRATA
        raise TooMany(
            "There are {groups:,} groups and {strata:,} strata, and the limit on their product is "
            "{limit:,}. Give fewer or coarser --group and --given columns.",
            groups=groups,
            strata=strata,
            limit=limit,
        )
