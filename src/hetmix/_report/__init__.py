"""The HTML report, drawn from plain values."""

from hetmix._report.content import (
    ArmView,
    Axis,
    Chart,
    ClusterView,
    ColumnLine,
    Contrast,
    Edge,
    GraphView,
    MapView,
    PredictionView,
    Report,
    SelectionView,
    Series,
    TargetView,
    TrialView,
)
from hetmix._report.page import percent, render
