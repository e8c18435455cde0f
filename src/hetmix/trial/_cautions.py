"""Warn of what weakens a trial's figures, without making them wrong."""

from collections.abc import Mapping
from typing import Any

from hetmix._checks import find_leaks, unbalanced_columns
from hetmix._table import Study
from hetmix._utils import count, listing, warn
from hetmix.trial._follow_up import Spells
from hetmix.trial._tables import Trial

# The usual limit of a standardised difference between balanced arms (Austin 2009).
_MAX_IMBALANCE = 0.1


def warn_of_columns(study: Study) -> None:
    """Warn of columns that are unbalanced between the arms, or that leak the outcome."""
    unbalanced = unbalanced_columns(study)
    if unbalanced:
        warn(
            f"The arms differ in {listing(unbalanced)} more than random assignment would give. "
            "List a column that was measured after the treatment under post_treatment. If the "
            "treatment was not random, with the same chances for all, set observational."
        )
    leaks = [finding.columns[0] for finding in find_leaks(study)]
    if leaks:
        warn(
            f"The outcome follows exactly from {listing(leaks)}, which leaves nothing for the "
            "treatment to explain. Drop the outcome from X, or list what was measured after the "
            "treatment under post_treatment."
        )


def warn_of_results(trial: Trial, tables: Mapping[str, Any]) -> None:
    """Warn of lost outcomes that matter, of a cohort's imbalance, and of an unadjusted ratio."""
    if any(line["could_change"] for line in tables["bounds"]):
        noun = "person" if trial.design.grouping == "person" else "row"
        n_lost = count(trial.is_lost.sum(), noun).replace("persons", "people")
        warn(
            f"The outcome is missing for {n_lost}, enough to change the conclusion if those "
            "differ from the rest of their arms."
        )
    lines = tables["balance"]
    unbalanced = dict.fromkeys(line["column"] for line in lines if line["after"] > _MAX_IMBALANCE)
    if unbalanced:
        warn(
            f"After weighting, the arms still differ in {listing(unbalanced)} by more than "
            f"{_MAX_IMBALANCE} standard deviations. The estimate then leans on the regression "
            "of the outcome."
        )
    adjusted = [pair.measures[True] for pair in trial.pairs if pair.adjustment]
    if isinstance(trial.endpoint, Spells) and any("hazard ratio" not in m for m in adjusted):
        warn("The hazard ratio is not adjusted, as its events are too few for the columns.")
