"""List every threshold's counts and rates in long tables, for everybody and then each group."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from faircut.core.arrays import Floats, Ints
from faircut.core.counts.ladder import BLANK, KNOWN, Ladder, money_key
from faircut.core.counts.tally import Tally, group_name
from faircut.core.errors import InputError
from faircut.core.money import Money
from faircut.core.rates import RATES, Cells, net_benefit
from faircut.core.thresholds import Scale
from faircut.options.goal import Question
from faircut.values.numbers import shortest_decimals

Columns: TypeAlias = dict[str, NDArray[Any]]
EVERYBODY = "(overall)"


def cumulative(values: Floats, reverse: bool) -> Floats:
    """Sum from the strictest threshold, so that column k is the total of the k best levels."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values if reverse else values[..., ::-1], axis=-1, out=sums[..., 1:])
    return sums


def levels_below(scores: Floats, thresholds: Sequence[float], scale: Scale) -> Ints:
    """Count for each threshold how many of the ascending scores lie on its low side."""
    boundaries = [scale.boundary(threshold) for threshold in thresholds]
    return scores.searchsorted(boundaries, "right" if scale.reverse else "left")


def threshold_table(tally: Tally, question: Question, at: Sequence[float] | None = None) -> Columns:
    """List the thresholds from selecting nobody to everybody. An undefined rate is NaN."""
    has_outcomes = tally.layout.label is not None

    def columns(ladder: Ladder) -> Columns:
        known = everybody = _cells(ladder.people[KNOWN], question.reverse)
        if ladder.has_blanks:
            everybody = _cells(ladder.filled(0).people, question.reverse)
        table: Columns = {"selected": everybody.selected}
        if has_outcomes:
            table |= known._asdict()
        if tally.has_blanks:
            blank = _both_sides(ladder.people[BLANK:].sum(axis=0), question.reverse)
            table |= dict(zip(("blank_selected", "blank_not_selected"), blank, strict=True))
        for name, rate in RATES.items():
            shown = name != "base_rate" and (question.adverse or name != "rejection_rate")
            if shown and (has_outcomes or not rate.needs_outcomes):
                table[name] = rate.of(known if rate.needs_outcomes else everybody)
        if question.money is not None and has_outcomes:
            table["profit"] = _profits(ladder, question.money, question.reverse)
        return table

    table = _long_table(tally.ranked(question.reverse), question, columns, at)
    if has_outcomes and tally.has_probabilities:
        cells = Cells(*(table[name] for name in Cells._fields))
        table["net_benefit"] = net_benefit(cells, table["threshold"], reverse=question.reverse)
    return table


def _profits(ladder: Ladder, money: Money, reverse: bool) -> Floats:
    """Amounts are not summed for the groups of a membership, whose profit is then undefined."""
    if not all(money_key(column) in ladder.sums for column in money.columns):
        return np.full(len(ladder) + 1, np.nan)
    tp, fp, fn, tn = money.earned(ladder)
    return _both_sides(tp + fp, reverse)[0] + _both_sides(fn + tn, reverse)[1]


def roc_table(tally: Tally, question: Question) -> Columns:
    return _curve(tally, question, {"fpr": "fpr", "tpr": "tpr"})


def precision_recall_table(tally: Tally, question: Question) -> Columns:
    """Precision is undefined where nobody is selected, so that threshold is left out."""
    table = _curve(tally, question, {"recall": "tpr", "precision": "ppv"})
    somebody = ~np.isnan(table["precision"])
    return {name: values[somebody] for name, values in table.items()}


def _curve(tally: Tally, question: Question, rates: dict[str, str]) -> Columns:
    if tally.layout.label is None:
        raise InputError("This curve needs outcomes: name their column with --label.")
    if not (known := tally.scored.known()).ladders:
        raise InputError(
            "Nobody has an outcome in {column!r}, and this needs outcomes.",
            column=tally.layout.label,
        )

    def columns(ladder: Ladder) -> Columns:
        cells = _cells(ladder.people, question.reverse)
        return {name: RATES[rate].of(cells) for name, rate in rates.items()}

    return _long_table(known, question, columns)


def _long_table(
    tally: Tally,
    question: Question,
    columns: Callable[[Ladder], Columns],
    at: Sequence[float] | None = None,
) -> Columns:
    if tally.layout.score is None:
        raise InputError("Curves need scores, not decisions: name their column with --score.")
    scale = tally.scale(question.reverse)
    named = [(group_name(group), ladder) for group, ladder in tally.groups.items()]
    tables: list[Columns] = []
    for name, ladder in [(EVERYBODY, tally.overall), *named]:
        thresholds, figures = _thresholds(ladder, scale), columns(ladder)
        # No threshold leaves out those whom the rules select, or takes those whom they refuse.
        fewest, refused = (int(end in ladder.score) for end in (scale.nobody, scale.everybody))
        rows: Ints | slice = slice(fewest, len(ladder) + 1 - refused)
        thresholds = thresholds[rows]
        if at is not None:
            thresholds = np.array(at, np.float64).ravel()
            rows = _levels_selected(ladder, thresholds, scale).clip(fewest, len(ladder) - refused)
        figures = {column: values[rows] for column, values in figures.items()}
        group = np.repeat(np.array([name], dtype=object), len(thresholds))
        tables.append({"group": group, "threshold": thresholds} | figures)
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _cells(people: Floats, reverse: bool) -> Cells[Floats]:
    (fp, tp), (tn, fn) = _both_sides(people, reverse)
    return Cells(tp, fp, fn, tn)


def _both_sides(values: Floats, reverse: bool) -> tuple[Floats, Floats]:
    """Sum the selected and the others, each from its own end so that no rounding is left over."""
    return cumulative(values, reverse), cumulative(values, not reverse)[..., ::-1]


def _levels_selected(ladder: Ladder, thresholds: Floats, scale: Scale) -> Ints:
    below = levels_below(ladder.score, thresholds.tolist(), scale)
    split = np.isnan(thresholds) | (
        below != levels_below(ladder.highest, thresholds.tolist(), scale)
    )
    if split.any():
        raise InputError(
            "The counts at {threshold} would not be exact, as so many scores are kept in bins. "
            "Audit with that --threshold.",
            threshold=thresholds[split][0],
        )
    return below if scale.reverse else len(ladder) - below


def _thresholds(ladder: Ladder, scale: Scale) -> Floats:
    scores = ladder.highest if scale.reverse else ladder.score[::-1]
    return np.concatenate([[scale.nobody], shortest_decimals(scores, scale.float32)])
