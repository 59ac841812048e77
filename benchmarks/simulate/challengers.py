"""The intervals and the recommendation of `challenge`, on samples of a known population."""

from dataclasses import dataclass
from functools import cached_property
from itertools import tee

import numpy as np
from scipy.special import expit, ndtri

import faircut
from benchmarks.simulate.targets import COVERAGE, Target, endless

POPULATION = 200_000
GAIN, LOSS = 1, 4
NOISE = (0.03, 0.1, 0.3)  # The noisy challengers take these in turn, in log odds.


@dataclass(frozen=True)
class Lender:
    """The champion is noisy, and marks the last group down by more than its risk warrants."""

    case: str
    people: int = 5_000
    shares: tuple[float, ...] = (0.7, 0.3)
    tail: float = 0  # The amounts are lognormal with this sigma.
    limit: float | None = None  # Today's policy is exactly on this limit of the impact ratio.
    required: float | None = None  # Today's policy is far from this limit.
    thin: bool = False  # The sample is too small to show the planted gain every time.

    @cached_property
    def population(self):
        random = np.random.default_rng(0)
        group = random.choice(len(self.shares), POPULATION, p=self.shares)
        last = group == len(self.shares) - 1
        log_odds = 1.8 + 1.5 * random.normal(size=POPULATION) - 0.3 * last
        champion = log_odds - 0.7 * last + 0.7 * random.normal(size=POPULATION)
        amount = np.exp(self.tail * ndtri(random.random(POPULATION)))
        scores = {"champion": champion, "planted": log_odds + 0.4 * random.normal(size=POPULATION)}
        for at in range(15):
            scores[f"noisy_{at}"] = champion + NOISE[at % 3] * random.normal(size=POPULATION)
        return {"group": group, "chance": expit(log_odds), "amount": amount, **scores}

    def truth(self, score, threshold):
        """Return the profit of a sample and the impact ratio that a policy has in the long run."""
        everybody = self.population
        chosen = everybody[score] >= {"everybody": -np.inf, "nobody": np.inf}.get(
            threshold, threshold
        )
        gains = everybody["amount"] * (everybody["chance"] * (GAIN + LOSS) - LOSS)
        rates = np.bincount(everybody["group"], chosen) / np.bincount(everybody["group"])
        return np.array([gains @ chosen / POPULATION * self.people, rates.min() / rates.max()])

    @cached_property
    def threshold(self):
        grid = np.linspace(-1, 2, 301)
        profit, ratio = np.array([self.truth("champion", one) for one in grid]).T
        return grid[profit.argmax() if self.limit is None else np.abs(ratio - self.limit).argmin()]

    def challenge(self, random, *searches):
        """Search one sample with each list of challengers."""
        rows = random.integers(POPULATION, size=self.people)
        names = ("group", "amount", "champion", *searches[-1])
        data = {name: self.population[name][rows] for name in names}
        data["repaid"] = random.random(self.people) < self.population["chance"][rows]
        return [self._search(data, challengers) for challengers in searches]

    def _search(self, data, challengers):
        limit = self.limit or self.required
        return faircut.challenge(
            data,
            label="repaid",
            score="champion",
            challenger=challengers,
            group="group",
            threshold=self.threshold,
            payoff=f"tp={GAIN}*amount,fp=-{LOSS}*amount" if self.tail else f"tp={GAIN},fp=-{LOSS}",
            require=limit and {"impact_ratio": limit},
        ).to_dict()

    def covers(self, found):
        """For each judged candidate, whether its intervals hold what its saved policy would do."""
        today = self.truth("champion", self.threshold)
        for one in found["candidates"]:
            if held_out := one["held_out"]:
                truth = self.truth(one["name"], one["threshold"]) - today
                ends = held_out["profit_difference"], held_out["impact_ratio_difference"]
                yield [
                    it["low"] <= true <= it["high"] for it, true in zip(ends, truth, strict=True)
                ]


LENDERS = [
    Lender("5,000 people"),
    Lender("today's policy on the limit", limit=0.8),
    Lender("a group of 100", people=2_000, shares=(0.6, 0.35, 0.05), thin=True),
    Lender(
        "a group of 100, on the limit", people=2_000, shares=(0.6, 0.35, 0.05), thin=True, limit=0.8
    ),
    Lender("heavy-tailed money", tail=1.5),
    Lender("heavy-tailed money, on the limit", tail=1.5, limit=0.8, thin=True),
    Lender("today's policy breaks the limit", required=0.85),
]


def against_noise(lender, challengers=10):
    names = [f"noisy_{at}" for at in range(challengers)]
    runs = endless(lender.case, lambda random: lender.challenge(random, names)[0])
    chosen = (found["recommended"] in names for found in runs)
    measure = f"one of {challengers} noisy copies is recommended"
    return Target(measure, lender.case, chosen, 0.05, False)


def with_useless(lender):
    names = ["planted", *(f"noisy_{at}" for at in range(15))]
    runs = endless(lender.case, lambda random: lender.challenge(random, names[:1], names))
    changed = (few["recommended"] != many["recommended"] for few, many in runs)
    return Target("15 useless challengers change the choice", lender.case, changed, 0.1, False)


def with_planted(lender):
    """The targets share their runs. The intervals of one run are not independent, so one counts."""
    names = ["planted", "noisy_0", "noisy_2"]
    runs = tee(endless(lender.case, lambda random: lender.challenge(random, names)[0]), 4)

    def covered(at):
        for run, found in enumerate(runs[at]):
            if covers := list(lender.covers(found)):
                yield covers[run % len(covers)][at]

    for at, figure in enumerate(("profit", "impact ratio")):
        yield Target(f"the change in {figure} is covered", lender.case, covered(at), COVERAGE, True)
    missed = (found["finding"] == "not_found" for found in runs[2])
    yield Target("none is found beside a planted model", lender.case, missed, 0.05, False)
    chosen = (found["recommended"] == "planted" for found in runs[3])
    measure = "a planted model is recommended" + " on thin evidence" * lender.thin
    yield Target(measure, lender.case, chosen, 0.2 if lender.thin else 0.9, True)


def challenges(quick):
    for lender in LENDERS[: 1 if quick else None]:
        yield from with_planted(lender)
        yield against_noise(lender)
        if not (lender.thin or lender.tail):
            yield with_useless(lender)
