"""What an additive model has learned of a column, or of a pair of columns."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hetmix._utils import (
    FloatVector,
    HetmixError,
    IntVector,
    format_percent,
    quote,
    suggest,
)
from hetmix.plot._frames import as_numbers, effect_frames
from hetmix.plot._style import FAINT, SOFT, axes, colour, plain, round_ticks, short_number

# The most levels that get a dot.
_MAX_LEVELS = 12
# The most levels of a pair's second column that get a line.
_MAX_LINES = 5
_LETTERS_PER_INCH = 8  # of the axes' width, for a level's name
# Up to so many levels have room for two lines each, of at least so many letters.
_MAX_WRAPPED = 5
_WRAPPED_LETTERS = 14
# A pair of two numbers has a line at each of these quantiles of the second.
_CUTS = np.array([0.1, 0.5, 0.9])
# The histogram under a curve has so many bars, and takes this share of the height.
_N_BARS = 20
_BARS_HEIGHT = 0.16


def effect(
    model: Any,
    name: str,
    *,
    limits: tuple[float, float] | None = None,
    label: str | None = None,
    legend: bool = True,
    reference: float | None = 0.0,
    as_percent: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw what a column, or a pair of columns, adds to a model's score.

    A number gets a curve, and the 12 commonest levels a dot each. A pair has a line for each of
    a few values of one of its columns and, with more than two classes, is that of the class
    which it moves most. A column's 95% band is shaded, or drawn as a bar through each dot.
    Where the rows lie is shown by a histogram under a curve, or by a share beside each dot.

    Parameters
    ----------
    model : fitted additive model, or its `effects_`
        An `OccurrenceClassifier`, `OccurrenceRegressor` or `OccurrenceCox`.
    name : str
        A key of `effects_`, such as "age" or "age × sex".
    limits : pair of float, optional
        The least and greatest effect on the axis, to put several figures on one scale.
    label : str, optional
        That of the effect's axis. By default, "Effect of" and the name.
    legend : bool, default True
        Name the lines, if there are several.
    reference : float or None, default 0
        Where a line marks the average.
    as_percent : bool, default False
        Label the effect's axis in percent, for frames of probabilities.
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
    >>> ax = effect(model, "size", ax=Figure().add_subplot())
    >>> [text.get_text() for text in ax.get_yticklabels()]
    ['large', 'small']
    """
    frames = model if isinstance(model, Mapping) else effect_frames(model)
    if name not in frames:
        raise HetmixError(f"The model has no effect {quote(name)}. {suggest(str(name), frames)}")
    frame, off_curve = _split_off_curve(frames[name])
    title = None
    if "value" in frame:
        lines = frame.filter(regex="^effect").rename(columns=lambda key: key[len("effect_") :])
        values = frame["value"]
        shares = frame["share"]
    else:
        values, lines, shares, title = _pair_lines(frame, name)
    ax = axes(ax, (4.6, 3.2))
    is_curve = _is_number(values)
    if reference is not None:
        mark = ax.axhline if is_curve else ax.axvline
        mark(reference, color=SOFT, linewidth=0.7, linestyle=":")
    scale = (_curves if is_curve else _dots)(ax, values, lines, shares)
    _bands(ax, frame, is_curve=is_curve)
    scale.set_label_text(f"Effect of {plain(name, 40)}" if label is None else label)
    if limits is not None and limits[0] < limits[1]:
        margin = 0.06 * (limits[1] - limits[0])
        ax.set(**{f"{scale.axis_name}lim": (limits[0] - margin, limits[1] + margin)})
    round_ticks(scale, as_percent=as_percent)
    if is_curve:
        _histogram(ax, as_numbers(values), shares.to_numpy())
        _name_off_curve(ax, off_curve, as_percent=as_percent)
    ax.tick_params(labelsize=9, length=2)
    if legend and lines.shape[1] > 1:
        _legend(ax, title, is_beside=is_curve)
    return ax


def _split_off_curve(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The lines to draw, and those of a number that is missing or may be a code for that."""
    is_off = np.zeros(len(frame), bool)
    for key, codes in frame.attrs.get("doubtful", {}).items():
        is_off |= frame[key].isin(codes).to_numpy()
    if "value" in frame and _is_number(frame["value"]):
        is_off |= frame["value"].isna().to_numpy()
    return frame[~is_off], frame[is_off]


def _legend(ax: Axes, title: str | None, *, is_beside: bool) -> None:
    """Name the lines beside the axes or, where the levels' shares stand there, above them."""
    style: dict[str, Any] = {"fontsize": 8, "title_fontsize": 8, "handlelength": 1}
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    if not is_beside:
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2, "columnspacing": 1}
    ax.legend(title=title, frameon=False, borderpad=0, labelspacing=0.15, **style, **place)


def _is_number(values: pd.Series) -> bool:
    return values.dtype.kind in "iufMm" or pd.api.types.infer_dtype(values) == "time"


def _format_value(values: pd.Series, number: float) -> str:
    """A tick label for `number`, as a date, a time or a number like the `values`."""
    if values.dtype.kind == "M":
        return str(np.datetime64(round(number), "s").astype("datetime64[D]"))
    if values.dtype.kind in "mO":
        return f"{number // 3600:.0f}:{number % 3600 // 60:02.0f}"
    if 1000 < number < 2300:
        return f"{number:.0f}"
    # Latitudes, say, differ only in their fourth digit.
    size = values.abs().max() / (values.max() - values.min() or np.inf)
    return short_number(number, 3 + int(np.log10(max(size, 1))))


def _curves(ax: Axes, values: pd.Series, lines: pd.DataFrame, shares: pd.Series) -> Any:
    """Draw a number's effects as curves, and return the axis of the effect."""
    places = as_numbers(values)
    known = ~np.isnan(places)
    for index, (key, line) in enumerate(lines.items()):
        ax.plot(places[known], line[known], color=colour(index), label=plain(key, 14))
    if values.dtype.kind == "M" and len(years := _round_years(values)) > 1:
        starts = (years - 1970).astype("datetime64[Y]").astype("datetime64[s]").astype(float)
        ax.set_xticks(starts, map(str, years))
    elif values.dtype.kind in "MmO":
        ticks = np.array([[0.8, 0.2], [0.2, 0.8]]) @ places[known][[0, -1]]
        ax.set_xticks(ticks, [_format_value(values, tick) for tick in ticks])
    else:
        round_ticks(ax.xaxis)
    return ax.yaxis


def _name_off_curve(ax: Axes, frame: pd.DataFrame, *, as_percent: bool) -> None:
    """Give the effects of the values that have no place on a single curve."""
    effects = frame.filter(regex="^effect")
    if "value" not in frame or effects.shape[1] != 1 or frame.empty:
        return
    texts = []
    for value, size in zip(frame["value"], effects.iloc[:, 0], strict=True):
        name = "missing" if pd.isna(value) else short_number(value, 7)
        figure = f"{100 * size:.3g}%" if as_percent else short_number(size)
        texts.append(f"If {name}: {figure}")
    ax.set_title("\n".join(texts), loc="right", size=8, color=SOFT, pad=2)


def _histogram(ax: Axes, places: FloatVector, shares: FloatVector) -> None:
    """Make room under the curves, and draw there the shares of the rows nearest to the places."""
    order = np.argsort(places)[: np.count_nonzero(~np.isnan(places))]
    knots = places[order]
    reached = np.append(0, np.nan_to_num(shares[order]).cumsum())
    if len(knots) < 2 or not reached[-1] > 0:
        return
    middles = knots[:-1] / 2 + knots[1:] / 2
    borders = np.concatenate([2 * knots[:1] - middles[:1], middles, 2 * knots[-1:] - middles[-1:]])
    edges = np.linspace(knots[0], knots[-1], _N_BARS + 1)
    heights = np.diff(np.interp(edges, borders, reached))
    low, high = ax.get_ylim()
    ticks = [tick for tick in ax.get_yticks() if low <= tick <= high]
    room = (high - low) * _BARS_HEIGHT / (1 - _BARS_HEIGHT)
    tops = low - room + room * heights / heights.max()
    ax.fill_between(edges, low - room, np.append(tops, tops[-1]), step="post", color=FAINT, lw=0)
    ax.set(yticks=ticks, ylim=(low - room, high))


def _bands(ax: Axes, frame: pd.DataFrame, *, is_curve: bool) -> None:
    """Draw the band of each effect, if the frame has any."""
    lows = frame.filter(regex="^low").to_numpy()
    highs = frame.filter(regex="^high").to_numpy()
    for index, (low, high) in enumerate(zip(lows.T, highs.T, strict=True)):
        if is_curve:
            places = as_numbers(frame["value"])
            alpha = 0.18 / lows.shape[1] ** 0.5
            ax.fill_between(places, low, high, color=colour(index), alpha=alpha, linewidth=0)
        else:
            shown = _commonest(frame["share"])
            heights = _heights(len(shown), index, lows.shape[1])
            ax.hlines(heights, low[shown], high[shown], color=colour(index), alpha=0.45)


def _heights(n_levels: int, index: int, n_lines: int) -> FloatVector:
    """Where one of several lines has its dots, a little apart from the others'."""
    return np.arange(n_levels) + 0.5 * (index - (n_lines - 1) / 2) / n_lines


def _commonest(shares: pd.Series) -> IntVector:
    """The positions of the levels that get a dot."""
    return np.sort(np.argsort(-shares.to_numpy(), kind="stable")[:_MAX_LEVELS])


def _round_years(dates: pd.Series) -> IntVector:
    """A few years that begin among the dates."""
    first = dates.min().year + 1
    last = dates.max().year
    years = np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True).tick_values(first, last))
    return np.intersect1d(years, range(first, last + 1)).astype(np.intp)


def _dots(ax: Axes, values: pd.Series, lines: pd.DataFrame, shares: pd.Series) -> Any:
    """Draw the commonest levels' effects as dots, and return the axis of the effect."""
    shown = _commonest(shares)
    inches = ax.bbox.width / ax.figure.dpi
    length = max(round(_LETTERS_PER_INCH * inches), 18)
    names = ["(missing)" if pd.isna(value) else str(value) for value in values.iloc[shown]]
    if len(shown) <= _MAX_WRAPPED:
        width = max(length - 6, _WRAPPED_LETTERS)
        names = [_in_two_lines(name, width) for name in names]
    else:
        names = [plain(name, length) for name in names]
    if len(shown) < len(values):
        ax.set_title(f"The {len(shown)} commonest", loc="left", size=8, color=SOFT, pad=2)
    for index, (key, line) in enumerate(lines.items()):
        style = {"color": colour(index), "label": plain(key, 14), "markersize": 5}
        ax.plot(line.iloc[shown], _heights(len(shown), index, lines.shape[1]), "o", **style)
    beside: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "size": 8, "color": SOFT}
    for place, share in enumerate(shares.iloc[shown]):
        if share >= 0:
            ax.text(1.02, place, format_percent(share), va="center", **beside)
    if shares.notna().any():
        ax.text(1.02, -0.6, "rows", va="bottom", style="italic", **beside)
    ax.set_yticks(range(len(shown)), names)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    return ax.xaxis


def _in_two_lines(name: str, width: int) -> str:
    """The name broken after the last space or underscore that fits a line."""
    breaks = [match.end() for match in re.finditer("[ _]", name[: width + 1])]
    if len(name) <= width or not breaks:
        return plain(name, width + 4)
    parts = (name[: breaks[-1]].rstrip(), name[breaks[-1] :])
    return "\n".join(plain(part, width + 4) for part in parts)


def _pair_lines(frame: pd.DataFrame, name: str) -> tuple[pd.Series, pd.DataFrame, pd.Series, str]:
    """One column's values, the effects at a few of the other's, the shares, and its name."""
    effects = frame.filter(regex="^effect")
    keys = ["value_1", "value_2"]
    names = dict(zip(keys, frame.attrs.get("columns") or name.partition(" × ")[::2], strict=True))
    strongest = effects.columns[np.argmax(frame["share"] @ (effects - effects.mean()).abs())]
    along, across = sorted(
        keys, key=lambda key: (not _is_number(frame[key]), -frame[key].nunique())
    )
    rows, columns = (pd.factorize(frame[key], use_na_sentinel=False)[0] for key in (along, across))
    grid, shares = np.zeros((2, rows.max() + 1, columns.max() + 1))
    grid[rows, columns] = frame[strongest]
    shares[rows, columns] = frame["share"]
    values, others = (
        frame[key].drop_duplicates().reset_index(drop=True) for key in (along, across)
    )
    if _is_number(others):
        below = np.cumsum(shares.sum(0) * others.notna().to_numpy())
        shown = np.unique(np.searchsorted(below, _CUTS * below[-1]))
        labels = [_format_value(others, number) for number in as_numbers(others)[shown]]
    else:
        shown = np.sort(np.argsort(-shares.sum(0), kind="stable")[:_MAX_LINES])
        labels = ["(missing)" if pd.isna(value) else str(value) for value in others.iloc[shown]]
    title = plain(names[across], 14)
    if effects.shape[1] > 1:
        title = f"For {plain(strongest[len('effect_') :], 12)}, by\n{title}"
    lines = pd.DataFrame(grid[:, shown], columns=labels)
    return values, lines, pd.Series(shares.sum(1)), title
