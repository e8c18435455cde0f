"""Long tails: whether a column has one, and caps that keep it from deciding a squared loss."""

from dataclasses import dataclass

import numpy as np

from hetmix._stream import Distribution
from hetmix._utils import FloatVector, warn

# Tukey's "far out": this many interquartile ranges beyond a quartile.
_FENCE = 3
_TAIL_SHARE = 1 / 3
# Wild values lie this many times the range of all the others away from them.
_WILD_RANGES = 10
_MAX_WILD_SHARE = 0.005
_MIN_ROWS = 30
# Beyond either, a column is described by its median and quartiles.
MAX_SKEWNESS = 1
MAX_KURTOSIS = 8


@dataclass(frozen=True)
class Caps:
    low: float
    high: float

    def __call__(self, values: FloatVector) -> FloatVector:
        return np.clip(values, self.low, self.high)


def caps_for_tail(seen: Distribution) -> Caps | None:
    """Tukey's fences, if the values beyond them add a third or more of the variance."""
    if not len(seen.values):
        return None
    lower, upper = seen.quantiles(np.array([0.25, 0.75])).tolist()
    if lower == upper:  # as in amounts that are mostly zero
        others = Distribution(seen.values, seen.weights * (seen.values != lower), 0)
        if not others.total:
            return None
        first, third = others.quantiles(np.array([0.25, 0.75])).tolist()
        lower, upper = min(lower, first), max(upper, third)
    caps = Caps(lower - _FENCE * (upper - lower), upper + _FENCE * (upper - lower))
    spread = Distribution(caps(seen.values), seen.weights, 0).mean_and_sd()[1]
    return caps if 0 < spread < np.sqrt(1 - _TAIL_SHARE) * seen.mean_and_sd()[1] else None


def caps_for_wild(seen: Distribution, n_rows: float) -> Caps | None:
    """The range of the values without the very few that lie far from all others, if any do."""
    if n_rows < _MIN_ROWS:
        return None
    values = seen.values
    share = max(_MAX_WILD_SHARE, 1 / n_rows) * (1 + 1e-9)
    low, high = np.searchsorted(values, seen.quantiles(np.array([share, 1 - share])))
    high = min(high, len(values) - 2) if seen.weights[-1] <= share * seen.total else high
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
    """Whether a mean and an SD would fail to tell where most of the values lie."""
    if len(values) < 3 or values.min() == values.max():
        return False
    scaled = values / np.abs(values).max()
    scores = (scaled - scaled.mean()) / scaled.std()
    return bool(abs(np.mean(scores**3)) > MAX_SKEWNESS or np.mean(scores**4) > MAX_KURTOSIS)
