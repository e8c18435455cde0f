"""Statistics that need no fitted model: tests, intervals and caps."""

from hetmix._stats.balance import (
    difference_of_means,
    difference_of_shares,
    p_of_counts,
    p_of_numbers,
)
from hetmix._stats.binning import quantile_cells
from hetmix._stats.contrast import MAX_LOG_RATIO, NORMAL, Contrast, Estimate, holm, p_of_interaction
from hetmix._stats.extremes import Caps, caps_for_tail, caps_for_wild
from hetmix._stats.proportions import TwoRisks
from hetmix._stats.spelling import digits_for, spelled_interval, spelled_number, spelled_p
from hetmix._stats.two_sample import are_grouped, fewest_units, mean_difference, unit_numbers
