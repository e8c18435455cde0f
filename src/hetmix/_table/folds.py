"""The folds behind `Study.splits`, and `Folds`, which gives them to rows in batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hetmix._stream import Distribution, Stream, Whole
from hetmix._table.outcomes import Outcome
from hetmix._table.sample import units_of
from hetmix._table.table import Table
from hetmix._table.time_order import period_numbers, period_starts
from hetmix._utils import HetmixError, IntVector, check_int, count, random_keys

Splits: TypeAlias = Sequence[tuple[IntVector, IntVector]]


def fold_numbers(
    n_folds: int, n_rows: int, seed: int, outcome: Outcome | None = None, groups: Any = None
) -> IntVector:
    """Each row's fold. With fewer rows or groups than `n_folds`, each is a fold.

    Rows, or whole groups, are shuffled within their class and dealt out in turn.
    """
    classes = np.zeros(n_rows, np.int64) if outcome is None else outcome.strata
    unit = None
    if groups is not None:
        unit, classes = _groups_and_their_classes(groups, classes)
    order = np.random.default_rng(seed).permutation(len(classes))
    narrow = classes.astype(np.min_scalar_type(classes.max()))  # a radix sort, if few
    order = order[np.argsort(narrow[order], kind="stable")]
    folds = np.empty(len(order), np.int32)
    folds[order] = np.resize(np.arange(n_folds, dtype=np.int32), len(order))
    return folds if unit is None else folds[unit]


def splits(
    cv: Any, n_rows: int, seed: int, outcome: Outcome | None = None, groups: Any = None
) -> list[tuple[IntVector, IntVector]]:
    """Training and test rows, for a number of folds, a splitter, or pairs of positions or masks."""
    if groups is not None and len(groups) != n_rows:
        raise HetmixError(f"groups has {count(len(groups), 'value')}, but X has {n_rows:,} rows.")
    if isinstance(cv, Integral | str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        check_int("cv", cv, 2)
        folds = fold_numbers(int(cv), n_rows, seed, outcome, groups)
        if folds.max() == 0:
            alone = "1 sample" if groups is None else "one group to fit on"
            raise HetmixError(f"Cross-validation needs two groups or rows, but there is {alone}.")
        tested = (folds == fold for fold in range(folds.max() + 1))
        return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested]
    try:
        if hasattr(cv, "split"):
            y = outcome and (outcome.strata if outcome.is_censored else outcome.values)
            cv = cv.split(np.zeros((n_rows, 1)), y, groups)
        pairs = [(np.asarray(train), np.asarray(test)) for train, test in cv]
    except (TypeError, ValueError) as error:
        raise HetmixError(
            f"cv cannot split the rows: {str(error).rstrip('.')}. Give a number of folds, a "
            "splitter or a list of (train, test) pairs. Groups come from the schema's group."
        ) from error
    if not pairs:
        raise HetmixError("cv holds no split. A generator serves one fit only, so pass a list.")
    return [(_positions(train, n_rows), _positions(test, n_rows)) for train, test in pairs]


def _positions(side: Any, n_rows: int) -> IntVector:
    if side.dtype == bool and side.shape == (n_rows,):
        return np.flatnonzero(side)
    is_whole = side.dtype.kind in "iu" or side.size == 0
    if side.ndim != 1 or not is_whole or ((side < 0) | (side >= n_rows)).any():
        raise HetmixError(
            f"Each side of a split in cv must hold positions of rows, from 0 to {n_rows - 1:,}, "
            f"or be a mask of all {n_rows:,}. Labels of a frame's index are not positions."
        )
    return np.asarray(side, dtype=np.intp)


def _groups_and_their_classes(groups: Any, classes: IntVector) -> tuple[IntVector, IntVector]:
    """Each row's group as a number, and the rarest class that each group holds."""
    unit, names = pd.factorize(np.asarray(groups))
    # A row without a group is a group of its own.
    unit[unit < 0] = len(names) + np.arange(np.count_nonzero(unit < 0))
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))[classes]
    rarest = np.full(unit.max() + 1, rarity.max())
    np.minimum.at(rarest, unit, rarity)
    return unit, rarest


@dataclass(frozen=True)
class Folds:
    """`numbers` gives the fold of each row of a batch, or of a slice of one.

    Folds that `are_periods` follow each other in time. The first is only trained on, and the last
    holds the rows without a time, which are on neither side.
    """

    n_folds: int
    numbers: Callable[[Table], IntVector]
    are_periods: bool = False

    @classmethod
    def of(cls, tables: Stream[Table], n_folds: Any, seed: int, outcome: Outcome | None) -> "Folds":
        """Rows in memory are dealt out by class. Dealing needs all rows, so batches draw lots.

        Either way a group stays together.
        """
        if not isinstance(n_folds, Integral):
            raise HetmixError("On Dask, give cv as a number. Its folds keep the schema's group.")
        check_int("cv", n_folds, 2)
        if isinstance(tables, Whole):
            whole = tables.value
            dealt = fold_numbers(int(n_folds), whole.n_rows, seed, outcome, whole.groups)
            return cls(int(dealt.max()) + 1, lambda t: dealt[t.offset - whole.offset :][: t.n_rows])
        return cls.by_lot(int(n_folds), seed)

    @classmethod
    def by_lot(cls, n_folds: int, seed: int) -> "Folds":
        """Folds in which a unit's place follows from the seed, whatever batch it is in."""

        def numbers(table: Table) -> IntVector:
            return (random_keys(units_of(table), seed) % np.uint64(n_folds)).astype(np.int32)

        return cls(n_folds, numbers)

    @classmethod
    def forward(cls, times: Distribution, n_periods: int) -> "Folds":
        """Periods to test on, as `Study.splits` cuts them for rows in memory."""
        starts = period_starts(times, n_periods)
        n_folds = len(starts) + 2

        def numbers(table: Table) -> IntVector:
            return (period_numbers(np.asarray(table.times), starts) % n_folds).astype(np.int32)

        return cls(n_folds, numbers, are_periods=True)

    @classmethod
    def in_blocks(cls, times: Distribution, n_folds: int) -> "Folds":
        """Blocks of successive times, of about equal size. A blank time is in the first."""
        starts = period_starts(times, n_folds - 1, 1 - 1 / n_folds)

        def numbers(table: Table) -> IntVector:
            return period_numbers(np.asarray(table.times), starts).clip(0).astype(np.int32)

        return cls(n_folds, numbers)

    def rows(self, table: Table) -> list[IntVector]:
        """Each fold's positions in a batch."""
        numbers = self.numbers(table)
        return [np.flatnonzero(numbers == fold) for fold in range(self.n_folds)]


ONE_FOLD = Folds(1, lambda table: np.zeros(table.n_rows, np.int32))
