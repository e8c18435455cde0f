"""The log-rank test."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from hetmix._parse import in_one_order
from hetmix._schema import Schema
from hetmix._table import RiskSets, are_independent
from hetmix._utils import FloatMatrix, HetmixError, IntVector, Level, listing
from hetmix.survival._curves import read_follow_up, read_labels

# The most labels, which bounds memory: the test holds a vector over all rows for each.
_MAX_CURVES = 200


class LogRank(NamedTuple):
    """The statistic, which is χ² with one degree of freedom fewer than there are curves."""

    statistic: float
    p_value: float


@in_one_order
def logrank(
    y: Any,
    by: Any,
    *,
    group: Any = None,
    entry: str | None = None,
    positive_class: Level | None = None,
) -> LogRank:
    """Test whether survival curves differ (Mantel 1966).

    At each time it compares each curve's events with its share of those at risk.

    Parameters
    ----------
    y : record array or frame
        The event and the time, as for `OccurrenceCox`.
    by : array of shape (n_rows,)
        Each row's arm or other label. Rows without one are left out.
    group : array of shape (n_rows,), optional
        The patient or site whose rows belong together. The variance is then that between groups.
    entry : str, optional
        A third column of `y`: when each row's follow-up starts. It is at risk only after that.
    positive_class : label, optional
        The value that marks the event, unless it is 1, true or yes.

    Returns
    -------
    statistic : float
        It is χ², with one degree of freedom fewer than there are labels.
    p_value : float

    See Also
    --------
    kaplan_meier : The curves.

    Examples
    --------
    >>> import pandas as pd
    >>> y = pd.DataFrame({"died": [1, 1, 1, 1, 1, 0], "months": [1, 2, 3, 4, 5, 6]})
    >>> round(logrank(y, ["old"] * 3 + ["new"] * 3).p_value, 3)
    0.025
    """
    values = read_follow_up(y, Schema(entry=entry, positive_class=positive_class))
    codes, labels = read_labels("by", by, len(values))
    if not 2 <= len(labels) <= _MAX_CURVES:
        raise HetmixError(
            f"by holds {listing(labels)}, but the test takes 2 to {_MAX_CURVES} labels."
        )
    units = np.arange(len(values))
    if group is not None:
        group_codes = read_labels("group", group, len(values))[0]
        units = np.where(group_codes < 0, len(values) + units, group_codes)
    return logrank_of(values[codes >= 0], codes[codes >= 0], units[codes >= 0])


def logrank_of(values: Any, codes: IntVector, units: IntVector) -> LogRank:
    """The log-rank test on parsed arrays. Its variance is robust to clusters and recurrences."""
    sets = RiskSets.of(values)
    ones = np.ones(len(values))
    members = [(codes == code) * 1.0 for code in np.unique(codes)]
    at_risk = sets.at_risk(ones)
    events = sets.events(ones)
    shares = np.array([sets.at_risk(member) / at_risk for member in members])
    excess = np.array([member @ sets.is_event for member in members]) - shares @ events
    spread = shares * events * (at_risk - events) / np.maximum(at_risk - 1, 1)
    variance = np.diag(spread.sum(1)) - spread @ shares.T
    if not are_independent(values, units):
        rows = _score_residuals(sets, np.array(members).T, shares.T)
        sums = np.array([np.bincount(units, column) for column in rows.T])
        variance = sums @ sums.T
    eigenvalues, eigenvectors = np.linalg.eigh(variance)
    kept = eigenvalues > 1e-10 * max(eigenvalues.max(), 1e-3)
    if not kept.any():
        return LogRank(0.0, 1.0)
    statistic = float(((excess @ eigenvectors[:, kept]) ** 2 / eigenvalues[kept]).sum())
    return LogRank(statistic, float(special.chdtrc(kept.sum(), statistic)))


def _score_residuals(sets: RiskSets, X: FloatMatrix, means: FloatMatrix) -> FloatMatrix:
    """Each row's score residual. `means` is the mean of X among those at risk at each time."""
    hazards = sets.hazards(np.ones(len(X)))
    martingale_residuals: FloatMatrix = sets.is_event - sets.accumulated(hazards)
    centres = [sets.accumulated(hazards * mean) - sets.at_event(mean) for mean in means.T]
    return np.asarray(X * martingale_residuals[:, None] + np.array(centres).T)
