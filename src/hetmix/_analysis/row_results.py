"""A fitted model's results for some rows, under the column names that every output uses."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import Frame
from hetmix._stream import Stream
from hetmix._table import Table, TableTransformer
from hetmix._utils import spans

# A wide result is made in pieces of about this many cells.
_CELLS_AT_ONCE = 2**22


def result_rows(model: Any, frames: Stream[Frame]) -> Stream[pd.DataFrame]:
    """One line per row: `row`, the identifier if there is one, and the model's results."""
    return frames.split(partial(batch_results, model._without_rows()))


def batch_results(model: Any, frame: Frame, table: Table | None = None) -> Iterator[pd.DataFrame]:
    """`table` is the frame as the model reads it, if that is at hand."""
    typed = model._read(frame) if table is None else table
    return in_pieces(model._results_by_span(frame, typed), model, frame)


def in_pieces(
    results_of: Callable[[slice], pd.DataFrame], model: Any, frame: Frame
) -> Iterator[pd.DataFrame]:
    """Put `row` and the identifier first. An input's name that is taken gets `input_` before it."""
    name = model.schema_.id
    identifiers = frame[name].to_pandas().array if name in frame else None
    is_wide = isinstance(model, TableTransformer)
    size = max(_CELLS_AT_ONCE // max(len(model.get_feature_names_out()) if is_wide else 0, 16), 1)
    for rows in spans(frame.n_rows, size) or [slice(0, 0)]:
        results = results_of(rows)
        front = {_free("row", results): frame.offset + np.arange(rows.start, rows.stop)}
        if identifiers is not None:
            front[_free(name, [*front, *results])] = identifiers[rows]
        yield pd.concat([pd.DataFrame(front), results], axis=1)


def _free(name: str, taken: Any) -> str:
    while name in taken:
        name = f"input_{name}"
    return name
