"""One column given the others: a linear prediction, and trees that start from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import nnls

from hetmix._table import Column
from hetmix._utils import FloatMatrix, FloatVector, IntVector, in_threads
from hetmix.impute._possible import PossibleValues
from hetmix.impute._trees import Growth, Targets, Tree

# Each tree is grown on this share of the rows. The others give its out-of-bag predictions.
_TREE_SHARE = 0.7
# Chosen, like that share, on tables that the benchmarks of imputation do not report.
_GROWTH = Growth(n_tries=16, min_leaf=2)
# A time bound: the most rows for one tree.
_TREE_ROWS = 4000
# A time bound: the blend has two weights, which this many rows settle.
_BLEND_ROWS = 10_000
# From this many rows, growing a tree takes longer than handing it to a thread.
_THREAD_ROWS = 1000
# A best guess is one of this many commonest levels.
_MAX_LEVELS = 256
# The strength, in rows, of the prior that weighs the linear model and the trees equally.
_PRIOR_ROWS = 10.0


def standard_scores(values: FloatVector) -> tuple[FloatVector, float, float]:
    """The z-scores, the mean and the standard deviation, without overflow or underflow."""
    size = float(np.abs(values).max()) or 1.0
    scaled = values / size
    mean = float(scaled.mean())
    sd = float(scaled.std()) or 1.0
    return (scaled - mean) / sd, mean * size, sd * size


@dataclass(frozen=True)
class Response:
    """A column's observed values as vectors to average.

    A level is one-hot among `levels`, with a last slot for any others. A number is its standard
    score, and whether it is the spike at zero. `readout` maps the column's coordinates to those.
    """

    targets: Targets
    levels: FloatVector
    centre: float
    scale: float
    means: FloatVector
    readout: FloatMatrix

    @classmethod
    def of(
        cls, column: Column, values: FloatVector, coordinates: FloatMatrix, possible: PossibleValues
    ) -> "Response":
        levels = np.empty(0)
        centre = 0.0
        scale = 1.0
        if column.has_levels:
            distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
            order = np.argsort(-counts, kind="stable")
            slots = np.argsort(order)[codes].clip(max=_MAX_LEVELS)[:, None]
            levels = distinct[order[:_MAX_LEVELS]]
            targets = Targets(slots, np.ones(slots.shape), int(slots.max()) + 1)
        else:
            scores, centre, scale = standard_scores(values)
            amounts = np.column_stack([scores, values == 0][: 1 + bool(len(possible.spike))])
            slots = np.tile(np.arange(amounts.shape[1]), (len(values), 1))
            targets = Targets(slots, amounts, amounts.shape[1])
        dense = targets.mixed(np.eye(targets.width))
        readout = np.linalg.lstsq(coordinates, dense - dense.mean(0), 1e-8)[0]
        return cls(targets, levels, centre, scale, dense.mean(0), readout)

    def linear(self, coordinates: FloatMatrix) -> FloatMatrix:
        """The mean vectors that the column's predicted coordinates stand for."""
        expected = coordinates @ self.readout + self.means
        return expected.clip(0, 1) if len(self.levels) else expected


@dataclass(frozen=True)
class Conditional:
    """A model of one column given the others.

    `blend` weighs the linear and the trees' departures from the response's mean.
    """

    response: Response
    trees: tuple[Tree, ...]
    blend: FloatVector

    @classmethod
    def fitted(
        cls,
        response: Response,
        coordinates: FloatMatrix,
        features: FloatMatrix,
        candidates: IntVector,
        n_trees: int,
        random: np.random.Generator,
    ) -> "Conditional":
        """Grow the trees, and fit the blend to their out-of-bag predictions.

        `coordinates` holds each row's linear prediction, from a fit without that row.
        """
        targets = response.targets
        n_rows = len(coordinates)
        trees = []
        tested = np.arange(0, n_rows, -(-n_rows // _BLEND_ROWS))
        tested_features = np.ascontiguousarray(features[:, tested])
        sums = np.zeros((len(tested), targets.width))
        counts = np.zeros(len(tested))
        size = min(max(round(_TREE_SHARE * n_rows), 1), _TREE_ROWS)
        plans = []
        for _ in range(n_trees):
            rows = np.sort(random.choice(n_rows, size, replace=False))
            plans.append(Tree.planned(features, targets, rows, candidates, _GROWTH, random))

        def with_out_of_bag_leaves(plan: Callable[[], Tree]) -> tuple[Tree, IntVector]:
            tree = plan()
            leaves = tree.leaves(tested_features)
            leaves[np.isin(tested, tree.rows, kind="table")] = -1
            return tree, leaves

        for tree, leaves in in_threads(with_out_of_bag_leaves, plans, worth=size >= _THREAD_ROWS):
            trees.append(tree)
            tree.add_means(sums, leaves, targets)
            counts += leaves >= 0
        is_out_of_bag = counts > 0
        truth, *predictions = (
            (values[is_out_of_bag] - response.means).ravel()
            for values in (
                targets.mixed(np.eye(targets.width))[tested],
                response.linear(coordinates[tested]),
                sums / counts.clip(1)[:, None],
            )
        )
        design = np.column_stack(predictions)
        prior = np.sqrt(_PRIOR_ROWS * np.square(design).sum() / (2 * len(tested)) + 1e-12)
        truth = np.append(truth, [prior / 2] * 2)
        design = np.vstack([design, prior * np.eye(2)])
        return cls(response, tuple(trees), nnls(design, truth)[0])

    def guesses(
        self, coordinates: FloatMatrix, features: FloatMatrix, possible: PossibleValues
    ) -> FloatVector:
        """The likeliest level, or the possible value nearest to the mean, for each row."""
        response = self.response
        sums = np.zeros((len(coordinates), response.targets.width))
        descend = partial(Tree.leaves, features=features)
        by_tree = in_threads(descend, self.trees, worth=len(coordinates) >= 5 * _THREAD_ROWS)
        for tree, leaves in zip(self.trees, by_tree, strict=True):
            tree.add_means(sums, leaves, response.targets)
        both = np.stack([response.linear(coordinates), sums / len(self.trees)], 2)
        means = response.means + (both - response.means[:, None]) @ self.blend
        if len(response.levels):
            return np.asarray(response.levels[means[:, : len(response.levels)].round(9).argmax(1)])
        return possible.best_guess(response.centre + response.scale * means[:, 0], means[:, -1])
