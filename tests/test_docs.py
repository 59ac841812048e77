"""The manual's examples run, and print what it says that they print."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import pytest
import sklearn
from commands import command, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- *(?P<key>[a-z ]+): *(?P<value>[^\n]*?) *-->\n+)?"
    r"```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
# A line that needs no shell: faircut with plain or quoted words, and perhaps a file for its output.
PLAIN_COMMAND = re.compile(
    r"faircut(?P<arguments>(?: +(?:[\w.,=:%/+-]|'[^']*')+)*)(?: +> *(?P<output>[\w.-]+))? *"
)


def blocks_of(page, *, spark):
    text = page.read_text(encoding="utf-8")
    blocks = []
    for found in BLOCK.finditer(text):
        key, value, language = found["key"], found["value"], found["language"]
        where = f"{page.name}, line {text.count(chr(10), 0, found.start()) + 1}"
        assert key in (None, "exit", "needs", "not run", "output"), where
        assert key != "needs" or value == "spark", where
        assert language not in ("bash", "shell", "console", "py"), f"{where} would not be run"
        if key == "output":
            blocks.append((where, "output", found["code"], 0))
        elif language in ("python", "sh") and key != "not run" and (spark or key != "needs"):
            blocks.append((where, language, found["code"], int(value) if key == "exit" else 0))
    return blocks


def exit_code_of(script):
    """Plain faircut commands run in this process, which saves their start-up. Others get bash."""
    lines = [line for line in script.replace("\\\n", "").splitlines() if line and line[0] != "#"]
    calls = [PLAIN_COMMAND.fullmatch(line) for line in lines]
    if not all(calls):
        shell = ["bash", "-eo", "pipefail", "-c", script]
        return subprocess.run(shell, stdin=subprocess.DEVNULL).returncode
    for call in calls:
        with ExitStack() as stack:
            if call["output"]:
                file = stack.enter_context(open(call["output"], "w", encoding="utf-8"))
                stack.enter_context(redirect_stdout(file))
            if code := run(shlex.split(call["arguments"])):
                return code
    return 0


def check_output(quoted, printed, where):
    """The quotation is the whole output, except that a line of three dots stands for any lines."""
    lines = quoted.splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
    assert re.fullmatch(pattern, printed), f"{where} should quote:\n{printed}"


@pytest.fixture
def run_blocks(tmp_path, monkeypatch, capfd, loans_bytes):
    """Run a page's blocks in order beside the demo's loans. Python blocks share their variables."""
    (tmp_path / "loans.csv").write_bytes(loans_bytes)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")

    def run_all(blocks):
        variables = {"__name__": "__main__"}
        with sklearn.config_context():  # An example's settings must not reach other tests.
            for where, language, code, expected in blocks:
                printed = capfd.readouterr().out
                if language == "output":
                    check_output(code, printed, where)
                elif language == "python":
                    exec(compile(code, where, "exec"), variables)
                else:
                    assert exit_code_of(code) == expected, f"{where}:\n{code}"

    return run_all


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_of(page, spark=True)], ids=lambda page: page.name
)
def test_the_examples_run(page, run_blocks, unavailable):
    has_spark = bool(importlib.util.find_spec("pyspark") and shutil.which("java"))
    blocks = blocks_of(page, spark=has_spark)
    run_blocks(blocks)
    if blocks != blocks_of(page, spark=True):
        unavailable("the Spark examples need PySpark and Java")


def test_the_readmes_command_for_a_risk_score_gets_compas_right(reference):
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    [line] = re.findall(r"^faircut (audit cases.csv .*)", text, re.MULTILINE)
    names = {
        "cases.csv": reference / "compas.csv",
        "reoffended": "two_year_recid",
        "risk": "decile_score",
    }
    words = [names.get(word, word) for word in line.split()]
    found = command(*words, "--reference", "Caucasian", "--json").json
    # By ProPublica's tables, these are the people of each group who were not flagged.
    spared = ((990 + 532) / 3696) / ((1139 + 461) / 2454)
    assert found["pair"]["group"] == {"race": "African-American"}
    assert found["pair"]["impact_ratio"]["value"] == pytest.approx(spared)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nassert False\n```\n",
        "```sh\nfalse\ntrue\n```\n",
        "<!-- exit: 1 -->\n```sh\ntrue\n```\n",
        "```sh\nfaircut audit absent.csv\nfaircut --version\n```\n",
        "<!-- exit: 2 -->\n```sh\nfaircut --version > version.txt\n```\n",
        "```sh\nfaircut --version\n```\n<!-- output: above -->\n```text\nfaircut 0\n...\n```\n",
    ],
)
def test_a_broken_example_is_noticed(text, tmp_path, run_blocks):
    page = tmp_path / "page.md"
    page.write_text(text)
    blocks = blocks_of(page, spark=False)
    with pytest.raises(AssertionError):
        run_blocks(blocks)
