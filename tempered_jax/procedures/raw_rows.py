"""Giving a learner a table's rows as a DataFrame, in place of their encoding."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray

from ..tasks import PreparedTask, Task
from .contract import Fit, Job, Procedure


def with_raw_rows(procedure: Procedure, task: Task) -> tuple[Procedure, Task]:
    """The first two arguments of `noise_profile`, for a learner that wants DataFrames.

    `procedure` comes from `from_sklearn` or `from_function`, and `task` from `tasks.from_table`.
    The learner gets the same rows and labels as any other on that task.
    """
    if not isinstance(task, PreparedTask) or task.row_numbers is None:
        raise ValueError("Only a table has raw rows to give. Leave out `raw`.")
    if not isinstance(procedure, Procedure):
        raise TypeError("Wrap the learner in procedures.from_sklearn or from_function first.")
    if not procedure.runs_on_host:
        raise ValueError(f"{procedure.name} needs numbers, so it cannot take raw rows.")
    numbered = task.row_numbers
    settings = {**numbered.settings, "frame": task.frame}
    return _by_row_number(procedure, task.frame), dataclasses.replace(numbered, settings=settings)


def _by_row_number(procedure: Procedure, frame: Any) -> Procedure:
    def fit(key: PRNGKeyArray, x: np.ndarray, y: Any, x_test: np.ndarray) -> Fit:
        train, test = (frame.iloc[rows[:, 0]].reset_index(drop=True) for rows in (x, x_test))
        return procedure.fit(key, train, y, test)

    def for_job(job: Job) -> Procedure:
        return _by_row_number(procedure.for_job(job) if procedure.for_job else procedure, frame)

    return dataclasses.replace(procedure, fit=fit, for_job=for_job)
