import errno
import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis.extra.numpy import arrays
from long_runs import (
    Diary,
    checkpoint_every_step,
    descent,
    files_in,
    least_squares,
    noting,
    table,
)
from matplotlib.figure import Figure

import tempered_jax as tj
from tempered_jax.procedures import Steps
from tempered_jax.profiles.checkpoints import Checkpoints
from tempered_jax.profiles.folder import Folder
from tempered_jax.profiles.results import unfinished_parts
from tempered_jax.profiles.study import Grid

GRID = {"sizes": [10, 20], "noise": [0, 1], "seeds": 2}
REPLAYED = 2  # a resumed sweep fits one saved cell of each size again
VERSION_1 = Path(__file__).with_name("format-1")


@pytest.fixture
def diary(tmp_path):
    return Diary(tmp_path / "diary")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "runs [1]" / "first"


def sweep(learner, out=None, task=None, **changes):
    return tj.noise_profile(learner, task or table(), **GRID | changes, out=out)


def unit_files(out):
    return sorted((out / "profile.sweep/units").iterdir())


def test_an_interrupted_sweep_says_how_to_resume_and_then_does_only_the_rest(diary, out):
    diary.order("interrupt", at=6)
    with pytest.raises(KeyboardInterrupt, match=r"4 of 8 cells are safe.*same command"):
        sweep(noting(diary), out)
    partial = tj.load_profile(out)
    assert not (out / "profile.nc").exists()
    assert (partial["status"] == np.array(["ok", "pending"], object)).all()
    assert partial["test_risk"].sel(seed=1).isnull().all()
    assert "not been run" in partial["reason"].values[0, 0, 1]
    assert tj.reports.plot_learning_curves(partial, ax=Figure().subplots()).lines

    resumed = sweep(noting(diary), out)
    assert len(diary.notes) == 6 + REPLAYED + 4
    xr.testing.assert_equal(resumed, sweep(least_squares))
    xr.testing.assert_identical(sweep(noting(diary), out), resumed)
    assert len(diary.notes) == 6 + REPLAYED + 4 + REPLAYED


def test_a_larger_grid_runs_only_the_new_cells_and_a_smaller_one_loses_nothing(diary, out):
    larger = {"sizes": [10, 15, 20], "noise": [0, 0.5, 1], "seeds": 3}
    sweep(noting(diary), out)
    xr.testing.assert_equal(sweep(noting(diary), out, **larger), sweep(least_squares, **larger))
    xr.testing.assert_equal(sweep(noting(diary), out, seeds=1), sweep(least_squares, seeds=1))
    sweep(noting(diary), out, **larger)
    assert len(diary.notes) == 27 + 2 + 3 + 3  # with the replays


@given(arrays(bool, (3, 3, 3)))
def test_unfinished_parts_cover_the_missing_cells_once_and_outlast_an_interruption(missing):
    unit = Grid((0, 1, 2), (0, 1, 2), (0, 1, 2))
    parts = unfinished_parts(unit, missing)
    cells = [cell for part in parts for cell in itertools.product(*part.coords.values())]
    assert sorted(cells) == list(map(tuple, np.argwhere(missing)))
    for done in parts:
        left = missing.copy()
        left[np.ix_(*done.coords.values())] = False
        assert set(unfinished_parts(unit, left)) == set(parts) - {done}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"task": table(seed=1)}, r"task\.x has changed"),
        ({"metrics": {"first": lambda y, scores: y[0]}}, r"metrics\.first is new"),
        ({"noise_model": lambda key, y, level: y}, "noise_model was None"),
        ({"learner": lambda key, x, y, x_test: x_test[:, 0]}, "function was least_squares"),
    ],
)
def test_other_settings_are_named_and_change_nothing(out, change, message):
    sweep(least_squares, out)
    before = files_in(out)
    with pytest.raises(ValueError, match=message):
        sweep(**{"learner": least_squares, "out": out} | change)
    assert files_in(out) == before


def test_a_unit_of_another_sweep_is_never_mixed_in(out, tmp_path):
    sweep(least_squares, out)
    sweep(least_squares, tmp_path / "other", seed=1)
    shutil.copy(unit_files(tmp_path / "other")[0], out / "profile.sweep/units")
    with pytest.raises(ValueError, match="comes from a sweep with other settings"):
        sweep(least_squares, out)


@pytest.mark.parametrize("kind", ["another sweep", "a dataset", "unreadable"])
def test_someone_elses_profile_is_never_overwritten(out, kind):
    out.mkdir(parents=True)
    if kind == "another sweep":
        sweep(least_squares, out, seed=1)
        shutil.rmtree(out / "profile.sweep")
    elif kind == "a dataset":
        xr.Dataset({"depth": ("x", [1.0])}).to_netcdf(out / "profile.nc", engine="scipy")
    else:
        (out / "profile.nc").write_bytes(b"\x89HDF")
    before = files_in(out)
    with pytest.raises(ValueError, match="will not be overwritten"):
        sweep(least_squares, out)
    assert files_in(out) == before


def test_unrelated_files_are_left_alone(out):
    (out / "units").mkdir(parents=True)
    for name in ["sweep.json", "lock", "units/seed0-n10-0.json", ".notes.partial"]:
        (out / name).write_text("mine")
    before = files_in(out)
    sweep(least_squares, out)
    assert before.items() <= files_in(out).items()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"\xff" * len(data),
        lambda data: data.replace(b'"test_risk": [[[', b'"test_risk": [[[-'),
    ],
    ids=["empty", "cut short", "overwritten", "one sign changed"],
)
def test_damage_is_found_and_redone(diary, out, damage, caplog):
    whole = sweep(noting(diary), out)
    for path in [unit_files(out)[0], out / "profile.nc"]:
        path.write_bytes(damage(path.read_bytes()))
    assert (tj.load_profile(out)["status"] == "pending").sum() == 2
    xr.testing.assert_equal(sweep(noting(diary), out), whole)
    xr.testing.assert_equal(tj.load_profile(out / "profile.nc"), whole)
    assert len(diary.notes) == 8 + REPLAYED + 2
    assert "is damaged" in caplog.text


def test_a_damaged_manifest_loses_no_work_and_admits_no_other_settings(diary, out):
    sweep(noting(diary), out)
    (out / "profile.nc").unlink()
    (out / "profile.sweep/sweep.json").write_text("{")
    with pytest.raises(ValueError, match="is damaged"):
        tj.load_profile(out)
    with pytest.raises(ValueError, match="other settings"):
        sweep(noting(diary), out, seed=1)
    sweep(noting(diary), out)
    assert len(diary.notes) == 8 + REPLAYED


def test_a_full_disk_is_a_clear_error_and_harms_nothing(out, monkeypatch):
    sweep(least_squares, out, seeds=1)
    saved, writes = files_in(out / "profile.sweep/units"), itertools.count()
    profile = (out / "profile.nc").read_bytes()

    def fill_up(descriptor):
        if next(writes):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        with pytest.raises(OSError, match=r"No space left on device\. 4 of 8 cells are safe"):
            sweep(least_squares, out)
    assert files_in(out / "profile.sweep/units") == saved
    assert (out / "profile.nc").read_bytes() == profile
    xr.testing.assert_equal(sweep(least_squares, out), sweep(least_squares))


def test_failed_cells_alone_are_tried_again(diary, out):
    diary.order("fail", at=3)
    assert (sweep(noting(diary), out)["status"] == "failed").sum() == 1
    xr.testing.assert_identical(tj.load_profile(out), tj.load_profile(out / "profile.nc"))
    xr.testing.assert_equal(sweep(noting(diary), out), sweep(least_squares))
    assert len(diary.notes) == 8 + REPLAYED + 1
    assert (tj.load_profile(out)["status"] == "ok").all()


def test_a_learner_that_always_fails_leaves_the_folder_free(out):
    with pytest.raises(ValueError, match="failed in every cell"):
        sweep(lambda key, x, y, x_test: 1 / 0, out)
    assert not (out / "profile.nc").exists()
    xr.testing.assert_equal(sweep(least_squares, out), sweep(least_squares))


def test_every_route_gives_the_same_profile_with_its_text_and_odd_numbers(out):
    def σ_learner(key, x, y, x_test):
        if len(x) == 10:
            return np.full(len(x_test), np.nan), {"reason": "σ² trop élevé 噪声"}
        return least_squares(key, x, y, x_test), {"κ": np.inf, "a/b": -0.1}

    profile = sweep(σ_learner, out)
    xr.testing.assert_identical(tj.load_profile(out), profile)
    xr.testing.assert_identical(tj.load_profile(out / "profile.nc"), profile)
    plain = xr.load_dataset(out / "profile.nc", engine="scipy")
    assert plain["reason"].values[0, :, 0].tolist() == ["σ² trop élevé 噪声", ""]
    assert plain.attrs["procedure"].startswith("σ_learner")
    assert plain.attrs["seconds"] > 0
    assert json.loads(plain.attrs["packages"])["numpy"] == np.__version__


@pytest.mark.parametrize("name", ["finished", "interrupted"])
def test_a_folder_of_format_1_opens_as_it_did_in_the_release_that_wrote_it(name):
    expected = xr.Dataset.from_dict(json.loads((VERSION_1 / name / "as-loaded.json").read_text()))
    for path in [VERSION_1 / name, *(VERSION_1 / name).glob("profile.nc")]:
        xr.testing.assert_identical(tj.load_profile(path), expected)
    assert (expected["status"] == "pending").any() == (name == "interrupted")


def test_a_folder_of_format_1_keeps_its_failures():
    profile = tj.load_profile(VERSION_1 / "failed-cell")
    # The learner predicted zero for a target of 2, and the noise model added the level.
    done = profile.sel(seed=0, n=8)
    np.testing.assert_array_equal(done["test_risk"], [4, 4])
    np.testing.assert_array_equal(done["train_risk"], [4, 9])
    assert profile["status"].values[0].tolist() == [["failed", "pending"], ["ok", "pending"]]
    assert profile["reason"].values[0, 0, 0] == "ValueError: n ≤ 4"
    assert (profile.attrs["format"], profile.attrs["task"]) == (1, "sphere(2)")
    xr.testing.assert_equal(
        tj.load_profile(VERSION_1 / "failed-cell/profile.nc"), profile.sel(seed=[0])
    )


@pytest.mark.parametrize("name", ["finished", "interrupted", "failed-cell"])
def test_a_folder_of_format_1_is_not_extended_or_touched(out, name):
    shutil.copytree(VERSION_1 / name, out)
    before = files_in(out)
    with pytest.raises(ValueError, match=r"format 1.*cannot extend"):
        sweep(least_squares, out)
    assert files_in(out) == before


def test_a_later_format_is_refused(out):
    sweep(least_squares, out)
    (out / "profile.sweep/sweep.json").write_text('{"format": 3}')
    with pytest.raises(ValueError, match=r"format 3.*Upgrade"):
        sweep(least_squares, out)


def test_paths_that_hold_no_sweep_are_named(tmp_path):
    (file := tmp_path / "notes.txt").write_text("notes")
    with pytest.raises(ValueError, match="out must be a folder"):
        sweep(least_squares, file)
    with pytest.raises(ValueError, match="not a noise profile"):
        tj.load_profile(file)
    with pytest.raises(FileNotFoundError, match="no sweep"):
        tj.load_profile(tmp_path)


@pytest.mark.parametrize("damaged", ["", "emptied", "cut short", "one number changed"])
def test_training_resumes_from_a_checkpoint_if_it_is_sound(diary, out, monkeypatch, damaged):
    whole = sweep(descent(Diary(f"{diary.path}-whole"), 4), sizes=[10])
    checkpoint_every_step(monkeypatch.setattr)
    diary.order("interrupt", at=4)
    with pytest.raises(KeyboardInterrupt):
        sweep(descent(diary, 4), out, sizes=[10])
    (checkpoint,) = out.glob("profile.sweep/checkpoints/*/state.npz")
    with pytest.raises(ValueError, match="epochs was 4 and is now 5"):
        sweep(descent(diary, 5), out, sizes=[10])
    if damaged:
        data, rate = checkpoint.read_bytes(), np.float64(0.3).tobytes()
        lengths = {"emptied": 0, "cut short": len(data) // 2}
        checkpoint.write_bytes(
            data.replace(rate, np.float64(0.4).tobytes())[: lengths.get(damaged)]
        )

    monkeypatch.undo()
    xr.testing.assert_equal(sweep(descent(diary, 4), out, sizes=[10]), whole)
    assert diary.notes[4:] == (["0", "1", "2", "3"] if damaged else ["0", "3"])
    assert not list(out.glob("profile.sweep/checkpoints/*"))


def test_a_checkpoint_of_another_layout_or_first_step_is_not_restored(
    tmp_path, monkeypatch, caplog
):
    checkpoint_every_step(monkeypatch.setattr)
    (saver := Checkpoints(tmp_path)).save_if_due(1, [np.zeros(4)])
    saver.save_if_due(5, [np.ones(4)])
    assert not caplog.text
    for state, step in [([np.zeros(4)], 5), ([np.zeros(2), np.zeros(2)], 0), ([np.ones(4)], 0)]:
        steps = Steps(state.copy, list, None, None)
        assert Checkpoints(tmp_path).restore(steps)[0] == step


def test_a_worker_that_cannot_see_the_folder_writes_nothing(out):
    assert Folder(out, {"seed": "0"}).checkpoint_folder(Grid((0.0,), (10,), (0,))) is None
    assert not out.exists()


def test_the_work_of_saving_and_resuming_is_linear_in_the_cells(tmp_path, monkeypatch):
    opened, plain_open = [], Path.open

    def counting_open(path, *args, **kwargs):
        opened.append(path)
        return plain_open(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", counting_open)
    counts = []
    for seeds in (3, 30):
        for _ in range(2):
            sweep(least_squares, tmp_path / str(seeds), seeds=seeds)
        counts.append(sum(path.is_relative_to(tmp_path / str(seeds)) for path in opened))
    assert counts[0] < counts[1] <= 10 * counts[0]
