"""The most accurate predictors: the additive model, boosted trees and neighbours, in one."""

from hetmix.ensemble._models import TableClassifier, TableRegressor

__all__ = ["TableClassifier", "TableRegressor"]
