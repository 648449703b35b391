"""A task from a table."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import PRNGKeyArray

from ..._checks import check_choice
from ...tasks.streams import numpy_generator
from ...tasks.task import KINDS, Draw, Task
from .columns import choose_inputs, describe_inputs
from .copies import find_copies, find_twins
from .dialect import Dialect
from .encoding import Inputs
from .files import stem
from .leaks import find_leaks
from .moments import as_moments, find_time
from .prepared import FITTED_ROWS, PreparedTask, scaled_like
from .reading import Roles, Rows, append_test_rows, check_rows, read_rows, with_one_spelling
from .sources import Source
from .splitting import Split, find_families, given_split, random_split, time_split
from .targets import own_labels, read_labels
from .wording import counted, listed


def from_table(
    table: Source,
    target: Any,
    kind: str | None = None,
    *,
    test: Source | None = None,
    group: Any = None,
    time: Any = None,
    shuffle: bool = False,
    drop: Sequence[Any] = (),
    keep: Sequence[Any] = (),
    categorical: Sequence[Any] = (),
    name: str | None = None,
    **dialect: Any,
) -> PreparedTask:
    """A task from a DataFrame, or from a table's file of up to 20 million cells.

    Numbers are standardised, categories encoded and gaps filled, all from each seed's training
    rows. A regression target gets variance 1. The task's `notes` say what was done.

    Args:
        table: The file may be text, JSON lines, Excel, Parquet or Feather, and compressed.
        target: The column to predict. Letter case and stray spaces in names do not matter. A column
            may also be given by its number, from 0, or from −1 for the last.
        kind: "regression" or "classification". Left out, text, booleans and a few whole numbers
            are classes, unless they are counts.
        test: A table of audited rows to test on. Otherwise a fifth of the rows is held out: the
            latest if the table runs along a date, and else each seed's own random choice.
        group: A column, such as a patient's number, whose rows stay on one side of the split.
        time: The column that says which rows are the latest, whatever their order in the table.
        shuffle: Hold out rows at random although the table runs along a date.
        drop: Columns to leave out.
        keep: Columns to use although they look like identifiers or copies of the target.
        categorical: Columns whose numbers are only codes, such as postcodes.
        dialect: `sheet`, `encoding`, `separator`, `decimal`, `date_order`, `missing` and
            `keep_case`. An error asks for one, as `--decimal` say, where a file is ambiguous.
    """
    if kind is not None:
        check_choice("kind", kind, KINDS)
    for setting in dialect:
        check_choice("argument", setting, [field.name for field in dataclasses.fields(Dialect)])
    if time is not None and (shuffle or test is not None):
        other = "--shuffle" if shuffle else "--test"
        raise ValueError(f"--time and {other} both choose the test rows. Give only one of them.")
    written, notes = Dialect(**dialect), list[str]()
    roles = Roles(target, group, drop, keep, categorical, time)
    rows = read_rows(table, roles, kind, written, notes)
    roles, given_rows = rows.roles, len(rows.values)
    moments = _moments(rows)
    candidates = rows.values.drop(columns=[roles.target, roles.group], errors="ignore")
    chosen, ids = choose_inputs(candidates, [*roles.keep, *roles.categorical], notes)
    if test is not None:
        rows = append_test_rows(rows, test, written, notes)

    values = rows.values[[*chosen, roles.target, *[roles.group] * (roles.group is not None)]]
    if not written.keep_case:
        values = with_one_spelling(values, notes)
    # In a row that stood twice, added noise would average out.
    compared = pd.DataFrame({**values, **rows.values[ids], "": moments})[:given_rows]
    first = ~find_copies(compared, chosen, roles.target, ids)
    training_rows = int(first.sum())
    if training_rows < given_rows:
        notes.append(f"Left out {counted(given_rows - training_rows, 'row')} as copies of others.")
        check_rows(training_rows, "distinct row")
    kept = np.pad(first, (0, len(values) - given_rows), constant_values=True)
    values = values[kept].reset_index(drop=True)

    labels, classes = read_labels(values[roles.target], kind, notes)
    _check_test_classes(labels, classes, training_rows, notes)
    # A target that only ever grows is not given away by its date.
    undated = [name for name in chosen if moments is None or name != moments.name]
    leaks = find_leaks(
        values[chosen][:training_rows], labels[:training_rows], undated, roles.keep, notes
    )
    chosen = [name for name in chosen if name not in leaks]
    describe_inputs(values[chosen], notes)
    families = find_families(find_twins(values[chosen], labels), values.get(roles.group), notes)
    if test is not None:
        split = given_split(families, training_rows, notes)
    elif moments is not None and not shuffle:
        split = time_split(families, moments[first], notes)
    else:
        split = random_split(families, notes)

    own = own_labels(classes, labels, None if rows.original is None else rows.original[first])
    settings = {"labels": labels, "families": families, "pool": split.pool, "test": split.test}
    numbered = PreparedTask(
        name or ("table" if isinstance(table, pd.DataFrame) else stem(table)),
        _numbered_draws(split, labels),
        len(classes) or None,
        {**settings, "classes": repr(own)},
        split.train_size,
        labels=own,
    )
    if not classes:
        numbered = scaled_like(numbered, labels[split.pool])
    inputs = Inputs.of(values[chosen], training_rows)
    return dataclasses.replace(
        numbered,
        draw=_encoded_draws(numbered, inputs),
        settings={**numbered.settings, **inputs._asdict()},
        notes=(*notes, *numbered.notes),
        target=roles.target,
        classes=classes,
        row_numbers=numbered,
        frame=rows.raw.loc[kept, rows.values.columns != roles.target].reset_index(drop=True),
    )


def _moments(rows: Rows) -> pd.Series | None:
    """When each row was observed, by the column that was named or else by one that they follow."""
    table = pd.DataFrame({**rows.values, **rows.aside}).drop(columns=rows.roles.target)
    return find_time(table) if rows.roles.time is None else as_moments(table, rows.roles.time)


def _check_test_classes(
    labels: np.ndarray, classes: tuple[str, ...], training_rows: int, notes: list[str]
) -> None:
    train, test = np.split(labels, [training_rows])
    if not classes or not (new := np.setdiff1d(test, train)).size:
        return
    found = f"The test set has classes that no training row has: {listed(classes[i] for i in new)}."
    if np.isin(test, new).all():
        raise ValueError(f"{found} Spell the classes alike in both tables.")
    notes.append(found)


def _numbered_draws(split: Split, labels: np.ndarray) -> Any:
    def draw(key: PRNGKeyArray, n: int) -> Draw:
        train, test = split.rows(numpy_generator(key))
        return Draw(train[:n, None], labels[train[:n]], test[:, None], labels[test])

    return draw


def _encoded_draws(numbered: Task, inputs: Inputs) -> Any:
    def draw(key: PRNGKeyArray, n: int) -> Draw:
        train, y, test, y_test = numbered.draw(key, max(n, FITTED_ROWS))
        rows = np.concatenate([train[:n, 0], test[:, 0]])
        x, x_test = np.split(inputs.encode(rows, train[:FITTED_ROWS, 0]), [-len(test)])
        return Draw(x, y[:n], x_test, y_test)

    return draw
