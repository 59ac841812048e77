"""Every engine puts a row in the same period, and tallies of single days add up."""

import os
import subprocess
import sys
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import duckdb
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sizes import read_in_batches, sum_batches

import faircut

COLUMNS = {"score": "s", "group": "g", "date": "when"}
RANDOM = np.random.default_rng(0)
MOMENTS = [
    datetime(2025, 12, 20) + timedelta(seconds=int(second))
    for second in [*RANDOM.integers(0, 80 * 86_400, 198), 12 * 86_400 - 1, 12 * 86_400]
]
MONTHS = Counter(f"{moment:%Y-%m}" for moment in MOMENTS)
SCORES, GROUPS = RANDOM.random(200).round(2).tolist(), RANDOM.choice(["a", "b"], 200).tolist()
FORMS = {
    "timestamp": MOMENTS,
    "instant": [moment.replace(tzinfo=UTC) for moment in MOMENTS],
    "date": [moment.date() for moment in MOMENTS],
    "iso": [f"{moment:%Y-%m-%dT%H:%M:%S}-08:00" for moment in MOMENTS],
    "american": [f"{moment:%m/%d/%Y %I:%M %p}" for moment in MOMENTS],
    "named": [f"{moment:%d %b %Y}" for moment in MOMENTS],
    "serial": [(moment - datetime(1899, 12, 30)) / timedelta(1) for moment in MOMENTS],
    "number": [float(f"{moment:%Y%m%d}") for moment in MOMENTS],
}


def table(when):
    return pa.table({"when": when, "s": SCORES, "g": GROUPS})


def people(tally):
    return {
        period: sum(ladder.people.sum() for ladder in part.ladders.values())
        for (period,), part in tally.periods().items()
    }


def routes(when, tmp_path, monkeypatch):
    """Yield the same rows as the data of each engine."""
    rows = table(when)
    lines = [
        ",".join("" if it is None else str(it) for it in row.values()) for row in rows.to_pylist()
    ]
    plain, titled, parquet = (tmp_path / name for name in ("t.csv", "titled.csv", "t.parquet"))
    plain.write_text("\n".join(["when,s,g", *lines]))
    titled.write_text("\n".join(["A title", "when,s,g", *lines]))
    pq.write_table(rows, parquet)
    yield from [rows, plain, parquet, duckdb.connect().from_arrow(rows)]
    read_in_batches(monkeypatch)
    yield from [plain, titled]
    sum_batches(monkeypatch)
    yield parquet


@pytest.mark.parametrize("form", FORMS)
def test_every_engine_gives_the_same_periods(form, tmp_path, monkeypatch):
    for data in routes(FORMS[form], tmp_path, monkeypatch):
        counted = faircut.tally(data, **COLUMNS, every="month")
        assert people(counted) == MONTHS
        assert counted.remainder.last_days["2026-03"] == max(MOMENTS).date()


@pytest.mark.parametrize(
    ("cell", "said"), [("2026-02-30", "is not a date"), (None, "is blank"), ("NA", "is blank")]
)
def test_every_engine_refuses_a_bad_date_with_its_row(cell, said, tmp_path, monkeypatch):
    when = [*FORMS["iso"][:150], cell, *FORMS["iso"][151:]]
    for data in routes(when, tmp_path, monkeypatch):
        place = {"t.csv": "line 152", "titled.csv": "line 153"}.get(getattr(data, "name", ""))
        with pytest.raises(faircut.InputError, match=f"{place or '[Rr]ow 150'}, .*'when'.*{said}"):
            faircut.tally(data, **COLUMNS, every="month")
        if said == "is blank":
            counted = faircut.tally(data, **COLUMNS, every="month", drop_missing=True)
            assert counted.rows.dropped == {"blank when": 1}


def test_a_workbook_may_mix_dates_with_text(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["when", "s"],
        [datetime(2026, 1, 31, 23), 1],
        [date(2026, 2, 1), 1],
        ["2026-02", 0],
    ]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    counted = faircut.tally(tmp_path / "t.xlsx", score="s", date="when", every="month")
    assert people(counted) == {"2026-01": 1, "2026-02": 2}


def test_the_time_zone_of_the_machine_changes_no_period(tmp_path):
    for form in ("instant", "timestamp"):
        pq.write_table(table(FORMS[form]), tmp_path / f"{form}.parquet")
    program = """if True:
        import faircut
        for files in (["instant.parquet"], ["timestamp.parquet"], ["instant.parquet", "text.csv"]):
            counted = faircut.tally(files, score="s", date="when", every="month")
            print(counted.periods()["2025-12",].overall.headcount)
    """
    (tmp_path / "text.csv").write_text("when,s\n2026-01-01T00:00:00+14:00,0.5\n")
    environment = {**os.environ, "TZ": "Pacific/Kiritimati"}
    command = [sys.executable, "-c", program]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert list(map(float, printed.split())) == [MONTHS["2025-12"]] * 3


def test_saved_days_join_into_months_but_months_cannot_be_split(tmp_path):
    rows = table(FORMS["date"]).to_pandas()
    for day, part in rows.groupby("when"):
        faircut.tally(part, **COLUMNS, every="day").save(tmp_path / f"{day}.tally")
    months = faircut.tally(tmp_path, every="month")
    assert people(months) == MONTHS
    assert months.remainder == faircut.tally(rows, **COLUMNS, every="month").remainder
    with pytest.raises(faircut.InputError, match=r"In the tally.*does not lie within one week"):
        faircut.tally(months, every="week")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"every": "month"}, "every= needs a column of dates"),
        ({"date": "g"}, "'g' is the date=, so it cannot also be"),
        ({"date": "when", "every": "monthly"}, "month"),
        ({"date": "when", "date_format": "DD/MM/YYYY"}, "a format with a year, such as '%d/%m/%Y'"),
        ({"date": "when", "date_format": "%Y-%m-%m"}, "a format with a year"),
    ],
)
def test_options_that_cannot_work_are_refused(options, said):
    with pytest.raises(faircut.InputError, match=said):
        faircut.tally(table(MOMENTS), score="s", group="g", **options)


def test_too_many_periods_are_refused_by_naming_every(tmp_path):
    moments = np.datetime64("2020-01-01T00:00") + np.arange(60_000) * np.timedelta64(1, "h")
    rows = pa.table({"when": moments.astype("datetime64[us]"), "s": np.ones(len(moments))})
    pq.write_table(rows, tmp_path / "t.parquet")
    for data in (rows, tmp_path / "t.parquet"):
        for every in (None, "day"):
            with pytest.raises(faircut.InputError, match=r"limit.*every="):
                faircut.tally(data, score="s", date="when", every=every)
