"""Work on one row for each unit of a log: `aggregate`, and `per` for the workflows."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._aggregate import Aggregation, fit_aggregation, sample_of
from hetmix._io import OpenTable, Options, names_in, open_file, schema_as_fitted
from hetmix._parse import Frame, as_frame, check_not_empty, name_heuristics
from hetmix._schema import (
    SCALES,
    Schema,
    as_schema,
    format_of,
    left_out_by_reason,
    with_roles,
    with_scales,
)
from hetmix._stream import Stream, Whole, frames_of
from hetmix._table import MIN_PEOPLE, Layout
from hetmix._utils import (
    HetmixError,
    IntVector,
    count,
    format_percent,
    listing,
    note,
    quote,
    random_keys,
    warn,
)

# The roles that pass from a log's column to the units, which must each have one value of it.
_UNIT_ROLES = ("target", "event", "entry", "exposure", "treatment", "weight", "group")
# The lists in which a log's column stands for all that are made from it.
_LISTS = ("describe", "keep", "baseline", "subgroups", "post_treatment")
# What the reader has recorded by column, and still holds for a column that stays as it is.
_BY_COLUMN = ("formats", "scales", "labels", "value_labels")
# From this correlation on, the number of rows explains 90% of a total, and would count twice.
_SAME_AS_COUNT = 0.95
# `--per` is offered if this share of the units with several rows is split. Fewer are borderline.
_SPLIT_SHARE = 0.25
# That share is estimated from about this many rows, which bounds the time to cluster them.
_CHECKED_ROWS = 20_000


def aggregate(X: Any, per: str, time: str | None = None, *, schema: Any = None) -> pd.DataFrame:
    """Summarise a log, such as orders or visits, as one row for each customer or patient.

    ================================ ===========================================================
    In the log                       In the result
    ================================ ===========================================================
    The rows                         ``n_rows``
    A number                         ``total_amount`` and ``mean_amount``
    Labels                           ``share_aisle_toys``: the share of the unit's rows, for up
                                     to 12 levels that each fill 1% of the log
    The date                         ``recency_days`` and ``tenure_days``: from the unit's last
                                     row, and from its first, to the end of the log
    A column that no unit changes    The same column
    ================================ ===========================================================

    Any other column, and a row without a unit, is left out with a warning. Memory grows with the
    number of units, not of rows.

    Parameters
    ----------
    X : table or path
        A pandas, polars, Arrow or Dask table, or a file or folder for `read_table`. A large CSV or
        Parquet file is read in batches.
    per : str
        The column that names each row's unit.
    time : str, optional
        The column of dates or numbers for recency and tenure. By default it is the fullest date
        that changes within a unit.
    schema : Schema, dict or path, optional
        How to read the log's columns. Those that it does not name are inferred.

    Returns
    -------
    DataFrame
        Indexed by the unit, in sorted order.

    See Also
    --------
    analyze : With `per`, it analyses this table, and its models take a new log.

    Examples
    --------
    >>> import pandas as pd
    >>> log = pd.DataFrame({"customer": ["A", "B", "A"], "amount": [10.0, 4.5, 30.0]})
    >>> aggregate(log, per="customer").to_dict("index")["A"]
    {'n_rows': 2, 'total_amount': 40.0, 'mean_amount': 20.0}
    """
    given = with_roles(as_schema(schema), {"time": time})
    if not isinstance(X, str | os.PathLike):
        frames = frames_of(X)
        return _fitted(frames, sample_of(frames), given, per)[1]
    table = open_file(X, Options(), names_in(given), lambda names: given)[0]
    for line in () if table.is_batched else table.notes:
        note(line)
    return aggregate_opened(table, given, per)


def aggregate_opened(table: OpenTable, given: Schema, per: str) -> pd.DataFrame:
    """`aggregate`, for a table that a command has opened."""
    return _fitted(table.frames, _sample(table), given, per)[1]


def _sample(table: OpenTable) -> Frame:
    return table.sample if table.is_batched else sample_of(table.frames)


def _fitted(
    frames: Stream[Frame], sample: Frame, given: Schema, per: str, min_units: int = 1
) -> tuple[Aggregation, pd.DataFrame]:
    check_not_empty(sample)
    if not isinstance(per, str):
        raise HetmixError(f"per takes the name of one column, not a {type(per).__name__}.")
    sample.require(per, " to take as the unit")
    if given.time == per:
        raise HetmixError(f"Column {quote(per)} cannot be both the unit and the time.")
    schema = Schema.infer(sample, schema=_for_log(given, per, sample.names))
    for reason, names in left_out_by_reason(schema).items():
        if per not in names:
            note(f"Left out {listing(names, len(names))}: {reason}.")
    return fit_aggregation(frames, sample, schema, min_units)


def _for_log(given: Schema, per: str, names: Collection[str]) -> Schema:
    """What a schema says about reading the log's columns. The rest is for the table of units."""
    others = set(names) - {per}
    fields = {key: _among(getattr(given, key), others) for key in (*SCALES, "models", "ignore")}
    fields |= {key: _among(getattr(given, key), names) for key in _by_column_keys(given)}
    with_role = [getattr(given, role) for role in ("time", *_UNIT_ROLES)]
    keep = _among(dict.fromkeys([*given.keep, *with_role]), others)
    if given.id in others:
        fields["ignore"] = list(dict.fromkeys([*fields["ignore"], given.id]))
    fields = {"missing": given.missing, "formats": given.formats} | fields
    return Schema(**fields, keep=list(keep), group=per, time=given.time)


def _by_column_keys(schema: Schema) -> list[str]:
    return [key for key in ("missing", "formats") if isinstance(getattr(schema, key), Mapping)]


def _among(columns: Any, names: Collection[Any]) -> Any:
    """A schema's list of columns, or its map from them, with only these names."""
    if isinstance(columns, Mapping):
        return {name: value for name, value in columns.items() if name in names}
    return [name for name in columns if name in names]


@dataclass(frozen=True)
class UnitTable:
    """A log's `table` of units, with the user's `schema` and `column_weights` carried over to it.

    A model that is fitted on the table stores how it was made, and so takes a new log.
    """

    table: OpenTable
    schema: Schema
    column_weights: Mapping[str, float] | None


def one_row_per_unit(
    log: OpenTable,
    given: Schema,
    per: str,
    target: str | None,
    column_weights: Mapping[str, float] | None,
) -> UnitTable:
    """Summarise a log for `analyze` or `cluster`."""
    is_in_log = isinstance(target, str) and target in log.sample
    log_given = with_roles(given, {"keep": [target] if is_in_log else None})
    aggregation, units = _fitted(log.frames, _sample(log), log_given, per, MIN_PEOPLE)
    target = target or given.target
    _check_roles(given, target, aggregation, log.sample.names, units.columns)
    n_rows = count(units[aggregation.count_name].sum(), "row")
    note(f"The {n_rows} are summarised as {len(units):,}, one for each {quote(per)}.")
    if target is not None and target not in aggregation.descriptions():
        warn(
            f"The columns summarise the whole log. If {quote(target)} was decided before its end, "
            "the later rows give it away: cut the log at the date of the prediction."
        )
    schema = _for_units(given, target, aggregation, log.sample.names, units)
    if isinstance(column_weights, Mapping):
        derived = aggregation.derived
        column_weights = {
            name: weight
            for source, weight in column_weights.items()
            for name in derived.get(source, [source])
        }
    return UnitTable(_opened(units, aggregation, log), schema, column_weights)


def _check_roles(
    given: Schema,
    target: str | None,
    aggregation: Aggregation,
    log_names: Collection[str],
    unit_names: Collection[str],
) -> None:
    per = aggregation.per
    roles = {role: getattr(given, role) for role in _UNIT_ROLES} | {"target": target}
    for role, name in roles.items():
        if name == per and role != "group":
            raise HetmixError(f"Column {quote(per)} cannot be both the unit and the {role}.")
        if name == per or name not in log_names or name in unit_names:
            continue
        summaries = aggregation.derived.get(str(name), ())
        other_way = f", or name one of its summaries: {listing(summaries)}" if summaries else ""
        raise HetmixError(
            f"The {role} {quote(name)} differs between the rows of one {quote(per)}. Leave out "
            f"--per to work on the rows{other_way}."
        )


def _for_units(
    given: Schema,
    target: str | None,
    aggregation: Aggregation,
    log_names: Collection[str],
    units: pd.DataFrame,
) -> Schema:
    """The user's schema for the table of units, with a scale and a reason for each new column."""
    per = aggregation.per
    derived = aggregation.derived
    gone = set(log_names) - set(units.columns)
    fields: dict[str, Any] = {}
    for key in (*SCALES, "models", "ignore", "column_labels"):
        fields[key] = _among(getattr(given, key), set(getattr(given, key)) - gone)
    for key in _LISTS:
        names = [new for name in getattr(given, key) for new in derived.get(name, [name])]
        fields[key] = [name for name in dict.fromkeys(names) if name not in gone]
    # The log's codes are gone, and a count of 99 is none.
    by_column = given.missing if isinstance(given.missing, Mapping) else {}
    fields["missing"] = _among(by_column, set(by_column) - set(log_names))
    formats = {name: format_of(given, name) for name in units if name in log_names}
    fields["formats"] = {name: text for name, text in formats.items() if text} or None
    group = None if given.group == per else given.group
    schema = replace(given, **fields, id=per, group=group, time=None, visit=None)

    reasons = aggregation.descriptions()
    reasons = {name: text for name, text in reasons.items() if name not in names_in(schema)}
    scales = {name: "interval" if units[name].min() < 0 else "ratio" for name in reasons}
    for source, siblings in derived.items():
        if target in siblings:
            leaks = [name for name in siblings if name != target and name not in schema.keep]
            scales |= dict.fromkeys(leaks, "ignore")
            reasons |= dict.fromkeys(leaks, f"it comes from {quote(source)}, as the target does")
    scales.pop(str(target), None)
    settled = {target, *schema.keep, *schema.baseline, *schema.subgroups}
    for name in _totals_like_the_count(aggregation, units):
        if scales.get(name, "ignore") != "ignore" and name not in settled:
            scales[name] = "ignore"
            reasons[name] = "a total that only restates the number of rows (--keep brings it back)"
    return with_scales(schema, scales, reasons={**schema.reasons, **reasons})


def _totals_like_the_count(aggregation: Aggregation, units: pd.DataFrame) -> list[str]:
    """The totals of numbers that vary little, such as a blood pressure's."""
    counts = units[aggregation.count_name]
    with np.errstate(all="ignore"):  # a constant column has no correlation
        return [name for name in aggregation.totals if units[name].corr(counts) >= _SAME_AS_COUNT]


def _opened(units: pd.DataFrame, aggregation: Aggregation, log: OpenTable) -> OpenTable:
    """The units as a table with the unit as its first column."""
    in_log = log.sample.origin
    origin = {key: _among(in_log[key], units.columns) for key in _BY_COLUMN if key in in_log}
    origin |= {"source": f"{log.sample.title}, per {aggregation.per}", "aggregation": aggregation}
    origin |= _among(in_log, ["path"])
    frame = replace(as_frame(units.reset_index()), origin=origin)
    return OpenTable(Whole(frame), frame, frame.n_rows, log.notes, units.index.rename(None))


def open_for_model(
    path: Any,
    options: Options,
    with_formats: Callable[[Schema, Sequence[str]], Schema],
    driver: str,
    layout: Layout,
) -> OpenTable:
    """New rows, read as a model's own were. For a model of units, a log is summarised first."""
    aggregation = layout.aggregation
    read_as = layout
    if aggregation is not None:
        names = (*aggregation.schema.reasons, *layout.names)
        read_as = replace(layout, names=names, columns=(), schema=aggregation.schema)
    known = replace(schema_as_fitted(read_as), formats=None)
    table = open_file(path, options, (), partial(with_formats, known), driver, read_as)[0]
    if aggregation is None or not aggregation.is_log(table.sample.names, layout.features):
        return table
    return _opened(aggregation.units(table.frames, layout.features), aggregation, table)


def offer_of_per(model: Any, frame: Frame) -> str | None:
    """A line that offers `--per`, if a fitted clusterer parts the rows of many of its groups."""
    schema = model.schema_
    group = schema.group
    if group not in frame or schema.treatment is not None or name_heuristics.names_place(group):
        return None
    units = frame[group].labels().codes[: frame.n_whole_rows]
    rows = _rows_of_some_units(units)
    if len(rows) == 0:
        return None
    clusters = pd.Series(model.predict(frame.take(rows))).groupby(units[rows]).nunique()
    n_split = int((clusters > 1).sum())
    if n_split < max(MIN_PEOPLE, _SPLIT_SHARE * len(clusters)):
        return None
    return (
        f"These are clusters of rows: for {format_percent(n_split / len(clusters))} of the values "
        f"of {quote(group)} that repeat, the rows fall in several. For one cluster each, pass "
        f"--per {quote(group)} (in Python: per=)."
    )


def _rows_of_some_units(units: IntVector) -> IntVector:
    """All rows of a random choice of the units that have several. A negative code is no unit."""
    sizes = np.bincount(units + 1)[1:]
    repeated = np.flatnonzero(sizes > 1)
    repeated = repeated[np.argsort(random_keys(repeated, 0))]
    n_before = np.cumsum(sizes[repeated]) - sizes[repeated]
    return np.flatnonzero(np.isin(units, repeated[n_before < _CHECKED_ROWS]))
