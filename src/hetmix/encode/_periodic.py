"""Fourier features of numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from hetmix._space import Code
from hetmix._table import Column
from hetmix._utils import FloatVector, check_int, check_real, seed_from
from hetmix.encode._base import FitInputs
from hetmix.encode._formulas import Standard, WaveCode
from hetmix.encode._numbers import ForNumbers, by_column


class PeriodicEncoder(ForNumbers):
    """Encode each number as cos(2π c z) and sin(2π c z), for several c (Gorishniy et al. 2022).

    z is the column's z-score, and the frequencies c are drawn from N(0, frequency_scale²). For a
    column with a known period, such as an angle or an hour, z is x / period and c is 1, 2, ...

    Parameters
    ----------
    n_frequencies : int, default 8
        The number of frequencies for a column. Each gives a cosine and a sine.
    frequency_scale : float, default 0.3
        Higher values resolve finer detail, and overfit sooner.
    period : float, or dict of str to float, optional
        For all columns, or for those named.
    handle_missing, schema
        As for `OneHotEncoder`.
    random_state : int, default 0
        The seed of the random frequencies.

    Attributes
    ----------
    frequencies_ : dict of str to ndarray
        Each column's c.
    blocks_ : dict of str to slice

    Examples
    --------
    >>> PeriodicEncoder(1, period=24).fit_transform([[0], [6], [30]]).round(9).tolist()
    [[1.0, 0.0], [0.0, 1.0], [0.0, 1.0]]
    """

    def __init__(
        self,
        n_frequencies: int = 8,
        *,
        frequency_scale: float = 0.3,
        period: float | Mapping[str, float] | None = None,
        handle_missing: str = "auto",
        random_state: Any = 0,
        schema: Any = None,
    ) -> None:
        self.n_frequencies = n_frequencies
        self.frequency_scale = frequency_scale
        self.period = period
        self.handle_missing = handle_missing
        self.random_state = random_state
        self.schema = schema

    @property
    def frequencies_(self) -> dict[str, FloatVector]:
        check_is_fitted(self)
        return {c.column: c.frequencies for c in self._fitted if isinstance(c, WaveCode)}

    def _check(self) -> None:
        super()._check()
        check_int("n_frequencies", self.n_frequencies, 1)
        check_real("frequency_scale", self.frequency_scale, 0, above=True)

    def _codes(self, columns: Sequence[Column], training: FitInputs) -> list[Code]:
        # One draw serves all columns, so that their order does not matter.
        random = np.random.default_rng(seed_from(self.random_state))
        drawn = random.normal(0, self.frequency_scale, self.n_frequencies)
        harmonics = np.arange(1.0, self.n_frequencies + 1)
        suffixes = tuple(f"_{wave}{c:.0f}" for wave in ("cos", "sin") for c in harmonics)
        codes: list[Code] = []
        for column, period in zip(columns, by_column("period", self.period, columns), strict=True):
            code = WaveCode(column.name, suffixes, Standard.of(column), drawn)
            if period is not None:
                check_real("period", period, 0, above=True)
                code = WaveCode(column.name, suffixes, Standard(0.0, float(period)), harmonics)
            distribution = training.rows.distributions[column.name]
            codes.append(code.with_missing_code(distribution, self.handle_missing))
        return codes
