"""The risk at sizes beyond a profile's: the baseline and the cost of noise, each by its trend.

The baseline is the risk without added noise.
"""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr
from jaxtyping import ArrayLike, Float

from .. import spectra, theory
from .._checks import BySize, at_size, check_count, check_number
from ..kernels import Kernel, as_kernel
from ..kernels.kernel import GramFunction
from . import trends
from .cells import checked_profile, usable_cells
from .estimates import CONFIDENCE

_LARGEST_RISK = 1e100  # stands in for infinity, and its inverse for 0
_USUAL_TEST_SIZE = 2000
FEWEST_SIZES = 3
NARROWEST_SPAN = 2
FARTHEST_REACH = 1000
_DRAWS = 4000
_PRECISION = 1e-12
_LARGEST_LOG = 700
# This share of the baseline risk is left in the cost of noise, which keeps that clear of 0.
_OVERLAP = 0.05


def forecast(profile: xr.Dataset, sizes: Sequence[int]) -> xr.Dataset:
    """Predict the test risk at other sizes, for each noise level of a profile.

    It needs three sizes or more, and is at its best with six or so, five seeds and the noise level
    0. docs/forecast.md gives the method, and how well it has done at 8 times the largest size.

    Returns:
        A dataset over ("noise", "n"). `test_risk` is the median forecast of what as many new seeds
        would measure on average, and `lower` and `upper` bound its 90% interval. A noise level
        with too few usable cells is NaN, and `reason` says why.
    """
    profile = checked_profile(profile).sortby(["noise", "n"])
    measured = profile["n"].values
    wanted = np.array(sorted({check_count("Each of sizes", n) for n in np.ravel(sizes)}))
    _check_sizes(wanted, measured)

    levels = _read_levels(profile)
    sound = [measured[_has_values(level.risk)] for level in levels]
    if not any(map(_shows_trend, sound)):
        raise ValueError(
            f"profile has usable cells at too few sizes: a forecast needs {FEWEST_SIZES}. "
            'Fix what profile["reason"] names, or run smaller sizes.'
        )
    shares = [0.5, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    quantiles = [
        np.quantile(draws, shares, axis=1).clip(*level.bounds)
        for level, draws in zip(levels, _draw_risks(levels, measured, wanted), strict=True)
    ]
    table = np.stack(quantiles, axis=1)
    table[table < levels[0].resolution] = 0  # not one wrong answer in all the test sets
    columns = zip(("test_risk", "lower", "upper"), table, strict=True)
    result = xr.Dataset(
        {name: (("noise", "n"), values) for name, values in columns},
        {"noise": profile["noise"].values, "n": wanted},
        {key: profile.attrs[key] for key in ("procedure", "task", "loss") if key in profile.attrs},
    )
    reasons = np.array([_reason(usable, measured) for usable in sound], object)
    return result.assign_coords(reason=("noise", reasons)).assign_attrs(confidence=CONFIDENCE)


def with_kernel_theory(
    profile: xr.Dataset, kernel: Kernel | GramFunction, x: ArrayLike, ridge: BySize[float] = 0.0
) -> xr.Dataset:
    """A kernel regression's profile, with Eq. 4's curve added as `theory_risk`.

    The curve is the measured baseline risk plus (E₀ − 1) · noise, with E₀ from `spectra.from_data`.
    So the theory prices the noise, from the inputs alone. It is NaN at a size that the sample does
    not resolve. `kernel` and `ridge` are the procedure's, and `x` holds inputs as it saw them.
    """
    profile = checked_profile(profile)
    if "n_classes" in profile.attrs or profile.attrs.get("noise_model", "default") != "default":
        raise ValueError("profile must be of a regression with the default noise, as Eq. 4 is.")
    if 0 not in profile["noise"]:
        raise ValueError(
            "profile needs the noise level 0, to give the risk without added noise. Add it."
        )
    kernel, sizes = as_kernel(kernel), profile["n"].values.tolist()
    fixed = None if kernel.varies_with_size else spectra.from_data(kernel, x)
    gains = xr.full_like(profile["n"], np.nan, float)
    for i, n in enumerate(sizes):
        check_number("ridge", value := at_size(ridge, n), at_least=0)
        spectrum = fixed or spectra.from_data(kernel.at(n), x)
        with contextlib.suppress(ValueError):  # this n is not resolved
            gains[i] = theory.predict(spectrum, n, ridge=value).variance
    baseline = _usable_risk(profile).sel(noise=0, drop=True).mean("seed")
    cost = (profile["noise"] * gains).where(profile["noise"] > 0, 0)
    return profile.assign(theory_risk=cost + baseline)


def _check_sizes(wanted: np.ndarray, measured: np.ndarray) -> None:
    if not _shows_trend(measured):
        raise ValueError(
            f"profile has the sizes {', '.join(map(str, measured))}, too few or too close together "
            f"for a forecast. Run at least {FEWEST_SIZES}, the largest {NARROWEST_SPAN} times the "
            "smallest or more."
        )
    if not len(wanted):
        raise ValueError("sizes must hold at least one size.")
    least, most = measured[0], FARTHEST_REACH * measured[-1]
    if wanted[0] < least or wanted[-1] > most:
        raise ValueError(
            f"sizes must lie between {least:,}, the smallest measured, and {most:,}, which is "
            f"{FARTHEST_REACH:,} times the largest. Measure nearer to the sizes that you need."
        )


def _shows_trend(sizes: np.ndarray) -> bool:
    return len(sizes) >= FEWEST_SIZES and sizes[-1] >= NARROWEST_SPAN * sizes[0]


def _reason(usable: np.ndarray, measured: np.ndarray) -> str:
    if not _shows_trend(usable):
        return "Too few sizes have usable cells for a forecast."
    if usable[-1] < measured[-1]:
        return (
            f"The cells past n = {usable[-1]:,} are not usable, so the forecast rests on the sizes "
            "up to it. Larger fits may fail in the same way."
        )
    return ""


def _draw_risks(
    levels: list[trends.Level], measured: np.ndarray, wanted: np.ndarray
) -> Iterator[np.ndarray]:
    """For each level, draws over (size, draw). They are NaN if it shows no trend."""
    first, *others = levels

    def draw(values: np.ndarray, prior: list[trends.Family], stream: int) -> np.ndarray:
        usable = _has_values(values)
        if not _shows_trend(measured[usable]):
            return np.full((len(wanted), _DRAWS), np.nan)
        last, rng = np.abs(values[usable][-1]), np.random.default_rng(stream)
        if not np.nanmax(last):  # no error was seen, which bounds the risk by the rule of three
            return np.tile(rng.exponential(first.resolution, _DRAWS), (len(wanted), 1))
        least = first.resolution / 2 or _PRECISION * (np.nanmedian(last) or np.nanmax(last))
        entire = trends.summarise(measured[usable], values[usable], least)
        logs = trends.draw_logs(curve := trends.past_peak(entire), wanted, prior, rng, _DRAWS)
        if len(curve.sizes) < len(entire.sizes):
            early = wanted < curve.sizes[0]
            logs[early] = trends.draw_between(entire, wanted[early], rng, _DRAWS)
        return np.exp(np.minimum(logs, _LARGEST_LOG))

    whole = trends.for_whole_risk()
    prior = trends.for_baseline(measured, first, levels[-1]) if first.noise == 0 else whole
    baseline = draw(first.risk, prior, stream=0)
    yield baseline
    for level in others:
        paired, alone = (measured[_has_values(values)] for values in (level.cost, level.risk))
        if _shows_trend(paired) and paired[-1] == alone[-1] and np.nansum(_latest(level.risk)):
            cost = level.cost + _OVERLAP * level.baseline_share * first.risk
            costs = draw(cost, trends.for_cost(measured, first, level), stream=1)
            yield (1 - _OVERLAP) * level.baseline_share * baseline + costs
        else:
            yield draw(level.risk, whole, stream=0)


def _usable_risk(profile: xr.Dataset) -> xr.DataArray:
    """The test risk, within what can be squared and logged, and NaN in unusable cells."""
    risk = profile["test_risk"].clip(max=_LARGEST_RISK)
    risk = risk * (abs(risk) > 1 / _LARGEST_RISK)
    return risk.where(usable_cells(profile)).transpose("noise", "n", "seed")


def _read_levels(profile: xr.Dataset) -> list[trends.Level]:
    """`profile` is sorted by noise and n."""
    risk, noise = _usable_risk(profile).values, profile["noise"].values.astype(float)
    if (risk < 0).any():
        raise ValueError("profile has a negative test_risk, which no error can be.")

    def beside_risk(name: str) -> np.ndarray:
        if name not in profile:
            return np.full_like(risk, np.nan)
        values = profile[name].clip(max=_LARGEST_RISK).transpose("noise", "n", "seed").values
        return np.where(np.isnan(risk), np.nan, values)

    n_classes = profile.attrs.get("n_classes")
    chance = np.inf if n_classes is None else 1 - 1 / int(n_classes)
    amount = asked = noise[:, None, None]
    if profile.attrs.get("noise_model") == "default" and "realised_noise" in profile:
        amount = beside_risk("realised_noise")

    def baseline_share(changed: np.ndarray) -> np.ndarray:
        # With a share p of labels changed, 1-NN errs at the rate p + (1 − p/chance) · baseline.
        return np.maximum(1 - changed / chance, 0)

    def added(values: np.ndarray) -> np.ndarray:
        baseline = values[0] if noise[0] == 0 else np.nan
        # Small samples get more or less noise than was asked for, and the cost follows suit.
        return (
            (values - baseline_share(amount) * baseline)
            * asked
            / np.where(amount > 0, amount, np.nan)
        )

    train_risk, score_variance = beside_risk("train_risk"), beside_risk("score_variance")
    cost, train_cost, least = added(risk), added(train_risk), profile.attrs.get("bayes_risk", 0.0)
    answers = profile.attrs.get("test_size", _USUAL_TEST_SIZE) * risk.shape[2]
    return [
        trends.Level(
            noise[i],
            risk[i],
            train_risk[i],
            baseline_share(noise)[i],
            cost[i],
            train_cost[i],
            softness=None if n_classes is None else _softness(risk[i], score_variance[i], chance),
            bounds=(least, np.inf if n_classes is None else _worst_rate(risk[i], noise[i], chance)),
            resolution=0.0 if n_classes is None else 1 / answers,
        )
        for i in range(len(noise))
    ]


def _softness(risk: np.ndarray, score_variance: np.ndarray, chance: float) -> float:
    """How far the scores' variance is below that of one-hot scores with the same error rate."""
    rate = _latest(risk)
    hard, seen = np.nansum(rate * (2 - rate / chance)), np.nansum(_latest(score_variance))
    return 1 - seen / hard if 0 < seen < hard else 0.0


def _worst_rate(risk: np.ndarray, noise: float, chance: float) -> float:
    """More data takes an error rate past chance only if the labels themselves are past it."""
    return 1.0 if noise >= chance else np.nanmax(_latest(risk), initial=chance)


def _latest(values: Float[np.ndarray, "n seed"]) -> np.ndarray:
    """The values at the largest size that has any."""
    return values[_has_values(values)][-1:]


def _has_values(values: Float[np.ndarray, "n seed"]) -> np.ndarray:
    return ~np.isnan(values).all(axis=1)
