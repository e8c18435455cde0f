"""Use a trained diffusion model: guess, draw or score cells, one column at a time."""

from collections.abc import Sequence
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
from hetmix.nn._diffusion.smoothing import Smoothing, without_own_values
from hetmix.nn._modules.denoiser import Head
from hetmix.nn._trained import Trained

# Rows are worked on this many at a time, and those share the order in which they are revealed.
_CHUNK_ROWS = 1024
_N_ORDERS = 2
# The margins are matched by this many trial draws of about this many cells.
_N_TRIALS = 4
_TRIAL_CELLS = 60_000
# What a number loses for each length of its column's usual range that it lies beyond that range.
_FAR = 4.0


class Revealer:
    """Values are matrices of codes and numbers. A NaN in them is hidden, unless it `is_blank`."""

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
        self._bins = trained.design.arguments["columns"]
        self._heads = [Head([bins]).to(self._device, dtype) for bins in self._bins]
        self._parts = self._network.space.slices

    def guesses(self, table: Table, values: FloatMatrix, is_blank: BoolArray) -> FloatMatrix:
        found = values.copy()
        incomplete = np.flatnonzero(np.isnan(values).any(1))
        for rows in (incomplete[span] for span in spans(len(incomplete), _CHUNK_ROWS)):
            visible = self._visible(table.take(rows), values[rows], is_blank[rows])
            for at, bins in enumerate(self._bins):
                if len(own := np.flatnonzero(np.isnan(values[rows, at]))):
                    chances = self._chances(visible[own], at)[0]
                    found[rows[own], at] = bins.best_guesses(
                        chances, self._possible[at], self._columns[at].doubtful
                    )
        return found

    def draws(
        self,
        table: Table,
        values: FloatMatrix,
        is_blank: BoolArray,
        is_open: BoolArray,
        random: np.random.Generator,
        *,
        only_shared: bool = False,
        may_be_missing: bool = False,
        offsets: Sequence[FloatVector] | None = None,
        sums: Sequence[FloatVector] = (),
    ) -> FloatMatrix:
        """The values with their open cells drawn, a column at a time.

        `offsets` are added to each column's logits, and its chances are added to any `sums`.
        """
        found = values.copy()
        incomplete = np.flatnonzero(is_open.any(1))
        for rows in (incomplete[span] for span in spans(len(incomplete), _CHUNK_ROWS)):
            visible = self._visible(table.take(rows), values[rows], is_blank[rows])
            for at in self._order(random):
                if not len(own := np.flatnonzero(is_open[rows, at])):
                    continue
                chances, missing = self._chances(visible[own], at, offsets and offsets[at])
                if sums:
                    sums[at][:] += [*((1 - missing) @ chances), missing.sum()]
                places = self._bins[at].drawn(chances, random, only_shared=only_shared)
                bins = self._bins[at].bin_of[places]
                drawn = self._smoothings[at].drawn(places, random)
                if only_shared and self._bins[at].tails:
                    drawn = without_own_values(drawn, self._bins[at], self._possible[at], random)
                is_missing = may_be_missing & (random.random(len(own)) < missing)
                found[rows[own], at] = np.where(is_missing, np.nan, drawn)
                visible[own, self._parts[at]] = self._codebooks[at][np.where(is_missing, -1, bins)]
        return found

    def offsets(self, is_drawn: BoolArray, random: np.random.Generator) -> list[FloatVector]:
        """What to add to the logits of each column's bins, and last to that of its being missing,
        so that rows drawn from nothing have the real margins. Small errors otherwise add up."""
        n_rows = int(np.clip(_TRIAL_CELLS // len(is_drawn), _CHUNK_ROWS, 6 * _CHUNK_ROWS))
        blank = np.full((n_rows, len(is_drawn)), np.nan)
        table = Table((), {}, n_rows)
        is_open = np.tile(is_drawn, (n_rows, 1))

        def correction(offsets: list[FloatVector]) -> tuple[list[FloatVector], float]:
            """A step toward the real margins, and the total variation distance from them."""
            sums, steps = ([np.zeros_like(own) for own in offsets] for _ in range(2))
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
            for at in np.flatnonzero(is_drawn):
                bins = self._bins[at]
                (*found, missing) = sums[at] + 1e-9
                shares = np.divide(found, sum(found))
                steps[at][:-1] = np.log(bins.shares / shares).clip(-2, 2)
                if bins.missing_share:
                    wanted = logit(bins.missing_share) - np.log(missing / sum(found))
                    steps[at][-1] = np.clip(wanted, -2, 2)
                distance += abs(bins.shares - shares).sum() / 2 + abs(
                    missing / n_rows - bins.missing_share
                )
            return steps, distance

        # Columns that follow each other all correct the same error, so a step can overshoot.
        # It is halved until it helps.
        best = [np.zeros(len(bins.scores) + 1) for bins in self._bins]
        rate = 1.0
        steps, least = correction(best)
        for _ in range(_N_TRIALS):
            tried = [own + rate * step for own, step in zip(best, steps, strict=True)]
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
        """Of each row's known cells, as the mean over some orders and their reverses."""
        random = np.random.default_rng(0)
        totals = np.zeros(len(values))
        orders = [random.permutation(len(self._bins)).tolist() for _ in range(_N_ORDERS)]
        for rows in spans(len(values), _CHUNK_ROWS):
            whole = self._visible(table.take(rows), values[rows], is_blank[rows])
            for order in (*orders, *(order[::-1] for order in orders)):
                visible = whole.clone()
                visible[:, : self._parts[len(order) - 1].stop] = 0
                for at in order:
                    codes = self._bins[at].codes(values[rows, at])
                    chances = self._chances(visible, at)[0][np.arange(len(codes)), codes]
                    totals[rows] += np.log(chances + 1e-12) * (codes >= 0) / (2 * _N_ORDERS)
                    visible[:, self._parts[at]] = whole[:, self._parts[at]]
        for at, bins in enumerate(self._bins):
            totals -= is_unseen[:, at] * np.log(2 * bins.weights.sum())
            if not bins.has_levels:
                totals -= _FAR * _beyond(bins.values, bins.weights, values[:, at])
        return totals

    @cached_property
    def _codebooks(self) -> list[Tensor]:
        return [self._codebook(at) for at in range(len(self._bins))]

    @cached_property
    def _smoothings(self) -> list[Smoothing]:
        return [
            Smoothing.of(bins, possible)
            for bins, possible in zip(self._bins, self._possible, strict=True)
        ]

    def _order(self, random: np.random.Generator) -> list[int]:
        """Labels come first: given its labels, a number more often has the one peak of a bell."""
        shuffled = random.permutation(len(self._bins)).tolist()
        return sorted(shuffled, key=lambda at: not self._bins[at].has_levels)

    def _visible(self, table: Table, values: FloatMatrix, is_blank: BoolArray) -> Tensor:
        space = self._network.space
        known = with_values(table, self._columns, values)
        is_hidden = np.isnan(values) & ~is_blank
        coordinates = np.zeros((len(values), space.width))
        for at, (block, part) in enumerate(space):
            if all(name in known.data for name in block.inputs):
                block.add_to(coordinates, part.start, known)
            if at < len(self._bins):
                coordinates[is_hidden[:, at], part] = 0
        return torch.from_numpy(coordinates).to(self._device, self._dtype)

    def _codebook(self, at: int) -> Tensor:
        """The coordinates of each bin, and last of a missing value."""
        centres = np.append(self._bins[at].centres, np.nan)[:, None]
        table = with_values(Table((), {}, len(centres)), [self._columns[at]], centres)
        cells = cells_of(self._network.space.blocks[at], table)
        return torch.from_numpy(cells).to(self._device, self._dtype)

    def _chances(
        self, visible: Tensor, at: int, offsets: Any = None
    ) -> tuple[FloatMatrix, FloatVector]:
        """Of one column's bins, and of its being missing. It is hidden in `visible` for this."""
        visible[:, self._parts[at]] = 0
        network = self._network
        n_bins = len(self._bins[at].scores)
        with torch.autocast(self._device.type, enabled=False):
            outputs = network(visible, part=network.parts[at])
            logits = self._heads[at](outputs.mean(0)).double().cpu()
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
