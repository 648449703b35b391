"""Figure 8: the finite network against the gradient flow of the infinite one."""

import math

import jax
import numpy as np
import pytest

import tempered_jax as tj
from tempered_jax.procedures import gradient_flow, stax_mlp

KEY = jax.random.key(0)
NTK = tj.kernels.relu_ntk(2)
TASK = tj.tasks.sphere(4, target=1.0, test_size=16)


def test_a_wide_network_tracks_the_infinite_one():
    finite, infinite = (
        tj.training_curves(procedure, TASK, [16], [1], 1)
        for procedure in (stax_mlp(1024, 2, time=20, learning_rate=0.4), gradient_flow(NTK, 20))
    )
    assert finite["epochs"].max() == 50
    for name in ("train_risk", "test_risk"):
        # The finite network's kernel is off by a few times width^(−1/2).
        np.testing.assert_allclose(
            finite[name], infinite[name].interp(time=finite["time"]), rtol=0.15, atol=0.02
        )
    assert finite["test_risk"].isel(time=0).item() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("time", [0, -1, math.nan])
def test_time_must_be_positive(time):
    for build in (lambda: stax_mlp(time=time), lambda: gradient_flow(NTK, time)):
        with pytest.raises(ValueError, match="time"):
            build()
