"""`hetmix synthesize`."""

from pathlib import Path
from typing import Annotated

import typer

from hetmix._cli.console import say
from hetmix._cli.options import Out, Seed
from hetmix._cli.source import Source, takes_source
from hetmix._utils import HetmixError, count, listing, quote


@takes_source
def synthesize(
    source: Source,
    out: Out,
    rows: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="How many. By default as many as FILE has."),
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=VALUE", help="Hold a column at one value. Repeat it for more."),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="COL", help="The column whose lost score to measure. By default four."
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="PAGE", help="Where to write the page. By default OUT with .html."),
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop each fit after this long.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Also save the model, for `hetmix.load`.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Draw a synthetic table to develop on, and say how far to trust it. It needs the nn extra.

    The table holds no real identifier, personal detail, free text, rare level or copied row. This
    is not differential privacy.

    Example: `hetmix synthesize visits.csv -o stand-in.csv --rows 1000`
    """
    from hetmix._analysis import synthesize_and_write
    from hetmix._io import check_table_ending
    from hetmix.nn import TableDiffusion

    check_table_ending(out)
    page = report or out.with_suffix(".html")
    outputs = source.outputs(out, page, save, beside=None if report else page)
    with source.inferred(target, may_batch=False) as (table, schema):
        fixed = {}
        for text in given or ():
            if "=" not in text:
                raise HetmixError(f"--given takes COL=VALUE, not {quote(text)}.")
            starts = [name for name in table.sample.names if text.startswith(f"{name}=")]
            name = max(starts, key=len, default=text.partition("=")[0])
            fixed[name] = text[len(name) + 1 :] or None
        model = TableDiffusion(time_limit=time_limit, schema=schema, random_state=seed)
        n_rows = rows or table.n_rows
        findings = synthesize_and_write(model, table.sample, n_rows, fixed or None, outputs)
    for line in findings:
        say(line)
    if renumbered := model.renumbered_:
        say(f"New identifiers stand in {listing(renumbered, 12)}.")
    if emptied := [name for name in model.withheld_ if name not in renumbered]:
        say(f"Left empty: {listing(emptied, 12)}. The page says why.")
    say(f"Wrote {count(n_rows, 'row')} to {out}, and the page to {page}.")
    if save:
        say(f"Saved the model to {save}. It holds the columns' real values, so do not pass it on.")
