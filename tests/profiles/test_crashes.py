"""Sweeps in real processes, which are killed, interrupted or run side by side."""

import argparse
import hashlib
import os
import random
import resource
import signal
import sys
import time

import jax
import pytest
import xarray as xr
from long_runs import (
    Diary,
    checkpoint_every_step,
    descent,
    in_a_process,
    least_squares,
    noting,
    table,
    wait_until,
)

import tempered_jax as tj
from tempered_jax._cores import map_in_threads
from tempered_jax.cli.running import run_sweep
from tempered_jax.profiles.checkpoints import Checkpoints


def test_twenty_kills_at_random_moments_end_with_the_uninterrupted_result(tmp_path):
    out, grid = tmp_path / "out", {"sizes": [10, 20, 30], "noise": [0, 1], "seeds": 100}
    manifest = out / "profile.sweep/sweep.json"

    def run():
        jax.config.update("jax_compilation_cache_dir", str(tmp_path / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        tj.noise_profile(least_squares, table(), **grid, out=out, progress=False)

    def begun():
        return manifest.exists() and manifest.stat().st_mtime_ns

    def saved():
        return len(list(out.glob("profile.sweep/units/*.json")))

    moments, done = random.Random(0), [0]
    for _ in range(20):
        last, target = begun(), done[-1] + moments.randrange(4)
        with in_a_process(run) as process:
            # A sweep writes its manifest just before its first unit.
            wait_until(lambda t=last, n=target: begun() != t and saved() >= n, process)
            time.sleep(moments.uniform(0, 0.005))  # a unit or two
            os.kill(process.pid, signal.SIGKILL)
            process.join()
        assert process.exitcode == -signal.SIGKILL
        done.append(saved())
    assert done == sorted(done)
    assert len(set(done)) >= 12, done
    assert done[-1] < 300, done

    whole = tj.noise_profile(least_squares, table(), **grid, progress=False)
    resumed = tj.noise_profile(least_squares, table(), **grid, out=out, progress=False)
    xr.testing.assert_equal(resumed, whole)
    xr.testing.assert_equal(tj.load_profile(out / "profile.nc"), whole)
    assert not list(out.rglob("*.partial"))


def test_a_network_killed_in_training_resumes_to_the_same_result(tmp_path, monkeypatch):
    def sweep(out):
        network = tj.procedures.mlp(8, 1, stop=tj.procedures.AfterEpochs(6), batch_size=8)
        return tj.noise_profile(network, table(), [16], [0, 1], 2, out=out, progress=False)

    save = Checkpoints.save_if_due

    def run():
        def die_after_two_steps(self, step, state):
            save(self, step, state)
            if step == 2:
                os.kill(os.getpid(), signal.SIGKILL)

        checkpoint_every_step()
        Checkpoints.save_if_due = die_after_two_steps
        sweep(tmp_path)

    with in_a_process(run) as process:
        whole = sweep(None)
        process.join()
    assert process.exitcode == -signal.SIGKILL

    taken = []
    monkeypatch.setattr(Checkpoints, "save_if_due", lambda self, step, state: taken.append(step))
    xr.testing.assert_equal(sweep(tmp_path), whole)
    assert taken[0] == 3


def test_a_second_process_is_turned_away_and_ctrl_c_frees_the_folder(tmp_path):
    diary = Diary(tmp_path / "diary")
    diary.order("hang", at=2)

    def sweep():
        return tj.noise_profile(noting(diary), table(), [10], [1], 3, out=tmp_path, progress=False)

    def run():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            sweep()
        except KeyboardInterrupt as error:
            diary.note(*error.__notes__)

    with in_a_process(run) as process:
        wait_until(lambda: len(diary.notes) == 2 and not list(tmp_path.glob("*.at-2")), process)
        with pytest.raises(OSError, match="Another process is running"):
            sweep()
        assert (tj.load_profile(tmp_path)["status"] == "ok").sum() == 1
        os.kill(process.pid, signal.SIGINT)
        process.join()
    assert diary.notes[2].startswith("1 of 3 cells are safe")
    xr.testing.assert_equal(sweep(), tj.noise_profile(least_squares, table(), [10], [1], 3))


@pytest.mark.parametrize("each", [map, map_in_threads])
def test_ctrl_c_ends_a_command_that_is_stuck_in_native_code(tmp_path, each):
    diary, out = Diary(tmp_path / "diary"), tmp_path / "out"

    def stuck(key, x, y, x_test):
        if len(x) == 20:
            diary.note("stuck")
            # This takes many minutes, and is deaf to signals.
            list(each(lambda rounds: hashlib.pbkdf2_hmac("sha512", b"", b"", rounds), [2**31 - 1]))
        return least_squares(key, x, y, x_test)

    def run():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        options = argparse.Namespace(out=out, scheduler=None, dry_run=False)
        with (tmp_path / "stderr").open("w") as sys.stderr:
            run_sweep(options, stuck, table(), [10, 20], [1], 1)

    with in_a_process(run) as process:
        wait_until(lambda: diary.notes, process)
        time.sleep(0.5)
        os.kill(process.pid, signal.SIGINT)
        process.join()
    assert process.exitcode == 130
    assert "Run the same command again" in (tmp_path / "stderr").read_text()
    assert tj.load_profile(out)["status"].values.ravel().tolist() == ["ok", "pending"]


def test_a_checkpoint_that_cannot_be_written_is_a_clear_error(tmp_path):
    def run():
        toy = descent(Diary(os.devnull))

        def steps(batch):
            plain = toy.fit.steps(batch)
            ballast = jax.random.bits(batch.keys[0], (10_000,))
            return plain._replace(advance=lambda state: (*plain.advance(state), ballast))

        checkpoint_every_step()
        jax.config.update("jax_enable_compilation_cache", False)  # which the limit would damage
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        heavy = tj.procedures.Procedure("heavy", tj.procedures.Stepwise(steps), toy.settings)
        with pytest.raises(OSError, match=r"File too large.*to resume"):
            tj.noise_profile(heavy, table(), [10], [1], 1, out=tmp_path, progress=False)
        sys.exit(7)

    with in_a_process(run) as process:
        process.join()
    assert process.exitcode == 7
