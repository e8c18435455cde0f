"""Two risks compared by score tests, which hold for few events or none.

The tests are Miettinen and Nurminen's (1985). Groups and adjustment scale their variance by a
design effect.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hetmix._stats.contrast import MAX_LOG_RATIO, NORMAL, Contrast
from hetmix._stats.two_sample import are_grouped, fewest_units, jackknife_moves
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector

# The design effect is at least min(1, _FEW_EVENTS / the count of the rarer outcome).
_FEW_EVENTS = 10
# The continuity correction applies below this many expected events.
_FEW_EXPECTED = 2

Pair = tuple[float, float]


@dataclass(frozen=True)
class TwoRisks:
    """The sizes and risks of two arms. Every pair is (control, treated).

    `df` is 0 if an arm has too few units for a test. For independent rows without adjustment,
    `covariance` is None. Otherwise it is that of the risks, and `binomial` holds the variances that
    independent rows would have given.
    """

    sizes: Pair
    risks: Pair
    df: float = NORMAL
    covariance: FloatMatrix | None = None
    binomial: Pair = (0.0, 0.0)
    min_design_effect: float = 1.0

    @classmethod
    def of(cls, events: FloatVector, treated: BoolArray, units: IntVector) -> "TwoRisks":
        """The observed risks, with a jackknife covariance if rows share `units`."""
        sizes = np.bincount(treated, minlength=2) * 1.0
        observed = np.bincount(treated, events, 2) / np.where(sizes, sizes, np.nan)
        n_units = fewest_units(treated, units)
        if n_units < 2:
            return cls(_pair(sizes), _pair(observed), 0)
        if not are_grouped(units):
            return cls(_pair(sizes), _pair(observed))
        variances = observed * (1 - observed) / (sizes - 1)
        influence = jackknife_moves(events, treated, units)
        n_rarer = min(events.sum(), len(events) - events.sum())
        # If neither arm varies, assume the worst: a group is worth one row.
        min_design_effect = (
            min(1, _FEW_EVENTS / n_rarer) if variances.any() else sizes.min() / n_units
        )
        return cls(
            _pair(sizes),
            _pair(observed),
            n_units - 1,
            influence.T @ influence,
            _pair(variances),
            float(min_design_effect),
        )

    def difference(self) -> Contrast:
        return self._contrast(self.risks[1] - self.risks[0], self._under_difference, False)

    def ratio(self) -> Contrast:
        return self._contrast(_log_ratio(self.risks[1], self.risks[0]), self._under_ratio, True)

    def odds_ratio(self) -> Contrast:
        p0, p1 = self.risks
        return self._contrast(_log_ratio(p1 * (1 - p0), p0 * (1 - p1)), self._under_odds, True)

    def _contrast(
        self, value: float, restricted_fit: Callable[[float], tuple[Pair, Pair]], is_ratio: bool
    ) -> Contrast:
        """The contrast with the score statistic.

        `restricted_fit(v)` returns the maximum-likelihood risks given that the contrast is v, and
        the contrast's gradient in those risks, up to a factor.
        """
        n_rows = round(sum(self.sizes))

        def statistic(null_value: float) -> float:
            fitted, gradient = restricted_fit(null_value)
            score = 0.0
            variance = 0.0
            design_effect = self._design_effect(gradient)
            for n, observed, risk, slope in zip(
                self.sizes, self.risks, fitted, gradient, strict=True
            ):
                score += slope * _excess(observed, risk, n / design_effect)
                variance += slope**2 * risk * (1 - risk) / n
            variance *= design_effect * n_rows / (n_rows - 1)
            return score / math.sqrt(variance) if variance > 0 else 0.0

        limit = MAX_LOG_RATIO if is_ratio else 1 - 1e-9
        return Contrast(n_rows, value, statistic if self.df else None, self.df, limit, is_ratio)

    def _design_effect(self, gradient: Pair) -> float:
        if self.covariance is None:
            return 1.0
        binomial = float(np.square(gradient) @ self.binomial)
        actual = float(gradient @ self.covariance @ gradient)
        return max(actual / binomial if binomial > 0 else 0, self.min_design_effect)

    def _under_difference(self, d: float) -> tuple[Pair, Pair]:
        n0, n1 = self.sizes
        p0, p1 = self.risks
        n = n0 + n1
        # The control's risk is the middle root of x³ + bx² + cx + e.
        b = ((n1 + 2 * n0) * d - n - n0 * p0 - n1 * p1) / n
        c = ((n0 * d - n - 2 * n0 * p0) * d + n0 * p0 + n1 * p1) / n
        e = n0 * p0 * d * (1 - d) / n
        u = math.sqrt(max(b**2 / 9 - c / 3, 1e-100))
        cosine = min(max((b**3 / 27 - b * c / 6 + e / 2) / u**3, -1), 1)
        risk = 2 * u * math.cos((math.pi + math.acos(cosine)) / 3) - b / 3
        risk = min(max(risk, 0, -d), 1, 1 - d)
        return (risk, risk + d), (-1, 1)

    def _under_ratio(self, log: float) -> tuple[Pair, Pair]:
        n0, n1 = self.sizes
        p0, p1 = self.risks
        ratio = math.exp(log)
        b = ratio * (n1 + n0 * p0) + n0 + n1 * p1
        c = n0 * p0 + n1 * p1
        risk = 2 * c / (b + math.sqrt(max(b**2 - 4 * (n0 + n1) * ratio * c, 0)))
        return (min(risk, 1), min(ratio * risk, 1)), (-ratio, 1)

    def _under_odds(self, log: float) -> tuple[Pair, Pair]:
        n0, n1 = self.sizes
        p0, p1 = self.risks
        ratio = math.exp(log)
        events = n0 * p0 + n1 * p1
        if not 0 < events < n0 + n1:
            return self.risks, (-1, 1)
        # The control's odds are the positive root of ax² + bx - events.
        a = ratio * (n0 + n1 - events)
        b = n0 - events + ratio * (n1 - events)
        root = math.sqrt(b**2 + 4 * a * events)
        odds = 2 * events / (b + root) if b > 0 else (root - b) / (2 * a)
        r0 = odds / (1 + odds)
        r1 = ratio * odds / (1 + ratio * odds)
        return (r0, r1), (-r1 * (1 - r1), r0 * (1 - r0))


def _excess(observed: float, risk: float, n_rows: float) -> float:
    """The observed risk less the fitted one, with a correction for continuity where it matters.

    Where almost no event is expected, the normal tail makes too much of one or two. So up to half
    an event is taken off, and likewise where almost every row is expected to have one.
    """
    expected = n_rows * (risk if observed > risk else 1 - risk)
    correction = max(1 - expected / _FEW_EXPECTED, 0) / 2 / n_rows
    return math.copysign(max(abs(observed - risk) - correction, 0), observed - risk)


def _pair(values: FloatVector) -> Pair:
    return float(values[0]), float(values[1])


def _log_ratio(above: float, below: float) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.log(above) - np.log(below))
