"""What an additive model has learned, and why it scores a row as it does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hetmix._utils import FloatVector, HetmixError, IntVector, check_int, quote, suggest
from hetmix.plot._style import FAINT, INK, SOFT, axes, colour, plain, round_ticks

# The most levels that get a dot.
_MAX_LEVELS = 10
# The most levels of a pair's second column that get a line.
_MAX_LINES = 5
_LETTERS_PER_INCH = 8  # of the axes' width, for a level's name
# A pair of two numbers has a line at each of these quantiles of the second.
_CUTS = np.array([0.1, 0.5, 0.9])


def effect(
    model: Any,
    name: str,
    *,
    limits: tuple[float, float] | None = None,
    label: str | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw what a column, or a pair of columns, adds to a model's score.

    A number gets a curve, and the ten commonest levels a dot each. A pair has a line for each of
    a few values of one of its columns and, with more than two classes, is that of the class
    which it moves most. A column's 95% band is shaded, or drawn as a bar through each dot.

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
    frame = frames[name]
    title = None
    if "value" in frame:
        lines = frame.filter(regex="^effect").rename(columns=lambda key: key[len("effect_") :])
        values = frame["value"]
        shares = frame["share"]
    else:
        values, lines, shares, title = _pair_lines(frame, name)
    ax = axes(ax, (4.6, 3.2))
    draw = _curves if _is_number(values) else _dots
    scale = draw(ax, values, lines, shares)
    _bands(ax, frame, is_curve=draw is _curves)
    scale.set_label_text(f"Effect of {plain(name, 40)}" if label is None else label)
    if limits is not None and limits[0] < limits[1]:
        margin = 0.06 * (limits[1] - limits[0])
        ax.set(**{f"{scale.axis_name}lim": (limits[0] - margin, limits[1] + margin)})
    round_ticks(scale)
    ax.tick_params(labelsize=9, length=2)
    if legend and lines.shape[1] > 1:
        style = {"fontsize": 8, "title_fontsize": 8, "handlelength": 1, "labelspacing": 0.15}
        ax.legend(
            title=title,
            frameon=False,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            borderpad=0,
            **style,
        )
    return ax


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
    parts = _additive(model).explain(row)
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
    start = _short(parts.iloc[-1])
    end = _short(parts.sum())
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=f"From the average {start} to {end}")
    return ax


def effect_frames(model: Any) -> dict[str, pd.DataFrame]:
    """`effects_` with levels as strings, so that codes are not drawn as numbers."""
    frames = _additive(model).effects_
    columns = model._layout.columns
    with_levels = {column.name for column in columns if column.has_levels}
    pairs = dict(zip(list(frames)[::-1], model.interactions_[::-1], strict=False))
    for name, frame in frames.items():
        for key, column in zip(frame.columns, pairs.get(name, [name]), strict=False):
            if column in with_levels:
                levels = {
                    c: str(c)
                    for candidate in columns
                    if candidate.name == column
                    for c in candidate.levels
                }
                cells = frame[key].astype(object)
                frame[key] = pd.Series(
                    [levels.get(c, c) if pd.notna(c) else None for c in cells], dtype=object
                )
        frame.attrs["columns"] = pairs.get(name)
    return frames  # type: ignore[no-any-return]


def as_numbers(values: pd.Series) -> FloatVector:
    """Dates, times of day and durations as seconds."""
    if values.dtype.kind == "M":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp("1970", tz="UTC").as_unit("s")
    elif values.dtype == object:
        values = pd.to_timedelta(values.map(str, na_action="ignore"))
    seconds = values.dt.total_seconds() if values.dtype.kind == "m" else values
    return np.asarray(seconds.to_numpy(float, na_value=np.nan))


def _additive(model: Any) -> Any:
    if not hasattr(model, "explain"):
        raise HetmixError(f"A {type(model).__name__} is not one of hetmix's additive models.")
    return model


def _is_number(values: pd.Series) -> bool:
    return values.dtype.kind in "iufMm" or pd.api.types.infer_dtype(values) == "time"


def _short(value: float, digits: int = 3) -> str:
    text = f"{value:z,.0f}" if 10**digits <= abs(value) < 1e7 else f"{value:z,.{digits}g}"
    return text.replace("-", "−")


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
    return _short(number, 3 + int(np.log10(max(size, 1))))


def _curves(ax: Axes, values: pd.Series, lines: pd.DataFrame, shares: pd.Series) -> Any:
    """Draw a number's effects as curves, and return the axis of the effect."""
    places = as_numbers(values)
    known = ~np.isnan(places)
    ax.axhline(0, color=FAINT, linewidth=1)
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
    if not known.all() and lines.shape[1] == 1:
        note = f"If missing: {_short(float(f'{lines[~known].iloc[0, 0]:.2g}'))}"
        ax.set_title(note, loc="right", size=8, color=SOFT, pad=2)
    return ax.yaxis


def _bands(ax: Axes, frame: pd.DataFrame, *, is_curve: bool) -> None:
    """Draw the band of each effect, if the frame has any."""
    lows = frame.filter(regex="^low").to_numpy()
    highs = frame.filter(regex="^high").to_numpy()
    for index, (low, high) in enumerate(zip(lows.T, highs.T, strict=True)):
        if is_curve:
            places = as_numbers(frame["value"])
            ax.fill_between(places, low, high, color=colour(index), alpha=0.18, linewidth=0)
        else:
            shown = _commonest(frame["share"])
            ax.hlines(range(len(shown)), low[shown], high[shown], color=colour(index), alpha=0.45)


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
    names = ["(missing)" if pd.isna(v) else plain(v, length) for v in values.iloc[shown]]
    if len(shown) < len(values):
        ax.set_title(f"The {len(shown)} commonest", loc="right", size=8, color=SOFT, pad=2)
    ax.axvline(0, color=FAINT, linewidth=1)
    for index, (key, line) in enumerate(lines.items()):
        style = {"color": colour(index), "label": plain(key, 14), "markersize": 5}
        ax.plot(line.iloc[shown], range(len(shown)), "o", **style)
    ax.set_yticks(range(len(shown)), names)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    return ax.xaxis


def _pair_lines(frame: pd.DataFrame, name: str) -> tuple[pd.Series, pd.DataFrame, pd.Series, str]:
    """One column's values, the effects at a few of the other's, the shares, and its name."""
    effects = frame.filter(regex="^effect")
    keys = ["value_1", "value_2"]
    names = dict(zip(keys, frame.attrs.get("columns") or name.partition(" × ")[::2], strict=True))
    strongest = effects.columns[np.argmax(frame["share"] @ effects.abs())]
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
