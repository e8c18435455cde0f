"""What the classifier and the regressor share."""

from collections.abc import Mapping
from typing import Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._space import bins_for, filled, model_space
from hetmix._table import Outcome, TableEstimator, with_outcome
from hetmix._utils import FloatMatrix, seed_from, stage
from hetmix.linear._effects import effect_frames, effect_space, effect_spreads, value_shares
from hetmix.linear._path import Path, check_solver, given_strengths
from hetmix.linear._penalties import GroupPenalty
from hetmix.linear._training import Training
from hetmix.linear._words import with_word_scores, word_frames

_DEFAULT_L1_RATIO = 0.25
# Each strength that is tried is this share of the one before.
_STEP = 0.6


class AdditiveModel(TableEstimator):
    """A score that is an intercept plus one effect for each column."""

    _task: str

    def __init__(
        self,
        penalty: Any = None,
        *,
        alpha: Any = "auto",
        n_bins: int | str = "auto",
        cv: Any = "auto",
        tol: float = 1e-6,
        max_iter: int = 200,
        column_weights: Mapping[str, float] | None = None,
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.n_bins = n_bins
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter
        self.column_weights = column_weights
        self.random_state = random_state
        self.schema = schema

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the strength, unless `alpha` is one number, and fit all rows at it.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : array of shape (n_rows,)
            Each row's target: a class or a number.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        check_solver(self.penalty, self.tol, self.max_iter)
        alphas, seed = given_strengths(self.alpha), seed_from(self.random_state)
        rows = self._fit_rows(X, sample_weight, self.column_weights)
        rows, outcome = with_outcome(rows, y, self._task)
        rows = with_word_scores(rows, outcome, seed)
        n_bins = bins_for(self.n_bins, rows, max(len(outcome.classes) - 1, 1))
        space, training = model_space(rows, n_bins, self.column_weights), Training.of(rows, outcome)
        splits = training.splits(self.cv, seed) if alphas is None or len(alphas) > 1 else ()
        penalty = self.penalty or GroupPenalty(l1_ratio=_DEFAULT_L1_RATIO)
        with stage("Fitting the model"):
            path = Path(training, space, penalty, splits, self.tol, self.max_iter)
            tried = path.strengths(_STEP) if alphas is None else alphas
            self.alpha_ = path.validate(tried, may_stop=alphas is None).best()
            theta = self._as_reported(next(path.fits([self.alpha_])), outcome)
        path.warn_if_unfinished(self)

        self.n_iter_ = max(path.solver.n_iter, 1)
        self.intercept_ = theta[0]
        self._effects = effect_space(space, theta[1:])
        self._shares = value_shares(space, rows)
        self.feature_importances_ = effect_spreads(self._effects, rows)
        return self

    @property
    def effects_(self) -> dict[str, pd.DataFrame]:
        check_is_fitted(self)
        sizes = dict(zip(self._layout.names, self.feature_importances_, strict=True))
        blocks = sorted(self._effects.blocks, key=lambda block: -sizes[block.inputs[0]])
        names = self._effect_names()
        return dict(effect_frames(blocks, self._layout, self._shares, names)) | word_frames(
            blocks, names
        )

    def _as_reported(self, theta: FloatMatrix, outcome: Outcome) -> FloatMatrix:
        return theta

    def _effect_names(self) -> list[str]:
        return ["effect"]

    def _scores(self, X: Any) -> FloatMatrix:
        table, blocks = self._read(X), self._effects.blocks
        return filled(table, blocks, [0] * len(blocks), len(self.intercept_)) + self.intercept_
