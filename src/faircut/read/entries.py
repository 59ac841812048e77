"""Read entries as groups and outcomes, and count the rows that are used and dropped.

An entry is a combination of raw values, and stands for many rows.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Bools, Floats, Ints, are_whole, rounded_sum
from faircut.core.counts.ladder import BLANK as BLANK_ROW
from faircut.core.counts.layout import LadderKey, Layout, Remainder, RowCounts
from faircut.core.counts.packed import KeyCodes
from faircut.core.counts.standing import NEITHER, STANDING, UNSCORED
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.missing import MISSING_WORDS, blanks_of
from faircut.core.periods import MOST_PERIODS
from faircut.core.scopes import MOST_GROUPS
from faircut.core.spelling import commonest_spellings, fold, surely_differ
from faircut.read import limits
from faircut.read.columns import number_columns, people_column
from faircut.values.categories import (
    Results,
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
            {name: column[entries] for name, column in self.keys.items()},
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
    return 2 * limits.MOST_STRATA if only_strata else MOST_RAW_VALUES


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
            limit=limits.MOST_SEGMENTS,
        )
    if columns[0] in layout.period:
        return TooMany(TOO_MANY_PERIOD_VALUES, column=columns[0], limit=MOST_PERIODS)
    if columns[0] in layout.given:
        return TooMany(
            "There are too many strata in {columns}: the limit is {limit:,}. Give fewer or "
            "coarser columns, or cut a number into ranges with --bins.",
            columns=named,
            limit=limits.MOST_STRATA,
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
    notes: list[Message] = []
    results = read_results(layout, entries.keys, entries.rows, notes)
    kept, reasons = _kept(layout, entries, results, drop_missing)
    outcome = results.values[layout.label] if layout.label else np.zeros(len(kept), np.int8)
    for name in sorted(_optional_amounts(layout) & set(entries.blanks)):
        unpriced = entries.blanks[name] & kept & (outcome >= 0)
        if unpriced.any():
            if not drop_missing:
                raise CellError(name, int(unpriced.argmax()), "", BLANK)
            note = Note(
                "outcome_without_amount",
                "Some rows have an outcome but a blank {column!r}. They count in the selection "
                "rates, and their outcomes are treated as not known.",
                column=name,
            )
            notes.append(note)
            outcome = np.where(unpriced, -1, outcome)
    each_key, spellings = _named_keys(layout, entries, results.values, kept)
    keys, places = each_key.take(np.flatnonzero(kept)).distinct(range(len(layout.categories)))
    codes = np.full(len(kept), len(keys))
    codes[kept] = places
    key_rows = np.bincount(places, entries.rows[kept]).astype(np.float64)
    _check_sizes(layout, keys, key_rows)
    is_blank = (outcome < 0) & kept
    return ValidEntries(
        keys,
        codes,
        np.where(is_blank, BLANK_ROW, outcome > 0).astype(np.int8),
        results.values[layout.decision].clip(0).astype(np.float64) if layout.decision else None,
        _row_counts(layout, entries, keys, key_rows, reasons),
        spellings,
        notes,
        _remainder(layout, entries, each_key, results, kept, is_blank),
    )


def _optional_amounts(layout: Layout) -> set[str]:
    """A person counts in the selection rates without an outcome, and so without its amounts too."""
    needed = (layout.score, layout.decision, people_column(layout))
    return {name for name in layout.money if layout.label and name not in needed}


def _kept(
    layout: Layout, entries: Entries, results: Results, drop_missing: bool
) -> tuple[Bools, dict[str, Bools]]:
    """Return the entries that are kept, and those that each reason leaves out."""
    kept, reasons = ~results.gone, dict(results.ignored)
    for name, blank in _blanks(layout, entries, results.values).items():
        if name not in _optional_amounts(layout) and (dropped := blank & kept).any():
            if not drop_missing:
                is_score = name == layout.score and name not in layout.formulas
                raise CellError(name, int(dropped.argmax()), "", _NO_SCORE if is_score else BLANK)
            reasons[f"blank {name}"], kept = dropped, kept & ~blank
    if not kept.any():
        raise InputError(
            "No rows are left after dropping those with a {reasons:join( or )}.",
            reasons=list(reasons),
        )
    return kept, reasons


def _blanks(
    layout: Layout, entries: Entries, outcomes: Mapping[str, NDArray[np.int8]]
) -> dict[str, Bools]:
    """Say which entries are blank in the decision, in each column of numbers and in the date."""
    blanks = {layout.decision: outcomes[layout.decision] < 0} if layout.decision else {}
    for name in number_columns(layout):
        if name in entries.blanks:
            blanks[name] = entries.blanks[name]
    if layout.fixed and layout.score in set(blanks) - {people_column(layout), *layout.money}:
        excused = (NEITHER, UNSCORED) if layout.unscored else (NEITHER,)
        standing = entries.keys[STANDING]
        has_rule = np.array([value in excused for value in standing.values])[standing.codes]
        blanks[layout.score] = blanks[layout.score] & ~has_rule
    for name in layout.period:
        periods = entries.keys[name]
        blanks[name] = np.array([not value for value in periods.values])[periods.codes]
    return blanks


def _named_keys(
    layout: Layout, entries: Entries, outcomes: Mapping[str, NDArray[np.int8]], kept: Bools
) -> tuple[KeyCodes, dict[str, dict[str, float]]]:
    """Return each entry's key, and the people under each spelling."""
    columns, people, named, spellings = entries.keys, entries.people, {}, {}
    for name in dict.fromkeys(layout.categories):
        named[name], spellings[name] = named_categories(layout, name, columns[name], people * kept)
    for name, found in outcomes.items():
        if (layout.positive or layout.selected) and not layout.tiers and name not in spellings:
            unnamed = kept & (found == 0) & ~holds(columns[name], normal_forms(layout.negative))
            spellings[name] = _negative_values(columns[name], unnamed, people)
    names = [named[name].values for name in layout.categories]
    codes = np.array([named[name].codes for name in layout.categories], np.intp)
    return KeyCodes(names, codes.reshape(-1, len(kept)), len(layout.group)), spellings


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
    spellings = amounts if totals.all() else {text: size for text, size in amounts.items() if size}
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


def _row_counts(
    layout: Layout, entries: Entries, keys: KeyCodes, key_rows: Floats, reasons: dict[str, Bools]
) -> RowCounts:
    groups, places = keys.distinct(range(len(layout.group)))
    rows = {reason: int(entries.rows[reasons[reason]].sum()) for reason in sorted(reasons)}
    people = {
        reason: rounded_sum(entries.people[among].sum(), digits=15)
        for reason, among in reasons.items()
        if layout.count and reason != f"blank {layout.count}"
    }
    return RowCounts(int(key_rows.sum()), int(key_rows[~groups.known[places]].sum()), rows, people)


def _remainder(
    layout: Layout, entries: Entries, keys: KeyCodes, results: Results, kept: Bools, is_blank: Bools
) -> Remainder:
    """Name the groups of the entries that add nobody. `Counts.tally` tidies the result."""

    def totals(among: Bools, people: Floats, *more: int) -> dict[LadderKey, float]:
        if not among.any():
            return {}
        columns = [*range(len(layout.group)), *more]
        found, places = keys.take(np.flatnonzero(among)).distinct(columns)
        if len(found) > limits.MOST_COMBINATIONS:
            raise TooMany(_TOO_MANY_COMBINATIONS, limit=limits.MOST_COMBINATIONS)
        return dict(zip(found, map(rounded_sum, np.bincount(places, people[among])), strict=True))

    rows, people, ignored = entries.rows, entries.people, results.gone
    dropped = ~kept & ~ignored
    if layout.where and layout.decision == layout.where:
        # This reading seeks only those whom `where` leaves open. The first one counted the others.
        dropped &= results.values[layout.where] < 0
    uncounted = totals(~kept | (people == 0), people * ~ignored)
    left_out = totals(ignored, people if layout.count else rows)
    # A row whose count or weight is blank is taken to stand for as many people as the others.
    unsized = entries.blanks.get(people_column(layout) or "", False)
    likely = np.where(unsized, rows * people[kept].sum() / rows[kept].sum(), people)
    lost = totals(dropped, likely, *map(layout.categories.index, layout.period))
    return Remainder(
        dropped_unknown=tuple((group, total) for (group, _), total in uncounted.items() if total),
        empty_groups=tuple(group for group, _ in uncounted),
        blank_amounts=entries.amounts_among(is_blank & (people > 0)),
        ignored=tuple((group, total) for (group, _), total in left_out.items() if total),
        dropped_in_periods=tuple(
            (group, period[0] if period else None, total)
            for (group, period), total in lost.items()
            if total
        ),
    )


def too_many_combinations(layout: Layout) -> TooMany:
    if layout.categories in (layout.group, layout.given, layout.segment, layout.period):
        return too_many(layout, layout.categories)
    limit = limits.MOST_GROUPS_IN_STRATA if layout.given else limits.MOST_COMBINATIONS
    return TooMany(_TOO_MANY_COMBINATIONS, limit=limit)


def _check_sizes(layout: Layout, keys: KeyCodes, rows: Floats) -> None:
    def sizes(columns: Sequence[str]) -> Floats:
        if not columns:
            return np.array([rows.sum()])
        found, places = keys.distinct([layout.categories.index(name) for name in columns])
        return np.bincount(places, rows)[found.known].astype(np.float64)

    if len(keys) > (limits.MOST_GROUPS_IN_STRATA if layout.given else limits.MOST_COMBINATIONS):
        raise too_many_combinations(layout)
    # Intersections are limited only where they are compared.
    alone = [((column,), MOST_GROUPS) for column in layout.group]
    for columns, limit in [*alone, (layout.segment, limits.MOST_SEGMENTS)]:
        found = sizes(columns)
        if len(found) > limit or (len(found) >= IDS_FROM and not layout.count and found.max() == 1):
            raise too_many(layout, columns)
    groups, strata = len(sizes(layout.group)), len(sizes(layout.given))
    if strata > limits.MOST_STRATA:
        raise too_many(layout, layout.given)
    if groups * strata > limits.MOST_GROUPS_TIMES_STRATA:
        raise TooMany(
            "There are {groups:,} groups and {strata:,} strata, and the limit on their product is "
            "{limit:,}. Give fewer or coarser --group and --given columns.",
            groups=groups,
            strata=strata,
            limit=limits.MOST_GROUPS_TIMES_STRATA,
        )
