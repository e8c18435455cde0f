"""The per-column dissimilarity that each prototype method weights in its own way."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hetmix._stream import Stream
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntMatrix
from hetmix.cluster._prototypes.coding import Coding, PrototypeRows
from hetmix.cluster._prototypes.costs import Prototypes, PrototypeSums


@dataclass(frozen=True)
class Basis:
    """The scale of the dissimilarity: column j adds `units[j]` × a squared difference or mismatch.

    The units make z-scores of the numbers, and hold gamma and the user's column weights. They
    are 0 for a constant column. `whole` sums the table as one cluster.
    """

    coding: Coding
    units: FloatVector
    whole: PrototypeSums

    @classmethod
    def of(
        cls,
        coding: Coding,
        batches: Stream[PrototypeRows],
        weights: Mapping[str, float],
        gamma: float,
    ) -> "Basis":
        """The basis for the table in `batches`. `weights` lists the columns that vary."""
        whole = batches.reduce(lambda rows: PrototypeSums.of_all(rows, coding.n_slots))
        units = np.array([float(weights.get(name, 0)) for name in coding.names])
        n_numeric = len(coding.numeric)
        variances = _squares(whole)[0] / np.maximum(whole.moments[0, :, 0], 1e-300)
        units[:n_numeric] /= np.where(variances > 0, variances, np.inf)
        units[n_numeric:] *= gamma
        return cls(coding, units, whole)

    @property
    def varies(self) -> BoolArray:
        return self.units > 0

    @cached_property
    def totals(self) -> FloatVector:
        """Each column's dispersion before clustering."""
        return np.asarray(self.dispersions(self.whole)[0])

    @cached_property
    def typical(self) -> FloatVector:
        """Each column's mean dispersion per observed row, before clustering."""
        return np.asarray(self.totals / np.maximum(self.present(self.whole)[0], 1e-300))

    @cached_property
    def _overall_means(self) -> FloatVector:
        return self.whole.moments[0, :, 1] / np.maximum(self.whole.moments[0, :, 0], 1e-300)

    @cached_property
    def _overall_modes(self) -> IntMatrix:
        return self.coding.modes(self.whole.counts)

    def means(self, sums: PrototypeSums) -> FloatMatrix:
        """The clusters' means, or the table's where a cluster has only missing values."""
        present = sums.moments[..., 0]
        means = sums.moments[..., 1] / np.where(present > 0, present, 1)
        return np.where(present > 0, means, self._overall_means)

    def modes(self, sums: PrototypeSums) -> IntMatrix:
        """The clusters' modes, or the table's where a cluster has only missing values."""
        modes = self.coding.modes(sums.counts)
        is_seen = np.take_along_axis(sums.counts, modes, 1) > 0
        return np.where(is_seen, modes, self._overall_modes)

    def present(self, sums: PrototypeSums) -> FloatMatrix:
        """The weight of the rows without a missing value, by cluster and column."""
        return np.hstack([sums.moments[..., 0], self.coding.by_column(sums.counts)])

    def dispersions(self, sums: PrototypeSums) -> FloatMatrix:
        """The rows' dissimilarity to their centre, summed by cluster and column."""
        matching = np.take_along_axis(sums.counts, self.coding.modes(sums.counts), 1)
        mismatching = np.maximum(self.coding.by_column(sums.counts) - matching, 0)
        return np.asarray(np.hstack([_squares(sums), mismatching]) * self.units)

    def around(self, sums: PrototypeSums, weights: FloatMatrix | float = 1.0) -> Prototypes:
        """The clusters' means and modes as prototypes. `weights` multiply the units."""
        return self.at(self.means(sums), self.modes(sums), weights)

    def at(
        self, means: FloatMatrix, modes: IntMatrix, weights: FloatMatrix | float = 1.0
    ) -> Prototypes:
        n_clusters, n_numeric = means.shape
        factors = np.ones((n_clusters, 1)) * self.units * weights
        slot_costs = self.coding.by_slot(factors[:, n_numeric:])
        slot_costs[:, self.coding.missing_slots] = 0
        slot_costs[np.arange(n_clusters)[:, None], modes] = 0
        numeric = factors[:, :n_numeric].copy()
        return Prototypes(means, numeric, np.zeros_like(means), slot_costs, np.zeros(n_clusters))

    def at_rows(self, rows: PrototypeRows) -> Prototypes:
        """Rows as prototypes, with the table's means and modes in their missing values."""
        numbers = rows.numbers.T
        slots = rows.cells.T
        means = np.ascontiguousarray(np.where(np.isnan(numbers), self._overall_means, numbers))
        return self.at(
            means, np.where(slots == self.coding.missing_slots, self._overall_modes, slots)
        )


def _squares(sums: PrototypeSums) -> FloatMatrix:
    present, total, squares = np.moveaxis(sums.moments, 2, 0)
    return np.asarray(np.maximum(squares - total**2 / np.maximum(present, 1e-300), 0))
