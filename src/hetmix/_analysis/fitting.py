"""Fit one model on an opened table, and write what it gives."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from hetmix._io import OpenTable, write_tables
from hetmix._parse import Frame
from hetmix._persist import write_model
from hetmix._schema import left_out
from hetmix._stream import total
from hetmix._table import has_outcome, labelled_frames, new_result_rows, result_rows
from hetmix._utils import HetmixError, Outputs, note, quote, stage, warn


def write_results(batches: Iterable[pd.DataFrame], outputs: Outputs, model: Any = None) -> int:
    """Write the rows to the first output and the model to any second. It counts the rows."""
    out = outputs.paths[0]
    with stage(f"Writing {out.name}"), outputs.drafts() as (rows, *saved):
        for draft in saved:
            write_model(model, draft)
        return write_tables(batches, rows, out.suffix)


def save_only(model: Any, outputs: Outputs) -> None:
    with outputs.drafts() as (draft,):
        write_model(model, draft)


def fit_and_write(
    model: Any,
    table: OpenTable,
    outputs: Outputs,
    watch: Callable[[pd.DataFrame], None] = lambda rows: None,
) -> int:
    """Fit a model that needs no target, and write its results, which `watch` sees go by."""

    def watched() -> Iterator[pd.DataFrame]:
        for rows in result_rows(model, table.frames).each():
            watch(rows)
            yield rows

    with stage("Fitting"):
        model.fit(table.frames)
    return write_results(watched(), outputs, model)


def cluster_and_write(model: Any, table: OpenTable, outputs: Outputs) -> list[int]:
    """Fit a clusterer and write its results. It returns the number of rows in each cluster."""
    sizes = Counter[int]()

    def count_rows(rows: pd.DataFrame) -> None:
        sizes.update(rows["cluster"].value_counts().to_dict())

    fit_and_write(model, table, outputs, count_rows)
    return [sizes[label] for label in range(model.n_clusters_)]


def encode_and_write(encoder: Any, table: OpenTable, outputs: Outputs) -> tuple[int, int]:
    """Fit an encoder that learns from the target. It counts all rows, and those without one."""
    from hetmix.encode import training_codes

    if encoder.schema.target is None:
        raise HetmixError("This method learns from an outcome. Name it with --target COL.")
    with stage("Fitting"):
        codes, n_fitted = training_codes(encoder, table.frames)
    return write_results(codes.each(), outputs, encoder), table.n_rows - n_fitted


def fit_to_target(model: Any, table: OpenTable) -> int:
    """Fit a model on the rows that have its schema's target, and count them.

    It leaves out the columns that `analyze` would, and says so.
    """
    from hetmix._analysis.screening import screened  # slow to import, and `apply` does without

    unused = left_out(model.schema)
    schema = screened(table.sample, model.schema)
    for name, reason in left_out(schema).items():
        if name not in unused:
            note(f"Left out {quote(name)}: {reason}.")
    model.set_params(schema=schema).fit(*labelled_frames(table.frames, schema))
    return int(total(table.frames, lambda frame: has_outcome(frame, schema).sum()))


def apply_and_write(
    model: Any, table: OpenTable, outputs: Outputs, *, explain: bool = False
) -> int:
    """Write a fitted model's results, and warn of what is unlike its own rows, in one pass."""
    if explain and not hasattr(model, "reasons"):
        raise HetmixError(
            f"--explain takes an additive model, and this is a {type(model).__name__}. Use "
            "predictor.hetmix from `analyze`, or a model from `train --method linear`."
        )
    identifier = model.schema_.id
    if identifier is not None and identifier not in table.sample.names:
        warn(f"The identifier {quote(identifier)} is not in this table, so the output has none.")
    results = new_result_rows(model, table.frames, _reasons if explain else None)
    return write_results(results, outputs)


def _reasons(model: Any, frame: Frame, rows: slice) -> pd.DataFrame:
    return model.reasons(frame.take(np.arange(rows.start, rows.stop)))
