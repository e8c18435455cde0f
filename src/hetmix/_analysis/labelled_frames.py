"""The rows of a file that a supervised fit can use."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.row_results import in_pieces
from hetmix._io import OpenTable
from hetmix._parse import Frame
from hetmix._schema import Schema, read_column, read_events, target_scale
from hetmix._stream import Stream, Whole, total
from hetmix._table import training_table
from hetmix._utils import MISSING, BoolArray


def has_target(frame: Frame, schema: Schema) -> BoolArray:
    cells = read_column(frame, schema, str(schema.target), target_scale(schema))
    if schema.event is not None:
        cells = cells + read_events(frame[schema.event], schema)
    return ~np.isnan(cells) if isinstance(cells, np.ndarray) else cells.codes != MISSING


def only_labelled(frame: Frame, schema: Schema) -> Frame:
    known = has_target(frame, schema)
    return frame if known.all() else frame.take(np.flatnonzero(known))


def with_targets(frames: Stream[Frame], schema: Schema) -> tuple[Stream[Frame], Any]:
    """X and y."""
    known = frames.map(lambda frame: only_labelled(frame, schema))
    if schema.event is not None:
        return known, known.whole()
    y = known.map(lambda frame: frame[str(schema.target)].to_pandas())
    return known, y.value if isinstance(y, Whole) else y


def n_labelled(frames: Stream[Frame], schema: Schema) -> int:
    return int(total(frames, lambda frame: has_target(frame, schema).sum()))


def training_codes(encoder: Any, table: OpenTable) -> tuple[Stream[pd.DataFrame], int]:
    """Fit, and code each row without its own target. One that has none is coded as a new row.

    It also counts the rows that were fitted.
    """
    schema = encoder.schema
    rows, code = encoder._fit_for_training(*with_targets(table.frames, schema), None)
    model, names = encoder._without_rows(), encoder.get_feature_names_out()

    def results(frame: Frame) -> Iterator[pd.DataFrame]:
        known, typed = has_target(frame, schema), model._read(frame)
        training = training_table(model._layout, only_labelled(frame, schema))
        before = np.append(0, np.cumsum(known))

        def coded(span: slice) -> pd.DataFrame:
            values = np.empty((span.stop - span.start, len(names)))
            values[known[span]] = code(training.take(slice(before[span.start], before[span.stop])))
            others = span.start + np.flatnonzero(~known[span])
            values[~known[span]] = model.transform(typed.take(others))
            return pd.DataFrame(values, columns=names, copy=False)

        return in_pieces(coded, model, frame)

    return table.frames.split(results), rows.count.n_rows
