"""The measures of a treatment's effect, as they are printed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hetmix._utils import (
    digits_for,
    format_interval,
    format_number,
    interval_parts,
)

if TYPE_CHECKING:
    from hetmix._analysis.stages.treatment import Treatment

NUMBER_NEEDED = "number needed to treat"
_RATIOS = ("risk ratio", "odds ratio", "hazard ratio")


def format_measure(line: Any, measure: str | None = None) -> str:
    """A line's `estimate` with its interval. The measure is by default the line's own."""
    figures, options = _as_printed(line, measure or line["measure"])
    return format_interval(*figures, **options)


def measure_parts(line: Any) -> tuple[str, str]:
    """A line's estimate, and its interval."""
    figures, options = _as_printed(line, line["measure"])
    return interval_parts(*figures, **options)


def _as_printed(line: Any, measure: str) -> tuple[Any, dict[str, Any]]:
    figures = np.array([line[key] for key in ("estimate", "low", "high")], float)
    if measure == NUMBER_NEEDED:
        return np.ceil(np.round(figures, 9)), {"digits": 0}
    if measure == "risk difference":
        points = 100 * figures
        return points, {"digits": max(digits_for(points[2] - points[1]), 1)}
    return figures, {"is_ratio": measure in _RATIOS}


def format_mean(result: Treatment, value: float) -> str:
    """A numeric outcome's mean or SD, to a tenth of the largest SD."""
    return format_number(value, digits_for(result.outcomes["sd"].max() / 10))


def label_of(result: Treatment, name: str | None) -> str:
    return result.schema.column_labels.get(str(name), str(name))
