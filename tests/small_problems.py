"""Seeded small problems, and their answers by brute force and by a plain linear program.

Nothing here uses faircut's definitions: rates, limits and profit are worked out from the rows.
"""

import itertools
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from scipy.optimize import linprog
from tallies import tally_of

import faircut

RATES = {
    "selection_rate": lambda tp, fp, fn, tn: (tp + fp, tp + fp + fn + tn),
    "rejection_rate": lambda tp, fp, fn, tn: (fn + tn, tp + fp + fn + tn),
    "accuracy": lambda tp, fp, fn, tn: (tp + tn, tp + fp + fn + tn),
    "balanced_accuracy": lambda tp, fp, fn, tn: (
        tp * (fp + tn) + tn * (tp + fn),
        2 * (tp + fn) * (fp + tn),
    ),
    "tpr": lambda tp, fp, fn, tn: (tp, tp + fn),
    "fnr": lambda tp, fp, fn, tn: (fn, tp + fn),
    "fpr": lambda tp, fp, fn, tn: (fp, fp + tn),
    "tnr": lambda tp, fp, fn, tn: (tn, fp + tn),
    "ppv": lambda tp, fp, fn, tn: (tp, tp + fp),
    "npv": lambda tp, fp, fn, tn: (tn, tn + fn),
    "fdr": lambda tp, fp, fn, tn: (fp, tp + fp),
    "for": lambda tp, fp, fn, tn: (fn, tn + fn),
    "f1": lambda tp, fp, fn, tn: (2 * tp, 2 * tp + fp + fn),
}
CURVED = {"ppv", "npv", "fdr", "for", "f1"}
NAMED = {
    "demographic_parity": [("selection_rate", "gap")],
    "equal_opportunity": [("tpr", "gap")],
    "predictive_equality": [("fpr", "gap")],
    "equalized_odds": [("tpr", "gap"), ("fpr", "gap")],
    "predictive_parity": [("ppv", "gap")],
    "impact_ratio": [("selection_rate", "ratio")],
}
UNKNOWN = ""  # People of unknown group have this one.
LIMITS = {
    "gap": ["0", "0.05", "0.1", "0.2", "0.25", "0.5"],
    "ratio": ["1", "0.9", "0.8", "0.75", "0.5"],
    "min": ["0.2", "0.5", "0.6", "0.75"],
    "max": ["0.25", "0.4", "0.5", "0.8"],
}


def miss(kind, limit, low, high):
    misses = {"gap": high - low - limit, "ratio": limit * high - low, "min": limit - low}
    return misses.get(kind, high - limit)


@dataclass
class SmallProblem:
    label: np.ndarray
    score: np.ndarray
    group: np.ndarray
    count: np.ndarray
    amount: np.ndarray
    payoff: dict
    objective: str
    require: dict
    capacity: str | None
    reverse: bool
    adverse: bool
    weighted: bool = False  # `count` then holds survey weights.

    @property
    def names(self):
        return sorted(set(self.group.tolist()) - {UNKNOWN})

    def tally(self):
        size = {"weight" if self.weighted else "count": self.count}
        return tally_of(
            self.label, self.score, self.known_groups(), money={"amount": self.amount}, **size
        )

    def known_groups(self):
        return np.array([name or None for name in self.group.tolist()], dtype=object)

    def optimize(self, strategy, **options):
        aim = {"payoff": self.payoff} if self.payoff else {"objective": self.objective}
        return faircut.optimize(
            self.tally(),
            strategy=strategy,
            require=self.require,
            capacity=self.capacity and float(self.capacity),
            reverse=self.reverse,
            adverse=self.adverse,
            folds=0,
            **aim,
            **options,
        )

    def limits(self):
        """(rate, kind, limit) for everything that is required."""
        for name, limit in self.require.items():
            for rate, kind in NAMED.get(name) or [name.rsplit("_", 1)]:
                flipped = self.adverse and name == "impact_ratio"
                yield "rejection_rate" if flipped else rate, kind, Fraction(limit)

    def cells(self, chance, rows=True):
        """The four cells for one selection, or for each row of a matrix of selections."""
        weight, y = self.count * rows, self.label
        masks = chance * y, chance * (1 - y), (1 - chance) * y, (1 - chance) * (1 - y)
        return [mask @ weight for mask in masks]

    def earned(self, chance, rows=True):
        total = 0.0
        for position, cell in enumerate(["tp", "fp", "fn", "tn"]):
            value = self.payoff.get(cell, 0)
            each = float(value.split("*")[0]) * self.amount if isinstance(value, str) else value
            total += self.cells(chance, rows * each)[position]
        return total

    def profit(self, chance):
        if self.payoff:
            return self.earned(chance)
        top, bottom = RATES[self.objective](*self.cells(chance))
        return top if self.objective == "accuracy" else top / bottom

    def allowed(self, chance, slack=0):
        selected, people = Fraction(float(self.count @ chance)), Fraction(float(self.count.sum()))
        if self.capacity and selected > (Fraction(self.capacity) + slack) * people:
            return False
        cells = [[*map(Fraction, self.cells(chance, self.group == name))] for name in self.names]
        for rate, kind, limit in self.limits():
            parts = [RATES[rate](*one) for one in cells]
            if not all(bottom for _, bottom in parts):
                return False
            low, high = (pick(top / bottom for top, bottom in parts) for pick in (min, max))
            if miss(kind, limit, low, high) > slack:
                return False
        return True

    def selections(self, rows):
        """Whom each threshold selects among some rows."""
        rank = -self.score if self.reverse else self.score
        return [1.0 * (rows & (rank >= at)) for at in [np.inf, *np.unique(rank[rows])]]

    def brute_force(self, strategy):
        """The best profit and the fewest people selected for it, or None."""
        if strategy == "single":
            choices = np.array(self.selections(np.ones(len(self.score), bool)))
        else:
            each = [self.selections(self.group == name) for name in np.unique(self.group)]
            choices = np.array([sum(parts) for parts in itertools.product(*each)])
        choices = choices[self.may_be_allowed(choices)]
        profits, selected = np.round(self.profit(choices), 9), choices @ self.count
        for at in np.lexsort([selected, -profits]):
            if self.allowed(choices[at]):
                return profits[at], selected[at]
        return None

    def may_be_allowed(self, choices):
        """Rule out the selections that clearly miss a limit, since `allowed` is exact and slow."""
        kept = choices @ self.count <= (float(self.capacity or 1) + 1e-6) * self.count.sum()
        cells = np.stack([self.cells(choices, self.group == name) for name in self.names], axis=1)
        for rate, kind, limit in self.limits():
            with np.errstate(invalid="ignore"):
                rates = np.divide(*RATES[rate](*cells))
            kept &= miss(kind, float(limit), rates.min(axis=0), rates.max(axis=0)) <= 1e-6
        return kept

    def plain_program(self, position=None):
        """The best mix of all thresholds. A band on a curved rate starts at `position`.

        People of unknown group get one threshold, so each of theirs is tried in turn.
        """
        found = [self.best_mix(position, one) for one in self.selections(self.group == UNKNOWN)]
        return max((profit for profit in found if profit is not None), default=None)

    def best_mix(self, position, of_unknown):
        each = {name: self.selections(self.group == name) for name in self.names}
        each[UNKNOWN] = [of_unknown]
        owners = np.repeat(list(each), [len(ones) for ones in each.values()])
        units = 1.0 * (owners == np.array(list(each))[:, None])
        owner = units[:-1]
        cells = np.hstack(
            [self.cells(np.array(ones), self.group == name) for name, ones in each.items()]
        )
        rows = []
        if self.capacity:
            rows.append((cells[0] + cells[1], float(self.capacity) * self.count.sum()))
        for rate, kind, fraction in self.limits():
            (top, bottom), limit = RATES[rate](*cells), float(fraction)
            bottom = np.where(units[-1], 1, bottom)  # The unknown have no rate to divide out.
            slope, width = (1, limit) if kind == "gap" else (1 / limit, 0) if limit else (1, 1)
            floor, ceiling = (limit, 1) if kind == "min" else (0, limit if kind == "max" else 1)
            if rate in CURVED and kind in ("gap", "ratio"):
                floor, ceiling = position, position * slope + width
            elif kind in ("gap", "ratio"):
                pairs = itertools.permutations(owner * top / bottom, 2)
                rows += [(one - slope * other, width) for one, other in pairs]
            for name, own in zip(self.names, owner, strict=True):
                rows += [(own * (floor * bottom - top), 0), (own * (top - ceiling * bottom), 0)]
                rows.append(
                    (-own * bottom, -min(self.one_person(name), bottom[(own * bottom) > 0].min()))
                )
        limits, ends = (
            (np.array(part) for part in zip(*rows, strict=True)) if rows else (None, None)
        )

        def best(value):
            return linprog(-value, limits, ends, units, np.ones(len(units)))

        if self.payoff:
            value = np.hstack(
                [self.earned(np.array(ones), self.group == name) for name, ones in each.items()]
            )
        elif self.objective == "f1":
            top, bottom = RATES["f1"](*cells)
            level = 0  # Each round finds a mix with a higher F1, until there is none.
            while (found := best(top - level * bottom)).success and found.fun < -1e-10:
                level = top @ found.x / (bottom @ found.x)
            return level if found.success else None
        else:
            positives, negatives = self.count @ self.label, self.count @ (1 - self.label)
            value = cells[0] + cells[3]
            if self.objective == "balanced_accuracy":
                value = cells[0] / positives / 2 + cells[3] / negatives / 2
        return -found.fun if (found := best(value)).success else None

    def one_person(self, name):
        """One person, or under weights the heaviest row. Rows alike in all else are averaged."""
        if not self.weighted:
            return 1
        own = self.group == name
        alike = (self.score[own, None] == self.score) & (self.label[own, None] == self.label) & own
        return (alike @ self.count / alike.sum(axis=1)).max()

    def chances(self, policy):
        return policy.probability(score=self.score, group=self.known_groups(), fallback=True)


def small_problem(seed, rates=tuple(RATES)):
    rng = np.random.default_rng(seed)
    groups = int(rng.integers(2, 5))
    sizes = rng.integers(3, 12, groups)
    group = np.repeat([f"g{at}" for at in range(groups)], sizes)
    score = rng.integers(0, {2: 12, 3: 6, 4: 4}[groups], len(group)) / 4 - 1
    skill = np.repeat(rng.choice([2, 1, 0, -2], groups), sizes)  # some are worse than chance
    label = (rng.random(len(group)) < 1 / (1 + np.exp(-skill * score))).astype(int)
    firsts = np.cumsum(sizes) - sizes
    label[firsts], label[firsts + 1] = 0, 1
    counts = [[1], [1, 2, 5], [0.25, 0.5, 1.75, 3]][rng.integers(3)]
    payoff = [
        {},
        {"tp": 3, "fp": -2},
        {"tp": 0.18, "fp": -0.3, "fn": -0.1},
        {"tp": 1},
        {"tp": "0.7*amount", "fp": "-1*amount"},
        {"tp": "1*amount", "fp": -4, "tn": "0.25*amount"},
    ][rng.integers(6)]
    require = {}
    for _ in range(rng.choice([0, 1, 1, 1, 2, 2])):
        rate, kind = rng.choice(rates), rng.choice(list(LIMITS))
        name = f"{rate}_{kind}"
        if rng.random() < 0.5:
            name = rng.choice([name for name, parts in NAMED.items() if parts[0][0] in rates])
            kind = NAMED[name][0][1]
        require[str(name)] = str(rng.choice(LIMITS[kind]))
    return SmallProblem(
        label,
        score,
        group,
        rng.choice(counts, len(group)).astype(float),
        rng.integers(-3, 20, len(group)) * 1.1,
        payoff,
        "accuracy" if payoff else str(rng.choice(["accuracy", "balanced_accuracy", "f1"])),
        require,
        [None, None, "0.25", "0.4", "0.6"][rng.integers(5)],
        reverse=bool(rng.random() < 0.3),
        adverse=bool(rng.random() < 0.3),
    )


def untidy_problem(seed, rates=tuple(RATES)):
    """A small problem with some people of unknown group, and half the time with survey weights."""
    problem, rng = small_problem(seed, rates), np.random.default_rng([seed, 1])
    more = int(rng.integers(2, 7))
    added = {
        "label": rng.integers(0, 2, more),
        "score": rng.choice(problem.score, more) + rng.choice([0, 0.125], more),
        "group": [UNKNOWN] * more,
        "count": rng.choice(problem.count, more),
        "amount": rng.choice(problem.amount, more),
    }
    columns = {name: np.r_[getattr(problem, name), values] for name, values in added.items()}
    capacity = [None, "0.25", "0.4", "0.6"][rng.integers(4)]
    return replace(problem, **columns, capacity=capacity, weighted=bool(rng.random() < 0.5))
