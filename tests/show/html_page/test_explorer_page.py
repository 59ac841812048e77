"""The explorer in a real browser, against audits of the same data."""

import csv
import json

import numpy as np
import pytest
from pages import (
    COLUMNS,
    PAYOFF,
    assert_agrees,
    download,
    drag,
    read_explorer,
    synthetic,
    type_threshold,
)
from sizes import bin_scores
from tables import as_csv

import faircut

pytestmark = pytest.mark.usefixtures("without_price_curves")

PLAIN = synthetic()
WITH_UNKNOWN = PLAIN | {"g": [None if row % 10 == 0 else g for row, g in enumerate(PLAIN["g"])]}
PER_ROW = {"tp": "0.2*amount", "fp": "-amount", "fn": -2, "tn": "0.01*amount"}
CASES = {
    "plain": (PLAIN, {}),
    "reverse and adverse": (
        PLAIN | {"s": (1 - PLAIN["s"]).round(3)},
        {"reverse": True, "adverse": True},
    ),
    "counts": (PLAIN, {"count": "w"}),
    "weights and per-row money": (PLAIN, {"weight": "w", "payoff": PER_ROW}),
    "float32": (PLAIN | {"s": PLAIN["s"].round(2).astype(np.float32)}, {}),
    "unknown groups": (WITH_UNKNOWN, {"payoff": PER_ROW, "reverse": True}),
    "deciles": (PLAIN | {"s": np.ceil(10 * PLAIN["s"])}, {"threshold": 5}),
    "skewed": (PLAIN | {"s": PLAIN["s"] ** 40}, {}),
    "a freed group": (PLAIN | {"g": ["tiny"] * 5 + PLAIN["g"][5:]}, {"min_group_size": 20}),
    "no outcomes": (PLAIN, {"label": None, "payoff": None}),
    "blank outcomes": (
        PLAIN | {"y": np.where((PLAIN["s"] < 0.3) | (PLAIN["amount"] % 3 < 1), np.nan, PLAIN["y"])},
        {"payoff": PER_ROW},
    ),
    "no groups": (PLAIN, {"group": None}),
}


def threshold_shown(shown, reverse):
    far = -1e30 if reverse else 1e30
    text = shown["tracks"][0]["threshold"]
    return {"nobody": far, "everybody": -far}.get(text) or float(text)


def move_about(page):
    """Moves the threshold in each way there is, and yields what the page then shows."""
    yield read_explorer(page)
    for share in (0.31, 0.77):
        drag(page, share)
        yield read_explorer(page)
    for key in ("ArrowLeft", "PageDown", "Home", "End"):
        page.keyboard.press(key)
        yield read_explorer(page)
    type_threshold(page, "0.82")
    yield read_explorer(page)


@pytest.mark.parametrize("case", CASES)
def test_the_page_equals_an_audit_at_the_threshold_it_shows(open_report, tmp_path, case):
    data, changes = CASES[case]
    options = {**COLUMNS, "payoff": PAYOFF, "threshold": 0.4321, **changes}
    page = open_report(faircut.audit(data, **options))
    visited = []
    for shown in move_about(page):
        visited.append(threshold_shown(shown, options.get("reverse")))
        audit = faircut.audit(data, **options | {"threshold": visited[-1]})
        assert_agrees(shown, audit)
    assert visited[0] == options["threshold"]
    assert visited[5] < visited[4] < visited[3] < visited[2] < visited[6]
    assert visited[1] < visited[2]
    policy = download(page, tmp_path / "policy.json")
    decided = faircut.Policy.load(policy).predict(score=data["s"])
    people = data["w"] if {"count", "weight"} & set(changes) else 1
    assert (decided * people).sum() == pytest.approx(audit.to_dict()["overall"]["selected"])


def test_a_binned_tally_offers_only_thresholds_that_are_exact_on_the_rows(
    open_report, monkeypatch, tmp_path
):
    data = synthetic(size=6000, places=9)
    options = {**COLUMNS, "payoff": PER_ROW}
    as_csv(data, tmp_path / "t.csv")
    with monkeypatch.context() as patch:
        bin_scores(patch, above=100, most_levels=800)
        binned = faircut.tally(tmp_path / "t.csv", **options)
    assert binned.binned
    page = open_report(faircut.audit(binned, payoff=PER_ROW))
    for shown in move_about(page):
        assert_agrees(
            shown, faircut.audit(data, **options, threshold=threshold_shown(shown, False))
        )


def test_typing_snaps_visibly_and_refuses_what_it_cannot_read(open_report):
    page = open_report(faircut.audit(PLAIN, **COLUMNS))
    for typed, threshold, said in [
        ("0,6", "0.6", ""),
        (" 70% ", "0.7", ""),
        ("0.650001", "0.65", "Moved to 0.65"),
        ("1,234", "0.65", "Cannot read"),
        ("", "0.65", "Cannot read"),
        ("7", "nobody", "Moved to nobody"),
        ("Everybody", "everybody", ""),
    ]:
        type_threshold(page, typed)
        track = read_explorer(page)["tracks"][0]
        assert track["threshold"] == threshold
        assert track["message"].startswith(said) if said else not track["message"]


def test_a_tap_moves_the_threshold_on_a_phone(open_report):
    page = open_report(faircut.audit(PLAIN, **COLUMNS), width=390, has_touch=True)
    bars = page.locator(".bars").nth(1)
    bars.tap(position={"x": 0.25 * bars.bounding_box()["width"], "y": 20})
    shown = read_explorer(page)
    assert threshold_shown(shown, False) == pytest.approx(0.25, abs=0.05)
    assert_agrees(shown, faircut.audit(PLAIN, **COLUMNS, threshold=threshold_shown(shown, False)))


def test_edited_payoffs_change_the_profit_and_say_what_they_do_not(open_report):
    page = open_report(faircut.audit(PLAIN, **COLUMNS, payoff=PER_ROW))
    before = read_explorer(page)
    assert not page.is_visible("#edited")
    page.fill("[data-payoff=fn]", "-40.5")
    shown = read_explorer(page)
    audit = faircut.audit(PLAIN, **COLUMNS, payoff=PER_ROW | {"fn": -40.5})
    assert_agrees(shown, audit)
    assert shown["profit"]["text"] == f"{audit.overall.profit.value:,.2f}".removesuffix(".00")
    assert "original payoffs" in page.inner_text("#edited")
    page.click("#restore")
    assert read_explorer(page) == before


def test_group_thresholds_download_as_a_policy_that_apply_follows(open_report, tmp_path):
    data = tmp_path / "rows.csv"
    with data.open("w", newline="") as file:
        rows = zip(*(WITH_UNKNOWN[name] for name in "ysg"), strict=True)
        csv.writer(file).writerows([list("ysg"), *rows])
    options = {**COLUMNS, "payoff": PAYOFF}
    page = open_report(faircut.optimize(data, **options, require="impact_ratio=0.8", folds=0))
    assert not page.is_visible("#legal")
    page.check("#by-group")
    assert "unlawful" in page.inner_text("#legal")
    for track, typed in enumerate(["0.3", "0.55", "nobody", "0.9"], start=1):
        type_threshold(page, typed, track)
    shown = read_explorer(page)
    policy = download(page, tmp_path / "policy.json")
    assert "--fallback" in page.inner_text("#how-to-apply")

    content = json.loads(policy.read_text())
    assert [rule["threshold"] for rule in content["groups"]] == [0.3, 0.55, "nobody"]
    assert content["threshold"] == 0.9
    assert not {"fitted", "guarantee"} & set(content)
    assert content["requirements"] == {"impact_ratio": 0.8}
    assert_agrees(shown, faircut.audit(data, policy=policy, payoff=PAYOFF, fallback=True))
    faircut.apply(policy, data, out=tmp_path / "decided.csv", fallback=True)
    with (tmp_path / "decided.csv").open() as file:
        selected = sum(row["decision"] == "1" for row in csv.DictReader(file))
    assert selected == sum(shown["tracks"][0]["cells"][cell]["value"] for cell in ("tp", "fp"))


@pytest.mark.parametrize("strategies", ["single,per-group,randomized", "randomized"])
def test_each_preset_earns_what_the_comparison_says(open_report, tmp_path, strategies):
    options = {"payoff": PAYOFF, "require": "equalized_odds=0.02", "capacity": 0.4}
    result = faircut.compare(WITH_UNKNOWN, **COLUMNS, **options, strategy=strategies.split(","))
    page = open_report(result)
    rows = {
        "single": "One threshold",
        "per-group": "One for each group",
        "randomized": "Randomized",
    }
    for compared in result.to_dict()["policies"]:
        row = page.get_by_role("group", name=rows[compared["strategy"]], exact=True)
        row.get_by_text("Equalized odds" if compared["criterion"] else "Most profit").click()
        shown = read_explorer(page)
        assert shown["profit"]["value"] == pytest.approx(compared["profit"])
    assert any("Drawn by lot" in track["message"] for track in shown["tracks"])
    policy = download(page, tmp_path / "policy.json")
    assert_agrees(shown, faircut.audit(WITH_UNKNOWN, policy=policy, payoff=PAYOFF, fallback=True))


def test_the_explorer_opens_on_an_audited_policy_of_fewer_columns(open_report):
    policy = faircut.optimize(PLAIN, **COLUMNS, strategy="per-group", folds=0).policy
    audit = faircut.audit(PLAIN, policy=policy, group=["c", "g"], payoff=PAYOFF)
    assert_agrees(read_explorer(open_report(audit)), audit)


def test_with_too_many_groups_the_totals_still_count_everybody(open_report):
    data = synthetic([f"g{number}" for number in range(70)], size=2000)
    page = open_report(faircut.audit(data, **COLUMNS, payoff=PAYOFF))
    type_threshold(page, "0.7")
    shown = read_explorer(page)
    shown |= {"tracks": shown["tracks"][:1], "criteria": {}}
    assert_agrees(shown, faircut.audit(data, **COLUMNS, payoff=PAYOFF, threshold=0.7))
    assert "These gaps cover 60 groups" in page.inner_text("#explorer")


def test_compas_shows_the_published_table(open_report, reference):
    options = {"label": "two_year_recid", "score": "decile_score", "group": "race"}
    page = open_report(faircut.audit(reference / "compas.csv", **options, threshold=4))
    page.locator(".handle").first.press("ArrowRight")
    african_american = read_explorer(page)["tracks"][1]
    assert african_american["threshold"] == "5"
    cells = {name: cell["text"] for name, cell in african_american["cells"].items()}
    assert cells == {"tn": "990", "fp": "805", "fn": "532", "tp": "1,369"}
