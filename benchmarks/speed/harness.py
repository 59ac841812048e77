"""Runs one contender in its own environment and process, and prints the tables."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).parents[2]
WORK = ROOT / ".bench"
RELEASE = "95bfeb5"  # Some figures are against this earlier release.
SPEED_UP = "Seconds", "The release", "Times as fast"
# Aequitas pins libraries that the other peers cannot use.
ENVIRONMENTS = {
    "aequitas": ["aequitas==1.1.0"],
    "divexplorer": ["divexplorer==0.2.6"],
    "peers": [
        "aif360==0.6.1",
        "ecos==2.0.14",
        "error-parity==0.3.12",
        "fairlearn==0.15.0",
        "oxonfair==0.3",
        "scikit-learn==1.9.1",
    ],
}


@cache
def python_of(environment):
    if environment is None:
        return sys.executable
    folder = WORK / environment
    python, installed = folder / "bin" / "python", folder / "installed"
    packages = ENVIRONMENTS[environment]
    if not installed.exists() or installed.read_text().split() != packages:
        print(f"Installing {' '.join(packages)}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        installed.write_text(" ".join(packages))
    return python


@cache
def released_source():
    """Unpack the earlier release from this repository's history."""
    (folder := WORK / RELEASE).mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return {"PYTHONPATH": str(folder / "src")}


def run(contender, environment=None, released=False, **arguments):
    """Seconds, peak megabytes and answer of `module:function` under benchmarks/speed."""
    command = [python_of(environment), "-m", "benchmarks.speed.worker", contender]
    done = subprocess.run(
        [*command, json.dumps(arguments)],
        cwd=ROOT,
        env=os.environ | (released_source() if released else {}),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(f"{contender} failed:\n{done.stderr}")
    return SimpleNamespace(**json.loads(done.stdout.splitlines()[-1]))


def now_and_then(contender, **arguments):
    return [run(contender, released=released, **arguments) for released in (False, True)]


def speed_up(now, then):
    return f"{now.seconds:.3g}", f"{then.seconds:.3g}", f"{then.seconds / now.seconds:.1f}"


def table(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def race(title, runs, agrees):
    """Print runs beside the first, which is faircut's; whether all the answers agree with it."""
    ours = next(iter(runs.values()))
    verdicts = [one.answer is None or agrees(ours.answer, one.answer) for one in runs.values()]
    rows = [
        [
            name,
            f"{one.seconds:.3g}",
            f"{one.seconds / ours.seconds:,.2f}",
            f"{one.megabytes:,.0f}",
            "" if one.answer is None or one is ours else "yes" if agreed else "NO",
        ]
        for (name, one), agreed in zip(runs.items(), verdicts, strict=True)
    ]
    table(title, ["", "Seconds", "Times faircut's", "Peak MB", "Same answer"], rows)
    return all(verdicts)
