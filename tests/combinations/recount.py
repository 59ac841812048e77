"""Every figure worked out slowly, person by person, from the manual and without faircut."""

import hashlib
import itertools
import math
from collections import defaultdict
from functools import cache

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

RATES = {
    "base_rate": ("tp fn", "tp fp fn tn"),
    "accuracy": ("tp tn", "tp fp fn tn"),
    "tpr": ("tp", "tp fn"),
    "fnr": ("fn", "tp fn"),
    "fpr": ("fp", "fp tn"),
    "tnr": ("tn", "fp tn"),
    "ppv": ("tp", "tp fp"),
    "npv": ("tn", "tn fn"),
    "fdr": ("fp", "tp fp"),
    "for": ("fn", "tn fn"),
    "f1": ("tp tp", "tp tp fp fn"),
    "selection_rate": ("selected", "n"),
    "rejection_rate": ("refused", "n"),
}
NAMED = {
    "demographic_parity": (["selection_rate"], "gap"),
    "impact_ratio": (["selection_rate"], "ratio"),
    "equal_opportunity": (["tpr"], "gap"),
    "predictive_equality": (["fpr"], "gap"),
    "equalized_odds": (["tpr", "fpr"], "gap"),
    "predictive_parity": (["ppv"], "gap"),
}
CELLS = ("tp", "fp", "fn", "tn")
SLACK = 1e-8


def rate(name, counts):
    top, bottom = (sum(counts[part] for part in parts.split()) for parts in RATES[name])
    return top / bottom if abs(bottom) > SLACK else None


def keeps(name, value, limit):
    at_least = name.endswith(("_ratio", "_min"))
    return value >= limit - SLACK if at_least else value <= limit + SLACK


def passes(person, score, threshold, reverse):
    if person.fixed is not None:
        return person.fixed
    if threshold in ("nobody", "everybody"):
        return threshold == "everybody"
    return score <= threshold if reverse else score >= threshold


def rule_for(policy, person):
    """The thresholds that a policy gives a person, each with its share."""
    for rule in [*policy.get("groups", []), *policy.get("segments", [])]:
        whom = rule.get("group") or rule["segment"]
        if all(person.values[column] == value.lower() for column, value in whom.items()):
            return rule.get("mix") or [{"threshold": rule["threshold"], "share": 1}]
    return [{"threshold": policy["threshold"], "share": 1}]


def by_policy(policy, score=lambda person: person.score):
    """Each person's chance of being selected."""
    return lambda person: sum(
        part["share"] * passes(person, score(person), part["threshold"], policy["reverse"])
        for part in rule_for(policy, person)
    )


def drawn_decision(policy, person):
    digest = hashlib.md5(f"{policy['seed']}:{person.cells['id']}".encode()).hexdigest()
    lot, total = int(digest[:8], 16) / 2**32, 0
    for part in rule_for(policy, person):
        total += part["share"]
        if total > lot:
            break
    return int(passes(person, person.score, part["threshold"], policy["reverse"]))


@cache
def _amount(formula, amount):
    return eval(str(formula), {"amount": amount})


class Recount:
    """Some people under the drawn options. A `chance` gives a person's chance of being selected.

    A group is a list of its members, each with the weight that they have in it.
    """

    def __init__(self, drawn, people=None, outcome="known"):
        self.drawn, self.options = drawn, (drawn.policy or {}) | drawn.options
        self.people = [p for p in (drawn.people if people is None else people) if not p.left_out]
        self.reverse, self.adverse = self.options.get("reverse"), self.options.get("adverse")
        self.outcome = self._by_trend() if outcome == "trend" else outcome

    def _by_trend(self):
        """Each person's chance of a positive outcome, by their identity."""
        known = [person for person in self.people if person.good is not None]
        model = LogisticRegression(C=1e15, solver="newton-cholesky", tol=1e-12).fit(
            [[logit(person.score)] for person in known],
            [person.good for person in known],
            [person.size for person in known],
        )
        odds = model.decision_function([[logit(person.score)] for person in self.people])
        worse = math.log(self.options["worse_by"]) * (1 if self.adverse else -1)

        def was_approved(person):
            return "decision" in self.options and person.decided != bool(self.adverse)

        return {
            id(person): expit(own + (0 if was_approved(person) else worse))
            for person, own in zip(self.people, odds, strict=True)
        }

    def where(self, **values):
        people = [person for person in self.people if values.items() <= person.values.items()]
        return Recount(self.drawn, people, self.outcome)

    def at(self, threshold, score=lambda person: person.score):
        return lambda person: passes(person, score(person), threshold, self.reverse)

    def thresholds(self):
        """Every threshold that decides differently, from the strictest."""
        scores = {person.score for person in self.people if person.fixed is None}
        return ["nobody", *sorted(scores, reverse=not self.reverse)]

    def as_asked(self):
        """The decisions that audit, impact and monitor are to judge."""
        if "decision" in self.options:
            return lambda person: person.decided
        return self.by_score()

    def by_score(self):
        if self.drawn.policy:
            return by_policy(self.drawn.policy)
        if "threshold" in self.options:
            return self.at(self.options["threshold"])
        return [chance for chance in map(self.at, self.thresholds()) if self.fits(chance)][-1]

    def positive(self, person):
        """How far a person counts as a positive outcome, or None."""
        if self.outcome == "hidden":
            return person.hidden_good
        if person.good is not None or self.outcome == "known":
            return person.good
        if isinstance(self.outcome, dict):
            return self.outcome[id(person)]
        if self.outcome == "score":
            return 1 - person.score if self.reverse else person.score
        tp, fp, fn, tn = (self.earns(cell, person) for cell in CELLS)
        return int(tp - fn < fp - tn)

    def earns(self, cell, person):
        payoff, cost = (self.options.get(name, {}).get(cell, 0) for name in ("payoff", "cost"))
        return _amount(payoff, person.amount) - _amount(cost, person.amount)

    def counts(self, chance, group=None, money=False):
        sums = defaultdict(float)
        for person, weight in [(p, p.size) for p in self.people] if group is None else group:
            selected, positive = chance(person), self.positive(person)
            sums["n"] += weight
            sums["selected"] += weight * selected
            sums["refused"] += weight * (1 - selected)
            sums["spent"] += weight * selected * person.amount
            if positive is not None:
                sides = itertools.product((selected, 1 - selected), (positive, 1 - positive))
                for cell, (decision, outcome) in zip(CELLS, sides, strict=True):
                    sums[cell] += weight * decision * outcome
                    if money:
                        sums["money"] += weight * decision * outcome * self.earns(cell, person)
        return sums

    def profit(self, chance):
        counts = self.counts(chance, money=True)
        if "payoff" in self.options:
            return counts["money"]
        match self.options.get("objective"):
            case "f1":
                return rate("f1", counts)
            case "balanced_accuracy":
                return (rate("tpr", counts) + rate("tnr", counts)) / 2
        return counts["tp"] + counts["tn"]

    def auc(self, group):
        weights = defaultdict(float)
        for person, weight in group:
            if person.score is not None:
                weights[person.good, -person.score if self.reverse else person.score] += weight
        pairs = [
            (weights[high] * weights[low], (high[1] > low[1]) + (high[1] == low[1]) / 2)
            for high, low in itertools.product(weights, weights)
            if (high[0], low[0]) == (1, 0)
        ]
        return sum(n * won for n, won in pairs) / sum(n for n, _ in pairs) if pairs else None

    def groups(self, columns, linear=False):
        if list(columns) == ["kind"]:
            shares = np.array([list(person.shares.values()) for person in self.people], float)
            sizes = np.array([person.size for person in self.people])
            weights = shares.T * sizes
            if linear:
                weights = np.linalg.solve(weights @ shares, weights)
            return {
                (name,): list(zip(self.people, row.tolist(), strict=True))
                for name, row in zip("pq", weights, strict=True)
            }
        groups = defaultdict(list)
        for person in self.people:
            name = tuple(person.values[column] for column in columns)
            if None not in name:
                groups[name].append((person, person.size))
        return dict(groups)

    def large_groups(self, columns, linear=False):
        least, by_rows = self.options.get("min_group_size", 0), "weight" in self.options
        return {
            name: group
            for name, group in self.groups(columns, linear).items()
            if not (least and columns)
            or (len(group) if by_rows else sum(size for _, size in group)) >= least
        }

    def columns_judged(self, scope):
        """The sets of columns whose groups a limit of this scope compares."""
        columns = self.drawn.columns
        alone = [[column] for column in columns]
        if scope == "" and len(columns) > 1:
            anybody_left_out = sum(map(len, self.large_groups(columns).values())) < len(self.people)
            # A group may be too small in one period alone.
            anybody_left_out |= self.drawn.command == "monitor" and self.drawn.has("min_group_size")
            return [columns, *alone] if anybody_left_out else [columns]
        named = {"each": alone, "overall": [[]]}
        return named.get(scope, [[scope]] if scope in columns else [columns])

    def figure(self, name, chance, columns, *, strata=False, required=True):
        """A criterion's worst value, and whether every rate that it needs is defined."""
        metrics, kind = NAMED.get(name) or ([name.rpartition("_")[0]], name.rpartition("_")[2])
        if name == "impact_ratio" and self.adverse:
            metrics = ["rejection_rate"]
        reference = None
        if required and "versus" in self.options and kind in ("gap", "ratio"):
            reference = tuple(self.options["reference"][column] for column in columns)
        values, complete = [], True
        for groups in self._sets_of_groups(columns, strata, required, metrics[0]):
            counts = {group: self.counts(chance, members) for group, members in groups.items()}
            if kind in ("gap", "ratio") and (len(counts) < 2 or reference not in [*counts, None]):
                continue
            for metric in metrics:
                rates = {group: rate(metric, counts[group]) for group in counts}
                complete &= None not in rates.values()
                rates = {group: value for group, value in rates.items() if value is not None}
                values += _figures(name, kind, rates, reference)
        worst = min if kind in ("ratio", "min") else max
        return worst(values, default=None), complete

    def _sets_of_groups(self, columns, strata, required, metric):
        groups = self.large_groups(columns)
        if strata:
            for site in "uv":
                within = self.where(site=site).groups(columns)
                yield {name: members for name, members in within.items() if name in groups}
            return
        yield groups
        if required and columns and self.drawn.has("probabilities"):
            known = [person for person in self.people if self.positive(person) is not None]
            fitted = self.people if RATES[metric][1] == "n" else known
            yield Recount(self.drawn, fitted, self.outcome).groups(columns, linear=True)

    def fits(self, chance):
        counts = self.counts(chance)
        places = self.options.get("capacity", 1)
        places = places if places > 1 else places * counts["n"]
        budget = self.options.get("budget", {}).get("amount", math.inf)
        return counts["selected"] <= places * (1 + SLACK) and counts["spent"] <= budget + 1e-5

    def allowed(self, chance, require):
        """Whether a policy keeps the limits. With nobody selected, the ratio of two zeros holds."""
        for scoped, limit in require.items():
            scope, _, name = scoped.rpartition(":")
            for columns in self.columns_judged(scope):
                value, complete = self.figure(name, chance, columns, strata=scope == "strata")
                if not complete or (value is not None and not keeps(name, value, limit)):
                    return False
        return self.fits(chance)

    def best_single(self, require):
        """The most that one threshold can earn within the limits, or None."""
        chances = sorted(map(self.at, self.thresholds()), key=self.profit, reverse=True)
        best = next((chance for chance in chances if self.allowed(chance, require)), None)
        return best and self.profit(best)


def _figures(name, kind, rates, reference):
    if kind in ("min", "max"):
        return list(rates.values())
    pairs = [
        (rates[low], rates[high])
        for low, high in itertools.permutations(rates, 2)
        if reference in ([None, high] if name == "impact_ratio" else [None, high, low])
    ]
    if kind == "gap":
        return [high - low for low, high in pairs]
    return [max(low, 0) / high for low, high in pairs if high > SLACK]
