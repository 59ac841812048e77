"""Many overlapping columns of 0 and 1, as in an audit of a toxicity model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import faircut


def comments(columns, size=1500):
    random = np.random.default_rng(0)
    names = [f"identity_{at}" for at in range(columns)]
    data = pd.DataFrame((random.random((size, columns)) < 0.08) * 1, columns=names)
    data["toxic"], data["w"] = random.integers(0, 2, size), random.uniform(0.5, 2, size)
    data["score"] = (random.normal(data.toxic + data.identity_0) / 10 + 0.4).round(3)
    return data, {"label": "toxic", "score": "score", "membership": {"identity": names}}


@pytest.mark.parametrize(("columns", "weight"), [(4, "w"), (100, None)])
def test_bpsn_and_bnsp_equal_the_auc_of_their_rows(columns, weight, tmp_path):
    data, options = comments(columns)
    faircut.tally(data, weight=weight, **options).save(tmp_path / "counts.tally")
    audit = faircut.audit(tmp_path / "counts.tally", threshold=0.5)
    assert audit.membership.kind == "overlapping"
    table = audit.by_group(metrics=["n", "bpsn_auc", "bnsp_auc"])
    for name in options["membership"]["identity"][::3]:
        for metric, outcome in (("bpsn_auc", 0), ("bnsp_auc", 1)):
            rows = data[(data[name] == 1) == (data.toxic == outcome)]
            auc = roc_auc_score(rows.toxic, rows.score, sample_weight=weight and rows.w)
            assert table.loc[name, metric] == pytest.approx(auc)
    assert audit.gap("bpsn_auc").lowest == {"identity": "identity_0"}
    assert "BPSN AUC" in format(audit, "all")


def test_more_than_ten_columns_hold_no_probabilities():
    data, options = comments(11)
    data[options["membership"]["identity"]] *= 0.05
    with pytest.raises(faircut.InputError, match="at most 10 columns of probabilities"):
        faircut.audit(data, **options)
