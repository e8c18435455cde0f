"""A Gaussian on the occurrence space: linear predictions of any columns from any others."""

import numpy as np

from hetmix._space import Block, cells_of, largest_entries
from hetmix._table import Table
from hetmix._utils import BoolArray, FloatMatrix, FloatVector
from hetmix.impute._kernels import condition

_N_ROUNDS = 4
# The spread of an ordered column's bends, beside 1 for its straight line. A ridge then holds
# them back more.
_BEND = 0.35
# Rare levels are not scaled up beyond this variance's inverse root.
_LEAST_VARIANCE = 0.05
_RIDGE = 1.0


def standardised(
    block: Block, table: Table, line: FloatVector | None, most: int, bend: float = _BEND
) -> Block:
    """The block on at most `most` centred, uncorrelated axes. The first follows any `line`."""
    cells = cells_of(block, table)
    mean = cells.mean(0)
    cells -= mean
    covariance, first = cells.T @ cells / len(cells), np.zeros((block.width, 0))
    rest = np.eye(block.width)
    if line is not None and line.any():
        first = np.linalg.lstsq(covariance, cells.T @ line / len(cells), 1e-10)[0][:, None]
        first /= np.sqrt(first.T @ covariance @ first) or 1
        rest -= first @ first.T @ covariance
    variances, axes = np.linalg.eigh(rest.T @ covariance @ rest)
    kept = np.flatnonzero(variances > 1e-8)[::-1][: most - first.shape[1]]
    axes = axes[:, kept] * np.sign(largest_entries(axes[:, kept])) if len(kept) else axes[:, kept]
    if first.size:
        scales = bend / np.sqrt(variances[kept] + _LEAST_VARIANCE / 10)
    else:
        scales = 1 / np.sqrt(variances[kept] + _LEAST_VARIANCE)
    codebook = (block.codebook - mean) @ np.hstack([first, rest @ axes * scales])
    return block.with_codebook(codebook, [""] * codebook.shape[1])


def conditioned(
    x: FloatMatrix,
    is_unknown: BoolArray,
    precision: FloatMatrix,
    random: np.random.Generator | None = None,
) -> FloatMatrix:
    """Rows with their unknown coordinates at the conditional mean or, with `random`, drawn."""
    x = np.where(is_unknown, 0.0 if random is None else random.normal(size=x.shape), x)
    x, is_unknown = np.ascontiguousarray(x), np.ascontiguousarray(is_unknown)
    condition(x, is_unknown, precision)
    return x


def precisions(
    x: FloatMatrix, is_unknown: BoolArray, parts: list[slice], folds: list[BoolArray]
) -> list[FloatMatrix]:
    """The inverse covariance of all rows, and then of the rows outside each fold.

    This is EM with each missing column's own conditional variance, and not those between columns.
    """
    filled, spread = np.where(is_unknown, 0.0, x), np.zeros((x.shape[1], x.shape[1]))
    shares = is_unknown.mean(0)
    for part in parts:
        own = filled[:, part]
        spread[part, part] = own.T @ own / len(x) * shares[part] / (1 - shares[part])
    for _ in range(_N_ROUNDS if is_unknown.any() else 0):
        precision = _inverse(filled.T @ filled, len(x), spread)
        filled = conditioned(x, is_unknown, precision)
        for part in parts:
            ridge = _ridge(len(x), len(spread)) * np.eye(part.stop - part.start)
            spread[part, part] = (np.linalg.inv(precision[part, part]) - ridge) * shares[part]
    gram = filled.T @ filled
    others = [_inverse(gram - filled[f].T @ filled[f], int((~f).sum()), spread) for f in folds]
    return [_inverse(gram, len(x), spread), *others]


def _ridge(n_rows: int, width: int) -> float:
    return _RIDGE * (width + 1) / max(n_rows, 1)


def _inverse(gram: FloatMatrix, n_rows: int, spread: FloatMatrix) -> FloatMatrix:
    ridge = _ridge(n_rows, len(gram)) * np.eye(len(gram))
    return np.linalg.inv(gram / max(n_rows, 1) + spread + ridge)
