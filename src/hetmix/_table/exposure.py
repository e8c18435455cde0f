"""The exposure of a count or an amount: in a fit, and in new rows."""

from dataclasses import replace

import numpy as np

from hetmix._schema import EXPOSURE_RULE, Schema
from hetmix._stream import Whole, total
from hetmix._table.table import Table
from hetmix._table.training_data import TrainingData
from hetmix._utils import BoolArray, FloatVector, HetmixError, quote, warn


def checked_exposure(
    exposure: FloatVector | None, schema: Schema, offset: int = 0, is_used: BoolArray | bool = True
) -> FloatVector | None:
    """The exposure of training rows, which must be above 0 in each row that `is_used`."""
    if exposure is None and schema.exposure is not None:
        raise HetmixError(
            f"X has no column {quote(schema.exposure)}, which the schema names as the exposure."
        )
    if exposure is not None:
        _refuse(~(exposure > 0) & is_used, schema, offset)
    return exposure


def new_exposures(table: Table, schema: Schema) -> FloatVector:
    """What a rate is multiplied by in each new row. Without the exposure's column, that is 1."""
    if table.exposure is not None:
        _refuse(~(table.exposure >= 0), schema, table.offset)
        return table.exposure
    if schema.exposure is not None:
        warn(
            f"The exposure {quote(schema.exposure)} is not in this table, so each prediction is "
            "for one unit of it."
        )
    return np.ones(table.n_rows)


def _refuse(is_bad: BoolArray, schema: Schema, offset: int) -> None:
    for row in np.flatnonzero(is_bad)[:1]:
        place = f"Row {offset + row:,} (counted from 0), column {quote(schema.exposure)}"
        raise HetmixError(f"{place}: {EXPOSURE_RULE}")


def has_exposure(rows: TrainingData) -> bool:
    """Whether rows that `with_outcome` has labelled have an exposure."""
    if isinstance(rows.tables, Whole):
        return rows.tables.value.exposure is not None
    return rows.layout.schema.exposure is not None


def as_rates(rows: TrainingData) -> TrainingData:
    """The rows with their outcome per unit of exposure, each weighted by its exposure.

    For Poisson's loss that is the same as an offset. The total weight stays as it was. Rows without
    an exposure are given back as they are.
    """
    if not has_exposure(rows):
        return rows
    mean = total(rows.tables, lambda table: table.row_weights() @ table.exposure) / rows.count.total

    def per_unit(table: Table) -> Table:
        assert table.exposure is not None
        weights = table.row_weights() * table.exposure / mean
        return replace(table, outcome=table.outcome / table.exposure, weights=weights)

    tables = rows.tables.map(per_unit)
    counted = rows.count
    count = tables.reduce(lambda table: counted.like(table.n_rows, table.weights))
    return replace(rows, tables=tables, count=count)
