"""faircut's side of each race, through its public functions, and the bare operations."""

import numpy as np

import faircut
from benchmarks.speed.synthetic import group_names, people

PAYOFF = {"tp": 300, "fp": -700}


def audit_decisions(rows, dtype):
    import pandas as pd

    label, score, group = people(rows)
    names = pd.Categorical.from_codes(group, group_names())
    frame = pd.DataFrame({"label": label, "decision": (score >= 0.5) * 1, "group": names})
    frame = frame.astype({"group": dtype})

    def call():
        found = faircut.audit(frame, label="label", decision="decision", group="group").to_dict()
        return [one["metrics"]["tpr"]["value"] for one in found["groups"]]

    return call


def bare_bincount(rows):
    label, score, group = people(rows)
    decision = (score >= 0.5) * 1

    def call():
        cells = np.bincount(4 * group + 2 * label + decision).reshape(-1, 4)
        return (cells[:, 3] / (cells[:, 2] + cells[:, 3])).tolist()

    return call


def audit_scores(rows):
    label, score, group = people(rows)

    def call():
        found = faircut.audit(label=label, score=score, group=group).to_dict()
        return [one["metrics"]["auc"]["value"] for one in [found["overall"], *found["groups"]]]

    return call


def bare_sort(rows):
    score = people(rows)[1]

    def call():
        np.sort(score)

    return call


def fit_equalized_odds(rows):
    label, score, group = people(rows)
    options = {"require": {"equalized_odds": 0}, "strategy": "randomized", "folds": 0}
    return lambda: faircut.optimize(label=label, score=score, group=group, **options).profit / rows


def tally(rows, groups):
    label, score, group = people(rows, groups)

    def call():
        faircut.tally(label=label, score=score, group=group)

    return call


def _proof(best):
    return {"status": best.status, "gap": (best.bound - best.profit) / abs(best.bound)}


def optimize_tally(rows, groups, **options):
    label, score, group = people(rows, groups)
    counted = faircut.tally(label=label, score=score, group=group)
    return lambda: _proof(faircut.optimize(counted, payoff=PAYOFF, folds=0, **options))


def optimize_parquet(path, **options):
    columns = {"label": "label", "score": "score", "group": "group"}
    return lambda: _proof(faircut.optimize(path, payoff=PAYOFF, **columns, **options))


def bare_scan(path):
    import duckdb

    def call():
        query = 'SELECT sum(label), sum(score), max("group") FROM read_parquet(?)'
        duckdb.connect().execute(query, [path]).fetchall()

    return call


def best_profit(path, label, group, cost, require, strategy):
    columns = {"label": label, "score": "score", "group": group}
    options = {"cost": cost, "require": require, "strategy": strategy, "folds": 0}
    return lambda: faircut.optimize(path, **columns, **options).profit
