"""Weighted groups of columns, and the norms that they make."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from hetmix._utils import HetmixError, check_real, count, listing
from hetmix.graph import FeatureGraph
from hetmix.linear._solver.norms import GroupNorm, TreeNorm
from hetmix.linear._structure import Structure, is_list

# Sets of blocks, each with its weight.
Groups: TypeAlias = list[tuple[list[int], float]]


def weighted_groups(structure: Structure, lists: Sequence[Any], weights: Any, what: str) -> Groups:
    """The non-empty groups with their weights, by default √(number of blocks)."""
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
    graph = structure.graph(groups)
    if graph is not None:
        groups = graph.communities()
    if weights is not None and (groups is None or graph is not None):
        raise HetmixError("weights go with a list of groups. For columns, use column_weights.")
    lists = [] if groups is None else structure.lists(groups, "groups")
    weighted = weighted_groups(structure, lists, weights, "groups")
    covered = {block for group, _ in weighted for block in group}
    return weighted + [([b], 1.0) for b in range(len(structure.space.blocks)) if b not in covered]


def group_norm(structure: Structure, groups: Groups) -> GroupNorm:
    """The group lasso norm. Each group has its own variables, so groups may overlap."""
    parts = [structure.coordinates(group) for group, _ in groups]
    starts = np.cumsum([0, *map(len, parts)])
    return GroupNorm(np.concatenate(parts), starts, np.array([weight for _, weight in groups]))


def l1_norm(width: int, weight: float) -> GroupNorm:
    return GroupNorm(np.arange(width), np.arange(width + 1), np.full(width, float(weight)))


def tree_norm(structure: Structure, nodes: Groups) -> TreeNorm:
    """The tree-structured norm of nested groups, which must include every single block."""
    nodes = sorted(nodes, key=lambda node: -len(node[0]))
    # Sorting the blocks by their paths from the root makes every node's blocks contiguous.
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


def inner_lists(items: Any) -> Iterator[Any]:
    """Every list nested in `items`, in the order of their opening brackets."""
    for item in filter(is_list, items):
        yield item
        yield from inner_lists(item)


def learned_nodes(structure: Structure, graph: FeatureGraph) -> Groups:
    """The nodes of the graph's hierarchy, weighted by branch length (Kim and Xing 2010).

    The lengths add up to 1 from any leaf to the root. The leaf keeps at least half, so that even
    the two closest columns can be selected separately.
    """
    groups = [structure.blocks([name], "graph's columns") for name in graph.columns]
    heights = [0.0] * len(groups)
    tops = np.ones(max(2 * len(groups) - 1, 0))
    for first, second, distance, _ in graph.hierarchy():
        groups.append(groups[int(first)] + groups[int(second)])
        heights.append((1 + distance) / 2)
        tops[[int(first), int(second)]] = heights[-1]
    nodes = zip(groups, tops - heights, strict=True)
    return [
        (group, length * np.sqrt(len(group))) for group, length in nodes if group and length > 0
    ]
