"""The one filter between the stages and the report: no figure rests on fewer than five people.

`disclose` gives a result back without such figures, and without those from which they would follow
by subtraction. How people are counted is in `_table/people.py`. A result that has no rule here must
give each line of its frames an `n_people`.
"""

from dataclasses import fields, replace
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from hetmix._analysis.drivers import Breakdown, Drivers
from hetmix._analysis.job import Job
from hetmix._analysis.paper_tables.baseline import (
    Baseline,
    Characteristic,
    LevelTotals,
    NumberFigures,
)
from hetmix._analysis.stages.clusters import Clusters, TargetByCluster
from hetmix._analysis.stages.columns import ColumnSummaries, ColumnSummary
from hetmix._analysis.stages.graph import Dependence
from hetmix._analysis.stages.prediction import Prediction
from hetmix._analysis.stages.selection import Selection
from hetmix._analysis.stages.survival import SurvivalCurves, SurvivalSummary
from hetmix._analysis.stages.treatment import Treatment
from hetmix._checks import Finding
from hetmix._schema import Tags, may_be_personal, personal_labels
from hetmix._space import common_tags
from hetmix._stats import calibration_groups, calibration_table
from hetmix._table import (
    MIN_PEOPLE,
    Column,
    Study,
    Table,
    commonest_levels,
    inner_range,
    may_be_counted,
    may_be_shown,
    may_be_summarised,
    n_people,
    people_by_code,
    pool_columns,
    pooled_labels,
    safe_parts,
    shortened,
)
from hetmix._utils import BoolArray, IntVector
from hetmix.cluster import EmbeddingClustering
from hetmix.plot import as_numbers
from hetmix.trial import subgroup_levels

# The most levels that a table of the report names: of a target, and in a column's summary.
_MAX_CLASSES = 10
_MAX_SUMMARISED = 5
# More than any profile or summary holds.
_MAX_TAGS = 64


@singledispatch
def disclose(result: Any, job: Job) -> Any:
    """The result as it may be shared, or None if nothing of it may."""
    frames = {}
    for field in fields(result):
        frame = getattr(result, field.name)
        if isinstance(frame, pd.DataFrame):
            if "n_people" not in frame:
                raise TypeError(f"{type(result).__name__}.{field.name} needs a column n_people.")
            frames[field.name] = _lines_of_enough_people(frame)
    return replace(result, **frames)


def _lines_of_enough_people(frame: pd.DataFrame) -> pd.DataFrame:
    """If the dropped lines have too few people together, the smallest other line goes too."""
    sizes = frame["n_people"].to_numpy()
    is_shown = sizes >= MIN_PEOPLE
    if is_shown.any() and 0 < sizes[~is_shown].sum() < MIN_PEOPLE:
        is_shown[np.where(is_shown, sizes, np.inf).argmin()] = False
    return frame[is_shown]


@disclose.register
def _of_columns_alone(result: Dependence | Selection, job: Job) -> Any:
    """These tell of whole columns, and of no value or row."""
    return result


def _are_enough(table: Table, *masks: Any) -> bool:
    """Whether each mask, or each set of weights, covers enough people."""
    return all(n_people(table, rows) >= MIN_PEOPLE for rows in masks)


def _named_levels(table: Table, column: Column, most: int) -> IntVector:
    codes = table[column.name]
    sizes = np.bincount(codes[codes >= 0], minlength=len(column.levels))
    return commonest_levels(sizes, may_be_counted(table, column), most)


def _named_tags(table: Table, name: str) -> list[str]:
    """The tags that enough people have and either enough lack or none do, and that name no one."""
    tags, ticks = common_tags(table, name, _MAX_TAGS)
    if not tags or personal_labels(name, tags):
        return []
    is_known = (table.row_weights() > 0) & ~table.is_missing(name)
    return [
        tag
        for tag, has_tag in zip(tags, ticks.T != 0, strict=True)
        if _are_enough(table, is_known & has_tag)
        and not 0 < n_people(table, is_known & ~has_tag) < MIN_PEOPLE
        and not may_be_personal(tag)
    ]


@disclose.register
def _columns(result: ColumnSummaries, job: Job) -> ColumnSummaries:
    return replace(result, columns=[_column(line, job.study.table) for line in result.columns])


def _column(line: ColumnSummary, table: Table) -> ColumnSummary:
    if line.column is None:
        return line
    weights = table.row_weights() * ~table.is_missing(line.name)
    nothing = replace(line, quartiles=None, shares=None)
    if not _are_enough(table, weights):
        return nothing
    if line.shares is None:
        # Among so few, a quartile may be the one odd value.
        is_few = n_people(table, weights) < 4 * MIN_PEOPLE
        return (
            nothing if is_few and not may_be_summarised(table, table[line.name], weights) else line
        )
    if line.column.has_items:
        is_named = line.shares.index.isin(_named_tags(table, line.name))
        return replace(line, shares=line.shares[is_named])
    most = _MAX_SUMMARISED if line.n_levels <= _MAX_SUMMARISED else 3
    named = _named_levels(table, line.column, most)
    return replace(line, shares=line.shares.iloc[named].rename(shortened))


@disclose.register
def _clusters(result: Clusters, job: Job) -> Clusters:
    table = job.study.table
    labels = result.census.labels
    by_cluster = result.by_cluster
    if isinstance(by_cluster, SurvivalCurves):
        by_cluster = _curves(by_cluster)
    elif by_cluster is not None and result.target is not None:
        by_cluster = _target_by_cluster(by_cluster, table, result.target, labels)
    mapped = result.mapped if job.study.n_people() >= MIN_PEOPLE else None
    model = _with_shareable_profiles(result.model, table, labels)
    return replace(result, model=model, by_cluster=by_cluster, mapped=mapped)


def _with_shareable_profiles(
    model: EmbeddingClustering, table: Table, labels: IntVector
) -> EmbeddingClustering:
    k = model.n_clusters_
    group = model.schema_.group
    is_described = safe_parts(table, labels, np.ones(k, bool))
    clusters: dict[str, list[int]] = {} if group is None else {group: []}
    names: dict[str, list[Any]] = {}
    for column in table.columns:
        is_missing = table.is_missing(column.name)
        if column.doubtful:  # a profile counts such numbers with the blanks
            is_missing = np.isnan(table.ordinary_cells(column))
        names[column.name] = [None] * _are_enough(table, is_missing)
        if column.has_levels:
            codes = np.flatnonzero(may_be_counted(table, column))
            names[column.name] += [column.levels[code] for code in codes]
        elif isinstance(column.kind, Tags):
            names[column.name] += _named_tags(table, column.name)
        elif column.has_numbers and column.name != group:
            values = table.ordinary_cells(column)
            has_mean = np.array([may_be_summarised(table, values, labels == c) for c in range(k)])
            has_mean &= may_be_summarised(table, values, ~is_missing) & is_described
            has_mean = safe_parts(table, np.where(is_missing, -1, labels), has_mean)
            # A cluster without a value has no mean to hide, and its blanks set it apart.
            is_blank = is_described & (np.bincount(labels[~is_missing], minlength=k) == 0)
            clusters[column.name] = np.flatnonzero(has_mean | is_blank).tolist()
    return model.with_limited_profiles(np.flatnonzero(is_described).tolist(), clusters, names)


def _target_by_cluster(
    result: TargetByCluster, table: Table, target: Column, labels: IntVector
) -> TargetByCluster:
    weights = table.row_weights() * ~table.is_missing(target.name)
    parts = [*(weights * (labels == label) for label in range(len(result.sizes) - 1)), weights]
    is_shown = np.array([_are_enough(table, rows) for rows in parts])
    figures = result.figures
    if target.has_levels:
        named = _named_levels(table, target, _MAX_CLASSES)
        shares = pool_columns(figures.to_numpy(), named)
        figures = pd.DataFrame(shares, columns=pooled_labels(target.levels, named))
        figures = figures if shares[-1, -1] else figures.iloc[:, :-1]
    else:
        is_shown &= [may_be_summarised(table, table[target.name], rows) for rows in parts]
    is_shown[:-1] = safe_parts(table, np.where(weights > 0, labels, -1), is_shown[:-1])
    return replace(result, figures=figures.mul(np.where(is_shown, 1, np.nan), axis=0))


@disclose.register
def _survival(result: SurvivalSummary, job: Job) -> SurvivalSummary:
    shown = _impersonal_subgroups(list(result.subgroups), job)
    subgroups = {name: _curves(result.subgroups[name]) for name in shown}
    return replace(result, overall=_curves(result.overall), subgroups=subgroups)


def _curves(result: SurvivalCurves) -> SurvivalCurves:
    is_shown = safe_parts(result.study.table, result.codes, np.ones(len(result.names), bool))
    shown = [name for name, is_kept in zip(result.names, is_shown, strict=True) if is_kept]
    return replace(result, curves=result.curves[result.curves["group"].isin(shown)])


def _impersonal_subgroups(names: list[str], job: Job) -> list[str]:
    """Those of the columns in which no level that a subgroup would show may name a person."""
    table = job.study.table
    shown = []
    for column in map(table.column, names):
        if column.has_levels:
            is_common = people_by_code(table, table[column.name], len(column.levels)) >= MIN_PEOPLE
            if (is_common & ~may_be_shown(table, column)).any():
                job.warn(Finding("personal subgroups", (column.name,)))
                continue
        shown.append(column.name)
    return shown


@disclose.register
def _treatment(result: Treatment, job: Job) -> Treatment | None:
    study = result.study
    assert study.arms is not None
    sizes = people_by_code(study.table, study.arms.codes, len(result.arms))
    if sizes.min() < MIN_PEOPLE:
        figures = {"arm": result.arms[sizes.argmin()], "minimum": MIN_PEOPLE}
        job.warn(Finding("small arm", figures=figures))
        return None
    # Neither visits nor outcomes are parts of a total, so nothing follows by subtraction.
    visits, several = (
        lines[lines["n_people"] >= MIN_PEOPLE] if len(lines) else lines
        for lines in (result.visits, result.several)
    )
    subgroups = _subgroups(result, study.arms.codes, job)
    tables = {"visits": visits, "subgroups": subgroups, "levels": _outcome_levels(result)}
    return replace(
        result,
        model=result.model and result.model.with_limited_tables(**tables),
        visits=visits,
        several=several if len(several) > len(result.arms) - 1 else several[:0],
        subgroups=subgroups,
        levels=tables["levels"],
        overlap=_overlap(result),
    )


def _subgroups(result: Treatment, arms: IntVector, job: Job) -> pd.DataFrame:
    if result.subgroups.empty:
        return result.subgroups
    names = _impersonal_subgroups(list(result.subgroups["column"].unique()), job)
    lines: list[Any] = result.subgroups[result.subgroups["column"].isin(names)].to_dict("records")
    for name in names:
        of_column = [line for line in lines if line["column"] == name]
        _blank_small_subgroups(of_column, result.study, arms, result.arms)
    return pd.DataFrame(lines)


def _outcome_levels(result: Treatment) -> pd.DataFrame:
    lines = result.levels
    if lines.empty:
        return lines
    scores = lines["score"].unique()
    codes = np.searchsorted(scores, result.study.outcome.values)
    is_shown = safe_parts(result.study.table, codes, np.ones(len(scores), bool))
    return lines[lines["score"].isin(scores[is_shown])]


def _overlap(result: Treatment) -> pd.DataFrame:
    """The bins of enough people, where a bin's people are its rows over the rows of a person."""
    bins = result.overlap
    if bins.empty:
        return bins
    people_per_row = result.study.n_people() / result.study.n_rows
    bins = bins.assign(n_people=((bins["n"] + bins["n_control"]) * people_per_row).astype(int))
    return pd.concat(
        _lines_of_enough_people(of_arm) for _, of_arm in bins.groupby("arm", sort=False)
    )


def _blank_small_subgroups(
    lines: list[dict[str, Any]], study: Study, arms: IntVector, labels: list[Any]
) -> None:
    """In one column's lines, blank each outcome of too few people, and the effect beside it."""
    table = study.table
    codes, levels = subgroup_levels(table, table.column(lines[0]["column"]), study.units)
    codes = codes % len(levels)  # a missing value is the last level
    is_shown = []
    for index, arm in enumerate(labels):
        listed = {line["level"] for line in lines if index == 0 or line["arm"] == arm}
        is_listed = np.array([level in listed for level in levels])
        is_shown.append(safe_parts(table, np.where(arms == index, codes, -1), is_listed))
    for line in lines:
        outcome = "mean" if "mean" in line else "events"
        for ending, index in (("", labels.index(line["arm"])), ("_control", 0)):
            if line[f"n{ending}"] and not is_shown[index][levels.index(line["level"])]:
                line |= dict.fromkeys((outcome + ending, "estimate", "low", "high"), np.nan)


@disclose.register
def _baseline(result: Baseline, job: Job) -> Baseline | None:
    if not _are_enough(result.table, *result.parts.values()):
        return None
    characteristics = [_characteristic(line, result) for line in result.characteristics]
    return replace(result, characteristics=characteristics)


def _characteristic(line: Characteristic, baseline: Baseline) -> Characteristic:
    """The last part is the total, which would give a hidden part away."""
    table = baseline.table
    column = line.column
    parts = [rows & ~table.is_missing(column.name) for rows in baseline.parts.values()]
    sizes = np.array([n_people(table, rows) for rows in parts])
    is_hidden = np.zeros(len(parts), bool)
    if ((sizes > 0) & (sizes < MIN_PEOPLE)).any():
        is_hidden = np.append(sizes[:-1] < MIN_PEOPLE, True)
    tags = _named_tags(table, column.name) if column.has_items else []
    blocks: list[LevelTotals | NumberFigures] = []
    for block in line.blocks:
        if isinstance(block, NumberFigures):
            is_shown = np.array(
                [may_be_summarised(table, table[column.name], rows) for rows in parts]
            )
            is_shown[-1] &= (is_shown | (sizes == 0)).all()
            figures = np.where(is_shown[:, None], block.figures, np.nan)
            blocks.append(replace(block, figures=figures))
        elif column.has_levels:
            blocks.append(block.pooled(may_be_counted(table, column)).without(is_hidden))
        elif not column.has_items or block.names[0] in tags:
            blocks.append(block.without(is_hidden))
    return replace(line, blocks=blocks)


@disclose.register
def _prediction(result: Prediction, job: Job) -> Prediction:
    table = result.study.table
    columns = {c.name: c for c in table.columns if not c.has_items and c.name != job.schema.group}
    effects: dict[str, pd.DataFrame] = {}
    for name, frame in result.effects.items():
        inputs = frame.attrs["columns"] or (name,)
        if all(column in columns for column in inputs):
            shown = _effect(frame, table, [columns[column] for column in inputs])
            effects |= {} if shown is None else {name: shown}
    return replace(
        result,
        effects=effects,
        drivers=None if result.drivers is None else _drivers(result.drivers, job),
        top_tenth=None if result.top_tenth is None else _lines_of_enough_people(result.top_tenth),
        calibration=None if result.calibration is None else _calibration(result),
        thresholds=None if result.thresholds is None else _thresholds(result.thresholds, result),
    )


@disclose.register
def _drivers(result: Drivers, job: Job) -> Drivers:
    study = result.study
    table = study.table
    labels = list(result.gauge.labels)
    is_personal = personal_labels(str(job.schema.target), labels) or any(
        map(may_be_personal, labels)
    )
    is_few = study.outcome.is_numeric and not may_be_summarised(
        table, study.outcome.values, study.weights
    )
    if is_few or (is_personal and len(labels) > 1):
        unnamed: dict[str, list[Breakdown]] = {name: [] for name in result.breakdowns}
        return replace(result, overall=result.overall * np.nan, breakdowns=unnamed, responses={})
    breakdowns = {
        name: [_breakdown(one, study) for one in of_name if name != job.schema.group]
        for name, of_name in result.breakdowns.items()
    }
    responses = {}
    for name, frame in result.responses.items():
        inputs = frame.attrs["columns"] or (name,)
        shown = _effect(frame, table, list(map(table.column, inputs)))
        if shown is not None and job.schema.group not in inputs:
            if "n_people" in shown:
                is_shared = shown["n_people"] >= MIN_PEOPLE
                shown = shown.assign(share=shown["share"].where(is_shared)).drop(columns="n_people")
            responses[name] = shown
    return replace(result, breakdowns=breakdowns, responses=responses)


def _breakdown(result: Breakdown, study: Study) -> Breakdown:
    """Only the parts of enough people, whose level may be named or whose bounds are no extremes."""
    table = study.table
    column = result.column
    parts = result.parts
    if column.has_levels:
        named = np.flatnonzero(may_be_counted(table, column))
        is_wanted = parts["level"].isna() | parts["level"].isin(named)
    elif _are_enough(table, ~table.is_missing(column.name)):
        is_wanted = pd.Series(True, parts.index)
        cells = table.ordinary_cells(column)
        for bound in parts["up_to"][np.isfinite(parts["up_to"])].tolist():
            if not _are_enough(table, cells <= bound, cells > bound):
                is_wanted &= (parts["above"] != bound) & (parts["up_to"] != bound)
    else:
        is_wanted = pd.Series(False, parts.index)
    if study.outcome.is_numeric:
        y = study.outcome.values
        has_mean = [may_be_summarised(table, y, result.codes == code) for code in parts.index]
        is_wanted &= np.array(has_mean, bool)
    # The rows of no part are a last one, which is hidden.
    codes = np.where(result.codes < 0, len(parts), result.codes)
    is_shown = safe_parts(table, codes, np.append(is_wanted, False))
    return replace(result, parts=parts[is_shown[:-1]])


def _effect(frame: pd.DataFrame, table: Table, columns: list[Column]) -> pd.DataFrame | None:
    """An effect without rare levels or the extremes of a number, or None if little is left."""
    for key, column in zip(frame.columns, columns, strict=False):
        values = frame[key]
        is_missing = table.is_missing(column.name)
        if column.has_levels:
            allowed = np.array(column.levels, object)[may_be_counted(table, column)]
            is_shown = values.isin(list(map(str, allowed))).to_numpy()
        elif _are_enough(table, ~np.isnan(table.ordinary_cells(column))):
            is_shown = _are_inner(values, table, column)
        else:
            return None
        if values[is_shown].nunique() < 2 - column.has_levels:
            return None
        frame = frame[is_shown | (values.isna() & _are_enough(table, is_missing))]
    return frame if frame.filter(regex="^effect").to_numpy().any() else None


def _are_inner(values: pd.Series, table: Table, column: Column) -> BoolArray:
    """Which values have enough people, and a two-hundredth of the rows, on either side.

    A doubtful code is on no side, and needs enough people of its own.
    """
    cells = table.ordinary_cells(column)
    low, high = inner_range(table, cells)
    ordered = np.sort(cells[~np.isnan(cells)])
    depth = len(ordered) // 200
    slack = 1e-3 * column.is_date  # dates come back rounded to a millisecond
    numbers = as_numbers(values)
    is_above_low = numbers >= max(low, ordered[depth]) - slack
    is_inner = is_above_low & (numbers <= min(high, ordered[-1 - depth]) + slack)
    codes = [code for code in column.doubtful if _are_enough(table, table[column.name] == code)]
    return np.asarray(is_inner | np.isin(numbers, codes))


def _calibration(result: Prediction) -> pd.DataFrame:
    """The calibration table in so few groups that each has enough people."""
    study, predicted = result.held_out()
    groups = calibration_groups(predicted)
    while len(groups) > 1 and min(study.take(rows).n_people() for rows in groups) < MIN_PEOPLE:
        groups = calibration_groups(predicted, len(groups) - 1)
    return calibration_table(predicted, study.outcome.values, study.weights, len(groups))


def _thresholds(lines: pd.DataFrame, result: Prediction) -> pd.DataFrame:
    """The difference between two lines tells of the rows between them, so those count too."""
    study, predicted = result.held_out()
    risks = predicted[:, 1]
    kept = [0.0]
    for threshold in lines["threshold"]:
        is_between = (kept[-1] <= risks) & (risks < threshold)
        if _are_enough(study.table, risks >= threshold, is_between):
            kept.append(threshold)
    return lines[lines["threshold"].isin(kept)]
