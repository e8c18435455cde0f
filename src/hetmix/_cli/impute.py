"""`hetmix impute`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hetmix._cli.console import say
from hetmix._cli.options import Out, Save, Seed
from hetmix._cli.results import say_written
from hetmix._cli.source import Source, takes_source
from hetmix._utils import count, listing, quote

if TYPE_CHECKING:
    import pandas as pd

# The most rules that are printed.
_MAX_RULES = 12


class ImputeMethod(StrEnum):
    chained = "chained"
    diffusion = "diffusion"


@takes_source
def impute(
    source: Source,
    out: Out,
    imputations: Annotated[
        int | None,
        typer.Option(
            "--imputations",
            "-m",
            metavar="N",
            min=1,
            help="Write N completed tables, drawn at random, one below the other. Use this for "
            "estimates and tests: best guesses vary less than real values.",
        ),
    ] = None,
    method: Annotated[
        ImputeMethod,
        typer.Option(help="`diffusion` needs the nn extra. Only `chained` gives valid intervals."),
    ] = ImputeMethod.chained,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="COL",
            help="An outcome to be predicted later. Best guesses neither read it nor fill it in.",
        ),
    ] = None,
    save: Save = None,
    seed: Seed = 0,
) -> None:
    """Fill in missing values, and say how good the guesses are.

    If OUT has the format of FILE, it is a copy in which only the filled cells differ.

    Example: `hetmix impute visits.csv -o filled.csv`
    """
    outputs = source.outputs(out, save)
    with source.inferred(target, keeps_original=True) as (table, schema):
        from hetmix._analysis import impute_and_write
        from hetmix._schema import missing_flags

        model = _imputer(method, bool(save)).set_params(schema=schema, random_state=seed)
        imputed = impute_and_write(model, table, imputations, outputs)
    _say_errors(imputed.columns)
    for rule in imputed.rules[:_MAX_RULES]:
        say(f"Rule: {rule}.")
    if len(imputed.rules) > _MAX_RULES:
        say(f"{count(len(imputed.rules), 'rule')} were found in all. The model's rules_ has them.")
    if imputed.outcomes:
        say(f"Neither read nor filled in, as outcomes: {listing(imputed.outcomes)}.")
    if imputed.unfilled:
        say(f"Not filled in, as identifiers, text or left out: {listing(imputed.unfilled, 12)}.")
    if imputed.codes:
        say(
            f"Possible codes for a missing value are left as they are in {listing(imputed.codes)}. "
            f"To fill them in, pass {missing_flags(imputed.codes)}."
        )
    say_written(imputed.n_rows, outputs)
    if save and method is ImputeMethod.chained:
        say("The model file holds the training rows, so guard it as you do the table.")


def _imputer(method: ImputeMethod, is_saved: bool) -> Any:
    if method is ImputeMethod.chained:
        from hetmix.impute import ChainedImputer

        return ChainedImputer()
    from hetmix.nn import TableDiffusion

    # Only drawing a table needs the critic's trees.
    return TableDiffusion() if is_saved else TableDiffusion(n_critic_trees=0)


def _say_errors(columns: "pd.DataFrame") -> None:
    """A line for each column, with its error on hidden cells beside that of the mean or mode."""
    say(f"Filled in {count(columns['filled'].sum(), 'cell')}.")
    lines = [("column", "filled", "left empty", "hidden", "error", "mean or mode", "")]
    for name, line in columns.iterrows():
        counts = (quote(name)[1:-1], f"{line['filled']:,}", f"{line['left']:,}")
        if line["hidden"] > 0:
            unit, what = (86_400, "RMSE in days") if line["is_date"] else (1, "RMSE")
            errors = [
                f"{error:.1%}" if line["has_levels"] else _figures(error / unit)
                for error in (line["error"], line["plain"])
            ]
            lines.append(
                (
                    *counts,
                    f"{line['hidden']:,.0f}",
                    errors[0],
                    errors[1],
                    "wrong" if line["has_levels"] else what,
                )
            )
        elif line["filled"] or line["left"]:
            lines.append((*counts, "0", "-", "-", ""))
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for name, *figures, what in lines:
        cells = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=False))
        say("  ".join([name.ljust(widths[0]), *cells, what]).rstrip())
    say("Errors are those of best guesses, on known cells of rows that a fit did not learn from.")


def _figures(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e15 else f"{value:.3g}"
