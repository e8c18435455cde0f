"""The six penalties of Yan's survey, equations 3 to 8.

In each formula w_i is the weight of one coordinate: a level, a bin or a plain number. With more
than two classes it is a row of weights, one for each, and |w_i| is that row's Euclidean norm.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Self, TypeAlias

import numpy as np

from hetmix._utils import HetmixError, check_real, count, listing, suggest
from hetmix.graph import FeatureGraph, WassersteinGraph
from hetmix.linear._solver.newton import Terms
from hetmix.linear._solver.norms import FusedNorm, GroupNorm, TreeNorm
from hetmix.linear._structure import Structure, is_list

# Sets of blocks, each with its weight.
Groups: TypeAlias = list[tuple[list[int], float]]


@dataclass
class Penalty(ABC):
    """A parameter of an estimator. Its own can be searched over, as `penalty__l1_ratio`."""

    @abstractmethod
    def _terms(self, structure: Structure) -> Terms: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name, and with `deep` those of a graph estimator among them."""
        params = {field.name: getattr(self, field.name) for field in fields(self)}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, by the names that `get_params` gives."""
        for key in sorted(params, key=len):
            if key not in (known := self.get_params()):
                raise HetmixError(f"{self!r} has no parameter {key!r}. {suggest(key, known)}")
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self


def weighted_groups(structure: Structure, lists: Sequence[Any], weights: Any, what: str) -> Groups:
    """The groups that hold a block. By default each weighs the root of how many it holds."""
    groups = [structure.blocks(group, what) for group in lists]
    if weights is None:
        weights = [float(np.sqrt(max(len(group), 1))) for group in groups]
    if not is_list(weights) or len(weights) != len(groups):
        raise HetmixError(
            f"weights must list one number for each of {count(len(groups), 'group')}."
        )
    for weight in weights:
        check_real("A group's weight", weight, 0, above=True)
    return [(group, float(weight)) for group, weight in zip(groups, weights, strict=True) if group]


def column_groups(structure: Structure, groups: Any, weights: Any) -> Groups:
    """Given or learned groups, and one for each column that they leave out."""
    if (graph := structure.graph(groups)) is not None:
        groups = graph.communities()
    if weights is not None and (groups is None or graph is not None):
        raise HetmixError("weights go with a list of groups. For columns, use column_weights.")
    lists = [] if groups is None else structure.lists(groups, "groups")
    found = weighted_groups(structure, lists, weights, "groups")
    covered = {block for group, _ in found for block in group}
    return found + [([b], 1.0) for b in range(len(structure.space.blocks)) if b not in covered]


def group_norm(structure: Structure, groups: Groups) -> GroupNorm:
    """Each group has variables of its own, which for overlapping groups is the latent form."""
    parts = [structure.coordinates(group) for group, _ in groups]
    starts = np.cumsum([0, *map(len, parts)])
    return GroupNorm(np.concatenate(parts), starts, np.array([weight for _, weight in groups]))


def l1_norm(width: int, weight: float) -> GroupNorm:
    return GroupNorm(np.arange(width), np.arange(width + 1), np.full(width, float(weight)))


def tree_norm(structure: Structure, nodes: Groups) -> TreeNorm:
    """The norm of groups that nest, among them every single block."""
    nodes = sorted(nodes, key=lambda node: -len(node[0]))
    # Sorting the blocks by the nodes above them, from the top down, makes every node a run.
    paths: list[list[int]] = [[] for _ in structure.space.blocks]
    for index, (group, _) in enumerate(nodes):
        if len({tuple(paths[block][-1:]) for block in group}) > 1:
            raise HetmixError(
                f"The tree's group {listing(structure.space.columns[b] for b in group)} overlaps "
                "another, and neither holds the other. GroupPenalty takes overlapping groups."
            )
        for block in group:
            paths[block].append(index)
    order = sorted(range(len(paths)), key=paths.__getitem__)
    widths = np.array([block.width for block in structure.space.blocks])
    ends = np.empty_like(widths)
    ends[order] = np.cumsum(widths[order])
    ranges = [((ends[group] - widths[group]).min(), ends[group].max()) for group, _ in nodes[::-1]]
    weights = np.array([weight for _, weight in nodes[::-1]])
    return TreeNorm(structure.coordinates(order), np.array(ranges), weights)


@dataclass
class L1Penalty(Penalty):
    """The lasso (Tibshirani 1996), Σ_i |w_i|. It keeps single levels and bins.

    Examples
    --------
    >>> from hetmix.linear import OccurrenceRegressor
    >>> OccurrenceRegressor(L1Penalty(), alpha=0.1, n_bins=1)
    OccurrenceRegressor(alpha=0.1, n_bins=1, penalty=L1Penalty())
    """

    def _terms(self, structure: Structure) -> Terms:
        return Terms(l1_norm(structure.space.width, 1.0))


@dataclass
class GroupPenalty(Penalty):
    """The group lasso (Yuan and Lin 2006), Σ_g h_g ‖w_g‖. It keeps or drops whole groups.

    Groups that overlap take the latent form (Jacob, Obozinski and Vert 2009): w is a sum of one
    part v_g inside each group, the penalty is Σ_g h_g ‖v_g‖, and a union of groups is kept.

    Parameters
    ----------
    groups : list of lists, dict, FeatureGraph or graph estimator, optional
        Lists of column names or positions; a dict of such lists or of prefixes; or a graph, whose
        communities they are. A column that is in none is a group of its own, as all are by default.
    l1_ratio : float, default 1
        A ρ below 1 gives the group elastic net, ρ Σ_g h_g ‖v_g‖ + (1 - ρ) Σ_g ‖v_g‖² / 2, which
        shares weight among related columns and often predicts better. For a numeric target the
        second sum is divided by its standard deviation, so that its unit does not matter.
    weights : list of float, optional
        The h_g of the listed groups. By default, the root of the group's number of columns.

    Examples
    --------
    >>> GroupPenalty([["systolic", "diastolic"], ["pulse"]])
    GroupPenalty(groups=[['systolic', 'diastolic'], ['pulse']], l1_ratio=1.0, weights=None)
    """

    groups: Any = None
    _: KW_ONLY
    l1_ratio: float = 1.0
    weights: Any = None

    def _terms(self, structure: Structure) -> Terms:
        check_real("l1_ratio", self.l1_ratio, 0, 1, above=True)
        norm = group_norm(structure, column_groups(structure, self.groups, self.weights))
        return Terms(replace(norm, weights=self.l1_ratio * norm.weights, ridge=1 - self.l1_ratio))


@dataclass
class SparseGroupPenalty(Penalty):
    """The sparse group lasso (Simon et al. 2013), ρ Σ_i |w_i| + (1 - ρ) Σ_g h_g ‖w_g‖.

    It drops whole groups, and single coordinates in the groups that it keeps.

    Parameters
    ----------
    groups, weights
        As for `GroupPenalty`.
    l1_ratio : float, default 0.5
        The ρ, from 0 to 1.

    Examples
    --------
    >>> SparseGroupPenalty({"genes": "gene_", "vitals": ["pulse", "temperature"]}).l1_ratio
    0.5
    """

    groups: Any = None
    _: KW_ONLY
    l1_ratio: float = 0.5
    weights: Any = None

    def _terms(self, structure: Structure) -> Terms:
        check_real("l1_ratio", self.l1_ratio, 0, 1)
        groups = group_norm(structure, column_groups(structure, self.groups, self.weights))
        singles = l1_norm(len(groups.coordinates), self.l1_ratio)
        ranges = np.vstack(
            [np.column_stack([n.starts[:-1], n.starts[1:]]) for n in (singles, groups)]
        )
        weights = np.append(singles.weights, (1 - self.l1_ratio) * groups.weights)
        return Terms(TreeNorm(groups.coordinates, ranges, weights))


@dataclass
class TreePenalty(Penalty):
    """The tree-guided group lasso (Liu and Ye 2010), Σ_v h_v ‖w_v‖ over the nodes of a tree.

    A column can be kept only if every group above it is.

    Parameters
    ----------
    tree : list, dict, FeatureGraph or graph estimator, optional
        Groups as for `GroupPenalty`, of which any two are apart or one holds the other. They may
        be written nested. Every column is also a leaf, with h = 1 unless it is listed alone. A
        graph gives its `hierarchy`, weighted so that depth costs a column nothing. By default,
        that of `WassersteinGraph()`.
    weights : list of float, optional
        The h_v of the listed groups, in the order of their opening brackets. By default, the
        root of the group's number of columns.

    Examples
    --------
    >>> TreePenalty([["pulse", ["systolic", "diastolic"]], ["sodium", "potassium"]]).weights
    """

    tree: Any = None
    _: KW_ONLY
    weights: Any = None

    def _terms(self, structure: Structure) -> Terms:
        if (graph := structure.graph(_or_learned(self.tree))) is None:
            top = structure.lists(self.tree, "tree's groups")
            structure.blocks(top, "tree's groups")  # lone columns are leaves, but must exist
            lists = list(_inner_lists(top))
            nodes = weighted_groups(structure, lists, self.weights, "tree's groups")
        elif self.weights is None:
            nodes = _hierarchy(structure, graph)
        else:
            raise HetmixError("weights go with a given tree. For columns, use column_weights.")
        leaves = {group[0] for group, _ in nodes if len(group) == 1}
        nodes += [([b], 1.0) for b in range(len(structure.space.blocks)) if b not in leaves]
        return Terms(tree_norm(structure, nodes))


@dataclass
class GraphPenalty(Penalty):
    """The graph lasso (Ye and Liu 2012), ρ Σ_i |w_i| + (1 - ρ) Σ |a_ij| (w_i - sign(a_ij) w_j)².

    It draws the weights of joined coordinates together, so that related columns are kept together.
    For a numeric target the second sum is divided by its standard deviation, so that its unit
    does not matter.

    Parameters
    ----------
    graph : list of edges, FeatureGraph or graph estimator, optional
        An edge is (a, b) or (a, b, weight), between columns or named coordinates. Its weight,
        by default 1, is a_ij. Between two numeric or ordinal columns it joins the bins at like
        quantiles. Between other wide columns, and in a learned graph, it joins the coordinates
        that are each other's most correlated, with the sign of that correlation. By default,
        `WassersteinGraph()`.
    l1_ratio : float, default 0.5
        The ρ, above 0 and at most 1.

    Examples
    --------
    >>> GraphPenalty([("height", "weight"), ("rest", "pulse", -0.5)], l1_ratio=0.8).l1_ratio
    0.8
    """

    graph: Any = None
    _: KW_ONLY
    l1_ratio: float = 0.5

    def _terms(self, structure: Structure) -> Terms:
        check_real("l1_ratio", self.l1_ratio, 0, 1, above=True)
        width = structure.space.width
        laplacian = structure.edges(_or_learned(self.graph)).laplacian(width)
        return Terms(l1_norm(width, self.l1_ratio), 2 * (1 - self.l1_ratio) * laplacian)


@dataclass
class FusedGraphPenalty(Penalty):
    """The graph-guided fused lasso, ρ Σ_i |w_i| + (1 - ρ) Σ |a_ij| |w_i - sign(a_ij) w_j|.

    It makes the weights of joined coordinates exactly equal or opposite, unless the data speak
    against that (Kim and Xing 2009).

    Parameters
    ----------
    graph, l1_ratio
        As for `GraphPenalty`.

    Examples
    --------
    >>> FusedGraphPenalty([("day1", "day2"), ("day2", "day3")]).l1_ratio
    0.5
    """

    graph: Any = None
    _: KW_ONLY
    l1_ratio: float = 0.5

    def _terms(self, structure: Structure) -> Terms:
        check_real("l1_ratio", self.l1_ratio, 0, 1, above=True)
        edges, every = structure.edges(_or_learned(self.graph)), np.arange(structure.space.width)
        # Single terms come last, where the proximal operator leaves exact zeros.
        ends = np.vstack([edges.ends, np.column_stack([every, every])])
        signs = np.append(np.sign(edges.weights), np.zeros(len(every)))
        weights = np.append((1 - self.l1_ratio) * abs(edges.weights), [self.l1_ratio] * len(every))
        return Terms(FusedNorm(every, *(part[weights > 0] for part in (ends, signs, weights))))


def _or_learned(source: Any) -> Any:
    return WassersteinGraph() if source is None else source


def _inner_lists(items: Any) -> Iterator[Any]:
    for item in filter(is_list, items):
        yield item
        yield from _inner_lists(item)


def _hierarchy(structure: Structure, graph: FeatureGraph) -> Groups:
    """Nodes weigh the lengths of their branches, as in Kim and Xing's (2010) tree.

    From any leaf to the root those add up to 1. Half of it stays with the leaf, so that even
    the two closest columns can part.
    """
    groups = [structure.blocks([name], "graph's columns") for name in graph.columns]
    heights, tops = [0.0] * len(groups), np.ones(max(2 * len(groups) - 1, 0))
    for first, second, distance, _ in graph.hierarchy():
        groups.append(groups[int(first)] + groups[int(second)])
        heights.append((1 + distance) / 2)
        tops[[int(first), int(second)]] = heights[-1]
    nodes = zip(groups, tops - heights, strict=True)
    return [
        (group, length * np.sqrt(len(group))) for group, length in nodes if group and length > 0
    ]
