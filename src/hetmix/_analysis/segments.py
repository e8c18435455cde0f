"""The part of the main job that clusters the rows, and its section of the report."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hetmix._analysis.census import Census
from hetmix._analysis.privacy import has_enough_people, tags_may_be_shown
from hetmix._analysis.segments_section import clusters_section, word_for
from hetmix._analysis.target import compare_survival, compare_target
from hetmix._parse import Frame
from hetmix._report import Section
from hetmix._schema import Schema
from hetmix._stream import Stream
from hetmix._table import (
    Table,
    TrainingData,
    may_be_counted,
    may_be_summarised,
    rows_of,
    safe_parts,
)
from hetmix._utils import BoolArray, IntVector, count, silenced, warn
from hetmix.cluster import EmbeddingClustering
from hetmix.graph import FeatureGraph, MarkovGraph

_UNSTABLE = 0.6
_MAX_DRAWN = 100


@dataclass(frozen=True)
class ClusterOptions:
    """What `analyze` passes on to its clusterer."""

    n_clusters: int | str = "auto"
    min_clusters: int = 2
    column_weights: Mapping[str, float] | None = None
    random_state: Any = 0


@dataclass(frozen=True)
class Segments:
    """The section, if any column is left to cluster, and `figures` for `summary.json`."""

    sections: list[Section]
    graph: FeatureGraph
    figures: dict[str, Any]


def fit_clusters(
    rows: TrainingData, frames: Stream[Frame], schema: Schema, options: ClusterOptions
) -> EmbeddingClustering:
    """`rows` are the `frames` as features, and so lack the columns that only describe."""
    model = EmbeddingClustering(algorithm="auto", schema=schema, **vars(options))
    is_empty = rows.layout.features == [schema.treatment]
    if is_empty:
        model.set_params(n_clusters=1, min_clusters=2)
    with silenced() if is_empty else nullcontext():
        return model.fit(frames if schema.describe and not is_empty else rows)


def describe_segments(
    model: EmbeddingClustering, census: Census, frame: Frame, table: Table
) -> Segments:
    """`table` is the frame with its target. The model's profiles become fit to share."""
    schema, k, embedded = model.schema_, model.n_clusters_, model._read(frame)
    labels = model._labels(embedded)
    model._narrow(*_shareable(model, table, labels))
    n_missing = dict(zip(frame.names, census.n_missing.tolist(), strict=True))
    outcome = next((column for column in table.columns if column.name == schema.target), None)
    target = None
    if outcome is not None:
        compare = (
            compare_target
            if schema.event is None
            else partial(compare_survival, word=word_for(model))
        )
        target = compare(table, outcome, labels, model.names_, n_missing[outcome.name])
    is_evidence = model.has_clusters_
    if is_evidence and len(unstable := np.flatnonzero(model.cluster_stability_ < _UNSTABLE)):
        warn(
            f"{count(len(unstable), 'cluster')} ({', '.join(map(str, unstable))}) changed much "
            "when the rows were resampled, and may not come back in new data. Try fewer clusters."
        )
    figures = {
        "n_components": model.embedding_.n_components_,
        "n_clusters": k,
        "cluster_sizes": census.sizes.tolist(),
        "cluster_names": model.names_,
        "cluster_scores": {str(n): score for n, score in model.scores_.items()},
        "cluster_method": model.method_,
        "has_clusters": model.has_clusters_,
        "cluster_p_value": model.p_value_,
        "repeated": model.repeated_,
        "stability": model.stability_ if is_evidence else None,
        "cluster_stability": model.cluster_stability_.tolist() if is_evidence else None,
        "target": None if target is None else target.figures,
    }
    shown = embedded if has_enough_people(table, np.ones(table.n_rows)) else None
    sections = [clusters_section(model, census, shown, target)] if model._layout.features else []
    graph: FeatureGraph = model.embedding_.graph_  # type: ignore[attr-defined]
    # The embedding's graph lacks the repetition, which a reader should see.
    if model.repeated_ and len(graph.columns) <= _MAX_DRAWN:
        names = [*model.embedding_._layout.features, *model.repeated_]
        graph = MarkovGraph().fit(rows_of(model._layout, table.select(names))).graph_
    return Segments(sections, graph, figures)


def _shareable(
    model: EmbeddingClustering, table: Table, labels: IntVector
) -> tuple[dict[str, BoolArray], dict[str, BoolArray]]:
    """By feature, the levels that may be named and the clusters that may be described."""
    k, profile = model.n_clusters_, model._fitted_profile

    def are_enough(rows: BoolArray) -> BoolArray:
        return safe_parts(table, np.where(rows, labels, -1), np.ones(k, bool))

    of_all, shown = are_enough(np.ones(table.n_rows, bool)), {}
    described = dict.fromkeys(profile.features, of_all)
    described[str(model.schema_.group)] = np.zeros(k, bool)
    for column in (column for column in table.columns if column.name in profile.features):
        are_missing, levels = table.is_missing(column.name), np.zeros(0, bool)
        if column.has_levels:
            levels = may_be_counted(table, column)
        elif column.has_items and column.name in profile.flags:
            tags = [trait.removeprefix("has ") for trait in profile.flags[column.name][0]]
            levels = tags_may_be_shown(table, column.name, tags)
        elif column.has_numbers and column.name != model.schema_.group:
            values = table[column.name]
            is_fit = np.array([may_be_summarised(table, values, labels == c) for c in range(k)])
            is_fit &= may_be_summarised(table, values, ~are_missing) & of_all
            described[column.name] = safe_parts(table, np.where(are_missing, -1, labels), is_fit)
        shown[column.name] = np.append(levels, has_enough_people(table, are_missing))
    return shown, described
