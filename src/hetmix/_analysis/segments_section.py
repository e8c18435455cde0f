"""The report's section on the clusters: the verdict, the names, and what sets each apart."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._analysis.census import Census
from hetmix._analysis.privacy import shown_numbers
from hetmix._analysis.target import Comparison
from hetmix._report import Figure, Heading, Listing, Note, Paragraph, Part, Section, percent
from hetmix._table import Column, Table
from hetmix._utils import count, listing, quote, sampled_positions
from hetmix.cluster import EmbeddingClustering

_MAX_LINES = 6
_MIN_DIFFERENCE = 0.2
_MAX_POINTS = 1500
_MAX_NAMED = 5
_MAX_IN_GRID = 12
_LONGEST_TRAIT = 80
_PLACED = {
    "kmeans": "The rows were placed by k-means in the embedding.",
    "mixture": "The rows were placed by a latent class mixture, since its classes account for how "
    "the columns depend on each other, also on held-out rows.",
}


def word_for(model: EmbeddingClustering) -> str:
    return "cluster" if model.has_clusters_ else "segment"


def clusters_section(
    model: EmbeddingClustering, census: Census, rows: Table | None, target: Comparison | None
) -> Section:
    """`rows` are drawn on the map, if there are enough to hide among."""
    word = word_for(model)
    parts: list[Part] = [Paragraph(_verdict(model)), _overview(model, census, word)]
    if 1 < model.n_clusters_ <= _MAX_IN_GRID and (grid := model._fitted_profile.grid(12)):
        caption = (
            "Orange is above the whole table, and blue below. A number is in standard deviations "
            f"from the table's mean. A percentage is the share of the {word}'s rows."
        )
        draw, size = partial(plot.cluster_profiles, model), plot.profiles_size(len(grid))
        parts.append(Figure(f"The {word}s side by side", draw, caption, size))
    if target is not None:
        parts += [Heading(f"The {word}s and {target.figures['name']}"), *target.parts]
    parts += _profiles(model, census)
    if rows is not None:
        rows = rows.take(sampled_positions(rows.n_rows, _MAX_POINTS, 0))
        which = (
            "Every row" if rows.n_rows == census.sizes.sum() else f"{rows.n_rows:,} sampled rows"
        )
        caption = (
            f"{which}, on the embedding's first two components. Similar rows lie close. "
            f"{word.title()}s that overlap here may part on later components."
        )
        parts.append(Figure("A map of the rows", partial(plot.cluster_map, model, rows), caption))
        parts += _unusual(census)
    findings = [*_findings(model, census), *([] if target is None else [target.finding])]
    return Section("clusters", f"{word.title()}s", findings, parts, list(_method(model)))


def _findings(model: EmbeddingClustering, census: Census) -> list[str]:
    k, shares = model.n_clusters_, census.sizes / census.sizes.sum()
    if k == 1:
        return ["The rows are not divided."]
    answer = f"The table shows no natural clusters, so the rows are simply cut into {k} segments."
    if model.has_clusters_:
        stability = f"(stability {model.stability_:.2f} of 1)"
        answer = f"The rows fall into {k} natural clusters {stability}."
        if (natural := _natural_count(model)) != k:
            answer = f"The rows have {natural} natural clusters, and are cut into {k} {stability}."
    named = [f"{name} ({percent(share)})" for name, share in zip(model.names_, shares, strict=True)]
    if k > _MAX_NAMED:
        return [answer, f"The largest: {'; '.join(named[: _MAX_NAMED - 1])}."]
    return [answer, f"They are: {'; '.join(named)}."]


def _verdict(model: EmbeddingClustering) -> str:
    reference = "one population with the same margins and correlations"
    if not model.has_clusters_:
        return (
            f"The rows do not divide clearly better than those of {reference}. The segments are "
            "one useful way to cut them. The borders could as well lie elsewhere, so no stability "
            "or confidence is given."
        )
    chance = "p < 0.001" if model.p_value_ < 0.001 else f"p = {model.p_value_:.3f}"
    text = f"The rows divide clearly better than those of {reference} ({chance})."
    if model.n_clusters_ != (natural := _natural_count(model)):
        text += f" They divide best into {natural}, but {model.n_clusters_} were asked for."
    used = model._carrying
    unused = [name for name in model._layout.features if name not in (*used, *model.repeated_)]
    if len(unused) > len(used):
        text += f" The clusters lie in {listing(used, 12)}."
    elif unused:
        text += f" No clusters lie in {listing(unused, 12)}."
    return text


def _natural_count(model: EmbeddingClustering) -> int:
    is_free = model.n_clusters == "auto" and model.n_clusters_ > model.min_clusters
    is_free |= model.n_clusters == "auto" and model.min_clusters == 2
    return model.n_clusters_ if is_free else model._best_count


def _overview(model: EmbeddingClustering, census: Census, word: str) -> Listing:
    sizes = census.sizes
    values = pd.DataFrame(
        {
            "cluster": range(len(sizes)),
            "name": model.names_,
            "rows": sizes,
            "share": sizes / sizes.sum(),
        }
    )
    shown = {
        word.title(): [f"{label}: {name}" for label, name in enumerate(model.names_)],
        "Rows": values["rows"].map("{:,}".format),
        "Share": values["share"].map(percent),
    }
    if model.has_clusters_:
        values["stability"] = model.cluster_stability_
        values["confidence"] = census.confidences / np.maximum(sizes, 1)
        shown["Stability"] = values["stability"].map("{:.2f}".format)
        shown["Confidence"] = values["confidence"].map(percent)
    return Listing("clusters", values, pd.DataFrame(shown))


def _profiles(model: EmbeddingClustering, census: Census) -> Iterator[Part]:
    profile, frame = model._fitted_profile, model.profiles_
    columns = {column.name: column for column in profile.columns}
    for label, name in enumerate(model.names_):
        size, own = int(census.sizes[label]), frame[frame["cluster"] == label]
        yield Heading(f"{label}: {name}", count(size, "row"), label)
        is_asked = own["column"].isin(model.schema_.describe)
        is_telling = own["difference"].abs() >= _MIN_DIFFERENCE
        lines = own[is_asked | (is_telling & ((~is_asked).cumsum() <= _MAX_LINES))]
        cells = [_cells(model, line, columns.get(line.column)) for line in lines.itertuples()]
        shown = pd.DataFrame(cells, columns=["Column", "Here", "Overall", "Difference"])
        yield Listing("profiles", own, shown if cells else None)
        if own.empty:
            yield Note("Too few people, in it or outside it, to describe without pointing at some.")
        elif not cells:
            yield Note("No single column sets it apart.")
    yield Note(
        "The difference is in standard deviations, or Cohen's h for a share: 0.2 is small, 0.5 "
        "medium and 0.8 large. The rows were divided by these same columns, so it is no test."
    )


def _unusual(census: Census) -> list[Part]:
    values = pd.DataFrame({"row": census.unusual.index, "typicality": census.unusual.to_numpy()})
    text = (
        f"The most unusual rows are {', '.join(map(str, values['row']))}, counted from 0. Look "
        "there first for slips. rows.csv gives every row's typicality: the lower, the more unusual."
    )
    return [Paragraph(text), Listing("unusual_rows", values, None)]


def _cells(model: EmbeddingClustering, line: Any, column: Column | None) -> list[str]:
    difference = f"{line.difference:+z.1f}".replace("-", "−")
    if column is not None and line.trait == "mean":
        numbers = model._fitted_profile.centres(column)[[line.cluster, -1]]
        return [f"{line.column} (mean)", *shown_numbers(column, numbers), difference]
    trait = (
        line.trait if len(line.trait) <= _LONGEST_TRAIT else line.trait[: _LONGEST_TRAIT - 1] + "…"
    )
    shares = [
        "" if np.isnan(share) else percent(share) for share in (line.share, line.overall_share)
    ]
    return [f"{line.column} {trait}", *shares, difference]


def _method(model: EmbeddingClustering) -> Iterator[str]:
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
        yield "The fit, the profiles and the averages use the row weights; counts of rows do not."
    if model.has_clusters_:
        yield (
            "Stability is the mean overlap (Jaccard) of each cluster with its match when the rows "
            "are resampled and clustered again: above 0.75 is stable, and under 0.6 should not be "
            "trusted. Confidence is the mean probability of a row's own cluster."
        )
