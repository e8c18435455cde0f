"""Fill the report's template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
import pandas as pd

from hetmix._report.section import Bullet, Section
from hetmix._report.svg import as_svg
from hetmix._utils import __version__
from hetmix.plot import colour

_FIGURE = re.compile(r"(?:[-−–+<>≤≥=±/%.,:()\[\]\d\s]|to)+")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hetmix._report", "templates"),
        autoescape=True,  # users' names and labels stay text
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        colour=colour,
        svg=as_svg,
        numeric_columns=_numeric_columns,
        is_prose=_is_prose,
    )
    environment.tests.update(bullet=lambda finding: isinstance(finding, Bullet))
    return environment


def _numeric_columns(shown: pd.DataFrame) -> list[bool]:
    """Which columns to set flush right: those after the first whose cells are mostly figures.

    Levels are labels, even if they are digits.
    """
    columns = ([str(cell) for cell in cells if cell != ""] for cells in shown.to_numpy(object).T)
    return [
        index > 0
        and shown.columns[index] != "Level"
        and 2 * sum(bool(_FIGURE.fullmatch(cell)) for cell in cells) > len(cells)
        for index, cells in enumerate(columns)
    ]


def _is_prose(shown: pd.DataFrame, are_numeric: list[bool]) -> bool:
    """Whether a table is too wordy for a phone, which then shows each line as a short list."""
    words = shown.loc[:, [not is_numeric for is_numeric in are_numeric]]
    lengths = [max(map(len, map(str, cells)), default=0) for cells in words.to_numpy(object).T]
    return len(lengths) >= 3 and sum(lengths) > 60


@dataclass(frozen=True)
class Report:
    """A page. The findings of its first section lead, and every section's method ends it."""

    title: str
    sections: Sequence[Section]
    warnings: Sequence[str] = ()
    subtitle: str = ""
    footer: str = ""

    def html(self) -> str:
        """One file that needs no network and runs no script."""
        return _environment().get_template("page.html").render(vars(self), version=__version__)
