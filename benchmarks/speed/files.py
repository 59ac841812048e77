"""`apply` and `audit` from file to result, against the least that DuckDB could do with the file."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.speed.harness import RELEASE, WORK, run, table
from benchmarks.speed.synthetic import _draw, group_names

ROWS = int(os.environ.get("FAIRCUT_BENCH_ROWS", 5_000_000))
_FITTED_ROWS = 100_000
_REPEATS = 3
_WIDE_ROWS, _WIDE_COLUMNS = 20_000, 2_000
POLICIES = {
    "per-group": {"strategy": "per-group", "require": "equal_opportunity=0.02"},
    "randomized": {"strategy": "randomized", "require": "equalized_odds=0.01", "id": "id"},
    "per-segment": {"strategy": "per-segment", "segment": "channel"},
    "formula": {"score": "score * 300 - (1 - score) * amount / 10"},
}


def save_files(folder, rows):
    """Write the same six columns as CSV and as Parquet, and fit a policy of each kind."""
    import duckdb

    import faircut

    def save():
        random = np.random.default_rng(0)
        label, score, group = _draw(random, rows, 4, 0, 1.3)
        columns = {"id": np.arange(rows) + 10**7, "label": label, "score": score, "code": group}
        columns["amount"] = random.lognormal(8, 0.6, rows).round(2)
        columns["way"] = random.integers(0, 3, rows)
        connection = duckdb.connect()
        connection.register("drawn", columns)
        people = connection.sql(
            f'SELECT id, label, score, {group_names()}[code + 1] AS "group", amount, '
            "['branch', 'online', 'broker'][way + 1] AS channel FROM drawn"
        )
        people.write_csv(f"{folder}/people.csv")
        people.write_parquet(f"{folder}/people.parquet")
        for name, options in POLICIES.items():
            asked = {"label": "label", "score": "score", "group": "group", "folds": 0} | options
            faircut.optimize(people.limit(_FITTED_ROWS), **asked).policy.save(f"{folder}/{name}")

    return save


def repeat_rows(path):
    def repeat():
        with Path(path).open("r+b") as file:
            file.readline()
            file.write(file.read())

    return repeat


def _new_output(path, suffix=None):
    """Each run writes a new file, so that none pays for deleting the one before."""
    return str(Path(path).with_name(f"decided-{time.time_ns()}{suffix or Path(path).suffix}"))


def _timed(contender, path, repeats=_REPEATS, **arguments):
    result = run(f"files:{contender}", path=path, repeats=repeats, **arguments)
    for output in Path(path).parent.glob("decided-*"):
        output.unlink()
    return result


def _digest(rows, decision="decision"):
    """Sum up every cell and decision, together with the place of its row."""
    import duckdb

    cells = f'row_number() OVER (), id, label, score, "group", amount, channel, ({decision})::INT'
    query = f"SELECT count(*), sum(row) FROM (SELECT hash({cells}) AS row FROM '{rows}')"
    return duckdb.connect().execute(query).fetchone()


def apply(path, policy, suffix=None):
    import faircut

    def call():
        faircut.apply(policy, path, out=(out := _new_output(path, suffix)))
        return lambda: _digest(out)

    return call


def by_exported_sql(path, policy):
    import faircut

    return lambda: _digest(path, faircut.Policy.load(policy).to_sql("duckdb"))


def bare_copy(path):
    import duckdb

    def call():
        rows = f"SELECT *, (score >= 0.5)::INT AS decision FROM '{path}'"
        duckdb.connect().execute(f"COPY ({rows}) TO '{_new_output(path)}'")

    return call


def audit(path, **options):
    import faircut

    def call():
        asked = {"label": "label", "score": "score", "group": "group", "threshold": 0.5}
        overall = faircut.audit(path, **asked, **options).to_dict()["overall"]
        return [overall["n"], overall["tp"]]

    return call


def bare_scan(path):
    import duckdb

    query = f"""SELECT count("group"), count_if(label = 1 AND score >= 0.5) FROM '{path}'"""
    return lambda: duckdb.connect().execute(query).fetchone()


def _line(job, ours, bare, answer):
    seconds = f"{ours.seconds:.3g}", f"{bare.seconds:.3g}", f"{ours.seconds / bare.seconds:.2f}"
    return [job, *seconds, f"{ours.megabytes:,.0f}", "yes" if ours.answer == answer else "NO"]


def _applied(folder):
    answers = {}
    for job, suffix in [("CSV to CSV", "csv"), ("Parquet to Parquet", "parquet")]:
        path = f"{folder}/people.{suffix}"
        for name in POLICIES:
            policy = f"{folder}/{name}"
            if name not in answers:
                exported = run("files:by_exported_sql", path=path, policy=policy, repeats=1)
                answers[name] = exported.answer
            bare, ours = (
                _timed("bare_copy", path),
                _timed("apply", path, policy=policy),
            )
            yield _line(f"`apply`, {job}, {name}", ours, bare, answers[name])


def _audited(job, path):
    bare, ours = _timed("bare_scan", path), _timed("audit", path)
    return _line(job, ours, bare, bare.answer)


def against_duckdb():
    """DuckDB copies the file and adds one column, or it scans the three that are audited."""
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as folder:
        run("files:save_files", folder=folder, rows=ROWS, repeats=1)
        lines = list(_applied(folder))
        lines.append(_audited("`audit` of the CSV", path := f"{folder}/people.csv"))
        # Above 5,000,000 rows, scores are counted in bins.
        run("files:repeat_rows", path=path, repeats=1)
        lines.append(_audited("`audit` of the CSV with every row twice", path))
    header = ["", "Seconds", "DuckDB's seconds", "Ratio", "Peak MB", "Same answer"]
    table(f"Files of {ROWS:,} rows and six columns", header, lines)
    return all(line[-1] == "yes" for line in lines)


def save_repeated(path, rows):
    """Write a CSV in which a person has five rows on average, with ids of two kinds."""
    import duckdb

    def save():
        random = np.random.default_rng(0)
        label, score, group = _draw(random, rows, 4, 0, 1.3)
        person = random.integers(rows // 20, size=rows) * 4 + group
        connection = duckdb.connect()
        connection.register("drawn", {"id": person, "label": label, "score": score, "code": group})
        connection.sql(
            "SELECT id, 'customer-' || id AS name, label, score, "
            f'{group_names()}[code + 1] AS "group" FROM drawn'
        ).write_csv(path)

    return save


def with_ids():
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as folder:
        run("files:save_repeated", path=(path := f"{folder}/people.csv"), rows=ROWS, repeats=1)
        plain = _timed("audit", path)
        lines = [
            _line(f"`audit --id`, {kind}", _timed("audit", path, id=column), plain, plain.answer)
            for kind, column in (("numbers", "id"), ("text", "name"))
        ]
    header = ["", "Seconds", "Without `--id`", "Ratio", "Peak MB", "Same counts"]
    table(f"Repeated people in a CSV of {ROWS:,} rows", header, lines)
    return all(line[-1] == "yes" for line in lines)


def save_other_files(folder, rows):
    """Write JSON Lines, text in cp1252 and a wide table, and a policy that any release opens."""
    import duckdb

    def save():
        save_files(folder, rows)()
        people = duckdb.read_parquet(f"{folder}/people.parquet")
        people.query("t", f"COPY t TO '{folder}/people.jsonl' (FORMAT json)")
        text = Path(folder, "people.csv").read_text().replace("broker", "détaché")
        Path(folder, "cp1252.csv").write_text(text, "cp1252")
        more = ", ".join(f"round(random(), 6) AS x{at}" for at in range(_WIDE_COLUMNS - 6))
        people.limit(_WIDE_ROWS).project(f"*, {more}").write_csv(f"{folder}/wide.csv")
        duckdb.read_csv(f"{folder}/wide.csv").write_parquet(f"{folder}/wide.parquet")
        people.limit(2_000).write_csv(f"{folder}/small.csv")

    return save


def audit_frame(path):
    import pandas as pd

    return audit(pd.read_csv(path))


def against_release(rows=ROWS // 5):
    """Time the other kinds of file, and small calls, beside the earlier release."""
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as folder:
        run("files:save_other_files", released=True, folder=folder, rows=rows, repeats=1)
        to_parquet = {"policy": f"{folder}/per-group", "suffix": ".parquet"}
        wide = f"{_WIDE_ROWS:,} rows of {_WIDE_COLUMNS:,} columns"
        jobs = {
            "`audit`, cp1252": ("audit", "cp1252.csv", {"encoding": "cp1252"}),
            "`audit`, JSON Lines": ("audit", "people.jsonl", {}),
            "`apply`, JSON Lines to CSV": (
                "apply",
                "people.jsonl",
                to_parquet | {"suffix": ".csv"},
            ),
            "`apply`, CSV to Parquet": ("apply", "people.csv", to_parquet),
            f"`apply`, {wide}, CSV to Parquet": ("apply", "wide.csv", to_parquet | {"repeats": 1}),
            f"`apply`, {wide}, Parquet to Parquet": ("apply", "wide.parquet", to_parquet),
            "`audit`, 2,000 rows of CSV": ("audit", "small.csv", {"repeats": 50}),
            "`audit`, 2,000 rows of pandas": ("audit_frame", "small.csv", {"repeats": 50}),
        }
        lines = []
        for job, (contender, name, options) in jobs.items():
            now, then = (
                _timed(contender, f"{folder}/{name}", released=released, **{"repeats": 2} | options)
                for released in (False, True)
            )
            seconds = (
                f"{now.seconds:.3g}",
                f"{then.seconds:.3g}",
                f"{then.seconds / now.seconds:.1f}",
            )
            memory = f"{now.megabytes:,.0f}", f"{then.megabytes:,.0f}"
            lines.append([job, *seconds, *memory, "yes" if now.answer == then.answer else "NO"])
    header = ["", "Seconds", "Then", "Times as fast", "Peak MB", "Then", "Same answer"]
    table(f"Files of {rows:,} rows, against release {RELEASE}", header, lines)
    return all(line[-1] == "yes" for line in lines)
