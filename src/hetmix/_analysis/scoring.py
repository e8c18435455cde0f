"""Score a saved predictor on an opened table, and write the measures and the calibration plot."""

from functools import partial
from pathlib import Path
from typing import Any

from hetmix._evaluation import Evaluation, calibration_of, evaluated, predicts_target
from hetmix._io import OpenTable, write_tables
from hetmix._table import has_outcome
from hetmix._utils import HetmixError, Outputs, note, quote, sampled_positions, silenced, stage

PLOT_ENDINGS = (".svg", ".pdf", ".png")
# `apply` scores a sample of this many rows, which keeps it quick. `evaluate` scores all.
_MAX_ROWS_IN_PASSING = 20_000


def write_evaluation(evaluation: Evaluation, outputs: Outputs) -> None:
    """Write the calibration plot to an output that is a picture, and the measures to any other."""
    with outputs.drafts() as drafts:
        for path, draft in zip(outputs.paths, drafts, strict=True):
            if path.suffix.lower() in PLOT_ENDINGS:
                _write_plot(evaluation, draft, path.suffix.lower())
            else:
                write_tables([evaluation.measures.reset_index()], draft, path.suffix)


def _write_plot(evaluation: Evaluation, path: Path, ending: str) -> None:
    from hetmix._report import Figure, save_figure  # these wait for matplotlib
    from hetmix.plot import calibration

    table = calibration_of(evaluation.rows)
    if table.empty:
        raise HetmixError(
            "The rows are of too few people for a calibration plot. Leave out --plot."
        )
    figure = Figure("Calibration", partial(calibration, table), size=(4.0, 3.6))
    save_figure(figure, path, ending[1:])


def score_in_passing(model: Any, table: OpenTable, threshold: float | None) -> Evaluation | None:
    """The headline score on a sample of the rows, if the model has a target and they hold it."""
    schema = model.schema_
    frame = table.sample
    needed = [schema.target, *filter(None, [schema.event])]
    if not predicts_target(model) or not all(name in frame for name in needed):
        return None
    if frame.n_rows > min(frame.n_whole_rows, _MAX_ROWS_IN_PASSING):
        frame = frame.take(sampled_positions(frame.n_whole_rows, _MAX_ROWS_IN_PASSING, 0))
    try:
        with stage("Scoring"), silenced():
            if has_outcome(frame, schema).any():
                return evaluated(model, frame, threshold=threshold, is_brief=True)
    except HetmixError as error:
        note(f"The predictions are not scored against {quote(schema.target)}. {error}")
    return None
