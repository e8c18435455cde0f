"""Codes that are computed from a number or a date."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import special

from hetmix._space import MISSING_SUFFIX, Code, calendar
from hetmix._stream import Distribution
from hetmix._table import Column, Table
from hetmix._utils import FloatMatrix, FloatVector


@dataclass(frozen=True)
class FormulaCode(Code):
    """A code that is computed by a `formula`.

    `if_missing` is the code of a missing value, including any indicator. By default it is NaN.
    """

    if_missing: FloatVector = field(default_factory=lambda: np.full(1, np.nan), kw_only=True)

    @abstractmethod
    def formula(self, values: Any) -> FloatMatrix:
        """The outputs, without the missing indicator. Rows of missing values are ignored."""

    def values(self, table: Table) -> Any:
        return table[self.column]

    def add_to(self, out: FloatMatrix, start: int, table: Table) -> None:
        outputs = self.formula(self.values(table))
        out[:, start : start + outputs.shape[1]] += outputs
        are_missing = table.is_missing(self.column)
        if are_missing.any():
            out[are_missing, start : start + self.width] = self.if_missing

    def with_missing_code(self, distribution: Distribution, handle_missing: str) -> Self:
        """A copy that applies `handle_missing`, imputing the mean code over `distribution`."""
        shares = distribution.weights / (distribution.total or 1)
        mean = shares @ self.formula(distribution.values)
        if distribution.missing > 0 and handle_missing != "nan":
            return replace(
                self, suffixes=(*self.suffixes, MISSING_SUFFIX), if_missing=np.append(mean, 1)
            )
        return replace(self, if_missing=mean) if handle_missing == "impute" else self

    def _restored(self, values: FloatVector, coordinates: FloatMatrix) -> dict[str, Any]:
        is_missing = (coordinates[:, -1] > 0.5) & (self.suffixes[-1] == MISSING_SUFFIX)
        return {self.column: np.where(is_missing, np.nan, values)}


@dataclass(frozen=True)
class Standard:
    """(x - centre) / spread, or 0 for a column that never varied."""

    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, column: Column) -> "Standard":
        return cls(column.mean, column.sd if column.high > column.low else 0.0)

    def __call__(self, values: FloatVector) -> FloatVector:
        return (values - self.centre) / self.spread if self.spread else np.zeros(len(values))

    def undo(self, scores: FloatVector) -> FloatVector:
        return scores * self.spread + self.centre


@dataclass(frozen=True)
class LinearCode(FormulaCode):
    """A standardised number, and an indicator for each suspected sentinel in `doubtful`."""

    standard: Standard
    doubtful: tuple[float, ...] = ()

    def formula(self, values: FloatVector) -> FloatMatrix:
        scores = self.standard(values)[:, None]
        return np.hstack([scores, values[:, None] == self.doubtful]) if self.doubtful else scores

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        return self._restored(self.standard.undo(coordinates[:, 0]), coordinates)


@dataclass(frozen=True)
class BlobCode(FormulaCode):
    """The mass that a kernel around the value puts in each bin. Distances count in bins."""

    edges: FloatVector
    kernel: str
    bandwidth: float

    def formula(self, values: FloatVector) -> FloatMatrix:
        if len(self.edges) < 3:
            return np.ones((len(values), 1))
        steps = np.arange(len(self.edges), dtype=np.float64)
        offsets = (steps[1:-1] - np.interp(values, self.edges, steps)[:, None]) / self.bandwidth
        if self.kernel == "gaussian":
            below = special.ndtr(offsets)
        else:
            below = 0.5 - np.sign(offsets) * np.expm1(-np.abs(offsets)) / 2
        return np.diff(below, axis=1, prepend=0, append=1)


@dataclass(frozen=True)
class WaveCode(FormulaCode):
    """Fourier features: the cosine and sine of a standardised number at each frequency."""

    standard: Standard
    frequencies: FloatVector

    def formula(self, values: FloatVector) -> FloatMatrix:
        angles = 2 * np.pi * np.outer(self.standard(values), self.frequencies)
        return np.hstack([np.cos(angles), np.sin(angles)])


# Each periodic calendar part: its mean period in days, and its first value.
CYCLES = {"month": (365.25, 1), "day": (30.4, 1), "weekday": (7, 0), "hour": (1, 0)}
PARTS = ("time", "year", *CYCLES)


@dataclass(frozen=True)
class CalendarCode(FormulaCode):
    """A date's calendar `parts`, with cycles as cosine and sine if `periodic`."""

    standard: Standard
    parts: tuple[str, ...]
    periodic: bool
    zone: str

    def formula(self, values: FloatVector) -> FloatMatrix:
        seconds = calendar.on_the_clock(values, self.zone)
        outputs = []
        for part in self.parts:
            if part not in CYCLES:
                outputs.append(self.standard(values) if part == "time" else calendar.year(seconds))
                continue
            place, length = _place_in_cycle(part, seconds)
            if self.periodic:
                outputs += [wave(2 * np.pi * place / length) for wave in (np.cos, np.sin)]
            else:
                outputs.append(place + CYCLES[part][1])
        return np.column_stack(outputs)

    def restore(self, coordinates: FloatMatrix, *, allow_missing: bool) -> dict[str, Any]:
        if "time" not in self.parts:
            return {}
        scores = coordinates[:, self.suffixes.index("_time")]
        return self._restored(self.standard.undo(scores), coordinates)


def _place_in_cycle(part: str, seconds: FloatVector) -> tuple[FloatVector, FloatVector | int]:
    if part == "day":
        return calendar.days_into_month(seconds)
    if part == "month":
        return calendar.month(seconds), 12
    return (calendar.weekday(seconds), 7) if part == "weekday" else (calendar.hour(seconds), 24)
