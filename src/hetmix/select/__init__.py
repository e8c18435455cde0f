"""Selectors, which keep or drop whole columns."""

from hetmix.select._fuzzy.selector import FuzzyRoughSelector
from hetmix.select._penalized import PenalizedSelector
from hetmix.select._structure.problem import selection_space as selection_space
from hetmix.select._structure.selector import StructureSelector
from hetmix.select._views.multi_source import MultiSourceSelector
from hetmix.select._views.multi_view import MultiViewSelector

__all__ = [
    "FuzzyRoughSelector",
    "MultiSourceSelector",
    "MultiViewSelector",
    "PenalizedSelector",
    "StructureSelector",
]
