"""Training a masked diffusion model, for the table's imputer and for its embedding."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from hetmix._space import Block, Sampled, Space, cells_of, occurrence_space
from hetmix._table import Column, Table, TrainingData
from hetmix._utils import UNSEEN, FloatMatrix, check_int
from hetmix.nn._base import NetworkEstimator, layer_widths
from hetmix.nn._bins import Bins
from hetmix.nn._examples import Examples, in_folds
from hetmix.nn._inputs import MAX_LEVELS, steps_of
from hetmix.nn._loop import Schedule
from hetmix.nn._scores import is_varied, normal_score, score_block
from hetmix.nn._trained import Design

# A small table is repeated up to this many rows in an epoch, each with other cells hidden.
_EPOCH_ROWS = 4096
# From this many rows, one wide network does better for its time than several narrow ones.
_LARGE = 5000
# The sizes of a visible cell's coordinates, beside a normal score's 1.
_STEPS, _LEVELS, _KNOWN, _MISSING = 1.0, 1.5, 0.5, 0.5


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
        arguments = {
            "space": _visible_space(rows, columns, 16 if is_large else 6),
            "columns": bins,
            "widths": layer_widths(sizes),
            "dropout": self.dropout,
            "n_members": (1 if is_large else 5) if self.n_estimators == "auto" else self.n_estimators,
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
            in_folds(table, None, schedule.seed)[repeated],
        )
        self._train(Design("denoiser", arguments), examples, np.zeros(0), schedule)
        return bins


def _visible_space(rows: TrainingData, columns: Sequence[Column], n_bins: int) -> Space:
    """A block for each of the columns, in their order, and then those of the other features."""
    data, table = Sampled(rows), rows.tables.whole()
    space = occurrence_space(data.rows, n_bins=n_bins, max_levels=MAX_LEVELS, n_components=16)
    blocks = {block.column: block for block in space.blocks}
    own = [_visible(blocks.pop(c.name), table, _scores(rows, c, table)) for c in columns]
    return Space((*own, *(_visible(block, table, None) for block in blocks.values())))


def _scores(rows: TrainingData, column: Column, table: Table) -> FloatMatrix | None:
    seen = rows.distributions[column.name]
    if not (column.kind.is_ordered and is_varied(seen)):
        return None
    return cells_of(score_block(column, seen, normal_score), table)


def _visible(block: Block, table: Table, scores: FloatMatrix | None) -> Block:
    """Centred occurrences, the closest line to any `scores`, and flags for known and missing.

    An unseen level is all zeros, as a hidden cell is.
    """
    is_known = ~np.logical_and.reduce([table.is_missing(name) for name in block.inputs])
    width = block.width - block.has_missing
    cells = cells_of(block, table)[is_known, :width]
    mean = cells.mean(0) if len(cells) else 0.0
    is_step, centred = steps_of(block)[:width], block.codebook[:, :width] - mean
    sizes = np.where(is_step, _STEPS / np.sqrt(max(is_step.sum() / 4, 1)), _LEVELS)
    parts = [centred * sizes, np.full((len(centred), 1), _KNOWN)]
    if scores is not None:
        steps = (cells - mean)[:, is_step]
        slopes = np.linalg.lstsq(steps.T @ steps, steps.T @ scores[is_known], 1e-10)[0]
        parts.append(centred[:, is_step] @ slopes)
    codebook = np.hstack(parts)
    codebook[UNSEEN:] = 0
    if block.has_missing:
        codebook = np.hstack([codebook, _MISSING * block.codebook[:, -1:]])
    return block.with_codebook(codebook, [""] * codebook.shape[1])
