"""What a report shows. Everything here is safe to share: no identifiers, text or rare levels."""

from collections.abc import Sequence
from dataclasses import dataclass

from hetmix._report.section import Section

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """A range, and labels at places in it. Without `ticks`, round numbers are chosen."""

    low: float
    high: float
    title: str = ""
    ticks: Sequence[tuple[float, str]] | None = None
    is_percent: bool = False

    @classmethod
    def of_names(cls, names: Sequence[str]) -> "Axis":
        """Names from top to bottom, at 0, -1, -2, ..."""
        ticks = [(-index, name) for index, name in enumerate(names)]
        return cls(0.5 - len(names), 0.5, ticks=ticks)


@dataclass(frozen=True)
class Series:
    """Marks of one colour."""

    line: Sequence[Point] = ()
    dots: Sequence[Point] = ()
    intervals: Sequence[tuple[Point, Point]] = ()


@dataclass(frozen=True)
class Chart:
    """`guide` is a dashed line to compare with."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    guide: tuple[Point, Point]
    note: str = ""


@dataclass(frozen=True)
class SelectionView:
    """The first selected columns, each with the share of resamples that chose it."""

    columns: Sequence[tuple[str, float]]
    n_more: int
    reason: str


@dataclass(frozen=True)
class PredictionView:
    """`scores` are figures with their meanings, and `classes` name the effects' series."""

    scores: Sequence[tuple[str, str]]
    method: str
    checks: Sequence[Chart]
    effects: Sequence[Chart]
    effect_meaning: str
    classes: Sequence[str]


@dataclass(frozen=True)
class Report:
    title: str
    n_rows: int
    n_sampled: int | None
    n_columns: int
    has_features: bool
    selection: SelectionView | None
    prediction: PredictionView | None
    warnings: Sequence[str]
    least_rows: int
    seed: int | None
    sections: Sequence[Section] = ()
