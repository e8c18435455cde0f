"""Coordinates under which a penalty on a column's whole weights favours a smooth curve."""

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

# The prior variance of a line in the values, a line in their normal scores, bends, steps that grow
# with their bins' widths, and steps alike in every bin: for few rows, and for very many.
_FEW, _MANY = np.array([[0.2, 0.2, 0.35, 0.25, 0.0], [0.2, 0.2, 0.1, 0.0, 0.5]])
# Only many rows can tell a jump between close values from noise. This many are halfway.
_HALFWAY = 8000
# A bend is about this many standard deviations long.
_BEND = 1.0
# Each outer bin is cut again at these shares of its rows, if so many rows lie beyond.
_TAIL_CUTS = np.array([1 / 3, 1 / 10])
_MIN_TAIL_ROWS = 3
_OUTER = 0.002


def smooth_bins(n_bins: Any, rows: TrainingData, n_outputs: int) -> int:
    """Twice as many as `bins_for` gives a narrow table: the prior keeps fine bins smooth."""
    return bins_for(n_bins, rows, n_outputs, share_of_root=0.5, max_bins=96, max_weights=800)


def smooth_space(
    rows: TrainingData, n_bins: int, column_weights: Mapping[str, float] | None = None
) -> Space:
    """`model_space`, with each ordered column in the principal axes of a prior on its curve."""
    if n_bins == 1:
        return plain_space(rows, n_bins, column_weights)
    prior = _MANY + (_FEW - _MANY) * _HALFWAY / (_HALFWAY + rows.count.effective)
    weights = rows.layout.weights(column_weights)
    curves = {}
    for column in _numbers(rows):
        seen = rows.distributions[column.name]
        ordinary, codes = split_doubtful(column, seen)
        weight = weights.get(column.name, 1.0)
        knots = _knots(ordinary, n_bins, ordinary.total * rows.count.effective / rows.count.total)
        block = _number_block(column, knots, np.zeros((len(knots), 1)), seen.missing > 0)
        block = _smoothed(block, ordinary, prior, weight)
        curves[column.name] = _with_indicators(block, seen, codes, weight) if len(codes) else block
    blocks = []
    for block in _completed(curves, rows, n_bins, column_weights):
        is_curved = block.is_ordered and block.width > 1 + block.has_missing
        if is_curved and block.column not in curves and (block.has_levels or block.has_knots):
            seen = rows.distributions[block.column]
            weight = weights.get(block.column, 1.0)
            has_cycles = block.needs_rows
            block = (
                _with_line(block, seen, weight)
                if has_cycles
                else _smoothed(block, seen, prior, weight)
            )
        blocks.append(block)
    return Space(tuple(blocks))


def plain_space(
    rows: TrainingData, n_bins: int, column_weights: Mapping[str, float] | None = None
) -> Space:
    """`model_space`, in which one bin makes a complete number its standard score at no cost."""
    weights = rows.layout.weights(column_weights)
    lines = {}
    for column in _numbers(rows) if n_bins == 1 else ():
        if not column.missing_share:
            knots = np.array([column.low, column.high])
            line = (knots / column.sd - column.mean / column.sd) * weights.get(column.name, 1.0)
            lines[column.name] = _number_block(column, knots, line[:, None], False)
    return Space(tuple(_completed(lines, rows, n_bins, column_weights)))


def _numbers(rows: TrainingData) -> list[Column]:
    """The features that are one plain number, which varies."""
    own = (held for _, held in features_of(rows.layout) if isinstance(held, Column))
    return [c for c in own if c.has_numbers and not c.is_date and c.low < c.high and c.sd > 0]


def _number_block(
    column: Column, knots: FloatVector, rows: FloatMatrix, has_missing: bool
) -> Block:
    low, high = edge_names(column, knots[[0, -1]])
    return NumberBlock(column.name, (f"[{low}, {high}]",), padded(rows), True, has_missing, knots)


def _completed(
    own: dict[str, Block], rows: TrainingData, n_bins: int, weights: Mapping[str, float] | None
) -> list[Block]:
    """These blocks, and those of `model_space` for the other features, in the table's order."""
    rest = rows.select([name for name in rows.layout.features if name not in own]) if own else rows
    found = own | {block.column: block for block in model_space(rest, n_bins, weights).blocks}
    return [found[name] for name, _ in features_of(rows.layout) if name in found]


def _knots(seen: Distribution, n_bins: int, n_rows: float) -> FloatVector:
    """One straight piece from the last quantile to the greatest value would miss a long tail."""
    tails = _TAIL_CUTS / n_bins
    tails = tails[tails * n_rows >= _MIN_TAIL_ROWS]
    return np.union1d(quantile_knots(seen, n_bins), seen.quantiles(np.append(tails, 1 - tails)))


def node_values(block: Block) -> FloatVector:
    """The knots of an ordered block, or its ranks."""
    return np.asarray(block.knots if block.has_knots else block.typical, np.float64)  # type: ignore[attr-defined]


def normal_scores(values: FloatVector, seen: Distribution) -> FloatVector:
    below = (np.cumsum(seen.weights) - seen.weights / 2) / seen.total
    places = np.minimum(np.searchsorted(seen.values, values), len(below) - 1)
    return np.asarray(special.ndtri(below[places].clip(_OUTER, 1 - _OUTER)))


def _smoothed(block: Block, seen: Distribution, prior: FloatVector, weight: float) -> Block:
    nodes = node_values(block)
    shares = node_shares(block, seen)[:-2]
    missing = seen.missing / (seen.missing + seen.total)
    shares = shares / shares.sum()
    inner = nodes.clip(*seen.central_range(_OUTER))

    def standard(kernel: FloatMatrix) -> FloatMatrix:
        kernel = kernel - shares @ kernel
        kernel = kernel - (kernel @ shares)[:, None]
        return np.asarray(kernel / max(shares @ kernel.diagonal(), 1e-12))

    lines = np.stack([inner / 2 - inner[0] / 2, normal_scores(nodes, seen)])
    lines /= np.maximum(np.abs(lines).max(1, keepdims=True), 5e-324)
    lines -= (lines @ shares)[:, None]
    lines /= np.sqrt(np.maximum(lines**2 @ shares, 1e-12))[:, None]
    place = lines.mean(0)
    steps = np.arange(len(nodes))
    distances = np.abs(place[:, None] - place) / _BEND
    kernels = (
        *(np.outer(line, line) for line in lines),
        (1 + distances) * np.exp(-distances),
        np.minimum.outer(place, place),
        np.minimum.outer(steps, steps) * 1.0,
    )
    variances, axes = np.linalg.eigh(np.tensordot(prior, list(map(standard, kernels)), 1))
    codebook = padded((axes * np.sqrt(variances.clip(0)))[:, :0:-1])
    if block.has_missing:
        # As in `model_space`, the indicator counts as much as a step at the median.
        is_missing = np.arange(len(codebook)) == len(codebook) - 1
        codebook = np.column_stack([codebook, 2 * np.sqrt(1 - missing) * (is_missing - missing)])
        codebook[-2] = 0
    spread = np.sqrt((1 - missing) * (1 + 4 * missing * (1 - missing)))
    return block.with_codebook(codebook * (weight / spread), [""] * codebook.shape[1])


def _with_indicators(block: Block, seen: Distribution, codes: FloatVector, weight: float) -> Block:
    """The curve's block with a knot for each doubtful code, whose effect is free of the curve."""
    knots = np.union1d(node_values(block), codes)
    is_code = np.isin(knots, codes)
    curve = np.zeros((len(knots) + 2, block.width))
    curve[np.append(~is_code, [True, True])] = block.codebook
    shares = seen.weights[np.isin(seen.values, codes)] / (seen.total + seen.missing)
    indicators = np.append(knots, [np.nan, np.nan])[:, None] == codes
    # Each counts as much as the indicator of a missing value, which stays the last coordinate.
    indicators = 2 * weight * np.sqrt(1 - shares) * (indicators - shares)
    stop = block.width - block.has_missing
    codebook = np.hstack([curve[:, :stop], indicators, curve[:, stop:]])
    return replace(block.with_codebook(codebook, [""] * codebook.shape[1]), knots=knots)  # type: ignore[call-arg]


def node_shares(block: Block, seen: Distribution) -> FloatVector:
    """The mean share that a row has in each row of the codebook."""
    shape = (block.n_entries, len(seen.values))
    places = np.zeros(shape, np.intp)
    shares = np.zeros(shape)
    block.locate(seen.values if block.has_knots else seen.values.astype(np.int32), places, shares)
    found = np.bincount(places.ravel(), (shares * seen.weights).ravel(), len(block.codebook)) * 1.0
    found[-1] = seen.missing
    return np.asarray(found / found.sum())


def _with_line(block: Block, seen: Distribution, weight: float) -> Block:
    """A date, whose trend also gets a straight line. Its cycles stay as they are."""
    knots = node_values(block)
    codebook = block.codebook
    mean, sd = seen.mean_and_sd()
    line = np.zeros(len(codebook))
    line[: len(knots)] = (knots - mean) / (sd or 1) * weight * np.sqrt(_FEW[:2].sum())
    return block.with_codebook(np.column_stack([line, codebook]), ("", *block.suffixes))
