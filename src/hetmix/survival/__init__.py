"""Models, curves and tests for a censored time."""

from hetmix.survival._curves import as_incidence as as_incidence
from hetmix.survival._curves import cumulative_incidence, kaplan_meier
from hetmix.survival._curves import curves as curves
from hetmix.survival._curves import median_survival as median_survival
from hetmix.survival._curves import n_followed as n_followed
from hetmix.survival._hazard_ratio import hazard_ratio as hazard_ratio
from hetmix.survival._hazard_ratio import p_proportional as p_proportional
from hetmix.survival._logrank import logrank
from hetmix.survival._logrank import logrank_of as logrank_of
from hetmix.survival._model import OccurrenceCox
from hetmix.survival._pseudo import pseudo_incidence as pseudo_incidence
from hetmix.survival._pseudo import pseudo_times as pseudo_times

__all__ = ["OccurrenceCox", "cumulative_incidence", "kaplan_meier", "logrank"]
