"""Both estimates against published figures, statsmodels and the rows, and what is said of them."""

import numpy as np
import pandas as pd
import pytest
from shares import GROUPS, RACE, applicants, linear, numbers, weighted

import faircut

DECIDED = {"decision": "approved", "membership": RACE}
Z = 1.959963984540054


@pytest.fixture(scope="module")
def rows():
    return applicants(0, 3000)


def table(result):
    return result.to_dict()["tables"][0]["rows"]


def said(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def warfarin(reference):
    ancestry = {"ancestry": ["p_white", "p_black", "p_asian"]}
    return faircut.impact(reference / "warfarin.csv", decision="decision", membership=ancestry)


def test_the_warfarin_figures_come_out(warfarin):
    found = table(warfarin)
    assert [it["rate"] for it in found] == pytest.approx([0.441079, 0.780942, 0.069854], abs=1e-6)
    fitted = [it["linear"]["rate"] for it in found]
    assert fitted == pytest.approx([0.408914, 1.025793, 0.057587], abs=1e-6)


def test_a_fit_past_one_is_not_shown_as_a_rate(warfarin):
    assert [it["linear"]["out_of_range"] for it in table(warfarin)] == [False, True, False]
    assert "no rate (1.026)" in said(warfarin)
    assert "102.6%" not in said(warfarin)


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_linear_estimate_and_its_errors_are_those_of_statsmodels(rows, weight):
    import statsmodels.api as sm

    fit = sm.WLS(rows.approved, rows[GROUPS], rows.w if weight else 1).fit(cov_type="HC0")
    found = [it["linear"] for it in table(faircut.impact(rows, **DECIDED, weight=weight))]
    # The probabilities are rounded to four places, and so miss a sum of 1 by a little.
    assert [it["rate"] for it in found] == pytest.approx(fit.params, abs=1e-5)
    errors = np.array([(it["rate_high"] - it["rate_low"]) / 2 / Z for it in found])
    # The tally lacks the products of four shares, and errs on the wide side without them.
    assert (errors >= fit.bse * 0.999).all()
    assert (errors <= fit.bse * 1.1).all()


@pytest.mark.parametrize("scale", [1, 0.8], ids=["whole", "with a rest"])
def test_an_audits_rates_are_those_of_the_rows_in_each_intersection(rows, scale):
    rows = rows.assign(c=rows.c * np.where(rows.amount > 4, scale - 2 * (1 - scale), 1))
    found = faircut.audit(rows, label="good", group="sex", weight="w", **DECIDED).to_dict()
    assert len(found["groups"]) == 6
    for group in found["groups"]:
        part, at = rows[rows.sex == group["group"]["sex"]], GROUPS.index(group["group"]["race"])
        shares, (d, y, w) = part[GROUPS].to_numpy(), part[["approved", "good", "w"]].to_numpy().T
        for name, top, bottom in [("selection_rate", d, 1), ("tpr", d * y, y), ("ppv", d * y, d)]:
            sums = shares, top * w, bottom * w
            assert group["metrics"][name]["value"] == pytest.approx(weighted(*sums)[at])
            assert group["linear"]["metrics"][name]["value"] == pytest.approx(linear(*sums, w)[at])
    assert found["overall"]["n"] == pytest.approx(rows.w.sum())
    codes = [one["code"] for one in found["note_codes"]]
    assert ("probabilities_leave_a_rest" in codes) == (scale < 1)


@pytest.mark.parametrize("command", [faircut.impact, faircut.audit])
def test_a_requirement_passes_only_under_both_estimates(rows, command):
    def judged(limit):
        result = command(rows, **DECIDED, require={"impact_ratio": limit})
        return result, result.to_dict()["requirements"][0]

    _, first = judged(0.8)
    one, other = first["weighted"], first["linear"]
    assert other["high"] < one["low"]
    result, between = judged((other["high"] + one["low"]) / 2)
    assert (between["verdict"], between["met"], between["estimate"]) == ("fail", False, "linear")
    assert "Both must keep the limit." in said(result)
    assert "The truth often lies between them, but not always." in said(result)
    assert judged(other["value"] - 1e-3)[1]["verdict"] == "inconclusive"
    assert judged(other["low"] - 1e-3)[1]["verdict"] == "pass"


def test_exact_columns_give_the_figures_of_a_group_column(rows):
    rows = rows.assign(race=rows[GROUPS].idxmax(axis=1))
    flags = rows.assign(**{name: (rows.race == name) * 1 for name in GROUPS}).drop(columns="race")
    options = {"label": "good", "score": "score", "require": "equalized_odds=0.2"}
    plain = faircut.audit(rows, group="race", **options).to_dict()
    made = faircut.audit(flags, membership=RACE, **options).to_dict()
    assert made.pop("membership")["kind"] == "exact"
    assert numbers(made) == pytest.approx(numbers(plain))


def test_people_in_two_groups_count_in_each_and_once_in_the_total(rows):
    flags = rows.assign(**{name: (rows[name] > 0.4) * 1 for name in GROUPS})
    result = faircut.impact(flags, **DECIDED, require="impact_ratio=0.8", unknown="none")
    found, known = result.to_dict(), flags[GROUPS].any(axis=1)
    expected = [[flags[name].sum(), flags[name] @ flags.approved] for name in GROUPS]
    assert [[it["n"], it["selected"]] for it in table(result)] == expected
    assert found["tables"][0]["total"]["n"] == known.sum() < flags[GROUPS].sum().sum()
    assert found["tables"][0]["unknown"] == (~known).sum() > 0
    assert found["requirements"][0]["n_compared"] == known.sum()
    assert "several groups" in said(result)
    everybody = faircut.impact(flags, **DECIDED)
    rest = [(~known).sum(), flags.approved[~known].sum()]
    assert [[row["n"], row["selected"]] for row in table(everybody)] == [*expected, rest]
    assert everybody.to_dict()["tables"][0]["total"]["n"] == len(flags)
    assert "linear" not in said(result)


def test_a_count_stands_for_that_many_rows(rows):
    rows = rows[:300]
    repeated = rows.loc[rows.index.repeat(rows.amount)]
    counted = faircut.impact(rows, **DECIDED, count="amount")
    assert numbers(table(counted)) == pytest.approx(
        numbers(table(faircut.impact(repeated, **DECIDED)))
    )


def test_the_frames_and_pages_carry_both_estimates(rows, tmp_path):
    impact, audit = faircut.impact(rows, **DECIDED), faircut.audit(rows, label="good", **DECIDED)
    fitted = [it["linear"] for it in table(impact)]
    frame = impact.to_pandas()
    for key in ("rate", "rate_low", "impact_ratio", "impact_ratio_high"):
        assert list(frame[f"linear_{key}"]) == [it[key] for it in fitted]
    frame = pd.DataFrame(audit.to_pandas()).query("metric == 'linear_selection_rate'")
    assert list(frame.value) == pytest.approx([it["rate"] for it in fitted])
    for result in (impact, audit):
        result.to_html(page := tmp_path / "page.html")
        for text in (str(result), page.read_text()):
            assert "By race, linear estimate" in text
            assert f"{fitted[1]['rate']:.1%}" in text
    # The first figures of the audit's page must not pass for the only estimate.
    assert "How often each is selected, by race (weighted estimate)" in text
    assert "By the linear estimate, the lowest impact ratio" in text


@pytest.mark.parametrize("with_blanks", ["east", "west"])
def test_blank_outcomes_in_only_some_intersections_are_bounded(rows, with_blanks):
    at = np.arange(len(rows))
    people = rows.assign(side=np.where(at % 2, "east", "west"), y=(at % 3 > 0) * 1.0)
    people.loc[(people.side == with_blanks) & (at % 5 == 0), "y"] = np.nan
    asked = {"label": "y", "group": "side", "require": {"equal_opportunity": 0.15}}
    (checked,) = faircut.audit(people, **asked, **DECIDED).to_dict()["requirements"]
    assert checked["verdict"] == "inconclusive"
