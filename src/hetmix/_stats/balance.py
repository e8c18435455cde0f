"""How far one column differs between arms: standardised differences, and the classic tests."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from hetmix._utils import FloatVector, IntMatrix

_MIN_EXPECTED = 5
_N_TABLES = 9999


def difference_of_means(mean: float, sd: float, other_mean: float, other_sd: float) -> float:
    """The other mean less the first, over the root of their mean variance."""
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
    covariance = sum(np.diag(own) - np.outer(own, own) for own in (shares, others)) / 2
    gap = others - shares
    return float(np.sqrt(max(gap @ np.linalg.pinv(covariance, 1e-12) @ gap, 0)))


def p_of_numbers(arms: Sequence[FloatVector], is_skewed: bool) -> float:
    arms = [values for values in arms if len(values) > 1]
    if len(arms) < 2 or not np.ptp(np.concatenate(arms)):
        return np.nan
    if is_skewed or not any(map(np.ptp, arms)):
        return float(stats.kruskal(*arms).pvalue)
    found = stats.ttest_ind(*arms, equal_var=False) if len(arms) == 2 else stats.f_oneway(*arms)
    return float(found.pvalue)


def p_of_counts(counts: IntMatrix) -> float:
    """The χ² test or, if a cell expects few rows, one that holds the margins fixed."""
    counts = counts[counts.any(1)][:, counts.any(0)]
    if min(counts.shape) < 2:
        return np.nan
    found = stats.chi2_contingency(counts)
    if (expected := found.expected_freq).min() >= _MIN_EXPECTED:
        return float(found.pvalue)
    if counts.shape == (2, 2):
        return float(stats.fisher_exact(counts).pvalue)
    drawn = stats.random_table(counts.sum(1), counts.sum(0), seed=0).rvs(_N_TABLES)
    statistics = ((drawn - expected) ** 2 / expected).sum((1, 2))
    return float((1 + (statistics >= found.statistic * (1 - 1e-9)).sum()) / (1 + _N_TABLES))
