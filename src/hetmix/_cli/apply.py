"""`hetmix apply`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hetmix._cli.console import show
from hetmix._cli.file import InputFile, checked_outputs
from hetmix._cli.options import Out
from hetmix._cli.results import write_results
from hetmix._cli.scheduler import Scheduler, on_cluster
from hetmix._cli.source import takes_source
from hetmix._utils import stage, warn

if TYPE_CHECKING:
    from hetmix._parse import Frame
    from hetmix._stream import Stream


@takes_source
def apply(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model file, from `analyze` or `--save`.")
    ],
    source: InputFile,
    out: Out,
    scheduler: Scheduler = None,
) -> None:
    """Run a saved model on new rows.

    It warns when a column has levels that the model has not seen, or has moved far from the
    range that the model was fitted on.

    Example: `hetmix apply results/model.hetmix new-visits.csv -o clusters.csv`
    """
    with on_cluster(scheduler, source.file):
        with stage(f"Reading {source.file.name}"):
            from hetmix._analysis import check_applies
            from hetmix._io import check_table_ending, open_file, schema_as_fitted
            from hetmix._persist import load

            check_table_ending(out)
            outputs = checked_outputs([out], [model, source.file], source.force)
            fitted = load(model)
            layout, driver = fitted._layout, "dask" if scheduler else "auto"
            known = replace(schema_as_fitted(layout), formats=None)
            schema_for = partial(source.with_spellings, known)
            table, _ = open_file(source.file, source.options(), (), schema_for, driver, layout)
        show(table.notes)
        check_applies(fitted, table.digest.names)
        write_results(_with_drift_warnings(fitted._without_rows(), table.frames), outputs)


def _with_drift_warnings(model: Any, frames: "Stream[Frame]") -> Iterator[Any]:
    """The results, and then what is unlike the model's own rows, from the same pass."""
    from hetmix._analysis import batch_results
    from hetmix._table import Drift

    def drift_and_results(frame: "Frame") -> Iterator[Any]:
        table = model._read(frame)
        yield Drift.of(table)
        yield from batch_results(model, frame, table)

    drift = None
    for found in frames.split(drift_and_results).each():
        if isinstance(found, Drift):
            drift = found if drift is None else drift.merge(found)
        else:
            yield found
    for message in drift.warnings() if drift else ():
        warn(message)
