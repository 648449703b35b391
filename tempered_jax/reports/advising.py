"""Running the advice for each model: on how many rows, and keeping it for a later run."""

import contextlib
import dataclasses
import json
import logging
from pathlib import Path

import numpy as np

from .._checks import check_count, check_number
from .._files import atomic_file
from ..inference.advice import Advice
from ..inference.gains import advise
from ..inference.refits import FOLDS, Refits, sample_of
from ..inference.remedies import Remedy
from ..inference.true_labels import panel_scores
from ..procedures import Stepwise
from ..procedures.contract import origin
from ..profiles.progress import Progress
from ..tasks import Task
from .folders import advice_file
from .sweeps import Sweep

_log = logging.getLogger("tempered_jax")

_MOST_ROWS, _MOST_KERNEL_ROWS = 12_500, 5120


class Adviser:
    """Making one refuses settings that do not suit the task."""

    def __init__(self, task: Task, error_rate: float | None, check: int | None) -> None:
        self._task, self._pool = task, getattr(task, "pool", None)
        self._rate, self._check = error_rate, None if check is None else check_count("check", check)
        self._panels: dict[int, list[np.ndarray]] = {}
        if error_rate is None:
            return
        check_number("error_rate", error_rate, at_least=0)
        if self._pool is None:
            raise ValueError("error_rate is for a table or arrays of your own. Leave it out.")
        if not np.isnan(self._pool.audited).all():
            raise ValueError("The audited rows give the error rate. Leave out error_rate.")
        if task.n_classes and error_rate >= (most := 1 - 1 / task.n_classes):
            raise ValueError(
                f"error_rate is the share of wrong labels, below the {most:.3g} of random ones, "
                f"but got {error_rate:g}. Write 10% as 0.1."
            )
        if not task.n_classes and error_rate >= (most := np.var(self._pool.labels)):
            raise ValueError(
                f"error_rate is the variance of the labels' errors, below the {most:.3g} of the "
                f"labels themselves, but got {error_rate:g}. For a table it is a share of that."
            )

    def preview(self, sweep: Sweep) -> str | None:
        if self._pool is None:
            return None
        rows, repeats = self._extent(sweep)
        return (
            f"The advice for {sweep.name} then takes about {5 * FOLDS * repeats} fits on "
            f"{rows - rows // FOLDS:,} rows, in this process. --no-advice skips it."
        )

    def advise(self, sweep: Sweep, remedy: Remedy | None, top: Path | None) -> Advice | None:
        """None for a task that draws fresh examples, whose labels have no errors of their own."""
        if self._pool is None:
            return None
        asked = self._rate, self._check, self._extent(sweep), remedy and remedy.setting
        path = top and advice_file(top, sweep, self._pool, asked)
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            if path:
                return Advice.from_dict(json.loads(path.read_bytes()))
        with Progress(f"Advice for {sweep.name}", show=True) as progress:
            advice = self._measure(sweep, remedy, progress)
        with contextlib.suppress(OSError):  # a read-only folder only costs the time again
            if path:
                path.parent.mkdir(exist_ok=True)
                with atomic_file(path) as file:
                    rows = {name: x for name, x in vars(advice).items() if "rows_to" in name}
                    file.write(json.dumps(advice.to_dict() | rows).encode())
        return advice

    def _extent(self, sweep: Sweep) -> tuple[int, int]:
        """Rows and repeats. A costly learner gets no more rows than its sweep, or than is quick."""
        assert self._pool is not None
        name, swept = origin(sweep.procedure)[0] or "", max(sweep.grid["sizes"]) * 5 // 4
        most = _MOST_ROWS if name in ("", "sklearn", "knn") else _MOST_KERNEL_ROWS
        most = 0 if isinstance(sweep.procedure.fit, Stepwise) else most
        rows = min(len(self._pool.labels), max(most, swept, 4 * FOLDS))
        return rows, 2 if 2 * rows <= most else 1

    def _measure(self, sweep: Sweep, remedy: Remedy | None, progress: Progress) -> Advice:
        (rows, repeats), seed = self._extent(sweep), sweep.grid["seed"]

        def count() -> None:
            progress.done += 1
            progress.detail = f"folds fitted: {progress.done}"

        def refits(task: Task) -> Refits:
            generator = np.random.default_rng(seed)
            pool = sample_of(task.pool, rows, generator)  # type: ignore[attr-defined]
            return Refits.of(task, pool, repeats, generator, count)

        if rows not in self._panels:
            self._panels[rows] = panel_scores(refits(self._task))
        procedure, task = sweep.learner_and_task
        if remedy:
            cured = sweep._replace(procedure=remedy.procedure).learner_and_task[0]
            remedy = remedy._replace(procedure=cured)
        asked = sweep.metrics, self._rate, self._check, seed
        advice = advise(refits(task), self._panels[rows], procedure, remedy, *asked)
        if rows < (total := len(self._pool.labels)):  # type: ignore[union-attr]
            remark = (
                f"The advice and its suspect rows are for a random {rows:,} of the {total:,} rows. "
                "Larger sizes raise that number."
            )
            return dataclasses.replace(advice, remarks=(*advice.remarks, remark))
        return advice
