"""`hetmix evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hetmix._cli.console import say, say_table, show
from hetmix._cli.file import InputFile, checked_outputs
from hetmix._cli.options import Threshold
from hetmix._cli.results import opened_for
from hetmix._cli.source import takes_source
from hetmix._utils import HetmixError, count, quote, stage

if TYPE_CHECKING:
    from hetmix._evaluation import Evaluation
    from hetmix._parse import Frame
    from hetmix._schema import Schema


def _column(text: str) -> typer.models.OptionInfo:
    panel = "Columns (the model's own unless given)"
    return typer.Option(metavar="COL", help=text, rich_help_panel=panel)  # type: ignore[no-any-return]


@takes_source
def evaluate(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A predictor, from `analyze` or `train`.")
    ],
    source: InputFile,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="OUT", help="Also write the measures, unrounded."),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="PICTURE", help="Draw the calibration plot: .png, .svg or .pdf."),
    ] = None,
    threshold: Threshold = None,
    horizon: Annotated[
        float | None,
        typer.Option(metavar="TIME", help="For a censored time, compare the risks by this time."),
    ] = None,
    target: Annotated[str | None, _column("What the model predicts.")] = None,
    event: Annotated[str | None, _column("Whether the event happened.")] = None,
    group: Annotated[str | None, _column("The person or unit whose rows belong together.")] = None,
    weight: Annotated[str | None, _column("The row weights.")] = None,
) -> None:
    """Score a saved predictor on a file that has the target.

    It gives discrimination, calibration, errors and lift, each with a 95% interval, and says which
    columns have drifted. Use rows that the model was not fitted on.

    Example: `hetmix evaluate model.hetmix next-year.csv --plot calibration.png`
    """
    with stage(f"Reading {source.file.name}"):
        from hetmix._analysis import PLOT_ENDINGS, write_evaluation
        from hetmix._evaluation import check_predictor, evaluated
        from hetmix._io import check_table_ending
        from hetmix._persist import load
        from hetmix._table import layout_of

        if out is not None:
            check_table_ending(out)
        if plot is not None and plot.suffix.lower() not in PLOT_ENDINGS:
            raise HetmixError(f"The plot {plot} must end in one of {', '.join(PLOT_ENDINGS)}.")
        outputs = checked_outputs([out, plot], [model, source.file], source.force)
        fitted = load(model)
        check_predictor(fitted)
        table = opened_for(layout_of(fitted), source, "memory")
    show(table.notes)
    flags = {"target": target, "event": event, "group": group, "weight": weight}
    roles = {role: name for role, name in flags.items() if name is not None}
    for role, name in roles.items():
        table.sample.require(name, f", which --{role} names")
    frame, schema = _with_roles(table.sample, fitted.schema_, roles)
    with stage("Scoring"):
        evaluation = evaluated(fitted, frame, schema=schema, threshold=threshold, horizon=horizon)
    write_evaluation(evaluation, outputs)
    _say_scores(evaluation, schema, table.n_rows)
    for path in outputs.paths:
        say(f"Wrote {path}.")


def _with_roles(
    frame: "Frame", schema: "Schema", roles: dict[str, str]
) -> tuple["Frame", "Schema"]:
    """The rows and the model's schema, with these columns in these roles.

    A column takes the name that the model has for its role, and so its levels and codes too.
    """
    from hetmix._schema import with_roles

    swapped: dict[str, str] = {}
    for role, name in roles.items():
        if (fitted_name := getattr(schema, role)) is not None:
            swapped |= {name: fitted_name, fitted_name: name}
    new_roles = {role: name for role, name in roles.items() if getattr(schema, role) is None}
    changed = with_roles(schema, new_roles)
    changed = replace(changed, task=schema.task, positive_class=schema.positive_class)
    return replace(frame, names=tuple(swapped.get(name, name) for name in frame.names)), changed


def _say_scores(evaluation: "Evaluation", schema: "Schema", n_rows: int) -> None:
    from hetmix._report import score_sentences, score_table, scored_rows_phrase

    study = evaluation.rows.study
    for sentence in score_sentences(evaluation, scored_rows_phrase(evaluation)):
        say(sentence)
    if study.n_rows < n_rows:
        lack = f"no usable {quote(schema.target)}" + " or weight" * (
            study.table.weights is not None
        )
        say(f"Left out {count(n_rows - study.n_rows, 'row')} with {lack}.")
    say("")
    say_table(score_table(evaluation), n_labels=1)
    say("")
    if study.table.groups is not None:
        what = "group" if schema.group is not None else "distinct row"
        say(f"The intervals rest on {count(study.n_units(), what)}.")
    for sentence in evaluation.drift or ["No column has drifted far from the training rows."]:
        say(sentence)
