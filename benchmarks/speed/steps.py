"""Stages, bands, a saved cutoff and recorded decisions, each against the command without it."""

from tempfile import TemporaryDirectory

from benchmarks.speed.harness import WORK, run, table

ROWS = 2_000_000
_AUDIT = "audit --label label --score score --threshold 0.5 --payoff tp=1,fp=-1"
_MONITOR = "monitor --score score --threshold 0.5 --date month"
_CASES = {
    "impact --stages": (
        "impact --decision stage",
        "--stages 0,1,2",
        "--selected 2 --negative 0 --negative 1",
    ),
    "audit --bands 10": (_AUDIT, "--bands 10", ""),
    "audit --save": (_AUDIT, "--save {folder}/policy.json", ""),
    "audit --decision": (_AUDIT, "--decision made", ""),
    "monitor --decision": (_MONITOR, "--decision made", ""),
}


def save(folder):
    import duckdb

    rows = f"""
        SELECT hash(range) % 1000000 / 1000000 AS score, hash(range, 1) % 3 AS stage,
            (hash(range, 2) % 1000 < 1000 * score)::INT AS label,
            ((score >= 0.5) != (hash(range, 3) % 20 = 0))::INT AS made,
            ['a', 'b', 'c', 'd'][range % 4 + 1] AS "group", hash(range, 4) % 12 + 1 AS month
        FROM range({ROWS})"""
    return lambda: duckdb.sql(rows).write_csv(f"{folder}/people.csv")


def command(words):
    import io
    from contextlib import redirect_stderr, redirect_stdout

    from faircut.cli import app

    def call():
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            return app.run(words)

    return call


def steps():
    WORK.mkdir(exist_ok=True)
    lines, codes = [], set()
    with TemporaryDirectory(dir=WORK) as folder:
        run("steps:save", folder=folder, repeats=1)

        def timed(line):
            words = [word.format(folder=folder) for word in line.split()]
            words += [f"{folder}/people.csv", "--group", "group"]
            return run("steps:command", words=words, repeats=7)

        for name, (common, *options) in _CASES.items():
            new, plain = (timed(f"{common} {option}") for option in options)
            codes |= {new.answer, plain.answer}
            seconds = new.seconds, plain.seconds, new.seconds / plain.seconds
            lines.append([name, *(f"{figure:.2f}" for figure in seconds)])
    table(
        f"The whole decision, on {ROWS:,} rows of CSV", ["", "Seconds", "Without", "Ratio"], lines
    )
    return codes == {0}
