"""Summarise a log, which has many rows for each unit, as a table with one row for each."""

from hetmix._aggregate.aggregation import Aggregation
from hetmix._aggregate.plan import fit_aggregation, sample_of
