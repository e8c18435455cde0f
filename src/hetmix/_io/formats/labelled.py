"""The columns of statistics packages: numbers that stand for labels, dates and times."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.cells import Cells, named
from hetmix._parse import are_times_of_day, are_whole, floats, is_text
from hetmix._utils import FloatVector, listing

# With more distinct numbers than this, a column is a measurement, whatever the file declares.
_MAX_CODES = 30
_NOTES = {
    "partly": "Only some values of {} have labels, so the numbers are kept. If the labelled ones "
    "stand for missing values, give them with --missing.",
    "shared": "In {}, codes that share a label are one level.",
}


@dataclass(frozen=True)
class LabelledColumn:
    """A column of SPSS, SAS, Stata or R, with its variable label and value labels.

    `measure` is "nominal", "ordinal" or "scale" where the file declares one.
    """

    name: str
    values: pa.Array
    label: str = ""
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    measure: str | None = None


def as_cells(variables: Iterable[LabelledColumn], source: str) -> Cells:
    variables = list(variables)
    columns, scales, kinds = zip(*map(_column, variables), strict=True) if variables else [()] * 3
    header = [variable.name for variable in variables]
    cells = Cells(source, pa.table(list(columns), header), is_typed=True)
    cells = named(cells, header, verbatim=True, labels=[v.label for v in variables])
    names = cells.table.column_names
    notes = list(cells.notes)
    for kind, note in _NOTES.items():
        if affected := [
            name for name, column_kind in zip(names, kinds, strict=True) if column_kind == kind
        ]:
            notes.append(note.format(listing(affected)))
    declared = {name: scale for name, scale in zip(names, scales, strict=True) if scale}
    value_labels = {
        name: [
            [float(code), text.strip()]
            for code, text in variable.value_labels.items()
            if text.strip()
        ]
        for name, variable in zip(names, variables, strict=True)
        if variable.value_labels and not is_text(variable.values.type)
    }
    return replace(cells, notes=notes, scales=declared, value_labels=value_labels)


def _column(variable: LabelledColumn) -> tuple[pa.Array, str | None, str | None]:
    """The cells, the scale that the file declares, and the kind of note that they need."""
    values = variable.values
    labels = variable.value_labels
    measure = variable.measure
    if is_text(values.type):
        values = pc.if_else(pc.equal(values, ""), None, values)
    elif not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        return values, "labels" if pa.types.is_dictionary(values.type) else None, None
    elif are_whole(np.asarray(values.drop_null())):
        values = values.cast(pa.int64())
    if not labels and (measure is None or is_text(values.type)):
        return values, None, None
    observed = pc.unique(values).drop_null().to_pylist()
    n_labelled = sum(code in labels for code in observed)
    is_coded = measure in ("nominal", "ordinal") and len(observed) <= _MAX_CODES
    has_labels = n_labelled == len(observed) or is_text(values.type)
    if n_labelled and (has_labels or (is_coded and 2 * n_labelled > len(observed))):
        labelled_codes = [code for code in labels if isinstance(code, str) == is_text(values.type)]
        codes = sorted({*observed, *labelled_codes})
        texts = [labels.get(code, "").strip() or _format_code(code) for code in codes]
        levels = pa.array(texts, pa.string()).dictionary_encode()
        kind = values.type if is_text(values.type) else pa.float64()
        indices = levels.indices.take(pc.index_in(values.cast(kind), pa.array(codes, kind)))
        column = pa.DictionaryArray.from_arrays(
            indices, levels.dictionary, ordered=measure == "ordinal"
        )
        note = "shared" if len(levels.dictionary) < len(codes) else None
        return column, "nominal" if measure == "nominal" else "labels", note
    scale = "numeric" if measure == "scale" and len(observed) > 2 else None
    # SPSS calls many a measurement nominal by itself, so that alone is no evidence.
    if is_coded and pa.types.is_integer(values.type) and (labels or measure == "ordinal"):
        scale = measure
    return values, scale, "partly" if n_labelled else None


def _format_code(code: Any) -> str:
    return code if isinstance(code, str) else f"{code:.15g}"


def moments(counts: pa.Array, origin: str, unit: float, zone: str | None = None) -> pa.Array:
    """Counts of `unit` seconds since a day, as dates."""
    seconds = _numbers(counts) * unit + np.datetime64(origin, "s").astype(float)
    return _ticks(seconds).cast(pa.timestamp("us", zone))


def times(counts: pa.Array, unit: float, name: str | None) -> pa.Array:
    """Counts of `unit` seconds as durations or, if the column has a `name`, maybe times of day."""
    seconds = _numbers(counts) * unit
    is_clock = name is not None and are_times_of_day(seconds, name)
    return _ticks(seconds).cast(pa.time64("us") if is_clock else pa.duration("us"))


def _numbers(counts: pa.Array) -> FloatVector:
    return floats(pa.chunked_array([counts]))


def _ticks(seconds: FloatVector) -> pa.Array:
    """Seconds as integer microseconds, rounded to milliseconds. R's Inf becomes missing."""
    is_missing = ~(np.abs(seconds) < 9e12)
    ticks = np.round(np.where(is_missing, 0, seconds) * 1e3).astype(np.int64) * 1000
    return pa.array(ticks, mask=is_missing)
