"""Which further run would remove the most doubt about the regime."""

from typing import NamedTuple

import numpy as np
from scipy import special

from . import laws
from .model import CURVES, Posterior, fitted_prior, law_odds, weigh

_DRAWS = 12  # for each kind of learner
_UNLIKELY = 1e-3
_RECENT_SIZES = 6


class Run(NamedTuple):
    """Cells that might be added to a profile."""

    sizes: tuple[int, ...] = ()  # none means those that it has
    precision: float = 1.0  # beside that of the cells so far: 3 for three times as many seeds


def information(posterior: Posterior, run: Run) -> float:
    """The share of the regimes' entropy that the run is expected to remove.

    The model draws outcomes of the run, and is updated on each.
    """
    beliefs, generator = posterior.beliefs, np.random.default_rng(0)
    kinds = np.repeat(np.flatnonzero(beliefs.kinds > _UNLIKELY), _DRAWS)
    news = np.zeros((len(kinds), *posterior.evidence.laws.shape))
    for name, fit in posterior.fits.items():
        sizes = np.array(run.sizes) if run.sizes else fit.curve.sizes[-_RECENT_SIZES:]
        mean, covariance = fit.at(sizes)
        factor = np.linalg.cholesky(covariance + fit.curve.covariance(sizes) / run.precision)
        odds = beliefs.laws[CURVES.index(name), kinds]
        drawn = np.argmax(odds + generator.gumbel(size=(len(kinds), len(laws.FATE))), axis=1)
        luck = np.einsum("dij,dj->di", factor[drawn], generator.normal(size=mean[drawn].shape))
        surprise = np.linalg.solve(factor, (mean[drawn] + luck).T - mean[:, :, None])
        log_width = np.log(factor.diagonal(axis1=1, axis2=2)).sum(axis=1)
        news[:, CURVES.index(name)] = -np.sum(surprise**2, axis=1).T / 2 - log_width

    prior, evidence = fitted_prior(), posterior.evidence
    odds = law_odds(prior, evidence)
    later = [weigh(prior, evidence._replace(laws=evidence.laws + x), odds).regimes for x in news]
    # Both entropies come from the same draws, so that their luck cancels.
    weights = beliefs.kinds[kinds]
    before = special.entr(np.average(later, axis=0, weights=weights)).sum()
    return float(1 - np.average(special.entr(later).sum(axis=1), weights=weights) / before)
