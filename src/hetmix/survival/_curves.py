"""The Kaplan-Meier curve, median survival, and pseudo-values of the restricted mean."""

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
    """`y` as a record array with the fields "event" and "time"."""
    schema = Schema(positive_class=positive_class)
    n_rows = len(y) if hasattr(y, "__len__") else 0
    return read_outcome(y, n_rows, schema, "survival").values


def read_labels(name: str, labels: Any, n_rows: int) -> tuple[IntVector, list[Any]]:
    """Each row's code, which is -1 if it has no label, and the labels in their order."""
    if isinstance(labels, str) or np.ndim(labels) != 1:
        raise HetmixError(f'{name} takes a label for each row, such as table["arm"].')
    if len(labels) != n_rows:
        raise HetmixError(f"{name} has {count(len(labels), 'value')}, but y has {n_rows:,} rows.")
    values = labels if isinstance(labels, pd.Series | pd.Categorical) else list(labels)
    categorical = pd.Categorical(values).remove_unused_categories()
    if not len(categorical.categories):
        raise HetmixError(f"{name} is missing in every row.")
    return categorical.codes.astype(np.intp), categorical.categories.tolist()


def curves(
    values: Any,
    codes: IntVector,
    labels: list[Any],
    significance: float,
    units: IntVector | None = None,
    weights: FloatVector | None = None,
) -> pd.DataFrame:
    """One Kaplan-Meier curve per code that occurs, stacked, with its label in `group`.

    Greenwood's interval assumes independent, unweighted rows. It is NaN for rows that share `units`
    or have `weights`.
    """
    frames = []
    for code, label in enumerate(labels):
        in_group = codes == code
        if in_group.any():
            group_weights = None if weights is None else weights[in_group]
            frame = curve(values[in_group], significance, group_weights)
            if weights is not None or (units is not None and are_grouped(units[in_group])):
                frame[["low", "high"]] = np.nan
            frame.insert(0, "group", label)
            frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def curve(values: Any, significance: float, weights: FloatVector | None = None) -> pd.DataFrame:
    """One Kaplan-Meier curve. `weights` affect the estimate only: the counts are of rows."""
    times, places = np.unique(np.append(values["time"], 0), return_inverse=True)

    def counted(weights: Any) -> tuple[Any, Any]:
        """The total weight at risk, and that of the events, at each time."""
        ended = np.bincount(places[:-1], weights, len(times))
        is_event = values["event"]
        event_weights = None if weights is None else weights[is_event]
        event_totals = np.bincount(places[:-1][is_event], event_weights, len(times))
        return ended[::-1].cumsum()[::-1], event_totals

    at_risk, events = counted(None)
    weight_at_risk, weight_of_events = counted(weights)
    survival = np.cumprod(np.clip(1 - weight_of_events / np.maximum(weight_at_risk, 1e-300), 0, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.cumsum(events / at_risk / (at_risk - events))) / np.log(survival)
        power = np.exp(special.ndtri(significance / 2) * np.nan_to_num(error))
        low, high = survival**power, survival ** (1 / power)
    censored = -np.diff(at_risk, append=0) - events
    counts = {"time": times, "at_risk": at_risk, "events": events, "censored": censored}
    return pd.DataFrame({**counts, "survival": survival, "low": low, "high": high})


def median_survival(line: pd.DataFrame) -> dict[str, float]:
    """The median survival time and its interval. A bound that is never reached is inf."""

    def first(name: str) -> float:
        if line[name].isna().any():
            return np.nan
        # An interval has no width once the curve is at 0, which says nothing of its upper end.
        reached = (line[name] <= 0.5 + 1e-12) & ((line["survival"] > 0) | (name != "high"))
        return float(line["time"][reached].min()) if reached.any() else np.inf

    return {"median": first("survival"), "median_low": first("low"), "median_high": first("high")}


def pseudo_times(values: Any, horizon: float) -> FloatVector:
    """Andersen's pseudo-values of the survival time restricted to `horizon`, one for each row.

    Each is the area under the Kaplan-Meier curve plus the row's influence on it, by the
    infinitesimal jackknife. So their mean is that area, and their variance is Greenwood's.
    """
    sets = RiskSets.of(values)
    ones = np.ones(len(values))
    hazards = sets.hazards(ones)
    starts = np.minimum(np.append(0, sets.times), horizon)
    areas = np.append(1, np.cumprod(1 - hazards)) * np.diff(starts, append=horizon)
    areas_after = areas[::-1].cumsum()[::-1][1:]
    n_survivors = sets.at_risk(ones) - sets.events(ones)
    slopes = areas_after / np.maximum(n_survivors, 1)
    influence = sets.accumulated(slopes * hazards) - sets.at_event(slopes)
    return np.asarray(areas.sum() + len(values) * influence)
