import math
import re
from pathlib import Path

import pytest
from audits import audit
from tallies import tally_of

from faircut.core.rates import METRIC_SYNONYMS, METRIC_TITLES
from faircut.core.requirements import find_criterion, named_criteria


def table_rows(page, section=None):
    """The cells of each row that starts with a name in code type, by that name."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \|(.*)\|$", text, re.MULTILINE)
    return {name: [cell.strip() for cell in cells.split("|")] for name, cells in rows}


def test_the_metric_reference_has_every_name():
    rows = table_rows("metrics.md")
    assert {name: cells[0] for name, cells in rows.items()} == METRIC_TITLES
    others = {other: name for name in rows for other in re.findall(r"\w+", rows[name][-1])}
    assert others == METRIC_SYNONYMS


def test_its_formulas_give_what_an_audit_gives():
    cells = {"tp": 13, "fp": 5, "fn": 7, "tn": 29}
    tally = tally_of([1, 0, 1, 0], [1, 1, 0, 0], count=list(cells.values()))
    metrics = audit(tally, adverse=True).overall.metrics
    formulas = {name: row[1] for name, row in table_rows("metrics.md").items() if "`" in row[1]}
    assert len(formulas) == len(METRIC_TITLES) - 10
    for name, formula in formulas.items():
        value = eval(formula.strip("`"), {**cells, "n": 54, "sqrt": math.sqrt})
        assert metrics[name].value == pytest.approx(value), name


def test_every_listed_requirement_name_is_understood():
    rows = table_rows("criteria.md", "Requirement names")
    assert set(named_criteria(False)) <= set(rows)
    for name, cells in rows.items():
        for other in re.findall(r"\w+", cells[0]):
            same = (find_criterion(it.replace("METRIC", "tpr"), False) for it in (name, other))
            assert len(set(same)) == 1
