"""A basis for ordered columns in which the group penalty favours smooth curves.

Each curve has a Gaussian process prior. In the eigenbasis of its covariance, scaled by the roots of
the eigenvalues, the Euclidean norm of the weights is the prior's norm of the curve.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from hetmix._space import (
    Block,
    NumberBlock,
    Space,
    bins_for,
    edge_names,
    features_of,
    model_space,
    padded,
    quantile_knots,
    split_doubtful,
)
from hetmix._stream import Distribution
from hetmix._table import Column, TrainingData
from hetmix._utils import FloatMatrix, FloatVector

# The prior is a weighted sum of five kernels: linear in the values, linear in their normal scores,
# Matérn 3/2, Brownian motion in the values, and a random walk over the bins.
# The kernels' weights in a very small table.
_SMALL_TABLE_PRIOR = np.array([0.2, 0.2, 0.35, 0.25, 0.0])
# Their weights in a very large one, which can tell a jump between close values from noise.
_LARGE_TABLE_PRIOR = np.array([0.2, 0.2, 0.1, 0.0, 0.5])
# The number of rows at which the weights are halfway between the two.
_HALFWAY_ROWS = 8000
# A log link takes much of the bend out of a curve, so this share of the prior goes to the lines.
# `benchmarks/outcomes.py` shows what amounts gain; on real tables it changes little.
_STRAIGHTENED = 0.85
_LINES_PRIOR = np.array([0.5, 0.5, 0.0, 0.0, 0.0])
# The length scale of the Matérn kernel, in standard deviations.
_LENGTH_SCALE = 1.0
# Each outer bin gets extra knots, beyond which lie these shares of its rows.
_TAIL_CUTS = np.array([1 / 3, 1 / 10])
# An extra knot needs at least this many rows beyond it.
_MIN_TAIL_ROWS = 3
# The kernels see values clipped to this quantile at each end, so outliers do not set their scale.
_CLIPPED_SHARE = 0.002
# Under a log link the outermost rows hold much of the total, so lines go on by this share of the
# central range: far enough for the extremes of a normal column, but not for a slip.
_LOG_LINK_REACH = 0.15


def smooth_bins(n_bins: Any, rows: TrainingData, n_outputs: int) -> int:
    """The number of bins: twice the usual for a narrow table, as the prior keeps them smooth."""
    return bins_for(n_bins, rows, n_outputs, share_of_root=0.5, max_bins=96, max_weights=800)


def smooth_space(
    rows: TrainingData,
    n_bins: int,
    column_weights: Mapping[str, float] | None = None,
    *,
    has_log_link: bool = False,
) -> Space:
    """The model space, with each ordered column in the eigenbasis of its smoothness prior."""
    if n_bins == 1:
        return plain_space(rows, n_bins, column_weights)
    difference = _SMALL_TABLE_PRIOR - _LARGE_TABLE_PRIOR
    prior = _LARGE_TABLE_PRIOR + difference * _HALFWAY_ROWS / (_HALFWAY_ROWS + rows.count.effective)
    if has_log_link:
        prior = prior + _STRAIGHTENED * (_LINES_PRIOR - prior)
    reach = _LOG_LINK_REACH * has_log_link
    weights = rows.layout.weights(column_weights)
    curves = {}
    for column in _numbers(rows):
        distribution = rows.distributions[column.name]
        ordinary, codes = split_doubtful(column, distribution)
        weight = weights.get(column.name, 1.0)
        n_ordinary = ordinary.total * rows.count.effective / rows.count.total
        knots = _knots(ordinary, n_bins, n_ordinary)
        block = _number_block(column, knots, np.zeros((len(knots), 1)), distribution.missing > 0)
        block = _smoothed(block, ordinary, prior, weight, reach)
        if len(codes):
            block = _with_indicators(block, distribution, codes, weight)
        curves[column.name] = block
    blocks = []
    for block in _completed(curves, rows, n_bins, column_weights):
        is_curved = block.is_ordered and block.width > 1 + block.has_missing
        if is_curved and block.column not in curves and (block.has_levels or block.has_knots):
            distribution = rows.distributions[block.column]
            weight = weights.get(block.column, 1.0)
            has_cycles = block.needs_rows
            if has_cycles:
                block = _with_line(block, distribution, weight)
            else:
                block = _smoothed(block, distribution, prior, weight, reach)
        blocks.append(block)
    return Space(tuple(blocks))


def plain_space(
    rows: TrainingData, n_bins: int, column_weights: Mapping[str, float] | None = None
) -> Space:
    """The model space without smoothing. With one bin, a complete number is its z-score."""
    weights = rows.layout.weights(column_weights)
    lines = {}
    for column in _numbers(rows) if n_bins == 1 else ():
        if not column.missing_share:
            knots = np.array([column.low, column.high])
            line = (knots / column.sd - column.mean / column.sd) * weights.get(column.name, 1.0)
            lines[column.name] = _number_block(column, knots, line[:, None], False)
    return Space(tuple(_completed(lines, rows, n_bins, column_weights)))


def _numbers(rows: TrainingData) -> list[Column]:
    """The numeric features that vary, without dates and vectors."""
    columns = (feature for _, feature in features_of(rows.layout) if isinstance(feature, Column))
    return [c for c in columns if c.has_numbers and not c.is_date and c.low < c.high and c.sd > 0]


def _number_block(
    column: Column, knots: FloatVector, rows: FloatMatrix, has_missing: bool
) -> Block:
    low, high = edge_names(column, knots[[0, -1]])
    return NumberBlock(column.name, (f"[{low}, {high}]",), padded(rows), True, has_missing, knots)


def _completed(
    given: dict[str, Block], rows: TrainingData, n_bins: int, weights: Mapping[str, float] | None
) -> list[Block]:
    """The `given` blocks and default ones for the other features, in the table's order."""
    others = [name for name in rows.layout.features if name not in given]
    rest = rows.select(others) if given else rows
    by_name = given | {block.column: block for block in model_space(rest, n_bins, weights).blocks}
    return [by_name[name] for name, _ in features_of(rows.layout) if name in by_name]


def _knots(distribution: Distribution, n_bins: int, n_rows: float) -> FloatVector:
    """Quantile knots, plus a few in each tail, which one straight piece would fit poorly."""
    tails = _TAIL_CUTS / n_bins
    tails = tails[tails * n_rows >= _MIN_TAIL_ROWS]
    return np.union1d(
        quantile_knots(distribution, n_bins), distribution.quantiles(np.append(tails, 1 - tails))
    )


def node_values(block: Block) -> FloatVector:
    """The knots of an ordered block, or its ranks."""
    return np.asarray(block.knots if block.has_knots else block.typical, np.float64)  # type: ignore[attr-defined]


def normal_scores(
    values: FloatVector, distribution: Distribution, reach: float = 0.0
) -> FloatVector:
    """The standard normal quantiles of the values' mid-ranks, clipped as for `_smoothed`."""
    below = (np.cumsum(distribution.weights) - distribution.weights / 2) / distribution.total
    places = np.minimum(np.searchsorted(distribution.values, values), len(below) - 1)
    share = (
        special.ndtr(special.ndtri(_CLIPPED_SHARE) * (1 + 2 * reach)) if reach else _CLIPPED_SHARE
    )
    return np.asarray(special.ndtri(below[places].clip(share, 1 - share)))


def _smoothed(
    block: Block, distribution: Distribution, prior: FloatVector, weight: float, reach: float
) -> Block:
    """The block in the eigenbasis of the prior covariance, whose kernel weights are `prior`.

    Its lines go on beyond the central values, by the share `reach` of their range.
    """
    nodes = node_values(block)
    shares = node_shares(block, distribution)[:-2]
    missing = distribution.missing / (distribution.missing + distribution.total)
    shares = shares / shares.sum()
    low, high = distribution.central_range(_CLIPPED_SHARE)
    margin = reach * high - reach * low
    clipped = nodes.clip(low - margin, high + margin)

    def standard(kernel: FloatMatrix) -> FloatMatrix:
        """The kernel, centred over the rows and scaled to a mean variance of 1."""
        kernel = kernel - shares @ kernel
        kernel = kernel - (kernel @ shares)[:, None]
        return np.asarray(kernel / max(shares @ kernel.diagonal(), 1e-12))

    lines = np.stack([clipped / 2 - clipped[0] / 2, normal_scores(nodes, distribution, reach)])
    lines /= np.maximum(np.abs(lines).max(1, keepdims=True), 5e-324)
    lines -= (lines @ shares)[:, None]
    lines /= np.sqrt(np.maximum(lines**2 @ shares, 1e-12))[:, None]
    positions = lines.mean(0)
    steps = np.arange(len(nodes))
    distances = np.abs(positions[:, None] - positions) / _LENGTH_SCALE
    kernels = (
        *(np.outer(line, line) for line in lines),
        (1 + distances) * np.exp(-distances),
        np.minimum.outer(positions, positions),
        np.minimum.outer(steps, steps) * 1.0,
    )
    covariance = np.tensordot(prior, list(map(standard, kernels)), 1)
    variances, axes = np.linalg.eigh(covariance)
    # Largest variance first. The smallest is that of the constant, which centring removed.
    codebook = padded((axes * np.sqrt(variances.clip(0)))[:, :0:-1])
    if block.has_missing:
        # As in `model_space`, the indicator counts as much as a step at the median.
        is_missing = np.arange(len(codebook)) == len(codebook) - 1
        codebook = np.column_stack([codebook, 2 * np.sqrt(1 - missing) * (is_missing - missing)])
        codebook[-2] = 0
    spread = np.sqrt((1 - missing) * (1 + 4 * missing * (1 - missing)))
    return block.with_codebook(codebook * (weight / spread), [""] * codebook.shape[1])


def _with_indicators(
    block: Block, distribution: Distribution, codes: FloatVector, weight: float
) -> Block:
    """The block with an indicator for each number that may be a code, such as 999."""
    knots = np.union1d(node_values(block), codes)
    is_code = np.isin(knots, codes)
    curve = np.zeros((len(knots) + 2, block.width))
    curve[np.append(~is_code, [True, True])] = block.codebook
    shares = distribution.weights[np.isin(distribution.values, codes)] / (
        distribution.total + distribution.missing
    )
    indicators = np.append(knots, [np.nan, np.nan])[:, None] == codes
    # Each counts as much as the indicator of a missing value, which stays the last coordinate.
    indicators = 2 * weight * np.sqrt(1 - shares) * (indicators - shares)
    stop = block.width - block.has_missing
    codebook = np.hstack([curve[:, :stop], indicators, curve[:, stop:]])
    return replace(block.with_codebook(codebook, [""] * codebook.shape[1]), knots=knots)  # type: ignore[call-arg]


def node_shares(block: Block, distribution: Distribution) -> FloatVector:
    """The share of the training rows that falls on each row of the block's codebook."""
    shape = (block.n_entries, len(distribution.values))
    places = np.zeros(shape, np.intp)
    shares = np.zeros(shape)
    block.locate(
        distribution.values if block.has_knots else distribution.values.astype(np.int32),
        places,
        shares,
    )
    weighted = shares * distribution.weights
    totals = np.bincount(places.ravel(), weighted.ravel(), len(block.codebook)) * 1.0
    totals[-1] = distribution.missing
    return np.asarray(totals / totals.sum())


def _with_line(block: Block, distribution: Distribution, weight: float) -> Block:
    """A date's block with one more coordinate, for a linear trend. Its cycles are unchanged."""
    knots = node_values(block)
    codebook = block.codebook
    mean, sd = distribution.mean_and_sd()
    line = np.zeros(len(codebook))
    line[: len(knots)] = (knots - mean) / (sd or 1) * weight * np.sqrt(_SMALL_TABLE_PRIOR[:2].sum())
    return block.with_codebook(np.column_stack([line, codebook]), ("", *block.suffixes))
