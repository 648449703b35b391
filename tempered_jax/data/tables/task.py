"""A task from a table."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import PRNGKeyArray

from ..._checks import check_choice
from ...tasks.arrays import Pool
from ...tasks.labels import checked_audit
from ...tasks.streams import numpy_generator
from ...tasks.task import KINDS, Draw
from ..messages import counted, find_name, folded, is_position, listed, naming, option, quoted, tidy
from ..standardising import FITTED_ROWS, PreparedTask, scaled_like
from .columns import Inputs, choose_inputs, describe_inputs, own_labels, read_labels
from .files import FEWEST_ROWS, Opened, Source, open_table, stem
from .layout import column_names, ends_in_totals
from .leaks import find_copies, find_leaks, find_twins
from .notation import Dialect, is_numeral
from .splitting import (
    Split,
    as_moments,
    find_families,
    find_time,
    given_split,
    random_split,
    time_split,
)
from .values import is_text, merge_spellings, typed


class Roles(NamedTuple):
    """The columns that the user has something to say about."""

    target: Any
    group: Any
    drop: Sequence[Any]
    keep: Sequence[Any]
    categorical: Sequence[Any]
    time: Any
    audited: Any

    def among(self, names: list[str], levels: list[str]) -> "Roles":
        """The same roles, spelt as the table spells its columns and the levels of its index."""
        if self.target is None:
            raise ValueError(
                f"Name the column to predict, as in {option('target', names[-1])}. "
                f"The columns are {listed(names, 30)}."
            )

        def one(wanted: Any, role: str, others: Sequence[str] = ()) -> str:
            if tidy(wanted) not in names and is_position(wanted, len(names)):
                return names[int(tidy(wanted))]
            return find_name(wanted, [*names, *others], role)

        def several(wanted: Any, role: str) -> list[str]:
            wanted = [wanted] if isinstance(wanted, str | int) else wanted
            return [one(name, role) for name in wanted]

        found = Roles(
            one(self.target, "target"),
            None if self.group is None else one(self.group, "group"),
            several(self.drop, "column to drop"),
            several(self.keep, "column to keep"),
            several(self.categorical, "categorical column"),
            None if self.time is None else one(self.time, "time column", levels),
            None if self.audited is None else one(self.audited, "audited column"),
        )
        if found.target in (found.group, *found.drop) or found.group in found.drop:
            raise ValueError("The target, the group and the columns to drop must all differ.")
        if found.audited is not None and found.audited in (found.target, found.group, found.time):
            raise ValueError("The audited column cannot also be the target, the group or the time.")
        if found.time == found.target:
            raise ValueError("The target cannot also be the time column.")
        if f"{found.target} (2)" in names:
            raise ValueError(f"Two columns are called {quoted(found.target)}. Rename one of them.")
        return found


class Rows(NamedTuple):
    values: pd.DataFrame  # typed, and with a label in every row
    raw: pd.DataFrame  # the same rows and columns, with as little done to them as can be
    roles: Roles
    moments: pd.Series | None = None  # when each training row was observed
    original: pd.Series | None = None  # the training rows' target, where it came with a type
    marks: pd.DataFrame | None = None  # each training row's place, and any audited label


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
    audited: Any = None,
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
        audited: A column with the true label of a random sample of rows, and blank elsewhere.
            It is no input. `reports.assess` learns from it what the wrong labels cost.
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
    with naming(table):
        roles = Roles(target, group, drop, keep, categorical, time, audited)
        rows = _read_rows(table, roles, kind, written, notes)
    roles, moments, given_rows = rows.roles, rows.moments, len(rows.values)
    candidates = rows.values.drop(columns=[roles.target, roles.group], errors="ignore")
    chosen, ids = choose_inputs(candidates, [*roles.keep, *roles.categorical], notes)
    if test is not None:
        with naming(test):
            rows = _with_test_rows(rows, test, written, notes)

    values = rows.values[[*chosen, roles.target, *[roles.group] * (roles.group is not None)]]
    if not written.keep_case:
        values = pd.DataFrame({name: merge_spellings(values[name], notes) for name in values})
    # In a row that stood twice, added noise would average out.
    compared = pd.DataFrame({**values, **rows.values[ids], "": moments})[:given_rows]
    first = ~find_copies(compared, chosen, roles.target, ids)
    training_rows = int(first.sum())
    if training_rows < given_rows:
        notes.append(f"Left out {counted(given_rows - training_rows, 'row')} as copies of others.")
        _check_rows(training_rows, "distinct row")
    kept = np.pad(first, (0, len(values) - given_rows), constant_values=True)
    values = values[kept].reset_index(drop=True)

    labels, classes = read_labels(values[roles.target], kind, notes)
    _check_test_classes(labels, classes, training_rows, notes)
    # Raw rows hold the identifiers too. A target that only grows is not given away by its date.
    undated = [name for name in (*chosen, *ids) if moments is None or name != moments.name]
    leaks = find_leaks(compared[undated][first], labels[:training_rows], chosen, roles.keep, notes)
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
    assert rows.marks is not None
    marks = rows.marks[first]
    pool = Pool(
        lambda train, test: (train[:, None], test[:, None]),
        labels[:training_rows],
        _audited_labels(marks.get("audited"), classes, training_rows, notes),
        {name: marks[name].to_numpy() for name in marks if name != "audited"},
        families[:training_rows],
        (split.pool, split.test) if test is None and split.test is not None else None,
    )
    numbered = PreparedTask(
        name or ("table" if isinstance(table, pd.DataFrame) else stem(table)),
        _numbered_draws(split, labels),
        len(classes) or None,
        {**settings, "classes": repr(own)},
        split.train_size,
        labels=own,
        pool=pool,
    )
    if not classes:
        numbered = scaled_like(numbered, labels[split.pool])
    inputs = Inputs.of(values[chosen], training_rows)

    def draw(key: PRNGKeyArray, n: int) -> Draw:
        train, y, test, y_test = numbered.draw(key, max(n, FITTED_ROWS))
        x, x_test = inputs.encode(train[:, 0], test[:, 0], n)
        return Draw(x, y[:n], x_test, y_test)

    return dataclasses.replace(
        numbered,
        pool=(numbered.pool or pool)._replace(inputs=inputs.encode),
        draw=draw,
        settings={**numbered.settings, **inputs._asdict()},
        notes=(*notes, *numbered.notes),
        target=roles.target,
        classes=classes,
        row_numbers=numbered,
        frame=_raw_inputs(rows, kept, leaks),
    )


def _audited_labels(
    column: pd.Series | None, classes: tuple[str, ...], count: int, notes: list[str]
) -> np.ndarray:
    if column is None:
        return checked_audit(None, count, None)
    rows, labels = np.flatnonzero(column.notna()), column.dropna().to_numpy()
    if classes:
        names = {folded(name): name for name in classes} | {name: name for name in classes}
        labels = np.array([names.get(tidy(x)) or names.get(folded(x), tidy(x)) for x in labels])
    elif is_text(column) and len(rows):
        word = next((cell for cell in labels if not is_numeral(cell)), labels[0])
        raise ValueError(
            f"The audited column must hold numbers, as the target does, but has {quoted(word)}. "
            "Leave the cells of unchecked rows blank."
        )
    notes.append(f"{counted(len(rows), 'row')} have an audited label, which is not an input.")
    return checked_audit((rows, labels), count, np.array(classes) if classes else None)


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


def _numbered_draws(split: Split, labels: np.ndarray) -> Callable[..., Draw]:
    def draw(key: PRNGKeyArray, n: int) -> Draw:
        train, test = split.rows(numpy_generator(key))
        return Draw(train[:n, None], labels[train[:n]], test[:, None], labels[test])

    return draw


def _raw_inputs(rows: Rows, kept: np.ndarray, leaks: list[str]) -> pd.DataFrame:
    """The rows without their target. Its copies stay, as constants, for models that name them."""
    frame, names = rows.raw[kept].reset_index(drop=True), rows.values.columns
    for place in names.get_indexer(leaks):
        frame.isetitem(place, frame.iloc[:, place].dropna().array[:1].repeat(len(frame)))
    return frame.loc[:, names != rows.roles.target]


def _read_rows(
    source: Source, roles: Roles, kind: str | None, dialect: Dialect, notes: list[str]
) -> Rows:
    opened = open_table(source, roles.target, dialect, notes)
    if opened.cells.shape[1] < 2:
        raise ValueError(
            "The table needs a target and at least one more column. If it has them, give the "
            f"separator between them, as in {option('separator', ' ')}."
        )
    index = _index(opened)
    roles = roles.among(list(opened.cells), list(index))
    if roles.drop:
        notes.append(f"Left out as asked: {listed(roles.drop)}.")
    labels = [roles.target, roles.audited]
    as_numbers = labels * (kind == "regression")
    values = typed(
        opened.cells.drop(columns=[name for name in roles.drop if name != roles.audited]),
        opened.dialect,
        notes,
        as_text=[name for name in (*roles.categorical, roles.group) if name not in as_numbers],
        as_numbers=as_numbers,
        as_classes=labels * (kind == "classification"),
    )
    marks = pd.DataFrame({"row": np.arange(len(values))}, values.index)
    if opened.original is None:
        marks["line"] = values.index
    if roles.audited is not None:
        marks["audited"] = values.pop(roles.audited).array
    rows, kept = _labelled(opened, values, roles, notes)
    rows = rows._replace(marks=marks[kept].reset_index(drop=True))
    _check_rows(len(rows.values), "row")

    # The index or a dropped column may hold the date too.
    dated = rows.values.drop(columns=roles.target)
    for name, cells in [*opened.cells[roles.drop].items(), *index.items()]:
        try:
            dated[name] = typed(cells.to_frame(), opened.dialect, [])[name].array[kept]
        except ValueError:  # it may have been dropped just because it cannot be read
            if name == roles.time:
                raise
    if roles.time is None:
        return rows._replace(moments=find_time(dated, notes))
    if getattr((time := opened.cells.get(roles.time, pd.Series())).dtype, "ordered", False):
        dated[roles.time] = time.cat.codes.where(time.notna()).to_numpy(float)[kept]
    return rows._replace(moments=as_moments(dated, roles.time))


def _with_test_rows(train: Rows, source: Source, dialect: Dialect, notes: list[str]) -> Rows:
    """The training rows and then the test rows, whose columns get the same names and types."""
    own_notes: list[str] = []
    names = list(train.values)
    opened = open_table(source, train.roles.target, dialect, own_notes)
    theirs = {find_name(name, list(opened.cells), "test column"): name for name in names}
    opened = opened._replace(cells=opened.cells.rename(columns=lambda name: theirs.get(name, "")))
    text = [name for name in names if is_text(train.values[name])]
    values = typed(
        opened.cells[names], opened.dialect, own_notes, as_text=text, as_numbers={*names} - {*text}
    )
    for name, column in values.items():
        if column.isna().all():
            values[name] = train.values[name].iloc[:0].reindex(values.index)
        elif column.dtype.kind != train.values[name].dtype.kind:
            raise ValueError(f"{quoted(name)} holds dates in one table and numbers in the other.")
    test, _ = _labelled(opened, values, train.roles, own_notes)
    if test.values.empty:
        raise ValueError("The test set has no row with a target.")
    notes.extend(f"In the test set: {note[0].lower()}{note[1:]}" for note in own_notes)
    values = pd.concat([train.values, test.values], ignore_index=True)
    raw = pd.concat([train.raw, test.raw.set_axis(train.raw.columns, axis=1)], ignore_index=True)
    return train._replace(values=values.astype(dict.fromkeys(text, "category")), raw=raw)


def _labelled(
    opened: Opened, values: pd.DataFrame, roles: Roles, notes: list[str]
) -> tuple[Rows, np.ndarray]:
    """The rows of `values` that are examples, and which those are."""
    kept = values[roles.target].notna().to_numpy(copy=True)
    if unlabelled := np.sum(~kept):
        notes.append(f"Left out {counted(unlabelled, 'row')} with no {quoted(roles.target)}.")
    if opened.original is None and len(values) and kept[-1] and ends_in_totals(values):
        notes.append(f"Skipped row {values.index[-1]}, which holds the totals of the others.")
        kept[-1] = False
    values = values[kept].reset_index(drop=True)
    if opened.original is None:
        raw = values.astype({name: object for name in values if is_text(values[name])})
        return Rows(values, raw, roles), kept
    places = opened.cells.columns.get_indexer_for(values.columns)
    raw = opened.original.iloc[kept, places].reset_index(drop=True)
    return Rows(values, raw, roles, original=raw.iloc[:, list(values).index(roles.target)]), kept


def _index(opened: Opened) -> pd.DataFrame:
    """The levels of a DataFrame's index as columns, named apart from the others."""
    if opened.original is None or isinstance(opened.original.index, pd.RangeIndex):
        return pd.DataFrame()
    index = opened.original.index
    names = column_names([*opened.cells, *(name or "index" for name in index.names)])
    levels = enumerate(names[opened.cells.shape[1] :])
    return pd.DataFrame({name: index.get_level_values(level) for level, name in levels})


def _check_rows(count: int, noun: str) -> None:
    if count < FEWEST_ROWS:
        raise ValueError(
            f"The table has {counted(count, noun)} with a target, and needs at least "
            f"{FEWEST_ROWS}. About 100 give a first useful report."
        )
