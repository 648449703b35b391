"""List the experiments, or run several in turn."""

import argparse
import functools
import importlib
from collections.abc import Sequence

from tempered_jax.cli import run_plainly

from . import NAMES
from .harness import program


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help='those to run, or "all"')
    program.add_arguments(parser)
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - {*NAMES, "all"}:
        parser.error(f"unknown experiment {unknown.pop()!r}; choose from all, {', '.join(NAMES)}")

    worst = 0
    for name in NAMES if not options.names or "all" in options.names else options.names:
        experiment = importlib.import_module(f"experiments.{name}").EXPERIMENT
        if not options.names:
            print(f"{name:<10}{experiment.title}")
            continue
        own = argparse.Namespace(**vars(options) | {"out": options.out and options.out / name})
        worst = max(worst, run_plainly(functools.partial(program.run, experiment, own)))
        if worst > 1:  # Ctrl-C; an error costs only its own experiment
            break
    if not options.names:
        print(
            "\nRun one with `python -m experiments.NAME`, or all with `python -m experiments all`."
        )
    return worst


if __name__ == "__main__":
    raise SystemExit(main())
