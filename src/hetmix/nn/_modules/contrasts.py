"""Differences between numbers that rise and fall together.

What matters in such a pair is often how far one is from the other, as with a laboratory value
and its baseline. That direction has so little variance that training stops before it is found.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from hetmix._space import Block, NumberBlock, Space
from hetmix._stream import Distribution
from hetmix._table import Column, Table
from hetmix._utils import FloatVector, check_memory

# The least absolute correlation at which a pair gets a contrast.
_STRONG = 0.7
# From this correlation, one column is a copy of the other and the pair gets none.
_REPEATED = 0.9999
# The most contrasts, taken from the most correlated pairs.
_MAX_PAIRS = 16


@dataclass(frozen=True)
class Contrast:
    """z₁ - sign·z₂, for the two scores in `pair`. It is missing where either is."""

    pair: Space
    sign: float

    @property
    def column(self) -> Column:
        return Column(" versus ".join(self.pair.columns), "interval")

    def values(self, table: Table) -> FloatVector:
        first, second = self.pair.transform(table).T
        is_missing = np.logical_or(*map(table.is_missing, self.pair.columns))
        return np.where(is_missing, np.nan, first - self.sign * second)

    def distribution(self, table: Table) -> Distribution:
        # Rounding keeps equal differences equal in any units.
        return Distribution.of(self.values(table).round(7), table.weights)

    def reading(self, block: Block) -> "ContrastBlock":
        """A block that was fitted to the contrast's distribution, made to read tables."""
        return ContrastBlock(
            **{f.name: getattr(block, f.name) for f in fields(block)}, contrast=self
        )


@dataclass(frozen=True)
class ContrastBlock(NumberBlock):
    """A block whose values are a contrast's instead of a column's."""

    contrast: Contrast

    def values(self, table: Table) -> Any:
        return self.contrast.values(table)


def strong_contrasts(scores: Space, sample: Table) -> list[Contrast]:
    """The contrasts of the most correlated pairs of `scores`, which have one coordinate each."""
    check_memory(32 * scores.width**2, "Correlating the numbers", "Select columns first.")
    z = scores.transform(sample)
    weights = sample.row_weights()
    products = (z.T * weights) @ z
    norms = np.sqrt(products.diagonal()).clip(1e-150)
    correlations = products / norms / norms[:, None]
    sizes = np.triu(np.abs(correlations), 1).round(7)
    first, second = np.nonzero((sizes >= _STRONG) & (sizes < _REPEATED))
    strongest = np.argsort(-sizes[first, second], kind="stable")[:_MAX_PAIRS]
    return [
        Contrast(Space((scores.blocks[i], scores.blocks[j])), float(np.sign(correlations[i, j])))
        for i, j in zip(first[strongest], second[strongest], strict=True)
    ]
