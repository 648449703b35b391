import numpy as np
import pytest
import xarray as xr
from scipy.spatial import KDTree

import tempered_jax as tj
from tempered_jax.inference import adaptive
from tempered_jax.inference.curves import Reading
from tempered_jax.inference.design import Run, information
from tempered_jax.inference.model import Posterior
from tempered_jax.profiles.sweep import growing_profile
from tempered_jax.reports.sweeps import plan_sweeps

DIMS = ("noise", "n", "seed")


class Bench:
    """Planted cells in place of a learner's, and a clock that runs only for new cells."""

    def __init__(self, monkeypatch, cost, scatter=0.05, seed=0, pace=2e-4, unfitted=lambda n: 0):
        self.cost, self.unfitted, self.scatter, self.seed = cost, unfitted, scatter, seed
        self.pace, self.now, self.compiling = pace, 0.0, 0.0
        monkeypatch.setattr(adaptive, "growing_profile", lambda *_: self.profile)
        monkeypatch.setattr(adaptive, "monotonic", lambda: self.now)

    def profile(self, procedure, task, sizes, noise, seeds, *_, **options):
        self.now = self.compiling + self.pace * sum(sizes) * len(noise) * seeds
        p, n = np.array(noise)[:, None, None], np.array(sizes)[:, None]
        luck = [np.random.default_rng([self.seed, size]).standard_normal(seeds) for size in sizes]
        test = p * self.cost(n) * (1 + self.scatter * (n / 256) ** -0.25 * np.array(luck))
        variables = {"test_risk": test, "train_risk": p * self.unfitted(n) + 0 * test}
        coords = {"noise": list(noise), "n": list(sizes), "seed": range(seeds)}
        return xr.Dataset({k: (DIMS, v) for k, v in variables.items()}, coords, {"bayes_risk": 0})

    def run(self, seconds=60):
        return tj.adaptive_profile(nearest, tj.tasks.sphere(2), seconds)


def nearest(key, x, y, x_test):
    return y[KDTree(x).query(x_test)[1]]


def test_it_stops_early_once_it_is_sure(monkeypatch):
    bench = Bench(monkeypatch, lambda n: 0.5 + 0 * n)
    assert tj.diagnose(bench.run()).regime == "tempered"
    assert bench.now < 60 / 4


@pytest.mark.parametrize("seconds", [5, 60])
def test_doubt_uses_the_budget_and_no_more(monkeypatch, seconds):
    bench = Bench(monkeypatch, lambda n: 0.3 * n**-0.08, scatter=0.3, pace=1e-3)
    bench.run(seconds)
    assert seconds / 3 < bench.now <= seconds


def test_a_slow_first_grid_does_not_rule_out_a_larger_size(monkeypatch):
    bench = Bench(monkeypatch, lambda n: 0.3 * n**-0.08)
    bench.compiling = 22
    assert bench.run()["n"].max() > 128


def test_stopping_early_keeps_the_verdicts_right(monkeypatch):
    """Noisy curves give a rule that peeks many chances to stop on luck."""
    laws = {
        "benign": lambda n: 1.5 / np.log(n),
        "tempered": lambda n: 0.25 + 1 / n**0.5,
        "catastrophic": lambda n: 0.2 * n**0.3,
    }
    stated, right = [], []
    for seed in range(3):
        for truth, cost in laws.items():
            verdict = tj.diagnose(Bench(monkeypatch, cost, 0.15, seed, pace=5e-4).run())
            if verdict.regime != "inconclusive":
                stated.append(verdict.probabilities[verdict.regime])
                right.append(verdict.regime == truth)
    due = len(stated) - sum(stated)  # wrong verdicts, on average
    assert len(stated) >= 3
    assert right.count(False) <= due + 3 * np.sqrt(due)


def test_seeds_help_a_noisy_curve_and_only_size_helps_a_sharp_one(monkeypatch):
    def gains(scatter):
        bench = Bench(monkeypatch, lambda n: 0.2 + 0.8 * n**-0.25, scatter)
        profile = bench.profile(None, None, 2 ** np.arange(5, 11), [0, 1], 5)
        posterior = Posterior.of(Reading.of(profile).judged())
        return [information(posterior, run) for run in (Run(precision=15), Run((4096, 16384)))]

    (blurred, _), (sharp, further) = gains(0.3), gains(0.0)
    assert blurred > sharp < further


def test_the_chosen_grid_repeats_the_run_with_the_exact_average(tmp_path):
    procedure, task = tj.procedures.knn(2), tj.tasks.sphere(2, test_size=200)
    profile = tj.adaptive_profile(procedure, task, 1e-3, out=tmp_path)
    again = eval(f"tj.noise_profile(procedure, task, {profile.attrs['chosen_grid']})")
    xr.testing.assert_allclose(profile["test_risk"], again["test_risk"])
    np.testing.assert_allclose(tj.load_profile(tmp_path)["test_risk"].sel(noise=0.5), 0.5 / 2)


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_growing_grid_fits_each_cell_once(is_saved, tmp_path):
    fitted = []

    def counted(key, x, y, x_test):
        fitted.append(len(y))
        return nearest(key, x, y, x_test)

    task = tj.tasks.sphere(2, test_size=20)
    run = growing_profile(tmp_path if is_saved else None, None, False)
    for sizes, seeds in ([8], 2), ([8, 16], 2), ([8, 16], 3):
        profile = run(counted, task, sizes, [0, 1], seeds, 0)
    assert sorted(fitted) == [8] * 6 + [16] * 6
    whole = tj.noise_profile(nearest, task, [8, 16], [0, 1], 3)
    xr.testing.assert_equal(profile["test_risk"], whole["test_risk"])


def test_a_growing_grid_never_mixes_two_solvers(monkeypatch):
    monkeypatch.setattr("tempered_jax.procedures.kernel_machines.LARGEST_DIRECT_SIZE", 300)
    procedure = tj.procedures.kernel_regression(tj.kernels.laplace())
    run, task = (
        growing_profile(None, None, False),
        tj.tasks.sphere(4, lambda x: x[:, 0], test_size=200),
    )
    assert "epochs" not in run(procedure, task, [300], [1], 1, 0)
    assert (run(procedure, task, [300, 301], [1], 1, 0)["epochs"] > 0).all()


def test_a_folder_of_another_learner_is_still_refused(tmp_path):
    def scaled(factor):
        return lambda *data: factor * nearest(*data)

    task = tj.tasks.sphere(2, test_size=20)
    tj.adaptive_profile(scaled(1), task, 1e-3, out=tmp_path)
    with pytest.raises(ValueError, match="has changed"):
        tj.adaptive_profile(scaled(2), task, 1e-3, out=tmp_path)


@pytest.mark.parametrize(
    ("k", "rows", "sizes"), [(1, 60, [6, 12, 24, 48]), (20, 125, [25, 50, 100])]
)
def test_a_budget_starts_from_the_same_sizes_in_a_report_and_a_profile(k, rows, sizes):
    x = np.linspace(0, 1, rows)
    task, knn = tj.tasks.from_arrays(x, x), tj.procedures.knn(k)
    (sweep,) = plan_sweeps(knn, task, None, None, None, 0, False, budget=1)
    assert list(sweep.grid["sizes"]) == list(adaptive.first_sizes(task, [knn])) == sizes


def test_a_table_is_used_to_its_last_row():
    x = np.random.default_rng(0).normal(size=(7000, 2))
    task = tj.tasks.from_arrays(x, x[:, 0] > 0, kind="classification")
    profile = tj.adaptive_profile(nearest, task, seconds=600)
    assert profile["n"].max() == task.max_size > 4096
    assert tj.diagnose(profile).regime == "tempered"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seconds": 0}, "seconds"),
        ({"seconds": np.inf}, "seconds"),
        ({"metric": "auc"}, "metric"),
        ({"noise": [0]}, "above 0"),
    ],
)
def test_bad_input_is_refused_before_any_work(options, message):
    with pytest.raises(ValueError, match=message):
        tj.adaptive_profile(lambda *_: pytest.fail("it ran"), tj.tasks.sphere(2), **options)
