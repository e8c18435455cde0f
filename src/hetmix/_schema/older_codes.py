"""How a model file without `codes_by_sign` reads new rows, so that it answers as when saved."""

import re

import numpy as np

from hetmix._utils import FloatVector

_CODES = re.compile(r"-?99+(\.9+)?|-9\.9+|-9+[78]|-(77+|88+|100+|999\.25|32768)|99+[78]")


def far_codes(cells: FloatVector, low: float, mean: float, high: float) -> FloatVector:
    """The codes of either sign that lie a range beyond the fitted one, or four past a long tail."""
    reach = max(high - low, 2) * (4 if high - mean > 2 * (mean - low) else 1)
    floor = low - reach if low < 0 else -76
    far = np.unique(cells[(cells < floor) | (cells > high + reach)])
    far = far[(abs(far) < 1e15) & ((far < 0) | (far >= 997))].tolist()
    return np.array([x for x in far if _CODES.fullmatch(f"{x:.{15 if x.is_integer() else 7}g}")])
