"""Checks of a `Study`: leaks, imbalance, and too little to learn from. Each gives `Finding`s.

Those with slow imports are loaded on first use, so that `describe` does not wait for them.
"""

from typing import TYPE_CHECKING

from hetmix._checks.finding import Finding
from hetmix._checks.imputations import stacked_imputations
from hetmix._checks.layouts import repeated_people, switches_arms, unnamed_layout, visit_column
from hetmix._checks.learnable import learnable_rows
from hetmix._checks.time_order import likely_time, may_name_time
from hetmix._utils import import_on_use

if TYPE_CHECKING:
    from hetmix._checks.balance import unbalanced_columns
    from hetmix._checks.leaks import find_leaks, suspiciously_strong
else:
    __getattr__ = import_on_use(__name__, __file__)
