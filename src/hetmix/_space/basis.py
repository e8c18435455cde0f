"""The design matrix of the models: occurrence blocks, centred and scaled to total variance 1.

Under this scaling a noise column has the same expected squared gradient norm, however many levels
or bins it has.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hetmix._space.blocks import Block, Support
from hetmix._space.factory import occurrence_space
from hetmix._space.sampled import Sampled
from hetmix._space.space import Space
from hetmix._table import TrainingData
from hetmix._utils import MISSING, UNSEEN, check_int

_MAX_LEVELS = 256
# A variance up to this is rounding error, and the coordinate counts as constant.
_CONSTANT = 1e-14


def bins_for(
    n_bins: Any,
    rows: TrainingData,
    n_outputs: int,
    *,
    share_of_root: float = 0.25,
    max_bins: int = 48,
    max_weights: int = 2000,
) -> int:
    """The number of bins: `n_bins`, or for "auto" `share_of_root` × sqrt(effective rows).

    A wide table gets fewer bins, so that its numeric columns have about `max_weights` coefficients.
    """
    check_int("n_bins", n_bins, 1, also=("auto",))
    if n_bins != "auto":
        return int(n_bins)
    numbers = (rows.distributions[c.name] for c in rows.layout.columns if c.has_numbers)
    n_curves = n_outputs * sum(len(distribution.values) > 2 for distribution in numbers)
    most = np.clip(max_weights // max(n_curves, 1), 2, max_bins)
    return int(np.clip(np.sqrt(rows.count.effective) * share_of_root, 1, most))


def model_space(
    rows: TrainingData,
    n_bins: int,
    column_weights: Mapping[str, float] | None = None,
    max_levels: int = _MAX_LEVELS,
) -> Space:
    """A block for each feature that varies. A column's weight multiplies its coordinates."""
    data = Sampled(rows)
    weights = rows.layout.weights(column_weights)
    blocks = []
    for block in occurrence_space(rows, n_bins=n_bins, max_levels=max_levels).blocks:
        weight = np.mean([weights.get(name, 1.0) for name in block.inputs])
        scaled = _scaled(block, data.support(block), float(weight))
        if scaled.width:
            blocks.append(scaled)
    return Space(tuple(blocks))


def _scaled(block: Block, support: Support, weight: float) -> Block:
    """The block centred, without constant coordinates, and scaled to total variance `weight`²."""
    points, shares = support
    mean = shares @ points
    variances = shares @ (points - mean) ** 2
    kept = variances > _CONSTANT
    gains = np.ones(block.width)
    codebook = block.codebook - mean
    is_nominal = block.is_nominal
    if block.has_levels:
        # An unseen level has no effect. A known rank without training rows keeps its place.
        codebook[UNSEEN] = 0
        codebook[:UNSEEN][(shares[:MISSING] == 0) & is_nominal] = 0
    value_variance = variances[:-1].sum()  # without the missing indicator, if there is one
    if is_nominal and kept.sum() == 2:
        kept[kept.argmax()] = False  # either coordinate gives the other
    elif block.has_missing and not is_nominal and value_variance > _CONSTANT:
        # The indicator's share of the variance must not depend on the number of bins or on skew.
        gains[-1] = 2 * np.sqrt(value_variance)
    suffixes = [suffix for suffix, is_kept in zip(block.suffixes, kept, strict=True) if is_kept]
    spread = np.sqrt((variances * gains**2)[kept].sum()) or 1.0
    return block.with_codebook((codebook * gains)[:, kept] * (weight / spread), suffixes)
