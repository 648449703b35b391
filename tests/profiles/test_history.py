import numpy as np
import pytest

import tempered_jax as tj
from tempered_jax.procedures import Fits, Procedure, Steps

TASK = tj.tasks.from_arrays(np.arange(20.0), np.ones(20), np.zeros(3), np.ones(3))


def halving(clock, last, stride=lambda n: 1):
    """Predicts 1 − 2^−t, for t up to `last(n)`. So its test risk is 4^−t."""

    def steps(batch):
        (labels,), (n,) = batch.labels, batch.sizes

        def read(t):
            test, train = (np.full(s, 1 - 0.5**t) for s in ((*labels.shape[:2], 3), labels.shape))
            return Fits(test, train, {clock: t} if clock else {})

        return Steps(lambda: 0, lambda t: min(t + stride(n), last(n)), lambda t: t == last(n), read)

    return Procedure("halving", tj.procedures.Stepwise(steps))


@pytest.mark.parametrize("clock", ["time", "epochs", None])
def test_curves_hold_the_risk_at_each_time_and_end_at_the_profile(clock):
    procedure, grid = halving(clock, last=lambda n: n), ([2, 4], [0, 1], 2)
    curves = tj.training_curves(procedure, TASK, *grid, metrics={"top": lambda y, p: p.max()})
    assert curves["test_risk"].dims == ("noise", "n", "seed", "time")
    assert list(curves["time"]) == [0, 1, 2, 3, 4]
    assert curves["time"].long_name == (clock or "step")
    reached = np.minimum(curves["time"], curves["n"])
    assert (curves["test_risk"] == 0.25**reached).all()
    assert (curves["test_top"] == 1 - 0.5**reached).all()
    profile = tj.noise_profile(procedure, TASK, *grid)
    for name in ("test_risk", "train_risk", "status"):
        assert curves[name].isel(time=-1, drop=True).equals(profile[name])


def test_a_run_has_no_value_where_it_was_not_measured():
    procedure = halving("time", last=lambda n: 6 if n == 2 else 5, stride=lambda n: n)
    risk = tj.training_curves(procedure, TASK, [2, 3], [0], 1)["test_risk"].squeeze()
    assert list(risk["time"]) == [0, 2, 3, 4, 6]
    np.testing.assert_array_equal(
        risk, 0.25 ** np.array([[0, 2, np.nan, 4, 6], [0, np.nan, 3, np.nan, 5]])
    )


def test_a_learner_without_steps_is_refused():
    with pytest.raises(TypeError, match="Use noise_profile"):
        tj.training_curves(tj.procedures.knn(), TASK, [2])


def test_saved_curves_extend_load_and_stay_apart_from_a_profile(tmp_path):
    procedure = halving("time", last=lambda n: n)
    tj.training_curves(procedure, TASK, [2, 3], [0], 1, out=tmp_path)
    grid = [2, 4], [0, 1], 2
    assert tj.dry_run(procedure, TASK, *grid, out=tmp_path, curves=True).cells_left == 7
    fresh = tj.training_curves(procedure, TASK, *grid)
    assert tj.training_curves(procedure, TASK, *grid, out=tmp_path).equals(fresh)
    assert tj.load_profile(tmp_path).equals(fresh)
    assert tj.load_profile(tmp_path / "profile.nc").equals(fresh)
    with pytest.raises(ValueError, match="measurement over time is gone"):
        tj.noise_profile(procedure, TASK, *grid, out=tmp_path)
