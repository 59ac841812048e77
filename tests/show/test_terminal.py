"""Terminal text fits 80 columns, keeps every number whole, and shows names as text."""

import re

import numpy as np
import pytest
from rich.cells import cell_len

import faircut


def test_a_reason_keeps_the_case_of_the_name_it_starts_with():
    audit = faircut.audit(
        label=[1, 0, 0, 0], decision=[1, 0, 1, 0], group=list("aabb"), require="tpr_gap=0.1"
    )
    assert ". The reason: b has no positive outcomes." in " ".join(str(audit).split())


def results_for(names):
    draw = np.random.default_rng(0)
    size = 40 * len(names)
    score = draw.random(size).round(2)
    data = {
        "y": draw.random(size) < score,
        "s": score,
        "g": list(names) * 40,
        "c": draw.choice(["x", "y"], size),
        "n": draw.integers(1, 10**8, size),
    }
    shared = {"score": "s", "group": "g", "count": "n"}
    money = {**shared, "label": "y", "payoff": "tp=1234.56,fp=-999", "require": "tpr_gap=0.3"}
    return [
        faircut.audit(data, **money, given="c"),
        faircut.optimize(data, **money, strategy="randomized", folds=0),
        faircut.compare(data, **money, strategy="per-group", time_limit=1),
        faircut.impact(data, **shared),
    ]


def test_thirty_long_names_and_huge_counts_fit():
    names = [f"Native Hawaiian or Other Pacific Islander, not Hispanic, {n}" for n in range(30)]
    audit, *others = results_for(names)
    for result in (audit, *others):
        for text in (str(result), format(result, "all")):
            assert max(map(cell_len, text.splitlines())) <= 80
    words = format(audit, "all").split()
    for group in audit.to_dict()["groups"]:
        assert {f"{group[cell]:,}" for cell in ("n", "tp", "fp", "fn", "tn")} <= set(words)


def test_names_are_text_and_never_control_the_terminal():
    for result in results_for(["[bold]x[/]", "a\x1b[2Jb", "c\rd\u202ee"]):
        text = format(result, "all")
        assert str(result).replace("\n", "").isprintable()
        assert "[bold]x[/]" in text
        assert r"a\x1b[2Jb" in text
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("adverse", "verb", "word"), [(False, "selects", "gains"), (True, "spares", "loses")]
)
def test_being_selected_is_a_loss_when_it_is_adverse(adverse, verb, word):
    best = faircut.optimize(
        label=[1, 1, 1, 0, 0, 0],
        score=[0.9, 0.8, 0.7, 0.6, 0.2, 0.1],
        group=list("aaabbb"),
        require={"demographic_parity": 0.7},
        adverse=adverse,
        payoff="tp=5,fp=-1",
    )
    assert re.search(rf"^b +3 +0 +1 +\+1 +{word}$", format(best, "all"), re.MULTILINE)
    assert f'{verb} 1 {"fewer" if adverse else "more"} in "b"' in " ".join(str(best).split())


@pytest.mark.parametrize("adverse", [False, True])
def test_a_sure_gap_is_never_credited_to_a_tiny_extreme_group(adverse):
    audit = faircut.audit(
        decision=[1, 0, 1, 0, 1],
        group=["a", "a", "b", "b", "tiny"],
        count=[600, 400, 300, 700, 1],
        adverse=adverse,
    )
    gap = audit.to_dict()["criteria"]["demographic_parity"]
    assert (gap["highest"], gap["surest"]) == ({"group": "tiny"}, [{"group": "b"}, {"group": "a"}])
    sure, rest = " ".join(str(audit).split()).split("The widest gap")
    assert "gap of 30.0 points is more than chance" in sure
    assert "tiny" not in sure
    assert rest.startswith(', 70.0 points between "tiny" (1 person) and "b", is less sure.')


@pytest.mark.parametrize("names", ["ABCD", "DCBA"])
def test_among_tied_categories_the_headline_names_the_largest(names):
    tables = faircut.impact(
        decision=[1, 0] * 4, group=np.repeat(list(names), 2), count=[200, 200, 30, 70, 1, 1, 3, 7]
    )
    headline = " ".join(str(tables).split())
    assert f'"{names[1]}" are selected 0.60 times as often as those in "{names[0]}"' in headline
