"""Argument checks. Each names the argument, and passes over values that JAX is tracing."""

import difflib
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from ._precision import is_traced

type BySize[T] = T | Callable[[int], T]
"""A setting: one value, or a function of the number of training examples."""


def at_size[T](setting: BySize[T], n: int) -> T:
    return setting(n) if callable(setting) else setting


def check_number(name: str, value: Any, **bound: float) -> None:
    """Require one finite real number. The bounds are those of `check_numbers`."""
    if isinstance(value, list | tuple) or np.ndim(value):
        raise TypeError(f"{name} must be one number, not an array. To try several, use a loop.")
    check_numbers(name, value, **bound)


def check_numbers(
    name: str, value: Any, *, above: float | None = None, at_least: float | None = None
) -> None:
    """Require a finite real number, or an array of them, within a bound."""
    if is_traced(value):
        return
    values = np.asarray(value)
    if values.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number, not {value!r}.")
    valid, wanted = np.isfinite(values), "finite"
    if above is not None:
        valid, wanted = valid & (values > above), f"finite and greater than {above:g}"
    if at_least is not None:
        valid, wanted = valid & (values >= at_least), f"finite and at least {at_least:g}"
    if not valid.all():
        raise ValueError(f"{name} must be {wanted}, but got {values[~valid].flat[0]}.")


def check_count(name: str, value: Any, *, at_least: int = 1) -> int:
    """Require a whole number, and return it as an `int`."""
    if isinstance(value, np.ndarray | jax.Array) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not float(value).is_integer() or float(value) < at_least:
        raise ValueError(f"{name} must be a whole number of at least {at_least}, but got {value}.")
    return int(float(value)) if isinstance(value, float | np.floating) else int(value)  # type: ignore[call-overload]


def count_at(name: str, setting: BySize[Any], n: int) -> int:
    """A whole-number setting at size n. What a function of n gives is rounded."""
    return check_count(f"{name} at n = {n}", np.round(setting(n)) if callable(setting) else setting)


def number_by_size(name: str, setting: BySize[Any], **bound: float) -> Callable[[int], Any]:
    """A setting as a function of n that gives a checked float. A constant is checked at once."""
    if not callable(setting):
        check_number(name, setting, **bound)

    def at(n: int) -> Any:
        value: Any = at_size(setting, n)
        check_number(f"{name} at n = {n}", value, **bound)
        if is_traced(value):  # too late to refuse it, so the fit fails
            is_valid = (value > bound.get("above", -np.inf)) & (
                value >= bound.get("at_least", -np.inf)
            )
            return jax.numpy.where(is_valid, value * 1.0, np.nan)
        return value * 1.0

    return at


def check_finite(name: str, array: Any) -> None:
    """Require data without NaN or infinity, naming the first row that has one."""
    if isinstance(array, jax.core.Tracer):
        return
    values = np.atleast_1d(np.asarray(array))
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {values.dtype}. Encode text first.")
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        bad = ~np.isfinite(values).reshape(len(values), -1).all(axis=1)
        raise ValueError(
            f"{name} has NaN or infinite values in {bad.sum()} of {len(bad)} rows, first at row "
            f"{bad.argmax()}. Drop those rows or fill the values in."
        )


def check_resolved(values: np.ndarray) -> None:
    """Require data that keeps its differences at JAX's present precision."""
    if jax.enable_x64.value or values.dtype.itemsize < 4 or values.dtype == np.float32:
        return
    error, spread = np.abs(values - values.astype(np.float32)).max(), values.std(axis=0).max()
    if error > 1e-3 * spread > 0:
        raise ValueError(
            f"float32 would round the data by up to {error:.3g}, and its spread is {spread:.3g}. "
            "Subtract its mean, or use float64: under a trace, with jax.enable_x64(True)."
        )


def check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    """Require one of `choices`, suggesting the nearest spellings."""
    choices = list(choices)
    if value not in choices:
        near = difflib.get_close_matches(str(value).lower(), choices)
        hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise ValueError(f"Unknown {name} {value!r}.{hint} The choices are: {', '.join(choices)}.")
