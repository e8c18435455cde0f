"""The typed table, outcomes, folds and the base of every estimator.

The base is imported on first use, so that reading a file does not wait for scikit-learn.
"""

from typing import TYPE_CHECKING

from hetmix._table.censored import (
    CensoredOutcome,
    RiskSets,
    censored_times,
    is_censored,
    read_censored,
)
from hetmix._table.drift import Drift
from hetmix._table.folds import ONE_FOLD, Folds, Splits, fold_numbers, splits
from hetmix._table.layout import Layout
from hetmix._table.outcomes import BinaryOutcome, ClassOutcome, NumericOutcome, Outcome
from hetmix._table.people import (
    MIN_PEOPLE,
    inner_range,
    may_be_counted,
    may_be_shown,
    may_be_summarised,
    n_people,
    people_by_code,
    people_of,
    safe_parts,
    with_people,
)
from hetmix._table.restore import to_pandas
from hetmix._table.sample import joined, row_numbers, sample_rows, units_of
from hetmix._table.table import Column, Table
from hetmix._table.target import (
    codes_in_y,
    read_outcome,
    warn_of_codes,
    with_outcome,
    without_missing,
)
from hetmix._table.training_data import (
    TrainingData,
    fit_rows,
    rows_of,
    training_table,
    with_weights,
)
from hetmix._utils import import_on_use

if TYPE_CHECKING:
    from hetmix._table.estimator import TableEstimator, TableTransformer, read_new_rows
else:
    __getattr__ = import_on_use(__name__, __file__)
