"""The fitting loop shared by the prototype methods, which differ only in their update."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from hetmix._stream import Stream, Whole
from hetmix._table import Table, TrainingData, sample_rows
from hetmix._utils import (
    FloatMatrix,
    HetmixError,
    IntVector,
    check_memory,
    check_real,
    in_threads,
    quote,
    seed_from,
    stage,
)
from hetmix.cluster._base import Clusterer, too_few_rows, warn_of_iterations
from hetmix.cluster._choose import SCORED_ROWS, best_count, score_counts
from hetmix.cluster._distinct import DistinctRows, varying_weights
from hetmix.cluster._prototypes.coding import Coding, PrototypeRows
from hetmix.cluster._prototypes.costs import Prototypes, PrototypeSums
from hetmix.cluster._prototypes.dissimilarity import Basis
from hetmix.cluster._prototypes.iterate import PrototypeFit, converge
from hetmix.cluster._starts import first_least, spread_rows, start_draws
from hetmix.cluster._tally import Tally
from hetmix.metrics import MixedMetric, comparable

# The starts run on a sample this large. The best is then finished on all rows.
_SAMPLE_ROWS = 10_000


class PrototypeClusterer(Clusterer):
    """Base class of the prototype methods.

    A subclass implements `_update` and `_mismatch_cost`, and may override `_check_parameters`.
    """

    column_weights: Mapping[str, float] | None
    tol: float
    random_state: Any

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : ignored
            Accepted so that the estimator fits in a pipeline.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        self._check_search()
        check_real("tol", self.tol, 0)
        self._check_parameters()
        seed = seed_from(self.random_state)
        rows, described = self._fit_features(X, sample_weight, self.column_weights)
        columns = comparable(rows.layout.columns)
        weights = varying_weights(rows, columns, self.column_weights)
        self._coding = Coding.of(columns)
        given = self._given_start()
        batches = rows.tables.map(self._coding.code)
        sample, sampled = self._sample(rows, batches, seed)
        wanted = self.n_clusters if given is None else len(given)
        counts = self._counts(rows, sample, tuple(weights), wanted)
        basis = Basis.of(self._coding, batches, weights, self._mismatch_cost)

        self.scores_ = {}
        if self.n_clusters == "auto" and given is None:
            self.scores_ = self._score_counts(counts, sample, weights, basis, seed)
        self.n_clusters_ = best_count(self.scores_) if self.scores_ else counts[0]
        with stage("Clustering"):
            best = self._best(sampled, self.n_clusters_, basis, seed, given)
            self.n_iter_ = best.n_iter
            if sample.n_rows < rows.count.n_rows:
                best = self._converge(batches, best.prototypes, basis)
                self.n_iter_ = max(self.n_iter_, best.n_iter)
            self._keep(best, basis, rows.count.n_rows)
        if isinstance(batches, Whole):
            self.labels_ = self._prototypes.labels(batches.value)
            tally = Tally.of(rows.tables.whole(), self.labels_, self.n_clusters_)
            labels = self.labels_ if sampled is batches.value else self._prototypes.labels(sampled)
            self._describe(described, sample, labels, tally)
        else:
            self._describe(described, sample, self._prototypes.labels(sampled))
            self.labels_ = self._lazy_labels(X)
        return self

    def _check_parameters(self) -> None:
        """Check the subclass's parameters."""

    def _update(self, sums: PrototypeSums, basis: Basis) -> Prototypes:
        raise NotImplementedError

    @property
    def _mismatch_cost(self) -> float:
        raise NotImplementedError

    def _given_start(self) -> PrototypeRows | None:
        return None

    def _counts(
        self, rows: TrainingData, sample: Table, names: tuple[str, ...], n_clusters: int | str
    ) -> list[int]:
        """The numbers of clusters to try, after checking that rows and memory suffice."""
        most = self._most_clusters if n_clusters == "auto" else int(n_clusters)
        distinct = DistinctRows.of(sample, names, most)
        if distinct.table.n_rows < most:
            distinct = rows.tables.reduce(partial(DistinctRows.of, names=names, most=most))
        counts = [most]
        if n_clusters == "auto":
            counts = self._counts_to_try(distinct.table.n_rows, rows.count.n_rows)
        if counts[-1] > distinct.table.n_rows:
            raise too_few_rows(counts[-1], distinct.table.n_rows, rows.count.n_rows)
        advice = "Lower n_clusters, or leave out columns with very many levels."
        check_memory(64 * counts[-1] * self._coding.n_slots, "The counts of levels", advice)
        return counts

    def _sample(
        self, rows: TrainingData, batches: Stream[PrototypeRows], seed: int
    ) -> tuple[Table, PrototypeRows]:
        is_small = rows.count.n_rows <= _SAMPLE_ROWS
        if is_small and isinstance(batches, Whole) and batches.value.weights.all():
            return rows.tables.whole(), batches.value
        sample = sample_rows(rows.tables, _SAMPLE_ROWS, seed)
        return sample, self._coding.code(sample)

    def _score_counts(
        self, counts: list[int], sample: Table, weights: dict[str, float], basis: Basis, seed: int
    ) -> dict[int, float]:
        scored = sample.take(np.random.default_rng(seed).permutation(sample.n_rows)[:SCORED_ROWS])
        rows = self._coding.code(scored)
        mixed_metric = MixedMetric.of(
            [c for c in scored.columns if c.name in weights], "gower", weights
        )

        def label(k: int) -> IntVector:
            return self._best(rows, k, basis, seed).prototypes.labels(rows)

        return score_counts(
            counts, label, mixed_metric.matrix(mixed_metric.values(scored)), rows.weights
        )

    def _best(
        self,
        rows: PrototypeRows,
        k: int,
        basis: Basis,
        seed: int,
        given: PrototypeRows | None = None,
    ) -> PrototypeFit:
        """The fit of lowest objective from `n_init` k-means++ starts, or from the `given` start."""
        if given is not None:
            return self._run(rows, basis.at_rows(given), basis)

        def costs_from(centres: IntVector) -> FloatMatrix:
            return basis.at_rows(rows.take(centres)).costs(rows)

        def run(draws: FloatMatrix) -> PrototypeFit:
            start = rows.take(spread_rows(costs_from, rows.weights, draws))
            return self._run(rows, basis.at_rows(start), basis)

        fits = list(in_threads(run, start_draws(self.n_init, k, seed), worth=len(rows) >= 4000))
        fits = [fit for fit in fits if fit.sums.sizes.all()] or fits
        return fits[first_least([fit.objective for fit in fits])]

    def _run(self, rows: PrototypeRows, start: Prototypes, basis: Basis) -> PrototypeFit:
        return self._converge(
            Whole(rows), self._update(PrototypeSums.of(rows, start), basis), basis
        )

    def _converge(
        self, batches: Stream[PrototypeRows], start: Prototypes, basis: Basis
    ) -> PrototypeFit:
        update = partial(self._update, basis=basis)
        return converge(batches, start, basis, update, self.max_iter, self.tol)

    def _keep(self, best: PrototypeFit, basis: Basis, n_rows: int) -> None:
        if not best.converged:
            warn_of_iterations(type(self).__name__, self.max_iter)
        elif not best.sums.sizes.all():  # some rows differ only by their missing values
            raise too_few_rows(self.n_clusters_, int((best.sums.sizes > 0).sum()), n_rows)
        self._prototypes = best.prototypes
        self.inertia_ = best.sums.cost
        self._centres = self._coding.decode(best.sums.moments, best.sums.counts)

    def _read(self, X: Any) -> Table:
        table = super()._read(X)
        for column in (column for column in table.columns if column.sd > 0):
            is_far = np.abs(table[column.name]) / 1e150 > column.sd  # its square could overflow
            if is_far.any():
                raise HetmixError(
                    f"Row {table.offset + is_far.argmax():,} (counted from 0), column "
                    f"{quote(column.name)}: the value is too large for a distance. Correct it."
                )
        return table

    def _labels(self, table: Table) -> IntVector:
        return self._prototypes.labels(self._coding.code(table))

    def _distances(self, table: Table) -> FloatMatrix:
        check_memory(16 * table.n_rows * self.n_clusters_, "The distances", "Use predict.")
        return self._prototypes.costs(self._coding.code(table)).T
