"""The main job: from a raw table to an embedding, clusters and a report."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hetmix._analysis.census import take_census
from hetmix._analysis.columns import column_lines, column_warnings, columns_section
from hetmix._analysis.contrasts import cluster_contrasts
from hetmix._analysis.dependence import dependence_section, unlinked_columns
from hetmix._analysis.privacy import MIN_PEOPLE, has_enough_people
from hetmix._analysis.result import Analysis
from hetmix._analysis.row_results import result_rows
from hetmix._analysis.screening import screened, with_target
from hetmix._analysis.supervised import find
from hetmix._analysis.target import compare_target
from hetmix._analysis.views import map_view
from hetmix._io import OpenTable, Options, names_in, open_file
from hetmix._report import ClusterView, Report
from hetmix._schema import Schema, as_schema, left_out, with_roles
from hetmix._stream import Whole
from hetmix._table import Layout, fit_rows
from hetmix._utils import (
    HetmixError,
    Level,
    collected_warnings,
    count,
    seed_from,
    sending_notes,
    silenced,
    stage,
    warn,
)
from hetmix.cluster import EmbeddingClustering

Columns: TypeAlias = str | Sequence[str] | None

_UNSTABLE = 0.6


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
    post_treatment: Columns = None,
    ignore: Columns = None,
    keep: Columns = None,
    n_clusters: int | str = "auto",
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
    post_treatment, ignore : list of str, optional
        Columns to leave out.
    keep : list of str, optional
        Columns that no guess may leave out.
    n_clusters : int or "auto", default "auto"
        The number of clusters. "auto" takes the one with the highest silhouette.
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
        "event": event,
        "subgroups": subgroups,
        "group": group,
        "id": id,
        "weight": weight,
        "treatment": treatment,
    }
    labels = {"control": control, "positive_class": positive_class}
    lists = {"baseline": baseline, "post_treatment": post_treatment, "ignore": ignore, "keep": keep}
    given = with_roles(as_schema(schema), {**roles, **labels, **lists})
    if isinstance(data, str | os.PathLike):
        table = open_file(data, Options(), names_in(given), lambda names: given)[0]
    else:
        table = OpenTable.in_memory(data)
    analysis = analyze_opened(table, target, given, n_clusters, random_state)
    source = data if isinstance(data, str | os.PathLike) else table.sample.origin.get("path")
    return replace(analysis, _source=_absolute(source), _schema_file=_absolute(schema))


def _absolute(path: Any) -> Path | None:
    return Path(path).expanduser().absolute() if isinstance(path, str | os.PathLike) else None


def analyze_opened(
    table: OpenTable, target: str | None, given: Schema, n_clusters: int | str, random_state: Any
) -> Analysis:
    notes = list(table.notes)
    with collected_warnings() as cautions, sending_notes(notes.append):
        schema = Schema.infer(table.sample, target=target, schema=given)
        if table.n_rows < 2:
            raise HetmixError(
                f"{table.sample.title} has only one row, and clustering needs several."
            )
        schema = screened(table.sample, schema)
        rows = fit_rows(table.frames, schema)
        schema = replace(schema, missing=rows.layout.schema.missing)  # a sample may lack a code
        is_empty = rows.layout.features == [schema.treatment]
        model = EmbeddingClustering(
            1 if is_empty else n_clusters, schema=schema, random_state=random_state
        )
        with silenced() if is_empty else nullcontext():
            model.fit(rows)
        with stage("Describing the clusters"):
            report, figures = _describe(table, rows.layout, schema, model, cautions, notes)
    results = result_rows(model, table.frames)
    if not table.is_batched:  # the user may change the table afterwards
        lines = pd.concat(results.each(), ignore_index=True)
        results = Whole(lines if table.index is None else lines.set_axis(table.index))
    return Analysis(_summary(report, schema, model, figures), schema, model, results, report)


def _describe(
    opened: OpenTable,
    layout: Layout,
    schema: Schema,
    model: EmbeddingClustering,
    cautions: list[str],
    notes: list[str],
) -> tuple[Report, dict[str, Any]]:
    seed = seed_from(model.random_state)
    census, frame = take_census(opened, model, schema, seed)
    table, embedding = with_target(frame, schema).tables.whole(), model.embedding_
    rows = model._results(model._read(frame))
    labels = rows["cluster"].to_numpy()
    k, graph = model.n_clusters_, embedding.graph_  # type: ignore[attr-defined]
    space = graph._space
    n_missing = dict(zip(frame.names, census.n_missing.tolist(), strict=True))
    columns = column_lines(n_missing, schema, table)
    described = set(model._layout.features) - {schema.group}
    sizes, confidences = census.sizes, census.confidences / np.maximum(census.sizes, 1)
    contrasts = cluster_contrasts(table, labels, k, described, space.composed)
    are_described = [k == 1 or has_enough_people(table, labels == i, labels != i) for i in range(k)]
    clusters = [
        ClusterView(
            i,
            int(sizes[i]),
            model.cluster_stability_[i],
            confidences[i],
            contrasts[i],
            are_described[i],
        )
        for i in range(k)
    ]
    outcome = next((column for column in table.columns if column.name == schema.target), None)
    target, figures = None, None
    if outcome is not None:
        target, figures = compare_target(table, outcome, labels, k, n_missing[outcome.name])
    for message in (*_cluster_warnings(clusters), *column_warnings(columns, opened.n_rows)):
        warn(message)
    n_cautions, found = len(cautions), find(layout, table, outcome, seed)
    if len(cautions) > n_cautions and frame.n_rows < opened.n_rows:
        warn(f"Warnings on the target or the treatment count a sample of {frame.n_rows:,} rows.")
    coordinates = rows[embedding.get_feature_names_out()[:2]].to_numpy()
    has_features = any(line.use == "feature" for line in columns)
    sections = [*found.sections, *([dependence_section(graph)] if has_features else [])]
    sections.append(columns_section(columns, schema, notes))
    report = Report(
        title=str(opened.sample.origin.get("source", "Table")),
        n_rows=opened.n_rows,
        n_sampled=frame.n_rows if frame.n_rows < opened.n_rows else None,
        n_columns=len(columns),
        has_features=has_features,
        map=map_view(coordinates, labels, embedding.loadings_),  # type: ignore[attr-defined]
        clusters=clusters,
        scores=model.scores_,
        chose_count=model.n_clusters == "auto",
        has_clusters=model.has_clusters_,
        stability=model.stability_,
        target=target,
        selection=found.selection,
        prediction=found.prediction,
        trial=found.trial,
        is_weighted=schema.weight is not None,
        warnings=list(cautions),
        sections=sections,
        least_rows=MIN_PEOPLE,
        seed=model.random_state if isinstance(model.random_state, int) else None,
    )
    read = {
        "scales": {line.name: line.scale for line in columns},
        "reasons": {line.name: line.reason for line in columns},
        "n_missing": {line.name: line.n_missing for line in columns},
        "unlinked": unlinked_columns(graph),
    }
    return report, {**read, "target": figures, **found.figures, "notes": list(notes)}


def _cluster_warnings(clusters: list[ClusterView]) -> list[str]:
    unstable = [str(cluster.label) for cluster in clusters if cluster.stability < _UNSTABLE]
    if not unstable:
        return []
    return [
        f"{count(len(unstable), 'cluster')} ({', '.join(unstable)}) changed much when the rows "
        "were resampled, and may not come back in new data. Try fewer clusters."
    ]


def _summary(
    report: Report, schema: Schema, model: EmbeddingClustering, figures: dict[str, Any]
) -> dict[str, Any]:
    return {
        "n_rows": report.n_rows,
        "n_sampled": report.n_sampled,
        "n_columns": report.n_columns,
        "features": model._layout.features,
        "group": schema.group,
        "left_out": left_out(schema),
        "n_components": model.embedding_.n_components_,
        "n_clusters": model.n_clusters_,
        "cluster_sizes": [cluster.size for cluster in report.clusters],
        "cluster_scores": {str(k): score for k, score in model.scores_.items()},
        "has_clusters": model.has_clusters_,
        "stability": model.stability_,
        "cluster_stability": model.cluster_stability_.tolist(),
        **figures,
        "warnings": list(report.warnings),
    }
