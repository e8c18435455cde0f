"""The curves of Kaplan and Meier and of Aalen and Johansen, and the median time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from hetmix._parse import in_one_order
from hetmix._schema import Schema
from hetmix._table import (
    are_independent,
    are_spells,
    has_competing,
    has_entry,
    read_outcome,
    until_first_event,
)
from hetmix._utils import (
    BoolArray,
    FloatVector,
    HetmixError,
    IntVector,
    Level,
    check_real,
    count,
    quote,
    warn,
)


@in_one_order
def kaplan_meier(
    y: Any,
    by: Any = None,
    *,
    entry: str | None = None,
    positive_class: Level | None = None,
    significance: float = 0.05,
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
    entry : str, optional
        A third column of `y`: when each row's follow-up starts. It is at risk only after that.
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
    cumulative_incidence : The risk of the event, where another can rule it out.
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
    values = read_follow_up(y, Schema(entry=entry, positive_class=positive_class))
    return _curves_by(values, by, significance)


@in_one_order
def cumulative_incidence(
    y: Any,
    by: Any = None,
    *,
    competing: Level | None = None,
    entry: str | None = None,
    positive_class: Level | None = None,
    significance: float = 0.05,
) -> pd.DataFrame:
    """The share that has had the event by each time, where another event can rule it out.

    F(t) = Σ S(s-) d/n over the times s up to t, where S is the share free of both events, and d of
    the n rows at risk have the event (Aalen and Johansen 1978). One minus Kaplan and Meier's curve
    would be too high. The interval is the delta method's on the scale of log(-log(1 - F)), and
    takes the rows as independent.

    Parameters
    ----------
    y : record array or frame
        The event and the time, as for `OccurrenceCox`, and any columns that are named below.
    by : array of shape (n_rows,), optional
        A label for each row. Each label gets a curve, and rows without one are left out.
    competing : label, optional
        The event column's label for the competing event, or the name of a yes-or-no column of `y`.
        A row that has both events had the one of interest first.
    entry : str, optional
        The column of `y` that says when each row's follow-up starts.
    positive_class : label, optional
        The value that marks the event, unless it is 1, true or yes.
    significance : float, default 0.05
        The share of intervals that may miss.

    Returns
    -------
    DataFrame
        A line for time 0 and for each time in `y`: `group` (with `by`), `time`, `at_risk`,
        `events`, `censored`, `incidence`, and its interval `low` to `high`. With a competing
        event, also its count `competing` and its `competing_incidence`.

    See Also
    --------
    kaplan_meier : The share that is free of an event which nothing rules out.
    hetmix.plot.survival_curves : Draws the curves, with the numbers at risk.

    Examples
    --------
    >>> y = pd.DataFrame({"status": [2, 1, 2, 1], "months": [2, 3, 5, 8]})
    >>> cumulative_incidence(y, competing=2)[["time", "at_risk", "incidence"]]
       time  at_risk  incidence
    0   0.0        4       0.00
    1   2.0        4       0.00
    2   3.0        3       0.25
    3   5.0        2       0.25
    4   8.0        1       0.50
    """
    schema = Schema(entry=entry, competing=competing, positive_class=positive_class)
    return as_incidence(_curves_by(read_follow_up(y, schema), by, significance))


def as_incidence(lines: pd.DataFrame) -> pd.DataFrame:
    """Some `curves` with the share that has had the event in place of the share that has not."""
    turned = lines.assign(
        survival=1 - lines["survival"], low=1 - lines["high"], high=1 - lines["low"]
    )
    return turned.rename(columns={"survival": "incidence"})


def _curves_by(values: Any, by: Any, significance: float) -> pd.DataFrame:
    check_real("significance", significance, 0, 0.5, above=True)
    if by is None:
        line = curve(values, significance)
        _warn_if_cut_short(line, "the curve")
        return line
    codes, labels = read_labels("by", by, len(values))
    return curves(values, codes, labels, significance)


def read_follow_up(y: Any, schema: Schema) -> Any:
    """`y` as `censored_times`."""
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
    """One curve per code that occurs, stacked, with its label in `group`.

    Where rows are a person's spells, the curves are of the first event. The intervals assume
    independent, unweighted people. They are NaN for clusters in `units`, and with `weights`.
    """
    units = np.arange(len(values)) if units is None else units
    is_counted = until_first_event(values, units)
    frames = []
    for code, label in enumerate(labels):
        rows = (codes == code) & is_counted
        if rows.any():
            goes_on = _is_continued(values[rows], units[rows])
            frame = curve(
                values[rows], significance, None if weights is None else weights[rows], goes_on
            )
            if weights is not None or not are_independent(values[rows], units[rows]):
                frame[["low", "high"]] = np.nan
            _warn_if_cut_short(frame, f"the curve {quote(label)}")
            frame.insert(0, "group", label)
            frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def _is_continued(values: Any, units: IntVector) -> BoolArray:
    """Which rows are spells that a later one of the same person follows."""
    is_continued = np.zeros(len(values), bool)
    if has_entry(values) and are_spells(values, units):
        order = np.lexsort((values["event"], values["time"], units))
        is_continued[order[:-1]] = np.diff(units[order]) == 0
    return is_continued


def curve(
    values: Any,
    significance: float,
    weights: FloatVector | None = None,
    is_continued: BoolArray | None = None,
) -> pd.DataFrame:
    """The share that has not had the event: Kaplan and Meier's, or 1 less Aalen and Johansen's.

    `weights` affect the estimate only: the counts are of rows. A row that `is_continued` by another
    is not counted as censored.
    """
    entries = values["entry"] if has_entry(values) else np.zeros(0)
    times = np.unique(np.concatenate([[0], values["time"], entries]))
    ends = np.searchsorted(times, values["time"])
    is_event = values["event"]
    is_competing = values["competing"] if has_competing(values) else np.zeros_like(is_event)

    def counted(weights: FloatVector) -> list[Any]:
        """The total weight at risk, of the events and of the competing events, at each time."""
        changes = np.bincount(ends, weights, len(times))
        if len(entries):
            changes -= np.bincount(
                np.searchsorted(times, entries), weights * (entries > 0), len(times)
            )
        ended = (np.bincount(ends, weights * rows, len(times)) for rows in (is_event, is_competing))
        return [changes[::-1].cumsum()[::-1], *ended]

    at_risk, events, competing = (totals.astype(int) for totals in counted(np.ones(len(values))))
    totals = [at_risk, events, competing] if weights is None else counted(weights)
    hazard, other_hazard = (part / np.maximum(totals[0], 1e-300) for part in totals[1:])
    free_of_both = np.cumprod(np.clip(1 - hazard - other_hazard, 0, 1))
    before = np.append(1, free_of_both[:-1])
    other_incidence = np.cumsum(before * other_hazard)
    survival = np.minimum(free_of_both + other_incidence, 1)
    variance = _variance(survival, before, np.maximum(at_risk, 1), events, competing)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(variance) / (survival * np.log(survival))
        is_inside = (survival > 0) & (events.cumsum() > 0)
        power = np.exp(special.ndtri(significance / 2) * np.where(is_inside, error, 0))
        low, high = survival**power, survival ** (1 / power)

    is_censored = ~(is_event | is_competing)
    is_censored &= True if is_continued is None else ~is_continued
    censored = np.bincount(ends[is_censored], minlength=len(times))
    counts = {"time": times, "at_risk": at_risk, "events": events, "censored": censored}
    frame = pd.DataFrame({**counts, "survival": survival, "low": low, "high": high})
    if has_competing(values):
        frame = frame.assign(competing=competing, competing_incidence=other_incidence)
    return frame


def _warn_if_cut_short(line: pd.DataFrame, name: str) -> None:
    """With late entry, an early risk set of one or two rows can take a curve to its end."""
    n_ended = line.filter(["events", "competing"]).sum(axis=1)
    emptied = line["time"][(n_ended == line["at_risk"]) & (n_ended > 0)].min()
    if emptied < line["time"].iloc[-1]:
        warn(
            f"In {name}, all who had entered by {emptied:g} had had an event, so it ignores those "
            "who entered later. Start it later: keep the rows that end after some time, and raise "
            "their entry to that time."
        )


def _variance(
    survival: FloatVector, before: FloatVector, n: IntVector, events: IntVector, others: IntVector
) -> FloatVector:
    """The delta method's variance (Marubini and Valsecchi 1995), which extends Greenwood's.

    With G the `survival`, S the share free of both events `before` each time, and d all its events,
    it is Σ (G(s) - G(t))² d / (n (n - d)) + S² e (n - e) / n³ - 2 (G(s) - G(t)) S e / n².
    """
    n = n * 1.0
    squares = (events + others) / n / np.maximum(n - events - others, 1)
    crosses = before * events / n**2
    constant = squares * survival**2 - 2 * crosses * survival + before * crosses * (1 - events / n)
    linear = 2 * np.cumsum(crosses - squares * survival)
    variance = np.cumsum(constant) + linear * survival + np.cumsum(squares) * survival**2
    return np.asarray(np.maximum(variance, 0))


def n_followed(line: pd.DataFrame) -> int:
    """The number of people, or of rows, in one curve."""
    return int(line.filter(["events", "censored", "competing"]).to_numpy().sum())


def median_survival(line: pd.DataFrame) -> dict[str, float]:
    """The median survival time and its interval. A bound that is never reached is inf."""

    def first(name: str) -> float:
        if line[name].isna().any():
            return np.nan
        # An interval has no width once the curve is at 0, which says nothing of its upper end.
        reached = (line[name] <= 0.5 + 1e-12) & ((line["survival"] > 0) | (name != "high"))
        return float(line["time"][reached].min()) if reached.any() else np.inf

    return {"median": first("survival"), "median_low": first("low"), "median_high": first("high")}
