"""One column of a real table beside the same column of a synthetic one."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from hetmix._parse import DAY
from hetmix._table import (
    NO_VALUE,
    OTHER_LEVELS,
    Column,
    Table,
    commonest_levels,
    inner_range,
    may_be_counted,
    with_people,
)
from hetmix._utils import FloatVector, HetmixError, quote, silenced, suggest
from hetmix.plot._style import axes, colour, plain

# The most levels that get a bar. The others share one.
_MAX_LEVELS = 8
_N_BINS = 16
# The colour of the real table's bars.
_REAL = "#b9c2cd"


def real_and_drawn(
    model: Any, real: Any, drawn: Any, column: str, *, ax: Axes | None = None
) -> Axes:
    """Draw a column's distribution in a real table and in a synthetic one.

    Levels that fewer than five people share are pooled, and the outermost numbers count towards the
    outer bars, so the figure points to no one.

    Parameters
    ----------
    model : fitted TableDiffusion or ChainedImputer
        What reads both tables.
    real, drawn : table
        Rows with the columns that the model was fitted on.
    column : str
        The name of a column of labels, numbers or dates.
    ax : Axes, optional
        By default, a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from hetmix.impute import ChainedImputer
    >>> table = {"pet": ["cat", "dog", "dog", None] * 10, "kg": [4, 20, 30, 25] * 10}
    >>> model = ChainedImputer().fit(table)
    >>> ax = real_and_drawn(model, table, model.transform(table), "pet", ax=Figure().add_subplot())
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['dog', 'cat', '(missing)']
    """
    with silenced():
        tables = model._read(real), model._read(drawn)
    if tables[0].people is None:
        tables = with_people(tables[0], model.schema_.group), tables[1]
    known = {c.name: c for c in tables[0].columns if not c.has_items}
    if column not in known:
        raise HetmixError(f"The model has no values of {quote(column)}. {suggest(column, known)}")
    ax = axes(ax, (4.0, 2.8))
    draw = _levels if known[column].has_levels else _numbers
    draw(ax, known[column], *tables)
    ax.tick_params(labelsize=9, length=2)
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=2,
        fontsize=9,
        frameon=False,
        borderpad=0,
        borderaxespad=0.2,
    )
    return ax


def _levels(ax: Axes, column: Column, real: Table, drawn: Table) -> None:
    n_levels = len(column.levels)
    # Codes count from -2: an unseen level, and then a missing value.
    counts = np.stack(
        [np.bincount(t[column.name] + 2, minlength=n_levels + 2) for t in (real, drawn)]
    )
    shown = commonest_levels(counts[0, 2:], may_be_counted(real, column), _MAX_LEVELS)
    if not column.has_ranks:
        shown = shown[np.argsort(-counts[0, shown + 2], kind="stable")]
    others = counts.sum(1) - counts[:, 1] - counts[:, shown + 2].sum(1)
    bars = np.column_stack([counts[:, shown + 2], others, counts[:, 1]])
    names = [*(plain(column.levels[code], 18) for code in shown), OTHER_LEVELS, NO_VALUE]
    kept = np.flatnonzero(bars.any(0))
    shares = bars[:, kept] / counts.sum(1, keepdims=True).clip(1)
    places = np.arange(len(kept))
    ax.barh(places - 0.2, shares[0], 0.4, color=_REAL, label="real")
    ax.barh(places + 0.2, shares[1], 0.4, color=colour(0), label="drawn")
    ax.set_yticks(places, [names[index] for index in kept])
    ax.set_ylim(len(kept) - 0.5, -0.5)
    ax.xaxis.set(major_locator=MaxNLocator(3), major_formatter=_percent)


def _numbers(ax: Axes, column: Column, real: Table, drawn: Table) -> None:
    cells = [table[column.name][~table.is_missing(column.name)] for table in (real, drawn)]
    limits = inner_range(real, real[column.name]) if len(cells[0]) else (-np.inf, np.inf)
    edges = _edges(np.concatenate(cells).clip(*limits))
    shares = [
        np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / max(table.n_rows, 1)
        for values, table in zip(cells, (real, drawn), strict=True)
    ]
    label = ["hour"] * column.is_time_of_day
    missing = [table.is_missing(column.name).mean() for table in (real, drawn)]
    if any(missing):
        label.append("missing: {:.1%} real, {:.1%} drawn".format(*missing))
    ax.set_xlabel("; ".join(label), fontsize=9)
    if column.is_time_of_day:
        edges = edges / 3600
    if column.is_date and not column.is_time_of_day:
        edges = edges / DAY
        locator = AutoDateLocator(minticks=2, maxticks=4)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=np.ptp(edges) > 2))
        ax.ticklabel_format(axis="x", useOffset=False)
    ax.stairs(shares[0], edges, fill=True, color=_REAL, label="real")
    ax.stairs(shares[1], edges, color=colour(0), linewidth=1.6, label="drawn")
    ax.yaxis.set(major_locator=MaxNLocator(3), major_formatter=_percent)


def _percent(share: float, position: Any = None) -> str:
    return f"{100 * share:.3g}%"


def _edges(values: FloatVector) -> FloatVector:
    """Equal bins over all but the outermost values. Each holds equally many whole numbers."""
    if not len(values):
        return np.array([0.0, 1.0])
    share = min(max(0.005, 10 / len(values)), 0.25)
    low, high = np.quantile(values, [share, 1 - share], method="nearest")
    if low == high or (values == values.round()).all():
        width = np.ceil((high - low + 1) / _N_BINS)
        return np.asarray(low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1))
    return np.linspace(low, high, _N_BINS + 1)
