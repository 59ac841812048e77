from itertools import cycle

import pytest

from benchmarks.simulate import __main__ as command
from benchmarks.simulate.targets import false_alarms


@pytest.mark.parametrize("section", command.SECTIONS)
def test_the_quick_simulation_reaches_its_targets(section):
    assert command.main(["--quick", section]) == 0


def test_a_test_that_cries_wolf_is_caught(monkeypatch, capsys):
    one_in_twelve = [false_alarms("a test", "any case", cycle([0.01] + [0.5] * 11))]
    monkeypatch.setitem(command.SECTIONS, "tests", lambda quick: one_in_twelve)
    assert command.main(["tests"]) == 1
    assert "Missed: a test rejects a true null in 8.3%" in capsys.readouterr().out
