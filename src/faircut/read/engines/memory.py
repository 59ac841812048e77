"""Count columns that are held in memory into a Tally. Scores are never binned here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from faircut.core.arrays import (
    CACHED_ELEMENTS,
    Bools,
    Floats,
    Ints,
    map_threads,
    pieces,
    thread_shares,
)
from faircut.core.counts.ladder import (
    PEOPLE,
    ROWS,
    WEIGHT_SQUARED,
    Ladder,
    merge,
    money_key,
    money_squared_key,
)
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.options.data import FileOptions
from faircut.read.columns import key_columns, number_columns, people_column
from faircut.read.engines.arrays import count_rows, share_terms
from faircut.read.formulas import with_formula_values
from faircut.read.membership import shares_in_memory
from faircut.read.periods import period_column, with_periods
from faircut.read.quantiles import with_quantile_bins
from faircut.read.raw_values import (
    ValidEntries,
    check_numbers,
    more_selected_than_counted,
    raw_values,
    validate,
)
from faircut.values.categories import cut_at
from faircut.values.cells import CellError
from faircut.values.columns import check_aligned
from faircut.values.distinct import Distinct, combine
from faircut.values.numbers import Notation, read_numbers
from faircut.values.results import blank_words, holds, normal_forms


def count_columns(
    columns: Mapping[str, object], asked: Layout, notation: Notation, options: FileOptions
) -> Tally:
    """`columns` holds each column of the layout under its name there."""
    if not check_aligned(columns):
        raise InputError(
            "The data have no rows: column {column!r} is empty.", column=next(iter(columns))
        )
    periods = None
    for name in asked.period:
        named, periods = period_column(columns[name], asked, options.date_format)
        columns = {**columns, name: named}
    columns = with_formula_values(columns, asked, notation, options.drop_missing)
    read = {name: read_numbers(columns[name], name, notation) for name in number_columns(asked)}
    numbers = {name: values for name, (values, _) in read.items()}
    people = numbers.get(people_column(asked) or "")
    layout = with_quantile_bins(asked, lambda name: (columns[name], people), notation)
    keys = {
        name: cut_at(columns[name], name, layout.bins[name], layout.unknown, notation)
        if name in layout.bins
        else raw_values(layout, name, columns[name])
        for name in key_columns(layout)
    }
    notation.refuse_ambiguity()
    float32 = layout.score is not None and read[layout.score][1]
    tally = count_parsed(keys, numbers, layout, float32, options.drop_missing)
    return with_periods(tally, periods) if periods else tally


def count_parsed(
    keys: Mapping[str, Distinct],
    numbers: Mapping[str, Floats],
    layout: Layout,
    float32: bool,
    drop_missing: bool,
) -> Tally:
    """Count from the raw values of the key columns, and from numbers that are NaN if blank."""
    blanks = {
        name: Distinct([False, True], blank.view(np.uint8))
        for name, values in numbers.items()
        if (blank := check_numbers(layout, name, values)) is not None
    }
    if made := layout.made_group:
        known, shares = shares_in_memory(made, numbers)
        keys, numbers = {**keys, made.name: known}, {**numbers, **shares}
        blanks = {name: blank for name, blank in blanks.items() if name not in shares}
    people = numbers.get(people_column(layout) or "")
    size = max([*map(len, keys.values()), *map(len, numbers.values())])
    entries = _Entries.of([*keys.values(), *blanks.values()], size)
    valid = _validated(entries, keys, blanks, people, layout, drop_missing)
    if not numbers and valid.decided is not None:
        sums = {PEOPLE: entries.rows}
        return valid.tally(valid.pack(valid.codes, valid.outcomes, sums, valid.decided), False)
    codes = entries.by_row(valid.codes.astype(np.min_scalar_type(len(valid.keys))))
    if layout.count_selected is not None and people is not None:
        selected = numbers[layout.count_selected]
        if (excessive := selected > people).any():
            row = int(excessive.argmax())
            raise more_selected_than_counted(layout, row, selected[row])
        return valid.tally(valid.pack_counts(codes, selected, people - selected), False)
    return _count_scores(valid, entries, codes, numbers, blanks, float32)


@dataclass(frozen=True, eq=False)
class _Entries:
    """An entry is a combination of raw values that some row holds."""

    combined: Ints  # Each row has the code of its combination, which is below `span`.
    span: int
    present: Ints  # Each entry has one of those codes.
    columns: list[Distinct]
    rows: Floats

    @classmethod
    def of(cls, columns: Sequence[Distinct], size: int) -> "_Entries":
        combined, values = combine(columns, size)
        span = len(values[0]) if values else 1
        rows = _count_codes(combined, span)
        present = np.flatnonzero(rows)
        return cls(combined, span, present, [it.take(present) for it in values], rows[present])

    def sums(self, by_row: Floats) -> Floats:
        sums = np.bincount(self.combined, np.nan_to_num(by_row), self.span)
        return sums[self.present].astype(np.float64)

    def by_row(self, by_entry: np.ndarray) -> np.ndarray:
        table = np.zeros(self.span, dtype=by_entry.dtype)
        table[self.present] = by_entry
        return _look_up(table, self.combined)


def _validated(
    entries: _Entries,
    keys: Mapping[str, Distinct],
    blanks: Mapping[str, Distinct],
    people: Floats | None,
    layout: Layout,
    drop_missing: bool,
) -> ValidEntries:
    """Validate the entries. An error points to the first row that holds the refused value."""
    values = dict(zip(keys, entries.columns, strict=False))
    is_blank = zip(blanks, entries.columns[len(keys) :], strict=True)
    try:
        return validate(
            layout,
            values,
            {name: column.codes > 0 for name, column in is_blank},
            entries.rows,
            entries.rows if people is None else entries.sums(people),
            drop_missing,
        )
    except CellError as error:
        if error.column not in blanks or error.text:
            code = values[error.column].codes[error.row]
            raise error.at(keys[error.column].first_row(code)) from None
        refused = blanks[error.column].codes > 0
        if error.column in layout.money and layout.label is not None:
            # An amount may be blank where the outcome is.
            refused &= ~holds(keys[layout.label], blank_words(layout))
        for name in filter(None, (layout.label, layout.decision)):
            refused &= ~holds(keys[name], normal_forms(layout.ignore))
        raise error.at(int(refused.argmax())) from None


def _count_scores(
    valid: ValidEntries,
    entries: _Entries,
    codes: Ints,
    numbers: Mapping[str, Floats],
    with_blanks: Collection[str],
    float32: bool,
) -> Tally:
    """Sort the rows into ladders. `codes` has the place of each row's key in `valid.keys`."""
    layout = valid.layout
    people = numbers.get(people_column(layout) or "")
    score = numbers[layout.score or ""] if valid.decided is None else entries.by_row(valid.decided)
    positive = entries.by_row(valid.positive)

    def count(chosen: Bools | slice) -> dict[int, Ladder]:
        if not len(chosen_codes := codes[chosen]):
            return {}
        money = {name: numbers[name][chosen] for name in layout.money}
        money |= {name: np.nan_to_num(it) for name, it in money.items() if name in with_blanks}
        return count_rows(
            chosen_codes,
            score[chosen],
            positive[chosen],
            people=None if people is None else people[chosen],
            survey=layout.weight is not None,
            money=money,
            shares={name: numbers[name][chosen] for name in layout.share_columns},
            share_sums=layout.share_sums,
        )

    if not valid.blank.any() and not valid.are_many:
        kept = codes < len(valid.keys) if valid.rows.dropped else slice(None)
        return valid.tally(count(kept), float32)
    no_outcome = entries.by_row(valid.blank)
    priced = no_outcome & (people is None or people > 0)
    amounts = {name: numbers[name][priced] for name in layout.money}
    if valid.are_many:
        sums = _row_sums(layout, numbers, len(codes))
        packed = valid.pack(codes, entries.by_row(valid.outcomes), sums, score)
        return valid.tally(packed, float32, amounts)
    ladders = count((codes < len(valid.keys)) & ~no_outcome)
    for code, ladder in count(no_outcome).items():
        ladders[code] = merge([ladder.blanked(), *([ladders[code]] if code in ladders else [])])
    return valid.tally(ladders, float32, amounts)


def _count_codes(codes: Ints, span: int) -> Floats:
    if codes.itemsize == 1 and len(codes) > CACHED_ELEMENTS:
        # Reading two 8-bit codes as one 16-bit code halves the work of bincount.
        even = len(codes) & ~1
        pairs = _count_codes(codes[:even].view(np.uint16), 256 * span).reshape(span, 256)
        last = np.bincount(codes[even:], minlength=span)
        return np.asarray(pairs.sum(axis=0)[:span] + pairs.sum(axis=1) + last)
    counts = np.zeros(span)
    # numpy copies codes to a wider type to use them as indexes. Small copies stay in the cache.
    for piece in pieces(len(codes), max(CACHED_ELEMENTS, 8 * span)):
        counts += np.bincount(codes[piece], minlength=span)
    return counts


def _look_up(table: np.ndarray, codes: Ints) -> np.ndarray:
    found = np.empty(len(codes), dtype=table.dtype)

    def fill(share: slice) -> None:
        for piece in pieces(len(codes[share])):
            table.take(codes[share][piece], out=found[share][piece], mode="clip")

    map_threads(fill, thread_shares(len(codes)), len(codes))
    return found


def _row_sums(layout: Layout, numbers: Mapping[str, Floats], size: int) -> dict[str, Floats]:
    """Return what each row adds to each of a ladder's sums."""
    people = numbers.get(people_column(layout) or "", np.ones(size))
    sums = {PEOPLE: people}
    if layout.weight is not None:
        sums |= {ROWS: (people > 0).astype(np.float64), WEIGHT_SQUARED: people * people}
    for name in sorted(layout.money):
        sums[money_key(name)] = people * numbers[name]
        sums[money_squared_key(name)] = people * numbers[name] * numbers[name]
    return sums | {one.key: share_terms(one, people, numbers) for one in layout.share_sums}
