"""Puts a draw to faircut, as files on the command line or as frames in Python."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
from combinations.draw import LATER
from commands import command

import faircut

TALLY_OPTIONS = {
    *("label", "score", "decision", "group", "membership", "given", "segment", "date", "every"),
    *("bins", "count", "weight", "positive", "selected", "ignore", "unknown", "missing"),
    *("id", "drop_missing", "payoff", "cost", "budget", "where", "eligible", "unscored"),
    *("join", "on"),
}
# A tally remembers its columns and how they were read, but not the money.
ASKED_AGAIN = {"payoff", "cost", "budget", "drop_missing", "every", "segment"}


def flags(options):
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, dict):
            value = [f"{key}={_joined(item)}" for key, item in value.items()]
        if value is True:
            words.append(flag)
        else:
            words += [f"{flag}={item}" for item in (value if isinstance(value, list) else [value])]
    return words


def _joined(value):
    return ",".join(map(str, value)) if isinstance(value, list) else value


def frame_of(people):
    """A column that mixes numbers and words is text, as it would be in anybody's frame."""
    columns = {name: [person.cells[name] for person in people] for name in people[0].cells}
    for name, cells in columns.items():
        if any(isinstance(cell, str) for cell in cells):
            columns[name] = [None if cell is None else str(cell) for cell in cells]
    return pl.DataFrame(columns, strict=False)


def data_of(drawn):
    """With --join, race is in another file, in another order, which lacks those who have none."""
    frame = frame_of(drawn.people)
    if not drawn.has("join"):
        return frame
    frame.select("row", "race").drop_nulls().reverse().write_parquet(drawn.options["join"])
    return frame.drop("race")


def write(frame, source):
    """Write the people in the current folder, and give the arguments that read them."""
    match source:
        case "parquet":
            frame.write_parquet("people.parquet")
            return ["people.parquet"]
        case "json lines":
            frame.write_ndjson("people.jsonl")
            return ["people.jsonl"]
        case "european":
            text = frame.write_csv(separator=";", line_terminator="\r\n").replace(".", ",")
            Path("people.csv").write_bytes(text.encode("utf-16"))
            return ["people.csv", "--encoding=utf-16", "--decimal=,"]
        case "two files" | "two tallies":
            frame[:101].write_csv("first.csv")
            frame[101:].write_csv("second.csv")
            return ["first.csv", "second.csv"]
    frame.write_csv("people.csv")
    return ["people.csv"]


def ask(drawn):
    """Give the exit code, which is None from Python, and the JSON, which is None if infeasible."""
    options = dict(drawn.options)
    if drawn.policy:
        Path("given.json").write_text(json.dumps(drawn.policy))
        options["policy"] = "given.json"
    frame = data_of(drawn)
    if drawn.has("validate"):
        frame_of(drawn.people[LATER]).write_csv(options["validate"])
    if drawn.source in ("pandas", "polars"):
        data = pd.DataFrame(frame.to_dict(as_series=False)) if drawn.source == "pandas" else frame
        try:
            return None, getattr(faircut, drawn.command)(data, **options).to_dict()
        except faircut.InfeasibleError:
            return None, None
    data = write(frame, drawn.source)
    if drawn.source in ("tally", "two tallies"):
        counting = {name: value for name, value in options.items() if name in TALLY_OPTIONS}
        for file in data:
            counted = command("tally", file, *flags(counting), f"--out={file}.tally")
            assert counted.code == 0, counted.err
        data = [f"{file}.tally" for file in data]
        for name in counting.keys() - ASKED_AGAIN:
            del options[name]
    finished = command(drawn.command, *data, *flags(options), "--json")
    assert finished.code in (0, 1, 3), finished.err
    return finished.code, finished.json
