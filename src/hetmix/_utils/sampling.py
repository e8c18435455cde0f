"""Random draws that depend on a seed alone."""

from typing import Any

import numpy as np
import pandas as pd

from hetmix._utils.types import IntVector


def random_keys(numbers: IntVector, seed: int) -> Any:
    """An unsigned 64-bit key for each number, which depends on it and the seed alone."""
    return pd.util.hash_array(numbers.astype(np.int64) + (seed << 32))


def sampled_positions(n_rows: int, size: int, seed: int) -> IntVector:
    """Sorted positions of a uniform sample of at most `size` rows, without replacement."""
    return np.sort(np.random.default_rng(seed).choice(n_rows, min(size, n_rows), replace=False))
