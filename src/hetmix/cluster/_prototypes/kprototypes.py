"""k-prototypes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hetmix._parse import as_frame
from hetmix._stream import Whole
from hetmix._utils import UNSEEN, HetmixError, check_real, count, quote
from hetmix.cluster._assign_labels import by_size
from hetmix.cluster._prototypes.base import PrototypeClusterer
from hetmix.cluster._prototypes.coding import PrototypeRows
from hetmix.cluster._prototypes.costs import Prototypes, PrototypeSums
from hetmix.cluster._prototypes.dissimilarity import Basis
from hetmix.cluster._prototypes.huang_kernels import move_rows
from hetmix.cluster._prototypes.iterate import PrototypeFit


class KPrototypes(PrototypeClusterer):
    """Cluster mixed rows around means and modes: k-prototypes (Huang 1998).

    With z-scores z of the numbers and ordinal ranks, and column weights u, it minimises the sum
    over rows of the dissimilarity to their cluster's centre:

        Σ_j u_j (z_j - mean_j)² + gamma · Σ_j u_j [level_j ≠ mode_j]

    A missing value adds nothing, and an unseen level matches no mode. On nominal columns alone this
    is k-modes, and on numbers alone k-means. Clusters are numbered from the largest.

    Parameters
    ----------
    n_clusters : int or "auto", default "auto"
        "auto" takes the k from `min_clusters` up with the highest mean Gower silhouette.
    gamma : float, default 0.5
        The cost of a mismatch, in variances of a number.
    init : "k-means++" or table, default "k-means++"
        A table gives the centres of one start, in the columns and units of X.
    column_weights : dict of str to float, optional
        How much each column counts; 1 if not named. 0 is the same as leaving it out.
    min_clusters : int, default 2
        The least number of clusters that "auto" takes.
    max_clusters : int, default 10
        The largest number of clusters that "auto" tries.
    n_init : int, default 10
        The starts run on at most 10,000 rows, and the best is finished on all.
    max_iter : int, default 100
        The most iterations of one start.
    tol : float, default 1e-6
        Stop when an iteration changes the objective by at most this share.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.
    random_state : int, default 0
        The seed of the starts, and of any sample of the rows.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
    n_clusters_ : int
    cluster_centers_ : DataFrame of shape (n_clusters_, n_columns)
        Means of numbers, the levels nearest to the mean ranks, and modes.
    profiles_ : DataFrame
        For each cluster and column: the `typical` value, the `overall` one and their `difference`.
    names_ : list of str
        A short name for each cluster, from what sets it apart.
    scores_ : dict of int to float
        The mean silhouette for each k tried. Empty unless k was chosen.
    inertia_ : float
        The weighted sum of the rows' least dissimilarities, which `transform` gives.
    n_iter_ : int

    See Also
    --------
    WeightedKMeans, EntropyWeightedKMeans : Learn the columns' weights.
    OCIL : Compares a row with a cluster's shares of levels.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"kg": [3, 4, 5, 30, 34], "pet": ["cat"] * 3 + ["dog"] * 2})
    >>> KPrototypes(2, random_state=0).fit(table).cluster_centers_
       kg  pet
    0   4  cat
    1  32  dog
    """

    _fits_on_dask = True

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        gamma: float = 0.5,
        init: Any = "k-means++",
        column_weights: Mapping[str, float] | None = None,
        min_clusters: int = 2,
        max_clusters: int = 10,
        n_init: int = 10,
        max_iter: int = 100,
        tol: float = 1e-6,
        schema: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.gamma = gamma
        self.init = init
        self.column_weights = column_weights
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.schema = schema
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_real("gamma", self.gamma, 0, above=True)
        if isinstance(self.init, str | None) and self.init != "k-means++":
            raise HetmixError(f"init must be 'k-means++' or a table of centres, not {self.init!r}.")

    @property
    def _mismatch_cost(self) -> float:
        return self.gamma

    def _update(self, sums: PrototypeSums, basis: Basis) -> Prototypes:
        return basis.around(sums)

    def _given_start(self) -> PrototypeRows | None:
        if isinstance(self.init, str):
            return None
        try:
            centres = self._layout.read(self._layout.align(as_frame(self.init), "KPrototypes"))
        except HetmixError as error:
            raise HetmixError(f"init: {error}") from None
        if centres.n_rows == 0 or self.n_clusters not in ("auto", centres.n_rows):
            raise HetmixError(
                f"init has {count(centres.n_rows, 'row')}, but n_clusters is "
                f"{self.n_clusters!r}. Give one row for each cluster."
            )
        for column in centres.columns:
            if column.has_levels and (unseen := centres[column.name] == UNSEEN).any():
                cells = centres.labels[column.name]
                raise HetmixError(
                    f"init, column {quote(column.name)}: X has no level "
                    f"{quote(cells.values[cells.codes[unseen.argmax()]])}. Use one of its levels."
                )
        return self._coding.code(centres)

    def _run(self, rows: PrototypeRows, start: Prototypes, basis: Basis) -> PrototypeFit:
        """The fit from Huang's row-by-row passes, which converge sooner, then from batch passes."""
        labels = start.labels(rows)
        sums = PrototypeSums.of_labels(rows, labels, len(start), self._coding.n_slots)
        means = basis.means(sums)
        modes = basis.modes(sums)
        data = rows.numbers, rows.cells, basis.units, self._coding.levels, rows.weights
        n_passes = move_rows(*data, labels, sums.moments, sums.counts, means, modes, self.max_iter)
        order = by_size(np.bincount(labels, rows.weights, len(start)))
        fit = self._converge(Whole(rows), basis.at(means[order], modes[order]), basis)
        return replace(fit, n_iter=max(fit.n_iter, n_passes))
