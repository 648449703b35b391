"""An experiment's command line."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tempered_jax.cli import run_plainly, running

from .experiment import SCALES, Experiment
from .runs import perform, redraw


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scale", choices=SCALES, default="laptop", help="default: laptop")
    parser.add_argument("--data-dir", metavar="DIR", help="where the image data sets are kept")
    parser.add_argument(
        "--redraw",
        action="store_true",
        help="draw and check saved results again, computing nothing",
    )
    running.add_arguments(parser)


def main(experiment: Experiment, arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        f"python -m experiments.{experiment.name}", description=experiment.title
    )
    add_arguments(parser)
    group = parser.add_argument_group("settings, each in place of the scale's")
    for name, value in experiment.settings("laptop").items():
        several = isinstance(value, list)
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=type(value[0] if several else value),
            nargs="+" if several else None,
            metavar="X",
            help=f"laptop: {_typed(value)}; paper: {_typed(experiment.paper[name])}",
        )
    options = parser.parse_args(arguments)
    return run_plainly(lambda: run(experiment, options))


def run(experiment: Experiment, options: argparse.Namespace) -> None:
    folder = options.out or Path("runs", options.scale, experiment.name)
    if options.redraw:
        redraw(experiment, folder)
        return
    settings = experiment.settings(options.scale)
    given = {
        name: value for name in settings if (value := getattr(options, name, None)) is not None
    }
    changes = [f"--{name.replace('_', '-')} {_typed(value)}" for name, value in given.items()]
    words = ["python -m", f"experiments.{experiment.name}", "--scale", options.scale, *changes]
    perform(experiment, settings | given, options, folder, " ".join(words))


def _typed(value: Any) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
