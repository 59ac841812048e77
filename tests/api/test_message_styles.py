"""The command line names flags, and Python names keywords."""

import doctest
import pickle
import re

import pytest
from commands import command

import faircut


def test_one_error_in_both_styles(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("d,g\n1,a\n0,b\n")
    with pytest.raises(faircut.InputError) as raised:
        faircut.audit(path, decision="d", fallback=True)
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert str(error) == "fallback=True is about the groups of a policy: add policy=."
    refused = command("audit", path, "--decision", "d", "--fallback")
    assert refused.code == 2
    assert "--fallback is about the groups of a policy: add --policy." in refused.err


def test_users_text_is_never_reworded():
    with pytest.raises(faircut.InputError, match=re.escape("'--a-b {x} [[c|d]]'")):
        faircut.audit({"d": [1]}, decision="d", group=["--a-b {x} [[c|d]]"] * 2)


def test_a_note_has_its_code_beside_it():
    found = faircut.audit(
        score=[0.1, 0.9] * 2, group=list("aabb"), require={"impact_ratio": 0.8}
    ).to_dict()
    assert len(found["notes"]) == len(found["note_codes"])
    assert found["notes"][0] == "No --threshold was given, so the verdicts are for 0.5."
    assert found["note_codes"][0] == {"code": "default_threshold", "values": {"threshold": 0.5}}


def test_the_examples_in_the_docstrings_run(tmp_path, monkeypatch, dated_loans):
    monkeypatch.chdir(tmp_path)
    functions = [name for name in faircut.__all__ if name.islower() and name[0] != "_"]
    # The example of optimize writes the policy, and that of apply the file that monitor reads.
    for name in sorted(functions, key=lambda name: name != "optimize"):
        examples = doctest.DocTestParser().get_examples(getattr(faircut, name).__doc__)
        assert examples
        exec("".join(example.source for example in examples), {"faircut": faircut})
