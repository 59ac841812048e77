"""Measure how well scores rank, by the area under the ROC curve, KS and average precision."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from faircut.core.arrays import Bools, Floats, map_threads
from faircut.core.counts.ladder import FEWEST_PEOPLE, KNOWN, PEOPLE, Ladder, merge
from faircut.core.counts.packed import PackedLadders
from faircut.measure.group_counts import GroupCounts, ScoreMetric, effective_size

_PIECE = 1 << 17  # This many levels are worked on together, and fit in the processor's cache.
_SAMPLES_IN_PIECE = 64
_ENOUGH_OUT_OF_ORDER = 10
_STEPS = 2.0**31 - 2  # A step and a mark fill 32 bits.
_NARROWEST = 1e-290  # Dividing the steps by less would overflow.
_UNDEFINED = dict.fromkeys(("auc", "ks", "average_precision"), ScoreMetric(math.nan))
_Piece: TypeAlias = list[tuple[Ladder, slice]]  # These levels of these ladders lie in one range.


def ranking_metrics(
    ladders: Sequence[Ladder], counts: GroupCounts, reverse: bool
) -> dict[str, ScoreMetric]:
    """Measure the people of all the ladders together, whose totals are those of `counts`."""
    negatives, positives = _outcomes(counts)
    if not positives:
        return dict(_UNDEFINED)
    if any(ladder.top is not None for ladder in ladders):
        ladders = [merge(ladders)]
    sums, widest = _placement_sums(ladders, reverse, (negatives, positives))
    return _metrics(sums, widest, counts, ladders[0], reverse)


def ranking_metrics_of_each(
    packed: PackedLadders, counts: Sequence[GroupCounts], reverse: bool
) -> list[dict[str, ScoreMetric]]:
    """Measure each of many short ladders alone. `counts` are of those with an outcome."""
    if packed.levels.top is not None:
        each = zip(packed.each, counts, strict=True)
        return [ranking_metrics([ladder.known()], one, reverse) for ladder, one in each]
    people = packed.levels.people[KNOWN]
    reached = packed.running_totals(people, from_top=not reverse)
    shares = reached / np.maximum(packed.totals(people), FEWEST_PEOPLE)[:, packed.owners]
    widest = np.maximum.reduceat(abs(shares[1] - shares[0]), packed.starts).tolist()
    precision = reached[1] / np.maximum(reached.sum(axis=0), FEWEST_PEOPLE)
    others = (reached - 0.5 * people)[::-1]
    terms = np.vstack([people * others, people * others**2, precision * people[1]])
    return [
        _metrics(sums, gap, one, packed.levels, reverse) if _outcomes(one)[1] else dict(_UNDEFINED)
        for sums, gap, one in zip(packed.totals(terms).T.tolist(), widest, counts, strict=True)
    ]


def _outcomes(counts: GroupCounts) -> tuple[float, float]:
    return counts.cells.fp + counts.cells.tn, counts.cells.tp + counts.cells.fn


def _metrics(
    sums: Sequence[float], widest: float, counts: GroupCounts, ladder: Ladder, reverse: bool
) -> dict[str, ScoreMetric]:
    """The ladder is needed only if it is binned, to bound the error that the bins make."""
    (negatives, positives), squares = _outcomes(counts), counts.squares
    sizes = [negatives, positives]
    if squares is not None:
        by_outcome = np.array([squares.fp + squares.tn, squares.tp + squares.fn])
        sizes = effective_size(np.array(sizes), by_outcome).tolist()
    precision = min(sums[4] / positives, 1.0)
    auc = _delong(sums, (negatives, positives), sizes) if negatives else ScoreMetric(math.nan)
    auc_error, precision_error = _binning_errors(ladder, reverse)
    # A few positives say less about average precision than as many trials say about a share.
    trials = sizes[1] ** 2 / (sizes[1] + 5)
    return {
        "auc": auc._replace(binning_error=auc_error),
        "ks": _ks(widest, sizes, ladder) if negatives else ScoreMetric(math.nan),
        "average_precision": ScoreMetric(precision, trials=trials, binning_error=precision_error),
    }


def _ks(widest: float, sizes: Sequence[float], ladder: Ladder) -> ScoreMetric:
    """The interval reaches further down than up, since the widest of many gaps is too wide.

    `error` is the most that the gap at one threshold can have. One more of it below covers
    Kolmogorov's band, which holds at every threshold.
    """
    error = math.sqrt(1 / sizes[0] + 1 / sizes[1]) / 2
    hidden = 0.0
    if ladder.top is not None:
        shares = ladder.people / ladder.people.sum(axis=1, keepdims=True)
        hidden = float(shares[:, ladder.top > ladder.score].max(initial=0))
    return ScoreMetric(min(widest, 1.0), error, bias=error, binning_error=hidden)


def _delong(
    sums: Sequence[float], totals: tuple[float, float], sizes: Sequence[float]
) -> ScoreMetric:
    pairs = totals[0] * totals[1]
    auc = min(sums[0] / pairs, 1.0)
    variance = 0.0
    for outcome, size in enumerate(sizes):
        mean, square = sums[outcome] / pairs, sums[2 + outcome] / pairs / totals[1 - outcome]
        variance += max(square - mean * mean, 0) / (size - 1) if size >= 2 else 0
    # DeLong's variance shrinks to nothing when few people are ranked out of order. The interval
    # then also holds that of a share with the Mann-Whitney variance.
    few = min(sizes) * min(auc, 1 - auc) < _ENOUGH_OUT_OF_ORDER
    trials = 3 * sizes[0] * sizes[1] / (sum(sizes) + 1) if few else math.nan
    return ScoreMetric(auc, math.sqrt(variance), trials=trials)


def _placement_sums(
    ladders: Sequence[Ladder], reverse: bool, outcomes: tuple[float, float]
) -> tuple[list[float], float]:
    """Return five sums over the people, and the widest gap between TPR and FPR.

    The first two count, for each outcome, the people of the other outcome who rank above. The
    next two are the same squared, and the last is the precision at each positive.
    """
    pieces = _pieces(ladders)[:: 1 if reverse else -1]
    above = np.zeros((len(pieces), 2, 1))
    for position, piece in enumerate(pieces[:-1]):
        totals = sum(ladder.people_in(levels)[:, None] for ladder, levels in piece)
        above[position + 1] = above[position] + totals

    def work(position: int) -> list[float]:
        piece = pieces[position]
        if (ranked := _ranked_individuals(piece)) is not None:
            ranked = ranked if reverse else ranked[::-1].copy()
            return _individual_sums(ranked, above[position, :, 0].tolist(), outcomes)
        parts = [Ladder(it.score[levels], {PEOPLE: it.people[:, levels]}) for it, levels in piece]
        people = merge(parts).people
        people = people if reverse else people[:, ::-1].copy()
        reached = people.cumsum(axis=1)
        reached += above[position]
        precision = reached[1] / (reached[0] + reached[1])
        gaps = reached[1] / outcomes[1] - reached[0] / (outcomes[0] or 1)
        reached -= 0.5 * people  # A tie counts half.
        others = reached[::-1]
        weighted = people * others
        squared = np.einsum("ij,ij->i", weighted, others)
        sums = [*weighted.sum(axis=1), *squared, np.einsum("i,i", precision, people[1])]
        return [*sums, max(gaps.max(), -gaps.min())]

    parts = map_threads(work, range(len(pieces)), sum(map(len, ladders)))
    *columns, widest = zip(*parts, strict=True)
    return [math.fsum(column) for column in columns], float(max(widest))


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


def _binning_errors(ladder: Ladder, reverse: bool) -> tuple[float, float]:
    """Bound how far the order of the people inside bins can move AUC and average precision."""
    if ladder.top is None:
        return 0.0, 0.0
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
    return float(auc), float(precision / found[-1])
