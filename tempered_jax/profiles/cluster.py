"""Running units on the workers of a Dask cluster. Results come back to the client, to be saved."""

import collections
import concurrent.futures
import contextlib
import functools
import io
import logging
import os
import socket
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import cloudpickle
import distributed
import jax

from ..kernels import neural_tangents_module
from .devices import Machine, this_machine
from .study import Grid, Study
from .units import UnitResult

if TYPE_CHECKING:
    from .workers import ThisProcess

_log = logging.getLogger("tempered_jax")

_JITTED: Any = type(jax.jit(lambda: None))

# A unit is planned to fill its worker's memory, however many threads the worker has.
_one_at_a_time = threading.Lock()


class _Pickler(cloudpickle.Pickler):
    """Sends our and JAX's jitted functions by name. A copy would lose the worker's compilations."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _JITTED) and value.__module__.startswith(("tempered_jax.", "jax.")):
            name = getattr(value, "__qualname__", "")
            if getattr(sys.modules[value.__module__], name, None) is value:
                return name
        return super().reducer_override(value)


class _Sweep(distributed.WorkerPlugin):
    """The procedure and the data. The scheduler hands a plugin to each worker once, as it joins."""

    def __init__(self, runner: "ThisProcess") -> None:
        try:
            _Pickler(file := io.BytesIO()).dump(runner)
        except Exception as error:  # anyone's __reduce__ may run here
            raise TypeError(
                f"The procedure, task or metrics cannot be sent to Dask's workers: {error}. "
                "Open files, locks and connections inside the function that uses them."
            ) from error
        self._pickled = file.getvalue()
        self._uses_neural_tangents = "neural_tangents" in sys.modules

    def setup(self, worker: distributed.Worker) -> None:
        # Or else the first worker to use a GPU would take three quarters of it, shared or not.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

    @functools.cached_property
    def runner(self) -> "ThisProcess":
        """One copy for all of a worker's units, so that they share their compilations."""
        if self._uses_neural_tangents:
            with contextlib.suppress(ImportError):  # then unpickling says so, if it is needed
                neural_tangents_module("stax")
        runner, self._pickled = cloudpickle.loads(self._pickled), b""
        return runner


class Cluster:
    """Runs units on Dask's workers, with the methods of `ThisProcess`."""

    def __init__(self, client: distributed.Client, name: str) -> None:
        self._client, self._name = client, name
        self.running: set[distributed.Future] = set()

    def machines(self) -> list[Machine]:
        """One for each worker. It waits for the first, and an adaptive cluster starts one."""
        first = self._client.submit(_describe_worker, pure=False).result()
        found = list(self._client.run(_describe_worker, on_error="ignore").values()) or [first]
        if max(self._client.nthreads().values(), default=1) > 1:
            _log.warning(
                "A worker runs one unit at a time, but Dask hands it one for each of its threads, "
                "so other workers may stand idle. Start them with --nthreads 1."
            )
        sharers = collections.Counter(card for _, card in found)
        return [
            machine._replace(room=machine.room / (sharers[card] if machine.is_accelerator else 1))
            for machine, card in found
        ]

    def call[R](self, function: Callable[[Study], R]) -> R:
        return self._client.submit(_call, self._name, function, pure=False).result()

    def run(self, units: list[Grid], report: Callable[[str], None]) -> Iterator[UnitResult]:
        """The workers start at once, before the first result is asked for."""
        longest_first = sorted(units, key=lambda unit: (-unit.sizes[-1], -unit.cells))
        for rank, unit in enumerate(longest_first):
            self.running.add(
                self._client.submit(_run, self._name, unit, priority=-rank, pure=False)
            )
        return self._results(report)

    def _results(self, report: Callable[[str], None]) -> Iterator[UnitResult]:
        report(f"{len(self.running)} units left for Dask's workers")
        failure = None
        for future, result in distributed.as_completed(
            self.running, loop=self._client.loop, with_results=True, raise_errors=False
        ):
            self.running.remove(future)
            if isinstance(result, UnitResult):
                yield result
            elif future.status == "error" and isinstance(result[1], distributed.KilledWorker):
                failure = result[1]  # the other units may well have room, so they go on
            else:
                raise result[1] if future.status == "error" else result
            future.release()
            report(f"{len(self.running)} units left for Dask's workers")
        if failure is not None:
            raise failure


@contextlib.contextmanager
def connected(
    client: distributed.Client, runner: "ThisProcess", name: str | None
) -> Iterator[Cluster]:
    """Send the sweep to the workers, and take it back when the block ends."""
    name = f"tempered-jax-{name or uuid.uuid4().hex}"
    cluster = Cluster(client, name)
    client.register_plugin(_Sweep(runner), name)
    try:
        yield cluster
    except distributed.KilledWorker as error:
        raise OSError(
            "One unit killed every worker that tried it, most often for lack of memory. Give the "
            "workers more, or use smaller sizes."
        ) from error
    except concurrent.futures.CancelledError as error:
        raise ConnectionError(f"Dask dropped the sweep's work. {error}") from error
    finally:
        if client.status == "running":
            with contextlib.suppress(OSError):  # a lost scheduler has nothing left to clear
                client.cancel(list(cluster.running))
                client.unregister_worker_plugin(name)


def _describe_worker(dask_worker: Any = None) -> tuple[Machine, tuple[str | None, ...]]:
    """With what tells its GPUs from others. Slurm may number each job's from zero."""
    limit = (dask_worker or distributed.get_worker()).memory_manager.memory_limit
    card = socket.gethostname(), *map(os.environ.get, ["SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES"])
    return this_machine(limit), card


def _call[R](name: str, function: Callable[[Study], R]) -> R:
    sweep: Any = distributed.get_worker().plugins[name]
    with _one_at_a_time:
        return sweep.runner.call(function)


def _run(name: str, unit: Grid) -> UnitResult:
    plugins = distributed.get_worker().plugins
    sweep: Any = plugins[name]

    def stop_if_withdrawn(_: str) -> None:
        # Dask cannot stop a running task, and training might hold the worker for hours.
        if plugins.get(name) is not sweep:
            raise InterruptedError("The sweep that this unit belongs to has ended.")

    with _one_at_a_time:
        return sweep.runner.run_one(unit, stop_if_withdrawn)
