"""Smooth a column's empirical distribution for sampling, while keeping its point masses."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.special import ndtr, ndtri

from hetmix._table import MIN_PEOPLE
from hetmix._utils import FloatVector, IntVector
from hetmix.impute import PossibleValues, nearest
from hetmix.nn._bins import Bins

# The size of the grid on which the quantile function is smoothed.
_N_POINTS = 161
# In a column of at most this many values, a draw of a rare value moves to a shared one.
_FEW_VALUES = 20
# A value that this many people have is always kept.
_CROWD = 30
# The width of the smoothing in normal scores, times the fourth root of the rows.
_WIDTH = 1.6
# Smoothing moves no quantile by much more than its standard error.
_MAX_MOVE = 2.5


@dataclass(frozen=True)
class Smoothing:
    """A column's distribution as a mixture of point masses and a smooth part.

    `kept` is the probability that each of the `values` is drawn as it is, which is high if more
    people share it than its neighbours. Otherwise a rank is drawn between two of `ranks`, and
    mapped through a smooth quantile function: `quantiles` at the normal `scores`.
    """

    values: FloatVector
    kept: FloatVector
    ranks: FloatVector
    scores: FloatVector
    quantiles: FloatVector
    possible: PossibleValues

    @classmethod
    def of(cls, bins: Bins, possible: PossibleValues) -> "Smoothing":
        values = bins.values
        weights = bins.weights
        n_people = bins.n_people
        kept = _chances_to_keep(values, n_people, possible)
        if bins.tails and not np.array_equal(possible.listed, values):
            kept *= n_people >= MIN_PEOPLE
        fresh = weights * (1 - kept)
        if np.count_nonzero(fresh) < 2:
            return cls(
                values, np.ones(len(values)), np.zeros(len(values) + 1), values, values, possible
            )
        n_rows = max(float(n_people.clip(1) @ (1 - kept)), 2.0)
        ranks = np.append(0, np.cumsum(fresh)) / fresh.sum()
        scores, step = np.linspace(-1, 1, _N_POINTS, retstep=True)
        max_score = -ndtri(0.5 / n_rows)
        middles = (ranks[1:] + ranks[:-1]) / 2
        rough = np.interp(ndtr(max_score * scores), middles[fresh > 0], values[fresh > 0])
        width = _WIDTH * n_rows**-0.25 / (max_score * step)
        # Twicing: adding the smoothed residuals removes the bias where the function bends.
        smooth = _smoothed(rough, width)
        smooth += _smoothed(rough - smooth, width)
        # The usual slope nearby bounds the move, so a real gap between two groups stays one.
        slopes = median_filter(
            np.gradient(rough), min(int(3 * width) | 1, _N_POINTS), mode="nearest"
        )
        bound = _MAX_MOVE / np.sqrt(n_rows) * slopes / (max_score * step)
        quantiles = np.sort(rough + (smooth - rough).clip(-bound, bound))
        return cls(values, kept, ranks, max_score * scores, quantiles, possible)

    def drawn(self, positions: IntVector, random: np.random.Generator) -> FloatVector:
        """Draw a smoothed number for each index into `values`."""
        ranks = random.uniform(self.ranks[positions], self.ranks[positions + 1])
        # The outermost values are single people's, so draws stop a little short of them.
        scores = ndtri(ranks.clip(1e-12, 1 - 1e-12))
        inner = self.scores[-1] - random.uniform(0, 0.1, len(positions))
        fresh = self.possible.nearest(
            np.interp(scores.clip(-inner, inner), self.scores, self.quantiles)
        )
        return np.where(
            random.random(len(positions)) < self.kept[positions], self.values[positions], fresh
        )


def without_rare_values(
    drawn: FloatVector, bins: Bins, possible: PossibleValues, random: np.random.Generator
) -> FloatVector:
    """The draws, with those that could point to a person moved inwards.

    Draws beyond the fifth person from either end move to between the fifth and the tenth.

    In a column that keeps to a list of values, one of few people moves to the nearest shared one.
    """
    low, inner_low, inner_high, high = bins.tails
    shares = random.random(len(drawn))
    moved = np.where(
        drawn < low, low + shares * (inner_low - low), high - shares * (high - inner_high)
    )
    drawn = np.where((drawn < low) | (drawn > high), possible.nearest(moved).clip(low, high), drawn)
    shared = bins.values[bins.n_people >= MIN_PEOPLE]
    if (
        np.array_equal(possible.listed, bins.values)
        and len(shared)
        and len(bins.values) <= _FEW_VALUES
    ):
        return np.asarray(shared[nearest(shared, drawn)])
    return drawn


def _chances_to_keep(
    values: FloatVector, n_people: IntVector, possible: PossibleValues
) -> FloatVector:
    """The probability that each value is a point mass, from its count and its neighbours'."""
    if np.array_equal(possible.listed, values):
        return np.ones(len(values))
    step = possible.steps[1] / 10**possible.decimals
    if len(possible.listed) > 1:
        step = np.median(np.diff(possible.listed))
    spacing = median_filter(np.gradient(values), 7, mode="mirror")
    expected = median_filter(n_people, 7, mode="mirror") * step / spacing
    kept = 1 - (0.7 + expected + np.sqrt(expected)) / n_people.clip(1)
    return np.where(n_people >= _CROWD, 1.0, kept.clip(0) * (n_people > 1))


def _smoothed(values: FloatVector, width: float) -> FloatVector:
    """A Gaussian filter that leaves a straight line as it is, up to its ends."""
    padded = np.pad(values, len(values) - 1, "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(padded, width)[len(values) - 1 : 1 - len(values)])
