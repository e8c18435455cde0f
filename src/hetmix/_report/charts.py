"""The geometry of small charts of lines, dots and intervals."""

import math
from collections.abc import Sequence

from hetmix._report.content import Axis, Chart, Point
from hetmix._report.figures import colour, shortened

_LINE_HEIGHT = 21
_LETTER_WIDTH = 7.8


def geometry(chart: Chart, width: int, height: int) -> dict[str, object]:
    """The chart in pixels. One with names down its side is as high as they need."""
    x_ticks, y_ticks = _ticks(chart.x, width // 70), _ticks(chart.y, height // 30)
    longest = max((len(label) for _, label in y_ticks), default=0)
    left = 12 + _LETTER_WIDTH * longest + 20 * bool(chart.y.title)
    below = 24 + 20 * bool(chart.x.title)
    if chart.y.ticks is not None:
        height = _LINE_HEIGHT * len(y_ticks) + below + 8
    right, bottom = width - 24, height - below

    def place(x: float, y: float) -> Point:
        return _scaled(x, chart.x, left, right), _scaled(y, chart.y, bottom, 8)

    def path(*lines: Sequence[Point]) -> str:
        parts = ("L".join("{:.1f} {:.1f}".format(*place(*p)) for p in line) for line in lines)
        return "".join(f"M{part}" for part in parts if part)

    return {
        **{"width": width, "height": height, "left": left, "right": right, "bottom": bottom},
        "x_ticks": [(round(place(value, 0)[0], 1), label) for value, label in x_ticks],
        "y_ticks": [(round(place(0, value)[1], 1), label) for value, label in y_ticks],
        "guide": path(chart.guide),
        "series": [
            {
                "colour": colour(index),
                "lines": path(series.line, *series.intervals),
                "dots": path(*((dot, dot) for dot in series.dots)),
            }
            for index, series in enumerate(chart.series)
        ],
    }


def _scaled(value: float, axis: Axis, start: float, end: float) -> float:
    share = (value - axis.low) / (axis.high - axis.low) if axis.high > axis.low else 0.5
    return start + (end - start) * (0.03 + 0.94 * share)


def _ticks(axis: Axis, most: int) -> Sequence[tuple[float, str]]:
    if axis.ticks is not None or not axis.high > axis.low:
        return [(value, shortened(label, 20)) for value, label in axis.ticks or ()]
    least = (axis.high - axis.low) / max(most, 3)
    power = math.floor(math.log10(least))
    step = next(step for size in (1, 2, 5, 10) if (step := size * 10.0**power) >= least)
    digits = max(-math.floor(math.log10(step) + 1e-9) - 2 * axis.is_percent, 0)
    is_year = axis.low > 1000 and axis.high < 2300
    form = f"z{'' if is_year else ','}.{digits}{'%' if axis.is_percent else 'f'}"
    form = "z.3g" if digits > 5 or step >= 1e9 else form
    steps = range(math.ceil(axis.low / step - 1e-9), math.floor(axis.high / step + 1e-9) + 1)
    return [(index * step, format(index * step, form).replace("-", "−")) for index in steps]
