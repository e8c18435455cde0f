"""Target statistics of the training rows, each computed without the row's own target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hetmix._space import fixed
from hetmix._stream import Stream
from hetmix._table import Folds, Study, Table
from hetmix._utils import FloatMatrix, HetmixError, IntVector, check_memory, count, in_threads, warn
from hetmix.encode._lookup import LevelCode
from hetmix.encode._target_kernels import held_out_means
from hetmix.encode._target_sums import Smoother, TargetRule, TargetSums, TargetValues

# From each row's cell in one column, and the number of cells, to the rows' statistics.
Statistics: TypeAlias = Callable[[IntVector, int], FloatMatrix]


def out_of_fold(
    tables: Stream[Table],
    rule: TargetRule,
    smoother: Smoother,
    codes: Sequence[LevelCode],
    folds: Folds,
) -> list[np.ndarray]:
    """For each code, the out-of-fold target means, of shape (n_folds, n_cells, n_outputs)."""
    n_folds = folds.n_folds
    sizes = [len(code.slots) for code in codes]
    n_bytes = 24 * n_folds * sum(sizes) * (1 + rule.n_outputs)
    check_memory(n_bytes, f"{n_folds:,} folds of {sum(sizes):,} levels", "Lower cv.")

    def summarize(table: Table) -> TargetSums:
        targets = rule.of(table)
        fold_ids = folds.numbers(table)

        def column_sums(code: LevelCode) -> FloatMatrix:
            n_cells = len(code.slots)
            sums = targets.sums(fold_ids * np.int32(n_cells) + code.rows(table), n_folds * n_cells)
            return sums.reshape(n_folds, n_cells, -1)

        sums = in_threads(column_sums, codes, worth=table.is_large)
        return TargetSums(tuple(sums), np.bincount(fold_ids, targets.squares(), n_folds))

    totals = tables.reduce(summarize)
    if np.count_nonzero(totals.columns[0][:, :, 0].sum(1)) < 2:
        raise HetmixError("Out-of-fold statistics need two groups or rows, not 1 sample.")
    squares = totals.squares.sum() - totals.squares
    means = (list(map(smoother.means, sums.sum(0) - sums, squares)) for sums in totals.columns)
    return [np.array(by_fold) * rule.unit + rule.origin for by_fold in means]


@dataclass(frozen=True)
class HeldOutStatistics:
    """The held-out schemes that need all rows in memory. `groups` are numbered from 0."""

    targets: TargetValues
    study: Study
    smoother: Smoother

    @property
    def groups(self) -> IntVector | None:
        return self.study.table.groups

    @property
    def n_rows(self) -> int:
        return len(self.targets.values)

    def out_of_splits(self, cv: Any, seed: int) -> Statistics:
        """Statistics averaged over the splits that test a row, or the prior if none does."""
        pairs = self.study.splits(cv, seed)
        units = np.arange(self.n_rows) if self.groups is None else self.groups
        if any(np.isin(units[test], units[train]).any() for train, test in pairs):
            warn(
                f"cv has {'a row' if self.groups is None else 'a group'} on both sides of a "
                "split, so the training codes can leak the target. Give cv as a number."
            )

        def statistics(cells: IntVector, n_cells: int) -> FloatMatrix:
            prior = self.smoother.prior(self.targets.sums(cells, n_cells))
            total = np.zeros((self.n_rows, len(prior)))
            times = np.zeros((self.n_rows, 1))
            for train, test in pairs:
                part = self.targets.take(train)
                means = self.smoother.means(part.sums(cells[train], n_cells), part.squares().sum())
                total[test] += means[cells[test]]
                times[test] += 1
            return np.where(times > 0, total / np.maximum(times, 1), prior)

        return statistics

    def leave_one_out(self) -> Statistics:
        return self._in_turn(None, is_included=True)

    def ordered(self, seed: int | None) -> Statistics:
        """Statistics from earlier rows only, in a random order or, with no seed, the table's."""
        return self._in_turn(seed, is_included=False)

    def from_the_past(self) -> Statistics:
        """Statistics from the rows of earlier times only, and never from a row's own unit."""
        periods = self.study.fold_numbers(self.n_rows, 0)
        study = replace(self.study, table=replace(self.study.table, groups=periods))
        return replace(self, study=study).ordered(None)

    def _in_turn(self, seed: int | None, *, is_included: bool) -> Statistics:
        n_units = self.n_rows if self.groups is None else int(self.groups.max()) + 1
        unit_order = np.arange(n_units)
        if seed is not None:
            unit_order = np.random.default_rng(seed).permutation(n_units)
        order = unit_order
        bounds = np.arange(n_units + 1)
        if self.groups is not None:
            order = np.argsort(unit_order[self.groups], kind="stable")
            bounds = np.append(0, np.cumsum(np.bincount(unit_order[self.groups])))
        inverse_order = np.empty_like(order)
        inverse_order[order] = np.arange(self.n_rows)
        targets = self.targets.take(order)
        smoother = self.smoother
        squares = float(targets.squares().sum())

        def statistics(cells: IntVector, n_cells: int) -> FloatMatrix:
            cells = fixed(cells.take(order))
            sums = targets.sums(cells, n_cells)
            settings = smoother.prior(sums), smoother.strength(sums, squares), smoother.least
            out = np.empty((self.n_rows, targets.n_outputs))
            start = sums * is_included
            held_out_means(out, start, cells, *targets.arrays, bounds, *settings, is_included)
            return out.take(inverse_order, axis=0)

        return statistics


def numbered(groups: Any, n_rows: int) -> IntVector | None:
    """Groups as 0, 1, ... in the order in which they appear. A row without one is alone."""
    if groups is None:
        return None
    names = np.asarray(groups, dtype=object if isinstance(groups, list | tuple) else None).ravel()
    if len(names) != n_rows:
        raise HetmixError(f"groups has {count(len(names), 'value')}, but X has {n_rows:,} rows.")
    codes = pd.factorize(names)[0]
    return np.asarray(pd.factorize(np.where(codes < 0, -1 - np.arange(n_rows), codes))[0])
