"""`hetmix train`."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hetmix._cli.console import say
from hetmix._cli.options import Seed
from hetmix._cli.source import Source, takes_source
from hetmix._utils import HetmixError, count, listing, quote

if TYPE_CHECKING:
    from hetmix._parse import Frame


class TrainMethod(StrEnum):
    linear = "linear"
    ensemble = "ensemble"
    hetmlp = "hetmlp"
    mlp = "mlp"
    ft_transformer = "ft-transformer"
    tab_transformer = "tab-transformer"


_STEMS = {
    TrainMethod.linear: "Occurrence",
    TrainMethod.ensemble: "Table",
    TrainMethod.hetmlp: "HetMLP",
    TrainMethod.mlp: "VanillaMLP",
    TrainMethod.ft_transformer: "FTTransformer",
    TrainMethod.tab_transformer: "TabTransformer",
}
_ENDINGS = {
    "regression": "Regressor",
    "count": "Regressor",
    "amount": "Regressor",
    "survival": "Cox",
}
_TARGETS = {
    "regression": "a number",
    "count": "a count",
    "amount": "an amount",
    "survival": "a censored time",
}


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
            help="`linear` adds up one readable effect for each column. `ensemble` is the "
            "most accurate. The others are networks and need the nn extra; start with `hetmlp`."
        ),
    ] = TrainMethod.linear,
    neighbours: Annotated[
        bool,
        typer.Option(help="Let the ensemble use neighbours, which puts training rows in its file."),
    ] = True,
    score: Annotated[
        bool, typer.Option(help="Also fit on a part of the rows, to score it on the others.")
    ] = True,
    seed: Seed = 0,
) -> None:
    """Fit a model that predicts a class, a number or a censored time from the other columns.

    With `--event`, the target is a time of follow-up, and the model is Cox's. Rows without a
    target are left out. It prints the score on held-out rows.

    Example: `hetmix train visits.csv --target readmitted --save model.hetmix`
    """

    outputs = source.outputs(save)
    with source.opened(may_batch=False) as (table, given):
        from hetmix._analysis import (
            fit_to_target,
            refit_in_time,
            save_only,
            with_chosen_task,
            with_likely_time,
        )
        from hetmix._schema import Schema, note_left_out

        schema = Schema.infer(table.sample, target=target, schema=given)
        note_left_out(schema)
        if schema.target is None:
            raise HetmixError("Name the column to predict with --target, or in the schema.")
        schema = with_likely_time(table.sample, schema)
        schema = with_chosen_task(table.sample, schema, given, seed)
        model = _new_model(method, str(schema.task)).set_params(schema=schema, random_state=seed)
        if method is TrainMethod.ensemble:
            model.set_params(neighbours=neighbours)
        n_used = fit_to_target(model, table)
        refit_in_time(model, table)
    save_only(model, outputs)

    name = quote(schema.target)
    what = _TARGETS.get(str(schema.task)) or f"one of {listing(_classes_in_order(model))}"
    say(f"Trained on {count(n_used, 'row')} to predict {name}, {what}.")
    if n_left_out := table.n_rows - n_used:
        say(f"Left out {count(n_left_out, 'row')} without a value of {name}.")
    if method is TrainMethod.linear:
        say(_describe_columns(model))
    if method is TrainMethod.ensemble:
        say(_describe_members(model))
    if score:
        _say_score(model, table.sample, method, seed)
    say(f"Saved the model to {save}.")
    if method is TrainMethod.ensemble and model.n_stored_rows_:
        say(
            f"The file holds {count(model.n_stored_rows_, 'training row')} as neighbours, so guard "
            "it like the table. --no-neighbours leaves them out."
        )


def _classes_in_order(model: Any) -> list[Any]:
    """The classes from lowest to highest if they are ordered, and else sorted."""
    from hetmix._schema import levels_of

    classes = list(model.classes_)
    levels = levels_of(model.schema_, model.schema_.target) or ()
    ordered = [level for level in levels if level in classes]
    return ordered if len(ordered) == len(classes) else classes


def _say_score(model: Any, frame: "Frame", method: TrainMethod, seed: int) -> None:
    from hetmix._evaluation import held_out_score
    from hetmix._report import score_sentences, scored_rows_phrase

    try:
        held_out = held_out_score(model, frame, seed, is_slow=method is not TrainMethod.linear)
    except HetmixError as error:
        say(f"It has no held-out score, as the rows are too few to set some aside. {error}")
        return
    schema = model.schema_
    rows = scored_rows_phrase(held_out.evaluation, "held-out")
    if schema.group is not None:
        rows += f" of another {quote(schema.group)}"
    if schema.time is not None:
        rows += f", later by {quote(schema.time)}"
    for sentence in score_sentences(held_out.evaluation, rows):
        say(sentence)
    if held_out.n_sampled is not None:
        sample = count(held_out.n_sampled, "row")
        say(f"That is the score of a fit on {sample}. The saved model learned from all.")


def _new_model(method: TrainMethod, task: str) -> Any:
    package = method.value if method in (TrainMethod.linear, TrainMethod.ensemble) else "nn"
    if task == "survival":
        if method is not TrainMethod.linear:
            raise HetmixError(f"--method {method} takes no censored time. Use --method linear.")
        package = "survival"
    name = _STEMS[method] + _ENDINGS.get(task, "Classifier")
    return getattr(import_module(f"hetmix.{package}"), name)()


def _describe_members(model: Any) -> str:
    weights = model.members_["weight"].drop("ensemble").sort_values(ascending=False, kind="stable")
    shares = (f"{name} {weight / weights.sum():.0%}" for name, weight in weights.items() if weight)
    return f"Its members' shares: {', '.join(shares) or 'none, as no column helps'}."


def _describe_columns(model: Any) -> str:
    sizes = dict(zip(model.feature_names_in_, model.feature_importances_, strict=True))
    used = sorted((name for name in sizes if sizes[name] > 0), key=lambda name: -sizes[name])
    if not used:
        return "No column helps to predict it, so every row gets the same prediction."
    of_all = f"{len(used):,} of {count(len(model.features_), 'column')}"
    return f"It uses {of_all}. By the size of their effects: {listing(used)}."
