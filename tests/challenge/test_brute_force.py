"""Every optimum, bound and swap of a small challenge, against trying each policy on the rows."""

from itertools import product

import numpy as np
import pytest

import faircut


def people(seed, size=90):
    random = np.random.default_rng(seed)
    group, hidden = random.integers(0, 3, size), random.normal(size=size)
    data = {"g": group, "y": hidden + random.normal(size=size) > -0.3}
    data |= {"band": random.integers(0, 2, size), "amount": random.integers(1, 6, size)}
    for name, shift in (("a", 0.6), ("b", 0.1), ("c", 1)):
        data[name] = np.round(2 * (hidden + shift * (group - 1) + random.normal(0, 0.5, size)))
    return data


class Rows:
    def __init__(self, data, *, reverse=False, adverse=False, reference=None, capacity=None, **_):
        self.data, self.sign = data, -1 if reverse else 1
        self.adverse, self.reference, self.capacity = adverse, reference, capacity or np.inf

    def profit(self, chosen):
        return float((self.data["amount"] * np.where(self.data["y"], 2, -3)) @ chosen)

    def ratio(self, chosen):
        rates = np.bincount(self.data["g"], chosen ^ self.adverse) / np.bincount(self.data["g"])
        base = rates.max() if self.reference is None else rates[self.reference]
        others = rates if self.reference is None else np.delete(rates, self.reference)
        return others.min() / base if base else np.nan

    def lowest_rate(self, chosen):
        return (np.bincount(self.data["g"], chosen) / np.bincount(self.data["g"])).min()

    def policies(self, candidate, above=-1):
        score = self.sign * self.data[candidate["formula"]]
        cuts, band = [*np.unique(score), np.inf], self.data["band"]
        pairs = (
            product(cuts, cuts)
            if candidate["strategy"] == "per-segment"
            else zip(cuts, cuts, strict=True)
        )
        every = (score >= np.array(pair)[band] for pair in pairs)
        every = (chosen for chosen in every if self.lowest_rate(chosen) > above)
        return [(self.profit(it), self.ratio(it)) for it in every if it.sum() <= self.capacity]

    def chosen(self, candidate):
        words = {"everybody": -self.sign * np.inf, "nobody": self.sign * np.inf}
        cuts = [one["threshold"] for one in candidate.get("segments", [])]
        cuts = np.array([words.get(cut, cut) for cut in cuts or [candidate["threshold"]] * 2])
        return self.sign * self.data[candidate["formula"]] >= self.sign * cuts[self.data["band"]]


CASES = [
    {"tolerance": 0},
    {"tolerance": 0.2},
    {"tolerance": 0.1, "segment": "band", "challenger": "b"},
    {"tolerance": 0.3, "adverse": True},
    {"tolerance": 0.2, "reverse": True},
    {"tolerance": 0.2, "versus": "reference", "reference": 2},
    {"tolerance": 0.3, "capacity": 40},
    {"require": "impact_ratio=0.7"},
    {"require": "impact_ratio=0.7", "segment": "band", "challenger": "b"},
]


@pytest.mark.parametrize(("seed", "options"), list(enumerate(CASES * 2)), ids=str)
def test_optima_bounds_and_swaps(seed, options):
    data = people(seed)
    rows = Rows(data, **options)
    data |= {name: rows.sign * data[name] for name in "abc"}
    asked = {"label": "y", "score": "a", "challenger": ["b", "c"], "group": "g", "folds": 2}
    asked |= {"threshold": 0, "payoff": "tp=2*amount,fp=-3*amount"}
    found = faircut.challenge(data, **asked | options).to_dict()
    today = rows.sign * data["a"] >= 0
    assert found["today"]["profit"] == rows.profit(today)
    assert found["today"]["impact_ratio"] == pytest.approx(rows.ratio(today))
    for one in found["candidates"]:
        policies = rows.policies(one)
        if one["fitted_for"] == "profit":
            floor = max(0.7 if "require" in options else 0, rows.ratio(today)) - 1e-9
            best = max((profit for profit, ratio in policies if ratio >= floor), default=0)
            best = max(best, 0)
            # Another score is kept from levelling down, if any of its policies can be.
            lifting = rows.policies(one, above=rows.lowest_rate(today))
            if one["kind"] == "challenger":
                best = max((profit for profit, ratio in lifting if ratio >= floor), default=best)
            assert one["profit"] == one["bound"] == best
        else:
            if found["today"]["meets_requirements"]:
                policies = [policy for policy in policies if policy[1] >= 0.7]
            least = rows.profit(today) - options.get("tolerance", 0.01) * abs(rows.profit(today))
            check_highest_ratio(one, policies, least)
        if one["profit"] is not None:
            chosen = rows.chosen(one)
            assert one["profit"] == rows.profit(chosen)
            swaps = [np.bincount(data["g"], it) for it in (chosen & ~today, today & ~chosen)]
            assert [(it["in"], it["out"]) for it in one["swaps"]] == list(zip(*swaps, strict=True))


def check_highest_ratio(candidate, policies, least):
    enough = [ratio for profit, ratio in policies if profit >= least - 1e-9]
    if not enough:
        assert candidate["status"] == "infeasible"
        assert candidate["bound"] == candidate["most_profitable"]["profit"] == max(policies)[0]
        return
    highest, ratio = np.nanmax(enough), candidate["impact_ratio"]
    precision = 0.002 if candidate["strategy"] == "per-segment" else 0
    assert highest - precision - 1e-12 <= ratio <= highest + 1e-12
    assert candidate["profit"] >= least - 1e-9
    assert candidate.get("impact_ratio_bound", np.inf) >= highest - 1e-12
    assert candidate["bound"] >= max(profit for profit, it in policies if it >= ratio - 1e-12)


def test_validation_data_give_the_textbook_paired_interval(ask, loans):
    later = loans.tail(7000)
    result = ask(validate=later, require="impact_ratio=0.8")
    held_out = result.to_dict()["candidates"][1]["held_out"]
    new, old = later.cash_flow >= result.policy.threshold, later.score >= 0.83
    gains = (1200 * later.repaid - 1000) * (1 * new - old)
    change = held_out["profit_difference"]
    assert change["value"] == gains.sum()
    margin = 1.96 * gains.std() * len(later) ** 0.5
    assert change["high"] - change["value"] == pytest.approx(margin, rel=0.03)
    rates = [it.groupby(later.region).mean() for it in (new, old)]
    after, before = (it.min() / it.max() for it in rates)
    assert held_out["impact_ratio_difference"]["value"] == pytest.approx(after - before)


@pytest.mark.parametrize("unscored", ["reject", "select"])
def test_the_least_disparity_counts_those_whom_the_score_does_not_decide(unscored):
    data = people(0, 6000)
    score = data["a"] + np.random.default_rng(0).random(6000)
    blank, eligible = np.arange(6000) % 20 == 0, (data["amount"] > 1) | (data["g"] == 2)
    data |= {"a": np.where(blank, np.nan, score), "ok": eligible * 1}
    asked = {"label": "y", "score": "a", "group": "g", "folds": 2, "threshold": 0, "tolerance": 0.1}
    asked |= {"payoff": "tp=2*amount,fp=-3*amount", "eligible": "ok == 1", "unscored": unscored}
    found, rows = faircut.challenge(data, **asked).to_dict(), Rows(data)
    every = (eligible & np.where(blank, unscored == "select", score >= cut) for cut in score)
    policies = [(rows.profit(chosen), rows.ratio(chosen)) for chosen in every]
    check_highest_ratio(found["candidates"][0], policies, found["least_profit"])
