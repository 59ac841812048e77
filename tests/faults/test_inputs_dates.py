"""Every row falls into the period that its date shows, and the periods come in order of time."""

import pandas as pd
import pyreadstat
import pytest

import faircut

GATE = "--decision approved --group g --require impact_ratio=0.8"


def periods_of(data, **options):
    result = faircut.monitor(data, decision="approved", group="g", date="day", **options)
    return [period["period"] for period in result.to_dict()["periods"]]


def dated(days):
    return pd.DataFrame({"day": list(days) * 2, "approved": 1, "g": sorted("ab" * len(days))})


def falling_at_the_end(saved, days):
    rows = [
        f"{day},{group},{approved},{people}"
        for day in days
        for group, share in (("A", 0.5), ("B", 0.15 if day == days[-1] else 0.5))
        for approved, people in ((1, 400 * share), (0, 400 - 400 * share))
    ]
    saved("\n".join(["day,g,approved,n", *rows]))
    return f"monitor t.csv {GATE} --count n --date day"


def test_months_with_short_years_are_refused_until_their_format_is_given(cli, saved):
    line = falling_at_the_end(saved, ["11/26", "12/26", "1/27", "6/27"])
    said = " ".join(cli(line, 2).err.split())
    assert "no certain order" in said
    assert "--date-format '%m/%y'" in said
    latest = cli(f"{line} --date-format %m/%y --json", 1).json["periods"][-1]
    assert latest["period"] == "2027-06"
    assert latest["requirements"][0]["value"] == pytest.approx(0.3)


def test_numbered_periods_need_no_option(cli, saved):
    line = falling_at_the_end(saved, [f"P{number}" for number in range(1, 13)])
    assert cli(f"{line} --json", 1).json["periods"][-1]["period"] == "P12"


@pytest.mark.parametrize(
    "ordered",
    [
        ["-1", "9", "10", "2026"],
        ["0.25", "0.5", "1"],
        ["wave 2", "Wave 10"],
        ["7/26", "12/26"],
        ["FY26 Q4", "FY27 Q1"],
        ["Q4-26", "Q1-27"],
        ["H2 2026", "H1 2027"],
        ["2026-P13", "2027-P01"],
        ["12.2026", "1.2027"],
        ["122026", "12027"],
        ["2026.1", "2026.2", "2026.10"],
        ["202652", "202701"],
        ["January", "February", "March"],
        ["Nov", "Dec", "Jan"],
        ["before"],
    ],
    ids=str,
)
def test_names_with_one_order_are_put_in_it(ordered):
    assert periods_of(dated(ordered[::-1])) == ordered


@pytest.mark.parametrize(
    ("days", "ordered"),
    [
        (["Feb 2026", "Dec 2025", "Jan 2026"], ["2025-12", "2026-01", "2026-02"]),
        (["Q1 2026", "Q4 2025"], ["2025-Q4", "2026-Q1"]),
        (["13/01/2026", "01/02/2026"], ["2026-01-13", "2026-02-01"]),
        (
            ["2026-01-05 1:00 PM", "2026-01-05 9:30 AM", "2026-01-05 00:00:00"],
            ["2026-01-05", "2026-01-05 09:30:00", "2026-01-05 13:00:00"],
        ),
    ],
)
def test_without_every_each_date_is_a_period(days, ordered):
    assert periods_of(dated(days)) == ordered


@pytest.mark.parametrize(
    "days",
    [
        ["before", "after"],
        ["12.26", "1.27"],
        ["25032026", "01042026"],
        ["P1", "P2", "other"],
        ["P1", "P01"],
        ["Jan", "Apr", "Jul", "Oct"],
        pd.date_range("2026-07", periods=12, freq="MS").month_name().tolist(),
    ],
    ids=str,
)
def test_names_with_no_certain_order_are_refused_in_rows_and_in_a_tally(days):
    rows = dated(days)
    for data in (rows, faircut.tally(rows, decision="approved", group="g", date="day")):
        with pytest.raises(faircut.InputError, match="no certain order"):
            periods_of(data)


@pytest.mark.parametrize(
    ("form", "weeks"),
    [
        ("%G-%V", ["2026-W05", "2026-W06"]),
        # These two count from the first Monday and Sunday, and 2026 begins on a Thursday.
        ("%Y-%W", ["2026-W06", "2026-W07"]),
        ("%Y-%U", ["2026-W06", "2026-W07"]),
    ],
)
def test_a_format_with_weeks_gives_weeks(cli, saved, form, weeks):
    line = falling_at_the_end(saved, ["2026-05", "2026-06"])
    found = cli(f"{line} --date-format {form} --json", 1).json
    assert [period["period"] for period in found["periods"]] == weeks


@pytest.mark.parametrize("form", ["%Y-%d", "%Y-%V", "%Y %a"])
def test_a_format_that_does_not_name_a_period_is_refused(form):
    with pytest.raises(faircut.InputError, match="date_format"):
        periods_of(dated(["2026-05"]), date_format=form)


@pytest.mark.parametrize("kind", ["parquet", "feather"])
@pytest.mark.parametrize(
    "moment",
    [
        pd.Timestamp("2026-01-31 23:59:59.999999999"),
        pd.Timestamp("2026-01-31 20:00", tz="America/New_York"),
        pd.Timestamp("2026-01-01 02:00", tz="Asia/Tokyo"),
    ],
    ids=str,
)
def test_a_file_gives_the_month_that_its_frame_gives(tmp_path, kind, moment):
    rows = dated([moment])
    getattr(rows, f"to_{kind}")(tmp_path / "table")
    assert periods_of(tmp_path / "table", every="month") == ["2026-01"]
    assert periods_of(rows, every="month") == ["2026-01"]


SAS_DAY = (pd.Timestamp("2026-03-15") - pd.Timestamp("1960-01-01")).days
SPSS_DAY = 86_400 * (SAS_DAY + 137_775)


@pytest.mark.parametrize(
    ("kind", "form", "stored", "shown"),
    [
        ("dta", "%tm", 794, "2026-03"),
        ("dta", "%tmMon_CCYY", 794, "2026-03"),
        ("dta", "%tq", 264, "2026-Q1"),
        ("dta", "%th", 133, "2026-H2"),
        ("dta", "%tw", 66 * 52 + 10, "2026-03-12"),
        ("dta", "%tdDD/NN/CCYY", SAS_DAY, "2026-03-15"),
        ("xport", "MONYY7.", SAS_DAY, "2026-03"),
        ("xport", "YYQ6.", SAS_DAY, "2026-Q1"),
        ("xport", "YYMMDDN8.", SAS_DAY, "2026-03-15"),
        ("sav", "MOYR8", SPSS_DAY, "2026-03"),
        ("sav", "QYR8", SPSS_DAY, "2026-Q1"),
    ],
)
def test_a_statistical_program_s_date_is_read_as_it_is_shown(tmp_path, kind, form, stored, shown):
    path = tmp_path / "table"
    rows = dated([float(stored), None])
    getattr(pyreadstat, f"write_{kind}")(rows, str(path), variable_format={"day": form})
    assert periods_of(path, drop_missing=True) == [shown]
