"""Sum people up by score, outcome and group, and watch those profiles for a move."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import add
from typing import NamedTuple

import numpy as np

from faircut.core.arrays import Floats, rounded_sum, run_sums
from faircut.core.counts.ladder import PEOPLE, WEIGHT_SQUARED, Ladder
from faircut.core.counts.layout import Layout
from faircut.core.counts.standing import INELIGIBLE, NEITHER, UNSCORED
from faircut.core.counts.tally import Tally
from faircut.core.limits import Limit
from faircut.core.rates import SELECTED
from faircut.core.spelling import fold
from faircut.core.thresholds import Scale
from faircut.measure.alarms import Raised, Watch, alone, error_rate_of_one_test
from faircut.measure.calibration import quantile_starts
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.measure.intervals import squared_shares
from faircut.measure.significance import chi_square_tail
from faircut.schema.common import int_if_whole
from faircut.schema.monitor import (
    OVERRIDDEN,
    PSI_THAT_MATTERS,
    Alarm,
    AlarmKind,
    GroupMix,
    OutcomeCounts,
    PeriodSlice,
    Profile,
    ScoreBins,
    Shift,
    Watched,
)
from faircut.values.numbers import shortest_decimals

FEW_SCORES = 20  # Up to here each distinct score is a bin of its own.
_REPEATS = 5  # Scores are taken for grades if each has so many people on average.
_MOST_STRAYS = 30
_MOST_LEVELS = 50_000  # Beyond this, the tenths are found among evenly spaced levels.
_SAME_SCORE = 1e-6  # Single precision changes a score by less than this share of it.
_ENOUGH_EXPECTED = 5
_CHANCE = 0.001  # Blanks and new scores are taken for chance unless their p-value is under this.


class Histogram(NamedTuple):
    """The share of the people in each bin, and how many unweighted people hold as much.

    There are few bins and many windows, so plain floats are quicker here than arrays.
    """

    shares: list[float]
    size: float

    @classmethod
    def of(cls, people: Sequence[float], worth: float = 1) -> "Histogram":
        total = sum(people)
        return cls([count / total for count in people], total * worth)


def psi(baseline: Histogram, sample: Histogram) -> float:
    """Return the population stability index. A bin that is empty on one side gets half a person."""
    total = 0.0
    for old, new in zip(baseline.shares, sample.shares, strict=True):
        if old != new:
            # In a small sample half a person may be a larger share than the other side has.
            before, after = old or min(0.5 / baseline.size, new), new or min(0.5 / sample.size, old)
            total += (after - before) * math.log(after / before)
    return total


def same_distribution(baseline: Histogram, sample: Histogram) -> float:
    """Return the p-value of the likelihood-ratio test that both come from one population.

    The baseline is a sample too, so its own noise counts. Neighbouring bins are joined until each
    expects enough people, and Williams's correction allows for what smallness remains.
    """
    sizes, total = (baseline.size, sample.size), baseline.size + sample.size
    bins = _joined(baseline, sample, _ENOUGH_EXPECTED * total / min(sizes))
    df = len(bins) - 1
    if df < 1:
        return 1.0
    statistic = 2 * sum(
        seen * math.log(seen * total / (size * sum(pair)))
        for pair in bins
        for seen, size in zip(pair, sizes, strict=True)
        if seen
    )
    spread = sum(total / size for size in sizes) - 1
    spread *= sum(total / sum(pair) for pair in bins) - 1
    return chi_square_tail(max(statistic, 0) / (1 + spread / (6 * total * df)), df)


def _joined(baseline: Histogram, sample: Histogram, fewest: float) -> list[list[float]]:
    """Join bins from the left until each holds `fewest` people. A small rest stays a bin."""
    bins: list[list[float]] = []
    enough = fewest * (1 - 1e-12)  # Whole counts may reach it exactly.
    for old_share, new_share in zip(baseline.shares, sample.shares, strict=True):
        old, new = old_share * baseline.size, new_share * sample.size
        if not (old or new):
            continue
        if bins and sum(bins[-1]) < enough and old + new < enough:
            bins[-1] = [bins[-1][0] + old, bins[-1][1] + new]
        else:
            bins.append([old, new])
    return bins


def score_bins(tally: Tally) -> ScoreBins:
    """Return empty bins: one for each distinct score if they are few, or else the tenths."""
    tally = tally.scored
    if tally.binned:
        lowest, highest = tally.overall.score, tally.overall.highest
        people = tally.overall.people.sum(axis=0)
    else:
        lowest, people = _levels(tally.packed.each)
        highest = lowest
    above = quantile_starts(people, 10) if len(lowest) > FEW_SCORES else range(1, len(lowest))
    # Scores that hardly repeat are few only because the people are.
    if len(lowest) > min(FEW_SCORES, max(tally.packed.levels.headcount / _REPEATS, 1)):
        held = [_rounded_outwards(*tally.score_range)]
    else:
        ends = (shortest_decimals(scores, tally.float32).tolist() for scores in (lowest, highest))
        held = list(zip(*ends, strict=True))
    between = Scale(float32=tally.float32).threshold_between
    edges = [between(float(lowest[at]), float(highest[at - 1])) for at in above]
    # One score alone gets a bin on each side, so that the direction of a move can show.
    edges = edges or [held[0][0], math.nextafter(held[0][1], math.inf)]
    return ScoreBins(edges=edges, people=[], held=held)


def _levels(ladders: Sequence[Ladder]) -> tuple[Floats, Floats]:
    """Return the distinct scores of everybody, and the people at each."""
    many = max(map(len, ladders)) > FEW_SCORES**2
    step = math.ceil(sum(map(len, ladders)) / _MOST_LEVELS) if many else 1
    scores = np.concatenate([ladder.score[::step] for ladder in ladders])
    people = [ladder.sums_from(np.arange(0, len(ladder), step)).sum(axis=0) for ladder in ladders]
    distinct, codes = np.unique(scores, return_inverse=True)
    return distinct, np.bincount(codes, np.concatenate(people)).astype(np.float64)


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """Widen a range by a few hundredths at most, so that a policy holds no person's own score."""
    places = 2 - math.ceil(math.log10(high / 2 - low / 2 or 1))
    step = 10.0 ** min(-places, 300)
    return min(round(low - step / 2, places), low), max(round(high + step / 2, places), high)


def baseline_of(decided: Decided) -> Profile:
    """Sum everybody up, in bins that their own scores choose."""
    tally = decided.tally
    if len(decided) < len(tally.packed):
        tally = replace(tally, ladders=tally.packed.take(decided.ladders))
        decided = replace(decided, tally=tally, ladders=np.arange(len(decided)))
    bins = None if tally.layout.score is None else score_bins(tally)
    (profile,) = profiles(decided, bins)
    if bins and profile.scores:
        profile.scores.held = bins.held
    return profile


def profiles(decided: Decided, bins: ScoreBins | None, apart: Sequence[str] = ()) -> list[Profile]:
    """Sum up the people of each value of the columns `apart`."""
    layout, sets = decided.tally.layout, decided.by(apart)
    counts = Comparison.by(decided, (), apart=apart).counts
    sizes = _tidy(np.transpose([counts.people, counts.effective_people()]))
    found = [Profile(people=people, effective_people=effective) for people, effective in sizes]
    for column in layout.group:
        unknown = decided.people * (decided.by([column]).of_part < 0)
        (totals,) = _tidy([sets.totals(unknown)])
        for profile, people in zip(found, totals, strict=True):
            profile.groups[column] = GroupMix(people={}, unknown=people)
        groups = Comparison.by(decided, [column], apart=apart)
        (totals,) = _tidy([groups.counts.people])
        rows = zip(groups.blocks.set_of_row.tolist(), groups.labels, totals, strict=True)
        for place, label, people in rows:
            found[place].groups[column].people[label[column]] = people
    for name, standing, rule in (
        ("ineligible", INELIGIBLE, layout.eligible),
        ("unscored", UNSCORED, layout.unscored),
    ):
        if rule:
            is_ruled = decided.tally.standing(standing, NEITHER)[decided.ladders]
            (totals,) = _tidy([sets.totals(decided.people * is_ruled)])
            for profile, people in zip(found, totals, strict=True):
                profile.ruled[name] = people
    if bins:
        everybody, new = map(_tidy, map(sets.totals, _people_in_bins(decided.tally, bins)))
        for profile, in_bins, outside in zip(found, everybody, new, strict=True):
            outside = outside if any(outside) else []
            profile.scores = ScoreBins(edges=bins.edges, people=in_bins, new=outside)
    if layout.label is not None:
        for name, decisions in (("base_rate", slice(None)), ("ppv", slice(SELECTED, None))):
            cells = _tidy(counts.sums[PEOPLE][:, decisions].sum(axis=1))
            for profile, (negative, positive, blank) in zip(found, cells, strict=True):
                profile.outcomes[name] = OutcomeCounts(
                    positive=positive, negative=negative, blank=blank
                )
            if counts.is_weighted:
                cells = _tidy(counts.sums[WEIGHT_SQUARED][:, decisions].sum(axis=1))
                for profile, (negative, positive, _) in zip(found, cells, strict=True):
                    profile.outcomes[name].squares = positive, negative
    return found


def _tidy(rows: Iterable[Floats]) -> list[list[float]]:
    """Round, because the last digits of a sum of fractions depend on its order."""
    return [
        [int_if_whole(n if n.is_integer() else rounded_sum(n)) for n in row.tolist()]
        for row in rows
    ]


def _people_in_bins(tally: Tally, bins: ScoreBins) -> tuple[Floats, Floats]:
    """Return each ladder's people in each bin, and those of them that the bins do not hold.

    A level of a binned ladder goes where its middle lies.
    """
    packed, levels = tally.packed, tally.packed.levels
    edges = np.array(list(map(Scale(float32=tally.float32).boundary, bins.edges)))
    lows, highs = np.array(bins.held or [(-math.inf, math.inf)]).T
    lows = lows - _SAME_SCORE * abs(lows)
    highs = np.nextafter(highs + _SAME_SCORE * abs(highs), np.inf)
    cuts = np.unique(np.r_[-math.inf, edges, lows, highs])
    middles = levels.score if levels.top is None else levels.score / 2 + levels.top / 2
    below = [
        packed.count_below(middles, np.full(len(packed), cut), inclusive=False) for cut in cuts
    ]
    starts = packed.starts[:, None] + np.transpose(below)
    between = run_sums(levels.people, starts.ravel()).sum(axis=0).reshape(starts.shape)
    is_new = lows.searchsorted(cuts, "right") == highs.searchsorted(cuts, "right")
    in_bin = np.eye(len(edges) + 1)[edges.searchsorted(cuts, "right")]
    return between @ in_bin, between * is_new * tally.has_score[:, None] @ in_bin


def first_periods(sizes: Sequence[float]) -> range:
    """Return the first period, as a baseline. A few stray early rows join the one after them."""
    reached = np.cumsum(sizes)
    start = int(reached.searchsorted(0, "right")) % len(sizes)
    after = int(reached.searchsorted(_MOST_STRAYS, "right"))
    are_strays = start < after < len(sizes) and reached[after - 1] < sizes[after] / 10
    return range(start, (after if are_strays else start) + 1)


class Totals(NamedTuple):
    """Some counts of people. Survey weights are taken to vary among them as among everybody."""

    people: Floats
    worth: float  # One person holds as much information as so many unweighted ones.

    def sample(self, people: Floats) -> Histogram:
        return Histogram.of(people.tolist(), self.worth)


@dataclass(frozen=True)
class History:
    """The profile of each period with people, and the baseline that a policy holds, if any."""

    names: Sequence[str]
    profiles: Sequence[Profile]
    stored: Profile | None = None
    replicates: Floats | None = None  # Where people repeat, these are each period's rows.


class Series:
    """Some counts of each period, and the same counts of the baseline."""

    def __init__(
        self,
        history: History,
        counts: Callable[[Profile], Sequence[float]],
        *,
        is_stored: bool,
        size: Callable[[Profile], float] = lambda profile: profile.people,
    ) -> None:
        def row(profile: Profile) -> list[float]:
            squares = profile.people * (profile.people / profile.effective_people)
            return [profile.people, squares, *counts(profile)]

        self._rows = np.array(list(map(row, history.profiles)), np.float64)
        self._replicates = history.replicates
        if history.stored and is_stored:
            self.first, self.baseline = range(0), self._counts(np.array(row(history.stored)))
        else:
            # With survey weights, what matters is the information that the people hold.
            worth = self._rows[:, 0] / self._rows[:, 1]
            self.first = first_periods((worth * list(map(size, history.profiles))).tolist())
            self.baseline = self.pooled(self.first)

    def pooled(self, window: range) -> Totals:
        row = self._rows[window.start : window.stop].sum(axis=0)
        if self._replicates is not None:  # The same people may come again in each period.
            squares = squared_shares(self._replicates[window.start : window.stop].sum(axis=0))
            row[1] = max(row[1], squares * row[0] ** 2)
        return self._counts(row)

    @staticmethod
    def _counts(row: Floats) -> Totals:
        return Totals(row[2:], float(row[0] / row[1]))


class Outcomes(NamedTuple):
    """The outcomes of some people, and the sums of their squared weights."""

    positive: float
    negative: float
    blank: float
    positive_squares: float
    negative_squares: float
    worth: float  # This is as in `Totals`.
    repeated: bool  # People have several rows, which `worth` allows for.

    @property
    def known(self) -> float:
        return self.positive + self.negative

    def unusual_blanks(self, usual: "Outcomes") -> float:
        """Return the blanks beyond the usual share, unless chance could account for them."""
        if not (self.blank and usual.blank):
            return self.blank
        excess = self.blank - usual.blank * (self.known + self.blank) / (usual.known + usual.blank)
        if excess <= 0:
            return 0.0
        sides = (Histogram.of([side.known, side.blank], side.worth) for side in (usual, self))
        return excess if same_distribution(*sides) < _CHANCE else 0.0

    def differ_in_blanks(self, other: "Outcomes") -> bool:
        return bool(self.unusual_blanks(other) or other.unusual_blanks(self))

    def worth_beside(self, other: "Outcomes") -> float:
        """Return a person's worth in the share of positives. Weights often follow the outcome."""
        positive, negative, _, positive_squares, negative_squares, *_ = map(add, self, other)
        if not (positive and negative):
            return self.worth
        weight = negative * positive_squares / positive + positive * negative_squares / negative
        if self.repeated:  # The two sides may differ in how often their people come again.
            return float(self.worth * (positive_squares + negative_squares) / weight)
        return float((positive + negative) / weight)


class OutcomeSeries(Series):
    """The outcomes of everybody for `base_rate`, the selected for `ppv`, or the rest for `npv`."""

    def __init__(self, history: History, name: str) -> None:
        def listed(found: OutcomeCounts, weight: float) -> Floats:
            squares = found.squares or (found.positive * weight, found.negative * weight)
            return np.array([found.positive, found.negative, found.blank, *squares], np.float64)

        def counts(profile: Profile) -> list[float]:
            weight = profile.people / profile.effective_people
            everybody, selected = (
                listed(profile.outcomes[key], weight) for key in ("base_rate", "ppv")
            )
            rest = np.maximum(everybody - selected, 0)
            return list({"base_rate": everybody, "ppv": selected, "npv": rest}[name])

        def known(profile: Profile) -> float:
            return profile.outcomes["base_rate"].known

        is_stored = bool(history.stored and history.stored.outcomes)
        super().__init__(history, counts, is_stored=is_stored, size=known)
        self.usual = self._outcomes(self.baseline)

    def outcomes(self, window: range) -> Outcomes:
        return self._outcomes(self.pooled(window))

    def _outcomes(self, totals: Totals) -> Outcomes:
        return Outcomes._make([*totals.people.tolist(), totals.worth, self._replicates is not None])


class Movement(NamedTuple):
    before: Histogram
    after: Histogram
    shift: Shift

    @property
    def psi(self) -> float:
        return psi(self.before, self.after)

    @property
    def matters(self) -> bool:
        return self.shift.doubled or self.psi >= PSI_THAT_MATTERS


class Drift(Watch):
    """An alarm needs a size that matters as well as evidence."""

    kind: AlarmKind
    error_rate: float  # Each test may spend this.

    def __init__(self, name: str, history: History, series: Series) -> None:
        self.series, self.earliest = series, series.first.stop
        self.watched = Watched(kind=self.kind, name=name, limit=PSI_THAT_MATTERS)
        if series.first:
            self.watched.baseline = history.names[series.first[-1]]
        if len(series.first) > 1:
            self.watched.baseline_from = history.names[series.first[0]]

    @abstractmethod
    def compared(self, window: range) -> Movement | None:
        """Set the periods, pooled, against the baseline."""

    def describe(self, period: PeriodSlice, place: int) -> None:
        """Write down how far one period alone is from the baseline."""

    def psi(self, period: int) -> float:
        movement = self.compared(alone(period))
        return movement.psi if movement else 0.0

    def test(self, window: range) -> Alarm | None:
        movement = self.compared(window)
        if movement is None or not movement.matters:
            return None
        p_value = same_distribution(movement.before, movement.after)
        if p_value >= self.error_rate:
            return None
        return self.alarm(movement.psi, shift=movement.shift, p_value=p_value)

    def recovered(self, recent: range, raised: Raised) -> bool:
        movement = self.compared(recent)
        return movement is None or not movement.matters

    def unproven(self, period: int) -> float | None:
        size = self.psi(period)
        return size if size >= PSI_THAT_MATTERS else None


class ScoreDrift(Drift):
    """Scores that the baseline does not hold have a bin of their own, unless they are a few."""

    kind = "scores"

    def __init__(self, name: str, history: History, edges: Sequence[float]) -> None:
        def counts(profile: Profile) -> list[float]:
            bins = profile.scores or ScoreBins(edges=[], people=[])
            return [*bins.people, *(bins.new or [0] * len(bins.people))]

        is_stored = bool(history.stored and history.stored.scores)
        super().__init__(name, history, Series(history, counts, is_stored=is_stored))
        self.edges = edges

    def describe(self, period: PeriodSlice, place: int) -> None:
        period.psi = self.psi(place)

    def compared(self, window: range) -> Movement | None:
        if not self.edges:
            return None
        baseline, pooled = self.series.baseline, self.series.pooled(window)
        (old, _), (now, new) = baseline.people.reshape(2, -1), pooled.people.reshape(2, -1)
        before, after = (side[::-1].cumsum()[-2::-1] / side.sum() for side in (old, now))
        at = int(np.abs(after - before).argmax())
        shift = Shift(before=float(before[at]), after=float(after[at]), edge=self.edges[at])
        if new.any():
            within = np.maximum(now - new, 0)
            held = baseline.sample(np.r_[old.sum(), 0])
            if same_distribution(held, pooled.sample(np.r_[within.sum(), new.sum()])) < _CHANCE:
                share = float(new.sum() / now.sum())
                if share > abs(shift.after - shift.before) + 1e-9:
                    shift = Shift(before=0.0, after=share, new_scores=True)
                old, now = np.append(old, 0), np.append(within, new.sum())
        return Movement(baseline.sample(old), pooled.sample(now), shift)


class GroupDrift(Drift):
    """People of unknown group count as a group."""

    kind = "groups"

    def __init__(self, column: str, history: History) -> None:
        stored = history.stored.groups.get(column) if history.stored else None
        mixes = [profile.groups[column] for profile in history.profiles]
        met = dict.fromkeys(name for mix in filter(None, [*mixes, stored]) for name in mix.people)
        spelt = {fold(name): name for name in reversed(met)}
        self.groups = [None, *(spelt[folded] for folded in sorted(spelt))]
        place = {name: self.groups.index(spelt[fold(name)]) for name in met}

        def counts(profile: Profile) -> list[float]:
            row = [profile.groups[column].unknown] + [0] * len(spelt)
            for name, people in profile.groups[column].people.items():
                row[place[name]] += people
            return row

        super().__init__(column, history, Series(history, counts, is_stored=stored is not None))

    def describe(self, period: PeriodSlice, place: int) -> None:
        period.group_psi[self.watched.name] = self.psi(place)

    def compared(self, window: range) -> Movement | None:
        baseline, pooled = self.series.baseline, self.series.pooled(window)
        # Small groups stand together, so that the test joins them with each other.
        order = np.argsort(-baseline.people - pooled.people, kind="stable")
        before, after = baseline.people[order], pooled.people[order]
        old, new = before / before.sum(), after / after.sum()
        # Of two groups that moved alike, name the one whose share changed by the larger factor.
        at = int(((new - old) ** 2 / np.maximum(new + old, 1e-300)).argmax())
        shift = Shift(before=float(old[at]), after=float(new[at]), group=self.groups[order[at]])
        return Movement(baseline.sample(before), pooled.sample(after), shift)


class OutcomeDrift(Drift):
    """Blanks beyond the usual share are filled in against the alarm, so they cannot cause it."""

    kind = "outcomes"
    series: OutcomeSeries

    def __init__(self, name: str, history: History) -> None:
        super().__init__(name, history, OutcomeSeries(history, name))
        if self.series.usual.known:
            self.watched.baseline_rate = self.series.usual.positive / self.series.usual.known

    def describe(self, period: PeriodSlice, place: int) -> None:
        if self.series.outcomes(alone(place)).unusual_blanks(self.series.usual):
            period.outcomes_late = True

    def _shares(self, window: range) -> "tuple[_Share | None, _Share | None]":
        usual, pooled = self.series.usual, self.series.outcomes(window)
        return _Share.of(usual, pooled), _Share.of(pooled, usual)

    def compared(self, window: range) -> Movement | None:
        old, new = self._shares(window)
        if old is None or new is None:
            return None
        if old.most < new.least:
            return _movement(old, old.most, new, new.least)
        return _movement(old, old.least, new, new.most) if new.most < old.least else None

    def recovered(self, recent: range, raised: Raised) -> bool:
        """Blanks are no sign of recovery, so here they are filled in for the alarm."""
        (old, new), shift = self._shares(recent), raised.alarm.shift
        if shift is None or old is None or new is None:
            return False
        rose = shift.after > shift.before
        after = max(new.most, shift.before) if rose else min(new.least, shift.before)
        movement = _movement(old, shift.before, new, after)
        if movement.matters or not shift.doubled:
            return not movement.matters
        # A few periods often hold few rare outcomes by chance, so the fall must be clear.
        _, then = self._shares(raised.window)
        return then is not None and same_distribution(then.at(shift.after), movement.after) < 0.05

    def lacks_outcomes(self, recent: range, raised: Raised) -> bool:
        pooled, evidence = map(self.series.outcomes, (recent, raised.window))
        return not pooled.known or pooled.unusual_blanks(evidence) > 0

    def unproven(self, period: int) -> None:
        return None


class _Share(NamedTuple):
    """The least and most that the share of positive outcomes could be."""

    least: float
    most: float
    size: float
    among_known: bool  # The usual blanks were left out.

    @classmethod
    def of(cls, outcomes: Outcomes, other: Outcomes) -> "_Share | None":
        blank = outcomes.unusual_blanks(other)
        people = outcomes.known + blank
        if not people:
            return None
        least, most = outcomes.positive / people, min((outcomes.positive + blank) / people, 1)
        return cls(least, most, people * outcomes.worth_beside(other), blank < outcomes.blank)

    def at(self, share: float) -> Histogram:
        return Histogram([share, 1 - share], self.size)


def _movement(old: _Share, before: float, new: _Share, after: float) -> Movement:
    shift = Shift(before=before, after=after, among_known=old.among_known or new.among_known)
    shift.bounded = old.least < old.most or new.least < new.most
    movement = Movement(old.at(before), new.at(after), shift)
    rare_before, rare_after = (before, after) if after > before else (1 - before, 1 - after)
    if after != before and not movement.matters:
        shift.doubled = bool(Limit("min", 2 * rare_before).keeps(rare_after))
    return movement


class ShareDrift(Drift):
    """This watches the share of the people whom staff or a rule decide in place of the score."""

    def __init__(self, name: str, history: History) -> None:
        def counts(profile: Profile) -> list[float]:
            people = profile.people_who_are(name) or 0
            return [people, max(profile.people - people, 0)]

        self.kind = "overrides" if name == OVERRIDDEN else "rules"
        is_stored = bool(history.stored and name in history.stored.ruled)
        super().__init__(name, history, Series(history, counts, is_stored=is_stored))
        self.watched.baseline_rate = self._share(self.series.baseline).least

    @staticmethod
    def _share(totals: Totals) -> _Share:
        (share, _), size = totals.sample(totals.people)
        return _Share(share, share, size, among_known=False)

    def compared(self, window: range) -> Movement:
        old, new = self._share(self.series.baseline), self._share(self.series.pooled(window))
        return _movement(old, old.least, new, new.least)


def drift_watches(
    layout: Layout, history: History, edges: Sequence[float], confidence: float
) -> list[Drift]:
    """All drift shares one error rate."""
    drifts: list[Drift] = []
    if layout.score is not None:
        drifts.append(ScoreDrift(layout.score, history, edges))
    drifts += [OutcomeDrift(name, history) for name in history.profiles[0].outcomes]
    drifts += [GroupDrift(column, history) for column in layout.group]
    if history.profiles[0].overridden is not None:
        drifts.append(ShareDrift(OVERRIDDEN, history))
    drifts += [ShareDrift(name, history) for name in history.profiles[0].ruled]
    for drift in drifts:
        drift.error_rate = error_rate_of_one_test(confidence, len(drifts))
    return drifts
