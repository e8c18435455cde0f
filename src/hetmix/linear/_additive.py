"""The base class of the additive classifier, regressor and Cox model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._space import Block, Space, bins_for, filled
from hetmix._stream import Whole
from hetmix._table import (
    DateGap,
    Outcome,
    Study,
    Table,
    TableEstimator,
    TrainingData,
    as_units,
    with_date_gaps,
    with_gap_columns,
    with_gaps,
    with_outcome,
)
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    check_real,
    seed_from,
    single_blas_thread,
    stage,
)
from hetmix.linear._bands import effect_errors
from hetmix.linear._curves import plain_space, smooth_bins, smooth_space
from hetmix.linear._effects import (
    centred_pairs,
    effect_frames,
    effect_space,
    effect_spreads,
    pair_frame,
    value_shares,
    with_band,
)
from hetmix.linear._forecast import Forecast, forecasts_of
from hetmix.linear._held_out import HeldOut
from hetmix.linear._interactions import check_interactions, with_pairs
from hetmix.linear._intervals import Spread
from hetmix.linear._link import Search
from hetmix.linear._pairs import PairBlock
from hetmix.linear._path import Path, check_solver, given_strengths
from hetmix.linear._penalties import GroupPenalty
from hetmix.linear._reasons import explanation_frame, reasons_frame
from hetmix.linear._solver.objectives import Point
from hetmix.linear._training import Training
from hetmix.linear._words import with_word_scores, word_frames

DEFAULT_PENALTY = GroupPenalty(l1_ratio=0.25)
# The ratio of each penalty strength on the path to the one before.
_STEP = 0.6


class _ColumnFit(NamedTuple):
    """The fit without pairs. It keeps no design matrix, which may be as large as the table."""

    training: Training
    space: Space
    point: Point
    held: HeldOut | None


class AdditiveModel(TableEstimator):
    """A score that is an intercept plus one effect for each column, and for a few pairs."""

    _task: str
    # Defaults for model files that were saved before these attributes existed.
    _pairs: tuple[PairBlock, ...] = ()
    _spread: Spread | None = None
    _gaps: tuple[DateGap, ...] = ()
    _gap_sds: tuple[float, ...] = ()
    _forecasts: tuple[Forecast, ...] = ()
    _errors: Mapping[str, FloatMatrix] = MappingProxyType({})
    _floor = -np.inf
    intervals = False

    def __init__(
        self,
        penalty: Any = None,
        *,
        alpha: Any = "auto",
        n_bins: int | str = "auto",
        interactions: Any = "auto",
        min_pair_gain: float = 0.0,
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
        self.interactions = interactions
        self.min_pair_gain = min_pair_gain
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
        self._fit(X, y, sample_weight)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> HeldOut | None:
        """Fit the model, and return the per-fold fits if pairs or intervals needed them."""
        check_solver(self.penalty, self.tol, self.max_iter)
        check_real("min_pair_gain", self.min_pair_gain, 0)
        seed = seed_from(self.random_state)
        rows = self._fit_rows(X, sample_weight, self.column_weights)
        rows, outcome = with_outcome(rows, y, self._task)
        # The other penalties describe the user's own columns, where a gap of dates has no place.
        rows, self._gaps = with_date_gaps(rows) if self._is_smooth else (rows, ())
        rows = with_word_scores(rows, outcome, seed)
        wanted = check_interactions(self.interactions, rows.layout.features)
        # Pairs and intervals need each row's held-out error, so rows in batches get neither.
        wants_held_out = bool(wanted or self.intervals) and (
            isinstance(rows.tables, Whole) or isinstance(wanted, list)
        )
        with stage("Fitting the model"), single_blas_thread():
            main = self._fit_columns(rows, outcome, seed, wants_held_out=wants_held_out)
        training = main.training
        theta = training.in_units(main.point.theta, has_intercept=True)
        added = list[Block]()
        held = main.held
        if held is not None:
            with stage("Looking for pairs of columns"), single_blas_thread():
                adjustable = self._adjustable(main)
                added, shift, held = with_pairs(held, wanted, self.min_pair_gain, adjustable)
                self._spread = Spread.of(held, self._floor) if self.intervals else None
            theta[0] += training.in_units(0 * main.point.theta[:1] + shift)[0]
        added = [
            block.with_codebook(self._as_reported(training.in_units(block.codebook), outcome))
            for block in added
        ]
        self._keep_effects(rows, main.space, self._as_reported(theta, outcome), added)
        self._calibrate(training, main.point)
        return held

    @property
    def _is_smooth(self) -> bool:
        """The other penalties act on single bins, which the smooth basis would mix."""
        return isinstance(self.penalty or DEFAULT_PENALTY, GroupPenalty)

    def _adjustable(self, main: _ColumnFit) -> set[str]:
        """The columns in use that may move with the pairs. A given penalty fixes them all."""
        if self.penalty is not None or given_strengths(self.alpha) is not None:
            return set()
        weights = main.point.theta[1:]
        return {b.column for b, part in main.space if weights[part].any() and not b.needs_rows}

    def _fit_columns(
        self, rows: TrainingData, outcome: Outcome, seed: int, *, wants_held_out: bool
    ) -> _ColumnFit:
        """Choose the strength, and fit the columns' own effects and their bands."""
        alphas = given_strengths(self.alpha)
        penalty = self.penalty or DEFAULT_PENALTY
        count_bins = smooth_bins if self._is_smooth else bins_for
        n_bins = count_bins(self.n_bins, rows, outcome.n_curves)

        @cache
        def space_for(has_log_link: bool) -> Space:
            if self._is_smooth:
                return smooth_space(rows, n_bins, self.column_weights, has_log_link=has_log_link)
            return plain_space(rows, n_bins, self.column_weights)

        training = Training.of(rows, outcome)
        tuned = None
        if alphas is None and isinstance(self.cv, str) and self.cv == "auto":
            tuned = training.tuning_rows(lambda: space_for(False).width * outcome.n_curves, seed)
        may_hold_out = (
            wants_held_out and self.cv is not None and Study(rows.tables.whole()).n_units() > 1
        )
        needs_folds = alphas is None or len(alphas) > 1 or may_hold_out
        splits = training.take(tuned).splits(self.cv, seed) if needs_folds else ()

        def search(training: Training) -> Search:
            space = space_for(training.log_link is not None)
            path = Path(training.take(tuned), space, penalty, splits, self.tol, self.max_iter)
            tried = path.strengths(_STEP) if alphas is None else alphas
            return Search(space, path, path.validate(tried, may_stop=alphas is None))

        space, validated, validation = self._searched(training, search)
        path = validated
        self.alpha_ = validation.best()
        if tuned is not None:
            training = replace(path.training, rows=training.rows, outcome=training.outcome)
            path, self.alpha_ = validated.on_more_rows(training, self.alpha_)
        next(path.fits([self.alpha_]))
        self._errors = {} if self.cv is None else effect_errors(path, space)
        self.n_iter_ = max(path.solver.n_iter, 1)
        path.warn_if_unfinished(self)
        point = path.solver.point
        held = HeldOut.of(validated, point, space, validation, seed) if wants_held_out else None
        if held is not None and tuned is not None:
            held = replace(held, rows=tuned[held.rows])
        return _ColumnFit(path.training, space, point, held)

    def _keep_effects(
        self, rows: TrainingData, space: Space, theta: FloatMatrix, added: list[Block]
    ) -> None:
        """Store the effects and their sizes. `added` has pairs, and changes to single columns."""
        pairs = [block for block in added if isinstance(block, PairBlock)]
        changes = {b.column: b.codebook for b in added if not isinstance(b, PairBlock)}
        blocks = effect_space(space, theta[1:]).blocks
        self._effects = Space(
            tuple(b.with_codebook(b.codebook + changes.get(b.column, 0)) for b in blocks)
        )
        self._forecasts = forecasts_of(self._effects, rows)
        self._pairs, means, sizes, pair_shares = centred_pairs(pairs, rows)
        self.intercept_ = theta[0] + means
        self._shares = value_shares(space, rows) | pair_shares
        is_in_pair = np.array(
            [[name in pair.inputs for pair in self._pairs] for name in rows.layout.names]
        )
        main_sds = effect_spreads(self._effects, rows)
        # Each column of a pair gets half of the pair's variance.
        pair_sds = is_in_pair * sizes / 2**0.5
        sds = np.hypot.reduce(np.column_stack([main_sds, pair_sds]), 1)
        self._gap_sds = tuple(sds[len(self._layout.names) :].tolist())
        self.feature_importances_ = self._by_input(sds)

    def _searched(self, training: Training, search: Callable[[Training], Search]) -> Search:
        """The `search` for the strength, under the model's loss. A regressor may try several."""
        return search(training)

    def _calibrate(self, training: Training, fitted: Point) -> None:
        """Fit what turns the finished scores into predictions, if anything does."""

    def _by_input(self, sds: FloatVector) -> FloatVector:
        """The input columns' `sds`. Those of the gaps follow, and each date gets half of one."""
        names = self._layout.names
        by_input = sds[: len(names)].copy()
        for gap, sd in zip(self._gaps, self._gap_sds, strict=True):
            dates = list(map(names.index, gap.dates))
            by_input[dates] = np.hypot(by_input[dates], sd / 2**0.5)
        return by_input

    def _read(self, X: Any) -> Table:
        return with_gaps(super()._read(X), self._gaps)

    @property
    def effects_(self) -> dict[str, pd.DataFrame]:
        check_is_fitted(self)
        sizes = dict(zip(self._layout.names, self.feature_importances_, strict=True))
        for gap, sd in zip(self._gaps, self._gap_sds, strict=True):
            sizes[gap.column.name] = sd
            sizes |= {date: max(sizes[date] ** 2 - sd**2 / 2, 0) ** 0.5 for date in gap.dates}
        layout = with_gap_columns(self._layout, self._gaps)
        blocks = sorted(self._effects.blocks, key=lambda block: -sizes[block.inputs[0]])
        names = self._effect_names()
        frames: dict[str, pd.DataFrame] = {}
        for block in blocks:
            frames.update(effect_frames([block], layout, self._shares, names))
            frames.update(word_frames([block], names))
        for name, errors in self._errors.items():
            frames[name] = with_band(frames[name], names, errors)
        pairs = {
            p.column: pair_frame(p, layout, self._shares[p.column], names) for p in self._pairs
        }
        return frames | pairs

    @property
    def importances_(self) -> pd.Series:
        check_is_fitted(self)
        names = pd.Index(self._layout.names, name="column")
        sizes = pd.Series(self.feature_importances_, names, name="importance")
        return sizes[self._layout.features].sort_values(ascending=False, kind="stable")

    @property
    def interactions_(self) -> list[tuple[str, ...]]:
        check_is_fitted(self)
        return [pair.inputs for pair in self._pairs]

    def explain(self, X: Any) -> pd.DataFrame:
        """What each column and each pair adds to each row's score.

        A row adds up to its prediction or, for classes, to the log-odds that `effects_` describes.
        Where effects multiply, the difference from the intercept's own prediction is shared out in
        proportion to them.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.

        Returns
        -------
        DataFrame
            A column for each feature that varied, then one for each pair, and last "intercept".
            For more than two classes those stand under each class, so that `explain(X)[label]`
            adds up to that class's logit. It has a pandas input's index.
        """
        X = as_units(self, X)
        return explanation_frame(self, X, *self._explained(self._read(X)))

    def reasons(self, X: Any, n_reasons: int = 3) -> pd.DataFrame:
        """The columns and pairs that add most to each row's score, or take most from it.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        n_reasons : int, default 3
            How many to give for each row.

        Returns
        -------
        DataFrame
            `reason_1` names the largest part of `explain`, `value_1` is the row's cell in that
            column, and `effect_1` is the part itself; then the same for the second, and so on.
            With more than two classes, they are those of the predicted class.
        """
        X = as_units(self, X)
        table = self._read(X)
        terms = [*self._effects.blocks, *self._pairs]
        parts = self._explained(table)[1]
        return reasons_frame(self, X, table, terms, parts, n_reasons, self._gaps)

    def _explained(self, table: Table) -> tuple[list[str], Any]:
        """The `_contributions`, with the intercept as a last term, which has no name."""
        names, parts = self._contributions(table)
        return names, np.concatenate([parts, np.tile(self.intercept_, (table.n_rows, 1, 1))], 1)

    def _contributions(self, table: Table) -> tuple[list[str], Any]:
        """The terms' names, and their contributions, of shape (n_rows, n_terms, n_outputs)."""
        blocks = [*self._effects.blocks, *self._pairs]
        k = len(self.intercept_)
        parts = filled(table, blocks, range(0, k * len(blocks), k), k * len(blocks))
        parts = parts.reshape(table.n_rows, len(blocks), k)
        names = [block.column for block in blocks]
        for forecast in self._forecasts:
            parts[:, names.index(forecast.column)] += forecast.adjustment(table)
        return names, parts

    def _as_reported(self, theta: FloatMatrix, outcome: Outcome) -> FloatMatrix:
        """The coefficients with the sign that users see. A binary classifier may flip it."""
        return theta

    def _effect_names(self) -> list[str]:
        return ["effect"]

    def _scores(self, X: Any) -> FloatMatrix:
        table = self._read(X)
        blocks = [*self._effects.blocks, *self._pairs]
        scores = filled(table, blocks, [0] * len(blocks), len(self.intercept_)) + self.intercept_
        for forecast in self._forecasts:
            scores += forecast.adjustment(table)
        return scores
