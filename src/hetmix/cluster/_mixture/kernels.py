"""The inner loops of EM. Rows lie along the last axis, so that the loops over them vectorise."""

import numpy as np

from hetmix._utils import FloatMatrix, IntMatrix, bare_kernel

# Rows are processed in bands of this size, which stay in the cache across all columns.
_BAND = 512


@bare_kernel
def add_log_densities(
    numbers: FloatMatrix, slots: IntMatrix, terms: np.ndarray, logs: FloatMatrix, out: FloatMatrix
) -> None:
    """Add each row's log-density under class c to `out[c]`. A missing number adds nothing.

    `terms[c, j]` is (m, a, b), by which number j adds b - a (x - m)². A slot s adds `logs[c, s]`.
    """
    for start in range(0, out.shape[1], _BAND):
        stop = min(start + _BAND, out.shape[1])
        for c in range(len(out)):
            sums = out[c, start:stop]
            slot_logs = logs[c]
            for j in range(len(numbers)):
                values = numbers[j, start:stop]
                mean = terms[c, j, 0]
                precision = terms[c, j, 1]
                height = terms[c, j, 2]
                for i in range(len(sums)):
                    term = height - precision * (values[i] - mean) ** 2
                    sums[i] += term if term == term else 0.0
            for j in range(len(slots)):
                places = slots[j, start:stop]
                for i in range(len(sums)):
                    sums[i] += slot_logs[places[i]]


def add_sums(
    numbers: FloatMatrix,
    slots: IntMatrix,
    shares: FloatMatrix,
    moments: np.ndarray,
    counts: FloatMatrix,
) -> None:
    """Add the rows to each class c under the weights `shares[c]`.

    `moments[c, j]` gains the weight, the sum and the sum of squares of number j where it is not
    missing, and `counts[s, c]` the weight of slot s.
    """
    _add_sums(numbers, slots, shares, moments, counts, np.empty((_BAND, len(shares))))


@bare_kernel
def _add_sums(
    numbers: FloatMatrix,
    slots: IntMatrix,
    shares: FloatMatrix,
    moments: np.ndarray,
    counts: FloatMatrix,
    band: FloatMatrix,
) -> None:
    for start in range(0, shares.shape[1], _BAND):
        stop = min(start + _BAND, shares.shape[1])
        for c in range(len(shares)):
            weights = shares[c, start:stop]
            for j in range(len(numbers)):
                values = numbers[j, start:stop]
                total = 0.0
                first = 0.0
                second = 0.0
                for i in range(len(weights)):
                    is_present = values[i] == values[i]
                    value = values[i] if is_present else 0.0
                    total += weights[i] if is_present else 0.0
                    first += weights[i] * value
                    second += weights[i] * value * value
                moments[c, j, 0] += total
                moments[c, j, 1] += first
                moments[c, j, 2] += second
        # Neighbouring rows often share a slot, so the classes go innermost, where no sum waits.
        for i in range(start, stop):
            for c in range(len(shares)):
                band[i - start, c] = shares[c, i]
        for j in range(len(slots)):
            places = slots[j, start:stop]
            for i in range(len(places)):
                for c in range(len(shares)):
                    counts[places[i], c] += band[i, c]
