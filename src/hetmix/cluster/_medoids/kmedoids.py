"""k-medoids on the distance between mixed rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from hetmix._table import Table, TrainingData, row_numbers, sample_rows
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    IntVector,
    check_choice,
    check_int,
    check_memory,
    seed_from,
    stage,
)
from hetmix.cluster._assign_labels import Placed, largest_first
from hetmix.cluster._base import Clusterer, too_few_rows, warn_of_iterations, warn_of_sample
from hetmix.cluster._choose import SCORED_ROWS, best_count, score_counts
from hetmix.cluster._distinct import DistinctRows, varying_weights
from hetmix.cluster._medoids.pam import MEDOID_ROWS, Medoids, best_medoids, check_matrix, rows_apart
from hetmix.cluster._tally import Tally
from hetmix.metrics import METRICS, MixedMetric, comparable

# The most starts for each k while choosing k, to bound the time.
_TRIAL_STARTS = 3


class KMedoids(Clusterer):
    """Cluster mixed rows around real ones, by FasterPAM (Schubert and Rousseeuw 2021).

    It picks k rows, the medoids, so that the weighted sum of each row's distance to the nearest
    is low: no swap of a medoid for another row lowers it. Distances are those of
    `hetmix.metrics.pairwise_distances`, over the columns that vary and their fitted ranges. An
    unseen level differs from all. Clusters are numbered from the largest. A saved model holds
    the medoids, which are rows of the table.

    Parameters
    ----------
    n_clusters : int or "auto", default "auto"
        "auto" takes the k from `min_clusters` up with the highest mean silhouette.
    metric : {"gower", "heom"}, default "gower"
        Gower's mean of the columns' differences, or the root of their summed squares.
    column_weights : dict of str to float, optional
        How much each column counts; 1 if not named. 0 is the same as leaving it out.
    min_clusters : int, default 2
        The least number of clusters that "auto" takes.
    max_clusters : int, default 10
        The largest number of clusters that "auto" tries.
    n_init : int, default 10
        The number of starts, of which the one of least cost is kept.
    max_iter : int, default 100
        The most passes over the candidates for a swap, in one start.
    max_samples : int, "auto" or None, default "auto"
        The most rows among which medoids are sought. "auto" is 5,000, and warns if there are more.
        None takes all.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.
    random_state : int, default 0
        The seed of the starts, and of any sample of the rows.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
    n_clusters_ : int
    cluster_centers_ : DataFrame of shape (n_clusters_, n_columns)
        The medoids.
    medoid_indices_ : ndarray of shape (n_clusters_,)
        Their positions in the table.
    profiles_ : DataFrame
        For each cluster and column: the `typical` value, the `overall` one and their `difference`.
    names_ : list of str
        A short name for each cluster, from what sets it apart.
    scores_ : dict of int to float
        The mean silhouette for each k tried. Empty unless k was chosen.
    inertia_ : float
        The weighted sum of all rows' distances to their medoids.
    n_iter_ : int

    See Also
    --------
    pairwise_distances : The distances that it works on.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"kg": [3, 4, 9, 5, 6, 30, 31, 40], "pet": ["cat"] * 5 + ["dog"] * 3})
    >>> KMedoids(2, random_state=0).fit(table).cluster_centers_
       kg  pet
    0   5  cat
    1  31  dog
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        metric: str = "gower",
        column_weights: Mapping[str, float] | None = None,
        min_clusters: int = 2,
        max_clusters: int = 10,
        n_init: int = 10,
        max_iter: int = 100,
        max_samples: int | str | None = "auto",
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.column_weights = column_weights
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.max_samples = max_samples
        self.schema = schema
        self.random_state = random_state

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
        check_choice("metric", self.metric, METRICS)
        check_int("max_samples", self.max_samples, self._most_clusters, also=("auto", None))
        seed = seed_from(self.random_state)
        rows, described = self._fit_features(X, sample_weight, self.column_weights)
        columns = comparable(rows.layout.columns)
        varying = varying_weights(rows, columns, self.column_weights)
        # If all rows are alike, measure on the constant columns, which gives distances of 0.
        self._weights = varying or {column.name: 1.0 for column in columns}
        self._metric = self.metric
        sample, counts = self._sample(rows, tuple(varying), seed)
        values = self._mixed_metric.values(sample)
        weights = sample.row_weights()

        self.scores_ = {}
        if self.n_clusters == "auto":
            self.scores_ = self._score_counts(counts, values, weights, seed)
        self.n_clusters_ = best_count(self.scores_) if self.scores_ else counts[0]
        with stage("Clustering"):
            check_matrix(len(values))
            distances = self._mixed_metric.matrix(values)
            result = self._search(values, distances, weights, self.n_clusters_, self.n_init, seed)
            if not result.converged:
                warn_of_iterations("KMedoids", self.max_iter)
            self.n_iter_ = result.n_iter
            medoids = np.sort(result.rows)
            sizes = np.bincount(distances[medoids].argmin(0), weights, self.n_clusters_)
            tally = self._place_rows(rows, sample.take(medoids), sizes)
        self._describe(described, sample, self._labels(sample), tally)
        return self

    @property
    def _mixed_metric(self) -> MixedMetric:
        measured = [column for column in self._layout.columns if column.name in self._weights]
        return MixedMetric.of(measured, self._metric, self._weights)

    def _sample(
        self, rows: TrainingData, names: tuple[str, ...], seed: int
    ) -> tuple[Table, list[int]]:
        """A sample whose `groups` hold its row numbers, and the numbers of clusters to try."""
        size = int(
            MEDOID_ROWS if self.max_samples == "auto" else self.max_samples or rows.count.n_rows
        )
        tables = rows.tables.map(lambda t: replace(t, groups=row_numbers(t)))
        find_distinct = partial(DistinctRows.of, names=names, most=self._most_clusters)
        distinct = tables.reduce(find_distinct).table
        counts = self._counts_to_try(distinct.n_rows, rows.count.n_rows)
        sample = sample_rows(tables, size, seed)
        if self.max_samples == "auto" and sample.n_rows == size < rows.count.n_rows:
            warn_of_sample("KMedoids", size, rows.count.n_rows)
        has_enough = find_distinct(sample).table.n_rows == distinct.n_rows
        return sample if has_enough else sample.append(distinct), counts

    def _score_counts(
        self, counts: list[int], values: FloatMatrix, weights: FloatVector, seed: int
    ) -> dict[int, float]:
        scored = np.random.default_rng(seed).permutation(len(values))[:SCORED_ROWS]
        values = values[scored]
        weights = weights[scored]
        distances = self._mixed_metric.matrix(values)
        n_init = min(self.n_init, _TRIAL_STARTS)

        def label(k: int) -> IntVector:
            medoids = self._search(values, distances, weights, k, n_init, seed).rows
            return np.asarray(distances[medoids].argmin(0))

        return score_counts(counts, label, distances, weights)

    def _search(
        self,
        values: FloatMatrix,
        distances: FloatMatrix,
        weights: FloatVector,
        k: int,
        n_init: int,
        seed: int,
    ) -> Medoids:
        """The best k medoids, avoiding mostly missing rows and medoids at distance 0."""
        # A row that is mostly missing values looks near to many others, so is a poor medoid.
        observed = ~np.isnan(values) @ self._mixed_metric.weights
        full = np.flatnonzero(observed > np.median(observed) / 2)
        has_enough = len(np.unique(np.nan_to_num(values[full], nan=np.inf), axis=0)) >= k
        candidates = full if has_enough else None
        search = partial(best_medoids, distances, weights, k, n_init, seed, self.max_iter)
        result = search(candidates)
        if len(rows_apart(distances, result.rows)) == k:
            return result
        # A row with missing values can be at no distance from several rows that differ.
        apart = rows_apart(distances, np.argsort(-observed, kind="stable"))
        return search(apart) if len(apart) >= k else result

    def _place_rows(self, rows: TrainingData, medoids: Table, likely_sizes: FloatVector) -> Tally:
        values = self._mixed_metric.values(medoids)

        def place(table: Table, order: IntVector) -> Placed:
            distances = self._to(table, values[order])
            return Placed.of(table, distances.argmin(1), distances.min(1), self.n_clusters_)

        order, placed = largest_first(rows.tables, place, likely_sizes)
        if not placed.sizes.all():  # some rows differ only by their missing values
            raise too_few_rows(len(order), int((placed.sizes > 0).sum()), rows.count.n_rows)
        medoids = medoids.take(order)
        self._medoids = values[order]
        self.medoid_indices_ = medoids.groups
        self._centres = {c.name: medoids[c.name] for c in medoids.columns if not c.has_items}
        self.labels_ = np.concatenate(placed.labels) if placed.labels else None
        self.inertia_ = placed.cost
        return placed.tally

    def _distances(self, table: Table) -> FloatMatrix:
        check_memory(16 * table.n_rows * self.n_clusters_, "The distances", "Send fewer rows.")
        return self._to(table, self._medoids)

    def _to(self, table: Table, medoids: FloatMatrix) -> FloatMatrix:
        # Levels make exact ties common, and rounding must not decide them.
        return np.round(self._mixed_metric.matrix(medoids, self._mixed_metric.values(table)).T, 12)
