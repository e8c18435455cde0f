"""The main job: from a raw table to an embedding, clusters and a report."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from hetmix._analysis.census import take_census
from hetmix._analysis.columns import column_lines, column_warnings, columns_section
from hetmix._analysis.dependence import dependence_section, unlinked_columns
from hetmix._analysis.doubtful_codes import inferred_for_summary
from hetmix._analysis.result import Analysis
from hetmix._analysis.row_results import result_rows
from hetmix._analysis.screening import screened, with_target
from hetmix._analysis.segments import ClusterOptions, describe_segments, fit_clusters
from hetmix._analysis.supervised import find
from hetmix._io import OpenTable, Options, names_in, open_file
from hetmix._report import Report, Section
from hetmix._schema import Schema, as_schema, event_reading, left_out, with_roles
from hetmix._stream import Whole
from hetmix._table import MIN_PEOPLE, Layout, fit_rows, with_people
from hetmix._utils import (
    HetmixError,
    Level,
    collected_warnings,
    count,
    seed_from,
    sending_notes,
    stage,
    warn,
)
from hetmix.cluster import NO_CLUSTERS, EmbeddingClustering

Columns: TypeAlias = str | Sequence[str] | None


def analyze(
    data: Any,
    *,
    target: str | None = None,
    event: str | None = None,
    schema: Any = None,
    group: str | None = None,
    id: str | None = None,
    weight: str | None = None,
    treatment: str | None = None,
    control: Level | None = None,
    positive_class: Level | None = None,
    baseline: Columns = None,
    subgroups: Columns = None,
    horizon: float | None = None,
    post_treatment: Columns = None,
    ignore: Columns = None,
    models: Mapping[str, str] | None = None,
    describe: Columns = None,
    keep: Columns = None,
    n_clusters: int | str = "auto",
    min_clusters: int = 2,
    column_weights: Mapping[str, float] | None = None,
    random_state: int | None = 0,
) -> Analysis:
    """Work out each column's scale, embed and cluster the rows, and select columns.

    Parameters
    ----------
    data : table or path
        A pandas, polars or Arrow table, an array, or a file or folder for `read_table`. A large
        CSV or Parquet file is read in batches, and the report then describes a sample.
    target : str, optional
        A column to hold out of the embedding, compare with the clusters, and predict.
        Columns that give it away are left out.
    event : str, optional
        Whether follow-up ended in the event. It makes the target a censored time.
    schema : Schema, dict or path, optional
        Columns that it does not name are inferred. The keywords below override it.
    group : str, optional
        The person or unit whose rows belong together. By default it is found from the data.
    id, weight : str, optional
        The identifier, which is copied to `rows`, and the row weights.
    treatment : str, optional
        A trial's arm, whose effect on the target is estimated.
    control, positive_class : label, optional
        The reference arm, and the target's event of interest.
    baseline : list of str, optional
        Columns that were measured before treatment. The effect is adjusted for these alone.
    subgroups : list of str, optional
        Columns, measured before treatment, within whose levels the effect is shown.
    horizon : float, optional
        For a censored time, the time up to which the arms' means are compared.
    post_treatment, ignore : list of str, optional
        Columns to leave out.
    describe : list of str, optional
        Columns that are shown in the clusters' profiles, and shape nothing.
    keep : list of str, optional
        Columns that no guess may leave out.
    models : dict of str to str, optional
        A pretrained model's name or folder for some columns of text or images. Images need one.
    n_clusters : int or "auto", default "auto"
        The number of clusters. "auto" takes the natural ones or, if there are none, cuts the rows
        into three to five segments.
    min_clusters : int, default 2
        The least number of clusters that "auto" takes.
    column_weights : dict of str to float, optional
        How much a column or a vector counts in the clusters; 1 if not named.
    random_state : int, default 0
        The seed of every sample, start and fold.

    Returns
    -------
    Analysis

    See Also
    --------
    Analysis : What it returns.
    EmbeddingClustering, StructureSelector, TrialModel : Its parts, with more settings.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> kg = np.random.default_rng(0).normal([4, 30], [1, 4], size=(40, 2)).ravel()
    >>> analyze(pd.DataFrame({"kg": kg, "pet": ["cat", "dog"] * 40})).summary["cluster_sizes"]
    [40, 40]
    """
    roles = {
        "describe": describe,
        "event": event,
        "subgroups": subgroups,
        "group": group,
        "id": id,
        "weight": weight,
        "treatment": treatment,
    }
    labels = {"control": control, "positive_class": positive_class, "horizon": horizon}
    lists = {"baseline": baseline, "post_treatment": post_treatment, "ignore": ignore, "keep": keep}
    given = with_roles(as_schema(schema), {**roles, **labels, **lists, "models": models})
    if isinstance(data, str | os.PathLike):
        table = open_file(data, Options(), names_in(given), lambda names: given)[0]
    else:
        table = OpenTable.in_memory(data)
    options = ClusterOptions(n_clusters, min_clusters, column_weights, random_state)
    analysis = analyze_opened(table, target, given, options)
    source = data if isinstance(data, str | os.PathLike) else table.sample.origin.get("path")
    return replace(analysis, _source=_absolute(source), _schema_file=_absolute(schema))


def _absolute(path: Any) -> Path | None:
    return Path(path).expanduser().absolute() if isinstance(path, str | os.PathLike) else None


def analyze_opened(
    table: OpenTable, target: str | None, given: Schema, options: ClusterOptions
) -> Analysis:
    notes = list(table.notes)
    with collected_warnings() as cautions, sending_notes(notes.append):
        schema = inferred_for_summary(table.sample, given, target)
        if table.n_rows < 2:
            raise HetmixError(
                f"{table.sample.title} has only one row, and clustering needs several."
            )
        schema = screened(table.sample, schema)
        rows = fit_rows(table.frames, schema)
        schema = replace(schema, missing=rows.layout.schema.missing)  # a sample may lack a code
        model = fit_clusters(rows, table.frames, schema, options)
        sections, figures, predictor = _describe(table, rows.layout, schema, model, cautions, notes)
    summary = {
        "n_rows": table.n_rows,
        "features": model._layout.features,
        "group": schema.group,
        "left_out": left_out(schema),
        **figures,
        "notes": list(dict.fromkeys(notes)),
        "warnings": cautions,
    }
    title = str(table.sample.origin.get("source", "Table"))
    unsaid = [text for text in cautions if not text.startswith(NO_CLUSTERS)]  # that is a finding
    report = Report(title, sections, unsaid, _subtitle(summary), _footer(model.random_state))
    results = result_rows(model, table.frames)
    if not table.is_batched:  # the user may change the table afterwards
        lines = pd.concat(results.each(), ignore_index=True)
        results = Whole(lines if table.index is None else lines.set_axis(table.index))
    return Analysis(copy.deepcopy(summary), schema, model, predictor, results, report)


def _describe(
    opened: OpenTable,
    layout: Layout,
    schema: Schema,
    model: EmbeddingClustering,
    cautions: list[str],
    notes: list[str],
) -> tuple[list[Section], dict[str, Any], Any]:
    """The sections in the order of the user's question, their figures, and the predictor."""
    seed = seed_from(model.random_state)
    with stage("Describing the clusters"):
        census, frame = take_census(opened, model, schema, seed)
        table = with_people(with_target(frame, schema).tables.whole(), schema.group)
        n_missing = dict(zip(frame.names, census.n_missing.tolist(), strict=True))
        columns = column_lines(n_missing, schema, table)
        segments = describe_segments(model, census, frame, table)
    outcome = next((column for column in table.columns if column.name == schema.target), None)
    for message in column_warnings(columns, opened.n_rows):
        warn(message)
    n_cautions, found = len(cautions), find(layout, table, outcome, seed)
    if len(cautions) > n_cautions and frame.n_rows < opened.n_rows:
        warn(f"Warnings on the target or the treatment count a sample of {frame.n_rows:,} rows.")
    if outcome is None:
        sections = [*segments.sections, *found.sections]
    else:
        sections = [*found.sections, *segments.sections]
    if any(line.use == "feature" for line in columns):
        sections.append(dependence_section(segments.graph))
    sections.append(columns_section(columns, schema, list(dict.fromkeys(notes))))
    if schema.event is not None and (reading := event_reading(frame[schema.event], schema)):
        sections[0] = replace(sections[0], findings=[reading, *sections[0].findings])
    read = {
        "n_sampled": frame.n_rows if frame.n_rows < opened.n_rows else None,
        "n_columns": len(columns),
        "scales": {line.name: line.scale for line in columns},
        "reasons": {line.name: line.reason for line in columns},
        "n_missing": {line.name: line.n_missing for line in columns},
        "unlinked": unlinked_columns(segments.graph),
    }
    return sections, read | segments.figures | found.figures, found.predictor


def _subtitle(summary: Mapping[str, Any]) -> str:
    size = f"{count(summary['n_rows'], 'row')} and {count(summary['n_columns'], 'column')}."
    if summary["n_sampled"] is None:
        return size
    return (
        f"{size} The graph, the clusters, their sizes and the counts of missing values come from "
        f"all rows, and every other figure from a random sample of {summary['n_sampled']:,}."
    )


def _footer(seed: Any) -> str:
    return (f"The seed is {seed}. " if isinstance(seed, int) else "") + (
        f"This page holds no identifiers or free text. Levels that fewer than {MIN_PEOPLE} people "
        "share are pooled, and clusters that small are not described."
    )
