"""The geometry of the report's figures. The templates turn it into SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hetmix._report.content import GraphView, MapView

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
class Ring:
    """Columns on a circle with edges as chords. Labels point outward, so none can overlap."""

    view_box: str
    width: int
    font_size: int
    nodes: list[dict[str, object]]
    chords: list[dict[str, object]]


def ring(graph: GraphView) -> Ring:
    n_columns, is_small = len(graph.columns), len(graph.columns) <= 20
    font_size, radius = (14, 190) if is_small else (12, max(200, 3.2 * n_columns))
    # Communities are set apart by an empty place.
    places = [index + 0.8 * community for index, community in enumerate(graph.communities)]
    angles = [2 * math.pi * (place + 0.5) / (places[-1] + 1.8) - math.pi / 2 for place in places]
    points = [(radius * math.cos(angle), radius * math.sin(angle)) for angle in angles]

    out = 1 + (16 if is_small else 10) / radius
    heights = _apart([(x, y * out) for x, y in points], 1.25 * font_size if is_small else 0)
    nodes: list[dict[str, object]] = []
    for name, community, angle, (x, y), height in zip(
        graph.columns, graph.communities, angles, points, heights, strict=True
    ):
        is_left = x < 0
        turn = 0 if is_small else math.degrees(angle) + 180 * is_left
        nodes.append(
            {
                "name": name,
                "label": shortened(name),
                "x": f"{x:.1f}",
                "y": f"{y:.1f}",
                "place": f"translate({x * out:.1f} {height:.1f}) rotate({turn:.1f})",
                "anchor": "end" if is_left else "start",
                "colour": colour(community),
            }
        )
    strongest = max(edge.weight for edge in graph.edges)
    chords: list[dict[str, object]] = []
    for edge in sorted(graph.edges, key=lambda edge: edge.weight):
        (x1, y1), (x2, y2) = points[edge.source], points[edge.target]
        pull, share = 0.72 - 0.3 * math.dist((x1, y1), (x2, y2)) / radius, edge.weight / strongest
        bend = f"{pull * (x1 + x2) / 2:.1f} {pull * (y1 + y2) / 2:.1f}"
        chords.append(
            {
                "path": f"M{x1:.1f} {y1:.1f}Q{bend} {x2:.1f} {y2:.1f}",
                "width": f"{0.8 + 5 * share:.1f}",
                "opacity": f"{0.35 + 0.5 * share:.2f}",
                "kind": {1: "rise", -1: "fall", 0: "plain"}[edge.sign],
                "title": f"{graph.columns[edge.source]} and {graph.columns[edge.target]}",
            }
        )
    longest = max(len(shortened(name)) for name in graph.columns)
    wide = round(radius + 24 + 0.64 * font_size * longest)
    high = round(max(radius, *map(abs, heights)) + 18) if is_small else wide
    return Ring(f"{-wide} {-high} {2 * wide} {2 * high}", 2 * wide, font_size, nodes, chords)


def _apart(points: list[tuple[float, float]], distance: float) -> list[float]:
    """The heights of level labels, pushed toward the poles to lie `distance` apart."""
    heights, last = [0.0] * len(points), dict[tuple[bool, bool], float]()
    for index in sorted(range(len(points)), key=lambda index: abs(points[index][1])):
        x, y = points[index]
        quarter = (x < 0, y < 0)
        last[quarter] = max(abs(y), last.get(quarter, -distance) + distance)
        heights[index] = math.copysign(last[quarter], y)
    return heights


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
