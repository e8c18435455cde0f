"""Extremely randomised trees whose leaves keep their rows, to average or to draw from.

Their `features` are in single precision, with a row for each row of the table, so that the rows of
a node stay in the processor's cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hetmix._space import Space, rows_in_cache
from hetmix._table import Column
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntMatrix, IntVector, spans
from hetmix.impute._kernels import add_leaf_means, descend, grow

# A tree sees at most this many of a target's dimensions, as random mixtures of them all.
_MAX_TARGETS = 4


class Growth(NamedTuple):
    """The random splits that are compared at each node, and the fewest rows in a leaf.

    The splits are compared on at most `max_scored` of the node's rows.
    """

    n_tries: int
    min_leaf: int
    max_scored: int = 2**31


@dataclass(frozen=True)
class Targets:
    """Sparse vectors of some `width`: each training row has `amounts` in its `slots`."""

    slots: IntMatrix
    amounts: FloatMatrix
    width: int

    def dense(self, rows: IntVector | slice = slice(None)) -> FloatMatrix:
        slots = self.slots[rows]
        vectors = np.zeros((len(slots), self.width))
        vectors[np.arange(len(slots))[:, None], slots] = self.amounts[rows]
        return vectors

    def weighted_sum(self, weights: FloatVector) -> FloatVector:
        """The sum of the vectors, each times its row's weight."""
        terms = self.amounts * weights[:, None]
        return np.bincount(self.slots.ravel(), terms.ravel(), self.width)

    def to_split(self, random: np.random.Generator) -> FloatMatrix:
        """The targets that splits are scored on. Only labels are wide, and randomly projected."""
        if self.slots.shape[1] == self.width:
            return self.amounts
        is_wide = self.width > _MAX_TARGETS
        mixtures = random.normal(size=(self.width, _MAX_TARGETS)) if is_wide else np.eye(self.width)
        return mixtures.take(self.slots[:, 0], axis=0)


@dataclass(frozen=True)
class Tree:
    """One tree, as the arrays that `grow` fills."""

    nodes: IntMatrix
    thresholds: FloatVector
    rows: IntVector

    @classmethod
    def grown(
        cls,
        features: FloatMatrix,
        targets: Targets,
        rows: IntVector,
        candidates: IntVector,
        growth: Growth,
        random: np.random.Generator,
    ) -> "Tree":
        rows = rows.astype(np.int32)
        split = targets.to_split(random)
        seed = int(random.integers(2**62))
        max_nodes = 2 * len(rows) // growth.min_leaf + 1
        nodes = np.empty((max_nodes, 4), np.int32)
        thresholds = np.empty(max_nodes)
        size = grow(features, split, rows, candidates, *growth, seed, nodes, thresholds)
        return cls(nodes[:size].copy(), thresholds[:size].copy(), rows)

    def renumbered(self, numbers: IntVector) -> "Tree":
        """The tree for a matrix in which its features have these positions."""
        nodes = self.nodes.copy()
        nodes[:, 0] = np.append(numbers, -1)[nodes[:, 0]]
        return Tree(nodes, self.thresholds, self.rows)

    def pruned(self, min_rows: int) -> "Tree":
        """The tree without the splits of nodes that have fewer rows than this."""
        nodes = self.nodes.copy()
        nodes[nodes[:, 3] - nodes[:, 2] < min_rows, 0] = -1
        return Tree(nodes, self.thresholds, self.rows)

    def add_means(self, out: FloatMatrix, leaves: IntVector, targets: Targets) -> None:
        add_leaf_means(out, leaves, self.nodes, self.rows, targets.slots, targets.amounts)

    def donors(
        self, leaves: IntVector, weights: FloatVector, random: np.random.Generator
    ) -> IntVector:
        """A training row of each leaf, drawn in proportion to the weights."""
        start, stop = self.nodes[leaves, 2:].T
        cumulative = np.append(0, np.cumsum(weights[self.rows]))
        drawn = np.searchsorted(cumulative, random.uniform(cumulative[start], cumulative[stop])) - 1
        return np.asarray(self.rows[drawn.clip(start, stop - 1)])


def leaves_of(trees: Sequence[Tree], features: FloatMatrix, rows: IntVector) -> IntMatrix:
    """For each tree, the leaves that these rows reach."""
    leaves = np.empty((len(trees), len(rows)), np.int64)
    for span in spans(len(rows), rows_in_cache(features.shape[1])):
        for tree, reached in zip(trees, leaves, strict=True):
            descend(features, rows[span], tree.nodes, tree.thresholds, reached[span])
    return leaves


class TreeFeatures(NamedTuple):
    """What trees may split on: the coordinates, and the blanks of columns that may be `skipped`.

    `parts` are each column's coordinates. `choices` repeats features, so that each column is as
    likely to be chosen as any other.
    """

    parts: list[slice]
    skipped: list[int]
    choices: IntVector
    has_levels: list[bool]

    @classmethod
    def of(cls, space: Space, columns: Sequence[Column], skipped: list[int]) -> "TreeFeatures":
        turns = np.arange(8)
        choices = [
            part.start + turns % (1 if block.is_ordered and not block.needs_rows else block.width)
            for block, part in space
            if block.width
        ]
        blanks = space.width + np.arange(len(skipped)).repeat(len(turns))
        has_levels = [column.has_levels for column in columns]
        return cls(space.slices, skipped, np.concatenate([*choices, blanks, [0]]), has_levels)

    def candidates(self, index: int, linear_share: float) -> IntVector:
        """The features for one column's trees: the other columns, and its linear prediction."""
        if not self.parts[-1].stop:  # every column is constant
            return np.empty(0, np.int64)
        part = self.parts[index]
        others = self.choices[(self.choices < part.start) | (self.choices >= part.stop)]
        linear_axes = np.arange(part.start, part.stop)[: 4 if self.has_levels[index] else 2]
        n_linear = round(len(others) * linear_share / (1 - linear_share)) + 1
        return np.concatenate([others, np.resize(linear_axes, n_linear)]).astype(np.int64)


def as_features(x: FloatMatrix, blanks: BoolArray) -> FloatMatrix:
    """The features of rows, from their coordinates and the blanks of the skipped columns."""
    return np.ascontiguousarray(np.concatenate([x, blanks], axis=1, dtype=np.float32))
