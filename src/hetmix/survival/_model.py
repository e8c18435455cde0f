"""Proportional hazards with a curve for each number and a value for each level."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from hetmix._table import (
    CensoredOutcome,
    Outcome,
    RiskSets,
    as_observations,
    censored_times,
    has_competing,
    has_entry,
    read_outcome,
    with_follow_up,
    without_absent_competing,
)
from hetmix._utils import FloatMatrix, FloatVector, HetmixError, silenced, spans, warn
from hetmix.linear import AdditiveModel, Cox

# Incidences are summed over blocks of this many rows times events, which take 16 MiB each.
_CELLS_AT_ONCE = 2**21


class OccurrenceCox(AdditiveModel):
    """Cox's model of a censored time, with a curve for each number and a value for each level.

    With x_j the centred occurrences of column j, a row's hazard is h(t)·exp(Σ_j x_j·w_j). The
    weights minimise

        -log(partial likelihood) / n + alpha · penalty(w),

    with Efron's rule for ties. Curves, pairs and missing values are as in `OccurrenceClassifier`.

    With the schema's `entry`, a row is at risk only after that time. With its `competing`, the
    hazard is cause-specific, and a second model is fitted to the competing event.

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
    _competing: "OccurrenceCox | None" = None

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
            true or yes, or else the schema's `positive_class`. The columns of its `entry` and
            `competing` may stand here or in X.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        rows = self._fit_rows(X, sample_weight, self.column_weights, y=y)
        schema = self._layout.schema
        outcome = read_outcome(with_follow_up(y, X, schema), rows.count.n_rows, schema, self._task)
        if not isinstance(y, Outcome):
            rows, outcome = as_observations(rows, outcome)
        values = outcome.values
        self._fit_hazard(rows, values)
        self._competing = None
        if has_competing(values) and rows.tables.whole().row_weights() @ values["competing"]:
            entries = values["entry"] if has_entry(values) else None
            swapped = censored_times(values["competing"], values["time"], entries, values["event"])
            with silenced():
                self._competing = clone(self)._fit_hazard(rows, swapped)
        return self

    def _fit_hazard(self, rows: Any, values: Any) -> Self:
        super().fit(rows, CensoredOutcome(values))
        table = rows.tables.whole()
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

        With a competing event it is 1 less the cumulative incidence, so a row that has the
        competing event first counts as free. The row's columns are taken to hold from time 0.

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
        if self._competing is not None:
            return 1 - self._incidence(risks, self._competing, X, times)
        return np.exp(-np.outer(risks, self._hazard_by(times)))

    def _hazard_by(self, times: FloatVector) -> FloatVector:
        """The average row's cumulative hazard at each time."""
        return np.asarray(self._hazards[np.searchsorted(self._times, times, "right")])

    def _incidence(
        self, risks: FloatVector, other: "OccurrenceCox", X: Any, times: FloatVector
    ) -> FloatMatrix:
        """The chance of the event by each time, before the event of the `other` model."""
        with silenced():
            other_risks = np.exp(other.predict(X))
        steps = np.diff(self._hazards)
        other_before = other._hazards[np.searchsorted(other._times, self._times)]
        other_steps = other._hazard_by(self._times) - other_before
        n_steps = np.searchsorted(self._times, times, "right")
        incidence = np.zeros((len(risks), len(times)))
        for rows in spans(len(risks), max(_CELLS_AT_ONCE // len(steps), 1)):
            risk = risks[rows, None]
            other_risk = other_risks[rows, None]
            is_free = np.exp(-risk * self._hazards[:-1] - other_risk * other_before)
            # Of those who have either event at a time, each event takes its share of the hazard.
            either = np.maximum(risk * steps + other_risk * other_steps, 1e-300)
            gains = is_free * -np.expm1(-either) * risk * steps / either
            incidence[rows] = np.pad(gains.cumsum(1), ((0, 0), (1, 0)))[:, n_steps]
        return incidence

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
        schema = without_absent_competing(y, X, self._layout.schema)
        outcome = read_outcome(with_follow_up(y, X, schema), len(risks), schema, self._task)
        weights = np.ones(len(risks)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != (len(risks),):
            raise HetmixError(f"sample_weight needs a number for each of the {len(risks):,} rows.")
        return outcome.score(risks, weights)
