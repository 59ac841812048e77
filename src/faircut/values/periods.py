"""A column of dates, or of other values, into the periods that its rows belong to.

A date is the one that the column shows: no time is moved into another zone.
"""

import operator
import re
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.periods import MOST_PERIODS, Every, Period
from faircut.core.spelling import fold, natural_order
from faircut.values.cells import CellError, cell_text, is_nested, is_spreadsheet_error, shorten
from faircut.values.columns import as_array, library, native_column
from faircut.values.dates import (
    NOT_A_DATE,
    SPREADSHEET_DAYS,
    TIME_OF_DAY,
    BadDates,
    is_date,
    is_spreadsheet_date,
    month_number,
    read_dates,
)
from faircut.values.distinct import Distinct, distinct

MOST_DATES = 50_000  # different values of one column, once times of day are left out
_TIME = re.compile(TIME_OF_DAY)
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DIGITS = re.compile("[0-9]+")
_YEAR = "(?:19|20)[0-9]{2}"
# These are the places where 25032026 and 122026 come apart.
_IN_RUN_TOGETHER = re.compile(f"(?<=[0-9])(?={_YEAR}$)|(?<=[0-9])(?=[0-9]{{2}}{_YEAR}$)")
_DATE_AS_NUMBER = re.compile(rf"[0-9]{{1,4}}{_YEAR}|[0-9]{{1,2}}\.[0-9]{{2}}|{_YEAR}\.[0-9]{{1,2}}")
_NUMBER_IN_NAME = re.compile(
    rf"({_YEAR})(?![0-9])|(?<![a-z])(?:[hqmpw]|half|quarter|month|period|week|wk)\W?([0-9]+)"
    "|([0-9]+)"
)
TOO_MANY_PERIOD_VALUES = (
    "Column {column!r} has more than {limit:,} values, which is the limit for periods. Put its "
    "dates into periods with [[--every month|every='month']], or by day, week, quarter or year."
)


@dataclass(frozen=True)
class Periods:
    """`names` has the period of each distinct value, or None for a blank."""

    names: list[str | None]
    # The latest day that the data cover in each period of the calendar.
    last_days: dict[str, date]
    notes: list[Message]


def read_periods(
    column: Distinct,
    name: str,
    every: Every | None,
    form: str | None,
    missing: Collection[str] = (),
) -> Periods:
    """Name the period of each value. Every value of `column` must occur in it."""
    blanks = set(map(fold, missing))
    all_texts = ["" if fold(text) in blanks else text for text in map(cell_text, column.values)]
    texts = sorted(set(all_texts[: MOST_DATES + 1]) - {""})
    if every is None and len(texts) > MOST_PERIODS:
        raise InputError(TOO_MANY_PERIOD_VALUES, column=name, limit=MOST_PERIODS)
    for code, value in enumerate(column.values):
        if is_nested(value):
            row = column.first_row(code)
            raise CellError(name, row, all_texts[code], Message("is not a single value."))
    try:
        names, last_days = _by_calendar(texts, name, every, form) if every else _named(texts, form)
    except BadDates as error:
        bad = {texts[at]: at for at in error.positions}
        row = column.first_row(*(code for code, text in enumerate(all_texts) if text in bad))
        text = all_texts[column.codes[row]]
        raise CellError(name, row, text, error.problem(bad[text])) from None
    if len(column.values) > MOST_DATES:
        raise InputError(
            "Column {column!r} has more than {limit:,} different values, even without times of "
            "day. Make it a column of dates, or write them as 2026-03-31.",
            column=name,
            limit=MOST_DATES,
        )
    notes: list[Message] = []
    if every is not None and form is None and any(map(is_spreadsheet_date, texts)):
        note = Note(
            "spreadsheet_dates",
            "The numbers in {column!r} were read as a spreadsheet's dates, in which 46023 is "
            "2026-01-01.",
            column=name,
        )
        notes.append(note)
    return Periods(list(map(dict(zip(texts, names, strict=True)).get, all_texts)), last_days, notes)


def _by_calendar(
    texts: Sequence[str], column: str, every: Every, form: str | None
) -> tuple[list[str], dict[str, date]]:
    dates = read_dates([_TIME.sub("", text, 1) for text in texts], form, every)
    periods = [Period.around(found.first, every) for found in dates]
    if coarse := [at for at, found in enumerate(dates) if found.last > periods[at].last]:
        raise BadDates(
            coarse,
            lambda at: Message(
                "is a whole {length}, which does not lie within one {every}. Choose longer "
                "periods with --every.",
                length=dates[at].length,
                every=every,
            ),
        )
    if periods:
        calendar_between(min(periods), max(periods), column)
    names = [period.name for period in periods]
    return names, dict(sorted(zip(names, (found.last for found in dates), strict=True)))


def periods_named(names: Sequence[str], column: str, every: Every) -> list[Period]:
    """The periods of the calendar that a tally names."""
    with suppress(BadDates):
        periods = read_dates(names, None, None)
        if [Period.around(one.first, every).name for one in periods] == list(names):
            return periods
    raise InputError(
        "The tally is damaged: its periods of {column!r} are not {every}s. Count the data again.",
        column=column,
        every=every,
    )


def calendar_between(first: Period, last: Period, column: str) -> list[Period]:
    """Every period from the first to the last, refused at once if they are too many."""
    periods = list(islice(first.through(last), MOST_PERIODS + 1))
    if len(periods) > MOST_PERIODS:
        raise InputError(
            "Column {column!r} runs from {first} to {last}, which is more than the limit of "
            "{limit:,} {every}s. Choose longer periods with --every, or correct a date that is "
            "far off.",
            column=column,
            first=first.name,
            last=last.name,
            limit=MOST_PERIODS,
            every=first.length,
        )
    return periods


def _named(texts: Sequence[str], form: str | None) -> tuple[list[str], dict[str, date]]:
    """Each value is a period. Dates are rewritten so that they sort; other values are kept."""
    days = [_TIME.sub("", text, 1) for text in texts]
    dated = sum(is_date(day) and not _NUMBER.fullmatch(day) for day in days)
    if form is None and 2 * dated < max(len(texts), 1):
        if errors := [at for at, text in enumerate(texts) if is_spreadsheet_error(text)]:
            raise BadDates(errors, lambda _: NOT_A_DATE)
        return list(texts), {}
    dates = read_dates(days, form, None)
    return [found.name + _clock(text) for found, text in zip(dates, texts, strict=True)], {}


def _clock(text: str) -> str:
    """The time of day in a form that sorts, or nothing at midnight."""
    if (found := _TIME.search(text)) is None:
        return ""
    hour, minute, second = found.group(1, 2, 3) if found[1] else found.group(5, 6, 7)
    hours = int(hour) % 12 + 12 * (found[4] in "Pp") if found[4] else int(hour)
    whole, _, fraction = (second or "00").replace(",", ".").partition(".")
    clock = f" {hours:02}:{minute}:{whole}" + f".{fraction}".rstrip("0").rstrip(".")
    return "" if clock == " 00:00:00" else clock


def in_order(names: Sequence[str]) -> tuple[list[str], bool]:
    return in_time_order(names, "date"), True


def in_time_order(names: Sequence[str], column: str) -> list[str]:
    """Put periods that are values of a column in order, or refuse them if that is not certain."""
    days = [_TIME.sub("", name, 1) for name in names]
    places: Sequence[Any] | None
    if all(map(is_date, days)):
        places = read_dates(days, None, None)
    elif all(map(month_number, names)):
        places = _places_of_months(names)
    elif all(map(_NUMBER.fullmatch, names)) and not all(map(_DATE_AS_NUMBER.fullmatch, names)):
        places = list(map(float, names))
    else:
        places = _places_by_numbers(names)
    if places is None:
        raise InputError(
            "The periods of {column!r} ({names:few}) have no certain order, so the latest is not "
            "known. If they are dates, say how they are written, as in --date-format='%m/%y'. "
            "Otherwise add the year, or number them as P1, P2 and so on.",
            column=column,
            names=[repr(shorten(name)) for name in sorted(names, key=natural_order)],
        )
    return [name for _, name in sorted(zip(places, names, strict=True))]


def _places_of_months(names: Sequence[str]) -> list[int] | None:
    """Months with no year have an order only if they follow each other and leave a gap."""
    months = [month_number(name) or 0 for name in names]
    firsts = set(months) - {month % 12 + 1 for month in months}
    return [(month - min(firsts)) % 12 for month in months] if len(firsts) == 1 else None


def _places_by_numbers(names: Sequence[str]) -> list[list[list[int]]] | None:
    """Order names that differ only in their numbers, as `P9` and `P10` or `FY26 Q4` do.

    A year comes first and a part of a year last. Other numbers must rise together, since `12/26`
    and `1/27` do not say which of them is the year.
    """
    texts = [_IN_RUN_TOGETHER.sub("/", fold(name)) for name in names]
    if len({_DIGITS.sub("0", text) for text in texts}) > 1:
        return None
    places = []
    for text in texts:
        place: list[list[int]] = [[], [], []]
        for year, part, number in _NUMBER_IN_NAME.findall(text):
            place[0 if year else 2 if part else 1].append(int(year or part or number))
        places.append(place)
    for earlier, later in pairwise(sorted(places)):
        deciding = [pair for pair in zip(earlier, later, strict=True) if pair[0] != pair[1]]
        if not deciding or any(map(operator.gt, *deciding[0])):
            return None
    return places


def distinct_days(column: Any, name: str) -> Distinct:
    """The distinct values of a column without times of day, so that timestamps become few."""
    column = native_column(column, name)
    native = {"pandas": _pandas_days, "polars": _polars_days, "pyarrow": _arrow_days}
    if shorten := native.get(library(column)):
        column = shorten(column)
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return _from_datetimes(np.ma.filled(column, np.datetime64("NaT", "D")))
    if not isinstance(column, list) and _holds_floats(column):
        numbers = as_array(column, name)
        dated = (numbers >= SPREADSHEET_DAYS.start) & (numbers < SPREADSHEET_DAYS.stop)
        column = np.where(dated, np.floor(numbers), numbers)
    found = distinct(column, name).occurring()
    days = distinct(list(map(_day, found.values)), name)
    return Distinct(days.values, days.codes[found.codes]).occurring()


def _holds_floats(column: Any) -> bool:
    kind = getattr(column, "dtype", None) or getattr(column, "type", "")
    return str(kind).lower().startswith(("float", "double"))


def _day(value: object) -> object:
    if type(value) is not str:
        if is_nested(value):
            return value
        value = cell_text(value.date() if isinstance(value, datetime) else value)
    return value[:5] if is_spreadsheet_date(value) else _TIME.sub("", value, 1)


def _from_datetimes(moments: NDArray[Any]) -> Distinct:
    if np.datetime_data(moments.dtype)[0] not in ("Y", "M"):
        moments = moments.astype("datetime64[D]", copy=False)
    numbers, blank = moments.view(np.int64), np.isnat(moments)
    if blank.all():
        return Distinct([None], np.zeros(len(moments), np.uint8))
    before_all = numbers.min(where=~blank, initial=np.iinfo(np.int64).max) - 1
    found = distinct(np.where(blank, before_all, numbers), "").occurring()
    texts = np.array(found.values, np.int64).view(moments.dtype).astype(str).tolist()
    return Distinct([None, *texts[1:]] if blank.any() else texts, found.codes)


def _pandas_days(column: Any) -> Any:
    pandas = sys.modules["pandas"]
    if isinstance(column.dtype, pandas.PeriodDtype):
        codes, periods = pandas.factorize(column)
        return Distinct([None, *map(str, periods)], codes + 1)
    if column.dtype.kind == "M":
        return pandas.DatetimeIndex(column).tz_localize(None).to_numpy()
    return column


def _polars_days(column: Any) -> Any:
    polars = sys.modules["polars"]
    if column.dtype in (polars.Date, polars.Datetime):
        return column.dt.date().to_numpy()
    return column.str.replace(TIME_OF_DAY, "") if column.dtype == polars.String else column


def _arrow_days(column: Any) -> Any:
    from faircut.values import arrow

    return arrow.days(column, TIME_OF_DAY)
