"""Checks that the theory's functions share."""

from typing import Any

import numpy as np
from jaxtyping import Array

from .._checks import check_numbers
from .._precision import fresh, is_traced
from ..spectra.spectrum import MAX_N, Spectrum, as_floats, check_spectrum


def target_power(spectrum: Spectrum, target: Any) -> Any:
    check_spectrum(spectrum)
    power = np.zeros(1) if target is None else spectrum.power(target)
    check_levels("target", np.size(power), spectrum)
    return fresh(power)


def check_levels(name: str, count: int, spectrum: Spectrum) -> None:
    if spectrum.levels is not None and count > spectrum.levels:
        raise ValueError(
            f"{name} covers {count} eigenvalues, but {spectrum} lists {spectrum.levels}. A part of "
            "the target that the kernel cannot express goes on an eigenvalue of 0."
        )


def checked_settings(n: Any, **others: Any) -> list[Any]:
    """`n` and the other settings as floats, once they are valid and broadcast together."""
    check_numbers("n", n, above=0)
    for name, value in others.items():
        check_numbers(name, value, at_least=0)
    settings = {name: as_floats(value) for name, value in {"n": n, **others}.items()}
    if not is_traced(n) and np.any(settings["n"] > MAX_N):
        raise ValueError(f"n must be at most {MAX_N:g}. For n → ∞, use theory.limit.")
    shapes = {name: value.shape for name, value in settings.items()}
    try:
        np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise ValueError(f"These must broadcast together, but have shapes {shapes}.") from None
    return list(settings.values())


def check_resolved(spectrum: Spectrum, n: Any, result: Array) -> None:
    if not is_traced(result) and (unresolved := np.isnan(np.asarray(result))).any():
        raise ValueError(
            f"n = {np.broadcast_to(n, unresolved.shape)[unresolved].min():g} is beyond what "
            f"{spectrum} resolves: the answer rests on eigenvalues that are not known well enough. "
            "Use a smaller n or a larger ridge."
        )
