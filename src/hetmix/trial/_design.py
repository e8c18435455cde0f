"""How a trial's rows relate: whose they are, at which visit, and what was assigned."""

import re
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from hetmix._checks import repeated_people, switches_arms
from hetmix._parse import Frame, name_heuristics
from hetmix._schema import Schema, known_order
from hetmix._table import Column, Study, Table
from hetmix._utils import FloatVector, HetmixError, IntVector, Level, listing, quote

# What the schema's group is: a person, a cluster that was assigned whole, or a block of both arms.
Grouping: TypeAlias = Literal["person", "cluster", "block"]
_WORDS = name_heuristics.WORD_LISTS["trial"]


class DesignError(HetmixError):
    """The rows cannot be analysed as the design that was named. No figure is given for them."""


@dataclass(frozen=True)
class TrialDesign:
    """`people` has a number for each row that one person's rows share.

    `visits` are positions in `visit_labels`, which are in order, or -1. In a crossover, the units
    change arms from one visit to another.
    """

    grouping: Grouping | None
    people: IntVector
    visits: IntVector | None
    visit_labels: list[Level]
    is_crossover: bool

    @classmethod
    def of(cls, table: Table, schema: Schema, arms: IntVector) -> "TrialDesign":
        """The design of rows that all have an arm."""
        visits, labels = (None, []) if schema.visit is None else _read_visits(table, schema.visit)
        if table.groups is None:
            people = np.arange(table.n_rows) if visits is None else _rank_within(arms, visits)
            return cls(None, _joint_codes(people, arms), visits, labels, False)

        units = Study(table).units
        name = schema.group or ""
        is_person = name_heuristics.names_person(name) or name_heuristics.names_people(name)
        # Without a name, the groups are rows and their copies.
        is_person = is_person or schema.entry is not None or schema.group is None
        is_person = is_person or (visits is not None and not _rank_within(units, visits).any())
        if visits is None:
            is_crossover = is_person and switches_arms(units, arms, np.arange(table.n_rows))
        else:
            is_crossover = switches_arms(units, arms, visits)
        if is_person:
            return cls("person", units, visits, labels, is_crossover)

        people = np.arange(table.n_rows)
        if visits is not None and _are_visitors(table.people, visits):
            people = _joint_codes(units, np.asarray(table.people))
        elif visits is not None and not is_crossover:
            # A group has as many people in an arm as it has rows at its fullest visit.
            people = _joint_codes(units, arms, _rank_within(units, arms, visits))
        is_whole = is_crossover or _joint_codes(units, arms).max() == units.max()
        return cls("cluster" if is_whole else "block", people, visits, labels, is_crossover)

    def take(self, rows: IntVector) -> "TrialDesign":
        visits = None if self.visits is None else self.visits[rows]
        return replace(self, people=self.people[rows], visits=visits)

    def first_rows(self) -> IntVector:
        """The position of each person's row at their earliest visit."""
        order = np.arange(len(self.people))
        if self.visits is not None:
            order = np.lexsort((self.visits, self.visits < 0))
        return np.sort(order[np.unique(self.people[order], return_index=True)[1]])


def with_identified_people(table: Table, frame: Frame, schema: Schema) -> Table:
    """The table with its `people`, if its groups hold several, whose identifiers span visits."""
    codes = None if schema.visit is None else repeated_people(frame, schema)
    if codes is None or len(np.unique(codes)) <= Study(table).n_units():
        return table
    unnamed = codes.max() + 1 + np.arange(len(codes))
    return replace(table, people=np.where(codes < 0, unnamed, codes))


def _are_visitors(people: IntVector | None, visits: IntVector) -> bool:
    """Whether some people have several rows, and nobody has two at one visit."""
    if people is None or len(np.unique(people)) == len(people):
        return False
    return not _rank_within(people, visits).any()


def intracluster_correlation(values: FloatVector, arms: IntVector, units: IntVector) -> float:
    """The analysis-of-variance estimate within the arms (Donner and Klar 2000), at least 0."""
    values = values / (np.abs(values).max() or 1)  # squares of huge numbers would overflow
    clusters = _joint_codes(units, arms)
    sizes = np.bincount(clusters)
    n_arms = len(np.unique(arms))
    if not n_arms < len(sizes) < len(values):
        return np.nan
    cluster_means = (np.bincount(clusters, values) / sizes)[clusters]
    arm_sizes = np.bincount(arms)[arms]
    arm_means = np.bincount(arms, values)[arms] / arm_sizes
    between = ((cluster_means - arm_means) ** 2).sum() / (len(sizes) - n_arms)
    within = ((values - cluster_means) ** 2).sum() / (len(values) - len(sizes))
    typical_size = (len(values) - (sizes[clusters] / arm_sizes).sum()) / (len(sizes) - n_arms)
    total = between + (typical_size - 1) * within
    return float(max((between - within) / total, 0)) if total > 0 else np.nan


def _joint_codes(*codes: IntVector) -> IntVector:
    """A number from 0 for each combination of the codes."""
    return np.asarray(pd.Series(codes[0]).groupby(list(codes)).ngroup())


def _rank_within(*codes: IntVector) -> IntVector:
    """How many earlier rows have the same codes."""
    return np.asarray(pd.Series(codes[0]).groupby(list(codes)).cumcount())


def _read_visits(table: Table, name: str) -> tuple[IntVector, list[Level]]:
    if name not in table.data:
        raise DesignError(f"The visit {quote(name)} is left out of the table. Pass --keep for it.")
    column = table.column(name)
    if column.has_items or column.is_date:
        raise DesignError(
            f"The visit {quote(name)} is {column.scale}, but the arms are compared at planned "
            "visits. Give each row the number or the label of its visit."
        )
    is_known = ~table.is_missing(name)
    values, positions = np.unique(table[name][is_known], return_inverse=True)
    if column.has_levels:
        labels = [column.levels[code] for code in values]
    else:
        labels = [int(value) if value % 1 == 0 else value for value in values.tolist()]
    ordered = _in_order(labels, column) if column.is_nominal else labels
    visits = np.full(table.n_rows, -1)
    visits[is_known] = np.array([ordered.index(label) for label in labels], int)[positions]
    return visits, ordered


def _in_order(labels: list[Level], column: Column) -> list[Level]:
    """Labels such as "baseline", "week 6" and "week 12" in the order of time."""
    ordered = known_order(labels)
    if ordered is not None:
        return list(ordered)
    places = {}
    patterns = set()
    for label in labels:
        words = name_heuristics.words_in(str(label))
        numbers = numbers_in(label)
        if len(numbers) == 1:
            places[label] = numbers[0]
            patterns.add(frozenset(word.removesuffix("s") for word in words))
        elif words & _WORDS["first_visit"]:
            places[label] = -np.inf
        elif words & _WORDS["last_visit"]:
            places[label] = np.inf
    if len(patterns) > 1 or len(set(places.values())) < len(labels):
        raise DesignError(
            f"In which order do the visits of {quote(column.name)} come: {listing(labels)}? List "
            "them from first to last, under ordinal in a schema."
        )
    return sorted(labels, key=places.__getitem__)


def numbers_in(label: Level) -> list[float]:
    """The numbers in a visit's label, such as 12 in "week 12" and -1 in "day -1"."""
    return [float(text) for text in re.findall(r"(?:(?<!\w)-)?\d+(?:\.\d+)?", str(label))]
