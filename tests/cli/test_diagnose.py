import contextlib
import json
import logging
import re
import shlex
import subprocess
import sys
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import tempered_jax as tj
from tempered_jax.cli import main, run_plainly, running
from tempered_jax.reports import plots

OWN = """
import numpy as np

def average(key, x, y, x_test, shift=0.0):
    return np.broadcast_to(y.mean(axis=0) + shift, (len(x_test), *y.shape[1:]))

def by_name(key, x, y, x_test):
    return np.polyval(np.polyfit(x["größe"], y, 1), x_test["größe"])
"""
ONE_CELL = "--model own:average --sizes 8 --noise 0 --seeds 1 --no-advice"


@pytest.fixture(autouse=True)
def files(tmp_path):
    x = np.random.default_rng(0).standard_normal((100, 3))
    table = pd.DataFrame(x, columns=["größe", "b", "c"]).assign(price=1000 + 50 * x[:, 0])
    table.to_csv(tmp_path / "houses.csv", sep=";", decimal=",", index=False)
    (tmp_path / "own.py").write_text(OWN, "utf-8")


def test_from_a_table_to_a_report_that_repeats_and_resumes(run, monkeypatch):
    line = "diagnose houses.csv --target Price --sizes 20 40 80 --seeds 5 --out out --raw"
    # The price is a copy of column 0. Five seeds show a ridge's gain only under much noise.
    line += " --keep 0 --noise 2 4 8"
    printed = run(f"{line} --model laplace --model own.py:by_name")
    assert all(part in printed for part in ("(regression)", "Device: ", "noise 2", "Verdict: "))
    assert "own.py:by_name has the lowest error" in printed

    profile = xr.load_dataset("out/profile.nc")
    assert dict(profile["test_risk"].sizes) == {"noise": 4, "n": 3, "seed": 5}
    (other,) = map(xr.load_dataset, Path("out/models").glob("*/profile.nc"))
    np.testing.assert_array_equal(profile["constant_risk"], other["constant_risk"])
    np.testing.assert_allclose(other["test_risk"].sel(noise=0), 0, atol=1e-20)
    verdict = json.loads(Path("out/verdict.json").read_text())
    assert verdict["regime"] == tj.diagnose(profile).regime
    assert [model["model"] for model in verdict["models"]] == ["laplace", "own.py:by_name"]
    assert verdict["forecast"]["n"] == [160, 320, 640]
    assert verdict["remedy"]["test_risk_with"] < verdict["remedy"]["test_risk_without"]
    for figure in ("noise-profile", "learning-curves", "comparison"):
        assert Path(f"out/{figure}.png").exists() and Path(f"out/{figure}.pdf").exists()
    page = Path("out/report.html").read_text("utf-8")
    assert "Eq. 4" in page

    def saved():
        return {path: path.stat().st_mtime_ns for path in Path("out").rglob("units/*")}

    before = saved()
    monkeypatch.setattr(tj.reports.Report, "save", lambda _, out: out / "report.html")
    command = unescape(re.search("<pre>python -m tempered_jax (.*)</pre>", page)[1])
    assert run(command) == printed
    assert "other settings" in run(f"{line} --model own.py:by_name --seed 4", fails=True)
    assert saved() == before
    assert Path("out/report.html").read_text("utf-8") == page


def test_a_dry_run_writes_nothing_and_others_files_are_left_alone(run):
    run(f"diagnose houses.csv --target price {ONE_CELL} --out out --dry-run")
    assert not Path("out").exists()
    Path("report.html").write_text("mine")
    error = run(f"diagnose houses.csv --target price {ONE_CELL} --out .", fails=True)
    assert "will not be overwritten" in error
    assert Path("report.html").read_text() == "mine"


def test_an_npz_target_is_standardised_like_a_tables(run):
    y = np.linspace(1000, 2000, 30)
    np.savez("data.npz", x=y[:, None], y=y, x_test=y[:, None], y_test=y)
    printed = run("diagnose data.npz --model own:average:shift=1 --sizes 30 --noise 0 --seeds 1")
    assert "the mean squared error is 2.00" in printed  # a variance of 1, and the shift squared


def test_image_folders_and_named_data_sets_are_read(run):
    images = np.random.default_rng(0).integers(0, 256, (20, 4, 4), np.uint8)
    for i, image in enumerate(images):
        Path(f"pets/{i % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"pets/{i % 2}/{i}.png")
    np.savez("mnist.npz", x=images, y=np.arange(20) % 10)
    assert "pets (classification, 2 classes)" in run(f"diagnose pets {ONE_CELL}")
    assert "mnist (classification, 10 classes)" in run(f"diagnose mnist --data-dir . {ONE_CELL}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("houses.csv", "--target price"),
        ("houses.csv --target prize", "Did you mean 'price'?"),
        ("house.csv --target price", "There is no file"),
        ("mnist --target price", "--target is for tables"),
        ("houses.csv --target price --model laplase", "Did you mean 'laplace'?"),
        ("houses.csv --target price --model absent.module:model", "No module named 'absent'"),
        ("houses.csv --target price --model sklearn.svm:SVR:c=1", "unexpected keyword"),
        ("houses.csv --target price --raw", "--raw is for a model of your own"),
        ("houses.csv --target price --sizes 81", "at most 80"),
    ],
)
def test_mistakes_are_named_without_a_traceback(run, line, message):
    error = run(f"diagnose {line}", fails=True)
    assert message in error
    assert "Traceback" not in error


FAULTY = """
from tempered_jax.procedures import from_function, knn

def missing():
    return {}["the culprit"]

def misused():
    return knn(-3)  # the culprit

def traced(key, x, y, x_test):
    return x_test[:, 0] if y[0] > 0 else x_test[:, 1]  # the culprit

jitted = from_function(traced, jit=True)
"""


@pytest.mark.parametrize(
    ("source", "name"),
    [
        *((FAULTY, name) for name in ("missing", "misused", "jitted")),
        ("import absent_module  # the culprit", "model"),
        ("model = = 1  # the culprit", "model"),
    ],
    ids=["factory", "factory calling the library", "jitted", "import", "syntax"],
)
def test_an_error_in_the_users_code_keeps_its_traceback(run, source, name):
    Path("own.py").write_text(source)
    line = f"diagnose houses.csv --target price --model own.py:{name} --sizes 8 --seeds 1"
    error = run(line, fails=True)
    assert "Traceback" in error
    assert 'own.py", line' in error
    assert "the culprit" in error


def test_an_error_in_a_noise_model_keeps_its_traceback(capsys):
    def smudge(key, y, level):
        return y + float("much")

    knn, sphere = tj.procedures.knn(), tj.tasks.sphere(2)
    assert run_plainly(lambda: tj.noise_profile(knn, sphere, [8], [1], noise_model=smudge)) == 1
    assert "in smudge" in capsys.readouterr().err
    assert run_plainly(lambda: tj.noise_profile(knn, sphere, [-8])) == 1
    assert "Traceback" not in capsys.readouterr().err


def test_the_log_shows_as_plain_lines_once_and_only_during_a_command(capsys):
    for _ in range(2):
        run_plainly(lambda: logging.getLogger("tempered_jax").info("About %d minutes.", 3))
    logging.getLogger("tempered_jax").info("Later.")
    assert capsys.readouterr().err == "About 3 minutes.\n" * 2


def test_nothing_saved_holds_a_path_and_the_command_still_repeats(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("old (1)").mkdir()
    audit = pd.read_csv("houses.csv", sep=";", decimal=",") + 1
    audit.to_csv("old (1)/audit.csv", sep=";", decimal=",", index=False)
    words = [
        *("diagnose", f"../{tmp_path.name}/houses.csv", "--target", "price", "--model", "knn"),
        *("--test", f"{tmp_path}/old (1)/audit.csv", f"--model={tmp_path}/own.py:average"),
        *("--model", "~/own.py:average:shift=1", f"--ou={tmp_path}/out", "--data-dir", "/srv/sets"),
        *(
            "--sizes",
            "8",
            "--noise",
            "0",
            "--seeds",
            "1",
            "--no-advice",
            "--sched",
            "tls://me:hunter2@head:1",
        ),
    ]
    monkeypatch.setattr(running, "_connect", lambda address: contextlib.nullcontext())
    assert main(words) == 0
    secrets = [tmp_path.name, tmp_path.name.replace("_", "-"), "/srv", "hunter2", "~/own"]
    for path in Path("out").rglob("*"):
        saved = str(path).encode() + (path.read_bytes() if path.is_file() else b"")
        assert not [secret for secret in secrets if secret.encode() in saved], path

    page = Path("out/report.html").read_text("utf-8")
    command = unescape(re.search("<pre>python -m tempered_jax (.*)</pre>", page)[1])
    monkeypatch.setattr(plots, "save_figure", lambda *_: None)  # the page holds them too
    assert main(shlex.split(command)) == 0
    assert Path("out/report.html").read_text("utf-8") == page


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "tempered_jax", "diagnose", "--help"]
    root = Path(tj.__file__).parents[1]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=root)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--target" in result.stdout
    assert "argparse" in imported
    assert not imported & {"jax", "numpy", "pandas", "matplotlib"}
