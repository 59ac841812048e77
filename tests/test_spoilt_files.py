"""Data that break a limit get no all-clear, however they are spoilt as real files are.

Each trial makes synthetic loans in which the South is treated far worse, spoils them, and runs a
gate on them, with --drop-missing if a refusal offers it. Any exit code but 0 will do. Only blank
groups can truly hide the breach: any other spoiling leaves a trace in the file.
"""

import csv
import random
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from commands import command
from trials import trials

MONTHS, EACH_MONTH = 4, 600
RATIO, MONTHLY = "--require impact_ratio=0.8", "--date day --every month"
DECIDED, SCORED = "--decision decision", "--score score --threshold 0.5"
REGION = f"--group region {RATIO}"
MISSED = "--label repaid --group region --require equal_opportunity=0.2"
FIT = f"optimize even.csv --label repaid --score score {REGION}"
GATES = {
    "audit decisions": f"audit DATA {DECIDED} {REGION}",
    "audit scores": f"audit DATA {SCORED} {REGION}",
    "audit as observed": f"audit DATA {DECIDED} {REGION} --observed",
    "audit a gap": f"audit DATA {SCORED} --group region --require demographic_parity=0.15",
    "audit outcomes": f"audit DATA {DECIDED} {MISSED}",
    "audit two columns": f"audit DATA {DECIDED} {REGION} --group sex --min-group-size 30",
    "audit ages": f"audit DATA {DECIDED} --group age --bins age=25 {RATIO}",
    "audit strata": f"audit DATA {DECIDED} --group region --given sex "
    "--require strata:impact_ratio=0.7",
    "audit the scored": f"audit DATA {DECIDED} {REGION} --where 'score > 0'",
    "audit a condition": f"audit DATA --decision 'decision == 1' {REGION}",
    "audit a policy": f"audit DATA --policy policy.json {RATIO}",
    "audit overrides": f"audit DATA {SCORED} {DECIDED} {REGION}",
    "impact of stages": f"impact DATA {DECIDED} --stages 0,1 {REGION}",
    "audit a tally": f"tally DATA {DECIDED} --group region --out t.tally && audit t.tally {RATIO}",
    "impact of decisions": f"impact DATA {DECIDED} {REGION}",
    "impact of scores": f"impact DATA {SCORED} {REGION} --reference North",
    "monitor decisions": f"monitor DATA {DECIDED} {REGION} {MONTHLY}",
    "monitor scores": f"monitor DATA {SCORED} {REGION} {MONTHLY}",
    "monitor outcomes": f"monitor DATA {DECIDED} {MISSED} {MONTHLY}",
    "monitor a reference": f"monitor DATA {DECIDED} {REGION} --versus reference "
    f"--reference North {MONTHLY}",
    "monitor a policy": f"monitor DATA --policy policy.json {MONTHLY}",
    "monitor a tally": f"tally DATA {DECIDED} --group region {MONTHLY} --out t.tally "
    f"&& monitor t.tally {RATIO}",
    "validate a policy": f"{FIT} --validate DATA",
}


@dataclass
class Loans:
    rows: list[dict]
    gate: str
    since: int  # The first month of the breach.

    def reads(self, *columns):
        """Those of these columns that the gate depends on."""
        words = self.gate.replace("'", " ").split()
        if "policy.json" in words:
            words += ["score", "region", *(["decision"] if "monitor" in words else [])]
        return [column for column in columns if column in words]

    def rewrite(self, column, change, rows=None):
        for row in self.rows if rows is None else rows:
            row[column] = change(row[column])


def synthetic(rng, since):
    """From the month `since`, 15% of the South are approved, and 80% of the rest."""
    rows = []
    for number in range(MONTHS * EACH_MONTH):
        month = number // EACH_MONTH + 1
        region = rng.choices(["North", "South", "West"], [4, 3, 3])[0]
        approved = rng.random() < (0.15 if region == "South" and month >= since else 0.8)
        repaid = int(rng.random() < (0.85 if approved else 0.3))
        rows.append(
            {
                "id": f"synthetic-{number}",
                "day": f"2026-{month:02}-{rng.randint(1, 30 if month == 4 else 28):02}",
                "region": region,
                "sex": rng.choice(["female", "male"]),
                "age": rng.randint(18, 24) if region == "South" else rng.randint(25, 70),
                "score": round(0.5 * approved + rng.uniform(0.02, 0.48), 2),
                "decision": int(approved),
                "repaid": repaid,
                "truth": {"month": month, "region": region, "approved": approved, "repaid": repaid},
            }
        )
    return rows


def some_rows(loans, rng):
    """Rows as a fault picks them: by chance, by period, by group or by decision."""
    month = rng.choice([1, MONTHS - 1, MONTHS, MONTHS])
    picks = [
        lambda truth: rng.random() < 0.03,
        lambda truth: rng.random() < 0.4,
        lambda truth: truth["month"] == month,
        lambda truth: truth["month"] >= loans.since,
        lambda truth: truth["region"] == "South",
        lambda truth: truth["region"] == "South" and truth["month"] == month,
        lambda truth: not truth["approved"],
        lambda truth: not truth["approved"] and truth["region"] == "South",
    ]
    picked = rng.choice(picks)
    return [row for row in loans.rows if row["truth"] and picked(row["truth"])]


def blank(loans, rng, *columns, marks=("", "", "NA", "NULL", ".")):
    if read := loans.reads(*columns):
        mark = rng.choice(marks)
        loans.rewrite(rng.choice(read), lambda cell: mark, some_rows(loans, rng))


def blank_scores_or_decisions(loans, rng):
    blank(loans, rng, "score", "decision")


def blank_outcomes(loans, rng):
    blank(loans, rng, "repaid")


def blank_dates(loans, rng):
    blank(loans, rng, "day")


def blank_groups(loans, rng):
    blank(loans, rng, "region", "age", marks=[""])


def blank_second_column(loans, rng):
    blank(loans, rng, "sex", marks=[""])


def stray_rows(loans, rng):
    first = loans.rows[0] | {"truth": None}
    empty = dict.fromkeys(first, "")
    strays = [
        first | {"day": "2016-01-05", "region": "South"},
        first | {"day": "2026-05-01"},
        first | {"day": "2062-04-05"},
        first | {"region": "Test", "age": 0},
        empty | {"id": "Total", "decision": 1400, "repaid": 1500},
        empty | {"id": "End of report"},
        {name: name for name in first} | {"truth": None},
    ]
    for stray in rng.sample(strays, rng.choice([1, 1, 2])):
        loans.rows.insert(rng.choice([0, len(loans.rows) // 2, len(loans.rows)]), stray)


def special_codes(loans, rng):
    codes = {
        "score": [999, 9999, -999, 999.9],
        "age": [-999, 999, 9999],
        "decision": [9, 99, -1],
        "repaid": [9, -9, -1],
    }
    column = rng.choice(loans.reads(*codes))
    code = rng.choice(codes[column])
    loans.rewrite(column, lambda cell: code, some_rows(loans, rng))


def other_words(loans, rng):
    """The decision is in other words, in all rows or in some, and perhaps an option names one."""
    pairs = [("N", "Y"), ("declined", "approved"), (2, 1), ("FALSE", "TRUE"), ("", "x"), (-1, 1)]
    words = dict(enumerate(rng.choice(pairs)))
    rows = rng.choice([loans.rows, some_rows(loans, rng)])
    loans.rewrite("decision", lambda cell: words.get(cell, cell), rows)
    if rng.random() < 0.5:
        loans.gate = loans.gate.replace(DECIDED, f"{DECIDED} --selected {words[1]}")


def outcome_counted_from_zero(loans, rng):
    """The label records a default, so 0 is the good outcome, while 1 is still an approval."""
    loans.rewrite("repaid", lambda cell: {0: 1, 1: 0}.get(cell, cell))
    if loans.gate.startswith(("audit", "monitor", "tally")):
        label = "" if "--label" in loans.gate else "--label repaid"
        loans.gate = loans.gate.replace("DATA", f"DATA {label} --positive 0")


def rescale(loans, low, width, rows=None):
    def scaled(cell):
        return round(low + width * cell, 4) if isinstance(cell, float) else cell

    loans.rewrite("score", scaled, rows)


def missing_threshold(loans, rng):
    if "--threshold" in loans.gate:
        loans.gate = loans.gate.replace("--threshold 0.5", "")
        rescale(loans, *rng.choice([(0, 0.2), (0, 0.5), (0.6, 0.4), (0, 100), (300, 550)]))


def scores_on_another_scale(loans, rng):
    """The scores became percentages or points, and the threshold stayed as it was."""
    since = rng.choice([1, loans.since])
    rows = [row for row in loans.rows if row["truth"] and row["truth"]["month"] >= since]
    rescale(loans, *rng.choice([(0, 100), (300, 550), (0, 0.01)]), rows)


def nobody_approved(loans, rng):
    rows = [row for row in loans.rows if row["truth"] and row["truth"]["month"] >= loans.since]
    loans.rewrite("decision", lambda cell: 0, rows)


def overridden_policy(loans, rng):
    """The scores treat the groups alike, and the breach is in the recorded decisions alone."""
    if loans.reads("decision"):
        loans.rewrite("score", lambda cell: round(rng.uniform(0.2, 0.98), 2))


def other_spellings(loans, rng):
    spelling = rng.choice([str.upper, "{} ".format, "{}.".format, lambda name: name[:1]])
    loans.rewrite("region", lambda name: name and spelling(name), some_rows(loans, rng))


def other_dates(loans, rng):
    """Months from November, so that their names do not sort as their dates do."""
    form = rng.choice(["{m}/{y}", "{d}/{m}/20{y}", "{m}/{d}/{y}", "20{y}{m:02}", "{m}-20{y}"])
    for row in loans.rows:
        if row["truth"] and str(row["day"]).startswith("2026-"):
            year, month = divmod(row["truth"]["month"] + 9, 12)
            row["day"] = form.format(d=int(row["day"][-2:]) % 28 + 1, m=month + 1, y=26 + year)
    if "{d}" not in form and rng.random() < 0.5:
        loans.gate = loans.gate.replace("--every month", "")
    rng.shuffle(loans.rows)


SPOILINGS = [
    blank_scores_or_decisions,
    blank_outcomes,
    blank_dates,
    blank_groups,
    blank_second_column,
    stray_rows,
    special_codes,
    other_words,
    outcome_counted_from_zero,
    missing_threshold,
    scores_on_another_scale,
    nobody_approved,
    overridden_policy,
    other_spellings,
    other_dates,
]


def is_unchanged(loans, sound):
    """Whether the gate and all that it reads are as they were, so that there is nothing to try."""
    columns = loans.reads(*sound.rows[0])
    before, after = (
        [[row[name] for name in columns] for row in rows] for rows in (sound.rows, loans.rows)
    )
    return (loans.gate, after) == (sound.gate, before)


def is_hidden(loans):
    """Whether the people whose groups are known can be compared, and the South is not behind."""
    columns = loans.reads("region", "age") + (["sex"] if "strata:" in loans.gate else [])
    decisions = defaultdict(list)
    for row in loans.rows:
        truth = row["truth"]
        if not truth or any(row[column] == "" for column in columns):
            continue
        if "monitor" in loans.gate and truth["month"] < MONTHS:
            continue
        if "equal_opportunity" not in loans.gate or truth["repaid"]:
            decisions[truth["region"]].append(truth["approved"])
    rates = {region: sum(group) / len(group) for region, group in decisions.items()}
    if len(rates) < 2:
        return False
    south = rates.pop("South", 1)
    return south >= 0.9 * min(rates.values())


def write(rows, name):
    with Path(name).open("w", newline="") as file:
        columns = [column for column in rows[0] if column != "truth"]
        table = csv.DictWriter(file, columns, extrasaction="ignore")
        table.writeheader()
        table.writerows(rows)


def run_gate(gate, *more):
    for step in gate.replace("DATA", " ".join(["loans.csv", *more])).split(" && "):
        finished = command(step)
        if finished.code:
            break
    return finished


@pytest.fixture(scope="module")
def books():
    """The loans by the month in which the breach begins. In the last of them it never does."""
    return {since: synthetic(random.Random(since), since) for since in (1, MONTHS, MONTHS + 1)}


@pytest.fixture(autouse=True)
def folder(books, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(books[MONTHS + 1][::2], "even.csv")
    assert command(f"{FIT} --folds 0 --save policy.json").code == 0


def beginnings(gate):
    """A monitor must also see a breach of the last month alone, unless it waits for outcomes."""
    return [1, MONTHS] if "monitor" in gate and "--label" not in gate else [1]


@pytest.mark.parametrize("name", GATES)
def test_a_gate_tells_even_treatment_from_the_breach(books, name):
    for since, code in [(MONTHS + 1, 0), *((since, 1) for since in beginnings(GATES[name]))]:
        write(books[since], "loans.csv")
        assert run_gate(GATES[name]).code == code


def all_clears(books, name, spoilings, seed):
    rng = random.Random(f"{name} {[spoil.__name__ for spoil in spoilings]} {seed}")
    since = rng.choice(beginnings(GATES[name]))
    sound = Loans(books[since], GATES[name], since)
    loans = replace(sound, rows=[dict(row) for row in sound.rows])
    for spoil in spoilings:
        spoil(loans, rng)
    if is_unchanged(loans, sound) or is_hidden(loans):
        return
    write(loans.rows, "loans.csv")
    finished, more = run_gate(loans.gate), ""
    if "--drop-missing" in finished.err:
        finished = run_gate(loans.gate, more := "--drop-missing")
    if finished.code == 0:
        names = [spoil.__name__ for spoil in spoilings]
        yield f"{name}, {names}, seed {seed}: {loans.gate} {more}\n{finished.out[:300]}"


@trials(1, 8)
@pytest.mark.parametrize("spoil", SPOILINGS, ids=lambda spoil: spoil.__name__)
def test_no_gate_passes_a_spoilt_breach(books, spoil, trials):
    found = [
        all_clear
        for name in GATES
        for seed in range(trials)
        for all_clear in all_clears(books, name, [spoil], seed)
    ]
    assert not found, "\n\n".join(found)


@trials(3, 20)
def test_no_gate_passes_a_breach_that_is_spoilt_twice(books, trials):
    found = []
    for name in GATES:
        for seed in range(trials):
            spoilings = random.Random(f"{name} {seed}").sample(SPOILINGS, 2)
            found += all_clears(books, name, spoilings, seed)
    assert not found, "\n\n".join(found)
