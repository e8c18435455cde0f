"""The kinds of endpoint, each with its figures for one arm and its measures of an effect."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from hetmix._stats import Contrast, TwoRisks, fewest_units, mean_difference
from hetmix._utils import BoolArray, FloatVector, IntVector, Level
from hetmix.trial._adjustment import MIN_PER_COEFFICIENT, Adjustment, TwoArmRegression

# With fewer events, the outcome is not modelled, and its variance is poorly estimated.
FEW_EVENTS = 10
# With fewer independent rows or groups, the outcome is not modelled.
_MIN_UNITS = 4
DOUBLY_ROBUST = "augmented inverse probability weighting"


@dataclass(frozen=True)
class Endpoint:
    """A numeric outcome, and the base class of the other kinds.

    The control's code in `arms` is 0. `units` numbers the groups, or else the rows. `weights` are a
    survey's. `difference_measure` names the measure that is in the outcome's own unit.
    """

    values: FloatVector
    arms: IntVector
    units: IntVector
    weights: FloatVector | None = field(default=None, kw_only=True)

    difference_measure: ClassVar[str | None] = "mean difference"
    subgroup_measure: ClassVar[str] = "mean difference"

    @property
    def treated(self) -> BoolArray:
        return self.arms > 0

    @property
    def limits(self) -> tuple[float, float]:
        """The range of any expected outcome."""
        return -np.inf, np.inf

    @property
    def extremes(self) -> tuple[float, float] | None:
        """The lowest and highest value that a lost outcome could have had, if it can be bounded."""
        return float(self.values.min()), float(self.values.max())

    @property
    def can_be_modelled(self) -> bool:
        """Whether the outcome varies enough, in enough groups, for a regression."""
        return self._varies and len(np.unique(self.units)) >= _MIN_UNITS

    @property
    def _varies(self) -> bool:
        return bool(self.values.min() < self.values.max())

    def take(self, rows: Any) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        taken = {key: value[rows] for key, value in values.items() if isinstance(value, np.ndarray)}
        return replace(self, **taken)

    def with_rows(self, values: FloatVector, arms: IntVector, units: IntVector) -> Self:
        """A copy with these unweighted rows appended, each with one of the `extremes`."""
        more = {"values": values, "arms": arms, "units": units}
        joined: dict[str, Any] = {key: np.append(getattr(self, key), more[key]) for key in more}
        return replace(self, **joined)

    def summary(self, significance: float) -> dict[str, float]:
        """The descriptive statistics of these rows, taken as one arm."""
        size = np.abs(self.values).max() or 1  # squares of huge numbers would overflow
        variance = np.cov(self.values / size, aweights=self.weights)
        return {"mean": self.mean(), "sd": size * float(np.sqrt(variance))}

    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights))

    def tally(self) -> dict[str, float]:
        """The statistic that is shown beside a subgroup's size: its mean, or its events."""
        return {"mean": self.mean() if len(self.values) > 1 else np.nan}

    def tallies(self) -> dict[str, float]:
        """The rows, and the events or the mean, of the arm and of the control."""
        tallies: dict[str, float] = {}
        for suffix, is_side in (("", self.treated), ("_control", ~self.treated)):
            figures = {"n": int(is_side.sum()), **self.take(is_side).tally()}
            tallies |= {key + suffix: value for key, value in figures.items()}
        return tallies

    def measures(self, adjustment: Adjustment | None = None) -> dict[str, Contrast]:
        """Each measure of the effect of one arm against the control. The first one leads."""
        return {"mean difference": self._mean_difference(adjustment)}

    def in_subgroup(self) -> Contrast:
        return self.measures()[self.subgroup_measure]

    def tests(self) -> dict[str, float]:
        return {}

    def _regression(self, adjustment: Adjustment | None) -> TwoArmRegression:
        adjustment = adjustment or Adjustment(np.zeros((len(self.arms), 0)))
        return TwoArmRegression(self.treated, self.units, self.weights, adjustment)

    def _mean_difference(self, adjustment: Adjustment | None, added_error: float = 0) -> Contrast:
        """`added_error` is a standard error from an independent source."""
        if adjustment is None and (self.weights is None or not self._has_both_arms):
            contrast = mean_difference(self.values, self.treated, self.units, added_error)
            return contrast.by("difference in means")
        means = self._regression(adjustment).standardised("linear", self.values)
        covariance = means.covariance + np.eye(2) * (added_error / means.scale) ** 2 / 2
        contrast = replace(means, covariance=covariance).difference()
        return contrast.by(estimator_name(adjustment, "weighted difference in means", "ANCOVA"))

    @property
    def _has_both_arms(self) -> bool:
        return fewest_units(self.treated, self.units) > 0


def estimator_name(adjustment: Adjustment | None, unadjusted: str, adjusted: str) -> str:
    if adjustment is None:
        return unadjusted
    return adjusted if adjustment.chances is None else DOUBLY_ROBUST


@dataclass(frozen=True)
class Amount(Endpoint):
    """A number with a true zero, whose means also have a ratio."""

    @property
    def limits(self) -> tuple[float, float]:
        return 0.0, np.inf

    def measures(self, adjustment: Adjustment | None = None) -> dict[str, Contrast]:
        ratio = self._by_poisson(adjustment)[0]
        return {"mean difference": self._mean_difference(adjustment), "ratio of means": ratio}

    def in_subgroup(self) -> Contrast:
        return self._mean_difference(None)

    def _by_poisson(self, adjustment: Adjustment | None) -> tuple[Contrast, Contrast]:
        """The ratio and the difference of the means, from a log-linear model."""
        totals = np.bincount(self.treated, self.values, 2)
        if not totals.all():
            return self._ratio_to_nothing(), self._mean_difference(adjustment)
        means = self._regression(adjustment).standardised("poisson", self.values)
        plain = "Poisson regression"
        name = estimator_name(adjustment, plain, f"standardisation by {plain}")
        return means.ratio().by(name), means.difference().by(name)

    def _ratio_to_nothing(self) -> Contrast:
        """A ratio of 0 or infinity, with the interval of the risk ratio of any amount at all."""
        is_positive = (self.values > 0) * 1.0
        contrast = TwoRisks.of(is_positive, self.treated, self.units).ratio()
        return contrast.by("Miettinen-Nurminen score method")


@dataclass(frozen=True)
class Count(Amount):
    """A count or an amount, whose `values` are for one unit of `exposure`.

    A Poisson regression of these rates, weighted by the exposure, is that of the counts with an
    offset.
    """

    exposure: FloatVector | None = None

    subgroup_measure = "rate ratio"

    def mean(self) -> float:
        return float(np.average(self.values, weights=self._exposed.weights))

    def with_rows(self, values: FloatVector, arms: IntVector, units: IntVector) -> Self:
        joined = super().with_rows(values, arms, units)
        if self.exposure is None:
            return joined
        exposure = np.append(self.exposure, np.full(len(values), self.exposure.mean()))
        return replace(joined, exposure=exposure)

    def summary(self, significance: float) -> dict[str, float]:
        if self.exposure is None:
            return super().summary(significance)
        totals = {"total": self.values @ self.exposure, "exposure": self.exposure.sum()}
        return {**self._exposed.summary(significance), **totals}

    def measures(self, adjustment: Adjustment | None = None) -> dict[str, Contrast]:
        ratio, difference = self._exposed._by_poisson(adjustment)
        return {"rate ratio": ratio, "mean difference": difference}

    def in_subgroup(self) -> Contrast:
        return self.measures()["rate ratio"]

    @property
    def _exposed(self) -> Amount:
        """The rates, weighted by the exposure as well."""
        weights = self.weights
        if self.exposure is not None:
            weights = self.exposure if weights is None else self.exposure * weights
        return Amount(self.values, self.arms, self.units, weights=weights)


@dataclass(frozen=True)
class Ordered(Endpoint):
    """Ordered classes. `levels` gives each label its score, and `values` are the rows' scores."""

    levels: dict[Level, float]

    subgroup_measure = "common odds ratio"

    @property
    def limits(self) -> tuple[float, float]:
        return min(self.levels.values()), max(self.levels.values())

    def measures(self, adjustment: Adjustment | None = None) -> dict[str, Contrast]:
        ratio = self._regression(adjustment).common_odds_ratio(self.values)
        is_weighted = adjustment is not None and adjustment.chances is not None
        name = "propensity-weighted " * is_weighted + "proportional-odds regression"
        difference = self._mean_difference(adjustment)
        return {"common odds ratio": ratio.by(name), "mean difference": difference}


@dataclass(frozen=True)
class Score(Ordered):
    """A few whole numbers, which may be a rating or a count. The mean difference leads."""

    subgroup_measure = "mean difference"

    def measures(self, adjustment: Adjustment | None = None) -> dict[str, Contrast]:
        ordered = super().measures(adjustment)
        measures = {"mean difference": ordered["mean difference"]} | ordered
        if self.limits[0] != 0:
            return measures
        amounts = Amount(self.values, self.arms, self.units, weights=self.weights)
        return measures | {"ratio of means": amounts._by_poisson(adjustment)[0]}

    def in_subgroup(self) -> Contrast:
        return self._mean_difference(None)


@dataclass(frozen=True)
class Event(Endpoint):
    """A binary outcome, whose `values` are 0 and 1."""

    difference_measure = "risk difference"
    subgroup_measure = "risk ratio"

    @property
    def limits(self) -> tuple[float, float]:
        return 0.0, 1.0

    @property
    def extremes(self) -> tuple[float, float]:
        return self.limits

    @property
    def _n_rarer(self) -> float:
        return float(min(self.values.sum(), (1 - self.values).sum()))

    @property
    def _varies(self) -> bool:
        return self._n_rarer >= FEW_EVENTS

    def summary(self, significance: float) -> dict[str, float]:
        return {**self.tally(), "risk": self.mean()}

    def tally(self) -> dict[str, float]:
        return {"events": int(self.values.sum())}

    def measures(self, adjustment: Adjustment | None = None) -> dict[str, Contrast]:
        risks, name = self._risks(adjustment)
        return {
            "risk difference": risks.difference().by(name),
            "risk ratio": risks.ratio().by(name),
            "odds ratio": risks.odds_ratio().by(name),
        }

    def _risks(self, adjustment: Adjustment | None) -> tuple[TwoRisks, str]:
        """Both risks, and their estimator. With few events, the regression is linear."""
        risks = TwoRisks.of(self.values, self.treated, self.units)
        name = "Miettinen-Nurminen score method"
        if (adjustment is None and self.weights is None) or not self._has_both_arms:
            return risks, name
        n_coefficients = np.inf if adjustment is None else adjustment.n_coefficients
        family: Any = "linear"
        if self._n_rarer >= MIN_PER_COEFFICIENT * n_coefficients:
            family = "logistic"
        means = self._regression(adjustment).standardised(family, self.values)
        observed = np.array(risks.risks)
        # An arm in which all rows are alike keeps its risk of 0 or 1.
        adjusted = np.where(observed % 1 == 0, observed, means.means.clip(0, 1))
        variances = adjusted * (1 - adjusted) / np.maximum(np.array(risks.sizes) - 1, 1)
        risks = replace(
            risks,
            risks=tuple(adjusted.tolist()),
            df=means.df,
            covariance=means.covariance,
            binomial=tuple(variances.tolist()),
            min_design_effect=min(1, FEW_EVENTS / self._n_rarer)
            if variances.any()
            else risks.min_design_effect,
        )
        standardisation = f"standardisation by {family} regression"
        return risks, estimator_name(adjustment, f"weighted {name}", standardisation)
