"""The measures of a predicted risk, where the outcome is a censored time."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._evaluation.measure import Measure, Range, mean_of
from hetmix._evaluation.reading import ScoredRows
from hetmix._evaluation.recalibration import cox_calibration
from hetmix._stats import calibration_groups
from hetmix._table import RiskSets, has_competing
from hetmix._utils import FloatVector


def headline(rows: ScoredRows) -> list[Measure]:
    """Harrell's concordance."""
    outcome = rows.study.outcome
    concordance = partial(outcome.score, rows.predicted)
    return [
        Measure("concordance", concordance, Range.SHARE, rows.n_trials(outcome.values["event"]))
    ]


def details(rows: ScoredRows) -> list[Measure]:
    """The calibration slope, and the observed and predicted risk by the horizon."""
    assert rows.horizon is not None and rows.risks is not None
    y = rows.study.outcome.values
    observed = partial(observed_risk, y, rows.horizon)
    return [
        cox_calibration(RiskSets.of(y), rows.predicted[:, 0], rows.study.weights),
        Measure("observed_risk", observed, Range.SHARE, rows.n_trials(y["time"] >= rows.horizon)),
        mean_of("predicted_risk", rows.risks, Range.SHARE),
    ]


def calibration(rows: ScoredRows) -> pd.DataFrame:
    """The mean predicted risk by the horizon, and the observed one, in groups of equal size."""
    assert rows.horizon is not None and rows.risks is not None
    y = rows.study.outcome.values
    weights = rows.study.weights
    lines = [
        [
            np.average(rows.risks[group], weights=weights[group]),
            observed_risk(y[group], rows.horizon, weights[group]),
            len(group),
        ]
        for group in calibration_groups(rows.risks[:, None])
    ]
    return pd.DataFrame(lines, columns=["predicted_probability", "observed_share", "n_rows"])


def observed_risk(y: Any, horizon: float, weights: FloatVector) -> float:
    """Aalen and Johansen's estimate, which is Kaplan and Meier's if no event competes."""
    endings = y.copy()
    if has_competing(y):
        endings["event"] |= y["competing"]
    sets = RiskSets.of(endings)
    survival_before = np.append(1, np.cumprod(1 - sets.hazards(weights)))[:-1]
    hazards = sets.events(weights * y["event"]) / np.maximum(sets.at_risk(weights), 1e-300)
    return float((survival_before * hazards)[sets.times <= horizon].sum())
