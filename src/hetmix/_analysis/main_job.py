"""The main job: from a raw table to an embedding, clusters and a report."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hetmix._analysis.census import take_census
from hetmix._analysis.disclosure import disclose
from hetmix._analysis.doubtful_codes import inferred_for_summary
from hetmix._analysis.job import Job, described_table
from hetmix._analysis.per_unit import offer_of_per, one_row_per_unit
from hetmix._analysis.pipeline import SHOWN_IN_A_TRIAL, STAGES
from hetmix._analysis.result import Analysis
from hetmix._analysis.screening import screened
from hetmix._analysis.stages.clusters import Clusters
from hetmix._analysis.stages.prediction import Prediction
from hetmix._analysis.stages.treatment import Treatment, split_targets, with_layout
from hetmix._analysis.task_choice import with_chosen_task
from hetmix._checks import Finding
from hetmix._io import OpenTable, Options, names_in, open_file
from hetmix._report import analysis_report, in_words
from hetmix._schema import Schema, as_schema, event_reading, left_out, with_roles
from hetmix._stream import Stream, Whole
from hetmix._table import Study, TrainingData, fit_rows, result_rows, with_people
from hetmix._utils import (
    HetmixError,
    Level,
    collected_warnings,
    note,
    seed_from,
    sending_notes,
    silenced,
    stage,
    warn,
)
from hetmix.cluster import EmbeddingClustering

Columns: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True)
class ClusterOptions:
    """What `analyze` passes on to its clusterer."""

    n_clusters: int | str = "auto"
    min_clusters: int = 2
    column_weights: Mapping[str, float] | None = None
    random_state: Any = 0


def analyze(
    data: Any,
    *,
    target: Columns = None,
    task: str | None = None,
    exposure: str | None = None,
    event: str | None = None,
    entry: str | None = None,
    competing: Level | None = None,
    schema: Any = None,
    group: str | None = None,
    per: str | None = None,
    id: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    weight_kind: str | None = None,
    treatment: str | None = None,
    visit: str | None = None,
    observational: bool = False,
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
    target : str or list of str, optional
        A column to hold out of the embedding, compare with the clusters, and predict.
        Columns that give it away are left out. A trial may have several, the primary one first.
    task : str, optional
        The kind of outcome, as `Schema` lists them. By default it is found from the data.
    exposure : str, optional
        The time or size over which a count or an amount arose.
    event : str, optional
        Whether follow-up ended in the event. It makes the target a censored time.
    entry : str, optional
        When a row's follow-up starts.
    competing : label, optional
        A yes-or-no column, or a label of `event`, for an event that rules out the one of interest.
    schema : Schema, dict or path, optional
        Columns that it does not name are inferred. The keywords below override it.
    group : str, optional
        The person or unit whose rows belong together. By default it is found from the data.
    per : str, optional
        The customer or other unit of a log. The table is then first summarised as one row for
        each, as by `aggregate`, and the models take a new log. A target must be the same in all
        of a unit's rows, or be one of the summaries.
    id, weight : str, optional
        The identifier, which is copied to `rows`, and the row weights.
    time : str, optional
        The column that orders the rows. The predictor is then tuned and scored on later rows. By
        default it is a date that the rows are sorted by, or that the predictor uses.
    weight_kind : {"sampling", "frequency"}, optional
        Whether the weights come from a survey's design, as by default, or count equal rows.
    treatment : str, optional
        A trial's arm, whose effect on the target is estimated.
    visit : str, optional
        The occasion of a repeated measurement. The effect is then given at each.
    observational : bool, default False
        True if the treatment was not randomised.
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
        into three segments.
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
    outcome = {"task": task, "exposure": exposure, "positive_class": positive_class}
    follow_up = {"event": event, "entry": entry, "competing": competing, "horizon": horizon}
    rows = {"group": group, "id": id, "time": time, "weight": weight, "weight_kind": weight_kind}
    arms = {"treatment": treatment, "control": control, "observational": observational or None}
    trial = {"visit": visit, "baseline": baseline, "subgroups": subgroups}
    lists = {"describe": describe, "post_treatment": post_treatment, "ignore": ignore, "keep": keep}
    roles = {**outcome, **follow_up, **rows, **arms, **trial, **lists, "models": models}
    given = with_roles(as_schema(schema), roles)
    if isinstance(data, str | os.PathLike):
        table = open_file(data, Options(), names_in(given), lambda names: given)[0]
    else:
        table = OpenTable.in_memory(data)
    options = ClusterOptions(n_clusters, min_clusters, column_weights, random_state)
    source = data if isinstance(data, str | os.PathLike) else table.sample.origin.get("path")
    inputs = (_absolute(source), _absolute(schema))
    return analyze_opened(table, target, given, options, inputs, per)


def _absolute(path: Any) -> Path | None:
    return Path(path).expanduser().absolute() if isinstance(path, str | os.PathLike) else None


def analyze_opened(
    table: OpenTable,
    targets: Columns,
    given: Schema,
    options: ClusterOptions,
    inputs: tuple[Path | None, Path | None],
    per: str | None = None,
) -> Analysis:
    """Run every stage on a table. No output may replace the `inputs`: its file and its schema's."""
    notes = list(table.notes)
    with collected_warnings() as warnings, sending_notes(notes.append):
        target, other_targets, given = split_targets(table.sample, given, targets)
        if per is not None:
            units = one_row_per_unit(table, given, per, target, options.column_weights)
            table = units.table
            given = units.schema
            options = replace(options, column_weights=units.column_weights)
        job = replace(_prepared(table, target, given, options), other_targets=tuple(other_targets))
        offer = offer_of_per(job.clustering, job.frame)
        if offer is not None:
            (warn if job.schema.target is None else note)(offer)
        n_warnings = len(warnings)
        _run_stages(job)
        n_sampled = job.frame.n_rows if job.frame.n_rows < table.n_rows else None
        if n_sampled and len(warnings) > n_warnings and job.schema.target is not None:
            job.warn(Finding("counted in a sample", figures={"n_rows": n_sampled}))

    schema = job.schema
    clusters = job.results["clusters"]
    assert isinstance(clusters, Clusters)
    prediction = job.results.get("prediction")
    predictor = prediction.predictor if isinstance(prediction, Prediction) else None
    summary = {
        "n_rows": table.n_rows,
        "n_sampled": n_sampled,
        "features": clusters.model.features_,
        "group": schema.group,
        "per": per,
        "time": schema.time,
        "left_out": left_out(schema),
        "selected": [],
        **dict.fromkeys(("prediction", "trial", "survival")),
    }
    for result in job.results.values():
        summary |= result.summary()
    summary |= {"notes": list(dict.fromkeys(notes)), "warnings": list(warnings)}

    title = str(table.sample.origin.get("source", "Table"))
    reading = schema.event and event_reading(job.frame[schema.event], schema)
    report = analysis_report(title, job.results, summary, warnings, reading, options.random_state)
    rows = _row_results(clusters, table)
    treatment = job.results.get("treatment")
    trial = treatment.model if isinstance(treatment, Treatment) else None
    models = (clusters.model, predictor, trial)
    return Analysis(_as_json(summary), schema, *models, rows, report, *inputs)


def _prepared(table: OpenTable, target: str | None, given: Schema, options: ClusterOptions) -> Job:
    """Infer the schema, leave out leaks, and make the passes that need all rows."""
    schema = inferred_for_summary(table.sample, given, target)
    if table.n_rows < 2:
        raise HetmixError(f"{table.sample.title} has only one row, and clustering needs several.")
    schema = with_layout(table.sample, schema)
    named = schema.post_treatment
    schema = screened(table.sample, schema)
    unbalanced = tuple(name for name in schema.post_treatment if name not in named)
    # A trial's estimator must not depend on the seed, as a choice on held-out rows does.
    if schema.treatment is None:
        schema = with_chosen_task(table.sample, schema, given, seed_from(options.random_state))
    rows = fit_rows(table.frames, schema)
    schema = replace(schema, missing=rows.layout.schema.missing)  # a sample may lack a code
    clustering = _clustered(rows, table, schema, options)
    seed = seed_from(options.random_state)
    with stage("Describing the clusters"):
        census, frame = take_census(table, clustering, schema, seed)
        described = with_people(described_table(frame, schema), schema.group)
        study = Study(described).with_copies_as_units()

    def warn_of(finding: Finding) -> None:
        warn(in_words(finding, schema))

    job = Job(schema, rows.layout, frame, study, clustering, census, seed, warn_of)
    return replace(job, random_state=options.random_state, unbalanced=unbalanced)


def _clustered(
    rows: TrainingData, table: OpenTable, schema: Schema, options: ClusterOptions
) -> EmbeddingClustering:
    """The fitted clusterer. `rows` lack the columns that only describe, so those are read anew."""
    model = EmbeddingClustering(algorithm="auto", schema=schema, **vars(options))
    has_no_features = rows.layout.features == [schema.treatment]
    if has_no_features:
        model.set_params(n_clusters=1, min_clusters=2)
    is_unshown = has_no_features or None not in (schema.treatment, schema.target)
    with silenced() if is_unshown else nullcontext():
        return model.fit(table.frames if schema.describe and not has_no_features else rows)


def _row_results(clusters: Clusters, table: OpenTable) -> Stream[pd.DataFrame]:
    """The results for each row, with the clusters' names as they may be shared."""
    lines = clusters.census.results
    if lines is None:
        return result_rows(clusters.model, table.frames)
    names = pd.Series(clusters.model.names_).array
    lines = lines.assign(cluster_name=names.take(lines["cluster"].to_numpy()))
    return Whole(lines if table.index is None else lines.set_axis(table.index))


def _run_stages(job: Job) -> None:
    for name in STAGES:
        is_shown = "treatment" not in job.results or name in SHOWN_IN_A_TRIAL
        with nullcontext() if is_shown else silenced():
            result = import_module(f"hetmix._analysis.stages.{name}").run(job)
            shareable = None if result is None else disclose(result, job)
        if shareable is not None:
            job.results[name] = shareable


def _as_json(value: Any) -> Any:
    """A copy in Python's own types, with None for a number that is not finite."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value
