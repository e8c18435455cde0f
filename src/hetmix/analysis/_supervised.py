"""The part of the main job that selects columns and, with a target, predicts it."""

from dataclasses import dataclass, field
from typing import Any

from hetmix.analysis._labelled import Labelled, labelled_rows
from hetmix.analysis._leaks import leak_warnings
from hetmix.analysis._selection import describe_prediction, selection_view
from hetmix.analysis._trial import describe_trial
from hetmix.report._content import PredictionView, SelectionView, TrialView
from hetmix.select import StructureSelector
from hetmix.table._errors import HetmixError, quote, warn
from hetmix.table._layout import Layout
from hetmix.table._progress import stage
from hetmix.table._refit import rows_of
from hetmix.table._sample import sampled_positions
from hetmix.table._table import Column, Table

# Selection and its score use a sample of this many rows. A trial's effect uses all.
_MOST_ROWS = 20_000


@dataclass
class Findings:
    """The report's sections, and `figures` for `summary.json`."""

    selection: SelectionView | None = None
    prediction: PredictionView | None = None
    trial: TrialView | None = None
    figures: dict[str, Any] = field(
        default_factory=lambda: {"selected": [], "prediction": None, "trial": None}
    )


def find(layout: Layout, table: Table, target: Column | None, seed: int) -> Findings:
    """A part that this table cannot support is left out with a warning; the clusters stand."""
    found = Findings()
    if target is None:
        try:
            _select(found, rows_of(layout, table.select(layout.features)), None, seed)
        except HetmixError as error:
            warn(f"No columns are selected. {error}")
        if layout.schema.treatment is not None:
            warn("The treatment's effect is not estimated, because no target is named.")
    elif (data := labelled_rows(layout, table, target)) is not None:
        try:
            _predict(found, data, seed)
        except HetmixError as error:
            warn(f"{quote(target.name)} is not predicted. {error}")
        if layout.schema.treatment is not None:
            found.trial, found.figures["trial"] = describe_trial(data, layout.schema, seed)
    return found


def _select(found: Findings, rows: Any, y: Any, seed: int) -> list[str]:
    with stage("Selecting columns"):
        selector = StructureSelector(random_state=seed).fit(rows, y)
    found.selection, found.figures["selected"] = selection_view(selector), selector.order_.tolist()
    return list(selector.order_)


def _predict(found: Findings, data: Labelled, seed: int) -> None:
    n_rows = data.table.n_rows
    if n_rows > _MOST_ROWS:
        data = data.take(sampled_positions(n_rows, _MOST_ROWS, seed))
    for message in leak_warnings(data, seed):
        warn(message)
    selected = _select(found, data.rows(), data.y, seed)
    found.prediction, found.figures["prediction"] = describe_prediction(
        data, selected, n_rows, seed
    )
