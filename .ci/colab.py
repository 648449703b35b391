"""Run the notebooks in a Jupyter kernel, as on Colab, with the wheel that is given uploaded.

Run it in an environment made from colab.txt, which the first notebook installs the wheel into.
"""

import importlib.metadata
import importlib.util
import shutil
import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
SMALL = "\nSIZES, SEEDS = [16, 32, 64, 128], 3"
# Colab's kernel has these loaded before the first cell.
PRELUDE = "import matplotlib.pyplot, numpy, pandas, PIL, psutil"
MAY_CHANGE = {"flax"}  # Colab's is too old for its JAX, and no kernel starts with it loaded


def installed() -> set[tuple[str, str]]:
    return {(package.name, package.version) for package in importlib.metadata.distributions()}


def run(path: Path, folder: str) -> None:
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.source += SMALL
    notebook.cells.insert(0, nbformat.v4.new_code_cell(PRELUDE))
    nbclient.execute(notebook, cwd=folder, timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs), "no figure was shown"
    print(f"{path.name} ran.")


def main(wheel: str) -> None:
    assert not importlib.util.find_spec("tempered_jax"), "the first cell would install nothing"
    before = installed()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(wheel, folder)
        for path in sorted(NOTEBOOKS.glob("*.ipynb")):
            run(path, folder)
        assert Path(folder, "report", "report.html").exists()
    replaced = {name for name, _ in before - installed()}
    assert replaced <= MAY_CHANGE, f"the install replaced {replaced - MAY_CHANGE}"
    print("Installed:", *(f"{name}=={version}" for name, version in sorted(installed() - before)))


if __name__ == "__main__":
    main(*sys.argv[1:])
