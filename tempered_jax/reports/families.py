"""Telling a built-in learner from a user's procedure, which may have any name and settings."""

import dataclasses
from collections.abc import Callable, Mapping
from types import FunctionType, MethodType
from typing import Any

from .. import procedures
from ..procedures import Procedure

_FAMILIES = ("kernel_regression", "knn", "mlp", "wide_resnet", "vgg", "sklearn")


def family(procedure: Procedure) -> str | None:
    """The name of a built-in learner, if making it afresh from the settings gives the same fit."""
    if procedure.name not in _FAMILIES:
        return None
    try:
        fresh = _maker(procedure.name)(**procedure.settings)
        is_built_in = _alike(*((p.fit, p.fit_many, p.steps) for p in (fresh, procedure)))
    except Exception:  # a user's settings may be anything
        return None
    return procedure.name if is_built_in else None


def _alike(ours: Any, theirs: Any) -> bool:
    if ours is theirs or type(ours) is not type(theirs):
        return ours is theirs
    if isinstance(ours, int | float | str):
        return repr(ours) == repr(theirs)
    return all(_alike(*pair) for pair in zip(_parts(ours), _parts(theirs), strict=True))


def _parts(value: Any) -> list[Any]:
    """What a fit is made of: its code, and the settings that it closes over."""
    if isinstance(value, FunctionType):
        return [id(value.__code__), *(cell.cell_contents for cell in value.__closure__ or ())]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if hasattr(value, "get_params"):
        value = value.get_params()
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    return list(value) if isinstance(value, list | tuple) else []


def _maker(name: str) -> Callable[..., Procedure]:
    special = {"sklearn": procedures.from_sklearn, "kernel_regression": _kernel_regression}
    return special.get(name) or getattr(procedures, name)  # type: ignore[return-value]


def _kernel_regression(kernel: Any, ridge: Any, solver: Any, **limits: Any) -> Procedure:
    solver = procedures.eigenpro(**limits) if limits else solver
    return procedures.kernel_regression(kernel, ridge, solver)
