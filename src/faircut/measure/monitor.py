"""Measure each period of a tally, watch its limits, and say what the latest period leaves open."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import structs

from faircut.core.counts.ladder import BLANK
from faircut.core.counts.layout import Key
from faircut.core.counts.replicates import REPLICATES
from faircut.core.counts.tally import Tally, group_in_message, group_name
from faircut.core.limits import Limit
from faircut.core.messages import Message, Note
from faircut.core.periods import Period
from faircut.core.rates import RATES, Cells
from faircut.core.requirements import Requirement, find_criterion
from faircut.core.thresholds import Rules
from faircut.measure import figures
from faircut.measure.alarms import Raised, Watch, alone, error_rate_of_one_test, windows
from faircut.measure.audit import refuse_unanswerable
from faircut.measure.decided import Decided
from faircut.measure.doubts import follows_decisions
from faircut.measure.drift import (
    History,
    OutcomeSeries,
    baseline_of,
    drift_watches,
    first_periods,
    profiles,
)
from faircut.measure.judge import Judge
from faircut.measure.notes import COUNTS_ARE_EXPECTED, option_warnings
from faircut.measure.shares import membership_notes
from faircut.options.goal import Question
from faircut.schema.audit import Checked
from faircut.schema.common import GroupLabel, Rows, int_if_whole, no_estimate
from faircut.schema.monitor import Alarm, MonitorFindings, PeriodSlice, Profile, ScoreBins, Watched
from faircut.values.dates import calendar_between, in_time_order, periods_named

FORMAT = 1
# A period is not judged if more than this share of its people were dropped, or of a group that
# lost at least so many.
MOST_DROPPED, _FEW_DROPPED = 0.1, 10
_SATURDAY = 5
_BATCH = 200_000  # About so many parts or levels are pooled into windows at once.
# These rates describe only the selected, or only the others.
_ONE_SIDED = {"ppv": "ppv", "fdr": "ppv", "npv": "npv", "for": "npv"}


@dataclass(frozen=True)
class Standards:
    """What the periods are held to, besides the question's requirements."""

    capacity: float | None = None
    budget: Sequence[tuple[str, float]] = ()
    baseline: Profile | None = None  # The first periods serve for any part that it lacks.
    # These totals are a policy's own, and were fitted to so many people. The keys are as in
    # `Watched.key`.
    fitted_to: Mapping[str, float] = field(default_factory=dict)


def monitor_tally(
    tally: Tally,
    question: Question,
    rules: Rules,
    standards: Standards,
    overridden: Mapping[str, float] | None = None,
) -> MonitorFindings:
    refuse_unanswerable(tally, question)
    by_stratum = any(requirement.needs_strata for requirement in question.requirements)
    scale, calendar, stored = tally.scale(question.reverse), timeline(tally), standards.baseline
    decided = Decided.of(tally if by_stratum else tally.pooled, rules, scale)
    periods = Periods(decided, question, calendar.names)
    names, baseline = periods.names, periods.baseline()
    bins = (stored and stored.scores) or baseline.scores
    history = History(names, periods.profiles(bins), stored, periods.replicates)
    if overridden is not None:
        for name, profile in zip(names, history.profiles, strict=True):
            profile.overridden = overridden[name]
    limits = list(limit_watches(periods, history, standards))
    drifts = drift_watches(tally.layout, history, bins.edges if bins else (), question.confidence)

    slices = periods.slices(calendar.names, [column for column, _ in standards.budget])
    for place, name in enumerate(names):
        slices[name].profile = history.profiles[place]
        for drift in drifts:
            drift.describe(slices[name], place)
    latest, dropped = slices[calendar.names[-1]], _Dropped(tally, slices)
    latest.complete = calendar.last_is_complete
    for period in slices.values():
        period.dropped = int_if_whole(dropped.people(period.period))
    partial = {
        place
        for place, name in enumerate(names)
        if not slices[name].complete or dropped.too_many(name)
    }
    lacking = dropped.too_many(latest.period, undated=True)
    if not latest.n:
        lacking = lacking or "none of its rows could be used"
    for watch in (*limits, *drifts):
        alarms = watch.follow(names, partial)
        for name, alarm in zip(names, alarms, strict=True):
            if alarm:
                slices[name].alarms.append(alarm)
        if alarms[-1] and not latest.n:
            latest.alarms.append(structs.replace(alarms[-1], waits_for="rows"))
        _conclude(watch, len(names) - 1, alarms[-1], lacking)

    return MonitorFindings(
        format=FORMAT,
        rows=Rows.of(tally.rows),
        confidence=question.confidence,
        every=tally.layout.every,
        threshold=scale.common(rules) if tally.layout.score else None,
        reverse=scale.reverse,
        adverse=question.adverse,
        by_policy=False,
        overridden=None if overridden is None else int_if_whole(sum(overridden.values())),
        baseline=stored or baseline,
        watched=[watch.watched for watch in (*limits, *drifts)],
        periods=list(slices.values()),
        notes=list(_notes(tally, question, decided)),
    )


def _conclude(watch: Watch, latest: int, alarm: Alarm | None, lacking: str | None) -> None:
    """Say what became of a watched figure in the latest period."""
    watched = watch.watched
    if alarm:
        watched.status = "alarm"
    elif latest < watch.earliest and not lacking:
        watched.status = "baseline"
    else:
        watched.reason = lacking or watch.why_not_judged(latest)
        watched.status = "not_judged" if watched.reason else "no_alarm"
        watched.unproven = None if watched.reason else watch.unproven(latest)


def _notes(tally: Tally, question: Question, decided: Decided) -> Iterator[Message]:
    yield from option_warnings(tally, question)
    yield from membership_notes(tally)
    yield from tally.notes
    if tally.binned and tally.layout.score is not None:
        yield Note(
            "psi_from_bins",
            "The scores were counted in bins. The decisions are exact, but AUC is approximate, "
            "and so is PSI where a bin holds the edge of a tenth.",
        )
    if decided.is_mixed:
        yield Note("counts_are_expected", COUNTS_ARE_EXPECTED)


class Timeline(NamedTuple):
    """The periods in order, from the first with people to the last with any row."""

    names: list[str]
    last_is_complete: bool


def timeline(tally: Tally) -> Timeline:
    (column,), every, days = tally.layout.period, tally.layout.every, tally.remainder.last_days
    keys, _ = tally.keys_by([column])
    counted = {str(name) for _, (name,) in keys}
    emptied = {period for _, period, _ in tally.remainder.dropped_in_periods if period}
    named = sorted(counted | emptied | set(days))
    if every is None:
        names, complete = in_time_order(named, column), True
    else:
        periods = sorted(periods_named(named, column, every))
        names = [period.name for period in calendar_between(periods[0], periods[-1], column)]
        reached = {period: days.get(period.name, period.last) for period in periods}
        complete = _is_complete(reached)
    start = next(place for place, name in enumerate(names) if name in counted)
    return Timeline(names[start:], complete)


def _is_complete(last_days: Mapping[Period, date]) -> bool:
    """Say whether the data reach as far into the last period as data of their kind can."""
    *earlier, (period, last_day) = last_days.items()
    left = [last_day + timedelta(days) for days in range(1, (period.last - last_day).days + 1)]
    if not left or not earlier:
        return not left
    working_days = all(day.weekday() < _SATURDAY for day in last_days.values())
    if working_days and all(day.weekday() >= _SATURDAY for day in left):
        return True
    # Some data have one date for each week or month, such as its first day.
    return len({_position(*pair) for pair in last_days.items()}) == 1


def _position(period: Period, day: date) -> tuple[int, int]:
    """Return where a day lies in its period, in a form that is alike for all periods."""
    if period.length == "week":
        return 0, day.weekday()
    return period.last.month - day.month, day.day


class _Dropped:
    """The people whose rows were dropped for a blank cell."""

    def __init__(self, tally: Tally, slices: Mapping[str, PeriodSlice]) -> None:
        self._slices = slices
        self._by_period: dict[str | None, Counter[Key]] = {}
        for group, period, people in tally.remainder.dropped_in_periods:
            self._by_period.setdefault(period, Counter()).update({group: people})
        # The groups of a membership are not those that its rows are keyed by.
        self._by_group = bool(tally.layout.group) and not tally.layout.membership

    def people(self, period: str | None) -> float:
        return sum(self._by_period.get(period, Counter()).values())

    def too_many(self, name: str, *, undated: bool = False) -> str | None:
        """Say how many of a period's people are missing, if they could hide a broken limit.

        Rows with no date may belong to any period, so the latest must answer for the `undated`.
        """
        lost, period = self._by_period.get(name, Counter()), self._slices[name]
        how = "were dropped for a blank cell"
        if undated and self.people(None):
            lost = lost + self._by_period[None]
            how += ", if those with no date belong to it"
        if not lost:
            return None
        shares = {"its people": sum(lost.values()) / (sum(lost.values()) + period.n)}
        kept: dict[Key, float] = {tuple(group.group.values()): group.n for group in period.groups}
        for group, people in lost.items():
            if self._by_group and people >= _FEW_DROPPED and None not in group:
                shares[f'"{group_name(group)[:60]}"'] = people / (people + kept.get(group, 0))
        many = (f"{share:.0%} of {whom}" for whom, share in shares.items() if share > MOST_DROPPED)
        return next((f"{text} {how}" for text in many), None)


class Periods:
    """The decided people of each period that has any. The period is a key column of the parts."""

    def __init__(self, decided: Decided, question: Question, calendar: Sequence[str]) -> None:
        self.decided, self.question, self._apart = decided, question, decided.tally.layout.period
        self.judge = Judge(decided, question, apart=self._apart)
        periods = decided.by(self._apart)
        # The judge has the periods in the order of their names, and not of time.
        self._sets = {str(name): place for place, (name,) in enumerate(periods)}
        self.names = [name for name in calendar if name in self._sets]
        self._in_time = np.array([self._sets[name] for name in self.names])
        self._of_part = np.argsort(self._in_time)[periods.of_part]
        self._counts = self.judge.comparison(()).counts
        self.people = self._counts.people[self._in_time].tolist()
        self.selected = self._counts.selected[self._in_time].tolist()
        replicates = self._counts.replicates
        self.replicates = None if replicates is None else replicates[self._in_time].sum(axis=(2, 3))
        self._held: dict[tuple[str, ...], dict[Key, set[int]]] = {}

    def spent(self, column: str) -> list[float]:
        return list(self._counts.spent(column)[self._in_time].tolist())

    def baseline(self) -> Profile:
        first = first_periods(self._counts.effective_people()[self._in_time].tolist())
        return baseline_of(self.decided.take(np.flatnonzero(np.isin(self._of_part, first))))

    def profiles(self, bins: ScoreBins | None) -> list[Profile]:
        found = profiles(self.decided, bins, self._apart)
        return [found[place] for place in self._in_time]

    def holds(self, window: range, label: GroupLabel) -> bool:
        """Say whether some of these periods have people of a group, or of it in a stratum."""
        columns = tuple(name for name in label if name not in self.decided.tally.layout.membership)
        if columns not in self._held:
            values, self._held[columns] = self.decided.by(columns), defaultdict(set)
            keys = list(values)
            for value, period in zip(values.of_part.tolist(), self._of_part.tolist(), strict=True):
                if value >= 0:
                    self._held[columns][keys[value]].add(period)
        return not self._held[columns][tuple(map(label.get, columns))].isdisjoint(window)

    def check(
        self,
        windows: Sequence[range],
        requirement: Requirement,
        question: Question,
        *,
        known_only: bool = False,
    ) -> dict[range, Checked]:
        """Judge the people of each window together, as an audit of their rows would."""
        decided, (column,) = self.decided, self._apart
        if known_only:
            is_known = np.arange(BLANK + 1) != BLANK
            known = {key: sums * is_known for key, sums in decided.sums.items()}
            decided = replace(decided, sums=known)
        # Windows overlap, so they are judged in batches. A metric of the scores copies its levels.
        is_rate = requirement.criterion.metrics[0] in RATES
        sizes = np.bincount(self._of_part, None if is_rate else decided.tally.packed.lengths)
        if self.replicates is not None:
            sizes = sizes + np.bincount(self._of_part) * REPLICATES // 8
        reached = np.cumsum([sizes[window.start : window.stop].sum() for window in windows])
        checks = {}
        for _, batch in groupby(enumerate(windows), lambda pair: reached[pair[0]] // _BATCH):
            named = {str(place): window for place, window in batch}
            periods = {name: self.names[span.start : span.stop] for name, span in named.items()}
            judge = Judge(decided.windows(column, periods), question, quick=True, apart=self._apart)
            for (name,), checked in judge.check_each(requirement).items():
                checks[named[str(name)]] = checked
        return checks

    def slices(self, calendar: Sequence[str], budgeted: Sequence[str]) -> dict[str, PeriodSlice]:
        """Return the figures of each period, also of those that have no people."""
        judge, question, columns = self.judge, self.question, self.decided.tally.layout.group
        slices = {name: self._empty(name) for name in calendar}
        overall = figures.slices(judge.comparison(()), question)
        checks = list(map(judge.check_each, question.requirements))
        spent = {column: self._counts.spent(column).tolist() for column in budgeted}
        for name, place in self._sets.items():
            slices[name] = structs.replace(
                slices[name],
                **structs.asdict(figures.without_group(overall[place])),
                requirements=[by_period[name,] for by_period in checks],
                spent={column: totals[place] for column, totals in spent.items()},
            )
        if columns:
            groups, names = judge.comparison(columns), list(self._sets)
            rows = figures.slices(groups, question)
            for place, group in zip(groups.blocks.set_of_row.tolist(), rows, strict=True):
                slices[names[place]].groups.append(group)
        return slices

    def _empty(self, name: str) -> PeriodSlice:
        tally = self.decided.tally
        last_day = tally.remainder.last_days.get(name)
        cells: dict[str, Any] = dict.fromkeys(Cells._fields, 0 if tally.layout.label else None)
        metrics = figures.metric_names(tally, self.question.adverse)
        return PeriodSlice(
            **cells,
            n=0,
            selected=0,
            metrics=dict.fromkeys(metrics, no_estimate(RATES["selection_rate"].lacks)),
            period=name,
            complete=True,
            last_day=last_day.isoformat() if last_day else None,
            psi=None,
            groups=[],
            requirements=[],
            alarms=[],
        )


def limit_watches(periods: Periods, history: History, standards: Standards) -> Iterator[Watch]:
    """The limits that need a test share one error rate."""
    capacity = standards.capacity
    tested = [
        (Watched(kind="requirement", name=requirement.name, limit=requirement.limit), requirement)
        for requirement in periods.question.requirements
    ]
    totals = [
        (Watched(kind="budget", name=column, limit=limit), periods.spent(column))
        for column, limit in standards.budget
    ]
    if capacity is not None:
        watched = Watched(kind="capacity", name="capacity", limit=capacity)
        if capacity > 1:
            totals.insert(0, (watched, periods.selected))
        else:
            criterion = find_criterion("selection_rate_max", adverse=False)
            tested.append((watched, Requirement(criterion, capacity, "overall")))
    error_rate = error_rate_of_one_test(periods.question.confidence, len(tested))
    for watched, requirement in tested:
        yield RequirementWatch(watched, requirement, periods, history, error_rate)
    for watched, amounts in totals:
        yield TotalWatch(watched, amounts, periods.people, standards.fitted_to.get(watched.key, 0))


class _Blanks:
    """The blank outcomes among the people whom a requirement describes."""

    def __init__(self, requirement: Requirement, history: History) -> None:
        side = _ONE_SIDED.get(requirement.criterion.metrics[0])
        names = [side] if side else ["ppv", "npv"]
        if not requirement.criterion.needs_outcomes:
            names = []
        self._sides = [OutcomeSeries(history, name) for name in names]

    def kind(self, window: range) -> Literal["none", "late", "usual", "uneven"]:
        """Blanks are usual if they are as common as in the baseline, and else taken to be late.

        Usual blanks that follow the decision are uneven: a rate of both the selected and the
        others would then be wrong among the known outcomes.
        """
        pooled = [side.outcomes(window) for side in self._sides]
        if not any(outcomes.blank for outcomes in pooled):
            return "none"
        for side, outcomes in zip(self._sides, pooled, strict=True):
            if window.stop <= side.first.stop or outcomes.differ_in_blanks(side.usual):
                return "late"
        if not any(outcomes.known for outcomes in pooled):
            return "late"
        return "uneven" if pooled[0].differ_in_blanks(pooled[-1]) else "usual"

    def never_known(self, latest: int) -> bool:
        """Say whether some of the people have had no outcome in any of several periods."""
        so_far = (side.outcomes(range(latest + 1)) for side in self._sides)
        return latest > 0 and any(outcomes.blank and not outcomes.known for outcomes in so_far)

    def are_fewer(self, recent: range, earlier: range) -> bool:
        return any(
            side.outcomes(recent).unusual_blanks(side.outcomes(earlier)) for side in self._sides
        )


class RequirementWatch(Watch):
    """A window raises an alarm when an audit of its people would fail at the stricter level."""

    def __init__(
        self,
        watched: Watched,
        requirement: Requirement,
        periods: Periods,
        history: History,
        error_rate: float,
    ) -> None:
        self.watched, self.requirement, self.periods = watched, requirement, periods
        self._blanks, self._strict = _Blanks(requirement, history), 1 - error_rate
        # Late outcomes are not blank at random, so an alarm must hold whatever they are.
        self._question = replace(periods.question, drop_missing=False)
        self._checks: dict[range, Checked] = {}
        self._failed = self._failing_windows()

    def _judge(self, spans: Iterable[range], question: Question) -> dict[range, Checked]:
        """Judge many windows at once, which is far quicker than one by one."""
        by_blanks: dict[bool, list[range]] = defaultdict(list)
        for window in dict.fromkeys(spans):
            by_blanks[self._blanks.kind(window) == "usual"].append(window)
        checks: dict[range, Checked] = {}
        for known_only, alike in by_blanks.items():
            checks |= self.periods.check(alike, self.requirement, question, known_only=known_only)
        return checks

    def _check(self, window: range) -> Checked:
        if window not in self._checks:
            self._checks |= self._judge([window], self._question)
        return self._checks[window]

    def _failing_windows(self) -> dict[range, Checked]:
        """Find each period's shortest window that fails, and judge what could show a recovery."""
        periods = range(len(self.periods.names))
        self._checks = self._judge(map(alone, periods), self._question)
        each = (self._checks[alone(period)] for period in periods)
        kept = [checked.met and not checked.too_small for checked in each]
        strict, failed = replace(self._question, confidence=self._strict), {}
        untested = {period: windows(period) for period in periods}
        while untested:
            # Periods that each keep the limit can break it when pooled, if their mix differs.
            shortest = (left.pop(0) for left in untested.values())
            tested = [window for window in shortest if not all(kept[window.start : window.stop])]
            for window, checked in self._judge(tested, strict).items():
                if checked.verdict == "fail" and checked.value is not None:
                    failed[window], untested[window[-1]] = checked, []
            untested = {period: left for period, left in untested.items() if left}
        halves = [
            half
            for window in failed
            for recent in windows(window[-1], window.start)[:-1]
            for half in (recent, range(window.start, recent.start))
        ]
        self._checks |= self._judge((half for half in halves if len(half) > 1), self._question)
        return failed

    def test(self, window: range) -> Alarm | None:
        checked = self._failed.get(window)
        if checked is None or checked.value is None:
            return None
        among_known = self._blanks.kind(window) != "none"
        return self.alarm(checked.value, requirement=checked, among_known=among_known)

    def recovered(self, recent: range, raised: Raised) -> bool:
        """The recent periods pass, or do not fail and are clearly better than those before."""
        now = self._check(recent)
        if now.met is None or now.verdict == "fail" or not self._has_groups(recent, raised.alarm):
            return False
        before = self._check(range(raised.window.start, min(raised.window.stop, recent.start)))
        lower, upper = (now, before) if self.requirement.criterion.is_ceiling else (before, now)
        apart = lower.high is not None and upper.low is not None and lower.high < upper.low
        return apart or now.verdict == "pass"

    def _has_groups(self, recent: range, alarm: Alarm) -> bool:
        """Say whether the alarm's groups were judged. If they are absent, nothing has recovered."""
        found = alarm.requirement
        return found is None or all(
            group not in self._check(recent).too_small
            and self.periods.holds(recent, group | (found.stratum or {}))
            for group in filter(None, (found.lowest, found.highest))
        )

    def lacks_outcomes(self, recent: range, raised: Raised) -> bool:
        return self._blanks.are_fewer(recent, raised.window)

    def why_not_judged(self, period: int) -> str | None:
        window, criterion = alone(period), self.requirement.criterion
        checked, blanks = self._check(window), self._blanks.kind(window)
        if checked.doubt:
            return _as_clause(checked.doubt)
        if checked.verdict == "fail":  # Chance allows that now and then over many periods.
            return "this period alone clearly breaks it, but not yet by enough for an alarm"
        if blanks == "usual":  # A group with no outcome at all must not drop out unseen.
            audited = self.periods.check([window], self.requirement, self._question)[window]
            checked = audited if audited.left_out else checked
        # The rates that are defined may break a limit, though its figure is undefined.
        if checked.met is False or (checked.met and checked.value is not None):
            return None
        # The selection rate shows whether there are groups to judge, whatever their outcomes.
        name = "demographic_parity" if criterion.compares else "selection_rate_max"
        selection = find_criterion(name, adverse=False)
        anybody = replace(self.requirement, criterion=selection)
        any_size = replace(self._question, min_group_size=0)
        present = self.periods.check([window], anybody, any_size)[window]
        if present.value is None:
            return present.reason
        if present.doubt and follows_decisions(criterion):  # It needs no outcome to show.
            return _as_clause(present.doubt)
        if self._blanks.never_known(period):
            return "the outcomes that it needs are blank in every period"
        if blanks == "late":
            return None
        if checked.too_small and period:  # The minimum size applies to a window.
            pooled = self._check(windows(period)[-1])
            if pooled.value is not None and pooled.met is not None:
                return None
        if checked.too_small and checked.groups_compared <= criterion.compares:
            return "the groups are under the minimum size"
        if checked.depends_on_blanks:
            return "the blank outcomes follow the decision, and could overturn it"
        if checked.left_out and not checked.reason:
            return f'the rate of "{group_in_message(checked.left_out[0])[:60]}" is undefined'
        return checked.reason or "a rate is undefined"

    def unproven(self, period: int) -> float | None:
        checked = self._check(alone(period))
        return checked.value if checked.met is False else None


class TotalWatch(Watch):
    """A number of people or an amount is a fact about one period, so it needs no test."""

    def __init__(
        self, watched: Watched, totals: Sequence[float], people: Sequence[float], fitted_to: float
    ) -> None:
        self.watched, self._limit = watched, Limit("max", watched.limit)
        self._totals, self._people, self._fitted_to = totals, people, fitted_to

    def test(self, window: range) -> Alarm | None:
        total = self._totals[window[-1]]
        return self.alarm(total) if self._limit.broken_by(total) else None

    def recovered(self, recent: range, raised: Raised) -> bool:
        return False

    def why_not_judged(self, period: int) -> str | None:
        """A policy's total may be meant for each period, or for as many people as it was fitted to.

        Where only the first reading keeps it, the user must say which is meant.
        """
        reached = np.cumsum(self._people[period::-1])
        last = int(np.count_nonzero(Limit("max", self._fitted_to).keeps(reached)))
        if not self._limit.broken_by(sum(self._totals[period + 1 - last : period + 1])):
            return None
        return Message(
            "the last {last} periods together exceed it, with no more people than the policy was "
            "fitted to: give one period's part with {option:option}",
            last=last,
            option=self.watched.kind,
        )


def _as_clause(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].removesuffix(".")
