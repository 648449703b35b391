"""Time this package and the best alternatives on the same work, and check that they agree."""

import argparse
import os

import numpy as np

from .processes import in_fresh_process
from .speed import classical, large_kernel, networks, theory
from .speed.race import Timing, time_side

HEADER = (
    "| Case | Side | First call | Warm | Memory | First ratio | Warm ratio | Target | Difference |",
    "|---" * 9 + "|",
)


def _columns(timing: Timing) -> str:
    return f"{timing.first:.3g} s | {timing.warm:.3g} s | {timing.peak_bytes / 2**30:.1f} GiB"


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("--data-dir", help="the folder that holds mnist.npz and cifar10.npz")
    parser.add_argument(
        "--gpu", action="store_true", help="the cases for a GPU, in place of the CPU's"
    )
    options = parser.parse_args()
    modules = classical, theory, large_kernel, networks
    cases = (
        networks.gpu_cases() if options.gpu else [case for each in modules for case in each.cases()]
    )
    if unknown := set(options.cases) - {case.name for case in cases}:
        parser.error(
            f"unknown case {unknown.pop()!r}; choose from {', '.join(c.name for c in cases)}"
        )
    # Either side must be on the device asked for, and JAX must leave PyTorch room on it.
    os.environ["JAX_PLATFORMS"] = "cuda,cpu" if options.gpu else "cpu"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if not options.gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""

    print(*HEADER, sep="\n", flush=True)
    agreed = True
    for case in cases:
        if options.cases and case.name not in options.cases:
            continue
        ours = in_fresh_process(time_side, case.ours, options.data_dir)
        print(f"| {case.name} | tempered-jax | {_columns(ours)} | | | | |", flush=True)
        for name, baseline in case.baselines.items():
            theirs = in_fresh_process(time_side, baseline.side, options.data_dir)
            difference = np.max(np.abs(ours.result - theirs.result)) / np.max(theirs.result)
            ratio, agrees = theirs.warm / ours.warm, bool(difference <= case.tolerance)
            agreed &= agrees
            print(
                f"| | {name} | {_columns(theirs)} | {theirs.first / ours.first:.2f}× "
                f"| **{ratio:,.{2 if ratio < 10 else 0}f}×** "
                f"| {baseline.target:g}×{', missed' * (ratio < baseline.target)} "
                f"| {difference:.1g}{', DISAGREES' * (not agrees)} |",
                flush=True,
            )
    return 0 if agreed else 1


if __name__ == "__main__":
    raise SystemExit(main())
