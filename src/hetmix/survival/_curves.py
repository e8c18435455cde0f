"""Kaplan and Meier's curve, and what is read from it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from hetmix._schema import Schema
from hetmix._stats import are_grouped
from hetmix._table import RiskSets, read_outcome
from hetmix._utils import FloatVector, HetmixError, IntVector, Level, check_real, count


def kaplan_meier(
    y: Any, by: Any = None, *, positive_class: Level | None = None, significance: float = 0.05
) -> pd.DataFrame:
    """The share that is still free of the event, at each time (Kaplan and Meier 1958).

    S(t) = Π (1 - d/n) over the times up to t, at which d of the n rows at risk have the event.
    The interval is Greenwood's on the scale of log(-log S), and takes the rows as independent.

    Parameters
    ----------
    y : record array or frame
        The event and the time, as for `OccurrenceCox`.
    by : array of shape (n_rows,), optional
        A label for each row. Each label gets a curve, and rows without one are left out.
    positive_class : label, optional
        The value that marks the event, unless it is 1, true or yes.
    significance : float, default 0.05
        The share of intervals that may miss.

    Returns
    -------
    DataFrame
        A line for time 0 and for each time in `y`: `group` (with `by`), `time`, `at_risk`,
        `events`, `censored`, `survival`, and its interval `low` to `high`.

    See Also
    --------
    logrank : Tests whether the curves differ.
    hetmix.plot.survival_curves : Draws them, with the numbers at risk.

    Examples
    --------
    >>> y = pd.DataFrame({"died": [1, 0, 1, 1], "months": [2, 3, 5, 8]})
    >>> kaplan_meier(y)[["time", "at_risk", "survival"]]
       time  at_risk  survival
    0   0.0        4     1.000
    1   2.0        4     0.750
    2   3.0        3     0.750
    3   5.0        2     0.375
    4   8.0        1     0.000
    """
    check_real("significance", significance, 0, 0.5, above=True)
    values = read_follow_up(y, positive_class)
    if by is None:
        return curve(values, significance)
    codes, labels = read_labels("by", by, len(values))
    return curves(values, codes, labels, significance)


def read_follow_up(y: Any, positive_class: Level | None) -> Any:
    schema = Schema(positive_class=positive_class)
    n_rows = len(y) if hasattr(y, "__len__") else 0
    return read_outcome(y, n_rows, schema, "survival").values


def read_labels(name: str, labels: Any, n_rows: int) -> tuple[IntVector, list[Any]]:
    """Each row's code, which is -1 if it has no label, and the labels in their order."""
    if isinstance(labels, str) or np.ndim(labels) != 1:
        raise HetmixError(f'{name} takes a label for each row, such as table["arm"].')
    if len(labels) != n_rows:
        raise HetmixError(f"{name} has {count(len(labels), 'value')}, but y has {n_rows:,} rows.")
    own = labels if isinstance(labels, pd.Series | pd.Categorical) else list(labels)
    found = pd.Categorical(own).remove_unused_categories()
    if not len(found.categories):
        raise HetmixError(f"{name} is missing in every row.")
    return found.codes.astype(np.intp), found.categories.tolist()


def curves(
    values: Any,
    codes: IntVector,
    labels: list[Any],
    significance: float,
    units: IntVector | None = None,
    weights: FloatVector | None = None,
) -> pd.DataFrame:
    """The `curve` of each code that occurs, under its label in a first column, `group`.

    Greenwood's interval does not hold for rows that share `units` or have `weights`: they get none.
    """
    frames = []
    for code, label in enumerate(labels):
        if (own := codes == code).any():
            line = curve(values[own], significance, None if weights is None else weights[own])
            if weights is not None or (units is not None and are_grouped(units[own])):
                line[["low", "high"]] = np.nan
            line.insert(0, "group", label)
            frames.append(line)
    return pd.concat(frames, ignore_index=True)


def curve(values: Any, significance: float, weights: FloatVector | None = None) -> pd.DataFrame:
    """Weights move the curve alone: the counts are of rows."""
    times, places = np.unique(np.append(values["time"], 0), return_inverse=True)

    def counted(weights: Any) -> tuple[Any, Any]:
        ended = np.bincount(places[:-1], weights, len(times))
        own = None if weights is None else weights[values["event"]]
        return ended[::-1].cumsum()[::-1], np.bincount(
            places[:-1][values["event"]], own, len(times)
        )

    at_risk, events = counted(None)
    followed, failed = counted(weights)
    survival = np.cumprod(np.clip(1 - failed / np.maximum(followed, 1e-300), 0, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.cumsum(events / at_risk / (at_risk - events))) / np.log(survival)
        power = np.exp(special.ndtri(significance / 2) * np.nan_to_num(error))
        low, high = survival**power, survival ** (1 / power)
    censored = -np.diff(at_risk, append=0) - events
    counts = {"time": times, "at_risk": at_risk, "events": events, "censored": censored}
    return pd.DataFrame({**counts, "survival": survival, "low": low, "high": high})


def median_survival(line: pd.DataFrame) -> dict[str, float]:
    """The first times at which a curve and its interval reach a half. One not reached is inf."""

    def first(name: str) -> float:
        if line[name].isna().any():
            return np.nan
        # An interval has no width once the curve is at 0, which says nothing of its upper end.
        reached = (line[name] <= 0.5 + 1e-12) & ((line["survival"] > 0) | (name != "high"))
        return float(line["time"][reached].min()) if reached.any() else np.inf

    return {"median": first("survival"), "median_low": first("low"), "median_high": first("high")}


def pseudo_times(values: Any, horizon: float) -> FloatVector:
    """Numbers that stand in for each row's time until the horizon, censored or not.

    Their mean is the area under the curve, and their variance Greenwood's: each is that mean plus
    the row's influence on it (Andersen's pseudo-values, by the infinitesimal jackknife).
    """
    sets = RiskSets.of(values)
    ones = np.ones(len(values))
    hazards = sets.hazards(ones)
    starts = np.minimum(np.append(0, sets.times), horizon)
    areas = np.append(1, np.cumprod(1 - hazards)) * np.diff(starts, append=horizon)
    slopes = areas[::-1].cumsum()[::-1][1:] / np.maximum(sets.at_risk(ones) - sets.events(ones), 1)
    influence = sets.accumulated(slopes * hazards) - sets.at_event(slopes)
    return np.asarray(areas.sum() + len(values) * influence)
