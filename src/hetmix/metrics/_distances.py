"""Distances and nearest neighbours between the rows of mixed tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hetmix.metrics._kernels import keep_nearest
from hetmix.metrics._reading import Distance
from hetmix.metrics._ruler import BLOCK_ROWS, Others
from hetmix.table._checks import check_int, check_memory
from hetmix.table._errors import HetmixError, count
from hetmix.table._progress import track
from hetmix.table._threads import in_threads, spans
from hetmix.table._types import FloatMatrix, IntMatrix


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: str = "gower",
    *,
    column_weights: Mapping[str, float] | None = None,
    reference: Any = None,
    schema: Any = None,
) -> FloatMatrix:
    """The distance from each row of X to each row of Y.

    In column j, two rows differ by d_j, from 0 to 1. For nominal levels it is 0 or 1. For numbers
    and dates it is the absolute difference over the column's range, and for ordinal levels the
    difference in rank over the number of steps. With column weights w_j:

        "gower" (Gower 1971)          Σ w_j d_j / Σ w_j
        "heom" (Zhang et al. 2022)    √(Σ w_j d_j²)

    A column in which either row has a gap is left out of that pair, and the others are scaled up
    to make good its weight. Rows that share no column are at the greatest distance.

    Parameters
    ----------
    X : table of n_x rows
    Y : table of n_y rows, default X
        Columns are matched by name.
    metric : {"gower", "heom"}, default "gower"
    column_weights : dict of str to float, optional
        How much each column counts; 1 if not named. 0 is the same as leaving it out.
    reference : table, default X and Y together
        The rows that give the numbers' ranges. With a fixed one, a pair's distance does not
        depend on the rows sent with it.
    schema : Schema, dict or path, optional

    Returns
    -------
    ndarray of shape (n_x, n_y)

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [20, 30, 60], "city": ["Oslo", "Oslo", "Lima"]})
    >>> pairwise_distances(table).tolist()
    [[0.0, 0.125, 1.0], [0.125, 0.0, 0.875], [1.0, 0.875, 0.0]]
    """
    ruler, values, others = Distance(metric, column_weights, schema).between(X, Y, reference)
    n_others = len(values if others is None else others)
    check_memory(
        8 * len(values) * n_others,
        f"The distances from {len(values):,} rows to {n_others:,}",
        "nearest_neighbors and silhouette_score work without holding them all.",
    )
    return ruler.matrix(values, others)


def nearest_neighbors(
    X: Any,
    Y: Any = None,
    *,
    metric: str = "gower",
    n_neighbors: int = 5,
    column_weights: Mapping[str, float] | None = None,
    reference: Any = None,
    schema: Any = None,
) -> tuple[FloatMatrix, IntMatrix]:
    """For each row of X, the nearest rows of Y, by the distances of `pairwise_distances`.

    The search is exact. It compares all pairs, but holds only a small block of them at a time.

    Parameters
    ----------
    X : table of n_x rows
    Y : table, optional
        The rows to search. Without it, the other rows of X: no row is its own neighbour.
    metric, column_weights, reference, schema
        As for `pairwise_distances`.
    n_neighbors : int, default 5

    Returns
    -------
    distances : ndarray of shape (n_x, n_neighbors)
        From the nearest up.
    indices : ndarray of shape (n_x, n_neighbors)
        The neighbours' positions, for `iloc`. Among equal distances, the earlier row is first.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [20, 30, 60], "city": ["Oslo", "Oslo", "Lima"]})
    >>> distances, indices = nearest_neighbors(table, n_neighbors=1)
    >>> distances.ravel().tolist(), indices.ravel().tolist()
    ([0.125, 0.125, 0.875], [1, 0, 1])
    """
    check_int("n_neighbors", n_neighbors, 1)
    ruler, values, searched = Distance(metric, column_weights, schema).between(X, Y, reference)
    others = Others.of(values if searched is None else searched)
    if n_neighbors > (n_offered := others.n_rows - (Y is None)):
        raise HetmixError(
            f"Cannot find {count(n_neighbors, 'neighbour')} among {count(n_offered, 'other row')}. "
            "Lower n_neighbors."
        )
    shape = (len(values), n_neighbors)
    check_memory(16 * len(values) * n_neighbors, "The neighbours", "Lower n_neighbors.")
    distances, indices = np.full(shape, np.inf), np.zeros(shape, np.int64)

    def search(rows: slice) -> None:
        least, found = distances[rows], indices[rows]
        own = np.arange(rows.start, rows.stop) if Y is None else None
        for span, block in ruler.blocks(values[rows], others, own, np.inf):
            keep_nearest(block, span.start, least, found)
        order = np.lexsort((found, least))
        least[:], found[:] = (np.take_along_axis(part, order, 1) for part in (least, found))

    pieces = spans(len(values), BLOCK_ROWS)
    searches = in_threads(search, pieces, worth=others.n_rows > 1000)
    list(track(searches, "Finding neighbours", len(pieces)))
    return distances, indices
