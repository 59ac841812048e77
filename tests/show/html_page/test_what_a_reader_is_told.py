"""A page may not mislead someone who has only the page, on a screen, a phone or paper."""

import html
import re
import subprocess
import sys

import numpy as np
import pytest
from pages import COLUMNS, PAYOFF, read_explorer, synthetic, type_threshold, words

import faircut

DATA = synthetic()
pytestmark = pytest.mark.usefixtures("without_price_curves")


def test_the_large_ratio_is_that_of_the_limit(open_report):
    asked = {"group": ["g", "c"], "require": "g:impact_ratio=0.5", "versus": "reference"}
    audit = faircut.audit(DATA, **COLUMNS | asked, threshold=0.5, reference={"g": "b"})
    shown = read_explorer(open_report(audit))
    (check,) = audit.to_dict()["requirements"]
    assert shown["criteria"]["impact_ratio"]["value"] == pytest.approx(check["value"])


def test_an_undefined_ratio_is_not_met(open_report):
    page = open_report(faircut.audit(DATA, **COLUMNS, threshold=0.5, require="impact_ratio=0.5"))
    type_threshold(page, "nobody")
    assert read_explorer(page)["limits"][0]["verdict"] == "open"
    nobody = faircut.audit(DATA, **COLUMNS, threshold=2, require="impact_ratio=0.5")
    assert nobody.verdict(observed=True) == "inconclusive"


@pytest.mark.parametrize("assume", ["worst", None])
def test_assumed_outcomes_are_not_called_observed(page_of, assume):
    outcomes = [
        None if assume and s < 0.3 else y for y, s in zip(DATA["y"], DATA["s"], strict=True)
    ]
    best = faircut.optimize(
        DATA | {"y": outcomes}, **COLUMNS, payoff=PAYOFF, assume=assume, folds=0
    )
    assert ("as observed in these data" in words(page_of(best))) == (assume is None)


def test_print_says_that_the_payoffs_were_edited(open_report):
    page = open_report(faircut.audit(DATA, **COLUMNS, payoff=PAYOFF))
    page.emulate_media(media="print")
    assert "reader typed" not in page.inner_text("#explorer")
    page.emulate_media(media="screen")
    page.fill("[data-payoff=tp]", "300")
    page.emulate_media(media="print")
    assert "reader typed: tp=300, fp=-7" in page.inner_text("#explorer")


def test_the_command_runs_when_it_is_copied_from_a_pdf(open_report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "a rather long name for a file of loans, " * 3 + ".csv"
    rows = zip(DATA["y"] * 1, DATA["s"], DATA["g"], DATA["c"], strict=True)
    (tmp_path / name).write_text("\n".join(["y,s,g,c", *(",".join(map(str, row)) for row in rows)]))
    asked = {"group": ["g", "c"], "threshold": 0.5, "min_group_size": 5, "drop_missing": True}
    audit = faircut.audit(name, **COLUMNS | asked, require="each:demographic_parity=0.9")
    open_report(audit).pdf(path="report.pdf")
    text = subprocess.check_output(["pdftotext", "report.pdf", "-"], encoding="utf-8")
    command = re.search(r"^faircut audit .*?report\.html$", text, re.DOTALL | re.MULTILINE)[0]
    assert "\\\n" in command
    script = f'"$0" -m {command} --json'
    ran = subprocess.run(["sh", "-c", script, sys.executable], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert f'"value": {audit.to_dict()["requirements"][0]["value"]}' in ran.stdout


def test_on_a_phone_the_readout_leaves_most_of_the_screen(open_report):
    limits = ["each:impact_ratio=0.5", "each:equalized_odds=0.5"]
    audit = faircut.audit(DATA, **COLUMNS | {"group": ["g", "c"]}, threshold=0.5, require=limits)
    assert open_report(audit, width=390).locator(".readout").bounding_box()["height"] < 900 / 4


def test_among_very_many_categories_the_flagged_are_shown(page_of):
    names = [f"site {at}" for at in range(250)]
    sizes = np.r_[np.full(249, 100), 20]
    hired = np.r_[np.full(249, 50), 1]
    text = words(page_of(faircut.impact(group=names, count=sizes, count_selected=hired)))
    assert re.search(r"site 249 20 1 5.0%", text)
    assert "Of 250 categories, 200 are shown: the flagged and the largest." in text


def test_large_ratios_are_drawn_apart(page_of):
    counts = {"group": list("abc"), "count": [1000] * 3, "count_selected": [100, 500, 800]}
    page = page_of(faircut.impact(**counts, reference="a"))
    last_chart = page[page.rindex('<figure class="dots"') :]
    places = [float(at) for at in re.findall(r'class="dot" style="left:([\d.]+)%', last_chart)]
    assert (places[2] - places[0]) / (places[1] - places[0]) == pytest.approx(7 / 4, abs=0.01)


def test_long_names_that_differ_in_the_middle_stay_apart(page_of):
    names = ["x" * 200 + middle + "y" * 200 for middle in "ab"]
    page = page_of(faircut.audit(decision=[1, 0], group=names))
    assert len(set(re.findall(r'class="name"><span>(x.*?)</span>', page))) == 2


def test_a_right_to_left_name_keeps_the_sentence_in_order(open_report):
    names = ["עמק", "שלג"]
    page = open_report(faircut.audit(decision=[1, 0, 1, 1], group=[n for n in names for _ in "12"]))
    lead = page.locator(".lead p").first
    assert "\u2068עמק\u2069" in html.unescape(lead.inner_html())
    lefts = lead.evaluate(
        """(element) => ["עמק", "2 people"].map((word) => {
          const range = document.createRange(), at = element.textContent.indexOf(word);
          range.setStart(element.firstChild, at);
          range.setEnd(element.firstChild, at + 1);
          return range.getBoundingClientRect().left;
        })"""
    )
    assert lefts == sorted(lefts)


@pytest.mark.parametrize("seed", range(3))
def test_the_best_threshold_for_edited_payoffs_is_that_of_optimize(open_report, seed):
    data, random = synthetic(size=4000, seed=seed, places=6), np.random.default_rng(seed)
    asked = {**COLUMNS, "require": "impact_ratio=0.7", "folds": 0}
    page = open_report(faircut.optimize(data, **asked, payoff=PAYOFF))
    for tp, fp in random.integers(1, 1000, (3, 2)).tolist():
        payoff = {"tp": tp, "fp": -fp, "fn": 0}
        for cell, amount in payoff.items():
            page.fill(f"[data-payoff={cell}]", str(amount))
        best = faircut.optimize(data, **asked, payoff=payoff)
        for button, profit in [("free", best.unconstrained_profit), ("limited", best.profit)]:
            page.click(f"[data-best={button}]")
            assert read_explorer(page)["profit"]["value"] == profit
    assert "too coarse" not in page.inner_text("#explorer")


def test_the_page_says_when_it_may_lack_the_best_threshold(open_report):
    data = synthetic(size=4000, places=6)
    page = open_report(faircut.audit(data, **COLUMNS, payoff={"tp": "amount", "fp": -900}))
    page.fill("[data-payoff=fp]", "-500")
    assert "too coarse" in page.inner_text("#best")


def test_the_opening_picture_shows_the_thresholds_that_the_limits_rule_out(open_report):
    best = faircut.optimize(DATA, **COLUMNS, payoff=PAYOFF, require="impact_ratio=0.7", folds=0)
    assert "Ruled out by the limits" in open_report(best).inner_text(".opening")
    points = best.chart("profit").to_dict()["datasets"].popitem()[1]
    kept = {point["x"] for point in points if point["series"] > 0 and point["joined"]}
    for point in [point for point in points if point["series"] == 0][::20]:
        audit = faircut.audit(DATA, **COLUMNS, threshold=point["x"], require="impact_ratio=0.7")
        assert audit.to_dict()["requirements"][0]["met"] == (point["x"] in kept)
    free = faircut.optimize(DATA, **COLUMNS, payoff=PAYOFF, folds=0)
    assert "Ruled out" not in open_report(free).inner_text(".opening")


def test_the_table_of_gaps_is_about_the_columns_that_the_limits_name():
    asked = COLUMNS | {"group": ["g", "c"], "payoff": PAYOFF}
    prices = faircut.compare(DATA, **asked, require="each:impact_ratio=0.5", strategy="single")
    free = prices.to_dict()["policies"][0]
    columns = faircut.audit(DATA, **asked, threshold=free["threshold"]).to_dict()["attributes"]
    worst = min(column["criteria"]["impact_ratio"]["value"] for column in columns)
    table = format(prices, "all").partition("The gaps that each policy leaves")[2]
    assert f"{worst:.3f}" in table
    assert f"{free['gaps']['impact_ratio']:.3f}" not in table
