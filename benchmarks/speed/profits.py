"""The profit that each tool finds on public data, under the same limit and class of policy."""

import os
from pathlib import Path

from benchmarks.speed.harness import run, table

ERRORS = {"fp": 1, "fn": 1}
DATA = [
    ("Adult", "adult.csv", "income_over_50k", "sex", ERRORS),
    ("Adult", "adult.csv", "income_over_50k", "race", ERRORS),
    ("German", "german.csv", "good", "age_group", {"fp": 5, "fn": 1}),
    ("German", "german.csv", "good", "age_group", ERRORS),
]
LIMITS = [
    ("demographic_parity", 0.02),
    ("equal_opportunity", 0.02),
    ("equalized_odds", 0.05),
    ("equalized_odds", 0),
]
_SOLVER_TOLERANCE = 1e-6


def against_peers():
    if not (folder := os.environ.get("FAIRCUT_REFERENCE_DATA")):
        print("\nSkipped profits: set FAIRCUT_REFERENCE_DATA to the folder of the reference data.")
        return True
    rows, never_below = [], True
    for name, file, label, group, cost in DATA:
        data = {"path": str(Path(folder).resolve() / file), "label": label, "group": group}
        data |= {"cost": cost, "repeats": 1}
        for criterion, limit in LIMITS:
            row = [f"{name}, {group}, {cost['fp']}:{cost['fn']}", f"{criterion}={limit}"]
            # fairlearn takes neither costs nor a tolerance on equalized odds.
            by_fairlearn = cost == ERRORS and (criterion != "equalized_odds" or not limit)
            for strategy, tools in [
                ("per-group", {"OxonFair": True}),
                ("randomized", {"error-parity": True, "fairlearn": by_fairlearn}),
            ]:
                ours = run(
                    "ours:best_profit", require={criterion: limit}, strategy=strategy, **data
                )
                row.append(f"{ours.answer:,.1f}")
                for tool, able in tools.items():
                    if not able:
                        row.append("")
                        continue
                    options = {"tool": tool, "criterion": criterion, "limit": limit}
                    theirs = run("theirs:best_profit", "peers", **options, **data).answer
                    kept = theirs["gap"] <= limit + _SOLVER_TOLERANCE
                    beaten = theirs["profit"] > ours.answer + _SOLVER_TOLERANCE * abs(ours.answer)
                    never_below &= not (kept and beaten)
                    broken = "" if kept else f" (gap {theirs['gap']:.3f})"
                    row.append(f"{theirs['profit']:,.1f}{broken}")
            rows.append(row)
    header = ["Data, groups, cost fp:fn", "Limit", "faircut per-group", "OxonFair"]
    table("Profit", [*header, "faircut randomized", "error-parity", "fairlearn"], rows)
    return never_below
