"""What would flatter a test: inputs that copy the target, and rows that copy each other."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ..messages import option, quoted
from .values import as_floats, is_text

_SAMPLED_ROWS = 5000
_FEWEST_VALUES = 5  # fewer, in the target's order, may be a strong predictor's
_MOST_RECODED = 20

_COMMON = 10  # this many rows with the same inputs are seldom an accident
_COMPARED_COLUMNS = 32
_FALSE_DISCOVERY_RATE = 0.02


def find_leaks(
    suspects: pd.DataFrame,
    labels: np.ndarray,
    inputs: list[str],
    keep: Collection[str],
    notes: list[str],
) -> list[str]:
    """The copies of the target to leave out. They stay if asked for, or if no input is left."""
    answers = pd.factorize(labels)[0]
    measured = labels.dtype == float
    few = not measured or answers.max() < _MOST_RECODED
    leaks = [
        str(name)
        for name, column in suspects.items()
        if column.count() >= len(column) / 4
        and (
            (few and _is_recoding(column, answers))
            or (measured and column.dtype == float and _is_monotone(column.to_numpy(), labels))
        )
    ]
    needed = inputs if set(inputs) <= set(leaks) else []
    left_out = [name for name in leaks if name not in (*keep, *needed)]
    for name in leaks:
        if name not in inputs:
            note = "gives the target away, so it is constant in raw rows"
        elif name in left_out:
            note = (
                "is the target under another name, so it is left out, and is constant in raw "
                f"rows. To use it, add {option('keep', name)}"
            )
        else:
            note = (
                "is the target under another name, so the task is trivial. Leave it out with "
                + option("drop", name)
            )
        notes.append(f"{quoted(name)} {note}.")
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
    correlation = pd.DataFrame({"x": x, "y": y}).corr("spearman").to_numpy()[0, 1]
    if values < _FEWEST_VALUES or abs(correlation) < 0.5:
        return False
    order = np.lexsort((y, np.sign(correlation) * x))
    steps, borders = np.diff(y[order]), np.diff(x[order]) != 0
    if np.sum(steps < 0) > (values // 50 if abs(correlation) > 0.95 else 0):
        return False
    # Rounding cuts the target where it has no gap. A dose with a clear effect leaves clusters.
    central = (steps > 0) & (np.abs(np.linspace(-1, 1, len(steps))) < 0.8)
    between, within = steps[central & borders], steps[central & ~borders]
    return bool(not 0 < between.size < within.size / 3 or between.mean() < 6 * within.mean())


def number_rows(table: pd.DataFrame) -> np.ndarray:
    """A number for each row, from 0 in order of appearance, that equal rows share."""
    rows = np.zeros(len(table), int)
    for _, column in table.items():
        rows = _pairs(rows, _codes(column))
        if np.bincount(rows).max() == 1:
            break
    return pd.factorize(rows)[0]


def occurrences(rows: np.ndarray) -> np.ndarray:
    """How many earlier rows have the same number."""
    return pd.Series(rows).groupby(rows).cumcount().to_numpy()


def find_copies(values: pd.DataFrame, inputs: list[str], target: str, ids: list[str]) -> np.ndarray:
    """Which rows only repeat an earlier one. Identifiers need not repeat with the rest."""
    copies = occurrences(number_rows(values)) > 0 if ids else np.zeros(len(values), bool)
    # A name that only copies share settles it.
    copies &= any(values[name].nunique() == np.sum(~copies) for name in ids)
    copies[~copies] = _copies(values[~copies].drop(columns=ids), inputs, target)
    return copies


def find_twins(inputs: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """A number for each row, shared only by rows whose inputs are equal beyond chance."""
    cells = number_rows(inputs)
    alone = len(cells) + np.arange(len(cells))
    return pd.factorize(np.where(_unlikely(inputs, cells, labels)[cells], cells, alone))[0]


def _codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(column, use_na_sentinel=False)[0]


def _pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each row, less than the count of rows, that equal pairs of codes share."""
    pairs = first * (second.max() + 1) + second
    return pairs if pairs.max() < len(pairs) else pd.factorize(pairs)[0]


def _copies(table: pd.DataFrame, names: list[str], target_name: str) -> np.ndarray:
    inputs, target = table[names], table[target_name]
    rows = number_rows(table)
    counts, earlier = np.bincount(rows), occurrences(rows)
    if counts.max() == 1:
        return earlier > 0

    # A common factor of many counts is no chance. A large one over few rows is a designed grid.
    times = int(np.gcd.reduce(counts))
    if times ** len(counts) > 1000 and len(rows) / times >= times**3:
        copies = earlier >= counts[rows] // times
        copies[~copies] = _copies(table[~copies], names, target_name)
        return copies

    cells, labels = number_rows(inputs), pd.factorize(target)[0]
    mixed, unlikely = _has_several_labels(cells, labels), _unlikely(inputs, cells, labels)
    if unlikely.any() and mixed[unlikely].mean() <= 0.05:
        return unlikely[cells] & (earlier > 0)
    # Twins that often differ in their label are separate observations. To drop those that happen
    # to agree would add label noise, so only a target that cannot agree by chance shows a copy.
    if target.dtype != float or mixed[np.bincount(cells) > 1].mean() <= 0.05 or _are_few(counts):
        return np.zeros(len(rows), bool)
    alike = np.bincount(cells)[cells] * _shares(target[earlier == 0])[rows]
    return (alike < 1e-3) & (earlier > 0)


def _are_few(counts: np.ndarray) -> bool:
    """Whether distinct rows with these counts are a few kinds that were sampled many times."""
    return bool(counts.mean() >= _COMMON and np.ptp(counts) > 0)


def _has_several_labels(cells: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return pd.Series(labels).groupby(cells).nunique().to_numpy() > 1


def _unlikely(inputs: pd.DataFrame, cells: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each distinct input, whether it recurs although chance should not have repeated it."""
    counts = np.bincount(cells)
    recurring, none = counts > 1, np.zeros(len(counts), bool)
    if _are_few(counts) or not recurring.any():
        return none
    distinct = inputs.iloc[np.unique(cells, return_index=True)[1]]
    chance = np.ones(len(counts))
    chance[recurring] = np.minimum(len(cells) * _probabilities(distinct, recurring), 1)
    # Benjamini and Hochberg's rule. scipy.stats has it, but is slow to import.
    ordered = np.sort(chance)
    passes = ordered <= _FALSE_DISCOVERY_RATE * np.arange(1, len(chance) + 1) / len(chance)
    unlikely = chance <= ordered[passes].max(initial=-1)
    natural = (counts >= _COMMON) & (
        _has_several_labels(cells, labels) | (counts > len(cells) / 20)
    )
    # Many such inputs show that values heap, as wages do, and chance was misjudged for all.
    return none if np.sum(unlikely & natural) >= _COMMON else unlikely & ~natural


def _probabilities(distinct: pd.DataFrame, asked: np.ndarray) -> np.ndarray:
    """How likely a new row is to equal each row `asked` about, judged by the other rows.

    Each value is conditioned on the earlier column that best foretells it, so that correlated
    columns do not count as separate coincidences.
    """
    probability, parents = np.ones(asked.sum()), list[tuple[np.ndarray, np.ndarray]]()
    for name in distinct.nunique().nlargest(_COMPARED_COLUMNS).index:
        codes, share = _codes(distinct[name]), _shares(distinct[name])[asked]
        if _step(distinct[name]) == 1 and any(np.array_equal(codes, seen) for seen, _ in parents):
            continue  # such as a town's code beside its name
        for parent, others in parents:
            pairs = _pairs(parent, codes)
            share = np.maximum(share, (np.bincount(pairs)[pairs[asked]] - 1) / others)
        parents.append((codes, np.maximum(np.bincount(codes)[codes[asked]] - 1, 1)))
        probability *= share
        if probability.max() * len(codes) ** 2 < 1e-4:
            break
    return probability


def _shares(column: pd.Series) -> np.ndarray:
    """For each row, the chance that another has its value."""
    codes = _codes(column)
    others = np.bincount(codes)[codes] - 1
    # Good-Turing: a lone value would recur as often as such values have.
    lone = max(_step(column), min(1, np.sum(others == 1) / max(1, np.sum(others == 0))))
    # Zero and a gap stand for "nothing", which is no coincidence even among measurements.
    alone, shares = column[others == 0], others / len(codes)
    shares[others == 0] = np.where(alone.isna() | (alone == 0), 1, lone / len(codes))
    return shares


def _step(column: pd.Series) -> float:
    """The share of its grid's points that a column takes: 1 for categories, 0 if unrounded."""
    gaps = np.empty(0) if is_text(column) else np.diff(np.unique(as_floats(column.dropna())))
    share = np.min(gaps) / np.median(gaps) if len(gaps) else 1.0
    return float(share) if share > 0.01 else 0.0
