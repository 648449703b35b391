"""Nothing under --out holds a row's feature or the home folder, whatever the model does."""

import base64
import re
import sys
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tempered_jax.cli import main

HOME = "marked-home"
AMOUNTS = 7_654_321_000 + 1000 * np.random.default_rng(0).permutation(40) + 0.8125
OWN = """
import warnings
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

def encoded(**settings):
    columns = (OneHotEncoder(**settings), ["ward"]), (StandardScaler(), ["amount"])
    cache = str(Path.home() / "cache")
    return make_pipeline(make_column_transformer(*columns), KNeighborsRegressor(1), memory=cache)

pipeline = encoded(categories=[[f"MARKED{i}" for i in range(3)]])
estimator = KNeighborsRegressor(1)

def function(key, x, y, x_test):
    return np.full(len(x_test), y.mean())

def fails(key, x, y, x_test):
    if len(x) > 8:
        raise KeyError(f"{x.iloc[0].tolist()} in {Path.home()}")
    return function(key, x, y, x_test)

class Warns(KNeighborsRegressor):
    def fit(self, x, y):
        from sklearn.exceptions import ConvergenceWarning

        for kind in (UserWarning, ConvergenceWarning):
            warnings.warn(f"Odd: {x.iloc[0].tolist()} in {Path.home()}", kind)
        return super().fit(x[["amount"]], y)

    def predict(self, x):
        return super().predict(x[["amount"]])
"""


@pytest.fixture
def diagnose(tmp_path, monkeypatch):
    """Runs the command from outside the home folder, which holds the table and the models."""
    (home := tmp_path / HOME).mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    table = {
        "amount": AMOUNTS,
        "ward": [f"MARKED{i % 3}" for i in range(40)],
        "patient": [f"MARKED-id-{i}" for i in range(40)],
        "site": "MARKED-constant",
        "y": np.sin(np.arange(40)),
    }
    pd.DataFrame(table).to_csv(home / "rows.csv", index=False)
    (home / "own.py").write_text(OWN)

    def command(*words):
        grid = "--target y --sizes 8 32 --noise 0 0.5 --seeds 1 --out ~/out"
        return main(["diagnose", str(home / "rows.csv"), *grid.split(), *words])

    yield command
    sys.modules.pop("own", None)


def secrets():
    """Text in any encoding that is in use, and numbers as given and as a learner gets them."""
    words = ["MARKED", HOME, "7654321", "76543", "7,654,3", "7.6543"]
    found = [word.encode(code) for word in words for code in ("utf-8", "utf-16-be", "utf-32-le")]
    found.remove(b"76543")  # which a long run of digits holds by chance
    for kind in ("<f8", ">f8"):
        found += [value.tobytes() for value in AMOUNTS.astype(kind).view("V8")]
    return found


def layers(path):
    """A file's name and bytes, and whatever is packed or encoded inside them."""
    yield path.as_posix().partition("/out/")[2].encode()
    if path.is_dir():
        return
    yield (data := path.read_bytes())
    if path.suffix == ".png":
        with Image.open(path) as image:
            yield repr(image.info).encode()
    for stream in re.findall(rb"FlateDecode.*?stream\n(.*?)\nendstream", data, re.DOTALL):
        yield zlib.decompress(stream)
    for text in re.findall(rb"[A-Za-z0-9+/]{24,}={0,2}", data):
        yield base64.b64decode(text[: len(text) // 4 * 4])


def leaks(out):
    marks = secrets()
    files = sorted(out.rglob("*"))
    return {(x.name, mark) for x in files for data in layers(x) for mark in marks if mark in data}


def test_the_search_finds_what_is_hidden_in_figures_and_pages(tmp_path):
    from matplotlib.figure import Figure

    Figure().savefig(tmp_path / "a.png", metadata={"Comment": HOME})
    Figure().savefig(tmp_path / "b.pdf", metadata={"Author": f"é {HOME}"})
    (tmp_path / "c.pdf").write_bytes(
        b"FlateDecode stream\n%b\nendstream" % zlib.compress(b"MARKED")
    )
    (tmp_path / "d.html").write_bytes(b'"base64,%b"' % base64.b64encode(AMOUNTS.tobytes()))
    assert {name for name, _ in leaks(tmp_path)} == {"a.png", "b.pdf", "c.pdf", "d.html"}


@pytest.mark.filterwarnings("default:Odd")
def test_a_finished_run_of_every_kind_of_model(diagnose, tmp_path, capsys):
    own = ["estimator", "function", "pipeline", "fails", "Warns"]
    models = ["laplace", "laplace:solver=eigenpro", "knn", "mlp:width=4,depth=1,epochs=2"]
    models += [f"{tmp_path / HOME}/own.py:{name}" for name in own]
    assert diagnose("--raw", *(f"--model={model}" for model in models)) == 0
    assert re.search(r"KeyError: .*MARKED", capsys.readouterr().err)
    out = tmp_path / HOME / "out"
    assert len(list(out.rglob("*.pdf"))) == 2 * len(models) + 1
    assert not leaks(out)
