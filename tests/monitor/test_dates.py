"""Dates as people have them, into periods."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import faircut
from faircut import InputError


def counted(column, every, form=None):
    """Each row has its own number for a score."""
    rows = {"row": np.arange(len(column)), "when": column}
    options = {"every": every, "date_format": form, "drop_missing": True}
    return faircut.tally(rows, score="row", date="when", **options)


def periods(column, every="day", form=None):
    parts = counted(column, every, form).periods().items()
    names = {row: name for (name,), part in parts for row in part.overall.score}
    return [names.get(row) for row in range(len(column))]


def refusal(column, every="day", form=None):
    with pytest.raises(InputError) as caught:
        periods(column, every, form)
    return caught.value.args[0]


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-25", " 2026/3/25 ", "2026.03.25", "20260325", "20260325T101500Z"),
        *("2026-03-25T23:59:59.999999Z", "2026-03-25 00:10", "2026-03-25T23:30:00-05:00"),
        *("2026-03-25 00:30:00+0200", "2026-03-25 10:00:00 UTC", "2026-03-25 10:00:00.5+01"),
        *("25/03/2026", "3/25/2026", "25.03.2026", "25.3.2026, 14:05", "3/25/2026 2:05:09 PM"),
        *("25-03-2026", "3/25/26", "25 March 2026", "25-Mar-26", "25MAR2026:10:00:00"),
        *("March 25, 2026", "Mar. 25th, 2026", "Wednesday, March 25, 2026", "2026-Mar-25"),
        *("Wed, 25 Mar 2026 10:00:00 GMT", "Wed Mar 25 10:00:00 CEST 2026", "46106", "46106.99"),
        *(46106, 46106.75, 20260325, date(2026, 3, 25), datetime(2026, 3, 25, 23, 59)),
    ],
)
def test_one_day_in_every_form(text):
    assert periods([text]) == ["2026-03-25"]


@pytest.mark.parametrize(
    "text", ["2026-03", "2026/3", "03/2026", "202603", 202603, "Mar 2026", "MARCH-2026", "2026 Mar"]
)
def test_one_month_in_every_form(text):
    assert periods([text], "month") == ["2026-03"]
    assert periods([text], "quarter") == ["2026-Q1"]
    assert "is a whole month, which does not lie within one week" in refusal([text], "week")


def test_periods_agree_with_pandas_and_their_names_read_back():
    days = pd.date_range("2019-12-20", "2021-01-10")
    expected = {
        "day": days.strftime("%Y-%m-%d"),
        "week": days.strftime("%G-W%V"),
        "month": days.strftime("%Y-%m"),
        "quarter": days.to_period("Q").strftime("%Y-Q%q"),
        "year": days.strftime("%Y"),
    }
    for every in expected:
        names = list(expected[every])
        assert periods(days, every) == names == periods(names, every)
        watched = faircut.monitor(decision=[0, 1], date=days[[0, -1]], every=every)
        assert [period.period for period in watched.periods] == sorted(set(names))


MOMENTS = [datetime(2026, 3, 31, 23, 30), None, datetime(2026, 4, 1, 0, 30), datetime(2026, 4, 2)]
TEXTS = [moment and moment.isoformat() for moment in MOMENTS]


@pytest.mark.parametrize(
    "column",
    [
        MOMENTS,
        TEXTS,
        [moment and moment.replace(tzinfo=timezone(timedelta(hours=-9))) for moment in MOMENTS],
        np.array(MOMENTS, "datetime64[ns]"),
        np.array(MOMENTS, "datetime64[M]"),
        np.array([46112.98, np.nan, 46113.02, 46114]),
        pd.Series(MOMENTS),
        pd.Series(TEXTS),
        pd.Series(TEXTS, dtype=object),
        pd.Series(MOMENTS).astype("category"),
        pd.Series(MOMENTS).dt.to_period("M"),
        pd.Series(MOMENTS).dt.tz_localize("Asia/Tokyo"),
        pd.Series(MOMENTS).dt.tz_localize("America/Denver").convert_dtypes(dtype_backend="pyarrow"),
        pl.Series(MOMENTS),
        pl.Series(TEXTS),
        pl.Series(MOMENTS).dt.date(),
        pl.Series(MOMENTS).dt.replace_time_zone("Asia/Tokyo"),
        pa.array(MOMENTS),
        pa.chunked_array([TEXTS[:1], TEXTS[1:]]),
        pa.array([moment and moment.date() for moment in MOMENTS]),
        pa.array([moment and moment.replace(tzinfo=UTC) for moment in MOMENTS]),
    ],
    ids=lambda column: type(column).__name__,
)
def test_every_container_gives_the_date_that_it_shows(column):
    assert periods(column, "month") == ["2026-03", None, "2026-04", "2026-04"]


def test_a_column_that_could_be_day_first_or_month_first_is_refused():
    column = ["01/01/2026", "01/02/2026", "01/03/2026"]
    message = refusal(column, "month")
    assert message.startswith(
        "Row 1, column 'when': '01/02/2026' can mean 2026-02-01 or 2026-01-02"
    )
    assert "--date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'" in message
    assert periods(column, "month", "%d/%m/%Y") == ["2026-01", "2026-02", "2026-03"]
    assert periods(column, "month", "%m/%d/%Y") == ["2026-01"] * 3
    assert periods(column, "year") == ["2026"] * 3
    assert periods([*column, "13/03/2026"], "month")[1] == "2026-02"
    assert periods([*column, "03/13/2026"], "month")[1] == "2026-01"


@pytest.mark.parametrize(
    ("column", "said"),
    [
        (["2026-01-05", "2026-02-30"], "Row 1, column 'when': '2026-02-30' is not a date."),
        (["2026-01-05", "2026-01-05 25:00"], "Row 1"),
        (["2026-01-05", "soon", "#N/A"], "Row 1, column 'when': 'soon' is not a date."),
        (["2026-01-05", "9999-12-31"], "is not a date"),
        ([1774400000], "is not a date"),
        ([2026.09, 2026.10], "is not a date"),
        (["13/01/2026", "14/01/2026", "01/15/2026"], "Row 2, column 'when': '01/15/2026' can only"),
        (["Jan-26", "Feb-26"], "a day with no year. If it is a month, give --date-format '%b-%y'"),
        (["25-Mar"], "a day with no year"),
        (["15/02/26"], "--date-format '%d/%m/%y' or --date-format '%y/%m/%d'"),
        (["March"], "is a month with no year"),
        (["1850-01-01", "2026-01-01"], "runs from 1850-01 to 2026-01"),
    ],
)
def test_what_is_no_date_or_may_be_two_is_refused(column, said):
    assert said in refusal(column, "month")


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("Mar-26", "%b-%y"),
        ("03/04/2026 10:30", "%m/%d/%Y %H:%M"),
        ("03/04/2026 10:30", "%m/%d/%Y"),
        ("202603041030", "%Y%m%d%H%M"),
        ("2026-04-03", "%Y-%d-%m"),
        (datetime(2026, 3, 4, 9), "%d/%m/%Y"),
    ],
)
def test_a_format_says_how_to_read(text, form):
    assert periods([text], "month", form) == ["2026-03"]
    assert f"is not a date of the form --date-format {form!r}" in refusal(["4 3"], "month", form)


def test_a_period_knows_the_last_day_that_its_data_cover():
    dates = ["2026-01-07", "2026-01-30", "2026-01-02", "2026-02"]
    last_days = counted(dates, "month").remainder.last_days
    assert last_days == {"2026-01": date(2026, 1, 30), "2026-02": date(2026, 2, 28)}


def test_without_every_a_stray_value_and_too_many_values_are_refused():
    assert "Row 2" in refusal(["2026-01", "2026-02", "total"], None)
    assert "--every month" in refusal(np.arange(3000), None)
