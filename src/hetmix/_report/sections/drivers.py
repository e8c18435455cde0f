"""Which way, and how far, the target goes with each main column, in its own units."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from hetmix import plot
from hetmix._report.section import Bullet, Figure, Listing, Part
from hetmix._report.values import format_exactly, is_duration
from hetmix._utils import digits_for, format_number, quote

if TYPE_CHECKING:
    from hetmix._analysis.drivers import Breakdown, Drivers
    from hetmix._analysis.gauge import Gauge
    from hetmix._schema import Schema

N_MAIN = 3
# The adjusted figures are given too if their difference is this many times smaller or larger.
_CONFOUNDED = 3


def findings(drivers: Drivers, schema: Schema) -> list[str]:
    """The target in all rows, and then a line for each of the main columns."""
    main = list(drivers.breakdowns.items())[:N_MAIN]
    if not main:
        return []
    lines = [_overall(drivers, schema)]
    told: list[_TwoParts] = []
    for name, breakdowns in main:
        comparison = _clearest(breakdowns, told)
        if comparison is None:
            text = f"related to {quote(name)} too, in a way that no two of its values show."
        else:
            text = _in_words(comparison, drivers.gauge)
            told.append(comparison)
        lines.append(Bullet(text))
    return lines


def _overall(drivers: Drivers, schema: Schema) -> str:
    gauge = drivers.gauge
    target = quote(schema.target)
    if len(gauge.labels) > 1 or np.isnan(drivers.overall).any():
        return f"What tells most about {target}:"
    (figure,) = format_figures(gauge, drivers.overall)
    label = quote(gauge.labels[0])
    rows = "the rows" if schema.weight is None else "the rows, by weight"
    weighted = "" if schema.weight is None else "weighted "
    sentences = {
        "share": f"{target} is {label} in {figure} of {rows}.",
        "share from": f"{target} is {label} or higher in {figure} of {rows}.",
        "mean": f"The {weighted}mean of {target} is {figure}.",
        "rate": f"The {weighted}rate of {target} is {figure} per unit of {quote(schema.exposure)}.",
        "risk": f"The {weighted}risk of the event {by_horizon(gauge, schema)} is {figure}.",
    }
    subject = "That share" if gauge.kind.startswith("share") else "It"
    return f"{sentences[gauge.kind]} {subject} is:"


def by_horizon(gauge: Gauge, schema: Schema) -> str:
    return f"by {format_exactly(None, gauge.horizon)} in {quote(schema.target)}"


class _TwoParts(NamedTuple):
    """Two parts of a breakdown, the one with the higher figure first, and that figure's label."""

    breakdown: Breakdown
    codes: list[int]
    label: int

    @property
    def observed(self) -> list[float]:
        return list(self.breakdown.observed[self.codes, self.label])


def _clearest(breakdowns: list[Breakdown], told: list[_TwoParts]) -> _TwoParts | None:
    """The two parts that differ most clearly. A column that repeats an earlier one is passed by."""
    candidates = []
    for breakdown in breakdowns:
        if not any(np.array_equal(breakdown.codes, other.breakdown.codes) for other in told):
            for strength, higher, lower, label in breakdown.comparisons():
                candidates.append((strength, _TwoParts(breakdown, [higher, lower], label)))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _in_words(comparison: _TwoParts, gauge: Gauge) -> str:
    breakdown, codes, label = comparison
    observed = comparison.observed
    high, low = format_figures(gauge, observed)
    first, second = (_where(breakdown, code) for code in codes)
    of_class = f" are {quote(gauge.labels[label])}" if len(gauge.labels) > 1 else ""
    text = (
        f"{high}{of_class} where {quote(breakdown.column.name)} is {first}, against {low} where it "
        f"is {second}."
    )
    adjusted = breakdown.adjusted[codes, label]
    ratio = (adjusted[0] - adjusted[1]) / (observed[0] - observed[1])
    # An effect that the penalty has flattened says nothing about the other columns.
    is_flat = abs(ratio) < 1e-9
    if is_flat or np.isnan(ratio) or 1 / _CONFOUNDED <= ratio <= _CONFOUNDED:
        return text
    high, low = format_figures(gauge, adjusted, observed[0] - observed[1])
    return f"{text} With the other columns held fixed, that would be {high} against {low}."


def _where(breakdown: Breakdown, code: int) -> str:
    """What a column is in one of its parts."""
    column = breakdown.column
    level, above, up_to = breakdown.parts.loc[code, ["level", "above", "up_to"]].to_numpy(float)
    if np.isnan([level, above]).all():
        return "blank"
    if column.has_levels:
        return quote(column.levels[int(level)])
    if not np.isnan(level):
        return format_exactly(column, level)
    if np.isinf([above, up_to]).all():
        return "filled in"
    if np.isinf(above):
        return f"{format_exactly(column, up_to)} or {'earlier' if column.is_date else 'less'}"
    start = f"{'after' if column.is_date else 'above'} {format_exactly(column, above)}"
    if np.isinf(up_to):
        return start
    if breakdown.has_whole_numbers and not (column.is_time_of_day or is_duration(column)):
        first = format_exactly(column, np.floor(above) + 1)
        return f"{first} to {format_exactly(column, np.floor(up_to))}"
    return f"{start} and up to {format_exactly(column, up_to)}"


def format_figures(gauge: Gauge, figures: Any, spread: float | None = None) -> list[str]:
    """Figures with the decimals that tell them apart, and that round no share to none or all."""
    scale, unit = (100, "%") if gauge.is_probability else (1, "")
    values = scale * np.asarray(figures)
    size = scale * spread if spread else np.ptp(values)
    if not gauge.is_probability:
        digits = digits_for(size or abs(values[0]) / 10)
    else:
        from_ends = np.minimum(values, 100 - values)
        least = from_ends[from_ends > 1e-6].min(initial=100)
        # Whole percentages do for a difference of a few points.
        digits = min(digits_for(min(3 * (size or 100), 10 * least, 3 * values.max() or 100)), 3)
    return [format_number(value, digits) + unit for value in values]


def parts(drivers: Drivers, has_gaps: bool) -> list[Part]:
    """The chart of the importances, and the tables behind the first screen."""
    shares = drivers.importances
    caption = (
        "How much each column moves the model's predictions (the standard deviation of its "
        "effect), as a share of all columns together. Two columns that say the same thing split "
        "that share between them."
    )
    caption += " The days between two dates count for both." * has_gaps
    draw = partial(plot.importances, shares)
    size = plot.importances_size(len(shares))
    chart = [Figure("How much each column matters", draw, caption, size)] * (len(shares) > 1)
    tables = {"importances": shares.reset_index(name="share"), "target_by_column": _table(drivers)}
    return [*chart, *(Listing(name, lines, None) for name, lines in tables.items() if len(lines))]


def _table(drivers: Drivers) -> pd.DataFrame:
    """A line for each part of each main column, and for each class if there are several."""
    labels = drivers.gauge.labels
    lines = [
        {
            "column": one.column.name,
            "where": _where(one, code).strip('"'),
            "share": one.parts.loc[code, "share"],
            **({"class": label} if len(labels) > 1 else {}),
            "observed": one.observed[code, index],
            "adjusted": one.adjusted[code, index],
        }
        for breakdowns in drivers.breakdowns.values()
        for one in breakdowns
        for code in one.parts.index
        for index, label in enumerate(labels)
    ]
    return pd.DataFrame(lines)
