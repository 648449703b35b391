import argparse
import math
import os
import socket
import time
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from long_runs import Diary, descent, files_in, least_squares, noting, table

import tempered_jax as tj
from tempered_jax.cli import running
from tempered_jax.profiles import checkpoints, progress, timing, units
from tempered_jax.profiles.study import Grid
from tempered_jax.profiles.timing import Timetable, Trial
from tempered_jax.solvers import eigenpro as eigenpro_solver


def test_a_dry_run_lists_what_is_left_from_the_saved_times_and_changes_nothing(tmp_path):
    diary, out = Diary(tmp_path / "diary"), tmp_path / "out"
    arguments = noting(diary), table(), [10, 20], [0, 1]
    tj.noise_profile(*arguments, seeds=1)  # so that no compilation counts in the saved times
    profile = tj.noise_profile(*arguments, seeds=1, out=out)
    before = files_in(out)
    left = tj.dry_run(*arguments, seeds=3, out=out)
    assert left.units == tuple(Grid((0, 1), (n,), (seed,)) for seed in (1, 2) for n in (10, 20))
    assert left.seconds == pytest.approx(2 * profile.attrs["seconds"])
    assert "8 of 12 cells left, in 4 units.\n  n 10, noise 0-1, seed 1\n" in str(left)
    assert "no units are left" in str(tj.dry_run(*arguments, seeds=1, out=out))
    with pytest.raises(ValueError, match="seed was 0"):
        tj.dry_run(*arguments, seed=1, out=out)
    assert files_in(out) == before


def test_trials_pass_over_sizes_that_the_learner_cannot_fit_and_write_nothing(tmp_path):
    def picky(key, x, y, x_test):
        assert len(x) > 100
        return least_squares(key, x, y, x_test)

    left = tj.dry_run(picky, table(rows=200), [150], [1], out=tmp_path / "out")
    assert 0 < left.seconds <= left.cautious_seconds
    assert "up to n = 150." in str(left)
    assert "whatever the learner itself needs" in str(left)
    assert not (tmp_path / "out").exists()
    with pytest.raises(ValueError, match="The learner failed at n = 90"):
        tj.dry_run(picky, table(rows=200), [90], [1])


def test_training_that_outlasts_the_trials_is_of_unknown_length(monkeypatch):
    monkeypatch.setattr(timing, "TRIAL_SECONDS", 0.01)
    left = tj.dry_run(descent(Diary(os.devnull), epochs=-1), table(), [10], [1])
    assert math.isnan(left.seconds)
    assert "Time: unknown" in str(left)


def test_memory_is_that_of_the_largest_unit(monkeypatch):
    monkeypatch.setattr(timing, "TRIAL_SECONDS", 0)
    kernel = tj.procedures.kernel_regression(tj.kernels.laplace())
    gram = 8 * 4000**2
    assert gram < tj.dry_run(kernel, table(rows=5000), [100, 4000]).memory < 3 * gram


def test_times_are_extrapolated_by_the_measured_growth_and_by_the_cube():
    trials, left = {100: Trial(100, 1, 5), 200: Trial(200, 4, 5)}, {((2000,), 1, 1): 4}
    np.testing.assert_allclose(Timetable(1, 1, trials=trials).estimate(left), [1605, 16005])
    # More workers than units cannot beat the longest unit.
    np.testing.assert_allclose(Timetable(1, 100, trials=trials).estimate(left), [405, 4005])


def test_a_fixed_cost_is_not_extrapolated():
    trials = {n: Trial(n, 3 + n / 500, 0) for n in (100, 200)}
    assert Timetable(1, 1, trials=trials).estimate({((4000,), 1, 1): 1}).likely == pytest.approx(11)


def test_a_learners_guess_at_its_epochs_is_corrected_by_its_finished_units():
    small, large = ((10,), 1, 1), ((100,), 1, 1)
    paced = {small: timing.Estimate(20, 100), large: timing.Estimate(200, 1000)}
    assert Timetable(1, 1, {small: [2]}, paced).estimate({large: 3}) == pytest.approx((60, 3000))


def test_a_network_says_how_long_it_will_take_before_it_trains(monkeypatch, caplog):
    monkeypatch.setattr("tempered_jax.profiles.workers.run_unit", lambda *_: 1 / 0)
    monkeypatch.setattr("tempered_jax.procedures.networks.network.seconds_an_example", lambda *_: 1)
    network = tj.procedures.mlp(4, 1, batch_size=10, stop=tj.procedures.AfterEpochs(70))
    with caplog.at_level("INFO", "tempered_jax"), pytest.raises(ZeroDivisionError):
        tj.noise_profile(network, tj.tasks.sphere(2, test_size=50), [100], [1], seeds=3)
    assert "will take about 6 hours." in caplog.text  # 3 × (70 × 100 + 150 / 3) seconds


def test_any_other_learner_is_timed_by_its_first_units(monkeypatch, caplog):
    """The clock moves n seconds for a fit of size n."""
    now, said_at = [0.0], []
    for module in (progress, units, checkpoints):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def slow(key, x, y, x_test):
        said_at.append("will take" in caplog.text)
        now[0] += len(x)
        return least_squares(key, x, y, x_test)

    with caplog.at_level("INFO", "tempered_jax"):
        tj.noise_profile(slow, table(), [15, 30, 60], [1], seeds=7)
    assert caplog.text.count("will take about 12 minutes.") == 1  # 7 × 105 − 15 seconds
    assert said_at[:2] == [False, True]


def test_compilation_is_not_taken_for_work_that_recurs(monkeypatch):
    """Each fit takes 20 s on the clock. The first spends 15 of them in two nested compilations."""
    now = [0.0]
    for module in (units, checkpoints):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def compiling(key, x, y, x_test):
        for span in [(1e10, 1e10 + 15), (1e10 + 2, 1e10 + 9)] * (now[0] == 0):
            jax.monitoring.record_event_time_span("/jax/core/compile/jaxpr_trace_duration", *span)
        now[0] += 20
        return least_squares(key, x, y, x_test)

    tj.noise_profile(least_squares, table(), [10], [1], 1)  # which compiles the draws
    assert tj.dry_run(compiling, table(), [10], [1], 4).seconds == pytest.approx(15 + 4 * 5)


def test_a_long_unit_shows_life_in_plain_lines(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "LOG_SECONDS", 0.001)
    printed = []

    def slow(key, x, y, x_test):
        while len(x) == 20 and "".join(printed).count("1 of 2 cells, running n 20") < 2:
            printed.append(capsys.readouterr().err)
            time.sleep(0.001)
        return least_squares(key, x, y, x_test)

    tj.noise_profile(slow, table(), [10, 20], [1], 1)
    assert all(line.isprintable() for line in "".join(printed).split("\n"))
    capsys.readouterr()
    tj.noise_profile(noting(Diary(os.devnull), 0.02), table(), [10], [1], 1, progress=False)
    assert capsys.readouterr().err == ""


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(running, "_CONNECT_SECONDS", 0.1)
    running.add_arguments(parser := argparse.ArgumentParser())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        options = parser.parse_args(["--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}"])
        with pytest.raises(OSError, match="no Dask scheduler answers"):
            running.run_sweep(options, least_squares, table())


def test_a_networks_time_follows_its_steps(monkeypatch):
    monkeypatch.setattr("tempered_jax.procedures.networks.network.seconds_an_example", lambda *_: 1)
    network = tj.procedures.mlp(4, 1, batch_size=10, stop=tj.procedures.AfterEpochs(7))
    left = tj.dry_run(network, tj.tasks.sphere(2, test_size=50), [100], [1], seeds=3)
    assert left.seconds == left.cautious_seconds == pytest.approx(3 * (7 * 100 + 150 / 3))


@pytest.mark.parametrize("loss", [1e-2, 1e-4])
def test_a_networks_likely_time_is_near_what_interpolation_takes(loss, monkeypatch):
    monkeypatch.setattr("tempered_jax.procedures.networks.network.seconds_an_example", lambda *_: 1)
    x = np.random.default_rng(0).standard_normal((330, 30))
    network = tj.procedures.mlp(96, 2, stop=tj.procedures.AtLoss(loss))
    grid = network, tj.tasks.from_arrays(x, x[:, 0]), [256], [1], 1
    examples = 256 * tj.noise_profile(*grid, progress=False)["epochs"].item()
    assert 1 / 3 < tj.dry_run(*grid).seconds / examples < 3


def test_a_network_too_large_to_try_still_gets_a_time():
    left = tj.dry_run(tj.procedures.mlp(8, 1), tj.tasks.sphere(2), [10**7], [0, 1])
    assert 0 < left.seconds < left.cautious_seconds


def test_eigenpro_is_timed_by_its_blocks_and_its_limit_on_epochs(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(eigenpro_solver, "time", SimpleNamespace(perf_counter=lambda: next(ticks)))
    learner = tj.procedures.kernel_regression(tj.kernels.laplace(), solver="eigenpro")
    likely, longest = learner.fit.seconds(tj.procedures.Job((1536,), 2, 128, (3,), 1))
    assert longest - likely == (100 - 10) * 78  # 12 batches have 78 blocks in half of the matrix
