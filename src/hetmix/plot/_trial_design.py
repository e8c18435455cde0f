"""A trial's flow of participants, its effect at each visit, and a cohort's overlap."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from hetmix.plot._style import FAINT, INK, SOFT, axes, colour, plain, round_ticks

# Up to this many visits each get a tick.
_MAX_TICKS = 12


def draw_flow(top: str, columns: Sequence[Sequence[str]], *, ax: Axes | None = None) -> Axes:
    """Draw one box above a column of boxes for each arm, as CONSORT does. The texts are `plain`."""
    ax = axes(ax, (5.2, 3.2))
    ax.set_axis_off()
    box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": SOFT}
    style = {"ha": "center", "va": "center", "size": 9, "color": INK, "bbox": box}
    places = (np.arange(len(columns)) + 0.5) / len(columns)
    ax.plot([0.5, 0.5], [0, 0.5], places[[0, -1]], [0.5, 0.5], color=SOFT, linewidth=1)
    ax.text(0.5, 0, top, **style)  # type: ignore[arg-type]
    for place, texts in zip(places, columns, strict=True):
        ax.plot([place, place], [0.5, len(texts)], color=SOFT, linewidth=1)
        for depth, text in enumerate(texts, 1):
            ax.text(place, depth, text, **style)  # type: ignore[arg-type]
    ax.set(xlim=(0, 1), ylim=(len(columns[0]) + 0.35, -0.4))
    return ax


def draw_visits(lines: pd.DataFrame, visit: str, measure: str, *, ax: Axes | None = None) -> Axes:
    """Draw each arm's estimate and interval at each visit. `lines` are `TrialModel.visits_`."""
    ax = axes(ax, (5.2, 3.4))
    labels = list(lines["visit"].unique())
    are_numbers = pd.api.types.is_numeric_dtype(lines["visit"])
    places = np.array(labels, float) if are_numbers else np.arange(len(labels)) * 1.0
    step = (np.ptp(places) or 1) / 60
    name = lines["measure"].iloc[0]
    is_ratio = "ratio" in name.split()
    ax.axhline(int(is_ratio), color=SOFT, linewidth=0.8)
    n_arms = lines["arm"].nunique()
    for index, (arm, of_arm) in enumerate(lines.groupby("arm", sort=False)):
        x = places[[labels.index(label) for label in of_arm["visit"]]]
        x = x + step * (index - (n_arms - 1) / 2)
        figures = of_arm[["estimate", "low", "high"]].to_numpy(float)
        figures = figures * (100 if name == "risk difference" else 1)
        is_drawn = np.isfinite(figures) & ((figures > 0) | (not is_ratio))
        estimate, low, high = np.where(is_drawn, figures, np.nan).T
        ax.vlines(x, low, high, color=colour(index), linewidth=1.2)
        ax.plot(x, estimate, "o-", color=colour(index), markersize=5, label=plain(arm, 24))
    if is_ratio:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    else:
        round_ticks(ax.yaxis)
        ax.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    if len(labels) <= _MAX_TICKS or not are_numbers:
        every = -(-len(labels) // _MAX_TICKS)
        texts = [f"{label:g}" if are_numbers else plain(label, 14) for label in labels]
        is_crowded = sum(map(len, texts[::every])) > 45
        slant = {"rotation": 30, "ha": "right"} if is_crowded else {}
        ax.set_xticks(places[::every], texts[::every], **slant)
    ax.set_xlabel(plain(visit, 60))
    ax.set_ylabel(measure.replace(", ", ",\n"))
    if n_arms > 1:
        ax.legend(fontsize=9, loc="lower left", bbox_to_anchor=(0, 1), ncols=min(n_arms, 3))
    return ax


def draw_overlap(bins: pd.DataFrame, arm: str, control: str, *, ax: Axes | None = None) -> Axes:
    """Draw the histogram of an arm's propensities above the control's, from `overlap_`."""
    ax = axes(ax, (5.2, 3.4))
    bars = {"width": bins["to"] - bins["from"], "align": "edge", "edgecolor": "white"}
    ax.bar(bins["from"], bins["n"], color=colour(0), label=plain(arm), **bars)
    ax.bar(bins["from"], -bins["n_control"], color=colour(1), label=plain(control), **bars)
    ax.axhline(0, color=FAINT, linewidth=0.8)
    round_ticks(ax.yaxis)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):,.0f}"))
    ax.set(xlabel=f"Propensity for {plain(arm)}", ylabel="Rows")
    ax.legend(fontsize=9)
    return ax
