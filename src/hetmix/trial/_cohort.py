"""A treatment that was not randomised: each row's propensity, the balance and the overlap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from hetmix._regression import fit_regression
from hetmix._stats import difference_of_means, difference_of_shares
from hetmix._table import Column, Table
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, listing
from hetmix.trial._adjustment import as_quantity
from hetmix.trial._design import DesignError

# A row has no counterpart if its odds of the arm are this many times the average odds, or so many
# times smaller. For equal arms, that is a propensity outside 0.01 to 0.99.
_EXTREME_ODDS = 99
# With a larger share of such rows, the estimate would be the outcome model's extrapolation.
_MAX_SHARE_EXTREME = 0.1
# The histogram of the propensities has this many bins.
_N_BINS = 10


@dataclass(frozen=True)
class Propensities:
    """Each row's chance of the arm and not the control, by logistic regression."""

    values: FloatVector
    treated: BoolArray
    weights: FloatVector

    @classmethod
    def of(cls, table: Table, X: FloatMatrix, treated: BoolArray) -> "Propensities":
        """Fit them on the covariates X of the `table`, and refuse arms that do not overlap."""
        fit = fit_regression("logistic", X, treated * 1.0, weights=table.weights, strict=False)
        propensities = cls(fit.predict(X), treated, table.row_weights())
        share = propensities.share_extreme
        if share > _MAX_SHARE_EXTREME:
            raise DesignError(
                f"The arms do not overlap: for {share:.0%} of the rows, the baseline columns "
                f"{listing(table.data)} all but decide the treatment, so the other arm has nobody "
                "like them. Keep only the rows that could have had either treatment, and leave out "
                "any column that follows from it."
            )
        return propensities

    @property
    def chances(self) -> FloatVector:
        """Each row's chance of the arm that it has."""
        return np.where(self.treated, self.values, 1 - self.values)

    @property
    def share_extreme(self) -> float:
        average = special.logit(np.average(self.treated, weights=self.weights))
        is_extreme = np.abs(special.logit(self.values) - average) > np.log(_EXTREME_ODDS)
        return float(np.average(is_extreme, weights=self.weights))

    def overlap(self) -> Iterator[dict[str, Any]]:
        """The rows of each arm, in equal bins from 0 to the tenth above the greatest propensity."""
        edges = np.linspace(0, np.ceil(10 * self.values.max()) / 10, _N_BINS + 1)
        n_arm = np.histogram(self.values[self.treated], edges)[0]
        n_control = np.histogram(self.values[~self.treated], edges)[0]
        for index in range(_N_BINS):
            sizes = {"n": int(n_arm[index]), "n_control": int(n_control[index])}
            yield {"from": float(edges[index]), "to": float(edges[index + 1]), **sizes}

    def balance(self, table: Table) -> Iterator[dict[str, Any]]:
        """Each column's standardised difference between the arms, before and after weighting."""
        for column in table.columns:
            before = self._difference(table, column, self.weights)
            after = self._difference(table, column, self.weights / self.chances)
            yield {"column": column.name, "before": before, "after": after}

    def _difference(self, table: Table, column: Column, weights: FloatVector) -> float:
        is_known = ~table.is_missing(column.name)
        sides = (is_known & ~self.treated, is_known & self.treated)
        if not all(side.any() for side in sides):
            return np.nan
        numbers = as_quantity(table, column)
        if numbers is None:
            codes = table[column.name]
            sums = [np.bincount(codes[side], weights[side], len(column.levels)) for side in sides]
            return difference_of_shares(sums[0] / sums[0].sum(), sums[1] / sums[1].sum())
        # The spread is the unweighted one both times, so that only a change of the means counts.
        control, arm = (
            (np.average(numbers[side], weights=weights[side]), numbers[side].std())
            for side in sides
        )
        return abs(difference_of_means(*control, *arm))
