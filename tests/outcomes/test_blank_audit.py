"""audit when some outcomes are blank, against every way of filling them in."""

import itertools
import math

import numpy as np
import pytest
from blank_problems import BOOKED, csv_file
from sizes import bin_scores, read_in_batches, sum_batches
from small_problems import RATES
from tables import FILES, FRAMES, loans
from trials import trials

import faircut
from faircut import InputError

COLUMNS = {"label": "good", "score": "score", "count": "n", "group": "race"}
either_way = pytest.mark.parametrize("drop_missing", [False, True])


@pytest.fixture
def booked(tmp_path):
    return csv_file(tmp_path / "booked.csv", BOOKED)


def prose(result):
    return " ".join(str(result).split())


@either_way
def test_the_refused_count_in_the_impact_ratio(booked, drop_missing):
    result = faircut.audit(booked, **COLUMNS, require="impact_ratio=0.8", drop_missing=drop_missing)
    found = result.to_dict()
    assert (found["requirements"][0]["value"], result.verdict()) == (0.5, "fail")
    assert [(one["n"], one["outcomes_known"]) for one in found["groups"]] == [
        (1000, 400),
        (1000, 800),
    ]
    assert found["rows"]["dropped"] == 0
    assert "800 of the 2,000 people (40.0%) have no outcome in good" in prose(result)
    assert ("The blanks follow the decision" in prose(result)) == drop_missing


@either_way
@pytest.mark.parametrize("threshold", [0.5, 0.05])
def test_outcomes_known_only_for_the_selected_prove_no_equal_error_rates(
    booked, drop_missing, threshold
):
    name = "equal_opportunity" if threshold == 0.5 else "predictive_parity"
    asked = {"require": {name: 0.05}, "threshold": threshold, "drop_missing": drop_missing}
    result = faircut.audit(booked, **COLUMNS, **asked)
    (checked,) = result.to_dict()["requirements"]
    assert checked["value"] == 0
    assert checked["bounds"] == pytest.approx([0, 600 / 990 if threshold == 0.5 else 0.59])
    assert (result.verdict(), result.verdict(observed=True)) == ("inconclusive", "inconclusive")
    assert "more_rows" not in checked
    assert "With the blank outcomes it could be anything from 0" in prose(result)


def test_a_rate_that_the_blanks_cannot_move_still_passes(booked):
    result = faircut.audit(booked, **COLUMNS, require="predictive_parity=0.05,ppv_min=0.9")
    assert result.verdict() == "pass"


@pytest.mark.parametrize(
    "require", ["auc_min=0.1", "adjusted:equal_opportunity=0.1", "strata:equal_opportunity=0.1"]
)
def test_no_scope_or_metric_passes_on_the_known_alone(require):
    data = {
        "race": list("WWWBBB") * 2,
        "score": [0.9, 0.8, 0.1] * 4,
        "good": [1, 0, None] * 4,
        "n": [780, 200, 200, 390, 100, 600] * 2,
        "site": [1] * 6 + [2] * 6,
    }
    known = {
        name: [v for v, y in zip(cells, data["good"], strict=True) if y is not None]
        for name, cells in data.items()
    }
    asked = COLUMNS | {"threshold": 0.85, "given": "site", "require": require}
    assert faircut.audit(known, **asked).verdict() == "pass"
    assert faircut.audit(data, **asked).verdict() == "inconclusive"


def test_random_blanks_are_taken_as_random_only_when_asked():
    random = np.random.default_rng(0)
    score, group = random.random(20_000), random.integers(0, 2, 20_000)
    label = np.where(random.random(20_000) < 0.3, np.nan, random.random(20_000) < score)
    asked = {"label": label, "score": score, "group": group, "require": "equal_opportunity=0.05"}
    assert faircut.audit(**asked).verdict() == "inconclusive"
    result = faircut.audit(**asked, drop_missing=True)
    assert result.verdict() == "pass"
    assert "The blanks are taken to be random" in prose(result)


def test_blanks_that_follow_the_decision_in_opposite_ways_are_not_random():
    data = {
        "race": list("WWWWBBBB"),
        "score": [0.9, 0.9, 0.1, 0.1] * 2,
        "good": [1, None] * 4,
        "n": [900, 100, 100, 900, 100, 900, 900, 100],
    }
    found = faircut.audit(data, **COLUMNS, drop_missing=True).to_dict()
    assert found["blank_outcomes"]["treatment"] == "not_random"


def people(seed, rows=9):
    random = np.random.default_rng(seed)
    label = (random.random(rows) < 0.5).astype(float)
    return label, random.integers(0, 4, rows) / 4, random.permutation(np.arange(rows) % 3), random


def rates_of(label, selected):
    tp, fp, fn, tn = (int(np.sum((selected == d) & (label == y))) for d in (1, 0) for y in (1, 0))
    parts = {name: rate(tp, fp, fn, tn) for name, rate in RATES.items()}
    parts["base_rate"] = tp + fn, tp + fp + fn + tn
    parts["f1_negative"] = 2 * tn, 2 * tn + fp + fn
    parts["mcc"] = tp * tn - fp * fn, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    return {name: top / bottom for name, (top, bottom) in parts.items() if bottom}


def fillings(label, blank):
    for outcomes in itertools.product((0, 1), repeat=int(blank.sum())):
        filled = label.copy()
        filled[blank] = outcomes
        yield filled


def test_bounds_are_the_least_and_most_of_every_filling():
    checked = 0
    for seed in range(30):
        label, score, group, random = people(seed, 12)
        blank = random.permutation(12) < random.integers(1, 7)
        found = faircut.audit(
            label=np.where(blank, np.nan, label), score=score, group=group
        ).to_dict()
        for own, part in [
            (group >= 0, found["overall"]),
            *((group == at, one) for at, one in enumerate(found["groups"])),
        ]:
            every = [rates_of(one[own], score[own] >= 0.5) for one in fillings(label, blank)]
            known = rates_of(label[own & ~blank], score[own & ~blank] >= 0.5)
            for name in set().union(*every) - {"selection_rate", "rejection_rate"}:
                values, estimate = (
                    [one[name] for one in every if name in one],
                    part["metrics"][name],
                )
                assert estimate["value"] == pytest.approx(known.get(name)), (seed, name)
                expected = [min(values), max(values)] if blank[own].any() else None
                assert estimate.get("bounds") == pytest.approx(expected), (seed, name)
                checked += expected is not None
    assert checked > 750


@pytest.mark.parametrize("versus", ["all", "reference"])
@pytest.mark.parametrize("problems", [50, pytest.param(200, marks=pytest.mark.simulation)])
def test_a_requirement_is_met_exactly_when_every_filling_meets_it(versus, problems):
    seen = set()
    for seed in range(problems):
        label, score, group, random = people(seed, 24)
        blank = random.permutation(24) < 3
        rate = random.choice(["tpr", "fpr", "ppv", "npv", "accuracy", "f1"])
        kind = random.choice(["gap", "ratio", "min", "max"][: 4 if versus == "all" else 2])
        limit = {"gap": 0.5, "ratio": 0.3, "min": 0.25, "max": 0.75}[kind]
        values = []
        for filled in fillings(label, blank):
            rates = [
                rates_of(filled[group == at], score[group == at] >= 0.5).get(rate)
                for at in range(3)
            ]
            if not all(rates):
                break
            pairs = [sorted(pair) for pair in itertools.combinations(rates, 2)]
            pairs = pairs if versus == "all" else pairs[:2]
            ends = {"min": min(rates), "max": max(rates), "gap": max(b - a for a, b in pairs)}
            values.append((ends | {"ratio": min(a / b for a, b in pairs)})[kind])
        else:
            asked = {"require": {f"{rate}_{kind}": limit}, "versus": versus, "reference": 0}
            result = faircut.audit(
                label=np.where(blank, np.nan, label), score=score, group=group, **asked
            )
            (checked,) = result.to_dict()["requirements"]
            sign, (least, most) = 1 if kind in ("gap", "max") else -1, checked["bounds"]
            kept = [sign * (value - limit) < 1e-12 for value in values]
            assert (most, least)[sign < 0] == pytest.approx(sign * max(sign * it for it in values))
            assert least - 1e-12 <= min(values) <= max(values) <= most + 1e-12, seed
            assert (checked["met"] is True) == all(kept), seed
            assert checked["met"] is not False or not any(kept), seed
            seen.add(checked["met"])
    assert seen == {True, False, None}


def needing_no_outcome(result):
    found = result.to_dict()
    parts = [found["overall"], *found["groups"], *(g for s in found["strata"] for g in s["groups"])]
    names = "demographic_parity", "impact_ratio"
    return (
        [(one["n"], one["selected"], one["metrics"]["selection_rate"]) for one in parts],
        [(found["criteria"][name], found["conditional"][name]) for name in names],
        found["requirements"],
        found["score_criteria"]["independence"]["df"],
    )


@either_way
@pytest.mark.parametrize("weighting", [{}, {"count": "w"}, {"weight": "w"}])
def test_blanking_outcomes_never_changes_a_selection_rate(weighting, drop_missing):
    for seed in range(4):
        label, score, group, random = people(seed, 60)
        data = {"s": score, "g": group, "w": random.integers(1, 9, 60) / 2, "c": np.arange(60) % 2}
        # All of one group, everybody, the rejected, and some at random.
        blank = [group == 0, group >= 0, score < 0.5, random.random(60) < 0.4][seed % 4]
        require = "impact_ratio=0.8,strata:demographic_parity=0.3,adjusted:impact_ratio=0.5"
        asked = {"label": "y", "score": "s", "group": "g", "given": "c", "require": require}
        whole, blanked = (
            faircut.audit(
                data | {"y": y}, **asked, **weighting, payoff="tp=w", drop_missing=drop_missing
            )
            for y in (label, np.where(blank, np.nan, label))
        )
        assert needing_no_outcome(blanked) == needing_no_outcome(whole), seed
        for name in ("selected", "selection_rate"):
            assert blanked.thresholds()[name].tolist() == whole.thresholds()[name].tolist()
        assert "no outcome" in format(blanked, "all")


def test_figures_about_outcomes_equal_those_of_the_known_rows():
    label, score, group, random = people(0, 400)
    score, known = score + random.random(400) / 5, random.random(400) < 0.6
    data = {"y": np.where(known, label, np.nan), "s": score, "g": group, "c": np.arange(400) % 2}
    asked = {"label": "y", "score": "s", "group": "g", "given": "c", "payoff": "tp=s,fp=-1,tn=2"}
    results = [
        faircut.audit({k: v[rows] for k, v in data.items()}, **asked)
        for rows in (slice(None), known)
    ]
    blanked, alone = (result.to_dict() for result in results)
    assert blanked["overall"]["profit"] == pytest.approx(alone["overall"]["profit"])
    for name in ("tpr", "ppv", "accuracy", "mcc", "auc", "average_precision", "brier"):
        for one, other in zip(blanked["groups"], alone["groups"], strict=True):
            one["metrics"][name].pop("bounds", None)
            assert one["metrics"][name] == pytest.approx(other["metrics"][name]), name
    assert blanked["conditional"]["equal_opportunity"] == alone["conditional"]["equal_opportunity"]
    assert results[0].roc()["tpr"].tolist() == results[1].roc()["tpr"].tolist()


def with_blanks():
    columns = loans()
    blank = [score < 0.3 or at % 7 == 0 for at, score in enumerate(columns["s"])]
    columns["y"] = [None if gone else y for y, gone in zip(columns["y"], blank, strict=True)]
    columns["amount"] = [
        None if s < 0.1 else a for a, s in zip(columns["amount"], columns["s"], strict=True)
    ]
    return columns, sum(blank)


@pytest.mark.parametrize("route", ["small", "fetched", "summed"])
@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx", "polars", "pandas", "duckdb"])
def test_every_source_and_engine_keeps_the_same_blanks(kind, route, tmp_path, monkeypatch):
    columns, blanks = with_blanks()
    asked = {"label": "y", "score": "s", "group": "g", "weight": "age", "payoff": "tp=amount"}
    expected = faircut.tally(columns, **asked)
    assert sum(one.sums["rows"][2].sum() for one in expected.ladders.values()) == blanks
    if route != "small":
        read_in_batches(monkeypatch)
    if route == "summed":
        sum_batches(monkeypatch)
    data = FILES[kind](columns, tmp_path / "data") if kind in FILES else FRAMES[kind](columns)
    found = faircut.tally(data, **asked)
    assert found.remainder == expected.remainder
    assert (
        faircut.audit(found, payoff="tp=amount").to_dict()
        == faircut.audit(expected, payoff="tp=amount").to_dict()
    )


@pytest.mark.parametrize(
    "treatment", [{"assume": "worst"}, {"assume": "score"}, {"drop_missing": True}]
)
@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_binned_scores_bound_the_exact_optimum(strategy, treatment, monkeypatch):
    random = np.random.default_rng(0)
    group = random.integers(0, 2, 20_000)
    score = random.random(20_000) ** (1 + group)
    label = np.where(random.random(20_000) < 0.2, np.nan, random.random(20_000) < score)
    data = {"y": label, "s": score, "g": group}
    asked = {
        "label": "y",
        "score": "s",
        "group": "g",
        "payoff": "tp=2,fp=-1",
        "folds": 0,
        **treatment,
    }
    asked |= {"require": "impact_ratio=0.6,tpr_min=0.5", "capacity": 0.7, "strategy": strategy}
    exact = faircut.optimize(data, **asked)
    bin_scores(monkeypatch)
    binned = faircut.optimize(FRAMES["duckdb"](data), **asked)
    assert binned._fit.tally.binned
    assert 0.995 * exact.profit < binned.profit <= exact.profit + 1e-4 <= binned.bound + 2e-4
    assert binned.audit.to_dict()["overall"]["selected"] == pytest.approx(
        binned.policy.probability(data).sum()
    )


def test_a_policy_is_audited_on_outcomes_that_are_still_coming_in(booked):
    best = faircut.optimize(
        booked, **COLUMNS, payoff="tp=1,fp=-5", assume="worst", require="tpr_min=0.9"
    )
    found = faircut.audit(booked, policy=best.policy).to_dict()
    assert (found["overall"]["outcomes_known"], found["overall"]["profit"]["value"]) == (1200, 1020)
    assert found["criteria"]["impact_ratio"]["value"] == 0.5
    assert found["policy_requirements"][0]["verdict"] == "inconclusive"


def test_a_blank_amount_takes_nobody_out_of_a_selection_rate():
    data = {"y": [None, 1, 0, 1], "s": [0.1, 0.9, 0.2, 0.8], "amount": [None, 5, None, 7]}
    asked = {"label": "y", "score": "s", "payoff": "tp=amount"}
    with pytest.raises(InputError, match="Row 2, column 'amount'"):
        faircut.audit(data, **asked)
    overall = faircut.audit(data, **asked, drop_missing=True).to_dict()["overall"]
    assert (overall["n"], overall["selected"], overall["profit"]["value"]) == (4, 2, 12)


def test_with_a_count_the_finding_speaks_of_people():
    data = {
        "g": ["A", "A", "B", "B", None, None],
        "d": [1, 0, 1, 0, 1, None],
        "n": [60, 40, 30, 70, 300, 5000],
    }
    result = faircut.audit(data, decision="d", group="g", count="n", drop_missing=True)
    assert result.to_dict()["rows"]["people"] == {
        "used": 500,
        "unknown_group": 300,
        "dropped": 5000,
    }
    text = " ".join(format(result, "all").split())
    assert "500 people in 5 rows, 300 of them of unknown group; 5,000 people dropped" in text
    assert "300 people have an unknown group" in text


@pytest.mark.parametrize("treatment", [None, {"assume": "score"}, {"drop_missing": True}])
def test_a_report_counts_everybody_beside_a_selection_rate(booked, treatment, tmp_path):
    asked = {**COLUMNS, "payoff": "tp=1,fp=-5", **(treatment or {})}
    for command in [faircut.optimize, faircut.compare] if treatment else [faircut.audit]:
        command(booked, **asked).to_html(tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert "400 of 1,000" in page
        assert "have no outcome in good" in page
        assert ("blank outcomes are filled in" in page) == ("assume" in asked)


UNBOUNDED = ["auc_min", "auc_gap", "overall:ks_min", "each:brier_max", "strata:auc_min"]
UNBOUNDED += ["adjusted:tpr_gap", "adjusted:fpr_ratio", "adjusted:equalized_odds"]


@either_way
@trials(4, 12)
def test_a_figure_with_no_bounds_gets_no_verdict_that_the_hidden_outcomes_overturn(
    drop_missing, trials
):
    overturned = 0
    for seed in range(trials):
        _, score, group, random = people(seed, 120)
        site = random.integers(0, 3, 120)
        label = (random.random(120) < 0.2 + score).astype(float)
        blank = [score < 0.3, group == 0, site == 0, (group == 1) & (site == 1)][seed % 4]
        blank = blank & (score < 0.8 if drop_missing else True)  # These follow the scores.
        label = np.where(blank, score < 0.5, label)  # The hidden outcomes are unlike the others.
        data = {"s": score, "g": group, "site": site, "n": np.full(120, 1000)}
        asked = {"label": "y", "score": "s", "group": "g", "given": "site", "count": "n"}

        def judged(y, limits, rows=slice(None), data=data, asked=asked):
            part = {name: cells[rows] for name, cells in (data | {"y": y}).items()}
            found = faircut.audit(
                part, **asked, threshold=0.5, require=limits, drop_missing=drop_missing
            )
            return found.to_dict()["requirements"]

        # Each limit lies between what the known outcomes say and the truth.
        halves = dict.fromkeys(UNBOUNDED, 0.5)
        pairs = zip(UNBOUNDED, judged(label, halves), judged(label, halves, ~blank), strict=True)
        limits = {
            name: (true["value"] + seen["value"]) / 2
            for name, true, seen in pairs
            if None not in (true["value"], seen["value"]) and true["value"] != seen["value"]
        }
        found = judged(np.where(blank, np.nan, label), limits)
        for one, true in zip(found, judged(label, limits), strict=True):
            assert one["met"] in (None, true["met"]), (seed, one["name"])
            assert one["verdict"] in ("inconclusive", true["verdict"]), (seed, one["name"])
        overturned += len(limits)
    assert overturned > 5 * trials


@pytest.mark.parametrize(("threshold", "left_out"), [(0.5, False), (0.05, True)])
def test_a_profit_says_how_many_of_the_selected_it_leaves_out(booked, threshold, left_out):
    said = prose(faircut.audit(booked, **COLUMNS, payoff="tp=1,fp=-5", threshold=threshold))
    assert "for a profit of 1,020." in said
    assert ("leaves out what 800 of the selected earn or lose" in said) == left_out
    assert ("leaves out what" in said) == left_out


@pytest.mark.parametrize("group", ["race", None])
def test_a_table_says_that_its_rates_count_only_the_known(booked, group):
    asked = COLUMNS | {"group": group, "payoff": "tp=1,fp=-5"}
    fitted = faircut.optimize(booked, **asked, assume="worst", require="tpr_min=0.9")
    later = faircut.audit(booked, policy=fitted.policy)
    for result in (faircut.audit(booked, **asked), fitted, later):
        assert "count only the 1,200 that are known" in prose(result)
    assert "The blank outcomes could overturn the lowest true positive rate." in prose(later)
