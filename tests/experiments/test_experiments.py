import importlib
import json
from types import SimpleNamespace

import numpy as np
import pytest

import experiments
import tempered_jax as tj
from experiments import gallery
from experiments.__main__ import main as run_several
from experiments.harness import claims, images, main
from experiments.harness.claims import FAILS, HOLDS, UNCLEAR
from tempered_jax.cli import running


def experiment(name):
    return importlib.import_module(f"experiments.{name}").EXPERIMENT


# For each experiment, a small run and the outcomes of its claims. The networks' regimes need far
# larger runs, so test_claims.py plants their results. Here one seed must decide nothing.
ONE_RUN = "--sizes 8 --seeds 1"
RUNS = {
    "figure1": (
        "--sizes 32 64 128 256 --polynomial-sizes 4 8 16 32 --seeds 32",
        [UNCLEAR, HOLDS, HOLDS],  # the benign cost falls like 1/log n
    ),
    "figure2": (ONE_RUN, [UNCLEAR] * 2),
    "figure3": (f"{ONE_RUN} --interpolating-sizes 8 --neighbour-sizes 8", [UNCLEAR] * 4),
    "figure4": (
        "--dims 4 5 --ridge 1 --bandwidth 1.2 --sizes 64 128 256 512 --seeds 24",
        [HOLDS] * 4,
    ),
    "figure5": (
        "--alphas 1.1 3 --sizes 128 --modes 1000 --test-size 500 --seeds 40",
        [FAILS, HOLDS],  # the modes that are cut off act as a ridge
    ),
    "figure6": (f"{ONE_RUN} --mlp-sizes 8 --mlp-seeds 1", [UNCLEAR] * 4),
    "figure7": (ONE_RUN, [UNCLEAR] * 4),
    "figure8": (
        "--width 32 --depth 2 --sizes 128 --infinite-sizes 128 --seeds 8 --test-size 200 "
        "--time 1000",
        [HOLDS, HOLDS, *[UNCLEAR] * 3],
    ),
    "figure9": ("--dims 2 4 --sizes 256 --seeds 60 --test-size 500", [HOLDS, FAILS]),
    "figure10": ("--sizes 128 --noise 0 0.5 --seeds 6 --bandwidth 28", [HOLDS] * 3),
    "figure11": (ONE_RUN, [UNCLEAR] * 2),
    "table2": ("--seeds 1", [UNCLEAR] * 3),
    # With one size, nothing can fall or rise. The claims about levels can still hold.
    "bartlett": ("--sizes 64 --seeds 5 --test-size 200", [FAILS, HOLDS, FAILS, UNCLEAR]),
    "hastie": ("--gammas 3 --n 40 --dim 12 --seeds 30 --test-size 200", [HOLDS, FAILS, HOLDS]),
    "zhou": ("--sizes 64 --noise 0.01 --seeds 5 --test-size 200", [HOLDS, UNCLEAR, HOLDS, HOLDS]),
    "haas": ("--sizes 64 --seeds 30", [HOLDS, HOLDS, FAILS, HOLDS]),
    "medvedev": ("--sizes 16 --seeds 30", [HOLDS, HOLDS, FAILS, UNCLEAR]),
    "barzilai": ("--sizes 128 --seeds 12 --test-size 500", [HOLDS, FAILS, HOLDS]),
    "kornowski": ("--seeds 1", [UNCLEAR] * 2),
}


@pytest.mark.parametrize("name", experiments.NAMES)
def test_each_runs_and_its_claims_come_out_as_they_should(name, tmp_path):
    settings, expected = RUNS[name]
    arguments = ["--scale", "smoke", "--out", str(tmp_path), *settings.split()]
    assert main(experiment(name), arguments) == 0
    found = json.loads((tmp_path / "summary.json").read_text())["claims"]
    assert [claim["outcome"] for claim in found] == expected, found
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_an_interpolating_mlp_lies_between_flat_and_chance():
    settings = experiment("figure6").settings("smoke")
    settings |= {"mlp_sizes": [48], "mlp_width": 64, "mlp_seeds": 6}
    settings |= {"max_epochs": 300, "batch_size": 48, "load": images.generated}
    *arguments, _ = experiment("figure6").work(SimpleNamespace(**settings))["MLP"]
    _, between = claims.interpolators_are_tempered("It", tj.noise_profile(*arguments))
    assert between.check.outcome == HOLDS, between


@pytest.mark.parametrize("name", experiments.NAMES)
def test_every_scale_has_the_same_settings(name):
    assert experiment(name).settings("smoke").keys() == experiment(name).paper.keys()


def test_a_setting_can_be_changed_but_never_mixed_into_a_folder(tmp_path, capsys):
    arguments = ["--scale", "smoke", "--out", str(tmp_path), "--dims", "2", "3"]
    assert main(experiment("figure9"), arguments) == 0
    summary = (tmp_path / "summary.json").read_text()
    assert json.loads(summary)["command"].endswith("--scale smoke --dims 2 3")
    assert main(experiment("figure9"), [*arguments, "--bandwidth", "2"]) == 1
    assert main(experiment("figure1"), arguments[:4]) == 1
    errors = capsys.readouterr().err
    assert "bandwidth" in errors
    assert "another experiment" in errors
    assert (tmp_path / "summary.json").read_text() == summary


def test_the_papers_scale_names_missing_data_and_still_gives_a_cost(tmp_path, capsys):
    x, y = np.zeros((20, 8, 8, 3), np.uint8), np.arange(20) % 10
    np.savez(tmp_path / "cinic10.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    places = ["--data-dir", str(tmp_path), "--out", str(tmp_path / "out")]
    arguments = ["--scale", "paper", "--depth", "11", "--width", "1", *places]
    assert main(experiment("figure11"), arguments) == 1
    assert "cinic10 has 20 training images here, and 90,000 are needed" in capsys.readouterr().err
    assert main(experiment("figure11"), [*arguments, "--dry-run"]) == 0
    assert "Time: about" in capsys.readouterr().out
    assert not (tmp_path / "out").exists()


def test_the_list_names_them_all(capsys):
    assert run_several([]) == 0
    lines = capsys.readouterr().out.splitlines()[: len(experiments.NAMES)]
    assert [line.split()[0] for line in lines] == list(experiments.NAMES)


def test_a_run_redraws_without_computing(tmp_path, capsys, monkeypatch):
    assert run_several(["figure9", "--scale", "smoke", "--out", str(tmp_path)]) == 0
    folder, first = tmp_path / "figure9", capsys.readouterr().out
    (folder / "figure9.png").unlink()
    monkeypatch.delattr(running, "run_sweep")
    assert main(experiment("figure9"), ["--redraw", "--out", str(folder)]) == 0
    assert first.endswith(capsys.readouterr().out)
    assert (folder / "figure9.png").exists()


def test_the_gallery_shows_a_runs_own_results(tmp_path):
    assert main(experiment("figure9"), ["--scale", "smoke", "--out", str(tmp_path / "run")]) == 0
    old = "# Old\n\n## Figure 9, smoke scale\n\nStale.\n\n## Table 2, laptop scale\n\nKept.\n"
    (tmp_path / "gallery.md").write_text(old)
    gallery.main([str(tmp_path / "run"), "--hardware", "a test", "--docs", str(tmp_path)])
    first, _ = json.loads((tmp_path / "run" / "summary.json").read_text())["claims"]
    page = (tmp_path / "gallery.md").read_text("utf-8")
    assert f"| **{first['outcome']}** | {first['figures']} |" in page
    assert "Stale" not in page and page.endswith("## Table 2, laptop scale\n\nKept.\n")
    assert (tmp_path / "gallery" / "figure9-smoke.png").exists()
