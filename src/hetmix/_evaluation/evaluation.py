"""`evaluate`: every measure of a fitted predictor, on rows that have the target."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._evaluation import amounts, censored, classes, numbers, ratings
from hetmix._evaluation.measure import with_intervals
from hetmix._evaluation.reading import (
    COVERAGE,
    ScoredRows,
    check_threshold,
    labelled_rows,
    predictions,
    predicts_target,
    scored_rows,
)
from hetmix._parse import Frame, as_frame, in_one_order
from hetmix._schema import Schema
from hetmix._stats import calibration_groups, calibration_table
from hetmix._table import (
    MIN_PEOPLE,
    Outcome,
    people_by_code,
    with_follow_up,
    without_absent_competing,
)
from hetmix._utils import HetmixError, check_real, quote, warn


@in_one_order
def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    threshold: float | None = None,
    horizon: float | None = None,
) -> pd.Series:
    """Score a fitted predictor on rows that it has not seen, with 95% intervals.

    Which measures it gives depends on the outcome: discrimination, calibration, errors beside
    those of the mean, lift and precision in the top 1, 5 and 10% of the rows, and the coverage of
    the model's own intervals. Rows without a target are left out. It warns of each column that has
    drifted from the training rows.

    The intervals come from a jackknife that keeps the schema's `group` together and honours its
    `weight`, if X has those columns.

    Parameters
    ----------
    model : fitted classifier, regressor or survival model of hetmix
        Such as `Analysis.predictor`, or what `load` gives.
    X : table
        Rows with the columns that `fit` saw.
    y : array of shape (n_rows,), optional
        The target, in the form that `fit` takes. By default, the schema's target in X.
    sample_weight : array of shape (n_rows,), optional
        How much each row counts. By default the schema's `weight` column, if it names one.
    threshold : float, optional
        For two classes, also give the precision and recall of flagging from this probability on.
    horizon : float, optional
        For a censored time, when predicted and observed risks are compared. By default the
        schema's `horizon`, or else about the median time of these rows.

    Returns
    -------
    Series
        Each measure, such as `roc_auc`, followed by the ends of its interval, `roc_auc_low` and
        `roc_auc_high`. A measure that these rows do not define is NaN.

    See Also
    --------
    hetmix.plot.calibration : Draws what was predicted against what happened.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from hetmix.linear import OccurrenceRegressor
    >>> dose, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> X, y = pd.DataFrame({"dose": dose}), 2 * dose + noise
    >>> model = OccurrenceRegressor().fit(X[:1000], y[:1000])
    >>> scores = evaluate(model, X[1000:], y[1000:])
    >>> scores[["r2", "rmse", "rmse_of_mean"]].round(1).tolist()
    [0.8, 1.0, 2.3]
    """
    evaluation = evaluated(model, X, y, sample_weight, threshold=threshold, horizon=horizon)
    for message in evaluation.drift:
        warn(message)
    measures = evaluation.measures
    names = [name + ending for name in measures.index for ending in ("", "_low", "_high")]
    return pd.Series(measures.to_numpy().ravel(), names, name="score")


@dataclass(frozen=True)
class Evaluation:
    """The `measures` of some `rows`, each with `estimate`, `low` and `high`.

    `drift` has a sentence for each way in which a column differs from the training rows.
    """

    rows: ScoredRows
    measures: pd.DataFrame
    drift: list[str]
    threshold: float | None = None


def evaluated(
    model: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    schema: Schema | None = None,
    threshold: float | None = None,
    horizon: float | None = None,
    is_brief: bool = False,
) -> Evaluation:
    """What `evaluate` reports, or only the headline measures. `schema` overrides the model's."""
    rows, drift = predicted_rows(model, X, y, sample_weight, schema, horizon, is_brief=is_brief)
    check_threshold(model, threshold)
    kind = measures_for(rows.study.outcome)
    measures = kind.headline(rows)
    if not is_brief:
        measures += kind.details(rows)
    if threshold is not None:
        measures += classes.at_threshold(rows, threshold)
    return Evaluation(rows, with_intervals(measures, rows), drift, threshold)


def measures_for(outcome: Outcome) -> Any:
    """The module whose `headline` and `details` give the measures of this kind of outcome."""
    if outcome.is_censored:
        return censored
    if outcome.has_classes:
        return ratings if outcome.is_ordinal else classes
    return amounts if outcome.is_nonnegative else numbers


def predicted_rows(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    schema: Schema | None = None,
    horizon: float | None = None,
    *,
    is_brief: bool = False,
) -> tuple[ScoredRows, list[str]]:
    """The rows that have a target, with all that the model predicts of them; and their drift."""
    check_predictor(model)
    check_horizon(model, horizon)
    schema = without_absent_competing(y, X, schema or model.schema_)
    frame = as_frame(X)
    y = _with_target(frame, schema) if y is None else with_follow_up(y, X, schema)
    study, _, drift = labelled_rows(model, frame, y, schema, sample_weight)
    predicted = predictions(model, study.table, study.outcome.classes)
    rows = scored_rows(model, study, predicted, schema)
    if not is_brief and study.outcome.is_censored:
        median = float(f"{np.median(study.outcome.values['time']):.2g}")
        horizon = horizon or schema.horizon or median
        rows = replace(rows, horizon=horizon, risks=risks_by(model, study.table, [horizon])[:, 0])
    elif not is_brief and hasattr(model, "predict_interval"):
        with suppress(HetmixError):  # it was fitted without intervals
            rows = replace(rows, bounds=model.predict_interval(study.table, COVERAGE))
    return rows, drift.warnings()


def risks_by(model: Any, X: Any, horizons: list[float]) -> Any:
    """Each row's chance of the event by each horizon."""
    return 1 - model.predict_survival(X, horizons)


def check_predictor(model: Any) -> None:
    """Raise unless the model can be scored."""
    if not predicts_target(model):
        raise HetmixError(
            "Only a hetmix model that predicts one class, number or censored time for each row "
            f"can be scored, and this is a {type(model).__name__}. Use the predictor from "
            "`analyze`, or a model from `train`."
        )


def check_horizon(model: Any, horizon: float | None) -> None:
    """Raise unless the horizon is None, or a time for a model of a censored time."""
    if horizon is None:
        return
    if not hasattr(model, "predict_survival"):
        raise HetmixError(
            "A horizon takes a model of a censored time, and this one predicts something else. "
            "Leave the horizon out."
        )
    check_real("horizon", horizon, 0, above=True)


def calibration_of(rows: ScoredRows) -> pd.DataFrame:
    """Mean predictions and outcomes in groups of equal size, without groups of too few people."""
    study = rows.study
    if study.outcome.is_censored:
        table = censored.calibration(rows)
    else:
        table = calibration_table(rows.predicted, study.outcome.values, study.weights)
    # With a competing event, the risks need not be in the order of the hazards.
    ordered_by = rows.predicted if rows.risks is None else rows.risks[:, None]
    codes = np.empty(study.n_rows, np.intp)
    for code, group in enumerate(calibration_groups(ordered_by)):
        codes[group] = code
    return table[people_by_code(study.table, codes, len(table)) >= MIN_PEOPLE]


def _with_target(frame: Frame, schema: Schema) -> Frame:
    if schema.target is None:
        raise HetmixError(
            "This model does not know the name of its target. Name it with --target (in Python: "
            "give y)."
        )
    for name in filter(None, (schema.target, schema.event)):
        if name not in frame:
            raise HetmixError(
                f"{frame.title} has no column {quote(name)}, so there is nothing to score against. "
                "If it has another name, give --target or --event (in Python: y)."
            )
    return frame
