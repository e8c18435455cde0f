"""Training a masked diffusion model, for the table's imputer and for its embedding."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from hetmix._space import SAMPLE_ROWS, Block, Space, occurrence_space
from hetmix._table import Column, Table, TrainingData
from hetmix._utils import MISSING, UNSEEN, FloatMatrix, FloatVector, check_int
from hetmix.impute import standardised
from hetmix.nn._base import NetworkEstimator, layer_widths
from hetmix.nn._bins import Bins
from hetmix.nn._examples import Examples, in_folds
from hetmix.nn._inputs import MAX_LEVELS
from hetmix.nn._loop import Schedule
from hetmix.nn._modules.linear_start import LinearStart
from hetmix.nn._trained import Design

# A small table is repeated up to this many rows in an epoch, each time with other cells masked.
_EPOCH_ROWS = 4096
# The most times that a table is repeated in an epoch.
_MAX_REPEATS = 32
# From this many rows, one wide network does better for its time than several narrow ones.
LARGE = 5000
# (bins, most axes, `bends` for `standardised`) of an ordered column, in a small and a large table.
_RESOLUTIONS = ((5, 16, (0.35, 0.005)), (16, 64, (1.0, 0.3)))
# A missing indicator is informative if it correlates with another coordinate by this many standard
# errors.
_INFORMATIVE_Z = 5.0
# The scale of an informative missing indicator.
_LARGE_FLAG = 3.0
# The scale of any other missing indicator, from which the network would learn only noise.
_SMALL_FLAG = 0.3
# Each level that this many rows have gets an axis.
_AXIS_ROWS = 20
# The time of a linear start grows with the cube of the coordinates.
_MAX_LINEAR_WIDTH = 200


class DiffusionNetwork(NetworkEstimator):
    """The base of the estimators that train a masked diffusion model."""

    _search_space: ClassVar = {
        "hidden_layer_sizes": [(64, 64), (128, 128), (256, 256), (256, 256, 256)],
        "dropout": (0.0, 0.3),
        "learning_rate": (1e-3, 1e-2),
        "weight_decay": (1e-3, 1.0),
    }

    hidden_layer_sizes: Any
    n_estimators: Any

    def _train_diffusion(
        self, rows: TrainingData, columns: Sequence[Column], values: FloatMatrix, schedule: Schedule
    ) -> list[Bins]:
        """Train the denoiser, and return each column's bins.

        `values` holds the codes and numbers of the `columns`, for rows that are in memory.
        """
        check_int("n_estimators", self.n_estimators, 1, also=("auto",))
        table = rows.tables.whole()
        sizes = self.hidden_layer_sizes
        is_large = table.n_rows >= LARGE
        if isinstance(sizes, str) and sizes == "auto":
            sizes = (256, 256) if is_large else (64, 64)
        bins = [Bins.of(table, *pair) for pair in zip(columns, values.T, strict=True)]
        folds = in_folds(table, None, schedule.seed)
        plain = _value_space(rows, columns, bins, values)
        space = Space(tuple(map(_flagged, plain.blocks, _flag_sizes(plain, table))))
        has_start = not is_large and 0 < plain.width <= _MAX_LINEAR_WIDTH
        linear = LinearStart.of(plain, space, bins, table, folds) if has_start else None
        default_n_members = 1 if is_large else 5
        arguments = {
            "space": space,
            "linear": linear,
            "columns": bins,
            "widths": layer_widths(sizes),
            "dropout": self.dropout,
            "n_members": default_n_members if self.n_estimators == "auto" else self.n_estimators,
            "n_rows": float(table.n_rows),
        }
        targets = []
        for column_bins, cells in zip(bins, values.T, strict=True):
            targets.append(column_bins.codes(cells))
            if column_bins.missing_share > 0:
                targets.append(np.isnan(cells))
        weights = table.row_weights() / table.row_weights().mean()
        n_repeats = min(math.ceil(_EPOCH_ROWS / table.n_rows), _MAX_REPEATS)
        repeated = np.tile(np.arange(table.n_rows), n_repeats)
        examples = Examples(
            table.take(repeated),
            np.column_stack(targets)[repeated],
            weights[repeated],
            folds[repeated],
        )
        self._train(Design("denoiser", arguments), examples, np.zeros(0), schedule)
        if linear is not None:  # only training needs the folds' Gaussians
            arguments["linear"] = replace(
                linear, precisions=linear.precisions[:1], variances=linear.variances[:1]
            )
        return bins


def _value_space(
    rows: TrainingData, columns: Sequence[Column], bins: Sequence[Bins], values: FloatMatrix
) -> Space:
    """Uncorrelated axes for each of the columns, in their order, and then for the other features.

    The first axis of an ordered column follows its normal scores.
    """
    table = rows.tables.whole()
    n_bins, max_axes, bend = _RESOLUTIONS[table.n_rows >= LARGE]
    space = occurrence_space(rows, n_bins=n_bins, max_levels=MAX_LEVELS, n_components=16)
    blocks = {block.column: block for block in space.blocks}
    ordered = []
    for column, column_bins, cells in zip(columns, bins, values.T, strict=True):
        observed = np.flatnonzero(~np.isnan(cells))
        scores = column_bins.scores[column_bins.codes(cells[observed])]
        part = table.select([column.name]).take(observed)
        scores = scores - scores.mean()
        n_axes = max(
            max_axes, int(np.count_nonzero(column_bins.shares * len(observed) >= _AXIS_ROWS))
        )
        ordered.append(standardised(blocks.pop(column.name), part, scores, n_axes, bend))
    return Space((*ordered, *(standardised(b, table, None, max_axes) for b in blocks.values())))


def _flag_sizes(space: Space, table: Table) -> FloatVector:
    """The scale of each block's missing indicator: large only if it is informative."""
    sample = table.take(slice(None, None, table.n_rows // SAMPLE_ROWS + 1))
    blanks = np.column_stack([sample.is_missing(block.inputs[0]) for block in space.blocks])
    both = np.hstack([blanks, space.transform(sample)])
    both = (both - both.mean(0)) / both.std(0).clip(1e-9)
    scores = np.abs(both[:, : len(space.blocks)].T @ both) / np.sqrt(len(both))
    columns = np.arange(len(space.blocks))
    scores[columns[:, None] == np.append(columns, space.owners)] = 0
    return np.where(scores.max(1) > _INFORMATIVE_Z, _LARGE_FLAG, _SMALL_FLAG)


def _flagged(block: Block, missing: float) -> Block:
    """The block with an indicator for an observed value and, if needed, one for a missing value.

    An unseen level is all zeros.
    """
    codebook = np.pad(block.codebook, ((0, 0), (0, 1 + block.has_missing)))
    codebook[UNSEEN:] = 0
    codebook[:UNSEEN, block.width] = 1
    codebook[MISSING, block.width + 1 :] = missing
    return block.with_codebook(codebook, [""] * codebook.shape[1])
