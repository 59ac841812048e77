import re
import subprocess
import sys
from xml.etree import ElementTree

import altair
import pytest
import vl_convert
from pages import AWKWARD, COLUMNS, LONG, PAYOFF, synthetic

import faircut

DATA = synthetic(AWKWARD)


def drawn_text(chart):
    assert isinstance(chart, altair.TopLevelMixin)
    svg = vl_convert.vegalite_to_svg(chart.to_dict(), allowed_base_urls=[])
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return [" ".join(text.itertext()).replace("\u2060", "") for text in texts]


@pytest.fixture(scope="module")
def audit():
    return faircut.audit(DATA, **COLUMNS, payoff=PAYOFF)


@pytest.mark.parametrize(
    "name",
    [None, "equalized_odds", "Recall", "auc", "scores", "roc", "precision-recall", "calibration"],
)
def test_every_chart_of_groups_draws_each_name_as_text(audit, name):
    texts = drawn_text(audit.chart(name))
    assert [name for name in AWKWARD if not any(text.startswith(name) for text in texts)] == []
    assert not any("undefined" in text or "NaN" in text for text in texts)


def test_a_chart_holds_the_audited_figures(audit):
    spec = audit.chart("tpr").to_dict()
    rows = next(rows for rows in spec["datasets"].values() if "group" in rows[0])
    assert {
        row["group"].replace("\u2060", ""): [row[end] for end in ("value", "low", "high")]
        for row in rows
    } == {
        group["group"]["g"]: list(group["metrics"]["tpr"].values())
        for group in audit.to_dict()["groups"]
    }


def test_a_name_cannot_end_the_script_of_a_notebook_or_a_saved_page(audit):
    assert "</script><b>" not in audit.chart("roc").to_html()


def test_groups_that_outnumber_the_colours_get_a_labelled_panel_each():
    texts = drawn_text(faircut.audit(synthetic(LONG[:9]), **COLUMNS).chart("roc"))
    assert set(LONG[:9]) <= set(texts)


def test_each_result_has_a_main_chart():
    data, fair = synthetic(), {"payoff": PAYOFF, "require": "impact_ratio=0.8"}
    best = faircut.optimize(data, **COLUMNS, **fair, folds=0)
    assert best.verdict() != "pass"  # It selects nobody.
    assert f"Best found policy, {best.profit:g}" in drawn_text(best.chart())
    free = faircut.optimize(data, **COLUMNS, payoff=PAYOFF, folds=0)
    drawn = drawn_text(free.chart())
    assert any(re.match(f"Recommended.*, {free.profit:g}", text) for text in drawn)
    prices = faircut.compare(data, **COLUMNS, **fair, strategy="single")
    assert "Lowest ratio allowed" in drawn_text(prices.chart())
    assert "ROC curve" in drawn_text(prices.chart("roc"))
    assert "Dashed line: four-fifths" in drawn_text(
        faircut.impact(data, score="s", group="g").chart()
    )


def test_a_chart_that_does_not_exist_is_refused(audit):
    with pytest.raises(faircut.InputError, match="Did you mean 'calibration'"):
        audit.chart("calibraton")
    with pytest.raises(faircut.InputError, match="need groups or scores"):
        faircut.audit(label=[0, 1], decision=[1, 1]).chart()


def test_pages_need_no_chart_library_and_charts_need_no_frame_library(tmp_path):
    program = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "pyarrow", "polars", "sklearn"]))
import faircut
audit = faircut.audit(label=[0, 1, 0, 1], score=[0.1, 0.9, 0.6, 0.4], group=list("aabb"))
audit.to_html("report.html")
assert not {"altair", "vl_convert"} & set(sys.modules)
audit.chart("roc").save("roc.svg")
audit.chart().save("criteria.png")
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "roc.svg").read_text("utf-8").startswith("<svg")
    assert (tmp_path / "criteria.png").read_bytes().startswith(b"\x89PNG")
