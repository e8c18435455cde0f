"""Randomised trials: each person's outcome under each arm."""

from hetmix.trial._arms import uneven_columns as uneven_columns
from hetmix.trial._model import TrialModel

__all__ = ["TrialModel"]
