"""The price of every criterion with segments, and a time limit with many strata."""

import numpy as np

import faircut
from benchmarks.speed.harness import SPEED_UP, now_and_then, run, speed_up, table
from benchmarks.speed.time_limit import MOST_TIMES_THE_LIMIT

COLUMNS = {"label": "good", "score": "score", "payoff": {"tp": 1, "fp": -2}}


def _applicants(rows, strata=1):
    """Synthetic people with two attributes, and eight segments that follow the first."""
    rng = np.random.default_rng(0)
    race, sex = rng.choice(4, rows, p=[0.55, 0.2, 0.15, 0.1]), rng.integers(0, 2, rows)
    segment = (rng.integers(0, 6, rows) + race) % 8
    score = 1 / (1 + np.exp(-rng.normal(1.2 - 0.3 * race - 0.1 * sex - 0.05 * segment, 1.3)))
    good, site = (rng.random(rows) < score) * 1, rng.integers(0, strata, rows)
    return {
        "good": good,
        "score": score,
        "race": race,
        "sex": sex,
        "segment": segment,
        "site": site,
    }


def compare(rows, require):
    data, options = _applicants(rows), {"group": ["race", "sex"], "segment": "segment"}

    def call():
        found = faircut.compare(data, **COLUMNS, **options, require=require).to_dict()
        points = [point["status"] for curve in found["curves"] for point in curve["points"]]
        statuses = [row["status"] for row in found["policies"] if row["status"] != "not_tried"]
        return [[each.count("optimal"), len(each)] for each in (statuses, points)]

    return call


def within_strata(rows, strata, strategy, seconds):
    data = _applicants(rows, strata)
    options = {"group": "sex", "given": "site", "require": "strata:demographic_parity=0.5"}

    def call():
        best = faircut.optimize(data, **COLUMNS, **options, strategy=strategy, time_limit=seconds)
        found = best.to_dict()
        return [found["status"], found["held_out_status"]]

    return call


def compare_with_segments(rows=20_000):
    lines, all_proven = [], True
    for require in ("each:impact_ratio=0.8", None):
        found, then = now_and_then("searches:compare", rows=rows, require=require, repeats=1)
        counts = [f"{proven} of {priced}" for proven, priced in (*found.answer, then.answer[1])]
        lines.append([require or "Every named criterion", *speed_up(found, then), *counts])
        all_proven &= len(set(found.answer[0])) == 1
    title = f"`compare` of {rows:,} rows with two group columns and 8 segments"
    table(title, ["", *SPEED_UP, "Rows proven", "Points proven", "By the release"], lines)
    return all_proven


def strata_in_time(rows=200_000, strata=20_000, seconds=5):
    """The time is that of the whole call, with the counting and the audit."""
    lines, ratios = [], []
    for strategy in ("single", "per-group", "randomized"):
        options = {"rows": rows, "strata": strata, "strategy": strategy, "seconds": seconds}
        found = run("searches:within_strata", **options, repeats=1)
        ratios.append(found.seconds / seconds)
        lines.append([strategy, *found.answer, f"{ratios[-1]:.2f}"])
    title = f"A time limit of {seconds} s on a limit in each of {strata:,} strata"
    table(title, ["Strategy", "Status", "Held-out check", "Times the limit"], lines)
    return max(ratios) <= MOST_TIMES_THE_LIMIT
