"""Choose the rows that a chained imputer learns from, and predict their columns linearly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hetmix._space import Space, rows_in_cache
from hetmix._table import Study
from hetmix._utils import BoolArray, FloatMatrix, IntVector, spans
from hetmix.impute._gaussian import fill_unknown, precisions

# A time bound: the most rows for one column's axes and trees.
MAX_ROWS = 20_000
# The Gaussian gets at least this many rows of a table that has them, as they cost it little.
_GAUSSIAN_ROWS = 50_000
# A table of at least `MAX_ROWS` spares about this many, on which its guesses can be checked.
N_CHECKED_ROWS = 1000
# It spares none if some column would lose more than this share of its values.
_MAX_SPARED = 0.25
# With this many observed rows for each coordinate, a regression's squared error is within 1% of
# the least possible, and so is that of its own rows. More rows, or cross-fitting, add no more.
_ROWS_PER_COORDINATE = 100


@dataclass(frozen=True)
class LearningOrder:
    """A table's `rows` in a random order, but for the `spare` ones, which nothing learns from.

    A model that needs only so many rows takes the first. `is_observed` has a line for each column.
    """

    rows: IntVector
    spare: IntVector
    is_observed: BoolArray

    @classmethod
    def of(cls, study: Study, is_blank: BoolArray, seed: int) -> "LearningOrder":
        is_observed = np.ascontiguousarray(~is_blank.T)
        if study.n_rows >= MAX_ROWS:
            rows, spare = study.holdout(N_CHECKED_ROWS, seed)
            shares = is_observed[:, spare].sum(1) / np.count_nonzero(is_observed, axis=1)
            if len(spare) <= 2 * N_CHECKED_ROWS and shares.max() <= _MAX_SPARED:
                return cls(rows, np.sort(spare), is_observed.take(rows, axis=1))
        rows = np.random.default_rng(seed).permutation(study.n_rows)
        return cls(rows, rows[:0], is_observed.take(rows, axis=1))

    def observing(self, columns: Sequence[int]) -> IntVector:
        """Up to `MAX_ROWS` rows with a value in any of these columns, and a share of each one's."""
        is_observed = self.is_observed[list(columns)]
        firsts = [np.flatnonzero(is_observed.any(0))[:MAX_ROWS]]
        firsts += [np.flatnonzero(line)[: MAX_ROWS // len(columns)] for line in is_observed]
        return np.sort(self.rows[np.unique(np.concatenate(firsts))])

    def for_gaussian(self, width: int) -> tuple[IntVector, bool]:
        """The rows for a Gaussian of this many coordinates, and whether they are enough."""
        least_share = np.count_nonzero(self.is_observed, axis=1).min() / len(self.rows)
        n_needed = round(_ROWS_PER_COORDINATE * width / least_share)
        return self.rows[: max(n_needed, _GAUSSIAN_ROWS)], n_needed <= len(self.rows)


@dataclass(frozen=True)
class LinearPredictor:
    """Some rows' coordinates `x`, and the Gaussians that predict those of hidden columns.

    `precision` is fitted on all the Gaussian's rows. The rows of each of the `folds` are predicted
    by its entry of `fold_precisions`.
    """

    x: FloatMatrix
    is_unknown: BoolArray
    precision: FloatMatrix
    folds: list[BoolArray]
    fold_precisions: list[FloatMatrix]

    @classmethod
    def fitted(
        cls,
        x: FloatMatrix,
        is_unknown: BoolArray,
        space: Space,
        is_fitted: BoolArray,
        fold_numbers: IntVector | None,
    ) -> "LinearPredictor":
        """Fit on the rows that are `is_fitted`, which with `fold_numbers` must be all."""
        if fold_numbers is None:
            rows = slice(None) if is_fitted.all() else is_fitted
            precision = precisions(x[rows], is_unknown[rows], space, [])[0]
            return cls(x, is_unknown, precision, [np.ones(len(x), bool)], [precision])
        folds = [fold_numbers == fold for fold in range(fold_numbers.max() + 1)]
        precision, *fold_precisions = precisions(x, is_unknown, space, folds)
        return cls(x, is_unknown, precision, folds, fold_precisions)

    def features(self, rows: IntVector, is_hidden: BoolArray, blanks: BoolArray) -> FloatMatrix:
        """The trees' features of some rows, with the coordinates that are `is_hidden` predicted."""
        width = self.x.shape[1]
        features = np.empty((len(rows), width + blanks.shape[1]), np.float32)
        for fold, precision in zip(self.folds, self.fold_precisions, strict=True):
            inside = np.flatnonzero(fold[rows])
            for span in spans(len(inside), rows_in_cache(width)):
                places = inside[span]
                x = self.x.take(rows[places], axis=0)
                fill_unknown(x, self.is_unknown.take(rows[places], axis=0) | is_hidden, precision)
                features[places, :width] = x
        features[:, width:] = blanks
        return features
