"""Early stopping by 2-fold cross-validation on the noisy training labels (Appendix C.3)."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, UInt32

from ...solvers.batch import Steps
from ...solvers.status import Status
from .examples import Split
from .training import State, Training


def early_stopped(
    final: Steps,
    start_training: Callable[[np.ndarray, Split], Training],
    keys: UInt32[np.ndarray, "runs 2"],
    examples: Split,
) -> Steps:
    """Train the folds, and then take the steps of `final` for the best number of epochs."""
    runs, n = examples.rows.shape
    if n < 2:
        raise ValueError("Cross-validation needs at least 2 examples. Use larger sizes.")
    # A direct caller's rows may be sorted. With n odd, the last of them is left out.
    order = np.stack([np.random.default_rng(key).permutation(n) for key in keys])
    halves = [examples.take(part) for part in np.hsplit(order[:, : n // 2 * 2], 2)]
    fitted, held_out = (
        Split(*map(np.concatenate, zip(*pair, strict=True))) for pair in (halves, halves[::-1])
    )
    folds = start_training(np.concatenate([keys ^ np.uint32(1), keys ^ np.uint32(2)]), fitted)
    warm_up = folds.regimen.schedule.warm_up

    def init() -> State:
        return {
            "folds": folds.init(),
            "best_risk": np.full(runs, np.inf, np.float32),
            "best_epoch": np.zeros(runs, np.int32),
            "final": final.init(),
        }

    def is_choosing(state: State) -> bool:
        return int(state["folds"]["epoch"]) < folds.regimen.stop.last_epoch(folds.steps_per_epoch)

    def advance(state: State) -> State:
        if not is_choosing(state):
            return {**state, "final": final.advance(state["final"])}
        state = {**state, "folds": folds.train(state["folds"], epochs=1)}
        if (epoch := int(state["folds"]["epoch"])) > warm_up:
            outputs = folds.outputs(state["folds"], held_out.rows, np.ones(2 * runs, bool))
            risks = _risks(folds.coding.decode(outputs), held_out.labels, examples.labels)
            better = risks < np.asarray(state["best_risk"])
            state["best_risk"] = np.where(better, risks, state["best_risk"])
            state["best_epoch"] = np.where(better, np.int32(epoch), state["best_epoch"])
        return state if is_choosing(state) else {**state, "final": _with_choice(state)}

    return Steps(
        init,
        advance,
        lambda state: not is_choosing(state) and final.done(state["final"]),
        lambda state: final.read(state["final"]),
    )


def _risks(
    scores: np.ndarray, labels: np.ndarray, all_labels: np.ndarray
) -> Float[np.ndarray, " runs"]:
    """The mean over both folds, in units that fit float32. It is NaN where either has diverged."""
    if labels.shape[2] > 1:
        errors = np.where(np.isnan(scores[..., 0]), np.nan, scores.argmax(2) != labels.argmax(2))
    else:
        spread = np.tile(np.ptp(all_labels, axis=1), (2, 1))
        errors = np.square((scores - labels)[..., 0] / np.where(spread > 0, spread, 1))
    with np.errstate(over="ignore"):
        return errors.reshape(2, len(all_labels), -1).mean(axis=(0, 2)).astype(np.float32)


def _with_choice(state: State) -> State:
    """The final runs, told when to stop. Folds that diverged leave no fair choice of epoch."""
    final, status = state["final"], np.asarray(state["folds"]["status"])
    diverged = (status == Status.DIVERGED).reshape(2, -1).any(axis=0)
    diverged |= np.asarray(state["best_epoch"]) == 0
    return {
        **final,
        "last_epoch": np.where(diverged, 0, np.minimum(state["best_epoch"], final["last_epoch"])),
        "status": np.where(diverged, np.int32(Status.DIVERGED), final["status"]),
    }
