"""Find redundant columns and values, so that repeated information counts once.

People without a car answer "no car" to every question about it. A region follows from the city, an
age group from the age, and a price in dollars from the price in euros. Such redundancy is often the
strongest pattern in a table, and clusters would only restate it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from hetmix._space import vector_owners
from hetmix._stream import Distribution
from hetmix._table import Column, Table, TrainingData
from hetmix._utils import MISSING, FloatMatrix, FloatVector, IntVector

# Redundancy is detected on at most this many rows, to bound the time.
_SAMPLE_ROWS = 2000
# The most values compared in pairs. Their co-occurrence matrix then takes 50 MB.
_MAX_VALUES = 2500

# The rest stand for "the same but for a few errors in the data", and have no outside source.
# docs/methods/clustering.md shows how much they matter on real tables.
# Two values are redundant if their indicators have this correlation.
SAME_ROWS = 0.95
# Such a value must be present in at least this many rows, and absent from as many.
_MIN_ROWS = 10
# A column is redundant from this Goodman-Kruskal λ or, between numbers, Spearman correlation.
_SAME_COLUMN = 0.99
# Of two nested columns, keep the finer one unless it has more levels than this.
_MAX_LEVELS = 32
# A numeric column contributes only its mode, and only if that holds this share of the rows.
_SPIKE = 0.04
# A number replaces its binned copy only if at most this share of the rows more lack it.
_MAX_MORE_MISSING = 0.05


@dataclass(frozen=True)
class Echoes:
    """The redundant columns and values of a table. Calling it masks those values.

    `columns` are dropped. The values in `cells` mean "does not apply", and become missing.
    `sources` maps each column of either kind to the column that keeps the information.
    """

    columns: tuple[str, ...]
    cells: Mapping[str, tuple[float, ...]]
    sources: Mapping[str, str]

    @classmethod
    def of(cls, rows: TrainingData, sample: Table, weights: Mapping[str, float]) -> "Echoes":
        """The redundant columns and values in `sample`.

        Of two redundant columns, the one with the larger weight is kept.
        """
        unit = rows.count.unit
        in_vectors = vector_owners(rows.layout)
        # A fixed shuffle breaks ties among numbers, however the table is sorted.
        sample = sample.take(np.random.default_rng(0).permutation(sample.n_rows)[:_SAMPLE_ROWS])
        sample = replace(sample, weights=sample.row_weights() / unit)
        columns = [c for c in sample.columns if not c.has_items and c.name not in in_vectors]
        columns.sort(
            key=lambda c: (-weights.get(c.name, 1), *_coarseness(rows.distributions[c.name]))
        )
        cooccurrences = _Cooccurrences.of(sample, columns)
        sources = dict[str, str]()
        for redundant, source in (
            *_repeated_numbers(sample, columns),
            *cooccurrences.nested(columns),
        ):
            is_lighter = weights.get(redundant, 1) <= weights.get(source, 1)
            if is_lighter and source not in sources:
                sources.setdefault(redundant, source)
        dropped = tuple(sources)
        cells = dict[str, tuple[float, ...]]()
        levels = {column.name: column.levels for column in columns}
        for group in cooccurrences.same_rows(set(dropped)):
            # Keep the filter question of a skip pattern: its answer is worded unlike the others.
            words = [levels[name][int(value)] if levels[name] else None for name, value in group]
            ranks = [
                (-weights.get(n, 1), not levels[n], words.count(w))
                for (n, _), w in zip(group, words, strict=True)
            ]
            source = group.pop(ranks.index(min(ranks)))[0]
            for name, value in group:
                cells[name] = (*cells.get(name, ()), value)
                sources.setdefault(name, source)
        return cls(dropped, cells, sources)

    def __call__(self, table: Table) -> Table:
        data = {}
        for name in self.cells.keys() & table.data.keys():
            blank = np.nan if table[name].dtype.kind == "f" else MISSING
            data[name] = np.where(np.isin(table[name], self.cells[name]), blank, table[name])
        return replace(table, data={**table.data, **data}) if data else table

    def without(self, rows: TrainingData) -> TrainingData:
        """The training data with redundant columns dropped and redundant values masked."""
        if self.columns:
            rows = rows.select([name for name in rows.layout.features if name not in self.columns])
        distributions = dict(rows.distributions)
        for column in (column for column in rows.layout.columns if column.name in self.cells):
            distribution = distributions[column.name]
            is_redundant = np.isin(distribution.values, self.cells[column.name])
            kept = ~is_redundant | column.has_levels
            missing = distribution.missing + distribution.weights @ is_redundant
            values = distribution.values[kept]
            weights = (distribution.weights * ~is_redundant)[kept]
            distributions[column.name] = Distribution(values, weights, missing, distribution.blur)
        if not self.cells:
            return rows
        return replace(rows, distributions=distributions, tables=rows.tables.map(self))


def _coarseness(distribution: Distribution) -> tuple[int, float]:
    """A sort key that puts columns with fewer distinct values first.

    It makes the choice between redundant columns independent of their order in the table.
    """
    shares = distribution.weights / (distribution.total or 1)
    return int(np.count_nonzero(shares)), round(float(shares @ shares), 9)


def _ranked_rows(sample: Table, column: Column) -> IntVector:
    """The positions of the rows that have this number, from its least value up."""
    order = np.argsort(sample[column.name], kind="stable")
    return order[: np.count_nonzero(~sample.is_missing(column.name))]


def _repeated_numbers(sample: Table, columns: list[Column]) -> Iterator[tuple[str, str]]:
    """Yield (redundant, source) for binned copies of a number and rank-correlated numbers."""
    numbers = [c for c in columns if c.has_numbers and c.missing_share < 0.5]
    labels = [c for c in columns if c.has_levels and 1 < len(c.levels) <= _MAX_LEVELS]
    if not numbers or sample.n_rows < 3 * _MIN_ROWS:
        return
    orders = [_ranked_rows(sample, column) for column in numbers]
    yield from _binned_copies(sample, labels, numbers, orders)
    ranks = np.zeros((len(numbers), sample.n_rows))
    for column, order, column_ranks in zip(numbers, orders, ranks, strict=True):
        values = sample[column.name][order]
        n_below = np.searchsorted(values, values)
        n_above = len(order) - np.searchsorted(values, values, "right")
        column_ranks[order] = n_below - n_above
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-300)
    is_correlated = abs(ranks @ ranks.T) >= _SAME_COLUMN
    for first, second in zip(*np.nonzero(np.triu(is_correlated, 1)), strict=True):
        yield numbers[first].name, numbers[second].name


def _binned_copies(
    sample: Table, labels: list[Column], numbers: list[Column], orders: list[IntVector]
) -> Iterator[tuple[str, str]]:
    """Yield (label, number) where the label changes about once for each level along the number.

    The sample is shuffled, so its own order gives the changes to be expected by chance.
    """
    codes = np.empty((sample.n_rows, len(labels)), np.int8)
    for j, label in enumerate(labels):
        codes[:, j] = sample[label.name]
    least_changes = np.array([len(label.levels) - 1 for label in labels])

    def n_changes(rows: IntVector) -> IntVector:
        ordered = codes.take(rows, axis=0)
        return np.asarray((ordered[1:] != ordered[:-1]).sum(0, dtype=np.int32))

    for number, order in zip(numbers, orders, strict=True):
        by_chance = n_changes(np.sort(order))
        changes = n_changes(order)
        has_few_errors = changes - least_changes <= (1 - _SAME_COLUMN) * by_chance
        is_beyond_chance = by_chance >= 2 * (_MIN_ROWS + changes)
        for j in np.flatnonzero(has_few_errors & is_beyond_chance).tolist():
            # Where the number is missing, the label may still give its bin.
            if number.missing_share <= labels[j].missing_share + _MAX_MORE_MISSING:
                yield labels[j].name, number.name


@dataclass(frozen=True)
class _Cooccurrences:
    """The columns' frequent values, and the weight of the rows that hold each pair of them."""

    names: list[str]
    values: list[float]
    together: FloatMatrix
    n_rows: float

    @classmethod
    def of(cls, sample: Table, columns: list[Column]) -> "_Cooccurrences":
        weights = sample.row_weights()
        frequent = []
        for column in columns:
            present = ~sample.is_missing(column.name)
            values, codes = np.unique(sample[column.name][present], return_inverse=True)
            counts = np.bincount(codes, weights[present], len(values))
            min_count = (
                counts.max(initial=max(_MIN_ROWS, _SPIKE * weights.sum()))
                if column.has_numbers
                else _MIN_ROWS / 2
            )
            frequent += [
                (n, column.name, float(v))
                for v, n in zip(values, counts, strict=True)
                if n >= min_count
            ]
        if len(frequent) > _MAX_VALUES:
            bound = sorted(n for n, _, _ in frequent)[-_MAX_VALUES]
            frequent = [entry for entry in frequent if entry[0] > bound]
        indicators = np.array([sample[name] == value for _, name, value in frequent], np.float32)
        indicators = indicators.reshape(len(frequent), sample.n_rows) * np.sqrt(
            weights, dtype=np.float32
        )
        names = [name for _, name, _ in frequent]
        frequent_values = [value for _, _, value in frequent]
        return cls(
            names, frequent_values, (indicators @ indicators.T).astype(float), float(weights.sum())
        )

    def same_rows(self, left_out: set[str]) -> Iterator[list[tuple[str, float]]]:
        """Yield groups of (column, value) pairs that occur in the same rows, in column order."""
        counts = self.together.diagonal()
        is_common = np.minimum(counts, self.n_rows - counts) >= _MIN_ROWS - 1e-3
        kept = np.flatnonzero(is_common & np.array([n not in left_out for n in self.names], bool))
        if len(kept) < 2:
            return
        shares = counts[kept] / self.n_rows
        spreads = np.sqrt(shares * (1 - shares))
        covariance = self.together[np.ix_(kept, kept)] / self.n_rows - np.outer(shares, shares)
        groups = connected_components(covariance >= SAME_ROWS * np.outer(spreads, spreads))[1]
        for group in np.flatnonzero(np.bincount(groups) > 1):
            yield [(self.names[index], self.values[index]) for index in kept[groups == group]]

    def nested(self, columns: list[Column]) -> Iterator[tuple[str, str]]:
        """Yield (redundant, source) for nested columns, by Goodman and Kruskal's λ."""
        if not self.names:
            return
        names, starts = np.unique(self.names, return_index=True)
        names = names[np.argsort(starts)].tolist()
        starts = np.sort(starts)
        by_name = {column.name: column for column in columns}
        sizes: IntVector = np.diff(starts, append=len(self.names))
        covered: FloatVector = np.add.reduceat(self.together.diagonal(), starts)[:, None]
        correct = np.add.reduceat(np.maximum.reduceat(self.together, starts, axis=1), starts)
        baseline = np.maximum.reduceat(np.add.reduceat(self.together, starts), starts, axis=1)
        gain = correct - baseline
        baseline_errors = covered - baseline
        follows = (gain >= _SAME_COLUMN * baseline_errors) & (covered > self.n_rows / 2)
        for fine, coarse in np.argwhere(follows & (baseline_errors >= 2 * _MIN_ROWS)).tolist():
            # If one level only mirrors a "does not apply", both columns are still informative.
            is_skip_pattern = (
                sizes[coarse] == 2
                and sizes[fine] > 2
                and self._repeats(starts[coarse], starts[fine], sizes[fine])
            )
            if fine > coarse and by_name[names[coarse]].has_levels and not is_skip_pattern:
                pair = names[coarse], names[fine]
                yield (pair[1], pair[0]) if len(by_name[pair[1]].levels) > _MAX_LEVELS else pair

    def _repeats(self, binary_start: int, start: int, size: int) -> bool:
        """Whether a value of a binary column coincides with a single value of another column.

        The other column's `size` values begin at index `start`.
        """
        binary = slice(binary_start, binary_start + 2)
        shared = self.together[binary, start : start + size].max(1)
        return bool((shared >= SAME_ROWS * self.together.diagonal()[binary]).any())
