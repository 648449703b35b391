"""Measuring in a fresh process, so that the first call and the peak memory are its own."""

import concurrent.futures
import multiprocessing
import resource
import sys
from collections.abc import Callable
from typing import Any


def in_fresh_process[R](function: Callable[..., R], *arguments: Any) -> R:
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
