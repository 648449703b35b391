import tracemalloc

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tempered_jax.data.npz import Examples
from tempered_jax.data.standardising import image_task

KEY = jax.random.key(0)
X = np.random.default_rng(0).integers(0, [256, 100, 20], (40, 6, 5, 3)).astype(np.uint8)
Y = np.arange(40)  # so that a label says which row was drawn


def standardised(x, by):
    return (x - by.mean(axis=(0, 1, 2))) / by.std(axis=(0, 1, 2))


def test_the_statistics_are_those_of_all_training_images_and_no_test_image():
    drawn = image_task(Examples(X, Y, 255 - X, Y), "t", True).draw(KEY, 3)
    assert drawn.x.dtype == drawn.x_test.dtype == np.float32
    np.testing.assert_allclose(drawn.x, standardised(X[drawn.y], X), atol=1e-6)
    np.testing.assert_allclose(drawn.x_test, standardised(255 - X, X), atol=1e-5)


@pytest.mark.parametrize("seed", [0, 1])
def test_held_out_images_have_no_say_either(seed):
    drawn = image_task(Examples(X, Y), "t", True).draw(jax.random.key(seed), 3)
    training = np.delete(X, drawn.y_test, axis=0)
    np.testing.assert_allclose(drawn.x, standardised(X[drawn.y], training), atol=1e-6)
    np.testing.assert_allclose(drawn.x_test, standardised(X[drawn.y_test], training), atol=1e-6)


@given(arrays(np.uint8, (10, 2, 3, 2)), st.integers(1, 8))
def test_any_images_give_centred_channels_and_nested_draws(x, n):
    task = image_task(Examples(x, Y[:10]), "t", True)
    whole = task.draw(KEY, 8)
    varies = np.ptp(x[whole.y], axis=(0, 1, 2)) > 0
    np.testing.assert_allclose(whole.x.mean(axis=(0, 1, 2)), 0, atol=1e-3)
    np.testing.assert_allclose(whole.x.std(axis=(0, 1, 2)), varies, atol=1e-3)
    np.testing.assert_array_equal(task.draw(KEY, n).x, whole.x[:n])


def test_without_normalising_pixels_run_from_zero_to_one():
    drawn = image_task(Examples(X, Y), "t", False).draw(KEY, 32)
    np.testing.assert_array_equal(drawn.x, (X[drawn.y] / 255).astype(np.float32))


@pytest.mark.parametrize(
    ("stored", "meant"),
    [(X[..., 0], X[..., :1]), (X.transpose(0, 3, 1, 2), X)],
    ids=["no channel axis", "channels first"],
)
def test_channels_come_last(stored, meant):
    drawn = image_task(Examples(stored, Y, stored, Y), "t", False).draw(KEY, 1)
    np.testing.assert_allclose(drawn.x_test, meant / 255, rtol=1e-6)


def test_a_large_set_is_summed_exactly_and_never_copied():
    x = np.full((5000, 32, 32, 3), 255, np.uint8)
    x[-1000:] = 0
    examples = Examples(x, np.arange(5000) % 2, x[[0, -1]], Y[:2])
    image_task(Examples(X, Y), "imports and compiles", True).draw(KEY, 1)
    tracemalloc.start()
    drawn = image_task(examples, "t", True).draw(KEY, 10)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    np.testing.assert_allclose(drawn.x_test[:, 0, 0, 0], [0.5, -2], rtol=1e-6)


def test_the_settings_hold_the_data_and_the_scaling():
    settings = image_task(Examples(X, Y, X[:2], Y[:2]), "t", False).settings
    labels = np.concatenate([Y, Y[:2]])
    np.testing.assert_equal(
        settings, {"x": X, "x_test": X[:2], "labels": labels, "normalise": False}
    )
