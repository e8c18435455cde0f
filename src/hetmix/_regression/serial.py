"""The variance of a sum whose terms are correlated in time (Newey and West 1987)."""

import numpy as np

from hetmix._utils import FloatVector

# The least bandwidth, in roots of the number of times (Lazarus, Lewis, Stock and Watson 2018).
_MIN_BANDWIDTH = 1.3
# Andrews (1991) has this constant for Bartlett's kernel. It is best for estimating the variance,
# and a test needs a wider window (Sun, Phillips and Jin 2008). With 500 times and a correlation
# of 0.97, tripling it raises the coverage from 84% to 89%, and costs nothing at 0.5.
_ANDREWS = 1.1447
_WIDENING = 3
# The series holds at least this many windows. From there on, the quantiles of t with as many
# degrees of freedom as windows are within 7% of the fixed-b ones of Kiefer and Vogelsang (2005).
_MIN_WINDOWS = 3


def bandwidth(terms: FloatVector) -> int:
    """How many successive terms a window holds: more, the more each resembles the one before."""
    n_times = len(terms)
    rho = np.clip(terms[1:] @ terms[:-1] / max(float(terms @ terms), 1e-300), 0, 0.999)
    plug_in = _ANDREWS * (n_times * (2 * rho / (1 - rho**2)) ** 2) ** (1 / 3)
    width = max(_MIN_BANDWIDTH * np.sqrt(n_times), _WIDENING * plug_in)
    return max(int(min(width, n_times / _MIN_WINDOWS)), 1)


def newey_west(terms: FloatVector, width: int) -> float:
    """Σ (1 - |s - t| / width) u_s u_t over the pairs of terms that are less than `width` apart.

    That is the sum of the squared totals of all windows of that width, over the width.
    """
    totals = np.cumsum(np.pad(terms, width))
    windows = totals[width:] - totals[:-width]
    return float(windows @ windows / width)


def serial_inflation(terms: FloatVector) -> tuple[float, float]:
    """The factor, 1 at least, on the variance of independent terms; and its degrees of freedom."""
    width = bandwidth(terms)
    factor = newey_west(terms, width) / max(float(terms @ terms), 1e-300)
    return max(factor, 1.0), len(terms) / width
