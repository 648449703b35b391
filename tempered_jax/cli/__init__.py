"""The command line. Its modules import JAX only once a command runs, so `--help` is instant."""

import argparse
import atexit
import contextlib
import gc
import io
import logging
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from . import diagnose, theory
from .cache import keep_compilations
from .running import INTERRUPTED


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a column name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="tempered-jax",
        description="What fitting noisy labels costs a learner, and whether more data cures it.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    diagnose.add_command(commands.add_parser)
    theory.add_command(commands.add_parser)
    if arguments is None:  # so the process is this command's own
        arguments = sys.argv[1:]
        # The libraries make a million lasting objects. Searching them for garbage is wasted time.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    options = parser.parse_args(arguments, argparse.Namespace(arguments=arguments))
    return run_plainly(lambda: options.run(options))


def run_plainly(command: Callable[[], None]) -> int:
    """Run `command` and return an exit code. Bad input prints without a traceback."""
    try:
        keep_compilations()
        with _log_shown():
            command()
    except (ValueError, TypeError, OSError, ImportError) as error:
        if _is_from_users_code(error):
            traceback.print_exception(error)
        print(f"error: {error}", *getattr(error, "__notes__", []), sep="\n", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped.", *getattr(stop, "__notes__", []), sep="\n", file=sys.stderr)
        return INTERRUPTED
    return 0


@contextlib.contextmanager
def _log_shown() -> Iterator[None]:
    log, handler = logging.getLogger("tempered_jax"), logging.StreamHandler()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeHandler(handler)


def _is_from_users_code(error: BaseException | None) -> bool:
    """Whether this package called the user's code, and the error or its cause came out of that."""
    if error is None:
        return False
    frames = traceback.walk_tb(error.__traceback__)
    files = [Path(frame.f_globals.get("__file__") or __file__) for frame, _ in frames]
    package = Path(__file__).parents[1]
    # An experiment drives the command from outside, so its frames come first and do not count.
    while files and (files[0] == Path(__file__) or package not in files[0].parents):
        del files[0]
    return any(
        not {package, Path(sysconfig.get_path("stdlib"))} & set(file.parents)
        and not {"site-packages", "dist-packages"} & set(file.parts)
        for file in files
    ) or _is_from_users_code(error.__cause__)
