"""Exit codes, streams and output files."""

import csv
import hashlib
import json
import re
import shlex
from pathlib import Path

import pytest

import faircut

PAYOFF = "--payoff tp=200,fp=-1000"


def write_groups(path, groups):
    """`groups` maps a name to how many are selected and how many there are."""
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["g", "d", "n"])
        for name, (selected, people) in groups.items():
            writer.writerows([[name, 1, selected], [name, 0, people - selected]])
    return f"{path} --decision d --group g --count n"


@pytest.mark.parametrize(
    ("selected", "people", "code", "observed_code"),
    [(7400, 10_000, 0, 0), (3000, 10_000, 1, 1), (60, 100, 3, 0), (59, 100, 3, 1)],
)
def test_the_exit_code_is_the_verdict(cli, selected, people, code, observed_code):
    data = write_groups("t.csv", {"a": (people * 3 // 4, people), "b": (selected, people)})
    line = f"audit {data} --require impact_ratio=0.8"
    words = {0: "Pass:", 1: "Fail:", 3: "Inconclusive:"}
    assert words[code] in cli(line, code).out
    assert words[observed_code] in cli(f"{line} --observed", observed_code).out
    verdict = cli(f"{line} --json", code).json["requirements"][0]["verdict"]
    assert verdict == words[code][:-1].lower()


def test_a_failure_outranks_an_inconclusive_verdict(cli):
    data = write_groups("t.csv", {"a": (75, 100), "b": (60, 100)})
    cli(f"audit {data} --require impact_ratio=0.8 --require selection_rate_max=0.2", 1)


def test_an_undefined_rate_never_passes(cli):
    Path("t.csv").write_text("y,d,g\n0,0,a\n1,1,a\n0,0,b\n0,0,b\n")
    line = "audit t.csv --label y --decision d --group g --require equal_opportunity=1"
    assert "undefined" in cli(line, 3).out
    cli(f"{line} --observed", 3)


def test_an_infeasible_problem_exits_1_and_writes_nothing(cli, loans, tmp_path):
    ran = cli(f"optimize {loans} --require tpr_min=0.99 --capacity 10% --save p.json --json", 1)
    assert "tpr_min" in ran.err
    assert ran.out == ""
    assert [path.name for path in tmp_path.iterdir()] == ["loans.csv"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("audit absent.csv --score s", "absent.csv"),
        ("audit loans.csv --score scor", "'score'"),
        ("audit loans.csv --scor score", "--score"),
        ("audit loans.csv --score score --json=no", "--json"),
        ("export a.json b.json --sql duckdb", "b.json"),
        ("adit loans.csv", "audit"),
        ("audit", "DATA"),
        ("audit loans.csv", "--score"),
        ("audit loans.csv --score", "--score"),
        ("audit LOANS --threshold high", "--threshold"),
        ("audit LOANS --observed", "--require"),
        ("audit LOANS --require impact_rato=0.8", "impact_ratio"),
        ("audit LOANS --html loans.csv", "input"),
        ("audit LOANS --html nowhere/a.html", "nowhere"),
        ("audit LOANS --html --json", "--html"),
        ("audit LOANS --html a --thresholds ./a", "--thresholds"),
        ("audit LOANS --policy loans.csv", "policy"),
        ("audit loans.csv --decision repaid --thresholds t.csv", "--score"),
        ("optimize LOANS --save a --html a", "--save"),
        ("optimize LOANS --save .", "regular file"),
        ("optimize loans.csv --score score", "--label"),
        ("compare loans.csv --score score --label repaid", "--group"),
        ("impact loans.csv --score score", "--group"),
        ("tally LOANS", "--out"),
        ("tally LOANS --out loans.csv", "input"),
        ("apply absent.json loans.csv --out a.csv", "absent.json"),
        ("export absent.json --sql duckdb", "absent.json"),
        ("demo --out loans.csv", "loans.csv"),
    ],
)
def test_bad_usage_gets_one_line_and_loses_nothing(cli, loans, loans_bytes, tmp_path, line, cause):
    ran = cli(line.replace("LOANS", loans), 2)
    assert ran.out == ""
    assert ran.err.startswith("Error: ")
    assert ran.err.count("\n") == 1
    assert cause in ran.err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "loans.csv": loans_bytes
    }


def test_a_policy_is_an_input_too(cli, loans):
    cli(f"optimize {loans} --save p.json")
    assert "input" in cli("audit loans.csv --policy p.json --html p.json", 2).err
    assert "input" in cli("apply p.json loans.csv --out p.json", 2).err


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("audit", {"label": "repaid", "threshold": 0.8, "given": "sex"}),
        ("optimize", {"label": "repaid", "cost": "fp=5,fn=1", "require": "impact_ratio=0.8"}),
        ("compare", {"label": "repaid", "strategy": "single", "require": "tpr_gap=0.1"}),
        ("impact", {}),
    ],
)
def test_the_command_and_the_function_agree(cli, loans, command, options):
    options = {"score": "score", "group": "region", **options}
    line = f"{command} loans.csv " + " ".join(f"--{k} {v}" for k, v in options.items())
    result = getattr(faircut, command)("loans.csv", **options)
    as_json = cli(f"{line} --json")
    assert as_json.json == result.to_dict()
    for note in as_json.json["notes"]:
        assert note in " ".join(as_json.err.split())
    as_text = cli(line)
    # The two differ only in how they name an option: `--guarantee` or `guarantee=`.
    as_keywords = re.sub(r"--([a-z]+)", r"\1=", as_text.out + as_text.err)
    in_python = str(result).replace("to_csv()", "csv=").replace("format(result, 'all')", "all=")
    assert as_keywords.split() == in_python.split()


def test_a_saved_tally_stands_in_for_the_data(cli, loans):
    cli(f"tally {loans} --out loans.tally")
    for line in ("audit {} --threshold 0.8", "optimize {} --require impact_ratio=0.9"):
        direct = cli(line.format(loans) + " --json").json
        assert cli(line.format("loans.tally") + " --json").json == direct
    assert cli("audit loans.tally loans.csv --json").json["overall"]["n"] == 20_000


def test_the_thresholds_file_agrees_with_an_audit(cli, loans):
    cli(f"audit {loans} {PAYOFF} --thresholds t.csv")
    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    row = [row for row in rows if row["group"] == "South"][700]
    south = cli(f"audit {loans} {PAYOFF} --threshold {row['threshold']} --json").json["groups"][2]
    assert [int(row[name]) for name in ("tp", "fp", "profit")] == [
        south["tp"],
        south["fp"],
        south["profit"]["value"],
    ]


def test_group_names_stay_text_in_csv_tables(cli):
    names = ["=1+1", "+1", "-2+3", "@x", "Zoë", 'a,"b"']
    data = write_groups("t.csv", dict.fromkeys(names, (5, 10)))
    cli(f"impact {data} --csv i.csv")
    assert Path("i.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with open("i.csv", encoding="utf-8-sig", newline="") as file:
        written = {row["group"] for row in csv.DictReader(file)}
    assert written == {"'=1+1", "'+1", "'-2+3", "'@x", "Zoë", 'a,"b"'}


def test_export_prints_the_expression_alone(cli, loans):
    cli(f"optimize {loans} --strategy per-group --save p.json")
    expected = faircut.Policy.load("p.json").to_sql("sqlite", fallback=True)
    assert cli("export p.json --sql sqlite --fallback").out == expected + "\n"


def test_the_demo_shows_a_trade_off_and_its_commands_work(cli, tmp_path):
    folder = tmp_path / "my demo"
    text = cli("demo --out 'my demo'").out
    assert "synthetic" in text
    assert "loans.csv (synthetic)" in (folder / "demo-report.html").read_text(encoding="utf-8")
    saved = (folder / "demo-policy.json").read_text()
    commands = re.findall(r"^faircut (.*)", text, re.MULTILINE)
    names = [shlex.split(command)[0] for command in commands]
    assert names == ["audit", "optimize", "challenge", "compare", "apply", "export"]
    assert "Found: select those whose cash_flow" in text
    assert "(synthetic)" in (folder / "demo-challenge.html").read_text(encoding="utf-8")
    assert cli(commands[0]).out in text
    best = cli(re.sub("--html .*", "--json", commands[1])).json
    assert best["policy"] == json.loads(saved)
    assert 0.7 < best["profit"] / best["unconstrained_profit"] < 0.95
    assert best["audit"]["overall"]["metrics"]["selection_rate"]["value"] < 0.75
    before = [change["selected_before"] / change["n"] for change in best["changes"]]
    assert min(before) / max(before) < 0.8
    for command in [f"{commands[3]} --strategy single", *commands[4:]]:
        cli(command)


def test_the_demos_loans_never_change(loans_bytes):
    first = b"".join(b",".join(row.split(b",")[:8]) + b"\n" for row in loans_bytes.splitlines())
    assert hashlib.sha256(first).hexdigest().startswith("3be6e86dee2be92c")


@pytest.mark.parametrize("unknown", ["--", "-", "-x", "--help", "--json"])
def test_a_value_may_begin_with_a_dash_and_data_may_stand_anywhere(cli, unknown):
    Path("t.csv").write_text(f"g,risk\na,1\nb,3\n{unknown},1\n")
    Path("-u.csv").write_text("g,risk\na,3\nb,1\n")
    options = f"--score -risk --threshold -2e0 --unknown {unknown} --json"
    found = cli(f"audit --group g t.csv {options} -- -u.csv").json
    assert (found["rows"]["unknown_group"], found["overall"]["selected"]) == (1, 3)


def test_the_demo_leaves_a_users_own_loans_alone(cli):
    Path("loans.csv").write_text("mine")
    assert "--out" in cli("demo", 2).err
    assert Path("loans.csv").read_text() == "mine"
