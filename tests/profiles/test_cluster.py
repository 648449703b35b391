"""A real Dask scheduler with two worker processes, all on loopback."""

import argparse
import dataclasses
import os
import threading
import time
from types import SimpleNamespace

import psutil
import pytest
import xarray as xr
from long_runs import CountsArrivals, Diary, descent, fork_server, least_squares, noting, table

import tempered_jax as tj
from tempered_jax.cli import running

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    fork_server()
    forking = dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
    with (
        forking,
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit="4GiB",
            silence_logs=50,
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        yield client


def test_the_longest_units_start_first_and_each_worker_gets_the_data_once(client, tmp_path):
    diary, arrivals = Diary(tmp_path / "diary"), Diary(tmp_path / "arrivals")
    task = dataclasses.replace(table(), settings={"data": CountsArrivals(arrivals)})
    profile = tj.noise_profile(noting(diary, 0.05), task, [10, 20, 30], [1], 6, client=client)
    xr.testing.assert_equal(profile, tj.noise_profile(least_squares, task, [10, 20, 30], [1], 6))

    fits = [tuple(map(int, note.split())) for note in diary.notes]
    assert sorted(map(int, arrivals.notes)) == sorted({pid for _, pid in fits})
    for pid in map(int, arrivals.notes):
        sizes = [n for n, worker in fits if worker == pid]
        assert pid != os.getpid()
        assert sizes[0] == 30
    plugins = client.run(lambda dask_worker: " ".join(dask_worker.plugins))
    assert not any("tempered" in names for names in plugins.values())


def test_built_in_learners_reach_the_workers(client):
    tuned = tj.procedures.tuned_kernel_regression(tj.kernels.laplace())
    arguments = tuned, table(), [10], [1], 1
    remote = tj.noise_profile(*arguments, client=client)
    xr.testing.assert_allclose(remote, tj.noise_profile(*arguments), rtol=1e-12)


def test_nothing_listens_beyond_loopback(client):
    processes = [os.getpid(), *client.run(os.getpid).values()]
    of = getattr(psutil.Process, "net_connections", None) or psutil.Process.connections  # Colab's
    sockets = [socket for pid in processes for socket in of(psutil.Process(pid))]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_the_workers_memory_and_device_count_and_not_this_hosts(client, monkeypatch):
    laptop = SimpleNamespace(device_kind="laptop", platform="gpu")
    laptop.memory_stats = lambda: {"bytes_limit": 2**20}
    monkeypatch.setattr("jax.local_devices", lambda backend=None: [laptop])

    def needing(size):
        learner = tj.procedures.knn()
        return dataclasses.replace(
            learner, fit=dataclasses.replace(learner.fit, memory=lambda _: size)
        )

    profile = tj.noise_profile(needing(2**30), table(), [10], [1], 1, client=client)
    assert profile.attrs["device"] not in ("laptop", "")
    with pytest.raises(ValueError, match="GiB of memory"):
        tj.noise_profile(needing(2**30), table(), [10], [1], 1)
    with pytest.raises(ValueError, match="GiB of memory"):
        tj.noise_profile(needing(2**50), table(), [10], [1], 1, client=client)


def test_a_learner_is_asked_for_its_memory_on_a_worker(client):
    learner, here = tj.procedures.knn(), os.getpid()
    fit = dataclasses.replace(learner.fit, memory=lambda _: 2**50 * (os.getpid() == here))
    grid = dataclasses.replace(learner, fit=fit), table(), [10], [1], 1
    assert tj.noise_profile(*grid, client=client, progress=False)["status"] == "ok"


def test_workers_on_one_card_share_it(client, monkeypatch, caplog):
    def room():
        return tj.dry_run(least_squares, table(), [10], [1], client=client).machine.room

    name, whole = "XLA_PYTHON_CLIENT_PREALLOCATE", room()
    client.run(lambda: os.environ.pop(name))
    monkeypatch.setattr("tempered_jax.profiles.devices.Machine.is_accelerator", True)
    assert room() == whole / 2
    assert set(client.run(os.getenv, name).values()) == {"false"}
    client.run(lambda: os.environ.update(SLURM_JOB_ID=str(os.getpid())))
    assert room() == whole
    assert "--nthreads" not in caplog.text
    monkeypatch.setattr(client, "nthreads", lambda: {"a worker": 8})
    room()
    assert "--nthreads 1" in caplog.text


def test_a_workers_error_reaches_the_caller_and_stops_the_others_training(client, tmp_path):
    diary = Diary(tmp_path / "diary")
    endless = descent(diary, epochs=-1)

    def steps(batch):
        while batch.sizes == (10,) and not diary.notes:
            time.sleep(0.01)
        if batch.sizes == (10,):
            raise ValueError("Too few examples.")
        return endless.fit.steps(batch)

    with pytest.raises(ValueError, match="Too few examples"):
        tj.noise_profile(
            dataclasses.replace(endless, fit=tj.procedures.Stepwise(steps)),
            table(),
            [10, 20],
            [1],
            1,
            client=client,
        )
    # This could never end if a worker were still training.
    client.gather([client.submit(os.getpid, workers=w, pure=False) for w in client.nthreads()])


def test_the_command_line_reaches_the_scheduler(cluster, tmp_path, capsys):
    running.add_arguments(parser := argparse.ArgumentParser())
    words = ["--scheduler", cluster.scheduler_address, "--out", str(tmp_path / "out")]
    diary = Diary(tmp_path / "diary")
    arguments = noting(diary), table(), [10], [1]
    assert running.run_sweep(parser.parse_args([*words, "--dry-run"]), *arguments) is None
    assert "on 2 workers" in capsys.readouterr().out
    profile = running.run_sweep(parser.parse_args(words), *arguments)
    xr.testing.assert_identical(tj.load_profile(tmp_path / "out/profile.nc"), profile)
    assert str(os.getpid()) not in {note.split()[1] for note in diary.notes}


def test_bad_arguments_are_named(client):
    with pytest.raises(TypeError, match=r"client must be a dask\.distributed\.Client"):
        tj.noise_profile(least_squares, table(), client="tcp://127.0.0.1:8786")
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent to Dask's workers"):
        tj.noise_profile(lambda *_: lock, table(), client=client)


def test_a_worker_killed_mid_sweep_costs_only_its_unit(client, tmp_path):
    diary, grid = Diary(tmp_path / "diary"), ([10, 20], [1], 10)
    diary.order("kill", at=7)
    before = set(client.run(os.getpid).values())
    profile = tj.noise_profile(noting(diary, 0.1), table(), *grid, out=tmp_path, client=client)
    xr.testing.assert_equal(profile, tj.noise_profile(least_squares, table(), *grid))
    assert sum(map(psutil.pid_exists, before)) == 1
    # The unit that it was running, and at most one result that had not yet been fetched.
    assert len(diary.notes) - 20 in (1, 2)


def test_axes_are_spread_and_saved_like_one_sweep(client, tmp_path):
    def build(shift):
        return lambda *data: least_squares(*data) + shift, table()

    arguments = build, {"shift": [0, 1, 2, 3]}, [10, 20], [0, 1], 2
    spread = tj.noise_profiles(*arguments, out=tmp_path, client=client)
    xr.testing.assert_allclose(spread["test_risk"], tj.noise_profiles(*arguments)["test_risk"])
    assert len(list(tmp_path.glob("shift=*/profile.nc"))) == 4
    assert not any(
        client.run(lambda dask_worker: "tempered" in str([*dask_worker.plugins])).values()
    )
