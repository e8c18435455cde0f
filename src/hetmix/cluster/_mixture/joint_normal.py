"""Numbers that are jointly normal in each class, with the missing ones integrated out."""

from dataclasses import dataclass

import numpy as np

from hetmix._utils import BoolArray, FloatMatrix, IntMatrix, IntVector


@dataclass(frozen=True)
class IncompleteRows:
    """The rows that lack the same count of numbers.

    Each line of `patterns` lists the missing numbers of some of them, and `pattern_of` gives each
    row's line. Rows of one pattern share a matrix inverse.
    """

    rows: IntVector
    patterns: IntMatrix
    pattern_of: IntVector

    @property
    def cells(self) -> tuple[IntMatrix, IntMatrix]:
        """The index of the missing cells in a matrix of shape (n_numbers, n_rows)."""
        return self.patterns[self.pattern_of], self.rows[:, None]

    @property
    def blocks(self) -> tuple[np.ndarray, np.ndarray]:
        """The index of each pattern's block in a covariance matrix."""
        return self.patterns[:, :, None], self.patterns[:, None, :]


def incomplete_rows(are_missing: BoolArray) -> list[IncompleteRows]:
    """The rows with missing numbers, by their count. The mask has shape (n_numbers, n_rows)."""
    n_missing = are_missing.sum(0)
    by_count = []
    for count in np.flatnonzero(np.bincount(n_missing)[1:]) + 1:
        rows = np.flatnonzero(n_missing == count)
        masks = are_missing[:, rows].T
        packed = np.ascontiguousarray(np.packbits(masks, axis=1))
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, firsts, pattern_of = np.unique(keys, return_index=True, return_inverse=True)
        patterns = np.nonzero(masks[firsts])[1].reshape(-1, count)
        by_count.append(IncompleteRows(rows, patterns, pattern_of))
    return by_count


@dataclass(frozen=True)
class JointNormal:
    """Rows' log-densities under each class, and the conditional moments of their missing numbers.

    `logs` has shape (n_classes, n_rows). For class c and entry g of `incomplete`, `fills[c][g]`
    holds the missing numbers' conditional means, and `spreads[c][g]` each pattern's covariance.
    """

    numbers: FloatMatrix
    incomplete: list[IncompleteRows]
    logs: FloatMatrix
    fills: list[list[FloatMatrix]]
    spreads: list[list[np.ndarray]]

    @classmethod
    def of(
        cls,
        numbers: FloatMatrix,
        incomplete: list[IncompleteRows],
        means: FloatMatrix,
        covariance: np.ndarray,
    ) -> "JointNormal":
        """The densities under one `covariance` matrix for all classes, or a stack of one for each.

        With precision P, deviations d and missing places m, the quadratic form loses
        (Pd)_m P_mm⁻¹ (Pd)_m.
        """
        covariances = covariance.reshape(-1, *covariance.shape[-2:])
        precisions = np.linalg.inv(covariances)
        log_determinants = np.linalg.slogdet(2 * np.pi * covariances)[1]
        inverses = [np.linalg.inv(precisions[:, *part.blocks]) for part in incomplete]
        lost_determinants = [np.linalg.slogdet(2 * np.pi * inverse)[1] for inverse in inverses]
        missing_cells = [part.cells for part in incomplete]

        costs = np.empty((len(means), numbers.shape[1]))
        fills: list[list[FloatMatrix]] = [[] for _ in means]
        spreads = []
        deviations = np.empty(numbers.shape)
        gradients = np.empty(numbers.shape)
        for c, mean in enumerate(means):
            index = c % len(covariances)
            np.subtract(numbers, mean[:, None], out=deviations)
            for cells in missing_cells:
                deviations[cells] = 0
            np.matmul(precisions[index], deviations, out=gradients)
            costs[c] = np.einsum("ji,ji->i", deviations, gradients) + log_determinants[index]
            spreads.append([inverse[index] for inverse in inverses])
            for g, (part, cells) in enumerate(zip(incomplete, missing_cells, strict=True)):
                pulls = gradients[cells]
                shifts = -np.einsum("iab,ib->ia", spreads[c][g][part.pattern_of], pulls)
                lost = lost_determinants[g][index, part.pattern_of]
                costs[c, part.rows] += np.einsum("ia,ia->i", shifts, pulls) - lost
                fills[c].append(mean[cells[0]] + shifts)
        return cls(numbers, incomplete, -costs / 2, fills, spreads)

    def sums(self, shares: FloatMatrix) -> tuple[FloatMatrix, np.ndarray]:
        """Each class's expected sum of the rows and of their outer products, under `shares[c]`."""
        width = len(self.numbers)
        sums = np.empty((len(shares), width))
        products = np.empty((len(shares), width, width))
        values = self.numbers.copy()
        missing_cells = [part.cells for part in self.incomplete]
        for c, weights in enumerate(shares):
            for cells, fills in zip(missing_cells, self.fills[c], strict=True):
                values[cells] = fills
            sums[c] = values @ weights
            products[c] = (values * weights) @ values.T
            for part, spreads in zip(self.incomplete, self.spreads[c], strict=True):
                pattern_weights = np.bincount(part.pattern_of, weights[part.rows])
                np.add.at(products[c], part.blocks, spreads * pattern_weights[:, None, None])
        return sums, products
