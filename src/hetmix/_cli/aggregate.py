"""`hetmix aggregate`."""

from typing import Annotated

import typer

from hetmix._cli.console import say
from hetmix._cli.options import Out
from hetmix._cli.scheduler import Scheduler
from hetmix._cli.source import Source, takes_source
from hetmix._utils import count, listing, quote

Per = Annotated[
    str | None,
    typer.Option(metavar="COL", help="Work on one row for each customer, patient or other unit."),
]


@takes_source
def aggregate(
    source: Source,
    per: Annotated[
        str, typer.Option(metavar="COL", help="The customer, patient or other unit of each row.")
    ],
    out: Out,
    scheduler: Scheduler = None,
) -> None:
    """Summarise a log, such as orders or visits, as one row for each unit.

    OUT has each unit's number of rows, the total and mean of each number, the share of each common
    level, recency and tenure if there is a date, and the columns that no unit changes.

    Example: `hetmix aggregate orders.csv --per customer -o customers.csv`
    """
    from hetmix._analysis import aggregate_opened, write_results
    from hetmix._io import check_table_ending

    check_table_ending(out)
    outputs = source.outputs(out)
    with source.opened(scheduler, needs_estimators=False) as (table, schema):
        units = aggregate_opened(table, schema, per)
    write_results([units.reset_index()], outputs)
    say(f"Wrote {count(len(units), 'row')}, one for each {quote(per)}, to {out}.")
    say(f"Columns: {listing(units.columns, 20)}.")
