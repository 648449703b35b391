"""Cheap learners for the tests of long runs, in a module that other processes can import."""

import contextlib
import fcntl
import multiprocessing.forkserver
import os
import signal
import sys
import time
from pathlib import Path

import cloudpickle
import jax
import jax.numpy as jnp
import numpy as np

import tempered_jax as tj
from tempered_jax.procedures import Fits, Procedure, Steps, Stepwise
from tempered_jax.profiles import checkpoints


def table(seed=0, rows=80):
    x = np.random.default_rng(seed).standard_normal((rows, 3))
    return tj.tasks.from_arrays(x, x[:, 0])


def least_squares(key, x, y, x_test):
    return x_test @ np.linalg.lstsq(x, y)[0]


class Diary:
    """A file of notes, and of orders for the learner. A sweep's settings see only its path."""

    def __init__(self, path):
        self.path = str(path)

    def note(self, text):
        """Write a line, then carry out any order that is due."""
        with open(self.path, "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # so that each line gets a number of its own
            print(text, file=file, flush=True)
            order = f"{self.path}.at-{len(self.notes)}"
        if os.path.exists(order):
            action = Path(order).read_text()
            os.remove(order)
            if action == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if action == "hang":
                time.sleep(600)
            raise {"interrupt": KeyboardInterrupt, "fail": MemoryError}[action]

    def order(self, action, *, at):
        Path(f"{self.path}.at-{at}").write_text(action)

    @property
    def notes(self):
        return Path(self.path).read_text().splitlines() if os.path.exists(self.path) else []


class CountsArrivals:
    """Notes each process that unpickles it."""

    def __init__(self, diary):
        self.diary = diary

    def __setstate__(self, state):
        state["diary"].note(os.getpid())


def noting(diary, pause=0):
    """Least squares that notes the size and the process of each fit."""

    def learner(key, x, y, x_test):
        diary.note(f"{len(x)} {os.getpid()}")
        time.sleep(pause)
        return least_squares(key, x, y, x_test)

    return learner


@jax.jit
def _descend(state, x, y):
    key, draw = jax.random.split(state["key"])
    residual = jnp.einsum("snd,sld->sln", x, state["weights"]) - y
    kept = jax.random.bernoulli(draw, 0.5, y.shape[-1:])
    gradient = jnp.einsum("snd,sln->sld", x, residual * kept) / y.shape[-1]
    weights = state["weights"] - state["rate"] * gradient.astype(jnp.float32)
    return {**state, "key": key, "weights": weights}


def descent(diary, epochs=8):
    """Stochastic gradient descent whose state has every kind of leaf."""

    def steps(batch):
        (y,) = batch.labels

        def init():
            arrays = {
                "key": jax.random.key(0),
                "weights": jnp.zeros((*y.shape[:2], 3), jnp.float32),
                "rate": jnp.full(3, 0.3),  # weakly typed, so it keeps the weights in float32
                "half": jnp.ones(2, jnp.bfloat16),
                "empty": jnp.zeros(0),
            }
            return 0, np.zeros(2), arrays

        def advance(state):
            diary.note(state[0])
            return state[0] + 1, state[1] + 1, _descend(state[2], batch.x, y)

        def read(state):
            weights = np.asarray(state[2]["weights"])
            test, train = (np.einsum("snd,sld->sln", x, weights) for x in (batch.x_test, batch.x))
            return Fits(test, train, {"epochs": state[0]})

        return Steps(init, advance, lambda state: state[0] == epochs, read)

    return Procedure("descent", Stepwise(steps), {"epochs": epochs})


def checkpoint_every_step(set_attribute=setattr):
    set_attribute(checkpoints, "INTERVAL_SECONDS", 0)
    set_attribute(checkpoints, "LARGEST_TIME_SHARE", np.inf)


def fork_server():
    """Starts processes without the cost of importing. It never computes, so forking it is sound."""
    context = multiprocessing.get_context("forkserver")
    # xarray imports Dask on first use, where it is installed.
    slow = ["pytest", "dask.array", "distributed", "tempered_jax.profiles"]
    context.set_forkserver_preload(slow)
    multiprocessing.forkserver.ensure_running()
    return context


@contextlib.contextmanager
def in_a_process(function):
    # A test's module cannot be imported by name, so its functions travel by value.
    cloudpickle.register_pickle_by_value(module := sys.modules[function.__module__])
    process = fork_server().Process(target=_call, args=[cloudpickle.dumps(function)])
    cloudpickle.unregister_pickle_by_value(module)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _call(pickled):
    cloudpickle.loads(pickled)()


def wait_until(condition, process):
    while not condition():
        assert process.is_alive()
        time.sleep(0.001)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
