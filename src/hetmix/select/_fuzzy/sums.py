"""What the criteria need of a relation: its row sums, or each row's nearest of another class.

Rows are first sorted so that all that matter to one lie in a run, its window. The results have one
line for each row, and one column for the chosen features B and then for each B ∪ candidate.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hetmix._utils import FloatMatrix, FloatVector, IntMatrix, IntVector, run_in_threads, spans
from hetmix.select._fuzzy.kernels import fill_rows
from hetmix.select._fuzzy.relations import Relations

# Degrees that are not whole are searched in steps of single precision.
_FINEST_STEP = 2.0**-24
# For nearest rows each shuffle costs a sort, so only the first few are used.
_SORTED_SHUFFLES = 4


def row_sums(
    relations: Relations,
    chosen: Sequence[int],
    candidates: Sequence[int],
    target: Relations | None = None,
    shuffles: IntMatrix | None = None,
) -> FloatMatrix:
    """|[x]_B|, |[x]_B∪y|, and the latter with y in the order of one of the shuffles."""
    order, windows = _windows(relations, relations.columns(chosen))
    rows = np.arange(relations.n_rows)
    if target is not None:
        sources = np.vstack([rows, rows if shuffles is None else shuffles])[:, order]
        target = replace(target, values=target.values[:, sources].swapaxes(0, 1).copy())
    out = np.zeros((len(rows), 1 + len(candidates), 3), np.float32)
    _fill(out, relations.take(order), chosen, candidates, rows, windows, np.zeros(0), target)
    return out[np.argsort(order)]


def nearest_means(
    relations: Relations,
    chosen: Sequence[int],
    candidates: Sequence[int],
    target: Relations,
    shuffles: IntMatrix | None,
    n_neighbors: int | float,
) -> FloatMatrix:
    """The mean degree to the nearest rows of another class, under true and shuffled labels.

    `n_neighbors` is their number or their share. Sorted by label and laid out twice, the rows of
    other classes run from the end of a row's own class to its second start.
    """
    n_rows = relations.n_rows
    labels = target.values[0].astype(np.float64)
    windows = _runs(np.sort(labels), float(target.shapes[0, 0]))[:, ::-1] + [0, n_rows]
    others = np.diff(windows)[:, 0] * 1.0
    wanted = np.ceil(n_neighbors * others - 1e-9) if isinstance(n_neighbors, float) else n_neighbors
    ks = np.maximum(np.minimum(wanted, others), 1)
    means = np.zeros((n_rows, 1 + len(candidates), 2), np.float32)
    out = np.zeros((n_rows, 1 + len(candidates), 1), np.float32)
    versions = [] if shuffles is None else labels[shuffles[:_SORTED_SHUFFLES]]
    for number, version in enumerate([labels, *versions]):
        order = np.argsort(version, kind="stable")
        rows = np.flatnonzero(order % len(versions) == number - 1) if number else np.arange(n_rows)
        _fill(out, relations.take(np.tile(order, 2)), chosen, candidates, rows, windows, ks, None)
        means[order[rows], :, min(number, 1)] = out[rows, :, 0]
    return means


def _fill(
    out: FloatMatrix,
    relations: Relations,
    chosen: Sequence[int],
    candidates: Sequence[int],
    rows: IntVector,
    windows: IntMatrix,
    ks: FloatVector,
    labels: Relations | None,
) -> None:
    arguments = (
        np.ascontiguousarray(windows),
        ks,
        np.zeros((0, 0, 0), np.float32) if labels is None else labels.values,
        relations.shapes if labels is None else labels.shapes,
        np.zeros(0, np.int32) if relations.groups is None else relations.groups,
        relations.values,
        relations.shapes,
        relations.columns(chosen),
        np.vstack([[0, 0], relations.bounds[list(candidates)]]),
        np.float32(relations.top),
        _FINEST_STEP if relations.shapes[:, 1].any() else 1.0,
    )
    work = int(np.diff(windows[rows]).sum()) * (2 + len(candidates))
    parts = spans(len(rows), 256)
    run_in_threads(lambda part: fill_rows(out, rows[part], *arguments), parts, worth=work > 5e6)
    out /= relations.top


def _windows(relations: Relations, columns: IntVector) -> tuple[IntVector, IntMatrix]:
    """An order of the rows, and the run around each that holds all that are related to it.

    Related rows are equal in every chosen label, and near in the most selective chosen number.
    """
    block = number = np.zeros(relations.n_rows)
    reach = 0.0
    least = np.inf
    for c in columns if relations.top == 1 else ():
        values = relations.values[c].astype(np.float64)
        column_reach = float(relations.shapes[c, 0])
        if column_reach == 0:
            pairs = block * (np.ptp(values) + 1) + values
            block = np.unique(pairs, return_inverse=True)[1].astype(np.float64)
            continue
        size = np.diff(_runs(np.sort(values), column_reach)).sum()
        if size < least:
            number = values
            reach = column_reach
            least = size
    # Numbers and missing values span less than 4, and no reach is above 1.
    keys = 8 * block + number
    order = np.argsort(keys, kind="stable")
    return order, _runs(keys[order], reach)


def _runs(keys: FloatVector, reach: float) -> IntMatrix:
    """For each of the sorted keys, the bounds of those within reach, with room for rounding."""
    return np.column_stack([np.searchsorted(keys, keys + s * (reach + 1e-7)) for s in (-1, 1)])
