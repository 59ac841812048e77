"""Each sentence of `monitor` stands only where it is true, in every outlet."""

import re

import numpy as np
import pandas as pd
import pytest
from commands import run
from periods import ASKED, counted, people

import faircut

RECORDED = {"decision": "d", "group": "g", "count": "n", "date": "t", "every": "month"}
FAIR, LOW, BROKEN = ({"a": (selected, 500), "b": (900, 1500)} for selected in (280, 230, 150))


def recorded(*periods, **options):
    return faircut.monitor(
        counted(periods), **{**RECORDED, "require": "impact_ratio=0.8", **options}
    )


def said(result):
    return " ".join(str(result).split())


def test_an_alarm_comes_first_with_its_start_its_figure_and_its_groups():
    assert said(recorded(FAIR, BROKEN, BROKEN)).startswith(
        "Alarm since 2024-02: the impact ratio must be at least 0.8, but is 0.500 in 2024-03, "
        'where "a" is selected less often than "b"; selected means d = 1.'
    )


def test_pooled_evidence_says_so_and_gives_the_latest_period_alone():
    slight = {"a": (210, 500), "b": (900, 1500)}
    text = said(recorded(*[slight] * 4))
    assert (
        'is 0.700 in 2024-01 to 2024-04 together, where "a" is selected less often than "b";'
        in text
    )
    assert "In 2024-04 alone it is 0.700." in text


def test_no_alarm_says_what_was_watched_and_is_not_called_a_pass():
    quiet, low = said(recorded(FAIR, FAIR)), said(recorded(FAIR, LOW))
    lead = "No alarm stands in 2024-02, the latest of 2 months; selected means d = 1. "
    lead += "Watched: impact ratio and mix of g."
    assert quiet.startswith(lead)
    assert "not enough evidence" not in quiet
    assert low.startswith(
        f'{lead} In 2024-02, the impact ratio is 0.767, where "a" is selected less often than '
        '"b", and must be at least 0.8. That is not enough evidence for an alarm.'
    )
    assert not re.search(r"\b(pass|fair|compliant)", quiet + low, re.IGNORECASE)


@pytest.mark.parametrize(
    ("periods", "options", "sentence"),
    [
        ([FAIR, FAIR], {"require": None}, "No requirement is watched, so a gap between the groups"),
        ([FAIR], {"require": None}, "Nothing was watched: there is no limit to keep"),
        ([FAIR], {}, "Drift from it can show only once there is a later month."),
        (
            [BROKEN, FAIR],
            {},
            'Earlier alarms that no longer stand: impact ratio for "a" (2024-01).',
        ),
        ([FAIR, {}, FAIR], {}, "There are no data for 2024-02."),
        ([FAIR, FAIR], {"every": "year"}, "2024 is not complete: its data end on 2024-02-29."),
        (
            [FAIR, {"b": (5, 9)}],
            {},
            "In 2024-02, the impact ratio could not be judged: fewer than two groups to compare",
        ),
        ([{**FAIR, "c": (1, 9)}], {"min_group_size": 10}, 'judged in 2024-01 alone: "c".'),
        ([{**FAIR, "": (1, 1)}], {}, "The 1 person of 2024-01 whose g is unknown is in no"),
        ([{**FAIR, "": (1, 9)}], {}, "The 9 people of 2024-01 whose g is unknown are in no"),
        ([FAIR], {"capacity": 0.58}, "59.0% are selected against a capacity of 58%, but the"),
        ([FAIR, {"a": (3, 5), "b": (3, 5)}], {}, "the PSI of the mix of g is 0.275, but the"),
        ([FAIR], {"capacity": 1000}, "1,180 people are selected in 2024-01, over the capacity of"),
        ([FAIR], {"capacity": 0.5}, "59.0% of the people are selected in 2024-01, over the"),
        (
            [FAIR, {**FAIR, "new": (300, 500)}],
            {},
            'The share whose g is "new" is 20.0% in 2024-02, against 0.0% in 2024-01.',
        ),
    ],
)
def test_a_sentence_stands_only_under_its_condition(periods, options, sentence):
    assert sentence in said(recorded(*periods, **options))
    assert sentence not in said(recorded(FAIR, FAIR))


def drifting():
    random = np.random.default_rng(0)
    return pd.concat(people(random, at, 600, shift=1.5 * (at > 9)) for at in range(12))


def test_drift_is_told_by_a_share_that_the_rows_confirm():
    rows = drifting()
    text = said(faircut.monitor(rows, **ASKED))
    found = re.search(
        r"score ([0-9.]+) or more is (\S+)% in 2024-12, against (\S+)% in 2024-01", text
    )
    for name, share in (("2024-12", found[2]), ("2024-01", found[3])):
        assert f"{100 * (rows.s[rows.t.str[:7] == name] >= float(found[1])).mean():.1f}" == share
    assert text.startswith("Alarm since 2024-11: the scores have moved")


def test_blank_outcomes_are_counted_and_their_bounds_are_called_bounds():
    rows = drifting().astype({"y": float})
    rows.loc[(rows.t > "2024-11") & (rows.t.str[-2:] == "28") & (rows.h == "x"), "y"] = np.nan
    assert re.search(
        r"y = 1 is at least \S+ in 2024-12, against", said(faircut.monitor(rows, **ASKED))
    )
    rows.loc[rows.t > "2024-12", "y"] = np.nan
    text = said(faircut.monitor(rows, **ASKED))
    assert "Outcomes are known for 0 of the 600 people of 2024-12" in text
    assert "Too many later outcomes are blank to say that this has ended." in text


def test_the_baseline_of_the_outcomes_is_the_first_period_that_has_some():
    labels = [None] * 100 + [1] * 90 + [0] * 10 + [1] * 40 + [0] * 60
    found = faircut.monitor(decision=[1] * 300, label=labels, date=np.repeat([1, 2, 3], 100))
    assert "is 40.0% in 3, against 90.0% in 2." in said(found)


def test_scoped_requirements_are_named_with_their_column_and_stratum():
    rows = people(np.random.default_rng(0), 0, 3000, gap=-2)
    each = faircut.monitor(rows, **{**ASKED, "group": ["g", "h"]}, require="each:impact_ratio=0.7")
    assert said(each).startswith("Alarm since 2024-01: the impact ratio by g must be at least")
    assert "h:impact_ratio" not in said(each)
    unused = "given= changes nothing here"
    assert unused in said(faircut.monitor(rows, **ASKED, given="h"))
    within = faircut.monitor(rows, **ASKED, given="h", require="strata:impact_ratio=0.7")
    assert re.match(
        r'Alarm since 2024-01: the impact ratio in every stratum .*, within "[xyz]";', said(within)
    )
    assert unused not in said(within)


def test_the_command_fits_a_screen_and_exits_with_1_only_for_a_standing_alarm(tmp_path, capsys):
    line = "--label y --score s --threshold 0.5 --group g --date t --every month"
    arguments = ["monitor", str(tmp_path / "t.csv"), *line.split(), "--require", "tpr_gap=0.2"]
    for rows, code in ((drifting()[:6000], 0), (drifting(), 1)):
        rows.to_csv(tmp_path / "t.csv")
        assert run(arguments) == code
        lines = capsys.readouterr().out.splitlines()
        assert len(lines) <= 30
        assert max(map(len, lines)) <= 80
    run([*arguments, "--all"])
    assert len(re.findall("^2024-[0-9]+  ", capsys.readouterr().out, re.MULTILINE)) == 12


def test_the_page_and_the_chart_mark_each_alarm_by_its_shape(tmp_path):
    name = "<script>alert(1)</script>"
    broken = {name: BROKEN["a"], "b": BROKEN["b"]}
    result = recorded({name: FAIR["a"], "b": FAIR["b"]}, {}, broken, broken)
    result.to_html(tmp_path / "t.html")
    page = (tmp_path / "t.html").read_text()
    opening, _, sections = page.partition('id="periods"')
    assert opening.count("<polygon") == sections.count("<polygon") == 2
    assert "Limit: at least 0.8" in page
    assert "<script>" not in page
    points = result.chart("impact_ratio").to_dict(validate=False)["datasets"]
    marked = [row["x"] for rows in points.values() for row in rows if row["shape"] == "triangle-up"]
    assert marked == [2, 3]


def test_the_outlets_describe_the_latest_period():
    result = recorded(FAIR, BROKEN)
    metrics, table = result.to_metrics(), result.to_pandas()
    assert (metrics["alarms"], metrics["alarms.requirement"], metrics["alarms.scores"]) == (1, 1, 0)
    assert (metrics["requirements.impact_ratio"], metrics["groups.a.selected"]) == (0.5, 150)
    assert table[table.metric == "impact_ratio"].value.round(2).tolist() == [0.93, 0.5]
    assert "\n**Alarm since 2024-02: the impact ratio must be" in result.to_markdown()


def two_months(last_day, **second):
    """All of January, in which 310 people are selected, and February up to a day."""
    january = pd.DataFrame({"t": pd.date_range("2024-01-01", "2024-01-31").repeat(10)})
    february = pd.DataFrame({"t": pd.date_range("2024-02-01", f"2024-02-{last_day}")})
    rows = pd.concat([january.assign(y=0), february.assign(**{"y": 0, **second})])
    return rows.assign(d=1, w=2).reset_index(drop=True)


@pytest.mark.parametrize("limit", [{"budget": {"w": 200}}, {"capacity": 100}])
@pytest.mark.parametrize("outcome", [0, np.nan])
def test_the_first_days_of_a_month_do_not_end_an_alarm_about_a_total(limit, outcome):
    asked = {"decision": "d", "label": "y", "date": "t", "every": "month", **limit}
    begun, whole = (faircut.monitor(two_months(day, y=outcome), **asked) for day in (1, 29))
    assert [(one["since"], one["periods"]) for one in begun.alarms] == [("2024-01", ["2024-01"])]
    assert "It is too early in 2024-02 to say that this has ended." in said(begun)
    assert "no longer stand" not in said(begun)
    assert not whole.alarms


def test_one_stray_row_does_not_end_an_alarm_that_waits_for_outcomes():
    days = ["2024-01-31"] * 300 + ["2024-02-29"] * 30_000 + ["2042-01-05"]
    rows = pd.DataFrame({"t": days, "d": 1, "y": [0] * 300 + [np.nan] * 30_000 + [0]})
    result = faircut.monitor(
        rows, decision="d", label="y", date="t", every="month", require="overall:fdr_max=0.1"
    )
    assert "overall:fdr_max" in [one["name"] for one in result.alarms]
    assert "Too many later outcomes are blank" in said(result)


def test_a_limit_on_everybody_speaks_of_no_groups():
    days = ["2024-01-31"] * 300 + ["2024-02-29"] * 30
    rows = pd.DataFrame({"t": days, "d": 1, "y": [0] * 300 + [np.nan] * 30})
    result = faircut.monitor(
        rows, decision="d", label="y", date="t", every="month", require="overall:fdr_max=0.1"
    )
    assert "In 2024-02 alone it is undefined." in said(result)


@pytest.mark.parametrize(("size", "warned"), [(40, True), (300, False)])
def test_a_first_period_too_small_for_a_baseline_is_named(size, warned):
    random = np.random.default_rng(0)
    rows = pd.concat([people(random, 0, size), people(random, 1, 400)], ignore_index=True)
    assert (f"That month holds only {size} " in said(faircut.monitor(rows, **ASKED))) == warned


@pytest.mark.parametrize(("group", "warned"), [("h", True), (["g", "h"], False), (None, False)])
def test_a_group_column_of_the_policy_that_is_no_longer_watched_is_named(group, warned):
    rows = people(np.random.default_rng(0), 0, 400)
    fitted = faircut.optimize(
        rows, label="y", score="s", group="g", require="impact_ratio=0.8", folds=0
    )
    result = faircut.monitor(rows, policy=fitted.policy, group=group, date="t", every="month")
    assert (result.verdict() == "inconclusive") == ("Not watched" in said(result)) == warned


@pytest.mark.parametrize(("size", "named"), [(30, '"b" (30 people)'), (300, '"b"')])
def test_an_alarm_gives_the_size_of_a_small_group(size, named):
    rows = {"t": ["2024-01"] * 3, "g": list("aab"), "d": [1, 0, 0], "n": [900, 100, size]}
    result = faircut.monitor(
        rows, decision="d", group="g", count="n", date="t", require="impact_ratio=0.8"
    )
    assert f'where {named} is selected less often than "a";' in said(result)


def test_a_policy_given_as_data_is_pointed_to_its_option(tmp_path):
    (tmp_path / "policy.json").write_text("{}")
    with pytest.raises(faircut.InputError, match="name a policy file with policy="):
        faircut.monitor(tmp_path / "policy.json", date="t")


def test_a_month_counted_again_beside_its_old_tally_is_refused():
    rows = people(np.random.default_rng(0), 0, 200)
    asked = {"label": "y", "score": "s", "group": "g", "date": "t", "every": "day"}
    parts = rows.assign(y=np.nan), rows, rows[:150]
    old, again, other = (faircut.tally(part, **asked) for part in parts)
    with pytest.raises(faircut.InputError, match="Remove the older one"):
        faircut.monitor([old, again], threshold=0.5, every="month")
    assert "older one" not in said(faircut.monitor([old, other], threshold=0.5, every="month"))


def test_an_alarm_that_passes_to_another_group_says_so_and_an_earlier_run_is_not_hidden():
    def month(low):
        return {name: (120 if name == low else 360, 600) for name in ("East", "North", "South")}

    text = said(recorded(*map(month, ["North", "North", "", "South", "South", "East", "East"])))
    assert text.startswith(
        "Alarm since 2024-04: the impact ratio must be at least 0.8, but is 0.333"
    )
    assert 'where "East" is selected less often than' in text
    assert 'It began for "South", and has been about "East" since 2024-06.' in text
    assert 'no longer stand: impact ratio for "North" (2024-01 and 2024-02).' in text


def test_where_selection_harms_the_group_that_is_selected_more_is_worse_off():
    assert 'where "b" is selected more often than "a"' in said(recorded(BROKEN, adverse=True))


def drawn(result, name):
    datasets = result.chart(name).to_dict(validate=False)["datasets"]
    return [row for rows in datasets.values() for row in rows]


def test_the_chart_of_the_groups_has_the_one_that_the_alarm_is_about():
    groups = {f"large {place}": (600, 1000) for place in range(9)} | {"small": (10, 200)}
    assert any("small" in row.values() for row in drawn(recorded(groups), "selection_rate"))


def test_a_period_whose_outcomes_are_late_is_drawn_apart_with_its_range():
    labels = [1] * 900 + [0] * 100 + [1] * 30 + [0] * 100 + [None] * 870
    result = faircut.monitor(decision=[1] * 2000, label=labels, date=np.repeat([1, 2], 1000))
    late = [row for row in drawn(result, "outcomes") if row.get("x") == 1]
    assert result.verdict() == "pass"
    assert {(row["low"], row["high"]) for row in late if row.get("low")} == {(0.03, 0.9)}
    assert any("late outcomes" in str(row) for row in late)
