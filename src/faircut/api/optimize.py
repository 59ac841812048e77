"""faircut.optimize and faircut.compare, their results, and the data that they are fitted on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import msgspec

from faircut.api.audit import AuditResult
from faircut.api.baseline import fitted_on
from faircut.api.fields import CompareFields, OptimizeFields
from faircut.api.provenance import Origin, origin_of
from faircut.api.question import check_scale, for_tally, goal_for
from faircut.api.ranking import ranked
from faircut.api.recorded import fitting_source
from faircut.api.result import Charts, Result
from faircut.api.source import Data, Source, on_solving, reading_validation_data
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.messages import Message, Note
from faircut.core.outcome import Outcome, Verdict
from faircut.core.requirements import RequireOption
from faircut.decide.assumptions import assumed
from faircut.decide.compare import compare as compare_policies
from faircut.decide.fit import Fit, fit
from faircut.decide.solver import check_solvable, usable_strategies
from faircut.measure.audit import audit_tally
from faircut.options.data import Amounts, Bins, Budget, Column, Keys, Shares
from faircut.options.goal import ALL_STRATEGIES, DEFAULT_THRESHOLD, Goal
from faircut.options.settings import Settings, documented
from faircut.policy.policy import Policy, rulebook
from faircut.read.columns import columns_behind, count_matches
from faircut.read.source import can_reread
from faircut.schema.audit import AuditFindings
from faircut.schema.common import to_json
from faircut.schema.optimize import Comparison
from faircut.schema.report_data import ReportData
from faircut.show import tables
from faircut.show.charts.catalogue import group_charts, price_plots, score_charts
from faircut.show.document import Document
from faircut.show.formats import shown_aim
from faircut.show.views.compare import compare_view
from faircut.show.views.optimize import IN_SAMPLE, optimize_view


class OptimizeResult(Result, OptimizeFields):
    """What `faircut.optimize` found. Its main table is that of its audit."""

    def __init__(self, goal: Goal, found: Fit, origin: Origin) -> None:
        self._goal, self._fit, self._origin = goal, found, origin
        self._findings = found.optimum

    @property
    def policy(self) -> Policy:
        return self._fit.policy

    def verdict(self) -> Verdict:
        """`pass` if the policy is recommended. Otherwise `reason` says why it is not."""
        return self._outcome().verdict or "inconclusive"

    @cached_property
    def audit(self) -> AuditResult:
        """The audit of the policy on the data it was fitted on, made when first asked for.

        Its intervals are in-sample, and do not hold for new data.
        """
        tally = self._fit.tally
        rules = rulebook(self.policy).rules_in(tally.layout, fallback=True)
        findings = audit_tally(tally, self._goal, rules)
        findings.in_sample = True
        findings.notes.insert(0, IN_SAMPLE)
        return AuditResult(tally, self._goal, findings, self.policy, self._origin, (tally, rules))

    def _outcome(self) -> Outcome:
        return self._fit.outcome

    def _content(self) -> object:
        optimum, audit = to_json(self._fit.optimum), self.audit.to_dict()
        join = {"join": audit["join"]} if "join" in audit else {}
        return {**optimum, "policy": self.policy.to_dict(), "audit": audit, **join}

    def _columns(self) -> tables.Columns:
        return self.audit._columns()

    def _document(self) -> Document:
        fit, findings, provenance = self._fit, self.audit._findings, self._origin.provenance
        if assumed := fit.optimum.assumed_requirements:
            findings = msgspec.structs.replace(findings, requirements=assumed)
        return optimize_view(
            fit.optimum,
            self.verdict(),
            fit.policy,
            findings,
            fit.tally.layout,
            provenance,
            cache(self._report_data),
        )

    def _charts(self) -> Iterator[Charts]:
        report = self._report_data(priced=False)
        yield score_charts(report, self.audit._findings, self._fit.optimum)
        yield group_charts(self.audit._findings)

    def _report_data(self, *, priced: bool = True) -> ReportData:
        from faircut.api.report_data import of_optimum

        return of_optimum(self._fit.tally, self._goal, self.policy, priced=priced)


class CompareResult(Result, CompareFields):
    """What `faircut.compare` found. Its main table has one row for each criterion and strategy."""

    def __init__(self, tally: Tally, goal: Goal, comparison: Comparison, origin: Origin) -> None:
        self._tally, self._goal, self._findings, self._origin = tally, goal, comparison, origin

    def curves(self) -> dict[str, Any]:  # type: ignore[override, misc]
        """Profit against the limit of each criterion, as columns that any DataFrame takes."""
        return tables.price_curve_columns(self._findings)

    def _columns(self) -> tables.Columns:
        return tables.comparison_columns(self._findings)

    def _document(self) -> Document:
        layout, provenance = self._tally.layout, self._origin.provenance
        return compare_view(
            self._findings, self._goal, layout, provenance, cache(self._report_data)
        )

    def _charts(self) -> Iterator[Charts]:
        yield {"price": price_plots(self._findings, shown_aim(self._goal))}
        findings, report = self._report_data()
        yield score_charts(report, findings)

    def _report_data(self) -> tuple[AuditFindings, ReportData]:
        from faircut.api.report_data import of_comparison

        return of_comparison(self._tally, self._goal, self._findings)


@dataclass(frozen=True)
class Validation:
    """The data of `validate`, counted with the columns and options of the fitting data."""

    source: Source
    tally: Tally
    fitted: Tally

    @classmethod
    def read(
        cls, source: Source, data: object, fitted: Tally, goal: Goal, expected: tuple[str, ...] = ()
    ) -> "Validation":
        """Read them at once, so that a fault in them shows before the search."""
        source = replace(source, data=data, layout=fitted.layout)
        with reading_validation_data():
            tally = source.read(expected=expected)
            check_scale(fitted.has_probabilities, tally)
            assumed(tally, goal)
        return cls(source, tally, fitted)

    def __call__(self, policy: Policy) -> Tally:
        """Binned data are read again, so that the counts are exact at the policy's thresholds."""
        tally = self.tally
        if tally.binned and can_reread(self.source.data):
            tally = self.source.read(exact_at=rulebook(policy).thresholds)
        return replace(tally, sized_by=self.fitted)


def score_notes(source: Source, layout: Layout) -> list[Message]:
    """What a reader must know about the score that a policy was fitted on."""
    read, notes = columns_behind(layout, str(layout.score)), list(source.notes)
    if groups := [name for name in layout.group if count_matches(read, [name])]:
        notes.append(
            Note(
                "score_formula_reads_group",
                "The score reads {columns:list}, so this policy looks at each "
                "person's group. In some fields, such as US credit and hiring, that is unlawful.",
                columns=groups,
            )
        )
    return notes


def read_for_fitting(settings: Settings) -> tuple[Source, Tally, Goal]:
    source = fitting_source(settings)
    goal = goal_for(settings, source)
    if settings.command == "optimize":
        _check_strategy(_with_strategy(goal, settings, source.layout), source.layout)
    source, goal = ranked(source, goal)
    # A tally that was counted without ids can still give a policy that will draw by them.
    only_draws = goal.id and goal.strategy == "randomized" and not can_reread(source.data)
    optional = (str(goal.id),) if only_draws else ()
    tally = source.read(exact_at=(DEFAULT_THRESHOLD,), optional=optional)
    if tally.remainder.priced and goal.money is None and not settings.was_given("objective"):
        raise InputError(
            "This tally was counted for money, and keeps only the columns. Give its --payoff or "
            "--cost again, or say what else to maximise, as in --objective='accuracy'."
        )
    goal = for_tally(goal, tally, settings.reference)
    return source, tally, _with_strategy(goal, settings, tally.layout)


def _with_strategy(goal: Goal, settings: Settings, layout: Layout) -> Goal:
    """Segments get their own thresholds, unless a strategy is named."""
    by_segment = layout.segment and not settings.was_given("strategy")
    return replace(goal, strategy="per-segment") if by_segment else goal


def _check_strategy(goal: Goal, layout: Layout) -> None:
    if layout.segment and goal.strategy != "per-segment":
        raise InputError(
            "--segment gives each segment a threshold, which the {strategy} strategy does not. "
            "Leave out --strategy or --segment; compare prices them side by side.",
            strategy=goal.strategy,
        )
    check_solvable(goal, layout)


def run_optimize(settings: Settings) -> OptimizeResult:
    source, tally, goal = read_for_fitting(settings)

    def refine(focus: tuple[tuple[float, float], ...]) -> Tally:
        return source.read(exact_at=(DEFAULT_THRESHOLD,), focus=focus)

    other = settings.validate
    found = fit(
        tally,
        goal,
        progress=on_solving.get(),
        refine=refine if can_reread(source.data) else None,
        validation=None if other is None else Validation.read(source, other, tally, goal),
    )
    found = replace(found, policy=fitted_on(found.policy, found.tally))
    found.optimum.notes[:0] = score_notes(source, tally.layout)
    return OptimizeResult(goal, found, origin_of(settings))


@documented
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
    strategy: str | None = None,
    rank_by: str | None = None,
    assume: str | None = None,
    worse_by: float | None = None,
    decision: str | None = None,
    selected: object = None,
    guarantee: float | None = None,
    folds: int | None = None,
    validate: Data = None,
    time_limit: float | None = None,
    id: Column = None,
    seed: int | None = None,
    reference: object = None,
    versus: str | None = None,
    min_group_size: float | None = None,
    confidence: float | None = None,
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
    eligible: str | None = None,
    unscored: str | None = None,
    where: str | None = None,
    join: Data = None,
    on: Keys = None,
    config: PathLike | None = None,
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
    return run_optimize(Settings.of("optimize", locals()))


def run_compare(settings: Settings) -> CompareResult:
    source, tally, goal = read_for_fitting(settings)
    every = [name for name in ALL_STRATEGIES if name != "per-segment" or tally.layout.segment]
    strategies = settings.strategies or usable_strategies(every, tally.layout)
    comparison = compare_policies(tally, goal, strategies, progress=on_solving.get())
    comparison.notes[:0] = score_notes(source, tally.layout)
    if tally.layout.membership and not settings.strategies:
        comparison.notes.append(
            Note(
                "strategies_left_out",
                "Thresholds by group are not priced, since a policy never reads the columns of "
                "--membership.",
            )
        )
    return CompareResult(tally, goal, comparison, origin_of(settings))


@documented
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
    rank_by: str | None = None,
    assume: str | None = None,
    worse_by: float | None = None,
    decision: str | None = None,
    selected: object = None,
    guarantee: float | None = None,
    folds: int | None = None,
    time_limit: float | None = None,
    id: Column = None,
    seed: int | None = None,
    reference: object = None,
    versus: str | None = None,
    min_group_size: float | None = None,
    confidence: float | None = None,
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
    eligible: str | None = None,
    unscored: str | None = None,
    where: str | None = None,
    join: Data = None,
    on: Keys = None,
    config: PathLike | None = None,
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
    return run_compare(Settings.of("compare", locals()))
