"""The hashing trick."""

from typing import Any

import numpy as np
from scipy import sparse

from hetmix._space import Code
from hetmix._table import Column
from hetmix._utils import check_int, check_memory
from hetmix.encode._base import FitInputs
from hetmix.encode._levels import ForLevels
from hetmix.encode._lookup import HashCode, buckets, completed, with_special_rows


class HashingEncoder(ForLevels):
    """Give each level a 1 in the bucket that its spelling hashes to, whether seen or new.

    The bucket is |MurmurHash3(level)| mod `n_features`, as in scikit-learn's `FeatureHasher`. It
    is the same in every process and on every machine. Each column has buckets of its own.

    Parameters
    ----------
    n_features : int, default 32
        The buckets for each column.
    handle_missing, sparse_output, schema
        As for `OneHotEncoder`.

    Examples
    --------
    >>> HashingEncoder(4).fit([["Oslo"]]).transform([["Oslo"], ["Lima"]]).tolist()
    [[0.0, 0.0, 0.0, 1.0], [0.0, 0.0, 0.0, 1.0]]
    """

    def __init__(
        self,
        n_features: int = 32,
        *,
        handle_missing: str = "auto",
        sparse_output: bool = False,
        schema: Any = None,
    ) -> None:
        self.n_features = n_features
        self.handle_missing = handle_missing
        self.sparse_output = sparse_output
        self.schema = schema

    def _check(self) -> None:
        super()._check()
        check_int("n_features", self.n_features, 1)

    def _code(self, column: Column, training: FitInputs) -> Code:
        distribution = training.rows.distributions[column.name]
        n_buckets = int(self.n_features)
        check_memory(160 * n_buckets, f"{n_buckets:,} buckets", "Lower n_features.")
        slots = buckets(column.levels, n_buckets)
        suffixes, codebook = completed(
            sparse.eye_array(n_buckets, format="csr"),
            [f"_hash{bucket}" for bucket in range(n_buckets)],
            np.bincount(slots, distribution.weights, n_buckets),
            has_missing=distribution.missing > 0,
            handle_missing=self.handle_missing,
        )
        return HashCode(column.name, suffixes, codebook, with_special_rows(slots, n_buckets), None)
