"""Read the cluster labels that a user passes."""

from typing import Any

import numpy as np
import pandas as pd

from hetmix._utils import HetmixError, IntVector


def read_labels(labels: Any, n_rows: int) -> IntVector:
    """Labels of any type as codes from 0. They pair with the rows by position."""
    cells = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if cells.shape not in ((n_rows,), (n_rows, 1)):
        raise HetmixError(f"labels has shape {cells.shape}, but X has {n_rows:,} rows.")
    try:
        codes = pd.factorize(cells.ravel())[0]
    except TypeError:
        raise HetmixError("labels must hold one number or string for each row.") from None
    if (codes < 0).any():
        raise HetmixError(
            f"Row {codes.argmin():,} (counted from 0) has no label. Leave out the rows that "
            "belong to no cluster."
        )
    return np.asarray(codes)
