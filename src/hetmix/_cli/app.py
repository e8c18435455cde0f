"""The commands, and the entry point."""

import gc
from collections.abc import Callable
from typing import Annotated

import typer

from hetmix._cli import analyze as _analyze
from hetmix._cli import apply as _apply
from hetmix._cli import cluster as _cluster
from hetmix._cli import embed as _embed
from hetmix._cli import encode as _encode
from hetmix._cli import schema as _schema
from hetmix._cli import select as _select
from hetmix._cli import train as _train
from hetmix._cli.console import guarded
from hetmix._utils import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)

_COMMANDS: dict[str, Callable[..., None]] = {
    "analyze": _analyze.analyze,
    "demo": _analyze.demo,
    "schema": _schema.schema,
    "encode": _encode.encode,
    "embed": _embed.embed,
    "cluster": _cluster.cluster,
    "select": _select.select,
    "train": _train.train,
    "apply": _apply.apply,
}
for name, command in _COMMANDS.items():
    app.command(name)(guarded(command))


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
    """Embed, cluster, select and predict on tables that mix nominal, ordinal and numeric columns.

    Start with `hetmix demo`, then run `hetmix analyze` on a file of your own.
    """


def main() -> None:
    # Importing numba and scikit-learn makes a million lasting objects, which Python's collector
    # would otherwise scan again and again, and once more at exit.
    gc.set_threshold(100_000)
    try:
        app(prog_name="hetmix")
    finally:
        gc.freeze()
