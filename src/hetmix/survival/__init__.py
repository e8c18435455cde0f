"""Models, curves and tests for a censored time."""

from hetmix.survival._curves import curves as curves
from hetmix.survival._curves import kaplan_meier
from hetmix.survival._curves import median_survival as median_survival
from hetmix.survival._curves import pseudo_times as pseudo_times
from hetmix.survival._hazard_ratio import hazard_ratio as hazard_ratio
from hetmix.survival._hazard_ratio import p_proportional as p_proportional
from hetmix.survival._logrank import logrank
from hetmix.survival._logrank import logrank_of as logrank_of
from hetmix.survival._model import OccurrenceCox

__all__ = ["OccurrenceCox", "kaplan_meier", "logrank"]
