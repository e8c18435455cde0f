"""Choose what the report's map shows."""

import numpy as np
import pandas as pd

from hetmix._analysis.privacy import MIN_PEOPLE
from hetmix._report import MapView
from hetmix._utils import FloatMatrix, IntVector

_MAX_POINTS = 3000


def map_view(coordinates: FloatMatrix, labels: IntVector, loadings: pd.DataFrame) -> MapView:
    """A sample of the rows, sorted so that the order of the dots tells nothing of the file."""
    rows = np.random.default_rng(0).permutation(len(labels))[:_MAX_POINTS]
    rows = rows[np.lexsort(coordinates[rows, :2].T)] if len(labels) >= MIN_PEOPLE else rows[:0]
    x, y = np.pad(coordinates[rows, :2], ((0, 0), (0, 1))).T[:2]
    leading = [_leading(loadings[name]) for name in loadings.columns[:2]] + [[]]
    return MapView(x.tolist(), y.tolist(), labels[rows].tolist(), leading[0], leading[1])


def _leading(shares: pd.Series) -> list[str]:
    largest = shares.nlargest(3)
    return list(largest.index[largest > largest.iloc[0] / 4]) if len(largest) else []
