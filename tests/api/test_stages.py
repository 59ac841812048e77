"""`impact --stages` judges each step of a funnel among those who reached it."""

import numpy as np
import pytest

import faircut

STAGES = ["applied", "interviewed", "offered"]
FUNNEL = """g,stage,n
f,applied,5700
f,interviewed,2300
f,offered,2000
m,applied,5000
m,interviewed,3280
m,offered,1720
"""
GATE = (
    "impact funnel.csv --decision stage --stages applied,interviewed,offered --count n --group g "
    "--require impact_ratio="
)


def test_a_step_fails_though_the_whole_funnel_passes(cli, tmp_path):
    (tmp_path / "funnel.csv").write_text(FUNNEL)
    done = cli(GATE + "0.8", 1)
    assert "from interviewed to offered must be at least 0.8, but is 0.740" in done.prose
    found = cli(GATE + "0.8 --json", 1).json["requirements"]
    assert [(check["from"], check["stage"], check["verdict"]) for check in found] == [
        ("applied", "interviewed", "pass"),
        ("interviewed", "offered", "fail"),
        ("applied", "offered", "pass"),
    ]
    assert [check["value"] for check in found] == pytest.approx([0.86, 0.344 / (20 / 43), 0.86])
    assert [cli(GATE + limit, None).code for limit in ("0.6", "0.74")] == [0, 3]


def test_a_stage_that_is_not_listed_is_refused_by_name_and_row(cli, tmp_path):
    (tmp_path / "funnel.csv").write_text(FUNNEL + "m,hired,7\n")
    done = cli(GATE + "0.8", 2)
    for part in ("'hired'", "--stages (applied, interviewed, offered)", "line 8"):
        assert part in " ".join(done.err.split())


@pytest.mark.parametrize("options", [{}, {"given": "job"}, {"id": "person"}, {"weight": "w"}])
def test_each_step_is_the_plain_table_of_those_who_reached_it(options):
    random = np.random.default_rng(1)
    rank, person = random.integers(3, size=900), random.integers(300, size=900)
    rows = {
        "g": person % 3,
        "job": random.integers(4, size=900),
        "person": person,
        "w": random.integers(1, 4, size=900),
        "stage": np.array(STAGES)[rank],
    }
    staged = faircut.impact(rows, decision="stage", stages=STAGES, group="g", **options)
    assert len(staged.to_dict()["tables"]) == 3
    for table in staged.to_dict()["tables"]:
        start, end = STAGES.index(table["from"]), STAGES.index(table["stage"])
        reached = {name: column[rank >= start] for name, column in rows.items()}
        reached["on"] = rank[rank >= start] >= end
        (plain,) = faircut.impact(reached, decision="on", group="g", **options).to_dict()["tables"]
        assert table["rows"] == plain["rows"]


def test_a_stage_that_nobody_reached_earns_no_pass():
    options = {"group": list("ab") * 200, "require": "impact_ratio=0.8", "stages": STAGES}
    assert faircut.impact(decision=["applied"] * 400, **options).verdict() == "inconclusive"
