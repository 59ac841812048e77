"""faircut.monitor."""

from dataclasses import replace

import msgspec

from faircut.api.baseline import comparable_part, stored_baseline
from faircut.api.inputs.source import Data, Source, as_policy, make_source
from faircut.api.policy_audit import policy_source, read_for_policy
from faircut.api.provenance import origin_of
from faircut.api.question import check_decisions, check_scopes, check_threshold, for_tally, goal_for
from faircut.api.results import MonitorResult
from faircut.api.signatures import implemented_by
from faircut.core.capacity import top_of
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.files import PathLike
from faircut.core.messages import Message, Note
from faircut.core.requirements import RequireOption, parse_requirements
from faircut.core.scopes import against_reference, find_group
from faircut.core.spelling import fold
from faircut.core.thresholds import Rules, Scale
from faircut.measure.monitor.periods import Standards, monitor_tally
from faircut.measure.monitor.timeline import timeline
from faircut.options.call import Call
from faircut.options.data import Amounts, Bins, Budget, Column
from faircut.options.decisions import DEFAULT_THRESHOLD
from faircut.options.goal import Goal
from faircut.policy.file import PolicyFile
from faircut.policy.policy import Policy, policy_layout, rulebook
from faircut.read.source import can_reread
from faircut.schema.monitor import BUDGET_OF, MonitorFindings, Profile

# Where scores need bins, each period has its own. Coarser ones keep their number near an audit's.
_FINENESS = 1 / 16


def run_monitor(call: Call) -> MonitorResult:
    if call.columns.date is None and can_reread(call.data):  # A tally brings its own periods.
        raise InputError(
            "Name the column of dates with --date, and the length of a period with --every, as in "
            "[[--date decided --every month|date='decided', every='month']]."
        )
    check_decisions(call)
    if call.decisions.policy is None:
        policy, (findings, tally) = None, _monitor_decisions(call)
    else:
        policy = as_policy(call.decisions.policy)
        findings, tally = _monitor_policy(policy, call)
    by_strata = any(one.strata_compared is not None for one in findings.periods[-1].requirements)
    if call.columns.given is not None and not by_strata:
        findings.notes.append(
            Note(
                "strata_not_watched",
                "--given changes nothing here, since no requirement has the scope strata or "
                "adjusted.",
            )
        )
    return MonitorResult(findings, policy, tally.layout, origin_of(call))


def _monitor_decisions(call: Call) -> tuple[MonitorFindings, Tally]:
    if call.columns.score is None and call.columns.decision is None and can_reread(call.data):
        raise InputError(
            "Say who is selected: name a policy file with --policy, or a column with --score or "
            "--decision."
        )
    source = make_source(call.data, call.columns, call.files)
    question, given = goal_for(call, source.money), call.decisions.threshold
    check_scopes(question, source)
    threshold = DEFAULT_THRESHOLD if given is None else given
    tally = _coarser(source).read(exact_at=(threshold,))
    question = _fixed_in_time(for_tally(question, tally, call.comparisons), tally, source, call)
    standards = Standards(question.capacity, question.budget)
    notes: list[Message] = []
    rules: Rules = ((threshold, 1.0),)
    if given is None and tally.layout.score is not None and question.capacity is not None:
        rules = _top_of_each_period(tally, question.capacity, question.reverse)
        standards = replace(standards, capacity=None)
    else:
        check_threshold(tally, given)
        if given is None and tally.layout.score is not None:
            notes.append(
                Note(
                    "default_threshold",
                    "No --threshold was given, so the verdicts are for {threshold}.",
                    threshold=threshold,
                )
            )
    findings = monitor_tally(tally, question, rules, standards)
    findings.notes[:0] = notes
    return findings, tally


def _monitor_policy(policy: Policy, call: Call) -> tuple[MonitorFindings, Tally]:
    """What the call asks for takes the place of the policy's own limit of the same name."""
    file, baseline = rulebook(policy).file, stored_baseline(policy)
    source = _source_to_watch(policy, baseline, call)
    budget = {**file.budget, **(call.columns.budget or {})}
    tally, question, rules, own, notes = read_for_policy(policy, source, call)
    question = _fixed_in_time(question, tally, source, call)
    named = {one.name for one in question.requirements}
    requirements = (*question.requirements, *(one for one in own if one.name not in named))
    question = replace(question, requirements=requirements)
    _refuse_moving_strata(question, tally, source, call)
    standards = Standards(
        file.capacity if question.capacity is None else question.capacity,
        [(column, most) for column, most in budget.items() if column in tally.layout.money],
        baseline and comparable_part(baseline, policy, tally.layout, named=source.named),
    )
    findings = monitor_tally(tally, question, rules, standards)
    findings.by_policy = True
    findings.not_watched = _requirements_not_watched(file, question)
    findings.not_watched += [BUDGET_OF + it for it in budget if it not in tally.layout.money]
    notes += _totals_of_all_periods(file, standards, call)
    if source.named and any(one.scope != "overall" for one in own):
        notes += _groups_left_unwatched(policy, tally)
    findings.notes[:0] = notes
    return findings, tally


def _source_to_watch(policy: Policy, baseline: Profile | None, call: Call) -> Source:
    """Also count the budgets' columns, and keep the counts exact at the baseline's edges."""
    source, asked = _coarser(policy_source(policy, call)), set(call.columns.budget or ())
    own = rulebook(policy).file.budget.keys()
    optional = {*source.options.optional, *(own - source.layout.money)} - asked
    money = {*source.layout.money, *asked, *(own if source.named else ())}
    edges = baseline.scores.edges if baseline and baseline.scores else ()
    return replace(
        source,
        layout=msgspec.structs.replace(source.layout, money=tuple(sorted(money))),
        options=replace(source.options, optional=tuple(sorted(optional)), exact_at=tuple(edges)),
    )


def _requirements_not_watched(file: PolicyFile, question: Goal) -> list[str]:
    judged = {(it.criterion, by) for it in question.requirements for by in (it.scope, it.column)}
    own = parse_requirements(file.requirements, question.adverse)
    return [one.name for one in own if (one.criterion, one.scope) not in judged]


def _totals_of_all_periods(file: PolicyFile, standards: Standards, call: Call) -> list[Message]:
    """Warn that a total which was set for all the fitting data now applies to each period."""
    asked = call.columns.budget or {}
    totals = {column: "budget" for column, _ in standards.budget if column not in asked}
    if call.goal.capacity is None and (file.capacity or 0) > 1:
        totals["the number selected"] = "capacity"
    return [
        Note(
            "limit_is_per_period",
            "The policy's limit on {name} was fitted to {people:amount} people, and is set "
            "against each period alone. To give one period's share of it, use {option:option}.",
            name=name,
            people=file.fitted.people,
            option=option,
        )
        for name, option in totals.items()
        if file.fitted
    ]


def _groups_left_unwatched(policy: Policy, tally: Tally) -> list[Message]:
    """Other group columns take the place of the policy's, and its limits move to them."""
    fitted, watched = policy_layout(policy).group, tally.layout.group
    absent = [column for column in fitted if fold(column) not in map(fold, watched)]
    if not absent or not watched or rulebook(policy).group_columns:
        return []
    return [
        Note(
            "policy_groups_not_watched",
            "The policy's limits were fitted by {fitted:join( and )}, but here they judge the "
            "groups by {watched:join( and )}. No alarm speaks for {absent:join( or )}: add "
            "{absent:plural(it,them)} to --group.",
            fitted=fitted,
            watched=watched,
            absent=absent,
        )
    ]


def _coarser(source: Source) -> Source:
    return replace(source, options=replace(source.options, fineness=_FINENESS))


def _fixed_in_time(question: Goal, tally: Tally, source: Source, call: Call) -> Goal:
    """Take the default reference from the first period, and refuse strata that could move.

    An alarm must not depend on anything that later periods decide.
    """
    layout = tally.layout
    if not layout.period:
        raise InputError(
            "The data have no periods. Give --date and --every, also when counting a tally that "
            "is to be monitored."
        )
    _refuse_moving_strata(question, tally, source, call)
    if question.reference is None or call.comparisons.reference is not None:
        return question
    first = next(filter(None, timeline(tally).tallies.values()))
    largest = {
        column: (find_group(first, [column], None) or (overall,))[0]
        for column, overall in zip(layout.group, question.reference, strict=True)
    }
    requirements = against_reference(question.requirements, layout, largest)
    return replace(question, requirements=requirements, reference=tuple(largest.values()))


def _refuse_moving_strata(question: Goal, tally: Tally, source: Source, call: Call) -> None:
    cut = [
        name for name in tally.layout.given if name in tally.layout.bins.keys() - source.layout.bins
    ]
    for one in question.requirements:
        if cut and one.needs_strata and can_reread(call.data):
            raise InputError(
                "{column:quoted} would be cut at quantiles of all the data, so later data could "
                "change the earlier alarms of {requirement}. Give its edges with --bins.",
                column=cut[0],
                requirement=one.name,
            )


def _top_of_each_period(tally: Tally, capacity: float, reverse: bool) -> Rules:
    thresholds = {}
    for period, part in tally.periods().items():
        top = top_of(part.overall, capacity, Scale(reverse, tally.float32))
        if top.open_bin is not None:
            raise InputError(
                "In {period} the last place of --capacity falls inside a bin of the scores, so "
                "the counts would not be exact. Give --threshold, or the recorded decisions with "
                "--decision.",
                period=period[0],
            )
        thresholds[period] = top.threshold
    return lambda key: ((thresholds[tally.layout.values(key, tally.layout.period)], 1.0),)


@implemented_by(run_monitor)
def monitor(
    data: Data = None,
    *,
    date: Column = None,
    every: str | None = None,
    label: Column = None,
    score: Column = None,
    decision: Column = None,
    group: Column = None,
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
    versus: str = "all",
    min_group_size: float | None = None,
    confidence: float = 0.95,
    positive: object = None,
    negative: object = None,
    selected: object = None,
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
    date_format: str | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    no_header: bool = False,
    totals: str | None = None,
) -> MonitorResult:
    """Watch decisions period by period, with alarms that allow for looking again and again.

    The decisions come from a `policy`, from `score` with `threshold`, or from `decision`. A
    policy's own requirements, capacity and budget are watched too.

    Examples
    --------
    >>> watched = faircut.monitor("decided.csv", policy="policy.json", date="day", every="month")
    >>> watched.alarms
    """
