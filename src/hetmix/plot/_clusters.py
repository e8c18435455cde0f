"""Clusters on a map of the rows, and what sets each apart."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from hetmix._utils import HetmixError, check_int, format_percent, sampled_positions
from hetmix.plot._style import INK, SOFT, axes, colour, plain

_SHADES = LinearSegmentedColormap.from_list("apart", ["#6aaed6", "#f6f7f9", "#f0a35e"])
# The difference that has the deepest shade.
_FULL = 1.5
# The longest trait that leaves room for the grid.
_TRAIT_LETTERS = 38


def cluster_map(model: Any, X: Any, *, max_rows: int = 1500, ax: Axes | None = None) -> Axes:
    """Draw rows on the first two components of the embedding, coloured by cluster.

    Parameters
    ----------
    model : fitted EmbeddingClustering
        What embeds and labels the rows.
    X : table
        Rows with the columns that the model was fitted on.
    max_rows : int, default 1500
        More rows than this are sampled.
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from hetmix.cluster import EmbeddingClustering
    >>> rows = np.random.default_rng(0).normal([[0], [9]], size=(50, 2, 3)).reshape(100, 3)
    >>> len(cluster_map(EmbeddingClustering().fit(rows), rows, ax=Figure().add_subplot()).lines)
    2
    """
    if not hasattr(model, "embedding_"):
        raise HetmixError(
            f"This {type(model).__name__} holds no embedding. Pass a fitted EmbeddingClustering."
        )
    check_int("max_rows", max_rows, 1)
    table = model._read(X)
    table = table.take(sampled_positions(table.n_rows, max_rows, 0))
    points = np.pad(model.embedding_._embed(table)[:, :2], ((0, 0), (0, 1)))[:, :2]
    order = np.lexsort(points.T)  # the order of the dots then tells nothing of the table's
    points = points[order]
    labels = model.predict(table)[order]
    ax = axes(ax, (5.2, 3.4))
    for label in np.unique(labels):
        members = points[labels == label]
        size = 4 if len(labels) <= 600 else 2.8
        ax.plot(
            *members.T, "o", color=colour(label), markersize=size, markeredgewidth=0, alpha=0.65
        )
        badge = {"boxstyle": "circle", "facecolor": "white", "edgecolor": colour(label)}
        ax.text(*np.median(members, axis=0), str(label), ha="center", va="center", bbox=badge)
    loadings = getattr(model.embedding_, "loadings_", pd.DataFrame())
    ax.set(xticks=[], yticks=[])
    ax.set_xlabel(_component_label(loadings, "z1", 3), color=SOFT, size=9)
    ax.set_ylabel(_component_label(loadings, "z2", 2), color=SOFT, size=9)
    return ax


def _component_label(loadings: pd.DataFrame, component: str, n: int) -> str:
    """An axis label that names up to `n` columns with the largest loadings."""
    if component not in loadings or not loadings[component].any():
        return component
    largest = loadings[component].nlargest(n)
    names = largest.index[largest > largest.iloc[0] / 4]
    return f"{component}: mostly {', '.join(plain(name, 18) for name in names)}"


def cluster_profiles(model: Any, *, max_columns: int = 12, ax: Axes | None = None) -> Axes:
    """Draw a grid of how far each cluster is from the whole table, in the columns that tell most.

    A cell holds a number's difference in standard deviations, or the cluster's share of a level.

    Parameters
    ----------
    model : fitted clusterer
        Any clusterer of `hetmix.cluster`.
    max_columns : int, default 12
        The most lines of the grid.
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from hetmix.cluster import KPrototypes
    >>> model = KPrototypes(2).fit({"kg": [3, 4, 30, 31]})
    >>> [text.get_text() for text in cluster_profiles(model, ax=Figure().add_subplot()).texts]
    ['0', '1', 'kg', '−1.0', '+1.0']
    """
    check_int("max_columns", max_columns, 1)
    if not hasattr(type(model), "profiles_"):
        raise HetmixError(f"This {type(model).__name__} has no clusters. Pass a fitted clusterer.")
    lines = model._fitted_profile.grid(max_columns)
    k = model.n_clusters_
    ax = axes(ax, profiles_size(len(lines)))
    ax.set_axis_off()
    size = 9 if k <= 7 else max(60 / k, 3)
    for label in range(k):
        ax.text(label + 0.5, -0.2, str(label), ha="center", color=colour(label), weight="bold")
    for place, (title, differences, shares) in enumerate(lines):
        name = _trait_label(title)
        ax.text(-0.02 * k, place + 0.5, name, ha="right", va="center", size=9, color=INK)
        for label in np.flatnonzero(np.isfinite(differences)).tolist():
            text = f"{differences[label]:+z.1f}".replace("-", "−").replace("+0.0", "0.0")
            if shares is not None:
                text = format_percent(shares[label])
            ax.text(label + 0.5, place + 0.5, text, ha="center", va="center", size=size, color=INK)
    if lines:
        cells = np.array([differences for _, differences, _ in lines])
        ax.pcolormesh(cells, cmap=_SHADES, vmin=-_FULL, vmax=_FULL, edgecolor="white")
    ax.set(xlim=(0, k), ylim=(len(lines), -0.9))
    return ax


def _trait_label(title: str) -> str:
    """A trait such as "city is Oslo". If it is long, the column's name gives way to the level."""
    column, verb, level = title.partition(" is ")
    if not verb:
        return plain(title, _TRAIT_LETTERS)
    room = _TRAIT_LETTERS - len(verb)
    level = plain(level, max(room - len(column), 2 * room // 3))
    return plain(column, max(room - len(level), room // 3)) + verb + level


def n_profile_lines(model: Any) -> int:
    """The lines that `cluster_profiles` draws by default."""
    return len(model._fitted_profile.grid(12))


def profiles_size(n_lines: int) -> tuple[float, float]:
    return 5.2, 0.28 * (n_lines + 1.5)
