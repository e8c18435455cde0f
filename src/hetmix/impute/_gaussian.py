"""A Gaussian on the occurrence space: linear predictions of any columns from any others."""

from typing import NamedTuple

import numpy as np

from hetmix._space import Block, Space, cells_of, largest_entries
from hetmix._table import Table
from hetmix._utils import BoolArray, FloatMatrix, FloatVector
from hetmix.impute._kernels import condition

_N_ROUNDS = 4
# An ordered column's bends have about this spread, beside 1 for its straight line, so that a ridge
# holds them back more. Those of less than the second number's variance stay smaller still.
_BENDS = (0.35, 0.005)
# Rare levels are not scaled up beyond this variance's inverse root.
_LEAST_VARIANCE = 0.05
_RIDGE = 0.15
_LASSO = 1.25
# ADMM's steps from an earlier fit, and its weight on their agreement.
_N_STEPS = 8
_STIFFNESS = 0.1


def standardised(
    block: Block,
    table: Table,
    line: FloatVector | None,
    most: int,
    bends: tuple[float, float] = _BENDS,
) -> Block:
    """The block on at most `most` centred, uncorrelated axes. The first follows any `line`."""
    cells = cells_of(block, table)
    mean = cells.mean(0)
    cells -= mean
    covariance = cells.T @ cells / len(cells)
    first = np.zeros((block.width, 0))
    rest = np.eye(block.width)
    if line is not None and line.any():
        first = np.linalg.lstsq(covariance, cells.T @ line / len(cells), 1e-10)[0][:, None]
        first /= np.sqrt(first.T @ covariance @ first) or 1
        rest -= first @ first.T @ covariance
    variances, axes = np.linalg.eigh(rest.T @ covariance @ rest)
    kept = np.flatnonzero(variances > 1e-8)[::-1][: most - first.shape[1]]
    axes = axes[:, kept] * np.sign(largest_entries(axes[:, kept])) if len(kept) else axes[:, kept]
    if first.size:
        scales = bends[0] / np.sqrt(variances[kept] + bends[1])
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
    x = np.ascontiguousarray(x)
    is_unknown = np.ascontiguousarray(is_unknown)
    condition(x, is_unknown, precision, np.empty((0, 0)))
    return x


def conditional_moments(
    x: FloatMatrix, is_unknown: BoolArray, precision: FloatMatrix
) -> tuple[FloatMatrix, FloatMatrix]:
    """The mean and the variance of each coordinate, given its row's known ones."""
    means = np.ascontiguousarray(np.where(is_unknown, 0.0, x))
    variances = np.zeros(x.shape)
    condition(means, np.ascontiguousarray(is_unknown), precision, variances)
    return means, variances


def precisions(
    x: FloatMatrix, is_unknown: BoolArray, space: Space, folds: list[BoolArray]
) -> list[FloatMatrix]:
    """The inverse covariance of all rows, and then of the rows outside each fold.

    This is EM with each missing column's own conditional variance, and not those between columns.
    """
    filled = np.where(is_unknown, 0.0, x)
    spread = np.zeros((x.shape[1], x.shape[1]))
    shares = is_unknown.mean(0)
    members = np.eye(len(space.blocks))[space.owners]
    for part in space.slices:
        own = filled[:, part]
        spread[part, part] = own.T @ own / len(x) * shares[part] / (1 - shares[part])
    fit = _graphical_lasso(filled.T @ filled / len(x) + spread, len(x), members, None)
    for _ in range(_N_ROUNDS if is_unknown.any() else 0):
        filled = conditioned(x, is_unknown, fit.precision)
        for part in space.slices:
            variance = np.linalg.inv(fit.precision[part, part])
            ridge = _ridge(len(x), len(spread)) * np.eye(len(variance))
            spread[part, part] = (variance - ridge) * shares[part]
        fit = _graphical_lasso(filled.T @ filled / len(x) + spread, len(x), members, fit)
    gram = filled.T @ filled
    found = [fit.precision]
    for fold in folds:
        n_rows = max(int((~fold).sum()), 1)
        covariance = (gram - filled[fold].T @ filled[fold]) / n_rows + spread
        found.append(_graphical_lasso(covariance, n_rows, members, fit).precision)
    return found


def _ridge(n_rows: int, width: int) -> float:
    return _RIDGE * (width + 1) / n_rows


class _Fit(NamedTuple):
    """ADMM's three matrices. The first is positive definite after any number of steps."""

    precision: FloatMatrix
    sparse: FloatMatrix
    dual: FloatMatrix


def _graphical_lasso(
    covariance: FloatMatrix, n_rows: int, members: FloatMatrix, start: _Fit | None
) -> _Fit:
    """Minimise tr(SΛ) - log det Λ + Σ λ_ab ‖Λ_ab‖ over pairs of columns a and b.

    λ_ab is about the size of S_ab between independent columns, and less the larger S_ab is, so that
    links that chance explains vanish and strong ones stay whole. `members` is 1 where a coordinate
    belongs to a column.
    """

    def sizes(matrix: FloatMatrix) -> FloatMatrix:
        return np.asarray(np.sqrt(members.T @ matrix**2 @ members) + 1e-12)

    variances = covariance.diagonal().clip(0) @ members
    chance = np.sqrt(np.outer(variances, variances) / n_rows)
    penalties = _LASSO * chance * np.minimum(1, chance / sizes(covariance))
    np.fill_diagonal(penalties, 0)
    covariance = covariance + _ridge(n_rows, len(covariance)) * np.eye(len(covariance))
    precision, sparse, dual = start or (covariance, np.linalg.inv(covariance), 0 * covariance)
    for _ in range(_N_STEPS if start else 3 * _N_STEPS):
        values, vectors = np.linalg.eigh(_STIFFNESS * (sparse - dual) - covariance)
        values = (values + np.sqrt(values**2 + 4 * _STIFFNESS)) / (2 * _STIFFNESS)
        precision = (vectors * values) @ vectors.T
        kept = (1 - penalties / _STIFFNESS / sizes(precision + dual)).clip(0)
        sparse = (precision + dual) * (members @ kept @ members.T)
        dual = precision + dual - sparse
    return _Fit(precision, sparse, dual)
