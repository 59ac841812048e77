"""`--where` and rules against the plain command, and `--join` against DuckDB's join."""

from tempfile import TemporaryDirectory

from benchmarks.speed.files import ROWS
from benchmarks.speed.harness import WORK, run, table

CONDITION = 'amount >= 1500 and channel != "broker"'
_KEYS = {"integer": "range * 37", "text": "'L-' || (range * 37)"}


def save(folder, key):
    """The outcomes are in another order, and a tenth of them have not come yet."""
    import duckdb

    def write():
        people = f"""
            SELECT {_KEYS[key]} AS id, hash(range) % 10000 / 10000 AS score,
                hash(range, 1) AS place,
                (hash(range, 2) % 10000 < hash(range) % 10000)::INT AS label,
                CASE WHEN hash(range) % 10000 >= 4000 THEN label END AS booked,
                ['a', 'b', 'c', 'd'][range % 4 + 1] AS "group", hash(range, 3) % 9000 AS amount,
                ['branch', 'online', 'broker'][range % 3 + 1] AS channel
            FROM range({ROWS})"""
        scored = duckdb.sql(f"SELECT * EXCLUDE place FROM ({people})")
        later = f"SELECT id, label AS repaid FROM ({people}) WHERE place % 10 > 0 ORDER BY place"
        for name, rows in (("people", scored), ("later", duckdb.sql(later))):
            rows.write_csv(f"{folder}/{name}.csv")
            rows.write_parquet(f"{folder}/{name}.parquet")

    return write


def audit(path, **options):
    import faircut

    options = {"label": "label", "score": "score", "group": "group"} | options
    return lambda: faircut.audit(path, **options).to_dict()["overall"]["tp"]


def optimize(path, **options):
    import faircut

    options = {"label": "label", "score": "score", "group": "group"} | options
    return lambda: faircut.optimize(path, **options, require={"impact_ratio": 0.8}).profit


def compare(path, **options):
    import faircut

    options |= {"score": "score", "group": "group", "require": {"impact_ratio": 0.8}}
    return lambda: faircut.compare(path, **options).best_profit


def challenge(path, **options):
    import faircut

    options |= {"score": "score", "group": "group", "challenger": "score + amount / 90000"}
    return lambda: faircut.challenge(path, **options, threshold=0.4).finding


def bare_join(path, join):
    import duckdb

    rows = f"'{path}' LEFT JOIN '{join}' USING (id)"
    counts = (
        f'SELECT "group", repaid, score >= 0.5 AS selected, count(*) AS n FROM {rows} GROUP BY ALL'
    )
    query = f"SELECT sum(n) FROM ({counts}) WHERE selected AND repaid = 1"
    return lambda: duckdb.connect().execute(query).fetchone()[0]


def _files(keys):
    WORK.mkdir(exist_ok=True)
    for key in keys:
        with TemporaryDirectory(dir=WORK) as folder:
            run("chosen:save", folder=folder, key=key, repeats=1)
            for kind in ("csv", "parquet"):
                yield f"{kind}, {key} keys", f"{folder}/people.{kind}", f"{folder}/later.{kind}"


def _line(name, ours, other):
    ratio = ours.seconds / other.seconds
    return [
        name,
        f"{ours.seconds:.3g}",
        f"{other.seconds:.3g}",
        f"{ratio:.2f}",
        f"{ours.megabytes:,.0f}",
    ]


def where():
    lines = []
    for name, path, _ in _files(["integer"]):
        runs = [run("chosen:audit", path=path, where=text, repeats=3) for text in (CONDITION, None)]
        lines.append(_line(name.partition(",")[0], *runs))
    header = ["", "Seconds", "The plain audit", "Ratio", "Peak MB"]
    table(f"Audit of {ROWS:,} rows where {CONDITION}", header, lines)
    return True


def rules():
    lines = []
    for name, path, _ in _files(["integer"]):
        for task in ("audit", "optimize"):
            plain = run(f"chosen:{task}", path=path, repeats=7)
            for option, value in (("eligible", CONDITION), ("unscored", "reject")):
                ruled = run(f"chosen:{task}", path=path, repeats=7, **{option: value})
                lines.append(_line(f"{task} --{option}, {name.partition(',')[0]}", ruled, plain))
        for task in ("optimize", "compare", "challenge"):
            trend, worst = (
                run(f"chosen:{task}", path=path, label="booked", assume=assume, repeats=2)
                for assume in ("trend", "worst")
            )
            lines.append(_line(f"{task} --assume trend, {name.partition(',')[0]}", trend, worst))
    header = ["", "Seconds", "Without the option", "Ratio", "Peak MB"]
    title = f"Rules on {ROWS:,} rows with no blank score, and the trend against --assume worst"
    table(title, header, lines)
    return True


def join():
    lines, agreed = [], True
    for name, path, other in _files(_KEYS):
        ours = run("chosen:audit", path=path, join=other, on="id", label="repaid", repeats=2)
        theirs = run("chosen:bare_join", path=path, join=other, repeats=2)
        agreed &= ours.answer == theirs.answer
        lines.append(_line(name, ours, theirs))
    header = ["", "Seconds", "DuckDB's join and count", "Ratio", "Peak MB"]
    table(f"Audit of {ROWS:,} rows with their outcomes in another file", header, lines)
    return agreed
