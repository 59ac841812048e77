"""faircut.optimize."""

from dataclasses import replace

from faircut.api.baseline import with_baseline
from faircut.api.inputs.ranking import ranked, score_notes
from faircut.api.inputs.source import Data, Source, make_source
from faircut.api.progress import on_solving
from faircut.api.provenance import origin_of
from faircut.api.question import check_scopes, for_tally, goal_for
from faircut.api.results import OptimizeResult
from faircut.api.signatures import implemented_by
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.requirements import RequireOption
from faircut.options.call import Call
from faircut.options.data import Amounts, Bins, Budget, Column, Shares
from faircut.options.decisions import DEFAULT_THRESHOLD
from faircut.options.goal import Goal
from faircut.policy.policy import Policy, for_probabilities
from faircut.read.source import can_reread


def read_for_fitting(call: Call) -> tuple[Source, Tally, Goal]:
    source = make_source(call.data, call.columns, call.files)
    goal = goal_for(call, source.money)
    check_scopes(goal, source)
    if call.command == "optimize":
        _check_before_reading(call, source, goal)
    source, goal = ranked(source, goal)
    expected = (goal.id,) if goal.id and source.named else ()
    tally = source.read(exact_at=(DEFAULT_THRESHOLD,), expected=expected)
    if tally.remainder.priced and goal.money is None and not call.was_given("objective"):
        raise InputError(
            "This tally was counted for money, and keeps only the columns. Give its --payoff or "
            "--cost again, or say what else to maximise, as in --objective='accuracy'."
        )
    goal = for_tally(goal, tally, call.comparisons)
    return source, tally, _with_strategy(goal, call, tally.layout)


def _with_strategy(goal: Goal, call: Call, layout: Layout) -> Goal:
    """Segments get their own thresholds, unless a strategy is named."""
    by_segment = layout.segment and not call.was_given("strategy")
    return replace(goal, strategy="per-segment") if by_segment else goal


def _check_before_reading(call: Call, source: Source, goal: Goal) -> None:
    from faircut.decide.refusals import check_solvable
    from faircut.decide.solution import Task

    layout, goal = source.layout, _with_strategy(goal, call, source.layout)
    if layout.segment and goal.strategy != "per-segment":
        raise InputError(
            "--segment gives each segment a threshold, which the {strategy} strategy does not. "
            "Leave out --strategy or --segment; compare prices them side by side.",
            strategy=goal.strategy,
        )
    if call.was_given("validate") and call.was_given("folds") and goal.folds:
        raise InputError("--validate takes the place of --folds: give only one of them.")
    check_solvable(Task.of(goal), layout)


def fitted_on(policy: Policy, tally: Tally) -> Policy:
    """The policy, with what it must remember of its data in order to judge later ones."""
    return with_baseline(for_probabilities(policy, tally.has_probabilities), tally)


def run_optimize(call: Call) -> OptimizeResult:
    from faircut.api.inputs.validation_data import Validation
    from faircut.decide.fit import fit

    source, tally, goal = read_for_fitting(call)

    def refine(focus: tuple[tuple[float, float], ...]) -> Tally:
        return source.read(exact_at=(DEFAULT_THRESHOLD,), focus=focus)

    other = call.decisions.validate
    found = fit(
        tally,
        goal,
        progress=on_solving.get(),
        refine=refine if can_reread(source.data) else None,
        validation=None if other is None else Validation(source, other, tally, goal),
    )
    found = replace(found, policy=fitted_on(found.policy, found.tally))
    found.optimum.notes[:0] = score_notes(source, tally.layout)
    return OptimizeResult(goal, found, origin_of(call))


@implemented_by(run_optimize)
def optimize(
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
    strategy: str = "single",
    rank_by: str = "score",
    assume: str | None = None,
    guarantee: float | None = None,
    folds: int = 5,
    validate: Data = None,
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
) -> OptimizeResult:
    """Find the policy that earns the most while it keeps the requirements, with a proof.

    It raises InfeasibleError when no policy can meet the requirements.

    Examples
    --------
    >>> best = faircut.optimize("loans.csv", label="repaid", score="score", group="region",
    ...                         payoff={"tp": 300, "fp": -700}, require={"impact_ratio": 0.8})
    >>> best.policy.save("policy.json")
    """
