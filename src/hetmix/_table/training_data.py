"""The first pass of every fit: check the schema against the data, and summarise each column."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from hetmix._parse import Frame, Labels, RawColumn, is_dask, match_levels
from hetmix._schema import (
    SCALES,
    Codes,
    Guess,
    Schema,
    check_levels,
    for_columns,
    format_of,
    held_out,
    judge_codes,
    known_order,
    levels_of,
    missing_of,
    needs_model,
    note_on_codes,
    note_on_doubt,
    ordinal_order,
    placeholder_dates,
    read_column,
    read_scale,
    scale_for_model,
    scale_of_type,
    scales_of,
    with_formats,
    with_guessed,
    with_label_codes,
    with_scales,
)
from hetmix._stream import Distribution, LevelCounts, RowCount, Stream, Whole, frames_of, head_of
from hetmix._table.layout import Layout, read_groups
from hetmix._table.table import Column, Table
from hetmix._table.time_order import check_time_order, read_time_order
from hetmix._utils import (
    MAX_LEVELS,
    FloatVector,
    HetmixError,
    Level,
    in_threads,
    note,
    quote,
    warn,
)


@dataclass(frozen=True)
class TrainingData:
    """Training data: its layout, each feature's distribution, and the rows, wherever they are.

    The rows of a fold know the `whole`, and share what is learned from it without the target.
    """

    layout: Layout
    distributions: Mapping[str, Distribution]
    count: RowCount
    tables: Stream[Table]
    whole: "TrainingData | None" = field(default=None, kw_only=True)

    def select(self, names: Sequence[str]) -> "TrainingData":
        """Some of the columns."""
        tables = self.tables.map(lambda table: table.select(names))
        whole = self.whole and self.whole.select(names)
        return replace(self, layout=self.layout.select(names), tables=tables, whole=whole)

    def fold(self, table: Table) -> "TrainingData":
        """Some of these rows, which keep the columns' distributions and so their bins."""
        count = self.count.like(table.n_rows, table.weights)
        return replace(self, tables=Whole(table), count=count, whole=self)

    def without_doubtful(self) -> "TrainingData":
        """The rows with blanks for the numbers that may be codes for a missing value."""
        if not any(column.doubtful for column in self.layout.columns):
            return self
        distributions = dict(self.distributions)
        columns = list(self.layout.columns)
        for index, column in enumerate(columns):
            if column.doubtful:
                ordinary = distributions[column.name].without(column.doubtful)
                missing = self.count.total - ordinary.total
                distributions[column.name] = replace(ordinary, missing=missing)
                column = replace(column, missing_share=missing / self.count.total)
                columns[index] = with_range(column, ordinary)
        layout = replace(self.layout, columns=tuple(columns), blanks_doubtful=True)
        tables = self.tables.map(lambda t: replace(t, columns=layout.columns).without_doubtful())
        return TrainingData(layout, distributions, self.count, tables)

    def times(self) -> Distribution | None:
        """The distribution of the schema's `time`, if the rows have one. It takes a pass."""
        is_in_memory = isinstance(self.tables, Whole)
        if is_in_memory and self.tables.whole().times is None:
            return None
        if not is_in_memory and self.layout.schema.time not in self.layout.names:
            return None
        return self.tables.reduce(lambda table: Distribution.of(np.asarray(table.times)))


@dataclass(frozen=True)
class _ColumnTotals:
    count: RowCount
    columns: dict[str, Any]
    # For each column whose levels are taken from its values: their kind, and any order.
    types: dict[str, tuple[Any, ...]]

    def merge(self, other: "_ColumnTotals") -> "_ColumnTotals":
        for name in self.types.keys() & other.types.keys():
            if self.types[name] != other.types[name]:
                raise HetmixError(
                    f"Partitions differ in the type or the ordered categories of {quote(name)}. "
                    "Give it one type, or list its levels in the schema."
                )
        columns = {name: part.merge(other.columns[name]) for name, part in self.columns.items()}
        for name, part in columns.items():
            _check_n_levels(name, part, "at least ")
        return _ColumnTotals(self.count.merge(other.count), columns, self.types | other.types)


def fit_rows(
    data: Any,
    schema: Schema,
    sample_weight: Any = None,
    exclude: Collection[str] = (),
    *,
    by_type: bool = False,
    also: Collection[str | None] = (),
) -> TrainingData:
    """Fit a layout. Open columns are read by their values or, `by_type`, as their types say.

    The columns in `also` are read although their role keeps them from being features.
    """
    frames = frames_of(data)
    unused = (held_out(schema) | set(exclude)) - (set(also) - {schema.id})
    head = head_of(frames, unused | set(scales_of(schema)))
    schema = for_columns(schema, head)
    if not by_type:
        schema = with_label_codes(head, schema, unused)
    frames = _weighted(frames, schema, sample_weight, head)
    declared = scales_of(schema)
    names = [name for name in head.names if name not in unused]
    if not names:
        _check_for_images(schema.image)
        raise HetmixError(
            "No column is left to work on: all are ignored, or have a role such as target or "
            "identifier. Give at least one a scale."
        )

    def read_open(name: str) -> Guess:
        if name in schema.models:
            return Guess(scale_for_model(head[name], missing_of(schema, name)), "")
        if by_type:
            return Guess(_scale_at_its_word(head[name]), "")
        return read_scale(head[name], missing_of(schema, name), format_of(schema, name))

    is_open = [name for name in names if name not in declared]
    guesses = dict(zip(is_open, in_threads(read_open, is_open, worth=head.is_large), strict=True))
    schema = with_formats(schema, {n: g.format for n, g in guesses.items() if g.format}, head.names)
    scales = {name: declared.get(name) or guesses[name].scale for name in names}
    images = [name for name in names if scales[name] == "image" and name not in schema.models]
    if images == names:
        _check_for_images(images)
    for name in images + [n for n in schema.image if n not in (*schema.models, *schema.reasons)]:
        note(f"Left out {quote(name)}: {needs_model(name)}.")
    guesses = {name: guess for name, guess in guesses.items() if name not in images}
    scales = {name: scale for name, scale in scales.items() if name not in images}
    schema = with_scales(schema, dict.fromkeys(images, "image")) if images else schema

    profile = frames.reduce(partial(_profile, schema=schema, scales=scales))
    codes = _codes(profile, schema, scales, believed=scales if by_type else declared)
    certain = {name: codes[name].certain for name in codes if codes[name].certain and not by_type}
    for name in codes:
        if name in certain:
            note(note_on_codes(name, certain[name]))
        if codes[name].doubtful and name not in declared and not by_type:
            note(note_on_doubt(name, codes[name].doubtful))
    if certain:
        schema = with_guessed(schema, certain, head.names)
        again = frames.reduce(
            partial(_profile, schema=schema, scales={n: scales[n] for n in certain})
        )
        profile = replace(profile, columns=profile.columns | again.columns)
    for name in () if by_type else guesses:
        if scales[name] == "nominal" and known_order(list(profile.columns[name].counts)):
            scales[name] = "ordinal"
    if profile.count.total <= 0:
        raise HetmixError("The table has no rows, or all of its row weights are zero.")
    columns = []
    distributions = {}
    for name, scale in scales.items():
        summary = profile.columns[name]
        levels: tuple[Level, ...] = ()
        if isinstance(summary, LevelCounts):
            levels = () if SCALES[scale].has_items else _levels(head[name], schema, scale, summary)
            summary = _by_code(summary, levels)
        distributions[name] = summary
        share = summary.missing / profile.count.total
        doubtful = tuple(map(float, codes.get(name, Codes()).doubtful))
        column = Column(name, scale, levels, head[name].dtype, share, doubtful=doubtful)
        columns.append(with_range(column, summary))

    orders = {column.name: column.levels for column in columns if column.has_ranks}
    ignored = {name: "ignore" for name in exclude if name in declared and name != schema.target}
    fitted = with_scales(schema, scales | ignored, orders)
    layout = Layout(
        head.names,
        head.is_named,
        tuple(columns),
        fitted,
        matches_variants=True,
        finds_codes=not by_type,
        codes_by_sign=True,
        aggregation=head.origin.get("aggregation"),
    )
    tables = frames.map(lambda frame: training_table(layout, frame))
    rows = TrainingData(layout, distributions, profile.count, tables)
    if (times := rows.times()) is not None:
        check_time_order(str(schema.time), times)
    return rows


def _check_for_images(names: Sequence[str]) -> None:
    for name in names:
        raise HetmixError(f"No column is left to work on. {quote(name)} holds {needs_model(name)}.")


def training_table(layout: Layout, frame: Frame) -> Table:
    table = layout.read(frame, are_new=False)
    groups = read_groups(frame, layout.schema)
    return replace(table, groups=groups, times=read_time_order(frame, layout.schema))


def _codes(
    profile: _ColumnTotals, schema: Schema, scales: Mapping[str, str], believed: Mapping[str, str]
) -> dict[str, Codes]:
    """The codes in the numbers and dates. The `believed` scales are those that were declared."""
    numbers = {}
    codes = {}
    for name, summary in profile.columns.items():
        if not isinstance(summary, Distribution) or name in (*schema.keep, schema.group):
            continue
        if not SCALES[scales[name]].is_date:
            numbers[name] = summary
        elif placeholders := placeholder_dates(summary):
            codes[name] = Codes(certain=placeholders)
    return codes | judge_codes(numbers, scales=believed, unit=profile.count.unit)


def _weighted(
    frames: Stream[Frame], schema: Schema, sample_weight: Any, head: Frame
) -> Stream[Frame]:
    if sample_weight is None and schema.weight is not None and schema.weight not in head:
        warn(f"The weight {quote(schema.weight)} is not in this table, so rows count equally.")
        return frames
    if is_dask(sample_weight) and not frames.is_on_dask:
        raise HetmixError("sample_weight is on Dask, but X is in memory. Call compute() on it.")
    if sample_weight is None:
        return frames.map(lambda frame: with_weights(frame, schema, None))
    pairs = frames.paired(sample_weight, "sample_weight")
    return pairs.map(lambda pair: with_weights(pair[0], schema, pair[1]))


def with_weights(frame: Frame, schema: Schema, sample_weight: Any) -> Frame:
    """The frame with `sample_weight` or, failing that, the schema's weight column."""
    if sample_weight is not None:
        return replace(frame, weights=_checked_weights(sample_weight, frame.n_rows))
    if schema.weight is None:
        return frame
    frame.require(schema.weight, ", which the schema names as the weight")
    raw = frame[schema.weight]
    weights = raw.numbers(missing_of(schema, raw.name), format_of(schema, raw.name))
    if (bad := ~(weights >= 0)).any():
        raise raw.error(int(bad.argmax()), "a row's weight must be a number of at least 0.")
    return replace(frame, weights=weights)


def _checked_weights(sample_weight: Any, n_rows: int) -> FloatVector:
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError):
        raise HetmixError("sample_weight must hold one number for each row.") from None
    if weights.shape != (n_rows,):
        raise HetmixError(f"sample_weight has shape {weights.shape}, but X has {n_rows:,} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise HetmixError("sample_weight must be finite and at least 0 in every row.")
    return weights


def _scale_at_its_word(raw: RawColumn) -> str:
    if raw.is_mixed:
        warn(
            f"Column {quote(raw.name)} mixes values of several types, so it is taken as nominal. "
            "If it is meant to be numeric, correct its cells; a schema settles it either way."
        )
    return scale_of_type(raw)


def _profile(frame: Frame, schema: Schema, scales: Mapping[str, str]) -> _ColumnTotals:
    def summarize(name: str) -> LevelCounts | Distribution:
        cells = read_column(frame, schema, name, scales[name])
        if not isinstance(cells, Labels):
            return Distribution.of(cells, frame.weights)
        check_levels(frame[name], cells, levels_of(schema, name))
        if SCALES[scales[name]].has_items:
            return LevelCounts({}, float(cells.counts(frame.weights)[-1]))
        return LevelCounts.of(cells, frame.weights)

    summaries = list(in_threads(summarize, scales, worth=frame.is_large))
    count = RowCount.of(frame.n_rows, frame.weights, schema.weight_kind == "frequency")
    columns = dict(zip(scales, summaries, strict=True))
    types = {}
    for name, summary in columns.items():
        if isinstance(summary, LevelCounts) and summary.counts and levels_of(schema, name) is None:
            is_ordered = SCALES[scales[name]].is_ordered and frame[name].kind == "ordered"
            order = tuple(frame[name].labels().values) if is_ordered else ()
            types[name] = (isinstance(next(iter(summary.counts)), str), *order)
    return _ColumnTotals(count, columns, types)


def _levels(raw: RawColumn, schema: Schema, scale: str, counted: LevelCounts) -> tuple[Level, ...]:
    if (declared := levels_of(schema, raw.name)) is not None:
        return tuple(declared)
    _check_n_levels(raw.name, counted)
    if SCALES[scale].is_ordered:
        return tuple(ordinal_order(raw, list(counted.counts), missing_of(schema, raw.name)))
    return tuple(sorted(counted.counts))  # type: ignore[type-var]


def _check_n_levels(name: str, summary: Any, qualifier: str = "") -> None:
    if isinstance(summary, LevelCounts) and len(summary.counts) > MAX_LEVELS:
        raise HetmixError(
            f"Column {quote(name)} has {qualifier}{len(summary.counts):,} levels, and the limit is "
            f"{MAX_LEVELS:,}. List it in the schema as id, text or ignore."
        )


def _by_code(counted: LevelCounts, levels: Sequence[Level]) -> Distribution:
    codes = match_levels(list(counted.counts), levels)
    weights = np.bincount(codes, list(counted.counts.values()), minlength=len(levels))
    return Distribution(np.arange(len(levels), dtype=np.float64), weights * 1.0, counted.missing)


def with_range(column: Column, distribution: Distribution) -> Column:
    if not column.has_numbers or len(distribution.values) == 0:
        return column
    mean, sd = distribution.mean_and_sd()
    low, high = distribution.values[[0, -1]].tolist()
    return replace(column, low=low, high=high, mean=mean, sd=sd)


def rows_of(layout: Layout, table: Table) -> TrainingData:
    """The table under the layout's names and schema. Only its own rows are summarised."""
    distributions = {column.name: _distribution(table, column) for column in table.columns}
    count = RowCount.of(table.n_rows, table.weights, layout.schema.weight_kind == "frequency")
    columns = []
    for column in table.columns:
        distribution = distributions[column.name]
        column = replace(column, missing_share=distribution.missing / count.total)
        columns.append(with_range(column, distribution))
    fitted = replace(layout, columns=tuple(columns))
    return TrainingData(fitted, distributions, count, Whole(replace(table, columns=fitted.columns)))


def _distribution(table: Table, column: Column) -> Distribution:
    values = table[column.name]
    if column.has_numbers:
        return Distribution.of(values, table.weights)
    weights = table.row_weights()
    n_levels = len(column.levels)
    known = (values >= 0) & column.has_levels
    counts = np.bincount(values[known], weights[known], n_levels).astype(np.float64)
    missing = float(weights @ table.is_missing(column.name))
    return Distribution(np.arange(n_levels, dtype=np.float64), counts, missing)
