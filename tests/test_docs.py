"""The manual's examples run, and its links lead somewhere."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from faircut.cli.synthetic import loans_csv

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- *(?P<key>[a-z ]+): *(?P<value>[^\n]*?) *-->\n+)?"
    r"```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
# Runs a page's blocks in order in one process, so that Python blocks share their variables.
RUNNER = """
import subprocess
variables = {"__name__": "__main__"}
for where, language, code, expected in BLOCKS:
    if language == "python":
        exec(compile(code, where, "exec"), variables)
    else:
        status = subprocess.run(["bash", "-eo", "pipefail", "-c", code]).returncode
        assert status == expected, f"{where} exits with {status}, not {expected}:\\n{code}"
"""


def blocks_of(page, *, spark):
    text = page.read_text(encoding="utf-8")
    blocks = []
    for found in BLOCK.finditer(text):
        key, value, language = found["key"], found["value"], found["language"]
        where = f"{page.name}, line {text.count(chr(10), 0, found.start()) + 1}"
        assert key in (None, "exit", "needs", "not run"), where
        assert key != "needs" or value == "spark", where
        assert language not in ("bash", "shell", "console", "py"), f"{where} would not be run"
        if language in ("python", "sh") and key != "not run" and (spark or key != "needs"):
            blocks.append((where, language, found["code"], int(value) if key == "exit" else 0))
    return blocks


def run(blocks, folder):
    (folder / "loans.csv").write_bytes(loans_csv())
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    return subprocess.run(
        [sys.executable, "-c", f"BLOCKS = {blocks!r}{RUNNER}"],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_of(page, spark=True)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, unavailable):
    has_spark = bool(importlib.util.find_spec("pyspark") and shutil.which("java"))
    blocks = blocks_of(page, spark=has_spark)
    done = run(blocks, tmp_path)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-3000:]
    if blocks != blocks_of(page, spark=True):
        unavailable("the Spark examples need PySpark and Java")


@pytest.mark.parametrize(
    "text",
    [
        "```python\nassert False\n```\n",
        "```sh\nfalse\ntrue\n```\n",
        "<!-- exit: 1 -->\n```sh\ntrue\n```\n",
    ],
)
def test_a_broken_example_is_noticed(text, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(text)
    assert "AssertionError" in run(blocks_of(page, spark=False), tmp_path).stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
