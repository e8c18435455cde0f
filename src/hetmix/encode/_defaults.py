"""Build the code that each scale gets unless an encoder is chosen for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hetmix._parse import DAY
from hetmix._schema import Tags
from hetmix._space import (
    Code,
    EmbeddingAxes,
    Pooling,
    Reader,
    Sampled,
    calendar,
    principal_reader,
    tags_block,
    vector_block,
)
from hetmix._stream import Distribution
from hetmix._table import Column, Table
from hetmix._utils import MISSING, FloatMatrix, quote, warn
from hetmix.encode._formulas import CYCLES, CalendarCode, FormulaCode, LinearCode, Standard
from hetmix.encode._lookup import LevelCode, completed, with_special_rows

_MAX_LEVELS = 64
_VECTOR_COMPONENTS = 32
TEXT_COMPONENTS = 16


@dataclass(frozen=True)
class Handling:
    """An encoder's `handle_unknown` and `handle_missing` settings."""

    unknown: str
    missing: str


def default_code(
    name: str, column: Column | Sequence[Column], data: Sampled, rules: Handling
) -> Code:
    """One-hot, ranks, z-scores, calendar parts, or a text's or a vector's components."""
    if not isinstance(column, Column):
        return vector_block(name, column, data, _VECTOR_COMPONENTS)
    distribution = data.rows.distributions[name]
    if column.is_nominal:
        return _one_hot(column, distribution, rules)
    if column.has_ranks:
        pooling = Pooling.of(column, distribution.weights, None)
        return level_code(name, distribution, pooling, ranks(len(column.levels)), [""], rules)
    if isinstance(column.kind, Tags):
        return tags_block(name, data, _MAX_LEVELS)
    if column.has_items:
        return text_code(name, data, principal_reader(name, data, TEXT_COMPONENTS), rules.missing)
    if column.is_date:
        return calendar_code(column, data, rules.missing)
    suffixes = ("", *(f"={code:.15g}" for code in column.doubtful))
    code = LinearCode(name, suffixes, Standard.of(column), column.doubtful)
    return code.with_missing_code(distribution, rules.missing)


def _one_hot(column: Column, distribution: Distribution, rules: Handling) -> LevelCode:
    pooling = Pooling.of(column, distribution.weights, _MAX_LEVELS)
    if 2 * distribution.weights[pooling.slots == pooling.other].sum() > distribution.total:
        warn(
            f"Column {quote(column.name)} has {len(column.levels):,} levels, and most of its rows "
            'share the code "(other)". Give it a target, hashing or text encoder, or leave it out.'
        )
    suffixes = [f"={level}" for level in pooling.names(column)]
    codebook = sparse.eye_array(len(suffixes), format="csr")
    return level_code(column.name, distribution, pooling, codebook, suffixes, rules)


def ranks(n_levels: int) -> FloatMatrix:
    return np.arange(1.0, n_levels + 1)[:, None]


def level_code(
    name: str,
    distribution: Distribution,
    pooling: Pooling,
    codebook: Any,
    suffixes: Sequence[str],
    rules: Handling,
    *,
    are_counts: bool = False,
) -> LevelCode:
    """The code of a column of levels, from a `codebook` with a row for each slot.

    With `are_counts` the code has no inverse, and an unseen level gets 0.
    """
    sizes = np.bincount(pooling.slots, distribution.weights) * 1.0
    is_ignored = rules.unknown == "ignore"
    suffixes, codebook = completed(
        codebook,
        suffixes,
        sizes,
        has_missing=distribution.missing > 0,
        handle_missing=rules.missing,
        unseen_is_zero=is_ignored or are_counts,
    )
    slots = with_special_rows(pooling.slots, len(sizes), None if is_ignored else pooling.other)
    return LevelCode(name, suffixes, codebook, slots, None if are_counts else pooling.typical)


def calendar_code(
    column: Column,
    data: Sampled,
    handle_missing: str,
    parts: Sequence[str] | None = None,
    *,
    periodic: bool = True,
) -> CalendarCode:
    """The code of a date. `parts` defaults to the time and each cycle that the rows cover."""
    sample = data.present((column.name,))
    zone = calendar.zone_of(column)
    if parts is None and column.is_time_of_day:
        parts = ["hour"]
    elif parts is None:
        seconds = calendar.on_the_clock(sample[column.name], zone)
        days = {part: cycle[0] * DAY for part, cycle in CYCLES.items()}
        parts = ["time", *(part for part in days if calendar.shows_cycle(seconds, days[part]))]
    suffixes = tuple(
        f"_{part}{wave}"
        for part in parts
        for wave in (("_cos", "_sin") if periodic and part in CYCLES else ("",))
    )
    code = CalendarCode(column.name, suffixes, Standard.of(column), tuple(parts), periodic, zone)
    # The column's own sketch averages neighbouring moments, which would invent times of day.
    missing = data.rows.distributions[column.name].missing
    sampled = Distribution(sample[column.name], sample.row_weights(), missing)
    return code.with_missing_code(sampled, handle_missing)


@dataclass(frozen=True)
class TextCode(FormulaCode):
    """The code of a text or an image: the scores that its `reader` gives."""

    reader: Reader

    def values(self, table: Table) -> FloatMatrix:
        return self.reader.scores(table, self.column)

    def prepare(self, table: Table) -> None:
        self.reader.prepare(table, self.column)

    def formula(self, values: FloatMatrix) -> FloatMatrix:
        return values

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        return {self.column: np.full(len(coordinates), MISSING)}


def text_code(name: str, data: Sampled, reader: Reader, handle_missing: str) -> TextCode:
    is_whole = isinstance(reader, EmbeddingAxes) and reader.axes is None
    suffixes = tuple(f"_{'dim' if is_whole else 'pc'}{axis + 1}" for axis in range(reader.n_axes))
    # Components are centred, so one point at 0 has their mean.
    mean = reader.centre if is_whole else np.zeros(len(suffixes))  # type: ignore[attr-defined]
    missing = data.rows.distributions[name].missing
    centre = Distribution(mean[None], np.ones(1), missing)
    return TextCode(name, suffixes, reader).with_missing_code(centre, handle_missing)
