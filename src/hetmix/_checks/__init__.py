"""Checks of a `Study`: leaks, imbalance, and too little to learn from. Each gives `Finding`s."""

from hetmix._checks.balance import unbalanced_columns
from hetmix._checks.finding import Finding
from hetmix._checks.layouts import repeated_people, switches_arms, unnamed_layout, visit_column
from hetmix._checks.leaks import find_leaks, suspiciously_strong
from hetmix._checks.learnable import learnable_rows
from hetmix._checks.time_order import likely_time, may_name_time
