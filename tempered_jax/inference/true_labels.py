"""What each row's true label may be, given its label and what other rows say of it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import optimize, sparse, special

from ..procedures import from_sklearn
from .refits import FOLDS, Refits

_MOST_FEATURES = 128
_WEIGHT_SPREAD, _PAIR_SPREAD = 5.0, 1.5  # of the logit's Gaussian priors
_DONORS = 15

type Sampler = Callable[[np.ndarray], np.ndarray]
"""From uniform numbers over (draw, row) to labels."""


def panel_scores(refits: Refits) -> list[np.ndarray]:
    """Held-out scores of a linear model, a kernel machine and a forest. None if x is no numbers."""
    from sklearn import decomposition, ensemble, kernel_approximation, linear_model, pipeline

    rows = np.arange(len(refits.pool.labels))
    x = refits.pool.inputs(rows, rows[:1])[0]
    if x.dtype.kind not in "biuf":
        return []
    x = x if sparse.issparse(x) else x.reshape(len(rows), -1)
    if x.shape[1] > 2 * _MOST_FEATURES:
        reduction = decomposition.TruncatedSVD(min(_MOST_FEATURES, len(rows)), random_state=0)
        x = reduction.fit_transform(x if sparse.issparse(x) else np.nan_to_num(x))
    x = np.ma.masked_invalid(x.toarray() if sparse.issparse(x) else x).astype(float)
    x = (x - x.mean(axis=0)).filled(0)
    if not (x := x[:, np.ptp(x, axis=0) > 0]).size:
        return []
    spread = x.std(axis=0)
    x /= spread if spread.max() > 10 * spread.min() else spread.mean()  # unlike units, or alike

    features = kernel_approximation.Nystroem(gamma=0.5 / x.var(axis=0).sum(), n_components=600)
    forest = {"n_estimators": min(50, 10 + len(x) // 20), "min_samples_leaf": 3, "max_samples": 0.7}
    panel = [pipeline.make_pipeline(features, linear_model.Ridge(0.3))]
    if refits.task.n_classes:
        panel += [linear_model.LogisticRegression(), ensemble.RandomForestClassifier(**forest)]
    else:
        panel += [linear_model.Ridge(), ensemble.RandomForestRegressor(**forest, max_features=0.4)]
    plain = dataclasses.replace(
        refits,
        task=dataclasses.replace(refits.task, columns=None, labels=()),
        pool=refits.pool._replace(inputs=lambda train, test: (x[train], x[test])),
        repeats=refits.repeats[:1],
    )
    return [plain.predict(from_sklearn(each), refits.pool.labels)[0, 0] for each in panel]


def consensus(scores: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """The blend of held-out scores that best predicts the labels: chances, or a mean."""
    if scores[0].ndim == 1:
        # A wild prediction would otherwise decide its model's weight.
        columns = np.clip(np.column_stack(scores), labels.min(), labels.max())
        columns -= columns.mean(axis=0)
        return labels.mean() + columns @ optimize.nnls(columns, labels - labels.mean())[0]
    shapes = [(each / (each.std() or 1), np.log(each.clip(0.01))) for each in scores]
    features, same = np.stack(sum(shapes, ()), axis=2), np.zeros_like(labels)
    return _logit(features, same, labels)(features, same)


def conditional(
    opinion: np.ndarray, given: np.ndarray, target: np.ndarray, known: np.ndarray
) -> Sampler:
    """One label of each row given its other, as learnt on the `known` rows.

    `opinion` is the consensus. It tells the hard rows from the easy ones.
    """
    if opinion.ndim == 1:
        return _hot_deck(opinion, given, target, known)
    same, log = np.eye(opinion.shape[1])[given], np.log(opinion + 1e-3)
    features = np.stack([same, log, opinion, same * log, same * opinion.max(1)[:, None]], axis=2)
    return _choosing(_logit(features[known], given[known], target[known])(features, given))


def from_audit(opinion: np.ndarray, labels: np.ndarray, audited: np.ndarray) -> Sampler:
    """No audited row has a say in its own draws, so those rows can test them."""
    known = np.flatnonzero(~np.isnan(audited))
    if np.array_equal(audited[known], labels[known]):
        return as_given(labels)
    true = np.nan_to_num(audited).astype(labels.dtype)
    parts = [known[k::FOLDS] for k in range(FOLDS)]
    whole = conditional(opinion, labels, true, known)
    others = [conditional(opinion, labels, true, np.setdiff1d(known, part)) for part in parts]

    def sample(uniforms: np.ndarray) -> np.ndarray:
        drawn = whole(uniforms)
        for part, sampler in zip(parts, others, strict=True):
            drawn[:, part] = sampler(uniforms)[:, part]
        return drawn

    return sample


def from_rate(opinion: np.ndarray, labels: np.ndarray, rate: float) -> list[Sampler]:
    """A rate does not say where the errors are: anywhere, on the hard rows, or in one class."""
    if not rate:
        return [as_given(labels)]
    if opinion.ndim == 1:
        residuals = labels - opinion
        share = rate / max(rate, np.mean(residuals**2))
        centre, spread = labels - share * residuals, np.sqrt(rate * (1 - share))
        return [lambda uniforms: centre + spread * special.ndtri(uniforms)]
    same = np.eye(opinion.shape[1])[labels]

    def with_that_rate(log: np.ndarray) -> Sampler:
        def chances(trust: float) -> np.ndarray:
            return special.softmax(log + trust * same, axis=1)

        trust = optimize.brentq(lambda t: 1 - (chances(t) * same).sum(1).mean() - rate, -50, 800)
        return _choosing(chances(trust))

    before_flips = (opinion - rate / (opinion.shape[1] - 1)).clip(0) + 0.02 * opinion + 1e-6
    log = np.log(opinion + 1e-6)
    accounts = [np.log(before_flips), 0.6 * log]
    for k in range(2 * (opinion.shape[1] == 2)):
        if np.mean(labels == k) > rate:
            accounts.append(log + 100 * same * (labels != k)[:, None])
    return list(map(with_that_rate, accounts))


def as_given(labels: np.ndarray) -> Sampler:
    return lambda uniforms: np.tile(labels, (len(uniforms), 1))


def _choosing(chances: np.ndarray) -> Sampler:
    steps = chances.cumsum(axis=1)[:, :-1]
    return lambda uniforms: np.array([(steps < each[:, None]).sum(axis=1) for each in uniforms])


def _logit(features: np.ndarray, given: np.ndarray, target: np.ndarray) -> Callable[..., Any]:
    """A conditional logit on features over (row, class), with a term for each pair of classes."""
    _, classes, count = features.shape
    wanted, groups = np.eye(classes)[target], np.eye(classes)[given]
    precision = np.repeat([_WEIGHT_SPREAD**-2, _PAIR_SPREAD**-2], [count, classes**2])

    def log_chances(weights: np.ndarray, features: np.ndarray, given: np.ndarray) -> np.ndarray:
        pairs = weights[count:].reshape(classes, classes)
        return special.log_softmax(features @ weights[:count] + pairs[given], axis=1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log = log_chances(weights, features, given)
        misfit = np.exp(log) - wanted
        slope = np.append(np.tensordot(misfit, features), groups.T @ misfit)
        return precision @ weights**2 / 2 - np.sum(log * wanted), slope + precision * weights

    best = optimize.minimize(loss, 0 * precision, jac=True, method="L-BFGS-B").x
    return lambda features, given: np.exp(log_chances(best, features, given))


def _hot_deck(
    mean: np.ndarray, given: np.ndarray, target: np.ndarray, known: np.ndarray
) -> Sampler:
    """Each row borrows the change of a known row like it. That suits rare gross errors too."""
    from scipy.spatial import KDTree

    place = np.column_stack([given - mean, mean - mean.mean()])
    place /= np.maximum(place.std(axis=0), 1e-300) * [1, 3]  # the residual matters most
    changes = target[known] - given[known]
    design = np.column_stack([place[known], np.ones(len(known))])[changes != 0]
    slope = np.zeros(2)
    if len(design) >= _DONORS:
        slope = np.linalg.lstsq(design, changes[changes != 0])[0][:2]
    donors = KDTree(place[known]).query(place, min(_DONORS, len(known)))[1]

    def sample(uniforms: np.ndarray) -> np.ndarray:
        chosen = donors[np.arange(len(given)), (uniforms * donors.shape[1]).astype(int)]
        shift = (place - place[known][chosen]) @ slope
        return given + np.where(changes[chosen] != 0, changes[chosen] + shift, 0)

    return sample
