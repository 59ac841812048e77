"""The command at the foot of each report, run again, gives the same figures and verdict."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pages import synthetic, words

BOTH = "2024/g.csv 2025/g.csv --label y --score s --group g"
MONEY = "--payoff 'tp=0.2*amount,fp=-0.3*amount'"
LINES = [
    f"audit {BOTH} --threshold 0.4 --require demographic_parity=0.15 --observed --confidence 0.9",
    f"audit {BOTH} --group c --capacity 0.3 --reverse --adverse --weight w --cost fp=5,fn=1 "
    "--require each:air=0.5 --versus reference --reference g=b --reference 'c=x, 1' "
    "--min-group-size 9",
    f"audit {BOTH} --given amount --bins amount=300,600 --unknown c --positive False",
    "audit 2025/g.csv --policy 'rules/my policy.json' --fallback --confidence 0.95",
    "audit 2025/g.csv --label y --score s --membership m=p,q --require impact_ratio=0.5",
    "audit 2025/odd.csv --decision rating --selected high --ignore low --group g --decimal ,",
    f"optimize 2024/g.csv --label y --score s --group g {MONEY} --segment c --budget amount=50000 "
    "--require overall:fdr_max=0.4 --validate 2025/g.csv --time-limit 20",
    f"optimize {BOTH} {MONEY} --rank-by value --capacity 200 --folds 3",
    f"optimize {BOTH} --strategy randomized --require equal_opportunity=0.2 --guarantee 0.8 "
    "--folds 0 --id id --seed 4",
    f"compare {BOTH} --strategy single --strategy per-group --require impact_ratio=0.9",
    "impact 2024/g.csv 2025/g.csv --decision rating --tiers high,mid,low --group g --given c "
    "--reference a --require impact_ratio=0.8 --observed",
    f"monitor {BOTH} --threshold 0.6 --date day --every quarter --require impact_ratio=0.9",
    "monitor 2025/g.csv --policy 'rules/my policy.json' --date day --every month",
    f"challenge {BOTH} {MONEY} --threshold 0.7 --challenger 's + p/9' --tolerance 5%",
]


@pytest.fixture
def files(cli):
    for seed, folder in enumerate(["2024", "2025"]):
        rows = pd.DataFrame(synthetic(seed=seed, places=1))
        rows = rows.assign(
            c=rows.c.replace("x", "x, 1"),
            p=(rows.w / 3).round(2),
            q=1 - (rows.w / 3).round(2),
            rating=np.select([rows.s > 0.7, rows.s > 0.4], ["high", "mid"], "low"),
            day=np.datetime64(f"{folder}-01-01") + rows.id.to_numpy() // 2,
        )
        Path(folder).mkdir()
        rows.to_csv(f"{folder}/g.csv", index=False)
    rows.to_csv("2025/odd.csv", index=False, sep=";", decimal=",")
    Path("rules").mkdir()
    cli(f"optimize {BOTH} --require impact_ratio=0.7 --folds 0 --save 'rules/my policy.json'")


def printed_command(page):
    joined = page.replace("\\\n", "")
    return html.unescape(re.search(r"<code>faircut (.*?) --html report.html</code>", joined)[1])


@pytest.mark.parametrize("line", LINES, ids=lambda line: line.split()[0])
def test_the_printed_command_gives_the_same_json_and_exit_code(cli, files, line):
    first = cli(f"{line} --html first.html --json", code=None)
    assert first.json, first.err
    again = cli(f"{printed_command(Path('first.html').read_text('utf-8'))} --json", first.code)
    assert again.json == first.json


def test_files_named_in_full_keep_the_folders_that_tell_them_apart(cli, files, tmp_path):
    line = f"audit {tmp_path}/2024/g.csv {tmp_path}/2025/g.csv --decision y --group g"
    cli(f"{line} --html {tmp_path}/first.html")
    page = Path("first.html").read_text("utf-8")
    assert printed_command(page) == "audit 2024/g.csv 2025/g.csv --decision y --group g"
    assert tmp_path.name not in page


@pytest.mark.parametrize("command", ["audit", "impact"])
def test_the_page_has_the_verdict_of_the_terminal(cli, saved, command):
    saved("g,d,n\na,1,50\na,0,50\nb,1,39\nb,0,61\n")
    line = f"{command} t.csv --decision d --group g --count n --require impact_ratio=0.8"
    for flag, verdict, other in (
        ("", "Inconclusive", "Fail"),
        ("--observed", "Fail", "Inconclusive"),
    ):
        ran = cli(f"{line} {flag} --html page.html", code=None)
        text = words(Path("page.html").read_text("utf-8"))
        assert f"{verdict}: " in ran.out
        assert f"{verdict}: " in text
        assert other not in text
