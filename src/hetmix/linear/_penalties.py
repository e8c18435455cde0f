"""The six penalties of Yan's survey, equations 3 to 8.

In each formula w_i is the weight of one coordinate: a level, a bin or a plain number. With more
than two classes it is a row of weights, one for each, and |w_i| is that row's Euclidean norm.
"""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from hetmix._utils import HetmixError, check_real, suggest, warn
from hetmix.graph import WassersteinGraph
from hetmix.linear._groups import (
    column_groups,
    group_norm,
    inner_lists,
    l1_norm,
    learned_nodes,
    tree_norm,
    weighted_groups,
)
from hetmix.linear._solver.newton import Terms
from hetmix.linear._solver.norms import FusedNorm, TreeNorm
from hetmix.linear._structure import Structure

# Below this, a graph's edges are so stiff at the first strengths that the solver cannot finish.
_LEAST_RATIO = 1e-4


@dataclass
class Penalty(ABC):
    """The base of the penalties. A search can tune their parameters, as `penalty__l1_ratio`."""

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
            known = self.get_params()
            if key not in known:
                raise HetmixError(f"{self!r} has no parameter {key!r}. {suggest(key, known)}")
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self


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
        norm = replace(norm, weights=self.l1_ratio * norm.weights, ridge=1 - self.l1_ratio)
        return Terms(norm, unit=_unit(self.l1_ratio))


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
        graph = structure.graph(_or_learned(self.tree))
        if graph is None:
            top = structure.lists(self.tree, "tree's groups")
            structure.blocks(top, "tree's groups")  # lone columns are leaves, but must exist
            lists = list(inner_lists(top))
            nodes = weighted_groups(structure, lists, self.weights, "tree's groups")
        elif self.weights is None:
            nodes = learned_nodes(structure, graph)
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
        The ρ, above 0 and at most 1. One below 0.0001 is raised to that, with a warning.

    Examples
    --------
    >>> GraphPenalty([("height", "weight"), ("rest", "pulse", -0.5)], l1_ratio=0.8).l1_ratio
    0.8
    """

    graph: Any = None
    _: KW_ONLY
    l1_ratio: float = 0.5

    def _terms(self, structure: Structure) -> Terms:
        ratio = _solvable(self.l1_ratio)
        width = structure.space.width
        laplacian = structure.edges(_or_learned(self.graph)).laplacian(width)
        quadratic = 2 * (1 - ratio) * laplacian
        return Terms(l1_norm(width, ratio), quadratic, unit=_unit(ratio))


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
        ratio = _solvable(self.l1_ratio)
        edges = structure.edges(_or_learned(self.graph))
        every = np.arange(structure.space.width)
        # Single terms come last, where the proximal operator leaves exact zeros.
        ends = np.vstack([edges.ends, np.column_stack([every, every])])
        signs = np.append(np.sign(edges.weights), np.zeros(len(every)))
        weights = np.append((1 - ratio) * abs(edges.weights), [ratio] * len(every))
        norm = FusedNorm(every, *(part[weights > 0] for part in (ends, signs, weights)))
        return Terms(norm, unit=_unit(ratio))


def _solvable(l1_ratio: float) -> float:
    """The validated `l1_ratio`, raised with a warning if it is too small to solve for."""
    check_real("l1_ratio", l1_ratio, 0, 1, above=True)
    if l1_ratio < _LEAST_RATIO:
        warn(f"l1_ratio={l1_ratio:g} is too small for a graph's penalty. {_LEAST_RATIO:g} is used.")
    return max(l1_ratio, _LEAST_RATIO)


def _unit(l1_ratio: float) -> float:
    """The `Terms.unit` for an `l1_ratio` of ρ.

    The strength that keeps no column grows as 1 / ρ, and the tolerance must not grow with it.
    """
    return min(4.0 * l1_ratio, 1.0)


def _or_learned(source: Any) -> Any:
    return WassersteinGraph() if source is None else source
