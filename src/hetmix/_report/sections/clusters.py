"""The clusters: the verdict, the names, what sets each apart, and the target in each."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report.section import (
    Bullet,
    Figure,
    Heading,
    Listing,
    Note,
    Paragraph,
    Part,
    Section,
)
from hetmix._report.sections.survival import compared
from hetmix._report.values import format_values
from hetmix._table import Column, shortened
from hetmix._utils import (
    Level,
    count,
    format_p,
    format_percent,
    listing,
    quote,
    unique_names,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.clusters import Clusters, TargetByCluster

_MAX_LINES = 6
# Cohen's "small" difference.
_MIN_DIFFERENCE = 0.2
# The first screen has room for so many clusters, each with the figures of so many traits.
_MAX_NAMED = 5
_BRIEF_TRAITS = 2
_MAX_IN_GRID = 12
_PLACED = {
    "kmeans": "The rows were placed by k-means in the embedding.",
    "mixture": "The rows were placed by a latent class mixture, started from k-means.",
}
# How much the clusters tell of a target, by their normalised mutual information.
_AMOUNTS = ((0.5, "a lot"), (0.1, "something"), (0.02, "little"), (0, "next to nothing"))
_HELD_OUT = "The target was held out, and played no part in dividing the rows."


def sections(result: Clusters) -> list[Section]:
    model = result.model
    if not model.features_:
        return []
    word = "cluster" if model.has_clusters_ else "segment"
    findings = _findings(result)
    parts: list[Part] = [Paragraph(_verdict(result)), _overview(result, word)]
    n_lines = plot.n_profile_lines(model) if 1 < model.n_clusters_ <= _MAX_IN_GRID else 0
    if n_lines:
        caption = (
            "Orange is above the whole table, and blue below. A number is in standard deviations "
            f"from the table's mean. A percentage is the share of the {word}'s rows."
        )
        draw = partial(plot.cluster_profiles, model)
        parts.append(
            Figure(f"The {word}s side by side", draw, caption, plot.profiles_size(n_lines))
        )
    if result.target is not None:
        comparison, finding = _target(result, result.target, word)
        parts += [Heading(f"The {word}s and {result.target.name}"), *comparison]
        parts.insert(0, Paragraph(" ".join([_answer(result), *_other_division(result)])))
        findings = [_in_one_line(result, word, finding)]
    parts += _profiles(result)
    if result.mapped is not None:
        parts += _map(result, result.mapped.n_rows, word)
    return [Section("clusters", f"{word.title()}s", findings, parts, list(_method(result)))]


def _titles(result: Clusters) -> list[str]:
    return [f"{label}: {name}" for label, name in enumerate(result.model.names_)]


def _findings(result: Clusters) -> list[str]:
    """How the rows divide, and a line for each of the largest clusters."""
    k = result.model.n_clusters_
    if k == 1:
        return [_answer(result)]
    lead = "They are:" if k <= _MAX_NAMED else f"The {_MAX_NAMED} largest are:"
    lines = [Bullet(_in_brief(result, label)) for label in range(min(k, _MAX_NAMED))]
    return [f"{_answer(result)} {lead}", *lines, *_other_division(result)]


def _answer(result: Clusters) -> str:
    model = result.model
    k = model.n_clusters_
    if k == 1:
        return "The rows are not divided."
    if not model.has_clusters_:
        return f"The table shows no natural clusters, so the rows are simply cut into {k} segments."
    stability = f"(stability {model.stability_:.2f} of 1)"
    natural = model.natural_n_clusters_
    if natural != k:
        return f"The rows have {natural} natural clusters, and are cut into {k} {stability}."
    return f"The rows fall into {k} natural clusters {stability}."


def _in_brief(result: Clusters, label: int) -> str:
    """A cluster's name and share, and the figures of its strongest traits."""
    model = result.model
    profile = model.profiles_[model.profiles_["cluster"] == label]
    is_telling = profile["difference"].abs() >= _MIN_DIFFERENCE
    figures = []
    for line in profile[is_telling & ~profile["column"].isin(model.schema_.describe)].itertuples():
        trait, here, overall, _ = _profile_cells(line, result.columns.get(str(line.column)))
        if line.trait == "mean" and here:
            figures.append(f"{line.column} averages {here} (overall {overall})")
        elif here:
            figures.append(f"{trait} in {here} (overall {overall})")
    start = f"{model.names_[label]} ({format_percent(result.shares[label])})"
    return f"{start}: {', and '.join(figures[:_BRIEF_TRAITS])}." if figures else f"{start}."


def _other_division(result: Clusters) -> list[str]:
    second = result.second
    if second is None:
        return []
    weight = shlex.quote(f"{second.column}={second.weight}")
    return [
        f"The rows also divide well in another way, by {quote(second.column)}. For that division, "
        f"use --clusters {second.n_clusters} --column-weight {weight}."
    ]


def _in_one_line(result: Clusters, word: str, on_target: str) -> str:
    """The first screen's line beside a target. `on_target` ends its first sentence."""
    model = result.model
    if model.n_clusters_ == 1:
        return _answer(result)
    if model.has_clusters_ and model.natural_n_clusters_ == model.n_clusters_:
        return f"The rows fall into {model.n_clusters_} natural clusters{on_target}"
    return f"The rows are cut into {model.n_clusters_} {word}s{on_target}"


def _verdict(result: Clusters) -> str:
    model = result.model
    reference = "a single population with the same distributions and correlations"
    if not model.has_clusters_:
        return (
            f"The rows do not divide clearly better than those of {reference}. The segments are "
            "one useful way to cut them. The borders could as well lie elsewhere, so no stability "
            "or confidence is given."
        )
    text = f"The rows divide clearly better than those of {reference} ({format_p(model.p_value_)})."
    if model.n_clusters_ != model.natural_n_clusters_:
        text += (
            f" They divide best into {model.natural_n_clusters_}, but {model.n_clusters_} were "
            "asked for."
        )
    used = model.clustered_columns_
    unused = [name for name in model.features_ if name not in (*used, *model.repeated_)]
    if len(unused) > len(used):
        text += f" The clusters lie in {listing(used, 12)}."
    elif unused:
        text += f" They were made without {listing(unused, 12)}."
    return text


def _overview(result: Clusters, word: str) -> Listing:
    model = result.model
    sizes = result.census.sizes
    values = pd.DataFrame({"cluster": range(len(sizes)), "name": model.names_, "rows": sizes})
    values["share"] = result.shares
    is_weighted = model.schema_.weight is not None
    shown = {
        word.title(): _titles(result),
        "Rows": values["rows"].map("{:,}".format),
        "Weighted share" if is_weighted else "Share": values["share"].map(format_percent),
    }
    if model.has_clusters_:
        values["stability"] = model.cluster_stability_
        values["confidence"] = result.census.confidences / np.maximum(result.census.weights, 1e-300)
        shown["Stability"] = values["stability"].map("{:.2f}".format)
        shown["Confidence"] = values["confidence"].map(format_percent)
    return Listing("clusters", values, pd.DataFrame(shown))


def _target(result: Clusters, target: Column, word: str) -> tuple[list[Part], str]:
    """The parts that compare the clusters with the target, and the end of `_in_one_line`."""
    by_cluster: Any = result.by_cluster
    if result.model.schema_.event is not None:
        titles = dict(zip(by_cluster.names, _titles(result), strict=True))
        curves = by_cluster.curves.assign(group=by_cluster.curves["group"].map(titles))
        parts, finding = compared(replace(by_cluster, curves=curves), word, target.name)
        return [Paragraph(f"{_HELD_OUT} {finding}"), *parts], f". {finding}"

    score = by_cluster.score
    if target.has_levels:
        amount = next(words for least, words in _AMOUNTS if score >= least)
        agreement = f"tell {amount} about {target.name}"
        text = f"Their normalised mutual information with it is {score:.2f} of 1."
    else:
        agreement = f"account for {format_percent(score)} of the variance of {target.name}"
        agreement += ", with its extreme values capped" * by_cluster.is_capped
        text = f"They {agreement}."
    if n_missing := result.census.n_missing[target.name]:
        text += f" It is missing in {count(n_missing, 'row')}, left out here."
    parts = [Paragraph(f"{_HELD_OUT} {text}"), _target_table(by_cluster, target, _titles(result))]
    span = _span(by_cluster, target, result.model.schema_.positive_class)
    return parts, f", which {agreement}." if span is None else f", in which {span}."


def _span(result: TargetByCluster, target: Column, event: Level | None) -> str | None:
    """The lowest and the highest figure of a cluster, for a number or one of two classes."""
    figures = result.figures.iloc[:-1].dropna()
    classes = list(map(str, target.levels))
    if len(figures) < 2:
        return None
    name = quote(target.name)
    if not target.has_levels:
        low, high = format_values(target, [figures["mean"].min(), figures["mean"].max()])
        return None if low == high else f"the mean of {name} runs from {low} to {high}"
    if len(classes) != 2 or list(figures.columns) != classes:
        return None
    label = str(event) if str(event) in classes else classes[1]
    low, high = format_percent(figures[label].min()), format_percent(figures[label].max())
    return None if low == high else f"{name} is {quote(label)} in {low} to {high} of the rows"


def _target_table(result: TargetByCluster, target: Column, titles: list[str]) -> Listing:
    numbers = ["Mean", "Lower quartile", "Median", "Upper quartile"]
    headings = list(result.figures.columns) if target.has_levels else numbers
    lines = []
    shown = []
    for title, size, figures in zip(
        [*titles, "All"], result.sizes, result.figures.to_numpy(), strict=True
    ):
        if np.isnan(figures).any():
            cells = ["–"] * len(headings)
        elif target.has_levels:
            cells = list(map(format_percent, figures))
        else:
            cells = format_values(target, figures)
        lines.append([title, size, *figures])
        shown.append([title, f"{size:,}", *cells])
    values = pd.DataFrame(lines, columns=unique_names(["cluster", "rows", *headings]))
    table = pd.DataFrame(shown, columns=unique_names(["", "Rows", *headings]))
    if not target.has_levels and table[numbers[1:]].stack().nunique() == 1:
        table = table.drop(columns=numbers[1:])  # as for a rare count, whose quartiles are all 0
    return Listing("target_by_cluster", values, table)


def _profiles(result: Clusters) -> Iterator[Part]:
    profiles = result.model.profiles_
    for label, title in enumerate(_titles(result)):
        size = count(result.census.sizes[label], "row")
        if result.model.schema_.weight is not None:
            size = f"{format_percent(result.shares[label])} by weight, from {size}"
        yield Heading(title, size, label)
        profile = profiles[profiles["cluster"] == label]
        is_asked = profile["column"].isin(result.model.schema_.describe)
        is_telling = profile["difference"].abs() >= _MIN_DIFFERENCE
        lines = profile[is_asked | (is_telling & ((~is_asked).cumsum() <= _MAX_LINES))]
        cells = [
            _profile_cells(line, result.columns.get(line.column)) for line in lines.itertuples()
        ]
        shown = pd.DataFrame(cells, columns=["Column", "Here", "Overall", "Difference"])
        yield Listing("profiles", profile, shown if cells else None)
        if profile.empty:
            yield Note(
                "Not shown: this part of the table has fewer than 5 people, or its figures would "
                "give away those of a part that has."
            )
        elif not cells:
            yield Note("No single column sets it apart.")
    yield Note(
        "The difference is in standard deviations, or Cohen's h for a share: 0.2 is small, 0.5 "
        "medium and 0.8 large. The rows were divided by these same columns, so it is no test."
    )


def _profile_cells(line: Any, column: Column | None) -> list[str]:
    difference = f"{line.difference:+z.1f}".replace("-", "−")
    if column is not None and column.has_numbers and np.isnan(line.share):
        means = plot.as_numbers(pd.Series([line.typical, line.overall]))
        return [f"{line.column} (mean)", *format_values(column, means), difference]
    shares = ["" if np.isnan(s) else format_percent(s) for s in (line.share, line.overall_share)]
    return [f"{line.column} {shortened(line.trait)}", *shares, difference]


def _map(result: Clusters, n_mapped: int, word: str) -> list[Part]:
    which = "Every row" if n_mapped == result.census.sizes.sum() else f"{n_mapped:,} sampled rows"
    caption = (
        f"{which}, on the embedding's first two components. Similar rows lie close. "
        f"{word.title()}s that overlap here may part on later components."
    )
    unusual = result.census.unusual
    values = pd.DataFrame({"row": unusual.index, "typicality": unusual.to_numpy()})
    text = (
        f"The most unusual rows are {', '.join(map(str, values['row']))}, counted from 0. Look "
        "there first for errors in the data. rows.csv gives every row's typicality: the lower, "
        "the more unusual."
    )
    draw = partial(plot.cluster_map, result.model, result.mapped)
    return [
        Figure("A map of the rows", draw, caption),
        Paragraph(text),
        Listing("unusual_rows", values, None),
    ]


def _method(result: Clusters) -> Iterator[str]:
    model = result.model
    yield (
        "The rows were projected on the leading eigenvectors of the feature graph. A k-means "
        "search there was run alike on draws from one population (a Gaussian copula), to test for "
        "clusters and count them. " + _PLACED[model.method_]
    )
    by_source = defaultdict(list)
    for name, source in model.repeated_.items():
        by_source[source].append(name)
    if facts := [f"{listing(names, 8)} (as {quote(s)})" for s, names in by_source.items()]:
        yield f"A fact that these columns repeat counts once: {'; '.join(facts[:12])}."
    if describing := list(model.schema_.describe):
        yield f"Only to describe them, and shaping nothing: {listing(describing, 30)}."
    if weights := model.column_weights:
        yield f"Column weights: {', '.join(f'{quote(n)} {w:g}' for n, w in weights.items())}."
    if model.schema_.weight is not None:
        yield "The fit, and every share and mean, use the row weights. Counts of rows do not."
    if model.has_clusters_:
        yield (
            "Stability is the mean overlap (Jaccard) of each cluster with its match when the rows "
            "are resampled and clustered again: above 0.75 is stable, and under 0.6 should not be "
            "trusted. Confidence is the mean probability of a row's own cluster."
        )
