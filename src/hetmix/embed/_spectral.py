"""Embed rows by the spectrum of the feature graph."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from hetmix._space import as_coordinates
from hetmix._table import Table, TrainingData, to_pandas
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    HetmixError,
    check_choice,
    check_int,
    check_memory,
    stage,
    warn,
)
from hetmix.embed._base import Embedding
from hetmix.embed._prorating import prorated
from hetmix.embed._screening import screened
from hetmix.embed._spectra import Spectrum, adjacency_spectrum, laplacian_spectrum, with_own_axes
from hetmix.graph import FeatureGraph, GraphEstimator, MarkovGraph, Nodes

_METHODS = {"adjacency": adjacency_spectrum, "laplacian": laplacian_spectrum}
# "auto" keeps at most this many components.
_MAX_COMPONENTS = 16
# "auto" keeps the components with at least this share of the first eigenvalue.
_MIN_SHARE = 0.05
# A coordinate below this share of its component's L1 norm is rounding error.
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Learned:
    """The graph whose spectrum is taken, its nodes, and the weight of each of its columns."""

    graph: FeatureGraph
    nodes: Nodes
    emphasis: FloatVector
    _cache: dict[tuple[bytes, int], Spectrum] = field(default_factory=dict)

    def spectrum(self, method: str, kept: Any, n: int) -> Spectrum:
        """The first `n` eigenpairs of the `kept` columns.

        Results are cached, because a clusterer asks twice: to test the spectrum, and to keep it.
        """
        emphasis = self.emphasis * kept
        key = (emphasis.tobytes(), n)
        if key not in self._cache:
            self._cache[key] = _METHODS[method](self.graph, self.nodes, emphasis, n)
        return self._cache[key]


class GraphSpectralEmbedding(Embedding):
    """Embed mixed rows as signals on the graph of their columns (Sahoo and Chakraborty 2020).

    A row x is a value on each node of a `FeatureGraph` with edges Θ. Its embedding is Φᵀx, for
    some eigenvectors Φ of the graph. The default follows what the columns share, so a column
    that is independent of all others plays no part. If no columns depend on each other, it
    gives their principal components.

    A missing value lies at its column's mean, and by default its indicator plays no part. An unseen
    level counts as none of the known ones, and a number beyond the fitted range as the end of it.

    Parameters
    ----------
    n_components : int, "auto" or None, default "auto"
        "auto" keeps those with at least 5% of the first eigenvalue, up to 16. None keeps all,
        which `inverse_transform` undoes exactly.
    graph : graph estimator, default MarkovGraph()
        What learns the graph: a `MarkovGraph`, `WassersteinGraph` or `FactorizedGraph`.
    method : {"adjacency", "laplacian"}, default "adjacency"
        "adjacency" takes the highest eigenvectors of the evened adjacency, each weighted by
        the root of its eigenvalue. "laplacian" is the original transform: the lowest
        eigenvectors of Δ = diag(Σ_t |θ_st|) - Θ, unweighted.
    max_nodes : int or None, default 5000
        The most levels and bins, of which a number has three. A wider table is embedded by only
        some of its columns, first those that depend on others, with a warning. None takes all.
    column_weights : dict of str to float, optional
        How much each column counts; 1 if not named. 0 is the same as leaving it out.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    graph_ : FeatureGraph
    n_components_ : int
    eigenvalues_ : ndarray of shape (n_components_,)
    components_ : ndarray of shape (n_components_, n_nodes)
        The embedding is the row's nodes times the transpose of this.
    loadings_ : DataFrame of shape (n_columns, n_components_)
        Each input column's share of each eigenvector. A component's shares add up to 1.

    See Also
    --------
    EmbeddingClustering : Clusters in this embedding.

    References
    ----------
    S. Sahoo and S. Chakraborty, "Graph Spectral Feature Learning for Mixed Data of Categorical and
    Numerical Type".

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"x": [0, 0.1, 0.2, 5, 5.1, 5.2], "c": list("aaabbb")})
    >>> embedding = GraphSpectralEmbedding(2).fit(table)
    >>> embedding.transform(table).shape
    (6, 2)
    >>> embedding.inverse_transform(embedding.transform(table))["c"].tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """

    _fits_on_dask = True
    # Set by a clusterer: a function that masks redundant cells.
    _hide: Callable[[Table], Table] | None = None
    # Set by a clusterer: each column's share in each component, to scale up incomplete rows.
    _prorating: FloatMatrix | None = None

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        graph: Any = None,
        method: str = "adjacency",
        max_nodes: int | None = 5000,
        column_weights: Mapping[str, float] | None = None,
        schema: Any = None,
    ) -> None:
        self.n_components = n_components
        self.graph = graph
        self.method = method
        self.max_nodes = max_nodes
        self.column_weights = column_weights
        self.schema = schema

    def _learn(self, rows: TrainingData) -> None:
        learned = self._learn_graph(rows)
        self._keep(learned, self._spectrum(learned))

    def _learn_graph(self, rows: TrainingData) -> Learned:
        check_int("n_components", self.n_components, 1, also=("auto", None))
        check_choice("method", self.method, _METHODS)
        check_int("max_nodes", self.max_nodes, 1, also=(None,))
        if not isinstance(self.graph, GraphEstimator | None):
            raise HetmixError(f"graph must be an estimator of hetmix.graph, not {self.graph!r}.")
        given = rows.layout.weights(self.column_weights)
        if self.max_nodes is not None:
            rows = screened(rows, self.max_nodes, given)
            self._layout = self._layout.select(rows.layout.features)
        learner = MarkovGraph() if self.graph is None else clone(self.graph)
        with stage("Learning the feature graph"):
            dense, nodes = learner._fit_nodes(rows)
        self.graph_ = learner.graph_
        emphasis = [np.mean([given.get(name, 1) for name in b.inputs]) for b in nodes.space.blocks]
        graph = dense if self.method == "adjacency" else self.graph_
        return Learned(graph, nodes, np.array(emphasis) / np.median(emphasis or 1))

    def _keep(self, learned: Learned, spectrum: Spectrum) -> None:
        self.n_components_ = len(spectrum.values)
        self.eigenvalues_ = spectrum.values.copy()
        self.components_ = spectrum.projection.T.copy()
        self._shares = learned.nodes.space.sum_by_column(spectrum.vectors**2)
        self._inverse = _inverse(self.components_, learned.nodes.covariance)

    @property
    def _keeps_only_strong(self) -> bool:
        return self.n_components == "auto" and self.method == "adjacency"

    def _spectrum(
        self, learned: Learned, kept: Any = True, axis_shares: FloatVector | None = None
    ) -> Spectrum:
        """The first `n_components` eigenpairs of the `kept` columns, padded with zeros.

        A column with a share above 0 in `axis_shares` gets a separate component, with that share of
        the first component's variance.
        """
        nodes = learned.nodes
        width = learned.nodes.space.width
        wanted = {"auto": min(width, _MAX_COMPONENTS), None: width}.get(self.n_components)  # type: ignore[arg-type]
        wanted = max(int(self.n_components if wanted is None else wanted), 1)  # type: ignore[arg-type]
        spectrum = Spectrum(np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0)))
        if width:
            check_memory(
                8 * width * (9 * width + 5 * wanted),
                f"An embedding of {width:,} levels and bins in {wanted:,} components",
                "Ask for fewer components, or leave out or select columns first.",
            )
            spectrum = learned.spectrum(self.method, kept, min(wanted, width))
            if axis_shares is not None and axis_shares.any():
                first_axis = spectrum.projection[:, 0]
                first_variance = first_axis @ nodes.covariance @ first_axis
                spectrum = with_own_axes(
                    spectrum, nodes, axis_shares * first_variance * learned.emphasis
                )
            if self._keeps_only_strong:
                wanted = int(np.count_nonzero(spectrum.values >= _MIN_SHARE * spectrum.values[0]))
            spectrum = Spectrum(*(part[..., :wanted] for part in vars(spectrum).values()))
        if wanted > max(width, 1) and not self._keeps_only_strong:
            warn(
                f"The table has only {width} levels and bins that vary, so the last "
                f"{wanted - width} of the {wanted} components are zero."
            )
        extra = (0, wanted - len(spectrum.values))
        matrices = (
            np.pad(matrix, ((0, 0), extra)) for matrix in (spectrum.vectors, spectrum.projection)
        )
        return Spectrum(np.pad(spectrum.values, extra), *matrices)

    @property
    def loadings_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return pd.DataFrame(self._shares, self.graph_.columns, self.get_feature_names_out())

    def _embed(self, table: Table) -> FloatMatrix:
        space = self.graph_._space
        table = table if self._hide is None else self._hide(table)
        coordinates = space.project(table, self.components_.T)
        if self._prorating is not None:
            are_missing = np.array([table.all_missing(block.inputs) for block in space.blocks])
            coordinates = prorated(coordinates, are_missing, self._prorating)
        if not self._keeps_only_strong:
            # Along some eigenvectors a column's levels cancel. Scaling would magnify what is left.
            least = _ROUNDING * np.abs(self.components_).sum(1)
            for axis in np.flatnonzero((np.abs(coordinates[:64]) < least).any(0)):
                coordinates[np.abs(coordinates[:, axis]) < least[axis], axis] = 0
        return coordinates

    def inverse_transform(self, X: Any) -> pd.DataFrame:
        """The valid rows that best fit these coordinates, in the input's names and units.

        With all components it gives the rows back, missing values too, within the fitted ranges.

        Parameters
        ----------
        X : array of shape (n_rows, n_outputs)
            Rows as `transform` gives them.
        """
        check_is_fitted(self)
        space = self.graph_._space
        nodes = as_coordinates(X, self.n_components_) @ self._inverse
        values = space.decode(nodes, allow_missing=self.n_components_ >= space.width)
        return to_pandas(self._layout.columns, values, X)


def _inverse(components: FloatMatrix, covariance: FloatMatrix) -> FloatMatrix:
    """The matrix from coordinates to nodes: exact at full rank, least squares below it."""
    if len(components) >= len(covariance):
        return np.asarray(np.linalg.pinv(components.T))
    shared = components @ covariance
    return np.asarray(np.linalg.pinv(shared @ components.T, 1e-12, hermitian=True) @ shared)
