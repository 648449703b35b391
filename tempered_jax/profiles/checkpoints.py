"""Saving an iterative learner's state as it trains."""

import logging
import time
import zipfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from .._devices import accelerator_bytes
from .._files import atomic_file
from ..procedures import Steps

_log = logging.getLogger("tempered_jax")

STATE = "state.npz"
INTERVAL_SECONDS = 10.0
LARGEST_TIME_SHARE = 0.05  # a state that is slow to write is written less often
_DRIFT = 0.05


class Checkpoints:
    """The latest state of one unit. With no folder, nothing is saved.

    Attributes:
        started: When the unit would have begun on `time.monotonic`, had it never been interrupted.
    """

    def __init__(self, folder: Path | None) -> None:
        self.started = time.monotonic()
        self._path = folder and folder / STATE
        self._due = self.started + INTERVAL_SECONDS
        self._first_step = np.zeros(1)

    def restore(self, steps: Steps) -> tuple[int, PyTree]:
        """The number of steps taken and the state after them: as saved, or else the first."""
        if not (self._path and self._path.exists()):
            return 0, steps.init()
        try:
            with self._path.open("rb") as file:
                saved = dict(np.load(file))  # which checks each array's CRC
        except (zipfile.BadZipFile, ValueError, EOFError, NotImplementedError, OSError):
            _log.warning("The checkpoint %s is damaged, so that training is redone.", self._path)
            return 0, steps.init()
        # One step shows the types and shardings of a running state, which the first may lack.
        running = steps.advance(steps.init())
        self._first_step = _magnitudes(running)
        if saved.get("layout") != _layout(running) or not self._began_alike(saved["first_step"]):
            _log.warning("%s is of another learner or devices. Training is redone.", self._path)
            return 0, steps.init()
        like, structure = jax.tree.flatten(running)
        self.started -= float(saved["seconds"])
        leaves = [_revive(saved[f"arr_{i}"], leaf) for i, leaf in enumerate(like)]
        return int(saved["step"]), jax.tree.unflatten(structure, leaves)

    def _began_alike(self, first_step: np.ndarray) -> bool:
        if accelerator_bytes():
            # Its sums have no set order, and an epoch magnifies that in each small array.
            return np.allclose(np.nansum(first_step), np.nansum(self._first_step), _DRIFT, 0)
        return np.allclose(first_step, self._first_step, 1e-6, 0, equal_nan=True)

    def save_if_due(self, step: int, state: PyTree) -> None:
        if self._path and step == 1:
            self._first_step = _magnitudes(state)
        if self._path is None or (began := time.monotonic()) < self._due:
            return
        leaves = map(_to_numpy, jax.tree.leaves(state))
        known: Any = {"layout": _layout(state), "first_step": self._first_step}
        with atomic_file(self._path) as file:
            np.savez(file, *leaves, step=step, seconds=began - self.started, **known)
        now = time.monotonic()
        self._due = now + max(INTERVAL_SECONDS, (now - began) / LARGEST_TIME_SHARE)


def _layout(state: PyTree) -> str:
    leaves = jax.tree.leaves_with_path(state)
    return "\n".join(f"{jax.tree_util.keystr(path)} {np.shape(leaf)}" for path, leaf in leaves)


def _magnitudes(state: PyTree) -> np.ndarray:
    return np.array([np.abs(_to_numpy(leaf)).sum(dtype=float) for leaf in jax.tree.leaves(state)])


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _to_numpy(leaf: Any) -> np.ndarray:
    return np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)


def _revive(saved: np.ndarray, like: Any) -> Any:
    """The saved values as the kind of leaf that `like` is, so that training goes on unchanged."""
    if saved.dtype.kind == "V":  # NumPy stores bfloat16 as plain bytes
        saved = saved.view(like.dtype)
    if not isinstance(like, jax.Array):
        return saved if isinstance(like, np.ndarray) else type(like)(saved)
    if _is_key(like):
        leaf = jax.random.wrap_key_data(jnp.asarray(saved), impl=jax.random.key_impl(like))
    elif like.weak_type:
        leaf = jnp.zeros_like(like).at[...].set(saved)
    else:
        leaf = jnp.asarray(saved)
    return jax.device_put(leaf, like.sharding) if like.committed else leaf
