"""Write a command's rows and its model together, or neither."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hetmix._cli.console import say
from hetmix._cli.source import Source
from hetmix._utils import count, stage

if TYPE_CHECKING:
    import pandas as pd

    from hetmix._utils import Outputs


def fit_and_write(
    model: Any,
    source: Source,
    target: str | None,
    seed: int,
    out: Path,
    save: Path | None,
    scheduler: str | None,
    watch: Callable[["pd.DataFrame"], None] = lambda rows: None,
) -> int:
    """Fit a model that needs no target, and write its results, which `watch` sees go by.

    It gives the number of rows.
    """
    from hetmix._analysis import result_rows
    from hetmix._io import check_table_ending

    def watched(batches: Iterable["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
        for rows in batches:
            watch(rows)
            yield rows

    check_table_ending(out)
    outputs = source.outputs(out, save)
    with source.inferred(target, scheduler) as (table, schema):
        seeded = {"random_state": seed} if "random_state" in model.get_params() else {}
        with stage("Fitting"):
            model.set_params(schema=schema, **seeded).fit(table.frames)
        write_results(watched(result_rows(model, table.frames).each()), outputs, model)
    return table.n_rows


def write_results(batches: Iterable["pd.DataFrame"], outputs: "Outputs", model: Any = None) -> None:
    """The first output takes the rows, and a second the model."""
    from hetmix._io import write_tables
    from hetmix._persist import write_model

    out, *saved = outputs.paths
    with stage(f"Writing {out.name}"), outputs.drafts() as drafts:
        if saved:
            write_model(model, drafts[1])
        n_rows = write_tables(batches, drafts[0], out.suffix)
    say(f"Wrote {count(n_rows, 'row')} to {out}.")
    if saved:
        say(f"Saved the model to {saved[0]}.")


def write_only_model(model: Any, outputs: "Outputs") -> None:
    from hetmix._persist import write_model

    with outputs.drafts() as (draft,):
        write_model(model, draft)
