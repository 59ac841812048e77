"""faircut.compare."""

from collections.abc import Iterable

from faircut.api.inputs.ranking import score_notes
from faircut.api.inputs.source import Data
from faircut.api.optimize import read_for_fitting
from faircut.api.progress import on_solving
from faircut.api.provenance import origin_of
from faircut.api.results import CompareResult
from faircut.api.signatures import implemented_by
from faircut.core.messages import Note
from faircut.core.requirements import RequireOption
from faircut.options.call import Call
from faircut.options.data import Amounts, Bins, Budget, Column, Shares
from faircut.options.goal import ALL_STRATEGIES


def run_compare(call: Call) -> CompareResult:
    from faircut.decide.compare import compare as compare_policies
    from faircut.decide.refusals import usable_strategies

    source, tally, goal = read_for_fitting(call)
    every = [one for one in ALL_STRATEGIES if one != "per-segment" or tally.layout.segment]
    strategies = call.decisions.strategies or usable_strategies(every, tally.layout)
    comparison = compare_policies(tally, goal, strategies, progress=on_solving.get())
    comparison.notes[:0] = score_notes(source, tally.layout)
    if tally.layout.membership and not call.decisions.strategies:
        comparison.notes.append(
            Note(
                "strategies_left_out",
                "Thresholds by group are not priced, since a policy never reads the columns of "
                "--membership.",
            )
        )
    return CompareResult(tally, goal, comparison, origin_of(call))


@implemented_by(run_compare)
def compare(
    data: Data = None,
    *,
    label: Column = None,
    score: Column = None,
    group: Column = None,
    membership: Shares = None,
    segment: Column = None,
    given: Column = None,
    payoff: Amounts = None,
    cost: Amounts = None,
    budget: Budget = None,
    objective: str | None = None,
    require: RequireOption = None,
    capacity: float | None = None,
    strategy: str | Iterable[str] | None = None,
    rank_by: str = "score",
    assume: str | None = None,
    guarantee: float | None = None,
    folds: int = 5,
    time_limit: float = 60,
    id: str | None = None,
    seed: int = 0,
    reference: object = None,
    versus: str = "all",
    min_group_size: float | None = None,
    confidence: float = 0.95,
    positive: object = None,
    negative: object = None,
    ignore: object = None,
    reverse: bool = False,
    adverse: bool = False,
    count: Column = None,
    weight: Column = None,
    bins: Bins = None,
    unknown: object = None,
    drop_missing: bool = False,
    missing: object = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    no_header: bool = False,
    totals: str | None = None,
) -> CompareResult:
    """Price each requirement, alone, under each strategy.

    Without `require` it prices the named criteria at their usual limits.

    Examples
    --------
    >>> faircut.compare("loans.csv", label="repaid", score="score", group="sex",
    ...                 cost={"fp": 5, "fn": 1}, require={"equal_opportunity": 0.02})
    """
