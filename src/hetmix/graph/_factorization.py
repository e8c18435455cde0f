"""One latent space for a table's numbers and its levels."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hetmix._space import as_coordinates
from hetmix._table import TableTransformer, to_pandas
from hetmix._utils import FloatMatrix, FloatVector, HetmixError, unique_names
from hetmix.graph._signed_nodes import SignedNodes, fit_signed_nodes
from hetmix.graph._top_eigenpairs import eigenpairs


class CollectiveFactorization(TableTransformer):
    """Factorise numbers and levels with shared row factors (Sahoo and Chakraborty 2020).

    Levels become ±1 nodes (an ordinal column has one for each step) and numbers are scaled to
    [-1, 1]. With each node less its mean, it finds the exact minimum of

        ‖D_num - W H₁‖² + ‖D_cat - W H₂‖²

    in one pass over the rows. A new row gets its factors w by least squares.

    A missing value is a level of its own, or a number's mean with an indicator. An unseen level is
    -1 on all of its column's nodes, and a number beyond the fitted range counts as the end of it.

    Parameters
    ----------
    n_components : int, float or None, default 0.95
        The number of factors. A share between 0 and 1 takes the fewest that explain that much
        of the numbers' variance, and of the levels' too. None keeps all.
    schema : Schema, dict or path, optional
        The columns' scales and roles. What it leaves open is read from the table.

    Attributes
    ----------
    n_components_ : int
    components_ : ndarray of shape (n_components_, n_nodes)
        H₁ and H₂ together, in the order of `nodes_`. Its rows are orthonormal.
    explained_variance_ratio_ : ndarray of shape (n_components_,)
    nodes_ : list of str

    References
    ----------
    S. Sahoo and S. Chakraborty, "Graph Spectral Feature Learning for Mixed Data of Categorical and
    Numerical Type".

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"x": [0, 0.1, 0.2, 5, 5.1, 5.2], "c": list("aaabbb")})
    >>> model = CollectiveFactorization(1).fit(table)
    >>> model.inverse_transform(model.transform(table)).round().to_numpy()[[0, -1]].tolist()
    [[0.0, 'a'], [5.0, 'b']]
    """

    def __init__(self, n_components: float | None = 0.95, *, schema: Any = None) -> None:
        self.n_components = n_components
        self.schema = schema

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn `components_`.

        Parameters
        ----------
        X : table
            The training rows, with columns of any scale.
        y : ignored
            Accepted so that the estimator fits in a pipeline.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts. By default the schema's `weight` column, if it names one.
        """
        signed = fit_signed_nodes(self._fit_rows(X, sample_weight))
        variances, self.components_ = factorize(signed, self.n_components)
        self.n_components_ = len(variances)
        self.explained_variance_ratio_ = variances / (signed.nodes.covariance.trace() or 1)
        self._space = signed.nodes.space
        return self

    @property
    def nodes_(self) -> list[str]:
        check_is_fitted(self)
        return unique_names(self._space.names())

    def transform(self, X: Any) -> Any:
        """The rows' factors W, of shape (n_rows, n_components_).

        Parameters
        ----------
        X : table
            Rows with the columns that `fit` saw.
        """
        table = self._read(X)
        return self._space.project(table, self.components_.T)

    def inverse_transform(self, X: Any) -> pd.DataFrame:
        """The valid rows nearest to the reconstruction W H, in the input's names and units.

        Parameters
        ----------
        X : array of shape (n_rows, n_outputs)
            Rows as `transform` gives them.
        """
        check_is_fitted(self)
        nodes = as_coordinates(X, self.n_components_) @ self.components_
        return to_pandas(self._layout.columns, self._space.decode(nodes, allow_missing=True), X)

    def _output_names(self, rename: Mapping[str, str]) -> Iterable[str]:
        return (f"w{index + 1}" for index in range(self.n_components_))


def factorize(signed: SignedNodes, n_components: Any) -> tuple[FloatVector, FloatMatrix]:
    """The factors' variances, and H: the leading eigenvectors of the nodes' covariance."""
    covariance = signed.nodes.covariance
    width = signed.nodes.space.width
    is_count = isinstance(n_components, Integral) and not isinstance(n_components, bool)
    is_share = isinstance(n_components, Real) and 0 < float(n_components) < 1
    if not (is_share or n_components is None or (is_count and 0 < n_components <= max(width, 1))):
        raise HetmixError(
            f"n_components must be a whole number from 1 to {max(width, 1)} (the table's varying "
            f"levels and numbers), a share between 0 and 1, or None, not {n_components!r}."
        )
    if width == 0:
        return np.zeros(1), np.zeros((1, 0))
    variances, axes = eigenpairs(covariance, n_components if is_count else width, signed.nodes)
    variances = np.maximum(variances, 0)
    n_kept = len(variances)
    if is_share:
        # Levels vary far more than scaled numbers do, and would use up a share of the total.
        kinds = np.stack([signed.is_number, ~signed.is_number])
        explained = np.cumsum(kinds @ axes**2 * variances, axis=1)
        is_enough = (explained >= (n_components - 1e-9) * explained[:, -1:]).all(0)
        n_kept = 1 + int(is_enough.argmax())
    return variances[:n_kept], axes[:, :n_kept].T.copy()
