"""Randomised trials: each person's outcome under each arm."""

from hetmix.trial._arms import likely_control as likely_control
from hetmix.trial._checks import uneven_columns as uneven_columns
from hetmix.trial._model import TrialModel
from hetmix.trial._subgroups import subgroup_levels as subgroup_levels

__all__ = ["TrialModel"]
