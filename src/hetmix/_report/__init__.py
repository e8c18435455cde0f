"""The HTML report, drawn from plain values."""

from hetmix._report.content import (
    ArmView,
    Axis,
    Chart,
    ClusterView,
    Contrast,
    MapView,
    PredictionView,
    Report,
    SelectionView,
    Series,
    TargetView,
    TrialView,
)
from hetmix._report.page import percent, render, render_page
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
