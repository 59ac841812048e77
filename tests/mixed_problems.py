"""Seeded small problems that mix scopes, references, segments, budgets, capacity and unknowns.

Their answers come from brute force and a plain linear program, on the rows and without faircut.
"""

import itertools
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from small_problems import CURVED, LIMITS, NAMED, RATES

REFERENCES = {"race": "x", "sex": "m"}


@dataclass
class MixedProblem:
    rows: pd.DataFrame
    strategy: str
    payoff: dict
    require: dict
    versus: str
    capacity: float | None
    budget: int | None
    min_group_size: int
    reverse: bool
    adverse: bool

    def options(self):
        options = {
            "label": "good",
            "score": "score",
            "group": list(REFERENCES),
            "count": "n",
            "reference": REFERENCES,
            "budget": None if self.budget is None else {"amount": self.budget},
            "folds": 0,
        }
        if any(name.startswith("strata:") for name in self.require):
            options["given"] = "site"
        if self.strategy == "per-segment":
            options["segment"] = "product"
        names = "strategy payoff require versus capacity min_group_size reverse adverse"
        return options | {name: getattr(self, name) for name in names.split()}

    def groups(self, columns, among=True):
        """The rows of each group of these columns that is known and large enough."""
        values = self.rows[columns].to_numpy()
        known = self.rows[columns].notna().all(axis=1).to_numpy() & among
        masks = {one: known & (values == one).all(axis=1) for one in map(tuple, values[known])}
        people = self.rows.n.to_numpy()
        return {one: mask for one, mask in masks.items() if people @ mask >= self.min_group_size}

    def comparisons(self, scope):
        """Each set of groups that a scope compares, and its reference."""
        both = list(REFERENCES)
        if scope == "overall":
            return [({(): np.ones(len(self.rows), bool)}, None)]
        if scope == "strata":
            sites = [(self.rows.site == one).to_numpy() for one in self.rows.site.dropna().unique()]
            return [(self.groups(both, site), tuple(REFERENCES.values())) for site in sites]
        sets = {"joint": [both], "each": [[one] for one in both]}.get(scope, [[scope]])
        return [(self.groups(one), tuple(map(REFERENCES.get, one))) for one in sets]

    def limits(self):
        for full_name, limit in self.require.items():
            scope, _, name = full_name.rpartition(":")
            for rate, kind in NAMED.get(name) or [name.rsplit("_", 1)]:
                flipped = self.adverse and name == "impact_ratio"
                yield scope, name, "rejection_rate" if flipped else rate, kind, Fraction(limit)

    @property
    def is_linear(self):
        return not any(r in CURVED and k in ("gap", "ratio") for _, _, r, k, _ in self.limits())

    def cells(self, chance, weight):
        good, weight = self.rows.good.to_numpy(), weight * self.rows.n.to_numpy()
        sides = itertools.product((chance, 1 - chance), (good, 1 - good))
        return [side @ (weight * outcome) for side, outcome in sides]

    def profit(self, chance):
        total = 0
        for at, cell in enumerate(["tp", "fp", "fn", "tn"]):
            each = self.payoff.get(cell, 0)
            if isinstance(each, str):
                each = float(each.split("*")[0]) * self.rows.amount.to_numpy()
            total = total + self.cells(chance, each)[at]
        return total

    def misses(self, chance):
        """How far each line of decisions passes each limit, multiplied out to whole numbers."""
        people = self.rows.n.to_numpy()
        found = [chance @ people * 0]
        if self.capacity is not None:
            share = Fraction(str(self.capacity))
            most = share if share > 1 else share * int(people.sum())
            found.append(chance @ people * most.denominator - most.numerator)
        if self.budget is not None:
            found.append(chance @ (people * self.rows.amount.to_numpy()) - self.budget)
        for scope, name, rate, kind, limit in self.limits():
            p, q = limit.as_integer_ratio()
            for groups, reference in self.comparisons(scope):
                rates = {g: RATES[rate](*self.cells(chance, mask)) for g, mask in groups.items()}
                found += [1 - bottom for _, bottom in rates.values()]
                if kind in ("min", "max"):
                    sign = 1 if kind == "max" else -1
                    found += [sign * (q * top - p * bottom) for top, bottom in rates.values()]
                    continue
                for high, low in itertools.permutations(rates, 2):
                    against = [high] if name == "impact_ratio" else [high, low]
                    if self.versus == "all" or reference in against:
                        (a, b), (c, d) = rates[high], rates[low]
                        gap, ratio = q * (a * d - c * b) - p * b * d, p * a * d - q * c * b
                        found.append(gap if kind == "gap" else ratio)
        return np.array(found)

    def units(self):
        """The rows that share a threshold. The last unit holds those who are in no other."""
        masks = []
        if self.strategy == "per-segment":
            products = self.rows["product"]
            masks = [(products == one).to_numpy() for one in products.dropna().unique()]
        elif self.strategy != "single":
            masks = list(self.groups(list(REFERENCES)).values())
        return [*masks, ~np.any([np.zeros(len(self.rows), bool), *masks], axis=0)]

    def selections(self, mask):
        rank = self.rows.score.to_numpy() * (-1 if self.reverse else 1)
        return np.array([mask & (rank >= at) for at in [np.inf, *np.unique(rank[mask])]], np.int64)

    def brute_force(self):
        """The best profit and the fewest people selected for it, or None."""
        choices = np.zeros((1, len(self.rows)), np.int64)
        for mask in self.units():
            choices = (choices[:, None] + self.selections(mask)).reshape(-1, len(self.rows))
        choices = choices[(self.misses(choices) <= 0).all(axis=0)]
        if not len(choices):
            return None
        profit = self.profit(choices).round(8)
        return profit.max(), (choices[profit == profit.max()] @ self.rows.n.to_numpy()).min()

    def plain_program(self):
        """The best profit of a mix for each group, with one threshold for the rest, or None."""
        *mixing, rest = map(self.selections, self.units())
        columns = np.concatenate(mixing)
        owner = np.repeat(np.eye(len(mixing)), [len(one) for one in mixing], axis=1)
        profits = []
        for fixed in rest[:, None]:
            loads, base = self.misses(columns + fixed), self.misses(fixed)
            gains = self.profit(columns + fixed) - self.profit(fixed)
            found = linprog(-gains, loads - base, -base, owner, np.ones(len(owner)))
            profits += [self.profit(fixed)[0] - found.fun] if found.success else []
        return max(profits, default=None)


def mixed_problem(seed, strategy):
    rng = np.random.default_rng(seed)
    size, levels = int(rng.integers(12, 40)), 5 if strategy in ("single", "per-segment") else 3
    score = rng.integers(0, levels + 2 * (strategy == "single"), size)

    def column(*values):
        return rng.choice(np.array([*values, *values, *values, None], object), size)

    races = "xyz" if strategy in ("single", "per-segment") else "xy"
    rows = pd.DataFrame(
        {
            "good": (rng.random(size) < 0.25 + 0.1 * score) * 1,
            "score": score / 4 - 1,
            "race": column(*races),
            "sex": column(*"mf"),
            "site": column(*"uv"),
        }
    )
    # Every group has both outcomes at every site, so that each rate with a fixed base is defined.
    core = pd.DataFrame(
        itertools.product((0, 1), races, "mf", "uv"), columns=["good", "race", "sex", "site"]
    )
    core["score"] = rng.integers(0, levels, len(core)) / 4 - 1
    rows = pd.concat([rows, core], ignore_index=True)
    size = len(rows)
    rows["product"] = column(*"pqr")
    rows["n"] = rng.choice([[1], [1, 2, 5]][rng.integers(2)], size)
    rows["amount"] = rng.integers(-3, 20, size)
    require = {}
    for _ in range(rng.choice([1, 1, 2, 3])):
        scope = rng.choice(["joint:", "each:", "each:", "race:", "sex:", "overall:", "strata:"])
        kinds = ["min", "max"] if scope == "overall:" else list(LIMITS)
        rate, kind = rng.choice(list(RATES)), rng.choice(kinds)
        name = f"{rate}_{kind}"
        if scope != "overall:" and rng.random() < 0.6:
            name = rng.choice([*NAMED, "impact_ratio", "impact_ratio"])
            kind = NAMED[name][0][1]
        if not any(other.rpartition(":")[2] == name for other in require):
            require[f"{scope}{name}"] = str(rng.choice(LIMITS[kind][1:]))
    payoff = [
        {"tp": 3, "fp": -2},
        {"tp": 0.18, "fp": -0.3, "fn": -0.1},
        {"tp": 1},
        {"tp": "0.7*amount", "fp": "-0.5*amount"},
    ][rng.integers(4)]
    problem = MixedProblem(
        rows,
        strategy,
        payoff,
        require,
        str(rng.choice(["all", "reference"])),
        [None, None, None, 0.6, 0.4, 25][rng.integers(6)],
        [None, None, 150, 400][rng.integers(4)],
        0,
        reverse=bool(rng.random() < 0.3),
        adverse=bool(rng.random() < 0.3),
    )
    if all(kind in ("min", "max") for _, _, _, kind, _ in problem.limits()):
        problem.versus = "all"
    if rng.random() < 0.4 and not any(name.startswith("strata:") for name in require):
        # This frees the smallest groups, but neither the reference nor all of the others.
        sizes = rows.groupby(list(REFERENCES)).n.sum()
        problem.min_group_size = int(min(sizes["x", "m"], sizes.drop(("x", "m")).max()))
    return problem


def applicants(seed, size):
    """Synthetic scored people whose product follows their race, with some groups unknown."""
    rng = np.random.default_rng(seed)
    race, sex = rng.choice(3, size, p=[0.6, 0.3, 0.1]), rng.integers(0, 2, size)
    product = (rng.integers(0, 2, size) + (race == 1) * rng.integers(0, 2, size)) % 3
    score = 1 / (1 + np.exp(-rng.normal(1 - 0.7 * (race == 1) - 0.2 * sex, 1.3)))
    return pd.DataFrame(
        {
            "good": (rng.random(size) < score) * 1,
            "score": score,
            "race": np.array(["x", "y", None])[race],
            "sex": np.where(rng.random(size) < 0.1, None, np.array(["m", "f"])[sex]),
            "product": np.array(list("pqr"))[product],
            "amount": rng.integers(1, 50, size),
        }
    )


LENDER = {
    "label": "good",
    "score": "score",
    "group": list(REFERENCES),
    "reference": REFERENCES,
    "versus": "reference",
    "payoff": {"tp": 1, "fp": -2},
    "require": {"each:impact_ratio": 0.8},
    "folds": 0,
}
