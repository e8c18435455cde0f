"""Numbers that are jointly normal in each class, with one covariance for all classes."""

from dataclasses import dataclass

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector


@dataclass(frozen=True)
class _Incomplete:
    """Rows with the same number of missing values, in the columns `places`.

    `fills[c]` holds those values' conditional means in class c, and `spreads` their conditional
    covariances.
    """

    rows: IntVector
    places: IntMatrix
    fills: np.ndarray
    spreads: np.ndarray


@dataclass(frozen=True)
class JointNormal:
    """Rows' log-densities under each class, with missing numbers integrated out.

    `logs` has shape (n_classes, n_rows). `values` holds the numbers, with 0 where missing.
    """

    values: FloatMatrix
    logs: FloatMatrix
    incomplete: list[_Incomplete]

    @classmethod
    def of(cls, numbers: FloatMatrix, means: FloatMatrix, covariance: FloatMatrix) -> "JointNormal":
        """The log-densities of `numbers`, and the conditional moments of the missing ones.

        With precision P and missing places m, the quadratic form loses (Pd)_m P_mm⁻¹ (Pd)_m.
        """
        are_missing = np.isnan(numbers.T)
        values = np.where(are_missing, 0, numbers.T)
        precision = np.linalg.inv(covariance)
        scaled = values @ precision
        scaled_means = means @ precision
        costs = (scaled * values).sum(1) - 2 * scaled_means @ values.T
        log_determinant = np.linalg.slogdet(2 * np.pi * covariance)[1]
        costs += (scaled_means * means).sum(1, keepdims=True) + log_determinant
        n_missing = are_missing.sum(1)
        incomplete = []
        for size in np.flatnonzero(np.bincount(n_missing)[1:]) + 1:
            rows = np.flatnonzero(n_missing == size)
            places = np.nonzero(are_missing[rows])[1].reshape(-1, size)
            spreads = np.linalg.inv(precision[places[:, :, None], places[:, None, :]])
            gradients = scaled[rows[:, None], places] - scaled_means[:, places]
            fills = -np.einsum("iab,cib->cia", spreads, gradients)
            costs[:, rows] += (fills * gradients).sum(2) - np.linalg.slogdet(2 * np.pi * spreads)[1]
            incomplete.append(_Incomplete(rows, places, fills, spreads))
        return cls(values, -costs / 2, incomplete)

    def sums(self, shares: FloatMatrix) -> tuple[FloatMatrix, FloatMatrix]:
        """The expected sum in each class, and that of all rows' products, under `shares[c]`."""
        weights: FloatVector = shares.sum(0)
        sums = shares @ self.values
        products = (self.values.T * weights) @ self.values
        for rows, places, fills, spreads in (vars(part).values() for part in self.incomplete):
            weighted = fills * shares[:, rows, None]
            np.add.at(sums.T, places, weighted.transpose(1, 2, 0))
            expected = np.zeros((len(rows), len(products)))
            np.put_along_axis(expected, places, weighted.sum(0), axis=1)
            crossed = expected.T @ self.values[rows]
            products += crossed + crossed.T
            missing_products = (
                np.einsum("cia,cib->iab", weighted, fills) + spreads * weights[rows, None, None]
            )
            np.add.at(products, (places[:, :, None], places[:, None, :]), missing_products)
        return sums, products
