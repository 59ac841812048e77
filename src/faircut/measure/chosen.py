"""Measure the metrics that a user picks: ours by name, and functions of labels and decisions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.errors import InputError, unknown_name
from faircut.core.limits import Kind
from faircut.core.rates import ADVERSE_SYNONYMS, METRIC_SYNONYMS, METRIC_TITLES
from faircut.core.requirements import Criterion
from faircut.core.spelling import fold, unused_name
from faircut.measure.audit import refuse_unmeasurable
from faircut.measure.comparison import Comparison
from faircut.measure.counts import Counts, MetricValues
from faircut.measure.earnings import profits
from faircut.measure.figures import metric_names
from faircut.measure.intervals import Bounds, ConfidenceLevel
from faircut.measure.judge import Judge
from faircut.measure.spread import Spread
from faircut.schema.audit import Disparity
from faircut.schema.common import counts_of

# A function is called as f(y_true, y_pred, sample_weight=...).
Metric: TypeAlias = str | Callable[..., Any]
Metrics: TypeAlias = Metric | Sequence[Metric] | Mapping[str, Metric]
By: TypeAlias = str | Sequence[str] | None

_OUTCOMES, _DECISIONS = np.array([1, 0, 1, 0]), np.array([1, 1, 0, 0])  # These are the four cells.
_REPEATS = np.array([1, 2, 3, 5])
_COUNTS = ("n", "selected", "tp", "fp", "fn", "tn")


def named_metrics(metrics: Metrics) -> Mapping[str, Metric]:
    if isinstance(metrics, Mapping):
        return metrics
    named: dict[str, Metric] = {}
    for metric in [metrics] if isinstance(metrics, str) or callable(metrics) else metrics:
        inner = getattr(metric, "func", metric)  # A partial has the name of its function.
        named[unused_name(getattr(inner, "__name__", str(metric)), named)] = metric
    return named


def compared_by(judge: Judge, by: By) -> Comparison:
    """Compare the groups of some columns, or else the intersections."""
    layout = judge.decided.tally.layout
    if by is None and not layout.group:
        raise InputError("There are no groups: add --group.")
    known = {fold(column): column for column in layout.categories}
    columns = layout.group if by is None else [by] if isinstance(by, str) else by
    for column in columns:
        if fold(str(column)) not in known:
            raise unknown_name("group column", column, known.values())
    return judge.comparison(list(dict.fromkeys(known[fold(str(column))] for column in columns)))


def disparity(judge: Judge, kind: Kind, metric: Metric, by: By) -> Disparity:
    groups, confidence = compared_by(judge, by), judge.question.confidence
    if callable(metric):
        (name,) = named_metrics(metric)
        values = _of_function(judge, groups.counts, name, metric)
        spread = Spread([Criterion(name, kind, (name,))], [values], groups.blocks, confidence)
        return spread.disparities()[0]
    name = _our_name(judge, metric)
    return groups.disparity(Criterion(name, kind, (name,)), confidence)


def metric_table(
    judge: Judge, groups: Comparison, metrics: Metrics | None, *, intervals: bool
) -> dict[str, Any]:
    """Return a column for each metric, with a row for each group. An undefined value is NaN."""
    question, counts = judge.question, groups.counts
    if metrics is None:
        metrics = ["n", *metric_names(judge.decided.tally, question.adverse)]
        metrics += ["profit"] if question.money else []
    level, table = ConfidenceLevel.of(question.confidence), dict[str, Any]()
    for name, metric in named_metrics(metrics).items():
        if metric in _COUNTS:
            table[name] = counts_of(_count(judge, counts, str(metric)))
            continue
        if callable(metric):
            estimates = [_of_function(judge, counts, name, metric)]
        elif metric == "profit":
            estimates = [_profit(judge, counts)]
        else:
            estimates = counts.estimates(_our_name(judge, metric))
        for column, values in zip((name, f"linear_{name}"), estimates, strict=False):
            table[column] = values.value
            if intervals:
                table[f"{column}_low"], table[f"{column}_high"] = values.bounds(level)
    return table


def _our_name(judge: Judge, written: object) -> str:
    word = str(written).strip().lower().replace(" ", "_")
    name = (ADVERSE_SYNONYMS if judge.question.adverse else METRIC_SYNONYMS).get(word, word)
    if name not in METRIC_TITLES:
        raise unknown_name("metric", written, METRIC_TITLES)
    refuse_unmeasurable(judge.decided.tally, name, name)
    return name


def _count(judge: Judge, counts: Counts, name: str) -> Floats:
    if name in ("n", "selected"):
        return counts.people if name == "n" else counts.selected
    refuse_unmeasurable(judge.decided.tally, "accuracy", name)
    return counts.cells(known=True)._asdict()[name]  # type: ignore[no-any-return]


def _profit(judge: Judge, counts: Counts) -> MetricValues:
    if judge.question.money is None:
        raise InputError("The profit needs --payoff or --cost.")
    each = profits(counts, judge.question.money, judge.question.confidence)
    value, low, high = np.array([(own.value, own.low, own.high) for own in each], float).T
    return MetricValues("profit", value, lambda _: (low, high))


def _of_function(
    judge: Judge, counts: Counts, name: str, function: Callable[..., Any]
) -> MetricValues:
    """Call a function on each row's four cells, which stand for all of its people.

    The base rate, TPR and TNR fix the cells and are independent. Each is moved in turn to the ends
    of its own interval, and the changes in the function add in squares, as in Newcombe's method.
    """
    refuse_unmeasurable(judge.decided.tally, "accuracy", name)

    def call(cells: Floats, repeats: Any = 1) -> float:
        rows = np.arange(4).repeat((cells > 0) * repeats)
        if not len(rows):
            return np.nan
        weights = (cells / repeats)[rows]
        try:
            return float(function(_OUTCOMES[rows], _DECISIONS[rows], sample_weight=weights))
        except Exception as error:
            raise InputError(
                "The metric {name:quoted} must give one number for f(y_true, y_pred, "
                "sample_weight=...), and it failed: {problem}",
                name=name,
                problem=f"{type(error).__name__}: {error}",
            ) from error

    def each(table: Iterable[Floats]) -> Floats:
        found = np.array(list(map(call, table)))
        return np.where(np.isfinite(found), found, np.nan)

    table = np.array(counts.cells(known=True)).T
    value = each(table)
    # A function that uses the weights does not mind how a cell is cut into rows.
    for row in np.lexsort([table.min(axis=1), np.count_nonzero(table, axis=1)])[-1:]:
        again = call(table[row], _REPEATS)
        if np.isfinite([again, value[row]]).all() and not np.isclose(again, value[row]):
            raise InputError(
                "The metric {name:quoted} does not weigh its rows by sample_weight, and each row "
                "that it gets stands for many people.",
                name=name,
            )

    @cache
    def bounds(level: ConfidenceLevel) -> Bounds:
        parts = [counts[rate] for rate in ("base_rate", "tpr", "tnr")]
        rates, margins = np.nan_to_num([part.value for part in parts], nan=0.5), []
        for at, part in enumerate(parts):
            changes = [np.zeros(len(value))]
            for end, widest in zip(part.bounds(level), (0, 1), strict=True):
                moved = rates.copy()
                moved[at] = np.nan_to_num(end, nan=widest)
                base, tpr, tnr = moved
                cells = base * tpr, (1 - base) * (1 - tnr), base * (1 - tpr), (1 - base) * tnr
                changes.append(each((cells * counts.known_people).T) - value)
            margins.append([np.nanmin(changes, axis=0), np.nanmax(changes, axis=0)])
        below, above = np.linalg.norm(margins, axis=0)
        return value - below, value + above

    return MetricValues(name, value, bounds)  # type: ignore[arg-type]
