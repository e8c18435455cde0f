"""How much each column matters to a model."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from hetmix._utils import HetmixError, check_int, format_percent
from hetmix.plot._style import SOFT, axes, colour, plain


def importances(model: Any, *, n_columns: int = 10, ax: Axes | None = None) -> Axes:
    """Draw each column's share of a model's importances, the largest first.

    Parameters
    ----------
    model : fitted model, or its `importances_`
        Such as `Analysis.predictor`.
    n_columns : int, default 10
        How many columns get a bar of their own. The others share one.
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from hetmix.linear import OccurrenceRegressor
    >>> X = {"size": ["small", "large"] * 20, "cup": ["red"] * 20 + ["blue"] * 20}
    >>> model = OccurrenceRegressor().fit(X, [10, 40] * 10 + [20, 50] * 10)
    >>> ax = importances(model, ax=Figure().add_subplot())
    >>> [text.get_text() for text in ax.texts]
    ['75%', '25%']
    """
    check_int("n_columns", n_columns, 1)
    sizes = model if isinstance(model, pd.Series) else getattr(model, "importances_", None)
    if sizes is None:
        raise HetmixError(
            f"This {type(model).__name__} has no importances_. Give a fitted additive model, such "
            "as the predictor of an analysis."
        )
    sizes = sizes.clip(lower=0).sort_values(ascending=False, kind="stable")
    shares = sizes.to_numpy() / (sizes.sum() or 1)
    n_named = n_columns if len(shares) > n_columns + 1 else len(shares)
    names = [plain(name, 26) for name in sizes.index[:n_named]]
    lengths = list(shares[:n_named])
    colours = [colour(0)] * n_named
    if n_named < len(shares):
        names.append(f"{len(shares) - n_named:,} others")
        lengths.append(shares[n_named:].sum())
        colours.append(SOFT)
    ax = axes(ax, importances_size(len(names)))
    bars = ax.barh(range(len(names)), lengths, color=colours, height=0.7)
    ax.bar_label(bars, list(map(format_percent, lengths)), padding=3, size=9, color=SOFT)
    ax.set_yticks(range(len(names)), names)
    ax.set(xticks=[], xlim=(0, 1.12 * max(lengths, default=0) or 1), ylim=(len(names) - 0.5, -0.5))
    ax.spines["bottom"].set_visible(False)
    ax.tick_params(labelsize=9, length=0)
    return ax


def importances_size(n_columns: int) -> tuple[float, float]:
    """The inches that suit so many columns, with the default `n_columns`."""
    return 4.4, 0.15 + 0.22 * min(n_columns, 11)
