"""How the target goes with a predictor's main columns, in the target's own units.

A breakdown is what was observed in a few parts of a column. A response is the predictor's partial
dependence on it (Friedman 2001): the mean prediction, were every row to have each value in turn.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.cross_validation import predictions_of
from hetmix._analysis.gauge import Gauge
from hetmix._parse import DAY
from hetmix._space import calendar, vector_owners
from hetmix._table import (
    Column,
    DateGap,
    Layout,
    Study,
    Table,
    has_competing,
    people_by_code,
    with_gaps,
)
from hetmix._utils import (
    MISSING,
    UNSEEN,
    BoolArray,
    FloatMatrix,
    FloatVector,
    IntVector,
    in_threads,
    sampled_positions,
)
from hetmix.plot import as_numbers

# So many columns get a breakdown and a response. The page has room for no more.
_MAX_COLUMNS = 6
# A number is cut at its quintiles, and of other columns the commonest levels are compared.
_QUANTILES = np.array([0.2, 0.4, 0.6, 0.8])
_MAX_LEVELS = 20
# A number's two ends read best, so other parts are compared only if they differ this much more.
_ENDS_PREFERRED = 1.25
# A response is a mean over this many rows, at even steps through the ranked predictions.
_N_ROWS = 500
# A longer table's are ranked in a sample, whose mean is within 0.3% of a standard deviation.
_MAX_RANKED = 100_000
# Fewer rows, but at least so many, bound the cost of a pair's grid and of a competing risk's steps.
_MIN_ROWS = 50
_MAX_CELLS = 200_000
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# How each cycle of a date is read from it, and the names of its steps. Hours are numbers.
_CYCLES = {
    "month": (calendar.month, _MONTHS),
    "weekday": (calendar.weekday, _WEEKDAYS),
    "hour": (calendar.hour, ()),
}


@dataclass(frozen=True)
class Breakdown:
    """The target in the parts of one `column`, which is a main column or a cycle of one.

    `codes` gives each row's part, or -1. `parts` has a line for each, by its code. That has its
    `share` of the rows and either its `level` (a code, or the one number in it) or the numbers that
    it lies `above` and `up_to`; with all three NaN, it holds the blanks. By code and by the gauge's
    label, `observed` has the figures, and `adjusted` the mean response.
    """

    column: Column
    codes: IntVector
    parts: pd.DataFrame
    observed: FloatMatrix
    adjusted: FloatMatrix
    has_whole_numbers: bool

    def comparisons(self) -> Iterator[tuple[float, int, int, int]]:
        """For each two parts and each label: the strength, the higher part, the lower, the label.

        The strength weighs the difference as a t statistic does, so a few odd rows don't win.
        """
        shares = self.parts["share"].to_dict()
        ordinary = self.parts[~self.parts["level"].isin(self.column.doubtful)]
        ordered = ordinary[["level", "above"]].dropna(how="all").index
        ends = (ordered.min(), ordered.max()) if self.column.has_numbers else None
        for first, second in combinations(shares, 2):
            differences = self.observed[first] - self.observed[second]
            precision = (1 / shares[first] + 1 / shares[second]) ** -0.5
            precision *= _ENDS_PREFERRED if (first, second) == ends else 1
            for label in np.flatnonzero(np.abs(differences) > 0):
                higher, lower = (first, second) if differences[label] > 0 else (second, first)
                yield abs(differences[label]) * precision, higher, lower, int(label)


@dataclass(frozen=True)
class Drivers:
    """What a predictor rests on. `study` has all rows with a target, and `overall` their figures.

    `importances` are shares of their sum. `breakdowns` are by main column, the most important
    first; a text or a vector has none, and a date one for each cycle too. `responses` are like the
    predictor's `effects_`, but in the gauge's units, and a column's lines have their `n_people`.
    """

    study: Study
    gauge: Gauge
    overall: FloatVector
    importances: pd.Series
    breakdowns: dict[str, list[Breakdown]]
    responses: dict[str, pd.DataFrame]


def drivers_of(
    model: Any,
    effects: Mapping[str, pd.DataFrame],
    study: Study,
    gauge: Gauge,
    layout: Layout,
    gaps: Sequence[DateGap],
) -> Drivers:
    """`effects` are the model's, as `plot.effect_frames` gives them."""
    importances = _importances(model, layout)
    table = with_gaps(study.table.select(model.features_), gaps)
    typical, predicted = _typical_rows(model, gauge, replace(study, table=table))
    frames = dict(effects)
    columns: dict[str, list[Column]] = {}
    # A penalty may have flattened every effect, and the selected columns still go with the target.
    ranked = importances.index if len(importances) else model.features_
    for name in _main_names(ranked, list(effects), gaps):
        columns[name] = []
        if name in table.data and name in effects and not table.column(name).has_items:
            table, cycles = _with_cycles(table, table.column(name), frames)
            columns[name] = [table.column(name), *cycles]
    study = replace(study, table=table)
    dependence = _PartialDependence(model, gauge, table.take(typical).trimmed(), predicted)

    def describe(pair: tuple[str, Column]) -> tuple[Breakdown, pd.DataFrame | None]:
        name, column = pair
        frame = _commonest(frames[column.name], column)
        response = dependence.of_column(frame, column, is_of_date=columns[name][0].is_date)
        has_effect = frame.filter(regex="^effect").to_numpy().any()
        with_rows = _with_rows(response, table, column) if has_effect else None
        return _breakdown(study, gauge, column, response), with_rows

    responses = {}
    breakdowns: dict[str, list[Breakdown]] = {name: [] for name in columns}
    pairs = [(name, column) for name, of_name in columns.items() for column in of_name]
    described = in_threads(describe, pairs, worth=table.is_large)
    for (name, column), (breakdown, response) in zip(pairs, described, strict=True):
        breakdowns[name].append(breakdown)
        if response is not None:
            responses[column.name] = response
    for name, frame in [item for item in effects.items() if item[1].attrs["columns"]][:1]:
        pair = list(map(table.column, frame.attrs["columns"]))
        if not any(column.is_date or column.has_items for column in pair):
            responses[name] = dependence.of_pair(frame, pair)
    return Drivers(study, gauge, gauge.observed(study), importances, breakdowns, responses)


def _importances(model: Any, layout: Layout) -> pd.Series:
    """The model's importances that are above 0, as shares, with a vector's columns as one."""
    owners = vector_owners(layout)
    sizes = model.importances_.groupby(lambda name: owners.get(name, name), sort=False).max()
    sizes = sizes[sizes > 0].rename_axis("column")
    return pd.Series(sizes / sizes.sum())


def _main_names(ranked: Iterable[str], by_size: list[str], gaps: Sequence[DateGap]) -> list[str]:
    """The most important columns. A gap stands for a date whose own effect is smaller."""
    places = {name: place for place, name in enumerate(by_size)}
    names = []
    for name in ranked:
        terms = [name, *(gap.column.name for gap in gaps if name in gap.dates)]
        names.append(min(terms, key=lambda term: places.get(term, len(places))))
    return list(dict.fromkeys(names))[:_MAX_COLUMNS]


def _typical_rows(model: Any, gauge: Gauge, study: Study) -> tuple[IntVector, FloatMatrix]:
    """Rows whose plain mean stands for the weighted mean of all, and their predicted figures."""
    n_rows = _N_ROWS
    if gauge.kind == "risk" and has_competing(study.outcome.values):
        n_rows = int(np.clip(_MAX_CELLS // study.outcome.values["event"].sum(), _MIN_ROWS, _N_ROWS))
    positions = sampled_positions(study.n_rows, _MAX_RANKED, 0)
    sample = study.take(positions)
    predict = gauge.predicted if gauge.kind == "rate" else predictions_of
    scores = predict(model, sample.table)
    order = np.lexsort((scores.max(1), scores.argmax(1)))
    reached = gauge.sizes(sample)[order].cumsum()
    rows = order[np.searchsorted(reached, (np.arange(n_rows) + 0.5) / n_rows * reached[-1])]
    return positions[rows], gauge.predicted(model, sample.table.take(rows))


def _with_cycles(
    table: Table, date: Column, frames: dict[str, pd.DataFrame]
) -> tuple[Table, list[Column]]:
    """The table with a column for each cycle with an effect. Its frame gets the steps' names."""
    cycles = []
    data = dict(table.data)
    for cycle, (read, levels) in _CYCLES.items():
        name = f"{date.name} ({cycle})"
        if not date.is_date or name not in frames or name in data:
            continue
        steps = np.floor(read(calendar.on_the_clock(table[date.name], calendar.zone_of(date))))
        data[name] = np.where(table.is_missing(date.name), MISSING if levels else np.nan, steps)
        if levels:
            data[name] = data[name].astype(np.int32)
            values = [levels[step - 1] for step in frames[name]["value"]]
            frames[name] = frames[name].assign(value=pd.Series(values, dtype=object))
        cycles.append(Column(name, "ordinal" if levels else "interval", levels))
    return replace(table, columns=(*table.columns, *cycles), data=data), cycles


def _commonest(frame: pd.DataFrame, column: Column) -> pd.DataFrame:
    if not column.has_levels or len(frame) <= _MAX_LEVELS:
        return frame
    return frame.nlargest(_MAX_LEVELS, "share").sort_index().reset_index(drop=True)


def _cells(values: pd.Series, column: Column) -> Any:
    """The values of an effect's frame, as a table holds them."""
    if not column.has_levels:
        return as_numbers(values)
    codes = {str(level): code for code, level in enumerate(column.levels)}
    cells = [MISSING if pd.isna(value) else codes.get(value, UNSEEN) for value in values]
    return np.array(cells, np.int32)


def _lines_of_rows(frame: pd.DataFrame, table: Table, column: Column) -> IntVector:
    """For each row, the frame's line with its level or the nearest number, or -1."""
    places = _cells(frame["value"], column)
    cells = table[column.name]
    if column.has_levels:
        lines = np.full(len(column.levels) + 2, -1)  # the last two are for the negative codes
        lines[places] = np.arange(len(places))
        return np.asarray(lines[cells])
    order = np.argsort(places)[: np.count_nonzero(~np.isnan(places))]
    knots = places[order]
    nearest = order[np.searchsorted(knots[:-1] / 2 + knots[1:] / 2, cells)]
    return np.where(np.isnan(cells), len(places) - 1 if np.isnan(places[-1]) else -1, nearest)


def _at_rows(frame: pd.DataFrame, table: Table, column: Column) -> FloatMatrix:
    """The frame's effects at each row's value, or NaN if it has no line for that."""
    effects = frame.filter(regex="^effect").to_numpy()
    lines = _lines_of_rows(frame, table, column)
    by_row = np.where(lines[:, None] >= 0, effects[lines], np.nan)
    if column.has_numbers:
        places = as_numbers(frame["value"])
        order = np.argsort(places)[: np.count_nonzero(~np.isnan(places))]
        is_known = ~table.is_missing(column.name)
        for label, curve in enumerate(effects[order].T):
            by_row[is_known, label] = np.interp(table[column.name][is_known], places[order], curve)
    return by_row


@dataclass(frozen=True)
class _PartialDependence:
    """The mean prediction for some typical `rows`, whose own figures are `predicted`."""

    model: Any
    gauge: Gauge
    rows: Table
    predicted: FloatMatrix

    def of_column(self, frame: pd.DataFrame, column: Column, *, is_of_date: bool) -> pd.DataFrame:
        """The frame with its effects, and their bands, in the gauge's units."""
        effects = frame.filter(regex="^effect")
        if is_of_date:  # another date would move the trend and every cycle at once
            present = np.nan_to_num(_at_rows(frame, self.rows, column))
            figures = self.gauge.shifted(self.predicted, effects.to_numpy()[:, None] - present)
        else:
            figures = self._with_cells({column.name: _cells(frame["value"], column)})
        response = frame.copy()
        response[effects.columns] = figures.mean(1)
        for end in ("low", "high"):
            ends = frame.filter(regex=f"^{end}")
            if len(ends.columns):
                reaches = ends.to_numpy() - effects.to_numpy()
                response[ends.columns] = self.gauge.shifted(figures, reaches[:, None]).mean(1)
        return response

    def of_pair(self, frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
        """The frame with the mean prediction at each two values."""
        keys = ("value_1", "value_2")
        cells = {c.name: _cells(frame[key], c) for key, c in zip(keys, columns, strict=True)}
        response = frame.copy()
        response[frame.filter(regex="^effect").columns] = self._with_cells(cells).mean(1)
        return response

    def _with_cells(self, cells: Mapping[str, Any]) -> FloatMatrix:
        """The figures of shape (n_cells, n_rows, n_labels), with each cell in every row."""
        n_cells = len(next(iter(cells.values())))
        n_rows = min(self.rows.n_rows, max(_MAX_CELLS // n_cells, _MIN_ROWS))
        rows = (2 * np.arange(n_rows) + 1) * self.rows.n_rows // (2 * n_rows)
        table = self.rows.take(np.tile(rows, n_cells))
        changed = {name: values.repeat(n_rows) for name, values in cells.items()}
        figures = self.gauge.predicted(self.model, replace(table, data={**table.data, **changed}))
        return figures.reshape(n_cells, n_rows, -1)


def _with_rows(response: pd.DataFrame, table: Table, column: Column) -> pd.DataFrame:
    """The response with the share of the rows, and the people, at or nearest to each value."""
    lines = _lines_of_rows(response, table, column)
    weights = table.row_weights()
    totals = np.bincount(lines + 1, weights, len(response) + 1)[1:]
    n_people = people_by_code(table, lines, len(response))
    return response.assign(share=totals / weights.sum(), n_people=n_people)


def _breakdown(study: Study, gauge: Gauge, column: Column, response: pd.DataFrame) -> Breakdown:
    table = study.table
    sizes = gauge.sizes(study)
    adjusted_by_row = _at_rows(response, table, column)
    outcomes = replace(study, table=table.select([]))
    codes = np.full(study.n_rows, -1)
    lines: list[list[float]] = []
    observed = []
    adjusted = []
    for is_inside, bounds in _parts(table, column, response):
        rows = np.flatnonzero(is_inside)
        if sizes[rows].sum() > 0:
            codes[rows] = len(lines)
            lines.append([sizes[rows].sum() / sizes.sum(), *bounds])
            observed.append(gauge.observed(outcomes.take(rows)))
            adjusted.append(np.average(adjusted_by_row[rows], 0, sizes[rows]))
    parts = pd.DataFrame(lines, columns=["share", "level", "above", "up_to"], dtype=float)
    is_whole = column.has_numbers and not np.nan_to_num(table[column.name] % 1).any()
    return Breakdown(column, codes, parts, np.array(observed), np.array(adjusted), is_whole)


def _parts(
    table: Table, column: Column, response: pd.DataFrame
) -> Iterator[tuple[BoolArray, tuple[float, float, float]]]:
    """The rows of each part, with its `level`, `above` and `up_to`.

    Each number that may be a code for a missing value is a part of its own. Blanks come last.
    """
    cells = table[column.name]
    if column.has_levels:
        for code in _cells(response["value"].dropna(), column):
            yield cells == code, (code, np.nan, np.nan)
    else:
        cells = table.ordinary_cells(column)
        cuts = [-np.inf, *_cuts(cells, table.weights, column), np.inf]
        for above, up_to in pairwise(cuts):
            is_inside = (cells > above) & (cells <= up_to)
            inside = cells[is_inside]
            has_one_value = len(inside) > 0 and inside.min() == inside.max()
            bounds = (inside[0], np.nan, np.nan) if has_one_value else (np.nan, above, up_to)
            yield is_inside, bounds
        for number in column.doubtful:
            yield table[column.name] == number, (number, np.nan, np.nan)
    yield table.is_missing(column.name), (np.nan, np.nan, np.nan)


def _cuts(cells: FloatVector, weights: FloatVector | None, column: Column) -> FloatVector:
    """Round numbers near the quintiles, or the ends of days. Equal values stay together."""
    is_known = ~np.isnan(cells)
    if weights is None:
        values, totals = np.unique(cells[is_known], return_counts=True)
    else:
        values, places = np.unique(cells[is_known], return_inverse=True)
        totals = np.bincount(places, weights[is_known])
    if len(values) < 2:
        return values[:0]
    reached = totals.cumsum()
    cuts = values[np.unique(np.abs(reached[:-1, None] / reached[-1] - _QUANTILES).argmin(0))]
    if column.is_date:
        step = 60 if column.is_time_of_day else DAY
        return np.unique((cuts // step + 1) * step - (60 if column.is_time_of_day else 1))
    widths = np.diff([values[0], *cuts, values[-1]])
    room = np.minimum(np.where(widths[:-1] > 0, widths[:-1], np.inf), widths[1:])
    decimals = -np.floor(np.log10(room) - np.log10(2)).astype(int)
    # Rounding up keeps a value that many rows have below its own cut.
    steps = np.ceil(np.round(cuts * 10.0**decimals, 6))
    return np.unique([float(f"{n:.0f}e{-d}") for n, d in zip(steps, decimals, strict=True)])
