"""Every learner and every step of a report, at a small, a usual and a tenfold size.

python -m benchmarks.breadth
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tempered_jax as tj
from tempered_jax import kernels, procedures, tasks

Work = Callable[[], Any]
_ROWS = 60, 20_000, 200_000


def seconds(work: Work) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def table(rows: int) -> pd.DataFrame:
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(rows, 12)).round(4)).add_prefix("x")
    frame["town"] = generator.choice(list("abcdefg"), rows)
    return frame.assign(y=np.sin(frame["x0"]) + frame["x1"] * (frame["town"] < "d"))


def learners() -> Iterator[tuple[str, list[Work]]]:
    """Five sizes up to n, four noise levels and two seeds."""
    from sklearn.tree import DecisionTreeRegressor

    line, square, sphere = tasks.cube(1), tasks.cube(2), tasks.sphere(6, lambda x: x[:, 0])
    rows = {
        "NTK": (procedures.kernel_regression(kernels.relu_ntk()), sphere, 500),
        "tuned ridge": (procedures.tuned_kernel_regression(kernels.laplace()), sphere, 300),
        "√n-NN": (procedures.knn(np.sqrt), sphere, 1000),
        "Nadaraya-Watson": (procedures.nadaraya_watson(6), sphere, 2000),
        "piecewise linear": (procedures.piecewise_linear(), line, 5000),
        "simplicial": (procedures.simplicial(), square, 2000),
        "polynomial": (procedures.polynomial(), line, 200),
        "random features": (procedures.random_features(bandwidth=0.5), sphere, 200),
        "gradient flow": (procedures.gradient_flow(kernels.laplace(), 100.0), sphere, 200),
        "scikit-learn tree": (procedures.from_sklearn(DecisionTreeRegressor()), sphere, 1000),
    }
    for name, (learner, task, n) in rows.items():
        grids = (np.geomspace(8, largest, 5).round() for largest in (50, n, 10 * n))
        run = functools.partial(
            tj.noise_profile, learner, task, noise=[0, 0.1, 0.5, 1], seeds=2, progress=False
        )
        yield (
            f"{name}, n = 50, {n:,}, {10 * n:,}",
            [functools.partial(run, sizes) for sizes in grids],
        )


def analyses(folder: Path) -> Iterator[tuple[str, list[Work]]]:
    def each(function: Callable[[Any], Any], values: Any) -> list[Work]:
        return [functools.partial(function, value) for value in values]

    yield (
        "on_sphere, d = 2, 20, 200",
        each(lambda dim: tj.spectra.on_sphere(kernels.laplace(0.7), dim), (2, 20, 200)),
    )
    profiles = [
        tj.noise_profile(
            procedures.knn(), tasks.sphere(3), [16, 32, 64, 128], seeds=seeds, progress=False
        )
        for seeds in (3, 20, 200)
    ]
    yield "diagnose, 3, 20, 200 seeds", each(tj.diagnose, profiles)
    yield "forecast, the same", each(lambda profile: tj.forecast(profile, [1024]), profiles)
    yield (
        "report page, the same",
        each(lambda p: tj.reports.Report.from_profiles(p).to_html(), profiles),
    )
    files = [folder / f"{rows}.csv" for rows in _ROWS]
    yield "from_table, 60, 20,000, 200,000 rows", each(lambda f: tasks.from_table(f, "y"), files)


def commands(folder: Path) -> Iterator[tuple[str, list[str]]]:
    program = ["-m", "tempered_jax"]
    yield "import jax, pandas", ["-c", "import jax, pandas"]
    yield "import tempered_jax", ["-c", "import tempered_jax"]
    yield "--help", [*program, "diagnose", "--help"]
    yield "theory laplace --dim 7", [*program, "theory", "laplace", "--dim", "7"]
    for rows in _ROWS:
        data = [str(folder / f"{rows}.csv"), "--target", "y", "--out", "report"]
        yield f"diagnose, {rows:,} rows", [*program, "diagnose", *data]


def run_twice(words: list[str]) -> list[float]:
    """Each run has a new folder for its results. They share a cache, which is empty at first."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"XDG_CACHE_HOME": cache}

        def run() -> None:
            command, folder = [sys.executable, *words], tempfile.mkdtemp(dir=cache)
            subprocess.run(command, check=True, capture_output=True, cwd=folder, env=environment)

        return [seconds(run), seconds(run)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows in _ROWS:
            table(rows).to_csv(folder / f"{rows}.csv", index=False)
        print("| In Python: first / warm seconds | Small | Usual | Tenfold |\n|---|---|---|---|")
        for group in (learners(), analyses(folder)):
            for title, works in group:
                times = (f"{seconds(work):.2f} / {seconds(work):.2f}" for work in works)
                print(f"| {title} | {' | '.join(times)} |", flush=True)
        print("\n| In a new process, seconds | First run | Second run |\n|---|---|---|")
        for title, words in commands(folder):
            first, second = run_twice(words)
            print(f"| `{title}` | {first:.2f} | {second:.2f} |", flush=True)


if __name__ == "__main__":
    main()
