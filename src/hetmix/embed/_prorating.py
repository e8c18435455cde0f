"""Scale up the coordinates of a row with missing values, as a test's score is prorated.

A missing value adds nothing, so such rows would otherwise gather in the middle, and be a cluster.
"""

import numpy as np

from hetmix._utils import BoolArray, FloatMatrix
from hetmix.graph import Nodes

# A row is never scaled by more than the inverse of this, since its noise grows too.
_MIN_SHARE = 0.4


def column_shares(nodes: Nodes, projection: FloatMatrix) -> FloatMatrix:
    """Each column's share in each component of a complete row, of shape (n_columns, d)."""
    shares = nodes.space.sum_by_column(projection * (nodes.covariance @ projection))
    shares = np.maximum(shares, 0) / np.maximum(nodes.presence().diagonal(), 1e-9)[:, None]
    shares /= np.maximum(shares.sum(0), 1e-300)
    # A column that is missing in most rows gets no share, so its absence causes no scaling.
    return np.asarray(shares * (nodes.presence().diagonal() >= 0.5)[:, None])


def prorated(coordinates: FloatMatrix, are_missing: BoolArray, shares: FloatMatrix) -> FloatMatrix:
    """The coordinates, divided in place by the share of each component that a row has observed.

    `are_missing` has shape (n_columns, n_rows), and `shares` comes from `column_shares`.
    """
    rows = np.flatnonzero(are_missing.any(0))
    if len(rows):
        coordinates[rows] /= np.maximum(1 - are_missing[:, rows].T @ shares, _MIN_SHARE)
    return coordinates
