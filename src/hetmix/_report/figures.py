"""The geometry of the report's figures. The templates turn it into SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

from hetmix._report.content import MapView

# Okabe and Ito's colours, which colour-blind readers can tell apart, and four more.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#7a5cb8", "#8c6d31", "#a6b400", "#444444"),
)
_LABEL_LENGTH = 26


def colour(index: int) -> str:
    if index < len(_COLOURS):
        return _COLOURS[index]
    return f"hsl({index * 137.5 % 360:.0f} 55% 45%)"


def shortened(text: str, length: int = _LABEL_LENGTH) -> str:
    """Cut from the middle, since related columns tend to differ at their ends."""
    keep = (length - 1) // 2
    return text if len(text) <= length else f"{text[: length - keep - 1]}…{text[-keep:]}"


@dataclass(frozen=True)
class Scatter:
    width: int
    height: int
    dot_size: float
    layers: list[tuple[str, str]]
    badges: list[tuple[int, str, str]]


def scatter(rows: MapView) -> Scatter:
    """One path of dots for each cluster, and a numbered badge at its middle."""
    width, height = 860, 480
    xs, ys = _spread(rows.x, 50, width - 16), _spread(rows.y, height - 50, 16)
    layers, badges = [], []
    for label in sorted(set(rows.clusters)):
        own = [(x, y) for x, y, of in zip(xs, ys, rows.clusters, strict=True) if of == label]
        layers.append((colour(label), "".join(f"M{x:.0f} {y:.0f}h0" for x, y in own)))
        x, y = (sorted(values)[len(own) // 2] for values in zip(*own, strict=True))
        badges.append((label, f"{x:.0f}", f"{y:.0f}"))
    return Scatter(width, height, 7 if len(xs) <= 800 else 4.5, layers, badges)


def _spread(values: Sequence[float], start: float, end: float) -> list[float]:
    low, high = min(values, default=0), max(values, default=0)
    if high - low < 1e-12:
        return [(start + end) / 2] * len(values)
    return [start + (end - start) * (value - low) / (high - low) for value in values]
