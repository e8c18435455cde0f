"""`hetmix select`."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from hetmix._cli.console import say
from hetmix._cli.options import Save, Seed, parse_count
from hetmix._cli.results import say_written
from hetmix._cli.scheduler import Scheduler
from hetmix._cli.source import Source, takes_source
from hetmix._utils import HetmixError, count, format_p, listing, quote


class SelectMethod(StrEnum):
    structure = "structure"
    lasso = "lasso"
    group = "group"
    sparse_group = "sparse-group"
    tree = "tree"
    graph = "graph"
    fused = "fused"
    fuzzy_rough = "fuzzy-rough"
    multi_source = "multi-source"
    multi_view = "multi-view"


_PENALTIES = {
    SelectMethod.lasso: "L1Penalty",
    SelectMethod.group: "GroupPenalty",
    SelectMethod.sparse_group: "SparseGroupPenalty",
    SelectMethod.tree: "TreePenalty",
    SelectMethod.graph: "GraphPenalty",
    SelectMethod.fused: "FusedGraphPenalty",
}

# The columns of `evidence_` that are printed, each with its heading and its format.
_EVIDENCE: dict[str, tuple[str, Callable[[Any], str]]] = {
    "q_value": ("q-value", lambda q_value: format_p(q_value, is_bare=True)),
    "frequency": ("chosen in resamples", "{:.0%}".format),
    "gain": ("gain", "{:.3g}".format),
    "weight": ("weight", "{:.3g}".format),
    "stand_ins": ("stand-ins", lambda names: listing(names) if names else ""),
    "together_with": ("together with", lambda names: listing(names) if names else ""),
}


@takes_source
def select(
    source: Source,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The column to predict, if not the schema's.")
    ] = None,
    features: Annotated[
        str, typer.Option(metavar="N", help="How many to choose, or `auto`.")
    ] = "auto",
    method: Annotated[
        SelectMethod,
        typer.Option(
            metavar="M",
            help="`structure`; a penalty, which needs a target: `lasso`, `group`, `sparse-group`, "
            "`tree`, `graph` or `fused`; `fuzzy-rough`; or, on the "
            "schema's views, `multi-view` or `multi-source`.",
        ),
    ] = SelectMethod.structure,
    always: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL",
            help="A column to choose whatever it adds, for `structure` or `fuzzy-rough`.",
        ),
    ] = None,
    view: Annotated[
        str | None, typer.Option(metavar="NAME", help="The view that `multi-source` chooses from.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="OUT", help="Also write the chosen columns of each row."
        ),
    ] = None,
    save: Save = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Choose the columns that best predict a target or, without one, stand for the table.

    Rows without a target are left out of the choice, but not out of OUT.

    Example: `hetmix select visits.csv --target readmitted --features 5`
    """
    from hetmix._io import check_table_ending, is_large
    from hetmix._schema import has_numeric_target, note_left_out

    n_features = parse_count("--features", features)
    if always and method not in (SelectMethod.structure, SelectMethod.fuzzy_rough):
        raise HetmixError("--always goes with --method structure or fuzzy-rough.")
    if view is not None and method is not SelectMethod.multi_source:
        raise HetmixError("--view goes with --method multi-source.")
    if out is not None:
        check_table_ending(out)
    outputs = source.outputs(out, save)
    # The penalties have the log loss for classes, which like the other methods needs all rows.
    may_batch = method is SelectMethod.structure
    if method in _PENALTIES and not scheduler and is_large(source.file):
        with source.inferred(target, show_notes=False) as (_, schema):
            may_batch = has_numeric_target(schema)
    with source.opened(scheduler, may_batch=may_batch) as (table, given):
        from hetmix._analysis import save_only, with_chosen_task, write_results
        from hetmix._table import result_rows

        model = _new_selector(method, view)
        model.set_params(n_features_to_select=n_features, random_state=seed)
        if always:
            model.set_params(keep=always)
        schema = given.infer(table.sample, target=target, schema=given)
        note_left_out(schema)
        if may_batch is (method is SelectMethod.structure):  # a penalty in batches needs a number
            schema = with_chosen_task(table.sample, schema, given, seed)
        if schema.target is None and method in _PENALTIES:
            raise HetmixError(f"--method {method} needs a target. Name it with --target.")
        has_target = schema.target is not None and method is not SelectMethod.multi_source
        _choose(model.set_params(schema=schema), table, has_target)
        if not len(model.order_) and (out or save):
            raise HetmixError(
                "No column was chosen, so nothing is written. Ask for some with --features."
            )
        if out is not None:
            rows = result_rows(model, table.frames).each()
            say_written(write_results(rows, outputs, model), outputs)
        elif save is not None:
            save_only(model, outputs)
            say(f"Saved the model to {save}.")


def _choose(model: Any, table: Any, has_target: bool) -> None:
    from hetmix._analysis import fit_to_target

    n_used = table.n_rows
    purpose = "without a target"
    schema = model.schema
    if has_target:
        n_used = fit_to_target(model, table)
        purpose = f"to predict {quote(schema.target)}"
    else:
        model.fit(table.frames)
    chosen = f"{len(model.order_):,} of {count(len(model.features_), 'column')}"
    say(f"Chose {chosen} {purpose}, from {count(n_used, 'row')}.")
    if n_left_out := table.n_rows - n_used:
        say(f"Left out {count(n_left_out, 'row')} without a value of {quote(schema.target)}.")
    for line in _describe(model):
        say(line)


def _new_selector(method: SelectMethod, view: str | None) -> Any:
    from hetmix import linear
    from hetmix import select as selectors

    if method is SelectMethod.multi_source:
        return selectors.MultiSourceSelector(view=view)
    if method in _PENALTIES:
        return selectors.PenalizedSelector(getattr(linear, _PENALTIES[method])())
    return {
        SelectMethod.structure: selectors.StructureSelector,
        SelectMethod.fuzzy_rough: selectors.FuzzyRoughSelector,
        SelectMethod.multi_view: selectors.MultiViewSelector,
    }[method]()


def _describe(model: Any) -> Iterator[str]:
    """The chosen features, best first, with the evidence for each, and why there are no more."""
    from hetmix._space import vector_owners
    from hetmix._table import layout_of

    owners = vector_owners(layout_of(model))
    evidence = model.evidence_
    chosen = {owners.get(name, name): name for name in model.order_}
    columns = [["", *map(str, range(1, len(chosen) + 1))], ["column", *chosen]]
    for key, (heading, form) in _EVIDENCE.items():
        values = evidence.loc[list(chosen.values()), key].dropna() if key in evidence else ()
        if len(values) == len(chosen) and any(cells := list(map(form, values))):
            columns.append([heading, *cells])
    widths = [max(map(len, column)) for column in columns]
    for place, *cells in zip(*columns, strict=True) if chosen else ():
        padded = (cell.ljust(width) for cell, width in zip(cells, widths[1:], strict=True))
        yield f"{place:>3}  {'  '.join(padded)}".rstrip()
    yield model.stop_reason_
    if len(weights := getattr(model, "view_weights_", {})) > 1:
        yield f"View weights: {', '.join(f'{name} {w:.2f}' for name, w in weights.items())}."
