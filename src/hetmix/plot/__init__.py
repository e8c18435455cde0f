"""Each figure of the report, as a matplotlib function that takes `ax=`."""

from hetmix.plot._graph import feature_graph
from hetmix.plot._graph import graph_size as graph_size
from hetmix.plot._style import colour as colour

__all__ = [
    "feature_graph",
]
