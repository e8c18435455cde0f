"""Find the facts that several columns repeat, so that each counts once.

Whoever has no car answers "no car" to every question on it. A region follows from the city, an age
group from the age, and a price in dollars from that in euros. Left alone, such repetition is the
strongest pattern in a table, and the clusters only restate it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from hetmix._space import vector_owners
from hetmix._stream import Distribution
from hetmix._table import Column, Table, TrainingData
from hetmix._utils import MISSING, FloatMatrix, FloatVector, IntVector

_SAMPLE_ROWS = 2000
# Two values mark the same rows if their indicators have this correlation, which allows for a few
# slips. Each must be had, and lacked, by this many rows.
_SAME_ROWS = 0.95
_MIN_ROWS = 10
# A column repeats another if that takes away this share of the errors in guessing it or, between
# numbers, if their ranks have this correlation.
_SAME_COLUMN = 0.99
# Above this many levels, it is the coarser of two nested columns that is kept.
_MAX_LEVELS = 32
_MAX_MARKS = 2500
# Of a number, only the commonest value can be a mark, from this share of the rows.
_SPIKE = 0.04


@dataclass(frozen=True)
class Echoes:
    """`columns` are left out, and the values in `cells` count as missing: "does not apply".

    `sources` names, for each of those columns, the one in which the fact still counts.
    """

    columns: tuple[str, ...]
    cells: Mapping[str, tuple[float, ...]]
    sources: Mapping[str, str]

    @classmethod
    def of(cls, rows: TrainingData, sample: Table, weights: Mapping[str, float]) -> "Echoes":
        """A column that the user has weighed up is never the echo of a lighter one."""
        unit = rows.count.unit
        in_vectors = vector_owners(rows.layout)
        # A fixed shuffle breaks ties among numbers, however the table is sorted.
        sample = sample.take(np.random.default_rng(0).permutation(sample.n_rows)[:_SAMPLE_ROWS])
        sample = replace(sample, weights=sample.row_weights() / unit)
        columns = [c for c in sample.columns if not c.has_items and c.name not in in_vectors]
        columns.sort(
            key=lambda c: (-weights.get(c.name, 1), *_coarseness(rows.distributions[c.name]))
        )
        marks = _Marks.of(sample, columns)
        sources = dict[str, str]()
        for echo, source in (*_repeated_numbers(sample, columns), *marks.nested(columns)):
            is_lighter = weights.get(echo, 1) <= weights.get(source, 1)
            if is_lighter and source not in sources:
                sources.setdefault(echo, source)
        whole = tuple(sources)
        cells = dict[str, tuple[float, ...]]()
        levels = {column.name: column.levels for column in columns}
        for fact in marks.same_rows(set(whole)):
            # The question that leads to the others is the one whose answer is worded unlike theirs.
            words = [levels[name][int(value)] if levels[name] else None for name, value in fact]
            ranks = [
                (-weights.get(n, 1), not levels[n], words.count(w))
                for (n, _), w in zip(fact, words, strict=True)
            ]
            source = fact.pop(ranks.index(min(ranks)))[0]
            others = fact
            for name, value in others:
                cells[name] = (*cells.get(name, ()), value)
                sources.setdefault(name, source)
        return cls(whole, cells, sources)

    def __call__(self, table: Table) -> Table:
        data = {}
        for name in self.cells.keys() & table.data.keys():
            blank = np.nan if table[name].dtype.kind == "f" else MISSING
            data[name] = np.where(np.isin(table[name], self.cells[name]), blank, table[name])
        return replace(table, data={**table.data, **data}) if data else table

    def without(self, rows: TrainingData) -> TrainingData:
        if self.columns:
            rows = rows.select([name for name in rows.layout.features if name not in self.columns])
        distributions = dict(rows.distributions)
        for column in (column for column in rows.layout.columns if column.name in self.cells):
            seen = distributions[column.name]
            is_echo = np.isin(seen.values, self.cells[column.name])
            kept = ~is_echo | column.has_levels
            missing = seen.missing + seen.weights @ is_echo
            values = seen.values[kept]
            weights = (seen.weights * ~is_echo)[kept]
            distributions[column.name] = Distribution(values, weights, missing, seen.blur)
        if not self.cells:
            return rows
        return replace(rows, distributions=distributions, tables=rows.tables.map(self))


def _coarseness(seen: Distribution) -> tuple[int, float]:
    """The plainest column comes first and keeps the fact, whatever the order of the columns."""
    shares = seen.weights / (seen.total or 1)
    return int(np.count_nonzero(shares)), round(float(shares @ shares), 9)


def _repeated_numbers(sample: Table, columns: list[Column]) -> Iterator[tuple[str, str]]:
    """Numbers that follow an earlier one in rank, and labels that are bands of a number."""
    numbers = [c for c in columns if c.has_numbers and c.missing_share < 0.5]
    labels = [c for c in columns if c.has_levels and 1 < len(c.levels) <= _MAX_LEVELS]
    if not numbers or sample.n_rows < 3 * _MIN_ROWS:
        return
    codes = np.array([sample[c.name] for c in labels]).reshape(len(labels), sample.n_rows)
    ranks = np.zeros((len(numbers), sample.n_rows))
    for column, own in zip(numbers, ranks, strict=True):
        order = np.argsort(sample[column.name], kind="stable")
        order = order[: np.count_nonzero(~sample.is_missing(column.name))]
        values = sample[column.name][order]
        own[order] = (
            np.searchsorted(values, values) + np.searchsorted(values, values, "right") - len(order)
        )
        by_chance = np.count_nonzero(np.diff(codes[:, np.sort(order)]), axis=1)
        changes = np.count_nonzero(np.diff(codes[:, order]), axis=1)
        for label, n_changes, expected in zip(labels, changes, by_chance, strict=True):
            slips = n_changes - (len(label.levels) - 1)
            is_band = slips <= (1 - _SAME_COLUMN) * expected and expected >= 2 * (
                _MIN_ROWS + n_changes
            )
            # Where the number is missing, the label may still know its band.
            if is_band and column.missing_share <= label.missing_share + 0.05:
                yield label.name, column.name
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-300)
    for first, second in zip(
        *np.nonzero(np.triu(abs(ranks @ ranks.T) >= _SAME_COLUMN, 1)), strict=True
    ):
        yield numbers[first].name, numbers[second].name


@dataclass(frozen=True)
class _Marks:
    """Common values of columns, with the number of rows that have each pair of them."""

    names: list[str]
    values: list[float]
    together: FloatMatrix
    n_rows: float

    @classmethod
    def of(cls, sample: Table, columns: list[Column]) -> "_Marks":
        weights = sample.row_weights()
        found = []
        for column in columns:
            present = ~sample.is_missing(column.name)
            values, codes = np.unique(sample[column.name][present], return_inverse=True)
            counts = np.bincount(codes, weights[present], len(values))
            least = (
                counts.max(initial=max(_MIN_ROWS, _SPIKE * weights.sum()))
                if column.has_numbers
                else _MIN_ROWS / 2
            )
            found += [
                (n, column.name, float(v))
                for v, n in zip(values, counts, strict=True)
                if n >= least
            ]
        if len(found) > _MAX_MARKS:
            bound = sorted(n for n, _, _ in found)[-_MAX_MARKS]
            found = [mark for mark in found if mark[0] > bound]
        holds = np.array([sample[name] == value for _, name, value in found], np.float32)
        holds = holds.reshape(len(found), sample.n_rows) * np.sqrt(weights, dtype=np.float32)
        names = [name for _, name, _ in found]
        marked = [value for _, _, value in found]
        return cls(names, marked, (holds @ holds.T).astype(float), float(weights.sum()))

    def same_rows(self, left_out: set[str]) -> Iterator[list[tuple[str, float]]]:
        """Sets of values that mark the same rows, each in the order of the columns."""
        counts = self.together.diagonal()
        is_common = np.minimum(counts, self.n_rows - counts) >= _MIN_ROWS - 1e-3
        kept = np.flatnonzero(is_common & np.array([n not in left_out for n in self.names], bool))
        if len(kept) < 2:
            return
        shares = counts[kept] / self.n_rows
        spreads = np.sqrt(shares * (1 - shares))
        covariance = self.together[np.ix_(kept, kept)] / self.n_rows - np.outer(shares, shares)
        facts = connected_components(covariance >= _SAME_ROWS * np.outer(spreads, spreads))[1]
        for fact in np.flatnonzero(np.bincount(facts) > 1):
            yield [(self.names[index], self.values[index]) for index in kept[facts == fact]]

    def nested(self, columns: list[Column]) -> Iterator[tuple[str, str]]:
        """Labels that follow from finer ones, by Goodman and Kruskal's λ."""
        if not self.names:
            return
        names, starts = np.unique(self.names, return_index=True)
        names = names[np.argsort(starts)].tolist()
        starts = np.sort(starts)
        by_name = {column.name: column for column in columns}
        sizes: IntVector = np.diff(starts, append=len(self.names))
        covered: FloatVector = np.add.reduceat(self.together.diagonal(), starts)[:, None]
        guessed = np.add.reduceat(np.maximum.reduceat(self.together, starts, axis=1), starts)
        blind = np.maximum.reduceat(np.add.reduceat(self.together, starts), starts, axis=1)
        follows = (guessed - blind >= _SAME_COLUMN * (covered - blind)) & (
            covered > self.n_rows / 2
        )
        for fine, coarse in np.argwhere(follows & (covered - blind >= 2 * _MIN_ROWS)).tolist():
            # Of two levels, one may be "does not apply", which leaves the other column a use.
            is_plain = (
                sizes[coarse] == 2
                and sizes[fine] > 2
                and self._repeats(starts[coarse], starts[fine], sizes[fine])
            )
            if fine > coarse and by_name[names[coarse]].has_levels and not is_plain:
                pair = names[coarse], names[fine]
                yield (pair[1], pair[0]) if len(by_name[pair[1]].levels) > _MAX_LEVELS else pair

    def _repeats(self, two: int, start: int, size: int) -> bool:
        """Whether one of the two marks from `two` on is a single one of those from `start` on."""
        shared = self.together[two : two + 2, start : start + size].max(1)
        return bool((shared >= _SAME_ROWS * self.together.diagonal()[two : two + 2]).any())
