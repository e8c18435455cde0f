"""The report's sections on a clinical study: the arms, the effects, subgroups and survival."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.baseline_table import METHOD, BaselineTable, can_describe, without_repeats
from hetmix._analysis.describing import arms_of
from hetmix._analysis.trial_effects import Study, effects_section
from hetmix._analysis.trial_subgroups import subgroups_section
from hetmix._analysis.trial_survival import plain_values, survival_section
from hetmix._parse import match_levels
from hetmix._report import Listing, Note, Part, Section
from hetmix._schema import Schema
from hetmix._stats import unit_numbers
from hetmix._table import (
    MIN_PEOPLE,
    Column,
    Layout,
    Table,
    may_be_shown,
    people_by_code,
    rows_of,
    safe_parts,
)
from hetmix._utils import HetmixError, IntVector, Level, quote, stage, warn
from hetmix.trial import TrialModel, subgroup_levels

_FIGURES = ["effect", "low", "high", "p_value"]
_MAX_DESCRIBED = 60


def study_sections(
    layout: Layout, table: Table, target: Column | None, seed: int
) -> tuple[list[Section], dict[str, Any]]:
    """Those that the schema calls for, and "trial" and "survival" for `summary.json`."""
    schema, sections = replace(layout.schema, subgroups=_shown_subgroups(layout, table)), []
    figures: dict[str, Any] = {"trial": None, "survival": None}
    if schema.treatment is not None:
        try:
            if target is None:
                raise HetmixError("No target is named.")
            with stage("Estimating the effect"):
                study = _fitted(replace(layout, schema=schema), table, target, seed)
        except HetmixError as error:
            warn(f"The treatment's effect is not estimated. {error}")
        else:
            sections += [effects_section(study), *subgroups_section(study)]
            figures["trial"] = _figures(study.model)
    elif schema.subgroups and schema.event is None:
        warn("Subgroups compare a treatment's effect, but no treatment is named.")
    if schema.event is not None:
        section, figures["survival"] = survival_section(table, schema)
        sections += [] if sections else [section]
    return sections + _baseline_section(table, schema), figures


def _shown_subgroups(layout: Layout, table: Table) -> list[str]:
    names = list(layout.schema.subgroups)
    for column in (c for c in table.columns if c.name in names and c.has_levels):
        is_common = people_by_code(table, table[column.name], len(column.levels)) >= MIN_PEOPLE
        if (is_common & ~may_be_shown(table, column)).any():
            warn(f"{quote(column.name)} may name people, so the report shows no subgroups of it.")
            names.remove(column.name)
    return names


def _fitted(layout: Layout, table: Table, target: Column, seed: int) -> Study:
    schema = layout.schema
    y, event, task = table.outcome, None, "survival"
    if schema.event is None:
        y, event = _outcome(table, target, schema.positive_class)
        y = np.where(table.is_missing(target.name), np.nan, y)
        task = "regression" if event is None else "binary"
    # These 0 and 1 are neither the user's labels nor their codes for a missing value.
    own = replace(schema, target=None, event=None, task=task, positive_class=None, missing=())
    used = table.select([str(schema.treatment), *schema.baseline, *schema.subgroups])
    rows = rows_of(replace(layout, schema=own), replace(used, outcome=None))
    model = TrialModel(schema=own, random_state=seed).fit(rows, y)
    known = ~table.is_missing(target.name)
    arms = match_levels(
        next(c for c in table.columns if c.name == schema.treatment).levels, model.arms_
    )
    arms = np.where(
        known & (table[str(schema.treatment)] >= 0), arms[table[str(schema.treatment)]], -1
    )
    if (sizes := people_by_code(table, arms, len(model.arms_))).min() < MIN_PEOPLE:
        raise HetmixError(
            f"The arm {quote(model.arms_[sizes.argmin()])} has the outcomes of fewer than "
            f"{MIN_PEOPLE} people, which a report does not show. TrialModel gives the estimate."
        )
    _hold_back_subgroups(model, table.take(np.flatnonzero(arms >= 0)), arms[arms >= 0])
    return Study(model, schema, event)


def _hold_back_subgroups(model: TrialModel, table: Table, arms: IntVector) -> None:
    """A subgroup's outcome of too few people goes, with the difference that would give it away."""
    for column in (c for c in table.columns if c.name in model.schema_.subgroups):
        codes, labels = subgroup_levels(table, column, unit_numbers(table))
        codes = codes % len(labels)
        lines = [line for line in model._tables["subgroups"] if line["column"] == column.name]
        listed = {(line["arm"], line["level"]) for line in lines}
        is_shown = []
        for index, arm in enumerate(model.arms_):
            pairs = [arm] if index else model.arms_[1:]
            is_listed = np.array([any((a, label) in listed for a in pairs) for label in labels])
            is_shown.append(safe_parts(table, np.where(arms == index, codes, -1), is_listed))
        for line in lines:
            for ending, index in (("", model.arms_.index(line["arm"])), ("_control", 0)):
                if line[f"n{ending}"] and not is_shown[index][labels.index(line["level"])]:
                    outcome = f"{'mean' if 'mean' in line else 'events'}{ending}"
                    line |= dict.fromkeys((outcome, "estimate", "low", "high"), np.nan)


def _outcome(table: Table, target: Column, positive: Level | None) -> tuple[Any, Level | None]:
    """Numbers, or else 0 and 1 with the label of the event."""
    values, levels = table[target.name], target.levels
    seen = np.unique(values[~table.is_missing(target.name)])
    if not target.has_levels:
        if len(seen) > 1 or not np.isin(seen, (0, 1)).all():
            return values, None
        return values, 1
    if positive is not None:
        return values == (code := match_levels([positive], levels)[0]), levels[code]
    if len(seen) == 2 or len(levels) == 2:
        return values == (code := seen[1] if len(seen) == 2 else 1), levels[code]
    if len(seen) < 2:
        for event, other in ((1, 0), ("yes", "no")):
            if (name := str(levels[seen[0]]).casefold()) in (str(event), str(other)):
                return np.full(len(values), name == str(event)), event
        raise HetmixError(f"{quote(target.name)} does not vary.")
    if target.has_ranks and not any(isinstance(level, str) for level in levels):
        return np.array(levels, float)[values], None  # a score
    raise HetmixError(
        f"The target has {len(seen)} classes. Name the event of interest with --positive-class "
        "(in a schema: positive_class)."
    )


def _figures(model: TrialModel) -> dict[str, Any]:
    effects, measures = model.effects_.reset_index().to_dict("records"), model.measures_
    unadjusted = model.unadjusted_effects_[_FIGURES].to_dict("records")
    for line, plain in zip(effects, unadjusted, strict=True):
        own = measures[measures["arm"] == line["arm"]].drop_duplicates("measure", keep="last")
        for found in own[~own["measure"].str.endswith("difference")].itertuples():
            key = found.measure.replace(" ", "_")
            line |= {key: found.estimate, f"{key}_low": found.low, f"{key}_high": found.high}
        line |= {"adjusted_for": model.baseline_, "unadjusted": plain}

    def lines(frame: pd.DataFrame) -> list[dict[str, Any]]:
        return list(frame.reset_index(drop=frame.index.name is None).to_dict("records"))

    figures = {"treatment": model.schema_.treatment, "control": model.arms_[0], "effects": effects}
    tables = {
        "arms": model.outcomes_,
        "subgroups": model.subgroup_effects_,
        "bounds": model.bounds_,
    }
    figures |= {"horizon": model.horizon_} | {key: lines(own) for key, own in tables.items()}
    return dict(plain_values(figures))


def _baseline_section(table: Table, schema: Schema) -> list[Section]:
    """The columns that are known to be from before treatment come first."""
    try:
        arms, names = arms_of(table, schema)
    except HetmixError:  # what is wrong with the arms has been said
        return []
    named, roles = (*schema.baseline, *schema.subgroups), (schema.treatment, schema.target)
    columns = [c for c in table.columns if can_describe(c) and c.name not in roles]
    columns.sort(key=lambda column: column.name not in named)
    if len(names) < 2 or not columns or people_by_code(table, arms, len(names)).min() < MIN_PEOPLE:
        return []
    table = replace(table, columns=tuple(columns[:_MAX_DESCRIBED])).take(np.flatnonzero(arms >= 0))
    found = BaselineTable(table, arms[arms >= 0], names, schema.column_labels, is_shared=True)
    (values, shown), notes = found.frames(), found.notes()
    if len(columns) > _MAX_DESCRIBED:
        notes.append(f"These are the first {_MAX_DESCRIBED} columns. hetmix describe gives all.")
    if any(column.name not in named for column in columns):
        notes.append("A column from after assignment belongs under --post-treatment, not here.")
    parts: list[Part] = [Listing("baseline", values, without_repeats(shown)), Note(" ".join(notes))]
    return [Section("baseline", "Baseline characteristics", [], parts, [METHOD])]
