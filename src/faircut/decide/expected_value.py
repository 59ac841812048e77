"""Write a person's expected gain from being selected as a formula, for `--rank-by`."""

from collections.abc import Iterator

from faircut.core.counts.layout import Layout
from faircut.core.counts.tally import Tally
from faircut.core.errors import InputError
from faircut.core.formula import Formula, parse_formula, quoted_name
from faircut.core.messages import Message, Note
from faircut.core.money import Money, Terms
from faircut.core.spelling import number_text
from faircut.measure.comparison import Comparison
from faircut.measure.decided import Decided
from faircut.options.goal import Goal

# A calibration error matters from this size, or from this share of the rarer outcome's rate.
_POOR_CALIBRATION, _SHARE_OF_RARER = 0.04, 0.25


def ranking_formula(layout: Layout, money: Money, goal: Goal) -> Formula:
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


def calibration_notes(tally: Tally, reverse: bool) -> Iterator[Message]:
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
            factors = [number_text(abs(factor))] * (column is None or abs(factor) != 1)
            factors += [] if column is None else [operand_in(layout, column)]
            parts += ["-" if factor < 0 else "+", " * ".join(factors)]
    if not parts:
        return "0"
    return parts[0].strip("+") + " ".join(parts[1:])


def operand_in(layout: Layout, name: str) -> str:
    """Return a column of numbers as a formula must spell it."""
    return f"({layout.formulas[name]})" if name in layout.formulas else quoted_name(name)
