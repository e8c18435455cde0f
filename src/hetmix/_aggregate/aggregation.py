"""The fitted recipe that turns a log into a table of units. A model stores it, for new logs."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._aggregate.summarisers import (
    RecencyAndTenure,
    Summariser,
    TotalAndMean,
    UnitValue,
    decoded,
)
from hetmix._aggregate.totals import LogSummary, UnitStatistics
from hetmix._parse import Frame, as_frame, is_dask_table, is_text
from hetmix._schema import Schema, missing_of
from hetmix._stream import Stream, frames_of
from hetmix._utils import HetmixError, count, listing, quote, stage, warn

# Counts and totals grow with the period. Beyond this ratio of two periods, they do not compare.
_OTHER_PERIOD = 1.25


@dataclass(frozen=True)
class Aggregation:
    """How the rows of each `per` become one.

    `schema` is the log's own. `count_name` names the number of rows, and `summarisers` give the
    other columns. `period` is the time from the first to the last row of the log that was fitted.
    """

    per: str
    schema: Schema
    count_name: str
    summarisers: tuple[Summariser, ...]
    period: float | None = None

    @property
    def derived(self) -> dict[str, tuple[str, ...]]:
        """The new columns that each summarised column of the log gives."""
        return {s.source: s.names for s in self.summarisers if not isinstance(s, UnitValue)}

    @property
    def totals(self) -> list[str]:
        return [s.names[0] for s in self.summarisers if isinstance(s, TotalAndMean)]

    def descriptions(self) -> dict[str, str]:
        """What each new column holds."""
        descriptions = {self.count_name: f"the number of rows of each {quote(self.per)}"}
        for summariser in self.summarisers:
            descriptions |= zip(summariser.names, summariser.descriptions(), strict=False)
        return descriptions

    def as_units(self, X: Any, features: Collection[str]) -> Any:
        """The units of a user's table if it is a log, and else the table itself."""
        frame = as_frame(X._meta if is_dask_table(X) else X)
        is_log = frame.is_named and self.is_log(frame.names, features)
        return self.units(X, features) if is_log else X

    def is_log(self, names: Collection[str], features: Collection[str]) -> bool:
        """Whether a table with these columns is yet to be summarised, for a model's `features`."""
        if not self.descriptions().keys().isdisjoint(names):
            return False
        return self.per in names or not set(features) <= set(names)

    def units(self, log: Any, features: Collection[str]) -> pd.DataFrame:
        """The units of a new log, which needs only the columns that the `features` come from."""
        frames = frames_of(log)
        names, title = frames.map(lambda frame: (frame.names, frame.title)).first()
        needed = [s.source for s in self.summarisers if not set(features).isdisjoint(s.names)]
        absent = [name for name in (self.per, *needed) if name not in names]
        if absent:
            raise HetmixError(
                f"{title} lacks {listing(absent)}. The model was fitted on one row for each "
                f"{quote(self.per)}, and takes a log with the same columns as the first."
            )
        present = replace(self, summarisers=tuple(s for s in self.summarisers if s.source in names))
        statistics = present.reduce(frames)
        changing = present.changing(statistics)
        if changing:
            warn(
                f"The rows of one {quote(self.per)} differ in {listing(changing)}, as they did not "
                "when the model was fitted. The last value is taken."
            )
        units = present.table(statistics)
        self._check_period(present.period_of(units))
        return units

    def reduce(self, frames: Stream[Frame]) -> UnitStatistics:
        """Every unit's statistics, in one pass, sorted by the unit."""
        summarise = partial(_batch_summary, self, frames.is_on_dask)
        with stage(f"Summarising each {self.per}"):
            (statistics,) = frames.reduce(summarise).compacted().reduced
        labels = statistics.units["label"]
        sizes = np.asarray(statistics.units["n_rows"])
        is_unit = ~are_missing(labels, self.schema, self.per)
        n_without_unit = sizes[~is_unit].sum()
        if n_without_unit == sizes.sum():
            raise HetmixError(f"No row has a value in {quote(self.per)}, so there are no units.")
        if n_without_unit:
            warn(f"Left out {count(n_without_unit, 'row')} without a value in {quote(self.per)}.")
        order = _sorting(labels)
        order = order[(is_unit & (sizes > 0))[order]]
        by_source = {name: table.take(order) for name, table in statistics.by_source.items()}
        return UnitStatistics(statistics.units.take(order), by_source)

    def changing(self, statistics: UnitStatistics) -> list[str]:
        """The columns that were taken to be the same in all of a unit's rows, and are not."""
        sources = [s.source for s in self.summarisers if isinstance(s, UnitValue)]
        return [name for name in sources if np.any(statistics.by_source[name]["n_differing"])]

    def table(self, statistics: UnitStatistics) -> pd.DataFrame:
        """One row for each unit, indexed by it."""
        n_rows = np.asarray(statistics.units["n_rows"])
        columns = {self.count_name: n_rows.astype(np.int64)}
        for summariser in self.summarisers:
            values = summariser.columns(statistics.by_source[summariser.source], n_rows)
            columns |= zip(summariser.names, values, strict=True)
        labels = _as_labels(statistics.units["label"])
        return pd.DataFrame(columns, pd.Index(labels, name=self.per))

    def period_of(self, units: pd.DataFrame) -> float | None:
        """The time that a log covers, which is the longest tenure."""
        for summariser in self.summarisers:
            if isinstance(summariser, RecencyAndTenure):
                return float(units[summariser.names[1]].max())
        return None

    def _check_period(self, period: float | None) -> None:
        if period is None or self.period is None:
            return
        if max(period, self.period) > _OTHER_PERIOD * min(period, self.period):
            (time,) = (s for s in self.summarisers if isinstance(s, RecencyAndTenure))
            unit = "days" if time.is_date else f"units of {quote(time.source)}"
            warn(
                f"This log covers {period:,.6g} {unit}, and the model's covered "
                f"{self.period:,.6g}. Counts, totals and tenure grow with the period, so "
                "give it a log of the same length."
            )


def _batch_summary(aggregation: Aggregation, is_sent: bool, frame: Frame) -> LogSummary:
    """A summary that `is_sent` between Dask's workers is first reduced to its units."""
    summary = LogSummary.of(frame, aggregation.per, aggregation.summarisers, aggregation.schema)
    return summary.compacted() if is_sent else summary


def are_missing(labels: pa.ChunkedArray, schema: Schema, per: str) -> np.ndarray:
    """Which labels are null, blank or a code for a missing value."""
    is_missing = np.asarray(labels.is_null(nan_is_null=True))
    if is_text(labels.type):
        is_blank = pc.equal(pc.utf8_trim_whitespace(labels), "")
        is_missing = is_missing | np.asarray(is_blank.fill_null(False))
    codes = missing_of(schema, per)
    if codes:
        frame = Frame((per,), len(labels), lambda position: labels)
        is_missing = is_missing | (frame[per].labels(codes).codes < 0)
    return is_missing


def _sorting(labels: pa.ChunkedArray) -> np.ndarray:
    """The order of the labels. Digits sort alike whether they were read as text or as numbers."""
    if not (is_text(labels.type) and pc.all(pc.ascii_is_decimal(labels)).as_py()):
        return np.asarray(pc.sort_indices(labels))
    digits = pc.ascii_ltrim(labels, "0")
    keys = pa.table({"length": pc.binary_length(digits), "digits": digits, "label": labels})
    return np.asarray(pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]))


def _as_labels(labels: pa.ChunkedArray) -> pd.Series:
    """The units for pandas. Whole numbers that empty cells had made floats are whole again."""
    values = decoded(labels).to_pandas(date_as_object=False)
    is_whole = values.dtype.kind == "f" and (values % 1 == 0).all() and values.abs().max() < 2**53
    return values.astype(np.int64) if is_whole else values
