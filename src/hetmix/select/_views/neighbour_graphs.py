"""The schema's views, and each one's graph of nearest rows."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from hetmix._schema import members
from hetmix._space import Coordinates
from hetmix._table import Layout, TrainingData
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntMatrix,
    IntVector,
    in_threads,
    quote,
    spans,
    track,
)
from hetmix.graph import WassersteinGraph
from hetmix.select._base import Feature

OTHER = "(other)"
# Squared distances are of the order of the number of features. Closer than this, they are tied.
_TIED = 1e-7
# The weight in the distances of a feature that depends on no other.
_INDEPENDENT_EMPHASIS = 0.05


def views_of(layout: Layout, features: Sequence[Feature]) -> dict[str, IntVector]:
    """Each view's features, by position. Those in no view make up one more, called OTHER."""
    position = {name: index for index, f in enumerate(features) for name in f.columns}
    view_of: dict[int, str] = {}
    for title, columns in layout.schema.views.items():
        indices = [position[name] for name in members(columns, layout.names) if name in position]
        for index in indices:
            if view_of.setdefault(index, title) != title:
                raise HetmixError(
                    f"{quote(features[index].name)} is in both the views {quote(view_of[index])} "
                    f"and {quote(title)}. Keep it in one."
                )
    titles = np.array([view_of.get(index, OTHER) for index in range(len(features))], dtype=object)
    views = {title: np.flatnonzero(titles == title) for title in (*layout.schema.views, OTHER)}
    return {title: indices for title, indices in views.items() if len(indices)}


def view_graphs(
    data: Coordinates,
    emphasis: FloatVector,
    views: Iterable[IntVector],
    n_neighbors: int,
    seed: int,
) -> list[sparse.csr_array]:
    """Each view's graph, in which feature f's distances are multiplied by `emphasis[f]`."""
    graphs: list[sparse.csr_array] = []
    for view in track(views, "Finding neighbours", None):
        part = data.take(view)
        points = part.matrix * emphasis[view][part.owners]
        graphs.append(neighbor_graph(points, n_neighbors, [seed, len(graphs)]))
    return graphs


def emphasis_of(rows: TrainingData, features: Sequence[Feature]) -> FloatVector:
    """Each feature's weight in the distances: 1 if it depends on another, and otherwise small.

    Every column is smooth on a graph that was built from it, so at full weight noise would score
    well.
    """
    graph = WassersteinGraph().fit(rows).graph_
    degrees = dict(zip(graph.columns, graph.weights.sum(1), strict=True))
    return np.array(
        [1.0 if degrees.get(feature.name, 0) > 0 else _INDEPENDENT_EMPHASIS for feature in features]
    )


def neighbor_graph(points: FloatMatrix, n_neighbors: int, seed: list[int]) -> sparse.csr_array:
    """(A + Aᵀ) / 2k, where A links each row to its k nearest others. The mean degree is 1.

    Ties, which are common in nominal columns, are broken at random. Breaking them by position would
    make hubs of the first rows, and the same hubs in every view.
    """
    n_rows = len(points)
    k = min(n_neighbors, n_rows - 1)
    halves = (points**2).sum(1) / 2

    def nearest(part: slice) -> IntMatrix:
        distances = halves - points[part] @ points.T
        distances += _TIED * np.random.default_rng([*seed, part.start]).random(distances.shape)
        np.fill_diagonal(distances[:, part], np.inf)
        return np.argpartition(distances, k - 1, axis=1)[:, :k].copy()

    neighbors = np.vstack(list(in_threads(nearest, spans(n_rows, 256), worth=n_rows > 2000)))
    pointers = np.arange(n_rows + 1) * k
    shape = (n_rows, n_rows)
    links = sparse.csr_array((np.full(neighbors.size, 0.5 / k), neighbors.ravel(), pointers), shape)
    links.sort_indices()
    return links + links.T
