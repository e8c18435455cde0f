"""The input table of a command: its options, and reading it under them."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from hetmix._cli.console import show
from hetmix._cli.file import InputFile, checked_outputs
from hetmix._cli.scheduler import on_cluster
from hetmix._utils import HetmixError, quote, stage, warn

if TYPE_CHECKING:
    from hetmix._io import OpenTable
    from hetmix._schema import Schema
    from hetmix._utils import Outputs


_TRIAL = "Columns of a trial"
_IMPUTING = ("impute", "synthesize")
# The options that only some commands list. `analyze` and `schema` list all.
_ALSO_USED_BY = {
    "describe": {"cluster"},
    "pretrained": {"encode", "embed", "cluster", "select", "train", "impute"},
    "time": {"encode", "select", "train", "regress", "aggregate", "cluster"},
    "weight": {"describe", "encode", "embed", "cluster", "select", "train", "regress", *_IMPUTING},
    "weight_kind": {"describe", "encode", "embed", "cluster", "select", "train", "regress"},
    "task": {"encode", "select", "train", "regress"},
    "exposure": {"select", "train", "regress", *_IMPUTING},
    "entry": {"select", "train", "regress", *_IMPUTING},
    "competing": {"select", "train", "regress", *_IMPUTING},
    "visit": {"describe"},
    "observational": {"regress"},
    "event": {"encode", "select", "train", "regress", *_IMPUTING},
    "positive_class": {"encode", "select", "train", "regress"},
    "treatment": {"describe", "regress", "cluster", "select", "train"},
    "control": {"describe", "regress"},
    "baseline": set(),
    "subgroups": set(),
    "horizon": set(),
    "post_treatment": {"describe", "regress", "select", "train", *_IMPUTING},
}
# These keep a column from being a feature, even in a command that has no other use for them.
_LEAVE_OUT = {"describe", "event", "entry", "exposure", "post_treatment"}
# The options that go into the schema as they were typed.
_PLAIN_KEYS = (
    *("group", "id", "time", "visit", "weight", "weight_kind", "exposure"),
    *("treatment", "event", "entry", "horizon", "task"),
)


def _columns(text: str, metavar: str = "COL", panel: str = "Columns") -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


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
    numeric: Annotated[list[str] | None, _columns("Take a column as numbers.")] = None
    ordinal: Annotated[
        list[str] | None,
        _columns("Take a column as ordered labels. `COL=low,mid,high` gives the order."),
    ] = None
    tags: Annotated[list[str] | None, _columns("Take a column as several labels in a cell.")] = None
    describe: Annotated[
        list[str] | None,
        _columns("Show a column in the clusters' profiles, but shape nothing by it."),
    ] = None
    keep: Annotated[list[str] | None, _columns("Let no guess leave a column out.")] = None
    pretrained: Annotated[
        list[str] | None,
        _columns(
            "Read a column of images or text with a model from Hugging Face or a folder, as in "
            "`photo=facebook/dinov2-small`.",
            "COL=MODEL",
        ),
    ] = None
    group: Annotated[str | None, _columns("The person or unit whose rows belong together.")] = None
    id: Annotated[str | None, _columns("The identifier, which is copied to the output.")] = None
    time: Annotated[
        str | None, _columns("The column that orders the rows. Models are tested on later rows.")
    ] = None
    weight: Annotated[str | None, _columns("The row weights.")] = None
    weight_kind: Annotated[
        str | None,
        _columns("`sampling` (the default), or `frequency` if weights count equal rows.", "KIND"),
    ] = None
    task: Annotated[
        str | None,
        _columns(
            "The kind of outcome, if it is not to be guessed: `binary`, `multiclass`, `ordinal`, "
            "`regression`, `count` or `amount`.",
            "TASK",
        ),
    ] = None
    exposure: Annotated[
        str | None, _columns("The time or size over which a count or an amount arose.")
    ] = None
    event: Annotated[
        str | None, _columns("Whether the event happened. It makes the target a censored time.")
    ] = None
    entry: Annotated[str | None, _columns("When a row's follow-up starts.")] = None
    competing: Annotated[
        str | None,
        _columns("A yes-or-no column, or a label of the event, that rules the event out."),
    ] = None
    positive_class: Annotated[str | None, _columns("The target's event.", "LABEL")] = None
    treatment: Annotated[str | None, _columns("The arm.", panel=_TRIAL)] = None
    control: Annotated[str | None, _columns("The reference arm.", "LABEL", _TRIAL)] = None
    baseline: Annotated[
        list[str] | None,
        _columns("Measured before treatment. Only these adjust the effect.", panel=_TRIAL),
    ] = None
    subgroups: Annotated[
        list[str] | None, _columns("Show the effect within this column's levels.", panel=_TRIAL)
    ] = None
    visit: Annotated[
        str | None, _columns("The occasion of a repeated measurement.", panel=_TRIAL)
    ] = None
    observational: Annotated[
        bool,
        typer.Option(
            "--observational", help="The treatment was not randomised.", rich_help_panel=_TRIAL
        ),
    ] = False
    horizon: Annotated[
        float | None,
        _columns("The time for risks and mean survival, or the primary visit.", "TIME", _TRIAL),
    ] = None
    post_treatment: Annotated[
        list[str] | None, _columns("Measured after treatment, and so left out.", panel=_TRIAL)
    ] = None

    def outputs(self, *paths: Path | None, beside: Path | None = None) -> "Outputs":
        """The files to write, checked before any work."""
        return checked_outputs(paths, [self.file, self.schema], self.force, beside)

    @contextmanager
    def opened(
        self,
        scheduler: str | None = None,
        *,
        may_batch: bool = True,
        keeps_original: bool = False,
        show_notes: bool = True,
        needs_estimators: bool = True,
    ) -> Iterator[tuple["OpenTable", "Schema"]]:
        """The table, and the schema file with the quick overrides on top."""
        with on_cluster(scheduler, self.file):
            with stage(f"Reading {self.file.name}"):
                from hetmix._io import names_in, open_file
                from hetmix._schema import as_schema

                given = as_schema(self.schema)

                # The file's own names decide whether a comma in an option separates two of them.
                def schema_for(names: Sequence[str]) -> "Schema":
                    return self.with_formats(self._overridden(given, names), names)

                driver = "dask" if scheduler else "auto" if may_batch else "memory"
                driver = "original" if keeps_original else driver
                known = names_in(given)
                with self.importing_estimators() if needs_estimators else nullcontext():
                    opened = open_file(self.file, self.options(), known, schema_for, driver)
            if show_notes:
                show(opened[0].notes)
            yield opened

    @contextmanager
    def inferred(
        self, target: str | None, scheduler: str | None = None, **how: bool
    ) -> Iterator[tuple["OpenTable", "Schema"]]:
        """The table and its complete schema."""
        with self.opened(scheduler, **how) as (table, given):
            from hetmix._schema import note_left_out

            schema = given.infer(table.sample, target=target, schema=given)
            if how.get("show_notes", True):
                note_left_out(schema)
            yield table, schema

    def _overridden(self, schema: "Schema", names: Sequence[str]) -> "Schema":
        from hetmix._parse import as_level
        from hetmix._schema import Schema, with_roles, with_scales

        scales: dict[str, str] = {}
        levels: dict[str, Any] = {}
        for scale in ("ignore", "nominal", "numeric", "ordinal", "tags"):
            for text in getattr(self, scale) or ():
                columns: Iterable[str] = [text] if text in names else _split(text)
                if scale == "ordinal" and "=" in text and text not in names:
                    name, _, order = text.partition("=")
                    columns = [name]
                    levels[name] = _split(order)
                for name in columns:
                    if scales.setdefault(name, scale) != scale:
                        raise HetmixError(
                            f"Column {quote(name)} is given to both --{scales[name]} and --{scale}."
                        )
        freed = {
            r: None
            for r in ("target", "task", "event")
            if scales.get(str(schema.target)) == "ignore"
        }
        reasons = {name: f"given by --{scale}" for name, scale in scales.items()}
        scales |= {name: "interval" for name, scale in scales.items() if scale == "numeric"}
        if schema.target in schema.nominal and scales.get(str(schema.target)) == "interval":
            freed |= {"task": None, "positive_class": None}
        schema = with_scales(schema, scales, levels, reasons=reasons, **freed)
        roles = {key: getattr(self, key) for key in _PLAIN_KEYS}
        roles["observational"] = self.observational or None
        for key in ("positive_class", "control", "competing"):
            roles[key] = None if getattr(self, key) is None else as_level(getattr(self, key))
        for key in ("keep", "describe", "baseline", "subgroups", "post_treatment"):
            roles[key] = column_names(getattr(self, key), names)
        ignored = [name for name, scale in scales.items() if scale == "ignore"]
        with_roles(Schema(), {**roles, "ignore": ignored})  # the flags must agree with each other
        return with_roles(
            schema, {**roles, "models": dict(map(_named_model, self.pretrained or ()))}
        )


def _named_model(text: str) -> tuple[str, str]:
    name, _, model = text.rpartition("=")
    if not name or not model:
        raise HetmixError(
            f"--pretrained takes COL=MODEL, as in photo=facebook/dinov2-small, not {quote(text)}."
        )
    return name, model


def column_names(options: Sequence[str] | None, names: Sequence[str]) -> list[str]:
    """The columns that a repeated option lists. A comma separates two, unless it is in a name."""
    listed = ([text] if text in names else text.split(",") for text in options or ())
    parts = (part if part in names else part.strip() for option in listed for part in option)
    return list(dict.fromkeys(filter(None, parts)))


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def takes_source(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `source`, a `Source` or an `InputFile`, by its fields.

    A field that the command has no use for is left out of its help, and gets a warning.
    """
    declared = inspect.signature(command).parameters
    kind = declared["source"].annotation
    file, *shared = inspect.signature(kind).parameters.values()
    unused = {
        name
        for name, users in _ALSO_USED_BY.items()
        if command.__name__ not in {"analyze", "schema", *users} and name not in declared
    }

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        for name in sorted(unused):
            if arguments.get(name) not in (None, [], False):
                effect = "only leaves its column out" if name in _LEAVE_OUT else "does nothing"
                warn(f"--{name.replace('_', '-')} {effect} in `hetmix {command.__name__}`.")
        source = kind(**{field.name: arguments.pop(field.name) for field in fields(kind)})
        command(source=source, **arguments)

    # Help lists its panels in this order, and more users need the columns than the dialect.
    shared.sort(key=lambda parameter: parameter.name in InputFile.__dataclass_fields__)
    shared = [_hidden(parameter) if parameter.name in unused else parameter for parameter in shared]
    listed = [*(file if name == "source" else p for name, p in declared.items()), *shared]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in listed]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def _hidden(parameter: inspect.Parameter) -> inspect.Parameter:
    value_type = get_args(parameter.annotation)[0]
    return parameter.replace(annotation=Annotated[value_type, typer.Option(hidden=True)])
