"""Two indices of an embedding's quality."""

from typing import Any

import numpy as np

from hetmix._parse import in_one_order
from hetmix._utils import FloatMatrix, HetmixError
from hetmix.metrics._labels import read_labels

# A direction with less than this share of the scatter holds only rounding.
_ROUNDING = 1e-11


def eigen_diffusion(X: Any) -> float:
    """How evenly an embedding spreads its variance: (Σλ)² / (d·Σλ²).

    The λ are the d eigenvalues of the coordinates' covariance. The index is 1 if all are equal,
    1/d if the rows lie on a line, and 0 if they do not vary. Sahoo and Chakraborty (2020) plot
    an index of this name without defining it; the formula is this project's.

    Parameters
    ----------
    X : array of shape (n_rows, d)
        Coordinates, as an embedding's `transform` gives them.

    Returns
    -------
    float

    References
    ----------
    S. Sahoo and S. Chakraborty, "Graph Spectral Feature Learning for Mixed Data of Categorical and
    Numerical Type".

    Examples
    --------
    >>> eigen_diffusion([[1, 0], [-1, 0], [0, 1], [0, -1]])
    1.0
    >>> eigen_diffusion([[0, 0], [1, 1], [2, 2]])
    0.5
    """
    points = _centred(X)
    if not points.any():
        return 0.0
    points /= np.abs(points).max()
    scatter = points.T @ points
    return float(np.trace(scatter) ** 2 / (len(scatter) * (scatter**2).sum()))


@in_one_order
def cluster_separability(X: Any, labels: Any) -> float:
    """How far apart clusters lie for their spread: trace(S_W⁻¹ S_B).

    S_W is the scatter of the rows about their clusters' means, and S_B that of the means about
    the overall mean, each counted once for every row. No invertible linear map of the
    coordinates changes the index, and constant or redundant coordinates add nothing. It is
    infinite if the clusters differ in a direction in which none of them has any spread.
    Sahoo and Chakraborty (2020) plot an index of this name without defining it; the formula is
    this project's.

    Parameters
    ----------
    X : array of shape (n_rows, d)
        Coordinates, as an embedding's `transform` gives them.
    labels : array of shape (n_rows,)
        Each row's cluster.

    Returns
    -------
    float

    References
    ----------
    S. Sahoo and S. Chakraborty, "Graph Spectral Feature Learning for Mixed Data of Categorical and
    Numerical Type".

    Examples
    --------
    >>> round(cluster_separability([[0], [2], [10], [12]], ["a", "a", "b", "b"]), 6)
    25.0
    """
    points = _centred(X)
    codes = read_labels(labels, len(points))
    points /= np.maximum(np.abs(points).max(0), np.finfo(float).tiny)
    sizes = np.bincount(codes)
    means = np.column_stack([np.bincount(codes, column) for column in points.T]) / sizes[:, None]
    # S_W may be singular, so both scatters are taken in a basis that whitens their sum.
    totals, directions = np.linalg.eigh(points.T @ points)
    varies = totals > _ROUNDING * totals[-1]
    if not varies.any():
        return 0.0
    between = np.sqrt(sizes)[:, None] * means @ directions[:, varies] / np.sqrt(totals[varies])
    shares = np.linalg.svd(between, compute_uv=False) ** 2
    return np.inf if shares[0] > 1 - _ROUNDING else float((shares / (1 - shares)).sum())


def _centred(X: Any) -> FloatMatrix:
    """X as a float matrix with centred columns, after checking that it holds finite numbers."""
    advice = "Pass the coordinates that an embedding's transform gives."
    try:
        points = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError):
        raise HetmixError(f"X must hold only numbers. {advice}") from None
    if points.ndim != 2 or points.size == 0:
        raise HetmixError(f"X must have rows and columns, not the shape {points.shape}. {advice}")
    bad = ~np.isfinite(points)
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise HetmixError(f"X[{row}, {column}] is {points[row, column]}, not a number. {advice}")
    points = points - points[0]  # so that a constant column is exactly zero
    return np.asarray(points - points.mean(0))
