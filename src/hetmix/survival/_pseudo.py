"""Andersen's pseudo-values, by the infinitesimal jackknife.

Each is an estimate plus the row's influence on it. So their mean is the estimate, and their
variance is the delta method's: Greenwood's, without a competing event.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hetmix._table import RiskSets, has_competing
from hetmix._utils import FloatVector


def pseudo_times(values: Any, horizon: float, weights: FloatVector | None = None) -> FloatVector:
    """Each row's pseudo-value of the time up to `horizon`, less any that was lost to the event."""
    return horizon - _pseudo_costs(values, lambda times: np.maximum(horizon - times, 0), weights)


def pseudo_incidence(
    values: Any, horizon: float, weights: FloatVector | None = None
) -> FloatVector:
    """Each row's pseudo-value of having had the event by the `horizon`."""
    return _pseudo_costs(values, lambda times: (times <= horizon) * 1.0, weights)


def _pseudo_costs(
    values: Any, cost_of: Callable[[FloatVector], FloatVector], weights: FloatVector | None
) -> FloatVector:
    """Pseudo-values of ∫ cost(t) dF(t), where F is the cumulative incidence."""
    weights = np.ones(len(values)) if weights is None else weights / weights.mean()
    is_event = values["event"]
    either = values.copy()
    if has_competing(values):
        either["event"] |= values["competing"]
    sets = RiskSets.of(either)
    at_risk = np.maximum(sets.at_risk(weights), 1e-300)
    hazard = sets.events(weights * is_event) / at_risk
    either_hazard = np.minimum(sets.hazards(weights), 1)
    before = np.append(1, np.cumprod(1 - either_hazard))[:-1]
    costs = cost_of(sets.times) * before
    parts = costs * hazard
    later = parts[::-1].cumsum()[::-1] - parts

    # An event adds its own cost, and an event of either kind takes the row from all later ones.
    of_event = costs / at_risk
    of_either = later / np.maximum(1 - either_hazard, 1e-12) * (either_hazard < 1 - 1e-12) / at_risk
    observed = sets.at_event(of_event) * is_event - sets.at_event(of_either)
    expected = sets.accumulated(of_event * hazard - of_either * either_hazard)
    return np.asarray(parts.sum() + len(values) * (observed - expected))
