"""A measure as a function of the row weights, and its interval by the grouped jackknife."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import pandas as pd
from scipy import special

from hetmix._evaluation.reading import ScoredRows
from hetmix._table import time_blocks
from hetmix._utils import FloatVector, IntVector

# The units are dealt into at most this many parts, and each measure is computed once without each.
_MAX_PARTS = 200
# Large tables get fewer parts, so that a measure passes over about this many rows in all.
_ROWS_IN_ALL = 1_000_000
# With this many parts, an interval is on average 7% wider than with countless ones.
_MIN_PARTS = 20
# Errors that are close in time are alike, so rows with a time are cut into a few long blocks.
_N_BLOCKS = 10
_CONFIDENCE = 0.95


class Range(Enum):
    """The values that a measure can take, which decide the form of its interval."""

    ANY = auto()  # symmetric
    POSITIVE = auto()  # symmetric in log(x)
    MEAN_LOSS = auto()  # the same, but reaching higher if a few rows hold much of the loss
    ROOT_MEAN_LOSS = auto()  # the root of the interval of its square
    UP_TO_ONE = auto()  # symmetric in log(1 - x)
    SHARE = auto()  # Wilson's


@dataclass(frozen=True)
class Measure:
    """`value` gives the measure under any row weights, or NaN if they do not define it.

    A share is reported times `factor`. If no part changes it, as when it is 0 or 1, its interval
    is that of `n_trials` independent trials.
    """

    name: str
    value: Callable[[FloatVector], float]
    range: Range = Range.ANY
    n_trials: float = 0.0
    factor: float = 1.0


def mean_of(name: str, values: FloatVector, value_range: Range, n_trials: float = 0.0) -> Measure:
    """The measure that is the weighted mean of one value for each row."""
    return Measure(name, lambda weights: weights @ values / weights.sum(), value_range, n_trials)


def with_intervals(measures: Sequence[Measure], rows: ScoredRows) -> pd.DataFrame:
    """Each measure's `estimate`, and the `low` and `high` end of its 95% interval.

    The variance is that of the delete-a-group jackknife (Kott 2001), and the quantile is Student's.
    """
    with np.errstate(all="ignore"):
        estimates = [float(measure.value(rows.study.weights)) for measure in measures]
        replicates = [[measure.value(kept) for measure in measures] for kept in _replicates(rows)]
        by_measure = np.reshape(replicates, (-1, len(measures))).T
        ends = list(map(_interval, measures, estimates, by_measure))
    factors = np.array([[measure.factor] for measure in measures])
    figures = np.column_stack([estimates, ends]) * factors
    names = pd.Index([measure.name for measure in measures], name="measure")
    return pd.DataFrame(figures, names, ["estimate", "low", "high"])


def _replicates(rows: ScoredRows) -> Iterator[FloatVector]:
    """The row weights without each part of the sample in turn."""
    study = rows.study
    weights = study.weights
    n_parts = int(np.clip(_ROWS_IN_ALL // study.n_rows, _MIN_PARTS, _MAX_PARTS))
    if study.table.groups is None and rows.weights_are_counts:
        yield from _without_counted_rows(weights, n_parts)
        return
    parts = _dealt(study.units, n_parts)
    if study.table.times is not None:
        blocks = time_blocks(study.table.times, _N_BLOCKS, study.table.groups)
        parts = blocks if blocks.max() + 1 >= _N_BLOCKS / 2 else parts
    if parts.max() > 0:
        for part in range(parts.max() + 1):
            yield weights * (parts != part)


def _dealt(units: IntVector, n_parts: int) -> IntVector:
    """Each row's part. Classes are not kept in proportion, since their shares vary too."""
    places = np.random.default_rng(0).permutation(units.max() + 1)
    return np.asarray(places[units] % n_parts)


def _without_counted_rows(weights: FloatVector, n_parts: int) -> Iterator[FloatVector]:
    """Replicates where a row stands for several equal ones, each in a random part."""
    random = np.random.default_rng(0)
    counts = np.maximum(weights.round(), 1).astype(np.int64)
    undealt = counts.copy()
    for n_left in range(n_parts, 0, -1):
        dropped = random.binomial(undealt, 1 / n_left)
        undealt -= dropped
        yield weights * (1 - dropped / counts)


def _interval(measure: Measure, estimate: float, replicates: FloatVector) -> tuple[float, float]:
    n_parts = len(replicates)
    if n_parts < 2 or not math.isfinite(estimate):
        return math.nan, math.nan
    if measure.range is Range.ROOT_MEAN_LOSS and estimate > 0:
        squared = replace(measure, range=Range.MEAN_LOSS)
        low, high = _interval(squared, 1.0, (replicates / estimate) ** 2)
        return estimate * math.sqrt(low), estimate * math.sqrt(high)
    quantile = float(special.stdtrit(n_parts - 1, (1 + _CONFIDENCE) / 2))
    error = float(np.sqrt((n_parts - 1) * replicates.var()))
    if measure.range is Range.SHARE:
        return _wilson(min(max(estimate, 0), 1), error, measure.n_trials, quantile)
    reach = quantile * error * np.array([-1, 1])
    if measure.range in (Range.POSITIVE, Range.MEAN_LOSS) and estimate > 0:
        low, high = estimate * np.exp(reach / estimate)
    elif measure.range is Range.UP_TO_ONE and estimate < 1:
        low, high = 1 - (1 - estimate) * np.exp(-reach / (1 - estimate))
    else:
        low, high = estimate + reach
    if measure.range is Range.MEAN_LOSS and error > 0:
        high = max(high, estimate + error * _skewed_quantile(replicates, quantile))
    return low, high


def _skewed_quantile(replicates: FloatVector, quantile: float) -> float:
    """How many standard errors a skewed mean's upper limit lies above it (Hall 1992).

    A sample that lacks the rare large losses has both a low mean and a small standard error. Hall's
    cubic transformation of the t statistic removes that skewness.
    """
    influence = (replicates.mean() - replicates) / replicates.std()
    skewness = float(np.mean(influence**3)) / math.sqrt(len(replicates))
    if skewness < 1e-9:
        return quantile
    return 3 / skewness * (1 - math.cbrt(1 - skewness * (quantile + skewness / 6)))


def _wilson(share: float, error: float, n_trials: float, quantile: float) -> tuple[float, float]:
    """Wilson's interval for as many trials as give this standard error (Kott and Carr 1997)."""
    variance = share * (1 - share)
    is_informative = error > 1e-9 and variance > 1e-12
    size = variance / error**2 if is_informative else n_trials
    if not size > 0:
        return math.nan, math.nan
    pull = quantile**2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * variance + pull**2 / 4) / (1 + pull)
    return max(min(centre - reach, share), 0), min(max(centre + reach, share), 1)
