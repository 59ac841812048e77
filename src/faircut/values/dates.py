"""Dates as people write them. A column that can be read in two ways is refused."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import TypeAlias

from faircut.core.messages import Message
from faircut.core.periods import Every, Period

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


class BadDates(Exception):
    """These texts, by position, have a problem that `problem` words for any one of them."""

    def __init__(self, positions: Sequence[int], problem: Callable[[int], Message]) -> None:
        self.positions, self.problem = positions, problem


def month_number(text: str) -> int | None:
    return _MONTH_NUMBERS.get(text.lower().removesuffix("."))


def is_spreadsheet_date(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{5}([.,][0-9]+)?", text)) and int(text[:5]) in SPREADSHEET_DAYS


def is_date(text: str) -> bool:
    return any(_readings(text).values())


def read_dates(texts: Sequence[str], form: str | None, every: Every | None) -> list[Period]:
    """Read texts that have no time of day. Two readings that give the same periods are as one."""
    if form is not None:
        return _all_in_format(texts, form)
    readings = list(map(_readings, texts))
    if bad := [at for at, found in enumerate(readings) if not any(found.values())]:
        raise BadDates(bad, lambda at: _why_not_a_date(texts[at]))
    dates: dict[int, Period] = {}
    for orders in _ORDERS.values():
        if alike := [at for at, found in enumerate(readings) if found.keys() & set(orders)]:
            order = _only_order(orders, alike, texts, readings, every)
            dates |= {at: period for at in alike if (period := readings[at][order])}
    return [dates[at] for at in range(len(texts))]


def _why_not_a_date(text: str) -> Message:
    if month_number(text):
        return Message("is a month with no year. Add the year, or leave --every out.")
    return NOT_A_DATE


def _only_order(
    orders: Sequence[str],
    alike: Sequence[int],
    texts: Sequence[str],
    readings: Sequence[Readings],
    every: Every | None,
) -> str:
    """The one order in which all the texts of one shape can be read."""
    misfits = {order: [at for at in alike if order not in readings[at]] for order in orders}
    fitting = [order for order in orders if not misfits[order]]
    if not fitting:
        usual = min(orders, key=lambda order: len(misfits[order]))

        def mixed(at: int) -> Message:
            order = next(iter(readings[at]))
            other = min(texts[each] for each in misfits[order])
            return Message(
                "can only be read as {form}, and {other!r} in the same column cannot. Write all "
                "dates in one way. If this is the wrong one, --date-format finds the others.",
                form=_format(texts[at], order),
                other=other,
            )

        raise BadDates(misfits[usual], mixed)

    def outcome(at: int, order: str) -> Period | None:
        found = readings[at][order]
        return Period.around(found.first, every) if found and every else found

    first, *others = fitting
    for other in others:
        if differing := [at for at in alike if outcome(at, first) != outcome(at, other)]:
            raise BadDates(differing, _ambiguity(texts, readings, first, other))
    if readings[alike[0]][first] is None:
        raise BadDates(alike, lambda _: NOT_A_DATE)
    return first


def _ambiguity(
    texts: Sequence[str], readings: Sequence[Readings], one: str, other: str
) -> Callable[[int], Message]:
    def problem(at: int) -> Message:
        text, first, second = texts[at], readings[at][one], readings[at][other]
        if first is None or second is None:
            return Message(
                "can be a month of some year, or a day with no year. If it is a month, give "
                "--date-format={form!r}.",
                form=_format(text, one),
            )
        return Message(
            "can mean {one} or {other}, and no other row settles which. Say how dates are "
            "written: --date-format={one_form!r} or --date-format={other_form!r}.",
            one=first.name,
            other=second.name,
            one_form=_format(text, one),
            other_form=_format(text, other),
        )

    return problem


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


def _all_in_format(texts: Sequence[str], form: str) -> list[Period]:
    # A cell that has the type of a date comes as 2026-03-31, whatever the texts beside it are.
    typed = [] if form.startswith("%Y-") else ["%Y-%m-%d"]
    forms = list(dict.fromkeys([_TIME_IN_FORMAT.sub("", form), form, *typed]))
    dates = [next(filter(None, (_in_format(text, each) for each in forms)), None) for text in texts]
    if bad := [at for at, found in enumerate(dates) if found is None]:
        raise BadDates(
            bad, lambda _: Message("is not a date of the form --date-format={form!r}.", form=form)
        )
    return list(filter(None, dates))


def _in_format(text: str, form: str) -> Period | None:
    try:
        period = Period.parse(text, form)
    except ValueError:
        return None
    return period if period.first.year in _YEARS else None
