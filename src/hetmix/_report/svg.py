"""A figure as SVG that stands in a page."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import matplotlib
from markupsafe import Markup, escape
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.transforms import Bbox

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
_PADDING = 4  # points around a figure, a little more than matplotlib leaves
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def save_figure(figure: Figure, path: Path | io.StringIO, format: str) -> None:
    """As "svg", "pdf" or "png", with no date, so that the same figure makes the same file."""
    with _drawn(figure) as canvas:
        if format == "pdf":
            _use_fonts_for_all_letters(canvas, figure.title)
        content = _svg_content(canvas) if format == "svg" else _printed_content(canvas, format)
    if isinstance(path, Path):
        path.write_bytes(content)  # apart from the drawing, a full disk is a plain OSError
    else:
        path.write(content.decode())


@contextmanager
def _drawn(figure: Figure) -> Iterator[Canvas]:
    """The figure on a canvas, under the report's settings for as long as the block lasts."""
    # matplotlib's settings are shared by all threads, which take turns at ignoring warnings.
    with ignoring_warnings(UserWarning, _MISSING_GLYPH), matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        canvas = Canvas(figsize=figure.size, dpi=72)  # an SVG's unit is the point
        figure.draw(ax=canvas.add_subplot())
        yield canvas


def _printed_content(canvas: Canvas, format: str) -> bytes:
    # Laid out once here, the figure is not drawn a second time to measure it.
    ConstrainedLayoutEngine().execute(canvas)
    content = io.BytesIO()
    dpi = _PNG_DPI if format == "png" else None
    canvas.savefig(content, format=format, metadata={"CreationDate": None}, dpi=dpi)
    return content.getvalue()


def _svg_content(canvas: Canvas) -> bytes:
    """One renderer lays the figure out and draws it, so that each text is measured once."""
    text = io.StringIO()
    renderer = RendererSVG(*canvas.bbox.size, text, metadata=_NO_METADATA)
    _make_room_for_labels(canvas.axes[0], renderer)
    canvas.draw(renderer)
    renderer.finalize()
    return text.getvalue().encode()


def _make_room_for_labels(ax: Axes, renderer: RendererSVG) -> None:
    """Let the axes fill what their labels leave, as a constrained layout does in two passes."""
    outer = ax.get_tightbbox(renderer, for_layout_only=True)
    assert outer is not None
    size = ax.figure.bbox.size
    before = (ax.bbox.min - outer.min + _PADDING) / size
    after = (outer.max - ax.bbox.max + _PADDING) / size
    if (before + after < 1).all():
        ax.set_position(Bbox([before, 1 - after]))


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
    text = io.StringIO()
    save_figure(figure, text, "svg")
    drawing = text.getvalue().partition("<svg")[2]
    width = round(100 * figure.size[0])
    start = f'<svg role="img" aria-label="{escape(figure.title)}" style="max-width: {width}px"'
    return Markup(start + drawing)
