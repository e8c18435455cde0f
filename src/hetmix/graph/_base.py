"""What the graph estimators share."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from hetmix._table import TableEstimator, TrainingData
from hetmix._utils import FloatMatrix, IntMatrix, check_real
from hetmix.graph._feature_graph import FeatureGraph
from hetmix.graph._nodes import Nodes


class GraphEstimator(TableEstimator):
    """Base class of graph estimators.

    A subclass implements `_learn`. An embedding calls `_fit_nodes`, which also returns the nodes.
    """

    graph_: FeatureGraph

    _gives_results = False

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
        self._fit_nodes(X, sample_weight)
        return self

    def _fit_nodes(self, X: Any, sample_weight: Any = None) -> tuple[FeatureGraph, Nodes]:
        """Set `graph_`, and return the graph that still has its indirect edges, and the nodes."""
        rows = self._fit_rows(X, sample_weight)
        dense, nodes = self._learn(rows)
        self.graph_ = self._direct(dense, nodes, rows)
        return dense, nodes

    def _learn(self, rows: TrainingData) -> tuple[FeatureGraph, Nodes]:
        raise NotImplementedError

    def _direct(self, dense: FeatureGraph, nodes: Nodes, rows: TrainingData) -> FeatureGraph:
        """The graph without its indirect edges. By default, all edges are kept."""
        return dense


def check_significance(significance: float | None) -> None:
    if significance is not None:
        check_real("significance", significance, 0, 1, above=True)


def dense_graph(
    nodes: Nodes, theta: FloatMatrix, weights: FloatMatrix, n_rows: float
) -> FeatureGraph:
    """The graph of these edges, with the signs of the columns' trends."""
    weights = np.maximum(weights, weights.T)
    by_column = nodes.space.sum_by_column
    trend = nodes.trend[:, None]
    trend_covariance = by_column(by_column(nodes.covariance * trend).T * trend)
    spreads = np.sqrt(np.maximum(trend_covariance.diagonal(), 1e-300))
    correlations = (trend_covariance + trend_covariance.T) / 2 / spreads / spreads[:, None]
    signs = trend_signs(correlations, n_rows)
    return FeatureGraph(nodes.space, sparse.csr_array(theta), weights, signs * (weights > 0))


def trend_signs(correlations: FloatMatrix, n_rows: float) -> IntMatrix:
    """The sign of each correlation that is strong, or three standard errors from 0."""
    is_clear = np.abs(correlations) > min(3 / np.sqrt(n_rows), 0.5)
    return np.asarray(np.sign(correlations) * is_clear, np.int8)
