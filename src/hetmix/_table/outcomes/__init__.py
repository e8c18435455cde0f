"""The kinds of outcome, one a file. A censored time is in `censored.py`, with its reader."""

from hetmix._table.outcomes.amount import AmountOutcome, unit_deviances
from hetmix._table.outcomes.base import NoOutcome, Outcome
from hetmix._table.outcomes.classes import BinaryOutcome, ClassOutcome
from hetmix._table.outcomes.count import CountOutcome
from hetmix._table.outcomes.numeric import NumericOutcome
from hetmix._table.outcomes.ordinal import OrdinalOutcome

__all__ = [
    "AmountOutcome",
    "BinaryOutcome",
    "ClassOutcome",
    "CountOutcome",
    "NoOutcome",
    "NumericOutcome",
    "OrdinalOutcome",
    "Outcome",
    "unit_deviances",
]
