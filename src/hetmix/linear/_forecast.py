"""Carry the effect of time on beyond the last date that a model has seen.

The fitted curve's last value is often an accident of the last weeks, or a season. So the curve is
treated as a time series. A few simple forecasts of it are tried on its own later parts, and
averaged with more weight on those that erred less (Bates and Granger 1969).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from hetmix._space import Block, Space, month_shares
from hetmix._stream import Distribution
from hetmix._table import Table, TrainingData
from hetmix._utils import FloatMatrix, FloatVector
from hetmix.linear._curves import node_values

_YEAR = 365.25 * 86_400
# The curve is read at this many points. Fewer times than `_MIN_TIMES` leave nothing to backtest.
_N_POINTS = 200
_MIN_TIMES = 8
# A candidate's level is the mean over one of these last shares of the history. Its slope is one of
# these shares of the least-squares slope (the damped trend of Gardner and McKenzie 1985).
_WINDOWS = (0.03, 0.1, 0.3, 1.0)
_DAMPINGS = (0.0, 0.5, 1.0)
# The backtests start at these shares of the history, and each looks this far ahead.
_ORIGINS = (0.55, 0.65, 0.75, 0.85)
_AHEAD = 0.15
# A candidate's weight falls with this power of its mean squared error.
_SHARPNESS = 3
# As shares of the history: how soon the forecast takes over, and how long its slope goes on.
_TAKEOVER = 0.005
_REACH = 0.5


@dataclass(frozen=True)
class Forecast:
    """What is added to a `column`'s effect after its `last` fitted value, for each output.

    `shift` moves the level, `slope` is per unit of time, and `seasons` has a line for each month.
    """

    column: str
    last: float
    span: float
    shift: FloatVector
    slope: FloatVector
    seasons: FloatMatrix

    @classmethod
    def of(cls, effect: Block, times: Distribution, is_date: bool) -> "Forecast":
        """`effect` is the column's block of fitted effects, and `times` its training values."""
        knots = node_values(effect)
        first, last = times.values[[0, -1]]
        span = last - first
        cells = np.minimum((times.values - first) / span * _N_POINTS, _N_POINTS - 1).astype(int)
        weights = np.bincount(cells, times.weights)
        points = np.bincount(cells, times.weights * (times.values - first))[weights > 0]
        weights = weights[weights > 0]
        points = first + points / weights

        curve = effect.codebook[: len(knots)]
        trend = np.column_stack([np.interp(points, knots, output) for output in curve.T])
        cycle = np.zeros((12, curve.shape[1]))
        cycle = effect.cycle_steps().get("month", cycle)
        months = month_shares(points) if is_date else np.zeros((len(points), 12))
        # Seasons can be told from the trend only once a backtest has a whole year behind it.
        tests_seasons = is_date and _ORIGINS[-2] * span >= _YEAR
        values = trend + months @ cycle if tests_seasons else trend
        series = _Series((points - first) / span, values, weights / weights.sum(), months)
        level, slope, seasons = series.combined(_YEAR / span if tests_seasons else None)
        seasons = seasons - cycle if tests_seasons else seasons
        return cls(
            effect.column, float(last), float(span), level - curve[-1], slope / span, seasons
        )

    def adjustment(self, table: Table) -> FloatMatrix:
        """For each row and output. It is 0 up to the last fitted value, and for a blank."""
        times = table[self.column]
        later = np.flatnonzero(times > self.last)
        ahead = (times[later] - self.last)[:, None]
        change = self.shift + self.slope * np.minimum(ahead, _REACH * self.span)
        if self.seasons.any():
            change = change + month_shares(times[later]) @ self.seasons
        adjustment = np.zeros((table.n_rows, len(self.shift)))
        adjustment[later] = change * -np.expm1(-ahead / (_TAKEOVER * self.span))
        return adjustment


def forecasts_of(effects: Space, rows: TrainingData) -> tuple[Forecast, ...]:
    """A forecast for each date with an effect, and for the schema's `time` if it is a number."""
    columns = {column.name: column for column in rows.layout.columns}
    forecasts = []
    for block in effects.blocks:
        column = columns.get(block.column)
        if column is None or not block.has_knots or not block.codebook.any():
            continue
        is_date = column.is_date and not column.is_time_of_day
        times = rows.distributions[column.name]
        if (is_date or column.name == rows.layout.schema.time) and len(times.values) >= _MIN_TIMES:
            forecasts.append(Forecast.of(block, times, is_date))
    return tuple(forecasts)


@dataclass(frozen=True)
class _Series:
    """`values` at `places` from 0 to 1, with each point's weight and its shares of the months."""

    places: FloatVector
    values: FloatMatrix
    weights: FloatVector
    months: FloatMatrix

    def combined(self, year: float | None) -> tuple[FloatVector, FloatVector, FloatMatrix]:
        """The level at 1, the slope and the seasons. `year` is its length, if seasons are tried."""
        options = (False,) if year is None else (False, True)
        errors = np.zeros(len(options) * len(_WINDOWS) * len(_DAMPINGS))
        for origin in _ORIGINS:
            is_tested = (self.places > origin) & (self.places <= origin + _AHEAD)
            if origin < (year or 0) or not is_tested.any():
                continue
            ahead = (self.places[is_tested] - origin)[:, None]
            for index, (level, slope, seasons) in enumerate(self._candidates(origin, options)):
                predicted = level + slope * ahead + self.months[is_tested] @ seasons
                errors[index] += self.weights[is_tested] @ (
                    (predicted - self.values[is_tested]) ** 2
                ).sum(1)
        floor = 1e-9 * errors.max() + 1e-300
        shares = ((errors.min() + floor) / (errors + floor)) ** _SHARPNESS
        parts = zip(*self._candidates(1.0, options), strict=True)
        level, slope, seasons = (np.average(part, 0, shares) for part in parts)
        return level, slope, seasons

    def _candidates(
        self, origin: float, options: tuple[bool, ...]
    ) -> Iterator[tuple[FloatVector, FloatVector, FloatMatrix]]:
        """Each forecast's level at `origin`, slope and seasons, from the points up to there."""
        is_known = self.places <= max(origin, self.places[0])
        places = self.places[is_known] - origin
        weights = self.weights[is_known]
        for has_seasons in options:
            months = self.months[is_known] * has_seasons
            design = np.column_stack([np.ones(len(places)), places, months])
            # The ridge settles the constant between the intercept and the months.
            ridge = np.diag([0, 1e-9, *[1e-4] * 12]) * weights.sum()
            weighted = design.T * weights
            solution = np.linalg.solve(weighted @ design + ridge, weighted @ self.values[is_known])
            seasons = solution[2:]
            adjusted = self.values[is_known] - months @ seasons
            for window, damping in product(_WINDOWS, _DAMPINGS):
                is_recent = places >= min(-window * origin, places[-1])
                slope = damping * solution[1]
                levels = adjusted - places[:, None] * slope
                yield np.average(levels[is_recent], 0, weights[is_recent]), slope, seasons
