"""What the commands that write a table share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hetmix._cli.console import say
from hetmix._cli.file import InputFile
from hetmix._cli.source import Source
from hetmix._utils import count

if TYPE_CHECKING:
    from hetmix._io import OpenTable
    from hetmix._table import Layout
    from hetmix._utils import Outputs


@contextmanager
def prepared(
    new_model: Callable[[], Any],
    source: Source,
    target: str | None,
    seed: int,
    out: Path,
    save: Path | None,
    scheduler: str | None,
    per: str | None = None,
) -> Iterator[tuple[Any, "OpenTable", "Outputs"]]:
    """The model with its schema and its seed, the table, and the checked outputs.

    The model is made once the file is read, so that its imports can overlap the reading.
    With `per`, which only a clusterer takes, the table has one row for each of those units.
    """
    from hetmix._io import check_table_ending
    from hetmix._schema import Schema, note_left_out

    check_table_ending(out)
    outputs = source.outputs(out, save)
    with source.opened(scheduler) as (table, given):
        from hetmix._analysis import one_row_per_unit

        model = new_model()
        if per is not None:
            units = one_row_per_unit(table, given, per, target, model.column_weights)
            model.set_params(column_weights=units.column_weights)
            table = units.table
            given = units.schema
        schema = Schema.infer(table.sample, target=target, schema=given)
        note_left_out(schema)
        seeded = {"random_state": seed} if "random_state" in model.get_params() else {}
        model.set_params(schema=schema, **seeded)
        yield model, table, outputs


def run_unsupervised(new_model: Callable[[], Any], *arguments: Any) -> None:
    """Fit and write, with the arguments of `prepared`."""
    with prepared(new_model, *arguments) as (model, table, outputs):
        from hetmix._analysis import fit_and_write

        say_written(fit_and_write(model, table, outputs), outputs)


def opened_for(layout: "Layout", source: InputFile, driver: str) -> "OpenTable":
    """A file of new rows, read as a model's own were."""
    from hetmix._analysis import open_for_model

    with source.importing_estimators():
        return open_for_model(source.file, source.options(), source.with_formats, driver, layout)


def say_written(n_rows: int, outputs: "Outputs") -> None:
    out, *saved = outputs.paths
    say(f"Wrote {count(n_rows, 'row')} to {out}.")
    for path in saved:
        say(f"Saved the model to {path}.")
