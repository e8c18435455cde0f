"""Fit one model on an opened table, and write what it gives."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._evaluation import check_horizon, check_threshold, positive_index, risks_by
from hetmix._io import OpenTable, write_tables
from hetmix._parse import Frame
from hetmix._persist import write_model
from hetmix._schema import SCALES, Schema, held_out, left_out, scales_of
from hetmix._stream import total
from hetmix._table import (
    Table,
    fit_rows,
    has_outcome,
    labelled_frames,
    new_result_rows,
    result_rows,
)
from hetmix._utils import HetmixError, Outputs, note, quote, stage, warn

# A model rests on a column whose importance is at least this share of the largest.
_USED_SHARE = 0.1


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


def with_likely_time(frame: Frame, schema: Schema, used: Sequence[str] = ()) -> Schema:
    """The schema whose time is a date that sorts the rows, or else one of those `used` by a model.

    A schema with a time or a treatment stays as it is.
    """
    from hetmix._checks import likely_time, may_name_time  # slow, and `apply` does without

    scales = scales_of(schema)
    features = scales.keys() - held_out(schema)
    dates = {name for name in features if SCALES[scales[name]].is_date or may_name_time(name)}
    dates = {name for name in dates if SCALES[scales[name]].has_numbers}
    if schema.time is not None or schema.treatment is not None or not dates:
        return schema
    others = set(frame.names) - dates
    time = likely_time(fit_rows(frame, schema, exclude=others, by_type=True).tables.whole(), used)
    if time is None:
        return schema
    evidence = "The model rests on" if used else "The rows are sorted by"
    note(
        f"{evidence} {quote(time)}, so it is taken as the time, and the model is "
        "tuned and scored on later rows. --time names another column."
    )
    return replace(schema, time=time)


def refit_in_time(model: Any, table: OpenTable) -> None:
    """If a fitted model rests on a date that may order the rows, fit it again with that time."""
    importances = getattr(model, "importances_", None)
    used = model.features_
    if importances is not None:
        used = list(importances.index[importances > _USED_SHARE * importances.max()])
    schema = with_likely_time(table.sample, model.schema, used)
    if schema.time != model.schema.time:
        model.set_params(schema=schema).fit(*labelled_frames(table.frames, schema))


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


@dataclass(frozen=True)
class Extras:
    """What `apply` does beyond a model's own results."""

    has_reasons: bool = False
    threshold: float | None = None
    horizons: Sequence[float] = ()

    @classmethod
    def checked(
        cls, model: Any, has_reasons: bool, threshold: float | None, horizons: Sequence[float]
    ) -> "Extras":
        """Raise if the model cannot give one. A survival model's schema may name the horizon."""
        if has_reasons and not hasattr(model, "reasons"):
            raise HetmixError(
                f"--explain takes an additive model or an ensemble, not a {type(model).__name__}. "
                "Use "
                "predictor.hetmix from `analyze`, or a model from `train --method linear`."
            )
        check_threshold(model, threshold)
        for horizon in horizons:
            check_horizon(model, horizon)
        if not horizons and hasattr(model, "predict_survival") and model.schema_.horizon:
            horizons = [model.schema_.horizon]
        return cls(has_reasons, threshold, tuple(dict.fromkeys(horizons)))

    def added(self, model: Any, results: pd.DataFrame, frame: Frame, table: Table) -> pd.DataFrame:
        """The results of some rows of a frame, which the `table` holds, with these extras."""
        if self.threshold is not None:
            event = positive_index(model)
            is_flagged = results[f"proba_{model.classes_[event]}"] >= self.threshold
            results["prediction"] = model.classes_[np.where(is_flagged, event, 1 - event)]
        if self.horizons:
            names = [f"risk_by_{horizon:.15g}" for horizon in self.horizons]
            results[names] = risks_by(model, table, list(self.horizons))
        if self.has_reasons:
            start = table.offset - frame.offset
            results = results.join(
                model.reasons(frame.take(np.arange(start, start + table.n_rows)))
            )
        return results


def apply_and_write(model: Any, table: OpenTable, outputs: Outputs, extras: Extras) -> int:
    """Write a fitted model's results, and warn of what is unlike its own rows, in one pass."""
    identifier = model.schema_.id
    if identifier is not None and identifier not in table.sample.names:
        warn(f"The identifier {quote(identifier)} is not in this table, so the output has none.")
    return write_results(new_result_rows(model, table.frames, extras.added), outputs)
