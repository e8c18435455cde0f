"""Select a latent class mixture for the embedding's clusters, if any fits them.

A mixture assigns rows better if its classes explain the dependence between the columns. If they do
not, it spends classes on correlation, and the embedding is safer.

The thresholds were tuned on planted and public tables: see docs/methods/clustering.md.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hetmix._table import Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.cluster._mixture.coding import MixtureCoding, MixtureRows
from hetmix.cluster._mixture.em import Fitted, best_of_starts, from_labels, likeliest, short_run
from hetmix.cluster._mixture.model import Mixture
from hetmix.cluster._stability import cluster_stability

# Fresh EM starts that compete with the one from the embedding's partition.
_N_STARTS = 4
# Merging stops after this many merges in a row that do not improve the criterion.
_PATIENCE = 2
# The share of the columns' dependence that may remain within classes of independent columns.
_INDEPENDENT = 0.01
# The share that may remain when the numbers have a shared covariance.
_SHARED = 0.15
# More starts and more classes are tried only if the first fit leaves at most this share.
_PROMISING = 0.1
# A shared covariance is tried on at most this many numbers.
_MAX_SHARED = 36
# No mixture is tried on more numbers and level slots than this.
_MAX_WIDTH = 400


@dataclass(frozen=True)
class MixtureSelector:
    """Model selection among mixtures on a sample, which `partition(k)` labels by k-means."""

    coding: MixtureCoding
    rows: MixtureRows
    partition: Callable[[int], IntVector]
    unit: float
    seed: int

    def best(self, k: int, least: int, most: int) -> Fitted | None:
        """The best mixture that explains the columns' dependence, or None if none does.

        k is the embedding's number of clusters. `least` and `most` bound the number of classes.
        """
        if not 0 < self.coding.n_numbers + self.coding.sizes.sum() <= _MAX_WIDTH:
            return None
        start = self._start(self.partition(k), k)
        candidates = []
        first = short_run(self.rows, start, self.unit)
        if self._unexplained(first.mixture) <= _PROMISING:
            grown = self._grown(self._restarted(first), most)
            candidates.append((self._merged(grown, least), _INDEPENDENT))
        may_share = 2 <= self.coding.n_numbers <= _MAX_SHARED
        if may_share and self._unexplained(first.mixture.sharing()) <= 2 * _SHARED:
            shared = self._restarted(short_run(self.rows, start.sharing(), self.unit))
            candidates.append((self._merged(shared, least), _SHARED))
        accepted = [
            fit
            for fit, bound in candidates
            if fit.sums.wins.all() and self._unexplained(fit.mixture) <= bound
        ]
        return min(accepted, key=self._criterion, default=None)

    def needs_all_classes(self, fitted: Fitted) -> bool:
        """Whether merging the two most overlapping classes fails to improve the criterion."""
        return self._merged(fitted, len(fitted.sums.sizes) - 1) is fitted

    def _start(self, labels: IntVector, k: int) -> Mixture:
        return from_labels(self.coding, self.rows, labels, k, self.unit)

    def _unexplained(self, mixture: Mixture) -> float:
        return unexplained(mixture, self.rows, self.seed)

    def _criterion(self, fitted: Fitted) -> float:
        """The mean of BIC and ICL (Biernacki et al. 2000). Lower is better.

        The entropy term penalises overlapping classes, which only fit one cluster's non-normal
        shape.
        """
        logs = fitted.mixture.posterior(self.rows)[0]
        entropy = -float((np.exp(logs) * logs).sum(0) @ self.rows.weights) / self.unit
        return fitted.bic(self.unit) + entropy if fitted.sums.wins.all() else np.inf

    def _restarted(self, fitted: Fitted) -> Fitted:
        """The likelier of `fitted` and the best fresh start with as many classes."""
        k = len(fitted.sums.sizes)
        shared = fitted.mixture.covariance is not None
        other = best_of_starts(
            self.coding, self.rows, k, _N_STARTS, self.seed, self.unit, shared=shared
        )
        return likeliest([fitted, other])

    def _grown(self, best: Fitted, most: int) -> Fitted:
        """The fit after adding classes while the criterion improves.

        k-means overlooks small classes that lie close to others.
        """
        for k in range(len(best.sums.sizes) + 1, most + 1):
            start = self._start(self.partition(k), k)
            more = self._restarted(short_run(self.rows, start, self.unit))
            if self._criterion(more) >= self._criterion(best):
                break
            best = more
        return best

    def _merged(self, best: Fitted, least: int) -> Fitted:
        """The best fit from repeatedly merging the two classes that overlap most.

        k-means cuts elongated classes into slices.
        """
        last = best
        n_worse = 0
        while (k := len(last.sums.sizes)) > least and n_worse < _PATIENCE:
            shares = np.exp(last.mixture.posterior(self.rows)[0])
            overlaps = (shares * self.rows.weights) @ shares.T
            overlaps /= np.sqrt(np.outer(overlaps.diagonal(), overlaps.diagonal())) + 1e-300
            kept, joined = np.unravel_index((np.triu(overlaps + 1, 1)).argmax(), (k, k))
            labels = np.insert(np.arange(k - 1), joined, kept)[shares.argmax(0)]
            start = self._start(labels, k - 1)
            last = short_run(
                self.rows, start if best.mixture.covariance is None else start.sharing(), self.unit
            )
            is_better = self._criterion(last) < self._criterion(best)
            if is_better:
                best = last
                n_worse = 0
            else:
                n_worse += 1
        return best


def unexplained(mixture: Mixture, rows: MixtureRows, seed: int) -> float:
    """The share of the squared correlations between columns that remains within the classes.

    Each correlation in one half of the rows is multiplied by the same in the held-out half, so
    that chance adds nothing.
    """
    points, owners = _standardised(mixture.coding, rows)
    counted = owners[:, None] != owners
    is_number = owners < mixture.coding.n_numbers
    left = counted & ~(np.outer(is_number, is_number) & (mixture.covariance is not None))
    shares = np.exp(mixture.posterior(rows)[0])
    halves = np.random.default_rng(seed).permutation(rows.n_rows) % 2
    whole = 1.0
    within = 1.0
    for half in (0, 1):
        weights = rows.weights * (halves == half)
        weights /= weights.sum() or 1
        class_weights = shares * weights
        covariance = (points.T * weights) @ points
        sums = class_weights @ points
        whole = whole * covariance
        within = within * (covariance - sums.T / np.maximum(class_weights.sum(1), 1e-300) @ sums)
    return float(np.sum(within * left) / max(np.sum(whole * counted), 0.1))


def _standardised(coding: MixtureCoding, rows: MixtureRows) -> tuple[FloatMatrix, IntVector]:
    """Numbers and one-hot labels, each column with a variance of 1, and 0 where it is missing."""
    parts = [values[:, None] for values in rows.numbers]
    for slots, start, size in zip(rows.slots, coding.starts, coding.sizes, strict=True):
        is_unknown = slots < start + 2  # unseen or missing
        one_hot = slots[:, None] == np.arange(start + 2, start + size)
        parts.append(np.where(is_unknown[:, None], np.nan, one_hot))
    for index, part in enumerate(parts):
        weights = rows.weights * ~np.isnan(part[:, 0])
        weights /= weights.sum() or 1
        part = np.nan_to_num(part - weights @ np.nan_to_num(part))
        parts[index] = part / (np.sqrt(weights @ (part**2).sum(1)) or 1)
    return np.hstack(parts), np.arange(len(parts)).repeat([part.shape[1] for part in parts])


def mixture_stability(mixture: Mixture, sample: Table, unit: float, seed: int) -> FloatVector:
    """Each class's bootstrap stability.

    A refit runs from the fitted classes and from one fresh start, and keeps the likelier.
    """
    rows = mixture.coding.code(sample)
    k = len(mixture.priors)
    shared = mixture.covariance is not None

    def relabel(weights: FloatVector, seed: int) -> IntVector:
        drawn = MixtureRows(rows.numbers, rows.slots, weights)
        fresh = best_of_starts(mixture.coding, drawn, k, 1, seed, unit, shared=shared)
        refit = likeliest([short_run(drawn, mixture, unit), fresh])
        return np.asarray(refit.mixture.posterior(rows)[0].argmax(0))

    return cluster_stability(sample, mixture.posterior(rows)[0].argmax(0), k, relabel, seed)
