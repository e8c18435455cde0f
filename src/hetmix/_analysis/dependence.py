"""The report's part on how the columns depend on each other."""

from functools import partial

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report import Figure, Listing, Paragraph, Part, Section
from hetmix._utils import listing
from hetmix.graph import FeatureGraph

_MAX_COLUMNS = 100
_MAX_LINES = 8


def unlinked_columns(graph: FeatureGraph) -> list[str]:
    return [name for name, own in zip(graph.columns, graph.weights, strict=True) if not own.any()]


def dependence_section(graph: FeatureGraph) -> Section:
    edges, unlinked = graph.edges(), unlinked_columns(graph)
    parts: list[Part] = [Paragraph("No two columns depend on each other beyond chance.")]
    if len(edges):
        n_linked = len(graph.columns) - len(unlinked)
        caption = (
            "An arc joins two columns that depend on each other, and is thicker the more remains "
            "once all other columns are accounted for. Dots of one colour are closely joined. "
            "Faint edges are left out."
        )
        if n_linked > _MAX_COLUMNS:
            caption += f" So are all but the {_MAX_COLUMNS} most joined of {n_linked:,} columns."
        draw = partial(plot.feature_graph, graph, max_columns=_MAX_COLUMNS)
        size, strongest = plot.graph_size(min(n_linked, _MAX_COLUMNS)), edges[:_MAX_LINES]
        shown = {
            "Column": strongest["source"],
            "With": strongest["target"],
            "Direction": strongest["sign"].map(plot.TRENDS),
            "Strength": np.char.mod("%.2f", strongest["weight"]),
        }
        parts = [
            Figure("The feature graph", draw, caption, size),
            Listing("edges", edges, pd.DataFrame(shown), "The strongest edges"),
        ]
        if unlinked:
            parts.append(Paragraph(f"No dependence was found for {listing(unlinked, 30)}."))
    method = (
        "For the feature graph, each column was encoded by its levels or by bins of its values, "
        "and a Markov graph was fitted between the columns. An edge shows dependence, not cause."
    )
    return Section("graph", "How the columns depend on each other", [], parts, [method])
