"""The encoders for levels without an order (Yan's survey, table 1)."""

from typing import Any

import numpy as np
from scipy import sparse

from hetmix._space import Pooling
from hetmix._table import Column
from hetmix._utils import FloatMatrix, FloatVector, check_int
from hetmix.encode._base import Invertible
from hetmix.encode._levels import CodebookEncoder, digit_suffixes, digits


class OneHotEncoder(CodebookEncoder, Invertible):
    """Give each level an indicator: level r of n is a 1 at place r.

    Levels are in sorted order, unless the schema or an ordered category lists them. Numbers are
    levels too, unless the schema says otherwise. Columns on other scales get the default code
    of `TableEncoder`.

    Parameters
    ----------
    min_frequency : int or float, optional
        Levels with fewer rows than this, or a smaller share of them, are pooled: nominal ones as
        one last level, and ranks with their neighbours.
    max_categories : int, optional
        The most levels, counting the pool.
    handle_unknown : {"auto", "ignore", "error"}, default "auto"
        "auto" puts an unseen level in the pool if there is one, and otherwise gives it the mean
        training code. "ignore" gives it zeros, and "error" raises an error that names it.
    handle_missing : {"auto", "impute", "nan", "error"}, default "auto"
        With the first two, a column gets an indicator if fitting saw missing values in it. If
        fitting saw none, "auto" gives NaN for a missing value, and "impute" the mean code. "nan"
        always gives NaN.
    sparse_output : bool, default False
        Return a SciPy sparse matrix in place of a dense array.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    blocks_ : dict of str to slice
        Where each input column lies in the output.

    See Also
    --------
    DummyEncoder : One output fewer, for a regression without a penalty.
    TargetEncoder, HashingEncoder : Few outputs for many levels.

    Examples
    --------
    >>> OneHotEncoder().fit_transform([[1], [2], [3]]).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """

    def _codebook(self, sizes: FloatVector) -> Any:
        return sparse.eye_array(len(sizes), format="csr")


class DummyEncoder(CodebookEncoder, Invertible):
    """One-hot without the last level, which is the reference and is all zeros.

    To choose the reference, list the levels in the schema with it last.

    Parameters
    ----------
    min_frequency, max_categories, handle_unknown, handle_missing, sparse_output, schema
        As for `OneHotEncoder`.

    Examples
    --------
    >>> DummyEncoder().fit_transform([[1], [2], [3]]).tolist()
    [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]]
    """

    def _codebook(self, sizes: FloatVector) -> Any:
        return sparse.eye_array(len(sizes), format="csr")[:, :-1]


class SimpleEncoder(CodebookEncoder, Invertible):
    """One-hot less 1/n: a level has (n - 1)/n at its own place, and -1/n at the others.

    Parameters
    ----------
    min_frequency, max_categories, handle_unknown, handle_missing, sparse_output, schema
        As for `OneHotEncoder`.

    Examples
    --------
    >>> SimpleEncoder().fit_transform([["no"], ["yes"]]).tolist()
    [[0.5, -0.5], [-0.5, 0.5]]
    """

    _is_square = True

    def _codebook(self, sizes: FloatVector) -> FloatMatrix:
        return np.eye(len(sizes)) - 1 / max(len(sizes), 1)


class BinaryEncoder(CodebookEncoder, Invertible):
    """Write each level's number, from 0, in ⌈log₂ n⌉ bits, the highest first.

    Parameters
    ----------
    min_frequency, max_categories, handle_unknown, handle_missing, sparse_output, schema
        As for `OneHotEncoder`.

    Examples
    --------
    >>> BinaryEncoder().fit_transform([[1], [2], [3]]).tolist()
    [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0]]
    """

    def _codebook(self, sizes: FloatVector) -> FloatMatrix:
        return digits(np.arange(len(sizes)), 2)

    def _suffixes(self, column: Column, pooling: Pooling, width: int) -> list[str]:
        return digit_suffixes(width)


class BaseNEncoder(CodebookEncoder, Invertible):
    """Write each level's number, from 0, in a base, the highest digit first.

    Parameters
    ----------
    base : int, default 2
        1 is one-hot and 2 is binary. From the number of levels up, the code is that number.
    min_frequency, max_categories, handle_unknown, handle_missing, sparse_output, schema
        As for `OneHotEncoder`.

    Examples
    --------
    >>> BaseNEncoder(3).fit_transform([["a"], ["b"], ["c"], ["d"]]).tolist()
    [[0.0, 0.0], [0.0, 1.0], [0.0, 2.0], [1.0, 0.0]]
    """

    def __init__(
        self,
        base: int = 2,
        *,
        min_frequency: float | None = None,
        max_categories: int | None = None,
        handle_unknown: str = "auto",
        handle_missing: str = "auto",
        sparse_output: bool = False,
        schema: Any = None,
    ) -> None:
        super().__init__(
            min_frequency=min_frequency,
            max_categories=max_categories,
            handle_unknown=handle_unknown,
            handle_missing=handle_missing,
            sparse_output=sparse_output,
            schema=schema,
        )
        self.base = base

    def _check(self) -> None:
        super()._check()
        check_int("base", self.base, 1)

    def _codebook(self, sizes: FloatVector) -> Any:
        if self.base == 1:
            return sparse.eye_array(len(sizes), format="csr")
        return digits(np.arange(len(sizes)), min(int(self.base), max(len(sizes), 2)))

    def _suffixes(self, column: Column, pooling: Pooling, width: int) -> list[str]:
        if self.base == 1:
            return super()._suffixes(column, pooling, width)
        return digit_suffixes(width)


class CountEncoder(CodebookEncoder):
    """Replace each level by the number of training rows that have it, which is 0 for a new one.

    Parameters
    ----------
    normalize : bool, default False
        Give the level's share of the rows that are not missing.
    min_frequency, max_categories, handle_unknown, handle_missing, schema
        As for `OneHotEncoder`.

    Examples
    --------
    >>> CountEncoder().fit_transform([[1], [1], [3]]).tolist()
    [[2.0], [2.0], [1.0]]
    """

    _gives_counts = True

    def __init__(
        self,
        normalize: bool = False,
        *,
        min_frequency: float | None = None,
        max_categories: int | None = None,
        handle_unknown: str = "auto",
        handle_missing: str = "auto",
        schema: Any = None,
    ) -> None:
        self.normalize = normalize
        self.min_frequency = min_frequency
        self.max_categories = max_categories
        self.handle_unknown = handle_unknown
        self.handle_missing = handle_missing
        self.schema = schema

    def _codebook(self, sizes: FloatVector) -> FloatMatrix:
        return np.asarray(sizes[:, None] / ((sizes.sum() or 1) if self.normalize else 1))

    def _suffixes(self, column: Column, pooling: Pooling, width: int) -> list[str]:
        return ["_share" if self.normalize else "_count"]
