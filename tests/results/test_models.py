"""Several scores side by side in one audit."""

import numpy as np
import pytest

import faircut

MORTGAGES = {"label": "good", "group": ["race", "sex"], "payoff": {"tp": 1, "fp": -5}}


def test_a_challenger_has_the_figures_of_its_own_audit(reference, tmp_path):
    options = MORTGAGES | {"data": reference / "hmda.csv.gz", "min_group_size": 500}
    both = faircut.audit(score="champion", challenger="no_dti", threshold=0.85, **options)
    alone = faircut.audit(score="no_dti", threshold=0.85, **options)
    first, second = both.models
    assert (second.swapped_in, second.swapped_out) == (912, 3007)
    profit = second.differences["profit"]
    assert (profit.value, profit.high - profit.value) == pytest.approx((-1015, 253), abs=2)
    for name, change in second.differences.items():
        assert change.value == pytest.approx(second.figures[name].value - first.figures[name].value)
        assert change.low < change.value < change.high
    row = both.by_model().loc["no_dti"]
    assert row["auc"] == pytest.approx(alone.overall.auc.value)
    assert row["impact_ratio"] == alone.ratio("selection_rate", "race").value
    assert "the profit is lower" in " ".join(str(both).split())
    assert "models.no_dti.differences.profit" in both.to_metrics("profit")
    both.to_html(tmp_path / "page.html")
    assert "Profit against disparity" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_scores_on_another_scale_are_compared_at_a_capacity():
    random = np.random.default_rng(0)
    score = random.random(200)
    data = {"y": random.random(200) < score, "p": score, "points": 600 + 100 * score}
    options = {"label": "y", "score": "p", "challenger": ["points"]}
    with pytest.raises(faircut.InputError, match="another scale"):
        faircut.audit(data, threshold=0.5, **options)
    model = faircut.audit(data, capacity=0.3, **options).models[1]
    assert (model.overall.selected, model.swapped_in, model.swapped_out) == (60, 0, 0)


def test_people_without_an_outcome_are_counted_and_earn_a_challenger_nothing():
    score = np.random.default_rng(0).random(200)
    data = {"y": np.where(score >= 0.5, score > 0.6, np.nan), "p": score, "looser": score**0.5}
    model = faircut.audit(data, label="y", score="p", challenger="looser", threshold=0.5).models[1]
    assert (model.overall.n, model.overall.selected) == (200, (score >= 0.25).sum())
    assert model.differences["selection_rate"].low > 0
    assert model.differences["accuracy"].value is None


@pytest.mark.parametrize("cutoff", [{"threshold": 0.5}, {"capacity": 0.2}])
def test_a_challenger_selects_nobody_who_is_ineligible(cutoff):
    first, second, age = np.random.default_rng(0).random((3, 300))
    data = {"y": first + age > 1, "first": first, "second": second, "age": age}
    options = {"label": "y", "eligible": "age > 0.3", **cutoff}
    model = faircut.audit(data, score="first", challenger="second", **options).models[1]
    alone = faircut.audit(data, score="second", **options).overall
    assert (model.overall.selected, model.overall.tp) == (alone.selected, alone.tp)
