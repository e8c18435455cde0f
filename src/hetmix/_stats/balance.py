"""How far one column differs between arms: standardised differences, and the classic tests."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # its submodules load on first use, and a table without tests needs none

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix

# The usual rule for the χ² approximation: every expected count is at least 5.
_MIN_EXPECTED = 5
# Random tables in the Monte Carlo test, whose smallest p-value is then 0.0001.
_N_TABLES = 9999


def difference_of_means(mean: float, sd: float, other_mean: float, other_sd: float) -> float:
    """The standardised mean difference, (other_mean - mean) / √((sd² + other_sd²) / 2)."""
    if other_mean == mean:
        return 0.0
    with np.errstate(divide="ignore"):
        return float((other_mean - mean) / (np.hypot(sd, other_sd) / np.sqrt(2)))


def difference_of_shares(shares: FloatVector, others: FloatVector) -> float:
    """Mahalanobis's distance between the levels' shares (Yang and Dalton 2012)."""
    if not len(shares) or np.isnan(shares + others).any():
        return np.nan
    if not shares @ others:
        return np.inf
    covariance = sum(np.diag(p) - np.outer(p, p) for p in (shares, others)) / 2
    difference = others - shares
    return float(np.sqrt(max(difference @ np.linalg.pinv(covariance, 1e-12) @ difference, 0)))


def p_of_numbers(arms: Sequence[FloatVector], is_skewed: bool) -> float:
    """The p-value of Welch's t-test or one-way ANOVA, or of Kruskal-Wallis for skewed data."""
    arms = [values for values in arms if len(values) > 1]
    if len(arms) < 2 or not np.ptp(np.concatenate(arms)):
        return np.nan
    if is_skewed or not any(map(np.ptp, arms)):
        return float(scipy.stats.kruskal(*arms).pvalue)
    if len(arms) == 2:
        return float(scipy.stats.ttest_ind(*arms, equal_var=False).pvalue)
    return float(scipy.stats.f_oneway(*arms).pvalue)


class ChiSquareTest(NamedTuple):
    """Pearson's statistic, its p-value, and the counts that independence would give."""

    statistic: float
    p_value: float
    expected: FloatMatrix


def chi_square_test(counts: IntMatrix, *, with_yates: bool = True) -> ChiSquareTest:
    """The test of independence in a table with no empty line. Yates's correction is for 2 × 2."""
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    df = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    gaps = np.abs(counts - expected)
    if with_yates and df == 1:
        gaps = np.maximum(gaps - 0.5, 0)
    statistic = float((gaps**2 / expected).sum())
    return ChiSquareTest(statistic, float(scipy.special.chdtrc(df, statistic)), expected)


def p_of_counts(counts: IntMatrix) -> float:
    """The p-value of the χ² test of independence in a contingency table.

    If an expected count is small, a 2 × 2 table gets Fisher's exact test, and a larger one a Monte
    Carlo test with fixed margins.
    """
    counts = counts[counts.any(1)][:, counts.any(0)]
    if min(counts.shape) < 2:
        return np.nan
    chi2 = chi_square_test(counts)
    expected = chi2.expected
    if expected.min() >= _MIN_EXPECTED:
        return chi2.p_value
    if counts.shape == (2, 2):
        return float(scipy.stats.fisher_exact(counts).pvalue)
    tables = scipy.stats.random_table(counts.sum(1), counts.sum(0), seed=0).rvs(_N_TABLES)
    statistics = ((tables - expected) ** 2 / expected).sum((1, 2))
    n_as_extreme = (statistics >= chi2.statistic * (1 - 1e-9)).sum()
    return float((1 + n_as_extreme) / (1 + _N_TABLES))
