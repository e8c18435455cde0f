"""A distance between rows whose weights are learned from the target.

The weights maximise the marginal likelihood of a Gaussian process with a Laplace kernel (automatic
relevance determination, Neal 1996), by stochastic gradients on small batches of rows. Every other
batch is a row with its nearest neighbours (Chen, Zheng, Al Kontar and Raskutti 2020), since rows
drawn at random are too far apart to show fine structure.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from hetmix._utils import FloatMatrix, FloatVector, IntVector

# What a coordinate holds, unless it indicates a level.
_VALUE = -1
_IS_MISSING = -2
# A label's commonest levels get a coordinate each, and a wide table's most important features.
_MAX_LEVELS = 32
_MAX_FEATURES = 100
# The length of a level's coordinate and of a missing value's, where a number has a spread of 1.
_LEVEL_LENGTH = 1.2
_MISSING_LENGTH = 1.5
# The weights start at this power of the features' relative importances, plus this floor.
_IMPORTANCE_POWER = 0.3
_IMPORTANCE_FLOOR = 0.02
# Added to squared distances, so that rounding near 0 leaves the kernel positive definite.
_SMOOTHING = 1e-4
# The noise is at least this share of the signal's variance.
_MIN_NOISE = 1e-3
_BATCH_ROWS = 256
# Adam's first step size, the share of it that is left at the end, its decay rates and its epsilon.
_STEP = 0.2
_LAST_SHARE = 0.3
_DECAYS = (0.7, 0.9)
_EPSILON = 0.3


@dataclass(frozen=True)
class LearnedMetric:
    """Coordinate c is `scales[c]` times a function of the feature `sources[c]`.

    That is the indicator of the level `kinds[c]`, or for a negative kind the number itself or the
    indicator of a missing one. The distance between rows is Euclidean in these coordinates.
    """

    sources: IntVector
    kinds: IntVector
    scales: FloatVector

    @classmethod
    def initial(
        cls, features: FloatMatrix, n_levels: IntVector, importances: FloatVector
    ) -> "LearnedMetric":
        """Weights that follow the importances, under which rows are about 1 apart."""
        weights = (importances / (importances.max() or 1) + _IMPORTANCE_FLOOR) ** _IMPORTANCE_POWER
        coordinates = []
        for index in np.sort(np.argsort(-weights, kind="stable")[:_MAX_FEATURES]):
            weight = weights[index]
            if n_levels[index] == 2:
                coordinates.append((index, 0, weight * _LEVEL_LENGTH * 2**0.5))
            elif n_levels[index]:
                levels = range(min(n_levels[index], _MAX_LEVELS))
                coordinates += [(index, level, weight * _LEVEL_LENGTH) for level in levels]
            else:
                coordinates.append((index, _VALUE, weight))
                if np.isnan(features[:, index]).any():
                    coordinates.append((index, _IS_MISSING, weight * _MISSING_LENGTH))
        metric = cls(*map(np.array, zip(*coordinates, strict=True)))
        spread = np.sqrt(2 * metric.points(features).var(0, np.float64).sum()) or 1
        return replace(metric, scales=metric.scales / spread)

    def points(self, features: FloatMatrix) -> FloatMatrix:
        """The rows' coordinates, in single precision."""
        values = features[:, self.sources]
        is_missing = np.isnan(values)
        indicators = np.where(self.kinds == _IS_MISSING, is_missing, values == self.kinds)
        cells = np.where((self.kinds == _VALUE) & ~is_missing, values, indicators)
        return np.ascontiguousarray(cells * self.scales.astype(np.float32))


@dataclass(frozen=True)
class NoiseModel:
    """The variance of a row's noise and of its group's shared effect, over that of the signal."""

    row: float
    group: float

    def covariance(self, precisions: FloatVector, groups: IntVector | None) -> FloatMatrix:
        covariance = np.diag((self.row / precisions).astype(np.float32))
        if groups is not None:
            covariance += np.float32(self.group) * (groups[:, None] == groups)
        return covariance


def distances(first: FloatMatrix, second: FloatMatrix) -> FloatMatrix:
    """The smoothed Euclidean distance between each row of `first` and each of `second`."""
    squares = first @ (-2 * second.T)
    squares += np.einsum("ij,ij->i", first, first)[:, None]
    squares += np.einsum("ij,ij->i", second, second) + _SMOOTHING
    np.maximum(squares, _SMOOTHING, out=squares)
    return np.asarray(np.sqrt(squares, out=squares))


def similarities(first: FloatMatrix, second: FloatMatrix) -> FloatMatrix:
    """The Laplace kernel, exp(-distance)."""
    negated = distances(first, second)
    np.negative(negated, out=negated)
    return np.asarray(np.exp(negated, out=negated))


def cholesky(covariance: FloatMatrix) -> FloatMatrix:
    """The lower factor, in single precision. If rounding prevents it, the diagonal is raised."""
    for jitter in _MIN_NOISE * 10.0 ** np.arange(6):
        factor, failure = lapack.spotrf(covariance.T, lower=True)
        if not failure:
            break
        covariance = covariance + np.float32(jitter) * np.eye(len(covariance), dtype=np.float32)
    return np.asarray(factor)


def learn_metric(
    start: LearnedMetric,
    features: FloatMatrix,
    values: FloatMatrix,
    precisions: FloatVector,
    groups: IntVector | None,
    *,
    noise_share: float,
    n_steps: int,
    seed: int,
) -> tuple[LearnedMetric, NoiseModel]:
    """The metric and the noise under which the centred `values` are likeliest.

    A row's noise has a variance in inverse proportion to its precision, and is first taken to be
    `noise_share` of the whole. Each log weight has a standard normal prior around its start, but
    their common scale is free.
    """
    random = np.random.default_rng(seed)
    points = start.points(features)
    points -= points.mean(0)
    owners = np.unique(start.sources, return_inverse=True)[1]
    spread = np.sqrt(np.mean(precisions @ values**2) / len(values)) or 1
    values = (values / spread).astype(np.float32)
    # The logs of the features' weights, and then of the signal's, rows' and groups' variances.
    logs = np.append(np.zeros(owners.max() + 1), np.log([1 - noise_share, noise_share, 0.1]))
    momentum = np.zeros(len(logs))
    square = np.zeros(len(logs))
    for step in range(n_steps):
        scales = np.exp(logs[owners]).astype(np.float32)
        batch = _batch(points, scales, random, is_local=step % 2 == 1)
        by_coordinate, by_variance = likelihood_gradient(
            points[batch] * scales,
            values[batch],
            precisions[batch],
            None if groups is None else groups[batch],
            np.exp(logs[-3:]),
        )
        prior = (logs[:-3] - logs[:-3].mean()) * len(batch) / len(points)
        gradient = np.append(np.bincount(owners, by_coordinate) - prior, by_variance)
        momentum += (1 - _DECAYS[0]) * (gradient - momentum)
        square += (1 - _DECAYS[1]) * (gradient**2 - square)
        size = _STEP * (1 - (1 - _LAST_SHARE) * step / n_steps)
        first, second = 1 - np.power(_DECAYS, step + 1)
        logs += size * momentum / first / (np.sqrt(square / second) + _EPSILON)
    row, group = np.exp(logs[-2:] - logs[-3]).tolist()
    metric = replace(start, scales=start.scales * np.exp(logs[owners]))
    return metric, NoiseModel(row + _MIN_NOISE, group)


def _batch(
    points: FloatMatrix, scales: FloatVector, random: np.random.Generator, *, is_local: bool
) -> IntVector:
    n_rows = len(points)
    if n_rows <= _BATCH_ROWS:
        return np.arange(n_rows)
    if not is_local:
        return random.choice(n_rows, _BATCH_ROWS, replace=False)
    offsets = points - points[random.integers(n_rows)]
    squares = np.square(offsets, out=offsets) @ scales**2
    return np.argpartition(squares, _BATCH_ROWS)[:_BATCH_ROWS]


def likelihood_gradient(
    points: FloatMatrix,
    values: FloatMatrix,
    precisions: FloatVector,
    groups: IntVector | None,
    variances: FloatVector,
) -> tuple[FloatVector, FloatVector]:
    """The log-likelihood's gradient in the logs of the coordinates' scales and of the `variances`.

    Those are the signal's, a row's and a group's. With C the covariance and a = C⁻¹y, a change dC
    changes the log-likelihood by tr((aaᵀ - C⁻¹) dC) / 2, which is averaged over the outputs.
    """
    signal, row, group = variances.tolist()
    lengths = distances(points, points)
    kernel = signal * np.exp(-lengths)
    noise = NoiseModel(row + _MIN_NOISE * signal, group).covariance(precisions, groups)
    lower = lapack.spotri(cholesky(kernel + noise), lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    solved = inverse @ values
    slopes: Any = np.dot(solved, solved.T / values.shape[1]) - inverse
    of_noise = slopes.diagonal() @ (1 / precisions)
    of_group = 0.0 if groups is None else slopes[groups[:, None] == groups].sum()
    slopes *= kernel
    of_signal = slopes.sum() + _MIN_NOISE * signal * of_noise
    slopes /= lengths
    by_coordinate = (points * (slopes @ points)).sum(0) - slopes.sum(1) @ points**2
    return by_coordinate, np.array([of_signal, row * of_noise, group * of_group]) / 2
