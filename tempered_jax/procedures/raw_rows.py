"""Giving a learner a table's rows as a DataFrame, in place of their encoding."""

import dataclasses
import functools
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray

from ..solvers.batch import Job
from ..tasks import Task
from .contract import Fit, FitFunction, PerJob, Procedure


def with_raw_rows(procedure: Procedure, task: Task) -> tuple[Procedure, Task]:
    """The first two arguments of `noise_profile`, for a learner that wants DataFrames.

    `procedure` comes from `from_sklearn` or `from_function`, and `task` from `tasks.from_table`.
    The learner gets the same rows and labels as any other on that task.
    """
    frame: Any = getattr(task, "frame", None)
    if (numbered := getattr(task, "row_numbers", None)) is None:
        raise ValueError("Only a table has raw rows to give. Leave out `raw`.")
    if not isinstance(procedure, Procedure):
        raise TypeError("Wrap the learner in procedures.from_sklearn or from_function first.")
    if getattr(procedure.fit, "theory", None) or not procedure.runs_on_host:
        raise ValueError(f"{procedure.name} needs numbers, so it cannot take raw rows.")

    def fit(key: PRNGKeyArray, x: np.ndarray, y: Any, x_test: np.ndarray, job: Job) -> Fit:
        train, test = (frame.iloc[rows[:, 0]].reset_index(drop=True) for rows in (x, x_test))
        return procedure.for_job(job).fit(key, train, y, test)

    def choose(job: Job) -> FitFunction:
        procedure.for_job(job)  # which refuses a job that does not suit it
        return functools.partial(fit, job=job)

    return (
        dataclasses.replace(procedure, fit=PerJob(choose)),
        dataclasses.replace(numbered, settings={**numbered.settings, "frame": frame}),
    )
