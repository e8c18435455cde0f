"""How a table's columns depend on each other."""

from hetmix.graph._base import GraphEstimator as GraphEstimator
from hetmix.graph._evidence import q_values as q_values
from hetmix.graph._factorization import CollectiveFactorization
from hetmix.graph._factorized import FactorizedGraph
from hetmix.graph._feature_graph import FeatureGraph
from hetmix.graph._markov import MarkovGraph
from hetmix.graph._markov import pair_p_values as pair_p_values
from hetmix.graph._nodes import MAX_LEVELS as MAX_LEVELS
from hetmix.graph._nodes import NODE_BINS as NODE_BINS
from hetmix.graph._nodes import Nodes as Nodes
from hetmix.graph._nodes import node_space as node_space
from hetmix.graph._top_eigenpairs import eigenpairs as eigenpairs
from hetmix.graph._wasserstein import WassersteinGraph

__all__ = [
    "CollectiveFactorization",
    "FactorizedGraph",
    "FeatureGraph",
    "MarkovGraph",
    "WassersteinGraph",
]
