"""Telling a built-in learner from a user's procedure, which may have any name and settings."""

from collections.abc import Callable
from typing import Any

from .. import procedures
from ..procedures import Procedure
from ..profiles.recognition.values import Outliner

_FAMILIES = ("kernel_regression", "knn", "mlp", "wide_resnet", "vgg", "sklearn")


def family(procedure: Procedure) -> str | None:
    """The name of a built-in learner, if making it afresh from the settings gives the same fit."""
    if procedure.name not in _FAMILIES:
        return None
    try:
        fresh = _maker(procedure.name)(**procedure.settings)
        ours, theirs = (Outliner()((p.fit, p.fit_many, p.steps), "") for p in (fresh, procedure))
    except Exception:  # a user's settings may be anything
        return None
    return procedure.name if ours == theirs else None


def _maker(name: str) -> Callable[..., Procedure]:
    special = {"sklearn": procedures.from_sklearn, "kernel_regression": _kernel_regression}
    return special.get(name) or getattr(procedures, name)  # type: ignore[return-value]


def _kernel_regression(kernel: Any, ridge: Any, solver: Any, **limits: Any) -> Procedure:
    solver = procedures.eigenpro(**limits) if limits else solver
    return procedures.kernel_regression(kernel, ridge, solver)
