"""The ensemble as a classifier, and as a regressor."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from hetmix._table import Outcome, Table
from hetmix._utils import FloatMatrix, FloatVector
from hetmix.ensemble._base import TableEnsemble
from hetmix.linear import (
    FittedScores,
    HeldOut,
    OccurrenceClassifier,
    OccurrenceRegressor,
    Spread,
    conformal_intervals,
)

# The additive model's tolerance. Its scores are averaged with others, so more digits add nothing.
_TOLERANCE = 1e-2


class TableClassifier(ClassifierMixin, TableEnsemble):
    """hetmix's most accurate classifier: an ensemble that needs no tuning.

    With b the log-odds of the classes' shares and s_m those of member m, it predicts

        b + Σ_m w_m (s_m - b),        w_m ≥ 0.

    The members are `OccurrenceClassifier`; boosted trees; a Gaussian process on the rows'
    neighbours, in a metric that it learns; and trees and neighbours again, as corrections to the
    additive model. All are fitted on the same folds, which keep the schema's `group` together and
    follow its `time`. The weights minimise the held-out log loss, which also calibrates the
    probabilities. With fewer than 40 rows or groups, the additive model is used alone.

    **The neighbours are training rows, which the model and its file hold.** Guard them like the
    table, or pass `neighbours=False`.

    Parameters
    ----------
    neighbours : bool, default True
        Use the two members that hold up to 40,000 training rows.
    graph : bool, default True
        Add up to ten features that the graph of the columns' dependence proposes: ratios,
        differences, and numbers less the mean of their category.
    network : bool, default False
        Add `HetMLPClassifier` as a member. It needs PyTorch and takes about five times as long. On
        small tables it adds next to nothing.
    time_limit : float, optional
        This many seconds after `fit` began, stop growing trees and start no further member. The
        additive model, and a member that has started, are finished in any case. A fit that
        reaches it warns.
    random_state : int, default 0
        It cuts the folds, and seeds the members.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    members_ : DataFrame
        A line for each member and last for the ensemble: its `weight`, and its `score` on held-out
        rows, which is the ROC-AUC, or the concordance for ordered classes. Those rows also chose
        the members' settings, so the scores are a little optimistic.
    derived_features_ : list of str
        What the graph proposed, such as "debt / income" or "price within city".
    n_stored_rows_ : int
        The number of training rows that the model holds.

    See Also
    --------
    TableRegressor : The same for a number.
    OccurrenceClassifier : The additive model alone, which can be read in full.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    >>> model = TableClassifier().fit(table, np.where(table.a * table.b > 0, "same", "opposite"))
    >>> model.predict(pd.DataFrame({"a": [1, 1], "b": [1, -1]})).tolist()
    ['same', 'opposite']
    """

    _task = "classification"

    def _new_additive(self, cv: Any, seed: int) -> Any:
        return OccurrenceClassifier(cv=cv, tol=_TOLERANCE, random_state=seed)

    def _take_outcome(self, outcome: Outcome) -> None:
        self.classes_ = outcome.classes
        self._sign = -1 if outcome.is_binary and outcome.positive == 0 else 1

    def _explained(self, table: Table) -> FloatMatrix:
        return self._sign * self._scores(table)

    def _explained_by_member(self, table: Table) -> Any:
        return self._sign * self._member_parts(table)

    def decision_function(self, X: Any) -> Any:
        """The log-odds of `classes_[1]` or, for more classes, a logit for each.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        scores = self._scores(self._read(X))
        return scores if len(self.classes_) > 2 else scores[:, 0]

    def predict_proba(self, X: Any) -> FloatMatrix:
        """Calibrated probabilities of shape (n_rows, n_classes), in the order of `classes_`.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        scores = self._scores(self._read(X))
        return self._link.predictions(scores)

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


class TableRegressor(RegressorMixin, TableEnsemble):
    """hetmix's most accurate regressor: `TableClassifier`'s ensemble, for a number.

    The members' predictions are averaged under the squared error. Where `OccurrenceRegressor` takes
    a log link, as for a count or a price, their logs are averaged under Poisson's loss. With the
    schema's `exposure`, the model is of the rate, and predicts it times a row's exposure.

    **The neighbours are training rows, which the model and its file hold.** Guard them like the
    table, or pass `neighbours=False`.

    Parameters
    ----------
    neighbours, graph, network, time_limit, random_state, schema
        As for `TableClassifier`.

    Attributes
    ----------
    members_ : DataFrame
        As for `TableClassifier`, where the `score` is R².
    derived_features_ : list of str
    n_stored_rows_ : int

    See Also
    --------
    TableClassifier : The same for classes.
    OccurrenceRegressor : The additive model alone, which can be read in full.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> sides = np.random.default_rng(0).uniform(1, 5, size=(300, 2))
    >>> table = pd.DataFrame(sides, columns=["width", "length"])
    >>> model = TableRegressor().fit(table, table.width * table.length)
    >>> model.predict(pd.DataFrame({"width": [2], "length": [3]})).round().tolist()
    [6.0]
    """

    _task = "regression"
    _spread: Spread | None

    def _new_additive(self, cv: Any, seed: int) -> Any:
        return OccurrenceRegressor(cv=cv, intervals=False, tol=_TOLERANCE, random_state=seed)

    def _calibrate(self, held: HeldOut | None, held_out: FloatMatrix | None) -> None:
        # The link's scores are in the units of the additive model's loss.
        if held is not None and held_out is not None:
            scores = held_out[held.rows]
            is_tested = ~np.isnan(scores[:, 0])
            held = replace(held, folds=[FittedScores(scores, held.whole.weights, is_tested * 1.0)])
        self._spread = None if held is None else Spread.of(held, self._additive._floor)

    def _explained(self, table: Table) -> FloatMatrix:
        """The prediction for one unit of exposure."""
        return np.asarray(
            np.maximum(self._link.predictions(self._scores(table)), self._additive._floor)
        )

    def _explained_by_column(self, table: Table) -> Any:
        return super()._explained_by_column(table) * self._additive._exposures(table)[:, None, None]

    def _explained_by_member(self, table: Table) -> Any:
        """The members share the prediction's change from the baseline as they do the score's."""
        parts = self._member_parts(table)
        base = self._link.predictions(parts[:, -1])
        change = parts[:, :-1].sum(1)
        predicted = np.maximum(self._link.predictions(parts.sum(1)), self._additive._floor)
        slopes = np.divide(predicted - base, change, np.zeros_like(base), where=change != 0)
        parts = np.concatenate([parts[:, :-1] * slopes[:, None], base[:, None]], axis=1)
        return parts * self._additive._exposures(table)[:, None, None]

    def predict(self, X: Any) -> FloatVector:
        """The predicted number of each row, over its own exposure if the model has one.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)
        return np.asarray(self._explained(table)[:, 0] * self._additive._exposures(table))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> FloatMatrix:
        """The lower and upper end of a conformal interval, of shape (n_rows, 2).

        It is made as `OccurrenceRegressor`'s is, from the ensemble's own held-out errors.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        coverage : float, default 0.9
            The share of new rows whose target it should hold.
        """
        table = self._read(X)
        predicted = self.predict(table)
        return conformal_intervals(self._additive, self._spread, table, predicted, coverage)
