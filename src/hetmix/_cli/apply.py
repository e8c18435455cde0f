"""`hetmix apply`."""

from pathlib import Path
from typing import Annotated

import typer

from hetmix._cli.console import say, show
from hetmix._cli.file import InputFile, checked_outputs
from hetmix._cli.options import Out, Threshold
from hetmix._cli.results import opened_for, say_written
from hetmix._cli.scheduler import Scheduler, on_cluster
from hetmix._cli.source import takes_source
from hetmix._utils import quote, stage


@takes_source
def apply(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model file, from `analyze` or `--save`.")
    ],
    source: InputFile,
    out: Out,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Add each row's three main reasons. Networks give none."),
    ] = False,
    threshold: Threshold = None,
    horizon: Annotated[
        list[float] | None,
        typer.Option(
            metavar="TIME", help="For a censored time, add the risk by this time. Repeat it."
        ),
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a saved model on new rows.

    It warns when a column has levels that the model has not seen, or has moved far from the
    range that the model was fitted on. A model that was fitted with `--per` takes a new log.
    If the file has the target, it prints the score.

    Example: `hetmix apply results/model.hetmix new-visits.csv -o clusters.csv`
    """
    with on_cluster(scheduler, source.file):
        with stage(f"Reading {source.file.name}"):
            from hetmix._io import check_table_ending
            from hetmix._persist import load, load_layout

            check_table_ending(out)
            outputs = checked_outputs([out], [model, source.file], source.force)
            driver = "dask" if scheduler else "auto"
            layout = load_layout(model)
            table = opened_for(layout, source, driver)
            # A trial's predictor needs the arm, which people who are yet to be assigned lack.
            trial = model.with_name("trial.hetmix")
            arm = layout.schema.treatment
            is_unassigned = arm is not None and arm not in table.sample.names
            if is_unassigned and model.name == "predictor.hetmix" and trial.is_file():
                show([f"The rows have no {quote(arm)}, so {trial} gives each arm's outcome."])
                outputs = checked_outputs([out], [model, trial, source.file], source.force)
                model = trial
                table = opened_for(load_layout(model), source, driver)

            from hetmix._analysis import Extras, apply_and_write, score_in_passing
            from hetmix._report import score_sentences, scored_rows_phrase

            fitted = load(model)
            extras = Extras.checked(fitted, explain, threshold, horizon or ())
        show(table.notes)
        say_written(apply_and_write(fitted, table, outputs, extras), outputs)
        evaluation = score_in_passing(fitted, table, threshold)
    if evaluation is not None:
        rows = f"{scored_rows_phrase(evaluation)} that have {quote(fitted.schema_.target)}"
        for sentence in score_sentences(evaluation, rows):
            say(sentence)
