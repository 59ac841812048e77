"""The first screen answers the question once, in the words that it was asked in."""

import re

import pytest

import faircut

PEOPLE = {
    "g": list("aaaabbbb"),
    "c": list("xzxzxzxz"),
    "s": [0.9, 0.8, 0.7, 0.2, 0.9, 0.4, 0.3, 0.1],
    "y": [1, 1, 0, 0, 1, 1, 0, 0],
    "verdict": ["in", "in", "in", "out", "in", "out", "out", "out"],
    "n": [500] * 8,
}
SCORED = {"label": "y", "score": "s", "count": "n"}


def prose(result):
    return " ".join(str(result).split())


def first_sentence(result):
    return re.split(r"\.(?: |$)", prose(result))[0]


@pytest.mark.parametrize("require", [None, "impact_ratio=0.8"])
@pytest.mark.parametrize("command", [faircut.audit, faircut.impact])
@pytest.mark.parametrize(
    ("options", "meaning"),
    [
        ({"score": "s", "threshold": 0.5}, "a score of 0.5 or more"),
        ({"decision": "verdict", "selected": "in"}, "verdict = in"),
    ],
)
def test_the_first_sentence_says_what_selected_means_and_who_is_behind(
    command, require, options, meaning
):
    sentence = first_sentence(command(PEOPLE, **options, group="g", count="n", require=require))
    assert sentence.endswith(f"selected means {meaning}")
    assert sentence.index('"b"') < sentence.index('"a"')
    assert sentence.startswith("Fail: ") == bool(require)


def test_the_headline_and_the_table_have_one_comparator(reference):
    asked = {"label": "two_year_recid", "score": "decile_score", "threshold": 5, "adverse": True}
    text = str(faircut.audit(reference / "compas.csv", **asked, group="race"))
    assert 'is spared 0.52 times as often as "Other"' in " ".join(text.split())
    assert re.search(r"^African-American .* 0\.521 ", text, re.MULTILINE)
    assert re.search(r"^Other .* comparator", text, re.MULTILINE)


@pytest.mark.parametrize("command", [faircut.audit, faircut.optimize])
def test_the_users_own_words_come_back(command):
    result = command(PEOPLE, **SCORED, cost={"fp": 1, "fn": 2}, require="overall:bad_rate_max=0.5")
    assert "overall bad rate" in prose(result)
    assert re.search(r"for a cost of [1-9]", prose(result))
    assert not re.search("false discovery|profit", prose(result))


def test_several_verdicts_make_a_table():
    limits = ["each:impact_ratio=0.1", "each:demographic_parity=0.9"]
    text = str(faircut.audit(PEOPLE, **SCORED, group=["g", "c"], threshold=0.5, require=limits))
    assert text.startswith("Pass: all 4 limits are kept")
    assert (text.count("Pass:"), text.count("Passes")) == (1, 4)


def test_rounding_error_is_not_printed_as_a_threshold():
    scores = {"score": [0.2, 0.4], "group": ["a", "b"]}
    assert "median score is 0.3." in prose(faircut.impact(**scores))
    assert "just over 0.3 or more" in prose(faircut.audit(**scores, threshold=0.1 + 0.2))


def test_accuracy_is_not_quoted_where_only_the_selected_have_outcomes():
    booked = [y if s >= 0.5 else None for y, s in zip(PEOPLE["y"], PEOPLE["s"], strict=True)]
    text = prose(faircut.audit(PEOPLE | {"y": booked}, **SCORED, group="g", threshold=0.5))
    assert "75.0% of the selected turn out right" in text
    assert "decisions are right" not in text


def test_impact_says_why_it_counts_more_unknown_people_than_its_rows_do():
    table = {"g": ["a", "b", None, None], "d": [1, 0, 1, None]}
    text = prose(faircut.impact(table, decision="d", group="g", drop_missing=True))
    assert "unknown category: 2. That includes those whose rows were dropped." in text


def test_an_audit_without_groups_shows_every_basic_rate():
    text = str(faircut.audit(PEOPLE, **SCORED, threshold=0.5))
    for name in ("accuracy", "tpr", "fnr", "fpr", "tnr", "ppv", "npv", "f1", "f1_negative"):
        assert re.search(rf" {name} +[0-9]", text)
