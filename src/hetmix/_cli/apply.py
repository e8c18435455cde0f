"""`hetmix apply`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hetmix._cli.console import show
from hetmix._cli.file import InputFile, checked_outputs
from hetmix._cli.options import Out
from hetmix._cli.results import say_written
from hetmix._cli.scheduler import Scheduler, on_cluster
from hetmix._cli.source import takes_source
from hetmix._utils import stage


@takes_source
def apply(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model file, from `analyze` or `--save`.")
    ],
    source: InputFile,
    out: Out,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Add each row's three main reasons, for an additive model."),
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Run a saved model on new rows.

    It warns when a column has levels that the model has not seen, or has moved far from the
    range that the model was fitted on.

    Example: `hetmix apply results/model.hetmix new-visits.csv -o clusters.csv`
    """
    with on_cluster(scheduler, source.file):
        with stage(f"Reading {source.file.name}"):
            from hetmix._analysis import apply_and_write
            from hetmix._io import check_table_ending, open_file, schema_as_fitted
            from hetmix._persist import load
            from hetmix._table import layout_of

            check_table_ending(out)
            outputs = checked_outputs([out], [model, source.file], source.force)
            fitted = load(model)
            layout = layout_of(fitted)
            driver = "dask" if scheduler else "auto"
            known = replace(schema_as_fitted(layout), formats=None)
            schema_for = partial(source.with_formats, known)
            table, _ = open_file(source.file, source.options(), (), schema_for, driver, layout)
        show(table.notes)
        say_written(apply_and_write(fitted, table, outputs, explain=explain), outputs)
