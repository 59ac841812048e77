"""Synthetic loans in several formats. No row describes a real person."""

import csv
import datetime
import gzip
import json
import random
import zipfile
from collections import Counter
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
from pyarrow import csv as pa_csv
from pyarrow import feather, orc

REGIONS = {"North": 0.12, "South": -0.1, "Québec": 0.02}


def loans(count=600, seed=1):
    """Draws with `random()` alone, which gives the same numbers in every version of Python."""
    draw = random.Random(seed).random
    rows = []
    for number in range(count):
        region = list(REGIONS)[int(2.6 * draw())]
        score = min(max(round(40 * (draw() + draw() + 2 * REGIONS[region])), 2), 78) // 2 / 40
        repaid = int(draw() < score)
        rows.append(
            {
                "id": f"synthetic-{number}",
                "region": region,
                "sex": "female" if draw() < 0.45 else "male",
                "age": 18 + int(55 * draw()),
                "term": "long" if draw() < 1 - score else "short",
                "channel": ["web", "web", "Web ", "branch", "branch", "?", ""][int(7 * draw())]
                if number % 100
                else "post",
                "amount": 100 * (5 + int(20 * draw())),
                "weight": round(0.5 + 2 * draw(), 1),
                "score": score,
                "points": round(850 - 500 * score),
                "approved": int(score + 0.2 * draw() > 0.6),
                "repaid": repaid,
                "status": "paid" if repaid else "default",
                "checked": repaid if number % 25 else "",
            }
        )
    return rows


def book(count=1800, seed=4):
    """Half a year of applications, with rival scores, shares of groups and outcomes to come."""
    draw = random.Random(-seed).random
    rows = loans(count, seed)
    for number, row in enumerate(rows):
        day = datetime.date(2026, 1, 1) + datetime.timedelta(181 * number // count)
        south = row["region"] == "South"
        p_south = round((0.6 if south else 0.05) + 0.35 * draw(), 2)
        fair = row["score"] - REGIONS[row["region"]] + 0.25 * (row["repaid"] - draw())
        stage = "withdrawn" if number % 40 == 0 else ["refused", "funded"][row["approved"]]
        row |= {
            "day": day.isoformat(),
            "day_first": day.strftime("%d/%m/%Y"),
            "product": ["card", "car", "home"][int(3 * draw())],
            "cash_flow": round(min(max(fair, 0.02), 0.98), 2),
            "noise": round(draw(), 2),
            "drifting": round(row["score"] ** 3, 3) if south and day.month > 3 else row["score"],
            "p_south": p_south,
            "p_other": round(1 - p_south, 2),
            "young": int(row["age"] < 45),
            "old": int(row["age"] >= 35),
            "booked": row["repaid"] if row["score"] >= 0.4 else "",
            "matured": row["repaid"] if day.month < 6 else "",
            "bureau": row["points"] if number % 30 else "Exempt",
            "stage": "offered" if stage == "funded" and draw() < 0.3 else stage,
            "tier": ["Low", "Medium", "High"][int(3 * row["score"])],
        }
    return rows


def write_inputs(folder: Path):
    rows = loans()
    _write_csv(folder / "loans.csv", rows)
    _write_csv(folder / "later.csv", loans(80, seed=2))
    _write_csv(folder / "unseen.csv", [*loans(30, seed=3), rows[0] | {"region": "West"}])
    cells = Counter((row["region"], row["score"], row["approved"], row["repaid"]) for row in rows)
    names = ("region", "score", "approved", "repaid", "people")
    counted = [dict(zip(names, (*cell, 9 * n), strict=True)) for cell, n in cells.items()]
    _write_csv(folder / "counted.csv", counted)

    few = [{name: row[name] for name in ("id", "region", "score", "repaid")} for row in rows[:90]]
    commas = [row | {"score": f"{row['score']:.3f}".replace(".", ",")} for row in few]
    _write_csv(folder / "european.csv", commas, encoding="cp1252", delimiter=";")
    pq.write_table(pa.Table.from_pylist(few), folder / "loans.parquet")
    workbook = openpyxl.Workbook()
    workbook.active.append(["Synthetic loans"])
    sheet = workbook.create_sheet("Loans")
    for line in [few[0].keys(), *(row.values() for row in few)]:
        sheet.append(list(line))
    workbook.save(folder / "loans.xlsx")

    _write_csv(folder / "book.csv", book())
    _write_csv(folder / "validation.csv", book(500, seed=5))
    _write_csv(folder / "next.csv", book(60, seed=6))
    pq.write_table(pa_csv.read_csv(folder / "next.csv"), folder / "next.parquet")
    applied = Counter((row["region"], row["sex"]) for row in rows)
    hired = Counter((row["region"], row["sex"]) for row in rows if row["approved"])
    summary = [
        {"region": region, "sex": sex, "applied": n, "hired": hired[region, sex]}
        for (region, sex), n in applied.items()
    ]
    _write_csv(folder / "summary.csv", summary)
    total = {"region": "Total", "sex": "", "applied": len(rows), "hired": hired.total()}
    _write_csv(folder / "totals.csv", [*summary, total])
    _write_formats(folder, few)


def _write_formats(folder, rows):
    table, frame = pa.Table.from_pylist(rows), pd.DataFrame(rows)
    feather.write_feather(table, folder / "few.feather")
    orc.write_table(table, folder / "few.orc")
    pyreadstat.write_sav(frame, folder / "few.sav")
    pyreadstat.write_dta(frame, folder / "few.dta")
    (folder / "few.json").write_text(json.dumps(rows))
    (folder / "few.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    _write_csv(folder / "few.tsv", rows, delimiter="\t")
    _write_csv(folder / "few.txt", rows, delimiter=" ")
    _write_csv(folder / "utf16.csv", rows, encoding="utf-16")
    text = frame.to_csv(index=False, lineterminator="\n")
    (folder / "few.csv.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(folder / "few.zip", "w") as archive:
        archive.writestr("few.csv", text)
    (folder / "bare.csv").write_bytes(text.partition("\n")[2].encode())
    (folder / "titled.csv").write_bytes(f"Synthetic loans\n\n{text}".encode())
    (folder / "ragged.csv").write_bytes(f"{text}x,North,0.5,1,1\n".encode())
    (folder / "open-quote.csv").write_bytes(f'{text}"x,North,0.5,1\ny,South,0.5,1\n'.encode())
    awkward = ["007", 'a "b", c', "two\nlines", " padded ", "=1+1", "", "1.50"]
    remarks = [row | {"remark": awkward[at % len(awkward)]} for at, row in enumerate(rows)]
    _write_csv(folder / "remarks.csv", remarks)
    (folder / "parts").mkdir()
    pq.write_table(table[:40], folder / "parts" / "a.parquet")
    pq.write_table(table[40:], folder / "parts" / "b.parquet")


def _write_csv(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
