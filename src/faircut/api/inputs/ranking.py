"""Turn a source of probabilities and money into one whose score is the expected value."""

from dataclasses import dataclass, replace

import msgspec

from faircut.api.inputs.source import Source
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.messages import Message, Note
from faircut.core.spelling import plain_name, unused_name
from faircut.decide.expected_value import calibration_notes, ranking_formula
from faircut.measure.scores.direction import direction_notes
from faircut.measure.scores.leakage import gives_outcome_away, revealed_share
from faircut.options.goal import Goal
from faircut.read.columns import columns_behind, count_matches, source_columns, stored_columns
from faircut.read.source import can_reread


@dataclass(frozen=True)
class RankedSource(Source):
    """Its score is an expected value, and its notes say how that was worked out."""

    notes: tuple[Message, ...] = ()


def ranked(source: Source, goal: Goal) -> tuple[Source, Goal]:
    """Check the score and the money on the data, and return what `rank_by` asks to be fitted."""
    ranking = goal.rank_by
    if ranking == "score":
        return source, goal
    if source.money is None:
        raise InputError(
            "--rank-by={ranking!r} works from money: add --payoff or --cost.", ranking=ranking
        )
    if ranking == "return" and len(goal.budget) != 1:
        raise InputError(
            "--rank-by='return' divides each person's gain by what they take from the budget, so "
            "it needs --budget for exactly one column."
        )
    if not can_reread(source.data):
        raise InputError(
            "--rank-by={ranking!r} reads each row more than once, so it cannot use a tally or "
            "standard input. Give the data as files or as a frame.",
            ranking=ranking,
        )
    if source.layout.label is None:
        raise InputError("--rank-by={ranking!r} needs the outcomes: add --label.", ranking=ranking)
    plain = source.read()
    layout = plain.layout
    if not plain.has_probabilities:
        low, high = plain.score_range
        raise InputError(
            "--rank-by={ranking!r} needs a score that is a probability, and {score:quoted} runs "
            "from {low:number} to {high:number}. Turn it into a probability first, or rank by the "
            "score.",
            ranking=ranking,
            score=layout.score,
            low=low,
            high=high,
        )
    formula = ranking_formula(layout, source.money.among(stored_columns(layout)), goal)
    columns = list(formula.columns)
    for column in columns:
        if column not in columns_behind(layout, str(layout.score)):
            _check_amount(source, plain, column, goal)
    if ranking == "value":
        note = Note(
            "ranked_by_value",
            "The thresholds are on each person's expected gain from being selected, {formula}. To "
            "decide, the policy needs {columns:list}, so each must be known by then.",
            formula=formula.text,
            columns=columns,
        )
    else:
        budget = goal.budget[0][0]
        note = Note(
            "ranked_by_return",
            "The thresholds are on each person's expected gain for each unit of {budget}, "
            "{formula}. To decide, the policy needs {columns:list}, so each must be known by then.",
            budget=budget,
            formula=formula.text,
            columns=columns,
        )
    name = unused_name(f"expected {ranking}", source_columns(layout))
    by_value = msgspec.structs.replace(
        source.layout,
        score=name,
        formulas={name: formula.text},
        probability=layout.score,
        rank_by=ranking,
    )
    wrong_way = direction_notes(plain, goal.reverse, goal.confidence)
    notes = (note, *wrong_way, *calibration_notes(plain, goal.reverse))
    # A higher gain is better, whichever way the probability runs.
    goal = replace(goal, reverse=False, reverse_probability=goal.reverse)
    return RankedSource(**vars(replace(source, layout=by_value)), notes=notes), goal


def score_notes(source: Source, layout: Layout) -> list[Message]:
    """What a reader must know about the score that a policy was fitted on."""
    formula = columns_behind(layout, str(layout.score)) if layout.score in layout.formulas else []
    groups = [name for name in layout.group if count_matches(formula, [name])]
    notes = source.notes if isinstance(source, RankedSource) else ()
    return [
        *notes,
        *[
            Note(
                "score_formula_reads_group",
                "The formula of the score reads {columns:list}, so this policy looks at each "
                "person's group. In some fields, such as US credit and hiring, that is unlawful.",
                columns=groups,
            )
        ]
        * bool(groups),
    ]


def _check_amount(source: Source, plain: Tally, column: str, goal: Goal) -> None:
    """Refuse a column that the policy may not read, or cannot know when it decides."""
    layout = plain.layout
    if plain_name(column) in map(plain_name, layout.group):
        raise InputError(
            "--rank-by={ranking!r} cannot use {column!r}, which is a --group: the policy would "
            "then read each person's group.",
            ranking=goal.rank_by,
            column=column,
        )
    ungrouped = msgspec.structs.replace(
        source.layout, group=(), membership={}, given=(), segment=(), bins={}
    )
    by_amount = msgspec.structs.replace(ungrouped, score=column, money=(), formulas={})
    ladder = replace(source, layout=by_amount, money=None).read().overall.known()
    if gives_outcome_away(ladder, plain.overall.known()):
        share = revealed_share(ladder)
        raise InputError(
            "--rank-by={ranking!r} cannot use {column!r}, which gives the outcome away: that "
            "column alone picks out {share:.0%} of the people of one outcome and almost nobody of "
            "the other. The policy would need it when a person is decided. Use amounts that are "
            "known by then, or rank by the score.",
            ranking=goal.rank_by,
            column=column,
            share=share,
        )
