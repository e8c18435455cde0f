"""The value that every graph estimator learns."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hetmix._space import Space
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntMatrix, IntVector, unique_names
from hetmix.graph._communities import modularity_communities


@dataclass(frozen=True, repr=False, eq=False)
class FeatureGraph:
    """The dependence between a table's columns, as found in a graph estimator's `graph_`.

    Each column has several nodes: its levels, or its bins. `theta` joins nodes, and the rest
    of this class speaks of whole columns.

    Attributes
    ----------
    columns : list of str
    weights : ndarray of shape (n_columns, n_columns)
        The strength of each edge: symmetric, at least 0, and 0 where there is none.
    signs : ndarray of shape (n_columns, n_columns)
        1 where two joined, ordered columns rise together, -1 where one falls as the other
        rises, and 0 where either is nominal or there is no clear trend, as in a U shape.
    nodes : list of str
    theta : sparse array of shape (n_nodes, n_nodes)
        Signed, symmetric edges between nodes, with none inside a column.
    """

    _space: Space
    theta: sparse.csr_array
    weights: FloatMatrix
    signs: IntMatrix
    # For nodes that are not standardised, each column's greatest standard deviation.
    _units: FloatVector | None = None

    def __repr__(self) -> str:
        n_edges = np.count_nonzero(self.weights) // 2
        return f"<FeatureGraph of {len(self.columns)} columns and {n_edges} edges>"

    @property
    def columns(self) -> list[str]:
        return self._space.columns

    @property
    def nodes(self) -> list[str]:
        return unique_names(self._space.names())

    def edges(self) -> pd.DataFrame:
        """A frame of `source`, `target`, `weight` and `sign`, strongest first."""
        first, second = np.nonzero(np.triu(self.weights > 0))
        names = np.array(self.columns, dtype=object)
        edges = {
            "source": names[first],
            "target": names[second],
            "weight": self.weights[first, second],
            "sign": self.signs[first, second],
        }
        return pd.DataFrame(edges).sort_values(
            "weight", ascending=False, kind="stable", ignore_index=True
        )

    def connected_components(self) -> list[list[str]]:
        """The sets of columns that chains of edges connect, largest first."""
        return self._sets(connected_components(sparse.csr_array(self.weights), directed=False)[1])

    def communities(self) -> list[list[str]]:
        """Groups of closely joined columns, largest first. Each column is in one."""
        # Squares keep many faint edges from outweighing a few strong ones.
        return self._sets(modularity_communities(sparse.csr_array(self.weights).power(2)))

    def hierarchy(self) -> FloatMatrix:
        """A tree over `columns`, as a SciPy linkage matrix with heights from 0 to 1.

        It is average linkage on the distance 1 - weight / (the greatest weight).
        """
        from scipy.cluster import hierarchy  # slow to import

        if len(self.columns) < 2:
            return np.empty((0, 4))
        pair_weights = self.weights[np.triu_indices(len(self.columns), 1)]
        distances = 1 - pair_weights / (self.weights.max() or 1)
        return np.asarray(hierarchy.linkage(distances, "average"))

    def laplacian(self) -> sparse.csr_array:
        """The signed Laplacian between nodes: Δ = D - Θ, with D = diag(Σ_t |θ_st|)."""
        return sparse.csr_array(sparse.diags_array(abs(self.theta).sum(1)) - self.theta)

    def _with_edges(self, kept: BoolArray) -> "FeatureGraph":
        """Only the edges between the pairs of columns that are `kept`."""
        theta = self.theta.copy()
        owners = self._space.owners
        theta.data *= kept[owners.repeat(np.diff(theta.indptr)), owners[theta.indices]]
        theta.eliminate_zeros()
        return replace(self, theta=theta, weights=self.weights * kept, signs=self.signs * kept)

    def _sets(self, labels: IntVector) -> list[list[str]]:
        """The column names grouped by label, largest group first."""
        sets: dict[int, list[str]] = {}
        for name, label in zip(self.columns, labels, strict=True):
            sets.setdefault(int(label), []).append(name)
        return sorted(sets.values(), key=len, reverse=True)
