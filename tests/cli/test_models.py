import jax
import numpy as np
import pytest
from scipy.spatial.distance import pdist

import tempered_jax as tj
from tempered_jax import procedures
from tempered_jax.cli.models import load_model, parse_spec
from tempered_jax.reports.catalogue import MODELS

X = np.random.default_rng(0).standard_normal((30, 3))
TASK = tj.tasks.from_arrays(X, X[:, 0], X[:2], X[:2, 0])


@pytest.mark.parametrize(
    ("spec", "name", "settings"),
    [
        ("knn", "knn", {}),
        ("laplace: bandwidth = 2, ridge=1e-3", "laplace", {"bandwidth": 2, "ridge": 0.001}),
        ("a.b:C:sizes=(8, 8),on=true,x=None", "a.b:C", {"sizes": (8, 8), "on": True, "x": None}),
        (r"C:\own.py:model:loss=huber", r"C:\own.py:model", {"loss": "huber"}),
    ],
)
def test_specs(spec, name, settings):
    assert parse_spec(spec) == (name, settings)


def test_a_setting_can_be_a_power_of_n():
    settings = parse_spec("x:k=n^0.5,ridge=3*n^-1,p=n")[1]
    assert [setting(100) for setting in settings.values()] == pytest.approx([10, 0.03, 100])


def test_the_bandwidth_and_the_power_come_from_the_data():
    bandwidth = load_model("Gaussian", TASK).settings["kernel"].params["bandwidth"]
    assert bandwidth == pytest.approx(np.median(pdist(X)), rel=5e-3)
    assert load_model("nadaraya_watson", TASK).settings == {"power": 3}


def test_every_built_in_learner_can_be_named():
    variants = ["laplace:ridge=tuned", "ntk:depth=2,time=5"]
    names = {load_model(spec, TASK).name for spec in [*MODELS, *variants]}
    factories = {name for name in procedures.__all__ if name.islower()}
    assert names == {name for name in factories if not name.startswith("from_")} - {
        "eigenpro",
        "with_raw_rows",
    }


@pytest.mark.parametrize(
    ("spec", "setting", "expected"),
    [
        ("laplace:solver=eigenpro", "solver", "eigenpro"),
        ("mlp:width=8,epochs=3", "stop", procedures.AfterEpochs(3)),
        ("mlp:stop=early,epochs=3", "stop", procedures.CrossValidated(3)),
        ("vgg:stop=0.01", "stop", procedures.AtLoss(0.01)),
    ],
)
def test_settings_reach_the_learner(spec, setting, expected):
    assert load_model(spec, TASK).settings[setting] == expected


def test_import_paths_reach_classes_instances_factories_and_functions(run, tmp_path):
    (tmp_path / "own.py").write_text(
        "from sklearn.linear_model import Ridge\n"
        "model = Ridge(alpha=2)\n"
        "def make(alpha=3): return Ridge(alpha)\n"
        "def constant(key, x, y, x_test, value): return [value] * len(x_test)\n"
    )
    alphas = {
        "sklearn.linear_model.Ridge:alpha=5": 5,
        "sklearn.linear_model:Ridge": 1,
        "own.py:model:alpha=7": 7,
        "own:model": 2,
        "own.py:make": 3,
    }
    assert {spec: load_model(spec, TASK).alpha for spec in alphas} == alphas
    assert load_model("own:constant:value=4", TASK)(jax.random.key(0), X, X, X[:2]) == [4, 4]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("laplace:bandwith=2", "Did you mean 'bandwidth'"),
        ("laplace:ridge=tuned,solver=direct", "do not go together"),
        ("laplace:ridge=tund", '"tuned"'),
        ("laplace:spike_weight=1", "needs both"),
        ("knn:5", "name=value"),
        ("knn:k=1,k=2", "one value"),
        ("polynomial:k=1", "takes no settings"),
        ("mlp:stop=soon", '"early"'),
        ("sklearn.linear_model.Rigde", "Did you mean 'Ridge'"),
        ("sklearn.linear_model.Ridge:alfa=1", "alfa"),
        ("absent.py:model", "no file absent.py"),
        ("broken.py", "broken.py:model"),
        ("broken.py:model", "ZeroDivisionError"),
        ("json.py:model", "Rename json.py"),
        ("math:pi", "estimator or a function"),
    ],
)
def test_a_bad_model_names_the_fix(run, tmp_path, spec, message):
    (tmp_path / "broken.py").write_text("1 / 0")
    (tmp_path / "json.py").write_text("model = 1")
    with pytest.raises((ValueError, ImportError), match=message):
        load_model(spec, TASK)
