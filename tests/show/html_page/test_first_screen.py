"""What a reader who stops at the first screen, or at one table, is told."""

import re

import numpy as np
import pytest
from pages import COLUMNS, PAYOFF, synthetic, words

import faircut

COMPAS = {"score": "decile_score", "threshold": 5, "adverse": True}


def part(page, start, end):
    return words("<" + page[page.index(start) : page.index(end, page.index(start))] + ">")


def finding(page):
    return part(page, 'id="finding"', "</section>")


@pytest.mark.parametrize("group", ["race", ["race", "sex"]])
def test_the_first_sentence_and_picture_of_compas_are_not_about_a_handful(
    page_of, reference, group
):
    data = reference / "compas.csv"
    for command in (faircut.audit, faircut.impact):
        page = page_of(command(data, **COMPAS, group=group))
        first = part(page, 'class="lead"', "</p>")
        chart = part(page, 'class="dots"', "</fig")
        assert "0.52 times as often" in part(page, 'class="lead"', "</div>")
        for text in (first, chart):
            assert "African-American" in text
            assert "Other" in text
            assert "Native American" not in text


def test_berkeley_shows_who_applied_where_and_each_gap(page_of, reference):
    options = {"decision": "admitted", "group": "gender", "count": "count", "given": "dept"}
    text = finding(page_of(faircut.audit(reference / "berkeley.csv", **options)))
    assert "Among people of the same dept it averages +1.8" in text
    assert "A 5.9% 30.7% 82.4% 62.1% +20.3" in text
    assert "F 18.6% 13.9% 7.0% 5.9% +1.1" in text
    assert "All together 30.4% 44.5% -14.2" in text


def test_a_limit_missed_on_other_rows_is_in_the_finding_in_plain_words(page_of):
    fitted = {"y": [1, 1, 0, 0] * 50, "s": [0.9, 0.9, 0.1, 0.1] * 50, "g": list("ab") * 100}
    later = fitted | {"s": [0.9, 0.1, 0.1, 0.1] * 25 + fitted["s"][100:]}
    page = page_of(faircut.optimize(fitted, **COLUMNS, require="air=0.8", validate=later))
    lead = finding(page)
    assert re.search(
        r"the impact ratio is 1.000 .* Held out, the impact ratio is 0.500 .* misses the limit",
        lead,
    )
    assert lead.count("misses the limit") == 1
    assert "Misses the limit" in finding(page)
    assert "Under the limit" not in page


def test_german_credit_has_one_price_for_each_rule(page_of, reference):
    data = reference / "german.csv"
    options = {"label": "good", "score": "score", "group": "age_group", "cost": {"fp": 5, "fn": 1}}
    options["require"] = {"impact_ratio": 0.8}
    compared = faircut.compare(data, **options, strategy=["single", "per-group"])
    assert str(compared).startswith("With one threshold for everybody, impact ratio at 0.8 costs")
    for result in (compared, faircut.optimize(data, **options, folds=0)):
        text = words(page_of(result))
        assert "costs 134" in text
        assert re.search(r"No requirement One threshold for everybody 500 0 ", text)
        assert re.search(r"at least 0.8 One threshold for everybody 634 134 ", text)


def test_compare_gives_the_gaps_left_and_names_a_policy_that_selects_nobody(page_of):
    data, options = synthetic(places=2), {**COLUMNS, "payoff": PAYOFF}
    limits = {"demographic_parity": 0, "impact_ratio": 0.6}
    compared = faircut.compare(data, **options, require=limits, strategy="single")
    said = "Under demographic parity at 0 points, the best policy selects nobody."
    assert said in " ".join(str(compared).split())
    row = next(one for one in compared.to_dict()["policies"] if one["criterion"] == "impact_ratio")
    left = faircut.audit(data, **options, threshold=row["threshold"]).to_dict()["criteria"]
    gaps = [left[name]["value"] for name in ("equal_opportunity", "predictive_equality")]
    figures = " ".join(f"{100 * gap:.1f}" for gap in gaps)
    for text in (words(page_of(compared)), " ".join(format(compared, "all").split())):
        assert figures in text.partition("The gaps that each policy leaves")[2]


def test_ratios_to_the_reference_are_given_for_each_attribute(page_of):
    data = synthetic()
    options = {"score": "s", "group": ["g", "c"], "reference": {"g": "b", "c": "z"}}
    audit = faircut.audit(data, **options, threshold=0.5)
    for text in (words(page_of(audit)), " ".join(format(audit, "all").split())):
        for column, other in (("g", "a"), ("c", "x")):
            reference = options["reference"][column]
            rates = [
                np.mean(data["s"][np.equal(data[column], it)] >= 0.5) for it in (other, reference)
            ]
            table = text.partition(f'Against the reference group, "{reference}"')[2]
            assert f" {rates[0] / rates[1]:.3f} " in table[:400]


def test_calibration_leaves_out_the_zigzags_of_a_tiny_group():
    data = synthetic(("a", "b"), size=4000)
    audit = faircut.audit(data | {"g": ["few"] * 18 + data["g"][18:]}, **COLUMNS)
    lines = {line.label: line for line in list(audit._charts())[-1]["calibration"][0].lines}
    assert len(lines["a"].points) > 5
    assert lines["few"].points == []
    assert "under 30 people and are not drawn" in lines["few"].remark


def test_a_monitor_draws_no_value_that_it_lacks_and_no_rate_of_a_handful(reference):
    options = {"group": "race", "require": "impact_ratio=0.8", "min_group_size": 100}
    data = reference / "compas_by_month.csv"
    watched = faircut.monitor(data, **COMPAS, **options, date="date", every="quarter")
    charts = next(watched._charts())
    (plot,), (rates,) = charts["impact_ratio"], charts["selection_rate"]
    lacking = [
        (at, plot.up.knots[0])
        for at, period in enumerate(watched.to_dict()["periods"])
        if period["requirements"][0]["value"] is None
    ]
    assert plot.lines[-1].label == "Alarm, in a period with no value"
    assert plot.lines[-1].points == lacking
    drawn = {line.label for line in rates.lines}
    assert "Caucasian" in drawn
    assert "Native American" not in drawn


@pytest.mark.parametrize("limits", [["air=0.5"], ["air=0.1", "demographic_parity=0.01"]])
def test_several_verdicts_take_the_place_of_the_first_picture(page_of, limits):
    page = page_of(faircut.audit(synthetic(), **COLUMNS, threshold=0.5, require=limits))
    opening = part(page, 'class="opening"', "<h3>Requirements")
    assert bool(re.search("at least 0.1 Passes .* at most 1 point Fails", opening)) == (
        len(limits) > 1
    )
    assert ("How often each is selected" in opening) == (len(limits) == 1)


@pytest.mark.parametrize("given", [None, "c"])
def test_impact_within_strata_does_not_open_with_a_picture_of_the_pooled_ratio(page_of, given):
    page = page_of(faircut.impact(synthetic(), score="s", group="g", given=given))
    assert ("dashed: four-fifths" in finding(page)) == (given is None)
