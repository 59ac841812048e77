"""Policies, estimators and scorers that a release pickled open whole, and decide as they did.

A pickle names modules and classes, so these tests fail when one of those moves.
"""

import json
import pickle

import pytest
from pickles.samples import FOLDER, behaviour, features, people
from sklearn.base import clone

SAMPLES = {f"{path.parent.name}/{path.stem}": path for path in sorted(FOLDER.glob("*/*.pickle"))}


def unpickled(name):
    if "estimator" in name:
        pytest.importorskip(
            "numpy._core", reason="numpy 1.26.0 opens no array that numpy 2 pickled"
        )
    return pickle.loads(SAMPLES[name].read_bytes())


@pytest.mark.parametrize("name", SAMPLES)
def test_a_pickle_behaves_as_when_it_was_made(name):
    path = SAMPLES[name]
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    opened = unpickled(name)
    for thing in (opened, pickle.loads(pickle.dumps(opened))):
        found = behaviour(thing)
        if "file" in expected:  # A policy is brought to today's format, and may gain keys.
            content = found["file"] | {"format": expected["file"]["format"]}
            found["file"] = {key: content[key] for key in expected["file"]}
        assert found == expected


@pytest.mark.parametrize("name", [name for name in SAMPLES if "estimator" in name])
def test_a_pickled_estimator_can_be_cloned_and_fitted_again(name):
    opened, table = unpickled(name), people()
    X, y, region = features(table), table["repaid"], table["region"]
    again = clone(opened).set_params(estimator=opened.estimator_)
    again.fit(X, y, sensitive_features=region)
    assert again.policy_.strategy == opened.policy_.strategy
    assert again.policy_.threshold == opened.policy_.threshold


def test_every_release_has_every_strategy():
    for release in ("first", "second", "third"):
        for strategy in ("single", "per-group", "randomized"):
            assert {f"{release}/policy-{strategy}", f"{release}/estimator-{strategy}"} <= set(
                SAMPLES
            )
    assert {"second/policy-per-segment", "third/policy-with-rules"} <= set(SAMPLES)
