"""A file of options gives the same run as the flags that it stands for."""

import json
import tomllib
from pathlib import Path

import pytest
from commands import command

import faircut

REVIEW = """\
data = "../loans.csv"
label = "repaid"
score = "score"
group = ["region"]
threshold = 0.7
payoff = { tp = 200, fp = -1000 }
folds = 0

[audit]
threshold = 0.8

[optimize]
save = "policy.json"
"""
COLUMNS = "loans.csv --label repaid --score score --group region --payoff tp=200,fp=-1000"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, loans_bytes):
    monkeypatch.chdir(tmp_path)
    Path("loans.csv").write_bytes(loans_bytes)
    Path("review").mkdir()
    Path("review/q1.toml").write_text(REVIEW)


def test_the_call_wins_over_a_commands_table_and_that_over_the_rest():
    found = command("audit --config review/q1.toml --json").json
    assert found == command(f"audit {COLUMNS} --threshold 0.8 --json").json
    assert found == faircut.audit(config="review/q1.toml").to_dict()
    assert command("audit --config review/q1.toml --threshold 0.6 --json").json["threshold"] == 0.6
    assert command("impact --config review/q1.toml --json").json["threshold"] == 0.7


def test_paths_are_from_the_files_folder_and_it_wins_over_a_policy():
    assert command("optimize --config review/q1.toml").code == 0
    Path("review/later.toml").write_text('policy = "policy.json"\ngroup = "sex"\nout = "out.csv"')
    found = command("audit loans.csv --config review/later.toml --json").json
    assert found["threshold"] == json.loads(Path("review/policy.json").read_text())["threshold"]
    assert list(found["groups"][0]["group"]) == ["sex"]
    faircut.apply(data="loans.csv", config="review/later.toml")
    assert Path("review/out.csv").exists()


def test_a_policy_or_other_data_in_the_call_replace_the_files_threshold_or_folds():
    Path("a.toml").write_text("threshold = 0.6\nfolds = 3")
    Path("later.csv").write_text("\n".join(Path("loans.csv").read_text().splitlines()[:4001]))
    fitted = command(f"optimize {COLUMNS} --config a.toml --validate later.csv --save p.json")
    assert "4,000 people of the validation data" in fitted.prose
    found = command("audit loans.csv --config a.toml --policy p.json --json").json
    assert found["threshold"] == json.loads(Path("p.json").read_text())["threshold"] != 0.6


@pytest.mark.parametrize(
    ("flag", "lines"),
    [
        ("--where", "where = 'age > 40'"),
        ("--eligible", "eligible = 'age > 40'\n[audit]\neligible = 'age > 50'"),
        ("--decision", "decision = 'sex'\nselected = 'male'"),
        ("--given", "given = ['sex', 'income_band']"),
        ("--join", "join = 'absent.csv'\non = 'id'"),
    ],
)
def test_an_empty_value_switches_off_an_option_of_the_file(flag, lines):
    Path("a.toml").write_text(lines)
    plain = f"audit {COLUMNS} --threshold 0.8 --json"
    assert command(f"{plain} --config a.toml {flag} ''").json == command(plain).json
    assert command(f"{plain} {flag} ''").code == 2


def test_a_commands_table_and_python_switch_an_option_off_too():
    Path("a.toml").write_text("score = 'score'\nwhere = 'age > 40'\n[impact]\nwhere = ''")
    assert (
        command("impact loans.csv --group sex --config a.toml --json").json["rows"]["used"] == 1e4
    )
    assert faircut.audit("loans.csv", config="a.toml", where="").rows.used == 10_000
    assert faircut.audit("loans.csv", config="a.toml").rows.used < 10_000


def test_an_empty_value_never_switches_off_the_limits():
    Path("a.toml").write_text("require = 'impact_ratio=0.99'")
    done = command(f"audit {COLUMNS} --threshold 0.8 --config a.toml --require ''")
    assert (done.code, "A requirement is written NAME=LIMIT" in done.err) == (2, True)


@pytest.mark.parametrize(
    "words",
    [
        f"audit {COLUMNS} --threshold 80% --bins amount=9000 --given amount --adverse --json",
        f"optimize {COLUMNS} --folds 0 --validate loans.csv --require impact_ratio=0.8 --json",
        'impact loans.csv --score score --group sex --about \'by="Ö" \\ it\'"\'"s --json',
        "tally loans.csv --score score --threshold 0.7 --out loans.tally",
    ],
    ids=lambda words: words.split()[0],
)
def test_a_saved_file_repeats_the_run_from_any_folder(words, monkeypatch):
    first = command(
        f"{words} --where 'region != \"South\" or amount > 5000' --save-config review/a"
    )
    assert first.code != 2, first.err
    monkeypatch.chdir("review")
    again = command(words.split()[0], "--config", "a")
    assert (again.code, again.out) == (first.code, first.out)
    assert tomllib.loads(Path("a").read_text("utf-8"))["data"] == "../loans.csv"


def test_a_result_saves_the_options_of_its_call():
    options = {"score": "score", "group": ["sex"], "bins": {"amount": [9000]}, "given": "amount"}
    first = faircut.audit(Path("loans.csv"), **options, threshold=0.8)
    first.save_config("review/a.toml")
    assert command("audit --config review/a.toml --json").json == first.to_dict()
    with pytest.raises(faircut.InputError, match="decision= is held in memory"):
        faircut.audit(decision=[0, 1]).save_config("b.toml")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("requier = 'impact_ratio=0.8'", "", "no option 'requier'. Did you mean 'require'?"),
        ("min-group-size = 3", "", "Did you mean 'min_group_size'?"),
        ("[optimise]\nfolds = 3", "", "Did you mean 'optimize'?"),
        ("[audit]\nguarantee = 0.9", "", "no option of audit called 'guarantee'"),
        ("[[audit]]\nthreshold = 0.8", "", "audit is a command, so it heads a table: [audit]."),
        ("config = 'a.toml'", "", "no option 'config'"),
        ("score = score", "", "Cannot use a.toml: Invalid value (at line 1, column 9)."),
        ("reverse = 'no'", "", "--reverse must be True or False"),
        ("score = 'score'", "", "required: DATA"),
        ("score = 'score'", "loans.csv --save-config a.toml", "Will not write over the input"),
    ],
)
def test_refusals(text, options, message):
    Path("a.toml").write_text(text)
    done = command(f"audit --config a.toml {options}")
    assert done.code == 2
    assert message in done.err
