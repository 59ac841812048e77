"""Turn a batch into checked numpy columns. `check_rows` does that for every source but Spark."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from faircut.core.arrays import Bools, Floats
from faircut.core.conditions import parse_condition
from faircut.core.counts.ladder import FEWEST_PEOPLE
from faircut.core.counts.layout import Layout
from faircut.core.counts.standing import STANDING, STANDINGS
from faircut.core.formula import parse_formula
from faircut.core.membership import ANY_GROUP, Membership
from faircut.core.messages import Message
from faircut.core.money import LARGEST_AMOUNT
from faircut.read.columns import columns_behind, key_columns, number_columns
from faircut.read.entries import raw_values
from faircut.read.limits import MOST_PEOPLE
from faircut.values.categories import cut_at
from faircut.values.cells import BLANK, CellError, Distinct, refuse_rows
from faircut.values.conditions import as_outcomes, truth_of, who_fails
from faircut.values.numbers import NOT_FINITE, Notation, evaluate, read_numbers

NEARLY_WHOLE = 1e-12  # 100 * 0.07 people are 7, though the product of the doubles is not.
_MOST_SHARES = 1.05  # Rounded probabilities may add up to this.
_TOO_FEW = Message("is above 0 but under the limit of {limit}.", limit=FEWEST_PEOPLE)


@dataclass(frozen=True, eq=False)
class Rows:
    """Key columns keep their raw values, since what those mean depends on all the other rows."""

    size: int
    keys: dict[str, Distinct]
    numbers: dict[str, Floats]  # A blank is 0 here.
    blanks: dict[str, Bools]  # Only the columns that have blanks are listed.
    float32: bool
    # Shares may add up to more than 1 only if no row of any batch has a fraction.
    overlap: CellError | None
    has_fractions: bool


def notation_of(layout: Layout, decimal: str | None) -> Notation:
    summed = tuple(name for name in number_columns(layout) if name != layout.score)
    counts = tuple(filter(None, (layout.count, layout.count_selected)))
    summed += tuple(column for name in counts for column in columns_behind(layout, name))
    return Notation(decimal, missing=layout.missing, summed=summed, counts=counts)


def check_rows(
    columns: Mapping[str, Any], layout: Layout, notation: Notation, drop_missing: bool
) -> Rows:
    """`columns` has the layout's source columns, with periods in place of dates."""
    met = {name: truth_of(parse_condition(name), columns, notation) for name in layout.conditions}
    fails: Bools | bool = False
    if layout.eligible:
        fails = who_fails(parse_condition(layout.eligible), columns, notation)
    may_be_blank = drop_missing or bool(layout.fixed)
    columns = {**columns, **formula_values(columns, layout, notation, may_be_blank)}
    columns |= {name: as_outcomes(truth) for name, truth in met.items()}
    # The result of a formula is no code and no blank, whatever number it is.
    written = {name: None if name in layout.formulas else notation for name in columns}
    read = {
        name: read_numbers(columns[name], name, written[name]) for name in number_columns(layout)
    }
    if layout.fixed:
        standing = np.isnan(read[str(layout.score)][0]) * np.uint8(2)
        columns[STANDING] = Distinct(STANDINGS, standing + fails)
    keys = {
        name: cut_at(columns[name], name, layout.bins[name], layout.unknown, written[name])
        if name in layout.bins
        else raw_values(layout, name, columns[name])
        for name in key_columns(layout)
    }
    numbers, blanks = {}, {}
    for name, (values, _) in read.items():
        numbers[name] = values
        if (blank := check_numbers(layout, name, values)) is not None:
            numbers[name], blanks[name] = np.where(blank, 0.0, values), blank
    if layout.count_selected and layout.count:
        selected = read[layout.count_selected][0]
        check_selected(layout, selected, selected > read[layout.count][0])
    overlap, has_fractions = None, False
    if made := layout.made_group:
        shares = [numbers[name] for name in made.columns]
        total = sum(shares[1:], shares[0])
        unknown = [blanks.pop(name, total < 0) for name in made.columns]
        keys[made.name] = share_key(made, total, unknown)
        overlap = first_overlap(layout, total)
        has_fractions = any(((values > 0) & (values < 1)).any() for values in shares)
    size = max([*map(len, keys.values()), *map(len, numbers.values())])
    float32 = layout.score is not None and read[layout.score][1]
    return Rows(size, keys, numbers, blanks, float32, overlap, has_fractions)


def formula_values(
    columns: Mapping[str, Any], layout: Layout, notation: Notation, drop_missing: bool
) -> dict[str, Floats]:
    """A blank amount is left for later, since it is allowed where the outcome is blank too."""
    found = {}
    for name, text in layout.formulas.items():
        formula = parse_formula(text)
        numbers = {part: read_numbers(columns[part], part, notation)[0] for part in formula.columns}
        if name == layout.score and not drop_missing:
            for part, values in numbers.items():
                refuse_rows(part, values, np.isnan(values), BLANK)
        found[name] = values = evaluate(formula, numbers)
        if name in (layout.count, layout.count_selected):
            whole = values.round()
            found[name] = np.where(abs(values - whole) <= NEARLY_WHOLE * whole, whole, values)
    return found


def check_numbers(layout: Layout, name: str, values: Floats) -> Bools | None:
    """Refuse a number that the column may not hold, and return the blank rows, if any."""
    low, high = -sys.float_info.max, sys.float_info.max
    if name in layout.money:
        low, high = -LARGEST_AMOUNT, LARGEST_AMOUNT
    if name in (layout.count, layout.weight, layout.count_selected):
        low, high = 0, MOST_PEOPLE
        refuse_rows(name, values, (values > 0) & (values < FEWEST_PEOPLE), _TOO_FEW)
    if name in layout.share_columns:
        low, high = 0, 1 + 1e-6
    if not len(values) or (values.min() >= low and values.max() <= high):
        return None
    bad = (values < low) | (values > high)
    value, problem = values[bad.argmax()], Message("is beyond the limit of {limit:g}.", limit=high)
    if np.isinf(value):
        problem = NOT_FINITE
    elif value < low == 0:
        problem = Message("is negative.")
    elif name in layout.share_columns:
        problem = Message(
            "is above 1. A share in a group runs from 0 to 1: divide percentages by 100."
        )
    refuse_rows(name, values, bad, problem)
    return np.isnan(values)


def check_selected(layout: Layout, selected: Floats, is_excessive: Bools) -> None:
    problem = Message(
        "is more than that row's {count!r}. --count is how many applied, and --count-selected "
        "how many of them were selected.",
        count=layout.count,
    )
    refuse_rows(str(layout.count_selected), selected, is_excessive, problem)


def share_key(made: Membership, total: Floats, blanks: Sequence[Bools]) -> Distinct:
    """Return each row's value in the group column that is made of shares."""
    blank = np.all(blanks, axis=0)
    if (partly_blank := np.any(blanks, axis=0) & ~blank).any():
        problem = Message(
            "is blank in some of these columns but not in all. Write 0 for a group that the person "
            "is not in, or leave all of them blank if the group is unknown."
        )
        raise CellError(" + ".join(made.columns), int(partly_blank.argmax()), "", problem)
    return Distinct([None, made.rest, ANY_GROUP], np.add(~blank, total > 0, dtype=np.uint8))


def first_overlap(layout: Layout, total: Floats) -> CellError | None:
    row = int((total > _MOST_SHARES).argmax())
    if total[row] <= _MOST_SHARES:
        return None
    problem = Message(
        "is their sum, and one person's probabilities cannot add up to more than 1. Groups may "
        "overlap only if every cell is 0 or 1."
    )
    return CellError(" + ".join(layout.share_columns), row, f"{total[row]:.6g}", problem)
