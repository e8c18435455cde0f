"""The part of the main job that selects columns and, with a target, predicts it."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from hetmix._analysis.labelled import Labelled, labelled_rows
from hetmix._analysis.leaks import suspects
from hetmix._analysis.prediction import held_out, supported_count
from hetmix._analysis.selection import describe_prediction, selection_view
from hetmix._analysis.trial import describe_trial
from hetmix._report import PredictionView, Section, SelectionView, TrialView
from hetmix._space import features_of
from hetmix._table import Column, Layout, Table, rows_of
from hetmix._utils import HetmixError, quote, sampled_positions, silenced, stage, warn
from hetmix.select import StructureSelector

# Selection and its score use a sample of this many rows. A trial's effect uses all.
_MAX_ROWS = 20_000


@dataclass
class Findings:
    """The report's sections, and `figures` for `summary.json`."""

    selection: SelectionView | None = None
    prediction: PredictionView | None = None
    trial: TrialView | None = None
    sections: list[Section] = field(default_factory=list)
    figures: dict[str, Any] = field(
        default_factory=lambda: {"selected": [], "prediction": None, "trial": None}
    )


def find(layout: Layout, table: Table, target: Column | None, seed: int) -> Findings:
    """A part that this table cannot support is left out with a warning; the clusters stand."""
    found = Findings()
    if target is None:
        try:
            names = [name for name in layout.features if name != layout.schema.treatment]
            _select(found, rows_of(layout, table.select(names)), None, seed)
        except HetmixError as error:
            warn(f"No columns are selected. {error}")
        if layout.schema.treatment is not None:
            warn("The treatment's effect is not estimated, because no target is named.")
        return found
    if layout.schema.treatment is not None:
        found.trial, found.figures["trial"] = describe_trial(layout, table, target, seed)
    if (data := labelled_rows(layout, table, target)) is not None:
        try:
            _predict(found, data, seed)
        except HetmixError as error:
            warn(f"{quote(target.name)} is not predicted. {error}")
    return found


def _select(found: Findings, rows: Any, y: Any, seed: int, count: int | str = "auto") -> list[str]:
    with stage("Selecting columns"), nullcontext() if y is None else silenced():
        selector = StructureSelector(count, random_state=seed).fit(rows, y)
    found.selection, found.figures["selected"] = selection_view(selector), selector.order_.tolist()
    return list(selector.order_)


def _predict(found: Findings, data: Labelled, seed: int) -> None:
    n_rows = data.table.n_rows
    if n_rows > _MAX_ROWS:
        data = data.take(sampled_positions(n_rows, _MAX_ROWS, seed))
    data, schema = data.capped(), data.layout.schema
    selected = _select(found, data.rows(), data.y, seed)
    n_selected = len(features_of(data.layout.select(selected)))
    with silenced():
        scores = held_out(data, n_selected, seed)
    if (count := supported_count(data, scores, n_selected)) > n_selected:
        selected = _select(found, data.rows(), data.y, seed, count)
    vouched = (*schema.keep, *schema.baseline, schema.treatment)
    for message in suspects(data, [name for name in selected if name not in vouched], seed):
        warn(message)
    found.prediction, found.figures["prediction"] = describe_prediction(
        data, selected, scores, count, n_rows, seed
    )
