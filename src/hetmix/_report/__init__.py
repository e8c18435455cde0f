"""The HTML report, drawn from plain values."""

from hetmix._report.page import Report, percent
from hetmix._report.section import (
    Figure,
    Heading,
    KeyFigures,
    Listing,
    Note,
    Panels,
    Paragraph,
    Part,
    Points,
    Section,
    tables_of,
)
from hetmix._report.svg import save_figure
