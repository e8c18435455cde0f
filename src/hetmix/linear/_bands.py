"""The standard errors behind the bands of `effects_`.

Near the fit, a penalty acts on each column as a ridge would, and so as a normal prior. The errors
are those of that posterior, which cover a curve on average along it (Wahba 1983; Nychka 1988). The
shrinkage that the fit itself shows is added to them. They take the penalty's strength as given.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from hetmix._space import Space, cells_of
from hetmix._stream import Whole
from hetmix._table import Study, sample_rows, time_blocks
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.linear._effects import listed_rows
from hetmix.linear._path import Path
from hetmix.linear._solver.objectives import MAX_COUPLED

# Cross-validation shrinks more than suits a band, above all in the tails of a number. The prior's
# precision is this share of the fit's, with which the bands of `benchmarks/outcomes.py` cover.
_LOOSENING = 0.3
# The columns in use share one posterior, in runs of at most this many weights, which bounds time.
_MAX_JOINT = 1500
# Those that were dropped matter little to each other, so their runs are short.
_MAX_DROPPED = 100
# A column with more weights than this gets no band: its Hessian would take over 100 MiB.
_MAX_ALONE = 3600
# The dependence within groups is measured on this many coordinates of a column.
_N_LEADING = 16
# Of rows in batches, this many show how far those of one group repeat each other.
_SAMPLE_ROWS = 50_000


def effect_errors(path: Path, space: Space) -> dict[str, FloatMatrix]:
    """The standard errors of each frame of effects, with a column for each score that is reported.

    The path must have been fitted last at the strength that is wanted.
    """
    training = path.training
    point = path.solver.point
    columns = {column.name: column for column in training.rows.layout.columns}
    to_scores = training.in_units(np.eye(point.theta.shape[1])) / training.scale
    repeats = _design_effects(path, space)
    parts = {}
    n_parameters = 1.0
    curvature = 1.0
    for run in _runs(space, point.theta):
        posterior = _Posterior(path, space, run)
        n_parameters += posterior.n_parameters
        curvature = posterior.curvature
        for index in run:
            block = space.blocks[index]
            if not block.has_axes:
                covariances, bias = posterior.of_block(index, to_scores)
                for name, rows in listed_rows(block, columns[block.column]).items():
                    variances = ((rows @ covariances) * rows).sum(2).T
                    parts[name] = variances * repeats[index], rows @ bias
    noise = _noise(path, curvature, n_parameters)
    return {
        name: training.scale * np.sqrt(noise * variances.clip(0) + bias**2)
        for name, (variances, bias) in parts.items()
    }


def _runs(space: Space, theta: FloatMatrix) -> Iterator[IntVector]:
    """The blocks in sets that are small enough to invert: those in use, then the dropped ones."""
    widths = np.array([block.width for block in space.blocks], int)
    is_used = space.sum_by_column(theta[1:].any(1) * 1.0) > 0
    is_listed = np.array([not block.has_axes for block in space.blocks], bool)
    most = _MAX_JOINT if theta.shape[1] == 1 else MAX_COUPLED // theta.shape[1] - 1
    for is_wanted, limit in ((is_used, most), (is_listed & ~is_used, min(most, _MAX_DROPPED))):
        run = list[int]()
        for index in np.flatnonzero(is_wanted & (widths <= _MAX_ALONE)).tolist():
            if run and widths[[*run, index]].sum() > limit:
                yield np.array(run)
                run = []
            run.append(index)
        if run:
            yield np.array(run)


class _Posterior:
    """The inverse of the penalised Hessian of some blocks, and the shrinkage that it implies."""

    def __init__(self, path: Path, space: Space, run: IntVector) -> None:
        point = path.solver.point
        coordinates = np.flatnonzero(np.isin(space.owners, run))
        self._owners = np.append(-1, space.owners[coordinates])
        rows = np.append(0, coordinates + 1)
        hessian = path.solver.objective.hessian(point, rows)
        self._stride = len(hessian) // len(rows)
        self.curvature = float(hessian[0, 0])
        theta = point.theta[rows]
        gradient = point.gradient[rows] * theta.any(1, keepdims=True)
        owners = self._owners.repeat(self._stride)
        ridge = np.full(len(hessian), 1e-12)
        for index in run:
            # A column that is dropped, or nearly, may still have what the rows could not show.
            information = hessian.diagonal()[owners == index].max() + 1e-12
            size = np.linalg.norm(theta[self._owners == index])
            pull = np.linalg.norm(gradient[self._owners == index])
            slight = 1e-9 * information
            ridge[owners == index] = (
                min(_LOOSENING * pull / size + slight, information) if size else information
            )
        self._inverse = np.linalg.inv(hessian + np.diag(ridge))
        self._bias = (self._inverse @ gradient.reshape(len(hessian), -1)).reshape(theta.shape)
        shrinkage = float(self._inverse.diagonal() @ ridge)
        self.n_parameters = len(hessian) - self._stride - shrinkage if theta[1:].any() else 0.0

    def of_block(self, index: int, to_scores: FloatMatrix) -> tuple[FloatMatrix, FloatMatrix]:
        """A covariance matrix of the block's weights for each score, and their bias."""
        is_inside = self._owners == index
        places = np.flatnonzero(is_inside.repeat(self._stride))
        inverse = self._inverse[np.ix_(places, places)]
        if self._stride == 1:
            covariances = (to_scores**2).sum(0)[:, None, None] * inverse
        else:
            by_output = inverse.reshape(is_inside.sum(), self._stride, -1, self._stride)
            covariances = np.einsum("aibj,ijc->cab", by_output, to_scores[:, None] * to_scores)
        return covariances, self._bias[is_inside] @ to_scores


def _noise(path: Path, curvature: float, n_parameters: float) -> float:
    """The dispersion over the number of rows. Classes and censored times have a dispersion of 1."""
    training = path.training
    point = path.solver.point
    count = training.rows.count
    if training.outcome is not None and not training.outcome.is_numeric:
        return 1 / count.effective
    variance = path.solver.objective.error_size(point) ** 2 / count.effective
    if point.slopes is not None and not count.are_frequencies:
        # A rate over a short exposure has a large error, but little weight.
        shares = training.rows.tables.whole().row_weights() / count.total
        variance = float(shares**2 @ point.slopes[:, 0] ** 2)
    return variance / curvature * count.effective / max(count.effective - n_parameters, 1)


def _design_effects(path: Path, space: Space) -> FloatVector:
    """For each block, the variance of its score over groups, as a multiple of that over rows."""
    training = path.training
    rows = training.rows
    effects = np.ones(len(space.blocks))
    is_whole = isinstance(rows.tables, Whole)
    if not is_whole and rows.layout.schema.group is None:
        return effects
    table = rows.tables.whole() if is_whole else sample_rows(rows.tables, _SAMPLE_ROWS, 0)
    if table.times is not None:  # neighbours in time repeat each other too
        periods = time_blocks(table.times, round(table.n_rows**0.5), table.groups)
        table = replace(table, groups=periods)
    if table.groups is None:
        return effects
    point = path.solver.point
    slopes = point.slopes
    if slopes is None:
        assert training.targets is not None
        slopes = space.project(table, point.theta[1:]) + point.theta[0] - training.targets(table)
    slopes = slopes * table.row_weights()[:, None]
    units = Study(table).units
    for index, block in enumerate(space.blocks):
        if block.has_axes or block.width > _MAX_ALONE:
            continue
        # A block's leading coordinates carry most of its variance.
        leading = block.codebook[:, :_N_LEADING]
        cells = cells_of(block.with_codebook(leading, [""] * leading.shape[1]), table)
        by_row = (slopes**2).sum(1) @ (cells**2).sum(1)
        members = (sparse.csr_array((s, (units, np.arange(len(s))))) for s in slopes.T)
        by_group = sum(((weighted @ cells) ** 2).sum() for weighted in members)
        excess = max(by_group / by_row - 1, 0) if by_row else 0
        effects[index] += excess * rows.count.n_rows / table.n_rows
    return effects
