"""Inputs that give the target away."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy import stats

from .wording import option, quoted

_SAMPLED_ROWS = 5000
_FEWEST_VALUES = 5  # fewer, in the target's order, may be a strong predictor's
_MOST_RECODED = 20


def find_leaks(
    inputs: pd.DataFrame,
    labels: np.ndarray,
    suspects: list[str],
    keep: Collection[str],
    notes: list[str],
) -> list[str]:
    """The copies of the target to leave out. They stay if asked for, or if nothing else is left."""
    answers = pd.factorize(labels)[0]
    measured = labels.dtype == float
    few = not measured or answers.max() < _MOST_RECODED
    leaks = [
        str(name)
        for name, column in inputs[suspects].items()
        if column.count() >= len(column) / 4
        and (
            (few and _is_recoding(column, answers))
            or (measured and column.dtype == float and _is_monotone(column.to_numpy(), labels))
        )
    ]
    left_out = [name for name in leaks if name not in keep and len(leaks) < inputs.shape[1]]
    for name in leaks:
        drop = option("drop", name)
        outcome = (
            f"it is left out. To use it, add {option('keep', name)}. A model that picks its own "
            f"columns from raw rows sees it unless you add {drop}"
            if name in left_out
            else f"the task is trivial. Leave it out with {drop}"
        )
        notes.append(f"{quoted(name)} is the target under another name, so {outcome}.")
    return left_out


def _is_recoding(column: pd.Series, answers: np.ndarray) -> bool:
    """Whether values and answers pair off, where a gap is either skipped or one more value."""
    codes = pd.factorize(column)[0] + 1
    if codes.max() > answers.max() + 1:
        return False
    for rows in (codes > 0, slice(None)):
        own, counts = pd.factorize(answers[rows])[0], np.bincount(answers[rows])
        beyond_chance = counts.sum() - counts.max() >= max(5, 1.5 * own.max())
        if beyond_chance and np.array_equal(pd.factorize(codes[rows])[0], own):
            return True
    return False


def _is_monotone(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether `x` ranks the rows as `y` does, but for ties from rounding and a few odd cells."""
    rows = np.flatnonzero(~np.isnan(x))
    rows = rows[:: -(-len(rows) // _SAMPLED_ROWS)]
    x, y = x[rows], y[rows]
    values = min(len(np.unique(x)), len(np.unique(y)))
    if values < _FEWEST_VALUES or abs(correlation := stats.spearmanr(x, y).statistic) < 0.5:
        return False
    order = np.lexsort((y, np.sign(correlation) * x))
    steps, borders = np.diff(y[order]), np.diff(x[order]) != 0
    if np.sum(steps < 0) > (values // 50 if abs(correlation) > 0.95 else 0):
        return False
    # Rounding cuts the target where it has no gap. A dose with a clear effect leaves clusters.
    central = (steps > 0) & (np.abs(np.linspace(-1, 1, len(steps))) < 0.8)
    between, within = steps[central & borders], steps[central & ~borders]
    return bool(not 0 < between.size < within.size / 3 or between.mean() < 6 * within.mean())
