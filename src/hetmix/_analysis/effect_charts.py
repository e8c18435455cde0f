"""Draw a fitted model's effects, without rare levels or the extremes of a column."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.privacy import MIN_PEOPLE, has_enough_people, may_be_shown, shown_numbers
from hetmix._report import Axis, Chart, Series
from hetmix._table import Column, Table
from hetmix._utils import FloatMatrix, FloatVector

_MAX_CHARTS = 9
_MAX_LEVELS = 10


def effect_charts(model: Any, table: Table, names: Sequence[str]) -> list[Chart]:
    """A chart for each of the first `names` that has an effect to show, all on one scale."""
    columns, frames = {column.name: column for column in table.columns}, model.effects_
    charts: list[Chart] = []
    for name in (name for name in names if name in frames):
        frame, column = frames[name], columns[name]
        effects = frame.filter(regex="^effect").to_numpy()
        draw = _levels if column.has_levels else _curve
        if len(charts) < _MAX_CHARTS and (chart := draw(table, column, frame, effects)):
            charts.append(chart)
    sizes = [0.0]
    for chart in charts:
        for series in chart.series:
            sizes += [y for _, y in series.line] + [x for x, _ in series.dots]
    scale = Axis(min(sizes), max(sizes))
    return [
        replace(chart, x=scale) if columns[chart.title].has_levels else replace(chart, y=scale)
        for chart in charts
    ]


def _levels(
    table: Table, column: Column, frame: pd.DataFrame, effects: FloatMatrix
) -> Chart | None:
    codes, n_levels = table[column.name], len(column.levels)
    sizes = np.bincount(np.where(codes >= 0, codes, n_levels), minlength=len(frame))[: len(frame)]
    allowed = np.append(may_be_shown(table, column), has_enough_people(table, codes < 0))
    shown = np.argsort(-sizes, kind="stable")
    shown = np.sort(shown[allowed[shown]][:_MAX_LEVELS])
    if len(shown) == 0:
        return None
    if column.is_nominal:
        shown = shown[np.argsort(-effects[shown, 0], kind="stable")]
    names = [str(column.levels[code]) if code < n_levels else "(missing)" for code in shown]
    series = [Series(dots=[(x, -i) for i, x in enumerate(xs)]) for xs in effects[shown].T.tolist()]
    n_hidden = np.count_nonzero(sizes) - len(shown)
    note = f"Rarer levels not shown: {n_hidden:,}." if n_hidden else ""
    y = Axis.of_names(names)
    return Chart(column.name, Axis(0, 0), y, series, ((0, y.low), (0, y.high)), note)


def _curve(table: Table, column: Column, frame: pd.DataFrame, effects: FloatMatrix) -> Chart | None:
    are_missing, known = table.is_missing(column.name), frame["value"].notna().to_numpy()
    if not has_enough_people(table, ~are_missing):
        return None
    low, high = (sign * _near_end(table, sign * table[column.name]) for sign in (1, -1))
    if low >= high:
        return None
    knots = _as_numbers(frame["value"][known])
    xs = np.unique(np.clip([low, *knots, high], low, high)).tolist()
    curves = (np.interp(xs, knots, ys).tolist() for ys in effects[known].T)
    series = [Series(line=list(zip(xs, ys, strict=True))) for ys in curves]
    ticks = None
    if column.is_date:
        places = [0.85 * low + 0.15 * high, 0.15 * low + 0.85 * high]
        ticks = list(zip(places, shown_numbers(column, places), strict=True))
    note = ""
    if has_enough_people(table, are_missing) and not known.all():
        sizes = (f"{x:+z,.{0 if abs(x) >= 100 else 2}f}".replace("-", "−") for x in effects[-1])
        note = f"If missing: {', '.join(sizes)}."
    guide = ((low, 0), (high, 0))
    return Chart(column.name, Axis(low, high, ticks=ticks), Axis(0, 0), series, guide, note)


def _near_end(table: Table, values: FloatVector) -> float:
    """The least value with enough people, and a hundredth of the rows, at or below it."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    people = order if table.groups is None else table.groups[order]
    firsts = np.flatnonzero(~pd.Series(people).duplicated())
    return float(values[order[max(firsts[MIN_PEOPLE - 1], len(order) // 100)]])


def _as_numbers(values: pd.Series) -> Any:
    """Dates and durations as the seconds that the typed table holds."""
    if values.dtype.kind == "M":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp("1970", tz="UTC").as_unit("s")
    return (values.dt.total_seconds() if values.dtype.kind == "m" else values).to_numpy(float)
