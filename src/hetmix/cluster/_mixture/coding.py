"""Lay out typed rows as the numbers and the slots of levels that a mixture describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hetmix._space import AxesBlock, Pooling
from hetmix._stream import Distribution
from hetmix._table import Table, TrainingData
from hetmix._utils import UNSEEN, BoolArray, FloatMatrix, FloatVector, IntMatrix, IntVector

_MAX_LEVELS = 256
_MAX_AXES = 8
_QUANTILES = np.array([0.01, 0.05, 0.1, 0.5, 0.9, 0.95, 0.99])
# A spike has this many times the rows of any other value.
_SPIKE_RATIO = 5
# In a fit, a number is pulled in to this many times the width of its middle 90% beyond those.
_FENCE = 3
_MIN_VARIANCE = 1e-6
_HUGE = 1e100


class Ruler(NamedTuple):
    """How a number is measured: u = (x - origin) / unit, and then log u from 1 up if `is_log`.

    The result is z-scored by `mean` and `sd`. Its `spike` is a level of its own.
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
    def of(cls, seen: Distribution, unit: float) -> "Ruler":
        """`unit` is the weight of one row."""
        values = seen.values
        weights = seen.weights
        spike = np.nan
        index = seen.spike(_SPIKE_RATIO, min_weight=10 * unit)
        if len(values) > 2 and index is not None:
            spike = values[index]
            values = np.delete(values, index)
            weights = np.delete(weights, index)
        shares = weights / weights.sum()
        marks = Distribution(values, weights, 0).quantiles(_QUANTILES)
        ruler = cls(spike, *_origin_and_unit(marks, values))
        scores = ruler.scores(values)
        (low, high) = ruler.scores(marks[[1, -2]])
        reach = _FENCE * (high - low) or _HUGE
        scores = np.clip(scores, low - reach, high + reach)
        mean = shares @ scores
        sd = np.sqrt(shares @ (scores - mean) ** 2) or 1.0
        # A class on one value of a coarse scale would otherwise have a probability above 1.
        steps = np.sort(np.diff(scores)[:: len(scores) // 256 + 1])
        step = steps[len(steps) // 2] / sd if len(steps) else 1.0
        least = max(min(step, 1) ** 2 / (2 * np.pi), _MIN_VARIANCE)
        fences = (np.array([low - reach, high + reach]) - mean) / sd
        ruler = ruler._replace(
            mean=mean, sd=sd, low=fences[0], high=fences[1], least_variance=least
        )
        slope = shares @ ruler.log_slopes(values) if ruler.is_log else ruler.log_slopes(marks)[0]
        return ruler._replace(mean_log_slope=float(slope))

    def scores(self, values: FloatVector) -> FloatVector:
        with np.errstate(over="ignore"):
            scores = (values - self.origin) / self.unit
        if self.is_log:
            scores = np.log(np.maximum(scores, 1)) + np.minimum(scores, 1)
        scores -= self.mean
        scores /= self.sd
        return np.asarray(scores.clip(-_HUGE, _HUGE, out=scores))

    def log_slopes(self, values: FloatVector) -> FloatVector:
        """log dz/dx, which turns a density of scores into one of values."""
        widths = (
            np.maximum(values - self.origin, self.unit) if self.is_log else 0 * values + self.unit
        )
        return np.asarray(-np.log(widths) - np.log(self.sd))


def _origin_and_unit(marks: FloatVector, values: FloatVector) -> tuple[float, float, bool]:
    """A long upper tail over a short lower one gets the logarithm that makes them equal.

    Two classes of unequal size are skewed too, but their tails are not.
    """
    least, low, tenth, median, ninth, high, most = marks.tolist()
    if most - ninth > ninth - median > 1.5 * (median - tenth) > 3 * (tenth - least) >= 0:
        below = median - low
        above = high - median
        origin = min(median - below * (above / (above - below)), least - (median - least) / 20)
        return origin, least - origin, True
    return median, (high - low) or (values[-1] - values[0]) or 1.0, False


@dataclass(frozen=True)
class Coded:
    """Rows as the columns of a matrix of numbers and of a matrix of slots."""

    numbers: FloatMatrix
    slots: IntMatrix
    weights: FloatVector

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    def take(self, rows: slice | IntVector) -> "Coded":
        parts = (np.ascontiguousarray(part[..., rows]) for part in vars(self).values())
        return Coded(*parts)


@dataclass(frozen=True)
class MixtureCoding:
    """Numbers are the columns of `rulers`, then the `blocks`' principal axes.

    Labels are the columns of `pools`, then whether each spike is hit, then the blocks' tags. Label
    j has `sizes[j]` slots: one for an unseen level, one for a missing value, and its levels.
    `weights` are those of the numbers and then of the labels.
    """

    rulers: Mapping[str, tuple[float, ...]]
    pools: Mapping[str, IntVector]
    blocks: tuple[AxesBlock, ...]
    axis_units: tuple[FloatVector, ...]
    sizes: IntVector
    weights: FloatVector

    @classmethod
    def of(
        cls,
        rows: TrainingData,
        sample: Table,
        blocks: Sequence[AxesBlock] = (),
        column_weights: Mapping[str, float] | None = None,
    ) -> "MixtureCoding":
        """Constant columns are left out, and so are texts and tags without a block."""
        given = rows.layout.weights(column_weights)
        taken = {n for b in blocks for n in b.inputs}
        rulers = {}
        pools = {}
        unit = rows.count.unit
        for column in rows.layout.columns:
            seen = rows.distributions[column.name]
            if column.has_items or column.name in taken or np.count_nonzero(seen.weights) < 2:
                continue
            if column.has_numbers:
                rulers[column.name] = tuple(map(float, Ruler.of(seen, unit)))
            elif len(column.levels) > _MAX_LEVELS:
                pools[column.name] = Pooling.of(column, seen.weights, _MAX_LEVELS).slots
            else:
                pools[column.name] = np.arange(len(column.levels), dtype=np.int32)
        spiked = [name for name, ruler in rulers.items() if not np.isnan(ruler[0])]
        numbers = [given.get(name, 1) for name in rulers]
        labels = [given.get(name, 1) for name in (*pools, *spiked)]
        units = []
        for block in blocks:
            weight = float(np.mean([given.get(name, 1) for name in block.inputs]))
            if _is_tags(block):
                labels += [weight] * len(block.low)
                units.append(np.empty(0))
            else:
                squares = np.nan_to_num(block.values(sample)[:, :_MAX_AXES]) ** 2
                spreads = np.sqrt(np.average(squares, 0, sample.row_weights()))
                units.append(np.where(spreads > 0, spreads, 1))
                numbers += [weight] * len(spreads)
        sizes = [int(slots.max()) + 1 for slots in pools.values()] + [2] * (
            len(labels) - len(pools)
        )
        weights = np.array([*numbers, *labels], float)
        return cls(
            rulers, pools, tuple(blocks), tuple(units), np.array(sizes, int) - UNSEEN, weights
        )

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
        """A field of `Ruler`, for every number."""
        own = [getattr(Ruler(*ruler), field) for ruler in self.rulers.values()]
        return np.append(own, [Ruler._field_defaults[field]] * (self.n_numbers - len(own)))

    def code(self, table: Table, *, fenced: bool = True) -> Coded:
        numbers = []
        labels = []
        for name, slots in self.pools.items():
            is_pooled = len(slots) > _MAX_LEVELS
            labels.append(np.append(slots, [-2, -1])[table[name]] if is_pooled else table[name])
        for name, fields in self.rulers.items():
            ruler = Ruler(*fields)
            values = table[name]
            scores = ruler.scores(values)
            if not np.isnan(ruler.spike):
                scores[is_hit := values == ruler.spike] = np.nan
                labels.append(np.where(np.isnan(values), -1, is_hit))
            numbers.append(np.clip(scores, ruler.low, ruler.high, out=scores) if fenced else scores)
        for block, units in zip(self.blocks, self.axis_units, strict=True):
            values = block.values(table)
            if _is_tags(block):
                labels += list(np.nan_to_num(values, nan=-1).T.astype(np.int32))
            else:
                numbers += list(np.clip(values[:, : len(units)] / units, -_HUGE, _HUGE).T)
        slots = np.array(labels, np.int32).reshape(len(labels), table.n_rows)
        slots += (self.starts - UNSEEN).astype(np.int32)[:, None]
        cells = np.array(numbers, float).reshape(len(numbers), table.n_rows)
        return Coded(cells, slots.view(np.uint32), np.array(table.row_weights()))

    def log_slopes(self, table: Table) -> FloatVector:
        """What turns each row's density of scores into one in the table's own units."""
        total = np.zeros(table.n_rows)
        for name, fields in self.rulers.items():
            ruler = Ruler(*fields)
            values = table[name]
            total += np.where(
                np.isnan(values) | (values == ruler.spike), 0, ruler.log_slopes(values)
            )
        return total


def _is_tags(block: AxesBlock) -> bool:
    return hasattr(block, "tags")
