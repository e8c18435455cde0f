"""Extremely randomised trees whose leaves keep their rows, to average or to draw from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector
from hetmix.impute._kernels import add_leaf_means, descend, grow

# A tree sees at most this many of a target's dimensions, as random mixtures of them all.
_MAX_TARGETS = 4


class Growth(NamedTuple):
    """The random splits that are compared at each node, and the fewest rows in a leaf."""

    n_tries: int
    min_leaf: int


@dataclass(frozen=True)
class Targets:
    """Sparse vectors of some `width`: each training row has `amounts` in its `slots`."""

    slots: IntMatrix
    amounts: FloatMatrix
    width: int

    def mixed(self, mixtures: FloatMatrix) -> FloatMatrix:
        """The product of the vectors with a matrix of `width` rows."""
        return np.asarray(np.einsum("ik,ikd->id", self.amounts, mixtures[self.slots]))

    def to_split(self, random: np.random.Generator) -> FloatMatrix:
        """The targets that splits are scored on, randomly projected if they are wide."""
        if self.width <= _MAX_TARGETS:
            return self.mixed(np.eye(self.width))
        return self.mixed(random.normal(size=(self.width, _MAX_TARGETS)))


@dataclass(frozen=True)
class Tree:
    """One tree, as the arrays that `grow` fills. `features` always has a row for each feature."""

    nodes: IntMatrix
    thresholds: FloatVector
    rows: IntVector

    @classmethod
    def planned(
        cls,
        features: FloatMatrix,
        targets: Targets,
        rows: IntVector,
        candidates: IntVector,
        growth: Growth,
        random: np.random.Generator,
    ) -> Callable[[], "Tree"]:
        """A function that grows the tree. It draws nothing more, so any thread may call it."""
        rows = rows.astype(np.int32)
        split = np.ascontiguousarray(targets.to_split(random))
        seed = int(random.integers(2**62))

        def grown() -> Tree:
            max_nodes = 2 * len(rows) // growth.min_leaf + 1
            nodes = np.empty((max_nodes, 4), np.int32)
            thresholds = np.empty(max_nodes)
            size = grow(features, split, rows, candidates, *growth, seed, nodes, thresholds)
            return cls(nodes[:size].copy(), thresholds[:size].copy(), rows)

        return grown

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
        cumulative = np.append(0, np.cumsum(weights[self.rows]))
        drawn = np.searchsorted(cumulative, random.uniform(cumulative[start], cumulative[stop])) - 1
        return np.asarray(self.rows[drawn.clip(start, stop - 1)])
