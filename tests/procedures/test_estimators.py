import warnings

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import ExtraTreeRegressor

import tempered_jax as tj
from tempered_jax.procedures import from_sklearn

KEY = jax.random.key(0)
X, QUERIES = np.random.default_rng(0).standard_normal((2, 60, 3))
Y = X[:, 0] + np.random.default_rng(1).standard_normal(60)
CLASSES = np.digitize(Y, [-1, 0, 1])


def scores(estimator, classes=CLASSES):
    return from_sklearn(estimator)(KEY, X, np.eye(5)[classes], QUERIES).predictions


class Neighbours:
    """An estimator with nothing but fit and predict."""

    def __init__(self, combine):
        self.combine = combine

    def fit(self, x, y):
        self.x, self.y = x, y

    def predict(self, x):
        nearest = np.linalg.norm(x[:, None] - self.x, axis=2).argsort(axis=1)[:, :3]
        return self.combine(self.y[nearest], axis=1)


class Dice:
    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, x, y):
        return self

    def predict(self, x):
        return np.random.default_rng(self.random_state).random(len(x))


@pytest.mark.parametrize("classes", [CLASSES, 1 + 2 * (Y > 0)], ids=["four of five", "two of five"])
@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(),
        RidgeClassifier(),
        SVC(),
        SVC(decision_function_shape="ovo"),
        KNeighborsClassifier(4),
        NearestCentroid(),
        make_pipeline(StandardScaler(copy=False), LogisticRegression()),
        Neighbours(np.max),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_the_top_score_is_the_class_predicted(classifier, classes):
    reference = clone(classifier, safe=False)
    reference.fit(X.copy(), classes)
    result = scores(classifier, classes)
    np.testing.assert_array_equal(result.argmax(axis=1), reference.predict(QUERIES.copy()))
    assert (result[:, 4] == result.min(axis=1)).all()
    if hasattr(reference, "predict_proba"):
        expected = reference.predict_proba(QUERIES.copy())
        agree = reference.classes_[expected.argmax(axis=1)] == result.argmax(axis=1)
        np.testing.assert_allclose(result[agree][:, reference.classes_], expected[agree])


@pytest.mark.parametrize(
    "classifier",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.9),
        FixedThresholdClassifier(DummyClassifier(), threshold=0.5),  # a tie
    ],
)
def test_predict_overrules_the_probabilities(classifier):
    classes = 1 * (np.median(Y) < Y)
    reference = clone(classifier).fit(X, classes)
    assert (reference.predict(QUERIES) != reference.predict_proba(QUERIES).argmax(axis=1)).any()
    result = scores(classifier, classes)
    np.testing.assert_array_equal(result.argmax(axis=1), reference.predict(QUERIES))
    np.testing.assert_allclose(result.sum(axis=1), 1)


@pytest.mark.parametrize(
    "regressor",
    [Ridge(), SVR(), make_pipeline(SelectKBest(f_regression, k=2), Ridge()), Neighbours(np.mean)],
    ids=lambda regressor: type(regressor).__name__,
)
def test_a_regressor_regresses_on_numbers_or_on_one_hot_labels(regressor):
    def reference(y):
        model = clone(regressor, safe=False)
        model.fit(X, y)
        return model.predict(QUERIES)

    np.testing.assert_allclose(from_sklearn(regressor)(KEY, X, Y, QUERIES)[0], reference(Y))
    expected = np.column_stack([reference(1.0 * (k == CLASSES)) for k in range(4)])
    np.testing.assert_allclose(scores(regressor)[:, :4], expected, atol=1e-12)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), ExtraTreeRegressor(random_state=3)),
        GridSearchCV(Ridge(), {"alpha": np.geomspace(1, 60, 12)}, cv=KFold(2, shuffle=True)),
        Dice(),
    ],
    ids=["nested", "splitter", "duck"],
)
def test_the_key_alone_decides_the_randomness(estimator):
    before, state = repr(vars(estimator)), np.random.get_state()[1].copy()
    procedure = from_sklearn(estimator)
    first, again, other = (procedure(jax.random.key(i), X, Y, QUERIES)[0] for i in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
    assert repr(vars(estimator)) == before
    np.testing.assert_array_equal(np.random.get_state()[1], state)


def test_the_members_of_an_ensemble_get_different_seeds():
    pair = VotingRegressor([("a", ExtraTreeRegressor()), ("b", ExtraTreeRegressor())])
    assert not np.isin(from_sklearn(pair)(KEY, X, Y, QUERIES).predictions, Y).all()


def test_a_pipeline_gets_its_table_untouched():
    table = pd.DataFrame({"colour": ["red", "blue"] * 30, "size": X[:, 0]})
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["colour"])), Ridge())
    fit = from_sklearn(pipeline).fit(KEY, table, Y, table)
    np.testing.assert_allclose(fit.predictions, pipeline.fit(table, Y).predict(table))


def test_a_failure_costs_its_own_cell_only(caplog):
    procedure, task = from_sklearn(KNeighborsRegressor(10)), tj.tasks.from_arrays(X, Y)
    profile = tj.noise_profile(procedure, task, [5, 20], [0], seeds=1).squeeze()
    assert list(profile["status"]) == ["failed", "ok"]
    assert "n_neighbors" in caplog.text


def test_a_warning_is_kept_and_not_shown():
    procedure = from_sklearn(LogisticRegression(max_iter=1))
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        fit = procedure(KEY, X, np.eye(4)[CLASSES], QUERIES)
    assert not shown
    assert fit.diagnostics["reason"].startswith("ConvergenceWarning")


def test_a_deprecation_is_not_taken_for_trouble_in_the_fit():
    class Dated(Ridge):
        def fit(self, x, y):
            warnings.warn("this option is old", DeprecationWarning, stacklevel=1)
            return super().fit(x, y)

    assert from_sklearn(Dated())(KEY, X, Y, QUERIES).diagnostics == {}


def test_the_wrong_kind_of_estimator_is_explained():
    with pytest.raises(ValueError, match=r"^estimator is a classifier"):
        tj.noise_profile(from_sklearn(make_pipeline(SVC())), tj.tasks.from_arrays(X, Y))
    with pytest.raises(TypeError, match=r"write Ridge\(\)"):
        from_sklearn(Ridge)
    with pytest.raises(TypeError, match="fit and predict"):
        from_sklearn(StandardScaler())
    with pytest.raises(TypeError, match="clusterer"):
        from_sklearn(KMeans())
