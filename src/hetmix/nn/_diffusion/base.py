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

# A small table is repeated up to this many rows in an epoch, each with other cells hidden.
_EPOCH_ROWS = 4096
_MAX_REPEATS = 32
# From this many rows, one wide network does better for its time than several narrow ones.
_LARGE = 5000
# An ordered column's bins, its most axes and the size of its bends, in a small and a large table.
_RESOLUTIONS = ((5, 16, (0.35, 0.005)), (16, 64, (1.0, 0.3)))
# The flag of a missing value is large if another coordinate correlates with it by this many
# standard errors, and otherwise small: chance would be all that it teaches.
_TELLING = 5.0
_LARGE_FLAG = 3.0
_SMALL_FLAG = 0.3
# Each level that this many rows have gets an axis.
_AXIS_ROWS = 20
# The time of a linear start grows with the cube of the coordinates.
_MAX_LINEAR_WIDTH = 200


class DiffusionNetwork(NetworkEstimator):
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
        """`values` holds the codes and numbers of the `columns`, for rows that are in memory."""
        check_int("n_estimators", self.n_estimators, 1, also=("auto",))
        table = rows.tables.whole()
        sizes = self.hidden_layer_sizes
        is_large = table.n_rows >= _LARGE
        if isinstance(sizes, str) and sizes == "auto":
            sizes = (256, 256) if is_large else (64, 64)
        bins = [Bins.of(table, *pair) for pair in zip(columns, values.T, strict=True)]
        folds = in_folds(table, None, schedule.seed)
        plain = _value_space(rows, columns, bins, values)
        space = Space(tuple(map(_flagged, plain.blocks, _flag_sizes(plain, table))))
        has_start = not is_large and 0 < plain.width <= _MAX_LINEAR_WIDTH
        linear = LinearStart.of(plain, space, bins, table, folds) if has_start else None
        arguments = {
            "space": space,
            "linear": linear,
            "columns": bins,
            "widths": layer_widths(sizes),
            "dropout": self.dropout,
            "n_members": (1 if is_large else 5)
            if self.n_estimators == "auto"
            else self.n_estimators,
            "n_rows": float(table.n_rows),
        }
        targets = []
        for own, cells in zip(bins, values.T, strict=True):
            targets += [own.codes(cells), np.isnan(cells)][: 1 + (own.missing_share > 0)]
        weights = table.row_weights() / table.row_weights().mean()
        repeated = np.tile(
            np.arange(table.n_rows), min(math.ceil(_EPOCH_ROWS / table.n_rows), _MAX_REPEATS)
        )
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
    n_bins, most, bend = _RESOLUTIONS[table.n_rows >= _LARGE]
    space = occurrence_space(rows, n_bins=n_bins, max_levels=MAX_LEVELS, n_components=16)
    blocks = {block.column: block for block in space.blocks}
    ordered = []
    for column, own, cells in zip(columns, bins, values.T, strict=True):
        seen = np.flatnonzero(~np.isnan(cells))
        line = own.scores[own.codes(cells[seen])]
        part = table.select([column.name]).take(seen)
        line = line - line.mean()
        n_axes = max(most, int(np.count_nonzero(own.shares * len(seen) >= _AXIS_ROWS)))
        ordered.append(standardised(blocks.pop(column.name), part, line, n_axes, bend))
    return Space((*ordered, *(standardised(b, table, None, most) for b in blocks.values())))


def _flag_sizes(space: Space, table: Table) -> FloatVector:
    sample = table.take(slice(None, None, table.n_rows // SAMPLE_ROWS + 1))
    blanks = np.column_stack([sample.is_missing(block.inputs[0]) for block in space.blocks])
    both = np.hstack([blanks, space.transform(sample)])
    both = (both - both.mean(0)) / both.std(0).clip(1e-9)
    scores = np.abs(both[:, : len(space.blocks)].T @ both) / np.sqrt(len(both))
    columns = np.arange(len(space.blocks))
    scores[columns[:, None] == np.append(columns, space.owners)] = 0
    return np.where(scores.max(1) > _TELLING, _LARGE_FLAG, _SMALL_FLAG)


def _flagged(block: Block, missing: float) -> Block:
    """With a flag for a known value, and any for a missing one. An unseen level is all zeros."""
    codebook = np.pad(block.codebook, ((0, 0), (0, 1 + block.has_missing)))
    codebook[UNSEEN:] = 0
    codebook[:UNSEEN, block.width] = 1
    codebook[MISSING, block.width + 1 :] = missing
    return block.with_codebook(codebook, [""] * codebook.shape[1])
