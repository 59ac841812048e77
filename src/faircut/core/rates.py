"""Every metric by name. A rate is a numerator and a denominator over the confusion cells."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from faircut.core.arrays import Floats
from faircut.core.counts.ladder import BLANK, NEGATIVE, POSITIVE

_Value = TypeVar("_Value")
REFUSED, SELECTED = range(2)


class Cells(NamedTuple, Generic[_Value]):
    """A confusion matrix of numbers, fractions or arrays."""

    tp: _Value
    fp: _Value
    fn: _Value
    tn: _Value

    @staticmethod
    def of(sums: Floats, *, known: bool) -> "Cells[Floats]":
        """The cells of sums whose last two axes are the decision and the outcome.

        Unless only the `known` outcomes are wanted, a blank one sits with the negative ones.
        """
        positive, negative = sums[..., POSITIVE], sums[..., NEGATIVE]
        if not known:
            negative = negative + sums[..., BLANK]
        selected, refused = (..., SELECTED), (..., REFUSED)
        return Cells(positive[selected], negative[selected], positive[refused], negative[refused])

    @property
    def selected(self) -> _Value:
        return self.tp + self.fp  # type: ignore[operator, no-any-return]


@dataclass(frozen=True)
class Rate:
    title: str
    parts: Callable[[Cells[Any]], tuple[Any, Any]]
    # Why the rate is undefined, to follow "has" or "have".
    lacks: str
    # +1 or -1 if the rate only rises or only falls as more people are selected.
    trend: int = 0
    # The denominator is the same at every threshold.
    fixed_denominator: bool = False
    # The numerator counts some of the people in the denominator.
    proportion: bool = True
    needs_outcomes: bool = True

    @property
    def cells(self) -> tuple[Floats, Floats]:
        """How often each cell counts in the numerator and the denominator, if those are linear."""
        return self.parts(Cells(*np.eye(4)))

    def of(self, cells: Cells[Any]) -> Floats:
        """The rate, NaN where it is undefined."""
        numerator, denominator = self.parts(cells)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.divide(numerator, denominator), dtype=np.float64)


def lacks_among(lacks: str, *, known_only: bool) -> str:
    """Where outcomes are blank, a group may have what the people with a known one lack."""
    return f"{lacks} where the outcome is known" if known_only else lacks


def _everyone(c: Cells[Any]) -> Any:
    return c.tp + c.fp + c.fn + c.tn


def _balanced_accuracy(c: Cells[Any]) -> tuple[Any, Any]:
    positives, negatives = c.tp + c.fn, c.fp + c.tn
    return c.tp * negatives + c.tn * positives, 2 * positives * negatives


_NO_POSITIVES, _NO_NEGATIVES = "no positive outcomes", "no negative outcomes"
_NONE_SELECTED, _NONE_REJECTED = "nobody selected", "everybody selected"

RATES: dict[str, Rate] = {
    "base_rate": Rate(
        "base rate", lambda c: (c.tp + c.fn, _everyone(c)), "no people", fixed_denominator=True
    ),
    "selection_rate": Rate(
        "selection rate",
        lambda c: (c.tp + c.fp, _everyone(c)),
        "no people",
        trend=1,
        fixed_denominator=True,
        needs_outcomes=False,
    ),
    "rejection_rate": Rate(
        "rate of not being selected",
        lambda c: (c.fn + c.tn, _everyone(c)),
        "no people",
        trend=-1,
        fixed_denominator=True,
        needs_outcomes=False,
    ),
    "accuracy": Rate(
        "accuracy", lambda c: (c.tp + c.tn, _everyone(c)), "no people", fixed_denominator=True
    ),
    "balanced_accuracy": Rate(
        "balanced accuracy",
        _balanced_accuracy,
        "only one kind of outcome",
        fixed_denominator=True,
        proportion=False,
    ),
    "tpr": Rate("true positive rate", lambda c: (c.tp, c.tp + c.fn), _NO_POSITIVES, 1, True),
    "fnr": Rate("false negative rate", lambda c: (c.fn, c.tp + c.fn), _NO_POSITIVES, -1, True),
    "fpr": Rate("false positive rate", lambda c: (c.fp, c.fp + c.tn), _NO_NEGATIVES, 1, True),
    "tnr": Rate("true negative rate", lambda c: (c.tn, c.fp + c.tn), _NO_NEGATIVES, -1, True),
    "ppv": Rate("precision", lambda c: (c.tp, c.tp + c.fp), _NONE_SELECTED),
    "npv": Rate("negative predictive value", lambda c: (c.tn, c.tn + c.fn), _NONE_REJECTED),
    "fdr": Rate("false discovery rate", lambda c: (c.fp, c.tp + c.fp), _NONE_SELECTED),
    "for": Rate("false omission rate", lambda c: (c.fn, c.tn + c.fn), _NONE_REJECTED),
    "f1": Rate(
        "F1 score",
        lambda c: (2 * c.tp, 2 * c.tp + c.fp + c.fn),
        f"{_NO_POSITIVES} and {_NONE_SELECTED}",
        proportion=False,
    ),
    "f1_negative": Rate(
        "F1 score of the negative class",
        lambda c: (2 * c.tn, 2 * c.tn + c.fp + c.fn),
        f"{_NO_NEGATIVES} and {_NONE_REJECTED}",
        proportion=False,
    ),
}

# Metrics that are not rates. An audit can require them; the optimiser cannot.
OTHER_METRICS = {
    "mcc": "Matthews correlation",
    "auc": "area under the ROC curve",
    "gini": "Gini coefficient",
    "ks": "Kolmogorov-Smirnov statistic",
    "average_precision": "average precision",
    "brier": "Brier score",
    "calibration_error": "calibration error",
    "observed_over_expected": "observed over expected",
    "calibration_slope": "calibration slope",
    "bpsn_auc": "BPSN AUC",
    "bnsp_auc": "BNSP AUC",
}
# These rank a group's people of this outcome against everybody else's of the other.
AGAINST_BACKGROUND = {"bpsn_auc": NEGATIVE, "bnsp_auc": POSITIVE}
# These are 1 where the scores are true probabilities, and may lie on either side of it.
AROUND_ONE = ("observed_over_expected", "calibration_slope")

METRIC_TITLES = {name: rate.title for name, rate in RATES.items()} | OTHER_METRICS

METRIC_SYNONYMS = {
    "prevalence": "base_rate",
    "positive_rate": "selection_rate",
    "approval_rate": "selection_rate",
    "acceptance_rate": "selection_rate",
    "recall": "tpr",
    "sensitivity": "tpr",
    "hit_rate": "tpr",
    "true_positive_rate": "tpr",
    "miss_rate": "fnr",
    "false_negative_rate": "fnr",
    "fall_out": "fpr",
    "false_positive_rate": "fpr",
    "specificity": "tnr",
    "true_negative_rate": "tnr",
    "precision": "ppv",
    "positive_predictive_value": "ppv",
    "negative_predictive_value": "npv",
    "false_discovery_rate": "fdr",
    "bad_rate": "fdr",
    "false_omission_rate": "for",
    "f1_score": "f1",
    "f_measure": "f1",
    "matthews_correlation": "mcc",
    "roc_auc": "auc",
    "auroc": "auc",
    "somers_d": "gini",
    "kolmogorov_smirnov": "ks",
    "brier_score": "brier",
    "ece": "calibration_error",
}

# These names speak of the approved. Where being selected is the harm, those are the others.
ADVERSE_SYNONYMS = METRIC_SYNONYMS | {
    "approval_rate": "rejection_rate",
    "acceptance_rate": "rejection_rate",
    "bad_rate": "for",
}


def metric_called(name: str, adverse: bool = False) -> str:
    """The one name of a metric that was asked for by any of them. Other words stay as they are."""
    word = as_word(name)
    return (ADVERSE_SYNONYMS if adverse else METRIC_SYNONYMS).get(word, word)


def as_word(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def net_benefit(cells: Cells[Floats], threshold: Floats, *, reverse: bool) -> Floats:
    """Return the true positives per person, less the false ones at the threshold's odds.

    This is Vickers and Elkin's (2006). It is NaN where the odds are not finite.
    """
    risk = 1 - threshold if reverse else threshold
    with np.errstate(all="ignore"):
        odds = np.where((risk >= 0) & (risk < 1), risk / (1 - risk), np.nan)
        return np.asarray((cells.tp - cells.fp * odds) / _everyone(cells))


def favourable_rate(adverse: bool) -> str:
    """The rate of the good decision. Where being selected is the harm, that is to be left alone."""
    return "rejection_rate" if adverse else "selection_rate"


def is_proportion(metric: str) -> bool:
    return metric in RATES and RATES[metric].proportion


def needs_outcomes(metric: str) -> bool:
    return metric not in RATES or RATES[metric].needs_outcomes
