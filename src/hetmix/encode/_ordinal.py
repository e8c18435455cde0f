"""The encoders for levels with an order (Yan's survey, table 1)."""

import numpy as np

from hetmix._parse import RawColumn, find_order
from hetmix._schema import known_order, levels_of
from hetmix._space import Code, Pooling
from hetmix._table import Column
from hetmix._utils import FloatMatrix, FloatVector, listing, quote, warn
from hetmix.encode._base import FitInputs, Invertible
from hetmix.encode._defaults import ranks
from hetmix.encode._levels import CodebookEncoder, digit_suffixes, digits

# Only columns with up to this many levels are checked for a natural order, to warn about it.
_MAX_WORDS = 30


def _has_known_order(raw: RawColumn) -> bool:
    return raw.kind == "label" and known_order(raw.labels().values) is not None


class _ForRanks(CodebookEncoder, Invertible):
    def _claims(self, raw: RawColumn) -> bool:
        return super()._claims(raw) or _has_known_order(raw)

    def _scale_for(self, raw: RawColumn) -> str:
        return "ordinal" if raw.kind == "number" or _has_known_order(raw) else "nominal"

    def _code(self, column: Column, training: FitInputs) -> Code:
        is_sorted = levels_of(training.rows.layout.schema, column.name) is None
        if is_sorted and 3 <= len(column.levels) <= _MAX_WORDS:
            order = find_order(column.levels)
            if order is not None and tuple(order) != column.levels:
                warn(
                    f"Column {quote(column.name)} is ranked by its spelling, but looks like "
                    f"{listing(order)}. If so, list it under ordinal in the schema."
                )
        return super()._code(column, training)


class OrdinalEncoder(_ForRanks):
    """Replace each level by its rank, from 1.

    The order is that of the schema or of an ordered category, or that of words such as low, medium
    and high, and otherwise the sorted one.

    Parameters
    ----------
    min_frequency, max_categories, handle_unknown, handle_missing, sparse_output, schema
        As for `OneHotEncoder`.

    See Also
    --------
    RankHotEncoder : An output for each step, for linear models.

    Examples
    --------
    >>> encoder = OrdinalEncoder(schema={"ordinal": {"x0": ["low", "medium", "high"]}})
    >>> encoder.fit_transform([["high"], ["low"]]).tolist()
    [[3.0], [1.0]]
    """

    def _codebook(self, sizes: FloatVector) -> FloatMatrix:
        return ranks(len(sizes))

    def _suffixes(self, column: Column, pooling: Pooling, width: int) -> list[str]:
        return [""]


class RankHotEncoder(_ForRanks):
    """The thermometer code: rank r of n becomes r ones, then n - r zeros.

    The order is as for `OrdinalEncoder`.

    Parameters
    ----------
    min_frequency, max_categories, handle_unknown, handle_missing, sparse_output, schema
        As for `OneHotEncoder`.

    Examples
    --------
    >>> RankHotEncoder().fit_transform([[1], [2], [3]]).tolist()
    [[1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [1.0, 1.0, 1.0]]
    """

    _is_square = True

    def _codebook(self, sizes: FloatVector) -> FloatMatrix:
        return np.tri(len(sizes))

    def _suffixes(self, column: Column, pooling: Pooling, width: int) -> list[str]:
        return [f">={name}" for name in pooling.thresholds(column)]


class GrayEncoder(_ForRanks):
    """The bits of r xor (r >> 1), for rank r from 0. Neighbouring ranks differ in one bit.

    The order is as for `OrdinalEncoder`.

    Parameters
    ----------
    min_frequency, max_categories, handle_unknown, handle_missing, sparse_output, schema
        As for `OneHotEncoder`.

    Examples
    --------
    >>> GrayEncoder().fit_transform([[1], [2], [3]]).tolist()
    [[0.0, 0.0], [0.0, 1.0], [1.0, 1.0]]
    """

    def _codebook(self, sizes: FloatVector) -> FloatMatrix:
        numbers = np.arange(len(sizes))
        return digits(numbers ^ (numbers >> 1), 2)

    def _suffixes(self, column: Column, pooling: Pooling, width: int) -> list[str]:
        return digit_suffixes(width)
