"""Choose the group from among the candidates."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hetmix._parse import Frame
from hetmix._schema.by_values import Guess
from hetmix._schema.groups.candidates import MIN_NAMED_UNITS, GroupCandidate
from hetmix._schema.groups.evidence import ComparedColumns, GroupEvidence
from hetmix._schema.groups.rules import NO_GROUP, judge
from hetmix._utils import sampled_positions

if TYPE_CHECKING:
    from hetmix._schema.schema import Schema

# A bound on the time: the rows that are sampled.
_MAX_ROWS = 50_000
# The candidate and two others, which are too few to tell a copy.
_FEW_COLUMNS = 3


@dataclass(frozen=True)
class Group:
    """The column that was chosen as the group. `aliases` are other labels for the same units."""

    name: str
    reason: str
    aliases: tuple[str, ...]
    seldom_repeats: bool


def find_group(frame: Frame, schema: Schema, open_columns: Mapping[str, Guess]) -> Group | None:
    """The likeliest group among `open_columns`, if any, judged by the columns with a scale."""
    if frame.n_rows < 2 * MIN_NAMED_UNITS:
        return None
    random = np.random.default_rng(0)
    rows = sampled_positions(frame.n_whole_rows, _MAX_ROWS, 0)
    readings = (
        GroupCandidate.of(frame, schema, name, guess, rows) for name, guess in open_columns.items()
    )
    candidates = [units for units in readings if units is not None]
    if not candidates:
        return None
    others = ComparedColumns.of(frame, schema, rows)
    verdicts = [
        (judge(GroupEvidence(units, others, schema, random)), units) for units in candidates
    ]
    verdicts = [
        (NO_GROUP if verdict.score and _rests_on_copies(units, others, schema) else verdict, units)
        for verdict, units in verdicts
    ]
    verdict, best = max(verdicts, key=lambda pair: (pair[0].score, -pair[1].n_units))
    if verdict is NO_GROUP:
        return None
    if best.are_numbers and not best.are_dense:
        # A quantity with one value for each unit is no better a label than the units' own.
        labels = (units for verdict, units in verdicts if verdict.score and units.is_alias_of(best))
        best = next(labels, best)
    aliases = [other.name for other in candidates if other is not best and other.is_alias_of(best)]
    reason = f"it repeats, and {verdict.reason}, so its rows stay together"
    return Group(best.name, reason, tuple(aliases), best.rows_each < 1.1)


def _rests_on_copies(units: GroupCandidate, others: ComparedColumns, schema: Schema) -> bool:
    """Whether a number that may be a quantity is no group once equal rows count as one."""
    if units.numbers is None or units.identifies or (units.are_dense and units.are_serial):
        return False
    # Rows that are equal in a few columns may well be so by chance.
    if len(others.names) <= _FEW_COLUMNS:
        return False
    is_first = ~pd.DataFrame(np.vstack([others.values, units.codes]).T).duplicated().to_numpy()
    if is_first.all():
        return False
    rows_each = units.rows_each * is_first[units.codes >= 0].mean()
    distinct = replace(units, codes=units.codes[is_first], rows_each=rows_each)
    compared = replace(others, values=others.values[:, is_first])
    evidence = GroupEvidence(distinct, compared, schema, np.random.default_rng(0))
    return distinct.sizes.max() == 1 or judge(evidence) is NO_GROUP
