"""Saving an iterative learner's state as it trains, with Orbax."""

import hashlib
import logging
import shutil
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from ...procedures import Steps

_log = logging.getLogger("tempered_jax")

INTERVAL_SECONDS = 10.0
LARGEST_TIME_SHARE = 0.05  # a state that is slow to write is written less often


class Checkpoints:
    """The latest state of one unit, in `folder`/<step>. With no folder, nothing is saved.

    Attributes:
        started: When the unit would have begun on `time.monotonic`, had it never been interrupted.
    """

    def __init__(self, folder: Path | None) -> None:
        self.started = time.monotonic()
        self._folder = folder and folder.absolute()
        self._due = self.started + INTERVAL_SECONDS
        self._first_step = np.zeros(1)

    def restore(self, steps: Steps) -> tuple[int, PyTree]:
        """The number of steps taken and the state after them: as saved, or else the first."""
        for path in sorted(saved_steps(self._folder), key=lambda path: -int(path.name)):
            if (saved := _read(path)) is None:
                _log.warning("The checkpoint %s is damaged, so that training is redone.", path)
                shutil.rmtree(path)
                continue
            # One step shows the types and shardings of a running state, which the first may lack.
            running = steps.advance(steps.init())
            if not np.array_equal(saved["layout"], _layout(running)):
                _log.warning("%s was laid out for other devices, so its training is redone.", path)
                continue
            self._first_step = _magnitudes(running)
            if not np.allclose(saved["first_step"], self._first_step, _tolerance(), 0, True):
                _log.warning("%s is of a learner that began otherwise. Training is redone.", path)
                continue
            like, structure = jax.tree.flatten(running)
            leaves = [_revive(saved.get(str(i)), leaf) for i, leaf in enumerate(like)]
            self.started -= float(saved["seconds"])
            return int(path.name), jax.tree.unflatten(structure, leaves)
        return 0, steps.init()

    def save_if_due(self, step: int, state: PyTree) -> None:
        if self._folder and step == 1:
            self._first_step = _magnitudes(state)
        if self._folder is None or time.monotonic() < self._due:
            return
        leaves = enumerate(map(_to_numpy, jax.tree.leaves(state)))
        arrays = {str(i): leaf for i, leaf in leaves if leaf.size}  # Orbax refuses empty arrays
        checkpointer, began = _checkpointer(), time.monotonic()
        arrays |= {"seconds": np.array(began - self.started), "layout": _layout(state)}
        arrays["first_step"] = self._first_step
        path = self._folder / str(step)
        try:
            checkpointer.save(path, {**arrays, "sha256": _checksum(arrays)}, force=True)
        except ValueError as error:  # which is how TensorStore reports a full disk
            raise OSError(f"Could not write the checkpoint {path}: {error}") from error
        finally:
            checkpointer.close()
        for earlier in self._folder.iterdir():
            if earlier != path and earlier.is_dir():
                shutil.rmtree(earlier)
        now = time.monotonic()
        self._due = now + max(INTERVAL_SECONDS, (now - began) / LARGEST_TIME_SHARE)


def saved_steps(folder: Path | None) -> list[Path]:
    """The complete checkpoints. Orbax gives one its plain number only when it is complete."""
    return [path for path in folder.glob("*") if path.name.isdigit()] if folder else []


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp

    # With OCDBT, Orbax takes the path for a pattern, and saves nothing in a folder like "run [1]".
    logging.getLogger("absl").addFilter(_is_news)
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(use_ocdbt=False))


def _is_news(record: logging.LogRecord) -> bool:
    """Orbax warns at every save that there is no OCDBT data to merge."""
    return "Skipping merge of OCDBT" not in str(record.msg)


def _read(path: Path) -> dict[str, np.ndarray] | None:
    checkpointer = _checkpointer()
    try:
        arrays = checkpointer.restore(path)
        return arrays if np.array_equal(arrays.pop("sha256"), _checksum(arrays)) else None
    except (MemoryError, PermissionError):  # which say nothing against the checkpoint
        raise
    except Exception:  # each of Orbax's files fails in its own way
        return None
    finally:
        checkpointer.close()


def _checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    checksum = hashlib.sha256()
    for name in sorted(arrays):
        checksum.update(np.ravel(arrays[name]).view(np.uint8).data)
    return np.frombuffer(checksum.digest(), np.uint8)


def _layout(state: PyTree) -> np.ndarray:
    leaves = jax.tree.leaves_with_path(state)
    text = "\n".join(f"{jax.tree_util.keystr(path)} {np.shape(leaf)}" for path, leaf in leaves)
    return np.frombuffer(text.encode(), np.uint8)


def _magnitudes(state: PyTree) -> np.ndarray:
    return np.array([np.abs(_to_numpy(leaf)).sum(dtype=float) for leaf in jax.tree.leaves(state)])


def _tolerance() -> float:
    """An accelerator's sums may come in another order each time."""
    return 1e-6 if jax.default_backend() == "cpu" else 1e-2


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _to_numpy(leaf: Any) -> np.ndarray:
    return np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)


def _revive(saved: np.ndarray | None, like: Any) -> Any:
    """The saved values as the kind of leaf that `like` is, so that training goes on unchanged."""
    if saved is None:
        return like
    if not isinstance(like, jax.Array):
        return np.asarray(saved) if isinstance(like, np.ndarray) else type(like)(saved)
    if _is_key(like):
        leaf = jax.random.wrap_key_data(jnp.asarray(saved), impl=jax.random.key_impl(like))
    elif like.weak_type:
        leaf = jnp.zeros_like(like).at[...].set(saved)
    else:
        leaf = jnp.asarray(saved)
    return jax.device_put(leaf, like.sharding) if like.committed else leaf
