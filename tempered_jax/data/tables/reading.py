"""A table and its test set as one frame of typed columns."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .columns import ends_in_totals
from .dialect import Dialect
from .layout import column_names
from .sources import FEWEST_ROWS, Opened, Source, naming, open_table
from .values import is_text, merge_spellings, typed
from .wording import counted, find_name, is_position, listed, option, quoted, tidy


class Roles(NamedTuple):
    """The columns that the user has something to say about."""

    target: Any
    group: Any
    drop: Sequence[Any]
    keep: Sequence[Any]
    categorical: Sequence[Any]
    time: Any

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
        )
        if found.target in (found.group, *found.drop) or found.group in found.drop:
            raise ValueError("The target, the group and the columns to drop must all differ.")
        if found.time == found.target:
            raise ValueError("The target cannot also be the time column.")
        if f"{found.target} (2)" in names:
            raise ValueError(f"Two columns are called {quoted(found.target)}. Rename one of them.")
        return found


class Rows(NamedTuple):
    values: pd.DataFrame  # typed, and with a label in every row
    raw: pd.DataFrame  # the same rows and columns, with as little done to them as can be
    roles: Roles
    aside: pd.DataFrame  # the training rows' index and dropped columns, which may hold their date
    original: pd.Series | None  # the training rows' target, where it came with a type


def read_rows(
    source: Source, roles: Roles, kind: str | None, dialect: Dialect, notes: list[str]
) -> Rows:
    with naming(source):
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
        used = [name for name in opened.cells if name not in roles.drop]
        as_numbers = [roles.target] * (kind == "regression")
        as_text = [name for name in (*roles.categorical, roles.group) if name not in as_numbers]
        as_classes = [roles.target] * (kind == "classification")
        aside = {**{name: opened.cells[name] for name in roles.drop}, **dict(index.items())}
        if getattr((time := opened.cells.get(roles.time, pd.Series())).dtype, "ordered", False):
            aside[roles.time] = time.cat.codes.where(time.notna())
        rows = _labelled(
            opened,
            used,
            roles,
            notes,
            aside,
            as_text=as_text,
            as_numbers=as_numbers,
            as_classes=as_classes,
        )
        check_rows(len(rows.values), "row")
        return rows


def check_rows(count: int, noun: str) -> None:
    if count < FEWEST_ROWS:
        raise ValueError(
            f"The table has {counted(count, noun)} with a target, and needs at least "
            f"{FEWEST_ROWS}. About 100 give a first useful report."
        )


def append_test_rows(train: Rows, source: Source, dialect: Dialect, notes: list[str]) -> Rows:
    """The training rows and then the test rows, whose columns get the same names and types."""
    own_notes: list[str] = []
    roles, names = train.roles, list(train.values)
    with naming(source):
        opened = open_table(source, roles.target, dialect, own_notes)
        theirs = {find_name(name, list(opened.cells), "test column"): name for name in names}
        renamed = [theirs.get(name, f"\0{name}") for name in opened.cells]
        opened = opened._replace(cells=opened.cells.set_axis(renamed, axis=1))
        as_text = [name for name in names if is_text(train.values[name])]
        as_numbers = [name for name in names if name not in as_text]
        test = _labelled(
            opened, names, roles, own_notes, {}, as_text=as_text, as_numbers=as_numbers
        )
        if test.values.empty:
            raise ValueError("The test set has no row with a target.")
        values = pd.concat([train.values, _like(test.values, train.values)], ignore_index=True)
    notes.extend(f"In the test set: {note[0].lower()}{note[1:]}" for note in own_notes)
    raw = pd.concat([train.raw, test.raw.set_axis(train.raw.columns, axis=1)], ignore_index=True)
    return train._replace(values=values, raw=raw)


def with_one_spelling(values: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    merged = {name: merge_spellings(text, notes) for name, text in values.items() if is_text(text)}
    return pd.DataFrame({**dict(values.items()), **merged})


def _index(opened: Opened) -> pd.DataFrame:
    """The levels of a DataFrame's index as columns, named apart from the others."""
    if opened.original is None or isinstance(opened.original.index, pd.RangeIndex):
        return pd.DataFrame()
    index = opened.original.index
    names = column_names([*opened.cells, *(name or "index" for name in index.names)])
    levels = enumerate(names[opened.cells.shape[1] :])
    return pd.DataFrame({name: index.get_level_values(level) for level, name in levels})


def _labelled(
    opened: Opened,
    used: list[str],
    roles: Roles,
    notes: list[str],
    aside: dict[str, pd.Series],
    **required: list[str],
) -> Rows:
    values = typed(opened.cells[used], opened.dialect, notes, **required)
    kept = values[roles.target].notna().to_numpy(copy=True)
    if unlabelled := np.sum(~kept):
        notes.append(f"Left out {counted(unlabelled, 'row')} with no {quoted(roles.target)}.")
    if opened.original is None and len(values) and kept[-1] and ends_in_totals(values):
        notes.append(f"Skipped row {values.index[-1]}, which holds the totals of the others.")
        kept[-1] = False
    raw, original = values, None
    if opened.original is not None:
        raw = opened.original.iloc[:, opened.cells.columns.get_indexer(used)]
        original = raw.iloc[kept, used.index(roles.target)].reset_index(drop=True)
    readable = {}
    for name, cells in aside.items():
        # A column may have been dropped just because it cannot be read.
        with contextlib.suppress(*[ValueError] * (name != roles.time)):
            readable[name] = typed(cells.to_frame(name), opened.dialect, [])[name][
                kept
            ].reset_index(drop=True)
    values, raw = (part[kept].reset_index(drop=True) for part in (values, raw))
    return Rows(values, raw, roles, pd.DataFrame(readable, values.index), original)


def _like(test: pd.DataFrame, train: pd.DataFrame) -> pd.DataFrame:
    for name, column in test.items():
        if column.isna().all():
            test[name] = train[name].iloc[:0].reindex(test.index)
        elif column.dtype.kind != train[name].dtype.kind:
            raise ValueError(f"{quoted(name)} holds dates in one table and numbers in the other.")
    return test
