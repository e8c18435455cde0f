"""Comparisons of two arms, with confidence intervals by test inversion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from hetmix._utils import FloatVector

# Degrees of freedom at which the t distribution is in effect normal.
NORMAL = 1e12
# A log ratio beyond this (a ratio of about 66 million) is treated as infinite.
MAX_LOG_RATIO = 18.0


@dataclass(frozen=True)
class Estimate:
    """A difference or a ratio between two arms, with its interval and two-sided p-value."""

    n_rows: int
    effect: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Contrast:
    """An estimated difference or log ratio, with a test statistic for any null value.

    `statistic(v)` decreases in v, and has a t distribution with `df` degrees of freedom if v is the
    true value. Values lie within `limit` of zero. `value` is NaN if it is not estimable, and
    `statistic` is None if the rows allow no test. `estimator` names the method.
    """

    n_rows: int
    value: float
    statistic: Callable[[float], float] | None = None
    df: float = NORMAL
    limit: float = MAX_LOG_RATIO
    is_ratio: bool = False
    estimator: str = ""

    @classmethod
    def wald(
        cls, n_rows: int, value: float, error: float, df: float, *, is_ratio: bool = False
    ) -> "Contrast":
        """The contrast with Wald's statistic, for a `value` and its standard `error`."""
        error = max(error, 1e-15 * abs(value), 1e-300)
        limit = MAX_LOG_RATIO if is_ratio else abs(value) + 1e4 * error
        return cls(n_rows, value, lambda other: (value - other) / error, df, limit, is_ratio)

    def by(self, estimator: str) -> "Contrast":
        """The same contrast, under the name of its estimator."""
        return replace(self, estimator=estimator)

    def estimate(self, significance: float, n_tests: int = 1) -> Estimate:
        """The effect, confidence interval and p-value, Bonferroni-corrected for `n_tests`."""
        ends = [np.nan, np.nan]
        p_value = np.nan
        if self.statistic is not None:
            critical = -special.stdtrit(self.df, significance / 2 / n_tests)
            ends = [self._end(self.statistic, side, critical) for side in (-1, 1)]
            p_value = min(n_tests * 2 * special.stdtr(self.df, -abs(self.statistic(0.0))), 1.0)
        figures = np.array([self.value, *ends])
        effect, low, high = (np.exp(figures) if self.is_ratio else figures).tolist()
        return Estimate(self.n_rows, effect, low, high, float(p_value))

    @property
    def _centre(self) -> float:
        return float(np.clip(np.nan_to_num(self.value), -self.limit, self.limit))

    def _end(self, statistic: Callable[[float], float], side: int, critical: float) -> float:
        """The lower (`side` -1) or upper (1) confidence limit, where |statistic| = `critical`."""

        def excess(value: float) -> float:
            return -side * statistic(value) - critical

        if excess(side * self.limit) <= 0:
            return side * (np.inf if self.is_ratio else self.limit)
        exact = {"xtol": 1e-14 * self.limit, "maxiter": 500}
        return float(optimize.brentq(excess, self._centre, side * self.limit, **exact))


def p_of_interaction(contrasts: Sequence[Contrast]) -> float:
    """The p-value of the test that all contrasts share one true value.

    The statistic is the minimum, over that value, of the sum of squared normal scores, and is
    referred to χ². For estimates with normal errors it is Cochran's Q.
    """
    tests = [(c.statistic, c) for c in contrasts if c.statistic and not np.isnan(c.value)]
    if len(tests) < 2:
        return np.nan
    low, high = (end(c._centre for _, c in tests) for end in (min, max))

    def sum_of_squares(share: float) -> float:
        value = low + share * (high - low)
        tails = [special.stdtr(c.df, -abs(statistic(value))) for statistic, c in tests]
        return float((special.ndtri(np.maximum(tails, 1e-300)) ** 2).sum())

    # A t statistic's normal score is not convex far out, so the search starts from a grid.
    start = min(np.linspace(0, 1, 9), key=sum_of_squares)
    bracket = max(start - 1 / 8, 0), min(start + 1 / 8, 1)
    minimum = optimize.minimize_scalar(
        sum_of_squares, bounds=bracket, method="bounded", options={"xatol": 1e-4}
    ).fun
    return float(special.chdtrc(len(tests) - 1, min(minimum, sum_of_squares(start))))


def holm(p_values: FloatVector) -> FloatVector:
    """Holm-adjusted p-values. A NaN stays NaN, and does not count as a test."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(corrected, 1))
