import pickle
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import faircut
from faircut.sklearn import FairThresholdClassifier, profit_scorer

# Synthetic loans, in which the south repays less often.
rng = np.random.default_rng(0)
INDEX = rng.permutation(600) + 1000
A = pd.Series(rng.choice(["north", "south"], 600), INDEX, name="region")
X = pd.DataFrame(rng.normal(size=(600, 2)), INDEX, ["income", "noise"])
X["income"] -= A == "south"
Y = (X["income"] + rng.normal(size=600) > -0.5).astype(int)
WEIGHT = rng.integers(1, 4, 600)
PAYOFF = {"tp": 3, "fp": -5}
GOAL = {"payoff": PAYOFF, "require": {"demographic_parity": 0.05}, "strategy": "per-group"}


def classifier(estimator=None, **options):
    model = LogisticRegression() if estimator is None else estimator
    return FairThresholdClassifier(model, **(GOAL | options))


def rules(policy):
    return policy.threshold, policy.to_dict()["groups"]


def optimized(score, **options):
    data = {"y": Y.to_numpy(), "score": score, "region": A.to_numpy(), "w": WEIGHT}
    options = {"label": "y", "score": "score", "group": "region", "folds": 0, **GOAL, **options}
    return faircut.optimize(data, **options).policy


@pytest.mark.parametrize("name", ["amount", "Amount"])
@pytest.mark.parametrize("strategy", ["single", "per-group"])
def test_a_group_that_is_named_after_a_column_of_money_does_not_replace_it(name, strategy):
    priced = X.assign(amount=WEIGHT * 3)
    large = priced["amount"] > 3

    def decided(groups):
        model = classifier(payoff={"tp": "amount", "fp": -5}, strategy=strategy, require=None)
        model.fit(priced, Y, sensitive_features=groups)
        return model.predict(priced, sensitive_features=groups).tolist()

    assert decided(large.rename(name)) == decided(large.rename("large"))


@parametrize_with_checks(
    [FairThresholdClassifier(LogisticRegression(), cv=2)],
    # scikit-learn excuses its own threshold classifiers from this check too.
    expected_failed_checks=lambda _: {"check_classifiers_train": "It asks for a cutoff of 0.5."},
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("strategy", ["single", "per-group", "randomized"])
def test_the_policy_is_the_optimum_on_out_of_fold_scores(strategy):
    fitted = classifier(strategy=strategy).fit(X, Y, sensitive_features=A)
    held_out = cross_val_predict(LogisticRegression(), X, Y, method="predict_proba")[:, 1]
    assert rules(fitted.policy_) == rules(optimized(held_out, strategy=strategy))
    score = LogisticRegression().fit(X, Y).predict_proba(X)[:, 1]
    decisions = fitted.policy_.predict(score=score, group=A, id=INDEX)
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.predict(X, sensitive_features=A, id=INDEX).tolist() == decisions.tolist()
    assert clone(fitted).fit(X, Y, sensitive_features=A).policy_ == fitted.policy_


def test_sample_weight_reaches_the_estimator_and_the_policy():
    fitted = classifier().fit(X, Y, sensitive_features=A, sample_weight=WEIGHT)
    params = {"sample_weight": WEIGHT}
    held_out = cross_val_predict(LogisticRegression(), X, Y, method="predict_proba", params=params)
    assert rules(fitted.policy_) == rules(optimized(held_out[:, 1], weight="w"))
    unweighable = classifier(KNeighborsClassifier()).fit(X, Y, sensitive_features=A, **params)
    assert "sample_weight shaped the policy only" in unweighable.notes_[-1]


@pytest.mark.parametrize("freeze", [False, True])
def test_a_prefit_model_is_left_alone(freeze):
    model = RidgeClassifier().fit(X[:100], Y[:100])
    before = model.decision_function(X)
    wrapped = (
        clone(classifier(FrozenEstimator(model))) if freeze else classifier(model, cv="prefit")
    )
    fitted = wrapped.fit(X, Y, sensitive_features=A)
    assert rules(fitted.policy_) == rules(optimized(before))
    assert (fitted.estimator_.decision_function(X) == before).all()


@pytest.mark.parametrize("model", [LogisticRegression(tol=1e-10), RidgeClassifier()])
@pytest.mark.parametrize(("good", "pos_label"), [("paid", None), ("cleared", "cleared")])
def test_classes_may_be_words_in_either_order(model, good, pos_label):
    words = np.where(Y, good, "defaulted")
    by_number = classifier(model).fit(X, Y, sensitive_features=A).predict(X, sensitive_features=A)
    fitted = classifier(model, pos_label=pos_label).fit(X, words, sensitive_features=A)
    predicted = fitted.predict(X, sensitive_features=A)
    assert predicted.tolist() == np.where(by_number, good, "defaulted").tolist()
    assert hasattr(fitted, "predict_proba") == hasattr(model, "predict_proba")
    assert (fitted.decision_function(X) == clone(model).fit(X, words).decision_function(X)).all()


def test_groups_come_in_any_container_and_rows_are_people():
    both = pd.DataFrame({"region": A, "score": X["noise"] > 0})
    forms = [both, both.to_numpy(), both.to_numpy().tolist(), both.to_dict("list")]
    answers = {
        tuple(classifier().fit(X, Y, sensitive_features=form).predict(X, sensitive_features=form))
        for form in forms
    }
    fitted = classifier().fit(X, Y, sensitive_features=both)
    assert answers == {tuple(fitted.predict(X, sensitive_features=both[["score", "region"]]))}


def test_single_needs_no_groups_to_predict_and_the_others_say_that_they_do():
    single = classifier(strategy="single", require={"impact_ratio": 0.5})
    assert 0 < single.fit(X, Y, sensitive_features=A).predict(X).mean() < 1
    with pytest.raises(faircut.InputError, match="needs sensitive_features"):
        classifier().fit(X, Y, sensitive_features=A).predict(X)


def test_an_unseen_group_is_refused_unless_fallback():
    fitted = classifier().fit(X, Y, sensitive_features=A)
    with pytest.raises(faircut.InputError, match="'west'"):
        fitted.predict(X, sensitive_features=["west"] * 600)
    predicted = fitted.set_params(fallback=True).predict(X, sensitive_features=["west"] * 600)
    assert (
        predicted == (fitted.estimator_.predict_proba(X)[:, 1] >= fitted.policy_.threshold)
    ).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.sign])
def test_without_ids_the_draw_repeats_and_keeps_the_shares_even_for_identical_rows(form):
    stump = DecisionTreeClassifier(max_depth=1).fit(form(X.to_numpy()), Y)
    options = {"strategy": "randomized", "require": {"demographic_parity": 0}, "cv": "prefit"}
    fitted = classifier(stump, **options).fit(form(X.to_numpy()), Y, sensitive_features=A)
    rows = rng.normal(size=(4000, 2))
    groups = np.array(["north", "south"] * 2000)
    score = fitted.predict_proba(form(rows), sensitive_features=groups)[:, 1]
    chance = fitted.policy_.probability(score=score, group=groups)
    drawn = (chance > 0) & (chance < 1)
    predicted = fitted.predict(form(rows), sensitive_features=groups)
    assert drawn.sum() > 500
    assert predicted[drawn].mean() == pytest.approx(chance[drawn].mean(), abs=0.05)
    if form is not np.sign:
        some = fitted.predict(form(rows[::-3]), sensitive_features=groups[::-3])
        assert some.tolist() == predicted[::-3].tolist()


def searched_by_hand(make):
    """The mean test profit of each C in GRID, with no search and no scorer."""
    means = []
    for strength in GRID:
        profits = []
        for train, test in StratifiedKFold(2).split(X, Y):
            x, y, a = (data.iloc[train] for data in (X, Y, A))
            scaler = make().fit(x)
            fitted = classifier(LogisticRegression(C=strength), cv=2)
            fitted.fit(scaler.transform(x), y, sensitive_features=a)
            selected = fitted.predict(
                scaler.transform(X.iloc[test]), sensitive_features=A.iloc[test]
            )
            profits.append(np.mean(selected * np.where(Y.iloc[test], 3, -5)))
        means.append(np.mean(profits))
    return means


GRID = [0.001, 1.0]


@pytest.mark.parametrize("routing", [True, False])
def test_a_search_over_a_pipeline_scores_each_fold_with_its_groups(routing):
    pipeline = Pipeline([("scale", StandardScaler()), ("fair", classifier(cv=2))])
    scorer = profit_scorer(sensitive_features=None if routing else A)
    search = GridSearchCV(pipeline, {"fair__estimator__C": GRID}, scoring=scorer, cv=2)
    with config_context(enable_metadata_routing=routing):
        search.fit(X, Y, **{"sensitive_features" if routing else "fair__sensitive_features": A})
        assert set(search.best_estimator_.predict(X, sensitive_features=A)) == {0, 1}
    assert search.cv_results_["mean_test_score"] == pytest.approx(searched_by_hand(StandardScaler))


@pytest.mark.parametrize("routing", [True, False])
def test_groups_and_money_that_are_columns_of_x_work_with_any_scorer(routing):
    table = X.assign(region=A, amount=WEIGHT * 100)
    model = make_pipeline(make_column_transformer(("passthrough", list(X))), LogisticRegression())
    fair = classifier(model, payoff={"tp": "0.6*amount", "fp": "-amount"}, cv=2)
    scoring = {"accuracy": "accuracy", "profit": profit_scorer()}
    search = GridSearchCV(fair, {"capacity": [0.2, 1]}, scoring=scoring, refit="profit", cv=2)
    with config_context(enable_metadata_routing=routing):
        search.set_params(error_score="raise").fit(table, Y, sensitive_features="region")
        profit = search.predict(table) * np.where(Y, 0.6, -1) * table["amount"]
        assert search.score(table, Y) == pytest.approx(profit.mean())
    assert search.best_params_ == {"capacity": 1}


@pytest.mark.skipif(
    version("scikit-learn").startswith("1.7."),
    reason="scikit-learn 1.7 routes no weights from a search to the score of any pipeline",
)
def test_routing_carries_weights_groups_and_splits_to_the_default_score():
    with config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        scale = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = Pipeline([("scale", scale), ("fair", classifier(model, cv=GroupKFold(2)))])
        search = GridSearchCV(pipeline, {"fair__capacity": [0.05, 1]}, cv=2, error_score="raise")
        search.fit(X, Y, sensitive_features=A, sample_weight=WEIGHT, groups=INDEX % 7)
        predicted = search.best_estimator_.predict(X, sensitive_features=A)
        score = search.best_estimator_.score(X, Y, sensitive_features=A, sample_weight=WEIGHT)
    assert search.best_params_ == {"fair__capacity": 1}
    assert score == pytest.approx(np.average(predicted == Y, weights=WEIGHT))


def test_a_search_that_cannot_pass_the_groups_says_so():
    search = GridSearchCV(classifier(cv=2), {"capacity": [1]}, cv=2, refit=False)
    with pytest.warns(UserWarning, match="scor") as caught:
        search.fit(X, Y, sensitive_features=A)
    assert any("turn metadata routing on" in str(warning.message) for warning in caught)


def test_the_scorer_weighs_rows_and_takes_any_classifier():
    model = LogisticRegression().fit(X, Y)
    cost = (model.predict(X) != Y) * np.where(Y, 1, 5)
    scorer = pickle.loads(pickle.dumps(profit_scorer(cost={"fp": 5, "fn": 1})))
    got = scorer(model, X, Y, sample_weight=WEIGHT)
    assert got == pytest.approx(-np.average(cost, weights=WEIGHT))


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({}, {"sensitive_features": A.sort_index()}, "indexes"),
        ({}, {"sensitive_features": A, "y": Y.sort_index()}, "indexes"),
        ({}, {"sensitive_features": list(A)[1:]}, "differ in length"),
        ({}, {"sensitive_features": "regoin"}, "no column 'regoin'"),
        ({}, {"sensitive_features": "region", "X": X.to_numpy()}, "not a DataFrame"),
        ({"strategy": "single"}, {}, "group"),
        ({"pos_label": "yes"}, {"sensitive_features": A}, "classes are"),
        ({"guarantee": 0.9, "cv": ShuffleSplit()}, {"sensitive_features": A}, "overlap"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, given, message):
    with pytest.raises(faircut.InputError, match=message):
        classifier(**options).fit(**({"X": X, "y": Y} | given))


def test_without_scikit_learn_the_import_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import faircut.sklearn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "faircut[sklearn]" in run.stderr.splitlines()[-1]


def test_masked_outcomes_are_refused_and_pandas_arrays_are_read():
    at = np.arange(200)
    X, y, model = (at % 10)[:, None], (at * 7 % 10 < at % 10) * 1, LogisticRegression()
    with pytest.raises(faircut.InputError, match="masked outcomes"):
        FairThresholdClassifier(model).fit(X, np.ma.array(y, mask=at < 5))
    groups = pd.Series(np.where(at % 3, "a", "b"))
    policies = [
        FairThresholdClassifier(model, strategy="per-group")
        .fit(X, y, sensitive_features=given)
        .policy_
        for given in (
            groups,
            groups.astype("string").array,
            groups.astype("category").array,
            pd.Index(groups),
        )
    ]
    assert all(policy == policies[0] for policy in policies)
