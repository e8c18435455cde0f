"""Each row's fold, as a function of the batch that holds it."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from hetmix.table._checks import check_int
from hetmix.table._errors import HetmixError
from hetmix.table._folds import fold_numbers
from hetmix.table._outcome import Outcome
from hetmix.table._sample import random_keys, units_of
from hetmix.table._stream import Stream, Whole
from hetmix.table._table import Table
from hetmix.table._types import IntVector


@dataclass(frozen=True)
class Folds:
    """`numbers` gives the fold of each row of a batch, or of a slice of one."""

    n_folds: int
    numbers: Callable[[Table], IntVector]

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
        n = np.uint64(int(n_folds))
        return cls(int(n), lambda table: (random_keys(units_of(table), seed) % n).astype(np.int32))

    def rows(self, table: Table) -> list[IntVector]:
        """Each fold's positions in a batch."""
        numbers = self.numbers(table)
        return [np.flatnonzero(numbers == fold) for fold in range(self.n_folds)]


ONE_FOLD = Folds(1, lambda table: np.zeros(table.n_rows, np.int32))
