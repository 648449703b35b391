import importlib.util
import subprocess
import sys

import jax
import numpy as np
import platformdirs
import pytest

from tempered_jax import tasks

KEY = jax.random.key(0)
CIFAR = "airplane automobile bird cat deer dog frog horse ship truck"
CLASS = {name: number for number, name in enumerate(CIFAR.split())}
BINARY = {
    "mnist": {digit: digit % 2 for digit in range(10)},
    "svhn": {0: 0, 1: 1},
    "cifar10": {CLASS[name]: 0 for name in ("bird", "cat", "deer", "dog")}
    | {CLASS[name]: 1 for name in ("airplane", "automobile", "ship", "truck")},
}


def save(path, classes=range(10)):
    """Images whose pixels all equal their class."""
    y = np.array(classes)
    x = np.broadcast_to(y[:, None, None, None], (10, 2, 2, 3)).astype(np.uint8)
    path.parent.mkdir(exist_ok=True)
    np.savez(path, x_train=x, y_train=y, x_test=x[::-1], y_test=y[::-1])


@pytest.mark.parametrize("name", BINARY)
def test_the_binary_versions_are_the_papers(tmp_path, name):
    save(tmp_path / f"{name}.npz")
    assert tasks.load(name, tmp_path).n_classes == 10
    task = tasks.load(f"{name}-binary", tmp_path, normalise=False)
    assert (task.name, task.n_classes) == (f"{name}-binary", 2)
    drawn = task.draw(KEY, task.max_size)
    for x, y in (drawn[:2], drawn[2:]):
        assert dict(zip(np.rint(255 * x[:, 0, 0, 0]), y, strict=True)) == BINARY[name]


def test_a_binary_version_is_normalised_by_its_own_images(tmp_path):
    save(tmp_path / "svhn.npz")
    drawn = tasks.load("svhn-binary", tmp_path).draw(KEY, 2)
    np.testing.assert_array_equal(drawn.x[:, 0, 0, 0], 2 * drawn.y - 1)


def test_svhn_with_ten_for_zero_is_refused(tmp_path):
    save(tmp_path / "svhn.npz", classes=range(1, 11))
    with pytest.raises(ValueError, match="from 0 to 9, but include 10"):
        tasks.load("svhn-binary", tmp_path)


def test_the_folder_is_the_argument_then_the_variable_then_the_cache(tmp_path, monkeypatch):
    for count, folder in enumerate(["argument", "variable", "cache"], start=2):
        save(tmp_path / folder / "mnist.npz", classes=np.arange(10) % count)
    monkeypatch.setattr(platformdirs, "user_cache_dir", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setenv("TEMPERED_JAX_DATA", str(tmp_path / "variable"))
    assert tasks.load("mnist", tmp_path / "argument").n_classes == 2
    assert tasks.load("mnist").n_classes == 3
    monkeypatch.delenv("TEMPERED_JAX_DATA")
    assert tasks.load("mnist").n_classes == 4


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    path = tmp_path / "mnist.npz"
    save(path)
    cut = path.read_bytes()[:500]
    path.write_bytes(cut)
    with pytest.raises(ValueError, match=r"mnist\.npz is damaged.*delete it"):
        tasks.load("mnist-binary", tmp_path)
    assert path.read_bytes() == cut


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("CIFAR-10", "cifar10"), ("mnist_binary", "mnist-binary"), ("galaxys", "galaxies")],
)
def test_a_misspelt_name_lists_near_matches(tmp_path, monkeypatch, typed, meant):
    save(tmp_path / "galaxies.npz")
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(ValueError, match=f"Did you mean '{meant}'.*datasets extra"):
        tasks.load(typed, tmp_path)


def test_bad_arguments_are_named(tmp_path):
    save(tmp_path / "mnist.npz")
    with pytest.raises(ValueError, match="data_dir must be a folder"):
        tasks.load("mnist", tmp_path / "mnist.npz")
    with pytest.raises(TypeError, match="name must be text"):
        tasks.load(tmp_path / "mnist.npz")


def test_without_the_extra_the_error_names_the_file_and_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(ModuleNotFoundError, match=r"no .*cinic10\.npz.*datasets extra"):
        tasks.load("cinic10", tmp_path)


def test_without_tensorflow_the_error_names_the_python_that_has_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    with pytest.raises(ModuleNotFoundError, match=r"no build for 3\.15.*--python 3\.14"):
        tasks.load("mnist", tmp_path)


def test_a_saved_file_needs_no_heavy_library(tmp_path):
    save(tmp_path / "mnist.npz")
    script = (
        "import sys; from tempered_jax import tasks; tasks.load('mnist', sys.argv[1]); "
        "print(*{'PIL', 'pooch', 'tensorflow', 'tensorflow_datasets'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script, tmp_path]).strip()
