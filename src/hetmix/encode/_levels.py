"""The base of the encoders that give each level a row of a codebook."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from hetmix._parse import RawColumn
from hetmix._space import Code, Pooling
from hetmix._table import Column
from hetmix._utils import FloatMatrix, FloatVector, check_int, check_memory, check_real, quote, warn
from hetmix.encode._base import Encoder, FitInputs
from hetmix.encode._defaults import level_code


class ForLevels(Encoder):
    """The base of categorical encoders. Undeclared numeric columns are read as levels too."""

    _scales = ("nominal", "ordinal")

    def _claims(self, raw: RawColumn) -> bool:
        if raw.kind == "number" and (raw.numbers() % 1 > 0).any():
            warn(
                f"Column {quote(raw.name)} holds fractions, and {type(self).__name__} takes each "
                "distinct number as a level. If it is a quantity, use TableEncoder or a schema."
            )
        return raw.kind == "number"


class CodebookEncoder(ForLevels):
    """The base of the encoders that give each level a fixed row of a codebook.

    A subclass implements `_codebook`, and `_suffixes` unless it has one output per level.
    """

    # Whether the codebook is dense and square, and so quadratic in the levels.
    _is_square: ClassVar[bool] = False
    _gives_counts: ClassVar[bool] = False

    def __init__(
        self,
        *,
        min_frequency: float | None = None,
        max_categories: int | None = None,
        handle_unknown: str = "auto",
        handle_missing: str = "auto",
        sparse_output: bool = False,
        schema: Any = None,
    ) -> None:
        self.min_frequency = min_frequency
        self.max_categories = max_categories
        self.handle_unknown = handle_unknown
        self.handle_missing = handle_missing
        self.sparse_output = sparse_output
        self.schema = schema

    def _codebook(self, sizes: FloatVector) -> Any:
        """A row for each level, given their weights. A matrix of indicators is sparse."""
        raise NotImplementedError

    def _suffixes(self, column: Column, pooling: Pooling, width: int) -> list[str]:
        return [f"={name}" for name in pooling.names(column)[:width]]

    def _check(self) -> None:
        super()._check()
        check_int("max_categories", self.max_categories, 2, also=(None,))
        if isinstance(self.min_frequency, Integral | None):
            check_int("min_frequency", self.min_frequency, 1, also=(None,))
        else:
            check_real("min_frequency, as a share,", self.min_frequency, 0, 1)

    def _code(self, column: Column, training: FitInputs) -> Code:
        distribution = training.rows.distributions[column.name]
        least = self.min_frequency or 0
        if not isinstance(least, Integral):
            least *= training.rows.count.total * (1 - 1e-12)
        pooling = Pooling.of(column, distribution.weights, self.max_categories, least)
        sizes = np.bincount(pooling.slots, distribution.weights) * 1.0
        if self._is_square:
            check_memory(
                48 * len(sizes) ** 2,
                f"{type(self).__name__} on the {len(sizes):,} levels of {quote(column.name)}",
                "Set max_categories, or use OrdinalEncoder, BinaryEncoder or sparse one-hot.",
            )
        codebook = self._codebook(sizes)
        suffixes = self._suffixes(column, pooling, codebook.shape[1])
        return level_code(
            column.name,
            distribution,
            pooling,
            codebook,
            suffixes,
            self._rules,
            are_counts=self._gives_counts,
        )


def digits(numbers: Any, base: int) -> FloatMatrix:
    """The digits of each number, highest first, in as many places as 0, ..., n - 1 need."""
    n_places = 0
    while base**n_places < len(numbers):
        n_places += 1
    return np.asarray(numbers[:, None] // base ** np.arange(n_places)[::-1] % base, np.float64)


def digit_suffixes(width: int) -> list[str]:
    return [f"_digit{place + 1}" for place in range(width)]
