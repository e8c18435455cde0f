"""The Wasserstein dependence in a contingency table, and what independence would give.

On a tree, moving one distribution onto another costs Σ_e l_e |difference of the mass below e|.
So the mean distance between t given s and t's marginal is D = Σ_a Σ_e l_e |d_ae| / n, where d_ae
is the count of rows in cell a of s and below edge e of t, less its expected count.

Under independence each count is hypergeometric, which gives D's mean exactly. For the variance,
each |d| is split into its regression on d, whose sum over the table has a closed form because
the margins are fixed, and a remainder. The tail is taken to be that of one |Z|, the heaviest that
a sum of absolute Gaussians can have, and Bennett's function makes it Poisson for rare events.
"""

import math

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntVector, bare_kernel, subroutine
from hetmix.graph._cells import CellTrees

_MEAN_ABS_Z = math.sqrt(2 / math.pi)
_VARIANCE_ABS_Z = 1 - 2 / math.pi
# A count with more variance than this is taken to be Gaussian.
_GAUSSIAN = 25.0
# The same margins recur in many tables, so a hash table of this size keeps their deviations.
_CACHE_SIZE = 16381


def dependences(
    joint: FloatVector,
    offsets: IntVector,
    first: IntVector,
    second: IntVector,
    cells: CellTrees,
    n_rows: float,
    level: float,
) -> FloatMatrix:
    """`_dependence` of each pair in both directions, of shape (n_pairs, 2, 3).

    Direction 0 is that of the second column on the first.
    """
    out = np.empty((len(first), 2, 3))
    widest = np.diff(cells.starts).max()
    room = np.empty((widest, widest)), np.empty((widest, widest)), np.zeros((_CACHE_SIZE, 5))
    _dependences(joint, offsets, first, second, cells, n_rows, level, out, *room)
    return out


@bare_kernel
def _dependences(
    joint: FloatVector,
    offsets: IntVector,
    first: IntVector,
    second: IntVector,
    cells: CellTrees,
    n_rows: float,
    level: float,
    out: np.ndarray,
    table: FloatMatrix,
    slopes: FloatMatrix,
    cache: FloatMatrix,
) -> None:
    starts = cells.starts
    for k in range(len(first)):
        s = first[k]
        t = second[k]
        down = starts[t + 1] - starts[t]
        across = 1
        for side in range(2):
            for a in range(starts[s + 1] - starts[s]):
                for b in range(starts[t + 1] - starts[t]):
                    table[a, b] = joint[offsets[k] + a * down + b * across]
            result = _dependence(table, slopes, s, t, cells, n_rows, level, cache)
            # Assigning them as one would take seconds to compile.
            out[k, side, 0], out[k, side, 1], out[k, side, 2] = result
            s, t, down, across = t, s, across, down


@subroutine
def _dependence(
    table: FloatMatrix,
    slopes: FloatMatrix,
    s: int,
    t: int,
    cells: CellTrees,
    n: float,
    level: float,
    cache: FloatMatrix,
) -> tuple[float, float, float]:
    """D, its mean under independence, and its p-value, or 1 if that is surely above `level`.

    The first two are relative to D's greatest value, which it has if s determines t. It overwrites
    the table of shares, and `slopes`.
    """
    span = slice(cells.starts[t], cells.starts[t + 1])
    given = cells.shares[cells.starts[s] : cells.starts[s + 1]]
    shares = cells.shares[span]
    parents = cells.parents[span]
    order = cells.order[span]
    lengths = cells.lengths[span]
    below = cells.below[span]
    greatest = longest = 0.0
    for e in range(len(below)):
        greatest += 2 * n * lengths[e] * below[e] * (1 - below[e])
        longest = max(longest, lengths[e])
    if greatest <= 1e-9 or n < 1.5:
        return 0.0, 0.0, 1.0

    observed = expected = remainder = 0.0
    for a in range(len(given)):
        for e in order:
            if parents[e] >= 0:
                table[a, parents[e]] += table[a, e]
            deviation = n * (table[a, e] - given[a] * below[e])
            p = given[a]
            q = below[e]
            slot = np.uint64(1e9 * (p + math.pi * q)) % np.uint64(_CACHE_SIZE)
            if cache[slot, 0] != p or cache[slot, 1] != q:
                cache[slot, 0] = p
                cache[slot, 1] = q
                cache[slot, 2], cache[slot, 3], cache[slot, 4] = _absolute_deviation(n, p, q)
            mean = cache[slot, 2]
            slope = cache[slot, 3]
            variance = cache[slot, 4]
            observed += lengths[e] * abs(deviation)
            expected += lengths[e] * mean
            remainder += lengths[e] ** 2 * variance
            slopes[a, e] = lengths[e] * slope
            table[a, e] = math.copysign(lengths[e], deviation) if abs(deviation) > 1e-7 else 0.0

    # Half of what one swap of rows can change is held back, as Yates does for 2 × 2 tables.
    excess = observed - expected - 2 * longest
    p_value = 1.0
    spread = remainder * cells.cell_overlap[s] * cells.branch_overlap[t] / _VARIANCE_ABS_Z
    # The rest can only raise the p-value, so most pairs are rejected without it.
    if excess <= 0 or _tail(excess / math.sqrt(spread)) > level:
        return observed / greatest, expected / greatest, p_value
    spread += _cumulants(slopes, given, shares, parents, order, n)[0]
    if spread > 0:
        # With the observed signs D is a sum over rows, whose skew tells how rare its events are.
        second, third = _cumulants(table, given, shares, parents, order, n)
        u = max(excess * third / max(second, 1e-150) ** 2, 1e-4)
        score = excess / math.sqrt(spread) * math.sqrt(2 * ((1 + u) * math.log1p(u) - u)) / u
        p_value = _tail(score)
    return observed / greatest, expected / greatest, p_value


@subroutine
def _tail(score: float) -> float:
    """P(|Z| > E|Z| + score), for a standard normal Z."""
    return math.erfc((_MEAN_ABS_Z + score) / math.sqrt(2))


@subroutine
def _absolute_deviation(n: float, p: float, q: float) -> tuple[float, float, float]:
    """For a hypergeometric count's deviation d: E|d|, the slope of |d| on d, and what is left."""
    variance = max(n * n / (n - 1) * p * (1 - p) * q * (1 - q), 0.0)
    if variance > _GAUSSIAN:
        return _MEAN_ABS_Z * math.sqrt(variance), 0.0, _VARIANCE_ABS_Z * variance
    size = np.rint(n)
    marked = np.rint(size * p + 1e-7)
    drawn = np.rint(size * q + 1e-7)
    if min(marked, drawn) < 1 or max(marked, drawn) >= size:
        return 0.0, 0.0, 0.0
    mean = marked * drawn / size
    reach = 6 * math.sqrt(variance) + 6
    count = max(0.0, marked + drawn - size, np.floor(mean - reach))
    chance = 1.0
    total = 0.0
    absolute = 0.0
    squared = 0.0
    signed = 0.0
    while count <= min(marked, drawn, mean + reach):
        deviation = count - mean
        total += chance
        absolute += chance * abs(deviation)
        squared += chance * deviation**2
        signed += chance * deviation * abs(deviation)
        count += 1
        chance *= (
            (marked - count + 1) * (drawn - count + 1) / (count * (size - marked - drawn + count))
        )
    absolute = absolute / total
    slope = signed / squared
    return absolute, slope, max((squared - slope * signed) / total - absolute**2, 0.0)


@subroutine
def _cumulants(
    terms: FloatMatrix,
    given: FloatVector,
    shares: FloatVector,
    parents: IntVector,
    order: IntVector,
    n: float,
) -> tuple[float, float]:
    """The second and third cumulant of Σ terms_ae d_ae under independence. It overwrites terms."""
    for a in range(len(given)):
        mean = 0.0
        for position in range(len(order) - 1, -1, -1):
            e = order[position]
            if parents[e] >= 0:
                terms[a, e] += terms[a, parents[e]]
            mean += shares[e] * terms[a, e]
        for e in range(len(shares)):
            terms[a, e] -= mean
    second = third = 0.0
    for e in range(len(shares)):
        mean = 0.0
        for a in range(len(given)):
            mean += given[a] * terms[a, e]
        for a in range(len(given)):
            second += given[a] * shares[e] * (terms[a, e] - mean) ** 2
            third += given[a] * shares[e] * (terms[a, e] - mean) ** 3
    return n * n / (n - 1) * second, n * third
