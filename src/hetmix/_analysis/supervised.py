"""The part of the main job that selects columns and, with a target, predicts it."""

from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from hetmix._analysis.labelled import Labelled, labelled_rows
from hetmix._analysis.leaks import suspects
from hetmix._analysis.prediction import (
    Shared,
    counts_to_try,
    fit_predictor,
    held_out,
    ranked_features,
    supported_count,
)
from hetmix._analysis.selection import Prediction, representative_section
from hetmix._analysis.trial import study_sections
from hetmix._report import Section
from hetmix._space import features_of
from hetmix._table import Column, Layout, Table, rows_of
from hetmix._utils import HetmixError, quote, sampled_positions, silenced, stage, warn
from hetmix.select import StructureSelector

# Selection and its score use a sample of this many rows. A trial's effect uses all.
_MAX_ROWS = 20_000


@dataclass
class Findings:
    """The report's sections, `figures` for `summary.json`, and the model for new rows."""

    predictor: Any = None
    sections: list[Section] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=lambda: {"selected": [], "prediction": None})


def find(layout: Layout, table: Table, target: Column | None, seed: int) -> Findings:
    """A part that this table cannot support is left out with a warning; the clusters stand."""
    found = Findings()
    found.sections, figures = study_sections(layout, table, target, seed)
    found.figures |= figures
    if target is None:
        try:
            names = [name for name in layout.features if name != layout.schema.treatment]
            with stage("Selecting columns"):
                selector = StructureSelector(random_state=seed).fit(
                    rows_of(layout, table.select(names))
                )
            found.sections.append(representative_section(selector))
            found.figures["selected"] = selector.order_.tolist()
        except HetmixError as error:
            warn(f"No columns are selected. {error}")
        return found
    if (data := labelled_rows(layout, table, target)) is not None:
        try:
            _predict(found, layout, data, seed)
        except HetmixError as error:
            warn(f"{quote(target.name)} is not predicted. {error}")
    return found


def _predict(found: Findings, layout: Layout, data: Labelled, seed: int) -> None:
    n_rows = data.table.n_rows
    if n_rows > _MAX_ROWS:
        data = data.take(sampled_positions(n_rows, _MAX_ROWS, seed))
    as_given, data, schema = data, data.capped(), layout.schema
    with silenced():
        with stage("Selecting columns"):
            shared = Shared.of(data)
            selector = shared.selector(random_state=seed).fit(shared.rows, data.y)
        ranked, selected = ranked_features(selector), list(selector.order_)
        count = len(features_of(layout.select(selected)))
        # With no column selected, this fit only sets the strength for the folds.
        tuned = selected or list(chain(*ranked[: counts_to_try(data, 0)[-1]]))
        model = fit_predictor(layout, data, tuned, seed)
        scores = held_out(data, shared, selector, model, seed)
        if (supported := supported_count(data, scores, count)) > count:
            count, selected = supported, list(chain(*ranked[:supported]))
            model = fit_predictor(layout, data, selected, seed, interactions=0)
            scores = scores.with_count(count)
        if selected:
            refit = partial(fit_predictor, layout, as_given, selected, seed)
            found.predictor = refit(interactions=model.interactions) if data.n_capped else model
    vouched = (*schema.keep, *schema.baseline, schema.treatment)
    for message in suspects(data, [name for name in selected if name not in vouched], seed):
        warn(message)
    prediction = Prediction(data, selector, selected, count, scores, model, n_rows)
    found.figures |= {"selected": selected, "prediction": (figures := prediction.figures())}
    found.sections.append(prediction.section(figures))
