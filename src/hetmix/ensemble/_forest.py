"""Boosted trees as plain arrays, which predict without the library that grew them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntMatrix,
    IntVector,
    bare_kernel,
    run_in_threads,
    spans,
)

# How a node sends a row left: if its number is at most the threshold, and a missing one never or
# always; or if its level's bit is set in the threshold.
_MISSING_RIGHT = 0
_MISSING_LEFT = 1
_BY_LEVEL = 2
# The bits of a threshold, and so the levels that a node can tell apart.
N_LEVEL_BITS = 32
# This many rows pass through one tree after another, and stay in the cache.
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class TreeArrays:
    """Node i tests `features[i]` against `thresholds[i]` by `rules[i]`, and has two `children`.

    A child c below 0 is the leaf `leaves[~c]`. Tree t starts at `roots[t]`, and adds its leaf to
    the score `outputs[t]`.
    """

    features: IntVector
    thresholds: FloatVector
    rules: IntVector
    children: IntMatrix
    leaves: FloatVector
    roots: IntVector
    outputs: IntVector

    def __post_init__(self) -> None:
        """The kernel checks no index, so a model file must not make it loop or read astray."""
        n_nodes = len(self.features)
        is_whole = (
            self.thresholds.shape == self.rules.shape == (n_nodes,)
            and self.children.shape == (n_nodes, 2)
            and self.roots.shape == self.outputs.shape
        )
        if is_whole:
            links = np.append(self.children, self.roots)
            is_onward = (self.children < 0) | (self.children > np.arange(n_nodes)[:, None])
            is_inside = (links < n_nodes) & (~links < len(self.leaves))
            is_whole = bool(is_onward.all() and is_inside.all())
        if not is_whole or (self.features < 0).any() or (self.outputs < 0).any():
            raise HetmixError("its trees are damaged")

    @classmethod
    def from_lightgbm(cls, models: Sequence[str], n_outputs: int) -> "TreeArrays":
        """The mean of some boosters, each given as the text of `model_to_string`."""
        text = "\n".join(models)

        def field(name: str, dtype: Any = np.int32) -> Any:
            return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)

        n_leaves = field("num_leaves")
        n_nodes = n_leaves - 1
        first_nodes = np.cumsum(n_nodes) - n_nodes
        first_leaves = np.cumsum(n_leaves) - n_leaves
        children = np.column_stack([field("left_child"), field("right_child")])
        children += np.where(
            children < 0,
            -first_leaves.repeat(n_nodes)[:, None],
            first_nodes.repeat(n_nodes)[:, None],
        )
        # LightGBM's flags: 1 for levels, 2 for missing values to the left, and 8 if it saw any.
        # Otherwise it reads a missing value as 0.
        flags = field("decision_type")
        thresholds = field("threshold", np.float64)
        rules = np.where(flags & 8, flags & 2 > 0, thresholds >= 0).astype(np.int8)
        rules[flags & 1 > 0] = _BY_LEVEL
        thresholds[rules == _BY_LEVEL] = field("cat_threshold", np.float64)
        return cls(
            field("split_feature"),
            thresholds,
            rules,
            children,
            (field("leaf_value", np.float64) / len(models)).astype(np.float32),
            np.where(n_nodes > 0, first_nodes, ~first_leaves).astype(np.int32),
            (np.arange(len(n_leaves)) % n_outputs).astype(np.int32),
        )

    def add_to(self, scores: FloatMatrix, matrix: FloatMatrix) -> None:
        """Add the trees' leaves to the scores of the matrix's rows."""
        widths = (self.features, matrix.shape[1]), (self.outputs, scores.shape[1])
        if any(indices.max(initial=-1) >= width for indices, width in widths):
            raise HetmixError("The model's trees are damaged. Fit it again.")
        nodes = self.features, self.thresholds, self.rules, self.children
        trees = self.leaves, self.roots, self.outputs
        matrix = np.ascontiguousarray(matrix)

        def add(rows: slice) -> None:
            _add_leaves(scores[rows], matrix[rows], *nodes, *trees)

        run_in_threads(add, spans(len(scores), _ROWS_AT_ONCE))


@bare_kernel
def _add_leaves(
    scores: FloatMatrix,
    matrix: FloatMatrix,
    features: IntVector,
    thresholds: FloatVector,
    rules: IntVector,
    children: IntMatrix,
    leaves: FloatVector,
    roots: IntVector,
    outputs: IntVector,
) -> None:
    for tree in range(len(roots)):
        for row in range(len(matrix)):
            node = roots[tree]
            while node >= 0:
                value = matrix[row, features[node]]
                if rules[node] == _BY_LEVEL:
                    goes_right = (int(thresholds[node]) >> (int(value) & 63)) & 1 == 0
                elif np.isnan(value):
                    goes_right = rules[node] == _MISSING_RIGHT
                else:
                    goes_right = value > thresholds[node]
                node = children[node, int(goes_right)]
            scores[row, outputs[tree]] += leaves[~node]
