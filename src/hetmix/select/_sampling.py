"""The rows of a method that compares every row with every other."""

import numpy as np

from hetmix._table import Table, TrainingData
from hetmix._utils import HetmixError, IntVector, quote, sampled_positions, warn


def refuse_weights(owner: object, rows: TrainingData) -> None:
    column = rows.layout.schema.weight
    if column is not None:
        raise HetmixError(
            f"{type(owner).__name__} cannot honour the row weights in {quote(column)}. List that "
            "column under ignore, or use StructureSelector or PenalizedSelector."
        )


def rows_to_compare(
    owner: object, rows: TrainingData, most: int | None, seed: int
) -> tuple[Table, IntVector]:
    """All rows or, with a warning, a sample of `most`; and their positions, for cutting `y`."""
    refuse_weights(owner, rows)
    name = type(owner).__name__
    n_rows = rows.count.n_rows
    used = np.arange(n_rows)
    if most is not None and n_rows > most:
        warn(
            f"{name} compares all pairs of rows, so it uses a sample of {most:,} of the "
            f"{n_rows:,}. Raise max_samples to use more."
        )
        used = sampled_positions(n_rows, most, seed)
    table = rows.tables.whole()
    return table if len(used) == n_rows else table.take(used), used
