"""The feature graph of optimal transport between conditional and marginal distributions."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from hetmix._space import Space, features_of
from hetmix._table import TrainingData
from hetmix._utils import FloatVector, check_int, check_memory, check_real, count, warn
from hetmix.graph._base import GraphEstimator, check_significance, trend_signs
from hetmix.graph._cells import MAX_BINS, CellTrees, fit_cells
from hetmix.graph._contingency import PairTables, Tabulator
from hetmix.graph._feature_graph import FeatureGraph
from hetmix.graph._nodes import NODE_BINS, Nodes, fit_nodes, node_space
from hetmix.graph._table_kernels import cross_moments
from hetmix.graph._transport_kernels import dependences

# Up to this many pairs are all measured. A wider table measures each column's likeliest few.
_MAX_PAIRS = 250_000
# Screening keeps at least this many candidate neighbours for each column.
_MIN_NEIGHBOURS = 20


class WassersteinGraph(GraphEstimator):
    """Learn which pairs of columns depend on each other, in any shape and on any scales.

    The dependence of t on s is how far, on average, knowing s moves t's distribution:

        D(t | s) = Σ_a P(s = a) W₁(P(t | s = a), P(t)).

    W₁ is the Wasserstein distance: between ranks for ordered columns, and total variation for
    nominal ones. With D₀ its mean under independence, and D₁ its value if s determined t, an
    edge weighs (D - D₀) / (D₁ - D₀), averaged over both directions. So 0 is chance, and 1 is
    two columns that determine each other. The idea is Yan's; D / D₁ is Wiesel's (2021)
    Wasserstein correlation.

    It needs only contingency tables, and scales to thousands of columns. Unlike `MarkovGraph`,
    it also joins columns that are related only through a third. A missing value is a level of its
    own. A date counts by its place in time alone, and a text or a vector by its leading components.

    Parameters
    ----------
    significance : float or None, default 0.01
        About the greatest chance of any edge in a table of independent columns. None keeps
        every edge that weighs more than 0.
    n_bins : int or "auto", default "auto"
        The bins of equal weight in an ordered column. "auto" is two thirds of the cube root of
        the number of rows, from 3 to 16.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    graph_ : FeatureGraph
        An edge's block of `theta` is the covariance of its columns' nodes, scaled so that its
        Frobenius norm is the edge's weight.

    See Also
    --------
    MarkovGraph : Tells direct links from indirect ones.
    FeatureGraph : The fitted graph.

    Notes
    -----
    Beyond 707 columns, each is compared with only those that Pearson's χ² ranks highest for it
    (50 of 5,000), with a warning if it is joined to all of those.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> dose, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> table = pd.DataFrame({"dose": dose, "noise": noise, "risk": dose**2, "rest": -dose})
    >>> WassersteinGraph().fit(table).graph_.edges()[["source", "target", "sign"]].head(2)
      source target  sign
    0   dose   rest    -1
    1   dose   risk     0
    """

    _fits_on_dask = True

    def __init__(
        self, significance: float | None = 0.01, *, n_bins: int | str = "auto", schema: Any = None
    ) -> None:
        self.significance = significance
        self.n_bins = n_bins
        self.schema = schema

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn `graph_`.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : ignored
            Accepted so that the estimator fits in a pipeline.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        rows = self._fit_rows(X, sample_weight)
        self._check(rows)
        self.graph_ = self._graph(rows, node_space(rows))
        return self

    def _learn(self, rows: TrainingData) -> tuple[FeatureGraph, Nodes]:
        self._check(rows)
        nodes = fit_nodes(rows, NODE_BINS)
        return self._graph(rows, nodes.space), nodes

    def _check(self, rows: TrainingData) -> None:
        check_significance(self.significance)
        check_int("n_bins", self.n_bins, 2, also=("auto",))
        if self.n_bins != "auto":
            check_real("n_bins", self.n_bins, 2, MAX_BINS)
        n_columns = len(features_of(rows.layout))
        check_memory(
            32 * n_columns**2,
            f"A graph of {n_columns:,} columns",
            "Leave out or select columns first.",
        )

    def _graph(self, rows: TrainingData, space: Space) -> FeatureGraph:
        n_columns = len(space.blocks)
        n_rows = float(rows.count.effective)
        weights = np.zeros((n_columns, n_columns))
        signs = np.zeros((n_columns, n_columns), np.int8)
        upper = sparse.csr_array((space.width, space.width))
        if space.width == 0:
            return FeatureGraph(space, upper, weights, signs)
        n_bins = np.clip(round(np.cbrt(n_rows) / 1.5), 3, 16) if self.n_bins == "auto" else None
        cells, batches = fit_cells(rows, space, int(n_bins or self.n_bins))
        tabulator = Tabulator(batches, cells, rows.count)

        varying = np.flatnonzero([block.width for block in space.blocks])
        n_pairs = len(varying) * (len(varying) - 1) // 2
        n_each = max(_MAX_PAIRS // n_columns, _MIN_NEIGHBOURS)
        is_screened = n_pairs > _MAX_PAIRS
        if is_screened:
            first, second = tabulator.likeliest_pairs(n_each)
        else:
            first, second = (varying[side] for side in np.triu_indices(len(varying), 1))
        level = None if self.significance is None else self.significance / max(2 * n_pairs, 1)

        for tables in tabulator.shares(first, second):
            strengths = _strengths(tables, cells, n_rows, level)
            edges = tables.take(strengths > 0)
            strengths = strengths[strengths > 0]
            ranks = cells.ranks[:, None].copy()
            ones = np.ones(n_columns, np.intp)
            correlations = edges.apply(cross_moments, cells.starts, ranks, ones)
            for pairs in ((edges.first, edges.second), (edges.second, edges.first)):
                weights[pairs] = strengths
                signs[pairs] = trend_signs(correlations, n_rows)
            upper += _node_edges(edges, strengths, cells, space, upper.nnz)
        n_full = np.sum(np.count_nonzero(weights, 1) >= n_each) if is_screened else 0
        if n_full:
            warn(
                f"In a table of {n_columns:,} columns, each is compared with only its {n_each} "
                f"likeliest neighbours, so weaker edges may be absent at {count(n_full, 'column')}."
            )
        return FeatureGraph(space, sparse.csr_array(upper + upper.T), weights, signs)


def _strengths(
    tables: PairTables, cells: CellTrees, n_rows: float, level: float | None
) -> FloatVector:
    """Each pair's weight, or 0 if neither direction passes its test."""
    results = tables.apply(dependences, cells, n_rows, level or 0.0)
    observed, chance, p_values = np.moveaxis(results, 2, 0)
    adjusted = np.clip((observed - chance) / np.maximum(1 - chance, 1e-6), 0, 1).mean(1)
    return np.where(adjusted > 1e-6 if level is None else p_values.min(1) < level, adjusted, 0)


def _node_edges(
    edges: PairTables, strengths: FloatVector, cells: CellTrees, space: Space, n_earlier: int
) -> sparse.csr_array:
    """Each edge's block of Θ above the diagonal."""
    widths = np.array([block.width for block in space.blocks])
    sizes = widths[edges.first] * widths[edges.second]
    check_memory(
        64 * (n_earlier + int(sizes.sum())),
        "The edges between the columns' levels and bins",
        "Lower significance, or leave out columns with many levels.",
    )
    values = edges.apply(cross_moments, cells.starts, cells.means, widths)
    pair = np.repeat(np.arange(len(sizes)), sizes)
    norms = np.sqrt(np.bincount(pair, values**2, len(sizes)))
    values *= (strengths / np.where(norms > 1e-12, norms, np.inf))[pair]
    in_block = np.arange(len(pair)) - (np.cumsum(sizes) - sizes)[pair]
    down, across = np.divmod(in_block, widths[edges.second][pair])
    starts = np.cumsum(widths) - widths
    places = (starts[edges.first][pair] + down, starts[edges.second][pair] + across)
    return sparse.csr_array(
        (values, [place.astype(np.int32) for place in places]), (space.width, space.width)
    )
