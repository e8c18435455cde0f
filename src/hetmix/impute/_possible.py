"""The values that a column can take: its rounding, its range, its spike at zero, its days."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hetmix._parse import DAY
from hetmix._space import calendar
from hetmix._stream import Distribution
from hetmix._table import Column
from hetmix._utils import FloatVector, IntVector

# A memory bound: the longest range of dates whose days are listed.
_MAX_DAYS = 200_000
# The most decimal places at which a rounding is sought.
_MAX_DECIMALS = 8
# A column keeps to the values that it has if they are no more than these, and nearly all recur.
_FEW_VALUES = 20
# A rounding holds if this share of the values follow it.
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class PossibleValues:
    """A column's possible values: those `listed` or, if none are, a grid from `low` to `high`.

    `steps` is an origin and a stride, both in units of the last of `decimals`; a stride of 0 is no
    rounding. If the decimals take few forms, as twelfths and prices do, `endings` has them in those
    units. `spike` holds 0 between its nearest neighbours, if many rows are exactly 0.
    """

    low: float
    high: float
    listed: FloatVector = field(default_factory=lambda: np.empty(0))
    decimals: int = 0
    steps: tuple[float, float] = (0.0, 0.0)
    spike: FloatVector = field(default_factory=lambda: np.empty(0))
    endings: FloatVector = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, column: Column, values: FloatVector, *, only_seen: bool) -> "PossibleValues":
        """Infer the possible values from the observed ones, which for levels are codes."""
        distinct, counts = np.unique(values, return_counts=True)
        low = float(distinct[0])
        high = float(distinct[-1])
        recur = np.count_nonzero(counts == 1) <= 0.02 * len(values)
        if column.has_levels or (len(distinct) <= _FEW_VALUES and recur) or low == high:
            return cls(low, high, distinct)
        spike = _spike(distinct, counts)
        if only_seen:
            return cls(low, high, distinct, spike=spike)
        if column.is_date and len(days := _days(distinct, calendar.zone_of(column))):
            return cls(low, high, days)
        # The commonest value says nothing of how the others are rounded.
        counts[counts.argmax()] = 1
        tolerance = 2e-7 if "32" in column.dtype and "loat" in column.dtype else 1e-13
        decimals, steps = _rounding(distinct, counts, tolerance)
        endings = _endings(distinct, 10.0**decimals, steps[1])
        return cls(low, high, np.empty(0), decimals, steps, spike, endings)

    def nearest(self, values: FloatVector) -> FloatVector:
        """The possible value that is nearest to each. NaN stays."""
        if len(self.listed):
            return np.where(np.isnan(values), np.nan, self.listed[nearest(self.listed, values)])
        values = np.clip(values, self.low, self.high)
        origin, stride = self.steps
        if stride:
            unit = 10.0**self.decimals
            if len(self.endings):
                whole, rest = np.divmod(values * unit, unit)
                near = np.concatenate([self.endings + turn * unit for turn in (-1, 0, 1)])
                values = (whole * unit + near[nearest(near, rest)]) / unit
            else:
                values = (origin + stride * np.round((values * unit - origin) / stride)) / unit
            values = np.clip(values, self.low, self.high) + 0.0
        if len(self.spike):
            in_gap = (self.spike[0] < values) & (values < self.spike[-1])
            values = np.where(in_gap, self.spike[nearest(self.spike, values)], values)
        return values

    def rounded(self, values: FloatVector) -> FloatVector:
        """The nearest possible values, except that a grid goes on beyond its range."""
        return replace(self, low=-np.inf, high=np.inf).nearest(values)

    def tidied(self, values: FloatVector) -> FloatVector:
        """The values without floating-point error: each snaps to a very close possible one."""
        snapped = self.nearest(values)
        return np.where(np.abs(snapped - values) <= 1e-9 * (self.high - self.low), snapped, values)

    def stepped(self, values: FloatVector, n_steps: int) -> FloatVector:
        """The possible values this many steps above these. Unrounded ones do not move."""
        if len(self.listed):
            places = (nearest(self.listed, values) + n_steps).clip(0, len(self.listed) - 1)
            return np.asarray(self.listed[places])
        return self.nearest(values + n_steps * self.steps[1] / 10**self.decimals)

    def best_guess(self, means: FloatVector, zero_chances: FloatVector) -> FloatVector:
        """The mean, unless the spike is likelier than not."""
        return self.nearest(np.where((zero_chances > 0.5) & bool(len(self.spike)), 0.0, means))


def nearest(points: FloatVector, values: FloatVector) -> IntVector:
    """The position of each value's nearest among increasing points."""
    return np.searchsorted(points[:-1] / 2 + points[1:] / 2, values)


def _spike(distinct: FloatVector, counts: IntVector) -> FloatVector:
    """Zero and its neighbouring values if the column is zero-inflated, or else an empty array."""
    index = Distribution(distinct, counts * 1.0, 0).spike(min_ratio=3, min_weight=5)
    if index is None or distinct[index] != 0:
        return np.empty(0)
    return distinct[max(index - 1, 0) : index + 2]


def _rounding(
    distinct: FloatVector, counts: IntVector, tolerance: float
) -> tuple[int, tuple[float, float]]:
    """The decimal places, and the (origin, stride) of the grid that nearly all values lie on."""
    for decimals in range(_MAX_DECIMALS + 1):
        if np.abs(distinct).max() >= 2**53 / 10**decimals:
            break
        scaled = distinct * 10.0**decimals
        fits = np.abs(scaled - scaled.round()) <= tolerance * np.abs(scaled)
        if np.average(fits, weights=counts) >= _NEARLY_ALL:
            whole = scaled[fits].round().astype(np.int64)
            # A few values may share a divisor by chance.
            stride = np.gcd.reduce(whole - whole[0]) if len(whole) >= 10 else 1
            return decimals, (float(whole[0]), float(max(stride, 1)))
    return 0, (0.0, 0.0)


def _endings(distinct: FloatVector, unit: float, stride: float) -> FloatVector:
    """The fractional parts that occur, if they are few and recur, or else an empty array."""
    endings, counts = np.unique((distinct * unit).round() % unit, return_counts=True)
    is_complete = np.count_nonzero(counts == 1) <= 0.1 * len(distinct)
    return endings if is_complete and 0 < stride * len(endings) <= unit / 2 else np.empty(0)


def _days(distinct: FloatVector, zone: str) -> FloatVector:
    """For dates without a time: the days in their range that keep to their calendar."""
    local = calendar.on_the_clock(distinct, zone)
    if np.ptp(local % DAY) > 0 or np.ptp(local) > _MAX_DAYS * DAY:
        return np.empty(0)
    observed, days = (
        pd.DatetimeIndex(seconds.astype("datetime64[s]"))
        for seconds in (local.astype(np.int64), np.arange(int(local[0]), int(local[-1]) + 1, DAY))
    )
    for part in ("is_month_end", "day", "month", "day_of_week"):
        is_like = np.isin(getattr(days, part), getattr(observed, part))
        if is_like.mean() ** len(observed) < 1e-4:
            days = days[is_like]
    if zone:
        days = days.tz_localize(zone, np.ones(len(days), bool), "shift_forward")
    return np.asarray(days.as_unit("s").asi8, np.float64)
