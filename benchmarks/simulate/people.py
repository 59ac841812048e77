"""People who have several rows: in no case here do the groups truly differ."""

from functools import partial
from itertools import tee
from operator import itemgetter
from typing import NamedTuple

import numpy as np

import faircut
from benchmarks.simulate.targets import FALSE_ALARMS, LEVEL, Target, endless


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


QUICK = "40 people of 20 rows", "rare outcomes and 5 with hundreds"
PERIODS = 36


def _crowds(quick):
    return [(case, crowd) for case, crowd in CROWDS.items() if case in QUICK or not quick]


def _never(case, measures, sample, most):
    """`sample` says of each measure whether it made a false claim."""
    copies = tee(endless(case, sample), len(measures))
    for place, (measure, samples) in enumerate(zip(measures, copies, strict=True)):
        yield Target(measure, case, map(itemgetter(place), samples), most, False)


def gaps(crowd, random, id="person"):
    table, asked = crowd.table(random), {"score": "score", "group": "group", "threshold": crowd.cut}
    audit = faircut.audit(table, **asked, label="outcome", given="product", id=id).to_dict()
    criteria, within = audit["criteria"], audit["conditional"]["demographic_parity"]
    rows = faircut.impact(table, **asked, id=id).to_dict()["tables"][0]["rows"]
    return (
        bool(criteria["demographic_parity"]["low"]),
        _rejects(criteria["equalized_odds"]),
        bool(within["adjusted"]["low"]),
        any(map(_rejects, rows)),
    )


def _rejects(test):
    return test["p_value"] is not None and test["p_value"] < LEVEL


def audits(quick):
    measures = (
        "audit shows a gap in selection",
        "audit rejects equalized odds",
        "audit shows a gap within strata",
        "impact finds a difference",
    )
    for case, crowd in _crowds(quick):
        yield from _never(case, measures, partial(gaps, crowd), FALSE_ALARMS)


def recommends_noise(crowd, random, id="person", challengers=4):
    """Each challenger is today's score with noise, much of which follows the person."""
    table = crowd.table(random)
    person = table["person"] - table["person"].min()
    table["score"] = table["score"] - 0.3 * (table["group"] == "a")
    noisy = {
        f"noisy_{at}": table["score"] + 0.3 * crowd.values(random, person)
        for at in range(challengers)
    }
    found = faircut.challenge(
        table | noisy,
        label="outcome",
        score="score",
        challenger=list(noisy),
        group="group",
        threshold=crowd.cut,
        id=id,
    )
    return (found.recommended in noisy,)


def challenges(quick):
    for case, crowd in _crowds(quick)[: 1 if quick else None]:
        sample = partial(recommends_noise, crowd, challengers=1 if quick else 4)
        yield from _never(case, ["noise is recommended"], sample, LEVEL)


def panel_alarms(crowd, random, id="person"):
    """The first period, which is the baseline, has other people than the panel after it."""
    first = crowd._replace(people=4 * crowd.people, rows=1, heavy=0).table(random)
    panel = crowd._replace(rows=max(crowd.rows, PERIODS / 2)).table(random)
    first["period"] = np.zeros(len(first["score"]), int)
    panel["period"] = random.integers(1, PERIODS, len(panel["score"]))
    periods = faircut.monitor(
        {name: np.append(first[name], panel[name]) for name in panel},
        date="period",
        label="outcome",
        score="score",
        group="group",
        threshold=crowd.cut,
        require="demographic_parity=0",
        id=id,
    ).to_dict()["periods"]
    return (any(period["alarms"] for period in periods),)


def panels(quick):
    for case, crowd in _crowds(quick)[: 1 if quick else None]:
        yield from _never(case, ["a panel raises any alarm"], partial(panel_alarms, crowd), LEVEL)
