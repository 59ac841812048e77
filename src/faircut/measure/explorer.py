"""Count exactly at a few hundred thresholds, for the report's explorer and its curves."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from faircut.core.arrays import Floats, Ints, run_sums, stable_order
from faircut.core.counts.ladder import BLANK, KNOWN, Ladder, money_key
from faircut.core.counts.layout import Key, LadderKey, Layout
from faircut.core.counts.packed import ranks
from faircut.core.counts.tally import Tally
from faircut.core.money import Money
from faircut.core.rates import RATES, Cells, net_benefit
from faircut.core.requirements import Requirement, find_criterion
from faircut.core.scopes import compared_columns
from faircut.core.thresholds import Scale
from faircut.measure.blanks import blanks_follow_decision
from faircut.measure.comparison import Comparison
from faircut.measure.curves import cumulative, levels_below
from faircut.measure.decided import Decided
from faircut.options.goal import Question
from faircut.schema.optimize import Aim
from faircut.schema.report_data import (
    MOST_GROUPS,
    ComparedPieces,
    Curve,
    Explorer,
    Limit,
    PartKind,
    Piece,
    Spacing,
    Track,
    WhyUnchecked,
    largest,
)
from faircut.values.round_numbers import round_steps

_LEAST_BENEFIT = -0.05  # Further down, a decision curve would only squeeze the rest.
_CURVE_POINTS = 120
# These bound the size of the page, and the time that it takes to make.
_MOST_LADDERS = 2000
_MOST_SEGMENT_PIECES = 300
_BYTES_FOR_PIECES = 1_500_000
_WHOLE_BYTES, _FRACTION_BYTES = 5, 19
_ROUND_THRESHOLDS = 200
_BARS = 50
_STRETCHED_BARS = 40


@dataclass(frozen=True)
class Part:
    """These people are shown together and share a rule."""

    kind: PartKind
    key: Key
    ladders: Sequence[Ladder]


def split(tally: Tally) -> list[Part]:
    """Return the largest groups one by one, then the other groups together, then the unknown."""
    tally = tally.without_membership()  # Its groups overlap, and a person must be in one part.
    shown = dict(largest(list(tally.groups.items()), lambda item: item[1].people.sum()))
    parts = [Part("group", group, [ladder]) for group, ladder in shown.items()]
    blank = (None,) * len(tally.layout.group)
    if others := [ladder for group, ladder in tally.groups.items() if group not in shown]:
        parts.append(Part("smaller groups", blank, others))
    if tally.ungrouped is not None:
        parts.append(Part("unknown" if blank else "everybody", blank, [tally.ungrouped]))
    return parts


def split_by_segment(tally: Tally) -> list[Part]:
    """Return the segments, and then the people who have none. Too many give an empty list."""
    columns, tally = tally.layout.segment, tally.pooled.without_membership()
    if not columns:
        return []
    parts = [Part("segment", key, [ladder]) for key, ladder in tally.by(columns).items()]
    blank = [
        ladder for key, ladder in tally.ladders.items() if None in tally.layout.values(key, columns)
    ]
    if blank:
        parts.append(Part("blank segment", (None,) * len(columns), blank))
    combined = len(parts) * min(tally.group_count + 1, MOST_GROUPS)
    return parts if len(parts) <= MOST_GROUPS and combined <= _MOST_SEGMENT_PIECES else []


def explore(
    tally: Tally,
    question: Question,
    parts: Sequence[Part],
    wanted: Iterable[float],
    wanted_in: Callable[[Part], Iterable[float]],
    segments: Sequence[Part] = (),
    budgets: Sequence[str] = (),
) -> Explorer:
    """Count each part at the shared thresholds, and at those wanted for it alone."""
    by_stratum = any(asked.scope == "strata" for asked in question.requirements)
    if not by_stratum or len(tally.ladders) > _MOST_LADDERS:
        tally = tally.pooled
    layout, tally = tally.layout, tally.without_membership()
    scale = tally.scale(question.reverse)
    positions = _positions(tally, parts, segments)
    shared = shared_thresholds(tally, scale, wanted, extra=min(200, 3000 // len(set(positions))))
    edges, spacing = bar_edges(tally.scored, scale)
    counter = _Counter(tally.ranked(scale.reverse), question, scale, edges, budgets)
    own = [exact_thresholds(part.ladders[0], [*shared, *wanted_in(part)], scale) for part in parts]
    room = _BYTES_FOR_PIECES // (len(shared) * counter.bytes_at_each_threshold)
    marks = np.array([part * (len(segments) + 1) + (segment or 0) for part, segment in positions])
    asked = len(question.requirements)
    requirements = (*question.requirements, *_followed(question, tally.layout))
    pieces, limits = split_for_limits(
        tally, layout, replace(question, requirements=requirements), marks, room
    )
    everybody = Part("everybody", (), [ladder for part in parts for ladder in part.ladders])
    return Explorer(
        edges=edges,
        spacing=spacing,
        overall=counter.track(everybody, shared),
        group_columns=list(tally.layout.group),
        parts=list(map(counter.track, parts, own)),
        segments=[counter.track(segment, shared) for segment in segments],
        pieces=[counter.piece(ladders, *positions[int(ladders[0])], own) for ladders in pieces],
        limits=limits[:asked],
        followed=[limit for limit in limits[asked:] if not limit.unchecked],
        budgets=list(budgets),
        has_every_score=has_every_score(tally.scored, shared, scale),
    )


def _followed(question: Question, layout: Layout) -> list[Requirement]:
    """Among several columns, follow the groups that the limits compare, or each column alone."""
    if len(layout.group) < 2:
        return []
    ratio = find_criterion("impact_ratio", question.adverse)
    compared = {
        asked.column: asked.reference
        for asked in question.requirements
        if asked.criterion.compares and asked.column in (None, *layout.group)
    }
    return [
        Requirement(ratio, 0, column, column, reference)
        for column, reference in (compared or dict.fromkeys(layout.group)).items()
    ]


@dataclass(frozen=True)
class _Counter:
    """This counts some of a tally's ladders at given thresholds, for the page."""

    tally: Tally
    question: Question
    scale: Scale
    edges: list[float]  # These bound the bars of the histograms.
    budgets: Sequence[str]

    @property
    def money(self) -> Money:
        return self.question.money or Money({}, {})

    @property
    def bytes_at_each_threshold(self) -> int:
        """Estimate how much of the page one piece takes for one threshold."""
        count = _FRACTION_BYTES if self.tally.layout.weight else _WHOLE_BYTES
        amounts = bool(self.money.columns) + len(self.budgets)
        return (2 + self.tally.has_blanks) * count + amounts * _FRACTION_BYTES

    def track(self, part: Part, thresholds: list[float]) -> Track:
        layout, least = self.tally.layout, self.question.min_group_size
        columns = {"group": layout.group, "segment": layout.segment}.get(part.kind, ())
        bars = np.sum([_bars(ladder, self.edges, self.scale) for ladder in part.ladders], axis=0)
        return Track(
            kind=part.kind,
            group=dict(zip(columns, map(str, part.key), strict=False)),
            exempt=part.kind == "group" and part.ladders[0].headcount < least,
            thresholds=[self.scale.written(threshold) for threshold in thresholds],
            **self._fields(self._sums(part.ladders, thresholds)),
            positive_bars=bars[1].tolist(),
            negative_bars=bars[0].tolist(),
            blank_bars=bars[BLANK].tolist() if self.tally.has_blanks else [],
        )

    def piece(
        self, ladders: Ints, part: int, segment: int | None, own: Sequence[list[float]]
    ) -> Piece:
        """`own` has the thresholds of each part."""
        sums = self._sums(map(self.tally.packed.ladder, ladders.tolist()), own[part])
        return Piece(part=part, segment=segment, **self._fields(sums), spent=sums[4:].tolist())

    def _sums(self, ladders: Iterable[Ladder], thresholds: list[float]) -> Floats:
        money = self.money
        each = [_running(ladder, thresholds, self.scale, money, self.budgets) for ladder in ladders]
        sums = np.sum(each, axis=0)
        # The page takes the last sum for everybody's. Without rules, the last threshold gives it.
        return np.asarray(sums if self.tally.fixed.any() else sums[:, :-1])

    def _fields(self, sums: Floats) -> dict[str, Any]:
        negatives, positives, blanks, earned = sums[:4].tolist()
        return {
            "positives": positives,
            "negatives": negatives,
            "blanks": blanks if self.tally.has_blanks else [],
            "earned": earned if self.money.columns else [],
        }


def _positions(
    tally: Tally, parts: Sequence[Part], segments: Sequence[Part]
) -> list[tuple[int, int | None]]:
    """Return the position of each ladder's part, and that of its segment."""
    part_at = {part.key: at for at, part in enumerate(parts) if part.kind == "group"}
    others = {part.kind: at for at, part in enumerate(parts)}
    segment_at = {segment.key: at for at, segment in enumerate(segments)}

    def part_of(group: Key) -> int:
        is_known = group and None not in group
        return part_at.get(group, others.get("smaller groups", 0)) if is_known else len(parts) - 1

    def segment_of(key: LadderKey) -> int | None:
        values = tally.layout.values(key, tally.layout.segment)
        return segment_at.get(values, len(segments) - 1) if segments else None

    return [(part_of(key[0]), segment_of(key)) for key in tally.ladders]


def rate_curves(explorer: Explorer, across: str, up: str) -> list[Curve]:
    """Trace one rate against another, for everybody and each group where both are defined."""
    curves = []
    for track in [explorer.overall, *(part for part in explorer.parts if part.kind == "group")]:
        points = np.column_stack([RATES[name].of(_cells(track)) for name in (across, up)])
        points = points[~np.isnan(points).any(axis=1)]
        curves.append(Curve(track.group or None, _thinned(points)))
    return curves if curves[0].points else []


def decision_curves(explorer: Explorer, *, reverse: bool) -> list[Curve]:
    """Trace the net benefit against the threshold, for everybody and each group."""
    curves = []
    for track in [explorer.overall, *(part for part in explorer.parts if part.kind == "group")]:
        stops = np.array([np.nan if isinstance(stop, str) else stop for stop in track.thresholds])
        points = np.column_stack([stops, net_benefit(_cells(track), stops, reverse=reverse)])
        curves.append(Curve(track.group or None, _thinned(points[points[:, 1] >= _LEAST_BENEFIT])))
    return curves if curves[0].points else []


def profit_curve(explorer: Explorer, question: Question, aim: Aim) -> Curve | None:
    """Trace what one threshold for everybody achieves, in ascending order of the threshold."""
    track, cells = explorer.overall, _cells(explorer.overall)
    if question.money:
        fixed = (terms.get(None, 0) for terms in question.money.terms)
        values = np.dot(list(fixed), cells) + np.array(track.earned or 0)
    else:
        values = cells.tp + cells.tn if aim == "accuracy" else RATES[aim].of(cells)
    points = [
        (threshold, value)
        for threshold, value in zip(track.thresholds, values.tolist(), strict=False)
        if not isinstance(threshold, str) and not np.isnan(value)
    ]
    return Curve(None, sorted(points)) if points else None


def _running(
    ladder: Ladder, thresholds: list[float], scale: Scale, money: Money, budgets: Sequence[str]
) -> Floats:
    """Return the selected negatives, positives, blanks, column money and each budget's column."""
    finite = np.nan_to_num(thresholds).tolist()  # No threshold reaches an infinite score.
    below = levels_below(ladder.score, finite, scale)
    taken = np.append(below if scale.reverse else len(ladder) - below, len(ladder))
    earned = np.zeros(len(taken))
    for column in money.columns:
        fp, tp = cumulative(ladder.sums[money_key(column)][KNOWN], scale.reverse)[:, taken]
        factors = [terms.get(column, 0) for terms in money.terms]
        earned += np.dot(factors, Cells(tp, fp, tp[-1] - tp, fp[-1] - fp))
    running = np.zeros((BLANK + 1, len(taken)))
    running[: len(ladder.people)] = cumulative(ladder.people, scale.reverse)[:, taken]
    spent = [cumulative(ladder.sums[money_key(column)], scale.reverse) for column in budgets]
    return np.vstack([running, earned, *(sums.sum(axis=0)[taken] for sums in spent)])


def _bars(ladder: Ladder, edges: list[float], scale: Scale) -> Floats:
    starts = np.r_[0, levels_below(ladder.score, edges[1:-1], scale)]
    bars = np.zeros((BLANK + 1, len(starts)))
    bars[: len(ladder.people)] = run_sums(ladder.people * np.isfinite(ladder.score), starts)
    return bars


def _cells(track: Track) -> Cells[Floats]:
    tp, fp = np.array(track.positives), np.array(track.negatives)
    return Cells(tp, fp, tp[-1] - tp, fp[-1] - fp)


def _thinned(points: Floats) -> list[tuple[float, float]]:
    """Keep points that are evenly spread along a path, with both its ends."""
    if len(points) > 1:
        travelled = np.r_[0, np.abs(np.diff(points, axis=0)).sum(axis=1).cumsum()]
        stretch = np.floor(travelled / (travelled[-1] or 1) * _CURVE_POINTS)
        points = points[np.r_[True, stretch[1:] > stretch[:-1]]]
    return [(across, up) for across, up in points.tolist()]


def split_for_limits(
    tally: Tally, layout: Layout, question: Question, marks: Ints, most: int
) -> tuple[list[Ints], list[Limit]]:
    """Split the ladders until each limit can be checked from sums. Equal `marks` begin together.

    Return the ladders of each piece, and the limits in terms of those pieces. `layout` is the one
    that the limits were asked of, which may have a membership. A limit that would take more than
    `most` pieces is left unchecked.
    """
    decided, piece_of = Decided.nobody(tally), ranks(marks)
    most = max(most, piece_of.max() + 1)
    judged: list[Comparison | WhyUnchecked] = []
    for requirement in question.requirements:
        if why := _why_unchecked(tally, layout, requirement):
            judged.append(why)
            continue
        comparison = Comparison.of(decided, requirement, question.min_group_size)
        is_compared = np.append(comparison.compared(requirement.criterion), False)
        rows = comparison.rows.pool_of_part
        finer = ranks(piece_of * len(is_compared) + np.where(is_compared[rows], rows + 1, 0))
        if finer.max() < most:
            piece_of = finer
        judged.append(comparison if finer.max() < most else "size")
    return np.split(stable_order(piece_of), np.bincount(piece_of).cumsum()[:-1]), [
        Limit(requirement=requirement, unchecked=found)
        if isinstance(found, str)
        else _limit(question, requirement, found, piece_of)
        for requirement, found in zip(question.requirements, judged, strict=True)
    ]


def _why_unchecked(tally: Tally, layout: Layout, requirement: Requirement) -> WhyUnchecked | None:
    if layout.membership_among(compared_columns(requirement, layout)):
        return "membership"
    metric = requirement.criterion.metrics[0]
    if metric not in RATES or requirement.scope == "adjusted":
        return "figure"
    if metric == "balanced_accuracy" and tally.has_blanks:
        return "blanks"
    # The strata were pooled, since there are very many.
    if requirement.scope == "strata" and not tally.sizes(tally.layout.given):
        return "size"
    return None


def _limit(
    question: Question, requirement: Requirement, comparison: Comparison, piece_of: Ints
) -> Limit:
    tally, blocks = comparison.tally, comparison.blocks
    rows = np.flatnonzero(comparison.compared(requirement.criterion))
    compared = []
    for _, in_block in groupby(rows.tolist(), blocks.block.item):
        own = list(in_block)
        pieces = [np.unique(piece_of[comparison.rows.pool_of_part == row]).tolist() for row in own]
        reference = None if blocks.is_reference is None else int(blocks.is_reference[own].argmax())
        compared.append(ComparedPieces(pieces, reference))
    left_out = len(set(blocks.group[rows].tolist())) < np.count_nonzero(blocks.expected)
    uses_blanks = tally.has_blanks and requirement.criterion.needs_outcomes
    return Limit(
        requirement=requirement,
        compared=compared,
        bounded=uses_blanks and (not question.drop_missing or blanks_follow_decision(tally)),
        incomplete=(requirement.needs_strata and bool(left_out)) or bool(tally.lost_rows),
    )


def exact_thresholds(ladder: Ladder, thresholds: Iterable[float], scale: Scale) -> list[float]:
    """Return those of the thresholds that fall inside no bin, strictest first."""
    ordered = sorted(set(thresholds), reverse=not scale.reverse)
    if ladder.top is None:
        return ordered
    lows, tops = (levels_below(scores, ordered, scale) for scores in (ladder.score, ladder.top))
    return [
        threshold for threshold, low, top in zip(ordered, lows, tops, strict=True) if low == top
    ]


def shared_thresholds(
    tally: Tally, scale: Scale, wanted: Iterable[float], extra: int
) -> list[float]:
    """Return thresholds that are exact for every group, from nobody to everybody.

    They are round numbers, the wanted ones, and up to `extra` more where the scores crowd.
    """
    tally = tally.scored
    if tally.binned:
        whole = tally.overall
        above = _spread(len(whole) - 1, extra) + 1
        lows, highs = whole.highest[above - 1], whole.score[above]
    else:
        sample = _sample(tally, extra)
        whole, lows, highs = Ladder(sample, {}), sample[:-1], sample[1:]
    grid = round_steps(*tally.score_range, _ROUND_THRESHOLDS, _resolution(whole.score))
    passed_low, passed_high = (_passed(grid, scores, scale) for scores in (lows, highs))
    crowded = passed_low == passed_high
    between = [
        scale.threshold_between(*((low, high) if scale.reverse else (high, low)))
        for low, high in zip(lows[crowded].tolist(), highs[crowded].tolist(), strict=True)
    ]
    return exact_thresholds(whole, [scale.nobody, *grid, *between, *wanted, scale.everybody], scale)


def bar_edges(tally: Tally, scale: Scale) -> tuple[list[float], Spacing]:
    low, high = tally.score_range
    sample = _sample(tally, 10 * _STRETCHED_BARS)
    finest = _resolution(sample)
    edges = round_steps(low, high, _BARS, finest)
    if len(sample) < len(edges) + 1 and finest >= edges[1] - edges[0] - 1e-9:
        # Each score is an edge, and the one at the far end needs a bar of its own.
        ends = (round(low - finest, 2), high) if scale.reverse else (low, round(high + finest, 2))
        return round_steps(*ends, _BARS + 2, finest), "each score"
    in_bar = np.bincount(np.searchsorted(edges, sample))
    if len(sample) <= 2 * _STRETCHED_BARS or np.sort(in_bar)[-3:].sum() < 0.8 * len(sample):
        return edges, "even"
    marks = sample[_spread(len(sample), 2 * _STRETCHED_BARS)].tolist()
    inner = [Scale().threshold_between(upper, lower) for lower, upper in pairwise(marks)][1::2]
    return sorted({edges[0], *inner, edges[-1]}), "stretched"


def has_every_score(tally: Tally, thresholds: Sequence[float], scale: Scale) -> bool:
    """Say whether each score is a threshold. Any other then acts as the next stricter one."""
    boundaries = [scale.boundary(threshold) for threshold in thresholds]
    return not tally.binned and all(
        len(ladder) <= len(boundaries) and np.isin(ladder.score, boundaries).all()
        for ladder in tally.ladders.values()
    )


def coarsened(tally: Tally, scale: Scale, cuts: int, wanted: Iterable[float] = ()) -> Tally:
    """Put the tally in bins that all groups share. Counts between the bins stay exact."""
    thresholds = shared_thresholds(tally, scale, wanted, cuts)

    def join(ladder: Ladder) -> Ladder:
        starts = np.unique(levels_below(ladder.score, thresholds, scale))
        return ladder.as_binned().joined(starts[starts < len(ladder)])

    return replace(tally, ladders={key: join(ladder) for key, ladder in tally.ladders.items()})


def _spread(size: int, most: int) -> Ints:
    """Return at most `most` positions, evenly from the first to the last."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(np.intp)


def _sample(tally: Tally, most: int) -> Floats:
    """Return ascending scores evenly spread over the levels, or all of them if they are few."""
    ladders = tally.ladders.values()
    stride = max(1, sum(map(len, ladders)) // 100_000)
    scores = np.unique(np.concatenate([ladder.score[::stride] for ladder in ladders]))
    return scores[_spread(len(scores), most)]


def _resolution(scores: Floats) -> float:
    """Return the step of scores that are whole numbers, tenths or hundredths, and otherwise 0."""
    small = scores[np.abs(scores) < 1e15]
    for places, step in enumerate((1, 0.1, 0.01)):
        if np.allclose(small.round(places), small, rtol=1e-7, atol=0):
            return step
    return 0


def _passed(thresholds: Sequence[float], scores: Floats, scale: Scale) -> Ints:
    """Count for each score how many of the ascending thresholds have it on their high side."""
    boundaries = [scale.boundary(threshold) for threshold in thresholds]
    return np.searchsorted(boundaries, scores, "left" if scale.reverse else "right")
