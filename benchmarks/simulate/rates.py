"""Gaps, ratios and tests of rates, in groups of 10 to 10,000 people at rates of 0.02 to 0.5."""

from functools import lru_cache
from itertools import product

import numpy as np

from benchmarks.simulate.targets import covered, endless, false_alarms, found, sizes_text
from faircut.core.counts.ladder import PEOPLE
from faircut.core.requirements import find_criterion
from faircut.measure.counts import Counts
from faircut.measure.significance import Contingency, any_stratum_test, pooled_test
from faircut.measure.spread import Blocks, Spread

SIZES = [
    (10, 10),
    (10, 10_000),
    (13, 13),  # this and the next two are where plain Newcombe intervals fall short
    (16, 10_000),
    (27, 10_000),
    (50, 200),
    (500, 500),
    (10_000, 10_000),
    (12, 12, 10_000),
    (10, 30, 100, 300, 1_000, 10_000),
    (100,) * 6,
    (10,) * 20,
    (10,) * 19 + (10_000,),
    (250,) * 20,
    tuple(int(size) for size in np.geomspace(10, 10_000, 20)),
    (10_000,) * 20,
]
MILLION = [(500_000,) * 2, (50_000,) * 20, (10, 100, 999_890)]
EQUAL_RATES = [(0.02, 0.02), (0.1, 0.1), (0.5, 0.5)]
UNEQUAL_RATES = [(0.02, 0.04), (0.02, 0.5), (0.5, 0.02), (0.35, 0.5)]  # first to last group


def cases(sizes, rates, quick):
    for group_sizes, (first, last) in list(product(sizes, rates))[:: 5 if quick else 1]:
        name = f"{sizes_text(group_sizes)}, rates {first} to {last}"
        yield name, np.array(group_sizes), np.linspace(first, last, len(group_sizes))


def spread(name, cells):
    tp, fp, fn, tn = np.array(cells, float).T
    sums = {PEOPLE: np.transpose([[tn, fn, 0 * tn], [fp, tp, 0 * tn]], (2, 0, 1))}
    groups, criterion = np.arange(len(cells)), find_criterion(name, False)
    everybody = np.ones(len(cells), bool)
    labels = [{"group": str(at)} for at in groups]
    blocks = Blocks(labels, groups, 0 * groups, everybody, np.zeros(1, int), everybody[None])
    return Spread([criterion], [Counts(sums)[metric] for metric in criterion.metrics], blocks, 0.95)


@lru_cache(maxsize=1 << 14)
def estimate(name, cells):
    return spread(name, cells).disparities()[0]


@lru_cache(maxsize=1 << 14)
def p_value(name, cells):
    return spread(name, cells).p_values()[0]


def samples(figure, name, case, sizes, rates):
    """With equalized odds, each group is half positive and both halves have the group's rate."""
    negatives = sizes // 2 * (name == "equalized_odds")
    positives = sizes - negatives

    def sample(random):
        tp, fp = random.binomial([positives, negatives], rates)
        cells = np.array([tp, fp, positives - tp, negatives - fp]).T.tolist()
        return figure(name, tuple(map(tuple, cells)))

    return endless(case, sample)


def intervals(quick):
    for case, sizes, rates in cases(SIZES, EQUAL_RATES + UNEQUAL_RATES, quick):
        for measure, name, truth in [
            ("gap", "demographic_parity", np.ptp(rates)),
            ("ratio", "impact_ratio", rates.min() / rates.max()),
            ("equalized odds", "equalized_odds", np.ptp(rates)),
            ("floor", "selection_rate_min", rates.min()),
        ]:
            yield covered(measure, case, samples(estimate, name, case, sizes, rates), truth)


def tests(quick):
    for case, sizes, rates in cases(SIZES + MILLION, EQUAL_RATES, quick):
        for measure, name in [("one rate", "demographic_parity"), ("two rates", "equalized_odds")]:
            yield false_alarms(measure, case, samples(p_value, name, case, sizes, rates))
    for rates in [(0.02, 0.17), (0.2, 0.35), (0.35, 0.5)]:
        case = f"2 of 500, rates {rates[0]} and {rates[1]}"
        arguments = "demographic_parity", case, np.array([500, 500]), rates
        yield found("one rate", case, samples(p_value, *arguments))
        yield found("gap interval", case, (gap.low == 0 for gap in samples(estimate, *arguments)))


def stratified(case, sizes, rates):
    """Three strata with their own rates, which the groups fill in different proportions."""
    mixes = np.linspace([0.5, 0.3, 0.2], [0.2, 0.3, 0.5], len(sizes))

    def sample(random):
        trials = random.multinomial(sizes, mixes).T
        hits = random.binomial(trials, np.linspace(rates[0], rates[-1], 3)[:, None])
        return Contingency(hits.astype(float), trials.astype(float))

    return endless(case, sample)


def strata(quick):
    chosen = [SIZES[at] for at in (0, 4, 6, 9, 10, 12, 15)] + MILLION[:2]
    for case, *design in cases(chosen, [(0.02, 0.1), (0.1, 0.5)], quick):
        pooled = (pooled_test([table]).p_value for table in stratified(case, *design))
        yield false_alarms("pooled", case, pooled)
        anywhere = (any_stratum_test(table).p_value for table in stratified(case, *design))
        yield false_alarms("any_stratum", case, anywhere)
