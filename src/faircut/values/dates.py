"""Read dates as people write them, and put them into periods. No time changes its zone."""

import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import islice, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from faircut.core.counts.layout import Layout
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.missing import MISSING_WORDS, blanks_of
from faircut.core.periods import MOST_PERIODS, Every, Period
from faircut.core.spelling import fold, natural_order
from faircut.values.cells import (
    CellError,
    Distinct,
    RowError,
    cell_text,
    distinct,
    is_spreadsheet_error,
    library,
    plain_column,
    shorten,
)

# Python, DuckDB, Spark, Polars and Arrow all read this pattern alike.
TIME_OF_DAY = (
    "(?:[T :,]+([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-6][0-9](?:[.,][0-9]+)?))?(?: ?([AaPp])[Mm])?"
    "|T([01][0-9]|2[0-3])([0-5][0-9])([0-6][0-9]))"
    "(?: ?(?:Z|UTC|[A-Z]{1,3}T|[+-][0-9][0-9](?::?[0-9][0-9])?))*"
)
# A spreadsheet counts days from here. Only its numbers for 1990 to 2099 are taken for dates.
SPREADSHEET_DAYS = range(32_874, 73_051)
_SPREADSHEET_ZERO = date(1899, 12, 30)
_YEARS = range(1000, 9000)
_LONGEST = 60

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTH_NUMBERS = {"sept": 9} | {
    word: number for number, name in enumerate(MONTHS, 1) for word in (name, name[:3])
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_ORDINAL = re.compile(r"(?<=[0-9])(st|nd|rd|th)\b")
_PIECE = re.compile(r"[0-9]+|[a-z]+")
_TIME_IN_FORMAT = re.compile(r"[T :,]*%[HI]:?%M(:?%S([.,]%f)?)?( ?%p)?( ?(%z|%Z|Z))*")

# The orders in which the pieces of a date can stand, by the kind of each piece: Y is four digits,
# n is one or two, and b is the name of a month. Where there are several, the column must choose.
_ORDERS = {
    "Y": ["Y"],
    "Yn": ["Ym"],
    "nY": ["mY"],
    "Ynn": ["Ymd"],
    "nnY": ["dmY", "mdY"],
    "nnn": ["dmy", "mdy", "ymd"],
    "bY": ["bY"],
    "Yb": ["Yb"],
    "Ybn": ["Ybd"],
    "nbY": ["dbY"],
    "bnY": ["bdY"],
    "nbn": ["dby"],
    "bnn": ["bdy"],
    "bn": ["by", "bd"],
    "nb": ["yb", "db"],
    "YQn": ["YQq"],
    "QnY": ["QqY"],
    "YWn": ["YWw"],
}

# What a text means in each order that fits it. None is a day of some year that is not given.
Readings: TypeAlias = dict[str, Period | None]
NOT_A_DATE = Message(
    "is not a date. Correct it, or say how dates are written, as in --date-format='%d/%m/%Y'."
)
_NO_YEAR = Message("is a month with no year. Add the year, or leave --every out.")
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


def month_number(text: str) -> int | None:
    return _MONTH_NUMBERS.get(text.lower().removesuffix("."))


def is_spreadsheet_date(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{5}([.,][0-9]+)?", text)) and int(text[:5]) in SPREADSHEET_DAYS


def is_date(text: str) -> bool:
    return any(_readings(text).values())


def read_dates(texts: Sequence[str], form: str | None, every: Every | None) -> list[Period]:
    """Read texts that have no time of day. The row of an error is the position of a text."""
    if form is not None:
        return [_in_format(text, form, at) for at, text in enumerate(texts)]
    readings = list(map(_readings, texts))
    for at, found in enumerate(readings):
        if not any(found.values()):
            raise RowError(at, _NO_YEAR if month_number(texts[at]) else NOT_A_DATE)
    dates: dict[int, Period] = {}
    for orders in _ORDERS.values():
        if alike := {at: found for at, found in enumerate(readings) if found.keys() & orders}:
            order = _only_order(orders, alike, texts, every)
            for at, found in alike.items():
                if (period := found[order]) is None:
                    raise RowError(at, NOT_A_DATE)
                dates[at] = period
    return [dates[at] for at in range(len(texts))]


def _only_order(
    orders: Sequence[str], alike: dict[int, Readings], texts: Sequence[str], every: Every | None
) -> str:
    """Find the order that reads all the texts of one shape. Two that agree in `every` are one."""
    misfits = {order: [at for at in alike if order not in alike[at]] for order in orders}
    best, *others = sorted(orders, key=lambda order: len(misfits[order]))
    if misfits[best]:
        at = misfits[best][0]
        own = next(iter(alike[at]))
        problem = Message(
            "can only be read as {form}, and {other!r} in the same column cannot. Write all "
            "dates in one way. If this is the wrong one, --date-format finds the others.",
            form=_format(texts[at], own),
            other=min(texts[other] for other in misfits[own]),
        )
        raise RowError(at, problem)

    def period(found: Period | None) -> Period | None:
        return Period.around(found.first, every) if found and every else found

    for other in (order for order in others if not misfits[order]):
        for at, found in alike.items():
            if period(found[best]) != period(found[other]):
                raise RowError(at, _ambiguity(texts[at], found, best, other))
    return best


def _ambiguity(text: str, readings: Readings, one: str, other: str) -> Message:
    first, second = readings[one], readings[other]
    if first is None or second is None:
        return Message(
            "can be a month of some year, or a day with no year. If it is a month, give "
            "--date-format={form!r}.",
            form=_format(text, one),
        )
    return Message(
        "can mean {one} or {other}, and no other row settles which. Say how dates are written: "
        "--date-format={one_form!r} or --date-format={other_form!r}.",
        one=first.name,
        other=second.name,
        one_form=_format(text, one),
        other_form=_format(text, other),
    )


def _format(text: str, order: str) -> str:
    """The format that reads a text in this order, with the text's own separators."""
    letters = iter(order)

    def directive(piece: re.Match[str]) -> str:
        letter = next(letters, "")
        return "%B" if letter == "b" and len(piece[0]) > 3 else f"%{letter}"

    return _PIECE.sub(directive, _bare(text))


def _bare(text: str) -> str:
    return _ORDINAL.sub("", _WEEKDAY.sub("", text.lower()))


def _readings(text: str) -> Readings:
    if is_spreadsheet_date(text):
        return {"Ymd": Period.around(_SPREADSHEET_ZERO + timedelta(int(text[:5])), "day")}
    text = text.removesuffix(".0")  # A column of whole numbers with blanks is saved as floats.
    if compact := re.fullmatch("((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})?", text):
        text = "-".join(filter(None, compact.groups()))
    text = _bare(text)
    if len(text) > _LONGEST or not re.fullmatch("[a-z0-9][a-z0-9 ,./-]*", text):
        return {}
    if re.fullmatch(r"[0-9]{4}\.1", text):  # A column of numbers has made this of 2026.10 too.
        return {}
    pieces = _PIECE.findall(text)
    found: Readings = {}
    for order in _ORDERS.get("".join(map(_kind, pieces)), ()):
        with suppress(ValueError):
            found[order] = _period(dict(zip(order, pieces, strict=True)))
    return found


def _kind(piece: str) -> str:
    if piece.isdigit():
        return {1: "n", 2: "n", 4: "Y"}.get(len(piece), "?")
    return "b" if piece in _MONTH_NUMBERS else {"q": "Q", "w": "W"}.get(piece, "?")


def _period(pieces: dict[str, str]) -> Period | None:
    """The period that the pieces name. It raises ValueError if the calendar has none."""
    month = _MONTH_NUMBERS[pieces["b"]] if "b" in pieces else int(pieces.get("m", 1))
    day = int(pieces.get("d", 1))
    if "y" in pieces:
        year = datetime.strptime(pieces["y"], "%y").year
    elif "Y" in pieces:
        year = int(pieces["Y"])
    else:
        date(2000, month, day)  # A leap year has every day that any year has.
        return None
    if year not in _YEARS:
        raise ValueError
    if "w" in pieces:
        return Period.around(date.fromisocalendar(year, int(pieces["w"]), 1), "week")
    if "q" in pieces:
        return Period.around(date(year, 3 * int(pieces["q"]), 1), "quarter")
    length: Every = "day" if "d" in pieces else "month" if len(pieces) > 1 else "year"
    return Period.around(date(year, month, day), length)


def _in_format(text: str, form: str, at: int) -> Period:
    # A cell that has the type of a date comes as 2026-03-31, whatever the texts beside it are.
    typed = [] if form.startswith("%Y-") else ["%Y-%m-%d"]
    for attempt in (_TIME_IN_FORMAT.sub("", form), form, *typed):
        with suppress(ValueError):
            period = Period.parse(text, attempt)
            if period.first.year in _YEARS:
                return period
    raise RowError(at, Message("is not a date of the form --date-format={form!r}.", form=form))


@dataclass(frozen=True)
class Periods:
    """`names` has the period of each distinct value, or None for a blank."""

    names: list[str | None]
    # The latest day that the data cover in each period of the calendar.
    last_days: dict[str, date]
    notes: list[Message]


def read_periods(values: Sequence[object], layout: Layout, form: str | None) -> Periods:
    """Name the period of each distinct value. The row of an error is a position among them."""
    (name,), every = layout.period, layout.every
    blanks = set(map(fold, (*MISSING_WORDS, *blanks_of(layout.missing, "", name))))
    all_texts = ["" if fold(text) in blanks else text for text in map(cell_text, values)]
    texts = list(filter(None, dict.fromkeys(all_texts[: MOST_DATES + 1])))
    if every is None and len(texts) > MOST_PERIODS:
        raise InputError(TOO_MANY_PERIOD_VALUES, column=name, limit=MOST_PERIODS)
    try:
        names, last_days = _by_calendar(texts, name, every, form) if every else _named(texts, form)
    except RowError as error:
        text = texts[error.row]
        raise CellError(name, all_texts.index(text), text, error.problem) from None
    if len(values) > MOST_DATES:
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
    for at, found in enumerate(dates):
        if found.last > periods[at].last:
            problem = Message(
                "is a whole {length}, which does not lie within one {every}. Choose longer "
                "periods with --every.",
                length=found.length,
                every=every,
            )
            raise RowError(at, problem)
    if periods:
        calendar_between(min(periods), max(periods), column)
    names = [period.name for period in periods]
    return names, dict(sorted(zip(names, (found.last for found in dates), strict=True)))


def periods_named(names: Sequence[str], column: str, every: Every) -> list[Period]:
    """The periods of the calendar that a tally names."""
    with suppress(RowError):
        periods = read_dates(names, None, None)
        if [Period.around(period.first, every).name for period in periods] == list(names):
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
        for at, text in enumerate(texts):
            if is_spreadsheet_error(text):
                raise RowError(at, NOT_A_DATE)
        return list(texts), {}
    dates = read_dates(days, form, None)
    return [found.name + _clock(text) for found, text in zip(dates, texts, strict=True)], {}


def _clock(text: str) -> str:
    """The time of day in a form that sorts, or nothing at midnight."""
    if (found := _TIME.search(text)) is None:
        return ""
    hour, minute, second = found.group(1, 2, 3) if found[1] else found.group(5, 6, 7)
    hours = int(hour) % 12 + (12 if found[4] in "Pp" else 0) if found[4] else int(hour)
    whole, _, fraction = (second or "00").replace(",", ".").partition(".")
    clock = f" {hours:02}:{minute}:{whole}" + f".{fraction}".rstrip("0").rstrip(".")
    return "" if clock == " 00:00:00" else clock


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
    """Find a column's distinct values without times of day, so that timestamps become few."""
    column = plain_column(column, name)
    if library(column) == "pandas":
        column = column.tz_localize(None).to_numpy()
    elif library(column) == "polars":
        column = column.dt.date().to_numpy()
    elif library(column) == "pyarrow":
        from faircut.values import arrow

        column = arrow.days(column, TIME_OF_DAY)
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return _from_datetimes(column)
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        dated = (column >= SPREADSHEET_DAYS.start) & (column < SPREADSHEET_DAYS.stop)
        column = np.where(dated, np.floor(column), column)
    found = distinct(column, name).occurring()
    return found.mapped(list(map(_day, found.values)))


def _day(value: object) -> str:
    text = cell_text(value.date() if isinstance(value, datetime) else value)
    return text[:5] if is_spreadsheet_date(text) else _TIME.sub("", text, 1)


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
