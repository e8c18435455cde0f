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
    """The slides' transform: Φᵀx for the `n` lowest eigenvectors of Δ = D - Θ."""
    values, vectors = eigenpairs(-graph.laplacian().toarray(), n, nodes)
    return Spectrum(-values, vectors, np.sqrt(emphasis[nodes.space.owners, None]) * vectors)


def adjacency_spectrum(
    graph: FeatureGraph, nodes: Nodes, emphasis: FloatVector, n: int
) -> Spectrum:
    """The `n` highest eigenvectors of the graph with its edges evened out and loops added."""
    owners = nodes.space.owners
    if not graph.weights.any():
        return _variance_spectrum(nodes, emphasis, n)
    norms = graph.weights
    units = np.ones(len(norms)) if graph._units is None else graph._units
    evened = np.where(norms > 0, norms, 1) ** (_EDGE_POWER - 1) * np.outer(units, units)
    adjacency = graph.theta.toarray()
    for part, factors in zip(nodes.space.slices, evened, strict=True):
        adjacency[part] *= factors[owners]

    strongest = norms.max(1) ** _EDGE_POWER
    has_loop = np.array([(b.is_ordered or b.has_axes) and b.width > 1 for b in nodes.space.blocks])
    # A column that the user stresses must show, even if nothing depends on it.
    stress = np.maximum(1 - 1 / emphasis, 0) + FLOOR * (strongest == 0)
    loops = _LOOP * has_loop * strongest + stress * strongest[strongest > 0].mean()
    for part, shape, loop in zip(nodes.space.slices, nodes.shapes, loops, strict=True):
        adjacency[part, part] = loop * shape

    # A column that varies in many directions would otherwise count once for each.
    n_directions = np.array([(nodes.covariance[s, s] ** 2).sum() for s in nodes.space.slices])
    scale = np.sqrt(emphasis * np.maximum(n_directions / units**4, 1) ** -0.25)[owners, None]
    adjacency *= scale
    adjacency *= scale.T
    values, vectors = eigenpairs(adjacency, n, nodes)
    gains = np.sqrt(np.maximum(values / values[0], FLOOR))
    return Spectrum(values, vectors, scale / units[owners, None] * vectors * gains)


def _variance_spectrum(nodes: Nodes, emphasis: FloatVector, n: int) -> Spectrum:
    """With no edges to follow, the principal components of the columns in their own shapes."""
    roots = []
    for block, shape, weight in zip(nodes.space.blocks, nodes.shapes, emphasis, strict=True):
        values, axes = np.linalg.eigh(shape)
        # This undoes the whitening of ordered blocks.
        gains = np.maximum(values, FLOOR) if block.is_ordered else np.ones(len(values))
        roots.append((axes * np.sqrt(weight * gains)) @ axes.T)
    root = sparse.csr_array(sparse.block_diag(roots))
    values, vectors = eigenpairs(root @ (root @ nodes.covariance).T, n, nodes)
    return Spectrum(values, vectors, root @ vectors)
