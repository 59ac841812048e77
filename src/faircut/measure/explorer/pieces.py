"""Split the people finely enough that the explorer can check each limit from sums."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from faircut.core.counts.layout import LadderKey, Layout
from faircut.core.counts.tally import Tally
from faircut.core.rates import RATES
from faircut.core.requirements import Requirement
from faircut.core.scopes import ComparedGroups, compared_columns, compared_groups
from faircut.measure.blanks import blanks_follow_decision
from faircut.measure.strata.evidence import judged_by_pairs
from faircut.options.goal import Question
from faircut.schema.report_data import ComparedPieces, Limit, WhyUnchecked

# Ladders with equal marks are one piece.
Marks: TypeAlias = Mapping[LadderKey, tuple[int | None, ...]]


def split_for_limits(
    tally: Tally, layout: Layout, question: Question, marks: Marks, most: int
) -> tuple[list[list[LadderKey]], list[Limit]]:
    """Return the ladders of each piece, and the limits in terms of those pieces.

    `layout` is the one that the limits were asked of, which may have a membership. A limit that
    would take more than `most` pieces is left unchecked.
    """
    most = max(most, len(set(marks.values())))
    judged: list[list[ComparedGroups] | WhyUnchecked] = []
    for requirement in question.requirements:
        if why := _why_unchecked(tally, layout, requirement):
            judged.append(why)
            continue
        compared = compared_groups(tally, requirement, question.min_group_size)
        group_of = {key: at for at, keys in enumerate(_members(compared)) for key in keys}
        finer = {key: (*mark, group_of.get(key)) for key, mark in marks.items()}
        if len(set(finer.values())) > most:
            judged.append("size")
        else:
            marks = finer
            judged.append(compared)
    by_mark = defaultdict(list)
    for key, mark in marks.items():
        by_mark[mark].append(key)
    pieces = list(by_mark.values())
    piece_of = {key: at for at, keys in enumerate(pieces) for key in keys}
    return pieces, [
        Limit(requirement=requirement, unchecked=found)
        if isinstance(found, str)
        else _limit(tally, question, requirement, found, piece_of)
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
    if requirement.scope == "strata" and not tally.keys_by(tally.layout.given):
        return "size"
    return None


def _members(compared: Sequence[ComparedGroups]) -> Iterator[list[LadderKey]]:
    return (keys for one in compared for keys in one.groups.values())


def _limit(
    tally: Tally,
    question: Question,
    requirement: Requirement,
    compared: Sequence[ComparedGroups],
    piece_of: Mapping[LadderKey, int],
) -> Limit:
    seen = {group for one in compared for group in (*one.groups, *one.too_small)}
    groups = tally.keys_by(compared_columns(requirement, tally.layout))
    left_out = judged_by_pairs(requirement) and not seen.issuperset(groups)
    uses_blanks = tally.has_blanks and requirement.criterion.needs_outcomes
    return Limit(
        requirement=requirement,
        compared=[
            ComparedPieces(
                [sorted({piece_of[key] for key in keys}) for keys in one.groups.values()],
                one.reference,
            )
            for one in compared
            if requirement.reference is None or one.reference is not None
        ],
        bounded=uses_blanks and (not question.drop_missing or blanks_follow_decision(tally)),
        incomplete=left_out or bool(tally.lost_rows),
    )
