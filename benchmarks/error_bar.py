"""The time to a verdict from a cold process, against a script that reaches the same error bar.

python -m benchmarks.error_bar

The error bar is that of the test risk at the largest size that the package chose. The script would
need thousands of seeds to match it, so its time is scaled up from the seeds that it runs here.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import tempered_jax as tj

from .speed.classical import laplace_in_scipy, neighbours_in_scikit_learn
from .speed.race import Draw

_SEEDS, _TEST_SIZE = 40, 2000
_LAPLACE = "kernel_regression(tj.kernels.laplace())", partial(laplace_in_scipy, 1)
_CASES = [
    ("Laplace", 4, *_LAPLACE),
    ("Laplace", 11, *_LAPLACE),
    ("1-NN", 2, "knn(1)", partial(neighbours_in_scikit_learn, 1)),
    ("5-NN", 6, "knn(5)", partial(neighbours_in_scikit_learn, 5)),
]
_SETTING = "tj.procedures.{}, tj.tasks.sphere({}, lambda x: x[:, 0])"
_PROGRAM = """
import json, tempered_jax as tj
p = tj.adaptive_profile({})
print(json.dumps([tj.diagnose(p).regime, *(p[d].values.tolist() for d in ("n", "noise", "seed"))]))
"""


def _script(risks: Callable[[Draw], np.ndarray], dim: int, sizes: list, noise: list) -> np.ndarray:
    def one_seed(generator: np.random.Generator) -> float:
        x = generator.standard_normal((sizes[-1] + _TEST_SIZE, dim + 1))
        x, x_test = np.split(x / np.linalg.norm(x, axis=1, keepdims=True), [sizes[-1]])
        y = x[:, 0] + np.sqrt(noise)[:, None] * generator.standard_normal(len(x))
        return risks(Draw(x, [y[:, :n] for n in sizes], x_test, x_test[:, 0]))[-1, -1]

    return np.array([one_seed(each) for each in np.random.default_rng(0).spawn(_SEEDS)])


def main() -> None:
    print("| Learner | Verdict | Largest n | Time | The script's seeds | Its time | Ratio |")
    print("|---" * 7 + "|")
    for name, dim, learner, risks in _CASES:
        setting, began = _SETTING.format(learner, dim), time.perf_counter()
        printed = subprocess.check_output([sys.executable, "-c", _PROGRAM.format(setting)])
        ours = time.perf_counter() - began
        regime, sizes, noise, seeds = json.loads(printed)
        # More seeds than the run had, or its own variance would be known only to a factor of 3.
        grid: Any = *eval(setting), sizes[-1:], noise[-1:], _SEEDS
        exact = tj.noise_profile(*grid, average_noise=True, progress=False)["test_risk"].values

        _script(risks, dim, sizes[:1], noise)  # which imports what it needs
        began = time.perf_counter()
        sampled = _script(risks, dim, sizes, noise)
        each = (time.perf_counter() - began) / _SEEDS
        if abs(sampled.mean() - exact.mean()) > 4 * np.sqrt((sampled.var() + exact.var()) / _SEEDS):
            raise SystemExit(f"{name}: the two sides disagree.")
        needed = len(seeds) * sampled.var() / exact.var()
        print(
            f"| {name} on S^{dim} | {regime} | {sizes[-1]:,} | {ours:.1f} s "
            f"| {needed:,.0f} | {needed * each:,.0f} s | **{needed * each / ours:,.1f}×** |",
            flush=True,
        )


if __name__ == "__main__":
    main()
