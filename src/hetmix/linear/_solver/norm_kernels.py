"""The inner loops of the penalties: block descent, and two proximal operators."""

import numpy as np

from hetmix._utils import (
    FloatMatrix,
    FloatVector,
    IntMatrix,
    IntVector,
    bare_kernel,
    kernel,
    subroutine,
)


@subroutine
def _norm_of_best(
    squared_targets: FloatVector, spectrum: FloatVector, ridge: float, threshold: float
) -> float:
    """The norm of one group's minimiser, or 0 if the group is zero.

    It is the h > 0 with Σ squared_targets / ((spectrum + ridge)·h + threshold)² = 1. The sum's
    inverse root is concave and almost linear in h, so Newton's method from 0 converges in a few
    steps.
    """
    h = 0.0
    total = 0.0
    for a in range(len(spectrum)):
        total += squared_targets[a]
    if not total > threshold**2 * (1 + 1e-13):
        return h
    for _ in range(100):
        total = 0.0
        slope = 0.0
        for a in range(len(spectrum)):
            inverse = 1 / ((spectrum[a] + ridge) * h + threshold)
            total += squared_targets[a] * inverse**2
            slope += squared_targets[a] * (spectrum[a] + ridge) * inverse**3
        step = total * (np.sqrt(total) - 1) / slope
        h += step
        if step <= 1e-13 * h:
            break
    return h


@bare_kernel
def sweep_groups(
    hessian: FloatMatrix,
    starts: IntVector,
    spectra: FloatVector,
    axes: FloatMatrix,
    ridge: float,
    thresholds: FloatVector,
    work: FloatMatrix,
    values: FloatMatrix,
    gradient: FloatMatrix,
) -> float:
    """Minimise a quadratic + ridge·‖values‖² / 2 + Σ threshold·‖group‖ in each group in turn.

    `values` and `gradient` have a row per output, and are updated. A group's block of `hessian`
    has the eigenvalues `spectra[group]` and the eigenvectors `axes[group, :size]`, as rows.
    `work` is as wide as `axes`, with two rows for each output and two more. Returns the most that
    a group's gradient changed in its update.
    """
    n_outputs = len(values)
    largest = 0.0
    squared_targets = work[0]
    best = work[1]
    rotated = work[2:]
    changes = work[2 + n_outputs :]
    for group in range(len(thresholds)):
        low = starts[group]
        threshold = thresholds[group]
        size = starts[group + 1] - low
        is_zero = True
        squares = 0.0
        for k in range(n_outputs):
            for j in range(low, low + size):
                is_zero &= values[k, j] == 0
                squares += gradient[k, j] ** 2
        if is_zero and squares <= threshold**2:
            continue
        spectrum = spectra[low : low + size]
        for a in range(size):
            squared_targets[a] = 0.0
        for k in range(n_outputs):
            group_values = values[k, low : low + size]
            slope = gradient[k, low : low + size]
            for a in range(size):
                total = 0.0
                axis = axes[low + a]
                for j in range(size):
                    total += axis[j] * (spectrum[a] * group_values[j] - slope[j])
                rotated[k, a] = total
                squared_targets[a] += total**2
        h = 1.0
        if threshold > 0:
            h = _norm_of_best(squared_targets, spectrum, ridge, threshold)
        for k in range(n_outputs):
            for j in range(size):
                best[j] = 0.0
            for a in range(size):
                amount = rotated[k, a] * h / ((spectrum[a] + ridge) * h + threshold)
                axis = axes[low + a]
                for j in range(size):
                    best[j] += amount * axis[j]
            for j in range(size):
                changes[k, j] = best[j] - values[k, low + j]
                values[k, low + j] = best[j]
                rotated[k, j] = gradient[k, low + j]
        _add_product(gradient, changes, hessian[low : low + size])
        for k in range(n_outputs):
            for j in range(size):
                largest = max(largest, abs(gradient[k, low + j] - rotated[k, j]))
    return largest


@subroutine
def _add_product(out: FloatMatrix, factors: FloatMatrix, rows: FloatMatrix) -> None:
    """out += factors[:, :len(rows)] @ rows. Four rows at a time, since writing is the slow part."""
    last = len(rows) - 1
    for j in range(0, len(rows), 4):
        ra = rows[j]
        rb = rows[min(j + 1, last)]
        rc = rows[min(j + 2, last)]
        rd = rows[min(j + 3, last)]
        for k in range(len(out)):
            target = out[k]
            a = factors[k, j]
            b = factors[k, j + 1] if j + 1 <= last else 0.0
            c = factors[k, j + 2] if j + 2 <= last else 0.0
            d = factors[k, j + 3] if j + 3 <= last else 0.0
            for i in range(len(target)):
                target[i] += a * ra[i] + b * rb[i] + c * rc[i] + d * rd[i]


@kernel
def shrink_ranges(values: FloatMatrix, ranges: IntMatrix, thresholds: FloatVector) -> None:
    """Shrink each range of rows towards zero by its threshold, in the order given."""
    flat = values.ravel()
    width = values.shape[1]
    for node in range(len(thresholds)):
        part = flat[ranges[node, 0] * width : ranges[node, 1] * width]
        squares = 0.0
        for value in part:
            squares += value**2
        factor = 1 - thresholds[node] / np.sqrt(squares) if squares > thresholds[node] ** 2 else 0.0
        for j in range(len(part)):
            part[j] *= factor


@kernel
def fuse(
    values: FloatMatrix,
    ends: IntMatrix,
    signs: FloatVector,
    limits: FloatVector,
    duals: FloatMatrix,
    precision: float,
) -> None:
    """The proximal operator of Σ limit·‖v_i - sign·v_j‖, by coordinate ascent on its dual.

    A sign of 0 gives a term of one row. `duals` holds each term's subgradient, of norm at most
    1, and serves as the start of the next call.
    """
    width = values.shape[1]
    wanted = np.empty(width)
    for term in range(len(limits)):
        for k in range(width):
            values[ends[term, 0], k] -= limits[term] * duals[term, k]
            values[ends[term, 1], k] += limits[term] * duals[term, k] * signs[term]
    for _ in range(2000):
        largest = 0.0
        for term in range(len(limits)):
            i = ends[term, 0]
            j = ends[term, 1]
            sign = signs[term]
            limit = limits[term]
            squares = 0.0
            reach = 1 / (limit * (1 + sign * sign))
            for k in range(width):
                wanted[k] = duals[term, k] + (values[i, k] - sign * values[j, k]) * reach
                squares += wanted[k] ** 2
            factor = 1 / np.sqrt(squares) if squares > 1 else 1.0
            for k in range(width):
                change = limit * (factor * wanted[k] - duals[term, k])
                duals[term, k] = factor * wanted[k]
                values[i, k] -= change
                values[j, k] += change * sign
                largest = max(largest, abs(change))
        if largest <= precision:
            break
