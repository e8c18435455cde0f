"""Features of many dimensions, as their leading principal components."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from hetmix._space.blocks import Block, padded
from hetmix._utils import MISSING, UNSEEN, FloatMatrix, FloatVector, IntVector

# Up to this many rows or columns, a full eigendecomposition is quicker than an iterative one.
_SMALL = 1024
# Rows have a norm of about 1 or more, so a variance below this is rounding error.
_FLAT = 1e-10


@dataclass(frozen=True)
class AxesBlock(Block):
    """A block whose `values` are a matrix: each row's scores on some axes, or NaN if missing.

    Row 0 of the codebook holds the coordinates of scores that are all 0, and row j + 1 those of
    a score of 1 on axis j alone. Scores are clipped to `low` and `high`, the fitted range.
    """

    low: FloatVector
    high: FloatVector

    needs_rows: ClassVar[bool] = True
    has_axes: ClassVar[bool] = True
    # The phrase that a report uses when two groups of rows differ in this feature.
    difference: ClassVar[str] = "differs as a whole"

    @property
    def _steps(self) -> FloatMatrix:
        """The change in the coordinates per unit of each score, of shape (n_axes, width)."""
        return np.asarray(self.codebook[1:UNSEEN] - self.codebook[0])

    def _add(self, out: FloatMatrix, start: int, values: Any) -> None:
        coordinates = np.clip(values, self.low, self.high) @ self._steps + self.codebook[0]
        coordinates[np.isnan(values[:, 0])] = self.codebook[MISSING]
        out[:, start : start + self.width] += coordinates

    def decode(self, coordinates: FloatMatrix, *, allow_missing: bool) -> FloatMatrix:
        offsets = coordinates - self.codebook[0]
        scores = np.clip(offsets @ np.linalg.pinv(self._steps), self.low, self.high)
        if allow_missing and self.has_missing:
            misfit = ((offsets - scores @ self._steps) ** 2).sum(1)
            scores[((coordinates - self.codebook[MISSING]) ** 2).sum(1) < misfit] = np.nan
        return np.asarray(scores)

    def parts(self) -> IntVector:
        return np.repeat([0, 1], [self.width - self.has_missing, self.has_missing])


def unit_range(scores: FloatMatrix) -> dict[str, Any]:
    """The `AxesBlock` fields that rescale these scores to [0, 1].

    All axes are divided by the widest range, which keeps the distances between rows in proportion.
    """
    low = scores.min(0, initial=0)
    high = scores.max(0, initial=0)
    n_axes = len(low)
    span = (high - low).max() or 1
    margin = 1e-12 * (high > low)  # rounding must not cross 0 or 1
    unit_scores = np.eye(n_axes + 1, n_axes, k=-1)
    codebook = padded((unit_scores - low) / span * (1 - 2 * margin) + margin)
    suffixes = tuple(f"_pc{axis + 1}" for axis in range(n_axes))
    flags = {"is_ordered": False, "has_missing": False}
    return {"suffixes": suffixes, "codebook": codebook, "low": low, "high": high, **flags}


def principal_axes(matrix: Any, weights: FloatVector, most: int) -> tuple[FloatVector, FloatMatrix]:
    """The weighted mean of dense or sparse rows, and up to `most` principal axes as columns.

    Rows that do not vary get one axis of zeros.
    """
    shares = weights / (weights.sum() or 1)
    mean = shares @ matrix
    if matrix.shape[0] > 1 and matrix.shape[1] > 0:
        variances, axes = _leading_variances(matrix, shares, mean, min(most, *matrix.shape))
        order = np.argsort(-variances, kind="stable")
        axes = axes[:, order[: np.sum(variances > _FLAT)]]
        if axes.size:
            signs = np.sign(largest_entries(axes))
            return mean, np.ascontiguousarray(axes * signs / np.linalg.norm(axes, axis=0))
    return mean, np.zeros((matrix.shape[1], 1))


def _leading_variances(
    matrix: Any, shares: FloatVector, mean: FloatVector, n: int
) -> tuple[FloatVector, FloatMatrix]:
    """The `n` largest eigenvalues of the weighted covariance, and their eigenvectors.

    Centring is implicit, so that sparse rows stay sparse. Eigenvectors may not have unit norm.
    """
    n_rows, size = matrix.shape
    roots = np.sqrt(shares)
    if size <= min(n_rows, _SMALL) and not sparse.issparse(matrix):
        centred = (matrix - mean) * roots[:, None]
        return linalg.eigh(centred.T @ centred, subset_by_index=(size - n, size - 1))  # type: ignore[no-any-return]
    if n_rows <= _SMALL or 2 * n >= min(n_rows, size):
        gram = matrix @ matrix.T
        dot_mean = matrix @ mean
        gram = gram.toarray() if sparse.issparse(gram) else gram
        gram = (gram - dot_mean - dot_mean[:, None] + mean @ mean) * np.outer(roots, roots)
        variances, dual_vectors = linalg.eigh(gram, subset_by_index=(n_rows - n, n_rows - 1))
        dual_vectors *= roots[:, None]
        return variances, matrix.T @ dual_vectors - np.outer(mean, dual_vectors.sum(0))

    def shifted_product(axis: FloatVector) -> FloatVector:
        # Adding the axis itself moves every eigenvalue by 1. The solver's tolerance is relative,
        # and could not be met at an eigenvalue of 0.
        return np.asarray(matrix.T @ (shares * (matrix @ axis - mean @ axis)) + axis)

    start = np.random.default_rng(0).normal(size=size)
    operator = LinearOperator((size, size), shifted_product, dtype=float)
    shifted, axes = eigsh(operator, n, v0=start, tol=1e-12)
    return shifted - 1, axes


def largest_entries(vectors: FloatMatrix) -> FloatVector:
    """Each column's first entry within 0.1% of its largest magnitude.

    Used to fix the signs of eigenvectors: the tolerance keeps rounding from breaking ties.
    """
    first = (np.abs(vectors) > 0.999 * np.abs(vectors).max(0)).argmax(0)
    return np.asarray(vectors[first, np.arange(vectors.shape[1])])
