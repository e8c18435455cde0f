"""How far one column differs between arms: standardised differences, and the classic tests."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from hetmix._utils import FloatVector, IntMatrix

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
        return float(stats.kruskal(*arms).pvalue)
    result = stats.ttest_ind(*arms, equal_var=False) if len(arms) == 2 else stats.f_oneway(*arms)
    return float(result.pvalue)


def p_of_counts(counts: IntMatrix) -> float:
    """The p-value of the χ² test of independence in a contingency table.

    If an expected count is small, a 2 × 2 table gets Fisher's exact test, and a larger one a Monte
    Carlo test with fixed margins.
    """
    counts = counts[counts.any(1)][:, counts.any(0)]
    if min(counts.shape) < 2:
        return np.nan
    chi2 = stats.chi2_contingency(counts)
    expected = chi2.expected_freq
    if expected.min() >= _MIN_EXPECTED:
        return float(chi2.pvalue)
    if counts.shape == (2, 2):
        return float(stats.fisher_exact(counts).pvalue)
    tables = stats.random_table(counts.sum(1), counts.sum(0), seed=0).rvs(_N_TABLES)
    statistics = ((tables - expected) ** 2 / expected).sum((1, 2))
    n_as_extreme = (statistics >= chi2.statistic * (1 - 1e-9)).sum()
    return float((1 + n_as_extreme) / (1 + _N_TABLES))
