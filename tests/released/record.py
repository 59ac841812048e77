"""Runs a case and gives what it produced. As a script, it records every case with a release.

The record is of commit 95bfeb5. To add a case, record again with that commit, never with newer
code. From the top of this checkout:

    git worktree add ../release 95bfeb5
    PYTHONPATH=../release/src:tests python -m released.record

`stored/` has a folder for each release, with the policies, tallies and pickles that it wrote.
Recording writes the latest release's folder, and leaves the others as they are. Read the record
with `xzcat tests/released/record.json.xz`.
"""

import csv
import gzip
import hashlib
import io
import json
import lzma
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
from commands import command
from released.cases import CASES, LATEST, STORED
from released.data import write_inputs

import faircut

HERE = Path(__file__).resolve().parent
RECORD = HERE / "record.json.xz"
LARGEST_TABLE = 200_000  # A text file of more bytes is recorded by its hash.


def outcome(name, inputs, folder):
    """Run a case in a new folder that starts with the inputs and a release's stored files."""
    case = CASES[name]
    shutil.copytree(inputs, folder)
    shutil.copytree(STORED / case.release, folder / "stored")
    before = _files(folder)
    with chdir(folder):
        result = {"result": case.run()} if callable(case.run) else _run_commands(case.run)
    written = [path for path, content in _files(folder).items() if before.get(path) != content]
    result["files"] = {path.name: _content(path) for path in written}
    return promised(json.loads(json.dumps(result, default=str)))


def promised(value):
    """Leave out what a release may change: its sentences, and the version of a policy's format."""
    if isinstance(value, list):
        return [promised(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: promised(item) for key, item in value.items() if key != "notes"}
    if isinstance(kept.get("reason"), str) and " " in kept["reason"]:
        kept["reason"] = "a sentence"
    if {"strategy", "columns", "seed"} <= kept.keys():
        del kept["format"]
        kept.get("fitted", {}).get("baseline", {}).pop("format", None)
    return kept


def _files(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def _run_commands(line):
    """Commands may be joined by `&&`. As in a shell, one that fails is the last to run."""
    for step in line.split(" && "):
        finished = command(step)
        if finished.code:
            break
    result = {"exit": finished.code}
    if "--json" in step:
        result["json"] = finished.json
    if "--sql" in step:
        result["sql"] = finished.out
    if "--sql duckdb" in step and finished.out:
        with duckdb.connect() as database:
            rows = database.sql(f"SELECT {finished.out} FROM 'next.parquet'").fetchall()
        result["decides"] = [decision for (decision,) in rows]
    return result


def _content(path):
    """What a file holds. A tally is only noted, since its case goes on to ask it questions."""
    match path.suffix:
        case ".json":
            return json.loads(path.read_bytes())
        case ".parquet":
            table = pq.read_table(path)
            types = {field.name: str(field.type).replace("large_", "") for field in table.schema}
            return {"types": types, "columns": table.to_pydict()}
        case ".csv" | ".tsv":
            return _columns(path.read_bytes())
        case ".gz":
            return _columns(gzip.decompress(path.read_bytes()))
    return "written"


def _columns(content):
    if len(content) > LARGEST_TABLE:
        return hashlib.sha256(content).hexdigest()
    text = content.decode(errors="backslashreplace")
    separator = max(",;\t", key=text.partition("\n")[0].count)
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    columns = zip(*lines, strict=True)
    cells = {header: [_cell(text) for text in cells] for header, *cells in columns}
    return {"separator": separator, "columns": cells}


def _cell(text):
    """A number in its shortest form is compared as a number. Any other text must stay as it is."""
    try:
        return float(text) if repr(float(text)) == text else text
    except ValueError:
        return text


def main():
    if Path(faircut.__file__).is_relative_to(HERE.parents[1]):
        sys.exit("This would record today's code. Put the release's src first in PYTHONPATH.")
    (STORED / LATEST).mkdir(exist_ok=True)
    record = {}
    with tempfile.TemporaryDirectory() as scratch:
        (inputs := Path(scratch, "inputs")).mkdir()
        write_inputs(inputs)
        for name, case in CASES.items():
            folder = Path(scratch, name)
            record[name] = outcome(name, inputs, folder)
            for path in folder.iterdir():
                is_new = case.release == LATEST and path.name in record[name]["files"]
                if is_new and path.suffix in (".json", ".tally", ".pickle"):
                    shutil.copy(path, STORED / LATEST)
    RECORD.write_bytes(lzma.compress(json.dumps(record, indent=1).encode()))


if __name__ == "__main__":
    main()
