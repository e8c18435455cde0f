"""A Gaussian on the occurrence space: linear predictions of any columns from any others."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hetmix._space import Block, Space, cells_of, largest_entries
from hetmix._table import Table
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector, in_threads, spans
from hetmix.impute._kernels import condition

# The iterations of EM.
_N_ROUNDS = 4
# (scale, added variance) for the nonlinear axes of an ordered column. Its linear axis has scale 1,
# so a ridge shrinks these more, and those of less than the added variance more still.
_BENDS = (0.35, 0.005)
# Added to an axis's variance before scaling, so that rare levels are not blown up.
_LEAST_VARIANCE = 0.05
# The ridge on the covariance, in units of (coordinates + 1) / rows.
_RIDGE = 0.15
# The group lasso penalty, in units of the covariance that chance gives two columns.
_LASSO = 1.25
# ADMM's iterations from a warm start. A cold start takes three times as many.
_N_STEPS = 8
# ADMM's penalty parameter.
_ADMM_RHO = 0.1
# A time bound: the least and the greatest width of the sets into which a wide table is cut.
_SET_WIDTHS = (150, 600)
# A table of up to this many coordinates is never cut.
_NEVER_CUT = 400
# From this many rows, one inverse for their pattern is quicker than a factorisation for each.
_SHARED_ROWS = 16
# The rows that one thread takes at a time in a round of EM.
_ROWS_AT_ONCE = 2048
# From this many coordinates, a graphical lasso takes longer than handing it to a thread.
_THREAD_WIDTH = 50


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


def fill_unknown(
    x: FloatMatrix,
    is_unknown: BoolArray,
    precision: FloatMatrix,
    random: np.random.Generator | None = None,
) -> None:
    """Set the rows' unknown coordinates to their conditional mean or, with `random`, to a draw."""
    if random is not None:
        np.copyto(x, random.normal(size=x.shape), where=is_unknown)
    is_unknown = np.ascontiguousarray(is_unknown)
    condition(x, is_unknown, random is not None, precision, np.empty((0, 0)))


def by_pattern(is_unknown: BoolArray) -> IntVector:
    """The rows in the order of their patterns, in which `fill_unknown` is quickest."""
    return np.lexsort(np.packbits(is_unknown, axis=1).T[::-1])


def conditional_moments(
    x: FloatMatrix, is_unknown: BoolArray, precision: FloatMatrix
) -> tuple[FloatMatrix, FloatMatrix]:
    """The mean and the variance of each coordinate, given its row's known ones."""
    means = np.ascontiguousarray(np.where(is_unknown, 0.0, x))
    variances = np.zeros(x.shape)
    is_left = np.ones(len(x), bool)
    for rows in _common_patterns(is_unknown):
        unknown = np.flatnonzero(is_unknown[rows[0]])
        covariance = np.linalg.inv(precision[np.ix_(unknown, unknown)])
        means[np.ix_(rows, unknown)] = -means[rows] @ (precision[:, unknown] @ covariance)
        variances[np.ix_(rows, unknown)] = covariance.diagonal()
        is_left[rows] = False
    left_means = means[is_left]
    left_variances = variances[is_left]
    left_unknown = np.ascontiguousarray(is_unknown[is_left])
    condition(left_means, left_unknown, False, precision, left_variances)
    means[is_left] = left_means
    variances[is_left] = left_variances
    return means, variances


def _common_patterns(is_unknown: BoolArray) -> list[IntVector]:
    """The rows of each pattern of unknown coordinates that is common enough to solve for once."""
    if not is_unknown.size:
        return []
    packed = np.ascontiguousarray(np.packbits(is_unknown, axis=1))
    _, patterns, counts = np.unique(
        packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True, return_counts=True
    )
    return [np.flatnonzero(patterns == common) for common in np.flatnonzero(counts >= _SHARED_ROWS)]


def precisions(
    x: FloatMatrix, is_unknown: BoolArray, space: Space, folds: list[BoolArray]
) -> list[FloatMatrix]:
    """The inverse covariance of all rows, and then of the rows outside each fold.

    A wide table is cut into sets of related columns, which are taken as independent of each other.
    """
    max_width = int(np.clip(2 * len(x), *_SET_WIDTHS))
    if space.width <= max(max_width, _NEVER_CUT):
        return _fitted_precisions(x, is_unknown, space, folds)
    matrices = [np.zeros((space.width, space.width)) for _ in range(len(folds) + 1)]
    owners = space.owners
    for members in _related_sets(np.where(is_unknown, 0.0, x), owners, max_width):
        places = np.flatnonzero(np.isin(owners, members))
        subspace = Space(tuple(space.blocks[index] for index in members))
        parts = _fitted_precisions(x[:, places], is_unknown[:, places], subspace, folds)
        for matrix, part in zip(matrices, parts, strict=True):
            matrix[np.ix_(places, places)] = part
    return matrices


def _related_sets(x: FloatMatrix, owners: IntVector, max_width: int) -> Iterator[list[int]]:
    """Sets of columns of about equal width, each grown by the column most correlated with it."""
    columns, starts, widths = np.unique(owners, return_index=True, return_counts=True)
    strengths = np.add.reduceat(np.add.reduceat((x.T @ x / len(x)) ** 4, starts), starts, axis=1)
    np.fill_diagonal(strengths, 0)
    set_width = len(owners) / np.ceil(len(owners) / max_width)
    is_left = np.ones(len(columns), bool)
    while is_left.any():
        members: list[int] = []
        links = 1e-9 * strengths.max(1)  # these choose the first member
        while is_left.any() and widths[members].sum() < set_width:
            members.append(int(np.where(is_left, links, -1).argmax()))
            is_left[members[-1]] = False
            links += strengths[members[-1]]
        yield sorted(columns[members].tolist())


def _fitted_precisions(
    x: FloatMatrix, is_unknown: BoolArray, space: Space, folds: list[BoolArray]
) -> list[FloatMatrix]:
    """EM with each missing column's own conditional variance, and not those between columns."""
    filled = np.ascontiguousarray(np.where(is_unknown, 0.0, x))
    pieces = spans(len(x), _ROWS_AT_ONCE)
    shares = is_unknown.mean(0)
    members = np.eye(len(space.blocks))[space.owners]

    def products(rows: slice, precision: FloatMatrix | None) -> FloatMatrix:
        if precision is not None:
            fill_unknown(filled[rows], is_unknown[rows], precision)
        return filled[rows].T @ filled[rows]

    def gram_under(precision: FloatMatrix | None) -> FloatMatrix:
        return np.asarray(sum(in_threads(partial(products, precision=precision), pieces)))

    gram = gram_under(None)
    spread = np.zeros(gram.shape)
    for part in space.slices:
        spread[part, part] = gram[part, part] / len(x) * shares[part] / (1 - shares[part])
    fit = _graphical_lasso(gram / len(x) + spread, len(x), members, None)
    for _ in range(_N_ROUNDS if is_unknown.any() else 0):
        gram = gram_under(fit.precision)
        for part in space.slices:
            variance = np.linalg.inv(fit.precision[part, part])
            ridge = _ridge(len(x), len(spread)) * np.eye(len(variance))
            spread[part, part] = (variance - ridge) * shares[part]
        fit = _graphical_lasso(gram / len(x) + spread, len(x), members, fit)

    def without(fold: BoolArray) -> FloatMatrix:
        n_rows = max(int((~fold).sum()), 1)
        left_out = filled[fold]
        covariance = (gram - left_out.T @ left_out) / n_rows + spread
        return _graphical_lasso(covariance, n_rows, members, fit).precision

    return [fit.precision, *in_threads(without, folds, worth=len(gram) >= _THREAD_WIDTH)]


def _ridge(n_rows: int, width: int) -> float:
    return _RIDGE * (width + 1) / n_rows


class _AdmmState(NamedTuple):
    """ADMM's three matrices. The first is positive definite after any number of steps."""

    precision: FloatMatrix
    sparse: FloatMatrix
    dual: FloatMatrix


def _graphical_lasso(
    covariance: FloatMatrix, n_rows: int, members: FloatMatrix, start: _AdmmState | None
) -> _AdmmState:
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
        values, vectors = np.linalg.eigh(_ADMM_RHO * (sparse - dual) - covariance)
        values = (values + np.sqrt(values**2 + 4 * _ADMM_RHO)) / (2 * _ADMM_RHO)
        precision = (vectors * values) @ vectors.T
        kept = (1 - penalties / _ADMM_RHO / sizes(precision + dual)).clip(0)
        sparse = (precision + dual) * (members @ kept @ members.T)
        dual = precision + dual - sparse
    return _AdmmState(precision, sparse, dual)
