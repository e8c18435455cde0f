"""Detect long tails, and winsorise them so that they do not dominate a squared loss."""

from dataclasses import dataclass

import numpy as np

from hetmix._stream import Distribution
from hetmix._utils import FloatVector, warn

# Tukey's "far out": this many interquartile ranges beyond a quartile.
_FENCE = 3
# A tail is capped if capping removes more than this share of the variance.
_TAIL_SHARE = 1 / 3
# A gross outlier is separated from the other values by over this many times their range.
_WILD_RANGES = 10
# At most this share of the rows at each end, or one row, can be gross outliers.
_MAX_WILD_SHARE = 0.005
# With fewer rows, no value is treated as a gross outlier.
_MIN_ROWS = 30
# Above this absolute skewness, a column is described by its median and quartiles.
MAX_SKEWNESS = 1
# The same limit for the kurtosis, which is 3 for a normal distribution.
MAX_KURTOSIS = 8


@dataclass(frozen=True)
class Caps:
    low: float
    high: float

    def __call__(self, values: FloatVector) -> FloatVector:
        return np.clip(values, self.low, self.high)


def caps_for_tail(distribution: Distribution) -> Caps | None:
    """Tukey's fences, if the values beyond them add a third or more of the variance."""
    if not len(distribution.values):
        return None
    lower, upper = distribution.quantiles(np.array([0.25, 0.75])).tolist()
    if lower == upper:  # as in amounts that are mostly zero
        others = Distribution(
            distribution.values, distribution.weights * (distribution.values != lower), 0
        )
        if not others.total:
            return None
        first, third = others.quantiles(np.array([0.25, 0.75])).tolist()
        lower, upper = min(lower, first), max(upper, third)
    caps = Caps(lower - _FENCE * (upper - lower), upper + _FENCE * (upper - lower))
    capped_sd = Distribution(caps(distribution.values), distribution.weights, 0).mean_and_sd()[1]
    sd = distribution.mean_and_sd()[1]
    return caps if 0 < capped_sd < np.sqrt(1 - _TAIL_SHARE) * sd else None


def caps_for_wild(distribution: Distribution, n_rows: float) -> Caps | None:
    """The range of the values without gross outliers, or None if there are none. Warns of any."""
    if n_rows < _MIN_ROWS:
        return None
    values = distribution.values
    share = max(_MAX_WILD_SHARE, 1 / n_rows) * (1 + 1e-9)
    low, high = np.searchsorted(values, distribution.quantiles(np.array([share, 1 - share])))
    if distribution.weights[-1] <= share * distribution.total:
        high = min(high, len(values) - 2)
    if high - low < 2:
        return None

    def is_near(step: float) -> bool:
        return bool(step / _WILD_RANGES <= values[high] - values[low])

    while high + 1 < len(values) and is_near(values[high + 1] - values[high]):
        high += 1
    while low > 0 and is_near(values[low] - values[low - 1]):
        low -= 1
    if high - low + 1 == len(values):
        return None
    warn(
        f"The target has values far from all its others, which run from {values[low]:,.6g} to "
        f"{values[high]:,.6g}. The fit takes them as the nearest of those. Check them for slips."
    )
    return Caps(float(values[low]), float(values[high]))


def is_skewed(values: FloatVector) -> bool:
    """Whether the skewness or kurtosis is too large for a mean and SD to describe the values."""
    if len(values) < 3:
        return False
    low = values.min()
    high = values.max()
    if low == high:
        return False
    # In place, since fresh arrays take longer than the arithmetic.
    deviations = values / max(high, -low)
    deviations -= deviations.mean()
    squares = np.square(deviations)
    variance = squares.mean()
    skewness = np.multiply(deviations, squares, out=deviations).mean() / variance**1.5
    kurtosis = np.square(squares, out=squares).mean() / variance**2
    return bool(abs(skewness) > MAX_SKEWNESS or kurtosis > MAX_KURTOSIS)
