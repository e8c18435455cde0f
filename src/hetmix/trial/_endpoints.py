"""The kinds of endpoint, each with its figures for one arm and its measures of an effect."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from hetmix._stats import Contrast, TwoRisks, mean_difference
from hetmix._table import censored_times
from hetmix._utils import BoolArray, FloatMatrix, FloatVector, HetmixError, IntVector
from hetmix.survival import curves, hazard_ratio, logrank_of, median_survival, pseudo_times

# With fewer events, the outcome is not modelled, and its variance is poorly estimated.
_FEW_EVENTS = 10
# The usual rule of ten events per variable, for the covariates of Cox's model.
_EVENTS_PER_WEIGHT = 10
# With fewer independent rows or groups, the outcome is not modelled.
_MIN_UNITS = 4
# The horizon is the last time at which every arm has this share of its rows at risk.
_STILL_AT_RISK = 0.1


@dataclass(frozen=True)
class Endpoint:
    """A numeric outcome, and the base class of the other kinds.

    The control's code in `arms` is 0. `units` numbers the groups, or else the rows.
    """

    values: FloatVector
    arms: IntVector
    units: IntVector

    subgroup_measure: ClassVar[str] = "mean difference"

    @property
    def treated(self) -> BoolArray:
        return self.arms > 0

    @property
    def extremes(self) -> tuple[float, float]:
        """The lowest and highest value that a lost outcome could have had."""
        return float(self.values.min()), float(self.values.max())

    @property
    def can_be_modelled(self) -> bool:
        """Whether the outcome varies enough, in enough groups, to learn from the other folds."""
        return self._varies and len(np.unique(self.units)) >= _MIN_UNITS

    @property
    def _varies(self) -> bool:
        return bool(self.values.min() < self.values.max())

    def take(self, rows: Any) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        taken = {key: value[rows] for key, value in values.items() if np.ndim(value)}
        return replace(self, **taken)

    def with_rows(self, values: FloatVector, arms: IntVector, units: IntVector) -> Self:
        """A copy with these rows appended, each of whose values is one of the `extremes`."""
        more = {"values": values, "arms": arms, "units": units}
        joined = {key: np.append(getattr(self, key), extra) for key, extra in more.items()}
        return replace(self, **joined)

    def summary(self, significance: float) -> dict[str, float]:
        """The descriptive statistics of these rows, taken as one arm."""
        size = np.abs(self.values).max() or 1  # squares of huge numbers would overflow
        return {"mean": self.values.mean(), "sd": size * (self.values / size).std(ddof=1)}

    def tally(self) -> dict[str, float]:
        """The statistic that is shown beside a subgroup's size: its mean, or its events."""
        return {"mean": self.values.mean() if len(self.values) > 1 else np.nan}

    def difference(self, expected: FloatVector | None = None) -> Contrast:
        """The effect in the outcome's own unit. `expected` is what the baseline predicts."""
        residuals = self.values if expected is None else self.values - expected
        return mean_difference(residuals, self.treated, self.units)

    def measures(
        self, expected: FloatVector | None = None, covariates: FloatMatrix | None = None
    ) -> dict[str, Contrast]:
        return {"mean difference": self.difference(expected)}

    def in_subgroup(self) -> Contrast:
        return self.difference()

    def tests(self) -> dict[str, float]:
        return {}


@dataclass(frozen=True)
class Event(Endpoint):
    """A binary outcome, whose `values` are 0 and 1."""

    subgroup_measure = "risk ratio"

    @property
    def extremes(self) -> tuple[float, float]:
        return 0.0, 1.0

    @property
    def _varies(self) -> bool:
        return bool(min(self.values.sum(), (1 - self.values).sum()) >= _FEW_EVENTS)

    def summary(self, significance: float) -> dict[str, float]:
        return {**self.tally(), "risk": self.values.mean()}

    def tally(self) -> dict[str, float]:
        return {"events": int(self.values.sum())}

    def difference(self, expected: FloatVector | None = None) -> Contrast:
        return TwoRisks.of(self.values, self.treated, self.units, expected).difference()

    def measures(
        self, expected: FloatVector | None = None, covariates: FloatMatrix | None = None
    ) -> dict[str, Contrast]:
        risks = TwoRisks.of(self.values, self.treated, self.units, expected)
        return {
            "risk difference": risks.difference(),
            "risk ratio": risks.ratio(),
            "odds ratio": risks.odds_ratio(),
        }

    def in_subgroup(self) -> Contrast:
        return TwoRisks.of(self.values, self.treated, self.units).ratio()


@dataclass(frozen=True)
class Survival(Endpoint):
    """A censored time. `values` are pseudo-values of the time restricted to the `horizon`.

    `follow_up` holds the observed events and times.
    """

    follow_up: Any
    horizon: float

    subgroup_measure = "hazard ratio"

    @classmethod
    def of(cls, follow_up: Any, arms: IntVector, units: IntVector, horizon: float | None) -> Self:
        sides = [arms == arm for arm in np.unique(arms)]
        horizon = _horizon([follow_up[side] for side in sides], horizon)
        values = np.zeros(len(arms))
        for side in sides:
            values[side] = pseudo_times(follow_up[side], horizon)
        return cls(values, arms, units, follow_up, horizon)

    @property
    def extremes(self) -> tuple[float, float]:
        return 0.0, self.horizon

    @property
    def _varies(self) -> bool:
        return bool(self._is_early_event.sum() >= _FEW_EVENTS)

    @property
    def _is_early_event(self) -> BoolArray:
        return np.asarray(self.follow_up["event"] & (self.follow_up["time"] < self.horizon))

    def with_rows(self, values: FloatVector, arms: IntVector, units: IntVector) -> Self:
        """A copy with more rows: events at time 0 where the value is 0, else censored last."""
        last = max(self.follow_up["time"].max(), self.horizon)
        follow_up = np.append(self.follow_up, censored_times(values == 0, last * (values > 0)))
        return replace(super().with_rows(values, arms, units), follow_up=follow_up)

    def summary(self, significance: float) -> dict[str, float]:
        line = curves(self.follow_up, np.zeros_like(self.arms), [0], significance, self.units)
        is_early = self.follow_up["time"] < self.horizon
        return {
            **self.tally(),
            "censored_early": int((is_early & ~self.follow_up["event"]).sum()),
            **median_survival(line),
            "survival": line["survival"][line["time"] <= self.horizon].iloc[-1],
            "restricted_mean": self.values.mean(),
        }

    def tally(self) -> dict[str, float]:
        return {"events": int(self.follow_up["event"].sum())}

    def difference(self, expected: FloatVector | None = None) -> Contrast:
        """The difference in restricted means.

        An arm with few events gets the variance of one more, as in Agresti and Caffo (2000).
        """
        is_few = np.bincount(self.treated, self._is_early_event) < _FEW_EVENTS
        added = self.horizon * np.sqrt(is_few @ np.bincount(self.treated) ** -2.0 / 3)
        residuals = self.values if expected is None else self.values - expected
        return mean_difference(residuals, self.treated, self.units, float(added))

    def measures(
        self, expected: FloatVector | None = None, covariates: FloatMatrix | None = None
    ) -> dict[str, Contrast]:
        """The hazard ratio and the difference in restricted means.

        With too few events for the covariates, the hazard ratio is adjusted for `expected` instead.
        """
        n_weights = 1 if covariates is None else covariates.shape[1] + 1
        is_estimable = 1 < n_weights <= self.tally()["events"] / _EVENTS_PER_WEIGHT
        if expected is not None and not is_estimable:
            covariates = expected[:, None]
        ratio = hazard_ratio(self.follow_up, self.treated, self.units, covariates)
        return {
            "hazard ratio": ratio.contrast,
            "restricted mean difference": self.difference(expected),
        }

    def in_subgroup(self) -> Contrast:
        return hazard_ratio(self.follow_up, self.treated, self.units).contrast

    def tests(self) -> dict[str, float]:
        statistic, p_value = logrank_of(self.follow_up, self.arms, self.units)
        p_proportional = hazard_ratio(self.follow_up, self.treated, self.units).p_proportional
        return {"logrank": statistic, "p_logrank": p_value, "p_proportional": p_proportional}


def _horizon(arms: list[Any], given: float | None) -> float:
    """The end of the restricted mean: the `given` one, checked, or else a round default.

    No curve is known beyond its last time, unless it has fallen to 0 by then.
    """
    ends = [arm[arm["time"] == arm["time"].max()] for arm in arms]
    limit = min((end["time"][0] for end in ends if not end["event"].all()), default=np.inf)
    if given is not None:
        if given > limit:
            raise HetmixError(
                f"The horizon is {given:g}, but one arm is followed only until {limit:g}."
            )
        return float(given)
    last = min(np.quantile(arm["time"], 1 - _STILL_AT_RISK, method="lower") for arm in arms)
    last = last or min(limit, max(end["time"][0] for end in ends))
    if last == 0:
        raise HetmixError("Every time in one arm is 0, so there is no follow-up to compare.")
    if any(last == end["time"][0] and len(end) > 1 for end in ends):
        return float(last)  # where the study ended
    # Round down to two significant digits.
    step = 10 ** (np.floor(np.log10(last)) - 1)
    rounded = np.floor(last / step + 1e-9) * step
    return float(min(float(f"{rounded:.2g}"), last))
