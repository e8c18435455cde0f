"""Each figure of the report, as a matplotlib function that takes `ax=`."""

from hetmix.plot._clusters import cluster_map, cluster_profiles
from hetmix.plot._clusters import profiles_size as profiles_size
from hetmix.plot._graph import feature_graph
from hetmix.plot._graph import graph_size as graph_size
from hetmix.plot._style import colour as colour
from hetmix.plot._survival import curves_size as curves_size
from hetmix.plot._survival import survival_curves
from hetmix.plot._trial import forest
from hetmix.plot._trial import forest_size as forest_size

__all__ = [
    "cluster_map",
    "cluster_profiles",
    "feature_graph",
    "forest",
    "survival_curves",
]
