"""A classifier whose threshold is chosen by `faircut.optimize`, and its rows as named columns."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from inspect import signature
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing, assert_all_finite, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter

from faircut.api.optimize import optimize
from faircut.core.arrays import Floats, Ints
from faircut.core.conditions import parse_condition
from faircut.core.counts.layout import role_names
from faircut.core.errors import InputError
from faircut.core.formula import columns_of, formula_among
from faircut.core.migrations import upgraded_estimator
from faircut.core.money import Money, MoneyOption, parse_money
from faircut.core.requirements import RequireOption
from faircut.core.spelling import plain_name, unused_name
from faircut.options.settings import options_of, with_keywords
from faircut.policy.decisions import column_in
from faircut.policy.policy import revised, rulebook
from faircut.read.columns import same_cells
from faircut.read.people import hash_ids
from faircut.values.cells import cell_text, check_aligned, frame_columns, library, split_columns

_Params = dict[str, Any]


class FairThresholdClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A binary classifier that decides by the most profitable policy that keeps `require`.

    After `fit` it has `policy_`, `estimator_`, `classes_`, and `notes_`, the optimiser's warnings.
    Money and `eligible` may name columns of X.

    Parameters
    ----------
    estimator
        The classifier that gives the scores.
    cv
        The policy is fitted on scores from the test folds, and `estimator` is then fitted on all
        rows. With "prefit" or a FrozenEstimator, the estimator is used as it is.
    pos_label
        The class that is selected, by default the last in sorted order.
    fallback
        Give blank and unseen groups the policy's single threshold.

    Examples
    --------
    >>> model = FairThresholdClassifier(LogisticRegression(), require={"impact_ratio": 0.8})
    >>> model.fit(X, y, sensitive_features=sex).predict(X)
    """

    __metadata_request__fit = {"sensitive_features": True, "sample_weight": True, "id": True}
    __metadata_request__predict = {"sensitive_features": True, "id": True}
    __metadata_request__predict_proba = {"sensitive_features": True}
    __metadata_request__score = {"sensitive_features": True, "sample_weight": True, "id": True}

    def __init__(
        self,
        estimator: Any,
        *,
        require: RequireOption = None,
        strategy: str = "single",
        payoff: MoneyOption = None,
        cost: MoneyOption = None,
        capacity: float | None = None,
        guarantee: float | None = None,
        cv: Any = 5,
        pos_label: object = None,
        adverse: bool = False,
        fallback: bool = False,
        reference: object = None,
        versus: str = "all",
        min_group_size: float | None = None,
        objective: str | None = None,
        eligible: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.require = require
        self.strategy = strategy
        self.payoff = payoff
        self.cost = cost
        self.capacity = capacity
        self.guarantee = guarantee
        self.cv = cv
        self.pos_label = pos_label
        self.adverse = adverse
        self.fallback = fallback
        self.reference = reference
        self.versus = versus
        self.min_group_size = min_group_size
        self.objective = objective
        self.eligible = eligible

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        id: Any = None,
        **params: Any,
    ) -> Self:
        """Fit the estimator and the policy.

        `sensitive_features` holds each row's group, or names columns of X, which `predict` then
        reads by itself. Rows with one `id` are one person: they share a fold, and a guarantee
        allows for them. Other parameters go to the estimator, and `groups` to the splitter.
        """
        labels, classes = _binary_labels(y)
        groups = _group_columns(X, sensitive_features)
        amounts = money_columns(X, parse_money(self.payoff, self.cost))
        amounts |= _columns_in(X, parse_condition(self.eligible).columns if self.eligible else ())
        weights = None if sample_weight is None else _weights(sample_weight)
        indexed = {"y": y, "sample_weight": sample_weight, "id": id}
        people = None if id is None else hash_ids(id, "id")
        check_rows(X, {"y": labels, "sample_weight": weights, "id": people, **amounts, **groups})
        groups = _named_apart(groups, amounts)
        check_rows(X, {name: given for name, given in indexed.items() if hasattr(given, "iloc")})
        fit_params, split_params = self._route(sensitive_features, weights, params)
        positive = positive_class(classes, self.pos_label)

        rows: Ints
        if self._is_prefit:
            estimator, rows = self.estimator, np.arange(len(labels))
            check_is_fitted(estimator)
            scores = _scores(estimator, X, classes, positive)
        else:
            rows, scores = self._held_out_scores(
                X, labels, positive, fit_params, self._folds(X, labels, people, split_params)
            )
            estimator = clone(self.estimator).fit(X, labels, **fit_params)

        data = {name: _take(column, rows) for name, column in (amounts | groups).items()}
        roles = {"label": labels[rows] == positive, "score": scores}
        if weights is not None:
            roles["weight"] = weights[rows]
        if id is not None:
            roles["id"] = _take(id, rows)
        names: _Params = {role: unused_name(role, data) for role in roles}
        best = optimize(
            data | {names[role]: values for role, values in roles.items()},
            group=list(groups),
            **{name: getattr(self, name) for name in _OPTIONS} | names,
            folds=0,
        )
        if best.verdict() != "pass":
            warnings.warn(f"The fitted policy is not recommended. {best.reason}", stacklevel=2)
        self.estimator_, self.classes_, self._positive = estimator, classes, positive
        self.policy_ = revised(best.policy, probabilities=hasattr(estimator, "predict_proba"))
        self.notes_ = list(map(str, best.notes))
        if weights is not None and not fit_params and not self._is_prefit:
            self.notes_.append("sample_weight shaped the policy only: the estimator takes none.")
        self._group_names = _group_names(X, sensitive_features)
        return self

    def predict(self, X: Any, *, sensitive_features: Any = None, id: Any = None) -> NDArray[Any]:
        """Each row's class. Only a policy with thresholds by group needs `sensitive_features`.

        A randomized policy draws from a hash of `id`, or without it from a hash of the row.
        """
        given = self._policy_arguments(X, sensitive_features)
        if id is None and rulebook(self.policy_).draws:
            chance = self.policy_.probability(**given)
            id = np.full(len(chance), "certain", dtype=object)
            if len(open_rows := np.flatnonzero((chance > 0) & (chance < 1))):
                id[open_rows] = _stand_in_ids(X, open_rows)
        check_rows(X, {"id": id})
        selected = self.policy_.predict(**given, id=id)
        return self.classes_.take(selected if self.classes_[1] == self._positive else 1 - selected)

    @available_if(lambda self: hasattr(self._model, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Floats:
        """The model's own probabilities, which the policy cuts. They depend on no group."""
        check_is_fitted(self, "policy_")
        order = np.argsort(self.estimator_.classes_)
        return np.asarray(self.estimator_.predict_proba(X))[:, order]

    @available_if(lambda self: hasattr(self._model, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """The model's own margins, which rise with the chance of the last class."""
        check_is_fitted(self, "policy_")
        margin = np.asarray(self.estimator_.decision_function(X))
        return margin if self.estimator_.classes_[1] == self.classes_[1] else -margin

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        id: Any = None,
    ) -> float:
        """The accuracy of `predict`. For money, use `profit_scorer`."""
        predicted = self.predict(X, sensitive_features=sensitive_features, id=id)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def get_metadata_routing(self) -> Any:
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if self._is_prefit:
            return router
        to_fit = MethodMapping().add(caller="fit", callee="fit")
        to_split = MethodMapping().add(caller="fit", callee="split")
        router.add(estimator=self.estimator, method_mapping=to_fit)
        return router.add(splitter=self.cv, method_mapping=to_split)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def __setstate__(self, state: _Params) -> None:
        super().__setstate__(upgraded_estimator(state))

    @property
    def _model(self) -> Any:
        return getattr(self, "estimator_", self.estimator)

    @property
    def _is_prefit(self) -> bool:
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        return is_frozen or (isinstance(self.cv, str) and self.cv == "prefit")

    def _route(self, features: Any, weights: Any, params: _Params) -> tuple[_Params, _Params]:
        """The parameters for the estimator's `fit`, and for the splitter."""
        if self._is_prefit:
            if params:
                raise InputError("A prefit estimator takes no {names:list}.", names=list(params))
            return {}, {}
        if get_config()["enable_metadata_routing"]:
            own = {"sensitive_features": features, "sample_weight": weights}
            given = {name: value for name, value in own.items() if value is not None}
            routed = process_routing(self, "fit", **given, **params)
            return dict(routed.estimator.fit), dict(routed.splitter.split)
        split_params = {"groups": params.pop("groups")} if "groups" in params else {}
        if weights is not None and has_fit_parameter(self.estimator, "sample_weight"):
            params["sample_weight"] = weights
        return params, split_params

    def _folds(self, X: Any, labels: NDArray[Any], people: Any, split: _Params) -> list[Any]:
        if get_tags(self.estimator).input_tags.pairwise:
            raise InputError("A precomputed kernel cannot be split into folds; use cv='prefit'.")
        splitter = check_cv(self.cv, labels, classifier=True)
        repeats = people is not None and len(np.unique(people)) < len(people)
        if repeats and isinstance(self.cv, Integral | None):
            splitter, split = StratifiedGroupKFold(splitter.n_splits), {"groups": people}
        folds = list(splitter.split(*indexable(X, labels), **split))
        if repeats and any(np.isin(people[test], people[train]).any() for train, test in folds):
            raise InputError(
                "cv puts one person's rows on both sides of a fold, which flatters the scores. "
                "Give a number of folds, or a splitter that keeps each id together."
            )
        return folds

    def _held_out_scores(
        self, X: Any, labels: NDArray[Any], positive: object, fit_params: _Params, folds: list[Any]
    ) -> tuple[Ints, Floats]:
        """The rows of every test fold, and their scores from a model that has not seen them."""
        (X,) = indexable(X)
        rows = np.concatenate([np.arange(len(labels))[test] for _, test in folds])
        if self.guarantee is not None and len(np.unique(rows)) < len(rows):
            raise InputError("A guarantee counts each row once, so test folds must not overlap.")
        scores = []
        for train, test in folds:
            params = _take_each(fit_params, train, len(labels))
            model = clone(self.estimator).fit(_take(X, train), labels[train], **params)
            scores.append(_scores(model, _take(X, test), np.unique(labels), positive))
        return rows, np.concatenate(scores)

    def _policy_arguments(self, X: Any, features: Any) -> _Params:
        check_is_fitted(self, "policy_")
        score = _scores(self.estimator_, X, self.classes_, self._positive)
        book = rulebook(self.policy_)
        given = {"data": _columns_in(X, book.eligible_columns) or None, "score": score}
        if not (wanted := book.group_columns):
            return given
        if features is None and not self._group_names:
            raise InputError(
                "The {strategy} policy needs sensitive_features to predict. In a search, "
                "scikit-learn's own scorers never pass them: turn metadata routing on and use "
                "this classifier's score or faircut.sklearn.profit_scorer, or fit with "
                "sensitive_features naming a column of X.",
                strategy=self.policy_.strategy,
            )
        groups = _group_columns(X, self._group_names if features is None else features)
        check_rows(X, groups)
        by_name = groups.keys() >= set(wanted)
        group = groups if by_name else list(groups.values())
        return given | {"group": group, "fallback": self.fallback}


# The parameters that are options of `optimize` go to it unchanged, and share its descriptions.
_OPTIONS = [
    option.name
    for option in options_of("optimize")
    if option.name in signature(FairThresholdClassifier).parameters
]
FairThresholdClassifier.__doc__ = with_keywords(
    FairThresholdClassifier.__doc__, "optimize", _OPTIONS
)


def positive_class(classes: NDArray[Any], pos_label: object) -> Any:
    if pos_label is None:
        return classes[-1]
    if pos_label not in classes.tolist():
        raise InputError(
            "pos_label is {label!r}, but the classes are {classes}.",
            label=pos_label,
            classes=classes.tolist(),
        )
    return pos_label


def _binary_labels(y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    if y is None:
        raise InputError("This classifier requires y to be passed, but the target y is None.")
    if np.ma.is_masked(y):  # scikit-learn would read what lies under the mask.
        raise InputError("y has masked outcomes. Leave those rows out, or use faircut.optimize.")
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    classes = np.unique(labels)
    if len(classes) != 2:
        found = "one class" if len(classes) == 1 else f"{len(classes)} classes"
        raise InputError("Only binary classification is supported. y has {found}.", found=found)
    return labels, classes


def _weights(sample_weight: Any) -> Floats:
    weights = np.ma.filled(np.ma.asarray(sample_weight, dtype=np.float64), np.nan)
    if weights.ndim != 1 or not weights.any():
        raise InputError("sample_weight must hold one weight for each row, and not all zero.")
    return weights


def _scores(model: Any, X: Any, classes: NDArray[Any], positive: object) -> Floats:
    """Scores that rise with the chance of the positive class."""
    known = np.asarray(model.classes_).tolist()
    if len(known) != 2 or set(known) != set(classes.tolist()):
        raise InputError(
            "The estimator knows the classes {known}, but y has {classes}.",
            known=known,
            classes=classes.tolist(),
        )
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))[:, known.index(positive)]
    if hasattr(model, "decision_function"):
        margin = np.ravel(model.decision_function(X))
        return margin if positive == known[1] else -margin
    raise InputError("The estimator gives no scores: it needs predict_proba or decision_function.")


def _named_apart(groups: Mapping[str, Any], amounts: Mapping[str, Any]) -> dict[str, Any]:
    """Rename a group such as `X.income > 4`, which pandas names after a column of money."""
    by_name = {plain_name(name): column for name, column in amounts.items()}
    named = {}
    for name, column in groups.items():
        namesake = by_name.get(plain_name(name))
        clashes = namesake is not None and not same_cells(column, namesake)
        named[unused_name(name, [*amounts, *groups]) if clashes else name] = column
    return named


def _row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(np.asarray(X, dtype=object))


def check_rows(X: Any, columns: Mapping[str, object]) -> None:
    """Refuse columns of another length than X, or with another pandas index."""
    given = {name: column for name, column in columns.items() if column is not None}
    check_aligned({"X": X if library(X) == "pandas" else range(_row_count(X)), **given})


def _columns_in(X: Any, names: Collection[str]) -> dict[str, Any]:
    if names and frame_columns(X) is None:
        raise InputError(
            "{column!r} is taken to be a column of X, but X is not a DataFrame. If a Pipeline "
            "transforms X first, put that Pipeline inside FairThresholdClassifier.",
            column=next(iter(names)),
        )
    return {name: column_in(X, name) for name in names}


def money_columns(X: Any, money: Money | None) -> dict[str, Any]:
    """The columns of X that the amounts name, also inside formulas."""
    header = [name for name, _ in frame_columns(X) or ()]
    names = money.among(header).columns if money else ()
    found = [formula_among(name, header) or name for name in names]
    return _columns_in(X, [column for amount in found for column in columns_of(amount)])


def _group_names(X: Any, features: Any) -> list[str]:
    """The columns of X that `features` names; none when it holds the groups themselves."""
    if isinstance(features, str):
        return [features]
    if isinstance(features, list | tuple) and len(features) != _row_count(X):
        headers = [header for header, _ in frame_columns(X) or ()]
        if all(isinstance(name, str) and name in headers for name in features):
            return list(features)
    return []


def _group_columns(X: Any, features: Any) -> dict[str, Any]:
    """Each group column under its own name, or else as `group` or `group_1`, `group_2`..."""
    if features is None:
        return {}
    if names := _group_names(X, features):
        return _columns_in(X, names)
    if isinstance(features, list | tuple) and features and np.ndim(features[0]):
        features = np.array(features, dtype=object)  # This is a list of rows.
    columns = split_columns(features)
    names = [name for name, _ in frame_columns(features) or ()]
    if isinstance(name := getattr(features, "name", None), str):
        names = [name]
    if len(set(filter(str.strip, names))) != len(columns):
        names = list(role_names("group", len(columns)))
    return dict(zip(names, columns, strict=True))


def _take(data: Any, rows: Ints) -> Any:
    if library(data) == "pandas" and not hasattr(data, "iloc"):  # This is an array or an index.
        return data.take(rows)
    return _safe_indexing(indexable(data)[0], rows)


def _take_each(params: Mapping[str, Any], rows: Ints, size: int) -> dict[str, Any]:
    """Fit parameters for some of the rows. Those without a value for each row stay whole."""

    def has_rows(value: Any) -> bool:
        is_array = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return is_array and _row_count(value) == size

    return {
        name: _take(value, rows) if has_rows(value) else value for name, value in params.items()
    }


def _stand_in_ids(X: Any, rows: Ints) -> list[str]:
    """Ids made of the features of these rows. Identical rows are numbered as they come."""
    chosen = _take(X, rows)
    cells: Iterable[Iterable[object]]
    if sparse.issparse(chosen):
        listed = chosen.tolil()
        cells = (places + values for places, values in zip(listed.rows, listed.data, strict=True))
    else:
        cells = np.asarray(chosen, dtype=object).reshape(len(rows), -1)
    seen: Counter[str] = Counter()
    ids = []
    for text in ("|".join(map(cell_text, row)) for row in cells):
        seen[text] += 1
        ids.append(f"{text}|{seen[text]}")
    return ids
