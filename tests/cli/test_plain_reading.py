"""A newcomer can read each finding without knowing the options, and is told where a fault is."""

import re

import pandas as pd
import pytest
from pages import words
from periods import counted

import faircut
from faircut import InputError

CODE_WORD = re.compile(r"\b[a-z]+_[a-z_]+\b|\b(?:each|overall|strata|adjusted|g):[a-z]")
LIMITS = [
    "impact_ratio=0.8",
    "each:demographic_parity=0.05",
    "overall:selection_rate_max=0.1",
    "strata:impact_ratio=0.8",
    "adjusted:impact_ratio=0.8",
]
RECORDED = {"decision": "d", "group": "g", "count": "n"}


def prose(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("limit", LIMITS)
def test_verdicts_and_alarms_name_their_limit_in_words(limit, tmp_path):
    data = pd.DataFrame(counted([{"a": (150, 500), "b": (900, 1500)}] * 2)).assign(k="x")
    asked = {**RECORDED, "given": "k", "require": limit}
    audit = faircut.audit(data, **asked)
    [verdict] = re.findall(r"Fail: the (.*?) must be", prose(audit))
    assert not CODE_WORD.search(verdict)
    faircut.monitor(data, **asked, date="t", every="month").to_html(tmp_path / "m.html")
    findings = words((tmp_path / "m.html").read_text().split('id="method"')[0])
    assert f"the {verdict} must be" in findings
    assert not CODE_WORD.findall(findings)


@pytest.mark.parametrize(("small", "surest"), [((0, 3), True), ((150, 300), False)])
def test_an_alarm_names_the_groups_that_prove_it(small, surest):
    data = counted([{"a": (150, 500), "b": (900, 1500), "c": small}])
    result = faircut.monitor(data, **RECORDED, date="t", every="month", require=LIMITS[0])
    said = prose(result)
    assert ('where "c" (3 people) is selected' in said) == surest
    assert ('It is most surely broken for "a" against "b".' in said) == surest


@pytest.mark.parametrize(("others", "differ"), [({}, False), ({"c": (5, 9), "d": (4, 9)}, True)])
def test_two_intervals_of_one_ratio_come_with_the_reason(others, differ):
    data = counted([{"a": (230, 500), "b": (900, 1500), **others}])
    said = prose(faircut.audit(data, **RECORDED, min_group_size=30, require=LIMITS[0]))
    intervals = set(re.findall(r"0\.767 (?:\(95% interval )?([\d.]+ to [\d.]+)", said))
    assert len(intervals) == 1 + differ
    assert ("so the two can differ" in said) == differ


def test_a_share_selected_stays_beside_its_strategy(cli, loans):
    out = cli(f"compare {loans} --payoff tp=2e5,fp=-1e6 --require predictive_equality=0.05").out
    headings = [line.split()[1:] for line in out.splitlines() if line.startswith("Requirement ")]
    assert len(headings) > 1
    assert all(set(one[1::2]) == {"Share"} and "Share" not in one[::2] for one in headings)


@pytest.mark.parametrize(
    ("limits", "sentence"),
    [
        ("tpr_gap=1 fpr_gap=1", "each rule costs nothing;"),
        (
            "tpr_gap=1 fpr_gap=1 impact_ratio=0.8",
            "nothing, for true positive rate gap at 100 points and false",
        ),
        (
            "tpr_gap=1 impact_ratio=0.8 selection_rate_ratio=0.8",
            "for impact ratio at 0.8 and selection rate ratio at 0.8. The cheapest",
        ),
    ],
)
def test_no_rule_is_called_cheapest_or_dearest_alone_when_it_ties(limits, sentence, cli, loans):
    asked = " ".join(f"--require {one}" for one in limits.split())
    assert sentence in cli(f"compare {loans} --cost fp=5,fn=1 --strategy single {asked}").prose


def test_whom_a_limit_covers_is_said_of_the_fitting_data(cli, loans, tmp_path):
    pd.read_csv("loans.csv")[:3000].to_csv("later.csv", index=False)
    said = cli(f"optimize {loans} --require impact_ratio=0.8 --validate later.csv").prose
    assert re.search(r"As fitted, .* all 10,000 people\. Held out, the impact ratio is", said)


@pytest.mark.parametrize(
    ("groups", "row"), [(["a", "z", None, "c"], 1), (["a", "b", None, "c"], 2)]
)
def test_the_first_row_without_a_rule_is_named(groups, row):
    fit = {"label": [1, 0, 1, 0], "score": [0.9, 0.2, 0.6, 0.4], "group": list("aabb")}
    policy = faircut.optimize(**fit, strategy="per-group").policy
    people = {"score": [0.5] * 4, "group": groups}
    fault = f"^Row {row}: .*{groups[row] or 'blank'}"
    with pytest.raises(InputError, match=fault):
        policy.predict(**people)
    with pytest.raises(InputError, match=fault):
        faircut.apply(policy, pd.DataFrame(people))
