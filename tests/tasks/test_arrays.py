import jax
import numpy as np
import pytest

from tempered_jax.tasks import from_arrays

KEY = jax.random.key(0)
X = np.arange(100.0)


def test_the_split_is_disjoint_nested_and_keeps_rows_with_their_labels():
    task = from_arrays(X, 2 * X)
    whole, part = task.draw(KEY, task.max_size), task.draw(KEY, 10)
    assert sorted([*whole.x[:, 0], *whole.x_test[:, 0]]) == list(X)
    assert len(whole.x_test) == 20
    np.testing.assert_array_equal(whole.y, 2 * whole.x[:, 0])
    np.testing.assert_array_equal(part.x, whole.x[:10])
    np.testing.assert_array_equal(part.x_test, whole.x_test)
    assert not np.array_equal(task.draw(jax.random.key(1), 10).x, part.x)


@pytest.mark.parametrize("classes", [["cat", "dog"], [-1, 1], [False, True], [3.0, 70.0]])
def test_any_class_labels_are_numbered_in_order(classes):
    y = np.array(classes)[(X >= 50).astype(int)]
    task = from_arrays(X, y, X[-3:], y[-3:], kind="classification")
    draw = task.draw(KEY, 100)
    assert (task.kind, task.n_classes) == ("classification", 2)
    np.testing.assert_array_equal(draw.y, draw.x[:, 0] >= 50)
    assert draw.y_test.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, np.where(X == 7, np.inf, X)), "y has NaN or infinite"),
        ((X, X[:-1]), "one label for each"),
        ((X, X, X), "both x_test and y_test"),
        ((X, X, np.ones((3, 2)), X[:3]), "features of x"),
        ((X, X, None, None, "regresion"), "Did you mean 'regression'"),
        ((X, np.ones(100), None, None, "classification"), "two classes"),
        ((X, X / 7, None, None, "classification"), "regression"),
        ((X, np.where(X == 7, np.nan, X % 2), None, None, "classification"), "missing"),
    ],
)
def test_bad_arrays_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        from_arrays(*arguments)


def test_a_draw_never_reaches_the_test_rows():
    draw = from_arrays(np.arange(100.0), np.arange(100.0)).draw(jax.random.key(0), 100)
    assert sorted([*draw.y, *draw.y_test]) == list(range(100))
