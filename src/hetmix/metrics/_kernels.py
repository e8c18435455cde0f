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
    complete = np.empty(len(caps), np.int64)
    for t in range(len(tiles)):
        tile = tiles[t]
        for i in range(len(rows)):
            row = rows[i]
            n_complete = 0
            common = 0.0
            any_missing = False
            sums[:] = 0
            for c in range(len(caps)):
                if np.isnan(row[c]):
                    continue
                if not has_missing[c]:
                    complete[n_complete] = c
                    n_complete = n_complete + 1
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
            _add_complete(row, tile, complete[:n_complete], caps, squared, sums)
            target = out[i, t * TILE : (t + 1) * TILE]
            if any_missing or n_complete == 0:
                for j in range(len(target)):
                    total = common + shared[j] if any_missing else 0.0
                    target[j] = min(sums[j] / total, 1.0) if total > 0 else 1.0
            else:
                scale = 1 / common
                for j in range(len(target)):
                    target[j] = min(sums[j] * scale, 1.0)


@subroutine
def _add_complete(
    row: FloatVector,
    tile: FloatMatrix,
    columns: np.ndarray,
    caps: FloatVector,
    squared: bool,
    sums: FloatVector,
) -> None:
    """Add columns without missing values. Four at a time, since writing sums is slow."""
    n_fours = len(columns) // 4 * 4
    for start in range(0, n_fours, 4):
        a = columns[start]
        b = columns[start + 1]
        c = columns[start + 2]
        d = columns[start + 3]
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
    """The absolute difference, capped and optionally squared. NaN gives the cap."""
    difference = abs(first - second)
    difference = difference if difference < cap else cap
    return difference * difference if squared else difference


@kernel
def keep_nearest(
    rows: FloatMatrix,
    excluded: IntVector,
    tiles: np.ndarray,
    has_missing: BoolArray,
    lows: FloatMatrix,
    highs: FloatMatrix,
    positions: IntVector,
    caps: FloatVector,
    weights: FloatVector,
    squared: bool,
    distances: FloatMatrix,
    neighbours: IntMatrix,
) -> None:
    """Fill `distances` and `neighbours` with each row's nearest, other than `excluded[i]`.

    Each row of the two outputs is a max-heap. A tile's bounding box gives a lower bound on its
    distances, so distant tiles are skipped.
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
    chosen_rows = np.empty_like(rows)
    chosen = np.empty(len(rows), np.int64)
    block = np.empty((len(rows), TILE))
    for t in np.argsort(bounds[len(rows) // 2]):
        n_chosen = 0
        members = positions[t * TILE : (t + 1) * TILE]
        for i in range(len(rows)):
            if bounds[i, t] * scale <= (distances[i, 0] ** 2 if squared else distances[i, 0]):
                for c in range(len(caps)):
                    chosen_rows[n_chosen, c] = rows[i, c]
                chosen[n_chosen] = i
                n_chosen = n_chosen + 1
        if n_chosen == 0:
            continue
        fill_distances(
            chosen_rows[:n_chosen], tiles[t : t + 1], has_missing, caps, weights, squared, block
        )
        for place in range(n_chosen):
            i = chosen[place]
            tile_distances = block[place]
            worst = distances[i, 0]
            n_near = 0
            reach = worst**2 / total * (1 + 1e-10) if squared else worst
            for j in range(len(members)):
                n_near += tile_distances[j] <= reach
            for j in range(len(members) if n_near else 0):
                if tile_distances[j] <= reach and members[j] != excluded[i]:
                    distance = np.sqrt(tile_distances[j] * total) if squared else tile_distances[j]
                    _heap_replace(distances[i], neighbours[i], distance, members[j])


@subroutine
def _heap_replace(distances: FloatVector, rows: IntVector, distance: float, row: int) -> None:
    """Replace the max-heap's root by this row if it is nearer, or as near and earlier."""
    if (distance, row) >= (distances[0], rows[0]):
        return
    parent = 0
    child = 1
    size = len(rows)
    while child < size:
        right = min(child + 1, size - 1)
        if (distances[right], rows[right]) > (distances[child], rows[child]):
            child = right
        if (distances[child], rows[child]) <= (distance, row):
            break
        distances[parent] = distances[child]
        rows[parent] = rows[child]
        parent = child
        child = 2 * child + 1
    distances[parent] = distance
    rows[parent] = row
