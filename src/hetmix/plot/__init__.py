"""Each figure of the report, as a matplotlib function that takes `ax=`."""

from hetmix.plot._clusters import cluster_map, cluster_profiles
from hetmix.plot._clusters import n_profile_lines as n_profile_lines
from hetmix.plot._clusters import profiles_size as profiles_size
from hetmix.plot._effects import effect
from hetmix.plot._explanation import explanation
from hetmix.plot._frames import as_numbers as as_numbers
from hetmix.plot._frames import effect_frames as effect_frames
from hetmix.plot._graph import TRENDS as TRENDS
from hetmix.plot._graph import feature_graph
from hetmix.plot._graph import graph_size as graph_size
from hetmix.plot._importances import importances
from hetmix.plot._importances import importances_size as importances_size
from hetmix.plot._prediction import calibration, score_by_count
from hetmix.plot._style import colour as colour
from hetmix.plot._style import plain as plain
from hetmix.plot._survival import curves_size as curves_size
from hetmix.plot._survival import survival_curves
from hetmix.plot._synthetic import real_and_drawn
from hetmix.plot._trial import Forest as Forest
from hetmix.plot._trial import draw_forest as draw_forest
from hetmix.plot._trial import forest
from hetmix.plot._trial_design import draw_flow as draw_flow
from hetmix.plot._trial_design import draw_overlap as draw_overlap
from hetmix.plot._trial_design import draw_visits as draw_visits

__all__ = [
    "calibration",
    "cluster_map",
    "cluster_profiles",
    "effect",
    "explanation",
    "feature_graph",
    "forest",
    "importances",
    "real_and_drawn",
    "score_by_count",
    "survival_curves",
]
