"""Fit one model on an opened table, and write what it gives."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.labelled_frames import n_labelled, training_codes, with_targets
from hetmix._analysis.row_results import batch_results, in_pieces, result_rows
from hetmix._analysis.screening import screened
from hetmix._io import OpenTable, write_tables
from hetmix._parse import Frame
from hetmix._persist import write_model
from hetmix._schema import left_out
from hetmix._table import Drift, Table
from hetmix._utils import HetmixError, Outputs, note, quote, stage, warn

_N_REASONS = 3


@dataclass(frozen=True)
class Clusters:
    """`stability` is None for a method that does not measure it."""

    sizes: list[int]
    stability: float | None
    notes: list[str]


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


def cluster_and_write(model: Any, table: OpenTable, outputs: Outputs) -> Clusters:
    sizes = Counter[int]()
    fit_and_write(
        model, table, outputs, lambda r: sizes.update(r["cluster"].value_counts().to_dict())
    )
    listed = [sizes[label] for label in range(model.n_clusters_)]
    return Clusters(listed, model._measured_stability, model._sampling_notes(table.n_rows))


def encode_and_write(encoder: Any, table: OpenTable, outputs: Outputs) -> tuple[int, int]:
    """For an encoder that learns from the target. It counts all rows, and those without one."""
    if encoder.schema.target is None:
        raise HetmixError("This method learns from an outcome. Name it with --target COL.")
    with stage("Fitting"):
        codes, n_fitted = training_codes(encoder, table)
    return write_results(codes.each(), outputs, encoder), table.n_rows - n_fitted


def fit_to_target(model: Any, table: OpenTable) -> int:
    """Fit a model on the rows that have its schema's target, and count them.

    It leaves out the columns that `analyze` would, and says so.
    """
    unused = left_out(model.schema)
    model.set_params(schema=screened(table.sample, model.schema))
    for name, reason in left_out(model.schema).items():
        if name not in unused:
            note(f"Left out {quote(name)}: {reason}.")
    model.fit(*with_targets(table.frames, model.schema))
    return n_labelled(table.frames, model.schema)


def apply_and_write(
    model: Any, table: OpenTable, outputs: Outputs, *, explain: bool = False
) -> int:
    """Write a fitted model's results, and warn of what is unlike its own rows, in one pass."""
    if not model._gives_results:
        raise HetmixError(f"A {type(model).__name__} gives no results for rows.")
    if explain and not hasattr(model, "_reasons"):
        raise HetmixError(
            f"--explain takes an additive model, and this is a {type(model).__name__}. Use "
            "predictor.hetmix from `analyze`, or a model from `train --method linear`."
        )
    if (name := model.schema_.id) is not None and name not in table.sample.names:
        warn(f"The identifier {quote(name)} is not in this table, so the output has none.")
    model = model._without_rows()

    def drift_and_results(frame: Frame) -> Iterator[Drift | pd.DataFrame]:
        typed = model._read(frame)
        yield Drift.of(typed)
        if explain:
            yield from in_pieces(partial(_with_reasons, model, frame, typed), model, frame)
        else:
            yield from batch_results(model, frame, typed)

    def results() -> Iterator[pd.DataFrame]:
        drift = None
        for found in table.frames.split(drift_and_results).each():
            if isinstance(found, Drift):
                drift = found if drift is None else drift.merge(found)
            else:
                yield found
        for message in drift.warnings() if drift else ():
            warn(message)

    return write_results(results(), outputs)


def _with_reasons(model: Any, frame: Frame, table: Table, rows: slice) -> pd.DataFrame:
    """Each row's largest terms, with their cells and what they add to its score."""
    results, frame = model._results(table.take(rows)), model._layout.align(frame, "")
    terms, largest, effects = model._reasons(table.take(rows), _N_REASONS)
    texts = {column.name for column in table.columns if column.has_items}
    cells = np.full((len(results), len(terms)), None, object)
    for index in np.unique(largest):
        if len(inputs := terms[index].inputs) <= 2 and not texts & set(inputs):
            own = [
                frame[name].to_pandas().iloc[rows].astype("string").fillna("(missing)")
                for name in inputs
            ]
            cells[:, index] = own[0] if len(own) == 1 else own[0] + " × " + own[1]
    names = np.array([term.column for term in terms], object)
    for place, (chosen, sizes) in enumerate(zip(largest.T, effects.T, strict=True), 1):
        values = cells[np.arange(len(cells)), chosen]
        results[f"reason_{place}"] = pd.array(np.where(sizes != 0, names[chosen], None), "string")
        results[f"value_{place}"] = pd.array(np.where(sizes != 0, values, None), "string")
        results[f"effect_{place}"] = np.where(sizes != 0, sizes, np.nan)
    return results
