"""The bases of the encoders for numbers."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from hetmix._parse import RawColumn, is_missing_word, parse_numbers
from hetmix._schema import QUANTITIES
from hetmix._space import Code, edge_names, quantile_knots
from hetmix._stream import Distribution
from hetmix._table import Column
from hetmix._utils import (
    FloatVector,
    HetmixError,
    check_choice,
    check_int,
    check_memory,
    quote,
    suggest,
)
from hetmix.encode._base import Encoder, FitInputs
from hetmix.encode._tree_cuts import tree_cuts


class ForNumbers(Encoder):
    """The base of numeric encoders.

    A text column that is mostly numbers is read as numeric, so that a stray cell is an error.
    """

    _scales = QUANTITIES

    def _claims(self, raw: RawColumn) -> bool:
        texts = some_texts(raw)
        return 2 * int(np.isfinite(parse_numbers(texts, None)).sum()) > len(texts)


def some_texts(raw: RawColumn) -> list[str]:
    """The first few distinct strings of a column, without the words for a missing value."""
    values = raw.labels().values[:200] if raw.kind == "label" else []
    return [value for value in values if isinstance(value, str) and not is_missing_word(value)]


def by_column(name: str, setting: Any, columns: Sequence[Column]) -> list[Any]:
    """A setting for each column, from one for all or a map. None where the map has none."""
    if not isinstance(setting, Mapping):
        return [setting] * len(columns)
    known = [column.name for column in columns]
    for stray in (key for key in setting if key not in known):
        raise HetmixError(
            f"{name} names {quote(stray)}, which is not among this encoder's numeric columns. "
            f"{suggest(stray, known)}"
        )
    return [setting.get(column) for column in known]


class Binned(ForNumbers):
    """The base of the encoders that bin numbers. A subclass implements `_binned`."""

    def __init__(
        self,
        n_bins: int = 8,
        *,
        strategy: str = "quantile",
        edges: Any = None,
        handle_missing: str = "auto",
        schema: Any = None,
    ) -> None:
        self.n_bins = n_bins
        self.strategy = strategy
        self.edges = edges
        self.handle_missing = handle_missing
        self.schema = schema

    @property
    def bin_edges_(self) -> dict[str, FloatVector]:
        check_is_fitted(self)
        by_name = {code.column: self._edges_of(code) for code in self._fitted}
        return {name: edges for name, edges in by_name.items() if edges is not None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.strategy == "tree"
        return tags

    def _binned(self, column: Column, distribution: Distribution, edges: FloatVector) -> Code:
        raise NotImplementedError

    def _edges_of(self, code: Code) -> FloatVector | None:
        """A code's bin edges, or None for the default code of a column on another scale."""
        return getattr(code, "edges", None)

    def _quantile_edges(self, distribution: Distribution) -> FloatVector:
        return quantile_knots(distribution, self.n_bins)

    def _check(self) -> None:
        super()._check()
        check_int("n_bins", self.n_bins, 1)
        check_choice("strategy", self.strategy, ("quantile", "uniform", "tree"))

    def _codes(self, columns: Sequence[Column], training: FitInputs) -> list[Code]:
        rows = training.rows
        given = by_column("edges", self.edges, columns)
        edges = {c.name: _checked(e) for c, e in zip(columns, given, strict=True) if e is not None}
        names = [column.name for column in columns if column.name not in edges]
        cuts = {}
        if self.strategy == "tree" and names:
            column_cuts = tree_cuts(*training.labelled(), names, self.n_bins)
            cuts = dict(zip(names, column_cuts, strict=True))
        for name in names:
            values = rows.distributions[name].values
            if len(values) < 2:
                edges[name] = values.copy()
            elif self.strategy == "quantile":
                edges[name] = self._quantile_edges(rows.distributions[name])
            elif self.strategy == "uniform":
                check_memory(160 * self.n_bins, f"{self.n_bins:,} bins", "Lower n_bins.")
                edges[name] = np.unique(np.linspace(values[0], values[-1], self.n_bins + 1))
            else:
                edges[name] = np.concatenate([values[:1], cuts[name], values[-1:]])
        return [self._binned(c, rows.distributions[c.name], edges[c.name]) for c in columns]


def _checked(edges: Any) -> FloatVector:
    try:
        numbers = np.array(edges, dtype=np.float64)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    is_list = numbers.ndim == 1 and len(numbers) > 1 and np.isfinite(numbers).all()
    if not (is_list and (np.diff(numbers) > 0).all()):
        raise HetmixError(
            f"edges must be two or more finite numbers that rise, not {edges!r:.80}. The outer "
            "bins take the values beyond them."
        )
    return numbers


def bin_suffixes(column: Column, edges: FloatVector) -> list[str]:
    """`[low, high)` for each bin, or one empty name if there are no bins."""
    names = [f"[{low}, {high})" for low, high in pairwise(edge_names(column, edges))]
    return [*names[:-1], f"{names[-1][:-1]}]"] if names else [""]
