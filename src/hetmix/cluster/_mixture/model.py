"""A mixture of classes, within each of which the labels are independent."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hetmix._table import Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector, in_threads, spans
from hetmix.cluster._mixture.coding import MixtureCoding, MixtureRows
from hetmix.cluster._mixture.joint_normal import JointNormal
from hetmix.cluster._mixture.kernels import add_log_densities, add_sums

# Rows in one thread's E step.
CHUNK = 8192
# Each class gets this many pseudo-rows from the table's distribution. That is enough to keep every
# probability above 0, and too little to move a class of five rows.
_PRIOR_ROWS = 0.1
# Scores rest on no class of fewer than five rows. The half row allows for the prior.
_MIN_CLASS_ROWS = 4.5
# A class's covariance moves this far towards the pooled one, and then its correlations shrink by
# this share (Friedman 1989). Both lie on a plateau: see docs/methods/clustering.md.
_POOLING = 0.5
_SHRINKAGE = 0.25


@dataclass(frozen=True)
class SufficientStatistics:
    """Each class's total weight, moments of the numbers, and weighted counts of the slots.

    `wins` is the weight of the rows for which the class is the likeliest. Where the numbers
    are jointly normal, missing ones enter by their expectations, and `products` sums the rows'
    outer products, in the shape of the mixture's `covariance`.
    """

    sizes: FloatVector
    moments: np.ndarray
    counts: FloatMatrix
    wins: FloatVector
    log_likelihood: float = 0.0
    products: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))

    @classmethod
    def of(
        cls, coding: MixtureCoding, rows: MixtureRows, shares: FloatMatrix
    ) -> "SufficientStatistics":
        """The statistics of `rows`, where `shares[c]` is each row's weight in class c."""
        k = len(shares)
        moments = np.zeros((k, coding.n_numbers, 3))
        counts = np.zeros((coding.sizes.sum(), k))
        add_sums(rows.numbers, rows.slots, shares, moments, counts)
        return cls(shares.sum(1), moments, counts.T, np.bincount(shares.argmax(0), rows.weights, k))

    @classmethod
    def of_labels(
        cls, coding: MixtureCoding, rows: MixtureRows, labels: IntVector, k: int
    ) -> "SufficientStatistics":
        return cls.of(coding, rows, (labels == np.arange(k)[:, None]) * rows.weights)

    def merge(self, other: "SufficientStatistics") -> "SufficientStatistics":
        return SufficientStatistics(
            *(value + getattr(other, name) for name, value in vars(self).items())
        )


@dataclass(frozen=True)
class Mixture:
    """p(x) = Σ_c π_c Π_j p_cj(x_j)^w_j, over the columns that x has.

    Numbers are normal, with `means` and `variances`, or jointly so if there is a `covariance`: one
    matrix that the classes share, or a stack of one for each class.
    `levels` holds each slot's probability, which for a missing value is 1.
    """

    coding: MixtureCoding
    priors: FloatVector
    means: FloatMatrix
    variances: FloatMatrix
    levels: FloatMatrix
    covariance: np.ndarray | None = None

    @classmethod
    def of(cls, coding: MixtureCoding, sums: SufficientStatistics, unit: float) -> "Mixture":
        """The M step. `unit` is the weight of one row."""
        prior = _PRIOR_ROWS * unit
        k = len(sums.sizes)
        present, first, second = sums.moments.transpose(2, 0, 1)
        means = first / np.maximum(present, 1e-9 * prior)
        squares = np.maximum(second - first * means, 0)
        pooled = (squares.sum(0) + 1e-9 * prior) / (present.sum(0) + 1e-9 * prior)
        variances = (squares + prior * pooled) / (present + prior)

        def by_label(counts: FloatMatrix) -> FloatMatrix:
            totals = np.add.reduceat(counts, coding.starts, -1) if counts.size else counts
            return np.asarray(counts / np.maximum(totals, 1e-300).repeat(coding.sizes, -1))

        is_level = coding.is_level
        counts = sums.counts * is_level
        levels = by_label(counts + prior * by_label(counts.sum(0) + prior * is_level))
        levels[:, coding.starts] = prior / sums.sizes.sum()
        levels[:, coding.starts + 1] = 1
        priors = (sums.sizes + prior / k) / (sums.sizes.sum() + prior)
        least = coding.least_variances
        if not sums.products.size:
            return cls(coding, priors, means, np.maximum(variances, least), levels)
        if sums.products.ndim == 3:
            covariances = _regularised_covariances(sums, means, unit) + np.diag(least)
            variances = covariances.diagonal(axis1=1, axis2=2).copy()
            return cls(coding, priors, means, variances, levels, covariances)
        scatter = (sums.products - first.T @ means) / sums.sizes.sum()
        # With few rows for its size, the covariance is shrunk towards its diagonal.
        covariance = scatter * sums.sizes.sum() / (sums.sizes.sum() + len(scatter) * unit)
        np.fill_diagonal(covariance, np.maximum(scatter.diagonal(), 0) + least)
        return cls(
            coding, priors, means, np.tile(covariance.diagonal(), (k, 1)), levels, covariance
        )

    def sharing(self) -> "Mixture":
        """The same classes with a pooled diagonal covariance, to start a shared-covariance fit."""
        return replace(self, covariance=np.diag(self.priors @ self.variances / self.priors.sum()))

    def correlated(self) -> "Mixture":
        """The same classes as a start for a fit in which each has its own covariance."""
        variances = (1 - _POOLING) * self.variances + _POOLING * self.priors @ self.variances
        return replace(self, covariance=variances[:, None] * np.eye(self.coding.n_numbers))

    @property
    def n_parameters(self) -> int:
        k, n = self.means.shape
        spreads = k * n if self.covariance is None else self.covariance.size // n * (n + 1) // 2
        return k * (1 + n + int((self.coding.sizes - 3).sum())) + spreads - 1

    def reordered(self, order: IntVector) -> "Mixture":
        parts = ["priors", "means", "variances", "levels"]
        if self.covariance is not None and self.covariance.ndim == 3:
            parts.append("covariance")
        return replace(self, **{name: getattr(self, name)[order] for name in parts})

    def without_tiny_classes(self, n_rows: float) -> "Mixture":
        """The mixture without its tiny classes, for scoring rows.

        An outlier would otherwise get a high density from a class of its own.
        """
        min_prior = min(_MIN_CLASS_ROWS / n_rows, self.priors.max())
        kept = self.reordered(np.flatnonzero(self.priors >= min_prior))
        return replace(kept, priors=kept.priors / kept.priors.sum())

    @cached_property
    def _terms(self) -> tuple[np.ndarray, FloatMatrix]:
        n = self.coding.n_numbers
        weights = self.coding.weights
        of_numbers = weights[:n]
        of_labels = weights[n:]
        heights = -of_numbers * np.log(2 * np.pi * self.variances) / 2
        terms = np.stack([self.means, of_numbers / (2 * self.variances), heights], axis=-1)
        return terms, np.log(self.levels) * of_labels.repeat(self.coding.sizes)

    def posterior(self, rows: MixtureRows) -> tuple[FloatMatrix, FloatVector]:
        """log p(c | x), of shape (n_classes, n_rows), and log p(x)."""
        logs, shares, total = self._joint(rows, self._normal(rows))
        return logs - np.log(shares.sum(0)), total

    def _normal(self, rows: MixtureRows) -> JointNormal | None:
        if self.covariance is None:
            return None
        return JointNormal.of(rows.numbers, rows.incomplete, self.means, self.covariance)

    def _joint_logs(self, rows: MixtureRows, normal: JointNormal | None) -> FloatMatrix:
        """log p(c, x), of shape (n_classes, n_rows)."""
        logs = np.repeat(np.log(self.priors)[:, None], rows.n_rows, axis=1)
        if normal is not None:
            logs += normal.logs
        independent = rows.numbers if normal is None else rows.numbers[:0]
        add_log_densities(independent, rows.slots, *self._terms, logs)
        return logs

    def _joint(
        self, rows: MixtureRows, normal: JointNormal | None
    ) -> tuple[FloatMatrix, FloatMatrix, FloatVector]:
        """log p(c, x) less its largest, the exponential of that, and log p(x)."""
        logs = self._joint_logs(rows, normal)
        largest = logs.max(0)
        logs -= largest
        shares = np.exp(np.maximum(logs, -300))  # smaller ones would be slow to multiply
        return logs, shares, largest + np.log(shares.sum(0))

    def expect(self, rows: MixtureRows) -> SufficientStatistics:
        """The E step."""
        normal = self._normal(rows)
        _, shares, total = self._joint(rows, normal)
        shares *= rows.weights / shares.sum(0)
        sums = replace(
            SufficientStatistics.of(self.coding, rows, shares),
            log_likelihood=float(total @ rows.weights),
        )
        if normal is None:
            return sums
        sums.moments[..., 0] = sums.sizes[:, None]
        sums.moments[..., 1], products = normal.sums(shares)
        is_shared = self.covariance is not None and self.covariance.ndim == 2
        return replace(sums, products=products.sum(0) if is_shared else products)

    def negative_log_posteriors(self, table: Table) -> FloatMatrix:
        """-log p(c | x), of shape (n_rows, n_classes)."""
        return _by_span(table, lambda piece: 0.0 - self.posterior(self.coding.code(piece))[0].T)

    def labels(self, table: Table) -> IntVector:
        """Each row's likeliest class."""

        def of_span(piece: Table) -> IntVector:
            rows = self.coding.code(piece)
            return np.asarray(self._joint_logs(rows, self._normal(rows)).argmax(0))

        return _by_span(table, of_span)

    def placing(self, table: Table) -> tuple[IntVector, FloatVector]:
        """Each row's likeliest class, and its posterior probability."""
        costs = self.negative_log_posteriors(table)
        return costs.argmin(1), np.exp(-costs.min(1))

    def log_densities(self, table: Table) -> FloatVector:
        """log p(x) in the table's units, with every column at a weight of 1.

        A missing cell adds its column's expected log-density. Otherwise blank rows
        would be the least or the most unusual, depending on the units.
        """
        coding = replace(self.coding, weights=np.ones(len(self.coding.weights)))
        plain = replace(self, coding=coding)
        is_level = coding.is_level
        of_numbers = -self.priors @ np.log(2 * np.pi * np.e * self.variances) / 2
        of_numbers += coding.of_numbers("mean_log_slope")
        of_slots = self.priors @ (self.levels * np.log(self.levels) * is_level)
        of_labels = np.add.reduceat(of_slots, coding.starts) if len(of_slots) else of_slots

        def of_span(piece: Table) -> FloatVector:
            rows = coding.code(piece, fenced=False)
            typical = of_numbers @ np.isnan(rows.numbers)
            typical += of_labels @ (rows.slots == coding.starts[:, None] + 1)
            return np.asarray(plain.posterior(rows)[1] + coding.log_slopes(piece) + typical)

        return _by_span(table, of_span)


def _by_span(table: Table, work: Callable[[Table], np.ndarray]) -> np.ndarray:
    """The results of `work` on successive spans of the rows, which fit the cache, end to end."""
    pieces = spans(table.n_rows, CHUNK) or [slice(0, 0)]
    return np.concatenate(list(in_threads(lambda rows: work(table.take(rows)), pieces)))


def _regularised_covariances(
    sums: SufficientStatistics, means: FloatMatrix, unit: float
) -> np.ndarray:
    """Each class's covariance, as in regularised discriminant analysis (Friedman 1989).

    A class gets one pseudo-row of the pooled covariance for each number, so a small one has little
    say in its own shape.
    """
    sizes = sums.sizes[:, None, None]
    scatters = sums.products - sizes * means[:, :, None] * means[:, None, :]
    pooled = scatters.sum(0) / sizes.sum()
    prior = len(pooled) * unit
    covariances = (scatters + prior * pooled) / (sizes + prior)
    covariances = (1 - _POOLING) * covariances + _POOLING * pooled
    return np.asarray(covariances * (1 - _SHRINKAGE * (1 - np.eye(len(pooled)))))
