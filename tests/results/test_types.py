"""A type checker reads a user's program."""

import pytest

PROGRAM = """import faircut
audit = faircut.audit("loans.csv", label="repaid", score="score")
rate: float | None = audit.overall.tpr.value
audit.overall.tprr
audit.critera
faircut.optimize("loans.csv").held_out.profit
"""


def test_mypy_catches_a_misspelt_attribute(tmp_path):
    mypy = pytest.importorskip("mypy.api")
    (tmp_path / "program.py").write_text(PROGRAM)
    found = mypy.run(["--strict", "--no-error-summary", str(tmp_path / "program.py")])[0]
    assert [line.split(":")[1] for line in found.splitlines()] == ["4", "5", "6"], found
