"""Each command: its help, and what it writes and prints. It returns its exit code.

The API is imported only once a command runs.
"""

import io
import json
import sys
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import faircut
from faircut.cli.streams import is_terminal, progress_shown, show, tell, wants_colour
from faircut.core.errors import InputError
from faircut.core.files import check_output, written_together
from faircut.options.declaration import several
from faircut.options.settings import Settings
from faircut.show.printable import printable

if TYPE_CHECKING:
    from faircut.api.result import Result

_Result = TypeVar("_Result")


def audit(settings: Settings) -> int:
    """Measure who is selected, and whether a gap is real.

    With --require, the exit code is 0 if all pass, 1 if one fails, and 3 if the data are too few
    to tell.

    Examples:
      faircut audit loans.csv --label repaid --score score --group region
      faircut audit loans.csv --score score --threshold 0.8 --group sex --json
      faircut audit loans.csv --policy policy.json --require impact_ratio=0.7
    """
    from faircut.api.audit import run_audit
    from faircut.show.tables import write_csv

    result = _run(run_audit, settings)
    return _deliver(
        result,
        settings,
        thresholds=lambda path: write_csv(result.thresholds(), path, ()),
        csv=lambda path: write_csv(result.bands(), path, ()),
        save=lambda path: result.policy.save(path),
    )


def optimize(settings: Settings) -> int:
    """Find the threshold that earns most within your limits.

    The exit code is 1 if no policy can meet the requirements, and 3 if none can be recommended, as
    when the best selects nobody. --save then writes nothing.

    Examples:
      faircut optimize loans.csv --label repaid --score score --cost fp=5,fn=1
      faircut optimize loans.csv --label repaid --score score --group region \\
        --payoff tp=200,fp=-1000 --require impact_ratio=0.8 --save policy.json
    """
    from faircut.api.optimize import run_optimize

    result = _run(run_optimize, settings)
    return _deliver(
        result, settings, save=result.policy.save if result.verdict() == "pass" else None
    )


def challenge(settings: Settings) -> int:
    """Find a less discriminatory way to earn as much.

    It tries the champion (--score) at other thresholds and each --challenger, never reads the
    group to decide, and judges them against today's policy on held-out people. The exit code is 0
    whatever the finding, and --save writes a policy only if one is recommended.

    Example:
      faircut challenge loans.csv --label repaid --score score --threshold 0.83 \\
        --challenger no_region --challenger cash_flow --group region \\
        --payoff tp=200,fp=-1000 --save alternative.json --html search.html
    """
    from faircut.api.challenge import run_challenge

    result = _run(run_challenge, settings)
    return _deliver(result, settings, save=result.policy.save if result.policy else None)


def compare(settings: Settings) -> int:
    """Price each criterion under each strategy.

    Each --require is priced alone. With none, the named criteria are priced at their usual limits.

    Example:
      faircut compare loans.csv --label repaid --score score --group sex \\
        --payoff tp=200,fp=-1000 --require equal_opportunity=0.02
    """
    from faircut.api.optimize import run_compare

    return _deliver(_run(run_compare, settings), settings)


def impact(settings: Settings) -> int:
    """Make adverse-impact tables. Needs no outcomes.

    There is a table for each --group and for their intersection. With --score and no
    --threshold, those who score above the median count as selected. With --require, the exit codes
    are those of audit.

    Examples:
      faircut impact loans.csv --score score --group sex --group region
      faircut impact loans.csv --score score --group region --given income_band
    """
    from faircut.api.impact import run_impact

    result = _run(run_impact, settings)
    return _deliver(result, settings, csv=result.to_csv)


def scan(settings: Settings) -> int:
    """Find the subgroup that the model fails.

    It searches every combination of up to three of the --group columns, and lists those that do
    worse than everybody else by more than chance explains. The exit code is 0 whatever it finds.

    Example:
      faircut scan loans.csv --label repaid --score score --threshold 0.8 \\
        --group sex --group region --group income_band
    """
    from faircut.api.scan import run_scan

    return _deliver(_run(run_scan, settings), settings)


def monitor(settings: Settings) -> int:
    """Watch decisions over time, and raise alarms.

    It watches each requirement, the capacity and the budget, and the drift of the scores, the
    outcomes and the mix of groups. The exit code is 1 if an alarm stands in the latest period.

    Examples:
      faircut monitor decided.csv --policy policy.json --date day --every month
      faircut monitor decided.csv --decision approved --group region \\
        --require impact_ratio=0.8 --date day --every week --html monitor.html
    """
    from faircut.api.monitor import run_monitor

    return _deliver(_run(run_monitor, settings), settings)


def apply(settings: Settings) -> int:
    """Add a policy's decision to each row of a file.

    The output, CSV or Parquet by its name, has the input's rows, columns and order. Name columns
    only where they differ from the policy's.

    Example:
      faircut apply policy.json loans.csv --out decided.csv
    """
    from faircut.api.apply import run_apply

    with written_together():
        counts, path = _run(run_apply, settings), printable(str(settings.out))
        _save_config(settings)
    tell(f"Wrote {path}: {counts['selected']:,} of {counts['rows']:,} rows selected.")
    if "left_out" in counts:
        tell(f"Note: Rows that do not meet --where, and were left out: {counts['left_out']:,}.")
    if "matched" in counts:
        tell(f"Note: Rows that matched in the table of --join: {counts['matched']:,}.")
    if "ineligible" in counts:
        tell(f"Note: Rows that fail the rule of eligibility: {counts['ineligible']:,}.")
    if counts.get("review"):
        tell(f"Note: Rows with no score, whose decision is blank for review: {counts['review']:,}.")
    if counts["fallback"]:
        tell(f"Note: Rows with no rule, which got the single threshold: {counts['fallback']:,}.")
    return 0


def export(settings: Settings) -> int:
    """Print a policy as one SQL expression.

    It gives 0 or 1 exactly as apply does, and NULL for a row that apply would refuse or leave for
    review.

    Example:
      faircut export policy.json --sql postgresql
    """
    policy = faircut.Policy.load(str(settings.policy))
    expression = policy.to_sql(
        settings.sql,
        fallback=settings.fallback,
        id=None if settings.id is None else str(settings.id),
    )
    if is_terminal(sys.stdout):
        expression = "\n".join(map(printable, expression.split("\n")))
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # An escaped group name would match nobody.
    show(expression)
    return 0


def tally(settings: Settings) -> int:
    """Count data once into a file that stands in for it.

    Given several files or tallies, it adds them. To use per-row money later, give its --payoff or
    --cost now.

    Examples:
      faircut tally loans.csv --label repaid --score score --out loans.tally
      faircut audit loans.tally --threshold 0.8
    """
    from faircut.api.tally import run_tally
    from faircut.schema.common import Rows
    from faircut.show.views.parts.method import who_was_counted

    counted, path = _run(run_tally, settings), str(settings.tally_file)
    with written_together():
        counted.save(path)
        _save_config(settings)
    for note in counted.notes:
        tell(f"Note: {printable(note)}")
    if settings.payoff or settings.cost or settings.exact_at:
        tell("Note: A tally keeps columns. Give --payoff, --cost or --threshold again to use it.")
    if counted.binned:
        tell("Note: The scores were counted in bins. Give --threshold for each one you will audit.")
    tell(f"Wrote {printable(path)}: {who_was_counted(Rows.of(counted.rows))}.")
    return 0


COMMANDS = (audit, optimize, challenge, compare, impact, scan, monitor, apply, export, tally)


def _run(run: Callable[[Settings], _Result], settings: Settings) -> _Result:
    """Refuse outputs that cannot be written before any work is done, then run with progress."""
    read = settings.data, settings.policy, settings.validate, settings.join, settings.config
    named = [str(path) for paths in read for path in several(paths)]
    # Standard input may be redirected from a file, which is then an input too.
    inputs = ["/dev/stdin" if path == "-" else path for path in named if path]
    outputs = settings.outputs()
    for path in outputs.values():
        check_output(path, inputs)
    for (first, path), (second, other) in combinations(outputs.items(), 2):
        if Path(path).resolve() == Path(other).resolve():
            raise InputError(
                "{first:option} and {second:option} both name {path}. Give each its own file.",
                first=first,
                second=second,
                path=path,
            )
    with progress_shown():
        return run(settings)


def _save_config(settings: Settings) -> None:
    from faircut.api.provenance import config_of, write_config

    if path := settings.save_config:
        write_config(path, settings.command, config_of(settings))


def _deliver(result: "Result", settings: Settings, **writers: Callable[[str], None] | None) -> int:
    """Write all the files or none, and then print, so that a closed pipe cannot lose them.

    `writers` has a function for each option that names a file. None withholds the policy.
    """
    writers |= {"html": result.to_html, "save_config": result.save_config}
    screen = result._screen().in_full() if settings.all else result._screen()
    if settings.json:
        import msgspec  # json would indent in Python, which takes several times as long.

        text = msgspec.json.format(json.dumps(result.to_dict(), allow_nan=False), indent=2)
    else:
        text = screen.body(colour=wants_colour())
    remarks = [screen.notes(alone=settings.json)]
    with progress_shown(), written_together():
        for option, path in settings.outputs().items():
            if write := writers[option]:
                write(path)
                remarks.append(f"Wrote {printable(path)}")
            else:
                remarks.append(f"No policy is recommended, so {printable(path)} was not written.")
    show(text)
    if any(remarks):
        tell("\n".join(["", *filter(None, remarks)]))
    return result._outcome().exit_code
