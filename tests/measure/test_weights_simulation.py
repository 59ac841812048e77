"""Intervals and guarantees hold in synthetic credit files in which one outcome was down-sampled."""

import numpy as np
import pandas as pd
import pytest

import faircut

pytestmark = pytest.mark.simulation
SCORES = np.arange(1, 100) / 100
# These are the weights of a bad and of a good loan.
DESIGNS = [(10, 1), (1, 10), (1, 1)]


def population(shift=0.0):
    """Return the share of the people with each outcome, bad first, and each score."""
    people = np.exp(-(((SCORES - 0.75 - shift) / 0.2) ** 2) / 2)
    return np.array([people * (1 - SCORES) ** 2, people * (1 - (1 - SCORES) ** 2)]) / people.sum()


def sampled(draw, shares, weights, size, spread=0.0):
    chances = shares / np.array(weights)[:, None]
    good, level = np.divmod(draw.choice(chances.size, size, p=chances.ravel() / chances.sum()), 99)
    weight = np.take(weights, good) * draw.lognormal(0, spread, size)
    return pd.DataFrame({"good": good, "score": SCORES[level], "weight": weight})


def figures(shares):
    (tn, fn), (fp, tp) = (shares[:, side].sum(axis=1) for side in (SCORES < 0.5, SCORES >= 0.5))
    return {
        "fdr": fp / (tp + fp),
        "base_rate": tp + fn,
        "selection_rate": tp + fp,
        "accuracy": tp + tn,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)),
        "brier": (shares * (SCORES - [[0], [1]]) ** 2).sum(),
        "profit": tp - 8 * fp,
    }


def coverage(estimates, truth):
    return float(np.mean([found["low"] <= truth <= found["high"] for found in estimates]))


@pytest.mark.parametrize("spread", [0, 0.5])
@pytest.mark.parametrize("weights", DESIGNS)
def test_intervals_cover_93_to_98_percent(weights, spread, record_property):
    draw, groups, size = np.random.default_rng(0), [], 2000
    columns = {"label": "good", "score": "score", "weight": "weight", "group": "sample"}
    for _ in range(40):
        rows = sampled(draw, population(), weights, 100 * size, spread)
        rows["sample"] = rows.index // size  # Each sample is a group.
        found = faircut.audit(rows, **columns, threshold=0.5, payoff="tp=1,fp=-8")
        groups += found.to_dict()["groups"]
    for group in groups:
        group["metrics"]["profit"] = {
            end: group["profit"][end] / group["n"] for end in ("low", "high")
        }
    for name, truth in figures(population()).items():
        covered = coverage((group["metrics"][name] for group in groups), truth)
        record_property(name, covered)
        assert 0.93 <= covered <= 0.98, name


@pytest.mark.parametrize("weights", DESIGNS[:2])
def test_a_gap_covers_and_a_true_null_is_seldom_rejected(weights, record_property):
    draw, gaps, alarms = np.random.default_rng(0), [], []
    for _ in range(800):
        both = [sampled(draw, population(shift), weights, 2000) for shift in (0, -0.1)]
        rows = pd.concat(both, keys=["a", "b"], names=["g"]).reset_index()
        columns = {"label": "good", "score": "score", "weight": "weight", "group": "g"}
        found = faircut.audit(rows, **columns, threshold=0.5, reference="a").to_dict()
        gaps.append(found["groups"][1]["versus_reference"]["fdr"]["difference"])
        alarms.append(found["score_criteria"]["sufficiency"]["p_value"] < 0.05)
    covered = coverage(gaps, figures(population(-0.1))["fdr"] - figures(population())["fdr"])
    record_property("gap", covered)
    record_property("sufficiency", float(np.mean(alarms)))
    assert 0.93 <= covered <= 0.98
    assert np.mean(alarms) <= 0.07


@pytest.mark.parametrize("weights", DESIGNS[:2])
def test_a_guarantee_of_95_percent_breaks_in_at_most_5(weights, record_property):
    draw, shares, rates = np.random.default_rng(0), population(), []
    asked = {"require": "overall:bad_rate_max=0.06", "guarantee": 0.95, "folds": 0}
    for _ in range(300):
        rows = sampled(draw, shares, weights, 20_000)
        columns = {"label": "good", "score": "score", "weight": "weight"}
        try:
            policy = faircut.optimize(rows, **columns, payoff="tp=1,fp=-1", **asked).policy
        except faircut.InfeasibleError:
            continue
        bad, good = shares @ np.asarray(policy.predict(SCORES), float)
        rates.append(bad / (bad + good))
    record_property("broken", float(np.mean(np.array(rates) > 0.06)))
    assert len(rates) >= 250
    assert np.mean(np.array(rates) > 0.06) <= 0.05


@pytest.mark.parametrize("kept", [(1, 1), (0.1, 0.1), (0.1, 1)])
def test_sufficiency_is_seldom_rejected_where_weights_also_vary_at_random(kept):
    """`kept` is the share of each group's good outcomes that the sample holds."""
    draw, alarms = np.random.default_rng(0), []
    for _ in range(500):
        group = np.repeat([0, 1], [1000, 3000])
        score = 1 / (1 + np.exp(-draw.normal(1.5 + group / 2, 1.2)))
        good = draw.random(len(group)) < score
        chance = np.where(good, np.array(kept)[group], 1)
        rows = draw.random(len(group)) < chance
        weight = draw.lognormal(0, 0.7, len(group)) / chance
        columns = {"label": good, "score": score, "group": group, "weight": weight}
        found = faircut.audit(**{name: cells[rows] for name, cells in columns.items()})
        alarms.append(found.score_criteria["sufficiency"].p_value < 0.05)
    assert np.mean(alarms) <= 0.07
