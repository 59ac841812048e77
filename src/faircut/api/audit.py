"""faircut.audit and its result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from faircut.api.policies import policy_source, read_for_policy, under_policy
from faircut.api.provenance import Origin, origin_of
from faircut.api.question import (
    CAPACITY_AND_THRESHOLD,
    THRESHOLD_ASSUMED,
    check_assumed,
    check_decisions,
    check_scopes,
    check_threshold,
    for_tally,
    goal_for,
    read_top,
    tie_notes,
)
from faircut.api.result import Charts, GatedResult
from faircut.api.source import Data, make_source
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.limits import Limit
from faircut.core.messages import Message, Note
from faircut.core.requirements import RequireOption
from faircut.core.thresholds import Rules
from faircut.measure.audit import audit_tally
from faircut.measure.curves import precision_recall_table, roc_table, threshold_table
from faircut.measure.decided import Decided
from faircut.options.data import Amounts, Bins, Column, Keys, Shares
from faircut.options.goal import DEFAULT_THRESHOLD, Goal, Question
from faircut.options.settings import Settings, documented
from faircut.policy.policy import Policy, policy_goal
from faircut.schema.audit import AuditFindings, Slice
from faircut.schema.report_data import ReportData
from faircut.show import tables
from faircut.show.charts.catalogue import group_charts, score_charts
from faircut.show.document import Document
from faircut.show.formats import shown_aim
from faircut.show.views.audit import audit_view


class AuditResult(GatedResult):
    """What `faircut.audit` found. Its main table has one row for each group and metric."""

    _findings: AuditFindings

    def __init__(
        self,
        tally: Tally,
        question: Question,
        findings: AuditFindings,
        policy: Policy | None,
        origin: Origin,
    ) -> None:
        self._tally, self._question, self._findings = tally, question, findings
        self._policy, self._origin = policy, origin

    def roc(self) -> dict[str, Any]:
        """The ROC curves, overall and for each group, as columns that any DataFrame takes."""
        return roc_table(self._tally, self._question)

    def precision_recall(self) -> dict[str, Any]:
        """The precision-recall curves, overall and for each group, as columns."""
        return precision_recall_table(self._tally, self._question)

    def thresholds(self) -> dict[str, Any]:
        """The counts and rates at every threshold, overall and for each group, as columns."""
        return threshold_table(self._tally, self._question)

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
        from faircut.api.report_data import audited_choices, gather, goal_of

        yield group_charts(self._findings)
        choices = audited_choices(self._tally, self._findings, None)
        report = gather(self._tally, goal_of(self._question, None, self._tally), choices)
        yield score_charts(report, self._findings)

    def _report_data(self) -> ReportData:
        from faircut.api.report_data import audited_choices, goal_of, with_prices

        choices = audited_choices(self._tally, self._findings, self._policy)
        goal = goal_of(self._question, self._policy, self._tally)
        return with_prices(self._tally, goal, choices)


def run_audit(settings: Settings) -> AuditResult:
    decisions = settings.decisions
    if decisions.observed and not settings.comparisons.require:
        raise InputError("--observed says how to judge the requirements: add --require.")
    check_decisions(settings)
    if decisions.policy is not None:
        if settings.goal.capacity is not None:
            raise InputError(CAPACITY_AND_THRESHOLD)
        return _audit_policy(settings)
    source = make_source(settings.data, settings.columns, settings.files)
    question = goal_for(settings, source.money)
    check_scopes(question, source)
    if question.capacity is not None:
        tally, top = read_top(source, settings, question.capacity)
        threshold, notes = top.threshold, tie_notes(top)
    else:
        threshold = DEFAULT_THRESHOLD if decisions.threshold is None else decisions.threshold
        tally, notes = source.read(exact_at=(threshold,), only_there=True), []
        check_threshold(tally, decisions.threshold)
        if decisions.threshold is None and question.requirements and tally.layout.score is not None:
            notes.append(THRESHOLD_ASSUMED)
    question = for_tally(question, tally, settings.comparisons)
    findings = audit_tally(tally, question, ((threshold, 1.0),))
    if decisions.threshold is None and question.capacity is None and tally.layout.score:
        check_assumed(f"{threshold} was assumed", findings.overall.selected / findings.overall.n)
    findings.notes[:0] = notes
    return AuditResult(tally, question, findings, None, origin_of(settings))


def _audit_policy(settings: Settings) -> AuditResult:
    policy, settings = under_policy(settings)
    fitted, source = policy_goal(policy), policy_source(policy, settings)
    tally, question, rules, own, notes, recorded = read_for_policy(policy, source, settings)
    question = replace(question, capacity=None)  # In an audit it would select the top scores.
    if recorded:
        notes += recorded.what_if_notes(rules, tally.scale(question.reverse))
    asked = len(question.requirements)
    budget = tuple((name, most) for name, most in fitted.budget if name in tally.layout.money)
    whole = replace(question, requirements=question.requirements + own, budget=budget)
    findings = audit_tally(tally, whole, rules)
    notes += _over_capacity(findings.overall, fitted.capacity)
    notes += _over_budget(tally, whole, rules)
    findings = msgspec.structs.replace(
        findings,
        requirements=findings.requirements[:asked],
        policy_requirements=findings.requirements[asked:],
        notes=list(dict.fromkeys([*notes, *findings.notes])),
    )
    return AuditResult(tally, question, findings, policy, origin_of(settings))


def _over_capacity(overall: Slice, capacity: float | None) -> Iterator[Message]:
    if capacity is not None:
        limit = Limit.capacity(capacity, overall.n)
        if not limit.keeps(overall.selected):
            yield Note(
                "policy_over_capacity",
                "On these data {selected:amount} people are selected, against the policy's "
                "capacity of {places:amount}. A threshold does not stop when the places are "
                "filled.",
                selected=overall.selected,
                places=round(limit.bound, 2),
            )


def _over_budget(tally: Tally, question: Goal, rules: Rules) -> Iterator[Message]:
    if question.budget:
        total = Decided.of(tally, rules, tally.scale(question.reverse)).total
        for column, limit in question.budget:
            used = float(total.spent(column)[0])
            if not Limit.budget(limit).keeps(used):
                yield Note(
                    "policy_over_budget",
                    "On these data the selected take {used:amount} of {column}, against the "
                    "policy's budget of {limit:amount}. A threshold does not stop when the budget "
                    "is spent.",
                    used=used,
                    column=column,
                    limit=limit,
                )


@documented
def audit(
    data: Data = None,
    *,
    label: Column = None,
    score: Column = None,
    decision: Column = None,
    group: Column = None,
    membership: Shares = None,
    segment: Column = None,
    given: Column = None,
    threshold: float | None = None,
    capacity: float | None = None,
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
    `policy`.

    Examples
    --------
    >>> faircut.audit("loans.csv", label="repaid", score="score", group="sex", threshold=0.6)
    >>> faircut.audit(decision=[1, 0, 0, 0], group=list("aabb"), require={"impact_ratio": 0.8})
    """
    return run_audit(Settings.of("audit", locals()))
