"""Tasks that draw fresh examples without end."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, PRNGKeyArray

from .._checks import check_count, check_finite, check_number
from .._precision import eager_float64, is_eager
from .labels import checked_classes, checked_examples, checked_targets
from .task import Draw, Task

type Sampler = Callable[[PRNGKeyArray, int], tuple[ArrayLike, ArrayLike]]

TEST_SIZE = 2000
# Examples come in blocks of one size, so that asking for more never changes the earlier ones.
_BLOCK = 512


def from_sampler(
    sample: Sampler,
    n_classes: int | None = None,
    *,
    bayes_risk: float | None = None,
    test_size: int = TEST_SIZE,
    name: str | None = None,
) -> Task:
    """A task from `sample(key, n)`, which returns n independent examples `(x, y)`.

    It is called many times with different keys, so fix the target function outside it.

    Args:
        n_classes: K for classification, where `y` holds 0 … K−1. Leave it out for regression.
        bayes_risk: The least possible test risk: 0 if `y` is a function of `x`. With it, the
            verdict judges the excess risk; without, the cost of noise over the clean run.
    """
    if not callable(sample):
        raise TypeError(f"sample must be a function (key, n) -> (x, y), not {sample!r}.")
    if n_classes is not None:
        n_classes = check_count("n_classes", n_classes, at_least=2)
    if bayes_risk is not None:
        check_number("bayes_risk", bayes_risk, at_least=0)
    test_size = check_count("test_size", test_size)

    def block(key: PRNGKeyArray) -> tuple[np.ndarray, np.ndarray]:
        x, y = checked_examples(*sample(key, _BLOCK))
        check_finite("x", x)
        if len(x) != _BLOCK:
            raise ValueError(f"sample(key, {_BLOCK}) must return {_BLOCK} examples, not {len(x)}.")
        if n_classes is None:
            return x, checked_targets("y", y)
        return x, checked_classes("The sampled labels", y, n_classes)

    def examples(key: PRNGKeyArray, n: int) -> tuple[Any, Any]:
        if not is_eager():
            blocks = jnp.arange(math.ceil(n / _BLOCK))
            x, y = jax.lax.map(lambda i: sample(jax.random.fold_in(key, i), _BLOCK), blocks)
            x = x.reshape(-1, *x.shape[2:] or [1])
            return x[:n], y.reshape(-1)[:n].astype(float if n_classes is None else int)
        keys = (jax.random.fold_in(key, i) for i in range(math.ceil(n / _BLOCK)))
        x, y = zip(*map(block, keys), strict=True)
        return np.concatenate(x)[:n], np.concatenate(y)[:n]

    @eager_float64
    def draw(key: PRNGKeyArray, n: int) -> Draw:
        train_key, test_key = jax.random.fold_in(key, 0), jax.random.fold_in(key, 1)
        return Draw(*examples(train_key, n), *examples(test_key, test_size))

    return Task(
        name or getattr(sample, "__name__", "sampler"),
        draw,
        n_classes=n_classes,
        settings={"sample": sample, "test_size": test_size},
        bayes_risk=bayes_risk,
    )


def by_size(
    name: str, at: Callable[[int], Task], settings: dict[str, Any], n_classes: int | None = None
) -> Task:
    """The task that is `at(n)` at size n, where the inputs decide the labels."""

    def concrete(n: int) -> Task:
        with jax.core.eval_context():  # it may compute eigenvalues, under a caller's trace
            return at(n)

    def draw(key: PRNGKeyArray, n: int) -> Draw:
        return concrete(n).draw(key, n)

    return Task(name, draw, n_classes, settings, bayes_risk=0.0, by_size=concrete)
