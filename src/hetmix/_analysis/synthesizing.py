"""Draw a synthetic table from a file, and say how far to trust it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from hetmix._io import write_tables
from hetmix._parse import Frame, as_frame
from hetmix._persist import write_model
from hetmix._report import synthesis_report
from hetmix._table import Table, layout_of, training_table, with_people
from hetmix._utils import (
    HetmixError,
    IntVector,
    Outputs,
    collected_warnings,
    count,
    silenced,
    stage,
)
from hetmix.impute import (
    N_NEAREST,
    N_TEACHING,
    SynthesisQuality,
    broken_rules,
    people_holdout,
    synthesis_quality,
)

# Up to this many rows, the check has a fit of its own on half of them, and the table comes from a
# fit on all. A larger table can spare the held-out rows, so one fit serves both.
_MAX_REFITTED_ROWS = 5000
_MAX_HELD_OUT_ROWS = 4000
_MIN_ROWS = 40
# The most rules that are printed. The page has them all.
_MAX_RULES = 12


@dataclass(frozen=True)
class Synthesis:
    """A fitted `model`, the `real` and the `drawn` rows as it reads them, and their `quality`.

    The `given` columns were held fixed. If it `is_refitted`, the quality is that of a second fit.
    """

    model: Any
    real: Table
    drawn: Table
    given: list[str]
    quality: SynthesisQuality
    is_refitted: bool


def synthesize_and_write(
    model: Any, frame: Frame, n_rows: int, given: Mapping[str, Any] | None, outputs: Outputs
) -> list[str]:
    """Write the table, the page and any model, in that order, and give the findings."""
    if frame.n_rows < _MIN_ROWS:
        raise HetmixError(
            f"{frame.title} has {count(frame.n_rows, 'row')}. Drawing a table and checking it on "
            f"held-out rows takes at least {_MIN_ROWS}."
        )
    is_refitted = frame.n_rows <= _MAX_REFITTED_ROWS
    n_held_out = frame.n_rows // 2 if is_refitted else min(frame.n_rows // 5, _MAX_HELD_OUT_ROWS)
    halves = people_holdout(model, frame, n_held_out)
    if model.schema.group is not None:
        halves = _by_person(halves, frame, model.schema.group)
    training, held_out = map(frame.take, halves)
    with collected_warnings() as warnings:
        with stage("Fitting"):
            model.fit(frame if is_refitted else training)
        with stage("Drawing"):
            synthetic = model.sample(n_rows, given, avoid=frame)
    with stage("Checking on held-out rows"), silenced():
        quality = _quality(clone(model).fit(training) if is_refitted else model, training, held_out)
        layout = layout_of(model).select([n for n in model.features_ if n not in model.withheld_])
        real = with_people(training_table(layout, frame), model.schema_.group)
        drawn = training_table(layout, as_frame(synthetic))
        if is_refitted:  # the rules are checked on the rows that are written
            quality = replace(quality, broken_rules=broken_rules(real, drawn, model.schema_))

    result = Synthesis(model, real, drawn, list(given or ()), quality, is_refitted)
    report = synthesis_report(result, frame.title, list(warnings))
    html = report.html()
    with stage("Writing"), outputs.drafts() as (rows, page, *saved):
        write_tables([synthetic], rows, outputs.paths[0].suffix)
        page.write_text(html, "utf-8")
        for draft in saved:
            write_model(model, draft)
    return [*report.sections[0].findings, *(f"Rule: {rule}." for rule in model.rules_[:_MAX_RULES])]


def _by_person(
    halves: tuple[IntVector, IntVector], frame: Frame, group: str
) -> tuple[IntVector, IntVector]:
    """The same rows, with each person's together and in the table's order."""
    people = frame[group].labels().codes
    training, held_out = (
        rows[np.lexsort((rows, pd.factorize(people[rows])[0]))] for rows in halves
    )
    return training, held_out


def _quality(model: Any, training: Frame, held_out: Frame) -> SynthesisQuality:
    seed = model.random_state
    n_rows = max(min(training.n_rows, N_TEACHING), held_out.n_rows, N_NEAREST)
    withheld = [name for name in model.withheld_ if name != model.schema_.group]
    drawn = model.sample(n_rows, random_state=seed + 1).drop(columns=withheld)
    target = model.schema.target
    return synthesis_quality(
        drawn, training, held_out, target=target, schema=model.schema_, random_state=seed
    )
