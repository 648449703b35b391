"""Run the GPU's tests and its races against PyTorch within ten minutes, and write their table."""

import argparse
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

import numpy as np
import psutil

from .__main__ import HEADER
from .speed.networks import gpu_cases

_ROOT = Path(__file__).parents[1]
_TESTS = {"tests": ("", ""), "exact-resumes": ("resumes", "--xla_gpu_deterministic_ops=true")}
_TESTS_SHARE = 0.35  # of the time left, for each run of the tests
_IMAGES = {"mnist": (20_000, (28, 28, 1)), "cifar10": (5000, (32, 32, 3))}
_TEST_IMAGES, _RANDOM_LABELS = 2000, 0.3
_CARD = "import jax; print(jax.devices('gpu')[0].device_kind)"


def _run(arguments: Sequence[str], seconds: float, **settings: str) -> tuple[str, list[str]]:
    """How a Python command ended, and what it printed until then. Its errors go to stderr."""
    with tempfile.TemporaryFile("w+") as output:
        # Several processes share the card, and PyTorch needs room on it too.
        environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | settings
        command = [sys.executable, "-u", *arguments]
        process = psutil.Popen(command, stdout=output, cwd=_ROOT, env=environment)
        try:
            outcome = "failed" if process.wait(max(seconds, 0)) else "passed"
        except psutil.TimeoutExpired:
            outcome = f"stopped after {max(seconds, 0):.0f} s"
            for each in [process, *process.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()
        output.seek(0)
        return outcome, output.read().splitlines()


def write_images(folder: Path) -> None:
    """Noisy patterns, some with random labels, so that no error rate is too small to compare."""
    generator = np.random.default_rng(0)
    for name, (count, shape) in _IMAGES.items():
        patterns = generator.integers(0, 64, (10, *shape), np.uint8)
        patterns += generator.integers(0, 64, (10, 1, 1, shape[2]), np.uint8)
        y = generator.integers(0, 10, count + _TEST_IMAGES)
        x = patterns[y] + generator.integers(0, 128, (len(y), *shape), np.uint8)
        y = np.where(generator.random(len(y)) < _RANDOM_LABELS, generator.permutation(y), y)
        np.savez(
            folder / name, x_train=x[:count], y_train=y[:count], x_test=x[count:], y_test=y[count:]
        )


def _tests(name: str, seconds: float) -> tuple[str, list[str]]:
    chosen, flags = _TESTS[name]
    # The project's own options need pytest-socket, which a borrowed machine may lack.
    options = ["-oaddopts=", "--import-mode=importlib", "-nauto", "--maxprocesses=8", "--tb=short"]
    command = ["-m", "pytest", "tests/test_gpu.py", "--gpu", "-v", "-k", chosen, *options]
    outcome, lines = _run(command, seconds, XLA_FLAGS=f"{os.environ.get('XLA_FLAGS', '')} {flags}")
    print(*lines, sep="\n", file=sys.stderr)
    results = sorted(line.partition("%] ")[2] for line in lines if "%] " in line)
    passed = sum(line.startswith("PASSED") for line in results)
    others = [f"- `{line.strip()}`" for line in results if not line.startswith("PASSED")]
    return outcome, [f"{name}: {outcome}, with {passed} right of {len(results)} run.", *others]


def _races(names: Sequence[str], data: Path, deadline: float) -> Iterator[tuple[str, list[str]]]:
    for done, name in enumerate(names):
        left = deadline - time.monotonic()
        seconds = min(left, 2 * left / (len(names) - done))  # up to twice its share
        outcome, rows = _run(["-m", "benchmarks", name, "--gpu", f"--data-dir={data}"], seconds)
        rows = [row for row in rows if row.startswith("|") and row not in HEADER]
        yield outcome, rows + [f"| {name} | **{outcome}** |"] * (outcome != "passed")


def main() -> int:
    names = [*_TESTS, *(case.name for case in gpu_cases())]
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(names)}; default: all")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu.md"), help="the table's file")
    parser.add_argument("--seconds", type=float, default=560, help="for all the parts together")
    parser.add_argument("--data-dir", type=Path, help="default: generated images")
    options = parser.parse_args()
    parts = options.parts or names
    if unknown := set(parts) - set(names):
        parser.error(f"unknown part {unknown.pop()!r}; choose from {', '.join(names)}")
    deadline = time.monotonic() + options.seconds
    outcome, card = _run(["-c", _CARD], options.seconds)
    if outcome != "passed":
        parser.exit(1, "JAX finds no GPU here. Install the extra for your CUDA version.\n")

    options.out.parent.mkdir(parents=True, exist_ok=True)
    with options.out.open("w", encoding="utf-8") as table, tempfile.TemporaryDirectory() as scratch:

        def write(*lines: str) -> None:
            for file in (table, sys.stdout):
                print(*lines, sep="\n", file=file, flush=True)

        versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("jax", "torch"))
        images = "Real" if options.data_dir else "Generated"
        write(f"# {card[-1]}", "", f"{versions}. {images} images. Peak memory is the host's.", "")
        outcomes = []
        races = [name for name in parts if name not in _TESTS]
        for name in filter(_TESTS.__contains__, parts):
            share = _TESTS_SHARE if races else 1
            outcome, lines = _tests(name, share * (deadline - time.monotonic()))
            outcomes.append(outcome)
            write(*lines, "")
        if not options.data_dir:
            write_images(Path(scratch))
        data = (options.data_dir or Path(scratch)).resolve()
        write(*HEADER)
        for outcome, rows in _races(races, data, deadline):
            outcomes.append(outcome)
            write(*rows)
    return int(set(outcomes) != {"passed"})


if __name__ == "__main__":
    raise SystemExit(main())
