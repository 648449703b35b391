"""Where a sweep runs and is kept, and how Ctrl-C ends it: for commands and experiments alike."""

import argparse
import atexit
import contextlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tempered_jax as tj

if TYPE_CHECKING:
    import xarray as xr

INTERRUPTED = 130  # the shell's code for Ctrl-C
_CONNECT_SECONDS = 10
_GRACE_SECONDS = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("long runs")
    group.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="keep the results here; the same command again runs only what is missing",
    )
    group.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on the workers of this Dask scheduler, such as tcp://127.0.0.1:8786",
    )
    group.add_argument(
        "--dry-run",
        action="store_true",
        help="print the work that is left, with estimates of memory and time, and stop",
    )


def run_sweep(
    options: argparse.Namespace, *args: Any, curves: bool = False, **kwargs: Any
) -> "xr.Dataset | None":
    """`noise_profile(*args, **kwargs)`, run as the options say. A dry run prints and gives None.

    A command with several sweeps passes each its own `out`, which takes the place of --out.
    With `curves`, it is `training_curves` that runs.
    """
    with session(options, kwargs.setdefault("out", options.out)) as client:
        if options.dry_run:
            print(tj.dry_run(*args, client=client, curves=curves, **kwargs))
            return None
        return (tj.training_curves if curves else tj.noise_profile)(*args, client=client, **kwargs)


@contextlib.contextmanager
def session(options: argparse.Namespace, out: Path | None) -> Iterator[Any]:
    """Gives the Dask client, or None, for work that Ctrl-C may end at once."""
    farewell = "Interrupted."
    if out is not None and not options.dry_run:
        farewell += f" Finished work is safe in {out}. Run the same command again to resume."
    with _prompt_interrupt(farewell), _connect(options.scheduler) as client:
        yield client


def _connect(address: str | None) -> contextlib.AbstractContextManager[Any]:
    if address is None:
        return contextlib.nullcontext()
    if not address.strip():  # given no address, Dask would start a cluster of its own
        raise ValueError("--scheduler needs an address, such as tcp://127.0.0.1:8786.")
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError(
            "--scheduler needs Dask, from the extra `cluster`. In the project's folder, add "
            '`--extra cluster` to `uv run`, or run `pip install ".[cluster]"`.'
        ) from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"--scheduler: no Dask scheduler answers at {address} ({error}). Use the address that "
            "the scheduler printed when it started."
        ) from error


@contextlib.contextmanager
def _prompt_interrupt(farewell: str) -> Iterator[None]:
    """After Ctrl-C, print `farewell` and exit if the block has not ended within two seconds.

    Python raises KeyboardInterrupt only when a native call returns, which may take minutes. Use
    this only around work that is safe to kill.
    """
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield
        return
    reader, writer = socket.socketpair()
    ended = threading.Event()

    def watch() -> None:
        if bytes([signal.SIGINT]) not in iter(lambda: reader.recv(1), b""):
            return
        atexit.register(_exit_now)  # ahead of JAX's own handler, which waits for its computations
        if not ended.wait(_GRACE_SECONDS):
            print(f"\n{farewell}", file=sys.stderr)
            _exit_now()

    writer.setblocking(False)
    previous = signal.set_wakeup_fd(writer.fileno())
    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    except KeyboardInterrupt:
        from .._cores import finish_threads

        finish_threads()  # Python would wait for them at exit, when nothing is watching
        raise
    finally:
        ended.set()
        signal.set_wakeup_fd(previous)
        writer.shutdown(socket.SHUT_WR)
        watcher.join()
        writer.close()
        reader.close()


def _exit_now() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(INTERRUPTED)
