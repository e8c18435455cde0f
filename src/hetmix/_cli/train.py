"""`hetmix train`."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from hetmix._cli.console import say
from hetmix._cli.options import Seed
from hetmix._cli.source import Source, takes_source
from hetmix._utils import HetmixError, count, listing, quote


class TrainMethod(StrEnum):
    linear = "linear"
    hetmlp = "hetmlp"
    mlp = "mlp"
    ft_transformer = "ft-transformer"
    tab_transformer = "tab-transformer"


_STEMS = {
    TrainMethod.linear: "Occurrence",
    TrainMethod.hetmlp: "HetMLP",
    TrainMethod.mlp: "VanillaMLP",
    TrainMethod.ft_transformer: "FTTransformer",
    TrainMethod.tab_transformer: "TabTransformer",
}
_ENDINGS = {"regression": "Regressor", "survival": "Cox"}
_TARGETS = {"regression": "a number", "survival": "a censored time"}


@takes_source
def train(
    source: Source,
    save: Annotated[
        Path, typer.Option(metavar="MODEL", help="Where to save the model, for `hetmix apply`.")
    ],
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The column to predict, if not the schema's.")
    ] = None,
    method: Annotated[
        TrainMethod,
        typer.Option(
            help="`linear` adds up one readable effect for each column. The others are "
            "networks and need the nn extra; start with `hetmlp`."
        ),
    ] = TrainMethod.linear,
    seed: Seed = 0,
) -> None:
    """Fit a model that predicts a class, a number or a censored time from the other columns.

    With `--event`, the target is a time of follow-up, and the model is Cox's. Rows without a
    target are left out.

    Example: `hetmix train visits.csv --target readmitted --save model.hetmix`
    """

    from hetmix._analysis import fit_to_target, save_only

    outputs = source.outputs(save)
    with source.inferred(target, may_batch=False) as (table, schema):
        if schema.target is None:
            raise HetmixError("Name the column to predict with --target, or in the schema.")
        model = _new_model(method, str(schema.task)).set_params(schema=schema, random_state=seed)
        n_used = fit_to_target(model, table)
    save_only(model, outputs)

    name = quote(schema.target)
    what = _TARGETS.get(str(schema.task)) or f"one of {listing(model.classes_)}"
    say(f"Trained on {count(n_used, 'row')} to predict {name}, {what}.")
    if n_left_out := table.n_rows - n_used:
        say(f"Left out {count(n_left_out, 'row')} without a value of {name}.")
    if method is TrainMethod.linear:
        say(_describe_columns(model))
    say(f"Saved the model to {save}.")


def _new_model(method: TrainMethod, task: str) -> Any:
    package = "linear" if method is TrainMethod.linear else "nn"
    if task == "survival":
        if method is not TrainMethod.linear:
            raise HetmixError("The networks take no censored time. Use --method linear.")
        package = "survival"
    name = _STEMS[method] + _ENDINGS.get(task, "Classifier")
    return getattr(import_module(f"hetmix.{package}"), name)()


def _describe_columns(model: Any) -> str:
    sizes = dict(zip(model.feature_names_in_, model.feature_importances_, strict=True))
    used = sorted((name for name in sizes if sizes[name] > 0), key=lambda name: -sizes[name])
    if not used:
        return "No column helps to predict it, so every row gets the same prediction."
    of_all = f"{len(used):,} of {count(len(model.features_), 'column')}"
    return f"It uses {of_all}. By the size of their effects: {listing(used)}."
