"""What `--model` names: a built-in learner, or an object of the user's own."""

import difflib
import functools
import importlib
import inspect
import logging
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ..procedures import Procedure
from ..reports.catalogue import MODELS, built_in
from ..tasks import Task
from .specs import parse_spec

_log = logging.getLogger("tempered_jax")

_LEARNER_ARGUMENTS = ("key", "x", "y", "x_test")


def is_imported(spec: str) -> bool:
    return any(mark in parse_spec(spec)[0] for mark in ".:")


def load_model(spec: str, task: Task) -> Any:
    """A procedure, an estimator or a function `(key, x, y, x_test)`."""
    name, settings = parse_spec(spec)
    if name.partition(":")[0] in MODELS and ":" in name:
        raise ValueError(f"In {spec!r}, write each setting as name=value, as in knn:k=5.")
    if not is_imported(spec):
        return built_in(name, task, **settings)
    found = _import_object(name)
    try:
        return _with_settings(found, settings)
    except (TypeError, ValueError) as error:
        raise ValueError(f"--model {spec}: {error}") from error


def _import_object(path: str) -> Any:
    if path.endswith(".py"):
        raise ValueError(f"Name the object in that file too, as in {path}:model.")
    where, _, name = path.rpartition(":" if ":" in path else ".")
    module = _import_module(where)
    if not hasattr(module, name):
        public = [other for other in dir(module) if not other.startswith("_")]
        near = " or ".join(map(repr, difflib.get_close_matches(name, public)))
        raise ValueError(f"{where} has no {name!r}.{f' Did you mean {near}?' if near else ''}")
    return getattr(module, name)


def _import_module(where: str) -> ModuleType:
    file = Path(where).expanduser().resolve() if where.endswith(".py") else None
    if file and not file.is_file():
        raise ValueError(f"--model: there is no file {where}.")
    # As under `python file.py`, the modules beside it can be imported.
    folder = str(file.parent if file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    name = file.stem if file else where
    try:
        module = importlib.import_module(name)
    except Exception as error:  # anyone's code may run here
        if not (isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}.")):
            _log.exception("While importing %s:", where)
        raise ImportError(
            f"--model: importing {where} failed with {type(error).__name__}: {error}"
        ) from None
    if file and Path(getattr(module, "__file__", None) or "").resolve() != file:
        raise ValueError(f"--model: another module is called {file.stem} too. Rename {where}.")
    return module


def _with_settings(found: Any, settings: dict[str, Any]) -> Any:
    if isinstance(found, Procedure):
        if settings:
            raise ValueError("A procedure's settings are fixed when it is made.")
        return found
    if hasattr(found, "fit") and not isinstance(found, type):
        from sklearn.base import clone

        return clone(found).set_params(**settings) if settings else found
    if not callable(found):
        raise TypeError(f"a model must be an estimator or a function, not {type(found).__name__}.")
    if isinstance(found, type) or not _is_learner(found):
        return _make(found, settings)
    inspect.signature(found).bind(*_LEARNER_ARGUMENTS, **settings)
    return (
        functools.update_wrapper(functools.partial(found, **settings), found) if settings else found
    )


def _make(factory: Any, settings: dict[str, Any]) -> Any:
    """Call a class, or a function that makes the model."""
    try:
        return factory(**settings)
    except Exception as error:  # anyone's code may run here
        if error.__traceback__ and error.__traceback__.tb_next:  # and not just a wrong setting
            _log.exception("While making the model:")
        raise ValueError(f"{type(error).__name__}: {error}") from None


def _is_learner(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return sum(each.default is each.empty for each in parameters) >= len(_LEARNER_ARGUMENTS)
