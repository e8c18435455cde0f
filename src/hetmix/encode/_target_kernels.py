"""Sum a target by cell. A row of `sums` is a weight, then a weighted sum for each output.

Row i of the table adds `values[i]` to its output `outputs[i]`, and 0 to the others.
"""

from hetmix._utils import FloatMatrix, FloatVector, IntVector, bare_kernel


@bare_kernel
def add_targets(
    sums: FloatMatrix,
    cells: IntVector,
    outputs: IntVector,
    values: FloatVector,
    weights: FloatVector,
) -> None:
    for i in range(len(cells)):
        sums[cells[i], 0] += weights[i]
        sums[cells[i], 1 + outputs[i]] += weights[i] * values[i]


@bare_kernel
def held_out_means(
    out: FloatMatrix,
    sums: FloatMatrix,
    cells: IntVector,
    outputs: IntVector,
    values: FloatVector,
    weights: FloatVector,
    bounds: IntVector,
    prior: FloatVector,
    smooth: float,
    least: float,
    is_included: bool,
) -> None:
    """Give each run of rows the smoothed means of `sums` without it, and then add it to them.

    With `is_included`, `sums` start with all rows, which gives leave-one-out means. Starting from
    zero gives ordered means. A weight below `least` is rounding error, and counts as 0.
    """
    for run in range(len(bounds) - 1):
        if is_included:
            for i in range(bounds[run], bounds[run + 1]):
                sums[cells[i], 0] -= weights[i]
                sums[cells[i], 1 + outputs[i]] -= weights[i] * values[i]
        for i in range(bounds[run], bounds[run + 1]):
            weight = sums[cells[i], 0]
            for k in range(len(prior)):
                mean = (sums[cells[i], 1 + k] + smooth * prior[k]) / (weight + smooth)
                out[i, k] = mean if weight >= least else prior[k]
        for i in range(bounds[run], bounds[run + 1]):
            sums[cells[i], 0] += weights[i]
            sums[cells[i], 1 + outputs[i]] += weights[i] * values[i]
