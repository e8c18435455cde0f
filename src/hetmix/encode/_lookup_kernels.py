"""Kernels that copy rows of a sparse codebook, given as `pointers`, `places` and `entries`."""

from hetmix._utils import FloatMatrix, FloatVector, IntVector, bare_kernel


@bare_kernel
def add_entries(
    out: FloatMatrix,
    start: int,
    rows: IntVector,
    pointers: IntVector,
    places: IntVector,
    entries: FloatVector,
) -> None:
    """out[i, start:] += codebook[rows[i]]"""
    for i in range(len(rows)):
        for k in range(pointers[rows[i]], pointers[rows[i] + 1]):
            out[i, start + places[k]] += entries[k]


@bare_kernel
def count_entries(counts: IntVector, rows: IntVector, pointers: IntVector) -> None:
    """counts[i] += the number of entries in codebook[rows[i]]"""
    for i in range(len(rows)):
        counts[i] += pointers[rows[i] + 1] - pointers[rows[i]]


@bare_kernel
def append_entries(
    data: FloatVector,
    indices: IntVector,
    ends: IntVector,
    start: int,
    rows: IntVector,
    pointers: IntVector,
    places: IntVector,
    entries: FloatVector,
) -> None:
    """Append codebook[rows[i]], moved right by `start`, to the sparse row that ends at ends[i]."""
    for i in range(len(rows)):
        end = ends[i]
        for k in range(pointers[rows[i]], pointers[rows[i] + 1]):
            data[end] = entries[k]
            indices[end] = start + places[k]
            end += 1
        ends[i] = end
