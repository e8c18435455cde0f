"""Additive models: one readable effect for each column."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from hetmix._table import OrdinalOutcome, Outcome, Table, has_exposure, new_exposures
from hetmix._utils import FloatMatrix, FloatVector, HetmixError, IntVector, check_choice, check_real
from hetmix.linear._additive import AdditiveModel
from hetmix.linear._intervals import Spread
from hetmix.linear._link import LOSSES, MIN_ROWS_FOR_RANGE, Search, searched
from hetmix.linear._path import given_strengths
from hetmix.linear._solver.log_link import LOG_LINKS
from hetmix.linear._solver.objectives import Point
from hetmix.linear._solver.ordinal import CumulativeLogit, OrdinalPoint, class_probabilities
from hetmix.linear._training import Training

# Under a log link, no prediction exceeds this multiple of the largest target. A row that is unlike
# any in training, as where two correlated columns part, could otherwise get a hundred times that.
_CEILING = 2.0


class OccurrenceClassifier(ClassifierMixin, AdditiveModel):
    """Penalised logistic regression with a curve for each number and a value for each level.

    With x_j the centred occurrences of column j, scaled to a total variance of 1, the log-odds
    are b + Σ_j x_j·w_j, plus a table for each of a few pairs of columns. The w_j minimise

        mean(log loss) + alpha · penalty(w),

    with the multinomial loss for more than two classes. The pairs are then fitted to what is
    left and, unless `penalty` or `alpha` is given, the columns' effects are adjusted with them.
    Curves are piecewise-linear between quantiles, and flat beyond the fitted range. A missing value
    has an effect of its own if fitting saw any in that column. Otherwise it has none, like an
    unseen level.

    If the schema's task is "ordinal", one score serves all classes: the log-odds that y is above
    its j-th lowest class are the score less `thresholds_[j]` (McCullagh's proportional odds).

    Parameters
    ----------
    penalty : a penalty of hetmix.linear, optional
        By default `GroupPenalty(l1_ratio=0.25)`, which keeps or drops whole columns.
    alpha : "auto", float or list of float, default "auto"
        The strength, or strengths among which cross-validation chooses. "auto" goes down from
        the one that keeps no column, for as long as the held-out loss falls.
    n_bins : int or "auto", default "auto"
        The most bins for a number. 1 gives a straight line. "auto" is half the root of the
        number of rows, at most 96, and fewer in a wide table; or half as many under a penalty
        other than `GroupPenalty`, which alone favours smooth curves.
    interactions : "auto", int or list of pairs, default "auto"
        The most pairs of columns to look for, where "auto" is 120 and 0 gives a purely additive
        model. A pair is kept only if held-out rows confirm it. A list, such as
        [("age", "sex")], names the pairs to fit.
    min_pair_gain : float, default 0
        Pairs are kept only if together they add this share to what the columns gain alone.
    cv : "auto", int, splitter or list of splits, default "auto"
        Folds keep the schema's `group` together. "auto" cuts five, and in a large table uses only
        as many as hold 5,000 rows. From 100,000 rows, it may cut them from a sample and scale the
        strength to all rows. With one `alpha`, None fits once, with no pairs or intervals.
    tol : float, default 1e-6
        The largest violation of the optimality conditions, as a share of alpha.
    max_iter : int, default 200
        The most Newton steps at one strength.
    column_weights : dict of str to float, optional
        A column of weight 2 is penalised half as much, and one of weight 0 is left out.
    random_state : int, default 0
        It cuts the folds.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    effects_ : dict of str to DataFrame
        For each column that varies, largest effect first: a row for each level or knot, and last
        for a missing value if there were any. `value` is in the column's own units,
        `effect_<class>` is added to that class's log-odds, and `share` is that of the training rows
        at or nearest to the value. Of two classes, only the second or the schema's `positive_class`
        is given, and ordered classes have one `effect`. `low` and `high` bound a pointwise 95% band
        (`low_<class>` and `high_<class>` with several effects), unless `cv` is None.
        A date's cycles follow it, as "name (month)". A text lists the words that matter
        most, and a vector has no frame. Last come the pairs, as "a × b", with a row for each
        `value_1` of a with each `value_2` of b.
    interactions_ : list of pairs of str
        The columns of each pair, largest effect first.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        What the effects are added to. Each effect has a mean of 0 over the training rows.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The standard deviation of each column's effect, which is 0 for a dropped column. The
        variance of a pair is shared between its columns.
    importances_ : Series
        The same by the name of each feature, largest first.
    thresholds_ : ndarray of shape (n_classes - 1,)
        Only for ordered classes: the score at which each boundary is as likely passed as not.
    alpha_ : float
    n_iter_ : int

    See Also
    --------
    OccurrenceRegressor : The same for a number.
    PenalizedSelector : Chooses columns under the same penalties.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> dose = np.arange(200) / 20
    >>> table = pd.DataFrame({"dose": dose, "ward": ["a", "b"] * 100})
    >>> model = OccurrenceClassifier().fit(table, np.where(abs(dose - 5) < 2, "well", "ill"))
    >>> model.predict(pd.DataFrame({"dose": [1, 5, 9], "ward": "a"})).tolist()
    ['ill', 'well', 'ill']
    >>> model.effects_["dose"].columns.tolist()
    ['value', 'effect_well', 'share', 'low', 'high']
    """

    _task = "classification"
    # The rank of each class, if they are ordered.
    _ranks: IntVector | None = None

    def _as_reported(self, theta: FloatMatrix, outcome: Outcome) -> FloatMatrix:
        self.classes_ = outcome.classes
        self._positive = outcome.positive
        return -theta if outcome.is_binary and outcome.positive == 0 else theta

    def _calibrate(self, training: Training, fitted: Point) -> None:
        self._ranks = None
        self.__dict__.pop("thresholds_", None)
        if isinstance(training.outcome, OrdinalOutcome):
            assert isinstance(fitted, OrdinalPoint)
            table = training.rows.tables.whole()
            shares = table.row_weights() / training.rows.count.total
            loss = CumulativeLogit(training.outcome.row_ranks, fitted.thresholds)
            loss = loss.fitted(self._scores(table)[:, 0], shares)
            self.thresholds_ = loss.thresholds
            self._ranks = training.outcome.ranks

    def _effect_names(self) -> list[str]:
        if self._ranks is not None:
            return ["effect"]
        shown = self.classes_[[self._positive]] if len(self.classes_) == 2 else self.classes_
        return [f"effect_{label}" for label in shown]

    def decision_function(self, X: Any) -> Any:
        """The log-odds of `classes_[1]` or, for more classes, a logit for each.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        scores = self._scores(X)
        if self._ranks is not None:
            by_rank = class_probabilities(scores[:, 0], self.thresholds_)
            return np.log(np.maximum(by_rank[:, self._ranks], np.finfo(float).tiny))
        return scores if len(self.classes_) > 2 else scores[:, 0] * (2 * self._positive - 1)

    def predict_proba(self, X: Any) -> FloatMatrix:
        """Probabilities of shape (n_rows, n_classes), in the order of `classes_`.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.asarray(special.expit(np.column_stack([-scores, scores])))
        return np.asarray(special.softmax(scores, axis=1))

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)]


class OccurrenceRegressor(RegressorMixin, AdditiveModel):
    """Penalised regression with a curve for each number and a value for each level.

    With x_j the centred occurrences of column j, scaled to a total variance of 1, the prediction
    is b + Σ_j x_j·w_j, plus a table for each of a few pairs of columns. The w_j minimise

        mean((y - prediction)²) / 2 + alpha · penalty(w).

    Under the other losses effects multiply: that sum is the log of the prediction, half the
    deviance takes the squared error's place, and b makes the training rows' total come out right.
    With the schema's `exposure`, the model is of the rate, and predicts it times a row's exposure.
    Such a product is capped at twice the largest y, unless it follows a trend in the `time`.

    Curves are piecewise-linear between quantiles, and flat beyond the fitted range.

    Parameters
    ----------
    penalty, alpha, n_bins, interactions, min_pair_gain, cv
        As for `OccurrenceClassifier`.
    loss : {"auto", "squared", "poisson", "tweedie", "gamma"}, default "auto"
        The last three have a log link, and a variance that grows as the mean to the power 1, 1.5
        or 2. "auto" takes Poisson's for the task "count", and the one that suits the held-out
        errors for "amount". For any other y that is never negative, it takes a log link if that
        predicts held-out rows better or, if y is often 0, as well; and it predicts nothing below 0.
        It tries none if `alpha` is given, or if the rows are in batches.
    intervals : bool, default True
        Prepare `predict_interval`. False saves that work.
    tol, max_iter, column_weights, random_state, schema
        As for `OccurrenceClassifier`.

    Attributes
    ----------
    effects_ : dict of str to DataFrame
        As for `OccurrenceClassifier`, with one column `effect`. It is in the target's unit or,
        under a log link, the log of the factor by which the value multiplies the prediction.
    loss_ : str
        The loss that was used.
    interactions_ : list of pairs of str
    intercept_ : ndarray of shape (1,)
    feature_importances_ : ndarray of shape (n_features_in_,)
    importances_ : Series
    alpha_ : float
    n_iter_ : int

    See Also
    --------
    OccurrenceClassifier : The same for classes.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"size": ["small", "large"] * 20})
    >>> model = OccurrenceRegressor().fit(table, [10, 30] * 20)
    >>> model.effects_["size"].round(1)
       value  effect  share   low  high
    0  large    10.0    0.5  10.0  10.0
    1  small   -10.0    0.5 -10.0 -10.0
    """

    _task = "regression"
    # Defaults for model files that were saved before these attributes existed.
    loss = "squared"
    _loss = "squared"
    _has_exposure = False
    _is_count = False
    _log_ceiling = np.inf

    def __init__(
        self,
        penalty: Any = None,
        *,
        loss: str = "auto",
        alpha: Any = "auto",
        n_bins: int | str = "auto",
        interactions: Any = "auto",
        min_pair_gain: float = 0.0,
        cv: Any = "auto",
        intervals: bool = True,
        tol: float = 1e-6,
        max_iter: int = 200,
        column_weights: Mapping[str, float] | None = None,
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        super().__init__(
            penalty,
            alpha=alpha,
            n_bins=n_bins,
            interactions=interactions,
            min_pair_gain=min_pair_gain,
            cv=cv,
            tol=tol,
            max_iter=max_iter,
            column_weights=column_weights,
            random_state=random_state,
            schema=schema,
        )
        self.loss = loss
        self.intervals = intervals

    @property
    def loss_(self) -> str:
        check_is_fitted(self)
        return self._loss

    def _searched(self, training: Training, search: Callable[[Training], Search]) -> Search:
        check_choice("loss", self.loss, LOSSES)
        outcome = training.outcome
        assert outcome is not None
        is_free = given_strengths(self.alpha) is None
        best = searched(self.loss, training, search, is_free=is_free)
        names = {link: name for name, link in LOG_LINKS.items()}
        link = best.path.training.log_link
        self._loss = "squared" if link is None else names[link]
        self._has_exposure = has_exposure(training.rows)
        self._is_count = outcome.task == "count"
        may_guess = self.loss == "auto" and training.rows.count.n_rows >= MIN_ROWS_FOR_RANGE
        is_bounded = outcome.is_nonnegative or link or (may_guess and training.lowest >= 0)
        self._floor = 0.0 if is_bounded else -np.inf
        return best

    def _calibrate(self, training: Training, fitted: Point) -> None:
        self._log_ceiling = np.inf
        if training.log_link is None:
            return
        table = training.rows.tables.whole()
        logs = self._scores(table)[:, 0]
        shift = training.shift_to_total(logs)
        self.intercept_ = self.intercept_ + shift
        if not self._forecasts:
            has_weight = table.row_weights() > 0
            highest = np.log(_CEILING * table.outcome[has_weight].max())
            # No training row is capped, so that their total stays right.
            self._log_ceiling = float(max(highest, logs[has_weight].max() + shift))

    def _exposures(self, table: Table) -> FloatVector:
        if not self._has_exposure:
            return np.ones(table.n_rows)
        return new_exposures(table, self._layout.schema)

    def _explained(self, table: Table) -> tuple[list[str], Any]:
        names, parts = super()._explained(table)
        base = self.intercept_[0]
        changes = parts[:, :-1].sum(1, keepdims=True)
        if self._loss == "squared":
            is_floored = (base + changes < self._floor) & (changes != 0)
            parts[:, :-1] *= np.divide(-base, changes, np.ones_like(changes), where=is_floored)
        else:
            capped = np.minimum(changes, self._log_ceiling - base)
            share = np.divide(capped, changes, np.ones_like(changes), where=capped != changes)
            parts[:, :-1] *= np.exp(base) * special.exprel(capped) * share
            parts[:, -1] = np.exp(base)
        return names, parts * self._exposures(table)[:, None, None]

    def predict(self, X: Any) -> FloatVector:
        """The predicted number of each row, over its own exposure if the model has one.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)
        scores = np.minimum(self._scores(table)[:, 0], self._log_ceiling)
        rates = np.maximum(scores, self._floor) if self._loss == "squared" else np.exp(scores)
        return np.asarray(rates * self._exposures(table))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> FloatMatrix:
        """The lower and upper end of a conformal interval, of shape (n_rows, 2).

        The errors of the rows that cross-validation held out set its width, which is larger for
        rows like those with large errors. With the schema's `group`, it is for a new group's rows.
        It is unbounded if fewer than coverage / (1 - coverage) rows or groups were held out.
        Where no prediction is below 0, no interval is.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        coverage : float, default 0.9
            The share of new rows whose target it should hold.
        """
        table = self._read(X)
        return conformal_intervals(self, self._spread, table, self.predict(table), coverage)


def conformal_intervals(
    model: OccurrenceRegressor,
    spread: Spread | None,
    table: Table,
    predicted: FloatVector,
    coverage: float,
) -> FloatMatrix:
    """The intervals of `spread` around predictions, in the range of the target that `model` saw."""
    check_real("coverage", coverage, 0, 1, above=True)
    if spread is None:
        raise HetmixError(
            "Intervals come from held-out rows, and this model was fitted without any, or by an "
            "older hetmix. Fit it again on rows in memory and on more than one row or group, "
            "without cv=None or intervals=False."
        )
    ends = np.maximum(spread.intervals(model._read(table), predicted, coverage), model._floor)
    if model._is_count:  # a narrow interval between two whole numbers would hold no count
        ends[:, 0] = np.floor(ends[:, 0])
    return ends
