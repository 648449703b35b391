"""One model of a profile's curves, which gives the verdict, the limit and the forecast.

A learner is of one of a few kinds. Its kind sets the odds of each law for each curve, so all the
curves speak to the kind, and the kind to the regime. docs/verdict.md gives the whole method.
"""

import dataclasses
import functools
import json
import math
from importlib import resources
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import special

from .._precision import array_module
from . import laws
from .curves import Reading, mean_of

REGIMES: tuple[str, ...] = "benign", "tempered", "catastrophic"
# Each kind's regime, and the fates that it allows its cost and the noise that it fits.
KINDS = {
    "parametric": ("benign", "decay", "decay"),
    "regularised": ("benign", "decay", "decay"),
    "spiky": ("benign", "decay", "plateau"),
    "interpolating": ("tempered", "plateau", "plateau"),
    "local": ("tempered", "plateau", "plateau"),
    "biased by noise": ("tempered", "plateau", "decay"),
    "explosive": ("catastrophic", "growth", "plateau growth"),
    "heavy-tailed": ("catastrophic", "plateau growth", "plateau growth"),
}
CURVES = "cost", "fitted", "scores", "excess", "baseline"
WITNESSES = 3  # the first so many curves have no units, and bear on the kind
NEVER_SURE = 0.003  # for each regime: any curve may turn beyond the sizes that were run
REGIME_OF = np.array([[regime == kind[0] for regime in REGIMES] for kind in KINDS.values()], float)
_IS_HEAVY = np.array([name == "heavy-tailed" for name in KINDS])
_ALLOWED = np.ones((len(CURVES), len(KINDS), len(laws.ASYMPTOTES)), bool)
_ALLOWED[:2] = [
    [[law[0] in kind[column] for law in laws.ASYMPTOTES] for kind in KINDS.values()]
    for column in (1, 2)
]
_IMPOSSIBLE = -1e9
_LOG_NEGLIGIBLE = math.log(0.01)
_LEAST_LEVEL_SCALE = 0.7  # so that no level is ruled out because the tuning cases lacked it
_LEAST_LEAD = 0.03  # one guesser in twenty has a lead that is significant, but not one this large
_DRAWS = 4000
_DRIFT = 0.05  # in a forecast's exponent, which no law foresees: set for coverage in tuning
_GUESS_TOLERANCE = 0.03


class Prior(NamedTuple):
    """Log odds and scales, which `python -m benchmarks.calibration.prior` fits."""

    kind: Float[np.ndarray, " kind"]
    asymptote: Float[np.ndarray, "curve kind _"]
    amplitude: Float[np.ndarray, "curve kind _"]
    shape: Float[np.ndarray, "curve kind _"]
    roughness: Float[np.ndarray, "curve kind _"]
    level: Float[np.ndarray, "witness kind"]  # the centre of a Student's t, in the logarithm
    log_level_scale: Float[np.ndarray, "witness kind"]
    weight: Float[np.ndarray, " witness"]  # the curves are not independent, so each counts less
    heavy_tail: Float[np.ndarray, ""]
    bias_matters: Float[np.ndarray, " 2"]
    guesses: Float[np.ndarray, ""]


@functools.cache
def fitted_prior() -> Prior:
    numbers = json.loads(resources.files(__package__).joinpath("prior.json").read_text("utf-8"))
    return Prior(**{name: np.array(values) for name, values in numbers.items()})


class Evidence(NamedTuple):
    """All that the prior has to weigh. A curve that the profile lacks has the evidence 0."""

    laws: Float[np.ndarray, "curve law"]
    levels: Float[np.ndarray, "witness law"]
    level_errors: Float[np.ndarray, "witness law"]
    is_seen: np.ndarray
    scatter: float  # of the cost's logarithm between seeds
    bias_share: float  # of the excess risk, or 0 if the Bayes risk is unknown
    ignores_data: float  # the probability that it does no better than a constant, if that is odd
    guessing: float  # the log likelihood that a classifier only guesses


class Beliefs(NamedTuple):
    regimes: Float[np.ndarray, " regime"]
    kinds: Float[np.ndarray, " kind"]
    laws: Float[np.ndarray, "curve kind law"]  # log probabilities, given the kind
    likelihood: Float[np.ndarray, "curve kind"]
    underfits: float  # the probability that the baseline stays above the best risk
    guesses: float


def law_odds(prior: Prior, evidence: Evidence) -> Float[np.ndarray, "curve kind law"]:
    """The log odds of each law and of its level, before the curve's shape is weighed."""
    xp = array_module()
    factors = xp.where(_ALLOWED, prior.asymptote, _IMPOSSIBLE), *prior[2:5]
    odds = xp.zeros((len(CURVES), len(KINDS), 1))
    for factor in factors:
        odds = odds[..., None] + (factor - log_sum(factor)[..., None])[:, :, None]
        odds = odds.reshape(len(CURVES), len(KINDS), -1)

    variance = _LEAST_LEVEL_SCALE**2 + xp.exp(2 * prior.log_level_scale)[..., None]
    variance = variance + evidence.level_errors[:, None] ** 2
    distance = (evidence.levels[:, None] - prior.level[..., None]) ** 2 / variance
    student = -xp.log(variance) / 2 - 2.5 * xp.log1p(distance / 4)
    student = evidence.is_seen[:WITNESSES, None, None] * student
    return odds + xp.pad(student, [(0, 2), (0, 0), (0, 0)])


def weigh(prior: Prior, evidence: Evidence, odds: Any = None) -> Beliefs:
    """Bayes's rule. It is pure, so that the prior can be fitted by its gradient."""
    xp = array_module()
    joint = (law_odds(prior, evidence) if odds is None else odds) + evidence.laws[:, None]
    likelihood = log_sum(joint)
    given_kind = joint - likelihood[..., None]

    kinds = prior.kind + _sigmoid(prior.weight) @ likelihood[:WITNESSES]
    kinds += _IS_HEAVY * prior.heavy_tail * evidence.scatter
    # Far out in Student's tails the widest wins, which would make a cost of 0 a catastrophe.
    kinds -= REGIME_OF[:, 2] * xp.maximum(_LOG_NEGLIGIBLE - evidence.levels[0].mean(), 0)
    kinds = xp.exp(kinds - log_sum(kinds))

    # A loss with a dead zone stalls only without noise, so a small floor may not last under it.
    matters = prior.bias_matters[0] + prior.bias_matters[1] * xp.log(evidence.bias_share + 1e-30)
    benign = (kinds + 1e-9) * REGIME_OF[:, 0]
    stalls = benign @ xp.exp(given_kind[CURVES.index("excess")]) @ (laws.FATE > 0) / benign.sum()
    underfits = stalls * _sigmoid(matters) + evidence.ignores_data / 2
    guesses = _sigmoid(prior.guesses + evidence.guessing)
    regimes = kinds @ REGIME_OF
    regimes += underfits * regimes[0] * xp.array([-1, 1, 0])
    regimes += guesses * (xp.array([0, 0, 1]) - regimes)
    regimes += NEVER_SURE * (1 - 3 * regimes)
    return Beliefs(regimes, kinds, given_kind, likelihood, underfits, guesses)


def log_sum(logs: Any) -> Any:
    """Over the last axis."""
    xp, top = array_module(), logs.max(axis=-1)
    return top + xp.log(xp.exp(logs - top[..., None]).sum(axis=-1))


def _sigmoid(x: Any) -> Any:
    return (1 + array_module().tanh(x / 2)) / 2


@dataclasses.dataclass(frozen=True)
class Posterior:
    """The model, conditioned on one reading of a profile."""

    reading: Reading
    curves: dict[str, laws.Curve]
    fits: dict[str, laws.Fitted]  # of each curve's recent sizes
    evidence: Evidence
    floor: float  # under the baseline's loss: what the curve "baseline" is measured from

    @classmethod
    def of(cls, reading: Reading) -> Self:
        r, curves, floor = reading, {}, _floor(reading)
        if len(r.levels) > r.has_baseline:
            curves = {"cost": r.cost_curve(), "fitted": r.fitted_curve(), "scores": r.score_curve()}
        if r.bayes_risk is not None:
            curves["excess"] = r.baseline_curve(r.bayes_risk)
        curves["baseline"] = r.baseline_curve(floor)
        seen = {name: curve for name, curve in curves.items() if curve is not None}
        fits = {name: laws.fit(laws.recent(curve)) for name, curve in seen.items()}

        found = np.zeros((3, len(CURVES), len(laws.FATE)))
        for name, fit in fits.items():
            found[:, CURVES.index(name)] = fit.log_evidence, *fit.marginal(fit.curve.sizes[-1])
        signs = _signs(r) if "cost" in fits else (0, 0, 0, _IMPOSSIBLE)
        is_seen = np.array([name in fits for name in CURVES])
        evidence = Evidence(found[0], found[1, :WITNESSES], found[2, :WITNESSES], is_seen, *signs)
        return cls(reading, seen, fits, evidence, floor)

    @functools.cached_property
    def beliefs(self) -> Beliefs:
        return weigh(fitted_prior(), self.evidence)

    def weights(self, curve: str, kinds: np.ndarray | None = None) -> Float[np.ndarray, " law"]:
        kinds = self.beliefs.kinds if kinds is None else kinds
        return kinds @ np.exp(self.beliefs.laws[CURVES.index(curve)])

    def draw(self, curve: str, size: float, kinds: np.ndarray | None = None) -> np.ndarray:
        """What as many new seeds might measure of a curve at one size."""
        fit, whole = self.fits[curve], self.curves[curve]
        mean, error = fit.marginal(size)
        own = np.sqrt(whole.covariance(np.array([size]))[0])
        if size < fit.curve.sizes[0]:  # before those, the measurements are joined
            joined = np.interp(np.log(size), np.log(whole.sizes), np.log(whole.scale))
            mean, error = np.full_like(mean, joined), np.full_like(error, own)
        ahead = max(math.log(size / whole.sizes[-1]), 0)
        error = np.sqrt(error**2 + own**2 + (_DRIFT * ahead) ** 2)
        logs = mixture(self.weights(curve, kinds), mean, error, stream=CURVES.index(curve))
        return np.exp(logs.clip(max=math.log(1e150)))

    def draw_baseline(self, size: float, kinds: np.ndarray | None = None) -> np.ndarray:
        """The baseline's loss. A floor that the training loss suggests may drift as well."""
        least, ahead = (
            self.reading.bayes_risk or 0,
            math.log(size / self.curves["baseline"].sizes[-1]),
        )
        drift = mixture(np.ones(1), np.zeros(1), np.array([_DRIFT * max(ahead, 0)]), len(CURVES))
        return least + (self.floor - least) * np.exp(drift) + self.draw("baseline", size, kinds)

    def trend(self, curve: str, sizes: np.ndarray) -> np.ndarray:
        """Draws of the exponent b in curve ∝ n^b, from the first of two sizes to the second."""
        mean, covariance = self.fits[curve].at(sizes)
        contrast = np.array([-1, 1]) / math.log(sizes[1] / sizes[0])
        error = np.sqrt((contrast @ covariance @ contrast).clip(0))
        return mixture(self.weights(curve), mean @ contrast, error)


def mixture(weights: np.ndarray, mean: np.ndarray, error: np.ndarray, stream: int = 0) -> Any:
    """Draws from a mixture of normals. They are stratified, and the same each time."""
    shares, order = (np.arange(_DRAWS) + 0.5) / _DRAWS, np.random.default_rng(stream).permutation
    chosen = order(np.searchsorted(np.cumsum(weights), shares * weights.sum()))
    return mean[chosen] + error[chosen] * special.ndtri(order(shares))


def _floor(reading: Reading) -> float:
    """The test loss stays above the training loss, and so above where that is heading."""
    least, (rows,) = reading.bayes_risk or 0.0, np.nonzero(~np.isnan(mean_of(reading.loss[0])))
    if not (reading.has_baseline and len(rows)):
        return least
    train, test = (mean_of(x[0])[rows] for x in (reading.train_loss, reading.loss))
    highest = train[-3:].max()
    heading = train[-1] * (train[-1] / highest) ** 4 if highest > 0 else 0  # k-NN's goes on falling
    return float(max(least, min(heading, 0.9 * test.min())))


def _signs(r: Reading) -> tuple[float, float, float, float]:
    """What the largest sizes show beside the curves: the last four fields of `Evidence`."""
    cost = r.cost()
    rows = np.flatnonzero(~np.isnan(cost).all(axis=1))
    cost, last = cost[rows[-4:]], rows[-1]
    scatter = 0.0 if (cost <= 0).any() else np.sqrt(np.nanvar(np.log(cost), axis=1).mean())

    bias_share, ignores_data, guessing = 0.0, 0.0, _IMPOSSIBLE
    clean, noisy = r.clean(r.loss)[last], r.noisy(r.loss)[last]
    if r.bayes_risk is not None:
        excess = [np.nanmean(loss) - r.bayes_risk for loss in (clean, noisy)]
        bias_share = np.clip(excess[0] / excess[1], 0, 1) if excess[1] > 0 else 0.0
    elif (beats := beats_constant(r, last)) is not None:
        ignores_data = 1 - beats
    if math.isfinite(r.chance):
        # The lead in accuracy over guessing, as a share of it, and as if the labels were clean.
        signal = np.maximum(1 - r.noisy(r.noise)[last] / r.chance, 0.1)
        lead, error = _mean_and_error((r.chance - r.noisy(r.risk)[last]) / (1 - r.chance) / signal)
        error = math.hypot(error, _GUESS_TOLERANCE)
        guessing = -((max(lead, 0) / error) ** 2) / 2 - math.log(error / _GUESS_TOLERANCE)
        guessing += math.log(r.chance / (1 - r.chance))  # a learner's lead may be anything to K − 1
    return min(scatter, 1.5), bias_share, ignores_data, guessing


def beats_constant(r: Reading, row: int) -> float | None:
    """The probability that the baseline does at one size. None if unknown, or if none could."""
    constant = r.constant_loss[0, row]
    if not (r.has_baseline and np.nansum(np.abs(constant))):
        return None
    lead, error = _mean_and_error(constant - _LEAST_LEAD * np.abs(constant) - r.loss[0, row])
    return float(special.ndtr(lead / error))


def _mean_and_error(values: np.ndarray) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    return values.mean(), max(values.std() / math.sqrt(max(len(values) - 1, 1)), 1e-100)
