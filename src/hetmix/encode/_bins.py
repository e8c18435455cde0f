"""The encoders that cut a number into bins."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from hetmix._space import Code, linear_block, quantile_cuts
from hetmix._stream import Distribution
from hetmix._table import Column
from hetmix._utils import MISSING, FloatVector, check_choice, check_memory, check_real
from hetmix.encode._base import Invertible
from hetmix.encode._formulas import BlobCode
from hetmix.encode._lookup import BinCode, completed
from hetmix.encode._numbers import Binned, bin_suffixes


class BinEncoder(Binned, Invertible):
    """Cut each number into bins, and give each bin an indicator.

    A bin holds its lower edge, and the outer bins take the values beyond the fitted range.
    Columns on other scales get the default code of `TableEncoder`.

    Parameters
    ----------
    n_bins : int, default 8
        The most bins.
    strategy : {"quantile", "uniform", "tree"}, default "quantile"
        Bins of equal weight, in which a very common value counts for one bin only; bins of equal
        width; or the leaves of a decision tree for `y`, each with at least 1% of the rows.
    edges : list of float, or dict of str to list, optional
        Edges to use instead, outer ones included: for all columns, or for those named.
    handle_missing, sparse_output, schema
        As for `OneHotEncoder`.

    Attributes
    ----------
    bin_edges_ : dict of str to ndarray
    blocks_ : dict of str to slice

    See Also
    --------
    PiecewiseLinearEncoder : Keeps the place within a bin.
    OneBlobEncoder : Spreads a value over neighbouring bins.

    Examples
    --------
    >>> BinEncoder(3).fit_transform([[0.11], [0.22], [0.31]]).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """

    def __init__(
        self,
        n_bins: int = 8,
        *,
        strategy: str = "quantile",
        edges: Any = None,
        handle_missing: str = "auto",
        sparse_output: bool = False,
        schema: Any = None,
    ) -> None:
        super().__init__(
            n_bins, strategy=strategy, edges=edges, handle_missing=handle_missing, schema=schema
        )
        self.sparse_output = sparse_output

    def _quantile_edges(self, distribution: Distribution) -> FloatVector:
        values = distribution.values
        return np.concatenate([values[:1], quantile_cuts(distribution, self.n_bins), values[-1:]])

    def _binned(self, column: Column, distribution: Distribution, edges: FloatVector) -> Code:
        names = bin_suffixes(column, edges)
        if len(edges) < 2:
            edges = np.full(2, column.low)
        bins = np.searchsorted(edges[1:-1], distribution.values, side="right")
        suffixes, codebook = completed(
            sparse.eye_array(len(names), format="csr"),
            names,
            np.bincount(bins, distribution.weights, len(names)),
            has_missing=distribution.missing > 0,
            handle_missing=self.handle_missing,
        )
        return BinCode(column.name, suffixes, codebook, edges)


class PiecewiseLinearEncoder(Binned, Invertible):
    """Give each bin the share of it that lies below the value (Gorishniy et al. 2022).

        e_t = clip((x - b_{t-1}) / (b_t - b_{t-1}), 0, 1)

    A linear model on these fits any broken line with corners at the edges b. The code is flat
    beyond the outer edges. A constant column gives one column of zeros.

    Parameters
    ----------
    n_bins, strategy, edges, handle_missing, schema
        As for `BinEncoder`.

    Attributes
    ----------
    bin_edges_ : dict of str to ndarray
    blocks_ : dict of str to slice

    Examples
    --------
    >>> encoder = PiecewiseLinearEncoder(edges=[0.1, 0.2, 0.3, 0.4])
    >>> encoder.fit_transform([[0.11], [0.22], [0.31]]).round(2).tolist()
    [[0.1, 0.0, 0.0], [1.0, 0.2, 0.0], [1.0, 1.0, 0.1]]
    """

    def _edges_of(self, code: Code) -> FloatVector | None:
        return getattr(code, "knots", None)

    def _binned(self, column: Column, distribution: Distribution, edges: FloatVector) -> Code:
        check_memory(32 * len(edges) ** 2, f"{len(edges) - 1:,} bins", "Lower n_bins.")
        if self.handle_missing == "nan" and distribution.total > 0:
            distribution = replace(distribution, missing=0.0)
        block = linear_block(column, distribution, np.unique(edges))
        if not block.has_missing and self.handle_missing != "impute":
            block.codebook[MISSING] = np.nan
        return block


class OneBlobEncoder(Binned):
    """Spread each number over neighbouring bins by a kernel (Müller et al. 2019).

    With u the value's position in bins, and F the kernel's distribution function, bin t gets

        F((t + 1 - u) / bandwidth) - F((t - u) / bandwidth)

    The outer bins take the tails, so each row adds up to 1.

    Parameters
    ----------
    n_bins : int, default 8
        The most bins for a column, each of which gives one output.
    kernel : {"gaussian", "laplace"}, default "gaussian"
        The shape of the blob that spreads a value over the bins.
    bandwidth : float, default 1
        The kernel's scale, in bins.
    strategy, edges, handle_missing, schema
        As for `BinEncoder`.

    Attributes
    ----------
    bin_edges_ : dict of str to ndarray
    blocks_ : dict of str to slice

    Examples
    --------
    >>> OneBlobEncoder(edges=[0, 1, 2, 3]).fit_transform([[1.5]]).round(2).tolist()
    [[0.31, 0.38, 0.31]]
    """

    def __init__(
        self,
        n_bins: int = 8,
        *,
        kernel: str = "gaussian",
        bandwidth: float = 1.0,
        strategy: str = "quantile",
        edges: Any = None,
        handle_missing: str = "auto",
        schema: Any = None,
    ) -> None:
        super().__init__(
            n_bins, strategy=strategy, edges=edges, handle_missing=handle_missing, schema=schema
        )
        self.kernel = kernel
        self.bandwidth = bandwidth

    def _check(self) -> None:
        super()._check()
        check_choice("kernel", self.kernel, ("gaussian", "laplace"))
        check_real("bandwidth", self.bandwidth, 0, above=True)

    def _binned(self, column: Column, distribution: Distribution, edges: FloatVector) -> Code:
        edges = np.unique(edges)
        if len(edges) == 2:  # a single bin would hold all the mass of any value
            edges = np.unique(np.linspace(edges[0], edges[1], 3))
        suffixes = tuple(bin_suffixes(column, edges))
        code = BlobCode(column.name, suffixes, edges, self.kernel, float(self.bandwidth))
        return code.with_missing_code(distribution, self.handle_missing)
