"""Score every pair of columns against a model's errors, by one matrix product."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector
from hetmix.linear._pairs import Side

# Columns get fewer directions to keep about this many in all, and those beyond it are left out.
MAX_SCREENED = 600
# Rows are sampled to keep the matrix product at about this many multiplications.
_MAX_MULTIPLICATIONS = 1e9
# The smallest sample, however wide the table.
_MIN_ROWS = 2000
# The largest sample, however narrow the table.
_MAX_ROWS = 20_000


def rows_to_screen(n_columns: int, n_outputs: int) -> int:
    width = min(5 * max(n_columns, 1), MAX_SCREENED)
    return int(np.clip(_MAX_MULTIPLICATIONS / width**2 / n_outputs, _MIN_ROWS, _MAX_ROWS))


@dataclass(frozen=True)
class Screen:
    """A score test of every pair of columns, on a sample of the rows.

    `cells` holds all columns' directions side by side, and `starts` is where each column's begin.
    `sizes` is each row's squared norm in each column, and `freedom` each column's effective degrees
    of freedom.
    """

    cells: FloatMatrix
    starts: Any
    sizes: FloatMatrix
    freedom: FloatVector

    @classmethod
    def of(cls, sides: Sequence[Side]) -> "Screen":
        parts = [side.cells[:, : max(MAX_SCREENED // len(sides), 2)] for side in sides]
        starts = np.cumsum([0, *(part.shape[1] for part in parts[:-1])])
        cells = np.hstack(parts, dtype=np.float32)
        sizes = [side.variances[: part.shape[1]] for side, part in zip(sides, parts, strict=True)]
        freedom = np.array([size.sum() ** 2 / max(size @ size, 1e-300) for size in sizes])
        return cls(cells, starts, np.add.reduceat(cells**2, starts, axis=1), freedom)

    def scores(self, errors: FloatMatrix, weights: FloatVector) -> FloatMatrix:
        """An upper triangle of ‖Σ w e a⊗b‖² over its null expectation: about 1 for noise."""
        weighted_errors, variances = weighted_errors_and_variances(errors, weights)
        squares = np.zeros((self.cells.shape[1],) * 2, np.float32)
        for output_errors in weighted_errors.T.astype(np.float32):
            squares += (self.cells.T @ (self.cells * output_errors[:, None])) ** 2
        squares = np.add.reduceat(np.add.reduceat(squares, self.starts), self.starts, axis=1)
        chance = self.sizes.T @ (self.sizes * variances[:, None].astype(np.float32))
        return np.triu(squares / (chance + 0.1), 1).astype(np.float64)


def weighted_errors_and_variances(
    errors: FloatMatrix, weights: FloatVector
) -> tuple[FloatMatrix, FloatVector]:
    """Each row's centred and weighted error, and its variance. The variances add up to 1.

    A variance is the average of the row's squared error, which allows for heteroscedasticity, and
    the mean squared error, which guards against a few rows that all happen to fit.
    """
    errors = errors - weights @ errors / (weights.sum() or 1)
    squares = (errors**2).sum(1)
    variances = weights**2 * (squares + weights @ squares / (weights.sum() or 1)) / 2
    total = variances.sum() or 1.0
    return errors * (weights / np.sqrt(total))[:, None], variances / total
