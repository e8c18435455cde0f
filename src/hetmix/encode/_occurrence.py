"""The survey's occurrence space, as an encoder."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from hetmix._space import Sampled, Space, as_coordinates, occurrence_space
from hetmix._table import TableTransformer, to_pandas
from hetmix._utils import check_choice, check_int, check_real


class OccurrenceEncoder(TableTransformer):
    """Encode every column as a block of occurrences in [0, 1] (Yan's survey, section 3.2).

    A nominal column is one-hot, an ordinal one rank-hot, and a number piecewise-linear over
    quantile bins. A date is such a number, with its place in the year, the week and the day.
    Free text, and each of the schema's vectors, gives its leading principal components. With
    inverse probability weighting, coordinate j is multiplied by

        w_j = max(p_j, floor) ** -power

    where p_j is its mean in the training rows.

    The output is always finite. If fitting saw missing values in a column, they get an indicator,
    beside zeros (nominal) or the column's mean (ordered); otherwise a missing value gets the mean
    alone. An unseen nominal level gets zeros, and an unseen rank the mean with the first coordinate
    at 0.

    Parameters
    ----------
    weighting : {None, "inverse_probability"}, default None
        Whether to leave the occurrences in [0, 1], or to multiply them by the w_j.
    power : float, default 1
        1 is the survey's weighting, and 0 is none.
    floor : float, default 0.001
        The least p_j, which bounds the weight of rare occurrences.
    n_bins : int, default 8
        The most bins for a numeric column.
    max_categories : int, default 256
        The most coordinates for a column's levels. Beyond it the rarest nominal levels share
        one, as do neighbouring ranks.
    n_components : int, default 32
        The most coordinates for a text or a vector.
    sparse_output : bool, default False
        Return a SciPy sparse matrix in place of a dense array.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    blocks_ : dict of str to slice
        Where each input column, or vector, lies in the output.
    occurrence_, weights_ : ndarray of shape (n_outputs,)
        The p_j and the w_j.

    See Also
    --------
    TableEncoder : An encoder of your choice for each scale or column.

    References
    ----------
    H. Yan, "A Survey of Task-driven Heterogeneous Feature Embedding and Selection".

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"sex": ["m", "f", "m"], "income": [0, 10, 20]})
    >>> encoder = OccurrenceEncoder().fit(table)
    >>> encoder.get_feature_names_out().tolist()
    ['sex=f', 'sex=m', 'income[0, 10]', 'income[10, 20]']
    >>> encoder.transform(pd.DataFrame({"sex": ["m"], "income": [18]}))
    array([[0. , 1. , 1. , 0.8]])
    """

    _fits_on_dask = True

    def __init__(
        self,
        weighting: str | None = None,
        *,
        power: float = 1.0,
        floor: float = 0.001,
        n_bins: int = 8,
        max_categories: int = 256,
        n_components: int = 32,
        sparse_output: bool = False,
        schema: Any = None,
    ) -> None:
        self.weighting = weighting
        self.power = power
        self.floor = floor
        self.n_bins = n_bins
        self.max_categories = max_categories
        self.n_components = n_components
        self.sparse_output = sparse_output
        self.schema = schema

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the levels, the bins and the weights.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : ignored
            Accepted so that the estimator fits in a pipeline.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        check_choice("weighting", self.weighting, (None, "inverse_probability"))
        check_real("power", self.power, 0)
        check_real("floor", self.floor, 0, 1, above=True)
        check_int("n_bins", self.n_bins, 1)
        check_int("max_categories", self.max_categories, 2)
        check_int("n_components", self.n_components, 1)
        rows = self._fit_rows(X, sample_weight)
        space = occurrence_space(
            rows, n_bins=self.n_bins, max_levels=self.max_categories, n_components=self.n_components
        )
        supports = map(Sampled(rows).support, space.blocks)
        self.occurrence_ = np.concatenate([[], *(shares @ points for points, shares in supports)])
        power = self.power if self.weighting else 0.0
        self.weights_ = np.maximum(self.occurrence_, self.floor) ** -power
        self._space = space
        return self

    @property
    def blocks_(self) -> dict[str, slice]:
        check_is_fitted(self)
        return {block.column: part for block, part in self._space}

    def transform(self, X: Any) -> Any:
        """The occurrences, of shape (n_rows, n_outputs).

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)
        space = Space(tuple(b.with_codebook(b.codebook * self.weights_[s]) for b, s in self._space))
        if self.sparse_output:
            return sparse.csr_matrix(space.transform_sparse(table))
        return space.transform(table)

    def inverse_transform(self, X: Any) -> pd.DataFrame:
        """The rows whose occurrences are nearest, in the input's names and units.

        Free text comes back as missing, and a vector as the part of it that the components hold.

        Parameters
        ----------
        X : array of shape (n_rows, n_outputs)
            Rows as `transform` gives them.
        """
        check_is_fitted(self)
        coordinates = as_coordinates(X, self._space.width) / self.weights_
        return to_pandas(
            self._layout.columns, self._space.decode(coordinates, allow_missing=True), X
        )

    def _output_names(self, rename: Mapping[str, str]) -> Iterable[str]:
        return self._space.names(rename)
