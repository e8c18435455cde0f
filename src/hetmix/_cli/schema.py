"""`hetmix schema`."""

from pathlib import Path
from typing import Annotated

import typer

from hetmix._cli.console import say
from hetmix._cli.source import Source, takes_source


@takes_source
def schema(
    source: Source,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="Also write a schema file, to edit."),
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The outcome column.")] = None,
) -> None:
    """Show what each column is taken for, and why.

    Example: `hetmix schema visits.csv -o schema.json`
    """
    from hetmix._schema import roles_of, scales_of
    from hetmix._utils import is_same_file

    # A schema file may be completed in place. Its edits go into the result, and stay the user's.
    in_place = out is not None and source.schema is not None and is_same_file(out, source.schema)
    outputs = source.outputs(None if in_place else out)
    with source.opened(show_notes=False, needs_estimators=False) as (table, given):
        inferred = given.infer(table.sample, target=target, schema=given)
        notes = table.notes
        if inferred.task in ("multiclass", "regression"):
            from hetmix._analysis import with_chosen_task  # slow to import

            inferred = with_chosen_task(table.sample, inferred, given)
    if out is not None and in_place:
        inferred.save(out)
    elif out is not None:
        with outputs.drafts() as (draft,):
            inferred.save(draft)
    scales = scales_of(inferred)
    roles = roles_of(inferred)
    lines = [("column", "taken as", "why")]
    for name, reason in inferred.reasons.items():
        lines.append((name, ", ".join(filter(None, [scales.get(name), roles.get(name)])), reason))
    first, second = (min(max(len(line[i]) for line in lines), 40) for i in (0, 1))
    for name, scale, reason in lines:
        say(f"{name:{first}}  {scale:{second}}  {reason}")
    for note in notes:
        say(f"note: {note}")
