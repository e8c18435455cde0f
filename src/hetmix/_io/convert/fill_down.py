"""Labels that are written only in the first row of each group, as in a printed table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetmix._io.cells import Cells
from hetmix._parse import is_text
from hetmix._schema import Schema, held_out
from hetmix._utils import HetmixError, quote, suggest


def filled_down(table: pa.Table, names: Sequence[str], source: str) -> pa.Table:
    """Give each empty cell of these columns the value above it."""
    for name in names:
        if name not in table.column_names:
            hint = suggest(name, table.column_names)
            raise HetmixError(f"{source} has no column {quote(name)} to fill down. {hint}")
        rows = np.where(np.asarray(table[name].is_valid()), np.arange(len(table)), 0)
        filled = table[name].take(np.maximum.accumulate(rows))
        table = table.set_column(table.column_names.index(name), name, filled)
    return table


def check_filled(cells: Cells, written: pa.Table, schema: Schema) -> None:
    """Raise if the first, treatment or group column looks as if it needs --fill-down.

    That is so if each label appears once, above a run of empty cells.
    """
    table = cells.table
    unused = {*held_out(schema), *schema.keep} - {schema.group}
    for position, name in enumerate(table.column_names if table.num_columns > 1 else ()):
        column = table.column(position)
        is_heading = position == 0 or name in (schema.treatment, schema.group)
        if not is_heading or name in unused or not is_text(column.type):
            continue
        if 2 * column.null_count < len(column):
            continue
        rows = np.flatnonzero(np.asarray(column.is_valid()))
        sizes = np.diff(rows, append=len(column))
        is_once = len(rows) > 1 and rows[0] == 0 and len(pc.unique(column)) == len(rows) + 1
        gaps = pc.utf8_trim_whitespace(
            written.column(position).filter(column.is_null()).fill_null("")
        )
        if is_once and np.mean(sizes > 1) > 0.6 and pc.all(pc.equal(gaps, "")).as_py():
            raise cells.column(position, name).error(
                int(rows[(sizes > 1).argmax()]) + 1,
                "the cell is empty, and each label stands only in the first row of its group.\n"
                f"Pass --fill-down {quote(name)} (in Python: fill_down=) to give empty cells the "
                f"label above them, or --keep {quote(name)} (in a schema: keep) if they are "
                "missing.",
            )
