"""The interaction of two columns, as one block whose codebook is a table over both."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from hetmix._space import Block, NumberBlock, add_bilinear, cells_of, inner_knots, padded
from hetmix._stream import Distribution
from hetmix._table import Table
from hetmix._utils import MISSING, UNSEEN, BoolArray, FloatMatrix, FloatVector, IntMatrix, IntVector
from hetmix.linear._curves import node_shares, node_values, normal_scores
from hetmix.linear._solver.design_kernels import gather
from hetmix.linear._solver.surfaces import Waves

# An ordered column enters a pair by this many principal components, its "directions".
_N_DIRECTIONS = 4
# A nominal column enters by this many.
_N_NOMINAL_DIRECTIONS = 7
# The share of the directions' variance that goes to the column's main effect.
_EFFECT_SHARE = 0.3
# Directions are clipped to this many standard deviations, as products would square an outlier.
_MAX_NORM = 3.0
# A pair keeps at most this many products of directions, those with the most variance.
_MAX_PRODUCTS = 16
# The number of bins in the curve over the difference of two numbers.
_CONTRAST_BINS = 12
# A column enters a surface by at most this many cosines, or levels.
_MAX_WAVES = 32


@dataclass(frozen=True)
class PairBlock(Block):
    """A block with a codebook row for each combination of the rows of `first` and `second`.

    Between knots it is bilinear. Only the knots and levels of those two blocks are used.
    """

    first: Block
    second: Block

    needs_rows: ClassVar[bool] = True

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.first.column, self.second.column

    @property
    def grid(self) -> Any:
        return self.codebook.reshape(len(self.first.codebook), len(self.second.codebook), -1)

    def values(self, table: Table) -> tuple[IntMatrix, FloatMatrix]:
        """The rows of the codebook that each row mixes, and their shares."""
        rows, across = located(self.first, table)
        columns, down = located(self.second, table)
        places = rows[:, None] * np.uint32(len(self.second.codebook)) + columns
        shape = (len(rows) * len(columns), table.n_rows)
        return places.reshape(shape).T.copy(), (across[:, None] * down).reshape(shape).T.copy()

    def nearest_rows(self, table: Table) -> IntVector:
        """The row of the codebook that each row is nearest to."""
        rows, columns = (_nearest(*located(side, table)) for side in (self.first, self.second))
        return np.asarray(rows * np.uint32(len(self.second.codebook)) + columns)

    def add_to(self, out: FloatMatrix, start: int, table: Table) -> None:
        if self.width > 1:
            self._add(out, start, self.values(table))
            return
        sides = (*located(self.first, table), *located(self.second, table))
        add_bilinear(out, start, *sides, self.grid)

    def _add(self, out: FloatMatrix, start: int, values: Any) -> None:
        cells = np.zeros((len(out), self.width))
        gather(cells, values[0], values[1], self.codebook)
        out[:, start : start + self.width] += cells

    def decode(self, coordinates: FloatMatrix, *, allow_missing: bool) -> Any:
        raise NotImplementedError("A pair's coordinates do not settle its columns.")


def located(block: Block, table: Table) -> tuple[IntMatrix, FloatMatrix]:
    """The codebook rows that each cell interpolates between, and their weights."""
    shape = (block.n_entries, table.n_rows)
    places = np.zeros(shape, np.uint32)
    shares = np.zeros(shape)
    block.locate(table[block.column], places, shares)
    return places, shares


def _nearest(places: IntMatrix, shares: FloatMatrix) -> IntVector:
    """Each cell's place with the larger share. A side has one entry or two."""
    return np.where(shares[-1] > shares[0], places[-1], places[0])


def can_pair(block: Block) -> bool:
    return block.has_levels or (block.has_knots and len(node_values(block)) > 1)


def directions(
    block: Block, distribution: Distribution, weights: FloatMatrix | None = None
) -> Block:
    """The block reduced to its top principal components, and its effect under `weights`.

    The coordinates are centred, sorted by variance, and have a total variance of 1. A date keeps
    its trend only.
    """
    if block.has_knots:
        knots = node_values(block)
        codebook = block.codebook[[*range(len(knots)), UNSEEN, MISSING]]
        block = NumberBlock(block.column, block.suffixes, codebook, True, block.has_missing, knots)
    shares = node_shares(block, distribution)

    def principal_components(codebook: FloatMatrix, most: int) -> FloatMatrix:
        codebook = codebook - shares @ codebook
        variances, axes = np.linalg.eigh(codebook.T @ (codebook * shares[:, None]))
        kept = np.flatnonzero(variances > 1e-7 * variances[-1])[::-1][:most]
        return np.asarray(codebook @ axes[:, kept] / np.sqrt(variances[kept].sum() or 1))

    most = _N_NOMINAL_DIRECTIONS if block.is_nominal else _N_DIRECTIONS
    codebook = principal_components(block.codebook, most)
    if weights is not None and weights.any():
        effect = principal_components(block.codebook @ (weights / np.abs(weights).max()), 1)
        codebook = np.hstack([codebook * (1 - _EFFECT_SHARE) ** 0.5, effect * _EFFECT_SHARE**0.5])
    sizes = np.linalg.norm(codebook, axis=1, keepdims=True)
    codebook = principal_components(codebook * (_MAX_NORM / np.maximum(sizes, _MAX_NORM)), most + 1)
    codebook *= _is_seen(block, shares)[:, None]
    return block.with_codebook(codebook, [""] * codebook.shape[1])


@dataclass(frozen=True)
class Side:
    """One column of a pair: its `directions`, their variances, and their values in a sample."""

    block: Block
    distribution: Distribution
    cells: FloatMatrix
    variances: FloatVector
    is_seen: BoolArray

    @classmethod
    def of(cls, block: Block, distribution: Distribution, sample: Table) -> "Side":
        shares = node_shares(block, distribution)
        cells = cells_of(block, sample)
        variances = shares @ block.codebook**2
        return cls(block, distribution, cells, variances, _is_seen(block, shares))

    def scores(self) -> Block:
        """An ordered column's normal scores."""
        scores = normal_scores(node_values(self.block), self.distribution)
        return self.block.with_codebook(np.append(scores, [0.0, 0.0])[:, None], [""])

    @cached_property
    def waves(self) -> Waves:
        """Cosines over an ordered column's ranks, or its commonest levels' indicators.

        A missing value has an indicator too. All indicators count as the lowest frequency.
        """
        shares = node_shares(self.block, self.distribution)
        n_values = len(shares) - 2
        indicated = np.flatnonzero(shares[:-1] >= np.sort(shares)[-_MAX_WAVES:][0])
        frequencies = np.zeros(0)
        cosines = np.zeros((len(shares), 0))
        if not self.block.is_nominal:
            indicated = indicated[:0]
            known = shares[:n_values] / (shares[:n_values].sum() or 1)
            # Halfway between the ranks of the rows and those of the knots, so tails get room.
            ranks = (np.cumsum(known) - known / 2 + (np.arange(n_values) + 0.5) / n_values) / 2
            frequencies = np.arange(1.0, min(n_values, _MAX_WAVES + 1))
            cosines = np.cos(np.pi * np.outer(ranks, frequencies))
            cosines = padded(cosines - known @ cosines)
        indicated = np.append(indicated, len(shares) - 1)
        indicated = indicated[shares[indicated] > 0]
        indicators = (np.arange(len(shares))[:, None] == indicated) - shares[indicated]
        values = np.hstack([cosines, indicators]) * self.is_seen[:, None]
        return Waves(values, np.append(frequencies, np.ones(len(indicated))), shares @ values**2)


def product(first: Side, second: Side, weights: FloatVector) -> PairBlock:
    """The products of two columns' directions, less what either column explains alone."""
    sizes = np.outer(first.variances, second.variances)
    order = np.argsort(-sizes.round(12), axis=None, kind="stable")[:_MAX_PRODUCTS]
    left, right = np.unravel_index(order, sizes.shape)
    grid = first.block.codebook[:, None, left] * second.block.codebook[:, right]
    cells = first.cells[:, left] * second.cells[:, right]
    return _purified(_pair(first, second, grid), cells, first, second, weights)


def contrast(
    first: Side, second: Side, sign: float, sample: Table, weights: FloatVector
) -> PairBlock:
    """A curve over the difference of two correlated numbers' normal scores.

    What matters in such a pair is often how far one is from the other, as with a laboratory value
    and its baseline. That direction has too little variance for products to find it.
    """
    gaps = first.scores().codebook[:, None] - sign * second.scores().codebook
    gaps[UNSEEN:] = 0
    gaps[:, UNSEEN:] = 0
    distribution = Distribution.of(
        cells_of(_pair(first, second, gaps), sample)[:, 0].round(9), weights
    )
    knots = inner_knots(distribution, _CONTRAST_BINS)
    knots = knots if len(knots) > 1 else knots + np.array([-1, 1])
    block = _pair(first, second, ((gaps - knots[:-1]) / np.diff(knots)).clip(0, 1))
    cells = cells_of(block, sample)
    spread = np.sqrt(weights @ ((cells - weights @ cells) ** 2).sum(1)) or 1.0
    block = block.with_codebook(block.codebook / spread)
    return _purified(block, cells / spread, first, second, weights)


def flat_pair(first: Side, second: Side) -> PairBlock:
    """The pair with no effect, whose `values` place rows on its grid."""
    return _pair(first, second, np.zeros((len(first.is_seen), len(second.is_seen), 1)))


def _pair(first: Side, second: Side, grid: Any) -> PairBlock:
    name = f"{first.block.column} × {second.block.column}"
    width = grid.shape[2]
    codebook = np.ascontiguousarray(grid.reshape(-1, width))
    return PairBlock(name, ("",) * width, codebook, False, False, first.block, second.block)


def _purified(
    block: PairBlock, cells: FloatMatrix, first: Side, second: Side, weights: FloatVector
) -> PairBlock:
    """The pair with both columns' main effects regressed out. `weights` add up to 1."""
    main_effects = np.column_stack([np.ones(len(cells)), first.cells, second.cells])
    weighted = main_effects.T * weights
    ridge = 1e-4 * np.diag(np.arange(main_effects.shape[1]) > 0)
    slopes = np.linalg.solve(weighted @ main_effects + ridge, weighted @ cells)
    spread = np.sqrt(weights @ ((cells - main_effects @ slopes) ** 2).sum(1))
    mean, across, down = np.split(slopes, [1, 1 + first.block.width])
    grid = block.grid - mean - (first.block.codebook @ across)[:, None]
    # A pair that the main effects almost explain is not scaled up to full size.
    grid = (grid - second.block.codebook @ down) / max(spread, 0.5)
    grid *= np.outer(first.is_seen, second.is_seen)[..., None]
    return block.with_codebook(grid.reshape(-1, block.width))


def _is_seen(block: Block, shares: FloatVector) -> BoolArray:
    """A mask of the codebook rows that may have an effect: observed ones, and every rank."""
    is_value = np.arange(len(shares)) < len(shares) - 2
    return np.asarray((shares > 0) | (block.is_ordered & is_value))
