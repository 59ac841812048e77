"""The table of thresholds, against the rows."""

import pandas as pd
import pytest
from shares import GROUPS, RACE, applicants

import faircut


def test_the_groups_of_a_membership_have_no_profit_from_amounts():
    rows = applicants(0)
    options = {"label": "good", "score": "score", "payoff": "tp=amount,fp=-amount"}
    table = pd.DataFrame(faircut.audit(rows, membership=RACE, **options).thresholds(at=[0.5]))
    earned = (rows.amount * (2 * rows.good - 1))[rows.score >= 0.5].sum()
    assert list(table.group) == ["(overall)", *GROUPS]
    assert table.profit[0] == pytest.approx(earned)
    assert table.profit[1:].isna().all()
