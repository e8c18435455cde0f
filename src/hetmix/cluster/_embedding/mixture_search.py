"""Search for the mixture that refines an embedding's clusters, on a sample.

docs/methods/clustering.md gives the evidence for each step.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hetmix._table import Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.cluster._embedding.algorithms import MeanSearch
from hetmix.cluster._embedding.kmeans import WeightedPoints
from hetmix.cluster._mixture.coding import MixtureCoding, MixtureRows
from hetmix.cluster._mixture.em import Fitted, from_labels, likeliest, short_run, without_empty
from hetmix.cluster._mixture.model import Mixture
from hetmix.cluster._stability import cluster_stability
from hetmix.cluster._starts import first_least

# k-means starts for each partition from which EM starts, as in the clusterers' default `n_init`.
_N_STARTS = 10
# A time bound: with more numbers, or a higher mean square of a row's count of missing ones, the
# numbers are independent within a class.
_MAX_CORRELATED = 64
# The most rounds of learning the labels' weights. Few tables change after the third.
_MAX_ROUNDS = 5


@dataclass(frozen=True)
class MixtureSearch:
    """Mixtures on a `sample`, whose coordinates in the embedding are `embedded`.

    Unless the columns `are_independent`, each class has a covariance matrix for its numbers.
    """

    coding: MixtureCoding
    sample: Table
    embedded: WeightedPoints
    are_independent: bool
    unit: float
    seed: int

    @cached_property
    def rows(self) -> MixtureRows:
        return self.coding.code(self.sample)

    def fit(self, k: int) -> Fitted:
        """The likeliest result of EM from k-means in three spaces.

        They are the embedding, the standardised columns, and their first k principal components at
        equal variance. The last shows classes that lie across the main direction, as species lie
        across body size. A fit is judged by its likelihood plus that under `_shared`.
        """
        components = self._principal_components
        leading = components[:, :k]
        whitened = leading / np.sqrt(np.average(leading**2, 0, self.rows.weights))
        spaces = (self.embedded.coordinates, components, whitened)
        partitions = [self._partition(space, self.rows.weights, k, self.seed) for space in spaces]
        fits = without_empty([self._from_labels(self.rows, labels, k) for labels in partitions])
        costs = [-fit.sums.log_likelihood - self._shared(fit).sums.log_likelihood for fit in fits]
        return fits[first_least(costs)]

    def fit_near(self, k: int, least: int, most: int) -> Fitted:
        """The best fit with `least` to k classes or, by single steps, with up to `most`.

        k-means cuts a long class into slices, and overlooks a small one. Fits are compared by the
        mean of BIC and ICL (Biernacki et al. 2000). More classes always fit a real table better, so
        a step up must also leave the classes no more overlapping.
        """
        if least == most:
            return self.fit(k)
        best = min(map(self.fit, range(k, least - 1, -1)), key=self._criterion)
        if len(best.sums.sizes) < k:
            return best
        for more in map(self.fit, range(k + 1, most + 1)):
            overlaps_more = self._entropy(more) > self._entropy(best)
            if overlaps_more or self._criterion(more) >= self._criterion(best):
                break
            best = more
        return best

    def confidence(self, mixture: Mixture) -> float:
        """The mean posterior probability of a row's likeliest class."""
        confidences = np.exp(mixture.posterior(self.rows)[0].max(0))
        return float(np.average(confidences, weights=self.rows.weights))

    def with_label_weights(self, fitted: Fitted) -> Fitted:
        """The fit in which each label counts by the root of its information about the classes.

        Otherwise many weak labels, which agree for some other reason, outvote a few strong ones.
        Beside numbers, which take no weights, labels keep their full weight.
        """
        if self.coding.n_numbers or len(self.coding.sizes) < 2:
            return fitted
        for _ in range(_MAX_ROUNDS):
            information = _information(self.coding, fitted.sums.counts)
            weights = np.sqrt(information / information.max())
            start = replace(fitted.mixture, coding=replace(self.coding, weights=weights))
            weighted = short_run(self.rows, start, self.unit)
            if not weighted.sums.wins.all():
                break
            has_converged = np.array_equal(weighted.sums.wins, fitted.sums.wins)
            fitted = weighted
            if has_converged:
                break
        return fitted

    def stability(self, mixture: Mixture) -> FloatVector:
        """Each class's bootstrap stability.

        A refit runs from the fitted classes and from k-means in the embedding, and keeps the
        likelier.
        """
        k = len(mixture.priors)
        search = replace(self, coding=mixture.coding)

        def relabel(weights: FloatVector, seed: int) -> IntVector:
            drawn = replace(self.rows, weights=weights)
            labels = self._partition(self.embedded.coordinates, weights, k, seed, n_starts=1)
            fits = [short_run(drawn, mixture, self.unit), search._from_labels(drawn, labels, k)]
            return np.asarray(likeliest(fits).mixture.posterior(self.rows)[0].argmax(0))

        labels = mixture.posterior(self.rows)[0].argmax(0)
        return cluster_stability(self.sample, labels, k, relabel, self.seed)

    @cached_property
    def _principal_components(self) -> FloatMatrix:
        """The rows on the principal axes of `standardised`, from the largest."""
        points = standardised(self.coding, self.rows, self.sample)[0]
        variances, axes = np.linalg.eigh((points.T * self.rows.weights) @ points)
        varies = variances > 1e-9 * variances[-1]
        return np.asarray(points @ axes[:, varies][:, ::-1])

    def _shared(self, fitted: Fitted) -> Fitted:
        """The same classes under one covariance that is not shrunk.

        Shrunken covariances understate correlation, and so favour slices of a long class.
        """
        if fitted.mixture.covariance is None:
            return fitted
        sums = replace(fitted.sums, products=fitted.sums.products.sum(0))
        mixture = Mixture.of(self.coding, sums, self.unit)
        return replace(fitted, mixture=mixture, sums=mixture.expect(self.rows))

    def _criterion(self, fitted: Fitted) -> float:
        """The mean of BIC and ICL. Lower is better."""
        if not fitted.sums.wins.all():
            return np.inf
        shared = self._shared(fitted)
        return shared.bic(self.unit) + self._entropy(shared)

    def _entropy(self, fitted: Fitted) -> float:
        """The sum of the rows' posterior entropies, which is 0 if no classes overlap."""
        logs = fitted.mixture.posterior(self.rows)[0]
        return -float((np.exp(logs) * logs).sum(0) @ self.rows.weights) / self.unit

    def _partition(
        self,
        points: FloatMatrix,
        weights: FloatVector,
        k: int,
        seed: int,
        n_starts: int = _N_STARTS,
    ) -> IntVector:
        search = MeanSearch(WeightedPoints(np.ascontiguousarray(points), weights))
        return search.run(k, n_starts, seed).anchors.labels(points)

    def _from_labels(self, rows: MixtureRows, labels: IntVector, k: int) -> Fitted:
        start = from_labels(self.coding, rows, labels, k, self.unit)
        n_missing = np.isnan(rows.numbers).sum(0)
        is_quick = max(self.coding.n_numbers, np.mean(n_missing**2)) <= _MAX_CORRELATED
        is_correlated = self.coding.n_numbers > 0 and is_quick and not self.are_independent
        return short_run(rows, start.correlated() if is_correlated else start, self.unit)


def standardised(
    coding: MixtureCoding, rows: MixtureRows, table: Table
) -> tuple[FloatMatrix, IntVector]:
    """The coded `rows` of `table` as centred coordinates, and the variable that each belongs to.

    Numbers and ranks are z-scores. Other labels are one-hot, times √2, which gives an even yes or
    no the variance of a number. A missing value lies at the mean.
    """
    ranked = {column.name for column in table.columns if column.has_ranks}
    ordinals = {j for j, name in enumerate(coding.pools) if name in ranked}
    parts = [values[:, None] for values in rows.numbers]
    for j, (slots, start, size) in enumerate(
        zip(rows.slots, coding.starts, coding.sizes, strict=True)
    ):
        levels = np.arange(start + 2, start + size)  # after the slots for unseen and missing
        cells = slots[:, None] * 1.0 if j in ordinals else np.sqrt(2) * (slots[:, None] == levels)
        parts.append(np.where(slots[:, None] < start + 2, np.nan, cells))
    for index, part in enumerate(parts):
        shares = rows.weights * ~np.isnan(part[:, 0])
        shares /= shares.sum() or 1
        part = np.nan_to_num(part - shares @ np.nan_to_num(part))
        if index - coding.n_numbers in ordinals:
            part /= np.sqrt(shares @ part[:, 0] ** 2) or 1
        parts[index] = part
    return np.hstack(parts), np.arange(len(parts)).repeat([part.shape[1] for part in parts])


def _information(coding: MixtureCoding, counts: FloatMatrix) -> FloatVector:
    """Each label's mutual information with the class, times the weight of the rows that have it."""
    counts = counts * coding.is_level + 1e-12 * counts.sum()
    by_class = np.add.reduceat(counts, coding.starts, axis=1).repeat(coding.sizes, axis=1)
    expected = by_class * counts.sum(0) / by_class.sum(0)
    information = np.add.reduceat((counts * np.log(counts / expected)).sum(0), coding.starts)
    return np.asarray(np.maximum(information, 1e-9 * counts.sum()))
