"""Communities of a weighted graph."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hetmix._utils import FloatMatrix, IntVector


def modularity_communities(weights: sparse.csr_array) -> IntVector:
    """A label for each node, from joining groups for as long as that adds modularity.

    This is the greedy method of Clauset, Newman and Moore (2004). It draws no random numbers
    and, ties aside, does not depend on the order of the nodes.
    """
    labels = np.arange(weights.shape[0])
    shares = weights / (weights.sum() or 1)
    # Joining two components never adds modularity, so each is solved separately.
    component = connected_components(weights, directed=False)[1]
    for label in np.flatnonzero(np.bincount(component) > 1):
        inside = np.flatnonzero(component == label)
        labels[inside] = inside[_join_greedily(shares[inside][:, inside].toarray())]
    return labels


def _join_greedily(gain: FloatMatrix) -> IntVector:
    """Labels within one component, from its edges' shares of the whole graph's weight."""
    labels = np.arange(len(gain))
    degrees = gain.sum(1)
    gain -= np.outer(degrees, degrees)
    np.fill_diagonal(gain, -np.inf)
    partner = gain.argmax(1)
    while True:
        best = gain[np.arange(len(gain)), partner]
        keep = int(best.argmax())
        if best[keep] <= 1e-12:
            return labels
        drop = partner[keep]
        labels[labels == drop] = keep
        gain[keep] = gain[:, keep] = gain[keep] + gain[drop]
        gain[drop] = gain[:, drop] = -np.inf
        stale = (partner == drop) | (partner == keep) | (gain[:, keep] > best)
        stale &= np.isfinite(best)
        partner[stale] = gain[stale].argmax(1)
