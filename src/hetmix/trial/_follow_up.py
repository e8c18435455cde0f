"""The endpoints of a censored time: spells at risk, survival, and incidence under competition."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from hetmix._stats import Contrast
from hetmix._table import are_recurrent, censored_times, has_competing, has_entry
from hetmix._utils import BoolArray, FloatVector, HetmixError, IntVector
from hetmix.survival import (
    curves,
    hazard_ratio,
    logrank_of,
    median_survival,
    pseudo_incidence,
    pseudo_times,
)
from hetmix.trial._adjustment import MIN_PER_COEFFICIENT, Adjustment
from hetmix.trial._endpoints import FEW_EVENTS, Endpoint

# The horizon is the last time at which every arm has this share of its rows at risk.
_STILL_AT_RISK = 0.1


def follow_up_endpoint(
    follow_up: Any,
    arms: IntVector,
    units: IntVector,
    weights: FloatVector | None,
    horizon: float | None,
) -> "Spells":
    if has_entry(follow_up):
        return Spells(follow_up["event"] * 1.0, arms, units, follow_up, weights=weights)
    kind = Incidence if has_competing(follow_up) else Survival
    return kind.of(follow_up, arms, units, horizon, weights)


@dataclass(frozen=True)
class Spells(Endpoint):
    """Rows that are at risk from an entry to a censored time. They have a hazard ratio only.

    `follow_up` holds the observed events and times.
    """

    follow_up: Any

    difference_measure: ClassVar[str | None] = None
    subgroup_measure = "hazard ratio"

    @property
    def extremes(self) -> tuple[float, float] | None:
        return None

    @property
    def _varies(self) -> bool:
        return bool(self.follow_up["event"].sum() >= FEW_EVENTS)

    def summary(self, significance: float) -> dict[str, float]:
        time_at_risk = (self.follow_up["time"] - self.follow_up["entry"]).sum()
        return {**self.tally(), **self._competing(), "time_at_risk": float(time_at_risk)}

    def tally(self) -> dict[str, float]:
        return {"events": int(self.follow_up["event"].sum())}

    def curves(self, significance: float) -> pd.DataFrame:
        """A curve for each arm that occurs, with its code as the `group`."""
        codes = list(range(self.arms.max() + 1))
        return curves(self.follow_up, self.arms, codes, significance, self.units, self.weights)

    def measures(self, adjustment: Adjustment | None = None) -> dict[str, Contrast]:
        """The hazard ratio, unless it is to be adjusted and its events are too few for that.

        A cohort's is then still weighted by the propensities.
        """
        name = "Cox regression"
        if has_entry(self.follow_up) and are_recurrent(self.follow_up, self.units):
            name = "Andersen-Gill regression"
        covariates = None
        weights = self.weights
        if adjustment is not None:
            if self.tally()["events"] >= MIN_PER_COEFFICIENT * adjustment.n_coefficients:
                covariates = adjustment.X
            if adjustment.chances is not None:
                weights = adjustment.weighted(weights)
                name = f"propensity-weighted {name}"
            elif covariates is None:
                return {}
        ratio = hazard_ratio(self.follow_up, self.treated, self.units, covariates, weights)
        return {"hazard ratio": ratio.contrast.by(name)}

    def in_subgroup(self) -> Contrast:
        return Spells.measures(self)["hazard ratio"]

    def tests(self) -> dict[str, float]:
        """The log-rank test, which takes no weights, and that of proportional hazards."""
        statistic, p_value = np.nan, np.nan
        if self.weights is None:
            statistic, p_value = logrank_of(self.follow_up, self.arms, self.units)
        ratio = hazard_ratio(self.follow_up, self.treated, self.units, None, self.weights)
        return {"logrank": statistic, "p_logrank": p_value, "p_proportional": ratio.p_proportional}

    def _competing(self) -> dict[str, float]:
        if not has_competing(self.follow_up):
            return {}
        return {"competing_events": int(self.follow_up["competing"].sum())}


@dataclass(frozen=True)
class Survival(Spells):
    """A censored time. `values` are pseudo-values of the time restricted to the `horizon`."""

    horizon: float

    difference_measure = "restricted mean difference"

    @classmethod
    def of(
        cls,
        follow_up: Any,
        arms: IntVector,
        units: IntVector,
        horizon: float | None,
        weights: FloatVector | None = None,
    ) -> Self:
        sides = [arms == arm for arm in np.unique(arms)]
        horizon = _horizon([follow_up[side] for side in sides], horizon)
        values = np.zeros(len(arms))
        for side in sides:
            side_weights = None if weights is None else weights[side]
            values[side] = cls._pseudo_values(follow_up[side], horizon, side_weights)
        return cls(values, arms, units, follow_up, horizon, weights=weights)

    @staticmethod
    def _pseudo_values(follow_up: Any, horizon: float, weights: FloatVector | None) -> FloatVector:
        return pseudo_times(follow_up, horizon, weights)

    @property
    def limits(self) -> tuple[float, float]:
        return 0.0, self.horizon

    @property
    def extremes(self) -> tuple[float, float]:
        return self.limits

    @property
    def _varies(self) -> bool:
        return bool(self._is_early_event.sum() >= FEW_EVENTS)

    @property
    def _is_early_event(self) -> BoolArray:
        return np.asarray(self.follow_up["event"] & (self.follow_up["time"] < self.horizon))

    def with_rows(self, values: FloatVector, arms: IntVector, units: IntVector) -> Self:
        """A copy with more rows: each an event at time 0, or else censored last."""
        last = max(self.follow_up["time"].max(), self.horizon)
        is_event = self._means_event(values)
        competing = np.zeros(len(values), bool) if has_competing(self.follow_up) else None
        more = censored_times(is_event, last * ~is_event, competing=competing)
        follow_up = np.append(self.follow_up, more)
        return replace(super().with_rows(values, arms, units), follow_up=follow_up)

    def _means_event(self, extremes: FloatVector) -> BoolArray:
        return np.asarray(extremes == 0)

    def summary(self, significance: float) -> dict[str, float]:
        line = self.curves(significance)
        return {
            **self.tally(),
            "censored_early": int(line["censored"][line["time"] < self.horizon].sum()),
            **median_survival(line),
            "survival": line["survival"][line["time"] <= self.horizon].iloc[-1],
            "restricted_mean": self.mean(),
        }

    def measures(self, adjustment: Adjustment | None = None) -> dict[str, Contrast]:
        """The hazard ratio, and the difference in the means of the pseudo-values.

        An arm with few events gets the variance of one more, as in Agresti and Caffo (2000).
        """
        is_few = np.bincount(self.treated, self._is_early_event, 2) < FEW_EVENTS
        sizes = np.bincount(self.treated, minlength=2)
        added = self._size_of_one_event * np.sqrt(is_few @ np.maximum(sizes, 1) ** -2.0)
        difference = self._mean_difference(adjustment, float(added))
        difference = difference.by(f"{difference.estimator} of pseudo-values")
        return {**super().measures(adjustment), str(self.difference_measure): difference}

    @property
    def _size_of_one_event(self) -> float:
        """The root mean square of the time that is lost to an event at a uniform time."""
        return float(self.horizon / np.sqrt(3))


@dataclass(frozen=True)
class Incidence(Survival):
    """A time with a competing event. `values` are pseudo-values of the incidence at the horizon."""

    difference_measure = "risk difference"

    @staticmethod
    def _pseudo_values(follow_up: Any, horizon: float, weights: FloatVector | None) -> FloatVector:
        return pseudo_incidence(follow_up, horizon, weights)

    @property
    def limits(self) -> tuple[float, float]:
        return 0.0, 1.0

    def _means_event(self, extremes: FloatVector) -> BoolArray:
        return np.asarray(extremes == 1)

    def summary(self, significance: float) -> dict[str, float]:
        censored = {"censored_early": super().summary(significance)["censored_early"]}
        incidence = {"cumulative_incidence": self.mean()}
        return {**self.tally(), **self._competing(), **censored, **incidence}

    @property
    def _size_of_one_event(self) -> float:
        return 1.0


def _horizon(arms: list[Any], given: float | None) -> float:
    """The end of the restricted mean: the `given` one, checked, or else a round default.

    No curve is known beyond its last time, unless it has fallen to 0 by then.
    """
    ends = [arm[arm["time"] == arm["time"].max()] for arm in arms]
    has_ended = [end["event"] | (has_competing(end) and end["competing"]) for end in ends]
    open_ends = [end for end, ended in zip(ends, has_ended, strict=True) if not ended.all()]
    limit = min((end["time"][0] for end in open_ends), default=np.inf)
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
