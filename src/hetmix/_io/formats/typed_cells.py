"""Build columns from individually typed cells, as workbooks and JSON records have."""

import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from hetmix._parse import QUANTITY, are_whole, is_missing_word

# The type of a column in which every cell was stored as text.
ALL_TEXT = pa.string()
# A number such as 1.234, whose point could be taken for a thousands separator.
_OPEN = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def as_text(value: Any) -> str:
    """A workbook's or a record's cell as a person would type it."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e17:
        return str(int(value))
    return "" if value is None else str(value).removesuffix(" 00:00:00" * hasattr(value, "year"))


def column_of(values: Sequence[Any]) -> pa.Array:
    """Typed cells as one column: of their type if they share one, and of text otherwise."""
    kinds = set(map(type, values)) - {str, type(None)}
    if not kinds:
        return pa.array(values, ALL_TEXT)
    texts = {value for value in values if type(value) is str}
    # "NA" stays text for now, since it tells how the file writes its missing values.
    if all(map(is_missing_word, texts)) and "NA" not in texts:
        present = [None if type(value) is str else value for value in values] if texts else values
        if kinds == {bool}:
            return pa.array(present, pa.bool_())
        if kinds <= {int, float} and (column := _of_numbers(present, kinds)) is not None:
            return column
        if kinds == {timedelta}:
            return pa.array(present, pa.duration("us"))
    # A stored number must not be read again under the marks of the text around it.
    is_among_numbers = all(map(is_missing_word, texts)) or any(
        re.search("[.,]", text) and re.fullmatch(QUANTITY, text.strip()) for text in texts
    )
    values = [
        _without_mark(v)
        if type(v) is float and (is_among_numbers or _OPEN.fullmatch(repr(v)))
        else v
        for v in values
    ]
    return pa.array([as_text(value) for value in values], pa.large_string())


def _of_numbers(values: Sequence[Any], kinds: set[type]) -> pa.Array | None:
    try:
        column = pa.array(values, pa.int64() if kinds == {int} else pa.float64(), from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return None
    return column.cast(pa.int64()) if are_whole(np.asarray(column.drop_null())) else column


def _without_mark(number: float) -> Any:
    """A fraction written without a decimal mark, such as 15e-1, which no locale misreads."""
    if number.is_integer() or not np.isfinite(number):
        return number
    sign, digits, exponent = Decimal(repr(number)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
