"""Cluster rows by a latent class model."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from hetmix._space import Space, features_of, plain_blocks
from hetmix._table import Column, Study, Table, TrainingData, sample_rows
from hetmix._utils import (
    FloatMatrix,
    HetmixError,
    IntVector,
    NoClustersWarning,
    check_choice,
    check_memory,
    check_real,
    in_threads,
    seed_from,
    stage,
    track,
    warn,
)
from hetmix.cluster._assign_labels import Placed
from hetmix.cluster._base import Clusterer, too_few_rows, warn_of_iterations
from hetmix.cluster._choose import best_count
from hetmix.cluster._distinct import DistinctRows
from hetmix.cluster._echoes import Echoes
from hetmix.cluster._mixture.coding import N_AXES, MixtureCoding, MixtureRows
from hetmix.cluster._mixture.em import Fitted, best_of_starts, in_chunks, iterate, place_rows
from hetmix.cluster._verdict.examined import Examined
from hetmix.embed import GraphSpectralEmbedding

# The starts run on a sample of this many rows, to bound the time.
_SAMPLE_ROWS = 2000
# The sample grows if needed, to this many rows for each class.
_ROWS_PER_CLASS = 200


class MixtureClustering(Clusterer):
    """Cluster mixed rows by a latent class model, fitted by EM (Hunt and Jorgensen 1999).

    Within a class the columns are independent:

        p(x) = Σ_c π_c Π_j p_cj(x_j),

    where a number is normal and a label has a probability for each level. A missing value is left
    out of the product. A skewed number is normal in its logarithm, and a value that many rows
    share, such as an amount of 0, is a level of its own. A fact that several columns repeat counts
    once. Clusters are numbered from the largest, and `transform` gives -log p(c | x).

    It finds classes that overlap, differ in spread or differ in one column only. But it takes
    correlation within a class for more classes, unless a shared `covariance` accounts for it.

    Parameters
    ----------
    n_clusters : int or "auto", default "auto"
        "auto" takes the k from `min_clusters` up with the least BIC, and tests for clusters.
    covariance : {"diagonal", "shared"}, default "diagonal"
        Whether the numbers are independent, with variances for each class, or have one
        covariance matrix that all classes share.
    column_weights : dict of str to float, optional
        The power of a column's or a vector's probability; 1 if not named. 0 leaves it out.
    min_clusters : int, default 2
        The least number of clusters that "auto" takes.
    max_clusters : int, default 10
        The largest number of clusters that "auto" tries.
    n_init : int, default 10
        The number of short runs on a sample. The likeliest is finished on all rows.
    max_iter : int, default 300
        The most iterations.
    tol : float, default 1e-5
        It stops when an iteration adds less than this to the mean log-likelihood of a row.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.
    random_state : int, default 0
        The seed of the starts and the samples.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        After a fit on Dask, this and `confidence_` are lazy.
    confidence_ : ndarray of shape (n_rows,)
        The posterior probability of each row's own cluster.
    n_clusters_ : int
    weights_ : ndarray of shape (n_clusters_,)
        The classes' shares π.
    cluster_centers_ : DataFrame of shape (n_clusters_, n_columns)
        Means of numbers, medians of ordinal columns and modes of nominal ones.
    profiles_ : DataFrame
        For each cluster and column: the `typical` value, the `overall` one and their `difference`.
    names_ : list of str
        A short name for each cluster, from what sets it apart.
    scores_ : dict of int to float
        -BIC on the sample for each k tried, so that the highest wins. Empty unless k was chosen.
    has_clusters_ : bool or None
        The verdict of `EmbeddingClustering`'s test. None unless k was chosen.
    repeated_ : dict of str to str
        Each column that repeats a fact, wholly or in some values, and the one in which it counts.
    log_likelihood_ : float
        Of all rows, in the table's own units. `inertia_` is its negative.
    n_iter_ : int

    See Also
    --------
    EmbeddingClustering : Follows the columns' correlation, and can try this model too.

    References
    ----------
    L. Hunt and M. Jorgensen (1999), "Mixture model clustering using the MULTIMIX program".

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> kg = np.random.default_rng(0).normal([4, 4, 30], [1, 1, 4], size=(40, 3)).ravel()
    >>> model = MixtureClustering(2).fit(pd.DataFrame({"kg": kg}))
    >>> model.names_, model.weights_.round(2).tolist()
    (['low kg', 'high kg'], [0.67, 0.33])
    >>> model.predict_proba(pd.DataFrame({"kg": [5, np.nan]})).round(2).tolist()
    [[1.0, 0.0], [0.67, 0.33]]
    """

    _fits_on_dask = True

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        covariance: str = "diagonal",
        column_weights: Mapping[str, float] | None = None,
        min_clusters: int = 2,
        max_clusters: int = 10,
        n_init: int = 10,
        max_iter: int = 300,
        tol: float = 1e-5,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.covariance = covariance
        self.column_weights = column_weights
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.schema = schema
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the classes.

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
        check_choice("covariance", self.covariance, ("diagonal", "shared"))
        check_real("tol", self.tol, 0)
        seed = seed_from(self.random_state)
        rows, described = self._fit_features(X, sample_weight, self.column_weights)
        size = max(_SAMPLE_ROWS, _ROWS_PER_CLASS * self._most_clusters)
        sample, counts = self._sample(rows, size, seed)
        self._echoes = Echoes.of(rows, sample, rows.layout.weights(self.column_weights))
        self.repeated_ = dict(self._echoes.sources)
        deduplicated = self._echoes.without(rows)
        unit = rows.count.unit
        composed = [
            n for n, c in features_of(rows.layout) if not isinstance(c, Column) or c.has_items
        ]
        blocks = Space(tuple(plain_blocks(rows, composed, N_AXES))).composed
        coding = MixtureCoding.of(deduplicated, sample, blocks, self.column_weights)

        start = self._best_start(coding, coding.code(self._echoes(sample)), counts, unit, seed)
        with stage("Clustering"):
            batches = deduplicated.tables.map(partial(in_chunks, coding=coding))
            fitted = iterate(batches, start.mixture, unit, self.max_iter, self.tol)
            placed = self._place_rows(rows, fitted)
        self._describe(described, sample, self._labels(sample), placed.tally, blocks)
        if not self.repeated_:
            self._density = self._mixture.without_tiny_classes(rows.count.effective)
        self.has_clusters_ = self._test(rows, sample, seed) if self.n_clusters == "auto" else None
        self._keep_rows(X, placed)
        return self

    def predict_proba(self, X: Any) -> FloatMatrix:
        """Each row's posterior probability of each class.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        return np.asarray(np.exp(-self._distances(self._read(X))))

    def _sample(self, rows: TrainingData, size: int, seed: int) -> tuple[Table, list[int]]:
        """A sample with enough distinct rows, and the numbers of clusters to try."""
        find = partial(DistinctRows.of, names=tuple(rows.layout.features), most=self._most_clusters)
        sample = sample_rows(rows.tables, size, seed)
        n_distinct = find(sample).table.n_rows
        if n_distinct < self._most_clusters:
            distinct = rows.tables.reduce(find).table
            if distinct.n_rows > n_distinct:
                sample = sample.append(distinct)
                n_distinct = distinct.n_rows
        return sample, self._counts_to_try(n_distinct, rows.count.n_rows)

    def _best_start(
        self, coding: MixtureCoding, rows: MixtureRows, counts: list[int], unit: float, seed: int
    ) -> Fitted:
        """The fit to the sample with the lowest BIC. Sets `n_clusters_` and `scores_`."""
        shared = self.covariance == "shared" and coding.n_numbers > 0
        if shared and (coding.weights[: coding.n_numbers] != 1).any():
            raise HetmixError(
                'covariance="shared" takes no column_weights for numbers, other than 0.'
            )

        def run(k: int) -> Fitted:
            return best_of_starts(coding, rows, k, self.n_init, seed, unit, shared=shared)

        fits = track(in_threads(run, counts), "Choosing the number of clusters", len(counts))
        fit_by_k = dict(zip(counts, fits, strict=True))
        scores = {k: -fitted.bic(unit) for k, fitted in fit_by_k.items()}
        self.scores_ = scores if self.n_clusters == "auto" else {}
        filled = {k: score for k, score in scores.items() if fit_by_k[k].sums.wins.all()}
        self.n_clusters_ = best_count(filled or scores)
        return fit_by_k[self.n_clusters_]

    def _place_rows(self, rows: TrainingData, fitted: Fitted) -> Placed:
        if not fitted.converged:
            warn_of_iterations("MixtureClustering", self.max_iter)
        self._mixture, placed = place_rows(rows, fitted, self._echoes)
        if not placed.sizes.all():  # some rows differ only by their missing values
            raise too_few_rows(self.n_clusters_, int((placed.sizes > 0).sum()), rows.count.n_rows)
        self._centres = placed.tally.centres(self._layout.columns)
        self.weights_ = self._mixture.priors.copy()
        self.n_iter_ = fitted.n_iter
        self.log_likelihood_ = -placed.cost
        self.inertia_ = placed.cost
        return placed

    def _test(self, rows: TrainingData, sample: Table, seed: int) -> bool:
        """Whether the table has clusters. Warns if it has none."""
        sample = Study(sample).with_copies_as_units().table
        examined = Examined.of(GraphSpectralEmbedding(), rows, sample, self._most_clusters, seed)
        message = examined.doubt(self.n_clusters_)
        if message is not None:
            warn(message, NoClustersWarning)
        return message is None

    def _placing(self, table: Table) -> pd.DataFrame:
        labels, confidence = self._mixture.placing(self._echoes(table))
        return pd.DataFrame({"cluster": labels, "confidence": confidence})

    def _labels(self, table: Table) -> IntVector:
        return self._mixture.labels(self._echoes(table))

    def _distances(self, table: Table) -> FloatMatrix:
        check_memory(24 * table.n_rows * self.n_clusters_, "The probabilities", "Send fewer rows.")
        return self._mixture.negative_log_posteriors(self._echoes(table))
