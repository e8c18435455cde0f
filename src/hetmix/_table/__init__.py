"""The typed table, outcomes, the `Study` and the base of every estimator.

The base is imported on first use, so that reading a file does not wait for scikit-learn.
"""

from typing import TYPE_CHECKING

from hetmix._table.arms import MAX_ARMS, Arms, likely_control, read_arms
from hetmix._table.censored import (
    CensoredOutcome,
    RiskSets,
    are_independent,
    are_recurrent,
    are_spells,
    censored_times,
    event_and_time,
    has_competing,
    has_entry,
    is_censored,
    read_censored,
    until_first_event,
    with_follow_up,
    without_absent_competing,
)
from hetmix._table.copies import note_on_copies
from hetmix._table.date_gaps import (
    DateGap,
    varying_gaps,
    with_date_gaps,
    with_gap_columns,
    with_gaps,
)
from hetmix._table.drift import Drift
from hetmix._table.exposure import as_rates, has_exposure, new_exposures
from hetmix._table.folds import ONE_FOLD, Folds, Splits
from hetmix._table.layout import Layout, as_units
from hetmix._table.observations import as_observations
from hetmix._table.outcomes import (
    AmountOutcome,
    BinaryOutcome,
    ClassOutcome,
    CountOutcome,
    NoOutcome,
    NumericOutcome,
    OrdinalOutcome,
    Outcome,
    unit_deviances,
)
from hetmix._table.people import (
    MIN_PEOPLE,
    inner_range,
    may_be_counted,
    may_be_shown,
    may_be_summarised,
    n_people,
    people_by_code,
    safe_parts,
    with_people,
)
from hetmix._table.pooled_levels import (
    NO_VALUE,
    OTHER_LEVELS,
    commonest_levels,
    pool_columns,
    pooled_labels,
    shortened,
)
from hetmix._table.restore import to_pandas
from hetmix._table.sample import joined, row_numbers, sample_rows, units_of
from hetmix._table.study import Study
from hetmix._table.table import Column, Table
from hetmix._table.target import (
    has_outcome,
    labelled_frames,
    observed_outcome,
    read_outcome,
    with_outcome,
)
from hetmix._table.time_order import time_blocks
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
    from hetmix._table.row_results import (
        for_workers,
        in_pieces,
        layout_of,
        new_result_rows,
        result_rows,
    )
else:
    __getattr__ = import_on_use(__name__, __file__)
