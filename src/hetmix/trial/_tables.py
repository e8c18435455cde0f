"""A trial's tables as journals ask for them, as plain lines that a model file can hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetmix._stats import Contrast, Estimate
from hetmix._table import Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector, Level
from hetmix.survival import curves
from hetmix.trial._endpoints import Endpoint, Survival
from hetmix.trial._subgroups import subgroup_lines

Line = dict[str, Any]
# Only this many of a covariate's commonest levels are told apart in Cox's model.
_MAX_DUMMIES = 50


@dataclass(frozen=True)
class Trial:
    """The rows with an outcome, and the arms and units of those without one.

    If the effect is adjusted, `expected` is what the `baseline` columns predict for each row.
    """

    endpoint: Endpoint
    arms: list[Level]
    lost_arms: IntVector
    lost_units: IntVector
    significance: float
    expected: FloatVector | None = None
    baseline: Table | None = None

    def pairs(self) -> Iterator[tuple[int, IntVector]]:
        """Each other arm's code, and the positions of the rows in that arm or the control."""
        for index in range(1, len(self.arms)):
            yield index, np.flatnonzero(np.isin(self.endpoint.arms, (0, index)))

    def expected_of(self, rows: IntVector) -> FloatVector | None:
        return None if self.expected is None else self.expected[rows]

    def tables(self, subgroups: Table) -> dict[str, Any]:
        """The result tables by name, each a list of rows.

        The survival curves are long, so they are a dict of columns, with the arms as codes.
        """
        endpoint = self.endpoint
        level = self.significance
        tables: dict[str, Any] = {
            "outcomes": list(self._outcomes()),
            "measures": list(self._measures()),
            "tests": list(self._tests()),
            "bounds": list(self._bounds()),
            "subgroups": subgroup_lines(endpoint, subgroups, self.arms, level),
        }
        if isinstance(endpoint, Survival):
            lines = curves(
                endpoint.follow_up,
                endpoint.arms,
                list(range(len(self.arms))),
                level,
                endpoint.units,
            )
            tables["curves"] = {name: cells.to_numpy() for name, cells in lines.items()}
        return tables

    def _outcomes(self) -> Iterator[Line]:
        for index, arm in enumerate(self.arms):
            endpoint = self.endpoint.take(self.endpoint.arms == index)
            n_lost = int((self.lost_arms == index).sum())
            sizes = {"n_randomised": len(endpoint.arms) + n_lost, "n_analysed": len(endpoint.arms)}
            yield {"arm": arm, **sizes, "n_lost": n_lost, **endpoint.summary(self.significance)}

    def _measures(self) -> Iterator[Line]:
        for index, rows in self.pairs():
            pair = self.endpoint.take(rows)
            by_adjustment = {False: pair.measures()}
            if self.baseline is not None:
                covariates = _covariates(self.baseline.take(rows))
                by_adjustment[True] = pair.measures(self.expected_of(rows), covariates)
            for is_adjusted, contrasts in by_adjustment.items():
                estimates = {name: c.estimate(self.significance) for name, c in contrasts.items()}
                if "risk difference" in estimates:
                    estimates["number needed to treat"] = _number_needed_to_treat(
                        estimates["risk difference"]
                    )
                for name, estimate in estimates.items():
                    yield {
                        **{"arm": self.arms[index], "measure": name, "adjusted": is_adjusted},
                        **{"estimate": estimate.effect, "low": estimate.low, "high": estimate.high},
                        "p_value": estimate.p_value,
                        "p_corrected": float(
                            np.minimum(estimate.p_value * (len(self.arms) - 1), 1)
                        ),
                    }

    def _tests(self) -> Iterator[Line]:
        for index, rows in self.pairs():
            tests = self.endpoint.take(rows).tests()
            if tests:
                yield {"arm": self.arms[index], **tests}

    def _bounds(self) -> Iterator[Line]:
        """Worst-case bounds: one arm's lost outcomes all lowest, and the other's all highest."""
        least, most = self.endpoint.extremes
        level = (self.significance, len(self.arms) - 1)
        for index, rows in self.pairs():
            is_lost = np.isin(self.lost_arms, (0, index))
            if not is_lost.any():
                continue
            pair = self.endpoint.take(rows)
            expected = self.expected_of(rows)
            arms = self.lost_arms[is_lost]
            units = self.lost_units[is_lost]
            scenarios = [pair.measures(expected)]
            if expected is not None:
                expected = np.append(expected, np.full(len(arms), expected.mean()))
            for ends in ((least, most), (most, least)):
                imputed = pair.with_rows(np.where(arms > 0, *ends), arms, units)
                scenarios.append(imputed.measures(expected))
            (name,) = (name for name in scenarios[0] if "difference" in name)
            lowest, highest = (measures[name].estimate(*level) for measures in scenarios[1:])
            conclusions = {
                tuple(_conclusion(c, *level) for c in measures.values()) for measures in scenarios
            }
            yield {
                **{"arm": self.arms[index], "lowest": lowest.effect, "highest": highest.effect},
                **{"low": lowest.low, "high": highest.high},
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


def _covariates(table: Table) -> FloatMatrix:
    """Unpenalised covariates: numbers as they are, dummies for levels, and missing indicators."""
    terms = []
    for column in table.columns:
        values = table[column.name]
        is_missing = table.is_missing(column.name)
        if column.has_levels:
            codes, sizes = np.unique(values, return_counts=True)
            terms += [values == code for code in codes[np.argsort(-sizes)[1:_MAX_DUMMIES]]]
        elif column.has_numbers and not is_missing.all():
            terms.append(np.where(is_missing, values[~is_missing].mean(), values))
            terms += [is_missing] * bool(is_missing.any())
    return np.array(terms, float).reshape(-1, table.n_rows).T
