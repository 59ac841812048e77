"""Measure each row's scores: the area under the ROC curve, KS, average precision, calibration."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from faircut.core.arrays import (
    CACHED_ELEMENTS,
    Bools,
    Floats,
    Ints,
    divide,
    map_threads,
    runs,
    stable_order,
)
from faircut.core.counts.ladder import (
    FEWEST_PEOPLE,
    KNOWN,
    PEOPLE,
    POSITIVE,
    WEIGHT_SQUARED,
    Ladder,
    merge,
)
from faircut.core.counts.packed import KeyCodes, PackedLadders
from faircut.core.counts.replicates import REPLICATES
from faircut.core.counts.tally import Tally
from faircut.core.membership import Member
from faircut.core.rates import AGAINST_BACKGROUND, REFUSED, SELECTED
from faircut.core.scopes import MOST_GROUPS
from faircut.measure.calibration import SUMS_SHAPE, TOTALS, Calibrator, ScoreMetric
from faircut.measure.intervals import kish_size, mean_design_effect
from faircut.measure.slope import Levels, calibration_slopes

_PIECE = 1 << 17  # This many levels are worked on together, and fit in the processor's cache.
_SAMPLES_IN_PIECE = 64
_SHORT_ROW = 4_000  # A longer row is measured more quickly by itself.
_ENOUGH_OUT_OF_ORDER = 10
_STEPS = 2.0**31 - 2  # A step and a mark fill 32 bits.
_NARROWEST = 1e-290  # Dividing the steps by less would overflow.
_Piece: TypeAlias = list[tuple[Ladder, slice]]  # These levels of these ladders lie in one range.
_ROUNDING = 1e-12
_FIGURES = 9  # `_ranked` gives so many.


@dataclass(frozen=True, eq=False)
class RowScores:
    """These are the scores of some rows. A row is a pool of ladders, or a share of one."""

    tally: Tally
    reverse: bool
    ladders: Ints  # These are positions in the tally, and `pool_of` gives the pool of each.
    pool_of: Ints
    pools: Ints  # This is the pool of each row.
    members: Sequence[Member | None]  # This is empty unless the groups are a membership's.
    people: Floats  # The axes of these two are the row, the decision and the outcome.
    squares: Floats | None
    _merged: dict[int, Ladder] = field(default_factory=dict)

    @cached_property
    def _pool_count(self) -> int:
        return int(max(self.pool_of.max(initial=-1), self.pools.max(initial=-1))) + 1

    @cached_property
    def _by_pool(self) -> tuple[Ints, Ints]:
        """Return the ladders in order of pool, and where each pool begins and the last ends."""
        order = stable_order(self.pool_of)
        return self.ladders[order], self.pool_of[order].searchsorted(
            np.arange(self._pool_count + 1)
        )

    @cached_property
    def _merges(self) -> bool:
        return self.tally.binned or self.tally.packed.is_many(self.ladders)

    def ladders_of(self, row: int) -> list[Ladder]:
        """Return the ladders of a row. If they are binned, or many and short, they are merged."""
        (ladders, starts), pool, packed = self._by_pool, self.pools[row], self.tally.packed
        own = ladders[starts[pool] : starts[pool + 1]]
        if len(own) and self._merges:
            if pool not in self._merged:
                self._merged[pool] = packed.merged(own)
            found = [self._merged[pool]]
        else:
            found = list(map(packed.ladder, own.tolist()))
        if self.members and (member := self.members[row]):
            return list(filter(len, (ladder.remembered(Member.ladder, member) for ladder in found)))
        return found

    @cached_property
    def calibrator(self) -> Calibrator:
        return Calibrator(self.tally.scored, self.reverse)

    @cached_property
    def _sizes(self) -> Ints:
        """Return the number of levels in each row's pool."""
        lengths = self.tally.packed.lengths[self.ladders]
        return np.bincount(self.pool_of, lengths, self._pool_count)[self.pools].astype(np.intp)

    @cached_property
    def _is_short(self) -> Bools:
        """Short rows are measured together in batches, and the others one by one."""
        can_pack = not (self.members or self.tally.binned)
        return np.asarray((self._sizes > 0) & (self._sizes <= _SHORT_ROW) & can_pack)

    @cached_property
    def _long_rows(self) -> dict[int, list[Ladder]]:
        rows = np.flatnonzero(~self._is_short).tolist()
        return {row: _known(self.ladders_of(row)) for row in rows}

    @cached_property
    def _batches(self) -> list[PackedLadders]:
        """Return the known outcomes of the short rows. The key of each ladder is its row."""
        (ladders, starts), packed = self._by_pool, self.tally.packed

        def batch(rows: Ints) -> PackedLadders:
            pools = self.pools[rows]
            counts = starts[pools + 1] - starts[pools]
            taken = packed.take(ladders[runs(starts[pools], counts)])
            sums = taken.levels.sums
            sums = {key: sums[key][KNOWN] for key in (PEOPLE, WEIGHT_SQUARED) if key in sums}
            known = replace(taken, levels=Ladder(taken.levels.score, sums))
            pooled = known.pooled(KeyCodes.numbered(rows), np.arange(len(rows)).repeat(counts))
            return pooled.keeping(pooled.levels) if self.tally.has_blanks else pooled

        return list(filter(len, map(batch, self._in_batches(np.flatnonzero(self._is_short)))))

    def _in_batches(self, rows: Ints) -> list[Ints]:
        """Put rows together until their levels fill the processor's cache."""
        batch = self._sizes[rows].cumsum() // CACHED_ELEMENTS
        return np.split(rows, np.flatnonzero(batch[1:] > batch[:-1]) + 1) if len(rows) else []

    def _fill_short_rows(self, found: Floats, measure: Callable[[PackedLadders], Floats]) -> None:
        """The last axis of the figures is the row."""

        def fill(batch: PackedLadders) -> None:
            found[..., batch.key_codes.codes[0]] = measure(batch)

        map_threads(fill, self._batches, sum(len(batch.levels) for batch in self._batches))

    @cached_property
    def calibration(self) -> Floats:
        """Return the calibrator's sums, with a last axis for the row."""
        return self._calibrated(SUMS_SHAPE, lambda sums: sums)

    def _calibrated(self, shape: tuple[int, ...], finish: Callable[[Floats], Floats]) -> Floats:
        found, calibrator = np.zeros((*shape, len(self.pools))), self.calibrator
        self._fill_short_rows(found, lambda batch: finish(calibrator.sums_of_each(batch)))
        if long := self._long_rows:
            each = list(map(calibrator.sums, long.values()))
            found[..., list(long)] = finish(np.stack(each, axis=-1))
        return found

    def metric(self, name: str) -> ScoreMetric:
        if name == "calibration_slope":
            return self._slope()
        if name in AGAINST_BACKGROUND:
            return self._against_background(AGAINST_BACKGROUND[name])
        return (self._ranking if name in ("auc", "ks", "average_precision") else self._errors)[name]

    def _against_background(self, outcome: int) -> ScoreMetric:
        """Return the AUC of each row's people of one outcome and all others of the other."""
        whole = self.tally.scored.overall.known()
        figures = np.zeros((_FIGURES, len(self.pools)))
        people, squares = np.zeros((2, 2, len(self.pools)))

        def mixed(ladders: Sequence[Ladder], key: str) -> Floats:
            own, everybody = np.zeros((2, len(whole))), whole.sums.get(key, whole.people)
            for ladder in ladders:
                levels = whole.score.searchsorted(ladder.score, "right") - 1
                for side, sums in zip(own, ladder.sums.get(key, ladder.people), strict=True):
                    side += np.bincount(levels, sums, len(whole))
            others = everybody[1 - outcome] - own[1 - outcome]
            own[1 - outcome] = others * (others > _ROUNDING * everybody[1 - outcome])
            return own

        for row in range(len(self.pools)):
            ladders = _known(self.ladders_of(row))
            ladder = Ladder(whole.score, {PEOPLE: mixed(ladders, PEOPLE)}, whole.top)
            people[:, row] = ladder.people.sum(axis=1)
            squares[:, row] = mixed(ladders, WEIGHT_SQUARED).sum(axis=1)
            if people[:, row].all():
                ladder = ladder.take(np.flatnonzero(ladder.people.any(axis=0)))
                figures[:, row] = _ranked([ladder], self.reverse, people[:, row])
        sizes = kish_size(people, squares) / self.design_effect
        return _metrics(figures, people, sizes, self.tally.binned)["auc"]

    def _slope(self) -> ScoreMetric:
        def of_short_rows(batch: PackedLadders) -> Floats:
            return calibration_slopes(Levels.of(batch.levels), batch.starts)

        def fill_long_rows(rows: Ints) -> None:
            each = [Levels.of_row(self._long_rows[row]) for row in rows.tolist()]
            starts = np.cumsum([0, *(len(levels.score) for levels in each[:-1])])
            found[:, rows] = calibration_slopes(Levels.joined(each), starts)

        found = np.full((3, len(self.pools)), np.nan)
        self._fill_short_rows(found, of_short_rows)
        long = np.array([row for row, ladders in self._long_rows.items() if ladders], np.intp)
        map_threads(fill_long_rows, self._in_batches(long), int(self._sizes[long].sum()))
        slope, error, moved = found
        return ScoreMetric(
            -slope if self.reverse else slope,
            error * self.design_effect**0.5,
            binning_error=moved if self.tally.binned else None,
            least=-math.inf,
            most=math.inf,
        )

    @cached_property
    def design_effect(self) -> Floats:
        """Return the worst that repeated people do to each row's outcomes, or to either's ranks."""
        packed, found = self.tally.packed, self.tally.packed.levels.replicates
        if found is None:
            return np.ones(len(self.pools))
        starts = found.level.searchsorted(packed.starts[self.ladders])
        lengths = found.level.searchsorted((packed.starts + packed.lengths)[self.ladders]) - starts
        entries, pools = runs(starts, lengths), self._pool_count
        slots = self.pool_of.repeat(lengths) * REPLICATES + found.replicate[entries]
        score = packed.levels.score[found.level]
        steps = np.unique(np.quantile(score, np.linspace(0, 1, 33), method="lower"))
        rank = steps.searchsorted(score[entries])

        def summed(values: Floats) -> Floats:
            sums = [np.bincount(slots, row, pools * REPLICATES) for row in values]
            return np.reshape(sums, (len(values), pools, REPLICATES))

        own = found.sums[PEOPLE][:, entries]
        people, first, second = (summed(own * rank**power) for power in range(3))
        # The mean of the outcomes is taken in the same way as those of the ranks.
        first, second = (np.vstack([sums, people[POSITIVE][None]]) for sums in (first, second))
        people = np.vstack([people, people[KNOWN].sum(axis=0)[None]])
        rows = people.sum(axis=2)
        spread = divide(second.sum(axis=2), rows) - divide(first.sum(axis=2), rows) ** 2
        if WEIGHT_SQUARED in found.sums:
            squares = summed(found.sums[WEIGHT_SQUARED][:, entries]).sum(axis=2)
            rows = kish_size(rows, np.vstack([squares, squares[KNOWN].sum(axis=0)]))
        effects = mean_design_effect(first, people, spread, rows)
        return np.asarray(effects.max(axis=0, where=spread > 0, initial=1)[self.pools])

    @cached_property
    def _errors(self) -> dict[str, ScoreMetric]:
        if len(self.pools) > MOST_GROUPS:  # So many rows get no curves, and keep no ranges.
            totals = self._calibrated((TOTALS,), self.calibrator.over_ranges)
        else:
            totals = self.calibrator.over_ranges(self.calibration)
        return self.calibrator.metrics(totals, self.design_effect)

    @cached_property
    def _ranking(self) -> dict[str, ScoreMetric]:
        people, figures = _by_outcome(self.people), np.zeros((_FIGURES, len(self.pools)))
        self._fill_short_rows(figures[:6], partial(_placement_sums_of_each, reverse=self.reverse))
        for row, ladders in self._long_rows.items():
            if people[POSITIVE, row]:
                figures[:, row] = _ranked(ladders, self.reverse, people[:, row])
        squares = None if self.squares is None else _by_outcome(self.squares)
        sizes = kish_size(people, squares) / self.design_effect
        return _metrics(figures, people, sizes, self.tally.binned)


def _known(ladders: Sequence[Ladder]) -> list[Ladder]:
    return list(filter(len, map(Ladder.known, ladders)))


def _by_outcome(sums: Floats) -> Floats:
    return np.asarray(sums[:, REFUSED, KNOWN] + sums[:, SELECTED, KNOWN]).T


def _ranked(ladders: Sequence[Ladder], reverse: bool, outcomes: Floats) -> list[float]:
    sums = _placement_sums(ladders, reverse, tuple(outcomes.tolist()))
    return [*sums, *_binning_errors(ladders[0], reverse)]


def _metrics(
    figures: Floats, people: Floats, sizes: Floats, binned: bool
) -> dict[str, ScoreMetric]:
    """`people` and their effective `sizes` have a row for each outcome."""
    above, squared, (precisions, widest) = figures[:2], figures[2:4], figures[4:6]
    auc_error, ks_error, precision_error = figures[6:] if binned else [None] * 3
    pairs = people[0] * people[1]
    means = divide(above, pairs)
    auc = np.minimum(means[0], 1.0)
    spreads = np.maximum(divide(divide(squared, pairs), people[::-1]) - means**2, 0)
    delong = np.sqrt(np.where(sizes >= 2, divide(spreads, sizes - 1), 0).sum(axis=0))
    # DeLong's variance shrinks to nothing when few people are ranked out of order. The interval
    # then also holds that of a share with the Mann-Whitney variance.
    few = sizes.min(axis=0) * np.minimum(auc, 1 - auc) < _ENOUGH_OUT_OF_ORDER
    auc_trials = np.where(few, 3 * sizes[0] * sizes[1] / (sizes.sum(axis=0) + 1), np.nan)
    # This is the most error that the gap at one threshold can have. The widest of many gaps is too
    # wide, and one more of it below covers Kolmogorov's band, which holds at every threshold.
    error = np.sqrt(divide(1, sizes).sum(axis=0)) / 2
    ks = np.where(pairs > 0, np.minimum(widest, 1.0), np.nan)
    # A few positives say less about average precision than as many trials say about a share.
    trials = sizes[1] ** 2 / (sizes[1] + 5)
    precision = np.minimum(divide(precisions, people[1]), 1.0)
    return {
        "auc": ScoreMetric(auc, delong, trials=auc_trials, binning_error=auc_error),
        "ks": ScoreMetric(ks, error, bias=error, binning_error=ks_error),
        "average_precision": ScoreMetric(precision, trials=trials, binning_error=precision_error),
    }


def _placement_sums_of_each(packed: PackedLadders, reverse: bool) -> Floats:
    """Return the figures of `_placement_sums` for each of many short ladders."""
    people = packed.levels.people
    reached = packed.running_totals(people, from_top=not reverse)
    shares = reached / np.maximum(packed.totals(people), FEWEST_PEOPLE).repeat(packed.lengths, 1)
    widest = np.maximum.reduceat(abs(shares[1] - shares[0]), packed.starts)
    others = (reached - 0.5 * people)[::-1]
    above = people * others
    terms = above, above * others, reached[1] / (reached[0] + reached[1]) * people[1]
    return np.vstack([*map(packed.totals, terms), widest])


def _placement_sums(
    ladders: Sequence[Ladder], reverse: bool, outcomes: tuple[float, float]
) -> list[float]:
    """Return five sums over the people, and the widest gap between TPR and FPR.

    The first two count, for each outcome, the people of the other outcome who rank above. The
    next two are the same squared, and the last is the precision at each positive.
    """
    pieces = _pieces(ladders)[:: 1 if reverse else -1]
    above, size = np.zeros((len(pieces), 2, 1)), sum(map(len, ladders))
    if len(pieces) > 1:
        above[1:, :, 0] = np.cumsum(map_threads(_people_in, pieces[:-1], size), axis=0)

    def work(position: int) -> list[float]:
        piece = pieces[position]
        if (ranked := _ranked_individuals(piece)) is not None:
            ranked = ranked if reverse else ranked[::-1].copy()
            return _individual_sums(ranked, above[position, :, 0].tolist(), outcomes)
        parts = [Ladder(whole.score[run], {PEOPLE: whole.people[:, run]}) for whole, run in piece]
        people = merge(parts).people
        reached, order = np.empty_like(people), slice(None, None, 1 if reverse else -1)
        for own, total in zip(people, reached, strict=True):  # With two axes, numpy blocks threads.
            np.cumsum(own[order], out=total[order])
        reached += above[position]
        precision = reached[1] / (reached[0] + reached[1])
        gaps = reached[1] / outcomes[1] - reached[0] / (outcomes[0] or 1)
        reached -= 0.5 * people  # A tie counts half.
        others = reached[::-1]
        weighted = people * others
        squared = np.einsum("ij,ij->i", weighted, others)
        sums = [*weighted.sum(axis=1), *squared, np.einsum("i,i", precision, people[1])]
        return [*sums, max(gaps.max(), -gaps.min())]

    parts = map_threads(work, range(len(pieces)), size)
    *columns, widest = zip(*parts, strict=True)
    return [*map(math.fsum, columns), float(max(widest))]


def _people_in(piece: _Piece) -> Floats:
    return np.asarray(sum(ladder.people_in(levels) for ladder, levels in piece))


def _ranked_individuals(piece: _Piece) -> Bools | None:
    """Return the outcomes by ascending score, if each person has a score of their own."""
    each = [ladder.outcomes[levels] for ladder, levels in piece if ladder.outcomes is not None]
    if len(each) < len(piece):
        return None
    if len(piece) == 1:
        return each[0]
    score = np.concatenate([ladder.score[levels] for ladder, levels in piece])
    return _marks_by_score(score, np.concatenate(each))


def _marks_by_score(score: Floats, marks: Bools) -> Bools | None:
    """Return the marks by ascending score, or None if two scores are equal.

    Keys of 32 bits sort twice as fast as scores. The few scores that share a key are sorted after.
    """
    low, high = float(score.min()), float(score.max())
    if not _NARROWEST < high - low < math.inf:
        return None
    steps = ((score - low) * (_STEPS / (high - low))).astype(np.int32).view(np.uint32)
    keys = steps << 1 | marks
    keys.sort()
    ranked = (keys.astype(np.uint8) & 1).view(np.bool_)
    keys >>= 1
    if len(shared := np.flatnonzero(keys[1:] == keys[:-1])):
        close = np.flatnonzero(np.isin(steps, keys[shared], kind="sort"))
        close = close[score[close].argsort()]
        if not np.diff(score[close]).all():
            return None
        ranked[np.union1d(shared, shared + 1)] = marks[close]
    return ranked


def _individual_sums(
    positive: Bools, above: Sequence[float], outcomes: tuple[float, float]
) -> list[float]:
    """Return the figures of `_placement_sums` for a run of people, from the positives' places."""
    places = np.flatnonzero(positive).astype(np.float64)
    count, negatives = len(places), len(positive) - len(places)
    earlier = np.arange(count, dtype=np.float64)
    passed = places - earlier  # These are the negatives of this run who rank above each positive.
    passed_sum, weighted = float(passed.sum()), float(np.einsum("i,i", passed, earlier))
    # Passing the positive that has k others above it adds 1 to the count of each later negative,
    # and 2k + 1 to its square.
    first = count * negatives - passed_sum
    second = count**2 * negatives - 2 * weighted - passed_sum
    passed += above[0]
    earlier += above[1] + 1
    places += sum(above) + 1
    gaps = earlier / outcomes[1] - passed * (1 / (outcomes[0] or 1))
    # The gap peaks just after a positive, and is lowest just before one or at the end of the run.
    last = (above[1] + count) / outcomes[1] - (above[0] + negatives) / (outcomes[0] or 1)
    widest = max(gaps.max(initial=0), 1 / outcomes[1] - gaps.min(initial=np.inf), abs(last))
    return [
        first + negatives * above[1],
        passed_sum + count * above[0],
        second + 2 * first * above[1] + negatives * above[1] ** 2,
        float(np.einsum("i,i", passed, passed)),
        float(np.divide(earlier, places, out=places).sum()),
        float(widest),
    ]


def _pieces(ladders: Sequence[Ladder]) -> list[_Piece]:
    """Cut the ladders at common scores, so that they can be merged a little at a time."""
    if sum(map(len, ladders)) <= _PIECE:
        return [[(ladder, slice(None)) for ladder in ladders]]
    step = _PIECE // _SAMPLES_IN_PIECE
    samples = np.sort(np.concatenate([ladder.score[step::step] for ladder in ladders]))
    every = max(_SAMPLES_IN_PIECE, 4 * len(ladders))
    cuts = samples[every::every]
    pieces: list[_Piece] = [[] for _ in range(len(cuts) + 1)]
    for ladder in ladders:
        ends = [0, *ladder.score.searchsorted(cuts).tolist(), len(ladder)]
        for piece, start, stop in zip(pieces, ends, ends[1:], strict=False):
            if start < stop:
                piece.append((ladder, slice(start, stop)))
    return [piece for piece in pieces if piece]


def _binning_errors(ladder: Ladder, reverse: bool) -> tuple[float, float, float]:
    """Bound how far the order of the people inside bins can move AUC, KS and average precision."""
    if ladder.top is None:
        return 0.0, 0.0, 0.0
    order = slice(None, None, 1 if reverse else -1)
    negative, positive = ladder.people[:, order]
    hidden: Floats = positive * (ladder.top > ladder.score)[order]
    found, selected = positive.cumsum(), (negative + positive).cumsum()
    found_before, selected_before = np.r_[0, found[:-1]], np.r_[0, selected[:-1]]
    # A positive's precision is at best that with the bin's positives first, and at worst that
    # of the positives above the bin against them and all the bin's negatives.
    tiny = np.finfo(float).tiny
    best = found / np.maximum(selected_before + positive, tiny)
    none_wrong = negative.cumsum() == 0
    worst = np.where(none_wrong, 1, found_before / np.maximum(selected_before + negative, tiny))
    reported = found / selected
    precision = max((hidden * (best - reported)).sum(), (hidden * (reported - worst)).sum(), 0)
    auc = (hidden * negative).sum() / 2 / max(negative.sum() * found[-1], tiny)
    shares = ladder.people / np.maximum(ladder.people.sum(axis=1, keepdims=True), tiny)
    ks = shares[:, ladder.top > ladder.score].max(initial=0) if negative.any() else 0
    return float(auc), float(ks), float(precision / found[-1])
