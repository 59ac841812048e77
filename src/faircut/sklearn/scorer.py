"""A scorer that counts money, and passes the groups on to `predict`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import column_or_1d

from faircut.core.arrays import Bools
from faircut.core.errors import InputError
from faircut.core.formula import formula_among
from faircut.core.money import Money, MoneyOption, parse_money
from faircut.sklearn.classifier import (
    FairThresholdClassifier,
    check_rows,
    money_columns,
    positive_class,
)
from faircut.values.numbers import formula_scores, read_scores


def profit_scorer(
    *,
    payoff: MoneyOption = None,
    cost: MoneyOption = None,
    sensitive_features: Any = None,
    pos_label: object = None,
) -> "ProfitScorer":
    """A scorer for GridSearchCV and its kin: the mean profit of a row's decision.

    Without `payoff` and `cost`, or without `pos_label`, it uses the classifier's own. With metadata
    routing on, it receives the groups from the search. With routing off, give all of them here as
    a pandas Series or DataFrame; each fold's are then found by the index of y.
    """
    if sensitive_features is not None and not (
        hasattr(sensitive_features, "loc") and sensitive_features.index.is_unique
    ):
        raise InputError(
            "A scorer finds each fold's sensitive_features by index, so they must be a pandas "
            "Series or DataFrame with a unique index. Or turn metadata routing on."
        )
    return ProfitScorer(parse_money(payoff, cost), sensitive_features, pos_label)


@dataclass(frozen=True, eq=False)
class ProfitScorer:
    money: Money | None
    all_features: Any = field(repr=False)
    pos_label: object = None

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
    ) -> float:
        ours = _classifier_in(estimator)
        money = self.money or (parse_money(ours.payoff, ours.cost) if ours else None)
        if money is None:
            raise InputError("profit_scorer needs payoff or cost, its own or the classifier's.")
        if sensitive_features is None and self.all_features is not None:
            sensitive_features = self._features_of(y if hasattr(y, "loc") else X)
        passes_groups = ours and sensitive_features is not None
        params = {"sensitive_features": sensitive_features} if passes_groups else {}
        pos_label = ours.pos_label if ours and self.pos_label is None else self.pos_label
        positive = positive_class(estimator.classes_, pos_label)
        labels = column_or_1d(y)
        if not np.isin(labels, estimator.classes_).all():
            raise InputError(
                "y holds other classes than {classes}.", classes=estimator.classes_.tolist()
            )
        selected = _deciding(estimator).predict(X, **params) == positive
        columns = money_columns(X, money)
        money = money.among(columns)
        amounts = {
            name: formula_scores(formula, columns)
            if (formula := formula_among(name, list(columns)))
            else columns[name]
            for name in money.columns
        }
        check_rows(X, {"y": labels, "sample_weight": sample_weight})
        return _mean_profit(money, labels == positive, selected, sample_weight, amounts)

    # scikit-learn expects the next five members of a scorer, though it gives them private names.
    _sign = 1

    @property
    def _kwargs(self) -> dict[str, object]:
        return {} if self.pos_label is None else {"pos_label": self.pos_label}

    def _accept_sample_weight(self) -> bool:
        return True

    def _get_metadata_request(self) -> Any:
        return self.get_metadata_routing()

    def _score_func(self, y_true: Any, y_pred: Any, sample_weight: Any = None, **_: Any) -> float:
        """TunedThresholdClassifierCV scores predictions, and passes on neither X nor a model."""
        if self.money is None or self.money.columns:
            raise InputError(
                "Here scikit-learn gives the scorer neither X nor the classifier, so "
                "profit_scorer needs its own payoff or cost, in fixed amounts."
            )
        labels = column_or_1d(y_true)
        classes = np.union1d(labels, y_pred)
        if self.pos_label is None and len(classes) < 2:
            raise InputError(
                "A fold holds only the class {only!r}. Give profit_scorer a pos_label.",
                only=classes.tolist()[0],
            )
        positive = classes[-1] if self.pos_label is None else self.pos_label
        return _mean_profit(self.money, labels == positive, y_pred == positive, sample_weight, {})

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner="profit_scorer")
        for name in ("sensitive_features", "sample_weight"):
            request.score.add_request(param=name, alias=True)
        return request

    def _features_of(self, fold: Any) -> Any:
        if not hasattr(fold, "loc") or not fold.index.isin(self.all_features.index).all():
            raise InputError(
                "X or y must have the pandas index of the scorer's sensitive_features."
            )
        return self.all_features.loc[fold.index]


def _mean_profit(
    money: Money, positive: Bools, selected: Bools, weights: Any, amounts: Mapping[str, Any]
) -> float:
    people = np.ones(len(positive)) if weights is None else np.asarray(weights, np.float64)
    columns = {name: read_scores(column, name)[0] for name, column in amounts.items()}
    cells = selected & positive, selected & ~positive, ~selected & positive, ~selected & ~positive
    total = math.fsum(
        factor * (people if name is None else people * columns[name])[cell].sum()
        for terms, cell in zip(money.terms, cells, strict=True)
        for name, factor in terms.items()
    )
    return total / float(people.sum())


def _deciding(estimator: Any) -> Any:
    """Unwrap a search or a frozen estimator, whose own `predict` may take no groups."""
    if isinstance(estimator, FrozenEstimator):
        return _deciding(estimator.estimator)
    best = getattr(estimator, "best_estimator_", None)
    return estimator if best is None else _deciding(best)


def _classifier_in(estimator: Any) -> FairThresholdClassifier | None:
    """Find faircut's classifier at the end of any pipelines, searches and other wrappers."""
    estimator = _deciding(estimator)
    if estimator is None or isinstance(estimator, FairThresholdClassifier):
        return estimator
    is_pipeline = isinstance(estimator, Pipeline)
    return _classifier_in(estimator[-1] if is_pipeline else getattr(estimator, "estimator", None))
