"""The population stability index, its test, and the windows of the sequential method."""

import numpy as np
import pytest
from scipy import stats

from faircut.measure.alarms import Watch, windows
from faircut.measure.drift import Histogram, psi, same_distribution
from faircut.schema.monitor import Watched


def sample(*people):
    return Histogram.of(people)


def test_psi_is_the_sum_of_the_two_divergences():
    before, after = [120, 300, 80, 500], [30, 20, 40, 60]
    expected = stats.entropy(before, after) + stats.entropy(after, before)
    assert psi(sample(*before), sample(*after)) == pytest.approx(expected)
    assert psi(sample(*before, 0), sample(*after, 0)) == pytest.approx(expected)
    assert psi(sample(*before), sample(12, 30, 8, 50)) == pytest.approx(0)


def test_an_empty_bin_gets_half_a_person_and_never_more_than_the_other_side_has():
    expected = 0.5 * np.log(2) + (0.005 - 0.5) * np.log(0.005 / 0.5)
    assert psi(sample(50, 50), sample(100, 0)) == pytest.approx(expected)
    assert psi(sample(99_999, 1), sample(3, 0)) == pytest.approx(0, abs=1e-9)


def test_with_many_people_the_test_is_the_plain_likelihood_ratio_test():
    table = [[5000, 3000, 2100], [2600, 1400, 1000]]
    expected = stats.chi2_contingency(table, lambda_="log-likelihood").pvalue
    assert same_distribution(sample(*table[0]), sample(*table[1])) == pytest.approx(expected, 0.01)


def test_weights_do_not_make_evidence():
    heavy = [Histogram.of(people, worth=20 / 1e7) for people in ([6e6, 4e6], [4e6, 6e6])]
    assert same_distribution(*heavy) == same_distribution(sample(12, 8), sample(8, 12)) > 0.1


@pytest.mark.parametrize(
    ("shares", "sizes"),
    [([0.1] * 10, (30, 30)), ([0.1] * 10, (60, 5000)), ([0.9, 0.05, 0.03, 0.01, 0.01], (200, 200))],
)
def test_small_samples_of_one_population_are_told_apart_as_rarely_as_stated(shares, sizes):
    random = np.random.default_rng(0)
    p_values = [
        same_distribution(*(sample(*random.multinomial(size, shares)) for size in sizes))
        for _ in range(1500)
    ]
    assert 0.03 < np.mean(np.less(p_values, 0.05)) < 0.07
    assert np.mean(np.less(p_values, 0.002)) < 0.006


def test_windows_end_with_the_latest_period_and_stop_at_the_earliest():
    assert [len(window) for window in windows(99)] == [1, 2, 4, 8, 16, 32]
    assert list(windows(3, 1)) == [range(3, 4), range(2, 4), range(1, 4)]
    assert list(windows(0, 1)) == []


def test_the_shortest_window_with_evidence_raises_the_alarm_unless_a_shorter_has_recovered():
    class LongWindows(Watch):
        watched = Watched(kind="capacity", name="capacity", limit=0.5)

        def __init__(self, mended):
            self.mended = mended

        def test(self, window):
            return self.alarm(1) if len(window) >= 4 else None

        def recovered(self, recent, raised):
            return len(recent) == self.mended

    assert LongWindows(mended=0).follow("abcdefghij")[-1].periods == list("ghij")
    assert LongWindows(mended=2).follow("abcdefghij")[-1] is None
