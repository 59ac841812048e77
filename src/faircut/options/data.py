"""The options that say which columns to read, and how."""

import csv
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeAlias, get_args

from faircut.core.counts.standing import Unscored
from faircut.core.errors import InputError
from faircut.core.periods import EVERY, Every, Period
from faircut.core.spelling import fold
from faircut.options.declaration import (
    ASKING,
    AUDITING,
    COUNTING,
    FITTING,
    READING,
    TALLYING,
    Section,
    bin_edges,
    cell_value,
    cell_values,
    column_pairs,
    invalid,
    number_that,
    one_of,
    option,
    several,
    switch,
    text,
)

MOST_TIERS = 20
_ORDERS = {
    "tiers": "from the top down, as in High,Medium,Low",
    "stages": "from first to last, as in applied,interviewed,offered",
}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
# A name in the data or, where there is no data, the values themselves.
Column: TypeAlias = str | int | Iterable[object] | None
Amounts: TypeAlias = Mapping[str, float | Column] | str | Iterable[str] | None
Shares: TypeAlias = Mapping[str, Column] | str | Iterable[str] | None
Budget: TypeAlias = Mapping[str, float] | str | Iterable[str] | None
Keys: TypeAlias = Mapping[str, str] | str | Iterable[str] | None
Bins: TypeAlias = Mapping[str, Iterable[float] | str] | str | Iterable[str] | None

DECIDED = (*AUDITING, "impact", "tally", "scan")
DATED = ("monitor", "tally")


def _column(help: str, commands: tuple[str, ...], **more: Any) -> Any:
    return option("COLUMN", help, Section.COLUMNS, commands, **more)


def _reading(placeholder: str, help: str, commands: tuple[str, ...] = READING, **more: Any) -> Any:
    return option(placeholder, help, Section.READING, commands, **more)


def _values(help: str, commands: tuple[str, ...], **more: Any) -> Any:
    more = {"section": Section.DECISIONS, "default": (), "check": cell_values} | more
    return option("VALUE", help, commands=commands, repeatable=True, **more)


def _one_or_several(option: str, given: object) -> str | tuple[str, ...] | None:
    """One value stays a text, as tallies and policies hold it."""
    values = cell_values(option, given)
    return values[0] if len(values) == 1 else values or None


def _missing(option: str, given: object) -> tuple[str, ...]:
    """A mapping gives each column's values, and becomes entries such as `age=-999`."""
    if isinstance(given, Mapping):
        given = [
            f"{column}={value}"
            for column, values in given.items()
            for value in cell_values(option, values) or [""]
        ]
    return cell_values(option, given)


def _budgets(option: str, given: object) -> dict[str, float]:
    pairs = column_pairs(option, given, "COLUMN=AMOUNT, as in amount=60000000")
    amount = number_that(lambda most: most >= 0, "an amount of 0 or more")
    if not all(column.strip() and "%" not in str(most) for column, most in pairs.items()):
        raise invalid(option, "a column and an amount, as in amount=60000000", given)
    return {column: amount(option, most) for column, most in pairs.items()}


def _membership(option: str, given: object) -> dict[str, object]:
    """A text is cut into names here. Anything else may be names or values."""
    form = "NAME=COLUMNS, as in race=p_white,p_black"
    if not isinstance(given, Mapping | str | list | tuple):
        raise invalid(option, f"written {form}", type(given).__name__)
    pairs = column_pairs(option, given, form)
    if not all(name.strip() for name in pairs):
        raise invalid(option, f"written {form}", list(pairs))
    return {
        name.strip(): next(csv.reader([of], skipinitialspace=True)) if isinstance(of, str) else of
        for name, of in pairs.items()
    }


def condition(option: str, given: object) -> str:
    if not isinstance(given, str):
        raise invalid(option, "a condition such as 'year >= 2025'", type(given).__name__)
    return given.strip()


def _key_pairs(option: str, given: object) -> tuple[tuple[str, str], ...]:
    """Each key is named as in the data, and then as in the other table."""
    if isinstance(given, Mapping):
        names = [[str(own), str(other)] for own, other in given.items()]
    else:
        names = [str(key).split("=", 1) for key in several(given)]
    if not all(name.strip() for pair in names for name in pair):
        raise invalid(option, "a column, or two names of it, as in id=loan_id", given)
    return tuple((pair[0].strip(), pair[-1].strip()) for pair in names)


def _ordered(option: str, given: object) -> tuple[str, ...]:
    listed = next(csv.reader([given], skipinitialspace=True)) if isinstance(given, str) else given
    tiers = tuple(cell_value(option, tier) for tier in several(listed))
    if not 2 <= len(set(map(fold, tiers))) == len(tiers) <= MOST_TIERS or not all(tiers):
        raise invalid(option, f"2 to {MOST_TIERS} different values {_ORDERS[option]}", given)
    return tiers


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """`api.source` turns these into a Layout, since it knows whether they are names or arrays."""

    label: Column = _column(
        "The true outcome, or a condition such as 'days_late < 90'.",
        (*ASKING, "tally", "scan"),
        details="Without it, audit gives what needs no outcomes.",
    )
    score: Column = _column(
        "The classifier's score, or a formula such as '0.7*a + 0.3*b'.", READING
    )
    challenger: Column = _column(
        "Another score to try in place of --score, or a formula.",
        ("audit", "challenge"),
        details="There may be up to 200.",
        repeatable=True,
    )
    decision: Column = _column(
        "The decision made, or a condition.",
        (*DECIDED, *FITTING),
        details="In audit and monitor it may stand beside --score or --policy, which it overrides. "
        "Under --assume trend, --worse-by is only for those whom it turned down.",
    )
    group: Column = _column(
        "The attribute to compare people by, such as sex.",
        READING,
        details="Several make intersections, and each is also shown alone.",
        repeatable=True,
    )
    membership: Mapping[str, object] | None = option(
        "NAME=COLUMNS",
        "Make a group column out of one column for each group: "
        "[[race=p_white,p_black|{{'race': ['p_white', 'p_black']}}]].",
        Section.COLUMNS,
        TALLYING,
        check=_membership,
        details="Columns of 0 and 1 are exact, and may overlap. Fractions are probabilities, "
        "which give a weighted and a linear estimate.",
        repeatable=True,
    )
    given: Column = _column(
        "Also compare the groups within each value of this column.",
        TALLYING,
        details="A column of numbers that few people share is cut into fifths.",
        repeatable=True,
    )
    segment: Column = _column(
        "A column, such as a product, whose values each have their own threshold in a policy.",
        (*ASKING, "tally", "apply"),
        details="It cannot be a group. With a saved policy, it names the column that holds the "
        "policy's segments.",
        repeatable=True,
    )
    date: Column = _column(
        "When each person was decided.",
        DATED,
        details="Without --every, each of its values is a period.",
    )
    every: Every | None = option(
        "PERIOD",
        "Put the dates into periods: day, week, month, quarter or year.",
        Section.COLUMNS,
        DATED,
        check=one_of(EVERY),
        details="A week runs from Monday. A saved tally's periods can be joined into longer ones.",
    )
    bins: Mapping[str, tuple[float, ...]] | None = option(
        "COLUMN=EDGES",
        "Cut a numeric column into ranges: [[age=25,40,62|{{'age': [25, 40, 62]}}]].",
        Section.COLUMNS,
        COUNTING,
        check=bin_edges,
        details="An edge belongs to the range above it. [[COLUMN=each|The word 'each']] keeps "
        "every value of a --given or scanned column apart.",
        repeatable=True,
    )
    count: Column = _column(
        "How many people a row stands for.", COUNTING, details="Fractions and formulas are allowed."
    )
    count_selected: Column = _column(
        "How many of a row's people were selected.",
        ("impact",),
        details="It goes with --count, in place of --decision, and may be a formula.",
    )
    weight: Column = _column(
        "A row's survey weight.", COUNTING, details="The row is one person, so there is no --count."
    )
    id: Column = _column(
        "Who a row is about, so that a person's several rows are not taken as independent.",
        (*READING, "export"),
        details="A randomized policy also draws by it.",
    )
    positive: str | tuple[str, ...] | None = _values(
        "A value that counts as 1.",
        COUNTING,
        default=None,
        check=_one_or_several,
        details="It is not needed for 0/1, -1/1, true/false and yes/no.",
    )
    negative: tuple[str, ...] = _values(
        "A value of the label or the decision that counts as 0.",
        COUNTING,
        details="It is needed where more than one value does.",
    )
    selected: tuple[str, ...] = _values(
        "A value of the decision that means selected.",
        (*DECIDED, *FITTING),
        details="It is needed where the decision is in other words than the label.",
    )
    ignore: tuple[str, ...] = _values(
        "A value of the label or the decision whose rows count nowhere, such as withdrawn.",
        COUNTING,
        details="The output counts them.",
    )
    tiers: tuple[str, ...] = option(
        "VALUES",
        "The values of --decision, top first: [[High,Medium,Low|['High', 'Medium', 'Low']]].",
        Section.DECISIONS,
        ("impact",),
        default=(),
        check=_ordered,
        details="There are tables for the top tier, for the top two, and so on.",
    )
    stages: tuple[str, ...] = option(
        "VALUES",
        "The stages of a process in order, where --decision is the furthest that a person "
        "reached: [[applied,interviewed,offered|['applied', 'interviewed', 'offered']]].",
        Section.DECISIONS,
        ("impact",),
        default=(),
        check=_ordered,
        details="There are tables for each step, among those who reached it, and for the whole.",
    )
    cumulative: bool = switch(
        "With --stages, a person is counted at every stage that they reached.",
        Section.DECISIONS,
        ("impact",),
    )
    eligible: str | None = option(
        "CONDITION",
        "Those who fail this rule are never selected, and count in every rate: 'ltv <= 0.95'.",
        Section.DECISIONS,
        TALLYING,
        check=condition,
        details="A policy keeps it. It may not read a group or the outcome.",
    )
    unscored: Unscored | None = option(
        "CHOICE",
        "What a person with no score gets: reject, select or review.",
        Section.DECISIONS,
        TALLYING,
        check=one_of(get_args(Unscored)),
        details="A policy keeps it. Under review, apply leaves their decision blank, and rates "
        "count them as not selected.",
    )
    payoff: Amounts = option(
        "CELL=AMOUNT",
        "What tp, fp, fn and tn each earn: [[tp=200,fp=-1000|{{'tp': 200, 'fp': -1000}}]], or "
        "from columns, [['tp=0.2*amount,fp=-amount'|{{'tp': '0.2*amount', 'fp': '-amount'}}]].",
        Section.MONEY,
        (*ASKING, "tally"),
        details="Omitted cells are 0. An amount may be a formula.",
        repeatable=True,
    )
    cost: Amounts = option(
        "CELL=AMOUNT",
        "What tp, fp, fn and tn each cost: [[fp=5,fn=1|{{'fp': 5, 'fn': 1}}]].",
        Section.MONEY,
        (*ASKING, "tally"),
        details="Profit is payoff minus cost.",
        repeatable=True,
    )
    budget: Mapping[str, float] | None = option(
        "COLUMN=AMOUNT",
        "The most that a column may add up to over the selected: "
        "[[amount=60000000|{{'amount': 6e7}}]].",
        Section.MONEY,
        (*FITTING, "monitor", "tally"),
        check=_budgets,
        details="A tally only records the column, and monitor applies it to each period.",
        repeatable=True,
    )
    where: str | None = _reading(
        "CONDITION",
        "Use only the rows that meet this: 'year >= 2025 and product == \"card\"'.",
        check=condition,
        details="The output counts the others.",
    )
    unknown: tuple[str, ...] = _values(
        "A group value that means unknown, as a blank does.", COUNTING, section=Section.READING
    )
    missing: tuple[str, ...] = _reading(
        "VALUE",
        "A value that is blank among numbers, labels and decisions, or in one column: "
        "[[Exempt, or age=-999|'Exempt', or {{'age': -999}}]].",
        default=(),
        check=_missing,
        details="NA, N/A, NULL, NaN and a full stop are always blank. A far code such as 9999 is "
        "refused until it is named, or kept by [[COLUMN=|an empty list for its column]].",
        repeatable=True,
    )


def _decimal_mark(option: str, given: object) -> str:
    if given not in (".", ","):
        raise invalid(option, "'.' or ','", given)
    return str(given)


def _separator(option: str, given: object) -> str:
    separator = _SEPARATOR_NAMES.get(str(given).lower(), str(given))
    if len(separator) != 1 or separator.isalnum() or separator in '"\\\r\n\0':
        raise invalid(option, "one character such as ';', or the word tab or space", given)
    return separator


def _date_format(option: str, given: object) -> str:
    """A format must have a year, and must read back a date that it has written."""
    with suppress(ValueError, re.error):
        moment = datetime(2026, 3, 25, tzinfo=UTC)
        period = Period.parse(moment.strftime(str(given)), str(given))
        if period.first <= moment.date() <= period.last:
            return str(given)
    raise invalid(option, "a format with a year, such as '%d/%m/%Y' or '%b-%y'", given)


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How cells are read. The readers get these as part of `read.options.ReadOptions`."""

    join: object = _reading(
        "DATA",
        "Take further columns from this table, such as outcomes that came later.",
        details="Every row of the data stays, with blanks where nothing matches.",
    )
    on: tuple[tuple[str, str], ...] = _reading(
        "KEY",
        "The column that matches rows for --join, or its two names: id=loan_id.",
        default=(),
        check=_key_pairs,
        repeatable=True,
    )
    drop_missing: bool = switch(
        "Drop and count rows with a blank score or decision, and take blank outcomes as random.",
        Section.READING,
        COUNTING,
        details="A person with a blank outcome still counts in every selection rate.",
    )
    encoding: str | None = _reading(
        "NAME", "The encoding of text that is not UTF-8, such as cp1252 or utf-16.", check=text
    )
    decimal: str | None = _reading(
        "MARK",
        "The decimal mark, '.' or ',', where a number such as 1,234 could be read both ways.",
        check=_decimal_mark,
    )
    date_format: str | None = _reading(
        "FORMAT",
        "How dates are written, where they could be read in two ways: '%d/%m/%Y' or '%m/%d/%Y'.",
        DATED,
        check=_date_format,
        details="It takes the codes of Python's strptime.",
    )
    sheet: str | None = _reading("NAME", "The sheet of a workbook.", check=text)
    separator: str | None = _reading(
        "MARK",
        "The separator of a text file: one character, or the word tab or space.",
        check=_separator,
        details="Commas, semicolons, tabs and bars need no option.",
    )
    no_header: bool = switch(
        "The first row is data, and the columns are called 1, 2, 3 and so on.",
        Section.READING,
        READING,
    )
    totals: str | None = _reading(
        "CHOICE",
        "What to do with a row that looks like totals: skip or keep.",
        check=one_of(("skip", "keep")),
        details="Without it, such a row is refused.",
    )

    def __post_init__(self) -> None:
        if (self.join is None) == bool(self.on):
            raise InputError("--join and --on go together: a table, and the key that it shares.")
