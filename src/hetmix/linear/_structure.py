"""Turn groups, trees and graphs of columns, given or learned, into those of coordinates."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from hetmix._schema import members
from hetmix._space import Space, cells_of
from hetmix._table import TrainingData, sample_rows
from hetmix._utils import (
    MISSING,
    UNSEEN,
    FloatMatrix,
    FloatVector,
    HetmixError,
    IntMatrix,
    IntVector,
    check_real,
    quote,
    stage,
    suggest,
    unique_names,
    warn,
)
from hetmix.graph import FeatureGraph, GraphEstimator

# Each column keeps its strongest few of a learned graph's edges.
_NEIGHBOURS = 5
# Coordinates are matched on a sample of about this many cells.
_MATCHING_CELLS = 2**21


@dataclass(frozen=True)
class Edges:
    """Pairs of coordinates, with weights whose sign says if they should be equal or opposite."""

    ends: IntMatrix
    weights: FloatVector

    def laplacian(self, width: int) -> sparse.csr_array:
        """The Δ with wᵀΔw = Σ |weight| (w_i - sign·w_j)²."""
        roots = np.sqrt(np.abs(self.weights))
        entries = np.column_stack([roots, -np.sign(self.weights) * roots]).ravel()
        places = (np.repeat(np.arange(len(roots)), 2), self.ends.ravel())
        differences = sparse.csr_array((entries, places), shape=(len(roots), width))
        return sparse.csr_array(differences.T @ differences)


@dataclass(frozen=True)
class Structure:
    """Training rows and their space, in which a block's position stands for its column."""

    rows: TrainingData
    space: Space

    def coordinates(self, blocks: Sequence[int]) -> IntVector:
        parts = [np.arange(self._starts[block], self._starts[block + 1]) for block in blocks]
        return np.concatenate([np.zeros(0, np.intp), *parts])

    def graph(self, source: Any) -> FeatureGraph | None:
        """The graph that `source` is or learns, or None if it is neither."""
        if isinstance(source, GraphEstimator):
            with stage("Learning the feature graph"):
                return clone(source).fit(self.rows).graph_  # type: ignore[no-any-return]
        return source if isinstance(source, FeatureGraph) else None

    def blocks(self, group: Any, what: str) -> list[int]:
        """The blocks of a list of names or positions, which may nest."""
        if not is_list(group):
            raise HetmixError(f"Each of the {what} must be a list of columns, not {group!r}.")
        positions: list[int] = []
        for item in group:
            positions += self.blocks(item, what) if is_list(item) else self._block(item, what)
        return sorted(set(positions))

    def lists(self, groups: Any, what: str) -> list[Any]:
        """Lists of columns, from a list of those, or a map from names to lists or prefixes."""
        if isinstance(groups, Mapping):
            for key, group in groups.items():
                if not (isinstance(group, str) or is_list(group)):
                    raise HetmixError(
                        f"{quote(key)}, one of the {what}, must be a list of columns or a prefix, "
                        f"not {group!r}."
                    )
            resolved = {
                key: members(group, self.rows.layout.names) for key, group in groups.items()
            }
            for key in (key for key, group in resolved.items() if not group):
                raise HetmixError(f"No column belongs to {quote(key)}, one of the {what}.")
            return list(resolved.values())
        if not is_list(groups):
            raise HetmixError(
                f"The {what} must be lists of columns, a FeatureGraph or an estimator of "
                f"hetmix.graph, not {groups!r}."
            )
        return list(groups)

    def edges(self, source: Any) -> Edges:
        """The edges between coordinates, from a list of edges between columns or from a graph."""
        graph = self.graph(source)
        ends = [np.zeros((0, 2), np.intp)]
        weights = [np.zeros(0)]
        for first, second, weight in _given(source) if graph is None else _strongest(graph):
            left, right = self._end(first), self._end(second)
            if not (len(left) and len(right)):
                continue
            pairs = self._counterparts(left, right) if graph is None else None
            if pairs is not None:
                signs = np.full(len(pairs), np.sign(weight))
            else:
                if weight < 0:
                    warn(
                        f"The edge {quote(first)} to {quote(second)} takes its signs from the "
                        "data, since one of them has no order. To set a sign, join two levels, "
                        'as in ("ward=a", "site=b", -1).'
                    )
                pairs, signs = _matches(self._cells(left).T @ self._cells(right))
            ends.append(np.column_stack([left[pairs[:, 0]], right[pairs[:, 1]]]))
            weights.append(abs(weight) * signs)
        every = np.concatenate(ends)
        signed = np.concatenate(weights)
        is_edge = (every[:, 0] != every[:, 1]) & (signed != 0)
        return Edges(every[is_edge], signed[is_edge])

    def _counterparts(self, left: IntVector, right: IntVector) -> IntMatrix | None:
        """The pairs of coordinates at matching quantiles, or None if a column has no order."""
        if len(left) == len(right) == 1:
            return np.zeros((1, 2), np.intp)
        first, second = self._step_quantiles(left), self._step_quantiles(right)
        if first is None or second is None:
            return None
        return _matches(np.maximum(1 - abs(first[:, None] - second), 0))[0]

    def _step_quantiles(self, coordinates: IntVector) -> FloatVector | None:
        """The quantile of each step of an ordered column, and 3 for its missing indicator."""
        index = self._owner(coordinates)
        block = self.space.blocks[index]
        if not block.is_ordered or block.needs_rows:
            return None
        steps = np.delete(block.codebook, [MISSING, UNSEEN], axis=0)
        quantiles = steps.max(0) / np.maximum(np.ptp(steps, axis=0), 1e-300)
        if block.has_missing:
            quantiles[-1] = 3
        return np.asarray(quantiles[coordinates - self._starts[index]])

    def _owner(self, coordinates: IntVector) -> int:
        return int(np.searchsorted(self._starts, coordinates[0], side="right")) - 1

    def _block(self, item: Any, what: str) -> list[int]:
        """A list of the column's block position: empty if it is constant or not a feature."""
        names = self.rows.layout.names
        if not isinstance(item, Hashable):
            raise HetmixError(f"The {what} must hold names or positions of columns, not {item!r}.")
        if (
            isinstance(item, Integral)
            and not isinstance(item, bool)
            and 0 <= int(item) < len(names)
        ):
            item = names[int(item)]
        if item in self._positions:
            return [self._positions[item]]
        if item not in names and item not in self.rows.layout.schema.vectors:
            raise HetmixError(
                f"The {what} name {quote(item)}, which is not a column. {suggest(str(item), names)}"
            )
        return []

    def _end(self, item: Any) -> IntVector:
        """The coordinates at one end of an edge: all of a column's, or the one of that name."""
        if (
            isinstance(item, str)
            and item not in self._positions
            and item in self._named_coordinates
        ):
            return np.array([self._named_coordinates[item]])
        return self.coordinates(self._block(item, "edges"))

    def _cells(self, coordinates: IntVector) -> FloatMatrix:
        block = self._owner(coordinates)
        return np.asarray(self._standard_cells(block)[:, coordinates - self._starts[block]])

    @cached_property
    def _standard_cells(self) -> Any:
        """A function from a block to its sampled cells, whose products are correlations."""
        table = sample_rows(self.rows.tables, max(_MATCHING_CELLS // self.space.width, 1000), 0)
        shares = table.row_weights() / table.row_weights().sum()

        @cache
        def standardised(block: int) -> FloatMatrix:
            cells = cells_of(self.space.blocks[block], table)
            cells = (cells - shares @ cells) * np.sqrt(shares)[:, None]
            return np.asarray(cells / np.maximum(np.linalg.norm(cells, axis=0), 1e-6))

        return standardised

    @cached_property
    def _starts(self) -> IntVector:
        return self.space.starts

    @cached_property
    def _positions(self) -> dict[str, int]:
        blocks = enumerate(self.space.blocks)
        return {name: index for index, b in blocks for name in (b.column, *b.inputs)}

    @cached_property
    def _named_coordinates(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(unique_names(self.space.names()))}


def is_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, list | tuple | range | pd.Index)


def _given(edges: Any) -> Iterator[tuple[Any, Any, float]]:
    """The user's edges, validated, as (first, second, weight)."""
    # The rows of an adjacency matrix must not pass for edges.
    listed: Any = edges if isinstance(edges, list | tuple) else [None]
    for edge in listed:
        if not is_list(edge) or len(edge) not in (2, 3) or is_list(edge[0]) or is_list(edge[1]):
            raise HetmixError(
                "The graph must be a FeatureGraph, an estimator of hetmix.graph, or a list of "
                f"edges (a, b) or (a, b, weight), not {quote(edges if edge is None else edge)}."
            )
        weight = edge[2] if len(edge) == 3 else 1.0
        check_real(f"The weight of the edge {quote(edge[0])} to {quote(edge[1])}", weight, -np.inf)
        yield edge[0], edge[1], float(weight)


def _strongest(graph: FeatureGraph) -> Iterator[tuple[str, str, float]]:
    """The edges that are among the `_NEIGHBOURS` strongest of either of their columns."""
    first, second = np.nonzero(np.triu(graph.weights))
    weights = graph.weights[first, second]
    names = graph.columns
    rank = min(_NEIGHBOURS, len(names))
    least = np.array([np.partition(row, -rank)[-rank] for row in graph.weights]) * (1 - 1e-9)
    for edge in np.flatnonzero(weights >= np.minimum(least[first], least[second])):
        yield names[first[edge]], names[second[edge]], float(weights[edge])


def _matches(correlations: FloatMatrix) -> tuple[IntMatrix, FloatVector]:
    """The pairs of coordinates that are each other's most correlated, and their signs."""
    sizes = np.abs(correlations)
    is_best = sizes + 1e-9 >= np.maximum(sizes.max(0), sizes.max(1)[:, None])
    is_best &= sizes > 1e-6
    return np.argwhere(is_best), np.sign(correlations[is_best])
