"""Randomised trials: each person's outcome under each arm."""

from hetmix.trial._model import TrialModel
from hetmix.trial._subgroups import subgroup_levels as subgroup_levels

__all__ = ["TrialModel"]
