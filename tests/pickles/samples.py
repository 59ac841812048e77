"""What a user may have pickled, and a script that freezes it as a release makes it.

To add a release, put its `src` and `tests` of today on PYTHONPATH, and run this module with the
name of a new folder: `python -m pickles.samples NAME`. A frozen folder never changes.
"""

import inspect
import json
import pickle
import sys
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

import faircut
from faircut.sklearn import FairThresholdClassifier, profit_scorer

FOLDER = Path(__file__).parent
PAYOFF = {"tp": 3, "fp": -4}
LIMIT = {"demographic_parity": 0.02}


class FirstColumn(ClassifierMixin, BaseEstimator):
    """A model whose score is its first feature, so that no pickle holds one of scikit-learn's."""

    def fit(self, X, y):
        self.classes_, self.n_features_in_ = np.unique(y), X.shape[1]
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])


def people():
    """Synthetic people, made without a random generator, whose streams may change."""
    row = np.arange(240)
    region = np.where(row % 3 == 0, "South", "North")
    score = (row * 37 % 97) / 100 * np.where(region == "South", 0.8, 1)
    return {
        "id": row,
        "region": region,
        "product": np.where(row % 5 < 2, "car", "home"),
        "amount": 1.0 + row % 7,
        "score": score.round(2),
        "repaid": ((row * 53 % 101) / 101 < score).astype(int),
    }


def features(table):
    return np.column_stack([table["score"], table["amount"]])


def behaviour(thing):
    """What a stored object does with the people, in plain values."""
    table = people()
    X, region = features(table), table["region"]
    if isinstance(thing, faircut.Policy):
        return {"decisions": "".join(map(str, thing.predict(table))), "file": thing.to_dict()}
    if isinstance(thing, FairThresholdClassifier):
        with_ids = thing.predict(X, sensitive_features=region, id=table["id"])
        return {
            "decisions": "".join(map(str, with_ids)),
            "decisions_without_ids": "".join(map(str, thing.predict(X, sensitive_features=region))),
            "file": thing.policy_.to_dict(),
            "notes": list(map(str, thing.notes_)),
        }
    return {"profit": thing(_estimator("single"), X, table["repaid"])}


def _estimator(strategy):
    table = people()
    X, y = features(table), table["repaid"]
    options = {"payoff": PAYOFF, "strategy": strategy, "cv": "prefit"}
    require = None if strategy == "single" else LIMIT
    model = FairThresholdClassifier(FirstColumn().fit(X, y), require=require, **options)
    return model.fit(X, y, sensitive_features=table["region"])


def _samples():
    columns = {"label": "repaid", "score": "score", "group": "region", "id": "id", "folds": 0}
    fits = {
        "single": {"payoff": PAYOFF, "require": {"impact_ratio": 0.5}},
        "per-group": {"payoff": PAYOFF, "require": LIMIT, "strategy": "per-group"},
        "randomized": {"payoff": PAYOFF, "require": LIMIT, "strategy": "randomized"},
    }
    for strategy in fits:
        yield f"estimator-{strategy}", _estimator(strategy)
    if "segment" in inspect.signature(faircut.optimize).parameters:
        fits["per-segment"] = {"payoff": PAYOFF, "segment": "product", "capacity": 50}
        fits["by-value"] = {"payoff": {"tp": "amount", "fp": "-amount"}, "rank_by": "value"}
    if "eligible" in inspect.signature(faircut.optimize).parameters:
        fits["with-rules"] = {"payoff": PAYOFF, "eligible": "amount < 7", "unscored": "review"}
    for name, options in fits.items():
        yield f"policy-{name}", faircut.optimize(people(), **columns, **options).policy
    yield "scorer", profit_scorer(payoff=PAYOFF)


def freeze(folder):
    folder.mkdir()
    expected = {}
    for name, thing in _samples():
        expected[name] = behaviour(thing)  # A scorer that has been used holds more.
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(thing, protocol=4))
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    from pickles import samples  # A pickle must not name `__main__`.

    samples.freeze(FOLDER / sys.argv[1])
