"""The classes of this package that a model file may hold."""

from hetmix.trial._effects import Comparison, Estimate
from hetmix.trial._learners import Mean
from hetmix.trial._model import TrialModel

CLASSES = {"TrialModel": TrialModel, "Comparison": Comparison, "Estimate": Estimate, "Mean": Mean}
