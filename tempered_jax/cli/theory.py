"""The `theory` command: κ, the risk curve and its limit, from a spectrum alone."""

import argparse
import inspect
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tempered_jax as tj

from ..reports.catalogue import KERNELS, check_settings
from . import data
from .models import parse_spec

if TYPE_CHECKING:
    import pandas as pd

    from ..spectra import Spectrum

_SPECTRA = ("powerlaw", "log-powerlaw", "superpolynomial", "exponential")
_DEFAULT_SIZES = (10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000)
_HEADINGS = {
    "kappa": "kappa",
    "log_kappa": "log kappa",
    "overfitting_coefficient": "E0",
    "excess_risk": "excess risk",
    "risk": "risk",
}


def add_command(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "theory",
        help="predict kernel regression's risk from a spectrum",
        description="Eq. 4 for the zero target, and its limit by Theorem 3.1. Examples: "
        "tempered-jax theory powerlaw:alpha=2; tempered-jax theory laplace --dim 4",
    )
    parser.add_argument(
        "spectrum",
        metavar="SPECTRUM",
        help=f"{', '.join(_SPECTRA)}; a kernel on a sphere ({', '.join(KERNELS)}); each with "
        ":SETTING=VALUE,...; or a text or .npy file of eigenvalues",
    )
    parser.add_argument("--dim", type=int, help="for a kernel: inputs are uniform on S^DIM")
    parser.add_argument("--sizes", type=int, nargs="+", metavar="N", help="training examples")
    parser.add_argument("--ridge", type=float, default=0.0, help="added to K (default: 0)")
    parser.add_argument("--noise", type=float, default=1.0, help="its variance (default: 1)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the numbers and a figure")
    data.add_text_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    spectrum = _spectrum(options)
    limit = tj.theory.limit(spectrum, options.ridge)
    curve = _curve(spectrum, options)
    coefficient = float(limit.overfitting_coefficient)
    sphere = "" if options.dim is None else f" on S^{options.dim}"
    title = f"{options.spectrum}{sphere}, ridge {options.ridge:g}, noise variance {options.noise:g}"
    table = curve.rename(columns=_HEADINGS).to_string(index=False, float_format="{:.6g}".format)
    print(title, table, "", f"Limit: {limit.regime}. {limit.reason}", sep="\n")
    if math.isfinite(coefficient):
        excess = (coefficient - 1) * options.noise
        print(f"E0 tends to {coefficient:.6g}, and the excess risk to {excess:.6g}.")
    if options.out is None:
        return
    options.out.mkdir(parents=True, exist_ok=True)
    curve.to_csv(options.out / "theory.csv", index=False)
    known = coefficient if math.isfinite(coefficient) else None
    facts = {"regime": limit.regime, "overfitting_coefficient": known, "reason": limit.reason}
    (options.out / "limit.json").write_text(json.dumps(facts, indent=2))
    _save_figure(curve, (coefficient - 1) * options.noise, title, options.out / "theory")
    print(f"Wrote theory.csv, limit.json, theory.png and theory.pdf to {options.out}")


def _spectrum(options: argparse.Namespace) -> "Spectrum":
    from .._checks import check_choice

    name, settings = parse_spec(options.spectrum)
    path, name = Path(options.spectrum).expanduser(), name.lower().replace("_", "-")
    if name in KERNELS and options.dim is None:
        raise ValueError(f"{name} is a kernel. Give the sphere's dimension, as in --dim 4.")
    if name not in KERNELS and options.dim is not None:
        raise ValueError(f"--dim is for a kernel: {', '.join(KERNELS)}.")
    if name in KERNELS:
        kernel = _made(name, getattr(tj.kernels, KERNELS[name]), settings)
        return tj.spectra.on_sphere(kernel, options.dim)
    if name not in _SPECTRA and (path.is_file() or (path.suffix and ":" not in path.name)):
        from .eigenvalues import read_eigenvalues

        return tj.spectra.from_eigenvalues(*read_eigenvalues(path, data.table_options(options)))
    if name.partition(":")[0] in (*_SPECTRA, *KERNELS) and ":" in name:
        raise ValueError("Write each setting as name=value, as in powerlaw:alpha=2.")
    check_choice("spectrum", name, [*_SPECTRA, *KERNELS])
    return _made(name, getattr(tj.spectra, name.replace("-", "_")), settings)


def _made(name: str, make: Callable[..., Any], settings: dict[str, Any]) -> Any:
    check_settings(name, settings, make)
    for each in inspect.signature(make).parameters.values():
        if each.default is each.empty and each.name not in settings:
            raise ValueError(f"{name} needs {each.name}, as in {name}:{each.name}=2.")
    return make(**settings)


def _curve(spectrum: "Spectrum", options: argparse.Namespace) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    sizes = sorted(set(options.sizes or _DEFAULT_SIZES))
    while True:
        try:
            predicted = tj.theory.predict(spectrum, np.array(sizes), options.noise, options.ridge)
            break
        except ValueError:
            # Only the default sizes may stop short, where the spectrum does not resolve them all.
            if options.sizes or len(sizes) == 1:
                raise
            sizes.pop()
    return pd.DataFrame({"n": sizes, **{x: np.asarray(getattr(predicted, x)) for x in _HEADINGS}})


def _save_figure(curve: "pd.DataFrame", limit: float, title: str, stem: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 3.8), layout="constrained")
    ax = figure.subplots()
    ax.plot(curve["n"], curve["excess_risk"], "o-", color="#0072b2", markersize=4, label="Eq. 4")
    if math.isfinite(limit):
        ax.axhline(limit, linestyle="--", color="0.3", linewidth=1, label="Limit")
    ax.set(xscale="log", xlabel="Training examples, n", ylabel="Excess risk")
    ax.set_ylim(bottom=0, top=1.1 * ax.get_ylim()[1])
    ax.set_title(title, fontsize="medium", parse_math=False, wrap=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    tj.reports.save_figure(figure, stem)
