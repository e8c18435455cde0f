"""How the columns depend on each other."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from hetmix import plot
from hetmix._report.section import (
    Figure,
    Listing,
    Paragraph,
    Part,
    Section,
)
from hetmix._utils import (
    format_number,
    listing,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.graph import Dependence

_MAX_COLUMNS = 100
_MAX_LINES = 8
_METHOD = (
    "For the feature graph, each column was encoded by its levels or by bins of its values, and a "
    "Markov graph was fitted between the columns. An edge shows dependence, not cause."
)


def sections(result: Dependence) -> list[Section]:
    if not result.has_features:
        return []
    edges = result.graph.edges()
    parts: list[Part] = [Paragraph("No two columns depend on each other beyond chance.")]
    if len(edges):
        parts = [_figure(result), _strongest(edges)]
        if result.unlinked:
            parts.append(Paragraph(f"No dependence was found for {listing(result.unlinked, 30)}."))
    return [Section("graph", "How the columns depend on each other", [], parts, [_METHOD])]


def _figure(result: Dependence) -> Figure:
    n_linked = len(result.graph.columns) - len(result.unlinked)
    caption = (
        "An arc joins two columns that depend on each other, and is thicker the more remains once "
        "all other columns are accounted for. Dots of one colour are closely joined. Faint edges "
        "are left out."
    )
    if n_linked > _MAX_COLUMNS:
        caption += f" So are all but the {_MAX_COLUMNS} most joined of {n_linked:,} columns."
    draw = partial(plot.feature_graph, result.graph, max_columns=_MAX_COLUMNS)
    return Figure("The feature graph", draw, caption, plot.graph_size(min(n_linked, _MAX_COLUMNS)))


def _strongest(edges: pd.DataFrame) -> Listing:
    strongest = edges[:_MAX_LINES]
    shown = {
        "Column": strongest["source"],
        "With": strongest["target"],
        "Direction": strongest["sign"].map(plot.TRENDS),
        "Strength": [format_number(weight, 2) for weight in strongest["weight"]],
    }
    return Listing("edges", edges, pd.DataFrame(shown), "The strongest edges")
