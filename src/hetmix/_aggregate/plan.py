"""Decide what each column of a log becomes, from a sample, and confirm that on all rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._aggregate.aggregation import Aggregation, are_missing
from hetmix._aggregate.grouping import Grouping
from hetmix._aggregate.summarisers import (
    BinaryShare,
    LevelShares,
    RecencyAndTenure,
    Summariser,
    TotalAndMean,
    UnitValue,
)
from hetmix._parse import DAY, Frame, as_frame, name_heuristics
from hetmix._schema import (
    SCALES,
    Schema,
    levels_of,
    may_be_personal,
    missing_of,
    read_column,
    scales_of,
)
from hetmix._stream import Stream, Whole, collect, total
from hetmix._utils import (
    HetmixError,
    IntVector,
    listing,
    note,
    quote,
    sampled_positions,
    unique_names,
    warn,
)

# As many rows as the reader of large files samples for inference.
_SAMPLE_ROWS = 100_000
# A rarer level would give a column that is 0 for almost every unit.
_MIN_SHARE = 0.01
# Enough for the months, and few enough that one column's shares do not swamp the others.
_MAX_LEVELS = 12


def sample_of(frames: Stream[Frame]) -> Frame:
    """A random sample of a log's rows, with each number's extremes, which may be missing codes."""
    n_rows = total(frames, lambda frame: frame.n_rows)
    rows = sampled_positions(n_rows, _SAMPLE_ROWS, 0)
    if isinstance(frames, Whole):
        whole: Frame = frames.value
        return whole if len(rows) == n_rows else _sampled(rows, whole)
    parts = collect(frames.map(partial(_sampled, rows)), _as_pandas)
    return as_frame(pd.concat(parts, ignore_index=True))


def _sampled(rows: IntVector, frame: Frame) -> Frame:
    """Those of the table's `rows` that lie in this batch, and the batch's extremes."""
    start, stop = np.searchsorted(rows, [frame.offset, frame.offset + frame.n_rows])
    chosen = [rows[start:stop] - frame.offset]
    for name in frame.names:
        cells = frame[name].array
        if frame[name].kind in ("number", "date") and not pa.types.is_duration(cells.type):
            extremes = [pc.index(cells, end).as_py() for end in pc.min_max(cells).values()]
            chosen.append(np.array([row for row in extremes if row >= 0], np.intp))
    return frame.take(np.unique(np.concatenate(chosen)))


def _as_pandas(frame: Frame) -> pd.DataFrame:
    return pd.DataFrame({name: frame[name].to_pandas() for name in frame.names})


def fit_aggregation(
    frames: Stream[Frame], sample: Frame, schema: Schema, min_units: int = 1
) -> tuple[Aggregation, pd.DataFrame]:
    """The recipe for a log, and its table of units.

    `schema` is complete for the log, and its `group` is the unit. A level is named in a column's
    heading only if at least `min_units` units have it.
    """
    per = str(schema.group)
    if sample[per].kind == "other":
        raise HetmixError(f"Column {quote(per)} holds lists or records, which label no unit.")
    if sample.n_whole_rows < sample.n_rows:
        sample = sample.take(np.arange(sample.n_whole_rows))
    grouping = Grouping.of(sample[per].array)
    scales = scales_of(schema)
    sources = [name for name in sample.names if name in scales and name != per]
    changing = {name for name in sources if _changes(sample, schema, name, grouping)}
    # A second pass is needed only if a column changes within a unit outside the sample.
    while True:
        summarisers = _summarisers(sample, schema, sources, changing, grouping, min_units)
        aggregation = _with_distinct_names(Aggregation(per, schema, "n_rows", summarisers))
        statistics = aggregation.reduce(frames)
        also_changing = aggregation.changing(statistics)
        if not also_changing:
            break
        changing.update(also_changing)

    units = aggregation.table(statistics)
    _note_choices(aggregation, sources)
    if units[aggregation.count_name].max() == 1:
        warn(f"Every {quote(per)} has only one row, so nothing is summarised.")
    return replace(aggregation, period=aggregation.period_of(units)), units


def _changes(sample: Frame, schema: Schema, name: str, grouping: Grouping) -> bool:
    """Whether a column has two values within some unit of the sample."""
    if sample[name].kind == "other":
        return True
    unit_value = UnitValue(name, (name,), scales_of(schema)[name])
    statistics = unit_value.statistics(unit_value.read(sample, schema), grouping)
    is_unit = ~are_missing(pa.chunked_array([grouping.labels]), schema, str(schema.group))
    return bool(statistics["n_differing"][is_unit].any())


def _summarisers(
    sample: Frame,
    schema: Schema,
    sources: Sequence[str],
    changing: Collection[str],
    grouping: Grouping,
    min_units: int,
) -> tuple[Summariser, ...]:
    scales = scales_of(schema)
    time = schema.time or _event_date(sample, schema, [n for n in sources if n in changing])
    summarisers: list[Summariser] = []
    for name in sources:
        scale = SCALES[scales[name]]
        raw = sample[name]
        if name == time:
            summarisers.append(_recency(sample, name, scale.is_date, scale.has_numbers))
        elif name not in changing:
            order = tuple(raw.labels().values) if raw.kind == "ordered" else ()
            summarisers.append(UnitValue(name, (name,), scales[name], order))
        elif scale.is_date or scale.has_items:
            continue
        elif scale.has_numbers or (scale.is_ordered and raw.kind == "number"):
            summarisers.append(TotalAndMean(name, (f"total_{name}", f"mean_{name}")))
        else:
            summarisers += _shares(sample, schema, name, grouping, min_units)
    return tuple(summarisers)


def _event_date(sample: Frame, schema: Schema, names: Sequence[str]) -> str | None:
    """The fullest of the dates, and the first of equals. A time of day or a birthday is none."""
    n_present = {}
    for name in names:
        if name in schema.datetime and not name_heuristics.names_birth(name):
            seconds = np.asarray(read_column(sample, schema, name, "datetime"))
            if (np.abs(seconds) > 2 * DAY).any():
                n_present[name] = np.count_nonzero(~np.isnan(seconds))
    return max(n_present, key=n_present.__getitem__, default=None)


def _recency(sample: Frame, name: str, is_date: bool, has_numbers: bool) -> RecencyAndTenure:
    if not (has_numbers or sample[name].kind == "number"):
        raise HetmixError(
            f"The time {quote(name)} holds labels, but recency needs dates or numbers. Name "
            "another column, or give its format."
        )
    unit = "days" if is_date else name
    return RecencyAndTenure(name, (f"recency_{unit}", f"tenure_{unit}"), is_date)


def _shares(
    sample: Frame, schema: Schema, name: str, grouping: Grouping, min_units: int
) -> list[LevelShares]:
    """The summariser of a column's common levels, if it has any. They keep the column's order."""
    labels = sample[name].labels(missing_of(schema, name))
    counts = labels.counts()[:-1]
    common = [code for code, n in enumerate(counts) if n >= _MIN_SHARE * sample.n_rows]
    common.sort(key=lambda code: (-counts[code], str(labels.values[code])))
    levels = [
        labels.values[code]
        for code in common
        if len(pd.unique(grouping.codes[labels.codes == code])) >= min_units
        and not may_be_personal(str(labels.values[code]))
    ]
    order = levels_of(schema, name) or ()
    ranks = {level: rank for rank, level in enumerate(order)}
    levels = sorted(levels[:_MAX_LEVELS], key=lambda level: (ranks.get(level, 0), level))
    names = tuple(f"share_{name}_{level}" for level in levels)
    if len(levels) == np.count_nonzero(counts) == 2:
        return [BinaryShare(name, names[1:], tuple(levels))]
    return [LevelShares(name, names, tuple(levels))] if levels else []


def _with_distinct_names(aggregation: Aggregation) -> Aggregation:
    """The recipe with a number after each new name that a kept column, or another, already has."""
    kept = [s.source for s in aggregation.summarisers if isinstance(s, UnitValue)]
    taken = [aggregation.per, *kept, *aggregation.derived]
    wanted = [name for names in aggregation.derived.values() for name in names]
    names = iter(unique_names([*taken, aggregation.count_name, *wanted])[len(taken) :])
    count_name = next(names)
    summarisers = [
        s if isinstance(s, UnitValue) else replace(s, names=tuple(next(names) for _ in s.names))
        for s in aggregation.summarisers
    ]
    return replace(aggregation, count_name=count_name, summarisers=tuple(summarisers))


def _note_choices(aggregation: Aggregation, sources: Sequence[str]) -> None:
    schema = aggregation.schema
    summarised = {summariser.source: summariser for summariser in aggregation.summarisers}
    unused = [name for name in sources if name not in summarised]
    for name, summariser in summarised.items():
        is_guessed = isinstance(summariser, RecencyAndTenure) and schema.time is None
        if is_guessed and set(unused) & set(schema.datetime):
            note(f"Recency and tenure come from {quote(name)}. --time names another date.")
    if unused:
        note(
            f"Left out {listing(unused, len(unused))}: within one {quote(aggregation.per)}, only "
            "numbers, common levels and one date are summarised."
        )
