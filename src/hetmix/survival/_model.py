"""Proportional hazards with a curve for each number and a value for each level."""

from typing import Any, Self

import numpy as np

from hetmix._table import RiskSets, read_outcome
from hetmix._utils import FloatMatrix, FloatVector, HetmixError, warn
from hetmix.linear import AdditiveModel, Cox


class OccurrenceCox(AdditiveModel):
    """Cox's model of a censored time, with a curve for each number and a value for each level.

    With x_j the centred occurrences of column j, a row's hazard is h(t)·exp(Σ_j x_j·w_j). The
    weights minimise

        -log(partial likelihood) / n + alpha · penalty(w),

    with Efron's rule for ties. Curves, pairs and missing values are as in `OccurrenceClassifier`.

    Parameters
    ----------
    penalty, alpha, n_bins, interactions, min_pair_gain, cv
        As for `OccurrenceClassifier`.
    tol, max_iter, column_weights, random_state, schema
        As for `OccurrenceClassifier`.

    Attributes
    ----------
    effects_ : dict of str to DataFrame
        As for `OccurrenceClassifier`, with one column `effect`, which is added to the log of the
        hazard. The hazard ratio of two values is the exponential of their difference.
    interactions_ : list of pairs of str
    feature_importances_ : ndarray of shape (n_features_in_,)
        The standard deviation of each column's effect, which is 0 for a dropped column.
    alpha_ : float
    n_iter_ : int

    See Also
    --------
    kaplan_meier, logrank : Curves and their test, without a model.
    hetmix.trial.TrialModel : A treatment's hazard ratio, unpenalised and with its interval.

    References
    ----------
    Cox (1972), Regression models and life-tables. Efron (1977), The efficiency of Cox's likelihood
    function for censored data.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> X = pd.DataFrame({"stage": ["early", "late"] * 500})
    >>> years = random.exponential(np.where(X["stage"] == "late", 2, 10))
    >>> y = pd.DataFrame({"died": years < 5, "years": years.clip(max=5)})
    >>> OccurrenceCox().fit(X, y).predict_survival(X[:2], [1, 5]).round(1)
    array([[0.9, 0.6],
           [0.6, 0.1]])
    """

    _task = "survival"
    _result_name = "risk"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the strength, unless `alpha` is one number, and fit all rows at it.

        Parameters
        ----------
        X : table
            The training rows. Columns that are named like those of `y` are left out.
        y : record array or frame
            scikit-survival's record array, or a frame of the event and the time. The event is 1,
            true or yes, or else the schema's `positive_class`.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        rows = self._fit_rows(X, sample_weight, self.column_weights, y=y)
        table = rows.tables.whole()
        outcome = read_outcome(y, table.n_rows, self._layout.schema, self._task)
        super().fit(rows, outcome)
        values = outcome.values
        sets = RiskSets.of(values)
        weights = table.row_weights()
        self._times = sets.times
        self._last_time = float(values["time"][weights > 0].max())
        self._hazards = np.append(0, Cox(sets, weights).hazards(self.predict(table)).cumsum())
        return self

    def predict(self, X: Any) -> FloatVector:
        """Each row's risk: the log of its hazard over an average row's. Higher means sooner.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        return self._scores(X)[:, 0]

    def predict_survival(self, X: Any, times: Any) -> FloatMatrix:
        """The chance of being free of the event after each time, of shape (n_rows, n_times).

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        times : float or array of shape (n_times,)
            In the unit of the training times, which is days for time spans. Beyond the last of
            those the curves stay flat, with a warning.
        """
        risks = np.exp(self.predict(X))
        times = np.atleast_1d(times)
        if times.ndim > 1 or times.dtype.kind not in "iuf" or not (times >= 0).all():
            raise HetmixError("times must be a number or a list of numbers, each at least 0.")
        if (times > self._last_time).any():
            warn(
                f"No training row was followed beyond {self._last_time:g}, so later times get the "
                "survival at that time, which is too high."
            )
        return np.exp(-np.outer(risks, self._hazards[np.searchsorted(self._times, times, "right")]))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance: how often the row whose event comes first has the higher risk.

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        y : record array or frame
            The event and the time, in the form that `fit` takes.
        sample_weight : array of shape (n_rows,), optional
            A pair of rows counts as the product of their weights.
        """
        risks = self._scores(X)
        outcome = read_outcome(y, len(risks), self._layout.schema, self._task)
        weights = np.ones(len(risks)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != (len(risks),):
            raise HetmixError(f"sample_weight needs a number for each of the {len(risks):,} rows.")
        return outcome.score(risks, weights)
