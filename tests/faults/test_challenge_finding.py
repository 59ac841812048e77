"""`challenge` seeks less disparity, in the measure that was named, and says what it found."""

import numpy as np
import pandas as pd
import pytest
from commands import command
from scipy.special import expit

import faircut

LENDER = {"label": "y", "score": "s", "group": "g", "payoff": "tp=1,fp=-3"}


def applicants(seed=0, size=8000):
    """Group B is marked down by `s`, and less so by `better`."""
    random = np.random.default_rng(seed)
    behind, band = random.random(size) < 0.4, random.integers(0, 2, size)
    merit = random.normal(1.8, 1.5, size) - 0.4 * behind
    rows = {"g": np.where(behind, "B", "A"), "band": band, "y": random.random(size) < expit(merit)}
    rows["s"] = expit(merit - 0.7 * behind + random.normal(0, 0.6, size)).round(3)
    rows["better"] = expit(merit + random.normal(0, 0.3, size)).round(3)
    return pd.DataFrame(rows)


def ratio(rows, selected, by="g"):
    rates = selected.groupby(rows[by]).mean()
    return rates.min() / rates.max()


def said(result):
    return " ".join(str(result).split())


def test_a_limit_that_is_kept_today_is_no_licence_for_more_disparity():
    rows = applicants()
    today = ratio(rows, rows.s >= 0.5)
    assert ratio(rows, rows.s >= faircut.optimize(rows, **LENDER).policy.threshold) < today
    result = faircut.challenge(rows, **LENDER, threshold=0.5, require="impact_ratio=0.7")
    assert result.to_dict()["candidates"][0]["impact_ratio"] >= today
    assert 'ratio for "B" falls' not in said(result)


def test_a_limit_beyond_the_tolerance_gives_the_closest_policy_and_its_price(tmp_path):
    rows = applicants()
    rows.to_csv(tmp_path / "rows.csv", index=False)
    line = f"challenge {tmp_path}/rows.csv --label y --score s --group g --payoff tp=1,fp=-3"
    line += f" --threshold 0.8 --require air=0.9 --tolerance 1% --save {tmp_path}/p.json"
    finished, found = command(line), command(f"{line} --json").json
    assert (finished.code, finished.out[:8]) == (0, "Partial:")
    assert (found["finding"], found["closest"], found["policy"]) == ("partial", "s", None)
    assert not (tmp_path / "p.json").exists()
    cuts = [rows.s >= threshold for threshold in rows.s.unique()]
    every = [((4 * rows.y - 3) @ chosen, ratio(rows, chosen)) for chosen in cuts]
    nearest = max(reached for profit, reached in every if profit >= found["least_profit"])
    assert found["candidates"][0]["disparity"] == pytest.approx(nearest)
    price = max(profit for profit, reached in every if reached >= 0.9)
    assert f"falls from {found['today']['profit']:,.0f} to {price:,}" in " ".join(
        finished.out.split()
    )


@pytest.mark.parametrize("reference", [None, ["A", "0"]])
def test_without_a_limit_each_column_is_compared_alone(reference):
    rows = applicants()
    rows.loc[rows.g == "B", "band"] = None  # No intersection holds anybody of B.
    options = LENDER | {"group": ["g", "band"], "reference": reference}
    found = faircut.challenge(rows, **options, threshold=0.8).to_dict()
    assert [scope["by"] for scope in found["compared"]] == [["g"], ["band"]]
    assert [scope["reference"] for scope in found["compared"]] == (reference or [None, None])
    assert found["today"]["disparity"] == pytest.approx(ratio(rows, rows.s >= 0.8))
    assert found["finding"] == "found"


def test_more_candidates_do_not_hide_the_best():
    rows = applicants()
    rows["s"] = rows.s - 0.3 * rows.band
    noise = np.random.default_rng(1).normal(0, 0.05, (6, len(rows)))
    copies = {f"copy{at}": rows.s + column for at, column in enumerate(noise)}
    options = {"threshold": 0.75, "require": "air=0.8", "segment": "band", "folds": 2}
    result = faircut.challenge(rows.assign(**copies), **LENDER, **options, challenger=list(copies))
    assert result.recommended == "s by band"


def test_a_gap_is_the_headline_and_is_not_closed_by_levelling_down():
    rows = applicants()
    options = LENDER | {"require": "equal_opportunity=0.06", "threshold": 0.8}
    result = faircut.challenge(rows, **options)
    rates = [
        (rows.s >= cut)[rows.y].groupby(rows.g).mean() for cut in (0.8, result.policy.threshold)
    ]
    before, after = (f"{100 * (rate.A - rate.B):.1f}" for rate in rates)
    assert f'opportunity gap for "B" falls from {before} points to {after[:2]}' in said(result)
    assert "impact ratio" not in said(result).lower()
    # Where a mistake costs this much, the cheapest way to close the gap is to refuse nearly all.
    strict = faircut.challenge(rows, **options | {"payoff": "tp=1,fp=-40", "threshold": 0.95})
    assert (strict.policy, strict.to_dict()["candidates"][0]["reason"]) == (None, "levels_down")


def test_intervals_stay_possible_and_the_chart_has_every_curve(tmp_path):
    rows = applicants(size=1500)
    rows["weak"] = rows.s + np.random.default_rng(2).normal(0, 0.4, len(rows))
    options = {"threshold": 0.97, "challenger": "weak", "require": "air=0.99", "tolerance": 0.01}
    result = faircut.challenge(rows, **LENDER | {"payoff": "tp=1,fp=-60"}, **options)
    found = result.to_dict()
    for candidate in found["candidates"]:
        change = candidate["held_out"]["simultaneous"]["impact_ratio_difference"]
        ends = [found["today"]["impact_ratio"] + change[end] for end in ("low", "high")]
        assert -1e-9 <= ends[0] <= ends[1] <= 1 + 1e-9
    assert result.policy is None
    result.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Net gain" not in page
    assert "Limit, 0.99" in page
    assert page.count("<polyline") + page.count("<path") >= 4


def test_a_better_score_that_earns_most_by_refusing_more_is_kept_from_levelling_down():
    rows = applicants()
    today, behind = rows.s >= 0.45, rows.g == "B"
    best = faircut.optimize(rows, **LENDER | {"score": "better"}, folds=0).policy.threshold
    assert (rows.better >= best)[behind].sum() < today[behind].sum()
    options = {"threshold": 0.45, "require": {"impact_ratio": ratio(rows, today) + 0.005}}
    result = faircut.challenge(rows, **LENDER, **options, challenger="better")
    assert result.recommended == "better"
    assert (rows.better >= result.policy.threshold)[behind].sum() > today[behind].sum()


def test_a_gap_in_precision_is_swept_with_one_threshold_beside_segments():
    options = {"threshold": 0.8, "segment": "band", "challenger": "better", "folds": 2}
    result = faircut.challenge(applicants(), **LENDER, **options, require="predictive_parity=0.1")
    statuses = [candidate["status"] for candidate in result.to_dict()["candidates"]]
    assert statuses == ["optimal", "not_tried"] * 2
    assert result.finding != "not_found"
    assert "Only one threshold for everybody was tried" in said(result)


LIMITS = [{}, {"impact_ratio": 0.6}, {"impact_ratio": 0.85}, {"equal_opportunity": 0.1}]


@pytest.mark.parametrize("limits", LIMITS, ids=str)
def test_a_recommendation_never_has_more_disparity_and_keeps_every_limit(limits):
    found = 0
    for seed in range(8):
        rows, random = applicants(seed, 2500), np.random.default_rng(seed)
        ceiling, tolerance = random.uniform(0.08, 0.16), random.choice([None, 0, 0.05])
        own = {"require": {"overall:bad_rate_max": ceiling}, "folds": 0}
        today = faircut.optimize(rows, **LENDER, **own, segment="band" if seed % 2 else None).policy
        options = {"require": limits or None, "tolerance": tolerance, "folds": 2}
        policy = faircut.challenge(rows, policy=today, challenger="better", **options).policy
        if policy is None:
            continue
        found += 1
        before, after = (faircut.apply(each, rows).decision == 1 for each in (today, policy))
        assert 1 - rows.y[after].mean() <= ceiling + 1e-9
        assert after[rows.g == "B"].sum() > before[rows.g == "B"].sum()
        if "equal_opportunity" in limits:
            old, new = (np.ptp(each[rows.y].groupby(rows.g).mean()) for each in (before, after))
            assert new <= min(old, 0.1) + 1e-9
        else:
            floor = max(ratio(rows, before), limits.get("impact_ratio", 0))
            assert ratio(rows, after) >= floor - 1e-9
    assert found >= 3


def test_a_challenger_that_runs_backwards_leaves_the_search_open(tmp_path):
    random = np.random.default_rng(0)
    group, merit = random.choice(["A", "B"], 10_000), random.normal(1, 1.5, 10_000)
    chance = 1 / (1 + np.exp(-merit))
    marked = 1 / (1 + np.exp(0.7 * (group == "B") - random.normal(merit, 0.5)))
    rows = {"g": group, "y": random.random(10_000) < chance, "s": marked, "risk": 1 - chance}
    pd.DataFrame(rows).round(3).to_csv(tmp_path / "rows.csv", index=False)
    line = f"challenge {tmp_path}/rows.csv --label y --score s --group g --payoff tp=1,fp=-2"
    line += " --tolerance 0"

    assert command(f"{line} --json").json["finding"] == "not_found"
    found = command(f"{line} --challenger risk --json").json
    assert (found["finding"], found["candidates"][1]["reason"]) == ("inconclusive", "not_judged")
    finished = command(f"{line} --challenger risk")
    assert (finished.code, finished.out[:12]) == (0, "Inconclusive")
    assert "had no fair trial" in " ".join(finished.out.split())
    assert command(f"{line} --challenger 1-risk --json").json["finding"] == "found"


@pytest.mark.parametrize("adverse", [False, True])
def test_a_limit_that_only_one_decision_for_all_keeps_finds_nothing(adverse):
    random, group = np.random.default_rng(0), np.repeat(["a", "b"], 500)
    score = np.where(group == "a", random.uniform(0.7, 1, 1000), random.choice([0.3, 0.8], 1000))
    good = random.random(1000) < score
    asked = {"label": good, "score": score, "payoff": "tp=200,fp=-400", "threshold": 0.65}
    if adverse:
        asked = {"label": ~good, "score": 1 - score, "payoff": "tn=200,fn=-400", "threshold": 0.35}
    found = faircut.challenge(**asked, group=group, adverse=adverse, require="impact_ratio=0.8")
    assert found.finding != "found"
    assert found.policy is None
