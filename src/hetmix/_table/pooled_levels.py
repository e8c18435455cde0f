"""Show a column's commonest levels by name, and pool the others."""

from collections.abc import Sequence

import numpy as np

from hetmix._utils import BoolArray, FloatMatrix, IntVector, Level

OTHER_LEVELS = "(other levels)"
NO_VALUE = "(missing)"
_LONGEST_LABEL = 80


def commonest_levels(sizes: np.ndarray, is_eligible: BoolArray, most: int) -> IntVector:
    """The codes of the `most` largest eligible levels, in rising order."""
    eligible = np.flatnonzero(is_eligible)
    return np.sort(eligible[np.argsort(-sizes[eligible], kind="stable")[:most]])


def pool_columns(by_level: FloatMatrix, named: IntVector) -> FloatMatrix:
    """The columns of the `named` levels, and then the sum of all others."""
    others = np.delete(by_level, named, axis=1).sum(1)
    return np.column_stack([by_level[:, named], others])


def pooled_labels(levels: Sequence[Level | None], named: IntVector) -> list[str]:
    """The headings of `pool_columns`."""
    labels = [shortened(str(levels[code])) for code in named]
    return [*labels, OTHER_LEVELS if labels else "(not shown)"]


def shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
