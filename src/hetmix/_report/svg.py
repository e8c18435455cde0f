"""A figure as SVG that stands in a page."""

import io
import warnings
from pathlib import Path
from typing import Any

import matplotlib
from markupsafe import Markup, escape
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine

from hetmix._report.section import Figure

_STYLE = {
    "svg.fonttype": "none",  # text stays text, which the browser draws in any script
    "pdf.fonttype": 42,  # as journals ask
    "svg.hashsalt": "hetmix",
    "font.size": 10,
    "axes.edgecolor": "#8892a0",
    "legend.frameon": False,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def save_figure(figure: Figure, path: Path | io.StringIO, format: str) -> None:
    """As "svg" or "pdf", with no date, so that the same figure makes the same file."""
    metadata: Any = _NO_METADATA if format == "svg" else {"CreationDate": None}
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        canvas = Canvas(figsize=figure.size, dpi=72)
        figure.draw(ax=canvas.add_subplot())
        # Laid out once here, the figure is not drawn a second time to measure it.
        ConstrainedLayoutEngine().execute(canvas)
        canvas.savefig(path, format=format, metadata=metadata)


def as_svg(figure: Figure) -> Markup:
    save_figure(figure, text := io.StringIO(), "svg")
    drawing = text.getvalue().partition("<svg")[2]
    width = round(100 * figure.size[0])
    start = f'<svg role="img" aria-label="{escape(figure.title)}" style="max-width: {width}px"'
    return Markup(start + drawing)
