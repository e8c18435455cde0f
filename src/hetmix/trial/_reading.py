"""Make a `Trial` of a table: the rows that count, their arms, their visits and the adjustment."""

from dataclasses import replace
from typing import Any

import numpy as np

from hetmix._checks import unbalanced_columns
from hetmix._parse import Frame
from hetmix._schema import Schema
from hetmix._table import MAX_ARMS, MIN_PEOPLE, Arms, Outcome, Study, Table, read_arms
from hetmix._utils import BoolArray, HetmixError, IntVector, Level, count, listing, quote, warn
from hetmix.trial._adjustment import MIN_PER_COEFFICIENT, covariates_of
from hetmix.trial._design import DesignError, TrialDesign, numbers_in, with_identified_people
from hetmix.trial._layouts import check_layout
from hetmix.trial._outcome import endpoint_of, read_trial_outcome
from hetmix.trial._tables import Roster, Trial

# An arm with fewer rows is refused.
_MIN_PER_ARM = 10
# How often a randomised trial is stopped for an imbalance in its named baseline columns.
_FALSE_STOPS = 1e-6
# Frequency weights are written out as rows, up to this many.
_MAX_COPIES = 5_000_000
# Without baseline columns, this many others settle the order of the rows.
_MAX_SORT_KEYS = 20


def read_trial(
    table: Table,
    y: Any,
    schema: Schema,
    task: str | None = None,
    significance: float = 0.05,
    frame: Frame | None = None,
) -> tuple[Trial, dict[Level, Trial]]:
    """The trial of the primary analysis and, if it has visits, the trial at each.

    `task` is that of the user's estimator, if there is one. If the `table` comes with its `frame`,
    the layout is checked.
    """
    outcome, has_outcome, event = read_trial_outcome(y, table, schema, task)
    if frame is not None:
        check_layout(frame, schema, outcome, has_outcome)
        table = with_identified_people(table, frame, schema)
    if outcome.is_censored and schema.visit is not None:
        raise DesignError(
            f"A censored time has no effect at each visit of {quote(schema.visit)}. Drop --visit. "
            "If a person has a row for each period, name its start with --entry."
        )
    rows = _counted_rows(table, schema)
    arms = _checked_arms(table.take(rows), schema)
    rows = rows[arms.codes >= 0]
    codes = arms.codes[arms.codes >= 0]
    order = _settled_order(table.take(rows), codes, _sort_key(outcome, has_outcome)[rows], schema)
    rows = rows[order]
    codes = codes[order]
    table = table.take(rows)
    if schema.weight_kind == "frequency":
        table = replace(table, weights=None, people=None)
    design = TrialDesign.of(table, schema, codes)
    units = Study(table).units
    listed = np.unique(design.people * len(arms.labels) + codes, return_index=True)[1]
    roster = Roster(design.people[listed], codes[listed], units[listed])

    analysed = np.flatnonzero(has_outcome[rows])
    sizes = np.bincount(codes[analysed], minlength=len(arms.labels))
    if sizes.min() < 2:
        raise HetmixError(
            f"The arm {quote(arms.labels[sizes.argmin()])} has an outcome in "
            f"{count(sizes.min(), 'row')}, too few to compare."
        )
    outcome = outcome.take(np.cumsum(has_outcome)[rows[analysed]] - 1)
    table = table.select([n for n in table.data if n not in (schema.treatment, schema.visit)])
    table = table.take(analysed)
    endpoint = endpoint_of(outcome, codes[analysed], units[analysed], table, schema)
    trial = Trial(endpoint, table, design.take(analysed), arms.labels, event, roster, significance)
    trial = replace(trial, is_observational=bool(schema.observational))
    by_visit = _by_visit(trial, schema)
    if by_visit:
        *earlier, trial = list(by_visit.values())[: _primary_visit(list(by_visit), schema) + 1]
        trial = replace(trial, earlier=tuple(earlier))
    primary = _adjusted(trial, schema)
    for label, at_visit in by_visit.items():
        can_adjust = _why_not_adjusted(at_visit, primary.baseline) is None
        by_visit[label] = replace(at_visit, baseline=primary.baseline if can_adjust else ())
    if schema.observational:
        by_visit = {label: at_visit for label, at_visit in by_visit.items() if at_visit.baseline}
    return primary, by_visit


def _counted_rows(table: Table, schema: Schema) -> IntVector:
    """The positions of the rows with a weight above 0, each as often as a frequency says."""
    weights = table.row_weights()
    if schema.weight_kind != "frequency":
        return np.flatnonzero(weights > 0)
    if (weights % 1).any() or weights.sum() > _MAX_COPIES:
        raise HetmixError(
            f"A trial takes frequencies that are whole numbers, {_MAX_COPIES:,} at most in all, "
            "and these weights are not. If they are a survey's, drop --weight-kind."
        )
    return np.repeat(np.arange(table.n_rows), weights.astype(int))


def _by_visit(trial: Trial, schema: Schema) -> dict[Level, Trial]:
    """The trial at each visit at which every arm has enough outcomes. A crossover has none."""
    design = trial.design
    if design.visits is None or design.is_crossover:
        return {}
    n_without = int(np.count_nonzero(design.visits < 0))
    if n_without:
        warn(f"{quote(schema.visit)} is missing in {count(n_without, 'row')}, left out.")
    by_visit = {}
    sparse = []
    for position, label in enumerate(design.visit_labels):
        rows = np.flatnonzero(design.visits == position)
        if np.bincount(trial.endpoint.arms[rows], minlength=len(trial.arms)).min() >= MIN_PEOPLE:
            by_visit[label] = trial.take(rows)
        else:
            sparse.append(label)
    too_few = f"an arm has fewer than {MIN_PEOPLE} outcomes"
    if not by_visit:
        raise DesignError(
            f"At every visit of {quote(schema.visit)}, {too_few}. Give each row its planned visit."
        )
    if sparse:
        warn(f"No effect is given at {count(len(sparse), 'visit')}, at which {too_few}.")
    return by_visit


def _primary_visit(labels: list[Level], schema: Schema) -> int:
    """The position of the last visit, or of the one that the schema's `horizon` names."""
    if schema.horizon is None:
        return len(labels) - 1
    for position, label in enumerate(labels):
        if schema.horizon in numbers_in(label):
            return position
    raise DesignError(
        f"The horizon, {schema.horizon:g}, names the primary visit, but the visits of "
        f"{quote(schema.visit)} are {listing(labels, 12)}."
    )


def _sort_key(outcome: Outcome, has_outcome: BoolArray) -> IntVector:
    """The rank of each row's outcome, or -1 if it has none."""
    ranks = np.full(len(has_outcome), -1)
    ranks[has_outcome] = np.unique(outcome.values, return_inverse=True)[1]
    return ranks


def _settled_order(table: Table, arms: IntVector, outcomes: IntVector, schema: Schema) -> IntVector:
    """A shuffle of the rows that follows from their values, so that their order changes nothing."""
    names = [column.name for column in table.columns if not column.has_items]
    named = [name for name in names if name in schema.baseline] or names[:_MAX_SORT_KEYS]
    keys = [table[name] for name in sorted(names) if name in named or name == schema.visit]
    keys += [key for key in (table.weights, table.exposure, table.groups) if key is not None]
    order = np.lexsort([*keys, outcomes, arms])
    # Rows without an outcome come last, so that they move no other row to another fold.
    analysed = np.random.default_rng(0).permutation(order[outcomes[order] >= 0])
    return np.concatenate([analysed, order[outcomes[order] < 0]])


def _adjusted(trial: Trial, schema: Schema) -> Trial:
    """The trial with those of the named baseline columns that it can be adjusted for."""
    named = [column for column in trial.table.columns if column.name in schema.baseline]
    if with_items := [column.name for column in named if column.has_items]:
        warn(f"The effect is adjusted for labels and numbers only, not for {listing(with_items)}.")
    baseline = tuple(column.name for column in named if not column.has_items)
    has_periods = trial.design.is_crossover and trial.design.visits is not None
    if schema.observational and not baseline:
        raise DesignError(
            "A treatment that was not randomised is compared among people who were alike before "
            "it. Name the columns that may have influenced both it and the outcome with --baseline."
        )
    if not (baseline or has_periods):
        return trial
    if not schema.observational and trial.endpoint.can_be_modelled:
        _check_randomised(trial, [name for name in baseline if name not in schema.keep])
    reason = _why_not_adjusted(trial, baseline)
    if reason is None:
        return replace(trial, baseline=baseline, has_periods=has_periods)
    if schema.observational:
        raise DesignError(f"The comparison cannot be adjusted, as {reason}.")
    warn(f"The effect is not adjusted, as {reason}.")
    return trial


def _why_not_adjusted(trial: Trial, baseline: tuple[str, ...]) -> str | None:
    if not trial.endpoint.can_be_modelled:
        return "there are too few events or groups to learn from"
    n_coefficients = covariates_of(trial.table.select(baseline)).shape[1]
    sizes = np.bincount(trial.endpoint.arms)
    n_rows = sizes[0] + sizes[1:].min()
    if n_rows >= MIN_PER_COEFFICIENT * n_coefficients:
        return None
    return (
        f"the baseline columns take {count(n_coefficients, 'coefficient')}, and {n_rows:,} rows "
        f"support {n_rows // MIN_PER_COEFFICIENT:,}. Name fewer columns, or merge rare levels"
    )


def _check_randomised(trial: Trial, names: list[str]) -> None:
    study = replace(trial.study(), table=trial.table.select(names))
    unbalanced = unbalanced_columns(study, _FALSE_STOPS)
    if unbalanced:
        raise DesignError(
            f"The arms differ in the baseline columns {listing(unbalanced)} far more than "
            "randomisation could give. If the treatment was not randomised, pass --observational. "
            "If whole clusters were, name them with --group. If a column was measured after the "
            "treatment, drop it from --baseline. To go on as a trial, name it with --keep as well."
        )


def _checked_arms(table: Table, schema: Schema) -> Arms:
    arms = read_arms(table, schema)
    name = quote(schema.treatment)
    if len(arms.labels) < 2:
        raise HetmixError(
            f"The treatment {name} has 1 value, but a trial needs from 2 to {MAX_ARMS} arms."
        )
    for label, size in zip(arms.labels, np.bincount(arms.codes[arms.codes >= 0]), strict=True):
        if size < _MIN_PER_ARM:
            raise HetmixError(
                f"The arm {quote(label) if size >= MIN_PEOPLE else 'with the fewest rows'} of "
                f"{name} has {count(size, 'row')}, and each needs {_MIN_PER_ARM}. Leave it out, or "
                "merge it with another."
            )
    if not arms.is_control_known:
        warn(
            f"The arm {quote(arms.labels[0])} is taken as the control, because it comes first. "
            "Name the right one with --control (in a schema: control)."
        )
    n_without = int(np.count_nonzero(arms.codes < 0))
    if n_without:
        warn(f"{name} is missing in {count(n_without, 'row')}, left out.")
    return arms
