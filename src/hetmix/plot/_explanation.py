"""Why an additive model scores a row as it does."""

from typing import Any

from matplotlib.axes import Axes

from hetmix._utils import HetmixError, check_int
from hetmix.plot._frames import checked_additive
from hetmix.plot._style import INK, axes, colour, plain, short_number


def explanation(model: Any, row: Any, *, n_terms: int = 8, ax: Axes | None = None) -> Axes:
    """Draw the largest parts of one row's score, as `explain` gives them.

    Parameters
    ----------
    model : fitted additive model
        With more than two classes, the parts are those of the predicted class.
    row : table
        One row, such as `X.iloc[[7]]`.
    n_terms : int, default 8
        How many columns and pairs get a bar. The others share one.
    ax : Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from hetmix.linear import OccurrenceRegressor
    >>> model = OccurrenceRegressor().fit({"size": ["small", "large"] * 20}, [10, 30] * 20)
    >>> ax = explanation(model, {"size": ["large"]}, ax=Figure().add_subplot())
    >>> [round(float(bar.get_width())) for bar in ax.patches]
    [10]
    """
    check_int("n_terms", n_terms, 1)
    parts = checked_additive(model).explain(row)
    if len(parts) != 1:
        raise HetmixError(
            f"row must be a table of one row, as X.iloc[[0]] is, not of {len(parts):,}."
        )
    parts = (parts[model.predict(row)[0]] if parts.columns.nlevels > 1 else parts).iloc[0]
    terms = parts.iloc[:-1].sort_values(key=abs, ascending=False, kind="stable")
    names = list(map(plain, terms.index[:n_terms]))
    sizes = list(terms.iloc[:n_terms])
    if len(terms) > n_terms:
        names = [*names, "all others"]
        sizes = [*sizes, terms.iloc[n_terms:].sum()]
    ax = axes(ax, (5.2, 0.9 + 0.3 * len(names)))
    ax.barh(range(len(names)), sizes, color=[colour(int(size < 0)) for size in sizes])
    ax.set_yticks(range(len(names)), names)
    ax.axvline(0, color=INK, linewidth=0.8)
    start = short_number(parts.iloc[-1])
    end = short_number(parts.sum())
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=f"From the average {start} to {end}")
    return ax
