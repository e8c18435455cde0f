"""The input table of a command: its options, and reading it under them."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hetmix.cli._console import show
from hetmix.cli._file import InputFile
from hetmix.cli._scheduler import on_cluster
from hetmix.table._errors import HetmixError, quote
from hetmix.table._progress import stage

if TYPE_CHECKING:
    from hetmix.io._opened import Opened
    from hetmix.table._schema import Schema


def _columns(text: str, metavar: str = "COL") -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Columns")


@dataclass(frozen=True)
class Source(InputFile):
    """A table to fit on. Each field is an argument of every command that `takes_source`."""

    schema: Annotated[
        Path | None, _columns("A schema file, as `hetmix schema -o` writes it.", "FILE")
    ] = None
    ignore: Annotated[
        list[str] | None, _columns("Leave a column out. Repeat it, or separate names by commas.")
    ] = None
    nominal: Annotated[list[str] | None, _columns("Take a column as unordered labels.")] = None
    ordinal: Annotated[
        list[str] | None,
        _columns("Take a column as ordered labels. `COL=low,mid,high` gives the order."),
    ] = None

    def check_outputs(self, *outputs: Path | None, may_replace_schema: bool = False) -> None:
        from hetmix.io._write import check_outputs

        check_outputs(outputs, [self.file, None if may_replace_schema else self.schema])

    @contextmanager
    def opened(
        self, scheduler: str | None = None, *, may_batch: bool = True, show_notes: bool = True
    ) -> Iterator[tuple["Opened", "Schema"]]:
        """The table, and the schema file with the quick overrides on top."""
        with on_cluster(scheduler, self.file):
            with stage(f"Reading {self.file.name}"):
                from hetmix.io._opened import open_file
                from hetmix.io._read import names_in
                from hetmix.table._schema import as_schema

                given = as_schema(self.schema)

                # The file's own names decide whether a comma in an option separates two of them.
                def schema_for(names: Sequence[str]) -> "Schema":
                    return self.with_spellings(self._overridden(given, names), names)

                driver = "dask" if scheduler else "auto" if may_batch else "memory"
                found = open_file(self.file, self.options(), names_in(given), schema_for, driver)
            if show_notes:
                show(found[0].notes)
            yield found

    @contextmanager
    def inferred(
        self, target: str | None, scheduler: str | None = None, **how: bool
    ) -> Iterator[tuple["Opened", "Schema"]]:
        """The table and its complete schema."""
        with self.opened(scheduler, **how) as (table, given):
            yield table, given.infer(table.digest, target=target, schema=given)

    def _overridden(self, schema: "Schema", names: Sequence[str]) -> "Schema":
        from hetmix.table._schema import with_scales

        scales: dict[str, str] = {}
        levels: dict[str, Any] = {}
        for scale in ("ignore", "nominal", "ordinal"):
            for text in getattr(self, scale) or ():
                columns: Iterable[str] = [text] if text in names else _split(text)
                if scale == "ordinal" and "=" in text and text not in names:
                    name, _, order = text.partition("=")
                    columns, levels[name] = [name], _split(order)
                for name in columns:
                    if scales.setdefault(name, scale) != scale:
                        raise HetmixError(
                            f"Column {quote(name)} is given to both --{scales[name]} and --{scale}."
                        )
        freed = {r: None for r in ("target", "task") if scales.get(str(schema.target)) == "ignore"}
        reasons = {name: f"given by --{scale}" for name, scale in scales.items()}
        return with_scales(schema, scales, levels, reasons=reasons, **freed)


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def takes_source(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `source`, a `Source` or an `InputFile`, by its fields."""
    own = inspect.signature(command).parameters
    kind = own["source"].annotation
    file, *shared = inspect.signature(kind).parameters.values()

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        source = kind(**{field.name: arguments.pop(field.name) for field in fields(kind)})
        command(source=source, **arguments)

    # Help lists its panels in this order, and more users need the columns than the dialect.
    shared.sort(key=lambda parameter: parameter.name in InputFile.__dataclass_fields__)
    listed = [*(file if name == "source" else p for name, p in own.items()), *shared]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in listed]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run
