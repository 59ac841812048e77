"""`monitor` exits with 0 only if all that it was to watch was judged in the latest period."""

import numpy as np
import pandas as pd
import pytest
from commands import command

import faircut

MONTHS = "--date day --every month"
LIMIT = "--require impact_ratio=0.8"
BY_POLICY = f"--policy policy.json {MONTHS}"
ENDS = [str(day.date()) for day in pd.date_range("2026-01-31", periods=12, freq="ME")]
APRIL = ENDS[3]


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """Four months of people, and a policy that was fitted on them and keeps its limit."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"g": random.choice(["A", "B"], 4000), "s": random.random(4000).round(3)})
    rows = rows.assign(y=(random.random(4000) < rows.s) * 1, day=np.repeat(ENDS[:4], 1000))
    fit(rows, require="impact_ratio=0.8")
    return rows


def fit(rows, **options):
    policy = faircut.optimize(
        rows, **{"label": "y", "score": "s", "group": "g", **options}, folds=0
    )
    policy.policy.save("policy.json")
    return policy.policy


def watch(rows, options, name="monitor"):
    """Return the exit code, the JSON and the text, which must all tell the same."""
    rows.to_csv("rows.csv", index=False)
    as_json, as_text = (command(f"{name} rows.csv {options}{form}") for form in (" --json", ""))
    text = " ".join(f"{as_text.out} {as_text.err}".split())
    assert as_json.code == as_text.code
    if name == "monitor" and as_json.code != 2:
        ends = {0: ("pass", "No alarm"), 1: ("fail", "Alarm"), 3: ("inconclusive", "Inconclusive")}
        verdict, start = ends[as_json.code]
        assert (as_json.json["verdict"], text[: len(start)]) == (verdict, start)
    return as_json.code, as_json.json, text


def overridden(rows):
    """From March, staff refuse everybody of group B."""
    by_policy = faircut.Policy.load("policy.json").predict(rows) == 1
    refused = (rows.g == "B") & (rows.day >= ENDS[2])
    return rows.assign(decision=(by_policy & ~refused) * 1), int((by_policy & refused).sum())


def test_the_recorded_decisions_are_judged_and_not_those_worked_out_again(rows):
    decided, changed = overridden(rows)
    code, found, text = watch(decided, BY_POLICY)
    assert (code, found["failed"][0], found["overridden"]) == (1, "impact_ratio", changed)
    assert [period["requirements"][0]["value"] for period in found["periods"]][2:] == [0, 0]
    assert found["periods"][-1]["selected"] == decided.decision[decided.day == APRIL].sum()
    assert found["periods"][-1]["psi"] < 0.1
    assert f'recorded in "decision". They differ from the policy\'s for {changed} people' in text
    in_python = faircut.monitor(decided, policy="policy.json", date="day", every="month")
    assert (in_python.verdict(), in_python.to_dict()) == ("fail", found)


def test_what_apply_wrote_gives_the_figures_of_the_policy(rows):
    code, worked_out, text = watch(rows, BY_POLICY)
    assert "they were worked out from the scores" in text
    command("apply policy.json rows.csv --out decided.csv")
    recorded = command(f"monitor decided.csv {BY_POLICY} --json")
    assert (code, recorded.code, recorded.json["overridden"]) == (0, 0, 0)
    for ours, theirs in zip(recorded.json["periods"], worked_out["periods"], strict=True):
        assert (ours["tp"], ours["fp"], ours["psi"]) == (theirs["tp"], theirs["fp"], theirs["psi"])


@pytest.mark.parametrize("rule", ["--threshold 0.5", "", "--capacity 0.5"])
def test_recorded_decisions_are_also_judged_beside_a_score(rows, rule):
    code, found, _ = watch(overridden(rows)[0], f"--score s --group g {LIMIT} {MONTHS} {rule}")
    assert (code, found["periods"][-1]["requirements"][0]["value"]) == (1, 0)


def test_recorded_decisions_in_other_words_or_another_column_must_be_named(rows):
    decided, _ = overridden(rows)
    worded = decided.assign(decision=decided.decision.map({1: "approved", 0: "declined"}))
    code, _, text = watch(worded, BY_POLICY)
    assert (code, "--selected" in text) == (2, True)
    assert watch(worded, f"{BY_POLICY} --selected approved")[0] == 1
    assert (
        watch(decided.rename(columns={"decision": "final"}), f"{BY_POLICY} --decision final")[0]
        == 1
    )
    assert watch(decided, f"{BY_POLICY} --decision final")[0] == 2


def test_blank_recorded_decisions_are_refused_or_counted_as_dropped(rows):
    decided, _ = overridden(rows)
    decided["decision"] = (rows.s >= 0.5).astype("Int64").mask(rows.day == APRIL)
    assert watch(decided, BY_POLICY)[0] == 2
    code, found, _ = watch(decided, f"{BY_POLICY} --drop-missing")
    assert (code, found["periods"][-1]["dropped"], found["rows"]["dropped"]) == (3, 1000, 1000)


def test_a_tally_keeps_the_recorded_decisions_as_a_stratum(rows):
    columns = {"label": "y", "score": "s", "group": "g", "date": "day", "every": "day"}
    faircut.tally(overridden(rows)[0], given="decision", **columns).save("days.tally")
    assert command("monitor days.tally --policy policy.json --every month").code == 1
    assert command(f"monitor days.tally --threshold 0.5 {LIMIT} --every month").code == 1


def test_a_tally_of_the_decisions_themselves_needs_no_option(rows):
    columns = {"decision": "decision", "group": "g", "date": "day", "every": "month"}
    faircut.tally(overridden(rows)[0], **columns).save("months.tally")
    assert command(f"monitor months.tally {LIMIT}").code == 1


def test_an_audit_of_a_policy_stays_a_what_if_and_says_for_how_many_it_differs(rows):
    decided, changed = overridden(rows)
    code, found, text = watch(decided, f"--policy policy.json {LIMIT}", "audit")
    _, plain, plain_text = watch(rows, f"--policy policy.json {LIMIT}", "audit")
    assert (code, found["requirements"]) == (0, plain["requirements"])
    assert f"For {changed} people the column 'decision' records another decision" in text
    assert "records another" not in plain_text


@pytest.mark.parametrize("every", [MONTHS, "--date day"])
def test_a_latest_period_whose_rows_are_all_dropped_is_not_judged(rows, every):
    spoilt = rows.assign(s=rows.s.mask(rows.day == APRIL))
    code, found, text = watch(spoilt, f"--policy policy.json {every} --drop-missing --html m.html")
    latest = found["periods"][-1]
    assert (code, latest["period"][:7], latest["n"], latest["dropped"]) == (3, "2026-04", 0, 1000)
    assert "impact_ratio" in found["unsettled"]
    assert "could not be judged: 100% of its people were dropped" in text


def test_a_saved_tally_of_days_remembers_whom_it_dropped(rows):
    spoilt = rows.assign(s=rows.s.mask(rows.day == APRIL))
    columns = {"score": "s", "group": "g", "date": "day", "every": "day", "drop_missing": True}
    faircut.tally(spoilt, **columns).save("days.tally")
    finished = command(f"monitor days.tally --threshold 0.5 {LIMIT} --every quarter --json")
    assert (finished.code, finished.json["periods"][-1]["dropped"]) == (3, 1000)


@pytest.mark.parametrize(
    ("column", "blanked", "code", "said"),
    [
        ("s", "index >= 3700", 3, "30% of its people were dropped"),
        ("day", "index >= 3000", 3, "if those with no date belong to it"),
        ("s", "index >= 3840 and g == 'B'", 3, 'of "B" were dropped'),
        ("s", "index >= 3970", 0, "30 dropped"),
        ("s", "1000 <= index < 2000", 0, "all of the rows of 2026-02 were dropped"),
    ],
)
def test_many_dropped_rows_leave_the_latest_period_open(rows, column, blanked, code, said):
    spoilt = rows.assign(**{column: rows[column].mask(rows.eval(blanked))})
    ended, _, text = watch(spoilt, f"{BY_POLICY} --drop-missing")
    assert (ended, said in text) == (code, True)


def test_dropped_rows_end_no_alarm(rows):
    decided, _ = overridden(rows)
    code, _, text = watch(
        decided.assign(s=rows.s.mask(rows.day == APRIL)), f"{BY_POLICY} --drop-missing"
    )
    assert (code, "Too much of 2026-04 is missing to say that this has ended" in text) == (1, True)


@pytest.mark.parametrize("limit", ["impact_ratio=0.8", "tpr_gap=0.1"])
def test_a_limit_with_no_groups_to_compare_is_not_judged(rows, limit):
    spoilt = rows.assign(g="", y=rows.y.mask(rows.day == APRIL))
    code, found, text = watch(spoilt, f"--label y --score s --group g --require {limit} {MONTHS}")
    assert (code, found["unsettled"]) == (3, [limit.partition("=")[0]])
    assert "could not be judged: fewer than two groups to compare" in text


@pytest.mark.parametrize("late", ["index >= 3000", "index >= 3500", "index >= 1000"])
def test_outcomes_that_are_not_in_yet_leave_nothing_open(rows, late):
    fit(rows, require="tpr_gap=0.1")
    assert watch(rows.assign(y=rows.y.mask(rows.eval(late))), BY_POLICY)[0] == 0


def test_outcomes_that_never_come_do_leave_their_limit_open(rows):
    threshold = fit(rows, require="tpr_gap=0.1").threshold
    code, found, text = watch(rows.assign(y=rows.y.mask(rows.s < threshold)), BY_POLICY)
    assert (code, found["unsettled"]) == (3, ["tpr_gap"])
    assert "the outcomes that it needs are blank in every period" in text
    assert watch(rows.assign(y=np.nan), BY_POLICY)[0] == 3


def test_a_limit_of_the_policy_whose_column_is_absent_or_replaced_is_not_judged(rows):
    code, found, text = watch(rows.drop(columns="g"), BY_POLICY)
    assert (code, found["unsettled"], "Not watched" in text) == (3, ["impact_ratio"], True)
    renamed = rows.rename(columns={"g": "h"})
    assert watch(renamed, f"{BY_POLICY} --group h")[0] == 3
    assert watch(renamed, f"{BY_POLICY} --group h {LIMIT}")[0] == 0


def test_one_period_with_no_limit_is_no_all_clear(rows):
    code, _, text = watch(rows[:1000], f"--score s --threshold 0.5 --group g {MONTHS}")
    assert (code, "Nothing was watched" in text) == (3, True)


def counted(*lines):
    return pd.DataFrame(lines, columns=["day", "g", "d", "y", "n"]).astype({"y": "Int64"})


STRAY = ("2025-12-31", "B", 1, 1, 1)
COUNTED = f"--decision d --count n {MONTHS}"


def month(day, selected_of_b):
    sizes = {("A", 1): 400, ("A", 0): 400, ("B", 1): selected_of_b, ("B", 0): 200 - selected_of_b}
    return [(day, group, decision, 1, size) for (group, decision), size in sizes.items()]


@pytest.mark.usefixtures("rows")
def test_the_reference_must_be_named():
    data = counted(STRAY, *month(ENDS[0], 100), *month(ENDS[1], 30))
    options = f"{COUNTED} --group g {LIMIT} --versus reference"
    code, _, text = watch(data, options)
    assert (code, "with --reference" in text) == (2, True)
    code, found, _ = watch(data, f"{options} --reference A")
    assert (code, found["periods"][-1]["requirements"][0]["value"]) == (1, 0.3)


def test_the_reference_of_the_policy_also_serves_the_limits_of_the_call(rows):
    fit(rows, require="impact_ratio=0.8", versus="reference", reference="B")
    first_is_a = rows[(rows.g == "A") | (rows.day > ENDS[0])]
    _, found, _ = watch(first_is_a, f"{BY_POLICY} --require demographic_parity=0.2")
    checks = found["periods"][-1]["requirements"]
    assert [checked["reference"] for checked in checks] == [{"g": "B"}] * 2


@pytest.mark.usefixtures("rows")
def test_a_stray_early_row_is_not_the_whole_baseline():
    data = counted(
        STRAY, *month(ENDS[0], 100), (ENDS[1], "A", 1, 1, 500), (ENDS[1], "B", 1, 1, 500)
    )
    code, found, text = watch(data, f"{COUNTED} --group g")
    assert (code, found["failed"], found["baseline"]["people"]) == (1, ["groups:g"], 1001)
    assert "in 2025-12 to 2026-01" in text


def loans(*bad, blank=900):
    """Of 6,000 approved, some do not take the loan up. The refused have no outcome either."""
    return counted(
        *(
            (day, "A", decision, outcome, size)
            for day, many in zip(ENDS, bad, strict=False)
            for decision, outcome, size in [
                (0, None, 4000),
                (1, None, blank),
                (1, 1, 6000 - blank - many),
                (1, 0, many),
            ]
        )
    )


def alarmed(found, name):
    return [any(alarm["name"] == name for alarm in each["alarms"]) for each in found["periods"]]


@pytest.mark.usefixtures("rows")
def test_blanks_that_are_as_common_as_in_the_baseline_explain_nothing():
    options = f"{COUNTED} --label y --require overall:bad_rate_max=0.13"
    assert watch(loans(153, 153), options)[0] == 0
    code, found, text = watch(loans(153, 153, 765, 1275), options)
    assert (code, alarmed(found, "ppv")) == (1, [False, False, True, True])
    assert alarmed(found, "overall:fdr_max") == [False, False, True, True]
    assert "among the known outcomes, is 75.0% in 2026-04, against 97.0% in 2026-01" in text


@pytest.mark.usefixtures("rows")
def test_good_outcomes_that_come_late_raise_no_alarm_beside_steady_blanks():
    later = loans(153, blank=5500).assign(day=ENDS[2])
    options = f"{COUNTED} --label y --require overall:bad_rate_max=0.13"
    assert watch(pd.concat([loans(153, 153), later]), options)[0] == 0


@pytest.mark.usefixtures("rows")
@pytest.mark.parametrize(("before", "after", "code"), [(102, 204, 1), (102, 180, 0), (3, 6, 0)])
def test_a_rare_outcome_that_clearly_doubles_is_an_alarm(before, after, code):
    ended, found, text = watch(loans(before, after), f"{COUNTED} --label y")
    assert (ended, "has at least doubled" in text) == (code, bool(code))
    assert all(alarm["value"] < 0.1 for alarm in found["periods"][-1]["alarms"])


@pytest.mark.usefixtures("rows")
@pytest.mark.parametrize(("old", "new"), [(3, 9), (9, 7), (9, 12)])
def test_a_grade_that_the_baseline_lacks_has_a_bin_of_its_own(old, new):
    grades = {"day": np.repeat(ENDS[:2], 3), "s": [1, 2, old, 1, 2, new], "n": [400, 300, 300] * 2}
    code, found, text = watch(pd.DataFrame(grades), f"--score s --threshold 5 --count n {MONTHS}")
    emptied = (0.3 - 0.0005) * np.log(0.3 / 0.0005)
    assert (code, found["periods"][-1]["psi"]) == (1, pytest.approx(2 * emptied))
    assert "lies outside the baseline's is 30.0% in 2026-02" in text


def test_scores_beyond_the_range_of_a_policys_baseline_have_a_bin_of_their_own(rows):
    points = rows.assign(s=rows.s * 100)
    fit(points)
    assert watch(points, BY_POLICY)[0] == 0
    code, found, _ = watch(points.assign(s=points.s.mask(points.s > 92, 140)), BY_POLICY)
    assert (code, found["failed"]) == (1, ["scores:s"])


def test_a_limit_on_the_groups_of_a_membership_is_watched(rows):
    random = np.random.default_rng(0)
    share = random.choice([0.05, 0.5, 0.95], len(rows))
    rows = rows.assign(pa=share, pb=(1 - share).round(2))
    policy = fit(rows, group=None, membership={"m": ["pa", "pb"]}, require="impact_ratio=0.8")
    assert watch(rows, BY_POLICY)[0] == 0
    behind = (random.random(len(rows)) < rows.pb) & (rows.day == APRIL)
    later = rows.assign(s=rows.s.mask(behind, rows.s * 0.7).round(3))
    code, found, _ = watch(later, BY_POLICY)
    april = later[later.day == APRIL]
    of_a, of_b = np.linalg.lstsq(april[["pa", "pb"]], policy.predict(april), rcond=None)[0]
    assert (code, found["failed"][0]) == (1, "impact_ratio")
    assert found["periods"][-1]["requirements"][0]["value"] == pytest.approx(of_b / of_a)


@pytest.mark.parametrize("budget", [300_000, 1_234_567.89, 5_000_000])
def test_a_lottery_that_spends_its_budget_keeps_it_on_its_own_fitting_data(rows, budget):
    rows = rows.assign(amount=np.random.default_rng(1).integers(1000, 9000, len(rows)), day=APRIL)
    fit(rows, strategy="randomized", require="equalized_odds=0.01", budget={"amount": budget})
    code, found, _ = watch(rows, BY_POLICY)
    assert (code, found["periods"][0]["spent"]["amount"]) == (0, pytest.approx(budget))
    assert "policy's budget" not in watch(rows, "--policy policy.json", "audit")[2]


@pytest.mark.usefixtures("rows")
def test_a_large_budget_that_is_overspent_by_one_is_an_alarm():
    data = pd.DataFrame({"day": APRIL, "d": 1, "amount": [10**9, 10**9 + 1]})
    code, _, text = watch(data, f"--decision d --budget amount=2000000000 {MONTHS}")
    assert (code, "2,000,000,001 among the selected" in text) == (1, True)


def test_a_budget_that_only_each_period_alone_keeps_has_two_readings(rows):
    rows = rows.assign(amount=10)
    fit(rows, budget={"amount": 10_000})
    assert watch(rows, BY_POLICY)[0] == 0
    dearer = rows.assign(amount=20)
    code, found, text = watch(dearer, BY_POLICY)
    assert (code, found["unsettled"]) == (3, ["budget:amount"])
    assert "the last 4 periods together exceed it" in text
    assert watch(dearer, f"{BY_POLICY} --budget amount=2500")[0] == 1


def test_decisions_that_select_nobody_leave_a_gap_open(rows):
    options = f"--decision d --group g --require demographic_parity=0.1 {MONTHS}"
    code, _, text = watch(rows.assign(d=(rows.s > 0.5) & (rows.day < APRIL)), options)
    assert (code, "could not be judged: nobody is selected" in text) == (3, True)
