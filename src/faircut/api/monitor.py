"""faircut.monitor and its result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, get_args

from faircut.api.baseline import comparable_part, stored_baseline
from faircut.api.fields import MonitorFields
from faircut.api.policies import (
    Reading,
    fitted_reference,
    policy_source,
    read_for_policy,
    who_decides,
)
from faircut.api.provenance import Origin, origin_of
from faircut.api.question import (
    THRESHOLD_ASSUMED,
    check_assumed,
    check_threshold,
    for_tally,
    goal_for,
    threshold_of,
)
from faircut.api.recorded import read_with_recorded
from faircut.api.result import Charts, Result
from faircut.api.source import Data, make_source
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.messages import Note
from faircut.core.outcome import Outcome, Verdict
from faircut.core.requirements import Requirement, RequireOption, parse_requirements
from faircut.core.scopes import with_columns_alone
from faircut.core.spelling import fold
from faircut.core.thresholds import Rules, Scale, top_of
from faircut.measure.monitor import Standards, monitor_tally
from faircut.options.data import Amounts, Bins, Budget, Column, Keys, Shares
from faircut.options.settings import Settings, documented
from faircut.policy.policy import Policy, rulebook
from faircut.read.source import can_reread
from faircut.schema.common import to_json
from faircut.schema.monitor import BUDGET_OF, AlarmKind, MonitorFindings
from faircut.show import tables
from faircut.show.document import Document
from faircut.show.views.monitor import monitor_charts, monitor_view

# Where scores need bins, each period has its own. Coarser ones keep their number near an audit's.
_FINENESS = 1 / 16


class MonitorResult(Result, MonitorFields):
    """What `faircut.monitor` found. Its main table has a row for each period, group and metric."""

    _findings: MonitorFindings

    def __init__(
        self, findings: MonitorFindings, policy: Policy | None, layout: Layout, origin: Origin
    ) -> None:
        self._findings, self._policy, self._layout, self._origin = findings, policy, layout, origin

    @property
    def alarms(self) -> list[dict[str, Any]]:
        """The alarms that stand in the latest period, as in the JSON. The list is empty if none."""
        return list(map(to_json, self._findings.periods[-1].alarms))

    def verdict(self) -> Verdict:
        """`fail` if an alarm stands, else `inconclusive` if something was not judged, else `pass`.

        A pass means that no alarm stands, which is no proof that a limit is kept.
        """
        return self._outcome().verdict or "inconclusive"

    def _tracked(self) -> dict[str, Any]:
        """A tracker gets the figures of the latest period, with its alarms counted by kind."""
        latest = self._findings.periods[-1]
        kinds = [alarm.kind for alarm in latest.alarms]
        alarms = {"value": len(kinds), **{kind: kinds.count(kind) for kind in get_args(AlarmKind)}}
        return {**to_json(latest), "alarms": alarms, "profile": None}

    def _outcome(self) -> Outcome:
        return self._findings.outcome

    def _columns(self) -> tables.Columns:
        return tables.monitor_columns(self._findings)

    def _document(self) -> Document:
        return monitor_view(self._findings, self._policy, self._layout, self._origin.provenance)

    def _charts(self) -> Iterator[Charts]:
        yield monitor_charts(self._findings, self._layout)


def run_monitor(asked: Settings) -> MonitorResult:
    if asked.date is None and can_reread(asked.data):  # A tally brings its own periods.
        raise InputError(
            "Name the column of dates with --date, and the length of a period with --every, as in "
            "[[--date decided --every month|date='decided', every='month']]."
        )
    policy, settings, column = who_decides(asked)
    reading, standards = (
        _read_for_policy(policy, settings, column) if policy else _read(settings, column)
    )
    tally, question, recorded = reading.tally, reading.question, reading.recorded
    _refuse_moving_comparisons(reading, settings, policy)
    if question.min_group_size and len(tally.layout.group) > 1:
        # An intersection may be too small in one period, though it is not in all the data.
        requirements = with_columns_alone(question.requirements, tally.layout.group)
        question = replace(question, requirements=requirements)
    rules, overridden = reading.rules, None
    if recorded:
        scale = Scale(question.reverse, tally.float32)
        tally, rules = recorded.decided(asked, scale, drop_missing=asked.drop_missing)
        if reading.rules:
            overridden = recorded.overriding(tally, rules, reading.rules, scale).by_period()

    findings = monitor_tally(tally, question, rules, standards, overridden)
    if THRESHOLD_ASSUMED in reading.notes:
        selected = sum(period.selected for period in findings.periods)
        people = sum(period.n for period in findings.periods)
        check_assumed(selected / people)
    findings.by_policy = policy is not None
    findings.decision = recorded.column if recorded else None
    if policy:
        findings.not_watched = _not_watched(policy, settings, reading)
    findings.notes[:0] = reading.notes
    by_strata = any(requirement.needs_strata for requirement in question.requirements)
    if settings.given is not None and not by_strata:
        findings.notes.append(
            Note(
                "strata_not_watched",
                "--given changes nothing here, since no requirement has the scope strata or "
                "adjusted.",
            )
        )
    return MonitorResult(findings, policy, reading.tally.layout, origin_of(asked))


def _read(settings: Settings, column: str | None) -> tuple[Reading, Standards]:
    if settings.score is None and settings.decision is None and can_reread(settings.data):
        raise InputError(
            "Say who is selected: name a policy file with --policy, or a column with --score or "
            "--decision."
        )
    source = make_source(settings).with_options(fineness=_FINENESS)
    question, threshold = goal_for(settings, source), threshold_of(settings)
    tally, recorded = read_with_recorded(source, (threshold,), column)
    _check_dated(tally)
    question = for_tally(question, tally, settings.reference)
    standards = Standards(question.capacity, question.budget)
    reading = Reading(source, tally, question, ((threshold, 1.0),), recorded, [])
    lacks_threshold = settings.threshold is None and tally.layout.score is not None
    if lacks_threshold and recorded:
        return reading._replace(rules=()), standards
    if lacks_threshold and question.capacity is not None:
        rules = _top_of_each_period(tally, question.capacity, question.reverse)
        return reading._replace(rules=rules), replace(standards, capacity=None)
    check_threshold(tally, settings.threshold)
    if lacks_threshold:
        reading.notes.append(THRESHOLD_ASSUMED)
    return reading, standards


def _read_for_policy(
    policy: Policy, settings: Settings, column: str | None
) -> tuple[Reading, Standards]:
    """What the call asks for takes the place of the policy's own limit of the same name."""
    file, baseline = rulebook(policy).file, stored_baseline(policy)
    # The counts stay exact at the baseline's edges too.
    bins = baseline.scores if baseline else None
    edges = (*bins.edges, *chain(*bins.held)) if bins else ()
    source = policy_source(policy, settings).with_options(fineness=_FINENESS, exact_at=edges)
    reading = read_for_policy(policy, source, settings, column)
    tally, question = reading.tally, reading.question
    _check_dated(tally)
    question = replace(question, requirements=_joined(question.requirements, reading.own))
    asked = settings.asked.budget or {}
    budget = [(name, most) for name, most in question.budget if name in tally.layout.money]
    totals = {f"budget:{name}": (name, "budget") for name, _ in budget if name not in asked}
    if not settings.was_given("capacity") and (file.capacity or 0) > 1:
        totals["capacity"] = "the number selected", "capacity"
    people = file.fitted.people if file.fitted else 0
    reading.notes.extend(
        Note(
            "limit_is_per_period",
            "The policy's limit on {name} was fitted to {people:amount} people, and is set "
            "against each period alone. To give one period's share of it, use {option:option}.",
            name=name,
            people=people,
            option=option,
        )
        for name, option in totals.values()
        if people
    )
    standards = Standards(
        question.capacity,
        budget,
        baseline and comparable_part(baseline, policy, tally.layout, named=source.named),
        dict.fromkeys(totals, people),
    )
    return reading._replace(question=question), standards


def _joined(asked: Sequence[Requirement], own: Sequence[Requirement]) -> tuple[Requirement, ...]:
    """A limit of the call replaces a policy's of the same name, unless it is only implied."""
    by_name = {limit.name: limit for limit in asked}
    for limit in own:
        if by_name.setdefault(limit.name, limit).implied and not limit.implied:
            by_name[limit.name] = limit
    return tuple(by_name.values())


def _not_watched(policy: Policy, settings: Settings, reading: Reading) -> list[str]:
    """Name the limits of a policy for which a column is lacking, unless the call replaces them."""
    book, layout, question = rulebook(policy), reading.tally.layout, reading.question
    judged = {
        (requirement.criterion, scope)
        for requirement in question.requirements
        for scope in (requirement.scope, requirement.column)
    }
    # A limit that is judged by other columns says nothing of the groups that it was fitted for.
    absent = set(map(fold, book.layout.group)) - set(map(fold, layout.group))
    moved = bool(absent) and reading.source.named and not book.group_columns
    asked = parse_requirements(settings.require, question.adverse)
    replaced = {requirement.name for requirement in asked}
    limits = [
        own.name
        for own in parse_requirements(book.file.requirements, question.adverse)
        if (own.criterion, own.scope) not in judged
        or (moved and own.scope in (None, "joint", "strata") and own.name not in replaced)
    ]
    return limits + [BUDGET_OF + name for name in book.file.budget if name not in layout.money]


def _check_dated(tally: Tally) -> None:
    if not tally.layout.period:
        raise InputError(
            "The data have no periods. Give --date and --every, also when counting a tally that "
            "is to be monitored."
        )


def _refuse_moving_comparisons(reading: Reading, settings: Settings, policy: Policy | None) -> None:
    """An alarm must not depend on which group is the largest, nor on later periods."""
    layout = reading.tally.layout
    has_reference = settings.reference is not None or (
        policy is not None and fitted_reference(policy, layout.group)
    )
    cut = [name for name in layout.given if name in layout.bins.keys() - reading.source.layout.bins]
    for requirement in reading.question.requirements:
        if requirement.reference is not None and not has_reference:
            raise InputError(
                "Name the group that the others are set against with --reference. The largest "
                "group can change from one period to the next, and the alarms would change with it."
            )
        if cut and requirement.needs_strata and can_reread(settings.data):
            raise InputError(
                "{column:quoted} would be cut at quantiles of all the data, so later data could "
                "change the earlier alarms of {requirement}. Give its edges with --bins.",
                column=cut[0],
                requirement=requirement.name,
            )


def _top_of_each_period(tally: Tally, capacity: float, reverse: bool) -> Rules:
    thresholds = {}
    for period, part in tally.periods().items():
        top = top_of(part.ranked(reverse).overall, capacity, Scale(reverse, tally.float32))
        if top.open_bin is not None:
            raise InputError(
                "In {period} the last place of --capacity falls inside a bin of the scores, so "
                "the counts would not be exact. Give --threshold, or the recorded decisions with "
                "--decision.",
                period=period[0],
            )
        thresholds[period] = top.threshold
    return lambda key: ((thresholds[tally.layout.values(key, tally.layout.period)], 1.0),)


@documented
def monitor(
    data: Data = None,
    *,
    date: Column = None,
    every: str | None = None,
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
    budget: Budget = None,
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
    date_format: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    no_header: bool = False,
    totals: str | None = None,
) -> MonitorResult:
    """Watch decisions period by period, with alarms that allow for looking again and again.

    The decisions come from a `policy`, from `score` with `threshold`, or from `decision`. Where
    the data record them in a column `decision`, as `apply` does, those are judged. A policy's own
    requirements, capacity and budget are watched too.

    Examples
    --------
    >>> watched = faircut.monitor("decided.csv", policy="policy.json", date="day", every="month")
    >>> watched.alarms
    """
    return run_monitor(Settings.of("monitor", locals()))
