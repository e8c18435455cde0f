"""A command's input file, and the options that say how it is written."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hetmix._cli.options import File, Force
from hetmix._utils import HetmixError, quote, suggest

if TYPE_CHECKING:
    from hetmix._io import Options
    from hetmix._schema import Schema
    from hetmix._utils import Outputs

# A smaller file is read in about a tenth of a second.
_BYTES_WORTH_OVERLAP = 10**7


def _reading(flag: str, metavar: str | None, text: str) -> Any:
    panel = "Reading the file (worked out unless given)"
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel)


@dataclass(frozen=True)
class InputFile:
    file: File
    missing: Annotated[
        list[str] | None,
        _reading(
            "--missing",
            "[COL=]CODE",
            "A code for a missing value, such as `-99`. Repeat it for more.",
        ),
    ] = None
    formats: Annotated[
        list[str] | None,
        _reading("--format", "[COL=]FORMAT", "A spelling, such as `1.234,5` or `%d/%m/%Y`."),
    ] = None
    sheet: Annotated[
        str | None,
        _reading("--sheet", "NAME", "A workbook's sheet or an R file's table, by name or number."),
    ] = None
    separator: Annotated[
        str | None, _reading("--separator", "CHAR", "One character, `tab` or `spaces`.")
    ] = None
    encoding: Annotated[str | None, _reading("--encoding", "NAME", "Such as `cp1250`.")] = None
    header: Annotated[
        int | None, _reading("--header", "LINE", "The line with the column names, or 0 for none.")
    ] = None
    first_line: Annotated[
        int | None, _reading("--first-line", "LINE", "The first line of data.")
    ] = None
    last_line: Annotated[int | None, _reading("--last-line", "LINE", "The last line of data.")] = (
        None
    )
    verbatim: Annotated[
        bool, _reading("--verbatim", None, "Keep empty rows and columns, and labels as written.")
    ] = False
    limits: Annotated[
        str | None,
        _reading(
            "--limits",
            "RULE",
            "Read values such as `<0.01` as the `limit`, or those below one as `half` of it.",
        ),
    ] = None
    fill_down: Annotated[
        list[str] | None,
        _reading("--fill-down", "COL", "Give this column's empty cells the value above them."),
    ] = None
    force: Force = False

    def options(self) -> "Options":
        from hetmix._io import Options

        return Options(**{field.name: getattr(self, field.name) for field in fields(Options)})

    def importing_estimators(self) -> AbstractContextManager[None]:
        """While a long file is read, import what every estimator needs, which takes as long."""
        from hetmix._utils import importing_meanwhile

        with suppress(OSError):
            if self.file.stat().st_size >= _BYTES_WORTH_OVERLAP:
                return importing_meanwhile(["sklearn.base", "numba"])
        return nullcontext()

    def with_formats(self, schema: "Schema", names: Sequence[str]) -> "Schema":
        """The schema with --missing added to its codes, and --format in place of its formats."""
        from hetmix._parse import as_level
        from hetmix._schema import missing_of

        if self.missing:
            pairs = [_for_column("--missing", text, names) for text in self.missing]
            is_by_column = isinstance(schema.missing, Mapping) or any(n for n, _ in pairs)
            codes = {}
            for name in names if is_by_column else [""]:
                added = [as_level(code) for column, code in pairs if column in (None, name)]
                codes[name] = list(dict.fromkeys([*missing_of(schema, name), *added]))
            by_column = {name: listed for name, listed in codes.items() if listed}
            schema = replace(schema, missing=by_column if is_by_column else codes[""])
        if self.formats:
            pairs = [_for_column("--format", text, names) for text in self.formats]
            general = [text_format for name, text_format in pairs if name is None]
            if len(general) > 1:
                raise HetmixError("Only one --format can be for all columns. Use COL=FORMAT.")
            before = general[0] if general else schema.formats
            if by_name := {name: text_format for name, text_format in pairs if name is not None}:
                others = dict.fromkeys(names, before) if isinstance(before, str) else before
                before = {**(others or {}), **by_name}
            schema = replace(schema, formats=before)
        return schema


def checked_outputs(
    paths: Sequence[Path | None],
    inputs: Sequence[Path | None],
    force: bool,
    beside: Path | None = None,
) -> "Outputs":
    from hetmix._utils import Outputs

    outputs = Outputs(list(filter(None, paths)), list(filter(None, inputs)), force, beside=beside)
    outputs.check()
    return outputs


def _for_column(flag: str, text: str, names: Sequence[str]) -> tuple[str | None, str]:
    """Split `COL=VALUE`. Either side may hold an equals sign, as the code `<=0.1` does."""
    for name in sorted(names, key=len, reverse=True):
        if text.startswith(f"{name}="):
            return name, text[len(name) + 1 :]
    name, sign, _ = text.partition("=")
    if sign and any(character.isalnum() for character in name):
        raise HetmixError(f"{flag} names {quote(name)}, which is no column. {suggest(name, names)}")
    return None, text
