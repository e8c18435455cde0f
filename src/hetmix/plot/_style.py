"""What all figures share: their axes, their colours, their ticks, and users' text as text."""

import colorsys
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which colour-blind readers can tell apart, and four more.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#7a5cb8", "#8c6d31", "#a6b400", "#444444"),
)
INK = "#1d2733"
SOFT = "#5a6675"
FAINT = "#dde2e8"


def colour(index: int) -> str:
    """The colour of the series with this index, as a hex string."""
    if index < len(_COLOURS):
        return _COLOURS[index]
    red, green, blue = colorsys.hls_to_rgb(index * 0.382 % 1, 0.45, 0.55)
    return f"#{round(255 * red):02x}{round(255 * green):02x}{round(255 * blue):02x}"


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """The caller's axes, or those of a new pyplot figure, without a box around them."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(value: Any, length: int = 32) -> str:
    """A user's name or label, on one line, as matplotlib will print it letter for letter.

    A long one is cut in the middle, since related columns tend to differ at their ends.
    """
    text = "".join(letter if letter.isprintable() else " " for letter in str(value))
    if len(text) > length:
        keep = (length - 1) // 2
        text = f"{text[: length - keep - 1]}…{text[-keep:]}"
    # A pair of dollar signs starts a formula, and a legend skips labels that start with "_".
    return "\u200b" * text.startswith("_") + text.replace("$", r"\$")


def round_ticks(axis: Axis, *, as_percent: bool = False) -> None:
    """A few ticks at round numbers, with all their digits. Years get no comma."""

    def format_tick(tick: float, _: Any) -> str:
        low, high = sorted(axis.get_view_interval())
        tick = 0 if abs(tick) < 1e-9 * (high - low) else tick
        if low > 1000 and high < 2300:  # years
            form = ".10g"
        elif abs(tick) < 1e7:
            form = ",.10g"
        else:
            form = ".6g"
        return (f"{100 * tick:g}%" if as_percent else format(tick, form)).replace("-", "−")

    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
    axis.set_major_formatter(format_tick)


def short_number(value: float, digits: int = 3) -> str:
    """A number to `digits` significant figures, or in full if it is a large one."""
    text = f"{value:z,.0f}" if 10**digits <= abs(value) < 1e7 else f"{value:z,.{digits}g}"
    return text.replace("-", "−")
