"""The feature graph, as a list of columns joined by arcs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from scipy.cluster.hierarchy import leaves_list

from hetmix._utils import HetmixError, IntVector, check_int
from hetmix.graph import FeatureGraph
from hetmix.plot._style import INK, axes, colour, plain

TRENDS = {1: "rise together", -1: "one falls as the other rises", 0: "related"}
_LINES = {1: ("#0072b2", "solid"), -1: ("#d55e00", (0, (2.5, 1))), 0: ("#7d8794", "solid")}


def feature_graph(model: Any, *, max_columns: int = 100, ax: Axes | None = None) -> Axes:
    """Draw how the columns depend on each other.

    Each column has a line of its own, and closely joined columns share a colour. An arc is
    thicker the stronger its edge. Drawn are the strongest edges, and each column's strongest.

    Parameters
    ----------
    model : fitted graph, embedding or clusterer, or FeatureGraph
        What holds the graph.
    max_columns : int, default 100
        Only this many are drawn, the most strongly joined. A column without an edge never is.
    ax : Axes, optional
        By default, a new figure as high as the columns need.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from hetmix.graph import MarkovGraph
    >>> table = {"pet": ["cat", "dog"] * 40, "sound": ["miaow", "woof"] * 40}
    >>> ax = feature_graph(MarkovGraph().fit(table), ax=Figure().add_subplot())
    >>> sorted(text.get_text() for text in ax.texts)
    ['pet', 'sound']
    """
    graph = getattr(getattr(model, "embedding_", model), "graph_", model)
    if not isinstance(graph, FeatureGraph):
        raise HetmixError(
            f"This {type(model).__name__} holds no feature graph. Pass a fitted MarkovGraph, "
            "GraphSpectralEmbedding or EmbeddingClustering."
        )
    check_int("max_columns", max_columns, 2)
    order, communities = _in_order(graph, max_columns)
    ax = axes(ax, graph_size(len(order)))
    ax.set_axis_off()
    if not len(order):
        ax.text(0.5, 0.5, "No two columns depend on each other.", ha="center")
        return ax
    weights = graph.weights[np.ix_(order, order)]
    first, second = np.nonzero(np.triu(weights))
    strengths = weights[first, second]
    best = weights.max(1)
    ranks = np.argsort(np.argsort(-strengths, kind="stable"))
    is_best = (strengths == best[first]) | (strengths == best[second])
    drawn = np.flatnonzero(is_best | (ranks < max(1.2 * len(order), 24)))
    first, second = first[drawn], second[drawn]
    _arcs(ax, first, second, strengths[drawn], graph.signs[order[first], order[second]])

    places = np.arange(len(order))
    ax.scatter(0 * places, places, 45, list(map(colour, communities)), zorder=3, clip_on=False)
    size = min(10.0, 0.85 * 72 * ax.figure.bbox.height / ax.figure.dpi / (len(order) + 3))
    for place, index in enumerate(order):
        name = plain(graph.columns[index], 30)
        ax.text(-0.04, place, name, ha="right", va="center_baseline", size=size, color=INK)
    ax.set(xlim=(0, 1.03), ylim=(len(order) + 1.6, -0.6))
    return ax


def graph_size(n_columns: int) -> tuple[float, float]:
    """The inches at which every name has a line to itself."""
    return 5.2, (n_columns + 3) * (0.25 if n_columns <= 25 else 0.17)


def _in_order(graph: FeatureGraph, max_columns: int) -> tuple[IntVector, IntVector]:
    """The columns to draw, with close ones side by side, and the community of each."""
    names = graph.columns
    strength = graph.weights.max(1, initial=0)
    linked = np.argsort(-strength, kind="stable")[: min(max_columns, np.count_nonzero(strength))]
    if not len(linked):
        return linked, linked
    of_name = {name: index for index, members in enumerate(graph.communities()) for name in members}
    community = np.array([of_name[name] for name in names])
    order = leaves_list(graph.hierarchy())
    order = order[np.isin(order, linked)]
    order = order[np.argsort(community[order], kind="stable")]
    return order, np.unique(community[order], return_inverse=True)[1]


def _arcs(ax: Axes, first: IntVector, second: IntVector, strengths: Any, signs: IntVector) -> None:
    """Draw an arc for each edge, styled by its sign, and the legend."""
    # Parabolas, unlike half circles, leave a column in different directions.
    along = np.linspace(0, 1, 21)
    spans = (second - first)[:, None]
    across = (spans / max(spans.max(), 8)) ** 0.7 * 4 * along * (1 - along)
    points = np.stack([across, first[:, None] + spans * along], axis=2)
    widths = 0.6 + 2.6 * strengths / strengths.max()
    keys = []
    for sign, (shade, dashes) in _LINES.items():
        has_sign = signs == sign
        if has_sign.any():
            style = {"color": shade, "linestyle": dashes}
            ax.add_collection(
                LineCollection(points[has_sign], linewidth=widths[has_sign], alpha=0.75, **style)
            )
            keys.append(Line2D([], [], linewidth=2.5, label=TRENDS[sign], **style))
    ax.legend(
        handles=keys,
        loc="lower left",
        frameon=False,
        fontsize=9,
        labelspacing=0.1,
        borderpad=0,
        borderaxespad=0,
    )
