"""A trial's tables as journals ask for them, as plain lines that a model file can hold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hetmix._stats import Contrast, Estimate
from hetmix._table import Arms, NumericOutcome, Study, Table
from hetmix._utils import IntVector, Level
from hetmix.trial._adjustment import Adjustment, covariates_of
from hetmix.trial._cohort import Propensities
from hetmix.trial._design import TrialDesign, intracluster_correlation
from hetmix.trial._dropout import AFTER_DROPOUT, sequential_difference
from hetmix.trial._endpoints import Endpoint, Ordered
from hetmix.trial._follow_up import Spells
from hetmix.trial._subgroups import subgroup_lines

Line = dict[str, Any]


@dataclass(frozen=True)
class Roster:
    """A line for each person in each of their arms, whether or not they have an outcome."""

    people: IntVector
    arms: IntVector
    units: IntVector


@dataclass(frozen=True)
class TrialPair:
    """An arm's rows and the control's. In a cohort, they have `propensities`."""

    index: int
    rows: IntVector
    endpoint: Endpoint
    adjustment: Adjustment | None
    propensities: Propensities | None

    @cached_property
    def measures(self) -> dict[bool, dict[str, Contrast]]:
        """The unadjusted measures under False, and any adjusted ones under True."""
        measures = {False: self.endpoint.measures()}
        if self.adjustment is not None:
            measures[True] = self.endpoint.measures(self.adjustment)
        return measures


@dataclass(frozen=True)
class Trial:
    """The rows that are analysed: their `endpoint`, their other columns and their `design`.

    `event` is the label that counts as one, if the outcome is a class. The effect is adjusted for
    the `baseline` columns and, if it `has_periods`, for the visit of a crossover. `earlier` holds
    the trial at each visit before this one.
    """

    endpoint: Endpoint
    table: Table
    design: TrialDesign
    arms: list[Level]
    event: Level | None
    roster: Roster
    significance: float
    is_observational: bool = False
    baseline: tuple[str, ...] = ()
    has_periods: bool = False
    earlier: tuple["Trial", ...] = ()

    def take(self, rows: IntVector) -> "Trial":
        """The trial in which only these rows have an outcome."""
        endpoint = self.endpoint.take(rows)
        table = self.table.take(rows)
        return replace(self, endpoint=endpoint, table=table, design=self.design.take(rows))

    def study(self) -> Study:
        """The rows with their arms, and with the endpoint's values as the outcome."""
        arms = Arms(self.endpoint.arms, self.arms, is_control_known=True)
        return Study(self.table, NumericOutcome(self.endpoint.values), arms)

    @property
    def primary_visit(self) -> Level | None:
        """The one visit that the rows are from, unless they are a crossover's or have none."""
        design = self.design
        if design.visits is None or design.is_crossover:
            return None
        return design.visit_labels[design.visits[0]]

    @cached_property
    def pairs(self) -> list[TrialPair]:
        """Each other arm, with the control."""
        return [self._pair(index) for index in range(1, len(self.arms))]

    def _pair(self, index: int) -> TrialPair:
        rows = np.flatnonzero(np.isin(self.endpoint.arms, (0, index)))
        endpoint = self.endpoint.take(rows)
        if not (self.baseline or self.has_periods):
            return TrialPair(index, rows, endpoint, None, None)
        table = self.table.select(self.baseline).take(rows)
        X = covariates_of(table)
        if self.has_periods and self.design.visits is not None:
            periods = self.design.visits[rows]
            X = np.column_stack([X, periods[:, None] == np.unique(periods)[1:]])
        if not self.is_observational:
            return TrialPair(index, rows, endpoint, Adjustment(X), None)
        propensities = Propensities.of(table, X, endpoint.treated)
        return TrialPair(index, rows, endpoint, Adjustment(X, propensities.chances), propensities)

    @cached_property
    def is_lost(self) -> Any:
        """For each line of the roster, whether that person has no outcome in that arm."""
        n_arms = len(self.arms)
        analysed = self.design.people * n_arms + self.endpoint.arms
        return ~np.isin(self.roster.people * n_arms + self.roster.arms, analysed)

    def tables(self, subgroups: Table) -> dict[str, Any]:
        """The result tables by name, each a list of rows.

        The survival curves are long, so they are a dict of columns, with the arms as codes.
        """
        endpoint = self.endpoint
        tables: dict[str, Any] = {
            "outcomes": list(self.outcomes()),
            "measures": list(self.measures()),
            "tests": list(self._tests()),
            "bounds": list(self._bounds()),
            "subgroups": subgroup_lines(endpoint, subgroups, self.arms, self.significance),
            "levels": list(self._levels()),
            "balance": [],
            "overlap": [],
        }
        for pair in self.pairs:
            if pair.propensities is not None:
                arm = {"arm": self.arms[pair.index]}
                table = self.table.select(self.baseline).take(pair.rows)
                tables["balance"] += [arm | line for line in pair.propensities.balance(table)]
                tables["overlap"] += [arm | line for line in pair.propensities.overlap()]
        if isinstance(endpoint, Spells):
            lines = endpoint.curves(self.significance)
            tables["curves"] = {name: cells.to_numpy() for name, cells in lines.items()}
        return tables

    def described_design(self) -> Line:
        """What `TrialModel.design_` says of the rows."""
        design = self.design
        endpoint = self.endpoint
        correlation = np.nan
        if design.grouping == "cluster" and endpoint.difference_measure is not None:
            correlation = intracluster_correlation(endpoint.values, endpoint.arms, endpoint.units)
        return {
            "n_people": len(np.unique(self.roster.people)),
            "grouping": design.grouping,
            "n_groups": design.grouping and len(np.unique(self.roster.units)),
            "intracluster_correlation": correlation,
            "is_crossover": design.is_crossover,
            "is_adjusted_for_period": self.has_periods,
            "is_observational": self.is_observational,
            "visit": self.primary_visit,
            "difference": endpoint.difference_measure,
        }

    def outcomes(self) -> Iterator[Line]:
        """Each arm's people and, where those have several, rows; and its outcome."""
        has_repeats = len(self.endpoint.arms) > np.count_nonzero(~self.is_lost)
        for index, arm in enumerate(self.arms):
            endpoint = self.endpoint.take(self.endpoint.arms == index)
            in_arm = self.roster.arms == index
            n_people = int(in_arm.sum())
            n_lost = int(self.is_lost[in_arm].sum())
            line = {"arm": arm, "n_randomised": n_people, "n_analysed": n_people - n_lost}
            line["n_lost"] = n_lost
            if has_repeats:
                line["n_rows"] = len(endpoint.arms)
            if self.design.grouping == "cluster":
                line["n_clusters"] = len(np.unique(self.roster.units[in_arm]))
            yield line | endpoint.summary(self.significance)

    def measures(self) -> Iterator[Line]:
        n_others = len(self.arms) - 1
        for pair in self.pairs:
            for is_adjusted, contrasts in pair.measures.items():
                contrasts = contrasts | self._after_dropout(pair, is_adjusted)
                estimates = {name: c.estimate(self.significance) for name, c in contrasts.items()}
                estimators = {name: contrast.estimator for name, contrast in contrasts.items()}
                if "risk ratio" in estimates:
                    name = "number needed to treat"
                    estimates[name] = _number_needed_to_treat(estimates["risk difference"])
                    estimators[name] = estimators["risk difference"]
                for name, estimate in estimates.items():
                    yield {
                        "arm": self.arms[pair.index],
                        "measure": name,
                        "adjusted": is_adjusted,
                        "estimate": estimate.effect,
                        "low": estimate.low,
                        "high": estimate.high,
                        "p_value": estimate.p_value,
                        "p_corrected": float(np.minimum(estimate.p_value * n_others, 1)),
                        "estimator": estimators[name],
                    }

    def _after_dropout(self, pair: TrialPair, is_adjusted: bool) -> dict[str, Contrast]:
        """A second estimate of a mean difference, if people have left since the first visit."""
        is_plain = self.endpoint.weights is None and not self.is_observational
        is_plain = is_plain and self.endpoint.subgroup_measure == "mean difference"
        if not (is_plain and self.earlier and self.design.grouping == "person"):
            return {}
        first = self.earlier[0]
        first = first.take(np.flatnonzero(np.isin(first.endpoint.arms, (0, pair.index))))
        columns = []
        for trial in (*self.earlier, self):
            outcomes = pd.Series(trial.endpoint.values, trial.design.people)
            if not outcomes.index.is_unique:
                return {}
            columns.append(outcomes.reindex(first.design.people).to_numpy())
        if not np.isnan(columns[-1]).any():
            return {}
        X = covariates_of(first.table.select(self.baseline if is_adjusted else ()))
        contrast = sequential_difference(np.column_stack(columns), first.endpoint.treated, X)
        return {} if contrast is None else {AFTER_DROPOUT: contrast}

    def leading_lines(self) -> Iterator[Line]:
        """For each arm: its first measure, adjusted if it can be, beside both arms' outcomes."""
        measures = list(self.measures())
        for pair in self.pairs:
            lines = [line for line in measures if line["arm"] == self.arms[pair.index]]
            leading = [line for line in lines if line["measure"] == lines[0]["measure"]][-1]
            yield leading | pair.endpoint.tallies()

    def _tests(self) -> Iterator[Line]:
        for pair in self.pairs:
            tests = pair.endpoint.tests()
            if tests:
                yield {"arm": self.arms[pair.index], **tests}

    def _levels(self) -> Iterator[Line]:
        """The rows of each arm at each level of an ordered outcome."""
        endpoint = self.endpoint
        for level, score in endpoint.levels.items() if isinstance(endpoint, Ordered) else ():
            for index, arm in enumerate(self.arms):
                of_arm = endpoint.take(endpoint.arms == index)
                has_level = of_arm.values == score
                share = float(np.average(has_level, weights=of_arm.weights))
                figures = {"n": int(has_level.sum()), "share": share}
                yield {"level": level, "score": score, "arm": arm, **figures}

    def _bounds(self) -> Iterator[Line]:
        """Worst-case bounds: one arm's lost outcomes all lowest, and the other's all highest."""
        extremes = self.endpoint.extremes
        name = self.endpoint.difference_measure
        is_weighted = self.is_observational or self.endpoint.weights is not None
        if extremes is None or name is None or is_weighted:
            return
        level = (self.significance, len(self.arms) - 1)
        for pair in self.pairs:
            is_lost = self.is_lost & np.isin(self.roster.arms, (0, pair.index))
            if not is_lost.any():
                continue
            arms = self.roster.arms[is_lost]
            units = self.roster.units[is_lost]
            adjustment = pair.adjustment and pair.adjustment.with_average_rows(len(arms))
            scenarios = [pair.measures[adjustment is not None]]
            for ends in (extremes, extremes[::-1]):
                imputed = pair.endpoint.with_rows(np.where(arms > 0, *ends), arms, units)
                scenarios.append(imputed.measures(adjustment))
            lowest, highest = (measures[name].estimate(*level) for measures in scenarios[1:])
            shared = [key for key in scenarios[0] if all(key in each for each in scenarios)]
            conclusions = {
                tuple(_conclusion(measures[key], *level) for key in shared)
                for measures in scenarios
            }
            yield {
                "arm": self.arms[pair.index],
                "lowest": lowest.effect,
                "highest": highest.effect,
                "low": lowest.low,
                "high": highest.high,
                "could_change": len(conclusions) > 1,
            }


def _conclusion(contrast: Contrast, significance: float, n_tests: int) -> float:
    """The sign of the effect, or 0 if it is not significant."""
    is_clear = contrast.estimate(significance, n_tests).p_value < significance
    return float(np.sign(contrast.value)) if is_clear else 0


def _number_needed_to_treat(difference: Estimate) -> Estimate:
    """The number needed to treat, from a risk difference, in the observed direction.

    If the difference may be 0, the interval has no upper end (Altman 1998).
    """
    sign = 1 if difference.effect > 0 else -1
    near, far = sorted([sign * difference.low, sign * difference.high])
    with np.errstate(divide="ignore"):
        figures = 1 / np.maximum([abs(difference.effect), far, near], 0)
    effect, low, high = np.abs(figures).tolist()
    return Estimate(difference.n_rows, effect, low, high, difference.p_value)
