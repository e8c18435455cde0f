"""Use a trained diffusion model: guess, draw or score cells, one column at a time."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor

from hetmix._space import cells_of
from hetmix._table import Column, Table
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, IntVector, spans
from hetmix.impute import PossibleValues, with_values
from hetmix.nn._devices import CPU, find_device
from hetmix.nn._diffusion.smoothing import Smoothing, without_rare_values
from hetmix.nn._modules.denoiser import Head
from hetmix.nn._trained import Trained

# Rows in a batch. They share the order in which their columns are revealed.
_CHUNK_ROWS = 1024
# Log probabilities are averaged over this many random column orders, and their reverses.
_N_ORDERS = 2
# The iterations that match the drawn marginal distributions to the real ones.
_N_TRIALS = 4
# A time bound: about this many cells are drawn in each of those iterations.
_TRIAL_CELLS = 60_000
# The log probability that a number loses for each width of its column's middle 98% by which it lies
# outside that range.
_FAR = 4.0


class Revealer:
    """Predicts, draws and scores cells with a trained denoiser.

    `values` are matrices of codes and numbers. A NaN in them is masked, unless `is_blank` marks it
    as truly missing.
    """

    def __init__(
        self,
        trained: Trained,
        columns: Sequence[Column],
        possible: Sequence[PossibleValues],
        device: Any,
        dtype: torch.dtype = torch.float64,
    ) -> None:
        self._device = find_device(device) or CPU
        self._dtype = dtype
        self._network: Any = trained.network().to(self._device, dtype)
        self._columns = columns
        self._possible = possible
        self.bins = trained.design.arguments["columns"]
        self._heads = [Head([bins]).to(self._device, dtype) for bins in self.bins]
        self._parts = self._network.space.slices

    def guesses(self, table: Table, values: FloatMatrix, is_blank: BoolArray) -> FloatMatrix:
        """The values with a point prediction in place of each NaN."""
        filled = values.copy()
        incomplete = np.flatnonzero(np.isnan(values).any(1))
        for rows in (incomplete[span] for span in spans(len(incomplete), _CHUNK_ROWS)):
            visible = self._visible(table.take(rows), values[rows], is_blank[rows])
            for index, bins in enumerate(self.bins):
                hidden_rows = np.flatnonzero(np.isnan(values[rows, index]))
                if len(hidden_rows):
                    chances = self._chances(visible[hidden_rows], index)[0]
                    filled[rows[hidden_rows], index] = bins.best_guesses(
                        chances, self._possible[index], self._columns[index].doubtful
                    )
        return filled

    def draws(
        self,
        table: Table,
        values: FloatMatrix,
        is_blank: BoolArray,
        is_open: BoolArray,
        random: np.random.Generator,
        *,
        only_shared: bool = False,
        pooled: Collection[int] = (),
        may_be_missing: bool = False,
        offsets: Sequence[FloatVector] | None = None,
        sums: Sequence[FloatVector] = (),
    ) -> FloatMatrix:
        """The values with their open cells drawn, a column at a time.

        `offsets` are added to each column's logits, and its chances are added to any `sums`. With
        `only_shared`, rare values are not drawn, except for the levels of the `pooled` columns.
        """
        filled = values.copy()
        incomplete = np.flatnonzero(is_open.any(1))
        for rows in (incomplete[span] for span in spans(len(incomplete), _CHUNK_ROWS)):
            visible = self._visible(table.take(rows), values[rows], is_blank[rows])
            for index in self._order(random):
                open_rows = np.flatnonzero(is_open[rows, index])
                if not len(open_rows):
                    continue
                chances, missing = self._chances(
                    visible[open_rows], index, offsets and offsets[index]
                )
                if sums:
                    sums[index][:] += [*((1 - missing) @ chances), missing.sum()]
                hides_rare = only_shared and index not in pooled
                places = self.bins[index].drawn(chances, random, only_shared=hides_rare)
                bins = self.bins[index].bin_of[places]
                drawn = self._smoothings[index].drawn(places, random)
                if only_shared and self.bins[index].tails:
                    drawn = without_rare_values(
                        drawn, self.bins[index], self._possible[index], random
                    )
                is_missing = may_be_missing & (random.random(len(open_rows)) < missing)
                filled[rows[open_rows], index] = np.where(is_missing, np.nan, drawn)
                visible[open_rows, self._parts[index]] = self._codebooks[index][
                    np.where(is_missing, -1, bins)
                ]
        return filled

    def offsets(self, is_drawn: BoolArray, random: np.random.Generator) -> list[FloatVector]:
        """Logit offsets with which unconditional draws match the real marginal distributions.

        Each column has one for each bin, and last one for being missing. Without them, small errors
        add up from column to column.
        """
        n_rows = int(np.clip(_TRIAL_CELLS // len(is_drawn), _CHUNK_ROWS, 6 * _CHUNK_ROWS))
        blank = np.full((n_rows, len(is_drawn)), np.nan)
        table = Table((), {}, n_rows)
        is_open = np.tile(is_drawn, (n_rows, 1))

        def correction(offsets: list[FloatVector]) -> tuple[list[FloatVector], float]:
            """A step toward the real margins, and the total variation distance from them."""
            sums = [np.zeros_like(offset) for offset in offsets]
            steps = [np.zeros_like(offset) for offset in offsets]
            self.draws(
                table,
                blank,
                blank == 0,
                is_open,
                random,
                may_be_missing=True,
                offsets=offsets,
                sums=sums,
            )
            distance = 0.0
            for index in np.flatnonzero(is_drawn):
                bins = self.bins[index]
                (*bin_totals, missing) = sums[index] + 1e-9
                shares = np.divide(bin_totals, sum(bin_totals))
                steps[index][:-1] = np.log(bins.shares / shares).clip(-2, 2)
                if bins.missing_share:
                    wanted = logit(bins.missing_share) - np.log(missing / sum(bin_totals))
                    steps[index][-1] = np.clip(wanted, -2, 2)
                bin_distance = abs(bins.shares - shares).sum() / 2
                missing_distance = abs(missing / n_rows - bins.missing_share)
                distance += bin_distance + missing_distance
            return steps, distance

        # Columns that follow each other all correct the same error, so a step can overshoot.
        # It is halved until it helps.
        best = [np.zeros(len(bins.scores) + 1) for bins in self.bins]
        rate = 1.0
        steps, least = correction(best)
        for _ in range(_N_TRIALS):
            tried = [offset + rate * step for offset, step in zip(best, steps, strict=True)]
            further, distance = correction(tried)
            if distance < least:
                best = tried
                steps = further
                least = distance
            else:
                rate /= 2
        return best

    def log_probabilities(
        self, table: Table, values: FloatMatrix, is_blank: BoolArray, is_unseen: BoolArray
    ) -> FloatVector:
        """The log probability of each row's observed cells, averaged over column orders."""
        random = np.random.default_rng(0)
        totals = np.zeros(len(values))
        orders = [random.permutation(len(self.bins)).tolist() for _ in range(_N_ORDERS)]
        for rows in spans(len(values), _CHUNK_ROWS):
            whole = self._visible(table.take(rows), values[rows], is_blank[rows])
            for order in (*orders, *(order[::-1] for order in orders)):
                visible = whole.clone()
                visible[:, : self._parts[len(order) - 1].stop] = 0
                for index in order:
                    codes = self.bins[index].codes(values[rows, index])
                    chances = self._chances(visible, index)[0][np.arange(len(codes)), codes]
                    totals[rows] += np.log(chances + 1e-12) * (codes >= 0) / (2 * _N_ORDERS)
                    visible[:, self._parts[index]] = whole[:, self._parts[index]]
        for index, bins in enumerate(self.bins):
            totals -= is_unseen[:, index] * np.log(2 * bins.weights.sum())
            if not bins.has_levels:
                totals -= _FAR * _beyond(bins.values, bins.weights, values[:, index])
        return totals

    @cached_property
    def _codebooks(self) -> list[Tensor]:
        return [self._codebook(index) for index in range(len(self.bins))]

    @cached_property
    def _smoothings(self) -> list[Smoothing]:
        return [
            Smoothing.of(bins, possible)
            for bins, possible in zip(self.bins, self._possible, strict=True)
        ]

    def _order(self, random: np.random.Generator) -> list[int]:
        """A random order of the columns, with labels first.

        Given the labels, a number is more often unimodal.
        """
        shuffled = random.permutation(len(self.bins)).tolist()
        return sorted(shuffled, key=lambda index: not self.bins[index].has_levels)

    def _visible(self, table: Table, values: FloatMatrix, is_blank: BoolArray) -> Tensor:
        """The network's inputs for these rows, with zeros for the masked cells."""
        space = self._network.space
        known = with_values(table, self._columns, values)
        is_hidden = np.isnan(values) & ~is_blank
        coordinates = np.zeros((len(values), space.width))
        for index, (block, part) in enumerate(space):
            if all(name in known.data for name in block.inputs):
                block.add_to(coordinates, part.start, known)
            if index < len(self.bins):
                coordinates[is_hidden[:, index], part] = 0
        return torch.from_numpy(coordinates).to(self._device, self._dtype)

    def _codebook(self, index: int) -> Tensor:
        """The coordinates of each bin, and last of a missing value."""
        centres = np.append(self.bins[index].centres, np.nan)[:, None]
        table = with_values(Table((), {}, len(centres)), [self._columns[index]], centres)
        cells = cells_of(self._network.space.blocks[index], table)
        return torch.from_numpy(cells).to(self._device, self._dtype)

    def _chances(
        self, visible: Tensor, index: int, offsets: Any = None
    ) -> tuple[FloatMatrix, FloatVector]:
        """The probabilities of one column's bins, and of its being missing.

        This masks the column in `visible`, in place.
        """
        visible[:, self._parts[index]] = 0
        network = self._network
        n_bins = len(self.bins[index].scores)
        with torch.autocast(self._device.type, enabled=False):
            outputs = network(visible, part=network.parts[index])
            logits = self._heads[index](outputs.mean(0)).double().cpu()
        if offsets is not None:
            logits[:, :n_bins] += torch.from_numpy(offsets[:-1].copy())
            logits[:, n_bins + 1 :] += offsets[-1]
        missing = logits[:, n_bins:].softmax(1)[:, 1:].sum(1)
        return logits[:, :n_bins].softmax(1).numpy(), missing.numpy()


def _beyond(points: FloatVector, weights: FloatVector, values: FloatVector) -> FloatVector:
    """How far values lie outside the middle 98% of a column, in lengths of that range."""
    ends: IntVector = np.searchsorted(np.cumsum(weights), weights.sum() * np.array([0.01, 0.99]))
    low, high = points[ends]
    length = (high - low) or np.ptp(points) or abs(high) or 1.0
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.maximum(low - values, values - high) / length).clip(0, 1e6)
