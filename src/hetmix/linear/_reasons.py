"""The frames of `explain` and `reasons`, for any model whose predictions are a sum of parts."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._parse import as_frame
from hetmix._table import NO_VALUE, DateGap, Table, layout_of
from hetmix._utils import MISSING, FloatMatrix, IntMatrix, check_int, unique_names

_TEXT = pa.large_string()


class Term(Protocol):
    """What a part belongs to: its name, and the columns that it reads."""

    @property
    def column(self) -> str: ...

    @property
    def inputs(self) -> tuple[str, ...]: ...


def explanation_frame(model: Any, X: Any, names: Sequence[str], parts: Any) -> pd.DataFrame:
    """The `parts` of the rows of X, of shape (n_rows, n_names + 1, n_outputs), as a frame.

    The last part is the intercept. Several outputs stand under the model's classes.
    """
    columns: Any = unique_names([*names, "intercept"])
    if parts.shape[2] > 1:
        columns = pd.MultiIndex.from_product([model.classes_, columns])
    values = parts.transpose(0, 2, 1).reshape(len(parts), len(columns))
    return pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, columns)


def reasons_frame(
    model: Any,
    X: Any,
    table: Table,
    terms: Sequence[Term],
    parts: Any,
    n_reasons: int,
    gaps: Sequence[DateGap] = (),
) -> pd.DataFrame:
    """The largest `parts` of each row's highest score, with the cells of X that they come from.

    `table` is X as the model read it, and `parts` is as for `explanation_frame`.
    """
    check_int("n_reasons", n_reasons, 1)
    frame = layout_of(model).align(as_frame(X), type(model).__name__)
    days = {gap.column.name: pd.Series(gap.days(table)).round(2) for gap in gaps}
    predicted = parts.sum(1).argmax(1)
    reasons = _largest_parts(
        parts[np.arange(len(parts)), :-1, predicted],
        terms,
        lambda name: days[name] if name in days else frame[name].to_pandas(),
        {column.name for column in table.columns if column.has_items},
        n_reasons,
    )
    return reasons.set_axis(X.index) if isinstance(X, pd.DataFrame) else reasons


def _largest_parts(
    parts: FloatMatrix,
    terms: Sequence[Term],
    cells_of: Callable[[str], pd.Series],
    texts: Collection[str],
    n_parts: int,
) -> pd.DataFrame:
    """A frame of each row's `n_parts` largest contributions: the term, its cell and its effect.

    `parts` has a column for each term. The cells of `texts` and of vectors are not quoted.
    """
    sizes = np.abs(parts)
    rows = np.arange(len(parts))
    chosen = np.empty((min(n_parts, len(terms)), len(parts)), np.intp)
    for at_rank in chosen:
        at_rank[:] = sizes.argmax(1)
        sizes[rows, at_rank] = -1
    effects = parts[rows, chosen]
    chosen[effects == 0] = MISSING
    effects[effects == 0] = np.nan

    names = pd.array([term.column for term in terms], "string")
    values, places = _values(chosen, terms, cells_of, texts)
    columns = {}
    for index in range(len(chosen)):
        columns[f"reason_{index + 1}"] = names.take(chosen[index], allow_fill=True)
        columns[f"value_{index + 1}"] = values.take(places[index], allow_fill=True)
        columns[f"effect_{index + 1}"] = effects[index]
    return pd.DataFrame(columns, pd.RangeIndex(len(parts)))


def _values(
    chosen: IntMatrix,
    terms: Sequence[Term],
    cells_of: Callable[[str], pd.Series],
    texts: Collection[str],
) -> tuple[Any, IntMatrix]:
    """The cells of the chosen terms as text, and each choice's place among those."""
    written = [pa.array([], _TEXT)]
    places = np.full(chosen.size, MISSING)
    n_written = 0
    cells_of = cache(cells_of)
    for index in pd.unique(chosen[chosen != MISSING]):
        inputs = terms[index].inputs
        if len(inputs) > 2 or set(inputs) & set(texts):
            continue
        choices = np.flatnonzero(chosen == index)
        rows = choices % chosen.shape[1]
        cells = [_as_text(cells_of(name).take(rows)) for name in inputs]
        written.append(pc.binary_join_element_wise(*cells, pa.scalar(" × ", _TEXT)))
        places[choices] = n_written + np.arange(len(rows))
        n_written += len(rows)
    values = pa.concat_arrays(written).to_pandas(types_mapper=lambda _: pd.StringDtype())
    return values.array, places.reshape(chosen.shape)


def _as_text(cells: pd.Series) -> pa.Array:
    """The cells as text. Arrow writes numbers far sooner than Python, but drops a final ".0"."""
    is_number = cells.dtype.kind in "iuf" and isinstance(cells.dtype, np.dtype)
    text = pa.array(cells if is_number else cells.astype("string"), from_pandas=True).cast(_TEXT)
    if is_number and cells.dtype.kind == "f":
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        with_point = pc.binary_join_element_wise(text, pa.scalar("0", _TEXT), pa.scalar(".", _TEXT))
        text = pc.if_else(is_whole, with_point, text)
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    return text.fill_null(NO_VALUE)
