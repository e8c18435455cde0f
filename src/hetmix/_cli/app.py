"""The commands, and the entry point."""

import gc
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from hetmix._cli.aggregate import aggregate
from hetmix._cli.analyze import analyze, demo
from hetmix._cli.apply import apply
from hetmix._cli.cluster import cluster
from hetmix._cli.console import guarded
from hetmix._cli.describe import describe
from hetmix._cli.embed import embed
from hetmix._cli.encode import encode
from hetmix._cli.evaluate import evaluate
from hetmix._cli.impute import impute
from hetmix._cli.regress import regress
from hetmix._cli.schema import schema
from hetmix._cli.select import select
from hetmix._cli.startup import tune_interpreter
from hetmix._cli.synthesize import synthesize
from hetmix._cli.train import train
from hetmix._utils import __version__


class _BareFlags(TyperCommand):
    """A command whose help shows no type after a flag, as a flag takes no value."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class _BareFlagsGroup(TyperGroup):
    """The same for `hetmix` itself."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


def _with_bare_flags(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


app = typer.Typer(
    cls=_BareFlagsGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)

_COMMANDS: dict[str, Callable[..., None]] = {
    "analyze": analyze,
    "demo": demo,
    "schema": schema,
    "describe": describe,
    "regress": regress,
    "aggregate": aggregate,
    "encode": encode,
    "embed": embed,
    "cluster": cluster,
    "select": select,
    "train": train,
    "apply": apply,
    "evaluate": evaluate,
    "impute": impute,
    "synthesize": synthesize,
}
for name, command in _COMMANDS.items():
    app.command(name, cls=_BareFlags)(guarded(command))


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"hetmix {__version__}")
        raise typer.Exit


@app.callback()
def _hetmix(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find what predicts a column, which groups of rows there are, and whether a treatment works.

    Start with `hetmix demo`, then run `hetmix analyze` on a file of your own.
    """


def main() -> None:
    tune_interpreter()
    try:
        app(prog_name="hetmix")
    finally:
        gc.freeze()  # or the collector scans every object once more at exit
