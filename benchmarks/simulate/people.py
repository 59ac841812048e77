"""People who have several rows: in no case here do the groups truly differ."""

from typing import NamedTuple

import numpy as np

import faircut
from benchmarks.simulate.targets import LEVEL


class Crowd(NamedTuple):
    people: int
    rows: float  # A person has so many on average.
    heavy: int = 0  # So many people have hundreds.
    cut: float = 0  # A score is selected from so many standard deviations above the mean.
    alike: float = 0.7  # This share of a score's variance is the person's own.
    minority: float = 0.5

    def draw(self, random):
        """Return the person, the group and a standard normal score of each row."""
        sizes = 1 + random.poisson(self.rows - 1, self.people)
        sizes[: self.heavy] = random.integers(200, 600, self.heavy)
        person = np.repeat(np.arange(self.people), sizes)
        group = random.permutation(self.people) < self.minority * self.people
        return person, np.where(group, "a", "b")[person], self.values(random, person)

    def values(self, random, person):
        own = random.normal(size=self.people)[person]
        return self.alike**0.5 * own + (1 - self.alike) ** 0.5 * random.normal(size=len(person))

    def table(self, random):
        person, group, score = self.draw(random)
        merit = 0.7 * score + 0.51**0.5 * self.values(random, person)
        return {
            "person": person + random.integers(10**9),
            "group": group,
            "score": score,
            "outcome": merit > self.cut,
            "product": random.integers(3, size=len(person)),
        }


CROWDS = {
    "500 people of 6 rows": Crowd(500, 6),
    "40 people of 20 rows": Crowd(40, 20),
    "40 people whose rows are nearly equal": Crowd(40, 20, alike=0.98),
    "10 and 30 people": Crowd(40, 20, minority=0.25),
    "rare outcomes": Crowd(600, 6, cut=2.05),
    "rare outcomes of 100 people": Crowd(100, 20, cut=1.9, minority=0.25),
    "5 people with hundreds of rows": Crowd(1000, 1.5, heavy=5),
    "20 people with hundreds of rows": Crowd(2000, 1.5, heavy=20, alike=0.9),
    "rare outcomes and 5 with hundreds": Crowd(1000, 2, heavy=5, cut=1.75),
}


def audited(crowd, random, **options):
    options = {"id": "person", "threshold": crowd.cut, "given": "product", **options}
    table = crowd.table(random)
    return faircut.audit(table, label="outcome", score="score", group="group", **options).to_dict()


def claims(crowd, random, **options):
    """Say which of an audit's findings are wrong."""
    found = audited(crowd, random, **options)
    criteria, within = found["criteria"], found["conditional"]["demographic_parity"]
    tests = {name: criteria[name] for name in ("demographic_parity", "equalized_odds")}
    tests |= {"the pooled test": within["pooled"], **found["score_criteria"]}
    wrong = {f"p of {name}": (test["p_value"] or 1) < LEVEL for name, test in tests.items()}
    gaps = {name: criteria[name] for name in ("demographic_parity", "predictive_parity")}
    gaps["the adjusted gap"] = within["adjusted"]
    return wrong | {f"interval of {name}": bool(gap["low"]) for name, gap in gaps.items()}


def impact_alarm(crowd, random, **options):
    options = {"id": "person", "threshold": crowd.cut, **options}
    found = faircut.impact(crowd.table(random), score="score", group="group", **options).to_dict()
    return any((row["p_value"] or 1) < LEVEL for row in found["tables"][0]["rows"])
