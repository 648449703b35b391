"""Training and test rows, such that rows which belong together never straddle the split."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ...tasks.arrays import held_out_count
from .wording import counted, quoted

MOST_TEST_ROWS = 10_000


class Split(NamedTuple):
    """`rows(generator)` gives `train_size` training rows in random order, and the test rows."""

    rows: Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]
    train_size: int
    pool: np.ndarray  # the rows that some seed may train on
    test: np.ndarray | None = None  # where every seed has the same


def find_families(twins: np.ndarray, group: pd.Series | None, notes: list[str]) -> np.ndarray:
    """A number for each row, shared by all rows that a twin or a group links together."""
    if repeats := len(twins) - twins.max() - 1:
        notes.append(
            f"Found {counted(repeats, 'row')} with the same inputs as an earlier row, beyond what "
            "chance would give. Such rows stay on one side of the split."
        )
    if group is None:
        return twins
    rows, groups = np.arange(len(twins)), pd.factorize(group)[0]
    notes.append(
        f"Rows that share a value of {quoted(group.name)} ({counted(groups.max() + 1, 'group')}) "
        "stay on one side of the split. That column is not an input."
    )
    groups = np.where(groups < 0, groups.max() + 1 + rows, groups)  # each on its own
    nodes = twins.max() + groups.max() + 2
    links = sparse.coo_array((rows + 1, (twins, twins.max() + 1 + groups)), (nodes, nodes))
    return sparse.csgraph.connected_components(links, directed=False)[1][twins]


def random_split(families: np.ndarray, notes: list[str]) -> Split:
    """Each seed holds out whole families, until it has about a fifth of the rows."""
    total, sizes = len(families), np.bincount(families)
    eligible = np.flatnonzero(sizes <= total / 2)
    if not eligible.size:
        raise ValueError(
            "All rows share one group or the same inputs, so none can be held out for testing. "
            "Use a finer --group, or give a test set with --test."
        )
    test_size = min(held_out_count(total), int(sizes[eligible].sum()))
    # Every seed must offer the same sizes, so allow for the last family's worst overshoot.
    step = np.gcd.reduce(sizes[eligible])
    most_held = min((test_size - 1) // step * step + sizes[eligible].max(), sizes[eligible].sum())
    train_size = int(total - most_held)

    def rows(generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        candidates = generator.permutation(eligible)
        held = candidates[: np.searchsorted(np.cumsum(sizes[candidates]), test_size) + 1]
        order = generator.permutation(total)
        is_held = np.isin(families[order], held)
        return order[~is_held][:train_size], order[is_held][:test_size]

    notes.append(
        f"Each repeat holds out {test_size:,} of the {total:,} rows at random for testing, and "
        f"trains on up to {train_size:,} of the others."
    )
    return Split(rows, train_size, np.arange(total))


def given_split(families: np.ndarray, training_rows: int, notes: list[str]) -> Split:
    """The rows after the first `training_rows` are the test set. Their families leave training."""
    test = np.arange(training_rows, len(families))
    train = np.flatnonzero(~np.isin(families[:training_rows], families[test]))
    if removed := training_rows - len(train):
        notes.append(
            f"Left out {counted(removed, 'training row')} with a test row's inputs or group."
        )
    if len(train) < 2:
        raise ValueError(
            "The test set repeats the inputs or the groups of all the training rows. Give --test "
            "other rows, or leave it out to have rows held out at random."
        )
    sampled = ""
    if len(test) > MOST_TEST_ROWS:
        sampled = f"a fixed sample of {MOST_TEST_ROWS:,} of "
    notes.append(
        f"Every repeat is tested on {sampled}the {len(test):,} rows of the separate test set, and "
        f"trains on up to {len(train):,} rows."
    )
    return _fixed_split(train, test)


def time_split(families: np.ndarray, moments: pd.Series, notes: list[str]) -> Split:
    """Test on about the latest fifth of the rows, and train on earlier rows of other families."""
    name, times = quoted(moments.name), moments.to_numpy()
    starts, counts = np.unique(moments.dropna(), return_counts=True)
    if len(starts) < 2:
        raise ValueError(f"The time column {name} needs at least two different values.")
    later = counts.sum() - np.cumsum(counts)[:-1]
    cut = starts[1 + np.argmin(np.abs(np.log(later / held_out_count(moments.count()))))]
    early, late = times < cut, times >= cut

    # A tested family takes its early rows out of training. In a panel that would be all of them,
    # so test the families that cost the fewest, up to a fifth of those rows.
    cost = np.bincount(families[early], minlength=families.max() + 1)
    candidates = np.random.default_rng(0).permutation(np.unique(families[late]))
    candidates = candidates[np.argsort(cost[candidates], kind="stable")]
    count = max(1, np.sum(np.cumsum(cost[candidates]) <= early.sum() / 5))
    held = np.isin(families, candidates[:count])
    train, test = np.flatnonzero(early & ~held), np.flatnonzero(late & held)
    if len(train) < 2:
        raise ValueError(
            f"Too few rows come before the latest by {name}, outside their groups. Use a finer "
            "--group, or split at random with --shuffle."
        )
    split = _fixed_split(train, test)
    notes.append(
        f"The rows are split in time, by {name}: every repeat is tested on the same "
        f"{min(len(test), MOST_TEST_ROWS):,} later rows, and trains on up to {len(train):,} "
        "earlier ones. To hold out rows at random instead, use --shuffle."
    )
    if undated := moments.isna().sum():
        notes.append(f"Left out {counted(undated, 'row')} with no {name}.")
    if unused := len(times) - len(train) - len(test) - undated:
        notes.append(
            f"Left out {counted(unused, 'row')} whose twins or group are on the other side."
        )
    return split


def _fixed_split(train: np.ndarray, test: np.ndarray) -> Split:
    test = np.sort(np.random.default_rng(0).permutation(test)[:MOST_TEST_ROWS])
    return Split(lambda generator: (generator.permutation(train), test), len(train), train, test)
