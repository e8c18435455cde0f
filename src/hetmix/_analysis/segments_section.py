"""The report's section on the clusters: the verdict, the names, and what sets each apart."""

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


def clusters_section(
    model: EmbeddingClustering, census: Census, rows: Table | None, target: Comparison | None
) -> Section:
    """`rows` are drawn on the map, if there are enough to hide among."""
    word = "cluster" if model.has_clusters_ else "segment"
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
    findings = [*_findings(model, census), *([] if target is None else [target.finding])]
    return Section("clusters", f"{word.title()}s", findings, parts, list(_method(model)))


def _findings(model: EmbeddingClustering, census: Census) -> list[str]:
    k, shares = model.n_clusters_, census.sizes / census.sizes.sum()
    if k == 1:
        return ["The rows are not divided."]
    answer = (
        f"The rows fall into {k} natural clusters (stability {model.stability_:.2f} of 1)."
        if model.has_clusters_
        else f"There are no natural clusters, so the rows are simply cut into {k} segments."
    )
    named = [f"{name} ({percent(share)})" for name, share in zip(model.names_, shares, strict=True)]
    if k > _MAX_NAMED:
        return [answer, f"The largest: {'; '.join(named[: _MAX_NAMED - 1])}."]
    return [answer, f"They are: {'; '.join(named)}."]


def _verdict(model: EmbeddingClustering) -> str:
    if model.has_clusters_:
        return "The rows gather in groups, more than those of one population would."
    return (
        "The rows do not gather in groups any more than those of one population would. The "
        "segments are one useful way to divide them: the borders could as well lie elsewhere, so "
        "no stability or confidence is given."
    )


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
        is_asked = ~own["column"].isin(profile.shaping)
        is_telling = own["difference"].abs() >= _MIN_DIFFERENCE
        lines = own[is_asked | (is_telling & ((~is_asked).cumsum() <= _MAX_LINES))]
        cells = [_cells(line, columns.get(line.column)) for line in lines.itertuples()]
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


def _cells(line: Any, column: Column | None) -> list[str]:
    difference = f"{line.difference:+z.1f}".replace("-", "−")
    if column is not None and line.trait == "mean":
        means = [line.typical, line.overall]
        if column.is_date:
            means = [mean.timestamp() for mean in means]
        numbers = [
            mean.total_seconds() if isinstance(mean, pd.Timedelta) else mean for mean in means
        ]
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
        "The rows were projected on the leading eigenvectors of the feature graph, and k-means "
        "grouped them there."
    )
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
