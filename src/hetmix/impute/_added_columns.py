"""Add the columns that only the model has: tags' indicators, a person's context, and gaps."""

from dataclasses import dataclass, replace

import numpy as np

from hetmix._parse import Frame
from hetmix._table import Column, Table
from hetmix._utils import FloatMatrix, FloatVector, IntVector
from hetmix.impute._matrix import standard_scores
from hetmix.impute._panel import Panel
from hetmix.impute._rules.rules import Rules
from hetmix.impute._tags import TagSet

# The gap between two ordered numbers is modelled if its SD is under this share of the greater
# one's. A model of the two columns cannot then resolve it. That between two dates always is.
_NARROW_GAP = 0.25


@dataclass
class ModelledColumns:
    """The training rows' `columns`, `values` and `rules`, to which each method adds."""

    columns: list[Column]
    values: FloatMatrix
    rules: Rules

    def add_tags(self, table: Table, head: Frame) -> list[TagSet]:
        """Add the indicators of each column of tags, which are blank together."""
        tag_sets = []
        for column in sorted(table.columns, key=lambda column: column.name):
            tags = TagSet.of(column, table, head[column.name], len(self.columns))
            if tags is not None:
                tag_sets.append(tags)
                self._add(tags.columns())
                self.values[:, tags.part] = tags.read(table)
        indicators = (np.arange(tags.part.start, tags.part.stop) for tags in tag_sets)
        self.rules = replace(self.rules, shared_blanks=[*self.rules.shared_blanks, *indicators])
        return tag_sets

    def add_panel(self, panel: Panel, people: IntVector) -> None:
        """Add the panel's columns, and the rules that keep a person's rows in order."""
        self._add(panel.columns(self.columns))
        timeline = panel.timeline(self.values, people)
        panel.add_context(self.values, timeline, only_earlier=panel.is_sequential)
        amounts = dict(self.rules.amounts)
        for place, index in enumerate(panel.followed, panel.start):
            if panel.is_sequential and index in panel.rising and index in amounts:
                amounts[place] = amounts[index]
        self.rules = replace(self.rules, amounts=amounts)
        orders = panel.orders(self.rules.in_amounts(self.values))
        self.rules = replace(self.rules, orders=[*orders, *self.rules.orders])

    def add_gaps(self) -> None:
        """Add the narrow gaps of orders. A column is worked out from at most one."""
        if not self.rules.orders:
            return
        numbers = self.rules.in_amounts(self.values)
        orders = list(self.rules.orders)
        derived = {column for formula in self.rules.formulas for column in formula.columns.tolist()}
        derived |= {order.second for order in orders if order.gap_column is not None}
        spreads = [_spread(numbers[:, order.second] - numbers[:, order.first]) for order in orders]
        for place in np.argsort(spreads, kind="stable").tolist():
            order = orders[place]
            second = self.columns[order.second]
            is_narrow = spreads[place] < _NARROW_GAP * _spread(numbers[:, order.second])
            if (second.is_date or is_narrow) and order.second not in derived:
                derived.add(order.second)
                orders[place] = replace(order, gap_column=len(self.columns))
                self._add([Column(f"\0gap {second.name}", "interval")])
        self.rules = replace(self.rules, orders=orders)
        numbers = self.rules.in_amounts(self.values)
        for order in orders:
            if order.gap_column is not None:
                order.deduce(numbers)
                self.values[:, order.gap_column] = numbers[:, order.gap_column]

    def _add(self, columns: list[Column]) -> None:
        self.columns = [*self.columns, *columns]
        self.values = np.pad(self.values, ((0, 0), (0, len(columns))), constant_values=np.nan)


def _spread(cells: FloatVector) -> float:
    """The standard deviation of the known cells."""
    return standard_scores(cells[~np.isnan(cells)])[2]
