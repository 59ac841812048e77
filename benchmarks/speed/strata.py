"""Adverse-impact tables and audits in many strata, against the same data pooled."""

import numpy as np

import faircut
from benchmarks.speed.harness import RELEASE, SPEED_UP, WORK, now_and_then, run, speed_up, table


def applicants(rows, strata, groups):
    """Make synthetic applicants, whose chance depends only on their requisition."""
    import pandas as pd

    random = np.random.default_rng(0)
    requisition, score = random.integers(0, strata, rows), random.random(rows)
    shares = 1 / np.arange(1, groups + 1)
    group = random.choice(groups, rows, p=shares / shares.sum())
    names = {"group": ("group {}", groups, group), "req": ("R-{:06}", strata, requisition)}
    return pd.DataFrame(
        {
            **{
                column: pd.Series([form.format(at) for at in range(size)]).take(codes).array
                for column, (form, size, codes) in names.items()
            },
            "hired": (score < random.uniform(0.05, 0.5, strata)[requisition]) * 1,
            "good": (random.random(rows) < score) * 1,
            "score": score,
        }
    )


def impact(rows, strata, source, given):
    data = applicants(rows, strata, groups=7)[["req", "group", "hired"]]
    if source != "frame":
        WORK.mkdir(exist_ok=True)
        frame, data = data, WORK / f"synthetic-applicants.{source}"
        getattr(frame, f"to_{source}")(data, index=False)

    def call():
        found = faircut.impact(data, decision="hired", group="group", given=given).to_dict()
        return [row["selected"] for row in found["tables"][0]["rows"]]

    return call


def audit(rows, strata, groups, given):
    data, columns = applicants(rows, strata, groups), {"label": "good", "score": "score"}
    return lambda: faircut.audit(data, **columns, group="group", given=given).to_dict()["overall"]


def many_strata(rows=10**6, strata=50_000):
    sources = {"csv": "a CSV file", "parquet": "a Parquet file", "frame": "a pandas frame"}
    tasks = {
        f"`impact` of {name}, {strata:,} strata": ("impact", {"strata": strata, "source": source})
        for source, name in sources.items()
    }
    few = strata // 50
    tasks[f"`audit`, 50 groups by {few:,} strata"] = "audit", {"strata": few, "groups": 50}
    lines, agreed = [], True
    for name, (contender, options) in tasks.items():
        pooled, within = (
            run(f"strata:{contender}", rows=rows, given=given, **options) for given in (None, "req")
        )
        agreed &= contender == "audit" or pooled.answer == within.answer
        ratio = f"{within.seconds / pooled.seconds:.1f}"
        lines.append([name, f"{within.seconds:.3g}", f"{pooled.seconds:.3g}", ratio])
    table(f"{rows:,} rows in many strata", ["", "Seconds", "Pooled", "Times the pooled"], lines)
    return agreed


def audit_shares(rows):
    import pandas as pd

    random, races = np.random.default_rng(0), list("abcde")
    data = pd.DataFrame(random.dirichlet([0.4] * 5, rows), columns=races)
    data["score"] = random.random(rows)
    data["good"] = random.random(rows) < data["score"]
    data["sex"] = pd.Categorical.from_codes(random.integers(0, 2, rows), ["f", "m"])
    columns = {"label": "good", "score": "score", "group": "sex", "membership": {"race": races}}
    return lambda: faircut.audit(data, **columns).to_dict()["overall"]


def against_release(rows=10**6):
    """Time audits of many cells, and of groups that are probabilities, with their JSON."""
    strata = {"rows": rows, "strata": rows // 1000, "groups": 50, "given": "req"}
    tasks = {
        f"`audit`, 50 groups by {rows // 1000:,} strata": ("audit", strata),
        f"`audit`, {2 * rows:,} rows, `--membership` of five": ("audit_shares", {"rows": 2 * rows}),
    }
    lines, agreed = [], True
    for name, (contender, options) in tasks.items():
        now, then = now_and_then(f"strata:{contender}", **options)
        agreed &= all(now.answer[cell] == then.answer[cell] for cell in ("tp", "fp", "fn", "tn"))
        lines.append(
            [name, *speed_up(now, then), f"{now.megabytes:,.0f}", f"{then.megabytes:,.0f}"]
        )
    header = ["", *SPEED_UP, "Peak MB", "The release's"]
    table(f"Audits, against release {RELEASE}", header, lines)
    return agreed
