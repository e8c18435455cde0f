"""Choose what the report's graph and map show."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list

from hetmix._analysis.privacy import MIN_PEOPLE
from hetmix._report import Edge, GraphView, MapView
from hetmix._utils import FloatMatrix, IntVector
from hetmix.graph import FeatureGraph

_MAX_COLUMNS = 100
_MAX_POINTS = 3000


def graph_view(graph: FeatureGraph) -> GraphView:
    """The strongest edges, and each column's strongest: few enough to stay readable."""
    names, strength = graph.columns, graph.weights.max(1, initial=0)
    linked = np.flatnonzero(strength)
    unlinked = [name for name, value in zip(names, strength, strict=True) if value == 0]
    if len(linked) == 0:
        return GraphView([], [], [], 0, 0, unlinked)
    drawn = set(linked[np.argsort(-strength[linked], kind="stable")[:_MAX_COLUMNS]].tolist())
    community = {name: i for i, members in enumerate(graph.communities()) for name in members}
    order = [index for index in leaves_list(graph.hierarchy()) if index in drawn]
    order.sort(key=lambda index: community[names[index]])

    weights = graph.weights[np.ix_(order, order)]
    first, second = np.nonzero(np.triu(weights))
    is_best = weights[first, second] == np.minimum(weights.max(1)[first], weights.max(1)[second])
    edges = [
        Edge(int(a), int(b), float(weights[a, b]), int(graph.signs[order[a], order[b]]))
        for rank, i in enumerate(np.argsort(-weights[first, second], kind="stable"))
        for a, b in [(first[i], second[i])]
        if rank < max(1.2 * len(order), 24) or is_best[i]
    ]
    groups = np.unique([community[names[index]] for index in order], return_inverse=True)[1]
    n_edges = int(np.count_nonzero(graph.weights)) // 2
    columns = [names[index] for index in order]
    return GraphView(columns, groups.tolist(), edges, len(linked), n_edges, unlinked)


def map_view(coordinates: FloatMatrix, labels: IntVector, loadings: pd.DataFrame) -> MapView:
    """A sample of the rows, sorted so that the order of the dots tells nothing of the file."""
    rows = np.random.default_rng(0).permutation(len(labels))[:_MAX_POINTS]
    rows = rows[np.lexsort(coordinates[rows, :2].T)] if len(labels) >= MIN_PEOPLE else rows[:0]
    x, y = np.pad(coordinates[rows, :2], ((0, 0), (0, 1))).T[:2]
    leading = [_leading(loadings[name]) for name in loadings.columns[:2]] + [[]]
    return MapView(x.tolist(), y.tolist(), labels[rows].tolist(), leading[0], leading[1])


def _leading(shares: pd.Series) -> list[str]:
    largest = shares.nlargest(3)
    return list(largest.index[largest > largest.iloc[0] / 4]) if len(largest) else []
