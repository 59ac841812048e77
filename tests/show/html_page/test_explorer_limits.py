"""The explorer knows the report's limits, keeps the reader's work and refuses bad numbers."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from pages import (
    COLUMNS,
    PAYOFF,
    download,
    observed_verdict,
    read_explorer,
    synthetic,
    type_threshold,
)

import faircut

pytestmark = pytest.mark.usefixtures("without_price_curves")

DATA = synthetic(places=2)
LOANS = {"label": "repaid", "score": "score", "group": "region", "payoff": {"tp": 200, "fp": -1000}}


@pytest.fixture(scope="module")
def demo(loans_bytes, tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "loans.csv"
    path.write_bytes(loans_bytes)
    return faircut.optimize(path, **LOANS, require="impact_ratio=0.8", folds=0)


def counted(selected, among, **options):
    """An audit of groups with so many people selected, among so many."""
    names = list("abcd"[: len(among)])
    rows = {
        "g": names * 2,
        "s": [1] * len(among) + [0] * len(among),
        "n": [*selected, *np.subtract(among, selected)],
    }
    return faircut.audit(rows, score="s", group="g", count="n", threshold=1, **options)


def preset(page, row, title):
    return page.get_by_role("group", name=row, exact=True).locator("button", has_text=title)


def test_each_preset_says_whether_it_keeps_the_limit_and_a_miss_warns_first(open_report, demo):
    page, downloads, verdicts = open_report(demo), [], set()
    page.on("download", lambda started: downloads.append(started))
    for button in page.locator("[data-preset]").all():
        button.dispatch_event("click")
        shown = read_explorer(page)
        is_met = shown["criteria"]["impact_ratio"]["value"] >= 0.8
        assert ("✓ Meets your limit" if is_met else "✗ Breaks your limit") in button.inner_text()
        assert shown["limits"][0]["line"].startswith("✓ Met" if is_met else "✗ Not met")
        verdicts.add(is_met)
    assert verdicts == {True, False}

    preset(page, "One threshold", "Most profit").click()
    page.click("#download")
    warning = page.inner_text("#download-warning")
    assert "This policy breaks a limit." in warning
    assert "Impact ratio, at least 0.8 (0.728)" in warning
    page.keyboard.press("Enter")  # The focus is on "Go back".
    assert not page.is_visible("#download-warning")
    preset(page, "This report", "Recommended").click()
    with page.expect_download():
        page.click("#download")
    assert len(downloads) == 1


@pytest.mark.parametrize(
    ("selected", "among", "limit", "line"),
    [
        ((5503, 5000), (10_000, 10_000), "demographic_parity=0.05", "✗ Not met .* 5.03 points"),
        ((55, 50), (100, 100), "demographic_parity=0.05", "✓ Met .* 5.0 points"),
        ((79_999, 10**5), (10**6, 10**6), "impact_ratio=0.8", "✗ Not met .* 0.79999 "),
        ((8 * 10**9 - 1, 10**10), (10**11,) * 2, "impact_ratio=0.8", "✗ Not met .* 0.7999999999 "),
    ],
)
def test_rounding_never_makes_a_miss_look_like_a_pass(open_report, selected, among, limit, line):
    page = open_report(counted(selected, among, require=limit))
    start, _, figure = line.partition(" .*")
    shown = read_explorer(page)["limits"][0]["line"]
    assert shown.startswith(start)
    assert figure in shown


def test_halves_round_as_they_do_in_the_rest_of_the_report(open_report):
    audit = counted((1, 3, 49, 3), (16, 16, 400, 2000))
    tracks = read_explorer(open_report(audit))["tracks"][1:]
    rates = [track["rates"]["selection_rate"]["text"] for track in tracks]
    assert rates[:3] == ["6.2%", "18.8%", "12.2%"]
    assert all(f" {rate}" in format(audit, "all") for rate in rates)


def test_a_floor_a_capacity_a_budget_and_a_guarantee_are_all_shown(open_report, tmp_path):
    limits = {"require": "fnr_max=0.9", "capacity": 0.4, "budget": {"amount": 150_000}}
    result = faircut.optimize(DATA, **COLUMNS, payoff={"tp": 1}, **limits, guarantee=0.8, folds=0)
    page = open_report(result)
    rate, capacity, budget = (limit["line"] for limit in read_explorer(page)["limits"])
    assert "✓ Met Highest false negative rate" in rate
    assert "(at most 240 people (40%))" in capacity
    assert "(at most 150,000)" in budget
    best = preset(page, "One threshold", "Most profit").inner_text()
    assert "within the capacity and the budget only" in best
    assert "A threshold that you move has no guarantee" in page.inner_text("#explorer")
    assert json.loads(download(page, tmp_path / "p.json").read_text())["guarantee"] == 0.8
    type_threshold(page, "everybody")
    assert page.inner_text("#verdict") == "✗ Breaks 2 of your 3 limits"
    assert "guarantee" not in json.loads(download(page, tmp_path / "p.json").read_text())


def test_an_audit_of_the_top_share_shows_its_capacity(open_report):
    page = open_report(faircut.audit(DATA, score="s", group="g", capacity=100))
    assert read_explorer(page)["limits"][0]["line"].startswith("✓ Met Capacity")
    page.locator(".handle").first.press("ArrowLeft")
    assert read_explorer(page)["limits"][0]["line"].startswith("✗ Not met Capacity")


SHARES = {"p": DATA["w"] / 3, "q": 1 - DATA["w"] / 3}


@pytest.mark.parametrize(
    ("options", "verdicts"),
    [
        ({"require": "auc_gap=0.9"}, ["unchecked"]),
        ({"require": "adjusted:impact_ratio=0.1", "given": "c"}, ["unchecked"]),
        (
            {"require": "each:impact_ratio=0.1", "membership": {"m": ["p", "q"]}},
            ["met", "unchecked"],
        ),
        (
            {"require": "impact_ratio=0.1", "membership": {"m": ["p", "q"]}, "group": None},
            ["unchecked"],
        ),
        ({"require": "ppv_min=0", "threshold": 2}, ["open"]),
    ],
)
def test_a_limit_that_cannot_be_judged_never_looks_met(open_report, tmp_path, options, verdicts):
    audit = faircut.audit(DATA | SHARES, **COLUMNS | options)
    page = open_report(audit)
    type_threshold(page, "nobody" if verdicts == ["open"] else "0.6")
    shown = read_explorer(page)
    assert [limit["verdict"] for limit in shown["limits"]] == verdicts
    assert shown["limits"][-1]["line"].startswith("? ")
    assert page.text_content("#verdict").startswith("? ")
    assert sum(cell["value"] for cell in shown["tracks"][0]["cells"].values()) == 600
    page.click("#download")
    assert "This policy may break a limit." in page.inner_text("#download-warning")
    decided = faircut.Policy.load(download(page, tmp_path / "p.json")).predict(score=DATA["s"])
    assert decided.sum() == sum(shown["tracks"][0]["cells"][it]["value"] for it in ("tp", "fp"))


@pytest.mark.parametrize(
    "options",
    [
        {"require": "adjusted:impact_ratio=0.75", "given": "c"},
        {"require": "impact_ratio=0.75", "membership": {"m": ["p", "q"]}, "group": None},
    ],
    ids=["adjusted", "membership"],
)
def test_presets_have_the_verdicts_that_the_page_cannot_work_out(open_report, tmp_path, options):
    share = np.where(np.array(DATA["g"]) == "a", 0.9, 0.2)
    data, options = DATA | {"p": share, "q": 1 - share}, COLUMNS | options | {"payoff": PAYOFF}
    page, verdicts = open_report(faircut.audit(data, **options)), set()
    for button in page.locator("[data-preset]", has_text=re.compile("Most profit|Impact")).all():
        button.click()
        (limit,) = read_explorer(page)["limits"]
        policy = download(page, tmp_path / "p.json")
        (check,) = faircut.audit(data, **options, policy=policy).to_dict()["requirements"]
        assert limit["value"] == pytest.approx(check["value"])
        assert limit["verdict"] == observed_verdict(check)
        assert button.locator(".verdict").get_attribute("data-verdict") == limit["verdict"]
        verdicts.add(limit["verdict"])
    assert len(verdicts) > 1
    assert "broken" in verdicts


def test_the_usual_gaps_are_those_of_each_column_and_not_of_few_people(open_report):
    data = DATA | {"c": [c if row < 60 else None for row, c in enumerate(DATA["c"])]}
    page = open_report(faircut.audit(data, **COLUMNS | {"group": ["g", "c"]}))
    assert "the worst by g or by c." in page.inner_text(".readout")
    columns = faircut.audit(data, **COLUMNS | {"group": ["g", "c"]}).to_dict()["attributes"]
    shown = read_explorer(page)["criteria"]
    for name, worst in [("impact_ratio", min), ("equalized_odds", max)]:
        expected = worst(column["criteria"][name]["value"] for column in columns)
        assert shown[name]["value"] == pytest.approx(expected)
    criteria = page.inner_text("#criteria")
    assert criteria.index("By g alone") < criteria.index("their gaps cover 60 of the 600 people")


def test_a_gap_is_undefined_where_the_audit_says_so(open_report):
    two = synthetic(("a", "b"), places=2)
    audit = faircut.audit(two | {"y": two["y"] & (np.array(two["g"]) == "a")}, **COLUMNS)
    assert audit.to_dict()["criteria"]["equalized_odds"]["value"] is None
    shown = read_explorer(open_report(audit))["criteria"]["equalized_odds"]
    assert shown == {"value": None, "text": "undefined"}


@pytest.mark.parametrize(("reverse", "moved"), [(False, "8"), (True, "7")])
def test_a_typed_threshold_between_whole_scores_selects_whom_it_would(open_report, reverse, moved):
    data = DATA | {"s": np.ceil(10 * DATA["s"])}
    options = {"score": "s", "group": "g", "reverse": reverse}
    page = open_report(faircut.audit(data, **options, threshold=5))
    for typed in (7.2, 7.8):
        type_threshold(page, str(typed))
        track = read_explorer(page)["tracks"][0]
        audit = faircut.audit(data, **options, threshold=typed).to_dict()
        assert track["threshold"] == moved
        assert track["cells"]["fp"]["value"] == audit["overall"]["selected"]


@pytest.mark.parametrize(
    "options",
    [
        {"score": "0.5*s + w/10", "min_group_size": 7},
        {"rank_by": "value"},
        {"rank_by": "return", "budget": {"amount": 90_000}, "segment": "c"},
    ],
    ids=["formula", "value", "return"],
)
def test_a_download_keeps_the_formula_the_ranking_and_the_options(open_report, tmp_path, options):
    rows, money = pd.DataFrame(DATA), {"tp": "0.4*amount", "fp": "-0.5*amount"}
    result = faircut.optimize(rows, **COLUMNS | options, payoff=money, folds=0, time_limit=1)
    page, fitted = open_report(result), result.policy.to_dict()
    written = json.loads(download(page, tmp_path / "p.json").read_text())
    assert written == {key: fitted[key] for key in fitted.keys() - {"fitted", "baseline"}}
    page.locator(".handle:visible").nth(0).press("PageDown")
    shown, decided = read_explorer(page), faircut.apply(download(page, tmp_path / "p.json"), rows)
    earned = np.where(rows.y, 0.4, -0.5) * rows.amount
    assert shown["profit"]["value"] == pytest.approx(earned @ decided["decision"])
    assert ("expected" in page.inner_text("#explorer .intro")) == ("rank_by" in options)


def test_the_best_threshold_of_many_scores_is_exact_or_marked(open_report):
    data = synthetic(("a", "b"), size=70_000, places=12)
    page = open_report(faircut.audit(data, **COLUMNS, payoff=PAYOFF))
    for row, strategy in (("One threshold", "single"), ("One for each group", "per-group")):
        best = faircut.optimize(data, **COLUMNS, payoff=PAYOFF, strategy=strategy, folds=0)
        button = preset(page, row, "Most profit")
        button.click()
        is_best = read_explorer(page)["profit"]["value"] == best.to_dict()["profit"]
        assert is_best or (strategy != "single" and "not proven the best" in button.inner_text())


def test_payoffs_are_read_or_refused_and_unlight_the_presets(open_report):
    page = open_report(faircut.audit(DATA, **COLUMNS, payoff={"tp": 1}))
    preset(page, "One threshold", "Most profit").click()
    positives = read_explorer(page)["profit"]["value"]
    assert page.locator("[aria-pressed=true]").count() == 1
    page.fill("[data-payoff=tp]", "0,5")
    assert read_explorer(page)["profit"]["value"] == positives / 2
    assert page.locator("[data-preset][aria-pressed=true]").count() == 0
    for typed in ("", "1,000", "5 euros", "1e999"):
        page.fill("[data-payoff=tp]", typed)
        assert read_explorer(page)["profit"]["text"] == "undefined"
        assert page.inner_text("#payoff-problem").startswith("Cannot read")


def test_switching_modes_loses_no_threshold(open_report):
    page = open_report(faircut.optimize(DATA, **COLUMNS, segment="c", folds=0))
    by_segment = read_explorer(page)
    page.check("#by-group")
    type_threshold(page, "0.31", track=3)
    by_group = read_explorer(page)
    page.uncheck("#by-group")
    type_threshold(page, "0.9")
    for switch, before in (("#by-group", by_group), ("#by-segment", by_segment)):
        page.check(switch)
        assert read_explorer(page) == before
    page.uncheck("#by-segment")
    assert read_explorer(page)["tracks"][0]["threshold"] == "0.9"


_IS_ON_TOP = """(element) => {
  const box = element.getBoundingClientRect();
  const found = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  return element.contains(found);
}"""


def test_on_a_phone_the_result_stays_in_view_and_hides_no_focused_control(open_report, demo):
    page = open_report(demo, width=390, has_touch=True)
    page.set_viewport_size({"width": 390, "height": 664})
    page.locator("[data-preset]").last.tap()
    assert page.locator("#profit").evaluate(_IS_ON_TOP)
    assert page.locator("[data-limit] .verdict").evaluate(_IS_ON_TOP)
    page.locator(".handle").last.focus()
    for _ in range(16):
        page.keyboard.press("Shift+Tab")
        page.evaluate("() => new Promise(requestAnimationFrame)")
        assert page.locator(":focus").evaluate(_IS_ON_TOP)
    with page.expect_download():
        page.tap("#download")
