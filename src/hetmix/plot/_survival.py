"""Survival curves, with the numbers at risk."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hetmix._utils import HetmixError
from hetmix.plot._style import INK, SOFT, axes, colour, plain
from hetmix.survival import as_incidence

# The most steps drawn in a curve, which bounds the size of the page.
_MAX_STEPS = 400
# Censored times are marked only if a curve has at most this many.
_MAX_MARKS = 80
# Confidence bands are shaded only for at most this many curves.
_MAX_BANDS = 3
_DASHES = ("solid", (0, (4, 1.2)), (0, (1, 1)), (0, (4, 1, 1, 1)))
# The distance from the axis to the numbers at risk, in points.
_BELOW = 40
# The height of one line of numbers at risk, in points.
_LINE = 13


def survival_curves(model: Any, *, label: str = "Time", ax: Axes | None = None) -> Axes:
    """Draw Kaplan and Meier's curves, or cumulative incidences, with the numbers at risk below.

    Up to three curves have their intervals shaded. Ticks mark censored times, where they are few.

    Parameters
    ----------
    model : TrialModel or DataFrame
        One that was fitted to a censored time, or what `kaplan_meier` or `cumulative_incidence`
        returns.
    label : str, default "Time"
        The title of the time axis.
    ax : Axes, optional
        By default, a new figure. Give one with `layout="constrained"`, to make room below.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from matplotlib.figure import Figure
    >>> from hetmix.survival import kaplan_meier
    >>> y = pd.DataFrame({"died": [1, 0, 1, 1], "months": [2, 3, 5, 8]})
    >>> ax = survival_curves(kaplan_meier(y), ax=Figure().add_subplot())
    >>> [text.get_text() for text in ax.texts]
    ['Number at risk', '4', '4', '2', '1', '1']
    """
    frame = getattr(model, "curves_", model)
    if not isinstance(frame, pd.DataFrame) or "at_risk" not in frame:
        raise HetmixError(
            "Pass what kaplan_meier returns, or a TrialModel that was fitted to a censored time."
        )
    if "competing" in frame and "survival" in frame:
        frame = as_incidence(frame)
    is_incidence = "incidence" in frame
    frame = frame.assign(share=frame["incidence" if is_incidence else "survival"])
    lines = dict(list(frame.groupby("group", sort=False))) if "group" in frame else {"": frame}
    ax = axes(ax, curves_size(len(lines)))
    end = frame["time"].max() or 1.0
    # With late entry, the axis starts where the first row comes to be at risk.
    first = frame["time"][frame["at_risk"] > 0].min()
    start = frame["time"][frame["time"] < first].max() if first > 0 else 0.0
    ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(start, end)
    start = max(ticks[ticks <= start].max(), 0)
    ticks = ticks[(ticks >= start) & (ticks <= end)]

    def below(text: str, x: float, line: int, shift: float = 0, **style: Any) -> None:
        place = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        ax.annotate(
            text, (x, 0), (shift, -_BELOW - _LINE * line), size=9, va="top", **place, **style
        )

    below("Number at risk", start, 0, -10, color=SOFT)
    margin = 6 + 3 * len(f"{frame['at_risk'].max():,}")
    for index, (name, line) in enumerate(lines.items()):
        _curve(ax, line, index, plain(name, 28), has_band=len(lines) <= _MAX_BANDS)
        if name != "":
            below(plain(name, 14), start, index + 1, -margin, ha="right", color=colour(index))
        at_risk = np.append(line["at_risk"], 0)[np.searchsorted(line["time"], ticks)]
        for tick, number in zip(ticks, at_risk, strict=True):
            below(f"{number:,}", tick, index + 1, ha="center", color=INK)
    ax.set(xlim=(start, end + 0.02 * (end - start)), xticks=ticks, xlabel=plain(label, 60))
    # Rare events would leave the curves on top of each other.
    if is_incidence:
        top = np.clip(1.4 * frame["share"].max(), 0.01, 1)
        ax.set(ylim=(0, 1.02 * top), ylabel="Cumulative incidence")
    else:
        drop = 1 - frame["share"].min()
        bottom = 0 if drop > 0.3 else 1 - max(1.6 * drop, 0.01)
        ax.set(ylim=(bottom, 1 + 0.02 * (1 - bottom)), ylabel="Free of the event")
    ax.yaxis.set(
        major_locator=MaxNLocator(6, steps=[1, 2, 5, 10]), major_formatter=PercentFormatter(1)
    )
    if len(lines) > 1:
        ax.legend(loc="best", frameon=True, edgecolor="none", framealpha=0.8, fontsize=9)
    return ax


def curves_size(n_curves: int) -> tuple[float, float]:
    """The inches that leave room for the numbers at risk."""
    return 5.2, 3.5 + n_curves * _LINE / 72


def _curve(ax: Axes, line: pd.DataFrame, index: int, name: str, *, has_band: bool) -> None:
    # Steps too small to see would only make the page large.
    moves = (line["share"] - line["share"].iloc[0]).abs()
    heights = moves / (moves.iloc[-1] or 1) * _MAX_STEPS
    steps = pd.concat([line[~np.ceil(heights).duplicated()], line.tail(1)])
    style = {"color": colour(index), "linestyle": _DASHES[index % len(_DASHES)], "linewidth": 1.6}
    ax.step(steps["time"], steps["share"], where="post", label=name, **style)
    if has_band and steps["low"].notna().all():
        ends = steps["time"], steps["low"], steps["high"]
        ax.fill_between(*ends, step="post", color=colour(index), alpha=0.12, linewidth=0)
    marks = line[line["censored"] > 0]
    if len(marks) <= _MAX_MARKS:
        ax.plot(marks["time"], marks["share"], "|", color=colour(index), markersize=5)
