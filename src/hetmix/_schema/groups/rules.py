"""The rules that accept or reject a candidate for the group. The first with a verdict decides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hetmix._schema.groups.candidates import GroupCandidate
from hetmix._schema.groups.evidence import CONSTANT, ComparedColumns, GroupEvidence
from hetmix._utils import count, n_exceptions, quote

# Above this many rows each, levels are likelier to be places or kinds than people.
_FEW_ROWS_EACH = 15
# Up to this many labels still make a feature, however seldom each occurs, as in `column_rules`.
_FEW_LABELS = 50


@dataclass(frozen=True)
class GroupVerdict:
    """Why a column is the group. Of several such columns, the highest `score` wins."""

    score: float
    reason: str


NO_GROUP = GroupVerdict(0, "")


def judge(evidence: GroupEvidence) -> GroupVerdict:
    """The verdict of the first rule that has one."""
    verdicts = (rule(evidence) for rule in GROUP_RULES)
    return next((verdict for verdict in verdicts if verdict is not None), NO_GROUP)


def _person(evidence: GroupEvidence) -> GroupVerdict | None:
    """Accept a column whose name or values identify a person."""
    if evidence.units.identifies == "person":
        return GroupVerdict(3 + evidence.units.rows_each / 1e6, "points to a person")
    return None


def _randomised_cluster(evidence: GroupEvidence) -> GroupVerdict | None:
    """Accept the clusters of a cluster trial."""
    units = evidence.units
    treatment = evidence.schema.treatment
    if evidence.is_repeated and _was_randomised(units, evidence.others, treatment):
        return GroupVerdict(
            4 + 1 / units.n_units, f"all its rows are in one arm of {quote(treatment)}"
        )
    return None


def _measurement(evidence: GroupEvidence) -> GroupVerdict | None:
    """Reject a quantity. Rows that share one are alike if they are copies, or of one make."""
    units = evidence.units
    if units.numbers is None or _panel(evidence):
        return None
    if units.pile_up:
        return NO_GROUP
    is_constant = evidence.values >= CONSTANT
    are_copies = len(is_constant) > 2 and is_constant.all()
    if not units.are_dense and (are_copies or not evidence.is_repeated):
        return NO_GROUP
    # Some values of a quantity are far commoner than others, and no other column is fixed by it.
    return NO_GROUP if units.are_uneven and not (units.are_serial or is_constant.any()) else None


def _constant_target(evidence: GroupEvidence) -> GroupVerdict | None:
    """Accept units that each have one value of the target."""
    correlation = evidence.correlations.get(str(evidence.schema.target), 0)
    is_constant = correlation >= CONSTANT
    sizes = evidence.units.sizes
    are_small = sizes.max() <= sizes.sum() / 5
    if not (evidence.is_repeated and is_constant and are_small):
        return None
    # Without further evidence, the column may only be the target in finer classes.
    if (evidence.may_be_people and evidence.units.are_codes) or (evidence.values >= 0.4).sum() > 1:
        same = "the same" if correlation == 1 else "nearly the same"
        return GroupVerdict(1 + evidence.values.mean(), f"the target is {same} in its rows")
    return None


def _place_or_kind(evidence: GroupEvidence) -> GroupVerdict | None:
    """Reject districts, products and the like, which are features.

    Under any heading, a few words of uneven frequency are kinds, as the makes of cars are. People
    would have columns that never change, or be measured on the same occasions.
    """
    units = evidence.units
    if not evidence.may_be_people:
        return NO_GROUP
    if units.are_codes or units.n_units > _FEW_LABELS or not units.are_uneven:
        return None
    has_traits = np.count_nonzero(evidence.values >= CONSTANT) > 1
    return None if has_traits or evidence.others.has_occasions(*evidence.pairs) else NO_GROUP


def _panel(evidence: GroupEvidence) -> GroupVerdict | None:
    """Accept units that are all measured on the same occasions."""
    units = evidence.units
    if not (evidence.is_repeated and units.are_codes and (evidence.values >= 0.3).any()):
        return None
    # Of the two columns that span a panel, the units are the one with more values.
    if units.n_units > units.rows_each and evidence.others.has_occasions(*evidence.pairs):
        return GroupVerdict(
            1 + evidence.values.mean(), "each value is measured on the same occasions"
        )
    return None


def _similar_rows(evidence: GroupEvidence) -> GroupVerdict | None:
    """Accept units whose rows are alike in many other columns."""
    # Leave the target out: a column that goes with it is just a good feature.
    target = evidence.schema.target
    values = np.array([value for name, value in evidence.correlations.items() if name != target])
    min_sum = 0.7 if evidence.units.identifies == "name" else 1.75
    if values.sum() < min_sum or values.mean() < _min_mean_correlation(evidence):
        return None
    alike = count(int((values >= 0.25).sum()), "other column")
    return GroupVerdict(1 + values.mean(), f"its rows are alike in {alike} of {len(values)}")


# A column that no rule accepts is not the group.
GROUP_RULES: tuple[Callable[[GroupEvidence], GroupVerdict | None], ...] = (
    _person,
    _randomised_cluster,
    _measurement,
    _constant_target,
    _place_or_kind,
    _panel,
    _similar_rows,
)


def _min_mean_correlation(evidence: GroupEvidence) -> float:
    """The mean correlation that makes a group: higher, the less the units look like people."""
    if not evidence.is_repeated:
        return 0.75
    units = evidence.units
    sizes = units.sizes
    are_lopsided = sizes @ sizes / sizes.sum() > 3 * sizes.mean()
    are_large = units.rows_each > _FEW_ROWS_EACH and units.identifies != "name"
    is_quantity = units.are_numbers and not units.are_dense
    base = 0.25 if units.are_codes else 0.35
    return float(base + 0.25 * are_lopsided + 0.25 * are_large + 0.1 * is_quantity)


def _was_randomised(units: GroupCandidate, others: ComparedColumns, treatment: str | None) -> bool:
    """Whether each of several units in every arm got one treatment, as in a cluster trial."""
    if treatment not in others.names:
        return False
    treatments = others.values[others.names.index(treatment)]
    known = (units.codes >= 0) & ~np.isnan(treatments)
    codes = units.codes[known]
    arms = pd.factorize(treatments[known])[0]
    if n_exceptions(codes, arms) > 0:
        return False
    first_rows = np.unique(codes, return_index=True)[1]
    n_units_by_arm = np.bincount(arms[first_rows])
    if len(n_units_by_arm) < 2 or n_units_by_arm.min() < 3:
        return False
    n_repeats = len(codes) - len(first_rows)
    # A quantity that the treatment moves far is nested in the arms too.
    is_quantity = units.are_numbers and np.quantile(np.bincount(codes), 0.2) < 3
    return n_repeats >= 12 and not is_quantity
