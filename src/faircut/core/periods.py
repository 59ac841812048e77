"""The periods of the calendar: their names, and the days that each covers."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple, TypeAlias, get_args

Every: TypeAlias = Literal["day", "week", "month", "quarter", "year"]
EVERY: tuple[Every, ...] = get_args(Every)
MOST_PERIODS = 2_000
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


class Period(NamedTuple):
    """A day, an ISO week, a month, a quarter or a year. Periods of one length sort by time."""

    first: date
    last: date
    length: Every

    @classmethod
    def around(cls, day: date, length: Every) -> "Period":
        if length == "day":
            return cls(day, day, length)
        if length == "week":
            monday = day - timedelta(day.weekday())
            return cls(monday, monday + timedelta(6), length)
        months = _MONTHS_IN[length]
        first = day.month - (day.month - 1) % months
        last = first + months - 1
        days = monthrange(day.year, last)[1]
        return cls(date(day.year, first, 1), date(day.year, last, days), length)

    @classmethod
    def parse(cls, text: str, form: str) -> "Period":
        """Read a text by a format of strptime, as a period as long as its finest field."""
        fields = set(re.findall("%(.)", form))
        if fields & set("djuwaAxc"):
            return cls.around(datetime.strptime(text, form).date(), "day")
        if fields & set("UWV"):
            # strptime passes over the number of a week unless it comes with a day.
            return cls.around(datetime.strptime(f"{text} 1", f"{form} %u").date(), "week")
        length: Every = "month" if fields & set("mbB") else "year"
        return cls.around(datetime.strptime(text, form).date(), length)

    @property
    def name(self) -> str:
        year, month = self.first.year, self.first.month
        if self.length == "week":
            return "{}-W{:02}".format(*self.first.isocalendar())
        if self.length == "quarter":
            return f"{year}-Q{(month + 2) // 3}"
        return {"day": self.first.isoformat(), "month": f"{year}-{month:02}", "year": str(year)}[
            self.length
        ]

    def through(self, end: "Period") -> Iterator["Period"]:
        """This period and each that follows it, up to and including `end`."""
        period = self
        while period.first <= end.first:
            yield period
            period = Period.around(period.last + timedelta(1), self.length)
