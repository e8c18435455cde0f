"""One feature's coordinates, as a codebook.

A level picks a row of the codebook, and a number mixes the rows at the two knots around it. Dates,
text and vectors mix rows too, always with weights that add up to 1. The last two rows are for an
unseen level and for a missing value. Any affine map of a block, such as centring it or projecting
it on an embedding, is therefore again a block.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from hetmix._space.code import MISSING_SUFFIX, Code, fixed
from hetmix._space.kernels import add_interpolated, add_rows, edges_reached
from hetmix._space.locating_kernels import locate_between_knots
from hetmix._stream import Distribution
from hetmix._table import Column, Table
from hetmix._utils import MISSING, UNSEEN, FloatMatrix, FloatVector, IntMatrix, IntVector

# Points of a block with their probabilities. The last point is the missing value.
Support: TypeAlias = tuple[FloatMatrix, FloatVector]


@dataclass(frozen=True)
class Block(Code):
    """One feature's encoding as a `codebook`, whose rows each cell interpolates.

    If `has_missing`, training had missing values, and the last coordinate is their indicator.
    """

    codebook: FloatMatrix
    is_ordered: bool
    has_missing: bool

    # Whether `support` needs sampled rows, because a column's summary is not enough.
    needs_rows: ClassVar[bool] = False
    # What the codebook's rows stand for: levels, knots on a line, or principal axes.
    has_levels: ClassVar[bool] = False
    has_knots: ClassVar[bool] = False
    has_axes: ClassVar[bool] = False
    is_vector: ClassVar[bool] = False

    @property
    def n_entries(self) -> int:
        """The number of codebook rows that one cell mixes, or 0 if that is not fixed and small."""
        return 2 if self.has_knots else int(self.has_levels)

    @property
    def is_nominal(self) -> bool:
        return self.has_levels and not self.is_ordered

    @property
    def width(self) -> int:
        return int(self.codebook.shape[1])

    def values(self, table: Table) -> Any:
        """The block's input for each row: a level code, a number or several numbers."""
        return table[self.column]

    def add_to(self, out: FloatMatrix, start: int, table: Table) -> None:
        self._add(out, start, self.values(table))

    @abstractmethod
    def _add(self, out: FloatMatrix, start: int, values: Any) -> None: ...

    @abstractmethod
    def decode(self, coordinates: FloatMatrix, *, allow_missing: bool) -> Any:
        """The `values` whose coordinates are nearest; missing values too, if allowed and seen."""

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        return {self.column: self.decode(coordinates, allow_missing=allow_missing)}

    def locate(self, values: Any, places: IntMatrix, shares: FloatMatrix) -> None:
        """Fill in the `n_entries` codebook rows that each value mixes, rising, and their shares."""
        raise NotImplementedError

    def listed(self, column: Column) -> tuple[Any, IntVector]:
        """The values at every level or knot, then a missing value, and the codebook row of each."""
        raise NotImplementedError

    def weights_at(self, distribution: Distribution) -> FloatVector:
        """The weight of the rows at each level, or nearest to each knot."""
        return distribution.weights

    def cycle_steps(self) -> dict[str, FloatMatrix]:
        """For each calendar cycle, the change in the coordinates at each of its knots."""
        return {}

    def parts(self) -> IntVector:
        """A group number for each unmapped coordinate: 0 for the main part, then cycles etc."""
        return np.zeros(self.width, np.intp)

    def support(self, distribution: Distribution) -> Support:
        """The coordinates of each value and of a missing one, with their probabilities."""
        return self.support_at(distribution.values, distribution.weights, distribution.missing)

    def support_at(self, values: Any, weights: FloatVector, missing: float) -> Support:
        points = np.zeros((len(values), self.width))
        self._add(points, 0, values)
        weights = np.append(weights, missing)
        return np.vstack([points, self.codebook[MISSING]]), weights / weights.sum()

    def with_codebook(self, codebook: FloatMatrix, suffixes: Sequence[str] | None = None) -> Self:
        names = self.suffixes if suffixes is None else tuple(suffixes)
        return replace(self, codebook=np.ascontiguousarray(codebook, np.float64), suffixes=names)

    def with_missing_values(
        self, support: Support, *, has_missing: bool, as_level: bool = False
    ) -> Self:
        """A copy that codes a missing value as the mean, with an indicator if `has_missing`.

        With `as_level`, for nominal columns, a missing value is instead one more one-hot level.
        """
        points, weights = support
        codebook = self.codebook.copy()
        suffixes = self.suffixes
        if weights[:-1].sum() > 0:
            codebook[UNSEEN:] = np.average(points[:-1], axis=0, weights=weights[:-1])
        if has_missing:
            if as_level:
                codebook[MISSING] = 0
            indicator = np.arange(len(codebook)) == len(codebook) - 1
            codebook = np.column_stack([codebook, indicator])
            suffixes += (MISSING_SUFFIX,)
        if not suffixes:  # a constant column keeps one coordinate, which stays zero
            codebook = np.zeros((len(codebook), 1))
            suffixes = ("",)
        return replace(self.with_codebook(codebook, suffixes), has_missing=has_missing)


@dataclass(frozen=True)
class LevelBlock(Block):
    """The block of a nominal or ordinal column.

    `slots[code]` is a level's row of the codebook; pooled levels share one. `typical[row]` is the
    most frequent level of that row.
    """

    slots: IntVector
    typical: IntVector

    has_levels: ClassVar[bool] = True

    def rows(self, codes: IntVector) -> IntVector:
        """The codebook row of each code, counted from 0."""
        n_rows = len(self.codebook)
        return np.append(self.slots, [n_rows - 2, n_rows - 1]).astype(np.int32).take(codes)

    def _add(self, out: FloatMatrix, start: int, values: Any) -> None:
        codes = values.astype(np.int32, copy=False)
        rows = codes if len(self.slots) == len(self.typical) else self.rows(codes)
        add_rows(out, start, fixed(rows), self.codebook)

    def locate(self, values: Any, places: IntMatrix, shares: FloatMatrix) -> None:
        places[0] = self.rows(values)
        shares[0] = 1

    def listed(self, column: Column) -> tuple[Any, IntVector]:
        codes = np.append(np.arange(len(column.levels)), MISSING)
        return codes, self.rows(codes)

    def support(self, distribution: Distribution) -> Support:
        weights = np.bincount(self.slots, distribution.weights, len(self.typical))
        return self.support_at(self.typical, weights, distribution.missing)

    def decode(self, coordinates: FloatMatrix, *, allow_missing: bool) -> IntVector:
        rows = np.arange(len(self.typical))
        codes = self.typical
        if (allow_missing and self.has_missing) or len(rows) == 0:
            rows = np.append(rows, MISSING)
            codes = np.append(codes, MISSING)
        codewords = self.codebook[rows]
        # Squared distances, less a term that is the same for every codeword.
        distances = (codewords**2).sum(1) - 2 * coordinates @ codewords.T
        return np.asarray(codes[distances.argmin(1)])


@dataclass(frozen=True)
class NumberBlock(Block):
    """The block of a numeric column: piecewise linear, and constant beyond the outer knots.

    Row b of the codebook holds the coordinates at `knots[b]`.
    """

    knots: FloatVector

    has_knots: ClassVar[bool] = True

    def locate(self, values: Any, places: IntMatrix, shares: FloatMatrix) -> None:
        values = fixed(values)
        lows = edges_reached(values, self.knots[1:-1].copy())
        locate_between_knots(values, lows, self.knots, len(self.codebook) - 1, places, shares)

    def listed(self, column: Column) -> tuple[Any, IntVector]:
        return np.append(self.knots, np.nan), np.append(np.arange(len(self.knots)), MISSING)

    def weights_at(self, distribution: Distribution) -> FloatVector:
        midpoints = self.knots[:-1] / 2 + self.knots[1:] / 2
        nearest = np.searchsorted(midpoints, distribution.values)
        return np.bincount(nearest, distribution.weights, len(self.knots)).astype(np.float64)

    def _add(self, out: FloatMatrix, start: int, values: Any) -> None:
        add_interpolated(out, start, fixed(values), self.knots, self.codebook)

    def decode(self, coordinates: FloatMatrix, *, allow_missing: bool) -> FloatVector:
        values = np.full(len(coordinates), self.knots[0] if len(self.knots) else np.nan)
        best_distance = np.full(len(coordinates), np.inf)
        for b in range(len(self.knots) - 1):
            offsets = coordinates - self.codebook[b]
            step = self.codebook[b + 1] - self.codebook[b]
            share = np.clip(offsets @ step / max(step @ step, 1e-300), 0, 1)
            distance = ((offsets - share[:, None] * step) ** 2).sum(1)
            candidates = self.knots[b] * (1 - share) + self.knots[b + 1] * share
            values = np.where(distance < best_distance, candidates, values)
            best_distance = np.minimum(distance, best_distance)
        if len(self.knots) < 2:
            best_distance = ((coordinates - self.codebook[0]) ** 2).sum(1)
        if allow_missing and self.has_missing:
            values[((coordinates - self.codebook[MISSING]) ** 2).sum(1) < best_distance] = np.nan
        return values


def cells_of(block: Block, table: Table) -> FloatMatrix:
    """One block's coordinates, at a cost that does not grow with the table's other columns."""
    cells = np.zeros((table.n_rows, block.width))
    block.add_to(cells, 0, table)
    return cells


def padded(codebook: FloatMatrix) -> FloatMatrix:
    """The codebook with rows of zeros for an unseen level and a missing value."""
    return np.vstack([codebook, np.zeros((2, codebook.shape[1]))])
