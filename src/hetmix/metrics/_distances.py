"""Distances and nearest neighbours between the rows of mixed tables."""

from collections.abc import Mapping
from typing import Any

from hetmix._utils import FloatMatrix, HetmixError, IntMatrix, check_int, check_memory, count
from hetmix.metrics._reading import Distance
from hetmix.metrics._search import Index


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

    A column in which either row has a missing value is left out of that pair, and the others are
    scaled up to make good its weight. Rows that share no column are at the greatest distance.

    Parameters
    ----------
    X : table of n_x rows
        The rows, with columns of any scale.
    Y : table of n_y rows, default X
        Columns are matched by name.
    metric : {"gower", "heom"}, default "gower"
        Gower's mean of the columns' differences, or the root of their summed squares.
    column_weights : dict of str to float, optional
        How much each column counts; 1 if not named. 0 is the same as leaving it out.
    reference : table, default X and Y together
        The rows that give the numbers' ranges. With a fixed one, a pair's distance does not
        depend on the rows sent with it.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Returns
    -------
    ndarray of shape (n_x, n_y)

    See Also
    --------
    nearest_neighbors, silhouette_score : The same distances, without holding the matrix.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [20, 30, 60], "city": ["Oslo", "Oslo", "Lima"]})
    >>> pairwise_distances(table).tolist()
    [[0.0, 0.125, 1.0], [0.125, 0.0, 0.875], [1.0, 0.875, 0.0]]
    """
    mixed_metric, values, others = Distance(metric, column_weights, schema).between(X, Y, reference)
    n_others = len(values if others is None else others)
    check_memory(
        8 * len(values) * n_others,
        f"The distances from {len(values):,} rows to {n_others:,}",
        "nearest_neighbors and silhouette_score work without holding them all.",
    )
    return mixed_metric.matrix(values, others)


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

    The search is exact, and holds only a small block of distances at a time. It passes over rows
    that are certainly too far. With many columns or many missing values few are, and all pairs are
    compared.

    Parameters
    ----------
    X : table of n_x rows
        The rows whose neighbours are sought.
    Y : table, optional
        The rows to search. Without it, the other rows of X: no row is its own neighbour.
    metric, column_weights, reference, schema
        As for `pairwise_distances`.
    n_neighbors : int, default 5
        How many neighbours to find for each row.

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
    distance = Distance(metric, column_weights, schema)
    mixed_metric, values, searched = distance.between(X, Y, reference)
    others = values if searched is None else searched
    n_offered = len(others) - (Y is None)
    if n_neighbors > n_offered:
        raise HetmixError(
            f"Cannot find {count(n_neighbors, 'neighbour')} among {count(n_offered, 'other row')}. "
            "Lower n_neighbors."
        )
    check_memory(16 * len(values) * n_neighbors, "The neighbours", "Lower n_neighbors.")
    return Index.of(mixed_metric, others).nearest(values, n_neighbors, exclude_self=Y is None)
