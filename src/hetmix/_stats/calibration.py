"""Calibration: predictions against observed outcomes, in groups of equal size."""

from typing import Any

import numpy as np
import pandas as pd

from hetmix._utils import FloatMatrix, FloatVector, IntVector

# By default the groups are deciles, or fewer if one would have under `_MIN_GROUP_ROWS` rows.
_MAX_GROUPS = 10
_MIN_GROUP_ROWS = 15


def calibration_groups(predicted: FloatMatrix, n_groups: int | None = None) -> list[IntVector]:
    """The rows of each group, from the lowest predictions to the highest."""
    n_groups = n_groups or int(np.clip(len(predicted) // _MIN_GROUP_ROWS, 1, _MAX_GROUPS))
    return np.array_split(np.argsort(_top_prediction(predicted), kind="stable"), n_groups)


def calibration_table(
    predicted: FloatMatrix, y: Any, weights: FloatVector, n_groups: int | None = None
) -> pd.DataFrame:
    """Each group's mean prediction, mean outcome and `n_rows`.

    `predicted` has one column of numbers, or one for each of the classes that `y` codes. With more
    than two classes, a row counts by its predicted class, and whether that was right.
    """
    headings = ["predicted", "observed"]
    if predicted.shape[1] == 2:
        headings = ["predicted_probability", "observed_share"]
    elif predicted.shape[1] > 2:
        headings = ["probability_of_predicted_class", "share_correct"]
        y = predicted.argmax(1) == y
    groups = calibration_groups(predicted, n_groups)
    both = np.column_stack([_top_prediction(predicted), y])
    means = [np.average(both[rows], 0, weights[rows]) for rows in groups]
    return pd.DataFrame(means, columns=headings).assign(n_rows=list(map(len, groups)))


def _top_prediction(predicted: FloatMatrix) -> FloatVector:
    """Each row's predicted number, or the probability of its positive or likeliest class."""
    return np.asarray(predicted.max(1) if predicted.shape[1] > 2 else predicted[:, -1])
