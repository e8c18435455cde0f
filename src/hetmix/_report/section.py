"""The parts that a page is made of. All their text is shown as text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


class Bullet(str):
    """A finding that is one of a list, which the finding before it opens."""

    __slots__ = ()


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Note:
    """Small print: how to read what stands above it."""

    text: str


@dataclass(frozen=True)
class Points:
    """A list with bullets."""

    points: Sequence[str]


@dataclass(frozen=True)
class Heading:
    """`colour` is the position of the cluster or arm whose key stands before it."""

    text: str
    aside: str = ""
    colour: int | None = None


@dataclass(frozen=True)
class KeyFigures:
    """A row of large numbers, each with its meaning."""

    figures: Sequence[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Listing:
    """A table. `name` is its key in `Analysis.tables`, which holds `values`.

    `shown` is the same in words and rounded figures, and its first column heads each line. Without
    it the table is not on the page. Listings of one name are stacked. No index is shown or saved.
    """

    name: str
    values: pd.DataFrame
    shown: pd.DataFrame | None
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    """`draw(ax=...)` is a `functools.partial` of a function of `hetmix.plot`.

    Sizes are inches. Up to a width of 5.2, a phone shows the figure whole and legible. A trial's
    figures are also saved for a paper, under their `file_name`.
    """

    title: str
    draw: Callable[..., Any]
    caption: str = ""
    size: tuple[float, float] = (5.2, 3.4)
    file_name: str = "figure"


@dataclass(frozen=True)
class Panels:
    """Small figures, side by side where there is room."""

    figures: Sequence[Figure]


Part = Paragraph | Note | Points | Heading | KeyFigures | Listing | Figure | Panels


@dataclass(frozen=True)
class Section:
    """`findings` are its answer in a few plain sentences, for the first screen and the console.

    `method` stands at the end of the page.
    """

    id: str
    title: str
    findings: Sequence[str]
    parts: Sequence[Part]
    method: Sequence[str] = ()


def tables_of(sections: Sequence[Section]) -> dict[str, pd.DataFrame]:
    frames: dict[str, list[pd.DataFrame]] = {}
    for part in (part for section in sections for part in section.parts):
        if isinstance(part, Listing):
            frames.setdefault(part.name, []).append(part.values)
    return {name: pd.concat(pieces, ignore_index=True) for name, pieces in frames.items()}
