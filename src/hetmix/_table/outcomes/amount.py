"""An amount as the outcome: never negative, often zero or skewed, with effects that multiply."""

from typing import Any, ClassVar

import numpy as np
import scipy  # its submodules load on first use

from hetmix._table.outcomes.numeric import NumericOutcome
from hetmix._utils import FloatMatrix, FloatVector, IntVector

# In a deviance, a prediction is at least this share of the mean, as one of 0 has no finite loss.
_LEAST_SHARE = 1e-9


class AmountOutcome(NumericOutcome):
    """`values` are floats of at least 0, whose variance grows as their mean to the `power`.

    A prediction is a row's mean, which is its rate times its `exposure`, if there is one.
    """

    task = "amount"
    is_nonnegative = True
    # Halfway between a count's and a gamma's: a Poisson number of exponential payments.
    power: ClassVar[float] = 1.5

    @property
    def strata(self) -> IntVector:
        return np.asarray(self.values > 0, np.int64)

    @property
    def exposures(self) -> FloatVector:
        """Each row's exposure, which is 1 if none was given."""
        return np.ones(len(self.values)) if self.exposure is None else self.exposure

    @property
    def rates(self) -> FloatVector:
        """Each row's value for one unit of exposure."""
        return np.asarray(self.values / self.exposures)

    def average(self, weights: FloatVector) -> FloatVector:
        """The mean for one unit of exposure."""
        return np.array([weights @ self.values]) / (weights @ self.exposures)

    def deviance(self, predicted: FloatMatrix, weights: FloatVector) -> float:
        """The mean deviance of the predictions: Poisson's for a count, and else Tweedie's."""
        least = _LEAST_SHARE * (self.average(weights)[0] or 1)
        rates = np.maximum(predicted[:, 0] / self.exposures, least)
        deviances = self.exposures * unit_deviances(self.rates, rates, self.power)
        return float(weights @ deviances / weights.sum())

    def deviance_explained(self, predicted: FloatMatrix, weights: FloatVector) -> float:
        """D²: the share of the deviance of one rate for all rows that the predictions remove."""
        if not np.ptp(self.rates):
            return np.nan
        one_rate = self.exposures[:, None] * self.average(weights)
        return 1 - self.deviance(predicted, weights) / self.deviance(one_rate, weights)


def unit_deviances(y: Any, means: Any, power: float) -> FloatVector:
    """Each value's Tweedie deviance from its mean, for a power from 1 (Poisson) to 2 (gamma)."""
    if power == 1:
        return np.asarray(2 * (scipy.special.xlogy(y, y / means) - y + means))
    if power == 2:
        return np.asarray(2 * (np.log(means / y) + y / means - 1))
    saturated = y ** (2 - power) / ((1 - power) * (2 - power))
    fitted = y * means ** (1 - power) / (1 - power) - means ** (2 - power) / (2 - power)
    return np.asarray(2 * (saturated - fitted))
