"""The block of a date: a trend over time, and yearly, weekly and daily cycles."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import linalg

from hetmix._parse import DAY, day_start
from hetmix._schema import format_of
from hetmix._space import calendar
from hetmix._space.blocks import NumberBlock, padded
from hetmix._space.code import fixed
from hetmix._space.kernels import add_interpolated
from hetmix._space.sampled import Sampled
from hetmix._table import Column
from hetmix._utils import UNSEEN, FloatMatrix, FloatVector, IntMatrix, IntVector

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# The names of each cycle's knots.
_NAMES = {
    "month": _MONTHS,
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(str(hour) for hour in range(0, 24, 2)),
}
# Each cycle's period, in days.
_DAYS = {"month": 365.25, "weekday": 7, "hour": 1}


@dataclass(frozen=True)
class DateBlock(NumberBlock):
    """A numeric block for the trend, plus periodic `cycles`, each a (name, number of knots).

    After the knots' rows the codebook has an origin, and then a row for each knot of a cycle.
    A date adds its interpolation of those rows, minus the origin.
    """

    cycles: tuple[tuple[str, int], ...]
    zone: str

    needs_rows: ClassVar[bool] = True

    @property
    def n_entries(self) -> int:
        return 3 + 2 * len(self.cycles)

    def locate(self, values: Any, places: IntMatrix, shares: FloatMatrix) -> None:
        super().locate(values, places[:2], shares[:2])
        first = len(self.knots)
        places[2] = first
        shares[2] = -len(self.cycles)
        first += 1
        seconds = calendar.on_the_clock(values, self.zone)
        for entry, (name, size) in zip(range(3, len(places), 2), self.cycles, strict=True):
            position = _positions(name, seconds, size)
            below = position.astype(np.intp)
            wraps = below == size - 1
            places[entry] = first + np.where(wraps, 0, below)
            places[entry + 1] = first + np.where(wraps, below, below + 1)
            shares[entry] = np.where(wraps, position - below, 1 - (position - below))
            shares[entry + 1] = 1 - shares[entry]
            first += size
        is_missing = np.isnan(values)
        last_rows = np.arange(len(self.codebook))[-len(places) :, None]
        places[:, is_missing] = last_rows
        shares[:, is_missing] = last_rows == last_rows[-1]

    def cycle_steps(self) -> dict[str, FloatMatrix]:
        names, sizes = zip(*self.cycles, strict=True)
        return dict(zip(names, np.split(self._steps, np.cumsum(sizes)[:-1]), strict=True))

    @property
    def _steps(self) -> FloatMatrix:
        origin = len(self.knots)
        return np.asarray(self.codebook[origin + 1 : UNSEEN] - self.codebook[origin])

    def _add(self, out: FloatMatrix, start: int, values: Any) -> None:
        super()._add(out, start, values)
        seconds = calendar.on_the_clock(values, self.zone)
        is_missing = np.isnan(values)
        for name, steps in self.cycle_steps().items():
            positions = np.where(is_missing, np.nan, _positions(name, seconds, len(steps)))
            closed = padded(np.vstack([steps, steps[:1]]))
            add_interpolated(out, start, fixed(positions), np.arange(len(steps) + 1.0), closed)

    def decode(self, coordinates: FloatMatrix, *, allow_missing: bool) -> FloatVector:
        """The nearest dates, decoded from the trend after projecting out the cycles."""
        _, singular_values, directions = np.linalg.svd(self._steps)
        tolerance = 1e-9 * np.abs(self.codebook).max(initial=0)
        rank = np.sum(singular_values > tolerance)
        null_space = directions[rank:].T
        trend = self.with_codebook(self.codebook @ null_space)
        return NumberBlock.decode(trend, coordinates @ null_space, allow_missing=allow_missing)

    def parts(self) -> IntVector:
        sizes = [size for _, size in self.cycles]
        n_trend = self.width - sum(sizes) - self.has_missing
        return np.repeat([0, *range(1, len(sizes) + 1), 0], [n_trend, *sizes, self.has_missing])


def with_cycles(trend: NumberBlock, column: Column, data: Sampled, *, coarse: bool) -> NumberBlock:
    """A date's trend with the cycles that its rows show. `coarse` halves their knots."""
    if column.is_time_of_day:
        return _clock_block(column.name, data, 4 if coarse else 2)
    zone = calendar.zone_of(column)
    seconds = calendar.on_the_clock(data.present((column.name,))[column.name], zone)
    names = {
        cycle: knots[:: 2 if coarse and cycle != "weekday" else 1]
        for cycle, knots in _NAMES.items()
        if calendar.shows_cycle(seconds, _DAYS[cycle] * DAY)
    }
    n_trend = trend.width - trend.has_missing
    if not names or len(trend.knots) < 2:
        return trend
    suffixes = [f"_{cycle}={knot}" for cycle, knots in names.items() for knot in knots]
    cycles = np.eye(len(suffixes) + 1, len(suffixes), k=-1)
    codebook = padded(linalg.block_diag(trend.codebook[:UNSEEN, :n_trend], cycles))
    sizes = tuple((cycle, len(knots)) for cycle, knots in names.items())
    all_suffixes = (*trend.suffixes[:n_trend], *suffixes)
    return data.with_missing_values(
        DateBlock(column.name, all_suffixes, codebook, True, False, trend.knots, sizes, zone)
    )


def month_shares(seconds: FloatVector) -> FloatMatrix:
    """Each date's weights on the two months between whose middles it lies: (n_rows, 12)."""
    distances = np.abs(_positions("month", seconds, 12)[:, None] - np.arange(12))
    return np.maximum(1 - np.minimum(distances, 12 - distances), 0)


def _clock_block(name: str, data: Sampled, step: int) -> NumberBlock:
    """A periodic block for a time of day, with a knot every `step` hours and no trend."""
    start = day_start(format_of(data.rows.layout.schema, name)) or 0
    knots = start + 3600.0 * np.arange(0, 25, step)
    n_knots = 24 // step
    suffixes = tuple(f"_hour={hour:.0f}" for hour in calendar.hour(knots[:-1]))
    codebook = padded(np.eye(n_knots)[np.arange(n_knots + 1) % n_knots])
    return data.with_missing_values(NumberBlock(name, suffixes, codebook, False, False, knots))


def _turns(cycle: str, seconds: FloatVector) -> FloatVector:
    """The phase in a cycle, as a fraction of the period from mid-January, Monday or midnight."""
    if cycle == "weekday":
        return calendar.weekday(seconds) / 7
    if cycle == "hour":
        return calendar.hour(seconds) / 24
    # The calendar is slow to read, and many rows share a day.
    codes, distinct = pd.factorize(np.floor(seconds / DAY))
    midnights = distinct * DAY
    days, length = calendar.days_into_month(midnights)
    return np.asarray((calendar.month(midnights) + (days + 0.5) / length - 0.5) / 12)[codes]


def _positions(cycle: str, seconds: FloatVector, n_knots: int) -> FloatVector:
    """The phase in steps between a cycle's knots, from 0 up to `n_knots`, which it excludes."""
    return np.asarray(np.round(_turns(cycle, seconds) * n_knots, 12) % n_knots)
