"""One column given the others: a linear prediction, and trees that start from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.optimize import nnls

from hetmix._table import Column
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.impute._matrix import standard_scores
from hetmix.impute._possible import PossibleValues
from hetmix.impute._trees import Growth, Targets, Tree, leaves_of

# Each tree is grown on this share of the rows. The others give its out-of-bag predictions.
_TREE_SHARE = 0.7
# Chosen, like that share, on tables that the benchmarks of imputation do not report.
_GROWTH = Growth(n_tries=16, min_leaf=2)
# A time bound: the most rows for one such tree.
_TREE_ROWS = 4000
# From this many rows, fewer trees that each see nearly all rows are as good, and quicker. The
# constants for those were chosen on tables that `benchmarks/imputation_quality.py` does not report.
_MANY_ROWS = 10_000
# The rows that none of them sees. They settle the blend's two weights, and the size of the leaves.
_TESTED_ROWS = 3000
# They cannot if a few outliers make up a number's variance. At this kurtosis they are worth only 30
# normal values, so beyond it the blend is fitted out of bag, as with fewer rows.
_MAX_KURTOSIS = 300
# A time bound: the most rows times levels to which a blend is fitted out of bag.
_BLEND_CELLS = 600_000
# Large leaves suit a noisy column, and so few trees are needed: this share of `n_estimators`.
_COARSE = Growth(n_tries=16, min_leaf=25, max_scored=256)
_COARSE_SHARE = 0.16
# Small leaves are tried if splitting nodes of under this many rows removed this share of the
# squared error.
_SMALL_NODE = 200
_MIN_GAIN = 0.015
_FINE = Growth(n_tries=16, min_leaf=3, max_scored=512)
_FINE_SHARE = 0.5
# A best guess is one of this many commonest levels.
_MAX_LEVELS = 256
# The strength, in rows, of the prior that weighs the linear model and the trees equally.
_PRIOR_ROWS = 10.0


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
        means = targets.weighted_sum(np.full(len(values), 1 / len(values)))
        products = np.array([targets.weighted_sum(axis) for axis in coordinates.T])
        centred = products.reshape(-1, targets.width) - np.outer(coordinates.sum(0), means)
        readout = np.linalg.lstsq(coordinates.T @ coordinates, centred, 1e-12)[0]
        return cls(targets, levels, centre, scale, means, readout)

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

    def guesses(
        self,
        coordinates: FloatMatrix,
        features: FloatMatrix,
        rows: IntVector,
        possible: PossibleValues,
    ) -> FloatVector:
        """The likeliest level, or the possible value nearest to the mean, for some `rows`.

        `coordinates` holds those rows' linear predictions.
        """
        response = self.response
        sums = np.zeros((len(rows), response.targets.width))
        for tree, leaves in zip(self.trees, leaves_of(self.trees, features, rows), strict=True):
            tree.add_means(sums, leaves, response.targets)
        linear_weight, trees_weight = self.blend
        means = linear_weight * response.linear(coordinates)
        means += trees_weight / len(self.trees) * sums
        means += (1 - linear_weight - trees_weight) * response.means
        if len(response.levels):
            return np.asarray(response.levels[means[:, : len(response.levels)].round(9).argmax(1)])
        return possible.best_guess(response.centre + response.scale * means[:, 0], means[:, -1])


@dataclass(frozen=True)
class ObservedRows:
    """The rows from which a `Conditional` is learned.

    `coordinates` holds each row's linear prediction, which the row's own value did not shape.
    """

    response: Response
    coordinates: FloatMatrix
    features: FloatMatrix
    candidates: IntVector
    random: np.random.Generator

    def conditional(self, n_trees: int) -> Conditional:
        """Grow the trees, and fit the blend to their predictions of rows that they did not see."""
        n_rows = len(self.coordinates)
        targets = self.response.targets
        # A number's amounts are its standard scores, and a label's are ones.
        if (
            n_rows >= _MANY_ROWS
            and np.square(np.square(targets.amounts[:, 0])).mean() <= _MAX_KURTOSIS
        ):
            return self._from_many_rows(n_trees)
        size = min(max(round(_TREE_SHARE * n_rows), 1), _TREE_ROWS)
        samples = (np.sort(self.random.choice(n_rows, size, replace=False)) for _ in range(n_trees))
        tested = np.arange(0, n_rows, ceil(n_rows * targets.width / _BLEND_CELLS))
        return self._blended(self._trees(samples, _GROWTH), tested)[0]

    def _from_many_rows(self, n_trees: int) -> Conditional:
        """A few trees with large leaves or, if their last splits gain, more with small ones."""
        order = self.random.permutation(len(self.coordinates))
        tested, rows = map(np.sort, np.split(order, [_TESTED_ROWS]))
        trees = self._trees([rows] * ceil(_COARSE_SHARE * n_trees), _COARSE)
        coarse, error = self._blended(trees, tested)
        pruned_error = self._blended([tree.pruned(_SMALL_NODE) for tree in trees], tested)[1]
        if error >= (1 - _MIN_GAIN) * pruned_error:
            return coarse
        trees = self._trees([rows] * ceil(_FINE_SHARE * n_trees), _FINE)
        fine, fine_error = self._blended(trees, tested)
        return fine if fine_error < error else coarse

    def _trees(self, samples: Iterable[IntVector], growth: Growth) -> list[Tree]:
        """A tree for each sample, grown on a compact copy of the candidates for speed."""
        used, candidates = np.unique(self.candidates, return_inverse=True)
        features = self.features.take(used, axis=1)
        targets = self.response.targets
        return [
            Tree.grown(features, targets, rows, candidates, growth, self.random).renumbered(used)
            for rows in samples
        ]

    def _blended(self, trees: Sequence[Tree], tested: IntVector) -> tuple[Conditional, float]:
        """The best blend with these trees, and its squared error, in the `tested` rows."""
        response = self.response
        sums = np.zeros((len(tested), response.targets.width))
        counts = np.zeros(len(tested))
        for tree, leaves in zip(trees, leaves_of(trees, self.features, tested), strict=True):
            is_in_bag = np.zeros(len(self.coordinates), bool)
            is_in_bag[tree.rows] = True
            leaves[is_in_bag[tested]] = -1
            tree.add_means(sums, leaves, response.targets)
            counts += leaves >= 0
        is_out_of_bag = counts > 0
        rows = tested[is_out_of_bag]
        truth = (response.targets.dense(rows) - response.means).ravel()
        linear = response.linear(self.coordinates[rows])
        from_trees = sums[is_out_of_bag] / counts[is_out_of_bag, None]
        predictions = (np.stack([linear, from_trees]) - response.means).reshape(2, -1)
        gram = predictions @ predictions.T
        prior = _PRIOR_ROWS * gram.trace() / (2 * len(tested)) + 1e-12
        # Non-negative least squares, on the 2 x 2 root of the normal equations.
        root = np.linalg.cholesky(gram + prior * np.eye(2))
        blend = nnls(root.T, np.linalg.solve(root, predictions @ truth + prior / 2))[0]
        error = np.square(truth - blend @ predictions).sum()
        return Conditional(response, tuple(trees), blend), float(error)
