"""The inner loops of distances between mixed rows."""

import numpy as np

from hetmix._utils import (
    BoolArray,
    FloatMatrix,
    FloatVector,
    IntMatrix,
    IntVector,
    kernel,
    subroutine,
)

# Rows are compared with this many others at a time, which then stay in the cache.
TILE = 256


@kernel
def fill_distances(
    rows: FloatMatrix,
    tiles: np.ndarray,
    has_missing: BoolArray,
    caps: FloatVector,
    weights: FloatVector,
    squared: bool,
    out: FloatMatrix,
) -> None:
    """Fill `out[i, j]` with the weighted mean difference over the columns that both rows hold.

    The other rows are `tiles[tile, column, position]`, and `has_missing` says in which columns any
    holds NaN. So all tiles are added in one way, and equal rows are at exactly equal distances.
    Values already carry their column's weight, so a column adds its absolute difference, cut off
    at its cap, or the square of that. Rows that share no column get 1.
    """
    sums = np.empty(TILE)
    shared = np.empty(TILE)
    whole = np.empty(len(caps), np.int64)
    for t in range(len(tiles)):
        tile = tiles[t]
        for i in range(len(rows)):
            row = rows[i]
            n_whole = 0
            common = 0.0
            any_missing = False
            sums[:] = 0
            for c in range(len(caps)):
                if np.isnan(row[c]):
                    continue
                if not has_missing[c]:
                    whole[n_whole] = c
                    n_whole = n_whole + 1
                    common = common + weights[c]
                    continue
                if not any_missing:
                    shared[:] = 0
                    any_missing = True
                value = row[c]
                cap = caps[c]
                weight = weights[c]
                others = tile[c]
                for j in range(TILE):
                    # A product in the place of a branch, which would not vectorise as well.
                    is_there = np.float64(others[j] == others[j])
                    sums[j] += is_there * _term(value, others[j], cap, squared)
                    shared[j] += is_there * weight
            _add_whole(row, tile, whole[:n_whole], caps, squared, sums)
            target = out[i, t * TILE : (t + 1) * TILE]
            if any_missing or n_whole == 0:
                for j in range(len(target)):
                    total = common + shared[j] if any_missing else 0.0
                    target[j] = min(sums[j] / total, 1.0) if total > 0 else 1.0
            else:
                scale = 1 / common
                for j in range(len(target)):
                    target[j] = min(sums[j] * scale, 1.0)


@subroutine
def _add_whole(
    row: FloatVector,
    tile: FloatMatrix,
    columns: np.ndarray,
    caps: FloatVector,
    squared: bool,
    sums: FloatVector,
) -> None:
    """Add columns without missing values. Four at a time, since writing sums is slow."""
    n_fours = len(columns) // 4 * 4
    for at in range(0, n_fours, 4):
        a = columns[at]
        b = columns[at + 1]
        c = columns[at + 2]
        d = columns[at + 3]
        xa = row[a]
        xb = row[b]
        xc = row[c]
        xd = row[d]
        ma = caps[a]
        mb = caps[b]
        mc = caps[c]
        md = caps[d]
        ya = tile[a]
        yb = tile[b]
        yc = tile[c]
        yd = tile[d]
        for j in range(len(sums)):
            first = _term(xa, ya[j], ma, squared) + _term(xb, yb[j], mb, squared)
            second = _term(xc, yc[j], mc, squared) + _term(xd, yd[j], md, squared)
            sums[j] += first + second
    for a in columns[n_fours:]:
        xa = row[a]
        ma = caps[a]
        ya = tile[a]
        for j in range(len(sums)):
            sums[j] += _term(xa, ya[j], ma, squared)


@subroutine
def _term(first: float, second: float, cap: float, squared: bool) -> float:
    """Finite even for NaN, which gives the cap."""
    difference = abs(first - second)
    difference = difference if difference < cap else cap
    return difference * difference if squared else difference


@kernel
def keep_nearest(
    rows: FloatMatrix,
    own: IntVector,
    tiles: np.ndarray,
    has_missing: BoolArray,
    lows: FloatMatrix,
    highs: FloatMatrix,
    positions: IntVector,
    caps: FloatVector,
    weights: FloatVector,
    squared: bool,
    least: FloatMatrix,
    found: IntMatrix,
) -> None:
    """Fill `least` and `found` with each row's nearest, apart from that at its `own` position.

    Their lines are heaps. The box around a tile bounds its distances from below, which spares
    comparing with the tiles that are far.
    """
    total = weights.sum()
    bounds = np.zeros((len(rows), len(tiles)))
    for i in range(len(rows)):
        for c in range(len(caps)):
            value = rows[i, c]
            cap = caps[c]
            for t in range(0 if np.isnan(value) else len(tiles)):
                bounds[i, t] += _term(value, min(max(value, lows[c, t]), highs[c, t]), cap, squared)
    # Rounding must not put a bound above a distance that ties with the worst.
    scale = (1 - 1e-10) / (1.0 if squared else total)
    some = np.empty_like(rows)
    chosen = np.empty(len(rows), np.int64)
    block = np.empty((len(rows), TILE))
    for t in np.argsort(bounds[len(rows) // 2]):
        n_chosen = 0
        members = positions[t * TILE : (t + 1) * TILE]
        for i in range(len(rows)):
            if bounds[i, t] * scale <= (least[i, 0] ** 2 if squared else least[i, 0]):
                for c in range(len(caps)):
                    some[n_chosen, c] = rows[i, c]
                chosen[n_chosen] = i
                n_chosen = n_chosen + 1
        if n_chosen == 0:
            continue
        fill_distances(
            some[:n_chosen], tiles[t : t + 1], has_missing, caps, weights, squared, block
        )
        for place in range(n_chosen):
            i = chosen[place]
            offered = block[place]
            worst = least[i, 0]
            n_near = 0
            reach = worst**2 / total * (1 + 1e-10) if squared else worst
            for j in range(len(members)):
                n_near += offered[j] <= reach
            for j in range(len(members) if n_near else 0):
                if offered[j] <= reach and members[j] != own[i]:
                    distance = np.sqrt(offered[j] * total) if squared else offered[j]
                    _offer(least[i], found[i], distance, members[j])


@subroutine
def _offer(distances: FloatVector, rows: IntVector, distance: float, row: int) -> None:
    """Put a row in a heap in the place of its first and worst, if it is nearer or else earlier."""
    if (distance, row) >= (distances[0], rows[0]):
        return
    at = 0
    child = 1
    size = len(rows)
    while child < size:
        right = min(child + 1, size - 1)
        if (distances[right], rows[right]) > (distances[child], rows[child]):
            child = right
        if (distances[child], rows[child]) <= (distance, row):
            break
        distances[at] = distances[child]
        rows[at] = rows[child]
        at = child
        child = 2 * child + 1
    distances[at] = distance
    rows[at] = row
