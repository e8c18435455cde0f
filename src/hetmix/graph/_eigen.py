"""Eigenvectors that depend on neither the order of the columns nor the spelling of levels."""

import numpy as np
from scipy import linalg

from hetmix.graph._highest import highest, ties
from hetmix.graph._nodes import Nodes
from hetmix.table._types import FloatMatrix, FloatVector

# Eigenvalues are tied if they differ by less than this share of the matrix's size.
_TIED = 1e-9


def eigenpairs(matrix: FloatMatrix, n: int, nodes: Nodes) -> tuple[FloatVector, FloatMatrix]:
    """The `n` highest eigenvalues of a symmetric matrix over `nodes`, and their vectors.

    Any basis would do where eigenvalues tie. This takes the rows' principal axes within the
    tie, most variance first, and among equal variances the axes of the nodes' keys. A vector's
    sign makes it lean towards the keys.
    """
    tolerance = _TIED * linalg.norm(matrix, np.inf, check_finite=False)
    values, vectors = highest(matrix, n, tolerance)
    for tie in ties(values, tolerance, n):
        axes = vectors[:, tie]
        variances, axes = _principal(axes, nodes.covariance @ axes)
        for inner in ties(variances, _TIED, n - tie.start):
            axes[:, inner] = _principal(axes[:, inner], nodes.keys[:, None] * axes[:, inner])[1]
        vectors[:, tie] = axes
    return values[:n], _signed(vectors[:, :n], nodes.keys)


def _principal(basis: FloatMatrix, image: FloatMatrix) -> tuple[FloatVector, FloatMatrix]:
    """The eigenpairs, highest first, within a subspace of the matrix that maps it to `image`."""
    values, turn = np.linalg.eigh(basis.T @ image)
    return values[::-1], basis @ turn[:, ::-1]


def _signed(vectors: FloatMatrix, keys: FloatVector) -> FloatMatrix:
    leaning = keys @ vectors
    first_large = (np.abs(vectors) > 0.999 * np.abs(vectors).max(0)).argmax(0)
    fallback = vectors[first_large, np.arange(vectors.shape[1])]
    return np.asarray(vectors * np.sign(np.where(np.abs(leaning) > 1e-9, leaning, fallback)))
