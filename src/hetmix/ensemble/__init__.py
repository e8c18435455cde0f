"""The most accurate predictors: the additive model, boosted trees and neighbours, in one.

The constants of this package were chosen as docs/methods/ensemble.md describes.
"""

from hetmix.ensemble._models import TableClassifier, TableRegressor
from hetmix.ensemble._quick_check import boosted_predictions as boosted_predictions

__all__ = ["TableClassifier", "TableRegressor"]
