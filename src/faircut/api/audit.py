"""faircut.audit and its result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from faircut.api.fields import AuditFields
from faircut.api.policies import Reading, policy_source, read_for_policy, who_decides
from faircut.api.provenance import Origin, origin_of
from faircut.api.question import (
    CAPACITY_AND_THRESHOLD,
    THRESHOLD_ASSUMED,
    check_assumed,
    for_tally,
    goal_for,
    read_for_cutoff,
    threshold_of,
)
from faircut.api.recorded import read_with_recorded
from faircut.api.result import Backend, Charts, GatedResult, frame
from faircut.api.source import Data, make_source
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.limits import Limit
from faircut.core.messages import Message, Note
from faircut.core.requirements import RequireOption
from faircut.core.thresholds import JsonThreshold, Rules, Scale
from faircut.measure.audit import audit_tally
from faircut.measure.chosen import By, Metric, Metrics, compared_by, disparity, metric_table
from faircut.measure.curves import precision_recall_table, roc_table, threshold_table
from faircut.measure.decided import Decided
from faircut.measure.earnings import earned
from faircut.measure.judge import Judge
from faircut.measure.steps import decision_steps, gains_table
from faircut.options.data import Amounts, Bins, Column, Keys, Shares
from faircut.options.goal import Goal
from faircut.options.settings import Settings, documented
from faircut.policy.file import Fitted
from faircut.policy.policy import Policy, make_policy, rulebook
from faircut.schema.audit import AuditFindings, Disparity
from faircut.schema.report_data import ReportData
from faircut.show import tables
from faircut.show.charts.catalogue import group_charts, score_charts
from faircut.show.document import Document
from faircut.show.formats import shown_aim
from faircut.show.views.audit import audit_view
from faircut.show.views.parts.models import models_plots
from faircut.show.views.parts.steps import steps_plots

_MOSTLY_OVERRIDDEN = (
    "For most people {column:quoted} is the opposite of the cutoff's decision. Name its value for "
    "the selected with --selected, or add --reverse=True if low scores are selected."
)


class _NoPolicy(InputError, AttributeError):
    """`hasattr` and `inspect` expect this of an attribute that a result lacks."""


class AuditResult(GatedResult, AuditFields):
    """What `faircut.audit` found. Its main table has one row for each group and metric."""

    _findings: AuditFindings
    _question: Goal

    def __init__(
        self,
        tally: Tally,
        question: Goal,
        findings: AuditFindings,
        policy: Policy | None,
        origin: Origin,
        decisions: tuple[Tally, Rules],
        cutoff: JsonThreshold | None = None,
        is_chosen: bool = False,
    ) -> None:
        self._tally, self._question, self._findings = tally, question, findings
        self._policy, self._origin = policy, origin
        # The decisions may be recorded ones, and the cutoff may have been assumed.
        self._cutoff, self._is_chosen = cutoff, is_chosen
        self._judged, rules = decisions
        # A table of the rules can be pickled, which a function of the policy cannot.
        self._rules: Rules = (
            {key: rules(key) for key in self._judged.packed}.__getitem__
            if callable(rules)
            else rules
        )

    def by_group(
        self,
        by: By = None,
        metrics: Metrics | None = None,
        *,
        intervals: bool = False,
        backend: Backend = "pandas",
    ) -> Any:
        """A frame with a row for each group and a column for each metric.

        `by` names group or `given` columns. Without it the rows are the intersections, and with []
        everybody is one row. A metric is a name, or f(y_true, y_pred, sample_weight=...), and a
        dict gives the columns their names. `intervals` adds NAME_low and NAME_high.
        """
        judge = self._judge()
        groups = compared_by(judge, by)
        names = {column: [label[column] for label in groups.labels] for column in groups.columns}
        return frame(metric_table(judge, groups, metrics, intervals=intervals), backend, names)

    def by_model(self, *, intervals: bool = False, backend: Backend = "pandas") -> Any:
        """A frame with a row for the score and each challenger, and their metrics and criteria.

        `intervals` adds NAME_low and NAME_high, and the paired NAME_difference with its ends.
        """
        if not (models := self._findings.models):
            raise InputError("There is only one score: name the others with --challenger.")
        columns = tables.model_columns(models, intervals=intervals)
        return frame(columns, backend, {"score": [model.score for model in models]})

    def gap(self, metric: Metric, by: By = None) -> Disparity:
        """The highest group's value less the lowest's, with one interval for all pairs."""
        return disparity(self._judge(), "gap", metric, by)

    def ratio(self, metric: Metric, by: By = None) -> Disparity:
        """The lowest group's value over the highest's, with one interval for all pairs."""
        return disparity(self._judge(), "ratio", metric, by)

    @property
    def policy(self) -> Policy:
        """The audited threshold as a policy, with the call's limits, whatever their verdict."""
        from faircut.api.baseline import fitted_on

        if self._policy is not None:
            return self._policy
        if self._cutoff is None or not self._is_chosen:
            raise _NoPolicy("A policy needs --score, and the cutoff in --threshold or --capacity.")
        return fitted_on(self._cut_at(self._cutoff), self._tally)

    def _cut_at(self, cutoff: JsonThreshold) -> Policy:
        tally, scale = self._tally, self._tally.scale(self._question.reverse)
        threshold, money = scale.read(cutoff), self._question.money
        total = Decided.of(tally, ((threshold, 1.0),), scale).total
        fitted = Fitted(
            people=float(total.people[0]),
            selected=float(total.selected[0]),
            profit=float(earned(total, money)[0]) if money else None,
            bound=None,
            status="audited",
        )
        return make_policy(tally.layout, self._question, threshold, {}, fitted)

    def bands(self) -> tables.Columns:  # type: ignore[override, misc]
        """The gains table as columns that any DataFrame takes."""
        if not self._findings.bands:
            raise InputError("There is no gains table: ask for one with --bands=10.")
        return tables.band_columns(self._findings.bands)

    def roc(self) -> dict[str, Any]:
        """The ROC curves, overall and for each group, as columns that any DataFrame takes."""
        return roc_table(self._tally, self._question)

    def precision_recall(self) -> dict[str, Any]:
        """The precision-recall curves, overall and for each group, as columns."""
        return precision_recall_table(self._tally, self._question)

    def thresholds(self, at: Sequence[float] | None = None) -> dict[str, Any]:
        """The counts and rates at every threshold or `at` some, overall and for each group."""
        return threshold_table(self._tally, self._question, at)

    def _judge(self) -> Judge:
        scale = self._judged.scale(self._question.reverse)
        return Judge(Decided.of(self._judged, self._rules, scale), self._question)

    def _columns(self) -> tables.Columns:
        return tables.audit_columns(self._findings)

    def _document(self) -> Document:
        return audit_view(
            self._findings,
            self._policy,
            self._tally.layout,
            self._origin.provenance,
            self._report_data,
            shown_aim(self._question),
            observed=self._origin.observed,
        )

    def _charts(self) -> Iterator[Charts]:
        from faircut.api.report_data import of_audit

        yield {"models": models_plots(self._findings)}
        yield group_charts(self._findings)
        yield {"steps": steps_plots(self._findings)}
        report = of_audit(self._tally, self._question, self._cutoff, priced=False)
        yield score_charts(report, self._findings)

    def _report_data(self) -> ReportData:
        from faircut.api.report_data import of_audit

        return of_audit(self._tally, self._question, self._policy or self._cutoff, priced=True)


def run_audit(asked: Settings) -> AuditResult:
    policy, settings, column = who_decides(asked)
    if policy is None:
        reading = _read(settings, column)
    elif asked.goal.capacity is not None:
        raise InputError(CAPACITY_AND_THRESHOLD)
    else:
        reading = read_for_policy(policy, policy_source(policy, settings), settings, column)
    _, tally, question, rules, recorded, notes, own = reading
    scale, fitted = tally.scale(question.reverse), rulebook(policy).goal if policy else Goal()
    has_cutoff = any(map(asked.was_given, ("threshold", "capacity", "policy")))

    judged, overriding = tally, None
    if recorded and column:
        judged, rules = recorded.decided(asked, scale, drop_missing=asked.drop_missing)
        if has_cutoff:
            overriding = recorded.overriding(judged, rules, reading.rules, scale)
            is_reversed = 2 * overriding.people > judged.packed.levels.people.sum()
            if is_reversed and not asked.selected:
                raise InputError(_MOSTLY_OVERRIDDEN, column=column)
    elif column:
        raise InputError("--decision beside --score or --policy needs the scores too.")
    elif recorded:
        notes += recorded.what_if_notes(rules, scale)

    if policy:
        question = replace(question, capacity=None)  # In an audit it would select the top scores.
    required = len(question.requirements)
    budget = tuple((name, most) for name, most in fitted.budget if name in tally.layout.money)
    whole = replace(question, requirements=question.requirements + own, budget=budget)
    findings = audit_tally(judged, whole, rules)
    if tally.layout.score and not (has_cutoff or column):
        check_assumed(findings.overall.selected / findings.overall.n)
    notes += _over_limits(judged, fitted, rules, scale)
    findings.notes = list(dict.fromkeys([*notes, *findings.notes]))
    findings.policy_requirements = findings.requirements[required:]
    findings.requirements = findings.requirements[:required]
    findings.decision = column or findings.decision
    if overriding:
        findings.overridden = overriding.people
        findings.overrides = list(overriding.rows(question))
        findings.override_gaps = list(overriding.gaps(question))
        steps = overriding.steps()
        findings.steps = decision_steps(steps, whole)
        if not policy and all(checked.met is not False for checked in findings.requirements):
            findings.notes += _broken_by_cutoff(Judge(steps["policy"], question, quick=True), asked)
    if asked.bands is not None:
        findings.bands = gains_table(tally, whole, asked.bands)
    cutoff = scale.common(reading.rules) if has_cutoff else findings.threshold
    result = AuditResult(
        tally, question, findings, policy, origin_of(asked), (judged, rules), cutoff, has_cutoff
    )
    if asked.was_given("challenger"):
        from faircut.api.models import side_by_side

        if policy or column or cutoff is None:
            raise InputError("--challenger goes with --score, and --threshold or --capacity.")
        findings.models = side_by_side(
            make_source(settings), tally, question, result._cut_at(cutoff)
        )
    return result


def _read(settings: Settings, column: str | None) -> Reading:
    """Count the data for a threshold, a capacity or a column of decisions."""
    source = make_source(settings)
    question, recorded = goal_for(settings, source), None
    notes: list[Message] = []
    if column is None:
        tally, threshold = read_for_cutoff(source, settings)
        is_assumed = settings.threshold is None and question.capacity is None
        if is_assumed and question.requirements and tally.layout.score is not None:
            notes.append(THRESHOLD_ASSUMED)
    elif question.capacity is not None:
        raise InputError("Beside --decision, give the cutoff with --threshold or --policy.")
    else:
        threshold = threshold_of(settings)
        tally, recorded = read_with_recorded(source, (threshold,), column)
    question = for_tally(question, tally, settings.reference)
    return Reading(source, tally, question, ((threshold, 1.0),), recorded, notes)


def _broken_by_cutoff(judge: Judge, asked: Settings) -> Iterator[Note]:
    """The verdict is about the recorded decisions, so it must not vouch for another cutoff."""
    for checked in judge.check_all():
        if checked.met is False:
            note = Note(
                "cutoff_breaks_limit",
                "The verdict is about the recorded decisions. The cutoff by itself breaks "
                "{name}, at {value:.3f}. To judge the cutoff, give [[--decision ''|decision='']].",
                name=checked.scoped_name,
                value=checked.value,
            )
            if asked.save:
                raise InputError("The cutoff was not saved. {note}", note=note)
            yield note


def _over_limits(tally: Tally, fitted: Goal, rules: Rules, scale: Scale) -> Iterator[Note]:
    """Say where these decisions go past the capacity or a budget of the policy."""
    budgets = [(column, most) for column, most in fitted.budget if column in tally.layout.money]
    if fitted.capacity is None and not budgets:
        return
    total = Decided.of(tally, rules, scale).total
    if fitted.capacity is not None:
        limit = Limit.capacity(fitted.capacity, float(total.people[0]))
        if not limit.keeps(selected := float(total.selected[0])):
            yield Note(
                "policy_over_capacity",
                "On these data {selected:amount} people are selected, against the policy's "
                "capacity of {places:amount}. A threshold does not stop when the places are "
                "filled.",
                selected=selected,
                places=round(limit.bound, 2),
            )
    for column, most in budgets:
        if not Limit.budget(most).keeps(used := float(total.spent(column)[0])):
            yield Note(
                "policy_over_budget",
                "On these data the selected take {used:amount} of {column}, against the policy's "
                "budget of {limit:amount}. A threshold does not stop when the budget is spent.",
                used=used,
                column=column,
                limit=most,
            )


@documented
def audit(
    data: Data = None,
    *,
    label: Column = None,
    score: Column = None,
    challenger: Column = None,
    decision: Column = None,
    group: Column = None,
    membership: Shares = None,
    segment: Column = None,
    given: Column = None,
    threshold: float | None = None,
    capacity: float | None = None,
    bands: int | str | Iterable[float] | None = None,
    policy: Policy | PathLike | None = None,
    fallback: bool = False,
    require: RequireOption = None,
    payoff: Amounts = None,
    cost: Amounts = None,
    reference: object = None,
    versus: str | None = None,
    min_group_size: float | None = None,
    confidence: float | None = None,
    positive: object = None,
    negative: object = None,
    selected: object = None,
    ignore: object = None,
    reverse: bool = False,
    adverse: bool = False,
    count: Column = None,
    weight: Column = None,
    id: Column = None,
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
) -> AuditResult:
    """Measure how well a classifier decides, for whom, and whether a difference is real.

    The decisions come from `score` with `threshold` or `capacity`, from `decision`, or from a
    `policy`. Beside a threshold or a policy, `decision` is judged, and its overrides are counted.

    Examples
    --------
    >>> faircut.audit("loans.csv", label="repaid", score="score", group="sex", threshold=0.6)
    >>> faircut.audit(decision=[1, 0, 0, 0], group=list("aabb"), require={"impact_ratio": 0.8})
    """
    return run_audit(Settings.of("audit", locals()))
