"""The silhouette of a clustering of mixed rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hetmix._parse import in_one_order
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntVector,
    check_int,
    in_threads,
    seed_from,
    spans,
    track,
)
from hetmix.metrics._labels import read_labels
from hetmix.metrics._mixed_metric import BLOCK_ROWS, TiledRows
from hetmix.metrics._reading import Distance


@in_one_order
def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "gower",
    column_weights: Mapping[str, float] | None = None,
    sample_weight: Any = None,
    sample_size: int | None = None,
    schema: Any = None,
    random_state: Any = 0,
) -> float:
    """The mean silhouette (Rousseeuw 1987), by the distances of `pairwise_distances`.

    A row scores (b - a) / max(a, b), where a is its mean distance to the other rows of its own
    cluster, and b the least mean distance to the rows of another. A row alone in its cluster
    scores 0. All pairs are compared, but only a small block of them is held at a time.

    Parameters
    ----------
    X : table
        The rows, with columns of any scale.
    labels : array of shape (n_rows,)
        Each row's cluster.
    metric, column_weights, schema
        As for `pairwise_distances`.
    sample_weight : array of shape (n_rows,), optional
        A row counts as so many rows, the least positive weight as one.
    sample_size : int, optional
        Score only this many rows, drawn at random. Each is still compared with all rows.
    random_state : int, default 0
        The seed of the sample of rows that are scored.

    Returns
    -------
    float
        From -1 to 1.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"x": [0, 0.1, 0.2, 5, 5.1, 5.2], "c": list("aaabbb")})
    >>> round(silhouette_score(table, [0, 0, 0, 1, 1, 1]), 3)
    0.987
    """
    check_int("sample_size", sample_size, 1, also=(None,))
    mixed_metric, table = Distance(metric, column_weights, schema).within(X, sample_weight)
    codes = read_labels(labels, table.n_rows)
    weights = table.row_weights()
    # In order of their labels, each cluster's rows are one run of every line of distances.
    order = np.flatnonzero(weights)
    order = order[np.argsort(codes[order], kind="stable")]
    codes = np.unique(codes[order], return_inverse=True)[1]
    weights = weights[order]
    if codes[-1] == 0:
        raise HetmixError("All rows are in one cluster, and a silhouette needs at least two.")
    values = mixed_metric.values(table)[order]
    sizes = np.bincount(codes, weights)
    others = TiledRows.of(values)
    unit = weights.min()
    scored = np.arange(len(codes))
    if sample_size is not None:
        scored = np.random.default_rng(seed_from(random_state)).permutation(scored)[:sample_size]

    def score(piece: slice) -> FloatVector:
        rows = scored[piece]
        totals = np.zeros((len(rows), len(sizes)))
        for span, block in mixed_metric.blocks(values[rows], others, rows):
            block *= weights[span]
            starts = np.flatnonzero(np.diff(codes[span], prepend=-1))
            totals[:, codes[span][starts]] += np.add.reduceat(block, starts, axis=1)
        return silhouettes(totals, codes[rows], sizes, unit)

    pieces = spans(len(scored), BLOCK_ROWS)
    scores = track(in_threads(score, pieces, worth=len(codes) > 1000), "Scoring", len(pieces))
    return float(np.average(np.concatenate(list(scores)), weights=weights[scored]))


def silhouettes(
    totals: FloatMatrix, labels: IntVector, sizes: FloatVector, unit: float
) -> FloatVector:
    """Some rows' scores, from the weighted sum of each one's distances to each cluster.

    `sizes` holds the clusters' weights, and `unit` the weight of a single row.
    """
    is_own = labels[:, None] == np.arange(len(sizes))
    others = sizes[labels] - unit
    within = totals[is_own] / np.where(others > 0, others, 1)
    between = np.where(is_own, np.inf, totals / sizes).min(1)
    scores = (between - within) / np.maximum(np.maximum(between, within), 1e-300)
    return np.where(others > 0, scores, 0)
