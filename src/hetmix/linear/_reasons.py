"""The largest parts of each row's score, with the cells that they come from."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd

from hetmix._space import Block
from hetmix._table import NO_VALUE
from hetmix._utils import FloatMatrix


def largest_parts(
    parts: FloatMatrix,
    terms: Sequence[Block],
    cells_of: Callable[[str], pd.Series],
    texts: Collection[str],
    n_parts: int,
) -> pd.DataFrame:
    """A frame of each row's `n_parts` largest contributions: the term, its cell and its effect.

    `parts` has a column for each term. The cells of `texts` and of vectors are not quoted.
    """
    largest = np.argsort(-np.abs(parts), kind="stable")[:, :n_parts]
    cells = np.full(parts.shape, None, object)
    for index in np.unique(largest):
        inputs = terms[index].inputs
        if len(inputs) <= 2 and not set(inputs) & set(texts):
            written = [cells_of(name).astype("string").fillna(NO_VALUE) for name in inputs]
            cells[:, index] = written[0] if len(inputs) == 1 else written[0] + " × " + written[1]

    names = np.array([term.column for term in terms], object)
    rows = np.arange(len(parts))
    columns = {}
    for rank, chosen in enumerate(largest.T, 1):
        effects = parts[rows, chosen]
        has_effect = effects != 0
        columns[f"reason_{rank}"] = pd.array(np.where(has_effect, names[chosen], None), "string")
        columns[f"value_{rank}"] = pd.array(
            np.where(has_effect, cells[rows, chosen], None), "string"
        )
        columns[f"effect_{rank}"] = np.where(has_effect, effects, np.nan)
    return pd.DataFrame(columns, pd.RangeIndex(len(parts)))
