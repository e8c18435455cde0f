"""Statistics that need no fitted model: tests, intervals and caps."""

from hetmix._stats.balance import (
    difference_of_means,
    difference_of_shares,
    p_of_counts,
    p_of_numbers,
)
from hetmix._stats.binning import quantile_cells
from hetmix._stats.calibration import calibration_groups, calibration_table
from hetmix._stats.contrast import MAX_LOG_RATIO, NORMAL, Contrast, Estimate, holm, p_of_interaction
from hetmix._stats.extremes import (
    MAX_KURTOSIS,
    MAX_SKEWNESS,
    Caps,
    caps_for_tail,
    caps_for_wild,
    is_skewed,
)
from hetmix._stats.proportions import TwoRisks
from hetmix._stats.two_sample import are_grouped, fewest_units, mean_difference, pooled_excess
