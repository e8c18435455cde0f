"""The base class of the additive classifier, regressor and Cox model."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._parse import as_frame
from hetmix._space import bins_for, filled
from hetmix._stream import Whole
from hetmix._table import (
    DateGap,
    Outcome,
    Study,
    Table,
    TableEstimator,
    as_units,
    with_date_gaps,
    with_gap_columns,
    with_gaps,
    with_outcome,
)
from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    check_int,
    check_real,
    seed_from,
    stage,
    unique_names,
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
from hetmix.linear._reasons import largest_parts
from hetmix.linear._training import Training
from hetmix.linear._words import with_word_scores, word_frames

DEFAULT_PENALTY = GroupPenalty(l1_ratio=0.25)
# The ratio of each penalty strength on the path to the one before.
_STEP = 0.6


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
        alphas = given_strengths(self.alpha)
        seed = seed_from(self.random_state)
        rows = self._fit_rows(X, sample_weight, self.column_weights)
        rows, outcome = with_outcome(rows, y, self._task)
        penalty = self.penalty or DEFAULT_PENALTY
        # The other penalties act on single bins, and the smooth basis mixes bins.
        is_smooth = isinstance(penalty, GroupPenalty)
        # They also describe the user's own columns, among which a gap between dates has no place.
        rows, self._gaps = with_date_gaps(rows) if is_smooth else (rows, ())
        rows = with_word_scores(rows, outcome, seed)
        wanted = check_interactions(self.interactions, rows.layout.features)
        count_bins = smooth_bins if is_smooth else bins_for
        n_bins = count_bins(self.n_bins, rows, outcome.n_curves)
        training = Training.of(rows, outcome)
        must_choose = alphas is None or len(alphas) > 1
        # Pairs and intervals need each row's held-out error, so rows in batches get neither.
        wants_held_out = bool(wanted or self.intervals) and (
            isinstance(rows.tables, Whole) or isinstance(wanted, list)
        )
        may_hold_out = (
            wants_held_out and self.cv is not None and Study(rows.tables.whole()).n_units() > 1
        )
        needs_folds = must_choose or may_hold_out
        splits = training.splits(self.cv, seed) if needs_folds else ()

        def search(training: Training) -> Search:
            if is_smooth:
                has_log_link = training.log_link is not None
                space = smooth_space(rows, n_bins, self.column_weights, has_log_link=has_log_link)
            else:
                space = plain_space(rows, n_bins, self.column_weights)
            path = Path(training, space, penalty, splits, self.tol, self.max_iter)
            tried = path.strengths(_STEP) if alphas is None else alphas
            return Search(space, path, path.validate(tried, may_stop=alphas is None))

        with stage("Fitting the model"):
            space, path, validation = self._searched(training, search)
            training = path.training
            self.alpha_ = validation.best()
            theta = self._as_reported(next(path.fits([self.alpha_])), outcome)
            self._errors = {} if self.cv is None else effect_errors(path, space)
        path.warn_if_unfinished(self)
        pairs = list[PairBlock]()
        held = None
        if wants_held_out:
            with stage("Looking for pairs of columns"):
                held = HeldOut.of(path, space, validation, seed)
                pairs, shift, held = with_pairs(held, wanted, self.min_pair_gain)
            n_outputs = held.whole.scores.shape[1]
            offset = training.in_units(0 * theta[:1, :n_outputs] + shift)
            theta[0] += self._as_reported(offset, outcome)[0]
            self._spread = Spread.of(held, self._floor) if self.intervals else None

        self.n_iter_ = max(path.solver.n_iter, 1)
        self._effects = effect_space(space, theta[1:])
        self._forecasts = forecasts_of(self._effects, rows)
        self._shares = value_shares(space, rows)
        pairs = [
            pair.with_codebook(self._as_reported(training.in_units(pair.codebook), outcome))
            for pair in pairs
        ]
        self._pairs, means, sizes, shares = centred_pairs(pairs, rows)
        self.intercept_ = theta[0] + means
        self._shares = self._shares | shares
        is_in_pair = np.array(
            [[name in pair.inputs for pair in self._pairs] for name in rows.layout.names]
        )
        main_sds = effect_spreads(self._effects, rows)
        # Each column of a pair gets half of the pair's variance.
        pair_sds = is_in_pair * sizes / 2**0.5
        sds = np.hypot.reduce(np.column_stack([main_sds, pair_sds]), 1)
        self._gap_sds = tuple(sds[len(self._layout.names) :].tolist())
        self.feature_importances_ = self._by_input(sds)
        self._calibrate(path)
        return held

    def _searched(self, training: Training, search: Callable[[Training], Search]) -> Search:
        """The `search` for the strength, under the model's loss. A regressor may try several."""
        return search(training)

    def _calibrate(self, path: Path) -> None:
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
        table = self._read(X)
        names, parts = self._explained(table)
        columns: Any = unique_names([*names, "intercept"])
        if len(self.intercept_) > 1:
            columns = pd.MultiIndex.from_product([self.classes_, columns])
        values = parts.transpose(0, 2, 1).reshape(table.n_rows, len(columns))
        return pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, columns)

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
        check_int("n_reasons", n_reasons, 1)
        X = as_units(self, X)
        table = self._read(X)
        parts = self._explained(table)[1]
        predicted = parts.sum(1).argmax(1)
        frame = self._layout.align(as_frame(X), type(self).__name__)
        days = {gap.column.name: pd.Series(gap.days(table)).round(2) for gap in self._gaps}
        reasons = largest_parts(
            parts[np.arange(len(parts)), :-1, predicted],
            [*self._effects.blocks, *self._pairs],
            lambda name: days[name] if name in days else frame[name].to_pandas(),
            {column.name for column in table.columns if column.has_items},
            n_reasons,
        )
        return reasons.set_axis(X.index) if isinstance(X, pd.DataFrame) else reasons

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
