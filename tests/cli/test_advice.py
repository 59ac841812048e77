"""Follow the advice in an error, and expect the right answer or another clear refusal."""

import re

import pytest
from advice_cases import CASES, COUNTED, FILES, FIT, PEOPLE, SCORED, SELECTED
from tables import as_csv, as_parquet, as_workbook, rows_of
from templates import templates

import faircut

# Wrong advice about outcomes, limits or who is counted could pass in silence when it is followed.
RISKY = re.compile(
    r"--(?:label|positive|negative|ignore|missing|selected|drop-missing|assume|unknown|fallback"
    r"|totals|require|guarantee|capacity|budget|min-group-size|rank-by|versus|validate)\b"
    r"|[Aa]sk for|[Ll]oosen|can be met|Fill i|leave (?:it|all of them) blank|for a ceiling"
)


@pytest.fixture
def folder(cli, tmp_path):
    for name, changes in FILES.items():
        as_csv(PEOPLE | changes, tmp_path / f"{name}.csv")
    text = (tmp_path / "p.csv").read_text().replace("north", "n\u00f6rth")
    (tmp_path / "latin.csv").write_text(text, encoding="cp1252")

    def prepare(command):
        rows = [list(PEOPLE), *rows_of(PEOPLE)]
        if ".xlsx" in command:
            as_workbook({"first": rows, "second": rows[:5]}, tmp_path / "sheets.xlsx")
        if ".parquet" in command:
            as_parquet(
                {name: FILES["totalled"][name] for name in "gd"}, tmp_path / "totalled.parquet"
            )
            for name, counts in COUNTED.items():
                as_parquet(counts, tmp_path / f"{name}.parquet")
        if "p.tally" in command:
            cli(f"tally p.csv --label y {SCORED} --out p.tally")
        if "policy.json" in command:
            cli(f"optimize p.csv {FIT} --strategy per-group --save policy.json")

    return prepare


@pytest.mark.parametrize(
    ("words", "command", "change", "expected"), CASES, ids=[one[0] for one in CASES]
)
def test_following_the_advice(words, command, change, expected, cli, folder):
    folder(command + change)
    error = cli(command, code=1 if words == "The nearest that can be met" else 2).err
    assert words in error, error
    old, arrow, new = change.partition(" -> ")
    assert not arrow or old in command
    advised = re.findall(r"--[a-z-]+", (new or old) if arrow else change)
    assert all(flag in error or flag in command for flag in advised), error
    followed = command.replace(old, new) if arrow else f"{command} {change}"
    if isinstance(expected, str):
        assert expected in cli(followed, code=2).err
        return
    found = cli(f"{followed} --json", code=None).json
    for path, value in expected.items():
        figure = found
        for key in path.split("/"):
            figure = figure[int(key) if key.isdigit() else key]
        assert figure == pytest.approx(value), path


def test_a_policy_fitted_as_apply_advises_decides_an_error_cell(cli, folder, tmp_path):
    folder("policy.json")
    command = "apply policy.json error_group.csv --out decided.csv --fallback"
    assert "is a spreadsheet error. Correct it, or fit" in cli(command, code=2).err
    cli(f"optimize p.csv {FIT} --strategy per-group --save policy.json --unknown '#N/A'")
    cli(command)
    decided = (tmp_path / "decided.csv").read_text().splitlines()[1:]
    assert [int(line[-1]) for line in decided] == [*SELECTED, 1]


def test_a_blank_score_that_is_removed_as_apply_advises_leaves_the_others_alike(cli, folder):
    folder("policy.json")
    assert (
        "is blank or NaN, and no decision"
        in cli("apply policy.json no_score.csv --out d.csv", code=2).err
    )
    ran = cli("apply policy.json p.csv --out d.csv")
    assert "12 of 20" in ran.out + ran.err


def test_a_third_outcome_that_is_left_blank_as_a_sum_of_tallies_advises_loses_nobody():
    def added(word):
        words = [("lost", "paid")[y] for y in PEOPLE["y"][:10]]
        words += ["paid" if y else word for y in PEOPLE["y"][10:]]
        first, second = (
            faircut.tally(
                label=words[half], positive="paid", score=PEOPLE["s"][half], group=PEOPLE["g"][half]
            )
            for half in (slice(10), slice(10, 20))
        )
        return first + second

    with pytest.raises(faircut.InputError) as error:
        added("pending")
    assert "and there may be only two" in str(error.value)
    assert faircut.audit(added(None)).to_dict()["criteria"]["impact_ratio"]["value"] == 0.5


def test_the_advice_of_a_result_gives_the_answer():
    asked = {"score": "s", "group": "g"}
    for words, ask in [
        ("There is no requirement to", "verdict"),
        ("This curve needs outcomes:", "roc"),
    ]:
        with pytest.raises(faircut.InputError) as error:
            getattr(faircut.audit(PEOPLE, **asked), ask)()
        assert words in str(error.value)
    result = faircut.audit(PEOPLE, **asked, label="y", require="impact_ratio=0.8")
    assert result.verdict(observed=True) == "fail"
    assert max(result.roc()["tpr"]) == 1


def test_money_that_gives_the_outcome_away_can_rank_by_the_score_as_advised():
    rows = {name: cells * 50 for name, cells in PEOPLE.items()}
    rows |= {"net": [3 * y - 1 for y in rows["y"]], "s": [0.6] * 1000}
    asked = {"label": "y", "score": "s", "payoff": "tp=net,fp=-1", "folds": 0}
    with pytest.raises(faircut.InputError) as error:
        faircut.optimize(rows, **asked, rank_by="value")
    assert "of the people of one outcome and" in str(error.value)
    assert faircut.optimize(rows, **asked).profit == 500


@pytest.mark.parametrize("command", ["audit --threshold 0.5", "optimize --folds 0"])
@pytest.mark.parametrize("option", ["--ignore", "--missing"])
def test_ignoring_the_refused_for_their_outcome_is_warned_of(command, option, cli, folder):
    asked = f"pending.csv --label y {SCORED} --positive paid --drop-missing {option} pending"
    finding = cli(f"{command} {asked}", code=None).prose.partition("rows used")[0]
    assert ("use --missing 'pending' in place of --ignore" in finding) == (option == "--ignore")


def test_ignoring_people_who_got_no_decision_is_not_warned_of():
    rows = {name: [*PEOPLE[name], "withdrawn"] for name in "ydg"}
    result = faircut.audit(rows, label="y", decision="d", group="g", ignore="withdrawn")
    assert "hides the refusals" not in " ".join(result.to_dict()["notes"])


def test_too_many_intersections_can_be_judged_column_by_column_as_advised():
    rows = {
        name: [at // 6**place % 6 for at in range(6**4)] * 2 for place, name in enumerate("abce")
    }
    asked = {"decision": [0] * 6**4 + [1] * 6**4, "group": rows}
    with pytest.raises(faircut.InputError, match="judge each alone with a limit"):
        faircut.audit(**asked, require="impact_ratio=0.5")
    assert faircut.audit(**asked, require="each:impact_ratio=0.5").verdict() == "pass"


def test_a_trend_against_the_score_is_mended_by_reversing_it():
    scores = [at / 200 for at in range(200)]
    repaid = [None if at >= 160 else int(at % 10 >= at / 20) for at in range(200)]
    asked = {"label": repaid, "score": scores, "assume": "trend", "folds": 0}
    with pytest.raises(faircut.InputError, match="Check reverse"):
        faircut.optimize(**asked)
    assert faircut.optimize(**asked, reverse=True).policy.predict(score=[0, 1]).tolist() == [1, 0]


FOLLOWED_IN_THEIR_OWN_TESTS = {
    "would take them all for good",
    "people under --ignore would still count",
}
FOLLOWED_ABOVE = {
    "no clear and gradual trend",
    "judge each alone with a limit",
    "is blank or NaN, and no decision",
    "This curve needs outcomes:",
    "is a spreadsheet error. Correct it, or fit",
    "There is no requirement to",
    "of the people of one outcome and",
    "and there may be only two",
}
FOLLOWED_WITH_THE_FAULTS = {
    "--missing would make every",
    "The recorded decisions in",
    "holds as many people as the others together",
    "leave some people in none",
}
NOT_FOLLOWED = {
    # These name an option as the cause, and advise nothing.
    "--missing names a column.",
    "names values of --decision, which was not given",
    "orders the values of a column",
    "No rows are left after",
    "A blend is a sum of plain",
    "--worse-by goes only with",
    "alone selects",
    "strategy with a",
    "strategy with",
    # These need binned data, a stopped clock or a solver in trouble, and leave nobody out.
    "so the counts would not be exact. Use",
    "can be met",
    "falls inside a bin of the scores, so",
    "No policy that meets the requirements was found, but none was ruled out either. The solver",
    "No policy that meets the requirements was found, but none was ruled out either. The scores",
    "Time ran out. No policy that",
}


def test_every_error_that_advises_on_outcomes_limits_or_who_is_counted_is_followed():
    known = {case[0] for case in CASES} | FOLLOWED_ABOVE | FOLLOWED_WITH_THE_FAULTS
    known |= FOLLOWED_IN_THEIR_OWN_TESTS | NOT_FOLLOWED
    errors = [found.text for found in templates() if found.is_error and RISKY.search(found.text)]
    assert [text for text in errors if not any(words in text for words in known)] == []
