"""Cluster rows in an embedding."""

from collections.abc import Mapping
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._stream import Stream, is_on_dask, not_on_dask
from hetmix._table import Study, Table, TrainingData, sample_rows
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    IntVector,
    NoClustersWarning,
    check_choice,
    check_int,
    check_memory,
    check_real,
    in_threads,
    seed_from,
    spans,
    stage,
    warn,
)
from hetmix.cluster._assign_labels import LABELLED_AT_ONCE, Placed, largest_first
from hetmix.cluster._base import Clusterer, warn_of_iterations, warn_of_sample
from hetmix.cluster._choose import best_count
from hetmix.cluster._embedding.algorithms import SEARCHES, Anchors, ClusterSearch
from hetmix.cluster._embedding.by_mixture import by_mixture
from hetmix.cluster._embedding.confidence import memberships, spread_between
from hetmix.cluster._embedding.diagnostics import (
    silhouette_by_count,
    silhouette_of,
    stabilities,
)
from hetmix.cluster._embedding.embedded import Embedded, new_embedding
from hetmix.cluster._embedding.kmeans import DistinctPoints, WeightedPoints, lloyd
from hetmix.cluster._mixture.model import Mixture
from hetmix.cluster._verdict.examined import Examined
from hetmix.embed import Embedding, GraphSpectralEmbedding


class EmbeddingClustering(Clusterer):
    """Cluster mixed rows in an embedding (Sahoo and Chakraborty 2020).

    A fact that several columns repeat counts once, and unrelated blanks shape nothing. Each set of
    linked columns is tested against one population with the same margins and correlations, and
    only those that have clusters are embedded. If none has, it warns, and cuts the rows into
    segments. Clusters are numbered from the largest.

    Parameters
    ----------
    n_clusters : int or "auto", default "auto"
        "auto" takes the k that most exceeds that one population or, without clusters, three
        segments. In any other embedding than the default kind, it takes the best silhouette.
    algorithm : {"kmeans", "kmedoids", "agglomerative", "auto"}, default "kmeans"
        k-means, FasterPAM or Ward's linkage, on Euclidean distances. A row belongs to the
        nearest mean, the nearest medoid, or the cluster of the nearest row in Ward's tree.
        "auto", which `analyze` uses, refines k-means by a mixture in which each cluster has its
        own covariance. Where the mixture places the rows (see `method_`), `transform`
        gives -log p(cluster | row).
    embedding : embedding estimator, default GraphSpectralEmbedding()
        What gives the rows their coordinates, such as a `GraphSpectralEmbedding` or an
        `AutoencoderEmbedding`.
    column_weights : dict of str to float, optional
        How much each column or vector counts; 1 if not named. 0 is the same as leaving it out.
    min_clusters : int, default 2
        The least number of clusters that "auto" takes.
    max_clusters : int, default 10
        The largest number of clusters that "auto" tries.
    n_init : int, default 10
        The number of starts, of which the one of least cost is kept.
    max_iter : int, default 300
        The most iterations of one start.
    tol : float, default 1e-6
        k-means stops when no squared move exceeds this share of the mean squared distance.
    max_samples : int, "auto" or None, default "auto"
        The most rows on which clusters are sought: 5,000 for k-medoids and otherwise 10,000.
        Plain k-means is then finished on all rows. None takes all.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.
    random_state : int, default 0
        The seed of the starts, the samples and the resampling.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        After a fit on Dask, this and `confidence_` are lazy.
    confidence_ : ndarray of shape (n_rows,)
        The probability that `predict_proba` gives each row's own cluster.
    n_clusters_ : int
    cluster_centers_ : DataFrame of shape (n_clusters_, n_columns)
        Means of numbers, medians of ordinal columns and modes of nominal ones.
    profiles_ : DataFrame
        For each cluster and column: the `typical` value, the `overall` one and their `difference`.
    names_ : list of str
        A short name for each cluster, from what sets it apart.
    scores_ : dict of int to float
        The mean silhouette for each k tried.
    cluster_stability_ : ndarray of shape (n_clusters_,)
        Each cluster's mean Jaccard overlap with its match in 20 bootstrap refits of the
        clustering. Above 0.75 is stable, and under 0.6 should not be trusted.
    stability_ : float
        Their mean.
    has_clusters_ : bool
        Whether the rows divide clearly better than those of one population. If not, stability
        and confidence are no evidence.
    p_value_ : float
        Of that test. It is 1 if the difference is too small to matter.
    natural_n_clusters_ : int
        Where there are clusters, the number that fits best, whatever was asked for.
    clustered_columns_ : list of str
        The columns in which the test found clusters.
    method_ : str
        What placed the rows: the algorithm, or "mixture".
    repeated_ : dict of str to str
        Each column that repeats a fact, wholly or in some values, and the one in which it counts.
    embedding_ : fitted embedding
    inertia_ : float
        The sum of distances to the medoids, of squared distances to the means, or of the
        mixture's -log p(row).
    n_iter_ : int

    See Also
    --------
    MixtureClustering : The latent class model alone.
    KPrototypes : Means and modes, by a simpler rule.
    KMedoids : Real rows as centres.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> age = np.random.default_rng(0).normal([10, 40, 70], 3, size=(50, 3)).ravel()
    >>> table = pd.DataFrame({"age": age, "ward": ["children", "surgery", "geriatrics"] * 50})
    >>> model = EmbeddingClustering(random_state=0).fit(table)
    >>> model.cluster_centers_.sort_values("age").round(-1).to_numpy().tolist()
    [[10.0, 'children'], [40.0, 'surgery'], [70.0, 'geriatrics']]
    """

    _mixture: Mixture | None = None

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        algorithm: str = "kmeans",
        embedding: Any = None,
        column_weights: Mapping[str, float] | None = None,
        min_clusters: int = 2,
        max_clusters: int = 10,
        n_init: int = 10,
        max_iter: int = 300,
        tol: float = 1e-6,
        max_samples: int | str | None = "auto",
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.algorithm = algorithm
        self.embedding = embedding
        self.column_weights = column_weights
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.max_samples = max_samples
        self.schema = schema
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Embed and cluster the rows.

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
        check_choice("algorithm", self.algorithm, (*SEARCHES, "auto"))
        check_real("tol", self.tol, 0)
        check_int("max_samples", self.max_samples, self._most_clusters, also=("auto", None))
        seed = seed_from(self.random_state)
        embedding = new_embedding(self.embedding, self.column_weights, self.random_state)
        rows, described = self._fit_features(
            X, sample_weight, getattr(embedding, "column_weights", None)
        )
        sample = Study(self._sample(rows, seed)).with_copies_as_units().table
        examined, tested_k = self._fit_embedding(embedding, rows, sample, seed)
        embedded, sampled, distinct = self._embed_rows(examined, rows, sample)
        search = SEARCHES[self._algorithm](sampled.including(distinct), self.max_iter, self.tol)

        counts = self._counts_to_try(len(distinct), rows.count.n_rows)
        # If the test has chosen k, the scores are only reported, so few starts suffice.
        n_init = self.n_init if tested_k is None else min(self.n_init, 2)
        self.scores_ = silhouette_by_count(counts, search, n_init, seed) if len(counts) > 1 else {}
        self.n_clusters_ = min(tested_k or best_count(self.scores_ or {counts[0]: 0}), counts[-1])
        with stage("Clustering"):
            refined = None
            self._mixture = None
            self.method_ = self._algorithm
            if self.algorithm == "auto" and examined.embedding is embedding:
                refined = by_mixture(
                    examined, rows, sample, sampled, self.n_clusters_, counts, seed
                )
            if refined is None:
                anchors, sizes = self._find_anchors(embedded, search, seed)
                placed = self._place_rows(embedded, sampled, anchors, sizes)
                # Without clusters, stability means little, so one start suffices.
                n_init = self.n_init if examined.structure.has_clusters else 1
                stability = stabilities(type(search), sample, sampled, self._anchors, n_init, seed)
            else:
                self._mixture, placed, stability, self.n_iter_ = refined
                self.n_clusters_ = len(placed.sizes)
                self.method_ = "mixture"
        self.cluster_stability_ = stability
        self.stability_ = float(stability.mean())
        self.inertia_ = placed.cost
        self._centres = placed.tally.centres(self._layout.columns)
        labels = self._labels(sample)
        self.scores_ = self.scores_ or {self.n_clusters_: silhouette_of(sampled, labels, seed)}
        self._keep_verdict(examined)
        self._describe(
            described, sample, labels, placed.tally, examined.learned.nodes.space.composed
        )
        self._keep_rows(X, placed)
        return self

    def predict_proba(self, X: Any) -> FloatMatrix:
        """Each row's membership of each cluster, under the mixture or round Gaussians.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)
        if self._mixture is not None:
            return np.asarray(np.exp(-self._distances(table)))
        return memberships(self._squares(table), self._variance)

    @property
    def _algorithm(self) -> str:
        return "kmeans" if self.algorithm == "auto" else self.algorithm

    @property
    def natural_n_clusters_(self) -> int:
        check_is_fitted(self)
        is_bound = self.min_clusters > 2 and self.n_clusters_ <= self.min_clusters
        return self.n_clusters_ if self.n_clusters == "auto" and not is_bound else self._best_count

    @property
    def clustered_columns_(self) -> list[str]:
        check_is_fitted(self)
        return list(self._carrying)

    def _check_driver(self, X: Any) -> None:
        if self._algorithm != "kmeans" and is_on_dask(X):
            raise not_on_dask(f'EmbeddingClustering(algorithm="{self.algorithm}")')

    def _fit_embedding(
        self, embedding: Embedding, rows: TrainingData, sample: Table, seed: int
    ) -> tuple[Examined, int | None]:
        """Fit the embedding, and return the test for clusters and the k that it chooses.

        k is None for any embedding but the adjacency spectral one, or if there are too few rows.
        """
        self.embedding_ = embedding
        most = max(self.min_clusters, self.max_clusters)
        if isinstance(embedding, GraphSpectralEmbedding) and embedding.method == "adjacency":
            examined = Examined.of(embedding, rows, sample, most, seed, self._most_clusters)
            self._echoes = examined.echoes
            return examined, examined.choose(self._counts_to_try(self._most_clusters, 0))
        embedding.fit(rows)
        self._echoes = Clusterer._echoes
        return Examined.of(GraphSpectralEmbedding(), rows, sample, most, seed), None

    def _embed_rows(
        self, examined: Examined, rows: TrainingData, sample: Table
    ) -> tuple[Stream[Embedded], WeightedPoints, FloatMatrix]:
        """The embedded rows, the embedded sample, and a distinct point per possible cluster."""
        most = self._most_clusters
        embedding = self.embedding_
        embedded = rows.tables.map(self._embedded)
        sampled = self._embedded(sample).points
        distinct = DistinctPoints.of(sampled, most)
        if len(distinct.coordinates) < most:
            distinct = embedded.reduce(lambda part: DistinctPoints.of(part.points, most))
        least = self.min_clusters if self.n_clusters == "auto" else most
        if len(distinct.coordinates) >= least or getattr(embedding, "n_components", None) != "auto":
            return embedded, sampled, distinct.coordinates
        # The leading components merge rows that differ only in columns of no influence.
        embedding.set_params(n_components=None)
        if embedding is examined.embedding:
            examined.embed(np.ones(len(examined.learned.emphasis)), None)
        else:
            embedding.fit(rows)
        return self._embed_rows(examined, rows, sample)

    def _sample(self, rows: TrainingData, seed: int) -> Table:
        if self.max_samples != "auto":
            return sample_rows(rows.tables, int(self.max_samples or rows.count.n_rows), seed)
        size = SEARCHES[self._algorithm].sample_rows
        sample = sample_rows(rows.tables, size, seed)
        if self._algorithm != "kmeans" and sample.n_rows == size < rows.count.n_rows:
            warn_of_sample(f'Algorithm "{self.algorithm}"', size, rows.count.n_rows)
        return sample

    def _find_anchors(
        self, embedded: Stream[Embedded], search: ClusterSearch, seed: int
    ) -> tuple[Anchors, FloatVector]:
        """The clusters' anchors and their estimated sizes."""
        result = search.run(self.n_clusters_, self.n_init, seed)
        anchors = result.anchors
        self.n_iter_ = result.n_iter
        converged = result.converged
        points = search.points
        sizes = np.bincount(anchors.labels(points.coordinates), points.weights, self.n_clusters_)
        if self._algorithm == "kmeans":
            final = lloyd(
                embedded.map(lambda part: part.points), anchors.coordinates, self.max_iter, self.tol
            )
            anchors = Anchors.of_centres(final.centres)
            sizes = final.sizes
            converged = final.converged
            self.n_iter_ = max(self.n_iter_, final.n_iter)
        if not converged:
            warn_of_iterations(f'Algorithm "{self.algorithm}"', self.max_iter)
        # Clusters of equal size then have an order that does not depend on the start.
        order = np.argsort(anchors.centres[:, 0], kind="stable")
        return anchors.reordered(order), sizes[order]

    def _place_rows(
        self,
        embedded: Stream[Embedded],
        sampled: WeightedPoints,
        anchors: Anchors,
        sizes: FloatVector,
    ) -> Placed:
        """Label all rows, and store the anchors in order of decreasing cluster size."""
        sampled_labels = anchors.labels(sampled.coordinates)
        self._variance = spread_between(sampled, sampled_labels, anchors.centres)

        def place(part: Embedded, order: IntVector) -> Placed:
            reordered = anchors.reordered(order)
            labels, confidences = reordered.placing(part.coordinates, self._variance)
            residuals = part.coordinates - reordered.centres.take(labels, axis=0)
            costs = np.einsum("ij,ij->i", residuals, residuals)
            costs = np.sqrt(costs) if self.algorithm == "kmedoids" else costs
            return Placed.of(part.table, labels, costs, self.n_clusters_, confidences)

        order, placed = largest_first(embedded, place, sizes)
        self._anchors = anchors.reordered(order)
        return placed

    def _keep_verdict(self, examined: Examined) -> None:
        """Store the result of the test for clusters, and warn if there are none."""
        message = examined.doubt(self.n_clusters_)
        self.has_clusters_ = message is None
        self.p_value_ = examined.structure.p_value
        self.repeated_ = dict(self._echoes.sources)
        evidence = examined.structure.evidence
        blocks = examined.learned.nodes.space.blocks
        self._best_count = 1 if evidence is None else evidence.best_count()
        self._carrying = [n for b in compress(blocks, examined.structure.carries) for n in b.inputs]
        if message is not None and self.n_clusters != 1:
            warn(message, NoClustersWarning)

    def _placing(self, table: Table) -> pd.DataFrame:
        coordinates = self.embedding_._embed(table)
        if self._mixture is None:
            labels, confidence = self._anchors.placing(coordinates, self._variance)
        else:
            labels, confidence = self._mixture.placing(self._echoes(table))
        results = pd.DataFrame(coordinates, columns=self.embedding_.get_feature_names_out())
        results.insert(0, "cluster", labels)
        return results.assign(confidence=confidence)

    def _labels(self, table: Table) -> IntVector:
        if self._mixture is not None:
            return self._mixture.labels(self._echoes(table))
        coordinates = self.embedding_._embed(table)

        def nearest(rows: slice) -> IntVector:
            return np.asarray(np.sqrt(self._anchors.squares(coordinates[rows])).argmin(1))

        pieces = spans(table.n_rows, LABELLED_AT_ONCE) or [slice(0, 0)]
        return np.concatenate(list(in_threads(nearest, pieces)))

    def _embedded(self, table: Table) -> Embedded:
        return Embedded(table, self.embedding_._embed(table))

    def _squares(self, table: Table) -> FloatMatrix:
        check_memory(24 * table.n_rows * self.n_clusters_, "The distances", "Send fewer rows.")
        return self._anchors.squares(self.embedding_._embed(table))

    def _distances(self, table: Table) -> FloatMatrix:
        if self._mixture is not None:
            return self._mixture.negative_log_posteriors(self._echoes(table))
        return np.asarray(np.sqrt(self._squares(table)))
