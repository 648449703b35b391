"""One battery: a sweep measures what the user's estimator does when fitted by hand on its rows."""

import copy
import importlib.util
import os

import jax
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

import tempered_jax as tj
from tempered_jax.procedures import from_sklearn

ROWS = 120
RANDOM = np.random.default_rng(5)
CLASSES = RANDOM.permutation(np.arange(2 * ROWS) % 4)
X = RANDOM.standard_normal((2 * ROWS, 3)) + 0.8 * CLASSES[:, None]
NAMES = {
    "from 0": [0, 1, 2, 3],
    "from 1": [1, 2, 3, 4],
    "signed": [-7, -1, 1, 20],
    "words": ["ash", "beech", "cedar", "elm"],
    "numerals": ["1", "10", "2", "3"],
}


def catboost(kind="Classifier", **settings):
    """No part of it depends on chance, or on the order of the rows."""
    if not importlib.util.find_spec("catboost"):
        pytest.skip("CatBoost has no build for this Python")
    fixed = {"iterations": 6, "depth": 2, "random_strength": 0, "bootstrap_type": "No"}
    return getattr(importlib.import_module("catboost"), f"CatBoost{kind}")(**fixed | settings)


def xgboost(**settings):
    return XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1, **settings)


def lightgbm(**settings):
    return LGBMClassifier(n_estimators=6, min_child_samples=5, n_jobs=1, **settings)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(x, chosen):
    return [x[i] for i in chosen] if isinstance(x, list) else getattr(x, "iloc", x)[chosen]


def measured(estimator, x, y, train=range(ROWS), kind="classification"):
    """The sweep's test predictions, from all of `train`."""
    train, test, seen = list(train), list(range(ROWS, 2 * ROWS)), []
    task = tj.tasks.from_arrays(rows(x, train), y[train], rows(x, test), y[test], kind)
    metrics = {"seen": lambda labels, predictions: seen.append(predictions) or 0}
    profile = tj.noise_profile(from_sklearn(estimator), task, [len(train)], [0], 1, metrics=metrics)
    assert profile["status"].item() == "ok"
    predicted = seen[0] if kind == "regression" else np.array(task.labels)[seen[0].argmax(axis=1)]
    errors = predicted != y[test] if task.labels else np.square(predicted - y[test])
    assert profile["test_risk"].item() == pytest.approx(errors.mean())
    return predicted


def by_hand(estimator, x, y, train=range(ROWS), *, encode=False):
    train, fitted = list(train), copy.deepcopy(estimator)
    names, numbers = np.unique(y[train], return_inverse=True)
    fitted.fit(rows(x, train), numbers if encode else y[train])
    predicted = np.ravel(fitted.predict(rows(x, list(range(ROWS, 2 * ROWS)))))
    return names[predicted] if encode else predicted


class Centroids(ClassifierMixin):
    """No BaseEstimator, and classes must be 0 … K−1."""

    def __init__(self, class_weight=None):
        self.class_weight = class_weight

    def fit(self, x, y):
        if set(y) != set(range(len(set(y)))):
            raise ValueError("Number the classes from 0.")
        self.centres = np.array([x[y == k].mean(axis=0) for k in range(max(y) + 1)])
        return self

    def predict(self, x):
        weights = [(self.class_weight or {}).get(k, 1) for k in range(len(self.centres))]
        return (np.linalg.norm(x[:, None] - self.centres, axis=2) / weights).argmin(axis=1)


# Each takes the labels as the estimator is to know them, in class order, and favours the second.
FAVOURING = {
    "logistic": lambda names: LogisticRegression(class_weight={names[1]: 12}),
    "every weight": lambda names: SVC(class_weight=dict.fromkeys(names, 1) | {names[1]: 12}),
    "constant": lambda names: DummyClassifier(strategy="constant", constant=names[1]),
    "pipeline": lambda names: make_pipeline(FunctionTransformer(), FAVOURING["logistic"](names)),
    "grid": lambda names: GridSearchCV(LogisticRegression(), {"class_weight": [{names[1]: 12}]}),
    "lightgbm": lambda names: lightgbm(class_weight={names[1]: 12}),
    "catboost": lambda names: catboost(class_weights=dict.fromkeys(names, 1) | {names[1]: 12}),
    "catboost, by name": lambda names: catboost(
        class_names=names[::-1], class_weights=[1 + 11 * (name == names[1]) for name in names[::-1]]
    ),
    "strict": lambda names: Centroids({names[1]: 3}),
}


@pytest.mark.parametrize("skipped", [None, 0, 2], ids="skips {}".format)
@pytest.mark.parametrize("spelling", NAMES)
@pytest.mark.parametrize("model", FAVOURING)
def test_a_setting_keeps_the_label_that_it_names(model, spelling, skipped):
    names, build, encode = NAMES[spelling], FAVOURING[model], model == "strict"
    y, train = np.array(names)[CLASSES], np.flatnonzero(CLASSES[:ROWS] != skipped)
    present = [name for k, name in enumerate(names) if k != skipped]
    known = {name: present.index(name) if encode else name for name in present}
    others = [known[name] for name in present if name != names[1]]
    expected = by_hand(build([others[0], known[names[1]], *others[1:]]), X, y, train, encode=encode)
    assert np.mean(expected == names[1]) > 0.4
    np.testing.assert_array_equal(measured(build(names), X, y, train), expected)


@pytest.mark.parametrize("names", [[1, 2], [-1, 1], ["no", "yes"], [False, True]], ids=str)
@pytest.mark.parametrize(
    "build",
    [
        lambda first: xgboost(scale_pos_weight=0.1),
        lambda first: FixedThresholdClassifier(xgboost(), threshold=0.3, pos_label=first),
        lambda first: GridSearchCV(
            xgboost(),
            {"scale_pos_weight": [10, 0.1]},
            scoring=make_scorer(recall_score, pos_label=first),
            cv=2,
        ),
    ],
    ids=["weight", "threshold", "scorer"],
)
def test_xgboost_takes_any_two_labels_with_their_settings(build, names):
    y = np.array(names)[CLASSES // 2]
    expected = by_hand(build(0), X, y, encode=True)
    assert np.mean(expected == names[0]) > 0.55
    np.testing.assert_array_equal(measured(build(names[0]), X, y), expected)


@pytest.mark.parametrize("kept", [(0, 2, 3), (1, 3), (2,)], ids=str)
@pytest.mark.parametrize(
    "build",
    [
        lambda kept: xgboost(),
        lambda kept: (
            xgboost(objective="multi:softprob", num_class=len(kept)) if len(kept) > 2 else xgboost()
        ),
        lambda kept: lightgbm(objective="multiclass" if len(kept) > 2 else "binary"),
        lambda kept: catboost(class_weights=[1 + 2 * k for k in kept]),
        lambda kept: GaussianNB(
            priors=np.square(np.add(kept, 1)) / sum((k + 1) ** 2 for k in kept)
        ),
        lambda kept: SVC(),
    ],
    ids=["xgboost", "xgboost, multi", "lightgbm, multi", "catboost", "priors", "svc"],
)
def test_a_sample_that_lacks_classes_keeps_its_cell(build, kept):
    train = np.flatnonzero(np.isin(CLASSES[:ROWS], kept))
    expected = by_hand(build(kept), X, CLASSES, train, encode=True) if len(kept) > 1 else kept[0]
    np.testing.assert_array_equal(measured(build((0, 1, 2, 3)), X, CLASSES, train), expected)


def test_a_label_that_does_not_exist_is_named():
    y = np.array(NAMES["words"])[CLASSES]
    with pytest.raises(ValueError, match="class_weight names 1, which is not among the labels"):
        measured(LogisticRegression(class_weight={1: 5}), X, y)


def must_be_sparse(x):
    assert sparse.issparse(x)
    return x


GAPPED = np.where(RANDOM.random(X.shape) < 0.15, np.nan, X)
TEXTS = [" ".join(f"{name}{round(v)}" for name, v in zip("abc", row, strict=True)) for row in X]
FRAME = pd.DataFrame({"u": X[:, 0], "shade": np.where(X[:, 1] > 1, "dark", "pale"), "w": X[:, 2]})
FORMS = {
    "sparse": lambda: (
        sparse.coo_matrix(np.maximum(X, 0)).tocsc(),
        make_pipeline(FunctionTransformer(must_be_sparse), MultinomialNB()),
    ),
    "sparse array": lambda: (sparse.csr_array(np.maximum(X, 0)), LogisticRegression()),
    "sparse, lightgbm": lambda: (sparse.csr_matrix(np.maximum(X, 0)), lightgbm()),
    "sparse, xgboost": lambda: (sparse.csr_matrix(np.maximum(X, 0)), xgboost()),
    "gaps": lambda: (GAPPED, HistGradientBoostingClassifier(max_iter=5)),
    "gaps, xgboost": lambda: (GAPPED, xgboost()),
    "gaps, lightgbm": lambda: (GAPPED, lightgbm()),
    "gaps, catboost": lambda: (GAPPED, catboost()),
    "texts": lambda: (TEXTS, make_pipeline(CountVectorizer(), MultinomialNB())),
    "series": lambda: (pd.Series(TEXTS), make_pipeline(CountVectorizer(), MultinomialNB())),
    "words": lambda: (
        [text.split()[: 1 + i % 3] for i, text in enumerate(TEXTS)],
        make_pipeline(CountVectorizer(analyzer=list), MultinomialNB()),
    ),
    "dicts": lambda: (FRAME.to_dict("records"), make_pipeline(DictVectorizer(sparse=False), SVC())),
    "frame": lambda: (
        FRAME,
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["shade"]), ("passthrough", ["w"])), SVC()
        ),
    ),
    "numeric frame": lambda: (
        FRAME.assign(shade=FRAME["shade"] == "dark"),
        make_pipeline(make_column_transformer(("passthrough", ["w", "shade"])), SVC()),
    ),
    "categories, xgboost": lambda: (
        FRAME.assign(shade=pd.Categorical(X[:, 1].round().astype(int) % 4)),
        xgboost(enable_categorical=True),
    ),
    "categories, lightgbm": lambda: (FRAME.astype({"shade": "category"}), lightgbm()),
    "categories, catboost": lambda: (FRAME, catboost(cat_features=["shade"])),
}


@pytest.mark.parametrize("form", FORMS)
def test_inputs_reach_the_model_as_they_were_given(form):
    x, estimator = FORMS[form]()
    np.testing.assert_array_equal(measured(estimator, x, CLASSES), by_hand(estimator, x, CLASSES))


def test_a_test_frame_is_matched_by_column_name():
    frame = FRAME[["u", "w"]]
    task = tj.tasks.from_arrays(frame, X[:, 0], frame[["w", "u"]], X[:, 0])
    np.testing.assert_array_equal(task.draw(jax.random.key(0), 5).x_test, frame)


def test_a_huge_sparse_matrix_is_never_made_dense(tmp_path):
    x = sparse.csr_array((np.ones(3000), (np.arange(3000), np.arange(3000) % 2)), (3000, 10**7))
    task = tj.tasks.from_arrays(x, np.arange(3000) % 2, kind="classification")
    model = from_sklearn(make_pipeline(FunctionTransformer(lambda x: x[:, :2]), MultinomialNB()))
    assert tj.noise_profile(model, task, [2400], [0], 1, out=tmp_path)["test_risk"].item() == 0


def test_built_in_learners_take_sparse_rows_and_name_what_they_cannot_take():
    def risk(x):
        task = tj.tasks.from_arrays(x, X[:, 0])
        return tj.noise_profile(tj.procedures.knn(2), task, [100], [0], 1)["test_risk"].item()

    assert risk(sparse.csr_array(X)) == risk(X)
    for x, fault in [(GAPPED, "NaN"), (TEXTS, "text"), (FRAME, "text")]:
        with pytest.raises(ValueError, match=f"x has {fault}.*need finite numbers"):
            risk(x)


class Mean(RegressorMixin):
    def fit(self, x, y):
        self.mean = y.mean()

    def predict(self, x):
        return np.full(len(x), self.mean)


@pytest.mark.parametrize(
    "build",
    [
        Ridge,
        Mean,
        lambda: XGBRegressor(n_estimators=4, n_jobs=1),
        lambda: LGBMRegressor(n_estimators=4, n_jobs=1),
        lambda: catboost("Regressor"),
    ],
)
def test_regressors_predict_the_same(build):
    y = X[:, 0] - X[:, 1] ** 2
    np.testing.assert_allclose(
        measured(build(), X, y, kind="regression"), by_hand(build(), X, y), rtol=1e-5, atol=1e-6
    )
    np.testing.assert_allclose(measured(build(), X, 0 * y + 3, kind="regression"), 3)


class Dice(BaseEstimator):
    def __init__(self, seed=1):
        self.seed = seed

    def fit(self, x, y):
        return self

    def predict(self, x):
        return np.random.default_rng(self.seed).integers(4, size=len(x))


@pytest.mark.parametrize(
    "build",
    [
        Dice,
        lambda: RandomForestClassifier(3, random_state=1),
        lambda: xgboost(subsample=0.5, seed=1),
        lambda: lightgbm(subsample=0.5, subsample_freq=1, seed=1),
        lambda: catboost(random_strength=5),
        lambda: catboost(random_strength=5, random_state=1, class_weights=[1, 2, 3, 4]),
        lambda: make_pipeline(FunctionTransformer(), catboost(random_strength=5)),
        lambda: make_pipeline(catboost(random_strength=5, random_seed=1, class_weights=[1] * 4)),
    ],
)
def test_the_key_seeds_every_library_and_none_leaves_a_trace(build, capfd):
    procedure = from_sklearn(build())
    first, again, other = (
        procedure(jax.random.key(i), X, np.eye(4)[CLASSES], X).predictions for i in (3, 3, 4)
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
    assert os.listdir() == []
    assert capfd.readouterr() == ("", "")
