"""`hetmix describe`."""

from typing import Annotated

import typer

from hetmix._cli.console import say, say_table
from hetmix._cli.options import PaperTable
from hetmix._cli.source import Source, column_names, takes_source


@takes_source
def describe(
    source: Source,
    by: Annotated[
        str | None, typer.Option(metavar="COL", help="The arm, if not the schema's treatment.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Only these, in order. Separate them by commas."),
    ] = None,
    p_values: Annotated[
        bool, typer.Option("--p-values", help="Also test each column, if arms are not randomised.")
    ] = False,
    out: PaperTable = None,
) -> None:
    """Make the baseline table of a paper: each column's figures, by arm and overall.

    It gives counts and percentages, means or medians, missing values, and each arm's standardised
    difference from the control.

    Example: `hetmix describe trial.csv --by arm -o table1.xlsx`
    """
    outputs = None if out is None else source.outputs(out)
    with source.opened(may_batch=False, needs_estimators=False) as (table, schema):
        from hetmix._analysis import by_column, described
        from hetmix._parse import as_level
        from hetmix._report import without_repeats

        frame = table.sample
        if by is not None:
            schema = by_column(schema, by, source.control and as_level(source.control))
        names = column_names(columns, frame.names)
        baseline = described(frame, schema, names or None, p_values, True, outputs)
    say_table(without_repeats(baseline.reset_index()), n_labels=2)
    if out is not None:
        say(f"Wrote the table to {out}.")
