"""The demo, and its loans. They are synthetic: no row describes a real person or lender."""

import math
import random
import shlex
from collections.abc import Callable
from pathlib import Path

from faircut.cli.streams import bold, show
from faircut.core.errors import InputError
from faircut.core.files import written_whole
from faircut.options.settings import Settings
from faircut.show.printable import printable

_COLUMNS = ["--label", "repaid", "--score", "score", "--group", "region"]
_PAYOFF = ["--payoff", "tp=200,fp=-1000"]
_CHALLENGERS = ("no_region", "cash_flow", "simple")
_FILES = ("loans.csv", "demo-policy.json", "demo-report.html", "demo-challenge.html", "decided.csv")
_LOANS = 10_000
# Each region's share of the loans, and its mean log-odds of repaying. The difference between
# the regions is what makes the most profitable threshold break the four-fifths ratio.
_REGIONS = {"North": (0.4, 2.2), "Coast": (0.35, 2.0), "South": (0.25, 1.45)}
_INCOME_BANDS = (("low", -0.5), ("middle", 0.7), ("high", math.inf))
_BANK_SIGNAL = 0.3  # Repaying moves the bank data up by this many standard deviations.


def demo(settings: Settings) -> int:
    """Try the whole job on synthetic loans.

    Writes loans.csv, audits it, finds a threshold, and tries other scores against it. It writes
    demo-policy.json, demo-report.html and demo-challenge.html, and prints each command it runs.
    """
    folder = Path(settings.folder)
    loans, policy, report, search, decided = (_argument(folder / name) for name in _FILES)
    _write_loans(Path(loans), loans_csv())
    show(
        f"Wrote {printable(loans)}: synthetic loans, made up for this demo.\n"
        "A repaid loan earns 200 and a default loses 1,000, so a loan pays its way from\n"
        "a score of about 0.83."
    )
    fair, today = ["--require", "impact_ratio=0.8"], ["--threshold", "0.83", *_PAYOFF]
    others = [word for name in _CHALLENGERS for word in ("--challenger", name)]
    questions = {
        "1. Whom does that cutoff approve?": ["audit", loans, *_COLUMNS, *today],
        "2. Which cutoff earns most while it keeps the four-fifths ratio?": (
            ["optimize", loans, *_COLUMNS, *_PAYOFF, *fair, "--save", policy, "--html", report]
        ),
        "3. Can another score keep that ratio at a lower price?": (
            ["challenge", loans, *_COLUMNS, *today, *others, *fair, "--html", search]
        ),
    }
    for question, arguments in questions.items():
        show(f"\n\n{bold(question)}\n\n{_typed(arguments)}\n")
        if code := _run(arguments):
            return code
    show(f"\nOpen {printable(report)} and {printable(search)} in a browser. Then try:\n")
    show(_typed(["compare", loans, *_COLUMNS, *_PAYOFF]))
    show(_typed(["apply", policy, loans, "--out", decided]))
    show(_typed(["export", policy, "--sql", "postgresql"]))
    return 0


def _argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _write_loans(path: Path, content: bytes) -> None:
    if path.exists() and (path.stat().st_size != len(content) or path.read_bytes() != content):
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


def _run(arguments: list[str]) -> int:
    from faircut.api.provenance import data_remark
    from faircut.cli.app import run

    token = data_remark.set(" (synthetic)")
    try:
        return run(arguments)
    finally:
        data_remark.reset(token)


def loans_csv() -> bytes:
    """The same bytes on every run: only `random()` is promised not to change between Pythons."""
    from statistics import NormalDist  # It is slow to import, and every command imports this file.

    # The challengers have their own draws, so that the other columns do not depend on them.
    uniform, other_uniform = random.Random(2016).random, random.Random(2026).random

    def normal(draw: Callable[[], float] = uniform) -> float:
        return NormalDist().inv_cdf(draw())

    regions = [name for name, (share, _) in _REGIONS.items() for _ in range(round(100 * share))]
    lines = ["id,region,sex,age,income_band,amount,score,repaid,no_region,cash_flow,simple"]
    for number in range(1, _LOANS + 1):
        region = regions[int(100 * uniform())]
        sex = "female" if uniform() < 0.48 else "male"
        age = 19 + int(28 * (uniform() + uniform()))
        edge = _REGIONS[region][1] - 2
        income = normal() + 0.6 * edge
        band = next(name for name, top in _INCOME_BANDS if income < top)
        amount = 100 * max(5, round(10 * math.exp(0.25 * income + 0.4 * normal())))
        log_odds = 2 + 0.4 * edge + income + 0.02 * (age - 46) + 1.7 * normal()
        score = _chance(log_odds)
        repaid = int(uniform() < score)
        # One challenger leaves out the region, and one also leans on bank data and a little
        # less on income. The third is a cruder model.
        bank_data = _BANK_SIGNAL * (2 * repaid - 1) + normal(other_uniform)
        challengers = (
            log_odds - 0.4 * edge,
            log_odds - 0.5 * edge + 2 * _BANK_SIGNAL * bank_data,
            0.8 * (log_odds + 1.5 * normal(other_uniform)),
        )
        lines.append(
            f"synthetic-{number},{region},{sex},{age},{band},{amount},{score:.4f},{repaid},"
            + ",".join(f"{_chance(other):.4f}" for other in challengers)
        )
    return "\n".join([*lines, ""]).encode()


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
