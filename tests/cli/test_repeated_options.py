"""An option that takes one value never keeps the last of several in silence."""

import pytest
from commands import command_names, options_of


@pytest.mark.parametrize("command", [name for name in command_names() if name != "demo"])
def test_two_values_are_refused(cli, command):
    options = options_of(command)
    arguments = "a b" if command == "apply" else "a"
    required = [option.flag for option in options if "Required." in option.help]
    single = [o.flag for o in options if o.takes_value and "Repeatable." not in o.help]
    assert single
    for flag in single:
        others = [f"{other} x" for other in required if other != flag]
        line = f"{command} {arguments} {' '.join(others)} {flag} 1 {flag}=2"
        assert f"{flag} takes one value, and was given 1 and 2." in cli(line, 2).err


def test_a_second_threshold_cannot_turn_a_gate(cli, loans):
    gate = f"audit {loans} --require impact_ratio=0.8 --threshold 0.83"
    assert "Score: score." in cli(gate, 1).prose
    cli(f"{gate} --threshold 0.83", 1)
    assert cli(f"{gate} --threshold 0", 2).out == ""
