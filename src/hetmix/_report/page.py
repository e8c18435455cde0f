"""Fill the report's template."""

from functools import cache

import jinja2

from hetmix._report import charts as _charts
from hetmix._report import figures as _figures
from hetmix._report.content import Report
from hetmix._utils import __version__, count


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hetmix._report", "templates"),
        autoescape=True,  # users' names and labels stay text
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        colour=_figures.colour,
        geometry=_charts.geometry,
        shortened=_figures.shortened,
        counted=count,
        thousands="{:,}".format,
        percent=percent,
    )
    return environment.get_template("page.html")


def percent(share: float) -> str:
    """A whole percentage that never rounds "some" to none or to all."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def render(report: Report) -> str:
    """One page that needs no network and runs no script."""
    ring = _figures.ring(report.graph) if report.graph.edges else None
    scatter = _figures.scatter(report.map)
    return _template().render(report=report, ring=ring, scatter=scatter, version=__version__)
