"""Recognise layouts of a trial whose figures would be wrong without a role that was not given."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from hetmix._checks.finding import Finding
from hetmix._checks.imputations import stacked_imputations
from hetmix._parse import Frame, name_heuristics
from hetmix._schema import Schema, missing_of, roles_of
from hetmix._stats import chi_square_test
from hetmix._table import Outcome
from hetmix._utils import FloatVector, IntVector

_WORDS = name_heuristics.WORD_LISTS["trial"]
_SURVIVAL_WORDS = name_heuristics.WORD_LISTS["survival"]
# The words that may stand beside "visit" without changing what the column is.
_PLAIN_WORDS = _SURVIVAL_WORDS["time"] | _SURVIVAL_WORDS["time_unit"] | _SURVIVAL_WORDS["filler"]
_PLAIN_WORDS |= name_heuristics.WORD_LISTS["columns"]["key"] | {"at", "id", "study", "t"}
# "Most" rows or units: it leaves room for errors of entry, and for a few who changed arms.
_MOST = 0.8
# Planned visits fill at least this share of the grid of people by visits.
_MIN_FILLED = 0.5
# How often a test here finds its layout in a trial without it, as in the check of balance.
_FALSE_ALARMS = 0.001


def unnamed_layout(frame: Frame, schema: Schema, outcome: Outcome) -> Finding | None:
    """The first layout that these rows have and the schema does not name. All have an outcome."""
    if schema.treatment not in frame:
        return None
    stack = stacked_imputations(frame, schema)
    if stack is not None and not stack.is_doubtful:
        return Finding("stacked imputations", stack.columns[:1], {"n_tables": len(stack.rows)})
    return next(_numbered_clusters(frame, schema, outcome), None)


def visit_column(frame: Frame, schema: Schema) -> Finding | None:
    """The column that tells the occasions of a person's rows apart, if there is one.

    The code is "visits" if those are planned ones, "periods" if the arms change between them and
    are spread unevenly over them, and "irregular visits" if few people share each, or a group has
    several rows at each.
    """
    people = repeated_people(frame, schema)
    if people is None or schema.treatment not in frame:
        return None
    arms = _codes(frame, schema, schema.treatment)
    findings = []
    for name in _open_columns(frame, schema, also=schema.time):
        if not _names_occasion(frame, name):
            continue
        visits = _codes(frame, schema, name)
        is_known = (people >= 0) & (visits >= 0) & (arms >= 0)
        cells = pd.DataFrame({"person": people, "visit": visits, "arm": arms})[is_known]
        n_people, n_visits = cells[["person", "visit"]].nunique()
        if is_known.mean() < _MOST or n_visits < 2:
            continue
        filled = len(cells.drop_duplicates(["person", "visit"])) / (n_people * n_visits)
        if cells.duplicated().mean() > 1 - _MOST:
            findings += [Finding("irregular visits", (name,))] * int(filled >= _MOST)
        elif filled < _MIN_FILLED:
            findings.append(Finding("irregular visits", (name,)))
        elif not switches_arms(people[is_known], arms[is_known], visits[is_known]):
            findings.append(Finding("visits", (name,)))
        elif _p_of_even_spread(cells["visit"], cells["arm"]) < _FALSE_ALARMS:
            findings.append(Finding("periods", (name,)))
    findings.sort(
        key=lambda f: (f.code == "irregular visits", frame[f.columns[0]].kind != "number")
    )
    return findings[0] if findings else None


def repeated_people(frame: Frame, schema: Schema) -> IntVector | None:
    """The codes of the group or, if that holds several people with several rows, of those."""
    named = [name for name in frame.names if name_heuristics.names_person(name)]
    names = [schema.group, schema.id, *(named if schema.group is not None else ())]
    columns = [_codes(frame, schema, name) for name in names if name in frame]
    repeating = [codes for codes in columns if _repeat(codes)]
    return max(repeating, key=lambda codes: codes.max(), default=None)


def switches_arms(units: IntVector, arms: IntVector, visits: IntVector) -> bool:
    """Whether many units have several arms, and yet most have only one at each visit."""
    at_any_time = pd.Series(arms).groupby(units).nunique()
    at_one_visit = pd.Series(arms).groupby([units, visits]).nunique()
    return bool((at_any_time == 1).mean() < _MOST <= (at_one_visit == 1).mean())


def _codes(frame: Frame, schema: Schema, name: Any) -> IntVector:
    return np.asarray(frame[name].labels(missing_of(schema, name)).codes, np.int64)


def _repeat(codes: IntVector) -> bool:
    """Whether the codes have, on average, at least one and a half rows each."""
    known = codes[codes >= 0]
    return len(known) >= 1.5 * len(np.unique(known)) > 0


def _open_columns(frame: Frame, schema: Schema, also: str | None = None) -> list[str]:
    """The columns of numbers or labels that have no role."""
    settled = {*roles_of(schema), *schema.keep, *schema.baseline, *schema.subgroups} - {also}
    return [n for n in frame.names if n not in settled and frame[n].kind in ("number", "label")]


def _names_occasion(frame: Frame, name: str) -> bool:
    words = name_heuristics.words_in(name)
    if words & _WORDS["occasion"] and words <= _WORDS["occasion"] | _PLAIN_WORDS | {"point"}:
        return True
    if frame[name].kind != "label":
        return False
    telling = _WORDS["occasion"] | _WORDS["first_visit"] | _WORDS["last_visit"]
    labels = frame[name].labels().values
    return len(labels) > 1 and all(name_heuristics.words_in(str(v)) & telling for v in labels)


def _p_of_even_spread(visits: pd.Series, arms: pd.Series) -> float:
    return chi_square_test(pd.crosstab(visits, arms).to_numpy(), with_yates=False).p_value


def _numbered_clusters(frame: Frame, schema: Schema, outcome: Outcome) -> Iterator[Finding]:
    """A column of places whose labels occur in several arms, and may not mean the same in each.

    A heading with "cluster" is enough. Under another, the labels must be numbers or codes, and
    the outcome must show it.
    """
    if schema.group is not None or schema.observational:
        return
    arms = _codes(frame, schema, schema.treatment)
    for name in filter(name_heuristics.names_place, _open_columns(frame, schema)):
        places = _codes(frame, schema, name)
        is_known = (places >= 0) & (arms >= 0)
        n_arms = pd.Series(arms[is_known]).groupby(places[is_known]).nunique()
        if len(n_arms) < 2 or (n_arms > 1).mean() <= 1 - _MOST:
            continue
        is_cluster = "cluster" in name_heuristics.words_in(name)
        labels = map(str, frame[name].labels().values)
        if not is_cluster and not all(re.search(r"\d|\b\w$", label) for label in labels):
            continue
        values = outcome.values["event"] if outcome.is_censored else outcome.values
        if is_cluster or _are_unrelated(values[is_known] * 1.0, places[is_known], arms[is_known]):
            yield Finding("clusters within arms", (name,))


def _are_unrelated(values: FloatVector, places: IntVector, arms: IntVector) -> bool:
    """Whether places differ, and those of one label are no more alike than any two.

    In an analysis of variance of the ranks, the interaction is then large, and the places' own
    effect is no larger.
    """
    cells = pd.Series(values).rank().groupby([places, arms])
    means = cells.mean().unstack().dropna().to_numpy()
    df_within = len(values) - cells.ngroups
    if min(means.shape) < 2 or df_within < 1:
        return False
    n_places, n_arms = means.shape
    within = (cells.var() * (cells.size() - 1)).sum() / df_within
    error = within * (1 / cells.size().unstack().dropna()).to_numpy().mean()
    centred = means - means.mean(0)
    of_place = centred.mean(1, keepdims=True)
    df_interaction = (n_places - 1) * (n_arms - 1)
    interaction = ((centred - of_place) ** 2).sum() / df_interaction
    shared = n_arms * (of_place**2).sum() / (n_places - 1)
    if not (error > 0 and interaction > 0):
        return False
    p_interaction = scipy.special.fdtrc(df_interaction, df_within, interaction / error)
    p_shared = scipy.special.fdtrc(n_places - 1, df_interaction, shared / interaction)
    return bool(p_interaction < _FALSE_ALARMS < p_shared)
