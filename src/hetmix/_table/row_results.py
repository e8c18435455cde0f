"""A fitted model's results for the batches of a table, each with `row` and the identifier."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._parse import Frame
from hetmix._stream import Stream
from hetmix._table.drift import Drift
from hetmix._table.estimator import TableEstimator, TableTransformer, check_gives_results
from hetmix._table.layout import Layout
from hetmix._table.table import Table
from hetmix._utils import in_threads, spans, warn

# A wide result is made in pieces of about this many cells, a few at a time.
_CELLS_AT_ONCE = 2**21
# A narrow result takes about this many cells a row to work out.
_MIN_WIDTH = 32


def layout_of(model: TableEstimator) -> Layout:
    """How a fitted model reads a table, for the file reader."""
    return model._layout


def for_workers(model: Any) -> Any:
    """A copy without the attributes that have a value for each training row."""
    return model._without_rows()


def result_rows(model: TableEstimator, frames: Stream[Frame]) -> Stream[pd.DataFrame]:
    """One line per row: `row`, the identifier if there is one, and the model's results."""
    return frames.split(partial(_batch_results, for_workers(model)))


def new_result_rows(
    model: TableEstimator,
    frames: Stream[Frame],
    more: Callable[[Any, pd.DataFrame, Frame, Table], pd.DataFrame],
) -> Iterator[pd.DataFrame]:
    """As `result_rows`, with warnings at the end of how the rows differ from the fitted ones.

    `more(model, results, frame, table)` adds to the results of the `table`, a span of the `frame`.
    """
    check_gives_results(model)
    drift = None
    for piece in frames.split(partial(_drift_and_results, for_workers(model), more)).each():
        if isinstance(piece, Drift):
            drift = piece if drift is None else drift.merge(piece)
        else:
            yield piece
    for message in drift.warnings() if drift else ():
        warn(message)


def _batch_results(model: TableEstimator, frame: Frame) -> Iterator[pd.DataFrame]:
    return in_pieces(model._results_by_span(frame, model._read(frame)), model, frame)


def _drift_and_results(
    model: TableEstimator, more: Any, frame: Frame
) -> Iterator[Drift | pd.DataFrame]:
    table = model._read(frame)
    yield Drift.of(table)
    results_of = model._results_by_span(frame, table)

    def with_more(rows: slice) -> pd.DataFrame:
        return more(model, results_of(rows), frame, table.take(rows))

    yield from in_pieces(with_more, model, frame)


def in_pieces(
    results_of: Callable[[slice], pd.DataFrame], model: TableEstimator, frame: Frame
) -> Iterator[pd.DataFrame]:
    """The results of successive spans of a batch, with `row` and the identifier in front."""
    id_name = model.schema_.id or ""
    identifiers = frame[id_name].to_pandas().array if id_name in frame else None
    width = len(model.get_feature_names_out()) if isinstance(model, TableTransformer) else 0
    size = max(_CELLS_AT_ONCE // max(width, _MIN_WIDTH), 1)

    def piece(rows: slice) -> pd.DataFrame:
        results = results_of(rows)
        front = {_unused_name("row", results): frame.offset + np.arange(rows.start, rows.stop)}
        if identifiers is not None:
            front[_unused_name(id_name, [*front, *results])] = identifiers[rows]
        return pd.concat([pd.DataFrame(front), results], axis=1)

    yield from in_threads(piece, spans(frame.n_rows, size) or [slice(0, 0)])


def _unused_name(name: str, taken: Any) -> str:
    while name in taken:
        name = f"input_{name}"
    return name
