"""python -m benchmarks.guarantees [--quick]: how often --guarantee holds on known populations."""

import argparse
import math
import sys
from dataclasses import dataclass

import numpy as np

import faircut

PROBABILITY = 0.95
LEVELS = 4000  # scores in each group of a population
PAYOFF = {"tp": 300, "fp": -700}


@dataclass(frozen=True)
class Case:
    shares: tuple[float, ...]
    rows: int
    strategy: str
    name: str
    limit: float


CASES = [
    Case((0.5, 0.5), 20_000, "per-group", "equal_opportunity", 0.05),
    Case((0.5, 0.5), 20_000, "randomized", "equal_opportunity", 0.05),
    Case((0.7, 0.3), 20_000, "per-group", "equal_opportunity", 0.05),
    Case((0.5, 0.5), 20_000, "single", "equal_opportunity", 0.15),
    Case((0.5, 0.5), 2_000, "per-group", "equal_opportunity", 0.1),
    Case((0.8, 0.2), 1_000, "per-group", "demographic_parity", 0.1),
    Case((0.5, 0.5), 5_000, "single", "impact_ratio", 0.6),
    Case((0.5, 0.5), 2_000, "single", "ppv_min", 0.85),
    Case((0.5, 0.5), 2_000, "per-group", "ppv_min", 0.85),
    Case((0.5, 0.5), 20_000, "per-group", "predictive_parity", 0.03),
    Case((0.5, 0.3, 0.2), 10_000, "per-group", "impact_ratio", 0.8),
    Case((0.5, 0.3, 0.2), 2_000, "randomized", "tpr_min", 0.7),
    Case((0.4, 0.3, 0.2, 0.1), 30_000, "randomized", "equalized_odds", 0.08),
    Case((0.2,) * 5, 20_000, "per-group", "equalized_odds", 0.1),
    Case((0.4, 0.3, 0.15, 0.1, 0.05), 20_000, "per-group", "demographic_parity", 0.1),
]


class Population:
    """Synthetic: calibrated scores, normal on the log-odds scale, higher in later groups."""

    def __init__(self, shares):
        logit = np.linspace(-6, 7, LEVELS)
        score = 1 / (1 + np.exp(-logit))
        means = np.linspace(0, 1, len(shares))[:, None, None]
        density = np.exp(-(((logit - means) / 1.5) ** 2) / 2) * np.array([1 - score, score])
        self.mass = density / density.sum((1, 2), keepdims=True) * np.array(shares)[:, None, None]
        group, label, level = np.indices(self.mass.shape).reshape(3, -1)
        self.columns = {"label": label, "score": score[level], "group": group}

    def fit(self, count, case, guarantee):
        return faircut.optimize(
            **self.columns,
            count=count,
            payoff=PAYOFF,
            require={case.name: case.limit},
            strategy=case.strategy,
            guarantee=guarantee,
            folds=0,
        )

    def truth(self, policy, case):
        """Whether a policy keeps the limit on the population, and its profit for one person."""
        chance = policy.probability(score=self.columns["score"], group=self.columns["group"])
        fp, tp = (chance.reshape(self.mass.shape) * self.mass).sum(2).T
        negatives, positives = self.mass.sum(2).T
        selection, tpr, fpr = (tp + fp) / (positives + negatives), tp / positives, fp / negatives
        ppv = tp / np.maximum(tp + fp, 1e-300)
        room = {
            "demographic_parity": case.limit - np.ptp(selection),
            "equal_opportunity": case.limit - np.ptp(tpr),
            "equalized_odds": case.limit - max(np.ptp(tpr), np.ptp(fpr)),
            "predictive_parity": case.limit - np.ptp(ppv),
            "impact_ratio": selection.min() - case.limit * selection.max(),
            "tpr_min": tpr.min() - case.limit,
            "ppv_min": ppv.min() - case.limit,
        }
        return room[case.name] >= -1e-12, PAYOFF["tp"] * tp.sum() + PAYOFF["fp"] * fp.sum()


def simulate(case, samples):
    """The share of policies that held with and without the guarantee, and of the best profit."""
    population, rng = Population(case.shares), np.random.default_rng(CASES.index(case))
    best = population.fit(population.mass.ravel() * 1e6, case, None).profit / 1e6
    outcomes = {PROBABILITY: [], None: []}
    for _ in range(samples):
        count = rng.multinomial(case.rows, population.mass.ravel())
        for guarantee, found in outcomes.items():
            try:
                found.append(population.truth(population.fit(count, case, guarantee).policy, case))
            except faircut.InfeasibleError:
                continue
    (held, profit), (held_plainly, _) = (np.mean(found, axis=0) for found in outcomes.values())
    return len(outcomes[PROBABILITY]), held, held_plainly, profit / best


def enough(held, samples):
    """At the promised probability, within two standard errors of the simulation."""
    return held >= PROBABILITY - 2 * math.sqrt(PROBABILITY * (1 - PROBABILITY) / samples)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.guarantees", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer cases and samples")
    quick = parser.parse_args(arguments).quick
    print("| Groups, % | Rows | Strategy | Requirement | Policies | Held | Held without | Profit |")
    print("| --- " * 8 + "|")
    passed = True
    for case in CASES[::5] if quick else CASES:
        policies, held, held_plainly, profit = simulate(case, 40 if quick else 400)
        passed &= enough(held, policies) and (case is not CASES[0] or profit >= 0.97)
        shares = "/".join(f"{100 * share:.0f}" for share in case.shares)
        print(
            f"| {shares} | {case.rows:,} | {case.strategy} | {case.name}={case.limit} "
            f"| {policies} | {held:.1%} | {held_plainly:.1%} | {profit:.1%} |",
            flush=True,
        )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
