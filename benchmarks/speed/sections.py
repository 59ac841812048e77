"""The races. Each prints a table and says whether the answers agreed."""

import compileall
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

from benchmarks.speed.harness import ROOT, WORK, python_of, race, released_source, run, table
from benchmarks.speed.ours import proof_text

MILLION = 10**6


@cache
def _prepare(rows, groups=4):
    run("synthetic:save_people", rows=rows, groups=groups, repeats=1)


def _close(ours, theirs):
    return all(abs(a - b) < 1e-9 for a, b in zip(ours, theirs, strict=True))


def decisions():
    def ours(dtype):
        return run("ours:audit_decisions", rows=MILLION, dtype=dtype)

    def aequitas(dtype):
        return run("theirs:aequitas", "aequitas", rows=MILLION, dtype=dtype)

    _prepare(MILLION)
    shared = aequitas("object")  # It takes groups only as Python strings.
    races = {
        "pandas strings": {
            "faircut": ours("str"),
            "Aequitas, Python strings": shared,
            "faircut, categorical groups": ours("category"),
            "AIF360, numbered groups": run("theirs:aif360", "peers", rows=MILLION),
            "fairlearn MetricFrame, 3 metrics, numbered groups": run(
                "theirs:fairlearn_metrics", "peers", rows=MILLION
            ),
            "Bare bincount": run("ours:bare_bincount", rows=MILLION),
        },
        "Python strings": {"faircut": ours("object"), "Aequitas": shared},
        "a separate Python string in each row": {
            "faircut": ours("separate"),
            "Aequitas": aequitas("separate"),
        },
    }
    agreed = [race(f"Audit of 1M decisions, {name}", runs, _close) for name, runs in races.items()]
    return all(agreed)


def scores():
    _prepare(rows := 10 * MILLION)
    runs = {
        "faircut, full audit": run("ours:audit_scores", rows=rows),
        "scikit-learn, AUC overall and by group": run("theirs:sklearn_auc", "peers", rows=rows),
        "Bare sort": run("ours:bare_sort", rows=rows),
    }
    return race("Audit of 10M distinct scores", runs, _close)


def fitting():
    def as_accurate(ours, theirs):
        return -1e-7 < ours - theirs < 1e-3  # the peers search a grid

    agreed = []
    for rows, name, contender in [
        (10 * MILLION, "error-parity", "theirs:error_parity_fit"),
        (MILLION, "fairlearn ThresholdOptimizer", "theirs:fairlearn_fit"),
    ]:
        _prepare(rows)
        runs = {
            "faircut": run("ours:fit_equalized_odds", rows=rows),
            name: run(contender, "peers", rows=rows),
        }
        title = f"Fitting randomized equalized odds to {rows // MILLION}M scores"
        agreed.append(race(title, runs, as_accurate))
    return all(agreed)


def optimizer():
    tasks = [
        ("single", "equal_opportunity=0.15", None),
        ("per-group", "equal_opportunity=0.02", None),
        ("per-group", "demographic_parity=0.05", None),
        ("per-group", "equalized_odds=0.05", None),
        ("per-group", "equalized_odds=0.02", None),
        ("per-group", "demographic_parity=0.05", 0.15),
        ("randomized", "equalized_odds=0.02", None),
    ]
    for groups in (8, 50):
        _prepare(MILLION, groups)
    tally = run("ours:tally", rows=MILLION, groups=8).seconds
    rows = []
    for strategy, require, capacity in tasks:
        options = {"strategy": strategy, "require": require, "capacity": capacity}
        few, many = (run("ours:optimize_tally", rows=MILLION, groups=g, **options) for g in (8, 50))
        task = f"{strategy}, {require}" + (f", capacity {capacity}" if capacity else "")
        times = [
            f"{few.seconds:.3g}",
            f"{few.seconds / tally:.1f}",
            f"{many.seconds / few.seconds:.1f}",
        ]
        rows.append([task, *times, f"{proof_text(few.answer)}, {proof_text(many.answer)}"])
    header = ["", "Seconds", "Times the Tally's", "50 groups, times 8", "Status at 8, at 50"]
    table(f"Optimising 1M scores in 8 groups; the Tally takes {tally:.3g} s", header, rows)
    return True


def startup():
    def seconds(*command, environment=None):
        times = []
        for _ in range(10):
            started = time.perf_counter()
            subprocess.run(command, cwd=WORK, env=environment, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
        return min(times)

    WORK.mkdir(exist_ok=True)
    compileall.compile_dir(ROOT / "src", quiet=1)  # pip does this for what it installs.
    faircut = Path(sys.executable).with_name("faircut")
    subprocess.run([faircut, "demo"], cwd=WORK, check=True, capture_output=True)
    audit = ["audit", "loans.csv", "--label", "repaid", "--score", "score", "--group", "region"]
    rows = []
    for arguments, imports in [(["--help"], "rich.console"), (audit, "fairlearn.metrics")]:
        ours = seconds(faircut, *arguments)
        then = seconds(faircut, *arguments, environment=os.environ | released_source())
        theirs = seconds(python_of(None), "-c", f"import {imports}")
        figures = f"{ours:.3f}", f"`import {imports}`", f"{theirs:.3f}", f"{ours / theirs:.2f}"
        rows.append([f"`faircut {' '.join(arguments[:2])}`", *figures, f"{then:.3f}"])
    table("Start-up", ["", "Seconds", "Against", "Seconds", "Ratio", "The release"], rows)
    return True
