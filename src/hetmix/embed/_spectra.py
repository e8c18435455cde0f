"""The matrices whose eigenvectors make an embedding."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hetmix._utils import FloatMatrix, FloatVector
from hetmix.graph import FeatureGraph, Nodes, eigenpairs

# An edge counts by this power of its strength, so that a pattern shared by many columns
# outweighs a pair of near-duplicates.
_EDGE_POWER = 0.25
# The share of its strongest edge that an ordered column has as a loop. Without loops, clusters
# that only one column tells apart would be lost, because no other column depends on that split.
_LOOP = 0.5
# The least weight of a component, relative to the first, so that none collapses to nothing.
FLOOR = 1e-4


@dataclass(frozen=True)
class Spectrum:
    """Eigenpairs in order of use. A row's coordinates are its nodes times `projection`."""

    values: FloatVector
    vectors: FloatMatrix
    projection: FloatMatrix


def laplacian_spectrum(
    graph: FeatureGraph, nodes: Nodes, emphasis: FloatVector, n: int
) -> Spectrum:
    """Sahoo and Chakraborty's transform: Φᵀx for the `n` lowest eigenvectors of Δ = D - Θ."""
    values, vectors = eigenpairs(-graph.laplacian().toarray(), n, nodes)
    return Spectrum(-values, vectors, np.sqrt(emphasis[nodes.space.owners, None]) * vectors)


def adjacency_spectrum(
    graph: FeatureGraph, nodes: Nodes, emphasis: FloatVector, n: int
) -> Spectrum:
    """The `n` highest eigenvectors of the graph with its edges evened out and loops added.

    A column without emphasis plays no part, nor does any indicator of a missing value.
    """
    owners = nodes.space.owners
    norms = graph.weights * np.outer(emphasis > 0, emphasis > 0)
    if not norms.any():
        return _variance_spectrum(nodes, emphasis, n)
    units = np.ones(len(norms)) if graph._units is None else graph._units
    evened = np.where(norms > 0, norms, np.inf) ** (_EDGE_POWER - 1) * np.outer(units, units)
    adjacency = graph.theta.toarray()
    counted = np.where(emphasis > 0, emphasis, 1)
    for part, factors in zip(nodes.space.slices, evened, strict=True):
        adjacency[part] *= factors[owners]

    strongest = norms.max(1) ** _EDGE_POWER
    has_loop = np.array(
        [(b.is_ordered or b.has_axes) and b.width > 1 + b.has_missing for b in nodes.space.blocks]
    )
    # A column that the user weights up must appear, even if nothing depends on it.
    stress = np.maximum(1 - 1 / counted, 0) + FLOOR * (strongest == 0)
    loops = _LOOP * has_loop * strongest + stress * strongest[strongest > 0].mean()
    for part, shape, loop in zip(nodes.space.slices, nodes.shapes, loops, strict=True):
        adjacency[part, part] = loop * shape

    # A column that varies in many directions would otherwise count once for each.
    is_value = ~nodes.is_indicator
    adjacency[~is_value] = adjacency[:, ~is_value] = 0
    if not adjacency.any():  # every edge was one of missing values
        return _variance_spectrum(nodes, emphasis, n)
    n_directions = np.array(
        [(nodes.covariance[s, s][is_value[s]] ** 2).sum() for s in nodes.space.slices]
    )
    scale = np.sqrt(counted * np.maximum(n_directions / units**4, 1) ** -0.25)[owners, None]
    adjacency *= scale
    adjacency *= scale.T
    values, vectors = eigenpairs(adjacency, n, nodes)
    gains = np.sqrt(np.maximum(values / values[0], FLOOR))
    return Spectrum(values, vectors, scale / units[owners, None] * vectors * gains)


def _variance_spectrum(nodes: Nodes, emphasis: FloatVector, n: int) -> Spectrum:
    """The principal components of the unwhitened columns, for a graph without edges."""
    roots = []
    for block, shape, weight in zip(nodes.space.blocks, nodes.shapes, emphasis, strict=True):
        values, axes = np.linalg.eigh(shape)
        # This undoes the whitening of ordered blocks.
        gains = np.maximum(values, FLOOR) if block.is_ordered else np.ones(len(values))
        roots.append((axes * np.sqrt(weight * gains)) @ axes.T)
        if block.has_missing and block.width:
            roots[-1][-1, -1] = np.sqrt(weight) * FLOOR
    root = sparse.csr_array(sparse.block_diag(roots))
    values, vectors = eigenpairs(root @ (root @ nodes.covariance).T, n, nodes)
    return Spectrum(values, vectors, root @ vectors)


def with_own_axes(spectrum: Spectrum, nodes: Nodes, variances: FloatVector) -> Spectrum:
    """The spectrum plus one component for each column with a variance above 0: its main axis.

    The new components come right after the first, since a column gets one only where it matters as
    much as the graph.
    """
    axes = np.zeros((nodes.space.width, np.count_nonzero(variances)))
    for axis, j in zip(axes.T, np.flatnonzero(variances), strict=True):
        part = nodes.space.slices[j]
        axis[part] = np.linalg.eigh(nodes.shapes[j])[1][:, -1]
        axis *= np.sign(axis @ nodes.keys) or 1
    parts = (
        np.full(axes.shape[1], spectrum.values[0]),
        axes,
        axes * np.sqrt(variances[variances > 0]),
    )
    joined = (
        np.concatenate([old[..., :1], new, old[..., 1:]], axis=-1)
        for old, new in zip(vars(spectrum).values(), parts, strict=True)
    )
    return Spectrum(*joined)
