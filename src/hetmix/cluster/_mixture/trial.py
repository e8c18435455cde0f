"""Whether a mixture describes the clusters that the embedding has found, and so places rows better.

A mixture is the best judge of a row if its classes are why the columns depend on each other. If
they are not, it spends classes on correlation, and the embedding is safer.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hetmix._table import Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.cluster._mixture.coding import Coded, MixtureCoding
from hetmix.cluster._mixture.em import Fitted, best_of_starts, from_labels, likeliest, short_run
from hetmix.cluster._mixture.model import Mixture
from hetmix.cluster._stability import cluster_stability

TRIAL_ROWS = 2000
_N_STARTS = 4
# The share of the columns' dependence that independent columns may leave within the classes, and
# that a shared covariance may.
_INDEPENDENT, _SHARED = 0.01, 0.15
# More starts and more classes are tried if the first fit leaves no more than this.
_PROMISING = 0.1
_MAX_SHARED, _MAX_WIDTH = 36, 400


def try_mixtures(
    coding: MixtureCoding,
    rows: Coded,
    partition: Callable[[int], IntVector],
    counts: range,
    unit: float,
    seed: int,
) -> Fitted | None:
    """`partition(k)` labels the rows in the embedding. The first of `counts` is its own k."""

    def from_embedding(k: int) -> Fitted:
        return short_run(rows, from_labels(coding, rows, partition(k), k, unit), unit)

    def restarted(fitted: Fitted) -> Fitted:
        k, shared = len(fitted.sums.sizes), fitted.mixture.covariance is not None
        return likeliest(
            [fitted, best_of_starts(coding, rows, k, _N_STARTS, seed, unit, shared=shared)]
        )

    def holds(fitted: Fitted, bound: float) -> bool:
        return bool(fitted.sums.wins.all()) and unexplained(fitted.mixture, rows, seed) <= bound

    if not 0 < coding.n_numbers + coding.sizes.sum() <= _MAX_WIDTH:
        return None
    if holds(first := from_embedding(counts[0]), _PROMISING):
        best = restarted(first)
        for more in (restarted(from_embedding(k)) for k in counts[1:]):
            if not more.sums.wins.all() or _criterion(more, rows, unit) >= _criterion(
                best, rows, unit
            ):
                break
            best = more
        if holds(best, _INDEPENDENT):
            return best
    sharing = replace(first, mixture=first.mixture.sharing())
    if not (2 <= coding.n_numbers <= _MAX_SHARED and holds(sharing, 2 * _SHARED)):
        return None
    start = from_labels(coding, rows, partition(counts[0]), counts[0], unit).sharing()
    return best if holds(best := restarted(short_run(rows, start, unit)), _SHARED) else None


def _criterion(fitted: Fitted, rows: Coded, unit: float) -> float:
    """Halfway from BIC to ICL (Biernacki et al. 2000): a class that only mends a shape overlaps."""
    logs = fitted.mixture.posterior(rows)[0]
    return fitted.bic(unit) - float((np.exp(logs) * logs).sum(0) @ rows.weights) / unit


def unexplained(mixture: Mixture, rows: Coded, seed: int) -> float:
    """The share of the squared correlations between columns that remains within the classes.

    Each correlation in one half of the rows is multiplied by the same in the held-out half, so
    that chance adds nothing.
    """
    points, owners = _standardised(mixture.coding, rows)
    counted = owners[:, None] != owners
    is_number = owners < mixture.coding.n_numbers
    left = counted & ~(np.outer(is_number, is_number) & (mixture.covariance is not None))
    shares, halves = (
        np.exp(mixture.posterior(rows)[0]),
        np.random.default_rng(seed).permutation(rows.n_rows) % 2,
    )
    whole, within = 1.0, 1.0
    for half in (0, 1):
        weights = rows.weights * (halves == half)
        weights /= weights.sum() or 1
        own, covariance = shares * weights, (points.T * weights) @ points
        sums = own @ points
        whole = whole * covariance
        within = within * (covariance - sums.T / np.maximum(own.sum(1), 1e-300) @ sums)
    return float(np.sum(within * left) / max(np.sum(whole * counted), 0.1))


def _standardised(coding: MixtureCoding, rows: Coded) -> tuple[FloatMatrix, IntVector]:
    """Numbers and one-hot labels, each column with a variance of 1, and 0 where it is missing."""
    parts = [values[:, None] for values in rows.numbers]
    for slots, start, size in zip(rows.slots, coding.starts, coding.sizes, strict=True):
        parts.append(
            np.where(
                (slots < start + 2)[:, None],
                np.nan,
                slots[:, None] == np.arange(start + 2, start + size),
            )
        )
    for index, part in enumerate(parts):
        weights = rows.weights * ~np.isnan(part[:, 0])
        weights /= weights.sum() or 1
        part = np.nan_to_num(part - weights @ np.nan_to_num(part))
        parts[index] = part / (np.sqrt(weights @ (part**2).sum(1)) or 1)
    return np.hstack(parts), np.arange(len(parts)).repeat([part.shape[1] for part in parts])


def mixture_stability(mixture: Mixture, sample: Table, unit: float, seed: int) -> FloatVector:
    """Each refit starts from the fitted classes and from a fresh start, and keeps the likelier."""
    rows, k, shared = (
        mixture.coding.code(sample),
        len(mixture.priors),
        mixture.covariance is not None,
    )

    def relabel(weights: FloatVector, seed: int) -> IntVector:
        drawn = Coded(rows.numbers, rows.slots, weights)
        fresh = best_of_starts(mixture.coding, drawn, k, 1, seed, unit, shared=shared)
        found = likeliest([short_run(drawn, mixture, unit), fresh])
        return np.asarray(found.mixture.posterior(rows)[0].argmax(0))

    return cluster_stability(sample, mixture.posterior(rows)[0].argmax(0), k, relabel, seed)
