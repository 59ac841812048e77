"""The like-with-like ratio and test hold in thousands of small, synthetic requisitions."""

import numpy as np
import pytest

from faircut.measure.intervals import ConfidenceLevel
from faircut.measure.strata import StratifiedTable, adjusted_rates

pytestmark = pytest.mark.simulation
RUNS, REQUISITIONS = 2_000, 2_000


@pytest.mark.parametrize(
    ("extra_applicants", "ratio", "one_hire"),
    [(0, 1, False), (4, 1, False), (4, 1, True), (4, 0.7, False)],
)
def test_false_alarms_and_coverage(extra_applicants, ratio, one_hire):
    random = np.random.default_rng(0)
    alarms = covered = 0
    for _ in range(RUNS):
        # The first group applies more often where the chance is lower.
        hard, size = random.random(REQUISITIONS), 2 + random.poisson(extra_applicants, REQUISITIONS)
        first = random.binomial(size, 0.1 + 0.8 * hard)
        people = np.c_[first, size - first]
        if one_hire:
            hired = random.random(REQUISITIONS) < first / size
            hits = np.c_[hired, ~hired]
        else:
            hits = random.binomial(people, np.outer(0.6 - 0.55 * hard, [ratio, 1]))
        table = StratifiedTable(hits * 1.0, people * 1.0, people * 1.0)
        pairs = table.against(1)
        adjusted = adjusted_rates(table, pairs, 1, own_mix=True)
        _, (_, low, high) = adjusted.compared(ConfidenceLevel.of(0.95))
        alarms += pairs.mantel_haenszel_p_values()[0] < 0.05
        covered += low[0] <= ratio <= high[0]
    print(f"alarms {alarms / RUNS:.1%}, coverage {covered / RUNS:.1%}")
    assert 0.93 <= covered / RUNS <= 0.98
    assert alarms / RUNS <= 0.06 if ratio == 1 else alarms == RUNS
