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


@pytest.mark.parametrize(
    ("rule", "said"),
    [("s < 0.85", "1,000 people fail the rule s < 0.85."), ("s < 2", "Nobody in these data fails")],
)
def test_a_rule_is_named_and_the_gap_after_it_says_which_it_is(rule, said):
    result = faircut.audit(PEOPLE, **SCORED, group="g", threshold=0.5, eligible=rule)
    assert f"selected means a score of 0.5 or more, provided that {rule}. {said}" in prose(result)
    assert re.search(r"\. The selection gap of 50.0 points is more than chance", prose(result))


# The reference "a" lies between the others, in its selections and in its misses.
THREE = {
    "g": list("aabbcc"),
    "s": [0.9, 0.1] * 3,
    "y": [1] * 6,
    "n": [600, 400, 300, 700, 900, 100],
}


@pytest.mark.parametrize("versus", [None, "reference"])
@pytest.mark.parametrize("command", [faircut.audit, faircut.optimize, faircut.compare])
def test_a_limit_that_does_not_keep_to_the_reference_says_so(command, versus):
    data = THREE | {"y": [1, 0] * 3}
    asked = {"group": "g", "reference": "a", "require": "impact_ratio=0.3", "versus": versus}
    text = prose(command(data, **SCORED, **asked))
    assert bool(re.search('any two groups, [^.]* against "a"', text)) == (versus is None)


def test_mistakes_are_set_against_the_reference_too():
    text = prose(faircut.audit(THREE, **SCORED, group="g", reference="a", threshold=0.5))
    assert '70.0% were missed in "b", against 40.0% in "a"' in text


def test_estimated_groups_have_one_comparator(reference):
    asked = {"decision": "decision", "membership": "race=p_white,p_black,p_asian"}
    result = faircut.audit(reference / "warfarin.csv", **asked)
    assert re.findall(r"^(\w+) .* (?:reference|comparator)$", str(result), re.M) == ["p_black"]
    assert re.search(r"^p_white +40.9% .* reference$", format(result, "all"), re.M)


@pytest.mark.parametrize("command", ["compare", "challenge", "monitor"])
def test_the_other_commands_also_answer_in_the_users_words(command):
    costs = {"cost": {"fp": 1, "fn": 2}}
    options = {
        "compare": costs,
        "challenge": costs | {"threshold": 0.85},
        "monitor": {"threshold": 0.5, "date": "month"},
    }[command]
    asked = {"group": "g", "require": "overall:bad_rate_max=0.5", **options}
    text = prose(getattr(faircut, command)(PEOPLE | {"month": [1] * 8}, **SCORED, **asked))
    assert "overall bad rate" in text
    assert not re.search(r"false discovery|fdr|[Pp]rofit", text)


def test_challenge_gives_a_cost_as_a_positive_amount():
    result = faircut.challenge(PEOPLE, **SCORED, group="g", cost="fp=1,fn=2", threshold=0.75)
    assert re.search(r"^\(today\) +0.500 +1,000$", str(result), re.M)


def test_several_fitted_limits_make_a_table():
    limits = ["each:impact_ratio=0.1", "each:demographic_parity=0.9"]
    text = str(faircut.optimize(PEOPLE, **SCORED, group=["g", "c"], require=limits, folds=0))
    assert text.count("As fitted") == 1
    assert len(re.findall(r"^[gc]:\w+ +at (?:least|most)", text, re.M)) == 4


def test_a_search_that_finds_nothing_opens_with_who_is_behind():
    result = faircut.challenge(THREE | {"y": [1, 0] * 3}, **SCORED, group="g", threshold=0.5)
    opening = " ".join(str(result).partition("\n\n")[0].split())
    assert opening.startswith("None found")
    assert '0.333, for "b" (1,000 people) against "c"' in opening


def test_impact_gives_the_rates_where_a_verdict_has_given_the_ratio():
    text = prose(
        faircut.impact(THREE, score="s", threshold=0.5, count="n", group="g", require="air=0.8")
    )
    assert '30.0% of the people in "b" are selected, against 90.0% in "c"' in text
    assert "times as often" not in text


@pytest.mark.parametrize("few", [5, 5000])
def test_impact_says_why_it_does_not_name_the_lowest_ratio(few):
    counts = {"count": [1000, 1000, few], "count_selected": [500, 300, few // 5]}
    text = prose(faircut.impact(group=list("abc"), **counts))
    assert ('The lowest ratio, 0.40 for "c" (5 people), is less sure.' in text) == (few == 5)


def test_scan_names_the_metric_as_it_was_asked_for():
    result = faircut.scan(PEOPLE, **SCORED, group="g", threshold=0.5, metric="miss_rate")
    assert "the miss rate is 50.0%" in first_sentence(result)


@pytest.mark.parametrize("adverse", [False, True])
def test_a_cutoff_that_favours_a_band_of_blank_outcomes_has_no_bad_rate_or_profit(adverse):
    # The middle band has an outcome for 10 of its 100 people.
    rows = {"s": [1, 1, 2, 2, 3, 3], "y": [1, 0, 1, None, 1, 0], "n": [50, 50, 10, 90, 90, 10]}
    asked = {"payoff": "tp=1,fp=-2", "threshold": 2, "bands": [1.5, 2.5], "adverse": adverse}
    result = faircut.audit(rows, **SCORED, **asked)
    bands = result.bands()
    assert bands["profit"] == ([30, 80, None] if adverse else [None, None, 70])
    assert bands["bad_rate"] == pytest.approx([None, 0.5, None] if adverse else [None, None, 0.1])
    assert re.search(r"^from 1.5 +100 +\d+ +90 ", str(result), re.M)


@pytest.mark.parametrize("fp", [-1, -1000])
def test_a_page_calls_a_policy_recommended_only_if_it_is(fp, tmp_path):
    data = {"s": [0.9, 0.9, 0.1], "y": [1, 0, 0], "n": [90, 10, 100]}
    result = faircut.optimize(data, **SCORED, payoff={"tp": 1, "fp": fp}, folds=0)
    result.to_html(tmp_path / "page.html")
    assert ("Recommended" in (tmp_path / "page.html").read_text("utf-8")) == (fp == -1)


@pytest.mark.parametrize(
    ("options", "meaning"),
    [
        ({"decision": "verdict", "selected": "in"}, "verdict = in, as recorded"),
        ({"decision": "s > 0.75"}, "s > 0.75, as recorded"),
        ({"decision": "d"}, "recorded as such in d"),
    ],
)
def test_decisions_that_are_recorded_beside_a_score_say_what_selected_means(options, meaning):
    text = str(
        faircut.audit(PEOPLE | {"d": [1, 0] * 4}, **SCORED, group="g", threshold=0.5, **options)
    )
    assert f"selected means {meaning}." in " ".join(text.split())


def test_the_short_text_has_the_overrides_of_the_column_in_which_they_differ():
    rows = {"g": list("aabb"), "c": list("xzxz"), "s": [0.1] * 4, "d": [1, 1, 0, 0], "n": [50] * 4}
    asked = {"score": "s", "decision": "d", "count": "n", "threshold": 0.5, "group": ["c", "g"]}
    result = faircut.audit(rows, **asked)
    assert re.findall(r"^Overrides\n(\w)", str(result), re.M) == ["g"]
    assert re.findall(r"^Overrides\n(\w)", format(result, "all"), re.M) == ["c", "g"]


def test_limits_that_conflict_are_named_in_the_users_words():
    limits = {"overall:bad_rate_max": 0.01, "overall:approval_rate_min": 0.9}
    with pytest.raises(faircut.InfeasibleError) as error:
        faircut.optimize(PEOPLE, **SCORED, require=limits)
    assert "can be met is overall:bad_rate_max=0.5 or, instead, overall:approval_rate_min=" in str(
        error.value
    )


def test_a_group_that_is_ahead_within_strata_has_no_shortfall():
    rows = {"g": list("aabbaabb"), "site": list("xxxxzzzz"), "d": [1, 0] * 4}
    rows["n"] = [640, 160, 170, 30, 40, 160, 200, 600]
    found = faircut.impact(rows, decision="d", group="g", given="site", count="n")
    assert "The shortfall is 0, against 310 pooled." in prose(found)
