"""The highest eigenpairs of a symmetric matrix, without reducing all of it where it is large."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from hetmix._space import largest_entries
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.graph._nodes import Nodes

# A matrix of up to this many rows is decomposed in full.
_SMALL = 500
# Lanczos's method pays off from this many rows for each eigenpair that is wanted.
_ROWS_PER_PAIR = 30
# Lanczos gets one product for every so many rows, which costs about half of a direct solve.
_ROWS_PER_PRODUCT = 5


def highest(matrix: FloatMatrix, n: int, tolerance: float) -> tuple[FloatVector, FloatMatrix]:
    """At least `n` eigenpairs, highest first, and with them all that tie with the n-th."""
    parts = list(_components(matrix)) if len(matrix) > _SMALL else []
    if len(parts) <= 1:
        return _highest_unsplit(matrix, n, tolerance)
    solutions = [_highest_unsplit(matrix[np.ix_(part, part)], n, tolerance) for part in parts]
    values = np.concatenate([part_values for part_values, _ in solutions])
    sources = [
        (part, axis) for part, (_, axes) in zip(parts, solutions, strict=True) for axis in axes.T
    ]
    order = np.argsort(-values, kind="stable")
    order = order[: max([n, *(tie.stop for tie in ties(values[order], tolerance, n))])]
    vectors = np.zeros((len(matrix), len(order)))
    for place, index in enumerate(order):
        part, axis = sources[index]
        vectors[part, place] = axis
    return values[order], vectors


def ties(values: FloatVector, tolerance: float, before: int) -> list[slice]:
    """The runs of equal values that start before a position."""
    ends = np.flatnonzero(-np.diff(values) > tolerance) + 1
    runs = pairwise([0, *ends.tolist(), len(values)])
    return [slice(start, stop) for start, stop in runs if stop - start > 1 and start < before]


def _components(matrix: FloatMatrix) -> Iterator[IntVector]:
    """Yield the rows of each connected component. SciPy would first copy every entry."""
    is_left = np.ones(len(matrix), bool)
    for start in range(len(matrix)):
        reached = [start] if is_left[start] else []
        is_left[start] = False
        for row in reached:
            new = np.flatnonzero(is_left & (matrix[row] != 0))
            is_left[new] = False
            reached += new.tolist()
        if reached:
            yield np.sort(reached)


def _highest_unsplit(
    matrix: FloatMatrix, n: int, tolerance: float
) -> tuple[FloatVector, FloatMatrix]:
    """At least `n` eigenpairs, highest first, by the cheapest method that cuts no tie."""
    size = len(matrix)
    solution = None
    if size > max(_SMALL, _ROWS_PER_PAIR * n):
        solution = _iterated(matrix, n, tolerance)
    if solution is None and size > max(_SMALL, n + 1):
        solution = linalg.eigh(matrix, subset_by_index=(size - n - 1, size - 1))
        if solution[0][1] - solution[0][0] <= tolerance:  # a tie goes on beyond the cut
            solution = None
    values, vectors = solution or np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def _iterated(
    matrix: FloatMatrix, n: int, tolerance: float
) -> tuple[FloatVector, FloatMatrix] | None:
    """The `n` highest eigenpairs by Lanczos's method, or None if it fails or the next one ties."""
    size = len(matrix)
    n_kept = max(3 * n, 40)
    # The product with a symmetric matrix needs to read only half of it.
    by_columns = np.asfortranarray(matrix.T)
    operator = LinearOperator(
        matrix.shape, lambda vector: linalg.blas.dsymv(1.0, by_columns, vector), dtype=float
    )
    start = np.random.default_rng(0).normal(size=size)
    n_rounds = size // _ROWS_PER_PRODUCT // (n_kept - n)
    try:
        values, vectors = eigsh(operator, n, which="LA", v0=start, ncv=n_kept, maxiter=n_rounds + 1)
    except ArpackError:
        return None
    # Lanczos can miss a repeated value. It has not if, with those found moved down, all values
    # lie below the least of them: then this matrix is positive definite.
    rest = (vectors * (values - values[0] + np.abs(values).max())) @ vectors.T
    rest -= matrix
    rest.flat[:: size + 1] += values[0] - tolerance
    is_complete = linalg.lapack.dpotrf(rest.T, overwrite_a=True, clean=False)[1] == 0
    return (values, vectors) if is_complete else None


# Eigenvalues are tied if they differ by less than this share of the matrix's infinity norm.
_TIED = 1e-9


def eigenpairs(matrix: FloatMatrix, n: int, nodes: Nodes) -> tuple[FloatVector, FloatMatrix]:
    """The `n` highest eigenvalues of a symmetric matrix over `nodes`, and their vectors.

    Any basis would do where eigenvalues tie. This takes the rows' principal axes within the
    tie, most variance first, and among equal variances the axes of the nodes' keys. A vector's
    sign makes its dot product with the keys positive.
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
    """The vectors, each with the sign that gives it a positive dot product with `keys`."""
    dot_products = keys @ vectors
    fallback = largest_entries(vectors)
    return np.asarray(
        vectors * np.sign(np.where(np.abs(dot_products) > 1e-9, dot_products, fallback))
    )
