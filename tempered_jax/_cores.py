"""Sharing a CPU's cores between XLA, LAPACK and independent runs."""

import concurrent.futures
import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import joblib
import threadpoolctl

from ._devices import on_cpu

_FEW_CORES = 4
_MOST_THREADS = 8


@functools.cache
def _cores() -> int:
    return joblib.cpu_count()  # which heeds a container's limits


def is_small_cpu() -> bool:
    return on_cpu() and _cores() <= _FEW_CORES


def serial_blas() -> contextlib.AbstractContextManager[Any]:
    """Keep BLAS to one thread on a small CPU, where its idle threads spin and slow XLA's."""
    return _pools().limit(limits=1, user_api="blas") if is_small_cpu() else contextlib.nullcontext()


@functools.cache
def _pools() -> threadpoolctl.ThreadpoolController:
    import scipy.linalg  # noqa: F401 (JAX may use its LAPACK, which must be loaded to be found)

    return threadpoolctl.ThreadpoolController()


def runs_at_once() -> int:
    """One run's small operations keep only one core busy."""
    return min(_cores(), _MOST_THREADS)


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    return list(_threads().map(_like_caller(function), items))


def finish_threads() -> None:
    """Drop the work that has not begun, and wait for the rest."""
    _threads().shutdown(cancel_futures=True)
    _threads.cache_clear()


def _like_caller[T, R](function: Callable[[T], R]) -> Callable[[T], R]:
    """JAX keeps its settings for each thread, and returns before the work is done."""
    is_wide, device = jax.enable_x64.value, jax.default_device.value

    def run(item: T) -> R:
        with jax.enable_x64(is_wide), jax.default_device(device):
            return jax.block_until_ready(function(item))

    return run


@functools.cache
def _threads() -> concurrent.futures.Executor:
    return concurrent.futures.ThreadPoolExecutor(runs_at_once())
