"""Selection from one source by the geometry of all (Zhao and Liu 2008)."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from hetmix._space import Coordinates, coordinates
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    HetmixError,
    check_choice,
    check_int,
    check_memory,
    check_real,
    quote,
    seed_from,
    suggest,
    track,
)
from hetmix.select._base import Selector, candidates, reached, wanted_count
from hetmix.select._sampling import rows_to_compare
from hetmix.select._views.neighbour_graphs import OTHER, emphasis_of, view_graphs, views_of

# The most components under n_components="auto".
_MAX_COMPONENTS = 16


class MultiSourceSelector(Selector):
    """Choose, from one source, the columns that vary along the structure of all sources.

    The sources are the schema's `views`. Each gives a graph of nearest rows, and S is their
    weighted sum. The geometry-dependent covariance (Zhao and Liu 2008) of the target source X is

        C = Π Xᵀ (S - S11ᵀS / 1ᵀS1) X Π,

    where Π scales each feature to unit variance under S's degrees. A feature's variance in C is
    therefore its correlation between neighbours: near 1 if it follows the graph, near 0 if not.

    Parameters
    ----------
    n_features_to_select : int, float or "auto", default "auto"
        A number, or a share of the source's features. "auto" is as many as have at least the
        source's mean variance.
    view : str, optional
        The source to choose from. By default, all columns.
    method : {"variance", "sparse_pca"}, default "variance"
        "variance" ranks by the diagonal of C. "sparse_pca" grows the set of features whose
        `n_components` principal components hold the most variance, and so prefers features that
        vary together.
    view_weights : dict of str to float, optional
        How much each view counts in S; 1 if not named. Columns in no view are the view "(other)".
    n_components : int or "auto", default "auto"
        For "sparse_pca". "auto" counts C's eigenvalues above any one feature's variance, up to 16
        and to half of the features chosen.
    n_neighbors : int, default 10
        How many nearest rows each row is joined to in the graphs of rows.
    max_samples : int or None, default 10000
        More rows than this are sampled, with a warning.
    random_state : int, default 0
        The seed of the sample of a large table's rows.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    order_, ranking_, stop_reason_
        As for `StructureSelector`.
    gains_ : ndarray of shape (n_features_in_,)
        The variance that each ranked column adds; NaN for the others.

    See Also
    --------
    MultiViewSelector : Chooses from all views.

    References
    ----------
    H. Yan, "A Survey of Task-driven Heterogeneous Feature Embedding and Selection".

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> stage, noise = np.arange(60) % 3, np.random.default_rng(0).normal(size=(2, 60))
    >>> table = pd.DataFrame({"gene1": noise[0], "gene2": 4 * stage + noise[1], "stage": stage})
    >>> views = {"genes": "gene", "clinic": ["stage"]}
    >>> MultiSourceSelector(1, view="genes", schema={"views": views}).fit(table).order_.tolist()
    ['gene2']
    """

    def __init__(
        self,
        n_features_to_select: int | float | str = "auto",
        *,
        view: str | None = None,
        method: str = "variance",
        view_weights: Mapping[str, float] | None = None,
        n_components: int | str = "auto",
        n_neighbors: int = 10,
        max_samples: int | None = 10_000,
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.view = view
        self.method = method
        self.view_weights = view_weights
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.max_samples = max_samples
        self.random_state = random_state
        self.schema = schema

    def _evidence(self) -> dict[str, Any]:
        return {"gain": self.gains_}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : ignored
            Accepted so that the estimator fits in a pipeline.
        """
        check_choice("method", self.method, ("variance", "sparse_pca"))
        check_int("n_components", self.n_components, 1, also=("auto",))
        check_int("n_neighbors", self.n_neighbors, 1)
        check_int("max_samples", self.max_samples, 2, also=(None,))
        rows = self._fit_rows(X, y=y)
        seed = seed_from(self.random_state)
        features = candidates(rows)
        views = views_of(rows.layout, features)
        weights = self._weights(list(views))
        if self.view is not None:
            _check_view("view", self.view, list(views))
        offered = np.arange(len(features)) if self.view is None else views[self.view]
        wanted = wanted_count(self.n_features_to_select, len(offered))

        table = rows_to_compare(self, rows, self.max_samples, seed)[0]
        data = coordinates(rows, table, [feature.name for feature in features])
        counted = [views[name] for name in weights]
        graphs = view_graphs(data, emphasis_of(rows, features), counted, self.n_neighbors, seed)
        graph = sum(weight * g for weight, g in zip(weights.values(), graphs, strict=True))
        data = standardized(data.take(offered), graph)
        smoothed = graph @ data.matrix
        variances = data.sum_by_feature((data.matrix * smoothed).sum(0))
        if wanted is None:
            wanted = int(np.count_nonzero(variances >= variances.mean() - 1e-9))
            reason = "Only so many features have at least the mean variance."
        else:
            reason = reached(wanted)
        if self.method == "variance":
            order = np.argsort(-variances.round(9), kind="stable").tolist()
            gains = variances[order].tolist()
        else:
            check_memory(
                3 * 8 * smoothed.shape[1] ** 2,
                f"Sparse PCA of {smoothed.shape[1]:,} numbers and levels",
                'Use method="variance".',
            )
            covariance = data.matrix.T @ smoothed
            n_components = self._n_components(covariance, variances, wanted)
            order, gains = sparse_pca(covariance, data.slices, wanted, n_components)
        ranked = [features[index] for index in offered[order]]
        self.gains_ = self._by_column(ranked, gains, np.nan)
        self._choose(ranked, wanted, reason)
        return self

    def _weights(self, views: list[str]) -> dict[str, float]:
        """The views that count, with their weights."""
        given = {} if self.view_weights is None else self.view_weights
        if not isinstance(given, Mapping):
            raise HetmixError('view_weights must map views to numbers, as {"genes": 2} does.')
        for name, weight in given.items():
            _check_view("view_weights", name, views)
            check_real(f"The weight of view {quote(name)}", weight, 0)
        weights = {name: float(given.get(name, 1)) for name in views if given.get(name, 1)}
        if weights:
            return weights
        raise HetmixError("All view_weights are 0. Give at least one view a weight.")

    def _n_components(self, covariance: FloatMatrix, variances: FloatVector, wanted: int) -> int:
        if self.n_components != "auto":
            return int(self.n_components)
        size = len(covariance)
        most = min(_MAX_COMPONENTS, max(wanted // 2, 1))
        leading = linalg.eigvalsh(covariance, subset_by_index=(size - most, size - 1))
        return max(int(np.count_nonzero(leading > variances.max())), 1)


def _check_view(parameter: str, name: Any, views: list[str]) -> None:
    if name not in views:
        hint = "Give the schema views." if views == [OTHER] else suggest(name, views)
        raise HetmixError(
            f"{parameter} names {quote(name)}, but no such view has a column that varies. {hint}"
        )


def standardized(data: Coordinates, graph: sparse.csr_array) -> Coordinates:
    """XΠ, centred under the graph's degrees, which makes C equal to (XΠ)ᵀ S (XΠ)."""
    degrees = graph.sum(1)
    centred = data.matrix - degrees @ data.matrix / degrees.sum()
    norms = np.sqrt(data.sum_by_feature(degrees @ centred**2))
    return Coordinates(centred / np.maximum(norms, 1e-12)[data.owners], data.starts)


def sparse_pca(
    covariance: FloatMatrix, blocks: list[slice], wanted: int, n_components: int
) -> tuple[list[int], list[float]]:
    """Greedily raise the sum of the leading eigenvalues of the chosen blocks' covariance.

    A candidate is tried in the span of the current components and its own coordinates, which
    bounds its gain from below at the cost of a small eigenproblem.
    """
    places = [np.arange(block.start, block.stop) for block in blocks]
    widths = np.array([len(block) for block in places])
    order: list[int] = []
    totals = [0.0]
    values = np.zeros(0)
    links = np.zeros((len(covariance), 0))
    for _ in track(range(wanted), "Choosing columns", wanted):
        bounds = np.zeros(len(blocks))
        n = len(values)
        for width in np.unique(widths):
            same_width = np.flatnonzero(widths == width)
            indices = np.array([places[index] for index in same_width])
            small = np.zeros((len(same_width), n + width, n + width))  # only the lower half is read
            small[:, :n, :n] = np.diag(values)
            small[:, n:, :n] = links[indices]
            small[:, n:, n:] = covariance[indices[:, :, None], indices[:, None, :]]
            bounds[same_width] = np.maximum(np.linalg.eigvalsh(small)[:, -n_components:], 0).sum(1)
        bounds[order] = -np.inf
        order.append(int(bounds.round(9).argmax()))
        support = np.concatenate([places[index] for index in order])
        leading = (max(len(support) - n_components, 0), len(support) - 1)
        values, vectors = linalg.eigh(covariance[np.ix_(support, support)], subset_by_index=leading)
        links = covariance[:, support] @ vectors
        totals.append(float(np.maximum(values, 0).sum()))
    return order, np.diff(totals).tolist()
