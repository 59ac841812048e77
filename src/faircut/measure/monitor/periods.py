"""Measure each period of a tally, and follow everything that is watched through them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict

from faircut.core.counts.tally import Tally
from faircut.core.messages import Message, Note
from faircut.core.rates import RATES, Cells
from faircut.core.requirements import Requirement, find_criterion
from faircut.core.scopes import small_groups
from faircut.core.thresholds import Rules
from faircut.measure.audit import refuse_unanswerable
from faircut.measure.metrics import GroupMetrics
from faircut.measure.monitor.alarms import Watch, follow
from faircut.measure.monitor.drift import Drift, GroupDrift, OutcomeDrift, ScoreDrift
from faircut.measure.monitor.limits import Decided, RequirementWatch, TotalWatch, check_pooled
from faircut.measure.monitor.profiles import profile_of, score_edges
from faircut.measure.monitor.timeline import Timeline, timeline
from faircut.measure.notes import COUNTS_ARE_EXPECTED, option_warnings
from faircut.measure.slices import Slicer
from faircut.measure.stats.sequential import error_rate_of_one_test
from faircut.options.goal import Question
from faircut.schema.audit import GroupSlice
from faircut.schema.common import Rows, no_estimate
from faircut.schema.monitor import MonitorFindings, PeriodSlice, Profile, Watched

FORMAT = 1


@dataclass(frozen=True)
class Standards:
    """This is what the periods are held to, besides the question's requirements."""

    capacity: float | None = None
    budget: Sequence[tuple[str, float]] = ()
    baseline: Profile | None = None  # The first period serves for any part that it lacks.


def monitor_tally(
    tally: Tally, question: Question, rules: Rules, standards: Standards
) -> MonitorFindings:
    refuse_unanswerable(tally, question)
    by_stratum = any(one.needs_strata for one in question.requirements)
    found = timeline(tally if by_stratum else tally.pooled)
    decided = {name: Decided(it, question, rules) for name, it in found.tallies.items() if it}
    names, periods, stored = list(decided), list(decided.values()), standards.baseline
    edges = None
    if tally.layout.score is not None:
        edges = stored.scores.edges if stored and stored.scores else score_edges(periods[0].tally)
    profiles = [profile_of(one.tally, one.sums, edges) for one in periods]
    slices = {
        name: _period(name, one, profile, standards)
        for name, one, profile in zip(names, periods, profiles, strict=True)
    }
    limits = list(limit_watches(periods, standards, question.confidence))
    drifts = drift_watches(tally, profiles, names[0], stored, question.confidence)
    for watch in (*limits, *drifts):
        alarms = follow(watch, names, last_is_complete=found.last_is_complete)
        for name, alarm in zip(names, alarms, strict=True):
            slices[name].alarms += [alarm] if alarm else []
    for at, one in enumerate(slices.values()):
        sizes = [(drift.watched, drift.psi(range(at, at + 1))) for drift in drifts]
        one.psi = next((size for watched, size in sizes if watched.kind == "scores"), None)
        one.group_psi = {watched.name: size for watched, size in sizes if watched.kind == "groups"}
    slices[names[-1]].complete = found.last_is_complete
    slicer = periods[0].slicer
    return MonitorFindings(
        format=FORMAT,
        rows=Rows.of(tally.rows),
        confidence=question.confidence,
        every=tally.layout.every,
        threshold=slicer.threshold,
        reverse=slicer.scale.reverse,
        adverse=question.adverse,
        by_policy=False,
        baseline=stored or profiles[0],
        watched=[watch.watched for watch in (*limits, *drifts)],
        periods=[slices.get(name) or _empty_period(name, slicer) for name in found.tallies],
        notes=list(_notes(tally, question, found, decided, edges)),
    )


def _notes(
    tally: Tally,
    question: Question,
    found: Timeline,
    decided: Mapping[str, Decided],
    edges: Sequence[float] | None,
) -> Iterator[Message]:
    if not found.order_is_certain and len(names := list(decided)) > 1:
        yield Note(
            "period_order_assumed",
            "The periods are not dates, so they were put in order by name, from {first:quoted} to "
            "{last:quoted}. If that is not their order in time, the alarms are wrong: give dates.",
            first=names[0],
            last=names[-1],
        )
    yield from option_warnings(tally, question)
    yield from tally.notes
    if tally.binned and edges:
        yield Note(
            "psi_from_bins",
            "The scores were counted in bins. The decisions are exact, but AUC is approximate, "
            "and so is PSI where a bin holds the edge of a tenth.",
        )
    if any(len(rule) > 1 for one in decided.values() for rule in one.slicer.rules.values()):
        yield Note("counts_are_expected", COUNTS_ARE_EXPECTED)


def limit_watches(
    periods: Sequence[Decided], standards: Standards, confidence: float
) -> Iterator[Watch]:
    """The limits that need a test share one error rate."""
    tested = [
        (Watched(kind="requirement", name=one.name, limit=one.limit), one)
        for one in periods[0].slicer.question.requirements
    ]
    totals = [
        (Watched(kind="budget", name=column, limit=limit), [one.spent(column) for one in periods])
        for column, limit in standards.budget
    ]
    if (capacity := standards.capacity) is not None:
        watched = Watched(kind="capacity", name="capacity", limit=capacity)
        if capacity > 1:
            totals.insert(0, (watched, [it.counts.cells.selected for it in periods]))
        else:
            criterion = find_criterion("selection_rate_max", adverse=False)
            tested.append((watched, Requirement(criterion, capacity, "overall")))
    for watched, requirement in tested:
        watch = RequirementWatch(watched, requirement, periods)
        watch.error_rate = error_rate_of_one_test(confidence, len(tested))
        yield watch
    yield from (TotalWatch(*pair) for pair in totals)


def drift_watches(
    tally: Tally, profiles: Sequence[Profile], first: str, stored: Profile | None, confidence: float
) -> list[Drift]:
    """All drift shares one error rate too."""

    def against(has_part: object) -> tuple[Profile, str | None, Sequence[Profile]]:
        return (stored, None, profiles) if stored and has_part else (profiles[0], first, profiles)

    drifts: list[Drift] = []
    if (score := tally.layout.score) is not None:
        drifts.append(ScoreDrift(score, *against(stored and stored.scores)))
    for name in profiles[0].outcomes:
        drifts.append(OutcomeDrift(name, *against(stored and name in stored.outcomes)))
    for column in tally.layout.group:
        drifts.append(GroupDrift(column, *against(stored and column in stored.groups)))
    for drift in drifts:
        drift.error_rate = error_rate_of_one_test(confidence, len(drifts))
    return drifts


def _period(name: str, decided: Decided, profile: Profile, standards: Standards) -> PeriodSlice:
    slicer, tally, question = decided.slicer, decided.tally, decided.slicer.question
    last_day = tally.remainder.last_days.get(name)
    return PeriodSlice(
        **asdict(slicer.overall(slicer.subset({}, slicer.keys))),
        period=name,
        complete=True,
        last_day=last_day.isoformat() if last_day else None,
        psi=None,
        groups=_groups(slicer),
        requirements=[
            check_pooled([decided], one, question, quick=False) for one in question.requirements
        ],
        alarms=[],
        spent={column: decided.spent(column) for column, _ in standards.budget},
        profile=profile,
    )


def _groups(slicer: Slicer) -> list[GroupSlice]:
    tally, columns = slicer.tally, slicer.tally.layout.group
    if not (subsets := slicer.subsets(columns)):
        return []
    exempt = small_groups(tally, tally.keys_by(columns), slicer.question.min_group_size)
    return slicer.slices(subsets, GroupMetrics([subset.counts for subset in subsets]), exempt)


def _empty_period(name: str, slicer: Slicer) -> PeriodSlice:
    cells: dict[str, Any] = dict.fromkeys(Cells._fields, 0 if slicer.has_outcomes else None)
    undefined = no_estimate(RATES["selection_rate"].lacks)
    return PeriodSlice(
        **cells,
        n=0,
        selected=0,
        metrics=dict.fromkeys(slicer.metrics, undefined),
        period=name,
        complete=True,
        last_day=None,
        psi=None,
        groups=[],
        requirements=[],
        alarms=[],
    )
