"""How nearly one column of codes determines another."""

import numpy as np

from hetmix._utils.types import IntVector


def n_exceptions(cause: IntVector, effect: IntVector) -> int:
    """The number of rows whose `effect` is not the commonest one at their value of `cause`.

    It is 0 if the first column determines the second, and is the error count of Goodman and
    Kruskal's λ. Codes start at 0.
    """
    n_effects = effect.max(initial=0) + 1
    pairs, sizes = np.unique(cause.astype(np.int64) * n_effects + effect, return_counts=True)
    commonest = np.zeros(cause.max(initial=0) + 1, np.int64)
    np.maximum.at(commonest, pairs // n_effects, sizes)
    return len(cause) - int(commonest.sum())
