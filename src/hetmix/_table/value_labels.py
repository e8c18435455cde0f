"""Read a labelled column of SPSS, SAS, Stata or R as a model knows it: by labels, or by codes.

The reader chooses between the two by the values that a file happens to hold, so a new file may
come out the other way than the fitted one did.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from hetmix._parse import Frame, RawColumn
from hetmix._table.table import Column


def labelled_as_fitted(frame: Frame, columns: Sequence[Column]) -> Frame:
    """The frame with each labelled column as codes or as labels, like the fitted `columns`."""
    value_labels = frame.origin["value_labels"]
    recoded = {}
    for column in columns:
        if column.name not in value_labels or column.name not in frame:
            continue
        raw = frame[column.name]
        pairs = value_labels[column.name]
        wants_labels = any(isinstance(level, str) for level in column.levels)
        if wants_labels and raw.kind == "number":
            recoded[column.name] = _as_labels(raw, dict(map(tuple, pairs)))
        elif not wants_labels and not column.has_items and raw.kind in ("label", "ordered"):
            recoded[column.name] = _as_codes(raw, {label: code for code, label in pairs})

    def fetch(position: int) -> Any:
        name = frame.names[position]
        return recoded[name] if name in recoded else frame.fetch(position)

    return replace(frame, fetch=fetch) if recoded else frame


def _as_labels(raw: RawColumn, labels: dict[float, str]) -> pa.ChunkedArray:
    cells = raw.labels()
    return _spread(cells.codes, [labels.get(float(code), str(code)) for code in cells.values])


def _as_codes(raw: RawColumn, codes: dict[str, float]) -> pa.ChunkedArray:
    cells = raw.labels()
    return _spread(
        cells.codes, [f"{codes[v]:.15g}" if v in codes else str(v) for v in cells.values], True
    )


def _spread(codes: Any, texts: list[str], are_numbers: bool = False) -> pa.ChunkedArray:
    values = pa.array(texts, pa.string())
    if are_numbers:
        with suppress(pa.ArrowInvalid):  # a label that the user has put in since
            values = values.cast(pa.float64())
    return pa.chunked_array([values.take(pa.array(codes, mask=codes < 0))])
