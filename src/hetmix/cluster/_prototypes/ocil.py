"""Clustering by object-cluster similarity."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import entr

from hetmix.cluster._prototypes.base import PrototypeClusterer
from hetmix.cluster._prototypes.costs import Prototypes, PrototypeSums
from hetmix.cluster._prototypes.dissimilarity import Basis


class OCIL(PrototypeClusterer):
    """Cluster by the similarity of a row to a whole cluster (Cheung and Jia 2013).

    It needs no weight between numbers and levels. With m nominal columns, the similarity is

        (m · Σ_j w_j f_cj + softmax(-d² / 2)_c) / (m + 1)

    Here f_cj is the share of cluster c that has the row's level in column j, and d_c is the
    distance to the cluster's mean in z-scores of the numbers and ordinal ranks. The w_j add up
    to 1, in proportion to each column's entropy over its number of levels. A missing value or an
    unseen level is similar to nothing. `transform` gives 1 less the similarity.

    Parameters
    ----------
    n_clusters, column_weights, min_clusters, max_clusters
        As for `KPrototypes`.
    n_init, max_iter, tol, schema, random_state
        As for `KPrototypes`.

    Attributes
    ----------
    labels_, n_clusters_, cluster_centers_, scores_, inertia_, n_iter_
        As for `KPrototypes`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"kg": [3, 4, 5, 30, 34], "pet": ["cat"] * 3 + ["dog"] * 2})
    >>> OCIL(2, random_state=0).fit_predict(table).tolist()
    [0, 0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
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
        self.column_weights = column_weights
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.schema = schema
        self.random_state = random_state

    @property
    def _mismatch_cost(self) -> float:
        return 1.0

    def _update(self, sums: PrototypeSums, basis: Basis) -> Prototypes:
        coding = basis.coding
        means = basis.means(sums)
        numeric, nominal = np.split(basis.units, [len(coding.numeric)])
        n_levels = np.maximum(coding.by_column((basis.whole.counts[0] > 0) * 1.0), 1)
        entropies = coding.by_column(entr(_level_shares(basis.whole, basis)[0]))
        weights = nominal * entropies / n_levels
        n_parts = float(nominal.sum() + numeric.any()) or 1.0
        weights *= nominal.sum() / n_parts / (weights.sum() or 1)
        return Prototypes(
            means,
            np.tile(numeric, (len(means), 1)),
            np.zeros_like(means),
            coding.by_slot(weights) * (1 - _level_shares(sums, basis)),
            np.zeros(len(means)),
            soft_share=float(numeric.any()) / n_parts,
        )


def _level_shares(sums: PrototypeSums, basis: Basis) -> np.ndarray:
    """By cluster and slot, the share of the rows without a missing value that have that level."""
    present = basis.coding.by_slot(basis.coding.by_column(sums.counts))
    shares = sums.counts / np.where(present > 0, present, 1)
    shares[:, basis.coding.missing_slots] = 0
    return np.asarray(shares)
