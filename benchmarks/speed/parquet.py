"""Optimising large Parquet files, against a bare scan. Each profit is recounted from the rows."""

import math

import faircut
from benchmarks.speed.harness import WORK, run, table
from benchmarks.speed.ours import PAYOFF, proof, proof_text

MILLION = 10**6
WITHOUT_FOLDS = {"strategy": "per-group", "require": "equal_opportunity=0.02", "folds": 0}
WITH_FOLDS = [
    {"strategy": "single", "require": "demographic_parity=0.01"},
    {"strategy": "per-group", "require": "equal_opportunity=0.02"},
    {"strategy": "randomized", "require": "equalized_odds=0.02"},
]


def _one_row(query, path):
    import duckdb

    return duckdb.connect().execute(f"{query} FROM read_parquet(?)", [path]).fetchone()


def bare_scan(path):
    def call():
        _one_row('SELECT sum(label), sum(score), max("group")', path)

    return call


def _recounted_profit(policy, path):
    def chance(rule):
        mix = rule.get("mix") or [{"threshold": rule["threshold"], "share": 1}]
        return " + ".join(
            f"(score >= '{cut['threshold']}'::DOUBLE)::INTEGER * '{cut['share']}'::DOUBLE"
            for cut in mix
        )

    cases = [f"WHEN '{rule['group']['group']}' THEN {chance(rule)}" for rule in policy["groups"]]
    selected = f'CASE "group" {" ".join(cases)} END' if cases else chance(policy)
    money = f"if(label = 1, {PAYOFF['tp']}, {PAYOFF['fp']})"
    return _one_row(f"SELECT sum(({selected}) * {money})", path)[0]


def optimize(path, **options):
    columns = {"label": "label", "score": "score", "group": "group"}

    def answer(best):
        recounted = _recounted_profit(best.policy.to_dict(), path)
        return proof(best) | {"same": math.isclose(recounted, best.profit, rel_tol=1e-9)}

    def call():
        best = faircut.optimize(path, payoff=PAYOFF, **columns, **options)
        return lambda: answer(best)

    return call


def save_powers(path, rows):
    """Distinct scores that crowd towards 0, in four groups of one letter, as DuckDB writes them."""
    import duckdb

    scores = f"SELECT i, pow(random(), 6) AS score FROM range({rows}) AS t(i)"
    columns = """(random() < score)::INT AS label, score, chr(65 + (i % 4)::INT) AS "group" """

    def save():
        duckdb.connect().sql(f"SELECT {columns} FROM ({scores})").write_parquet(path)

    return save


def _race(title, sizes, tasks, saver="synthetic:save_skewed_parquet"):
    lines, agreed = [], True
    WORK.mkdir(exist_ok=True)
    for rows in sizes:
        path, size = WORK / f"synthetic-skewed-{rows}.parquet", f"{rows // MILLION:,}M"
        try:
            run(saver, path=str(path), rows=rows, repeats=1)
            scan = run("parquet:bare_scan", path=str(path), repeats=3)
            runs = [run("parquet:optimize", path=str(path), repeats=2, **task) for task in tasks]
        finally:
            path.unlink(missing_ok=True)
        lines.append([size, "Bare DuckDB scan", *_figures(scan, scan), "", ""])
        for task, one in zip(tasks, runs, strict=True):
            name = f"{task['strategy']}, {task['require']}, folds={task.get('folds', 5)}"
            same = "yes" if one.answer["same"] else "NO"
            lines.append([size, name, *_figures(one, scan), proof_text(one.answer), same])
            agreed &= one.answer["same"]
    header = ["Rows", "", "Seconds", "Times the scan's", "Peak MB", "Proof", "Recount agrees"]
    table(title, header, lines)
    return agreed


def _figures(one, scan):
    return f"{one.seconds:.3g}", f"{one.seconds / scan.seconds:.1f}", f"{one.megabytes:,.0f}"


def large(rows=100 * MILLION):
    return _race("Optimising skewed scores in Parquet", [rows], [WITHOUT_FOLDS, *WITH_FOLDS])


def powers(rows=100 * MILLION):
    title = "Optimising sixth powers of uniform scores in Parquet"
    return _race(title, [rows], [WITHOUT_FOLDS], "parquet:save_powers")


def billion(rows=1000 * MILLION):
    """The larger file takes 9 GB of disk while this runs."""
    return _race("Ten times the rows", [rows // 10, rows], [WITHOUT_FOLDS])
