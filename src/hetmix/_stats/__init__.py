"""Statistics that need no fitted model: tests, intervals and caps.

Those that need numba or SciPy's optimisers are imported on first use, so `describe` need not wait.
"""

from typing import TYPE_CHECKING

from hetmix._stats.balance import (
    chi_square_test,
    difference_of_means,
    difference_of_shares,
    p_of_counts,
    p_of_numbers,
)
from hetmix._stats.calibration import calibration_groups, calibration_table
from hetmix._stats.extremes import (
    MAX_KURTOSIS,
    MAX_SKEWNESS,
    Caps,
    caps_for_tail,
    caps_for_wild,
    is_skewed,
)
from hetmix._utils import import_on_use

if TYPE_CHECKING:
    from hetmix._stats.binning import quantile_cells
    from hetmix._stats.contrast import (
        MAX_LOG_RATIO,
        NORMAL,
        Contrast,
        Estimate,
        holm,
        p_of_interaction,
    )
    from hetmix._stats.proportions import TwoRisks
    from hetmix._stats.two_sample import are_grouped, fewest_units, mean_difference, pooled_excess
else:
    __getattr__ = import_on_use(__name__, __file__)
