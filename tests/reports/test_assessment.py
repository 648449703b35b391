import dataclasses
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, svm
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tempered_jax as tj
from tempered_jax import procedures
from tempered_jax.inference.remedies import remedy_for, trial_size
from tempered_jax.reports import assessment
from tempered_jax.reports.folders import arrange, locate
from tempered_jax.reports.sweeps import plan_sweeps


def table(rows):
    x = np.random.default_rng(0).uniform(-1, 1, rows)
    return tj.tasks.from_table(pd.DataFrame({"x": x, "y": 50 * x}), "y")


def planned(models, task, **options):
    return plan_sweeps(models, task, None, None, None, 0, **{"raw": False, **options})


def test_a_remedy_for_raw_rows_is_measured_on_the_same_draws():
    task, grid = table(125), {"sizes": [100], "noise": [0, 0.5], "seeds": 5}
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor(1))
    report = tj.reports.assess(pipeline, task, **grid, raw=True)
    remedy = report.to_dict()["remedy"]
    assert remedy["setting"] == "kneighborsregressor__n_neighbors=10"
    for k, name in [(1, "test_risk_without"), (10, "test_risk_with")]:
        direct = tj.noise_profile(procedures.from_sklearn(KNeighborsRegressor(k)), task, **grid)
        assert remedy[name] == pytest.approx(float(direct["test_risk"][1].median()))
    assert remedy["helps"]
    assert "Use the 10 nearest" not in str(report)  # which helps only against the added noise
    assert "handed over as a DataFrame" in report.notes[-1]


def test_each_family_has_its_remedy_unless_it_is_in_use():
    network = remedy_for(procedures.mlp(8, 2, learning_rate=0.01), 100).procedure
    stopped = procedures.mlp(8, 2, learning_rate=0.01, stop=procedures.CrossValidated())
    assert network.settings == stopped.settings
    assert remedy_for(procedures.knn(3), 100).procedure.settings == {"k": 10}
    for cured in (stopped, procedures.knn(10), procedures.from_sklearn(Ridge())):
        assert remedy_for(cured, 100) is None


@pytest.mark.parametrize(
    ("sizes", "expected"), [((64, 1024, 4096), 1024), ((2000, 4000), 2000), ((9000,), None)]
)
def test_a_remedy_is_tried_at_one_moderate_size(sizes, expected):
    assert trial_size(sizes) == expected


def test_defaults_suit_a_hundred_rows_and_are_shared():
    first, second = planned(["laplace", Ridge()], table(100))
    assert (first.name, second.name) == ("laplace", "Ridge")
    assert first.grid == second.grid
    sizes = first.grid["sizes"]
    assert (sizes[0], sizes[-1], first.grid["noise"]) == (10, 80, (0, 0.25, 0.5, 1))
    assert planned("laplace", table(100))[0].grid["seeds"] > first.grid["seeds"] > 5
    assert planned(procedures.knn(20), table(100))[0].grid["sizes"][0] == 20


def test_models_whose_names_look_alike_get_folders_of_their_own(tmp_path):
    names = ["first", "knn:k=1.5", "knn:k=1,5", "KNN:k=1.5", "../../up"]
    places = locate(planned(dict.fromkeys(names, "knn"), table(100)), tmp_path)
    first, *others = (place.folder for place in arrange(places, tmp_path))
    assert first == tmp_path
    assert len(set(others)) == 4
    assert {folder.resolve().parent for folder in others} == {tmp_path.resolve() / "models"}


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [([], {}, "at least one"), (["knn", "knn"], {}, "Two models"), ("knn", {"raw": ["a"]}, "raw")],
)
def test_bad_models_are_refused(models, options, message):
    with pytest.raises(ValueError, match=message):
        planned(models, table(100), **options)


def test_real_data_gets_a_run_without_added_noise_unasked():
    x = np.arange(40.0)
    task = tj.tasks.from_arrays(x, x)
    report = tj.reports.assess("knn", task, [8], [0.5], 2, remedies=False, advice=False)
    assert report.findings[0].profile["noise"].values.tolist() == [0, 0.5]


def zero(key, x, y, x_test):
    return procedures.Fit(0 * x_test[:, 0], {})


BUILT_IN = [
    procedures.knn(1),
    procedures.kernel_regression(tj.kernels.laplace()),
    procedures.mlp(8),
    procedures.from_sklearn(KNeighborsRegressor(1)),
]


@pytest.mark.parametrize("built_in", BUILT_IN, ids=lambda each: each.name)
def test_a_users_procedure_may_share_a_built_in_learners_name_and_settings(built_in):
    for settings in ({}, built_in.settings, {"k": 70, "kernel": "mine", "stop": None}):
        learner = procedures.Procedure(built_in.name, zero, settings)
        advice = settings is built_in.settings  # which is slow, so only for the closest likeness
        (finding,) = tj.reports.assess(
            learner, table(125), None, [0, 0.5], 2, advice=advice
        ).findings
        assert (finding.trial, finding.remarks, finding.profile["n"][0]) == (None, (), 12)
        assert "theory_risk" not in finding.profile
    assert remedy_for(built_in, 100) is not None
    assert remedy_for(dataclasses.replace(built_in, fit=zero), 100) is None


def test_a_remedy_follows_the_fit_and_not_what_its_settings_are_said_to_be():
    assert remedy_for(dataclasses.replace(procedures.knn(50), settings={"k": 2}), 100) is None
    mislabelled = dataclasses.replace(procedures.mlp(8), settings=procedures.mlp(9).settings)
    assert remedy_for(mislabelled, 100).procedure.settings["width"] == 8


def test_a_remedy_changes_one_setting_of_a_copy():
    inner = make_pipeline(StandardScaler(with_mean=False), KNeighborsRegressor(2, p=1))
    procedure = procedures.from_sklearn(make_pipeline(StandardScaler(), inner))
    cured = remedy_for(procedure, 49).procedure
    old, new = (each.settings["estimator"].get_params() for each in (procedure, cured))
    plain = [name for name in old if isinstance(old[name], int | str | None)]
    changes = {name: (old[name], new[name]) for name in plain if old[name] != new[name]}
    assert changes == {"pipeline__kneighborsregressor__n_neighbors": (2, 7)}


class Duck:
    steps = 100
    n_neighbors = 1

    def fit(self, x, y):
        return self

    def predict(self, x):
        return np.zeros(len(x))


class Frozen(Duck):
    def get_params(self, deep=True):
        return {"n_neighbors": self.n_neighbors}

    def __sklearn_clone__(self):
        return Frozen()

    def set_params(self, **changes):
        raise RuntimeError("frozen")


@pytest.mark.parametrize("estimator", [Duck(), Frozen()])
def test_an_estimator_that_cannot_be_changed_gets_no_remedy(estimator):
    assert remedy_for(procedures.from_sklearn(estimator), 100) is None


@pytest.mark.parametrize(
    ("library", "name", "setting"),
    [
        ("xgboost", "XGBRegressor", "max_depth=3"),
        ("lightgbm", "LGBMRegressor", "num_leaves=8"),
        ("catboost", "CatBoostRegressor", "depth=3"),
    ],
)
def test_boosted_trees_get_smaller_and_show_only_their_own_settings(library, name, setting):
    make = getattr(pytest.importorskip(library), name)
    model = make_pipeline(StandardScaler(), make(n_estimators=2))
    report = tj.reports.assess(model, table(125), [25, 50, 100], [0, 0.5], 1, advice=False)
    (finding,) = report.findings
    assert (finding.trial.remedy.setting, finding.remarks) == (f"{name.lower()}__{setting}", ())
    assert f"{name}(n_estimators=2)" in str(report)


@pytest.mark.parametrize(
    ("model", "setting"),
    [
        (ensemble.HistGradientBoostingClassifier(), "max_leaf_nodes=8"),
        (ensemble.HistGradientBoostingRegressor(max_leaf_nodes=None), "max_leaf_nodes=8"),
        (ensemble.GradientBoostingRegressor(), "min_samples_leaf=10"),
        (ensemble.AdaBoostClassifier(), "learning_rate=0.25"),
        (LogisticRegression(), "alpha=10.0" if hasattr(LogisticRegression(), "alpha") else "C=0.1"),
        (LogisticRegression(C=np.inf), "C=1.0"),
        (svm.SVR(C=3), "C=0.3"),
        (svm.LinearSVC(), "C=0.1"),
        (make_pipeline(StandardScaler(), svm.SVC()), "svc__C=0.1"),
    ],
)
def test_a_remedy_is_printed_as_the_setting_to_paste(model, setting):
    remedy = remedy_for(procedures.from_sklearn(model), 100)
    name, value = setting.split("=")
    assert remedy.setting == setting
    assert remedy.procedure.settings["estimator"].get_params()[name] == float(value)


def test_a_failed_remedy_is_quoted_on_the_terminal_and_not_in_the_report(caplog, monkeypatch):
    def run(procedure, task, **options):
        if procedure.settings["k"] > 1:
            raise ValueError("cannot read 'Jane Roe'")
        return tj.noise_profile(procedure, task, **options)

    monkeypatch.setattr(assessment, "noise_profile", run)
    (finding,) = tj.reports.assess("knn", table(125), [25, 50, 100], seeds=2).findings
    assert finding.remarks == ("The remedy could not be measured.",)
    assert "Jane Roe" in caplog.text


@pytest.fixture
def timed(monkeypatch, caplog):
    """Starts an assessment whose dry runs take these seconds. Gives them, and what was logged."""

    def start(models, task, seconds, **options):
        asked, times = [], iter(seconds)

        def dry_run(procedure, task, sizes, **_):
            asked.append((procedure.name, max(sizes)))
            time = next(times)
            return SimpleNamespace(
                title=procedure.name, cells_left=1, seconds=time, cautious_seconds=2 * time
            )

        monkeypatch.setattr(assessment, "dry_run", dry_run)
        monkeypatch.setattr(assessment, "noise_profile", interrupt)
        with caplog.at_level("INFO", "tempered_jax"), pytest.raises(KeyboardInterrupt):
            tj.reports.assess(models, task, **options)
        return asked, caplog.text

    return start


def interrupt(*arguments, **options):
    raise KeyboardInterrupt


def test_a_long_run_gives_the_time_of_all_its_models_and_remedies_first(timed):
    asked, log = timed(["knn", "mlp"], table(2500), [9000, 1500, 200, 100])
    assert asked == [("mlp", 2000), ("mlp", 1000), ("knn", 2000), ("knn", 1000)]
    assert "The whole run, of 4 sweeps, will take about 3 hours, perhaps 6 hours." in log


def test_a_sweep_that_cannot_be_timed_is_named(timed):
    _, log = timed(["knn", Ridge()], table(2500), [np.nan, 1], remedies=False)
    assert "longer than short trials can tell, because of sklearn" in log


def test_a_short_run_is_not_slowed_by_trials(timed):
    assert timed(["laplace", "knn"], table(6000), []) == ([], "")
    assert timed(["laplace", Ridge()], table(500), []) == ([], "")
    assert timed(["laplace", Ridge()], table(6000), [2]) == ([("sklearn", 4096)], "")


def test_a_networks_real_time_is_given_before_it_trains(monkeypatch, caplog):
    monkeypatch.setattr(assessment, "noise_profile", interrupt)
    with caplog.at_level("INFO", "tempered_jax"), pytest.raises(KeyboardInterrupt):
        tj.reports.assess(procedures.mlp(4, 1), table(20), [16], [0, 0.5], 1)
    assert re.search(r"The whole run, of 2 sweeps, will take about \d", caplog.text)
