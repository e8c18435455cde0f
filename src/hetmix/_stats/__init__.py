"""Statistics that need no fitted model: tests, intervals and caps."""

from hetmix._stats.binning import quantile_cells
from hetmix._stats.extremes import Caps, caps_for_tail, caps_for_wild
from hetmix._stats.two_sample import Estimate, TwoArms, difference
