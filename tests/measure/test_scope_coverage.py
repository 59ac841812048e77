"""The intervals of scoped requirements hold the true value in seeded synthetic samples."""

import numpy as np
import pytest

import faircut

pytestmark = pytest.mark.simulation
SAMPLES = 1000
# The first group is the reference.
POPULATIONS = [
    ([0.5, 0.4], [2000, 2000]),
    ([0.5, 0.6], [30, 3000]),
    ([0.05, 0.04], [5000, 100]),
    ([0.6, 0.48, 0.48, 0.48, 0.48], [5000, 300, 300, 50, 20]),
    ([0.3, 0.3, 0.3, 0.3], [100, 100, 100, 100]),
    ([0.4, 0.7, 0.3], [40, 400, 400]),
]


def audits(rates, sizes, **options):
    names = np.repeat([str(at) for at in range(len(sizes))], 2)
    for drawn in np.random.default_rng(0).binomial(sizes, rates, (SAMPLES, len(sizes))):
        people = np.column_stack([drawn, sizes - drawn]).ravel()
        data = {"g": names, "d": [1, 0] * len(sizes), "n": people, "all": ["x"] * len(names)}
        yield faircut.audit(data, decision="d", count="n", **options).to_dict()


def holds(found, truth):
    return found["value"] is None or found["low"] <= truth <= (found["high"] or np.inf)


@pytest.mark.parametrize(("rates", "sizes"), POPULATIONS)
def test_limits_against_a_reference(rates, sizes, record_property):
    base, others = rates[0], np.array(rates[1:])
    truths = {
        "impact_ratio": others.min() / base,
        "selection_rate_ratio": min(others.min() / base, base / others.max()),
        "demographic_parity": abs(others - base).max(),
    }
    options = {"reference": "0", "versus": "reference", "require": dict.fromkeys(truths, 0)}
    found = [audit["requirements"] for audit in audits(rates, sizes, group="g", **options)]
    for at, (name, truth) in enumerate(truths.items()):
        covered = float(np.mean([holds(checks[at], truth) for checks in found]))
        record_property(name, covered)
        assert covered >= 0.93


@pytest.mark.parametrize(("rates", "sizes"), POPULATIONS)
def test_the_pair_of_the_finding_although_it_was_picked(rates, sizes, record_property):
    covered = []
    for audit in audits(rates, sizes, group="g"):
        if pair := audit.get("pair"):
            gap = abs(rates[int(pair["comparator"]["g"])] - rates[int(pair["group"]["g"])])
            covered.append(holds(pair["gap"], gap))
    record_property("gap", float(np.mean(covered)))
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize(("rates", "sizes"), POPULATIONS)
def test_a_floor_in_every_stratum(rates, sizes, record_property):
    found = audits(rates, sizes, group="all", given="g", require="strata:selection_rate_min=0")
    covered = [holds(audit["requirements"][0], min(rates)) for audit in found]
    record_property("floor", float(np.mean(covered)))
    assert np.mean(covered) >= 0.93
