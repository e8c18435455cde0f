"""Extremely randomised trees whose leaves keep their rows, to average or to draw from."""

from dataclasses import dataclass

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector
from hetmix.impute._kernels import add_leaf_means, descend, grow

_N_TRIES = 6
_MIN_LEAF = 4
# A tree sees at most this many of a target's dimensions, as random mixtures of them all.
_MAX_TARGETS = 4


@dataclass(frozen=True)
class Targets:
    """Sparse vectors of some `width`: each training row has `amounts` in its `slots`."""

    slots: IntMatrix
    amounts: FloatMatrix
    width: int

    def mixed(self, mixtures: FloatMatrix) -> FloatMatrix:
        """Their products with a matrix of `width` rows."""
        return np.asarray(np.einsum("ik,ikd->id", self.amounts, mixtures[self.slots]))

    def to_split(self, random: np.random.Generator) -> FloatMatrix:
        if self.width <= _MAX_TARGETS:
            return self.mixed(np.eye(self.width))
        return self.mixed(random.normal(size=(self.width, _MAX_TARGETS)))


@dataclass(frozen=True)
class Tree:
    """The arrays of `grow`. Features come as a matrix with a row for each."""

    nodes: IntMatrix
    thresholds: FloatVector
    rows: IntVector

    @classmethod
    def grown(
        cls,
        features: FloatMatrix,
        targets: Targets,
        rows: IntVector,
        menu: IntVector,
        random: np.random.Generator,
    ) -> "Tree":
        rows, most = rows.astype(np.int32), 2 * len(rows) // _MIN_LEAF + 1
        nodes = np.empty((most, 4), np.int32)
        thresholds = np.empty(most)
        split = np.ascontiguousarray(targets.to_split(random))
        seed = int(random.integers(2**62))
        size = grow(features, split, rows, menu, _N_TRIES, _MIN_LEAF, seed, nodes, thresholds)
        return cls(nodes[:size].copy(), thresholds[:size].copy(), rows)

    def leaves(self, features: FloatMatrix) -> IntVector:
        leaves = np.empty(features.shape[1], np.int64)
        descend(features, self.nodes, self.thresholds, leaves)
        return leaves

    def add_means(self, out: FloatMatrix, leaves: IntVector, targets: Targets) -> None:
        add_leaf_means(out, leaves, self.nodes, self.rows, targets.slots, targets.amounts)

    def donors(
        self, features: FloatMatrix, weights: FloatVector, random: np.random.Generator
    ) -> IntVector:
        """For each row, a training row of its leaf, drawn in proportion to the weights."""
        start, stop = self.nodes[self.leaves(features), 2:].T
        below = np.append(0, np.cumsum(weights[self.rows]))
        drawn = np.searchsorted(below, random.uniform(below[start], below[stop])) - 1
        return np.asarray(self.rows[drawn.clip(start, stop - 1)])
