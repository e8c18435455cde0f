"""The statistics of each unit, in a form that merges across batches.

Finding each row's unit is most of the work, and a batch of a log seldom has a unit twice. So rows
wait until they outnumber the known units several times, and are then reduced together. Memory
grows with the units, not with the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from hetmix._aggregate.grouping import Grouping
from hetmix._aggregate.summarisers import Summariser
from hetmix._parse import Frame
from hetmix._schema import Schema
from hetmix._utils import ROWS_WORTH_THREADS, HetmixError, in_threads, quote

# Memory bound: this many cells may always wait (128 MB as float64).
_WAITING_CELLS = 2**24
# Beyond that, this many rows for each known unit, which keeps merging a small part of the time.
_WAITING_PER_UNIT = 4


@dataclass(frozen=True)
class UnitStatistics:
    """`units` has each unit's `label` and `n_rows`, and `by_source` each column's statistics."""

    units: pa.Table
    by_source: dict[str, pa.Table]


@dataclass(frozen=True)
class LogSummary:
    """Some consecutive parts of a log: rows as the summarisers read them, or their statistics."""

    per: str
    summarisers: tuple[Summariser, ...]
    reduced: tuple[UnitStatistics, ...]
    waiting: tuple[pa.Table, ...]

    @classmethod
    def of(cls, frame: Frame, per: str, summarisers: Sequence[Summariser], schema: Schema) -> Self:
        values = in_threads(lambda s: s.read(frame, schema), summarisers, worth=frame.is_large)
        columns = {s.source: cells for s, cells in zip(summarisers, values, strict=True)}
        rows = pa.table({per: frame[per].maybe_encoded, **columns})
        return cls(per, tuple(summarisers), (), (rows,))

    def merge(self, other: "LogSummary") -> "LogSummary":
        first = self._rows_reduced() if other.reduced else self  # which keeps the rows' order
        reduced = first.reduced + other.reduced
        merged = replace(self, reduced=reduced, waiting=first.waiting + other.waiting)
        n_units = [len(part.units) for part in reduced] or [0]
        n_waiting = sum(n_units[1:]) + sum(map(len, merged.waiting))
        limit = max(_WAITING_CELLS / (len(self.summarisers) + 2), _WAITING_PER_UNIT * n_units[0])
        return merged.compacted() if n_waiting > limit else merged

    def compacted(self) -> "LogSummary":
        """The same summary with one entry in `reduced`, and nothing waiting."""
        summary = self._rows_reduced()
        parts = summary.reduced
        if len(parts) == 1:
            return summary
        units = self._stacked([part.units for part in parts])
        grouping = Grouping.of(units["label"])
        by_source = {}
        for summariser in self.summarisers:
            statistics = self._stacked([part.by_source[summariser.source] for part in parts])
            by_source[summariser.source] = pa.table(summariser.merged(statistics, grouping))
        units = pa.table({"label": grouping.labels, "n_rows": grouping.sum(units["n_rows"])})
        return replace(summary, reduced=(UnitStatistics(units, by_source),))

    def _rows_reduced(self) -> "LogSummary":
        if not self.waiting:
            return self
        rows = self._stacked(self.waiting)
        grouping = Grouping.of(rows[self.per])
        units = pa.table({"label": grouping.labels, "n_rows": grouping.sizes.astype(float)})

        def statistics(summariser: Summariser) -> pa.Table:
            return pa.table(summariser.statistics(rows[summariser.source], grouping))

        tables = in_threads(statistics, self.summarisers, worth=len(rows) >= ROWS_WORTH_THREADS)
        by_source = {s.source: table for s, table in zip(self.summarisers, tables, strict=True)}
        return replace(self, reduced=(*self.reduced, UnitStatistics(units, by_source)), waiting=())

    def _stacked(self, tables: Sequence[pa.Table]) -> pa.Table:
        try:
            return pa.concat_tables(tables, promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            raise HetmixError(
                f"Partitions differ in the type of {quote(self.per)}, or of a column that is the "
                "same in all its rows. Give each column one type."
            ) from None
