"""faircut demo."""

import shlex
from collections.abc import Callable
from pathlib import Path

import typer

from faircut.cli.streams import show, wants_colour
from faircut.core.errors import InputError
from faircut.core.files import written_whole
from faircut.options.call import Call
from faircut.show.printable import printable

_COLUMNS = ["--label", "repaid", "--score", "score", "--group", "region"]
_PAYOFF = ["--payoff", "tp=200,fp=-1000"]
_CHALLENGERS = ("no_region", "cash_flow", "simple")
_FILES = ("loans.csv", "demo-policy.json", "demo-report.html", "demo-challenge.html", "decided.csv")


def demo(run: Callable[[list[str]], int], call: Call) -> int:
    """Try the whole job on synthetic loans.

    Writes loans.csv, audits it, finds a threshold, and tries other scores against it. It writes
    demo-policy.json, demo-report.html and demo-challenge.html, and prints each command it runs.
    """
    from faircut.cli.synthetic import loans_csv

    folder = Path(call.output.folder)
    loans, policy, report, search, decided = (_argument(folder / name) for name in _FILES)
    _write_loans(Path(loans), loans_csv())
    show(
        f"Wrote {printable(loans)}: synthetic loans, made up for this demo.\n"
        "A repaid loan earns 200 and a default loses 1,000, so a loan pays its way from\n"
        "a score of about 0.83."
    )
    _run(
        run,
        "1. Whom does that cutoff approve?",
        ["audit", loans, *_COLUMNS, "--threshold", "0.83", *_PAYOFF],
    )
    fair = ["--require", "impact_ratio=0.8", "--save", policy, "--html", report]
    _run(
        run,
        "2. Which cutoff earns most while it keeps the four-fifths ratio?",
        ["optimize", loans, *_COLUMNS, *_PAYOFF, *fair],
    )
    others = [word for name in _CHALLENGERS for word in ("--challenger", name)]
    others += ["--require", "impact_ratio=0.8", "--html", search]
    _run(
        run,
        "3. Can another score keep that ratio at a lower price?",
        ["challenge", loans, *_COLUMNS, "--threshold", "0.83", *_PAYOFF, *others],
    )
    show(f"\nOpen {printable(report)} and {printable(search)} in a browser. Then try:\n")
    show(_typed(["compare", loans, *_COLUMNS, *_PAYOFF]))
    show(_typed(["apply", policy, loans, "--out", decided]))
    show(_typed(["export", policy, "--sql", "postgresql"]))
    return 0


def _argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _write_loans(path: Path, content: bytes) -> None:
    # The first release wrote the same loans without the challengers.
    rows = (line.rsplit(b",", len(_CHALLENGERS))[0] for line in content.splitlines())
    first = b"\n".join([*rows, b""])
    if path.exists() and (
        path.stat().st_size > len(content) or path.read_bytes() not in (content, first)
    ):
        raise InputError(
            "{path} exists and is not the demo's data, so it stays as it is. Run the demo "
            "elsewhere, as in: faircut demo --out faircut-demo",
            path=path,
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as partial:
        partial.write_bytes(content)


def _typed(arguments: list[str]) -> str:
    return printable(shlex.join(["faircut", *arguments]))


def _run(run: Callable[[list[str]], int], question: str, arguments: list[str]) -> None:
    from faircut.api.provenance import data_remark

    heading = typer.style(question, bold=True) if wants_colour() else question
    show(f"\n\n{heading}\n\n{_typed(arguments)}\n")
    token = data_remark.set(" (synthetic)")
    try:
        code = run(arguments)
    finally:
        data_remark.reset(token)
    if code:
        raise typer.Exit(code)
