"""Training a masked diffusion model, for the table's imputer and for its embedding."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import block_diag

from hetmix._space import Block, Space, occurrence_space
from hetmix._table import Column, Table, TrainingData
from hetmix._utils import MISSING, UNSEEN, FloatMatrix, IntVector, check_int
from hetmix.impute import precisions, standardised
from hetmix.nn._base import NetworkEstimator, layer_widths
from hetmix.nn._bins import Bins
from hetmix.nn._examples import Examples, in_folds
from hetmix.nn._inputs import MAX_LEVELS
from hetmix.nn._loop import Schedule
from hetmix.nn._modules.linear_start import LinearStart
from hetmix.nn._trained import Design

# A small table is repeated up to this many rows in an epoch, each with other cells hidden.
_EPOCH_ROWS = 4096
# From this many rows, one wide network does better for its time than several narrow ones.
_LARGE = 5000
# The sizes of a cell's flags and of an ordered column's bends, beside a normal score's 1.
_KNOWN, _MISSING, _BEND, _BEND_LARGE = 1.0, 0.5, 0.35, 0.6
_N_BINS = 5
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
        table, sizes = rows.tables.whole(), self.hidden_layer_sizes
        is_large = table.n_rows >= _LARGE
        if isinstance(sizes, str) and sizes == "auto":
            sizes = (256, 256) if is_large else (64, 64)
        bins = [Bins.of(table, *pair) for pair in zip(columns, values.T, strict=True)]
        folds, plain = (
            in_folds(table, None, schedule.seed),
            _value_space(rows, columns, bins, values),
        )
        space = Space(tuple(map(_flagged, plain.blocks)))
        has_start = not is_large and 0 < plain.width <= _MAX_LINEAR_WIDTH
        linear = _linear_start(plain, space, bins, table, folds) if has_start else None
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
        repeated = np.tile(np.arange(table.n_rows), math.ceil(_EPOCH_ROWS / table.n_rows))
        examples = Examples(
            table.take(repeated),
            np.column_stack(targets)[repeated],
            weights[repeated],
            folds[repeated],
        )
        self._train(Design("denoiser", arguments), examples, np.zeros(0), schedule)
        if linear is not None:  # only training needs the folds' Gaussians
            arguments["linear"] = replace(linear, precisions=linear.precisions[:1])
        return bins


def _value_space(
    rows: TrainingData, columns: Sequence[Column], bins: Sequence[Bins], values: FloatMatrix
) -> Space:
    """Uncorrelated axes for each of the columns, in their order, and then for the other features.

    The first axis of an ordered column follows its normal scores.
    """
    table = rows.tables.whole()
    n_bins, most, bend = (16, 64, _BEND_LARGE) if table.n_rows >= _LARGE else (_N_BINS, 16, _BEND)
    space = occurrence_space(rows, n_bins=n_bins, max_levels=MAX_LEVELS, n_components=16)
    blocks, ordered = {block.column: block for block in space.blocks}, []
    for column, own, cells in zip(columns, bins, values.T, strict=True):
        seen = np.flatnonzero(~np.isnan(cells))
        line = own.scores[own.codes(cells[seen])]
        part, line = table.select([column.name]).take(seen), line - line.mean()
        n_axes = max(most, int(np.count_nonzero(own.shares * len(seen) >= _AXIS_ROWS)))
        ordered.append(standardised(blocks.pop(column.name), part, line, n_axes, bend))
    return Space((*ordered, *(standardised(b, table, None, most) for b in blocks.values())))


def _flagged(block: Block) -> Block:
    """With a flag for a known value, and any for a missing one. An unseen level is all zeros."""
    codebook = np.pad(block.codebook, ((0, 0), (0, 1 + block.has_missing)))
    codebook[UNSEEN:], codebook[:UNSEEN, block.width] = 0, _KNOWN
    codebook[MISSING, block.width + 1 :] = _MISSING
    return block.with_codebook(codebook, [""] * codebook.shape[1])


def _linear_start(
    plain: Space, flagged: Space, bins: Sequence[Bins], table: Table, folds: IntVector
) -> LinearStart:
    starts = np.array([part.start for part in flagged.slices])
    widths = np.array([block.width for block in plain.blocks])
    places = np.concatenate([start + np.arange(w) for start, w in zip(starts, widths, strict=True)])
    flags, rows = (starts + widths)[plain.owners], flagged.transform(table)
    x, is_unknown = rows[:, places], rows[:, flags] == 0
    held_out = [folds == fold for fold in range(folds.max() + 1)]
    readouts = []
    for (block, part), own in zip(plain, bins, strict=False):
        readout = np.zeros((block.width, own.n_outputs))
        codes = own.codes(table[block.column].astype(float))[~table.is_missing(block.column)]
        cells = x[~table.is_missing(block.column), part]
        if own.scores.any():
            readout[:, 0] = np.linalg.lstsq(cells, own.scores[codes], 1e-8)[0]
        else:
            # As in a linear discriminant, a level's logit grows along its own coordinates.
            sums = np.eye(len(own.scores))[codes].T @ cells
            readout[:, 2 : 2 + len(sums)] = sums.T / np.bincount(codes, minlength=len(sums)).clip(1)
        readouts.append(readout)
    readout = block_diag(*readouts)
    readout = np.pad(readout, ((0, plain.width - len(readout)), (0, 0)))
    return LinearStart(
        places, flags, tuple(precisions(x, is_unknown, plain.slices, held_out)), readout
    )
