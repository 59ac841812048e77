from itertools import cycle

import numpy as np
import pytest
from audits import audit, audit_decisions, selections

from benchmarks.simulate import __main__ as command
from benchmarks.simulate.targets import false_alarms


@pytest.mark.simulation
@pytest.mark.parametrize("section", command.SECTIONS)
def test_the_quick_simulation_reaches_its_targets(section):
    assert command.main(["--quick", section]) == 0


def test_a_test_that_cries_wolf_is_caught(monkeypatch, capsys):
    one_in_twelve = [false_alarms("a test", "any case", cycle([0.01] + [0.5] * 11))]
    monkeypatch.setitem(command.SECTIONS, "tests", lambda quick: one_in_twelve)
    assert command.main(["tests"]) == 1
    assert "Missed: a test rejects a true null in 8.3%" in capsys.readouterr().out


def test_sufficiency_holds_in_many_distinct_skewed_scores_until_a_group_is_miscalibrated():
    random = np.random.default_rng(0)
    group = random.integers(0, 2, 400_000)
    log_odds, draw = random.normal(4 * group - 9, 3.5), random.logistic(size=len(group))

    def sufficiency(offset):
        label, score = draw < log_odds + offset * group, 1 / (1 + np.exp(-log_odds))
        found = audit({"y": label, "s": score, "g": group}, label="y", score="s", group="g")
        return found.score_criteria.sufficiency

    assert sufficiency(0).p_value > 0.01
    assert sufficiency(0.2).p_value < 1e-4


def test_a_few_hits_in_a_tiny_group_are_no_gap_among_many_groups():
    groups = [(2, 5), (0, 100), *[(2, 100)] * 25]
    assert audit_decisions(selections(*groups)).criteria["demographic_parity"].low == 0
