"""Measuring the advice: refit on labels that may be the true ones, and score against such labels.

The audited rows correct each score, as in prediction-powered inference. See docs/advice.md.
"""

import dataclasses
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..measurement.draws import as_targets
from ..procedures import Procedure
from ..tasks.arrays import Pool
from . import true_labels
from .advice import ACTIONS, Advice
from .estimates import CONFIDENCE, UNKNOWN, Estimate
from .metrics import Metric, risk
from .refits import Refits, blocks_of
from .remedies import Remedy

_log = logging.getLogger("tempered_jax")

_BLOCKS = 20  # of the jackknife
_DRAWS = 20
_TAIL = (1 + CONFIDENCE) / 2
_AUDIT_MARGIN = 0.03
_REGRESSION_AUDIT = 300
# Set on the benchmark's tuning cases. The doubts are standard errors that resampling cannot see,
# as shares of a gain.
_EXPONENTS = (0.15, 0.8)
_RELABEL_DOUBT, _CURVE_DOUBT, _REMEDY_DOUBT = 0.12, 0.3, 0.08
_BLUR = 0.12
_LUCK = 0.6  # as a share of the risk's own standard error


class World(NamedTuple):
    """One account of the true labels. Predictions are over (repeat, row)."""

    draws: np.ndarray  # of the true labels, over (draw, row)
    true: np.ndarray  # what each repeat takes for them, with the audited ones put in
    suspicion: np.ndarray  # each label's expected loss against the true one
    fits: dict[str, np.ndarray]


def advise(
    refits: Refits,
    panel: Sequence[np.ndarray],
    procedure: Procedure,
    remedy: Remedy | None,
    metrics: Mapping[str, Metric],
    error_rate: float | None,
    checked: int | None,
    seed: int,
) -> Advice:
    """`panel` holds other models' held-out scores, which help to tell the wrong labels."""
    generator, pool = np.random.default_rng([seed, 1]), refits.pool
    labels, known = pool.labels, ~np.isnan(pool.audited)
    trials = refits.in_time(generator)
    fits = {"given": trials.predict(procedure, labels)[0]}
    cured = remedy and remedy.procedure
    for name, learner, share in [
        ("quarter", procedure, 1 / 4),
        ("sixteenth", procedure, 1 / 16),
        ("remedy", cured, 1),
        ("remedy's quarter", cured, 1 / 4),
    ]:
        try:
            fits |= {name: trials.predict(learner, labels, share)[0]} if learner else {}
        except Exception as error:  # such as more neighbours than rows, which costs one gain
            _log.debug("The advice lacks its %s fits: %s", name, error)
    own = [fits[name] for name in ("given", "remedy") if name in fits]
    own = own if trials is refits else [refits.predict(procedure, labels)[0]]
    opinion = true_labels.consensus([*panel, *(each.mean(axis=0) for each in own)], labels)

    unexplained, bound = _bound(opinion, labels)
    if known.any():
        basis, samplers = "audit", [true_labels.from_audit(opinion, labels, pool.audited)]
    elif error_rate is not None:
        basis, samplers = "rate", true_labels.from_rate(opinion, labels, error_rate)
    else:
        worst = true_labels.from_rate(opinion, labels, unexplained)[0]
        basis, samplers = "bound", [worst, true_labels.as_given(labels)]
    checked = min(checked or max(1, int(float(f"{len(labels) / 10:.1g}"))), len(labels))
    worlds = [
        _world(trials, procedure, fits, opinion, sampler, checked, generator)
        for sampler in samplers
    ]

    blocks = blocks_of(pool.families, _BLOCKS, generator)
    rate, doubt = Estimate(bound, 0.0, bound), 0.0
    if basis == "audit":
        rate, doubt = _audited_rate(worlds[0], pool, blocks)
    elif error_rate is not None:
        rate = Estimate(*[float(error_rate)] * 3)

    def by(metric: Metric) -> Advice:
        each = [_estimates(world, trials, blocks, metric, doubt) for world in worlds]
        found = {name: _spanning([x[name] for x in each], name, basis) for name in each[0]}
        gains = {action: found[action] for action in ACTIONS}
        counts = len(labels), int(known.sum())
        setting = remedy.setting if remedy and "remedy" in fits else None
        return Advice(
            basis, *counts, rate, found["risk"], gains, checked, found["checked"], setting
        )

    suspicion = worlds[0].suspicion
    suspects = _most_suspect(suspicion, opinion, labels)[:checked]
    sample = np.sort(generator.permutation(len(labels))[: _audit_size(rate.high, labels)])
    return dataclasses.replace(
        by(Metric(risk)),
        metrics={name: by(metric) for name, metric in metrics.items()},
        remarks=tuple(_remarks(basis, opinion, pool, rate, bound)),
        rows_to_check=_places(pool, suspects) | {"score": suspicion[suspects].round(4).tolist()},
        rows_to_audit={} if known.any() else _places(pool, sample),
    )


def _world(
    trials: Refits,
    procedure: Procedure,
    fits: dict[str, np.ndarray],
    opinion: np.ndarray,
    sampler: true_labels.Sampler,
    checked: int,
    generator: np.random.Generator,
) -> World:
    labels, audited = trials.pool.labels, trials.pool.audited
    rows = np.arange(len(labels))

    def completed(draws: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(audited), draws, audited).astype(labels.dtype)

    def evenly(count: int) -> np.ndarray:
        return sampler((generator.random(len(rows)) + np.arange(count)[:, None] / count) % 1)

    true = completed(sampler(generator.random((len(trials.repeats), len(rows)))))
    suspicion = _losses(completed(evenly(10 * _DRAWS)), labels).mean(axis=0)
    names = ("relabelled", "checked", "corrupted")
    if (true == labels).all():
        return World(evenly(_DRAWS), true, suspicion, fits | dict.fromkeys(names, fits["given"]))
    is_checked = np.isin(rows, _most_suspect(suspicion, opinion, labels)[:checked])
    corrupted = [
        true_labels.conditional(opinion, each, labels, rows)(generator.random((1, len(rows))))[0]
        for each in true
    ]
    refitted = trials.predict(procedure, [true, np.where(is_checked, true, labels), corrupted])
    return World(evenly(_DRAWS), true, suspicion, fits | dict(zip(names, refitted, strict=True)))


def _estimates(
    world: World, trials: Refits, blocks: np.ndarray, metric: Metric, rate_doubt: float
) -> dict[str, Estimate]:
    """Each quantity is an array: its value on all tested rows, and then without each block."""
    tested, audited = trials.tested, trials.pool.audited
    subsets = [tested, *(tested[blocks[tested] != k] for k in np.unique(blocks[tested]))]
    sign = -1 if metric.greater_is_better else 1

    def score(truths: np.ndarray, predictions: np.ndarray, rows: np.ndarray) -> float:
        fits = predictions[:, rows]
        paired = fits[np.arange(count := max(len(truths), len(fits))) % len(fits)]
        y = truths[:, rows][np.arange(count) % len(truths)].ravel()
        try:
            return sign * float(metric.score(y, paired.reshape(len(y), *paired.shape[2:])))
        except Exception:  # such as AUC on one class
            return math.nan

    def corrected(fits: np.ndarray, rows: np.ndarray) -> float:
        known, fix = rows[~np.isnan(audited[rows])], 0.0
        if len(known):
            true = np.nan_to_num(audited[None]).astype(world.draws.dtype)
            fix = np.nan_to_num(score(true, fits, known) - score(world.draws, fits, known))
        # The correction is noisy, so the value takes about half. The interval allows for all of it.
        weight = (1 + len(known) / len(rows)) / 2 if rows is tested else 1
        return score(world.draws, fits, rows) + weight * fix

    def over_subsets(function: Callable[..., float], *arguments: Any) -> np.ndarray:
        return np.array([function(*arguments, rows) for rows in subsets])

    loss = {
        name: over_subsets(corrected, x) for name, x in world.fits.items() if name != "corrupted"
    }
    given, missing = loss["given"], np.full(len(subsets), np.nan)
    # Drawn labels teach no more than the panel knows, so training on them understates the gain.
    # Fresh errors of the same kind on top of them do so less. What is left grows with how much
    # two draws differ, and is nothing where the true labels are plain to see.
    labels, half = trials.pool.labels, len(world.draws) // 2
    errors = _losses(world.draws, labels).mean()
    blur = _losses(world.draws[:half], world.draws[half:]).mean() / errors if errors else 0
    direct = given - loss["relabelled"]
    simulated = over_subsets(score, world.true, world.fits["corrupted"])
    simulated -= over_subsets(score, world.true, world.fits["relabelled"])
    relabel, partial = (direct + simulated) / 2 * (1 + _BLUR * blur), given - loss["checked"]
    doubt, gap = math.hypot(_RELABEL_DOUBT, rate_doubt), (direct[0] - simulated[0]) / 2

    step = loss.get("quarter", missing) - given
    earlier = (loss.get("sixteenth", missing) - loss.get("quarter", missing))[0]
    is_falling = step[0] > 0 and earlier > 0
    exponent = np.clip(math.log(earlier / step[0], 4), *_EXPONENTS) if is_falling else 0.4
    ahead = (trials.size() / len(audited)) ** exponent
    reducible = step / (4**exponent - 1)  # of a power law through the last two sizes
    rest, double = np.nan_to_num(reducible * (1 - ahead)), reducible * ahead * (1 - 2**-exponent)
    cure = given - loss.get("remedy", missing)
    early_cure = loss.get("quarter", missing) - loss.get("remedy's quarter", missing)
    cure += np.nan_to_num(cure - early_cure) * (1 - ahead) / (4**exponent - 1)
    # The owner has one training set, and would get one more. Each is luckier or less so.
    luck = _LUCK * _standard_error(given)
    relabel_luck = luck * min(1, 2 * math.sqrt(np.mean(world.true != labels)))
    level = _interval(sign * (given - rest), _CURVE_DOUBT * rest[0], luck)
    perfect = score(world.true, as_targets(world.true, trials.task.n_classes), tested)
    return {
        "risk": Estimate(*(sign * perfect if sign * x < perfect else x for x in level)),
        "relabel": _interval(relabel, doubt * relabel[0], gap, relabel_luck),
        "checked": _interval(partial, doubt * partial[0], gap),
        "double_data": _interval(double, _CURVE_DOUBT * double[0], luck),
        "regularise": _interval(cure, _REMEDY_DOUBT * cure[0], luck),
    }


def _standard_error(values: np.ndarray) -> float:
    return math.sqrt((len(values) - 2) * np.var(values[1:]))


def _interval(values: np.ndarray, *doubts: float) -> Estimate:
    if len(values) < 3 or not np.isfinite(values).all():
        return UNKNOWN
    margin = special.stdtrit(len(values) - 2, _TAIL) * math.hypot(_standard_error(values), *doubts)
    return Estimate(*map(float, values[0] + np.array([0, -margin, margin])))


def _spanning(estimates: list[Estimate], name: str, basis: str) -> Estimate:
    """One estimate from those of several worlds. A bound's are the worst case and no errors."""
    values, lows, highs = np.array(estimates).T
    if basis == "bound" and name in ("relabel", "checked"):
        return Estimate(float(highs.max()), float(lows.min()), float(highs.max()))
    value = values[-1] if basis == "bound" else values[:2].mean()  # the others are extremes
    return Estimate(float(value), float(lows.min()), float(highs.max()))


def _losses(true: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return (true - labels) ** 2 if labels.dtype.kind == "f" else 1.0 * (true != labels)


def _audited_rate(world: World, pool: Pool, blocks: np.ndarray) -> tuple[Estimate, float]:
    """The error rate, with a gamma interval since errors are few, and its relative error."""
    known = ~np.isnan(pool.audited)
    found, expected = _losses(pool.audited, pool.labels), _losses(world.draws, pool.labels).mean(0)
    subsets = [blocks >= 0, *(blocks != k for k in np.unique(blocks))]
    values = np.array(
        [
            expected[x].mean() + (found - expected)[x & known].sum() / max(1, (x & known).sum())
            for x in subsets
        ]
    )
    value = max(values[0], found[known].sum() / len(known))
    error = _standard_error(values) * math.sqrt(unchecked := 1 - known.mean())
    if not value or not error:
        unseen = 1 - (1 - _TAIL) ** (1 / known.sum()) if pool.labels.dtype.kind != "f" else 0
        return Estimate(float(value), float(value), float(value + unseen * unchecked)), 0.0
    shape, scale = (value / error) ** 2, error**2 / value
    low, high = scale * special.gammaincinv([shape, shape + 1], [1 - _TAIL, _TAIL])
    high = high if pool.labels.dtype.kind == "f" else min(high, 1)
    return Estimate(float(value), float(low), float(high)), min(error / value, 1)


def _bound(opinion: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The held-out risk, and its upper limit. That bounds the errors that no model can predict."""
    losses = _losses(opinion if opinion.ndim == 1 else opinion.argmax(axis=1), labels)
    high = losses.mean() + special.ndtri(_TAIL) * losses.std(ddof=1) / math.sqrt(len(losses))
    if opinion.ndim == 1:
        return float(losses.mean()), float(high)
    high = np.clip(high, 1 - (1 - _TAIL) ** (1 / len(labels)), 1 - 1 / opinion.shape[1])
    return float(min(losses.mean(), high)), float(high)


def _disagreement(opinion: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if opinion.ndim == 1:
        return np.abs(labels - opinion)
    return -opinion[np.arange(len(labels)), labels]


def _most_suspect(suspicion: np.ndarray, opinion: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.lexsort([-_disagreement(opinion, labels), -suspicion])


def _audit_size(rate: float, labels: np.ndarray) -> int:
    if labels.dtype.kind == "f":
        return _REGRESSION_AUDIT
    count = min(rate, 0.5) * (1 - min(rate, 0.5)) * (special.ndtri(_TAIL) / _AUDIT_MARGIN) ** 2
    return 100 * max(1, math.ceil(count / 100))


def _places(pool: Pool, rows: np.ndarray) -> dict[str, list[Any]]:
    return {name: places[rows].tolist() for name, places in pool.places.items()}


def _remarks(basis: str, opinion: np.ndarray, pool: Pool, rate: Estimate, bound: float) -> Any:
    known = ~np.isnan(pool.audited)
    if basis == "rate" and rate.value > bound:
        yield (
            "The labels are easier to predict than random errors at the given rate would allow. "
            "The rate may be too high, or the errors follow a pattern that only an audit can show."
        )
    if basis == "audit" and not known.all():
        from scipy.stats import mannwhitneyu

        doubts = _disagreement(opinion, pool.labels)
        if mannwhitneyu(doubts[known], doubts[~known]).pvalue < 1e-4:
            yield (
                "The audited rows do not look like a random sample, so the intervals may not hold."
            )
