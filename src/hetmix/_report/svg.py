"""A figure as SVG that stands in a page."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import matplotlib
from markupsafe import Markup, escape
from matplotlib import font_manager
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from hetmix._report.section import Figure
from hetmix._utils import ignoring_warnings, quote, warn

_MISSING_GLYPH = "Glyph .* missing from|Matplotlib currently does not"
_STYLE = {
    "svg.fonttype": "none",  # text stays text, which the browser draws in any script
    "pdf.fonttype": 42,  # as journals ask
    "svg.hashsalt": "hetmix",
    "font.size": 10,
    "axes.edgecolor": "#8892a0",
    "legend.frameon": False,
}
_PNG_DPI = 300  # as journals ask
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def save_figure(figure: Figure, path: Path | io.StringIO, format: str) -> None:
    """As "svg", "pdf" or "png", with no date, so that the same figure makes the same file."""
    metadata: Any = _NO_METADATA if format == "svg" else {"CreationDate": None}
    content = io.BytesIO()  # so that a full disk is a plain OSError
    # matplotlib's settings are shared by all threads, which take turns at ignoring warnings.
    with ignoring_warnings(UserWarning, _MISSING_GLYPH), matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        canvas = Canvas(figsize=figure.size, dpi=72)
        figure.draw(ax=canvas.add_subplot())
        if format == "pdf":
            _use_fonts_for_all_letters(canvas, figure.title)
        # Laid out once here, the figure is not drawn a second time to measure it.
        ConstrainedLayoutEngine().execute(canvas)
        canvas.savefig(
            content, format=format, metadata=metadata, dpi=_PNG_DPI if format == "png" else None
        )
    if isinstance(path, Path):
        path.write_bytes(content.getvalue())
    else:
        path.write(content.getvalue().decode())


def _use_fonts_for_all_letters(canvas: Canvas, title: str) -> None:
    """Add installed fonts for the letters that the default one lacks, such as Japanese."""
    texts = canvas.findobj(Text)
    lacking = {ord(letter) for text in texts for letter in text.get_text() if letter.isprintable()}
    default = font_manager.findfont("DejaVu Sans")
    lacking -= font_manager.get_font(default).get_charmap().keys()
    families = ["DejaVu Sans"]
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.fname):
        if not lacking:
            break
        if entry.style != "normal" or entry.name.startswith("Last Resort"):
            continue
        with suppress(OSError, RuntimeError):
            if covered := lacking & font_manager.get_font(entry.fname).get_charmap().keys():
                families.append(entry.name)
                lacking -= covered
    for text in texts:
        text.set_fontfamily(families)
    if lacking:
        warn(
            f"No installed font has the letters {quote(''.join(map(chr, sorted(lacking))))}, so "
            f"the PDF of {quote(title)} shows boxes. The SVG beside it shows them in a browser."
        )


def as_svg(figure: Figure) -> Markup:
    save_figure(figure, text := io.StringIO(), "svg")
    drawing = text.getvalue().partition("<svg")[2]
    width = round(100 * figure.size[0])
    start = f'<svg role="img" aria-label="{escape(figure.title)}" style="max-width: {width}px"'
    return Markup(start + drawing)
