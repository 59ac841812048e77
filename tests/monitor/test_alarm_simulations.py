"""The error rate and the power of the alarms. The full runs are in benchmarks/simulate."""

from itertools import islice

import numpy as np
import pytest

from benchmarks.simulate import alarms

pytestmark = pytest.mark.simulation


def share(target, runs):
    return np.mean(list(islice(target.happened, runs)))


@pytest.mark.parametrize("case", alarms.ON_THE_LIMIT[:3], ids=str)
def test_few_runs_on_the_limit_raise_an_alarm(case):
    assert share(alarms.on_the_limit(*case), 100) <= 0.05


def test_the_same_runs_would_raise_many_without_the_divided_error_rate(monkeypatch):
    monkeypatch.setattr("faircut.measure.monitor.error_rate_of_one_test", lambda *_: 0.05)
    assert share(alarms.on_the_limit(*alarms.ON_THE_LIMIT[0]), 30) > 0.4


@pytest.mark.parametrize("case", alarms.UNCHANGED[:3] + alarms.UNCHANGED[4:], ids=str)
def test_few_unchanged_populations_raise_a_drift_alarm(case):
    assert share(alarms.unchanged(*case), 80) <= 0.05


@pytest.mark.parametrize("case", alarms.STEADY_BLANKS, ids=str)
def test_few_runs_with_steady_blanks_and_rare_outcomes_raise_an_alarm(case):
    assert share(alarms.steady_blanks(*case), 60) <= 0.05


def test_few_runs_whose_weights_follow_the_outcome_raise_an_alarm():
    assert share(alarms.sampled_outcomes(), 100) <= 0.05


def test_a_late_rise_of_a_rare_outcome_is_caught_within_five_periods():
    assert share(alarms.late_rise(), 40) >= 0.9


def test_a_late_fall_is_caught_within_five_periods():
    assert share(alarms.late_fall((500, 1500)), 150) >= 0.9
