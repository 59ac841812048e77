"""`--rank-by`: put a person's expected gain from being selected in the place of their score."""

from collections.abc import Iterator
from dataclasses import replace

from faircut.api.source import Source
from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.formula import Formula, parse_formula, quoted_name
from faircut.core.messages import Message, Note
from faircut.core.money import Money, Terms
from faircut.core.spelling import number_text, unused_name
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.measure.leakage import gives_outcome_away, revealed_share
from faircut.measure.notes import direction_notes
from faircut.options.goal import Goal
from faircut.read.columns import (
    columns_behind,
    refuse_group_or_outcome,
    source_columns,
    stored_columns,
)
from faircut.read.source import can_reread

# A calibration error matters from this size, or from this share of the rarer outcome's rate.
_POOR_CALIBRATION, _SHARE_OF_RARER = 0.04, 0.25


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
    formula = _formula(layout, source.money.among(stored_columns(layout)), goal)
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
    source = source.with_layout(
        score=name, formulas={name: formula.text}, probability=layout.score, rank_by=ranking
    )
    wrong_way = direction_notes(plain, goal.reverse, goal.confidence)
    notes = (note, *wrong_way, *_calibration_notes(plain, goal.reverse))
    # A higher gain is better, whichever way the probability runs.
    goal = replace(goal, reverse=False, reverse_probability=goal.reverse)
    return replace(source, notes=notes), goal


def _check_amount(source: Source, plain: Tally, column: str, goal: Goal) -> None:
    """Refuse a column that the policy may not read, or cannot know when it decides."""
    reader = Message("--rank-by={ranking!r}", ranking=goal.rank_by)
    refuse_group_or_outcome(plain.layout, column, reader)
    ungrouped = source.with_layout(group=(), membership={}, given=(), segment=(), bins={})
    by_amount = ungrouped.with_layout(score=column, money=(), formulas={})
    ladder = replace(by_amount, money=None).read().overall.known()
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


def _formula(layout: Layout, money: Money, goal: Goal) -> Formula:
    """The gain under each outcome, weighted by its probability, and divided by any budget."""
    score = operand_in(layout, str(layout.score))
    gains = [_written(layout, terms) for terms in money.gains]
    if gains[0] == gains[1]:
        raise InputError(
            "--rank-by={ranking!r} cannot use this money: selecting a person gains {gain} "
            "whichever the outcome, so the score would play no part. If that amount is a result "
            "that is known only afterwards, give what each outcome would earn instead, or rank by "
            "the score.",
            ranking=goal.rank_by,
            gain=gains[0],
        )
    at_one, at_zero = reversed(gains) if goal.reverse else gains
    text = f"{score} * ({at_one}) + (1 - {score}) * ({at_zero})"
    if goal.rank_by == "return":
        text = f"({text}) / {operand_in(layout, goal.budget[0][0])}"
    # Writing it out again drops the brackets that it does not need.
    return parse_formula(parse_formula(text).written(number_text, quoted_name))


def _calibration_notes(tally: Tally, reverse: bool) -> Iterator[Message]:
    """Warn when the score misses the outcome's rate by more than noise, and by enough to matter."""
    everybody = Comparison.by(Decided.nobody(tally, reverse=reverse), ()).counts
    if not (everybody.scores and everybody.known_people[0]):
        return
    error = everybody.scores.metric("calibration_error")
    value, (base_rate,) = float(error.value[0]), everybody["base_rate"].value
    beyond_noise = value - error.bias
    doubt = 2 * error.error + (0 if error.binning_error is None else error.binning_error)
    matters = min(_POOR_CALIBRATION, _SHARE_OF_RARER * min(base_rate, 1 - base_rate))
    if beyond_noise > doubt and beyond_noise > matters:
        yield Note(
            "ranked_on_poor_probabilities",
            "{score:quoted} is poorly calibrated: on average it misses the rate of the outcome by "
            "{error:.3f}. The expected gains are then off, and a calibrated score may earn more. "
            "The profit is counted from the true outcomes, so it stands.",
            score=tally.layout.score,
            error=value,
        )


def _written(layout: Layout, terms: Terms) -> str:
    parts = []
    for column in sorted(terms, key=lambda name: name or ""):
        if factor := terms[column]:
            factors = [] if column is None else [operand_in(layout, column)]
            if abs(factor) != 1 or not factors:
                factors.insert(0, number_text(abs(factor)))
            parts += ["-" if factor < 0 else "+", " * ".join(factors)]
    if not parts:
        return "0"
    return parts[0].strip("+") + " ".join(parts[1:])


def operand_in(layout: Layout, name: str) -> str:
    """Return a column of numbers as a formula must spell it."""
    return f"({layout.formulas[name]})" if name in layout.formulas else quoted_name(name)
