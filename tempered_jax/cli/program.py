"""Parsing arguments, and turning errors into messages."""

import argparse
import contextlib
import io
import logging
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence

from . import diagnose, theory
from .interrupts import INTERRUPTED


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
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    options = parser.parse_args(arguments, argparse.Namespace(arguments=arguments))
    return run_plainly(lambda: options.run(options))


def run_plainly(command: Callable[[], None]) -> int:
    """Run `command` and return an exit code. Bad input prints without a traceback."""
    try:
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
    from ..profiles.recognition.libraries import is_library

    if error is None:
        return False
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    modules = [frame.f_globals.get("__name__", "builtins") for frame in frames]
    # An experiment drives the command from outside, so its frames come first and do not count.
    while modules and (modules[0] == __name__ or not modules[0].startswith("tempered_jax.")):
        del modules[0]
    return not all(map(is_library, modules)) or _is_from_users_code(error.__cause__)
