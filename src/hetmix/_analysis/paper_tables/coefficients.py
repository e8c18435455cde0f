"""Each column's unshrunk difference or ratio, pooled over any stacked imputations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from hetmix._regression import (
    Family,
    Regression,
    SeparationError,
    Term,
    Variance,
    fit_regression,
    terms_of,
)
from hetmix._schema import Schema
from hetmix._table import (
    MIN_PEOPLE,
    OrdinalOutcome,
    Study,
    are_independent,
    has_competing,
    people_by_code,
)
from hetmix._utils import FloatVector, HetmixError, IntVector, Level, count, quote
from hetmix.impute import pool
from hetmix.survival import p_proportional

_SIGNIFICANCE = 0.05
_FAMILIES: dict[str, Family] = {
    "regression": "linear",
    "binary": "logistic",
    "count": "poisson",
    "amount": "poisson",
    "ordinal": "ordinal",
    "survival": "cox",
}
_MEASURES = {
    "regression": "difference",
    "binary": "odds ratio",
    "count": "rate ratio",
    "amount": "ratio of means",
    "ordinal": "odds ratio",
    "survival": "hazard ratio",
}


@dataclass(frozen=True)
class Coefficients:
    """The `lines` of `regression_table`, and how they came about.

    `study` holds the analysed rows of the first imputation. `n_hidden` counts, by column, the
    levels whose lines are left out for having too few people. Rows that are copies share a number
    in `copies`, which is None if there are none, or too few to widen an interval.
    """

    lines: pd.DataFrame
    n_references: dict[str, float]
    n_hidden: dict[str, int]
    study: Study
    schema: Schema
    family: Family
    variance: Variance
    n_imputations: int
    n_coefficients: int
    copies: IntVector | None

    @property
    def measure(self) -> str:
        return _measure(self.study)

    @property
    def n_rows(self) -> float:
        return float(_counts(self.study, self.schema).sum())

    @property
    def n_events(self) -> float | None:
        """The number of events, if the outcome is binary or censored."""
        if self.family not in ("logistic", "cox"):
            return None
        y = _response(self.study)
        return float(_counts(self.study, self.schema) @ (y["event"] if self.family == "cox" else y))


def coefficients(
    studies: list[Study],
    schema: Schema,
    references: Mapping[str, Level],
    is_robust: bool,
    copies: IntVector | None,
) -> Coefficients:
    """Fit each imputation, or the one table, in which a row shares a number with its `copies`.

    No row of the `studies` has a gap or a weight of 0.
    """
    first = studies[0]
    table = first.table
    n_people = {
        column.name: _people_by_level(first, schema, column.name, len(column.levels))
        for column in table.columns
        if column.has_levels
    }
    stacked = table
    for study in studies[1:]:
        stacked = stacked.append(study.table)
    terms = terms_of(stacked, n_people, references)
    family = _FAMILIES[first.outcome.task]
    if first.outcome.task == "amount" and all(study.outcome.values.all() for study in studies):
        family = "gamma"
    variance = _variance(first, schema, is_robust, copies is not None)
    models = [_fitted(study, schema, family, terms, _units(study, copies)) for study in studies]
    if variance == "copies" and (models[0].design_effects == 1).all():
        copies = None

    lines = _pooled(models, variance)
    if family != "linear":
        with np.errstate(over="ignore"):
            lines[["estimate", "low", "high"]] = np.exp(lines[["estimate", "low", "high"]])
    lines["measure"] = _measure(first)
    lines["reference"] = [term.reference_level for term in terms]
    counts = _counts(first, schema)
    lines["n"] = [counts.sum() if t.code is None else counts @ t.values(table) for t in terms]
    if family == "cox":
        lines["p_proportional"] = np.median([_p_proportional(m, variance) for m in models], axis=0)
    keys = [(term.column.name, term.level) for term in terms]
    lines.index = pd.MultiIndex.from_tuples(keys, names=["column", "level"])

    is_shown = np.array([_has_enough_people(term, n_people) for term in terms])
    n_hidden = lines[~is_shown].groupby("column", sort=False).size().to_dict()
    n_references = {
        term.column.name: float(counts @ (table[term.column.name] == term.reference))
        for term in terms
        if term.code is not None
    }
    lines = lines[is_shown].round({"n": 0}).astype({"n": int})
    sizes = (len(studies), len(terms))
    return Coefficients(
        lines, n_references, n_hidden, first, schema, family, variance, *sizes, copies
    )


def _measure(study: Study) -> str:
    is_cause_specific = study.outcome.is_censored and has_competing(study.outcome.values)
    return "cause-specific " * is_cause_specific + _MEASURES[study.outcome.task]


def _counts(study: Study, schema: Schema) -> FloatVector:
    """How many observations each row stands for."""
    return study.weights if schema.weight_kind == "frequency" else np.ones(study.n_rows)


def _people_by_level(study: Study, schema: Schema, name: str, n_levels: int) -> IntVector:
    if schema.weight_kind == "frequency" and study.table.groups is None:
        return np.bincount(study.table[name], study.weights, n_levels)
    return people_by_code(study.table, study.table[name], n_levels)


def _has_enough_people(term: Term, n_people: Mapping[str, IntVector]) -> bool:
    if term.code is None or term.reference is None:
        return True
    return bool(n_people[term.column.name][[term.code, term.reference]].min() >= MIN_PEOPLE)


def _variance(study: Study, schema: Schema, is_robust: bool, has_copies: bool) -> Variance:
    if _is_series(study):
        return "serial"
    if is_robust or _needs_robust(study, schema):
        return "robust"
    return "copies" if has_copies else "model"


def _is_series(study: Study) -> bool:
    """With a group, the variance between groups allows for any correlation within them."""
    return study.table.times is not None and study.n_units() == study.n_rows


def _units(study: Study, copies: IntVector | None) -> IntVector | None:
    """A number that dependent rows share. In a series it rises with time, and blanks come last."""
    times = study.table.times
    if times is None or not _is_series(study):
        return study.table.groups if copies is None else copies
    ranks = np.searchsorted(np.sort(times), times)
    return np.where(np.isnan(times), study.n_rows + np.arange(study.n_rows), ranks)


def _needs_robust(study: Study, schema: Schema) -> bool:
    """Counts are seldom Poisson, or amounts gamma. Groups and sampling weights void any model."""
    is_sampled = study.table.weights is not None and schema.weight_kind != "frequency"
    if study.outcome.is_nonnegative or is_sampled:
        return True
    if study.outcome.is_censored:
        return not are_independent(study.outcome.values, study.units)
    return study.n_units() < study.n_rows


def _response(study: Study) -> Any:
    outcome = study.outcome
    if isinstance(outcome, OrdinalOutcome):
        return outcome.row_ranks
    return (outcome.values == outcome.positive) * 1 if outcome.is_binary else outcome.values


def _fitted(
    study: Study, schema: Schema, family: Family, terms: list[Term], units: IntVector | None
) -> Regression:
    n_rows = _counts(study, schema).sum()
    if n_rows < len(terms) + MIN_PEOPLE:
        raise HetmixError(
            f"{count(n_rows, 'row')} without a missing value are too few for "
            f"{count(len(terms), 'coefficient')}. Name fewer columns."
        )
    exposure = study.outcome.exposure

    def fit(terms: list[Term]) -> Regression:
        return fit_regression(
            family,
            np.column_stack([term.values(study.table) for term in terms]),
            _response(study),
            names=[term.name for term in terms],
            offset=None if exposure is None else np.log(exposure),
            weights=study.table.weights,
            are_frequencies=schema.weight_kind == "frequency",
            units=units,
        )

    try:
        return fit(terms)
    except SeparationError as error:
        suspects = [terms[index] for index in error.columns]
        separation = error
    # One column that separates alone takes every other coefficient with it, so blame that one.
    _check_levels(study, family, suspects)
    for term in suspects:
        if term.code is None:
            fit([term])
    raise separation


def _check_levels(study: Study, family: Family, terms: list[Term]) -> None:
    """Name a level, which may be the reference, in which every outcome is at one extreme."""
    y = _response(study)
    if family == "cox":
        extremes = {"has the event": y["event"]}
    elif family == "logistic":
        extremes = {"has the event": y == 1, "is without the event": y == 0}
    elif family == "ordinal":
        extremes = {"is above the lowest class": y > y.min(), "is below the highest": y < y.max()}
    else:
        extremes = {"has an outcome above 0": y > 0}
    for column in dict.fromkeys(term.column for term in terms if term.code is not None):
        codes = study.table[column.name]
        for code in np.unique(codes):
            for predicate, holds in extremes.items():
                if not holds[codes == code].any():
                    raise HetmixError(
                        f"Separation: no row in which {quote(column.name)} is "
                        f"{quote(column.levels[code])} {predicate}, so its ratio to another level "
                        "would be 0 or infinite. Merge that level with another, or leave out its "
                        "rows or the column."
                    )


def _pooled(models: list[Regression], variance: Variance) -> pd.DataFrame:
    """Each coefficient with its interval and p-value, by Rubin's rules for several fits."""
    estimates = np.array([model.coefficients for model in models])
    errors, df = np.stack([model.errors(variance) for model in models], axis=1)
    estimate = estimates.mean(0)
    error = errors.mean(0)
    freedom = df.min(0)
    if len(models) > 1:
        for index in np.flatnonzero(~np.isnan(error)):
            line = pool(estimates[:, index], errors[:, index] ** 2, df=float(freedom[index])).iloc[
                0
            ]
            error[index] = line["std_error"]
            freedom[index] = line["df"]
    half_width = special.stdtrit(freedom, 1 - _SIGNIFICANCE / 2) * error
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = 2 * special.stdtr(freedom, -np.abs(estimate) / error)
    interval = {"low": estimate - half_width, "high": estimate + half_width}
    return pd.DataFrame({"estimate": estimate, **interval, "p_value": p_value})


def _p_proportional(model: Regression, variance: Variance) -> FloatVector:
    errors = np.fmax(model.errors(variance)[0], model.errors("model")[0])
    return p_proportional(model, errors**2)
