"""The notebooks' cells run in order, at small sizes. `.ci/colab.py` runs their install for real."""

import importlib.metadata
import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import matplotlib.pyplot as plt
import nbformat
import PIL
import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
WHEEL = "tempered_jax-0.2.0-py3-none-any.whl"


def code_cells(path):
    nbformat.validate(notebook := nbformat.read(path, as_version=4))
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_cells_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    namespace = {"__name__": "notebook"}
    for cell in code_cells(path):
        exec(compile(cell.source, path.name, "exec"), namespace)
        if "parameters" in cell.metadata.get("tags", []):
            namespace |= {"SIZES": [16, 32, 64, 128], "SEEDS": 3}
    assert plt.get_fignums()
    plt.close("all")


def test_the_notebooks_share_their_first_cell():
    assert len({code_cells(path)[0].source for path in NOTEBOOKS}) == 1


@pytest.fixture
def run_first_cell(tmp_path, monkeypatch):
    """Run it as if the library were missing, and return what it asks pip for, and its pins."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    owners = {"PIL": ["pillow"], "jax": ["jax"], "not_imported": ["flax"]}
    monkeypatch.setattr(importlib.metadata, "packages_distributions", lambda: owners)

    def run_first_cell(source="", status=0):
        asked = []

        def pip(command, **_):
            asked.extend([str(command[-1]), set(command[-2].read_text().split())])
            return subprocess.CompletedProcess(command, status, "pip's own words")

        monkeypatch.setattr(subprocess, "run", pip)
        exec(code_cells(NOTEBOOKS[0])[0].source.replace('SOURCE = ""', f"SOURCE = {source!r}"), {})
        return asked

    return run_first_cell


def test_an_address_is_installed_and_jax_and_what_is_imported_are_kept(run_first_cell, monkeypatch):
    monkeypatch.delitem(sys.modules, "jax")
    Path(WHEEL).touch()
    pins = {f"jax=={jax.__version__}", f"pillow=={PIL.__version__}"}
    assert run_first_cell("git+file:///clone") == ["git+file:///clone", pins]


def test_the_last_wheel_put_in_the_folder_is_installed(run_first_cell):
    for time, name in enumerate([WHEEL.replace("0.2", "0.3"), WHEEL, "other-1-py3-none-any.whl"]):
        Path(name).touch()
        os.utime(name, (time, time))
    assert run_first_cell()[0] == WHEEL


def test_colab_asks_for_a_wheel_once(run_first_cell, monkeypatch):
    files = SimpleNamespace(upload=lambda: Path(WHEEL).touch(exist_ok=False))
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(files=files))
    monkeypatch.setitem(sys.modules, "google.colab.files", files)
    assert run_first_cell()[0] == run_first_cell()[0] == WHEEL


def test_a_failed_install_says_why(run_first_cell):
    with pytest.raises(FileNotFoundError, match="Set SOURCE"):
        run_first_cell()
    with pytest.raises(RuntimeError, match="pip's own words"):
        run_first_cell(WHEEL, status=1)
