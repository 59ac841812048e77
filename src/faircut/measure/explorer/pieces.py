"""Split the people finely enough that the explorer can check each limit from sums."""

from itertools import groupby

import numpy as np

from faircut.core.arrays import Ints, stable_order
from faircut.core.counts.layout import Layout
from faircut.core.counts.packed import ranks
from faircut.core.counts.tally import Tally
from faircut.core.rates import RATES
from faircut.core.requirements import Requirement
from faircut.core.scopes import compared_columns
from faircut.measure.blanks import blanks_follow_decision
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.options.goal import Question
from faircut.schema.report_data import ComparedPieces, Limit, WhyUnchecked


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
    tally, blocks = comparison.rows.decided.tally, comparison.blocks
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
