"""Training and test rows: at random, as given, or in time. Rows that belong together stay so."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from ...tasks.arrays import held_out_count
from ..messages import counted, option, quoted, words
from .values import as_floats, is_text

MOST_TEST_ROWS = 10_000

_BIRTH = re.compile(
    r"birth|\b(born|dob|d o b|bday|bdate)\b|geb(urt|oorte)|naiss|nacim|nasc|f[oö]dd"
)
_YEAR = re.compile(r"((fiscal|calendar|survey) )?(year|yr)|jahr|ann[eé]e|a[nñ]o|season")
_CALENDAR = re.compile(
    r"\b(date|datetime|time|timestamp|ts|period|month|quarter|week|day|yearmon\w*)\b"
    r"|\b(datum|fecha|created|updated)\b| (at|on)$"
)
# Years, Excel's days, 202401, 20240131, and Unix times in seconds and in milliseconds.
_SPANS = ((1500, 2200), (2e4, 6e4), (15e4, 22e4), (15e6, 22e6), (3e8, 4e9), (3e11, 4e12))
_FEWEST_MOMENTS = 3
_IN_ORDER = 0.9  # logs hold a few late entries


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
    links = scipy.sparse.coo_array((rows + 1, (twins, twins.max() + 1 + groups)), (nodes, nodes))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1][twins]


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


def find_time(table: pd.DataFrame, notes: list[str]) -> pd.Series | None:
    """The date that the rows run along, forwards or backwards, as a whole or within entities."""
    dates = [name for name in table if _is_calendar(table[name])]
    dates.sort(key=lambda name: table[name].dtype.kind != "M")
    # Under any other name, numbers that could be dates may as well be salaries.
    doubtful = [name for name in table if name not in dates and _lies_in(table[name], _SPANS[1:])]
    for name in (*dates, *doubtful):
        if _BIRTH.search(words(name)):
            continue
        moments = as_moments(table, name)
        enough = moments.nunique() >= _FEWEST_MOMENTS and moments.count() > _IN_ORDER * len(table)
        if enough and _is_in_order(moments.dropna(), table[moments.notna()]):
            if name in dates:
                return moments
            notes.append(
                f"The rows follow {quoted(name)}. If its numbers are dates, test on later rows "
                f"with {option('time', name)}."
            )
    return None


def as_moments(table: pd.DataFrame, name: str) -> pd.Series:
    """Numbers that put the rows in the order of this column, with NaN where it has a gap."""
    column = table[name]
    if is_text(column):
        periods = _periods(column)
        if periods is None:
            raise ValueError(
                f"The time column {quoted(name)} has text that cannot be put in order, such as "
                f"{quoted(column.dropna().iloc[0])}. Write it as dates, numbers or periods such "
                "as 2024-Q1."
            )
        ranks = {text: rank for rank, text in enumerate(sorted(periods, key=periods.__getitem__))}
        return column.map(ranks).astype(float)
    moments = pd.Series(as_floats(column), name=name)
    if _YEAR.fullmatch(words(name)):
        numeric = {words(other): table[other] for other in table.select_dtypes(float)}
        for part in ("quarter", "month", "day"):
            moments = (1000 * moments + numeric.get(part, 0)).rename(name)
    return moments


def _periods(column: pd.Series) -> dict[str, list[int]] | None:
    """For texts of one pattern, such as "Q1 2024", their numbers with any year first."""
    texts = column.dropna().unique()
    if len({re.sub(r"\d+", "0", text) for text in texts}) > 1:
        return None
    numbers = {text: sorted(re.findall(r"\d+", text), key=lambda n: len(n) != 4) for text in texts}
    return {text: list(map(int, parts)) for text, parts in numbers.items()}


def _is_calendar(column: pd.Series) -> bool:
    if column.dtype.kind == "M":
        return True
    name = words(column.name)
    named = bool(_YEAR.fullmatch(name) or _CALENDAR.search(name))
    if is_text(column):
        period = r"(1[5-9]|20)\d\d(-(0[1-9]|1[0-2])|[- ]?[QMW]\d\d?)"
        pattern = r".*(1[5-9]|20)\d\d.*" if named else period
        alike = all(re.fullmatch(pattern, text) for text in column.dropna().unique())
        return alike and bool(_periods(column))
    return named and _lies_in(column, _SPANS)


def _lies_in(column: pd.Series, spans: Sequence[tuple[float, float]]) -> bool:
    numeric = column.dtype == float
    return numeric and any(low <= column.min() and column.max() <= high for low, high in spans)


def _is_in_order(moments: pd.Series, table: pd.DataFrame) -> bool:
    def one_way(steps: np.ndarray, fewest: int) -> bool:
        forward, count = np.sum(steps > 0), np.count_nonzero(steps)
        return bool(count >= fewest and max(forward, count - forward) >= _IN_ORDER * count)

    steps = np.diff(moments)
    if one_way(steps, 1) or abs(np.corrcoef(moments.rank(), np.arange(len(moments)))[0, 1]) > 0.95:
        return True
    # In a panel the date starts again with each entity, whose rows stand together.
    stays = (np.diff(pd.factorize(column)[0]) == 0 for _, column in table.items())
    return any(one_way(steps[same], max(15, int(np.count_nonzero(steps)) // 3)) for same in stays)
