"""`hetmix regress`."""

from typing import Annotated

import typer

from hetmix._cli.console import say, say_table
from hetmix._cli.options import PaperTable
from hetmix._cli.source import Source, column_names, takes_source
from hetmix._utils import HetmixError, quote


@takes_source
def regress(
    source: Source,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The outcome, if not the schema's.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="The model's columns, in order. Separate them by commas."),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=LEVEL", help="The level with which the others are compared."),
    ] = None,
    robust: Annotated[bool, typer.Option("--robust", help="Always use a robust variance.")] = False,
    out: PaperTable = None,
) -> None:
    """Give each column's difference, or odds, rate or hazard ratio, adjusted for the others.

    The model is unpenalised, and follows the outcome. Each figure has its 95% interval and p-value.
    Stacked imputations are pooled.

    Example: `hetmix regress births.csv --target low --columns smoke,age,race -o table2.xlsx`
    """
    from hetmix._analysis import regressed
    from hetmix._parse import as_level
    from hetmix._report import regression_notes, regression_shown

    outputs = None if out is None else source.outputs(out)
    with source.opened(may_batch=False) as (table, schema):
        frame = table.sample
        names = column_names(columns, frame.names)
        pairs = [_column_and_level(text, frame.names) for text in reference or ()]
        references = {name: as_level(level) for name, level in pairs}
        result = regressed(frame, schema, target, names or None, references, robust, outputs)
    say_table(regression_shown(result), 2)
    say(" ".join(regression_notes(result)))
    if out is not None:
        say(f"Wrote the table to {out}.")


def _column_and_level(text: str, names: tuple[str, ...]) -> tuple[str, str]:
    """Either side may hold an equals sign, as in `age=>=65`."""
    if "=" not in text:
        raise HetmixError(f"--reference takes COL=LEVEL, as in race=white, not {quote(text)}.")
    name = max((name for name in names if text.startswith(f"{name}=")), key=len, default=None)
    name = text.partition("=")[0] if name is None else name
    return name, text[len(name) + 1 :]
