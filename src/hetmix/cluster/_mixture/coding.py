"""Encode a table for a mixture, as standardised numbers and indices of levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hetmix._space import AxesBlock, Pooling
from hetmix._stream import Distribution
from hetmix._table import Table, TrainingData
from hetmix._utils import UNSEEN, BoolArray, FloatMatrix, FloatVector, IntMatrix, IntVector
from hetmix.cluster._mixture.joint_normal import IncompleteRows, incomplete_rows

# Beyond this many levels, the rarest are pooled into one, as in `OccurrenceEncoder`.
_MAX_LEVELS = 256
# The principal axes that are computed for a text, an image or a vector, as in the embedding.
N_AXES = 16
# Only the leading ones enter the mixture, so that one text does not outvote the other columns.
_MAX_AXES = 8
# The quantiles from which a number's transform is chosen.
_QUANTILES = np.array([0.01, 0.05, 0.1, 0.5, 0.9, 0.95, 0.99])
# A spike (a point mass) has this many times the rows of any other value. This has no outside
# source: docs/methods/clustering.md shows how much it matters.
_SPIKE_RATIO = 5
# In a fit, values are clipped to [q5 - 3w, q95 + 3w], where w = q95 - q5. Tukey's outer fences have
# the same factor.
_FENCE = 3
# Winsorising keeps the central 95% of the rows as they are, so that no class is spent on a tail.
# docs/methods/clustering.md shows what other shares give.
_TAIL = 0.025
# The floor on a class's variance in z-scores, which keeps the likelihood bounded.
_MIN_VARIANCE = 1e-6
# The bound on any score, so that its square does not overflow.
_HUGE = 1e100


class NumberTransform(NamedTuple):
    """The map from a numeric column to the z-scores that a mixture models as normal.

    With u = (x - origin) / unit, it takes 1 + log u where `is_log` and u > 1, and standardises by
    `mean` and `sd`. The value `spike`, unless NaN, is modelled as a separate level. A fit clips the
    scores to [`low`, `high`].
    """

    spike: float
    origin: float
    unit: float
    is_log: float
    mean: float = 0.0
    sd: float = 1.0
    low: float = -_HUGE
    high: float = _HUGE
    least_variance: float = _MIN_VARIANCE
    mean_log_slope: float = 0.0

    @classmethod
    def of(
        cls, distribution: Distribution, unit: float, winsorise: bool = False
    ) -> "NumberTransform":
        """The transform for a column's distribution. `unit` is the weight of one row.

        With `winsorise`, the tails are clipped, and a spike stays a number.
        """
        values = distribution.values
        weights = distribution.weights
        spike = np.nan
        index = distribution.spike(_SPIKE_RATIO, min_weight=10 * unit)
        if len(values) > 2 and index is not None:
            spike = values[index]
            values = np.delete(values, index)
            weights = np.delete(weights, index)
        quantiles = Distribution(values, weights, 0).quantiles(_QUANTILES)
        transform = cls(spike, *_origin_and_unit(quantiles, values))
        if winsorise:
            transform = transform._replace(spike=np.nan)
            values = distribution.values
            weights = distribution.weights
            fences = transform.scores(np.array(distribution.central_range(_TAIL)))
        else:
            low, high = transform.scores(quantiles[[1, -2]])
            margin = _FENCE * (high - low) or _HUGE
            fences = np.array([low - margin, high + margin])
        shares = weights / weights.sum()
        scores = np.clip(transform.scores(values), *fences)
        mean = shares @ scores
        sd = np.sqrt(shares @ (scores - mean) ** 2) or 1.0
        # A class on one value of a coarse scale would otherwise have a probability above 1.
        steps = np.sort(np.diff(scores)[:: len(scores) // 256 + 1])
        step = steps[len(steps) // 2] / sd if len(steps) else 1.0
        least_variance = max(min(step, 1) ** 2 / (2 * np.pi), _MIN_VARIANCE)
        fences = (fences - mean) / sd
        transform = transform._replace(
            mean=mean, sd=sd, low=fences[0], high=fences[1], least_variance=least_variance
        )
        return transform._replace(mean_log_slope=float(shares @ transform.log_slopes(values)))

    def scores(self, values: FloatVector, *, fenced: bool = False) -> FloatVector:
        """The values' z-scores. `fenced` clips them to [`low`, `high`]."""
        with np.errstate(over="ignore"):
            scores = values - self.origin
            scores /= self.unit
        if self.is_log:
            scores = np.log(np.maximum(scores, 1)) + np.minimum(scores, 1)
        scores -= self.mean
        scores /= self.sd
        low = max(self.low, -_HUGE) if fenced else -_HUGE
        high = min(self.high, _HUGE) if fenced else _HUGE
        return np.asarray(scores.clip(low, high, out=scores))

    def log_slopes(self, values: FloatVector) -> FloatVector:
        """The log-Jacobian log dz/dx, which turns a density of scores into one of values."""
        if self.is_log:
            widths = np.maximum(values - self.origin, self.unit)
            return np.asarray(-np.log(widths) - np.log(self.sd))
        return np.full(len(values), -np.log(self.unit) - np.log(self.sd))


def _origin_and_unit(quantiles: FloatVector, values: FloatVector) -> tuple[float, float, bool]:
    """A number's origin, its unit, and whether to take its logarithm.

    A long upper tail with a short lower one gets the shifted logarithm that makes them equal. The
    rule looks at the tails because two classes of unequal size also skew the middle.
    """
    q01, q05, q10, median, q90, q95, q99 = quantiles.tolist()
    if q99 - q90 > q90 - median > 1.5 * (median - q10) > 3 * (q10 - q01) >= 0:
        below = median - q05
        above = q95 - median
        origin = min(median - below * (above / (above - below)), q01 - (median - q01) / 20)
        return origin, q01 - origin, True
    return median, (q95 - q05) or (values[-1] - values[0]) or 1.0, False


@dataclass(frozen=True)
class MixtureRows:
    """Encoded rows. `numbers` and `slots` have one matrix column for each table row."""

    numbers: FloatMatrix
    slots: IntMatrix
    weights: FloatVector

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    def take(self, rows: slice | IntVector) -> "MixtureRows":
        parts = (self.numbers, self.slots, self.weights)
        return MixtureRows(*(np.ascontiguousarray(part[..., rows]) for part in parts))

    @cached_property
    def incomplete(self) -> list[IncompleteRows]:
        return incomplete_rows(np.isnan(self.numbers))


@dataclass(frozen=True)
class MixtureCoding:
    """The encoding of a table as the numeric and categorical variables of a mixture.

    The numbers are the columns in `rulers`, which holds the fields of each `NumberTransform`, then
    the principal axes of `blocks`. The labels are the columns in `pools`, then an indicator for
    each spike, then the blocks' tags, then whether each column in `blanks` is missing. Label j has
    `sizes[j]` slots: one for an unseen level, one for a missing value, and one for each level.
    `weights` lists the numbers' and then the labels'.
    """

    rulers: Mapping[str, tuple[float, ...]]
    pools: Mapping[str, IntVector]
    blocks: tuple[AxesBlock, ...]
    axis_units: tuple[FloatVector, ...]
    sizes: IntVector
    weights: FloatVector
    blanks: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        rows: TrainingData,
        sample: Table,
        blocks: Sequence[AxesBlock] = (),
        column_weights: Mapping[str, float] | None = None,
        *,
        winsorise: bool = False,
        blanks: Sequence[str] = (),
    ) -> "MixtureCoding":
        """The coding of `rows`, without constant columns or texts and tags that have no block."""
        given = rows.layout.weights(column_weights)
        taken = {n for b in blocks for n in b.inputs}
        transforms = {}
        pools = {}
        unit = rows.count.unit
        for column in rows.layout.columns:
            distribution = rows.distributions[column.name]
            if (
                column.has_items
                or column.name in taken
                or np.count_nonzero(distribution.weights) < 2
            ):
                continue
            if column.has_numbers:
                transform = NumberTransform.of(distribution, unit, winsorise)
                transforms[column.name] = tuple(map(float, transform))
            elif len(column.levels) > _MAX_LEVELS:
                pools[column.name] = Pooling.of(column, distribution.weights, _MAX_LEVELS).slots
            else:
                pools[column.name] = np.arange(len(column.levels), dtype=np.int32)
        spiked = [name for name, transform in transforms.items() if not np.isnan(transform[0])]
        numbers = [given.get(name, 1) for name in transforms]
        labels = [given.get(name, 1) for name in (*pools, *spiked)]
        units = []
        for block in blocks:
            weight = float(np.mean([given.get(name, 1) for name in block.inputs]))
            if is_tags(block):
                labels += [weight] * len(block.low)
                units.append(np.empty(0))
            else:
                squares = np.nan_to_num(block.values(sample)[:, :_MAX_AXES]) ** 2
                spreads = np.sqrt(np.average(squares, 0, sample.row_weights()))
                units.append(np.where(spreads > 0, spreads, 1))
                numbers += [weight] * len(spreads)
        labels += [1] * len(blanks)
        n_binary = len(labels) - len(pools)
        sizes = [int(slots.max()) + 1 for slots in pools.values()] + [2] * n_binary
        weights = np.array([*numbers, *labels], float)
        n_slots = np.array(sizes, int) - UNSEEN
        return cls(transforms, pools, tuple(blocks), tuple(units), n_slots, weights, tuple(blanks))

    @property
    def n_numbers(self) -> int:
        return len(self.weights) - len(self.sizes)

    @cached_property
    def starts(self) -> IntVector:
        """Each label's first slot, which is for an unseen level."""
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    @cached_property
    def is_level(self) -> BoolArray:
        """Which slots are neither for an unseen level nor for a missing value."""
        return np.asarray(np.arange(self.sizes.sum()) - self.starts.repeat(self.sizes) >= -UNSEEN)

    @cached_property
    def least_variances(self) -> FloatVector:
        return self.of_numbers("least_variance")

    def of_numbers(self, field: str) -> FloatVector:
        """A field of `NumberTransform`, for every number."""
        values = [getattr(NumberTransform(*transform), field) for transform in self.rulers.values()]
        return np.append(
            values, [NumberTransform._field_defaults[field]] * (self.n_numbers - len(values))
        )

    def code(self, table: Table, *, fenced: bool = True) -> MixtureRows:
        """The encoded rows. `fenced` clips outlying numbers, as a fit does."""
        numbers = []
        labels = []
        for name, slots in self.pools.items():
            is_pooled = len(slots) > _MAX_LEVELS
            labels.append(np.append(slots, [-2, -1])[table[name]] if is_pooled else table[name])
        for name, fields in self.rulers.items():
            transform = NumberTransform(*fields)
            values = table[name]
            scores = transform.scores(values, fenced=fenced)
            if not np.isnan(transform.spike):
                is_hit = values == transform.spike
                scores[is_hit] = np.nan
                labels.append(np.where(np.isnan(values), -1, is_hit))
            numbers.append(scores)
        for block, units in zip(self.blocks, self.axis_units, strict=True):
            values = block.values(table)
            if is_tags(block):
                labels += list(np.nan_to_num(values, nan=-1).T.astype(np.int32))
            else:
                numbers += list(np.clip(values[:, : len(units)] / units, -_HUGE, _HUGE).T)
        labels += [table.is_missing(name) for name in self.blanks]
        slots = np.array(labels, np.int32).reshape(len(labels), table.n_rows)
        slots += (self.starts - UNSEEN).astype(np.int32)[:, None]
        cells = np.array(numbers, float).reshape(len(numbers), table.n_rows)
        return MixtureRows(cells, slots.view(np.uint32), np.array(table.row_weights()))

    def log_slopes(self, table: Table) -> FloatVector:
        """Each row's log-Jacobian, which converts its density to the table's own units."""
        total = np.zeros(table.n_rows)
        for name, fields in self.rulers.items():
            transform = NumberTransform(*fields)
            values = table[name]
            total += np.where(
                np.isnan(values) | (values == transform.spike), 0, transform.log_slopes(values)
            )
        return total


def is_tags(block: AxesBlock) -> bool:
    """Whether the block's axes are the indicators of tags, and not principal components."""
    return hasattr(block, "tags")
