"""The forest plot of a trial's subgroups."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hetmix._utils import HetmixError, format_interval, format_p, listing, quote
from hetmix.plot._style import INK, SOFT, axes, colour, plain

# The measures that subgroups have, each with its value for no effect.
_NO_EFFECT = {"hazard ratio": 1, "risk ratio": 1, "rate ratio": 1, "common odds ratio": 1}
_NO_EFFECT |= {"mean difference": 0}
# A ratio axis covers the estimates only from 1 / this to this.
_MAX_RATIO = 20
# Only subgroups with this share of the rows widen the axis to fit their intervals.
_LARGE_SHARE = 0.1


@dataclass(frozen=True)
class Forest:
    """What the forest plot of one arm shows. `measures` and `subgroups` are a `TrialModel`'s.

    `measure_name` stands on the axis, if it is not the measure's usual one.
    """

    arm: Any
    control: Any
    n_rows: int
    measures: pd.DataFrame
    subgroups: pd.DataFrame
    column_labels: Mapping[str, str]
    measure_name: str | None = None

    @property
    def size(self) -> tuple[float, float]:
        """The inches at which every subgroup has a line to itself."""
        return 5.2, 0.7 + 0.22 * len(self.lines())

    def lines(self) -> pd.DataFrame:
        """All rows, and then a heading for each column above its levels. A heading has no `n`."""
        is_shown = (self.measures["arm"] == self.arm) & self.measures["measure"].isin(_NO_EFFECT)
        lines = [self.measures[is_shown].iloc[0].to_dict() | {"level": "All", "n": self.n_rows}]
        if not self.subgroups.empty:
            of_arm = self.subgroups[self.subgroups["arm"] == self.arm]
            for name, levels in of_arm.groupby("column", sort=False):
                title = self.column_labels.get(name, name)
                lines.append({"level": title, "p_corrected": levels["p_corrected"].iloc[0]})
                lines += levels.assign(n=levels["n"] + levels["n_control"]).to_dict("records")
        return pd.DataFrame(lines)


def forest(model: Any, *, arm: Any = None, ax: Axes | None = None) -> Axes:
    """Draw an arm's unadjusted effect in all rows and within each subgroup.

    A square grows with its rows, and an arrow marks an interval that runs off the axis. Beside each
    column stands its test of interaction, corrected for the number of such tests.

    Parameters
    ----------
    model : TrialModel
        Fitted with `subgroups`.
    arm : label, optional
        The arm to compare with the control. It may be left out if there is one only.
    ax : Axes, optional
        By default, a new figure as high as the subgroups need.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from matplotlib.figure import Figure
    >>> from hetmix.trial import TrialModel
    >>> X = pd.DataFrame({"arm": ["placebo", "drug"] * 30, "sex": ["f", "f", "m", "m"] * 15})
    >>> model = TrialModel(treatment="arm", subgroups=["sex"]).fit(X, [1, 0, 0, 0, 0] * 12)
    >>> forest(model, ax=Figure().add_subplot()).get_xlabel()
    'Risk ratio, drug against placebo'
    """
    if getattr(model, "measures_", pd.DataFrame()).empty:
        raise HetmixError("Pass a fitted TrialModel. One from an earlier release must be refitted.")
    control, *others = model.arms_
    if arm is None and len(others) == 1:
        arm = others[0]
    if arm not in others:
        raise HetmixError(f"arm must be one of {listing(others)}, not {quote(arm)}.")
    n_rows = model.unadjusted_effects_["n_rows"].to_dict()[arm]
    labels = model.schema_.column_labels
    return draw_forest(
        Forest(arm, control, n_rows, model.measures_, model.subgroup_effects_, labels), ax=ax
    )


def draw_forest(data: Forest, *, ax: Axes | None = None) -> Axes:
    """Draw the forest plot of one arm, and return its axes."""
    lines = data.lines()
    ax = axes(ax, data.size)
    measure = lines["measure"][0]
    null_value = _NO_EFFECT[measure]
    figures = lines[["estimate", "low", "high"]].to_numpy(float)
    with np.errstate(divide="ignore"):
        places = np.log(figures) if null_value else figures
    # The wide interval of a small subgroup would leave no room for the others.
    is_large = (lines["n"] >= _LARGE_SHARE * lines["n"][0]).to_numpy()
    left, right = _limits(ax, np.append(places[is_large], places[:, 0]), is_ratio=bool(null_value))
    rows = np.arange(len(lines))
    middle, low, high = places.clip(left, right).T
    ax.axvline(0, color=SOFT, linewidth=0.8)
    ax.axvline(middle[0], color=colour(0), linewidth=0.8, linestyle=(0, (2, 2)))
    ax.hlines(rows, low, high, color=INK, linewidth=1.1)
    sizes = 12 + 60 * lines["n"] / lines["n"][0]
    shown = middle == places[:, 0]
    for marker, has_marker in (("D", shown & (rows == 0)), ("s", shown & (rows > 0))):
        ax.scatter(
            middle[has_marker],
            rows[has_marker],
            sizes[has_marker] * 0.7,
            colour(0),
            marker=marker,
            zorder=3,
        )
    for marker, end, is_cut in (("<", low, places[:, 1] < left), (">", high, places[:, 2] > right)):
        ax.plot(end[is_cut], rows[is_cut], marker, color=INK, markersize=4, clip_on=False)

    def beside(text: str, side: int, row: float, **style: Any) -> None:
        place = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        style |= {"ha": "left" if side else "right", "va": "center", "size": 9}
        ax.annotate(text, (side, row), (8 if side else -8, 0), **place, **style)

    footnote = _footnote(data.subgroups)
    for row, line in enumerate(lines.itertuples()):
        if np.isnan(line.n):
            beside(plain(line.level, 22), 0, row, weight="bold", color=INK)
            if not np.isnan(line.p_corrected):
                beside(
                    f"interaction {format_p(line.p_corrected)}{'*' * bool(footnote)}",
                    1,
                    row,
                    color=SOFT,
                )
        else:
            weight = "normal" if row else "bold"
            beside(f"{plain(line.level, 16)} ({line.n:,.0f})", 0, row, weight=weight, color=INK)
            beside(format_interval(*figures[row], is_ratio=bool(null_value)), 1, row, color=INK)
    ax.spines["left"].set_visible(False)
    ax.set(xlim=(left, right), ylim=(len(lines) - 0.4, -0.7), yticks=[])
    name = data.measure_name or measure
    ax.set_xlabel(
        f"{name.capitalize()}, {plain(data.arm, 16)} against {plain(data.control, 16)}", size=9
    )
    beside(footnote, 1, len(lines) + 0.3, color=SOFT, annotation_clip=False)
    return ax


def _footnote(subgroups: pd.DataFrame) -> str:
    if subgroups.empty:
        return ""
    n_tests = subgroups.drop_duplicates(["arm", "column"])["p_corrected"].count()
    return f"* corrected for {n_tests} tests" if n_tests > 1 else ""


def _limits(ax: Axes, places: Any, *, is_ratio: bool) -> tuple[float, float]:
    """Set the x axis's ticks, and return its limits. Ratios are placed by their logarithms."""
    covered = np.append(places[np.isfinite(places)], 0)
    if is_ratio:
        covered = np.append(covered.clip(-np.log(_MAX_RATIO), np.log(_MAX_RATIO)), [-0.25, 0.25])
    margin = 0.06 * (np.ptp(covered) or 1)
    left = covered.min() - margin
    right = covered.max() + margin
    if not is_ratio:
        ax.xaxis.set_major_locator(MaxNLocator(4))
        return left, right
    for steps in ((1.25, 1.5, 2), (1.5, 2, 3), (2, 4, 8), (3, 10), (10,)):
        ratios = np.array([*(float(f"{1 / step:.2g}") for step in steps), 1, *steps])
        ratios = ratios[(np.log(ratios) >= left) & (np.log(ratios) <= right)]
        if np.diff(np.sort(np.log(ratios))).min(initial=np.inf) > (right - left) / 6:
            break
    ax.set_xticks(np.log(ratios), [f"{ratio:g}" for ratio in ratios])
    return left, right
