import jax
import numpy as np
import pytest

from tempered_jax import tasks

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(5, 3, (30, 4))
Y = np.arange(30) % 3
IMAGES = np.random.default_rng(1).integers(0, 256, (30, 6, 5, 3), np.uint8)


@pytest.fixture
def read(tmp_path):
    def read(kind=None, **arrays):
        np.savez(tmp_path / "mine.npz", **arrays)
        return tasks.from_npz(tmp_path / "mine.npz", kind)

    return read


def assert_same_draws(task, expected):
    assert (task.n_classes, task.max_size) == (expected.n_classes, expected.max_size)
    np.testing.assert_equal(task.draw(KEY, 10), expected.draw(KEY, 10))


@pytest.mark.parametrize(
    "names",
    ["x y", "X y", "x_train y_train", "X_train Y_TRAIN X_test y_Test", "x y x_test y_test"],
)
def test_every_layout_is_used_as_given(read, names):
    arrays = dict(zip(names.split(), (X, Y, X[:7], Y[:7]), strict=False))
    task = read(**arrays, notes=np.array({"never": "unpickled"}))
    assert_same_draws(task, tasks.from_arrays(*arrays.values(), kind="classification"))
    assert task.name == "mine"


@pytest.mark.parametrize(
    "y",
    [Y[:, None], Y + 1.0, np.eye(3)[Y], Y.astype(">i4"), Y.astype(str), Y.astype(bytes)],
    ids=["column", "floats", "one-hot", "big-endian", "text", "bytes"],
)
def test_classes_may_be_written_in_many_ways(read, y):
    assert_same_draws(read(x=X, y=y), tasks.from_arrays(X, Y, kind="classification"))


def test_the_kind_is_inferred_unless_given(read):
    assert read(x=X, y=X[:, 0]).kind == "regression"
    assert read("regression", x=X, y=Y).kind == "regression"
    assert read("classification", x=X, y=np.arange(30)).n_classes == 30


def test_images_are_treated_as_load_treats_them(read, tmp_path):
    assert_same_draws(read(x=IMAGES, y=Y), tasks.load("mine", tmp_path))
    assert_same_draws(
        tasks.from_npz(tmp_path / "mine.npz", normalise=False), tasks.load("mine", tmp_path, False)
    )


def test_images_may_have_measured_labels(read):
    task = read(x=IMAGES, y=X[:, 0])
    assert (task.kind, task.draw(KEY, 2).x.dtype) == ("regression", np.float32)


@pytest.mark.parametrize("x", [IMAGES.reshape(30, -1), IMAGES / 255], ids=["flat", "floats"])
def test_other_inputs_are_not_scaled(read, x):
    assert_same_draws(read(x=x, y=Y), tasks.from_arrays(x, Y, kind="classification"))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": X, "arr_1": Y}, "its arrays are: arr_0, arr_1"),
        ({"x": X, "y": Y, "x_test": X}, "its arrays are: x, y, x_test"),
        ({"x": X, "X": X, "y": Y}, "its arrays are: x, X, y"),
        ({"x": X, "y": Y, "x_train": X, "y_train": Y}, "either x and y or"),
        ({}, "its arrays are: none"),
        ({"x": X, "y": Y.astype(object)}, "y in .* pickled"),
        ({"x": X, "y": Y[:5]}, r"mine\.npz: y must hold one label for each of the 30 rows"),
        ({"x": X, "y": X}, r"has shape \(30, 4\)"),
        ({"x": X, "y": X[:, 0] * np.nan}, "NaN"),
        ({"x": IMAGES, "y": Y, "x_test": IMAGES / 255, "y_test": Y}, "x_test must hold uint8"),
    ],
)
def test_bad_contents_are_named(read, arrays, message):
    with pytest.raises(ValueError, match=message):
        read(**arrays)


def test_bad_arguments_are_named(tmp_path):
    np.save(tmp_path / "one.npy", X)
    with pytest.raises(ValueError, match=r"cannot be read as an \.npz file"):
        tasks.from_npz(tmp_path / "one.npy")
    with pytest.raises(ValueError, match="no file at"):
        tasks.from_npz(tmp_path / "absent.npz")
    with pytest.raises(ValueError, match="Did you mean 'regression'"):
        tasks.from_npz(tmp_path / "one.npy", "regresion")
